//! Two groups of runs side by side: their figures, and what the doctor finds in each.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use itertools::{Either, Itertools};
use rayon::prelude::*;

use crate::compare::groups::{Groups, Member};
use crate::doctor::{Diagnosis, Given, diagnose, is_accepted};
use crate::run::Run;
use crate::sources::{self, Reading};
use crate::text::digest;
use crate::text::format::some_of;

/// Most runs of a group that the doctor sees in full.
const ALL_DIAGNOSED: usize = 40;
/// How many runs of a larger group it sees.
const SAMPLED: usize = 12;
/// Least share of a sample that must have a warning, for its absence from the other to be no chance.
const LEAST_SAMPLED_SHARE: f64 = 0.3;

#[derive(Clone, Debug)]
pub struct Comparison {
    pub groups: Groups,
    /// How many runs of each group the doctor has seen.
    pub diagnosed: [usize; 2],
    /// Each warning's id, with how many of those have it.
    pub findings: IndexMap<&'static str, [usize; 2]>,
}

impl Comparison {
    /// Runs that have not come to their end are left out.
    pub fn of(names: [&str; 2], mut sides: [Vec<Run>; 2]) -> Result<Self> {
        let mut unfinished = [0; 2];
        for ((name, runs), unfinished) in names.iter().zip(&mut sides).zip(&mut unfinished) {
            runs.retain(|run| !run.is_sub_loop());
            *unfinished = runs.extract_if(.., |run| run.status.is_cut_short()).count();
            ensure!(!runs.is_empty(), "{name} has no run that came to its end");
        }
        let ids = sides
            .iter()
            .flat_map(|runs| runs.iter().unique_by(|run| &run.id));
        let twice = ids.duplicates_by(|run| &run.id).next();
        ensure!(
            twice.is_none(),
            "{} is in both groups; give two folders, or select with PATH#tag=NAME",
            twice.map_or("", |run| &run.name)
        );

        let [(a, damaged), (b, more_damaged)] = sides.each_mut().map(|runs| diagnose_some(runs));
        let (diagnoses, damaged) = ([a, b], [damaged, more_damaged].concat());
        // Among forks, a best round that they all have from a parent would hide what came after.
        let starts = sides
            .iter()
            .flatten()
            .map(|run| run.forked_from().map_or(0, |parent| parent.round));
        let since = starts.min().unwrap_or(0);
        let member = |run| Member {
            run,
            is_accepted: is_accepted(run),
            since,
        };
        let [a, b] = sides
            .each_ref()
            .map(|runs| runs.iter().map(member).collect_vec());
        let mut groups = Groups::of(names, [&a, &b]);
        let [of_a, of_b] = unfinished;
        let left_out = format!(
            "it leaves out runs that failed or did not end: {of_a} of A's, and {of_b} of B's"
        );
        match of_b * a.len() > of_a * b.len() {
            true => groups.withhold_praise(left_out),
            false => groups.warnings.extend((of_a > 0).then_some(left_out)),
        }
        groups.warnings.extend((!damaged.is_empty()).then(|| {
            format!(
                "the journal is damaged in {}, so only the figures in its run.json count",
                some_of(damaged.iter())
            )
        }));
        let mut findings = IndexMap::<_, [usize; 2]>::new();
        for (side, diagnoses) in diagnoses.iter().enumerate() {
            for diagnosis in diagnoses {
                let warnings = diagnosis.findings.iter().filter(|it| it.is_warning);
                for id in warnings.map(|it| it.id).unique() {
                    findings.entry(id).or_default()[side] += 1;
                }
            }
        }
        // The answer need not wait for a thousand runs to be freed.
        rayon::spawn(|| drop(sides));
        Ok(Self {
            groups,
            diagnosed: diagnoses.each_ref().map(Vec::len),
            findings,
        })
    }

    pub fn is_sampled(&self) -> bool {
        self.groups.groups.each_ref().map(|group| group.runs) != self.diagnosed
    }

    /// What became of the warning with these `counts`, unless about as many runs have it as before.
    pub fn fate(&self, counts: [usize; 2]) -> Option<Fate> {
        let [before, after] = [0, 1].map(|at| counts[at] as f64 / self.diagnosed[at] as f64);
        // A sample may well miss a rare warning.
        let is_clear = !self.is_sampled() || before.max(after) >= LEAST_SAMPLED_SHARE;
        match after - before {
            _ if after == 0.0 && is_clear => Some(Fate::Went),
            _ if before == 0.0 && is_clear => Some(Fate::Came),
            ..=-0.5 => Some(Fate::Went),
            0.5.. => Some(Fate::Came),
            _ => None,
        }
    }
}

/// Diagnoses all of a small group, or a sample of a large one, and puts each whole run in place of
/// its outline. Also returns the paths of those that have no whole run.
fn diagnose_some(runs: &mut [Run]) -> (Vec<Diagnosis>, Vec<String>) {
    let mut chosen = runs.iter_mut().collect_vec();
    if chosen.len() > ALL_DIAGNOSED {
        // Runs often take their goals in turn, so every nth might have the same one.
        chosen.sort_by_cached_key(|run| digest(&run.id));
        chosen.truncate(SAMPLED);
    }
    chosen.into_par_iter().partition_map(|run| {
        if run.is_outline {
            let Some(whole) = whole(run) else {
                return Either::Right(run.path.display().to_string());
            };
            *run = whole;
        }
        Either::Left(diagnose(run, Given::default()))
    })
}

/// The run that `outline` is of, if its journal has all those rounds.
fn whole(outline: &Run) -> Option<Run> {
    let (followed, _) = sources::open_run(&outline.path, &Reading::default()).ok()?;
    let last = outline.rounds.last()?.number;
    let is_whole = followed.run().round(last)?.is_finished;
    is_whole.then(|| followed.run().clone().up_to(last))
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Fate {
    Went,
    Came,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_sample_is_not_fooled_by_runs_that_take_turns() {
        let run = |scores: [u32; 4]| {
            let state = |(round, score)| json!({ "round": round, "score": score });
            crate::testing::import(&(1..).zip(scores).map(state).collect_vec(), &[]).remove(0)
        };
        let kinds = [run([50, 50, 50, 50]), run([50, 70, 80, 95])];
        let side = |first: usize| {
            let copy = |at: usize| Run {
                id: format!("{first}-{at}"),
                ..kinds[(first + at) % 2].clone()
            };
            (0..48).map(copy).collect_vec()
        };
        let found = Comparison::of(["a", "b"], [side(0), side(1)]).unwrap();
        assert_eq!(found.fate(found.findings["plateau"]), None);
    }

    #[test]
    fn a_rare_warning_has_gone_only_if_every_run_was_seen() {
        let run = crate::testing::import(&[json!({ "round": 1, "score": 50 })], &[]).remove(0);
        let of = |count: usize| {
            let copy = |id| Run { id, ..run.clone() };
            let side = |name| Vec::from_iter((0..count).map(|at| copy(format!("{name}{at}"))));
            Comparison::of(["a", "b"], [side("a"), side("b")]).unwrap()
        };
        assert_eq!(of(40).fate([1, 0]), Some(Fate::Went));
        assert_eq!(of(41).fate([3, 0]), None);
        assert_eq!(of(41).fate([4, 0]), Some(Fate::Went));
    }
}
