//! Whether an external program came to the states that were recorded.

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::recorded_calls::mask;
use super::volatile;
use crate::compare::diff::{Change, json_changes};
use crate::infer::fields::vocabulary::{has_word, words};
use crate::run::{Divergence, Mismatch, Round, Run};
use crate::text::secrets::hide_secrets;

/// The top-level fields in which two states differ, but for how Python happened to write them.
/// A pattern of `ignore` leaves out the text that it matches, and any field whose name it is.
pub fn differing_fields(recorded: &Value, now: &Value, ignore: &[Regex]) -> Vec<String> {
    let [recorded, now] = &[recorded, now].map(|state| {
        let mut state = state.clone();
        hide_secrets(&mut state);
        mask(&mut state, ignore);
        volatile::mask(&mut state);
        state
    });
    let is_ignored = |name: &String| {
        let mut matches = ignore.iter().filter_map(|pattern| pattern.find(name));
        matches.any(|found| found.len() == name.len())
    };
    (json_changes(recorded, now).into_iter())
        .filter(|change| matters(change) && !change.path.iter().any(is_ignored))
        .filter_map(|change| change.path.into_iter().next())
        .unique()
        .collect()
}

fn matters(Change { path, from, to }: &Change) -> bool {
    let says_nothing = |value: &Value| match value {
        Value::Null => true,
        Value::String(text) => is_placeholder(text),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    };
    let sides = || from.iter().chain(to);
    // LangChain gives each message a random id.
    let is_random_id = matches!(&path[..], [_, .., name] if name == "id")
        && sides().all(|id| id.as_str().is_some_and(|id| id.len() >= 32));
    let is_same_number =
        matches!(sides().map(Value::as_f64).collect_vec()[..], [Some(a), Some(b)] if a == b);
    let is_time =
        sides().all(Value::is_number) && path.last().is_some_and(|name| is_about_time(name));
    !(sides().all(says_nothing) || is_same_number || is_random_id || is_time)
}

/// Whether a number of this name is a moment or a duration, which no replay repeats.
fn is_about_time(name: &str) -> bool {
    const WORDS: &str = "time timestamp ts elapsed duration latency seconds ms 耗时";
    // `created_at` is a moment, and `pass_at_1` a score.
    has_word(name, WORDS) || words(name).last().is_some_and(|last| last == "at")
}

/// Whether `text` stands for an object that JSON cannot hold, as `<IndexFlatL2>` and
/// `<faiss.Index at 0x7f…>` do, and `<p>text</p>` does not.
fn is_placeholder(text: &str) -> bool {
    let inner = text
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix('>'));
    inner.is_some_and(|name| {
        name.contains(" at 0x") || name.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}

/// Shows the fields in which the states differ, if any do.
pub fn compare_states(
    round: u32,
    step: Option<&str>,
    states: [&Value; 2],
    ignore: &[Regex],
) -> Option<Divergence> {
    let fields = differing_fields(states[0], states[1], ignore);
    let [recorded, now] = states.map(|state| {
        fields
            .iter()
            .map(|name| (name, state[name].clone()))
            .collect()
    });
    (!fields.is_empty())
        .then(|| Divergence::new(round, step, Mismatch::Result).between(recorded, now))
}

/// The first round whose state is not the recorded one.
pub(super) fn compare_runs(recorded: &Run, now: &Run, ignore: &[Regex]) -> Option<Divergence> {
    let numbers = recorded
        .rounds
        .iter()
        .chain(&now.rounds)
        .map(|round| round.number);
    numbers.sorted().dedup().find_map(|number| {
        let state = |run: &Run| {
            run.round(number)
                .and_then(Round::state)
                .map(|state| state.value())
        };
        let [recorded, now] =
            [recorded, now].map(|run| state(run).filter(|state| state.is_object()));
        let nothing = || Value::Object(Default::default()).into();
        let states = [
            &*recorded.unwrap_or_else(nothing),
            &*now.unwrap_or_else(nothing),
        ];
        compare_states(number, None, states, ignore)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_score_is_compared_and_a_moment_is_not() {
        let state = |n: u32| json!({ "created_at": n, "elapsedMs": n, "pass_at_1": n });
        assert_eq!(differing_fields(&state(1), &state(2), &[]), ["pass_at_1"]);
    }
}
