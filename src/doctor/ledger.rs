//! Each gap across the rounds, and the link that broke: raised → query → docs → edit → closed.
//!
//! Which gaps are one is decided by [`Run::gap_threads`], and not here.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::run::{Doc, Fate, FieldRole, Find, Gap, Query, Revision, Round, Run, Wording};
use crate::text::format::{plural, some_of};
use crate::text::lexicon::{Rarity, Subject, is_error};
use crate::text::{Vocabulary, citations, sentences};

/// One gap over the whole run.
#[derive(Clone, Debug)]
pub struct Entry {
    /// A sighting for each round that has the gap. Never empty.
    pub sightings: Vec<Sighting>,
    /// What was done about the gap in each round that began with it open.
    pub attempts: Vec<FixAttempt>,
    /// Absent where the run does not say enough.
    pub verdict: Option<Verdict>,
    reason: String,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub round: u32,
    /// The index among that round's gaps.
    pub index: usize,
    pub gap: Gap,
}

#[derive(Clone, Debug, Default)]
pub struct FixAttempt {
    pub round: u32,
    /// Indexes into that round's queries.
    pub queries: Vec<usize>,
    /// The new docs that bear on the gap.
    pub found: Vec<u32>,
    /// The found docs that the report went on to use.
    pub used: Vec<u32>,
    /// How many results of the queries there was no room to read, or to keep.
    crowded_out: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Closed,
    /// It is no longer raised, and nothing shows that it was mended.
    Unmentioned,
    Open,
    NeverSearched,
    NothingFound,
    FoundButUnused,
    FixedButFlagged,
    Reopened,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A verdict with its reason, or else what the run lacks for one.
type Explained = Result<(Verdict, String), &'static str>;

impl Entry {
    pub fn rounds(&self) -> Vec<u32> {
        self.sightings.iter().map(|seen| seen.round).collect()
    }

    pub fn sighting(&self, round: u32) -> Option<&Sighting> {
        self.sightings.iter().find(|seen| seen.round == round)
    }

    /// The gap as it was first raised.
    pub fn gap(&self) -> &Gap {
        &self.sightings[0].gap
    }

    /// The gap as it was last raised.
    pub fn latest(&self) -> &Gap {
        &self.sightings[self.sightings.len() - 1].gap
    }

    /// The reason for the verdict, or for there being none.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub fn verdict_name(&self) -> &'static str {
        self.verdict.map_or("still raised", Verdict::name)
    }
}

/// The rounds whose gaps are known.
pub fn assessed(run: &Run) -> Vec<&Round> {
    let is_assessed = |round: &&Round| {
        // A built-in round that was not judged only carries the judge's gaps over.
        let is_unjudged = round.evaluation.is_some() && round.score().is_none();
        let has_failed = round.report.as_deref().is_some_and(is_error);
        round.gaps.is_some() && !has_failed && !(is_unjudged && run.provenance.is_built_in())
    };
    let rounds = run.rounds.iter().map(AsRef::as_ref);
    rounds.filter(is_assessed).collect()
}

pub fn ledger(run: &Run) -> Vec<Entry> {
    let rounds = assessed(run);
    let mut threads: IndexMap<usize, Vec<Sighting>> = IndexMap::new();
    for round in &rounds {
        let gaps = round.gaps.iter().flatten().cloned().enumerate();
        for ((index, gap), thread) in gaps.zip(run.gap_threads().of(round)) {
            let (round, sightings) = (round.number, threads.entry(*thread).or_default());
            sightings.push(Sighting { round, index, gap });
        }
    }
    let revisions = rounds
        .par_windows(2)
        .map(|pair| (pair[0].number, Revision::between(pair[0], pair[1])));
    let revisions: HashMap<u32, Revision> = revisions.collect();
    let drafts = Drafts::of(run);
    let entry = |sightings: Vec<Sighting>| {
        let attempts = Vec::from_iter(
            sightings
                .iter()
                .filter_map(|seen| attempt(run, seen, &drafts)),
        );
        let seen = sightings.iter().map(|seen| seen.round).collect_vec();
        let ending = sightings
            .last()
            .and_then(|last| Some(ending(run, last, revisions.get(&last.round)?, &attempts)));
        let (verdict, reason) =
            match ending.map_or_else(|| verdict(run, &rounds, &seen, &attempts), Ok) {
                Ok((verdict, reason)) => (Some(verdict), reason),
                Err(lacking) => (None, format!("the run has no {lacking}")),
            };
        Entry {
            sightings,
            attempts,
            verdict,
            reason,
        }
    };
    threads
        .into_values()
        .collect_vec()
        .into_par_iter()
        .map(entry)
        .collect()
}

