//! What the values of a candidate show: whether it is a loop, and how much it tells.

use itertools::Itertools;

use super::{Candidate, Standard};
use crate::infer::Mapping;
use crate::infer::cut::{CutTrace, separate_runs};
use crate::infer::fields::vocabulary::{NameMatch, has_word, name_match};
use crate::infer::fields::{FieldPath, RoleFields, is_revised};
use crate::infer::trace::{Frame, Trace};
use crate::infer::values::{self, Hint, RawScore};
use crate::run::FieldRole::{self, Dimensions, Gaps, Goal, Report, Run, Score};
use crate::run::Mark;

/// Least share of a counter's moves that must be steps forward.
const ORDERLY: f64 = 0.7;
/// Words in the names of texts that differ in each round without making it another subject.
const REMARKS: &str = "description desc reason reasoning note notes change changes summary comment \
    time timestamp date at ts commit hash sha status 描述 说明 时间";

pub struct Evidence {
    pub runs: usize,
    /// The most rounds of any run.
    pub rounds: usize,
    /// The first run's scores.
    pub scores: Vec<Option<f64>>,
    /// The shares of the rounds that have these.
    scored: f64,
    criticised: f64,
    written: f64,
    is_revised: bool,
    /// Whether a counter, or the keeping of attempts, ties each round to the one before.
    is_counted: bool,
    /// Whether it is one state, which says what round it is of.
    is_lone_state: bool,
    /// Whether nothing says that the items are about different things.
    has_one_subject: bool,
    has_role: bool,
}

impl Evidence {
    /// Reads at most `limit` traces, and as many frames of each.
    pub fn of(candidate: &Candidate, mapping: &Mapping, limit: usize) -> Self {
        let opening = |trace: &Trace| Trace {
            is_events: trace.is_events,
            ..Trace::new(
                &trace.key,
                trace.frames.iter().take(limit).cloned().collect(),
            )
        };
        let traces = candidate
            .traces
            .iter()
            .take(limit)
            .map(opening)
            .collect_vec();
        let fields = RoleFields::of(&traces, mapping);
        let runs = separate_runs(traces, &fields);
        let cuts = CutTrace::all(&runs, &fields);
        let rounds = || {
            cuts.iter()
                .flat_map(|cut| cut.spans.iter().map(move |span| (cut, span)))
        };
        let share = |role| {
            let given = rounds().filter_map(|(cut, span)| cut.value(role, span));
            given.filter(|value| !values::is_blank(value)).count() as f64
                / rounds().count().max(1) as f64
        };
        let scores = cuts.iter().take(1).flat_map(|cut| {
            let score = |span| Some(RawScore::of(&*cut.value(Score, span)?)?.value());
            cut.spans.iter().map(score)
        });
        let pairs = || {
            runs.iter()
                .flat_map(|run| run.frames.iter().tuple_windows::<(_, _)>())
        };
        let report = |frame| values::report(&*fields.get(Report, frame)?);
        let drafts = pairs()
            .filter_map(|(a, b)| report(a).zip(report(b)))
            .take(12)
            .collect_vec();
        let is_revised = is_revised(&drafts.iter().map(|(a, b)| (&**a, &**b)).collect_vec());
        let changes = pairs().filter(|(a, b)| changes_subject(a, b, &fields, is_revised));
        let has_steps =
            |run: &Trace| run.is_events || run.frames.iter().any(|it| it.node.is_some());
        let scores = scores.collect_vec();
        // A log that keeps everything, better or worse, lists results and does not choose among them.
        let is_steady =
            scores.iter().flatten().is_sorted() || scores.iter().flatten().rev().is_sorted();
        let mut frames = runs.iter().flat_map(|run| &run.frames);
        let chooses = is_steady
            || frames.any(|frame| fields.mark(frame).is_some_and(|mark| mark != Mark::Kept));
        let keeps_attempts = chooses
            && fields
                .marks
                .as_ref()
                .is_some_and(|(_, hint)| *hint == Hint::Sure);
        let may_be_scored = f64::from(u8::from(!fields.possible_scores.is_empty())) * 0.6;
        Self {
            runs: candidate.traces.len().max(cuts.len()),
            rounds: cuts.iter().map(|cut| cut.spans.len()).max().unwrap_or(0),
            scores,
            scored: share(Score).max(share(Dimensions)).max(may_be_scored),
            criticised: share(Gaps),
            written: share(Report),
            is_revised,
            is_counted: keeps_attempts || counts_on(&cuts, &fields),
            is_lone_state: pairs().next().is_none() && fields.has(FieldRole::Round),
            has_one_subject: changes.count() * 2 <= pairs().count() || runs.iter().all(has_steps),
            has_role: !fields.possible_scores.is_empty()
                || FieldRole::ALL
                    .into_iter()
                    .any(|role| role != Run && role != Goal && fields.has(role)),
        }
    }

