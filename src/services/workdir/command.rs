//! Runs one command to its end or its time limit, and keeps what it printed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Copied, Workdir};
use crate::config::CommandLine;
use crate::services::process::{Process, shell};
use crate::text;

/// Of a longer output, the middle is left out. Test runners say most at the end.
const HEAD_BYTES: usize = 8 << 10;
const TAIL_BYTES: usize = 24 << 10;

#[derive(Clone, Debug, Serialize)]
pub struct Command {
    pub command: CommandLine,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stdin: String,
    /// Given to it as `LOOPSCOPE_ITEM`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    pub timeout: f64,
    /// Present where it runs in a copy of the folder, and not in the folder itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<Copied>,
}

impl Command {
    pub fn new(command: CommandLine, timeout: f64) -> Self {
        Self {
            command,
            stdin: String::new(),
            item: None,
            timeout,
            copy: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    /// How it ended, unless that was with exit code 0.
    pub failure: Option<String>,
    pub code: Option<i32>,
    pub is_timed_out: bool,
    /// Both streams, in the order in which they came.
    pub output: String,
    /// The file that was to be collected from the copy, if the command wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collected: Option<String>,
}

impl Ran {
    /// Whether the middle of its output is left out.
    pub fn is_abridged(&self) -> bool {
        self.output.contains(" bytes left out]\n")
    }

    /// Its output, and then how it failed.
    pub fn transcript(&self) -> String {
        let ending = self.failure.as_ref().map(|how| format!("\n[{how}]"));
        (self.output.trim_end().to_owned() + &ending.unwrap_or_default())
            .trim_start_matches('\n')
            .to_owned()
    }
}

impl Workdir {
    pub async fn run(&self, command: &Command) -> Result<Ran> {
        let _slot = self.slots.acquire().await;
        let Some(copied) = &command.copy else {
            return self.run_in(&self.root, command).await;
        };
        let copy = self.copy(copied)?;
        let root = copy.path().canonicalize()?;
        let ran = self.run_in(&root, command).await?;
        // The copy is somewhere else each time, and the same failure must read the same.
        let shown = root.to_string_lossy();
        let collected = copied.collect_from(&root);
        let printed = format!("{}{}", ran.output, collected.as_deref().unwrap_or_default());
        let secrets = self.secrets_in(&printed, &copied.exclude);
        let relative = |text: &str| {
            secrets
                .hide_values(text)
                .replace(&format!("{shown}{}", std::path::MAIN_SEPARATOR), "")
                .replace(&*shown, ".")
        };
        Ok(Ran {
            output: relative(&ran.output),
            collected: collected.as_deref().map(relative),
            ..ran
        })
    }

    /// Puts `copy` before the original, to which an editable install or `PYTHONPATH` would lead.
    fn python_path(&self, copy: &Path) -> Option<OsString> {
        let (root, given) = (
            self.root.canonicalize().ok()?,
            std::env::var_os("PYTHONPATH"),
        );
        let in_copy = |path: PathBuf| {
            path.strip_prefix(&root)
                .map_or(path.clone(), |rest| copy.join(rest))
        };
        let is_package = ["pyproject.toml", "setup.py"]
            .iter()
            .any(|name| copy.join(name).is_file());
        let sources = Some(copy.join("src"))
            .filter(|folder| folder.is_dir())
            .unwrap_or(copy.to_owned());
        // A loose module there, such as `types.py`, would hide the standard library's.
        let is_loose = |file: std::fs::DirEntry| {
            let name = file.file_name().to_string_lossy().into_owned();
            name.ends_with(".py") && !["setup.py", "conftest.py", "noxfile.py"].contains(&&*name)
        };
        let is_package = is_package && !sources.read_dir().ok()?.flatten().any(is_loose);
        let given = given.iter().flat_map(std::env::split_paths).map(in_copy);
        let path = std::env::join_paths(given.chain(is_package.then_some(sources)));
        path.ok().filter(|path| !path.is_empty())
    }

    async fn run_in(&self, folder: &Path, command: &Command) -> Result<Ran> {
        let mut child = match &command.command {
            CommandLine::Shell(line) => shell(line),
            CommandLine::Arguments(words) => {
                let (program, arguments) = words.split_first().context("the command is empty")?;
                let mut child = tokio::process::Command::new(program);
                child.args(arguments);
                child
            }
        };
        let program = child.as_std().get_program().display().to_string();
        child.current_dir(folder).stdin(Stdio::piped());
        child.env("PWD", folder.canonicalize()?);
        child.envs(command.item.iter().map(|item| ("LOOPSCOPE_ITEM", item)));
        if let Some(path) = command.copy.as_ref().and_then(|_| self.python_path(folder)) {
            child.env("PYTHONPATH", path);
        }
        for variable in &self.key_variables {
            child.env_remove(variable);
        }
        for (variable, _) in
            std::env::vars_os().filter(|(_, value)| self.keys.is_in(&value.to_string_lossy()))
        {
            child.env_remove(variable);
        }
        let process = Process::spawn(&mut child, false)
            .with_context(|| format!("cannot start `{program}` (is it installed, and on PATH?)"))?;
        let output = RefCell::new(Output::default());
        let running = process.run(command.stdin.as_bytes(), |bytes, _| {
            output.borrow_mut().push(bytes)
        });
        let ended =
            tokio::time::timeout(Duration::try_from_secs_f64(command.timeout)?, running).await;
        let status = ended.ok().transpose()?;
        let failure = match status.map(|own| own.code()) {
            Some(Some(0)) => None,
            Some(Some(code)) => Some(format!("exit code {code}")),
            Some(None) => Some("ended by a signal".to_owned()),
            None => Some(format!(
                "stopped at the time limit of {} s",
                command.timeout
            )),
        };
        let (code, output) = (status.and_then(|own| own.code()), output.take().into_text());
        // So a shell says that it cannot start a program; after a patch, that may be the patch's
        // fault.
        let is_unstarted = matches!(
            (&command.command, code),
            (CommandLine::Shell(_), Some(126 | 127))
        );
        let is_patched = command
            .copy
            .as_ref()
            .is_some_and(|own| !own.changes.is_empty());
        ensure!(
            !is_unstarted || is_patched,
            "cannot start `{}` (is it installed, and on PATH?): {}",
            command.command,
            crate::text::quote(&output)
        );
        Ok(Ran {
            failure,
            code,
            is_timed_out: status.is_none(),
            output,
            collected: None,
        })
    }
}

#[derive(Default)]
struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: usize,
}

impl Output {
    fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.left_out += self.tail.drain(..excess).len();
    }

    fn into_text(self) -> String {
        let gap = match self.left_out {
            0 => String::new(),
            bytes => format!("\n[{bytes} bytes left out]\n"),
        };
        let bytes = [self.head, gap.into_bytes(), self.tail.into()].concat();
        // A cut may fall inside a character, and UTF-8 must not be taken for another encoding then.
        let is_utf8 = bytes.utf8_chunks().count() <= if self.left_out > 0 { 5 } else { 1 };
        let decoded = (!is_utf8).then(|| text::decode_data(&bytes)).flatten();
        decoded.unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_output_keeps_its_two_ends_and_says_what_it_lost() {
        let mut output = Output::default();
        for piece in ["start ", &"潮".repeat(50_000), " end"] {
            output.push(piece.as_bytes());
        }
        let text = output.into_text();
        assert!(text.starts_with("start 潮") && text.ends_with("潮 end"));
        assert!(text.contains("[117242 bytes left out]"));
    }

    #[test]
    fn output_in_gbk_is_read() {
        let mut output = Output::default();
        output.push(&encoding_rs::GBK.encode("测试失败：除数为零").0);
        assert_eq!(output.into_text(), "测试失败：除数为零");
    }
}
