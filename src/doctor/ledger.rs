//! Each gap across the rounds, and the link that broke: raised → query → docs → edit → closed.

use indexmap::IndexMap;

use crate::run::{Doc, Fate, FieldRole, Find, Gap, Query, Round, Run, Wording};
use crate::text::format::{plural, some_of};
use crate::text::lexicon::{Subject, is_error};
use crate::text::{Terms, sentences};

#[derive(Clone, Debug)]
pub struct Entry {
    /// One for each round that has it, and never none.
    pub sightings: Vec<Sighting>,
    /// What was done about it in each round that began with it open.
    pub attempts: Vec<Attempt>,
    /// Absent where the run does not say enough.
    pub verdict: Option<Verdict>,
    pub why: String,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub round: u32,
    /// Among that round's gaps.
    pub index: usize,
    pub gap: Gap,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub round: u32,
    /// Indexes into that round's queries.
    pub queries: Vec<usize>,
    /// The new docs that bear on the gap, and those of them that the report went on to use.
    pub found: Vec<u32>,
    pub used: Vec<u32>,
    /// Results of its queries that there was no room to read, or to keep.
    pub crowded_out: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Closed,
    Open,
    NeverSearched,
    NothingFound,
    FoundButUnused,
    FixedButFlagged,
    Reopened,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::NeverSearched => "never-searched",
            Self::NothingFound => "nothing-found",
            Self::FoundButUnused => "found-but-unused",
            Self::FixedButFlagged => "fixed-but-flagged",
            Self::Reopened => "reopened",
        }
    }
}

impl Entry {
    pub fn rounds(&self) -> Vec<u32> {
        self.sightings.iter().map(|seen| seen.round).collect()
    }

    /// As it was first raised.
    pub fn gap(&self) -> &Gap {
        &self.sightings[0].gap
    }

    /// As it was last raised.
    pub fn latest(&self) -> &Gap {
        &self.sightings[self.sightings.len() - 1].gap
    }

    /// What to say after the name of the verdict.
    pub fn reason(&self) -> &str {
        self.why.trim_start_matches("cannot tell, as ")
    }

    pub fn verdict_name(&self) -> &'static str {
        self.verdict.map_or("cannot tell", Verdict::name)
    }
}

/// The rounds whose gaps are known. Without a verdict, a round only carries over the judge's.
pub fn assessed(run: &Run) -> Vec<&Round> {
    let is_assessed = |round: &&Round| {
        round.gaps.is_some()
            && !round.report.as_deref().is_some_and(is_error)
            && round
                .evaluation
                .as_ref()
                .is_none_or(|own| own.score().is_some() || !run.provenance.is_built_in())
    };
    run.rounds
        .iter()
        .map(|round| &**round)
        .filter(is_assessed)
        .collect()
}

pub fn ledger(run: &Run) -> Vec<Entry> {
    let rounds = assessed(run);
    let mut threads: IndexMap<usize, Vec<Sighting>> = IndexMap::new();
    for round in &rounds {
        let gaps = round.gaps.iter().flatten().cloned().enumerate();
        for ((index, gap), thread) in gaps.zip(run.gap_threads().of(round)) {
            let round = round.number;
            threads
                .entry(*thread)
                .or_default()
                .push(Sighting { round, index, gap });
        }
    }
    let entry = |sightings: Vec<Sighting>| {
        let attempts = sightings
            .iter()
            .filter_map(|seen| attempt(run, seen.round, &seen.gap))
            .collect();
        let mut entry = Entry {
            sightings,
            attempts,
            verdict: None,
            why: String::new(),
        };
        (entry.verdict, entry.why) = verdict(run, &entry, &rounds);
        entry
    };
    threads.into_values().map(entry).collect()
}

/// Whether `query` looks for what `gap` lacks.
pub fn is_for(query: &Query, gap: &Wording, goal: &str) -> bool {
    let own = Subject::of(&query.text, goal);
    let (asked, wanted) = (own.terms(), gap.whole.terms());
    let section = Subject::of(gap.gap.section.as_deref().unwrap_or_default(), goal).terms();
    match query.gap {
        _ if gap.gap.query.as_ref() == Some(&query.text) => true,
        Some(id) => id == gap.gap.id,
        None if query.section.is_some() => {
            query.section == gap.gap.section || asked.shared(&wanted) >= 2
        }
        None => {
            asked.shared(&wanted) >= 3
                || own.likeness(&gap.whole) >= 0.3
                || (!section.is_empty() && section.share_in(&asked) == 1.0)
        }
    }
}