    pub fn meets(&self, standard: Standard) -> bool {
        let has_scores = self.scored >= 0.5;
        let has_verdicts =
            has_scores || (self.rounds > 1 && (self.criticised >= 0.5 || self.is_revised));
        let is_told =
            self.scores.iter().any(Option::is_some) || self.criticised > 0.0 || self.written > 0.0;
        let is_ordered = ((self.is_counted || self.is_lone_state) && self.has_role)
            || (self.has_one_subject && is_told);
        match standard {
            Standard::Declared => true,
            Standard::Order => is_ordered,
            Standard::Verdicts => has_verdicts,
            Standard::OrderAndVerdicts => has_verdicts && (self.is_counted || self.is_revised),
            Standard::Scores => {
                self.scores.iter().flatten().count() * 2 >= self.scores.len().max(3)
            }
            Standard::CountedScores => has_scores && self.is_counted,
        }
    }

    pub fn weight(&self) -> f64 {
        let series = if self.rounds > 1 {
            3.0 + 1.5 * (self.rounds as f64).ln()
        } else {
            0.0
        };
        let roles = 4.0 * self.scored + 2.0 * self.criticised + 2.0 * self.written;
        // One state has many fields, and is still only one round.
        series * (0.5 + self.scored / 2.0) + if self.rounds > 1 { roles } else { roles / 2.0 }
    }

    /// Whether this gives all the scores that `other` does, so that to choose it is safe.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let [these, those] = [self, other].map(|it| it.scores.iter().flatten().collect_vec());
        these.starts_with(&those)
    }
}

/// A column such as `iterations` in a table of results is a number, and counts nothing there.
fn counts_on(cuts: &[CutTrace], fields: &RoleFields) -> bool {
    let (mut steps, mut stumbles) = (0, 0);
    for cut in cuts {
        let frames = &cut.trace.frames;
        let numbers = frames
            .iter()
            .filter_map(|frame| fields.round_number(frame))
            .collect_vec();
        steps += numbers
            .iter()
            .tuple_windows()
            .filter(|(a, b)| a < b)
            .count();
        stumbles += usize::from(cuts.len() > 1 && numbers.first() > Some(&1) && !fields.has(Run));
        for span in cut.spans.iter().filter(|_| !cut.trace.is_events) {
            let scores = cut.values(Score, span).dedup().count();
            stumbles += if scores > 2 { scores } else { 0 };
            let pairs = cut.frames(span).iter().tuple_windows();
            stumbles += pairs
                .filter(|(a, b)| b.node.is_none() && names_differ(a, b))
                .count();
        }
    }
    let is_first_round = || fields.has(Run) && fields.has(FieldRole::Round) && stumbles == 0;
    (steps > 0 && steps as f64 >= ORDERLY * (steps + stumbles) as f64)
        || (steps == 0 && is_first_round())
}

/// Whether the two have different ids, names or goals.
fn names_differ(a: &Frame, b: &Frame) -> bool {
    let names = |name: &str| {
        name_match(Run, name).or(name_match(Goal, name)).is_some()
            || has_word(name, "id name model")
    };
    differing(a, b).any(names)
}

/// Whether a text differs that is neither the work, nor a verdict or a remark on it.
fn changes_subject(a: &Frame, b: &Frame, fields: &RoleFields, is_revised: bool) -> bool {
    let is_of_round = |name: &str| {
        let has = |role| {
            fields
                .paths(role)
                .iter()
                .any(|path: &FieldPath| path.first_key() == Some(name))
        };
        let is_draft = is_revised || matches!(name_match(Report, name), Some(NameMatch::Usual(_)));
        has_word(name, REMARKS)
            || (has(Report) && (is_draft || fields.has(Gaps)))
            || FieldRole::ALL
                .into_iter()
                .any(|role| !matches!(role, Report | Goal) && has(role))
    };
    let is_text = |name: &&str| {
        b.state[name]
            .as_str()
            .is_some_and(|_| RawScore::of(&b.state[name]).is_none())
    };
    let is_goal = |name: &str| name_match(Goal, name).is_some();
    differing(a, b)
        .filter(is_text)
        .any(|name| !is_of_round(name) && (!is_revised || is_goal(name)))
}

fn differing<'a>(a: &'a Frame, b: &'a Frame) -> impl Iterator<Item = &'a str> {
    let differs = |name: &&String| a.state.get(name).is_some_and(|old| *old != b.state[name]);
    b.state.names().filter(differs).map(String::as_str)
}
