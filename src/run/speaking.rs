//! The two prompts that steer a loop, and the words of the program's own in them.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde::Deserialize;

use super::{Call, CallKind, Run};
use crate::text::sentences;

/// How many of a run's calls are read for what their prompts have in common.
const SAMPLED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Speaking {
    Writer,
    Judge,
}

impl Speaking {
    /// The name of its step, and of its template in a built-in loop.
    pub fn step(self) -> &'static str {
        match self {
            Self::Writer => "write",
            Self::Judge => "judge",
        }
    }
}

impl Call {
    pub fn speaks_as(&self, who: Speaking) -> bool {
        self.kind == CallKind::Model && self.role.unwrap_or(&self.place.step) == who.step()
    }
}

impl Run {
    /// The sentences that every prompt to `who` after round `after` has, and that no model wrote.
    pub fn instructions(&self, who: Speaking, after: u32) -> Vec<String> {
        let calls = self
            .calls()
            .filter(|call| call.speaks_as(who) && call.place.round > after);
        let of_call = |call: &std::sync::Arc<Call>| {
            let turns = call
                .exchange()
                .prompt
                .iter()
                .filter(|turn| turn.role != "assistant");
            IndexSet::<String>::from_iter(
                turns
                    .flat_map(|turn| sentences(&turn.text))
                    .map(String::from),
            )
        };
        let mut common = calls
            .take(SAMPLED)
            .map(of_call)
            .reduce(|a, b| &a & &b)
            .unwrap_or_default();
        let replies = self
            .calls()
            .take(8 * SAMPLED)
            .flat_map(|call| sentences(call.exchange().answer()));
        let reports = self
            .rounds
            .iter()
            .take(SAMPLED)
            .flat_map(|round| round.report.iter().flat_map(|it| sentences(it)));
        let written: HashSet<&str> = replies.chain(reports).filter(|it| it.len() > 8).collect();
        let is_quoted = |sentence: &str| {
            let mut tails = sentence
                .match_indices([':', '：'])
                .map(|(at, mark)| sentence[at + mark.len()..].trim());
            written.contains(sentence) || tails.any(|tail| written.contains(tail))
        };
        common.retain(|sentence| !is_quoted(sentence));
        common.into_iter().collect()
    }
}