/// Whether `query` looks for what the gap lacks.
pub fn is_for(query: &Query, Wording { gap, whole, .. }: &Wording, goal: &str) -> bool {
    let subject = Subject::of(&query.text, goal);
    let shared = subject.terms().shared(&whole.terms());
    match query.gap {
        _ if gap.query.as_ref() == Some(&query.text) => true,
        Some(id) => id == gap.id,
        None if query.section.is_some() => query.section == gap.section || shared >= 2,
        None => {
            let section = Subject::of(gap.section.as_deref().unwrap_or_default(), goal);
            let names_section = section.terms().share_in(&subject.terms()) == 1.0;
            shared >= 3 || subject.likeness(whole, &Rarity::default()) >= 0.35 || names_section
        }
    }
}

/// What the round after a sighting did about the gap.
fn attempt(run: &Run, seen: &Sighting, drafts: &Drafts) -> Option<FixAttempt> {
    let round = (run.round_beside(seen.round, 1)).filter(|round| round.is_finished)?;
    if round.queries.is_empty() {
        return Some(FixAttempt {
            round: round.number,
            ..FixAttempt::default()
        });
    }
    let wording = seen.gap.wording(&run.goal);
    // A rule's query is for its whole section, and so serves the section's other gaps too.
    let siblings = (run.round(seen.round)?.gaps.iter().flatten())
        .filter(|gap| gap.rule.is_some() && gap.section == seen.gap.section)
        .map(|gap| Some(gap.id))
        .collect_vec();
    let queries = (round.queries.iter())
        .positions(|query| siblings.contains(&query.gap) || is_for(query, &wording, &run.goal))
        .collect_vec();

    let wanted = wording.whole.terms();
    let is_about_gap = |doc: &Doc| {
        let subject = Subject::of(&format!("{}\n{}", doc.title, doc.text), &run.goal);
        wanted.shared(&subject.terms()) >= wanted.iter().count().clamp(1, 2)
    };
    let is_result = |find: &Find| find.queries.iter().any(|at| queries.contains(at));
    let bears_on_gap = |find: &Find, doc: &Doc| match find.queries.is_empty() {
        // An external state does not say which query found a doc.
        true => !queries.is_empty() && (queries.len() == round.queries.len() || is_about_gap(doc)),
        false => is_result(find),
    };
    let found = (round.finds.iter().filter(|find| find.fate.is_new()))
        .filter_map(|find| (round.doc(find.fate.doc()?)).filter(|doc| bears_on_gap(find, doc)))
        .collect_vec();
    let used = found.iter().filter(|doc| drafts.use_of(run, round, doc));
    let crowded_out = (round.finds.iter())
        .filter(|find| matches!(find.fate, Fate::Left | Fate::Evicted { .. }) && is_result(find));
    Some(FixAttempt {
        round: round.number,
        found: found.iter().map(|doc| doc.id).collect(),
        used: used.map(|doc| doc.id).collect(),
        crowded_out: crowded_out.count(),
        queries,
    })
}

/// What is new in each round's report, worked out when it is first needed.
struct Drafts(HashMap<u32, OnceLock<News>>);

struct News {
    /// The words of the report before.
    known: Vocabulary,
    cited: HashSet<u32>,
    /// The words of each new sentence that cites nothing.
    uncited: Vec<Vocabulary>,
}

impl Drafts {
    fn of(run: &Run) -> Self {
        Self(
            run.rounds
                .iter()
                .map(|round| (round.number, OnceLock::new()))
                .collect(),
        )
    }

    /// Whether a sentence that is new in `round` cites `doc`, or says what it says.
    fn use_of(&self, run: &Run, round: &Round, doc: &Doc) -> bool {
        let read = || {
            let (before, now) = (
                run.round_before(round).map(Round::body).unwrap_or_default(),
                round.body(),
            );
            let old: HashSet<&str> = sentences(&before).into_iter().collect();
            let new = sentences(&now)
                .into_iter()
                .filter(|text| !old.contains(text));
            let (uncited, cited): (Vec<_>, Vec<_>) =
                new.partition(|text| citations::cited(text).is_empty());
            News {
                known: Vocabulary::of(&before),
                cited: cited.into_iter().flat_map(citations::cited).collect(),
                uncited: uncited.into_iter().map(Vocabulary::of).collect(),
            }
        };
        self.0
            .get(&round.number)
            .map(|news| news.get_or_init(read))
            .is_some_and(|news| {
                let fresh = Vocabulary::of(&doc.text).without(&news.known);
                news.cited.contains(&doc.id)
                    || news.uncited.iter().any(|words| words.shared(&fresh) >= 3)
            })
    }
}

