//! Chooses between the readings of a source, or says why it cannot.

use itertools::Itertools;

use super::evidence::Evidence;
use super::{Candidate, Chosen, Standard};
use crate::infer::Mapping;
use crate::infer::fields::{FieldPath, field_paths};
use crate::run::{Doubt, FieldRole, Possibility};
use crate::text::format::{plural, some_of};

/// How many traces, and how many frames of each, are weighed.
const SAMPLE: usize = 48;
/// Least lead in weight at which a reading is preferred without asking.
const CLEAR_LEAD: f64 = 1.0;

pub fn best(mut candidates: Vec<Candidate>, mapping: &Mapping) -> Chosen {
    if let Some(wanted) = &mapping.rounds {
        let names = some_of(candidates.iter().map(|it| &it.name));
        let keys = |name: &str| FieldPath::parse(&name.to_lowercase().replace('*', ""));
        candidates.retain(|it| keys(&it.name) == keys(wanted));
        candidates
            .iter_mut()
            .for_each(|it| it.standard = Standard::Declared);
        if candidates.is_empty() {
            return refused(
                Vec::new(),
                format!("has no rounds called `{wanted}`; for --map rounds=, choose from {names}"),
            );
        }
    } else if [FieldRole::Score, FieldRole::Round]
        .iter()
        .any(|role| mapping.path(*role).is_some())
    {
        let records = candidates
            .iter_mut()
            .filter(|it| it.standard == Standard::Order);
        records.for_each(|it| it.standard = Standard::Declared);
    }
    let weighed = |limit| {
        let evidence = candidates.iter().map(|it| Evidence::of(it, mapping, limit));
        let loops = (0..)
            .zip(evidence)
            .filter(|(at, evidence): &(usize, _)| evidence.meets(candidates[*at].standard));
        let loops =
            loops.map(|(at, evidence)| (at, evidence.weight() + candidates[at].prior, evidence));
        loops.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect_vec()
    };
    // The first rounds of a thousand runs may come before any second one.
    let is_long = candidates
        .iter()
        .flat_map(|it| &it.traces)
        .any(|trace| trace.frames.len() > SAMPLE);
    let loops = Some(weighed(SAMPLE)).filter(|loops| !loops.is_empty() || !is_long);
    let mut loops = loops.unwrap_or_else(|| weighed(usize::MAX));
    // A close reading that has the same scores, and more after them, is the fuller one.
    let is_fuller = |(_, weight, evidence): &(_, f64, Evidence)| {
        let (_, best, first) = &loops[0];
        best - weight < CLEAR_LEAD && evidence.agrees_with(first) && !first.agrees_with(evidence)
    };
    if let Some(at) = loops.iter().position(is_fuller) {
        loops.swap(0, at);
    }
    let Some((first, weight, evidence)) = loops.first() else {
        return no_loop(candidates);
    };
    let close = loops.iter().filter(|(at, other_weight, other)| {
        at == first || (weight - other_weight < CLEAR_LEAD && !evidence.agrees_with(other))
    });
    let possibilities = close
        .map(|(at, _, evidence)| possibility(&candidates[*at], evidence))
        .collect_vec();
    Chosen {
        doubt: (possibilities.len() > 1).then(|| Doubt {
            question: "Which are the rounds?".to_owned(),
            possibilities,
        }),
        groups: vec![candidates.swap_remove(*first).traces],
        refusal: None,
        rounds: evidence.rounds,
    }
}

fn possibility(candidate: &Candidate, evidence: &Evidence) -> Possibility {
    let size = match evidence.runs {
        1 => plural(evidence.rounds, "round"),
        runs => format!("{runs} runs"),
    };
    let scores = Possibility::glimpse(evidence.scores.iter().copied());
    Possibility {
        map: format!("rounds={}", candidate.name),
        preview: format!("{size}: {scores}"),
    }
}

fn no_loop(mut candidates: Vec<Candidate>) -> Chosen {
    candidates.truncate(1);
    let Some(Candidate { name, traces, .. }) = candidates.pop() else {
        let why = "has no rounds: no heading or line numbers one, as \"Round 2\" and \"第2轮\" do";
        return refused(Vec::new(), why.to_owned());
    };
    let count = traces.iter().map(|trace| trace.frames.len()).sum();
    let fields = traces
        .iter()
        .flat_map(|trace| &trace.frames)
        .take(1)
        .flat_map(|frame| field_paths(&frame.state, |_| false))
        .map(|(path, _)| path);
    let fields = some_of(fields);
    let why = match name.as_str() {
        "records" => format!(
            "is no loop: nothing counts its {} or ties one to the next. If each is a round, say so with --map \
             rounds=records, or name the counter with --map round=FIELD; it has {}",
            plural(count, "record"),
            fields
        ),
        _ => format!(
            "is no loop: it has {}, but no scores, feedback or drafts that revise one another. If they are \
             rounds, say so with --map rounds={name}",
            plural(count, "numbered part")
        ),
    };
    refused(vec![traces], why)
}

fn refused(groups: Vec<Vec<crate::infer::trace::Trace>>, why: String) -> Chosen {
    Chosen {
        groups,
        refusal: Some(why),
        ..Chosen::default()
    }
}
