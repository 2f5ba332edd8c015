//! Two groups of runs side by side: their figures, and what the doctor finds in each.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::compare::groups::{Groups, Member};
use crate::doctor::{Given, diagnose, is_accepted};
use crate::run::Run;

/// Most runs of a group that the doctor sees. More would only sharpen shares that are already plain.
const DIAGNOSED: usize = 40;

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

        let diagnoses = sides.each_ref().map(|runs| {
            let count = runs.len().min(DIAGNOSED);
            let evenly = (0..count)
                .into_par_iter()
                .map(|at| &runs[at * runs.len() / count]);
            Vec::from_par_iter(evenly.map(|run| diagnose(run, Given::default())))
        });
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
        Ok(Self {
            groups,
            diagnosed: diagnoses.each_ref().map(Vec::len),
            findings,
        })
    }

    /// What became of the warning with these `counts`, unless about as many runs have it as before.
    pub fn fate(&self, counts: [usize; 2]) -> Option<Fate> {
        let [before, after] = [0, 1].map(|at| counts[at] as f64 / self.diagnosed[at] as f64);
        match after - before {
            _ if after == 0.0 => Some(Fate::Went),
            _ if before == 0.0 => Some(Fate::Came),
            ..=-0.5 => Some(Fate::Went),
            0.5.. => Some(Fate::Came),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Fate {
    Went,
    Came,
}