/// In the round after the one that `raised` it.
fn attempt(run: &Run, raised: u32, gap: &Gap) -> Option<Attempt> {
    let round = run
        .round_beside(raised, 1)
        .filter(|round| round.is_finished)?;
    let wording = gap.wording(&run.goal);
    // A rule's query is for its whole section, and so serves the section's other gaps too.
    let siblings = run.round(raised)?.gaps.iter().flatten();
    let siblings = siblings.filter(|own| own.rule.is_some() && own.section == gap.section);
    let siblings = Vec::from_iter(siblings.map(|own| Some(own.id)));
    let serves_it =
        |query: &Query| siblings.contains(&query.gap) || is_for(query, &wording, &run.goal);
    let queries =
        Vec::from_iter((0..round.queries.len()).filter(|at| serves_it(&round.queries[*at])));
    let wanted = wording.whole.terms();
    let finds = round.finds.iter().filter(|find| find.fate.is_new());
    let found = finds.filter_map(|find| {
        let doc = round.doc(find.fate.doc()?)?;
        let is_about_it = || {
            wanted.shared(&Subject::of(&format!("{}\n{}", doc.title, doc.text), &run.goal).terms())
                >= wanted.iter().count().clamp(1, 2)
        };
        // Another program's state does not say which query found a doc.
        let bears_on_it = match find.queries.is_empty() {
            true => !queries.is_empty() && (queries.len() == round.queries.len() || is_about_it()),
            false => find.queries.iter().any(|at| queries.contains(at)),
        };
        bears_on_it.then_some(doc)
    });
    let found = Vec::from_iter(found);
    let used = found
        .iter()
        .filter(|doc| is_used(run, round, doc))
        .map(|doc| doc.id)
        .collect();
    let is_crowded_out = |find: &&Find| {
        matches!(find.fate, Fate::Left | Fate::Evicted { .. })
            && find.queries.iter().any(|at| queries.contains(at))
    };
    Some(Attempt {
        round: round.number,
        crowded_out: round.finds.iter().filter(is_crowded_out).count(),
        queries,
        found: found.iter().map(|doc| doc.id).collect(),
        used,
    })
}

/// Whether a sentence that is new in `round` cites `doc`, or says what it says.
fn is_used(run: &Run, round: &Round, doc: &Doc) -> bool {
    let before = run.round_before(round).map(Round::body).unwrap_or_default();
    let (now, source) = (
        round.body(),
        Terms::of(&doc.text).without(&Terms::of(&before)),
    );
    sentences(&now)
        .into_iter()
        .filter(|sentence| !before.contains(sentence))
        .any(|sentence| {
            let cited = crate::text::citations::cited(sentence);
            cited.contains(&doc.id)
                || (cited.is_empty() && Terms::of(sentence).shared(&source) >= 3)
        })
}

fn verdict(run: &Run, entry: &Entry, rounds: &[&Round]) -> (Option<Verdict>, String) {
    let seen = entry.rounds();
    let (first, last) = (seen[0], seen[seen.len() - 1]);
    let later = &rounds[rounds.partition_point(|round| round.number <= first)..];
    let absences = Vec::from_iter(
        later
            .iter()
            .map(|round| round.number)
            .take_while(|number| *number < last)
            .filter(|number| !seen.contains(number)),
    );
    if let Some(closer) = later.iter().find(|round| round.number > last) {
        return (
            Some(Verdict::Closed),
            format!("it is gone in round {}", closer.number),
        );
    } else if let Some(absent) = absences.last() {
        let back = seen.iter().find(|number| *number > absent).unwrap_or(&last);
        return (
            Some(Verdict::Reopened),
            format!("it was gone in round {absent}, and is back in round {back}"),
        );
    } else if first == last {
        return (
            Some(Verdict::Open),
            "it has only just been raised".to_owned(),
        );
    }
    if !run.labels.is_research {
        let why = format!(
            "it has outlasted {}",
            plural(seen.len() - 1, "further round")
        );
        return (Some(Verdict::Open), why);
    }
    broken_link(
        run,
        &Vec::from_iter(
            entry
                .attempts
                .iter()
                .filter(|attempt| attempt.round <= last),
        ),
    )
}

fn broken_link(run: &Run, attempts: &[&Attempt]) -> (Option<Verdict>, String) {
    let queries = attempts.iter().flat_map(|attempt| {
        attempt
            .queries
            .iter()
            .filter_map(|at| run.round(attempt.round)?.queries.get(*at))
    });
    let (sent, held): (Vec<_>, Vec<_>) = queries.partition(|query| query.was_answered());
    let docs = |of: fn(&Attempt) -> &Vec<u32>| {
        let ids =
            indexmap::IndexSet::<_>::from_iter(attempts.iter().flat_map(|attempt| of(attempt)));
        (!ids.is_empty()).then(|| some_of(ids.iter().map(|id| format!("[{id}]"))))
    };
    let crowded_out: usize = attempts.iter().map(|own| own.crowded_out).sum();
    let unknown = |what: &str| (None, format!("cannot tell, as the run has no {what}"));
    let (verdict, why) = match (docs(|own| &own.found), docs(|own| &own.used)) {
        _ if run.lacks(FieldRole::Queries) => return unknown("queries"),
        _ if sent.is_empty() && held.iter().any(|query| query.is_sent()) => {
            (Verdict::NeverSearched, "its searches failed".to_owned())
        }
        _ if sent.is_empty() && !held.is_empty() => (
            Verdict::NeverSearched,
            "its query repeated an earlier one, and was not sent".to_owned(),
        ),
        _ if sent.is_empty() => (
            Verdict::NeverSearched,
            "no query since has been about it".to_owned(),
        ),
        _ if !run.has_field(FieldRole::Docs) => return unknown("docs of its own"),
        (None, _) if crowded_out > 0 => (
            Verdict::FoundButUnused,
            format!(
                "there was no room to read or keep {}",
                plural(crowded_out, "result")
            ),
        ),
        (None, _) => (
            Verdict::NothingFound,
            format!("{} brought no new doc on it", plural(sent.len(), "query")),
        ),
        _ if run.lacks(FieldRole::Report) => return unknown("report"),
        (Some(found), None) => (
            Verdict::FoundButUnused,
            format!("the search found {found}, and the report took nothing from there"),
        ),
        (_, Some(used)) => (
            Verdict::FixedButFlagged,
            format!("the report now draws on {used}, and it is still raised"),
        ),
    };
    (Some(verdict), why)
}
