//! A round's own tokens, from a count for each round or from a running total.

use super::Cut;
use crate::infer::fields::spelling;
use crate::infer::roles;
use crate::infer::trace::Frame;
use crate::run::FieldRole::Tokens;
use crate::run::Usage;

/// Counts for each round tend to rise too, so a total must also have the name or shape of one.
pub fn accumulate(cuts: &[Cut]) -> bool {
    let Some((cut, path)) = cuts
        .first()
        .and_then(|cut| Some((cut, cut.fields.path(Tokens)?)))
    else {
        return false;
    };
    let rises = |cut: &Cut| {
        let counts = cut.trace.frames.iter().filter_map(|frame| at(cut, frame));
        !cut.trace.is_events && counts.map(|usage| usage.tokens()).is_sorted()
    };
    // Counts for each step would hardly rise from every step to the next.
    let moves_within_rounds = |cut: &Cut| {
        let moves = |index: &usize| {
            *index > 0
                && at(cut, &cut.trace.frames[*index]) != at(cut, &cut.trace.frames[*index - 1])
        };
        cut.spans
            .iter()
            .any(|span| span.frames.clone().filter(moves).count() > 1)
    };
    let name = spelling(path.name());
    let is_total = ["total", "used", "cumulative", "sofar", "累计"]
        .iter()
        .any(|word| name.contains(word));
    let is_list = cut
        .trace
        .frames
        .iter()
        .any(|frame| path.get(&frame.state).is_some_and(|own| own.is_array()));
    let said = cut
        .fields
        .choice(Tokens)
        .and_then(|choice| choice.accumulates);
    said.unwrap_or_else(|| {
        (is_total || is_list || cuts.iter().any(moves_within_rounds)) && cuts.iter().all(rises)
    })
}

pub fn of(cut: &Cut, round: usize, accumulates: bool) -> Option<Usage> {
    let span = &cut.spans[round];
    let frames = &cut.trace.frames;
    let last = |end: usize| frames[..end].iter().rev().find_map(|frame| at(cut, frame));
    if accumulates {
        let (now, before) = (
            last(span.frames.end)?,
            last(span.frames.start).unwrap_or_default(),
        );
        let (input, output) = (
            now.input.saturating_sub(before.input),
            now.output.saturating_sub(before.output),
        );
        return Some(Usage {
            input,
            output,
            ..now
        });
    }
    // A field that one step after another overwrites counts each time that it changes.
    let is_new = |index: &usize| {
        cut.trace.is_events || span.frames.len() == 1 || last(*index) != at(cut, &frames[*index])
    };
    let own = span
        .frames
        .clone()
        .filter(is_new)
        .filter_map(|index| at(cut, &frames[index]));
    own.reduce(|a, b| a + b)
        .or_else(|| at(cut, &frames[span.close]).filter(|_| span.is_finished))
}

/// `prompt_tokens` stands for the object that it is in, with its `completion_tokens`.
fn at(cut: &Cut, frame: &Frame) -> Option<Usage> {
    let path = cut.fields.path(Tokens)?;
    match ["prompttokens", "inputtokens"].contains(&&*spelling(path.name()))
        && cut.fields.paths(Tokens).len() == 1
    {
        true => roles::usage(path.parent().get(&frame.state)?.as_ref()),
        false => roles::usage(cut.fields.get(Tokens, frame)?.as_ref()),
    }
}
