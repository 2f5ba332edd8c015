//! Tells apart the runs that share a file, a folder or a thread.

use indexmap::IndexMap;

use super::number_of;
use crate::import::mapping::Fields;
use crate::import::trace::{Branch, Cause, Frame, Trace, key_below};
use crate::run::{FieldRole, Standing};
use crate::text::preview;

pub fn separate(traces: Vec<Trace>, fields: &Fields) -> Vec<Trace> {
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

/// States that were saved newest first are sorted, and so are the files of runs that share a folder.
fn in_order(mut trace: Trace, fields: &Fields) -> Trace {
    let number = |frame: &Frame| number_of(frame, fields);
    let mut sorted = trace.frames.clone();
    sorted.sort_by_cached_key(number);
    let numbers = Vec::from_iter(sorted.iter().map(number));
    let most_often = numbers
        .chunk_by(|a, b| a == b)
        .map(<[_]>::len)
        .max()
        .unwrap_or(0);
    if numbers.contains(&None) || trace.frames.iter().any(|frame| frame.cause != Cause::Step) {
        return trace;
    } else if most_often == 1 {
        return Trace {
            frames: sorted,
            ..trace
        };
    } else if !trace
        .frames
        .iter()
        .all(|frame| frame.file.as_ref().is_some_and(|file| file.round.is_some()))
        || trace.is_events
    {
        return trace;
    }
    // Copying a folder scrambles the times, so they count only if they make whole runs.
    sorted.sort_by_key(|frame| frame.file.as_ref().map(|file| file.modified));
    let runs = Vec::from_iter(sorted.chunk_by(|a, b| number(a) < number(b)));
    let starts_over = runs.last().is_some_and(|last| number(&last[0]) <= Some(1));
    if runs.len() == most_often && starts_over && runs.iter().rev().skip(1).all(|run| run.len() > 1)
    {
        trace.frames = sorted;
    }
    trace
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
            _ => Standing::Unknown,
        },
        frames: frames[part].to_vec(),
        is_events: trace.is_events,
        details: trace.details.clone(),
        warnings: trace.warnings.clone(),
    })
    .collect()
}
