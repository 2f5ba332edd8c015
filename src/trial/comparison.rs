//! Two groups of runs side by side: their figures, and what the doctor finds in each.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::compare::groups::{Groups, Member};
use crate::doctor::{Diagnosis, Given, diagnose, is_accepted};
use crate::run::Run;
use crate::sources::{self, Reading};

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

        let [a, b] = sides.each_mut().map(|runs| diagnose_some(runs));
        let diagnoses = [a?, b?];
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

/// Diagnoses evenly spaced runs. Each of those that was an outline is replaced by the whole run.
fn diagnose_some(runs: &mut [Run]) -> Result<Vec<Diagnosis>> {
    let all = runs.len();
    let count = if all > ALL_DIAGNOSED { SAMPLED } else { all };
    let places = (0..count).map(|at| at * all / count).collect_vec();
    let chosen = (0..).zip(runs).filter(|(at, _)| places.contains(at));
    let see = |(_, run): (_, &mut Run)| {
        if run.is_outline {
            let (whole, _) = sources::open_run(&run.path, &Reading::default())?;
            let last = run.rounds.last().map_or(0, |round| round.number);
            *run = whole.run().clone().up_to(last);
        }
        Ok(diagnose(run, Given::default()))
    };
    chosen.collect_vec().into_par_iter().map(see).collect()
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
