//! A request for which a replay has no recorded call, and what going live would cost.

use serde_json::Value;

use crate::run::{Divergence, Mismatch, Place, Usage};
use crate::services::Service;
use crate::text::format::plural;

/// A request that no recording answers.
#[derive(Clone, Debug, Default)]
pub struct Miss {
    pub place: Place,
    pub label: String,
    pub request: Value,
    /// Absent for the extractive back end, which reaches nothing.
    pub service: Option<Service>,
    /// The most that a model would charge for it.
    pub most: Usage,
    /// What the recording asked in its place.
    pub recorded: Option<Value>,
    /// The server that an external program asks.
    pub server: Option<String>,
}

impl Miss {
    /// The divergence of a step that needs `misses`. `setup` says what going live would reach.
    pub fn divergence(
        misses: &[Self],
        round: u32,
        step: Option<&str>,
        setup: Vec<(String, String)>,
    ) -> Divergence {
        let changed = misses.iter().find(|miss| miss.recorded.is_some());
        let first = changed.or(misses.first()).cloned().unwrap_or_default();
        let mismatch = match first.recorded {
            Some(_) => Mismatch::Request(first.label),
            None => Mismatch::Unrecorded(first.label),
        };
        let most: Usage = misses.iter().map(|miss| miss.most).sum();
        let calls = plural(misses.len(), "call");
        let price = match most.tokens() {
            0 => format!("{calls} at first, none to a model"),
            _ => format!("{calls} at first: {}", most.as_quote()),
        };
        let server = first.server.map(|server| ("goes to".to_owned(), server));
        let lines = [("this step".to_owned(), price)].into_iter().chain(server);
        Divergence {
            offer: lines.chain(setup).collect(),
            recorded: first.recorded.unwrap_or_default(),
            actual: first.request,
            ..Divergence::new(round, step, mismatch)
        }
    }
}
