//! The flags that several commands share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex::Regex;

use crate::config::{Layer, Layers};
use crate::engine::Breakpoint;
use crate::record::Servers;
use crate::replay::{StepCommand, Stepper};

#[derive(Clone, Default, clap::Args)]
pub struct SettingFlags {
    /// The settings file [default: ./loop.toml, if there is one]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A folder of Markdown, text, HTML and PDF files to search
    #[arg(long, value_name = "DIR")]
    sources: Option<String>,
    /// A SearXNG server to search
    #[arg(long, value_name = "URL")]
    searxng: Option<String>,
    /// The model that plans, reads and writes [default: none, the extractive back end]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The model that judges [default: the same]
    #[arg(long, value_name = "NAME")]
    judge_model: Option<String>,
    /// The OpenAI-compatible server, such as http://localhost:11434/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[command(flatten)]
    set: Assignments,
}

#[derive(Clone, Default, clap::Args)]
pub struct Assignments {
    /// Any key of loop.toml, such as stop.threshold=80; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Assignments {
    pub fn layers(&self) -> Result<Vec<Layer>> {
        let assignments = self.set.iter().map(String::as_str);
        assignments.map(Layer::assignment).collect()
    }
}

impl SettingFlags {
    /// The changes to a run that has settings already. A file counts only if -c names it.
    pub fn amendments(self) -> Result<Layers> {
        let is_named = self.config.is_some();
        let mut layers = self.layers(None)?;
        layers.flags.splice(0..0, layers.file.take_if(|_| is_named));
        Ok(layers)
    }

    /// These flags, over loop.toml and the environment.
    pub fn layers(self, goal: Option<String>) -> Result<Layers> {
        let mut layers = Layers::discover(self.config.as_deref())?;
        layers.flags = flag_layers([
            ("GOAL", "goal", goal),
            ("--sources", "search.folder", self.sources),
            ("--searxng", "search.searxng", self.searxng),
            ("--model", "models.worker.model", self.model),
            ("--judge-model", "models.judge.model", self.judge_model),
            ("--base-url", "models.worker.base_url", self.base_url),
        ]);
        layers.flags.extend(self.set.layers()?);
        Ok(layers)
    }
}

/// A layer for each flag that is given, from its name, the key that it sets and its value.
pub fn flag_layers<const N: usize>(flags: [(&str, &str, Option<String>); N]) -> Vec<Layer> {
    let layer = |(flag, key, value): (_, _, Option<String>)| Some(Layer::new(flag, key, value?));
    flags.into_iter().filter_map(layer).collect()
}

#[derive(clap::Args)]
pub struct Tags {
    /// A name for the group that the run belongs to, which PATH#tag=NAME selects; may be repeated
    #[arg(long = "tag", value_name = "NAME", value_parser = tag)]
    pub names: Vec<String>,
}

fn tag(name: &str) -> Result<String, &'static str> {
    let is_word = !name.is_empty()
        && !name.contains(|c: char| c == '#' || c.is_whitespace() || c.is_control());
    is_word
        .then(|| name.to_owned())
        .ok_or("a tag is one word with no #, such as prompt-v2")
}

#[derive(clap::Args)]
pub struct Breakpoints {
    /// Halt at step=judge, round=3, tokens=N, score-drop, no-new-docs or gap-reopened; may be
    /// repeated
    #[arg(long = "break", value_name = "WHEN")]
    pub at: Vec<Breakpoint>,
}

impl Breakpoints {
    pub fn check(&self, steps: &[&str]) -> Result<()> {
        let check = |breakpoint: &Breakpoint| breakpoint.check(steps);
        self.at.iter().try_for_each(check).context("--break")
    }
}

// The flags for a program or a step that runs behind the proxy.
#[derive(clap::Args)]
#[command(next_help_heading = "Behind the proxy")]
pub struct ProxyFlags {
    /// A settings file with the servers, prices and [budget] [default: ./loop.toml, if there is
    /// one]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The model server to pass requests on to [default: OPENAI_BASE_URL; for a key of OpenAI's,
    /// theirs]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The SearXNG server to pass searches on to [default: SEARXNG_URL]
    #[arg(long, value_name = "URL")]
    searxng: Option<String>,
    /// A limit or a price, such as budget.tokens=50000; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    ignored: Ignored,
}

#[derive(Clone, clap::Args)]
pub struct Ignored {
    /// Text that may differ from the recording, such as today's date; may be repeated
    #[arg(long, value_name = "REGEX")]
    pub ignore: Vec<Regex>,
}

impl ProxyFlags {
    pub fn is_given(&self) -> bool {
        let has_one = self.config.is_some() || self.base_url.is_some() || self.searxng.is_some();
        has_one || !self.set.is_empty() || !self.ignored.ignore.is_empty()
    }

    pub fn servers(&self, script: Option<&Path>) -> Result<Servers> {
        let mut flags = SettingFlags {
            config: self.config.clone(),
            searxng: self.searxng.clone(),
            base_url: self.base_url.clone(),
            ..SettingFlags::default()
        };
        flags.set.set.clone_from(&self.set);
        Servers::for_code(&flags.layers(None)?, self.ignored.ignore.clone(), script)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Stepping your own code")]
pub struct CodeFlags {
    /// A LangGraph graph, compiled or not, such as my_loop:graph
    #[arg(long, value_name = "MODULE:NAME", group = "code")]
    graph: Option<String>,
    /// A function that takes the state and returns an update
    #[arg(long, value_name = "MODULE:NAME", group = "code")]
    function: Option<String>,
    /// A shell command that takes a state on stdin and gives one on stdout, as JSON
    #[arg(long, value_name = "CMD", group = "code", conflicts_with_all = ["restore", "python"])]
    step_command: Option<String>,
    /// The node to run first, where the snapshot does not say
    #[arg(long, value_name = "NAME", requires = "code")]
    node: Option<String>,
    /// A function that puts back into the state what JSON loses, such as an index
    #[arg(long, value_name = "MODULE:NAME", requires = "code")]
    restore: Option<String>,
    /// The Python to run it in [default: the active environment's]
    #[arg(long, value_name = "FILE", requires = "code")]
    python: Option<PathBuf>,
    /// A recording to answer from, beside those that are found to have the same state
    #[arg(long, value_name = "RUN", requires = "code")]
    recording: Option<PathBuf>,
}

impl CodeFlags {
    pub fn is_given(&self) -> bool {
        self.graph.is_some() || self.function.is_some() || self.step_command.is_some()
    }

    pub fn stepper(&self, servers: impl FnOnce() -> Result<Servers>) -> Result<Option<Stepper>> {
        if !self.is_given() {
            return Ok(None);
        }
        let named = [
            ("--graph", &self.graph),
            ("--function", &self.function),
            ("--restore", &self.restore),
        ];
        let given = |(flag, value): (&str, &Option<_>)| Some([flag.to_owned(), value.clone()?]);
        let python = StepCommand::Python {
            python: self.python.clone(),
            flags: named.into_iter().filter_map(given).flatten().collect(),
        };
        Ok(Some(Stepper {
            command: self.step_command.clone().map_or(python, StepCommand::Shell),
            node: self.node.clone(),
            servers: servers()?,
            recording: self.recording.clone(),
        }))
    }
}
