//! Tells apart the runs that share a file, a folder or a thread.

use indexmap::IndexMap;

use super::number_of;
use crate::infer::fields::Fields;
use crate::infer::trace::{Branch, Cause, Frame, Trace, key_below};
use crate::run::{FieldRole, Standing};
use crate::text::preview;

pub fn separate(traces: Vec<Trace>, fields: &Fields) -> Vec<Trace> {
    if traces.iter().any(Trace::is_stepped) {
        return traces;
    }
    let keyed = traces.into_iter().flat_map(|trace| by_key(trace, fields));
    keyed
        .flat_map(|trace| by_restart(in_order(trace, fields), fields))
        .collect()
}

fn by_key(mut trace: Trace, fields: &Fields) -> Vec<Trace> {
    if fields.paths(FieldRole::Run).is_empty() || trace.branch.is_some() {
        return vec![trace];
    }
    let mut groups: IndexMap<String, Vec<Frame>> = IndexMap::new();
    let mut key = String::new();
    for frame in std::mem::take(&mut trace.frames) {
        key = fields
            .get(FieldRole::Run, &frame)
            .map_or(key, |own| preview(&own));
        groups.entry(key.clone()).or_default().push(frame);
    }
    let part = |(key, frames): (String, _)| Trace {
        key: key_below(&trace.key, &key),
        frames,
        ..trace.clone()
    };
    groups.into_iter().map(part).collect()
}

/// States that were saved newest first are sorted, and so are the files of runs that
/// share a folder.
fn in_order(trace: Trace, fields: &Fields) -> Trace {
    let number = |frame: &Frame| number_of(frame, fields);
    if trace
        .frames
        .iter()
        .any(|frame| frame.cause != Cause::Step || number(frame).is_none())
    {
        return trace;
    }
    let mut by_round = trace.frames.clone();
    by_round.sort_by_cached_key(number);
    let most_often = by_round
        .chunk_by(|a, b| number(a) == number(b))
        .map(<[_]>::len)
        .max()
        .unwrap_or(0);
    match as_reruns(&by_round, most_often, fields).filter(|_| !trace.is_events) {
        Some(frames) => Trace { frames, ..trace },
        None if most_often == 1 => Trace {
            frames: by_round,
            ..trace
        },
        None => trace,
    }
}

/// In the order of their files' times, if that makes one run after another. Copying a folder
/// scrambles the times, so the runs must show in something else too: rounds that repeat, or goals.
fn as_reruns(by_round: &[Frame], most_often: usize, fields: &Fields) -> Option<Vec<Frame>> {
    let time = |frame: &Frame| {
        frame
            .file
            .as_ref()
            .filter(|file| file.round.is_some())
            .map(|file| file.modified)
    };
    by_round
        .iter()
        .try_for_each(|frame| time(frame).map(drop))?;
    let mut by_time = by_round.to_vec();
    by_time.sort_by_key(time);
    let runs = Vec::from_iter(by_time.chunk_by(|a, b| number_of(a, fields) < number_of(b, fields)));
    let [earlier @ .., last] = &runs[..] else {
        return None;
    };
    let goal = |run: &[Frame]| {
        fields
            .get(FieldRole::Goal, &run[0])
            .map(|goal| goal.into_owned())
    };
    let has_new_goal = earlier
        .last()
        .is_some_and(|before| goal(before) != goal(last));
    let repeats_rounds =
        most_often > 1 && runs.len() == most_often && earlier.iter().all(|run| run.len() > 1);
    let starts_over = number_of(&last[0], fields) <= Some(1);
    (starts_over && (repeats_rounds || (has_new_goal && runs.len() == 2))).then(|| by_time.clone())
}

/// A run starts over where its counter falls, or where it is invoked again and does not count on.
fn by_restart(trace: Trace, fields: &Fields) -> Vec<Trace> {
    let frames = &trace.frames;
    let number = |at: usize| number_of(&frames[at], fields);
    let starts_over = |at: &usize| match (&frames[*at].cause, number(*at - 1).zip(number(*at))) {
        (Cause::Edit, _) => false,
        (Cause::Input, None) => true,
        (Cause::Input, Some((before, now))) => {
            let own = (*at + 1..frames.len()).take_while(|at| frames[*at].cause != Cause::Input);
            now < before || own.filter_map(number).any(|later| later < now)
        }
        (_, numbers) => {
            frames[*at - 1].cause != Cause::Input
                && numbers.is_some_and(|(before, now)| now < before)
        }
    };
    let starts = [0].into_iter().chain((1..frames.len()).filter(starts_over));
    let bounds = Vec::from_iter(starts.chain([frames.len()]));
    let name = |key: &str, nth: usize| match nth {
        1 if !key.is_empty() || bounds.len() == 2 => key.to_owned(),
        _ => key_below(key, &format!("run-{nth}")),
    };
    let parts = (1..)
        .zip(bounds.windows(2))
        .map(|(nth, pair)| (nth, pair[0]..pair[1]));
    // What comes before a fork is its parent's.
    let own = parts.filter(|(_, part)| {
        trace
            .branch
            .as_ref()
            .is_none_or(|own| own.at < part.end || part.end == frames.len())
    });
    own.map(|(nth, part)| Trace {
        key: name(&trace.key, nth),
        branch: trace.branch.as_ref().and_then(|own| {
            Some(Branch {
                parent: name(&own.parent, nth),
                at: own.at.checked_sub(part.start)?,
            })
        }),
        standing: match &trace.standing {
            last if part.end == frames.len() => last.clone(),
            _ if frames[part.end].cause == Cause::Input => Standing::Ended,
            _ => Standing::Unknown,
        },
        frames: frames[part].to_vec(),
        is_events: trace.is_events,
        details: trace.details.clone(),
        warnings: trace.warnings.clone(),
    })
    .collect()
}
