//! `--map`, and what a command says of the fields that it took.

use anyhow::{Context, Result, bail};

use crate::infer::field_paths;
use crate::run::{ChosenBy, Provenance, Run};
use crate::sources::Reading;
use crate::text::format::some_of;
use crate::text::one_line;

#[derive(clap::Args)]
pub struct MapFlags {
    /// Take a field of your own loop's state for a role, as in score=metrics.average_score; may be
    /// repeated. Roles: run, round, goal, score, dimensions, queries, docs, report, gaps, tokens
    #[arg(long, value_name = "ROLE=FIELD")]
    map: Vec<String>,
}

impl MapFlags {
    pub fn reading(&self) -> Result<Reading> {
        let mut reading = Reading::default();
        // A comma also joins several fields for one role, and those have no `=`.
        let mut assignments: Vec<String> = Vec::new();
        for flag in &self.map {
            for (at, part) in flag.split(',').enumerate() {
                match assignments
                    .last_mut()
                    .filter(|_| at > 0 && !part.contains('='))
                {
                    Some(last) => *last += &format!(",{part}"),
                    None => assignments.push(part.to_owned()),
                }
            }
        }
        for assignment in assignments {
            let assigned = reading.flags.assign(&assignment, ChosenBy::Flag);
            assigned.with_context(|| format!("--map {assignment}"))?;
        }
        Ok(reading)
    }
}

/// Fails if `--map` names a field that none of `runs` has.
pub fn check_found(runs: &[&Run]) -> Result<()> {
    let imported = || runs.iter().filter(|run| run.provenance.is_external());
    let Some(first) = imported().next() else {
        return Ok(());
    };
    for (at, field) in first
        .fields
        .iter()
        .enumerate()
        .filter(|(_, own)| own.by == ChosenBy::Flag)
    {
        if imported().all(|run| run.fields[at].is_unfound) {
            let (role, path) = (field.role.name(), field.path.as_deref().unwrap_or_default());
            bail!(
                "--map {role}={path}: {} has no such field; it has {}",
                first.path.display(),
                names(first)
            );
        }
    }
    Ok(())
}

/// Fails if nothing at all in `run` has a role.
pub fn check_recognised(run: &Run) -> Result<()> {
    let is_plain_file = run.provenance == Provenance::Read
        && run.rounds.iter().any(|round| round.is_in_one_piece());
    if is_plain_file
        && run
            .fields
            .iter()
            .all(|field| field.source().is_none() && !field.is_unfound)
    {
        bail!(
            "no field of {} looks like a loop's; it has {}. Name one with --map, as in --map \
             score=FIELD, or open it with `loopscope {0}` and press f",
            run.path.display(),
            names(run)
        );
    }
    Ok(())
}

fn names(run: &Run) -> String {
    let state = run
        .rounds
        .last()
        .and_then(|round| round.state())
        .cloned()
        .unwrap_or_default();
    some_of(field_paths(&state, |_| false).iter().map(|(path, _)| path))
}

/// A line for each role that has a field, and one for those that have none.
pub fn lines(run: &Run) -> Vec<String> {
    let taken = run.fields.iter().filter_map(|field| {
        let remarks = [field.note.as_str(), field.by.name()];
        let remarks = remarks
            .into_iter()
            .take(if field.by == ChosenBy::Name { 1 } else { 2 });
        let remarks = Vec::from_iter(remarks.filter(|remark| !remark.is_empty())).join("; ");
        let remarks = if remarks.is_empty() {
            remarks
        } else {
            format!(" ({remarks})")
        };
        Some(format!(
            "  {:<10} ← {}{remarks}",
            field.role.name(),
            one_line(field.source()?)
        ))
    });
    let missing = run.missing_roles();
    let missing = (!missing.is_empty()).then(|| format!("  missing: {}", missing.join(", ")));
    let heading = run
        .provenance
        .is_external()
        .then(|| "\nFields (--map ROLE=FIELD changes one)".to_owned());
    heading.into_iter().chain(taken).chain(missing).collect()
}
