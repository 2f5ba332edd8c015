//! `loop.toml`: its keys, how it combines with flags and the environment, and what is wrong with
//! it.
//!
//! A run stores its resolved [`Settings`], so a key that is added later needs a serde default.

mod address;
mod dotenv;
mod layers;
mod models;
mod report;
mod spelling;
mod validate;

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use address::Address;
pub use dotenv::dotenv;
pub use layers::{Layer, Layers};
pub use models::{DEFAULT_KEY_VARIABLE, Model, Models, Price, Role};
pub use report::{Feedback, Prompts, Report, RuleName, Rules};
pub use spelling::nearest;

use crate::run::{Budget, Policy};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub kind: Kind,
    pub goal: String,
    #[serde(default)]
    pub models: Models,
    pub search: Search,
    pub report: Report,
    pub rubric: IndexMap<String, Criterion>,
    pub rules: Rules,
    pub stop: Policy,
    pub budget: Budget,
    pub prompts: Prompts,
}

/// Which loop runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Research a topic and write a cited report
    #[default]
    Report,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub searxng: Option<Address>,
    pub folder: Option<PathBuf>,
    pub allow_private: bool,
    /// Sources kept for each query, from each of the two.
    pub results: usize,
}

impl Search {
    /// Where `folder` is, with `~` for the user's home.
    pub fn folder_path(&self) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?;
        let in_home = folder.strip_prefix("~").ok().zip(dirs::home_dir());
        Some(in_home.map_or(folder.clone(), |(rest, home)| home.join(rest)))
    }

    /// The name of the embedded library, where `folder` is `sample:NAME`.
    pub fn sample(&self) -> Option<&str> {
        self.folder.as_ref()?.to_str()?.strip_prefix("sample:")
    }
}

/// One dimension of the rubric.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub weight: f64,
    #[serde(default)]
    pub criterion: String,
    #[serde(default)]
    pub anchors: Vec<String>,
}
