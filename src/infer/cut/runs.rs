//! Tells apart the runs that share a file, a folder or a thread.

use std::time::Duration;

use indexmap::IndexMap;
use itertools::{Itertools, chain};

use crate::infer::fields::{FieldPath, OUTER, RoleFields};
use crate::infer::trace::{Branch, Cause, Frame, Trace, key_below};
use crate::run::{FieldRole, Standing};
use crate::text::preview;

/// Least time between two runs. Files that are closer were copied together.
const LEAST_PAUSE: Duration = Duration::from_secs(5);

/// Gives a trace for each run.
pub fn separate_runs(traces: Vec<Trace>, fields: &RoleFields) -> Vec<Trace> {
    if traces.iter().any(Trace::is_stepped) {
        return traces;
    }
    let mut runs = Vec::new();
    for mut trace in traces.into_iter().flat_map(|trace| by_key(trace, fields)) {
        sort_frames(&mut trace, fields);
        runs.extend(by_restart(trace, fields));
    }
    runs
}

/// Groups the frames by the field that names their run.
fn by_key(mut trace: Trace, fields: &RoleFields) -> Vec<Trace> {
    // A name beside a list of rounds is the key of its trace already.
    let is_within = |path: &FieldPath| path.first_key() != Some(OUTER);
    if !fields.path(FieldRole::Run).is_some_and(is_within) || trace.branch.is_some() {
        return vec![trace];
    }
    let mut groups: IndexMap<String, Vec<Frame>> = IndexMap::new();
    let mut key = String::new();
    for frame in std::mem::take(&mut trace.frames) {
        if let Some(name) = fields.get(FieldRole::Run, &frame) {
            key = preview(&name);
        }
        groups.entry(key.clone()).or_default().push(frame);
    }
    let run = |(key, frames): (String, _)| Trace {
        key: key_below(&trace.key, &key),
        frames,
        ..trace.clone()
    };
    groups.into_iter().map(run).collect()
}

/// Sorts states that were saved newest first, and the files of runs that share a folder.
fn sort_frames(trace: &mut Trace, fields: &RoleFields) {
    let number = |frame: &Frame| fields.round_number(frame);
    let is_numbered_step = |frame: &Frame| frame.cause == Cause::Step && number(frame).is_some();
    let is_newest_first = || trace.frames.iter().rev().map(number).is_sorted();
    let is_as_it_happened = fields.is_attempt_log(trace) && !is_newest_first();
    if is_as_it_happened || !trace.frames.iter().all(is_numbered_step) {
        return;
    }
    let mut by_round = trace.frames.clone();
    by_round.sort_by_cached_key(number);
    let repeats = by_round.chunk_by(|a, b| number(a) == number(b));
    let most_repeats = repeats.map(<[_]>::len).max().unwrap_or(0);
    match as_reruns(&by_round, most_repeats, fields) {
        Some(by_time) if !trace.is_events => trace.frames = by_time,
        _ if most_repeats == 1 => trace.frames = by_round,
        _ => {}
    }
}

/// Sorts the frames by their files' times, if that makes one run after another. Copying a folder
/// scrambles the times, so the runs must show in something else too: rounds that repeat, goals,
/// or a pause that is longer than any round.
fn as_reruns(by_round: &[Frame], most_repeats: usize, fields: &RoleFields) -> Option<Vec<Frame>> {
    if by_round.iter().any(|frame| frame.file_round().is_none()) {
        return None;
    }
    let mut by_time = by_round.to_vec();
    by_time.sort_by_key(|frame| frame.file.as_ref().map(|file| file.modified));
    let number = |frame: &Frame| fields.round_number(frame);
    let runs = by_time.chunk_by(|a, b| number(a) < number(b)).collect_vec();
    let (last, earlier) = runs.split_last()?;
    let goal = |frame| fields.get(FieldRole::Goal, frame);
    let has_new_goal = matches!(earlier, [only] if goal(&only[0]) != goal(&last[0]));
    let repeats_rounds =
        most_repeats > 1 && runs.len() == most_repeats && earlier.iter().all(|run| run.len() > 1);
    let starts_over = number(&last[0]) <= Some(1);
    let time = |frame: &Frame| Some(frame.file.as_ref()?.modified);
    let between = |a, b| time(b)?.duration_since(time(a)?).ok();
    let longest_round = last
        .iter()
        .tuple_windows()
        .map(|(a, b)| between(a, b))
        .max();
    let pause = between(earlier.last()?.last()?, &last[0]);
    let has_paused = longest_round.is_some_and(|round| pause > round.max(Some(LEAST_PAUSE)));
    (starts_over && (repeats_rounds || has_new_goal || has_paused)).then_some(by_time)
}

/// A run starts over where its counter falls, or where it is invoked again and does not count on.
fn by_restart(mut trace: Trace, fields: &RoleFields) -> Vec<Trace> {
    let is_attempt_log = fields.is_attempt_log(&trace);
    let frames = std::mem::take(&mut trace.frames);
    let number = |at: usize| fields.round_number(&frames[at]);
    let is_input = |at: usize| frames[at].cause == Cause::Input;
    let starts_over = |&at: &usize| match (&frames[at].cause, number(at - 1).zip(number(at))) {
        (Cause::Edit, _) => false,
        (Cause::Input, None) => true,
        (Cause::Input, Some((before, now))) => {
            let steps = (at + 1..frames.len()).take_while(|at| !is_input(*at));
            now < before || steps.filter_map(number).any(|later| later < now)
        }
        // Attempts may finish out of turn, and the baseline may be measured again.
        (_, Some((before, now))) if is_attempt_log => {
            let next = (at + 1..frames.len()).find_map(number);
            now < before && now <= 1 && next.is_none_or(|next| next <= before)
        }
        (_, numbers) => !is_input(at - 1) && numbers.is_some_and(|(before, now)| now < before),
    };
    let bounds = chain!([0], (1..frames.len()).filter(starts_over), [frames.len()]).collect_vec();
    let name = |key: &str, nth: usize| match nth {
        1 if !key.is_empty() || bounds.len() == 2 => key.to_owned(),
        _ => key_below(key, &format!("run-{nth}")),
    };
    let mut runs = Vec::new();
    for (nth, (&start, &end)) in (1..).zip(bounds.iter().tuple_windows()) {
        let branch = trace.branch.as_ref();
        let standing = match frames.get(end) {
            None => trace.standing.clone(),
            // What comes before a fork is its parent's.
            Some(_) if branch.is_some_and(|branch| end <= branch.at) => continue,
            Some(_) if is_input(end) => Standing::Ended,
            Some(_) => Standing::Unknown,
        };
        let branch = branch.filter(|branch| start <= branch.at);
        runs.push(Trace {
            key: name(&trace.key, nth),
            frames: frames[start..end].to_vec(),
            branch: branch.map(|branch| Branch {
                parent: name(&branch.parent, nth),
                at: branch.at - start,
            }),
            standing,
            ..trace.clone()
        });
    }
    runs
}
