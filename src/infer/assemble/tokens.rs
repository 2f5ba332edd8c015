//! The tokens that one round took, from a count for each round or from a running total.

use crate::infer::cut::{CutTrace, RoundSpan};
use crate::infer::fields::FieldPath;
use crate::infer::fields::vocabulary::{is_one_of, is_running_total};
use crate::infer::values;
use crate::run::FieldRole::Tokens;
use crate::run::Usage;

/// Counts for each round tend to rise too, so a total must also have the name or shape of one.
pub fn accumulates(path: &FieldPath, cuts: &[CutTrace]) -> bool {
    let rises = |cut: &CutTrace| {
        let counts = (0..cut.trace.frames.len()).filter_map(|at| usage_at(cut, at));
        !cut.trace.is_events && counts.map(|usage| usage.tokens()).is_sorted()
    };
    // Counts for each step would hardly rise from every step to the next.
    let moves_within_rounds = |cut: &CutTrace| {
        let moves = |&at: &usize| at > 0 && usage_at(cut, at) != usage_at(cut, at - 1);
        (cut.spans.iter()).any(|span| span.frames.clone().filter(moves).count() > 1)
    };
    let frames = cuts.iter().take(1).flat_map(|cut| &cut.trace.frames);
    let is_list = (frames.filter_map(|frame| path.get(&frame.state))).any(|value| value.is_array());
    (is_running_total(path.name()) || is_list || cuts.iter().any(moves_within_rounds))
        && cuts.iter().all(rises)
}

pub fn of(cut: &CutTrace, span: &RoundSpan, accumulates: bool) -> Option<Usage> {
    let last_before = |end: usize| (0..end).rev().find_map(|at| usage_at(cut, at));
    if accumulates {
        let total = last_before(span.frames.end)?;
        return Some(total.without(last_before(span.frames.start).unwrap_or_default()));
    }
    // A field that one step after another overwrites counts each time that it changes.
    let counts_each = cut.trace.is_events || span.frames.len() == 1;
    let is_new = |at, usage: &Usage| counts_each || last_before(at) != Some(*usage);
    (span.frames.clone())
        .filter_map(|at| usage_at(cut, at).filter(|usage| is_new(at, usage)))
        .reduce(|a, b| a + b)
        .or_else(|| usage_at(cut, span.close).filter(|_| span.is_finished))
}

/// `prompt_tokens` stands for the object that it is in, with its `completion_tokens`.
fn usage_at(cut: &CutTrace, at: usize) -> Option<Usage> {
    let value = match cut.fields.paths(Tokens) {
        [path] if is_one_of(path.name(), "prompttokens inputtokens") => {
            path.parent().get(&cut.trace.frames[at].state)
        }
        _ => cut.value_at(Tokens, at),
    };
    values::usage(value.as_deref()?)
}
