//! `loop.toml`: its keys, how it combines with flags and the environment, and its checks.
//!
//! A run stores its resolved [`Settings`], so a key that is added later needs a serde default.

mod address;
mod agent;
mod batch;
mod dotenv;
mod fix;
mod layers;
mod models;
mod report;
mod rules;
mod spelling;
mod validate;
mod workdir;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use address::Address;
pub use agent::{Agent, Strategy, Tool, Trimming};
pub use batch::Batch;
pub use dotenv::dotenv;
pub use fix::{Fix, globs};
pub use layers::{LOOP_TOML, Layer, Layers};
pub use models::{DEFAULT_KEY_VARIABLE, Model, Models, Price, Role};
pub use report::{Feedback, Report, RuleName};
pub use rules::{Rule, Rules};
pub use spelling::nearest;
pub use workdir::{CommandLine, Use};

use crate::run::{Budget, Policy};

/// Seconds for a command that sets no limit of its own.
const COMMAND_TIMEOUT: f64 = 60.0;

/// All settings of a run. Among the tables named after a kind, only that of `kind` is filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Which loop runs: `report`, `fix`, `agent` or `batch`.
    pub kind: Kind,
    /// What the loop works towards; the argument of `loopscope run`.
    pub goal: String,
    /// Where commands run, and what the paths of `fix`, `batch` and `rules` start from. In a file
    /// it is relative to that file.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub workdir: Option<PathBuf>,
    #[serde(default)]
    pub models: Models,
    pub search: Search,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub report: Report,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub fix: Fix,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub agent: Agent,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub tools: IndexMap<String, Tool>,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub batch: Batch,
    #[serde(default)]
    pub rubric: IndexMap<String, Criterion>,
    #[serde(default)]
    pub rules: Rules,
    pub stop: Policy,
    pub budget: Budget,
    /// A Jinja template, in place of the default of that name.
    pub prompts: IndexMap<String, String>,
}

impl Settings {
    /// Whether the loop ever asks the model of that role.
    pub fn consults(&self, role: Role) -> bool {
        match role {
            Role::Worker => true,
            Role::Judge => !self.rubric.is_empty(),
            Role::Embed => self.kind == Kind::Report,
        }
    }
}

fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// `path`, with `~` for the user's home.
pub fn from_home(path: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().zip(dirs::home_dir());
    in_home.map_or(path.to_owned(), |(rest, home)| home.join(rest))
}

/// Which loop runs.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// Research a topic and write a cited report
    #[default]
    Report,
    /// Patch a copy of your code until its tests pass
    Fix,
    /// Reason, call tools and observe, until there is an answer
    Agent,
    /// Hold every item of a CSV or JSONL file to one standard
    Batch,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The keys of loop.toml that it reads, among those that some kind does not.
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Report => &["report", "rubric", "rules"],
            Self::Fix => &["fix", "workdir"],
            Self::Agent => &["agent", "tools", "workdir", "rubric", "rules"],
            Self::Batch => &["batch", "workdir", "rubric", "rules"],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The address of a SearXNG server; `--searxng`, or `SEARXNG_URL`.
    pub searxng: Option<Address>,
    /// A folder of sources; `--sources`. In a file it is relative to that file. `sample:en` and
    /// `sample:zh` are the demo's invented sources.
    pub folder: Option<PathBuf>,
    /// Whether result pages on loopback and private addresses are fetched.
    pub allow_private: bool,
    /// Sources kept for each query, from each of the two.
    pub results: usize,
}

impl Search {
    /// Where `folder` is, with `~` for the user's home.
    pub fn folder_path(&self) -> Option<PathBuf> {
        self.folder.as_deref().map(from_home)
    }

    pub fn has_source(&self) -> bool {
        self.folder.is_some() || self.searxng.is_some()
    }

    /// The name of the embedded library, where `folder` is `sample:NAME`.
    pub fn sample(&self) -> Option<&str> {
        self.folder.as_ref()?.to_str()?.strip_prefix("sample:")
    }
}

/// One dimension of the rubric.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    /// Its share of the score; required. A report's default dimensions are `coverage` 30,
    /// `coherence` 25, `completeness` 25 and `sources` 20.
    pub weight: f64,
    /// What the judge is to look for.
    #[serde(default)]
    pub criterion: String,
    /// Examples of what earns which score.
    #[serde(default)]
    pub anchors: Vec<String>,
}
