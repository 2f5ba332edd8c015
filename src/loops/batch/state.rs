//! All that the batch loop carries from one step to the next.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::loops::gaps::Gaps;
use crate::loops::retrieve::Extract;
use crate::loops::score;
use crate::run::Evaluation;
use crate::services::Fields;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub instructions: String,
    /// The `batch.instructions` that they have grown from, so that a change to that is noticed.
    pub given: Option<String>,
    pub items: Vec<Item>,
    pub gaps: Gaps,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Item {
    pub fields: Fields,
    /// The last round that worked on the item.
    pub round: Option<u32>,
    /// The search results, kept until the item passes so that it is searched for only once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Vec<Extract>>,
    /// A text, or an object of texts; null until there is one.
    pub output: Value,
    pub failures: Vec<Shortfall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shortfall {
    /// A rule, a dimension, or what kept the item from being checked.
    pub cause: String,
    pub text: String,
}

/// The number of an item, the item, and how it fails.
pub type FailedItem<'a> = (usize, &'a Item, &'a str);

impl Item {
    pub fn has_passed(&self) -> bool {
        self.round.is_some() && self.failures.is_empty()
    }

    /// Whether an item, as JSON, has neither passed nor been worked on in `round`.
    pub fn is_due(item: &Value, round: u32) -> bool {
        match item["round"].as_u64() {
            Some(last) => last != u64::from(round) && item["failures"].get(0).is_some(),
            None => true,
        }
    }
}

impl State {
    /// The items with their numbers, from 1 in the order of the file.
    pub fn numbered(&self) -> impl Iterator<Item = (usize, &Item)> {
        (1..).zip(&self.items)
    }

    pub fn passed(&self) -> usize {
        self.items.iter().filter(|item| item.has_passed()).count()
    }

    pub fn evaluation(&self) -> Evaluation {
        score::pass_rate("items", self.passed(), self.items.len())
    }
}

/// The failures of `items` by their cause, the commonest first.
pub fn causes(items: &[Item]) -> IndexMap<&str, Vec<FailedItem<'_>>> {
    let mut causes = IndexMap::<&str, Vec<FailedItem>>::new();
    for (number, item) in (1..).zip(items) {
        for Shortfall { cause, text } in &item.failures {
            causes.entry(cause).or_default().push((number, item, text));
        }
    }
    causes.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
    causes
}
