//! Runs one command to its end or its time limit, and keeps what it printed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Copied, Workdir};
use crate::config::CommandLine;
use crate::services::process::{Process, shell};
use crate::text;

/// Bytes kept from the start of a long output, and from its end, where test runners say most.
const HEAD_BYTES: usize = 8 << 10;
const TAIL_BYTES: usize = 24 << 10;

#[derive(Clone, Debug, Serialize)]
pub struct Command {
    pub command: CommandLine,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stdin: String,
    /// The item of a batch, given to the command as `LOOPSCOPE_ITEM`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    pub timeout: f64,
    /// The copy of the folder that it runs in, if it does not run in the folder itself.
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

    /// The output, and then how the command failed.
    pub fn transcript(&self) -> String {
        let mut text = self.output.trim_end().to_owned();
        text.extend(self.failure.iter().map(|how| format!("\n[{how}]")));
        text.trim_start_matches('\n').to_owned()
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
        let mut ran = self.run_in(&root, command).await?;
        ran.collected = copied.collect_from(&root);
        let printed = ran.output.clone() + ran.collected.as_deref().unwrap_or_default();
        let secrets = self.secrets_in(&printed, &copied.exclude);
        // The copy is somewhere else each time, and the same failure must read the same.
        let root = root.to_string_lossy();
        let below_root = format!("{root}{}", std::path::MAIN_SEPARATOR);
        for text in ran.collected.iter_mut().chain([&mut ran.output]) {
            let hidden = secrets.hide_values(text);
            *text = hidden.replace(&below_root, "").replace(&*root, ".");
        }
        Ok(ran)
    }

    /// Puts `copy` before the original, to which an editable install or `PYTHONPATH` would lead.
    fn python_path(&self, copy: &Path) -> Option<OsString> {
        let root = self.root.canonicalize().ok()?;
        let given = std::env::var_os("PYTHONPATH");
        let in_copy = |path: PathBuf| match path.strip_prefix(&root) {
            Ok(rest) => copy.join(rest),
            Err(_) => path,
        };
        let is_package = copy.join("pyproject.toml").is_file() || copy.join("setup.py").is_file();
        let sources = Some(copy.join("src")).filter(|folder| folder.is_dir());
        let sources = sources.unwrap_or(copy.to_owned());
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

    /// Starts `command` in `folder`, with none of the run's keys in its environment.
    fn start(&self, folder: &Path, command: &Command) -> Result<Process> {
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
        for (variable, value) in std::env::vars_os() {
            if self.keys.is_in(&value.to_string_lossy()) {
                child.env_remove(variable);
            }
        }
        Process::spawn(&mut child, false).with_context(|| cannot_start(&program))
    }

    async fn run_in(&self, folder: &Path, command: &Command) -> Result<Ran> {
        let (line, seconds) = (&command.command, command.timeout);
        let output = RefCell::new(AbridgedOutput::default());
        let hear = |bytes: &[u8], _| output.borrow_mut().push(bytes);
        let process = self.start(folder, command)?;
        let running = process.run(command.stdin.as_bytes(), hear);
        let ended = tokio::time::timeout(Duration::try_from_secs_f64(seconds)?, running).await;
        let status = ended.ok().transpose()?;
        let code = status.and_then(|status| status.code());
        let failure = match code {
            Some(0) => None,
            Some(code) => Some(format!("exit code {code}")),
            None if status.is_some() => Some("ended by a signal".to_owned()),
            None => Some(format!("stopped at the time limit of {seconds} s")),
        };
        let output = output.take().into_text();
        // These codes mean that a shell cannot start a program, which may be a patch's fault.
        let is_unstarted = matches!((line, code), (CommandLine::Shell(_), Some(126 | 127)));
        if is_unstarted && command.copy.iter().all(|copy| copy.changes.is_empty()) {
            bail!("{}: {}", cannot_start(line), text::quote(&output));
        }
        Ok(Ran {
            failure,
            code,
            is_timed_out: status.is_none(),
            output,
            collected: None,
        })
    }
}

fn cannot_start(program: &impl Display) -> String {
    format!("cannot start `{program}` (is it installed, and on PATH?)")
}

#[derive(Default)]
struct AbridgedOutput {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: usize,
}

impl AbridgedOutput {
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
        let mut output = AbridgedOutput::default();
        for piece in ["start ", &"潮".repeat(50_000), " end"] {
            output.push(piece.as_bytes());
        }
        let text = output.into_text();
        assert!(text.starts_with("start 潮") && text.ends_with("潮 end"));
        assert!(text.contains("[117242 bytes left out]"));
    }

    #[test]
    fn output_in_gbk_is_read() {
        let mut output = AbridgedOutput::default();
        output.push(&encoding_rs::GBK.encode("测试失败：除数为零").0);
        assert_eq!(output.into_text(), "测试失败：除数为零");
    }
}
