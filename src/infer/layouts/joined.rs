//! Several files for one round, such as a draft, a verdict in JSON, and a row of a table of scores.

use std::collections::BTreeMap;

use itertools::{Itertools, chain};
use serde_json::{Map, Value};

use super::records::{trace_of, unwrapped};
use super::{Candidate, Document, Input, Standard, alone, text_files};
use crate::infer::Mapping;
use crate::infer::fields::RoleFields;
use crate::infer::prose;
use crate::infer::trace::{Frame, Trace};
use crate::run::{FieldRole, UNSCORED_REVIEW};

/// The frames of one kind of file, by their round.
type Part = BTreeMap<u32, Frame>;

/// It ties with the series alone where it adds no role, and must then lose.
const PRIOR: f64 = -0.1;

pub fn propose(input: Input) -> Vec<Candidate> {
    let all = || chain(input.documents, input.companions);
    if input.companions.is_empty() || input.documents.iter().any(|it| it.records().len() > 1) {
        return Vec::new();
    }
    let states = all().filter(|it| it.file.round.is_some() && it.records().len() == 1);
    let series = states.chunk_by(|it| &it.name.pattern);
    let mut parts = (series.into_iter())
        .map(|(_, files)| {
            numbered(
                files.map(|it| it.frame(unwrapped(&it.records()[0]))),
                input.mapping,
            )
        })
        .collect_vec();
    let series_prior = if parts.is_empty() { 0.0 } else { 1.5 };
    let texts = numbered(text_files::frames(all()).into_iter(), &Mapping::default());
    let files = parts.first().unwrap_or(&texts);
    let is_of_these =
        |log: &Part| log.keys().filter(|n| files.contains_key(n)).count() * 2 > files.len();
    let lone = input.companions.iter().filter(|it| it.file.round.is_none());
    let log = lone
        .filter_map(|it| log(it, input.mapping))
        .filter(is_of_these)
        .max_by_key(Part::len);
    parts.extend(log);
    if parts.is_empty() || (parts.len() == 1 && texts.is_empty()) {
        return Vec::new();
    }
    let frames = join(&parts, &texts, input.mapping);
    let layout = "a round from the files and rows of each number";
    let candidate = Candidate::new("joined", layout, vec![trace_of(frames)], Standard::Declared);
    vec![candidate.weighing(PRIOR + series_prior)]
}

fn numbered(frames: impl Iterator<Item = Frame>, mapping: &Mapping) -> Part {
    let traces = [Trace::new("", frames.collect())];
    let fields = RoleFields::of(&traces, mapping);
    let is_text = |frame: &Frame| {
        frame
            .file
            .as_ref()
            .is_some_and(|file| crate::infer::names::Name::of(&file.path).is_text)
    };
    let [Trace { frames, .. }] = traces;
    let number = |frame: &Frame| match is_text(frame) {
        true => fields.round_number(frame),
        false => frame.file_round().or_else(|| fields.counter(frame)),
    };
    frames
        .into_iter()
        .filter_map(|frame| Some((number(&frame)?, frame)))
        .collect()
}

/// The rounds of a log or a table, if it holds one run.
fn log(document: &Document, mapping: &Mapping) -> Option<Part> {
    let chosen =
        Some(alone(document, mapping)).filter(|it| it.refusal.is_none() && it.rounds > 1)?;
    let trace = chosen.groups.into_iter().flatten().exactly_one().ok()?;
    let count = trace.frames.len();
    Some(numbered(trace.frames.into_iter(), mapping)).filter(|rounds| rounds.len() == count)
}

/// The first part to have a field gives it. The texts fill only the roles that are left.
fn join(parts: &[Part], texts: &Part, mapping: &Mapping) -> Vec<Frame> {
    let mut rounds: BTreeMap<u32, (&Frame, Map<String, Value>)> = BTreeMap::new();
    for (number, frame) in parts.iter().flatten() {
        let (_, state) = rounds.entry(*number).or_insert((frame, Map::new()));
        for (name, value) in frame.state.fields() {
            state.entry(name).or_insert_with(|| value.clone());
        }
    }
    let states = rounds
        .values()
        .map(|(_, state)| Frame::of(Value::from(state.clone())));
    let fields = RoleFields::of(&[Trace::new("", states.collect())], mapping);
    let is_taken = |name: &str| {
        let mut roles = FieldRole::ALL.into_iter().filter(|role| fields.has(*role));
        roles.any(|role| role.name() == name || (role == FieldRole::Score && name == "dimensions"))
    };
    let reviews_score = texts
        .values()
        .any(|frame| frame.state.get("score").is_some());
    for (number, frame) in texts {
        let (first, state) = rounds.entry(*number).or_insert((frame, Map::new()));
        let is_unscored =
            frame.state.get(prose::PASSAGE).is_some() && frame.state.get("score").is_none();
        if reviews_score && is_unscored {
            state.insert(UNSCORED_REVIEW.to_owned(), true.into());
        }
        let is_new_round = std::ptr::eq(*first, frame);
        for (name, value) in frame
            .state
            .fields()
            .filter(|(name, _)| is_new_round || !is_taken(name))
        {
            state.entry(name).or_insert_with(|| value.clone());
        }
        if first.file_round().is_none() {
            *first = frame;
        }
    }
    let frame = |(first, state): (&Frame, Map<_, _>)| Frame {
        state: Value::from(state).into(),
        ..first.clone()
    };
    rounds.into_values().map(frame).collect()
}
