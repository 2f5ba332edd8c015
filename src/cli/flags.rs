//! The flags that set settings.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::config::{Layer, Layers};
use crate::engine::Breakpoint;

#[derive(Clone, clap::Args)]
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

#[derive(Clone, clap::Args)]
pub struct Assignments {
    /// Any key of loop.toml, such as stop.threshold=80; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Assignments {
    pub fn layers(&self) -> Result<Vec<Layer>> {
        self.set
            .iter()
            .map(|assignment| Layer::assignment(assignment))
            .collect()
    }
}

impl SettingFlags {
    /// For a run that has settings already: only a file that is named counts among the flags.
    pub fn amendments(self) -> Result<Layers> {
        let is_named = self.config.is_some();
        let mut layers = self.layers(None)?;
        layers.flags.splice(0..0, layers.file.take_if(|_| is_named));
        Ok(layers)
    }

    /// These flags, over loop.toml and the environment.
    pub fn layers(self, goal: Option<String>) -> Result<Layers> {
        let mut layers = Layers::discover(self.config.as_deref())?;
        let named = [
            ("GOAL", "goal", goal),
            ("--sources", "search.folder", self.sources),
            ("--searxng", "search.searxng", self.searxng),
            ("--model", "models.worker.model", self.model),
            ("--judge-model", "models.judge.model", self.judge_model),
            ("--base-url", "models.worker.base_url", self.base_url),
        ];
        let given = named
            .into_iter()
            .filter_map(|(flag, key, value)| Some(Layer::new(flag, key, value?)));
        layers.flags = given.chain(self.set.layers()?).collect();
        Ok(layers)
    }
}

#[derive(clap::Args)]
pub struct Breakpoints {
    /// Halt at step=judge, round=3, tokens=N, score-drop or no-new-docs; may be repeated
    #[arg(long = "break", value_name = "WHEN")]
    at: Vec<Breakpoint>,
}

impl Breakpoints {
    pub fn all(&self) -> Vec<Breakpoint> {
        self.at.clone()
    }

    pub fn checked(&self, steps: &[&str]) -> Result<Vec<Breakpoint>> {
        self.at
            .iter()
            .try_for_each(|breakpoint| breakpoint.check(steps))
            .context("--break")?;
        Ok(self.all())
    }
}
