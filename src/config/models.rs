//! The `[models.*]` tables.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Address;
use crate::run::Usage;

const DEFAULT_BASE_URL: &str = "https://api.openai.com/v1";
pub const DEFAULT_KEY_VARIABLE: &str = "OPENAI_API_KEY";
const SERVER_KEYS: &str = "base_url api_key_env concurrency timeout";
const MODEL_KEYS: &str = "model price context_tokens max_output_tokens temperature extra";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Worker,
    Judge,
    Embed,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Worker, Self::Judge, Self::Embed];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Models {
    /// Plans, reads and writes.
    worker: Option<Model>,
    /// Scores. It defaults to the worker, with a warning.
    judge: Option<Model>,
    /// Finds paraphrased duplicates in the report loop, and is optional.
    embed: Option<Model>,
}

impl Models {
    /// The model of `role`. Where none is named, the extractive back end does the work.
    pub fn get(&self, role: Role) -> Option<&Model> {
        let table = match role {
            Role::Worker => &self.worker,
            Role::Judge => &self.judge,
            Role::Embed => &self.embed,
        };
        table.as_ref().filter(|model| !model.model.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = (Role, &Model)> {
        let roles = Role::ALL.into_iter();
        roles.filter_map(|role| Some((role, self.get(role)?)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// Its name; `--model`, or `--judge-model`.
    #[serde(default)]
    pub model: String,
    /// Any OpenAI-compatible server; `--base-url`, or `OPENAI_BASE_URL`. The judge and the
    /// embedder are on the worker's unless they name their own.
    pub base_url: Address,
    /// The variable that holds the key. Local servers need none.
    pub api_key_env: String,
    /// Dollars per million tokens. Without it no cost is shown.
    pub price: Option<Price>,
    /// Requests at a time.
    pub concurrency: usize,
    /// Seconds for one attempt, from dispatch.
    pub timeout: f64,
    /// A prompt that would not fit loses evidence first, with a warning.
    pub context_tokens: Option<u64>,
    /// The most tokens of one reply. Reasoning counts towards it.
    pub max_output_tokens: u64,
    /// The sampling temperature; without it, the server's default.
    pub temperature: Option<f64>,
    /// A further field of every request, such as `reasoning_effort = "none"`.
    #[serde(default)]
    pub extra: Map<String, Value>,
}

impl Model {
    /// `usage` with its cost, where there is a price.
    pub fn priced(&self, usage: Usage) -> Usage {
        let cost = self.price.map(|price| price.of(usage));
        Usage { cost, ..usage }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Dollars per million tokens of prompt. Without it no cost is shown.
    pub input: f64,
    /// Dollars per million tokens of reply.
    #[serde(default)]
    pub output: f64,
    /// Dollars per million tokens of prompt that the server had cached. Without it, as `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_input: Option<f64>,
}

impl Price {
    pub fn of(self, usage: Usage) -> f64 {
        let fresh = usage.input.saturating_sub(usage.cached) as f64 * self.input;
        let cached = usage.cached as f64 * self.cached_input.unwrap_or(self.input);
        (fresh + cached + usage.output as f64 * self.output) / 1e6
    }
}

/// The keys that a table takes from the worker's, by whether it has the same server and model.
fn inherited(same_server: bool, same_model: bool) -> impl Iterator<Item = &'static str> {
    let server = SERVER_KEYS.split(' ').filter(move |_| same_server);
    server.chain(MODEL_KEYS.split(' ').filter(move |_| same_model))
}

/// Completes each table of `models` from the worker's, the environment and the defaults.
///
/// Server keys pass only to a model on the worker's server, so that a key goes nowhere else.
pub(super) fn complete(models: &mut Map<String, Value>, env_base_url: Option<&str>) {
    let defaults = serde_json::json!({
        "base_url": env_base_url.unwrap_or(DEFAULT_BASE_URL),
        "api_key_env": DEFAULT_KEY_VARIABLE,
        "concurrency": 4,
        "timeout": 300,
        "max_output_tokens": 2000,
    });
    let worker = models.get("worker").cloned().unwrap_or_default();
    if worker.get("model").is_some() {
        models.entry("judge").or_insert_with(|| Map::new().into());
    }
    for (role, table) in models {
        let Some(table) = table.as_object_mut() else {
            continue;
        };
        let same = |key| !table.contains_key(key) || table.get(key) == worker.get(key);
        let from_worker = inherited(same("base_url"), role == "judge" && same("model"));
        for (source, keys) in [(&worker, from_worker), (&defaults, inherited(true, true))] {
            for (key, value) in keys.filter_map(|key| Some((key, source.get(key)?))) {
                table.entry(key).or_insert_with(|| value.clone());
            }
        }
    }
}

/// Undoes [`complete`], so that a change to the worker reaches the tables that followed it.
///
/// `renamed` gives the new model of a role, whose old price then no longer holds.
pub(super) fn loosen<'a>(
    models: &mut Map<String, Value>,
    renamed: impl Fn(&str) -> Option<&'a str>,
) {
    let worker = models.get("worker").cloned().unwrap_or_default();
    for (role, table) in models {
        let Some(table) = table.as_object_mut() else {
            continue;
        };
        let same = |key: &str| role != "worker" && table.get(key) == worker.get(key);
        let same_model = role == "judge" && same("model") && renamed(role).is_none();
        let mut dropped: Vec<&str> = inherited(same("base_url"), same_model).collect();
        dropped.retain(|key| same(key));
        if renamed(role).is_some_and(|new| table.get("model") != Some(&new.into())) {
            dropped.push("price");
        }
        table.retain(|key, _| !dropped.contains(&key.as_str()));
    }
}
