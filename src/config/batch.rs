//! The `[batch]` table.

use serde::{Deserialize, Serialize};

use super::Settings;
use super::validate::{Checked, count, fail, require};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Batch {
    /// A CSV or JSONL file in `workdir`.
    pub items: String,
    /// The instructions of the first round.
    pub instructions: String,
    /// With these, an output is a JSON object of texts by these names, and else plain text.
    pub fields: Vec<String>,
    /// What to search for on behalf of an item, such as `{{ item.name }}` or `{{ item['unit
    /// price'] }}`.
    pub query: Option<String>,
    /// The judge's score that an item needs, where there is a rubric.
    pub pass_mark: f64,
    /// The screen shows new results after each step.
    pub items_per_step: usize,
}

pub(super) fn validate(Settings { batch, search, .. }: &Settings) -> Checked {
    if batch.items.is_empty() {
        return fail("batch.items", "is missing; name a CSV or JSONL file");
    }
    let can_search = batch.query.is_none() || search.has_source();
    let fault = "has nowhere to search; set search.folder or search.searxng";
    require(can_search, "batch.query", fault)?;
    let is_score = (0.0..=100.0).contains(&batch.pass_mark);
    require(is_score, "batch.pass_mark", "must be from 0 to 100")?;
    count(batch.items_per_step, "batch.items_per_step")
}
