//! Runs the binary where it can see nothing of this machine's settings, keys or caches.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_loopscope");

pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Those in and below a folder of the repository.
pub fn files(folder: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(repository(folder))
        .into_iter()
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
        .collect()
}

pub struct Sandbox {
    /// Holds `root`. Its random name may read as a round, as `.tmp4r7xk` does.
    _around: TempDir,
    root: PathBuf,
    pub env: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let stderr = text(output.stderr);
        Self {
            code: output.status.code().expect(&stderr),
            stdout: text(output.stdout),
            stderr,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in:\n{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stderr)
    }

    /// The first run in its JSON.
    #[track_caller]
    pub fn run(&self) -> Value {
        self.json()["runs"][0].clone()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let around = TempDir::new().unwrap();
        let root = around.path().join("project");
        std::fs::create_dir(&root).unwrap();
        let home = root.join("home").to_string_lossy().into_owned();
        Self {
            _around: around,
            root,
            env: vec![("HOME", home), ("TERM", "xterm-256color".into())],
        }
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub fn write(&self, relative: &str, text: &str) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), text).unwrap();
    }

    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Copies a folder of the repository in.
    pub fn copy(&self, from: &str, to: &str) {
        for file in files(from) {
            let relative = file
                .strip_prefix(repository(from))
                .unwrap()
                .to_string_lossy();
            self.write(
                &format!("{to}/{relative}"),
                &fs::read_to_string(&file).unwrap(),
            );
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(args)
            .current_dir(&self.root)
            .env_clear()
            .envs(self.env.clone());
        command
    }

    /// With its output thrown away.
    pub fn spawn(&self, args: &[&str]) -> Child {
        let mut command = self.command(args);
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    pub fn loopscope(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }

    /// After the shell commands of `setup`, such as a `ulimit`.
    #[cfg(unix)]
    pub fn after(&self, setup: &str, args: &[&str]) -> Output {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &format!("{setup}; exec \"$0\" \"$@\""), BINARY])
            .args(args);
        Output::of(
            command
                .current_dir(&self.root)
                .env_clear()
                .envs(self.env.clone()),
        )
    }

    /// The text of every file in it.
    pub fn everything(&self) -> String {
        let entries = walkdir::WalkDir::new(&self.root).into_iter().flatten();
        let contents = entries.filter_map(|entry| fs::read(entry.path()).ok());
        contents
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .collect()
    }

    /// `command --json`, with a `--set` for each of `settings`.
    pub fn with(&self, command: &[&str], settings: &[&str]) -> Output {
        let sets = settings.iter().flat_map(|setting| ["--set", setting]);
        self.loopscope(
            &command
                .iter()
                .copied()
                .chain(["--json"])
                .chain(sets)
                .collect::<Vec<_>>(),
        )
    }

    /// The folder of the one run that has been made.
    pub fn only_run(&self) -> String {
        let runs: Vec<_> = fs::read_dir(self.path("snapshots"))
            .unwrap()
            .flatten()
            .collect();
        assert_eq!(runs.len(), 1);
        format!("snapshots/{}", runs[0].file_name().to_string_lossy())
    }

    pub fn journal(&self) -> Vec<Value> {
        let journal = self.read(format!("{}/journal.jsonl", self.only_run()));
        journal
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The calls of one step, in every round.
    pub fn calls(&self, step: &str) -> Vec<Value> {
        self.journal()
            .into_iter()
            .filter(|event| event["event"] == "call" && event["step"] == step)
            .collect()
    }
}

/// The field `name` of each item of a JSON list.
pub fn each(list: &Value, name: &str) -> Vec<Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[name].clone())
        .collect()
}
