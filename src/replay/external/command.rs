//! The user's code as a command that takes one step: a state in, and a state out.

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::process::Command;

use crate::engine::Halt;
use crate::record::state_backup::StateBackup;
use crate::record::{CallSink, Environment, Relay, Servers};
use crate::run::Run;
use crate::services::process::{Process, shell};

const PROTOCOL: u32 = 1;
const ADAPTER: &str = include_str!("langgraph_adapter.py");
/// With this code, a command says that it was given something wrong, not that a step failed.
const BAD_USAGE: i32 = 2;

/// All that running the user's code takes. It comes from their flags, never from a recording.
#[derive(Clone)]
pub struct Stepper {
    pub command: StepCommand,
    /// For the first step from a saved state.
    pub node: Option<String>,
    pub servers: Servers,
    /// A recording to answer from, beside those that are found.
    pub recording: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum StepCommand {
    /// The built-in adapter, with its flags.
    Python {
        python: Option<PathBuf>,
        flags: Vec<String>,
    },
    Shell(String),
}

/// What a step command reads. docs/stepping.md has the meaning of each field.
#[derive(Serialize)]
pub struct Question {
    pub protocol: u32,
    pub round: u32,
    pub node: Option<String>,
    pub after: Option<String>,
    pub next: Vec<String>,
    pub state: Arc<Value>,
}

impl Question {
    pub fn new(round: u32, state: Arc<Value>) -> Self {
        Self {
            protocol: PROTOCOL,
            round,
            node: None,
            after: None,
            next: Vec::new(),
            state,
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    pub node: Option<String>,
    pub state: Option<Map<String, Value>>,
    pub update: Option<Map<String, Value>>,
    pub next: Option<Vec<String>>,
    pub note: Option<String>,
    pub error: Option<String>,
    /// What it wrote to stderr.
    #[serde(skip)]
    pub output: String,
    /// What became of the state files that it wrote.
    #[serde(skip)]
    pub set_aside: Option<String>,
}

impl Answer {
    pub fn applied_to(&self, before: &Value) -> Value {
        let mut fields = self
            .state
            .as_ref()
            .or(before.as_object())
            .cloned()
            .unwrap_or_default();
        fields.extend(self.update.clone().unwrap_or_default());
        Value::Object(fields)
    }
}

impl Stepper {
    /// Its flags, without any key that was typed among them.
    pub fn name(&self) -> String {
        self.servers.secrets().hide(&self.command.to_string())
    }

    /// Fails for a run whose states are not the user's.
    pub fn check_fits(&self, run: &Run) -> Result<()> {
        ensure!(
            run.provenance.is_external(),
            "{} was made by loopscope itself, and needs no code of yours; leave out --graph, \
             --function and --step-command",
            run.path.display()
        );
        Ok(())
    }

    /// Runs one step behind `relay`. `run_path` opens the run that the state is from.
    pub async fn ask(
        &self,
        question: &Question,
        relay: &Relay<'_>,
        sink: &dyn CallSink,
        run_path: &Path,
    ) -> Result<Answer, Halt> {
        let step = async |environment| {
            self.command
                .ask(environment, relay, question, run_path)
                .await
        };
        let hide = |text: &str| relay.secrets.borrow().hide(text);
        let mut answer = relay.serve(sink, step).await.map_err(|halt| match halt {
            Halt::Error(error) => anyhow::anyhow!(hide(&format!("{error:#}"))).into(),
            halt => halt,
        })?;
        for text in [&mut answer.output]
            .into_iter()
            .chain(&mut answer.note)
            .chain(&mut answer.error)
        {
            *text = hide(text);
        }
        Ok(answer)
    }
}

impl StepCommand {
    fn process(&self) -> Command {
        let mut command = match self {
            Self::Python { python, flags } => {
                let mut command = Command::new(python.clone().unwrap_or_else(default_python));
                command.args(["-c", ADAPTER]).args(flags);
                command
            }
            Self::Shell(line) => shell(line),
        };
        command.stdin(Stdio::piped());
        command
    }

    /// Whether it is a graph, which the adapter gives a checkpointer in memory.
    pub fn is_graph(&self) -> bool {
        matches!(self, Self::Python { flags, .. } if flags.iter().any(|flag| flag == "--graph"))
    }

    async fn ask(
        &self,
        environment: Environment,
        relay: &Relay<'_>,
        question: &Question,
        run_path: &Path,
    ) -> Result<Answer> {
        let mut process = self.process();
        process.envs(environment);
        let mut backup = StateBackup::take(Path::new("."), run_path, !self.is_graph())?;
        let program = process.as_std().get_program().display().to_string();
        let child = Process::spawn(&mut process, false)
            .with_context(|| format!("cannot start {program}; name your Python with --python"))?;
        backup.watch(&child)?;
        let printed = RefCell::new([Vec::new(), Vec::new()]);
        let hear = |bytes: &[u8], is_error: bool| {
            printed.borrow_mut()[usize::from(is_error)].extend_from_slice(bytes)
        };
        let status = relay
            .attend(child, &serde_json::to_vec(question)?, hear)
            .await?;
        let [stdout, stderr] = printed.into_inner();
        let set_aside = backup.finish()?;
        let answer = self.read_answer(status, &stdout, &stderr)?;
        Ok(Answer {
            set_aside,
            ..answer
        })
    }

    fn read_answer(&self, status: ExitStatus, stdout: &[u8], stderr: &[u8]) -> Result<Answer> {
        let output = String::from_utf8_lossy(stderr).trim_end().to_owned();
        match status.code() {
            Some(0) => {}
            Some(BAD_USAGE | 126 | 127) => bail!("{self}: {output}"),
            _ => {
                return Ok(Answer {
                    error: Some(format!("{output}\n{self} ended with {status}")),
                    ..Answer::default()
                });
            }
        }
        let value = crate::infer::parse_answer(stdout).with_context(|| {
            let printed = crate::text::quote(&String::from_utf8_lossy(stdout));
            format!("{self} printed “{printed}”, not one JSON object; print all else to stderr")
        })?;
        let answer = serde_json::from_value(value)
            .with_context(|| format!("{self} gave an answer that is not understood"))?;
        Ok(Answer { output, ..answer })
    }
}

/// As the flags that name it.
impl fmt::Display for StepCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self {
            Self::Python { flags, .. } => Vec::from_iter(flags.iter().map(String::as_str)),
            Self::Shell(line) => vec!["--step-command", line],
        };
        f.write_str(&shlex::try_join(words).unwrap_or_default())
    }
}

/// That of the active environment, which need not be on PATH.
fn default_python() -> PathBuf {
    let roots = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(std::env::var_os);
    let within = ["bin/python", "Scripts/python.exe", "python.exe"];
    let mut candidates = roots.flat_map(|root| within.map(|path| Path::new(&root).join(path)));
    candidates
        .find(|path| path.is_file())
        .unwrap_or(if cfg!(windows) { "python" } else { "python3" }.into())
}