/// The fate of a gap that the round after its `last` sighting did not raise.
fn ending(
    run: &Run,
    last: &Sighting,
    revision: &Revision,
    attempts: &[FixAttempt],
) -> (Verdict, String) {
    let took_up_doc = attempts
        .last()
        .is_some_and(|it| it.round > last.round && !it.used.is_empty());
    let after = last.round;
    match revision.is_known() {
        _ if took_up_doc || revision.mends(&last.gap, run) => (
            Verdict::Closed,
            format!("it is mended, and not raised after round {after}"),
        ),
        true => (
            Verdict::Unmentioned,
            format!("it is not raised after round {after}, but the text did not change there"),
        ),
        false => (
            Verdict::Unmentioned,
            format!("it is not raised after round {after}; with no drafts, nothing shows a fix"),
        ),
    }
}

/// The fate of a gap that was `seen` in those of the `assessed` rounds, the last among them.
fn verdict(run: &Run, assessed: &[&Round], seen: &[u32], attempts: &[FixAttempt]) -> Explained {
    let (first, last) = (seen[0], seen[seen.len() - 1]);
    let mut numbers = assessed.iter().map(|round| round.number);
    if let Some(gone) =
        numbers.rfind(|number| *number > first && seen.binary_search(number).is_err())
    {
        let back = seen.iter().find(|number| **number > gone).unwrap_or(&last);
        let reason = format!("it was gone in round {gone}, and is back in round {back}");
        Ok((Verdict::Reopened, reason))
    } else if first == last {
        Ok((Verdict::Open, "it has only just been raised".to_owned()))
    } else if !run.labels.is_research {
        let further = plural(seen.len() - 1, "further round");
        Ok((Verdict::Open, format!("it has outlasted {further}")))
    } else {
        let judged = attempts.partition_point(|attempt| attempt.round <= last);
        broken_link(run, &attempts[..judged])
    }
}

fn broken_link(run: &Run, attempts: &[FixAttempt]) -> Explained {
    if run.lacks(FieldRole::Queries) {
        return Err("queries");
    }
    let queries = attempts.iter().flat_map(|attempt| {
        (attempt.queries.iter()).filter_map(|at| run.round(attempt.round)?.queries.get(*at))
    });
    let (answered, unanswered): (Vec<_>, Vec<_>) = queries.partition(|query| query.was_answered());
    if answered.is_empty() {
        let reason = match &unanswered[..] {
            [] => "no query since has been about it",
            queries if queries.iter().any(|query| query.is_sent()) => "its searches failed",
            _ => "its query repeated an earlier one, and was not sent",
        };
        return Ok((Verdict::NeverSearched, reason.to_owned()));
    }
    if !run.has_field(FieldRole::Docs) {
        return Err("docs of its own");
    }
    let found = marks(attempts.iter().flat_map(|attempt| &attempt.found));
    let used = marks(attempts.iter().flat_map(|attempt| &attempt.used));
    let crowded_out = attempts.iter().map(|attempt| attempt.crowded_out).sum();
    let (results, queries) = (
        plural(crowded_out, "result"),
        plural(answered.len(), "query"),
    );
    // What was used early on says nothing of a gap whose latest results were all thrown away.
    let is_shut_out = attempts
        .iter()
        .rfind(|it| it.crowded_out > 0 || !it.found.is_empty());
    let is_shut_out = is_shut_out.is_some_and(|last| last.found.is_empty());
    Ok(match (found, used) {
        _ if is_shut_out => (
            Verdict::FoundButUnused,
            format!("there was no room to read or keep {results}"),
        ),
        (None, _) => (
            Verdict::NothingFound,
            format!("{queries} brought no new doc on it"),
        ),
        _ if run.lacks(FieldRole::Report) => return Err("report"),
        (Some(found), None) => (
            Verdict::FoundButUnused,
            format!("the search found {found}, and the report took nothing from there"),
        ),
        (_, Some(used)) => (
            Verdict::FixedButFlagged,
            format!("the report now draws on {used}, and it is still raised"),
        ),
    })
}

/// Citation marks, such as `[2], [5]`, if there are any docs.
fn marks<'a>(docs: impl Iterator<Item = &'a u32>) -> Option<String> {
    let marks = docs.unique().map(|id| format!("[{id}]")).collect_vec();
    (!marks.is_empty()).then(|| some_of(marks.iter()))
}
