//! `--map`, and what a command says of the fields that it took.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::infer::field_paths;
use crate::run::{ChosenBy, Provenance, Run};
use crate::sources::Reading;
use crate::text::format::some_of;
use crate::text::one_line;

#[derive(clap::Args)]
pub struct MapFlags {
    /// Take a field of your own loop's state for a role, as in score=metrics.average_score; may be
    /// repeated. Roles: run, round, goal, score, dimensions, queries, docs, report, gaps, tokens.
    /// score=FIELD:lower says that lower is better, and rounds=FIELD names the list that holds the rounds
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
                match assignments.last_mut() {
                    Some(last) if at > 0 && !part.contains('=') => *last += &format!(",{part}"),
                    _ => assignments.push(part.to_owned()),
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
    let external = || runs.iter().filter(|run| run.provenance.is_external());
    let Some(first) = external().next() else {
        return Ok(());
    };
    for (at, field) in first.fields.iter().enumerate() {
        let (role, path) = (field.role.name(), field.path.as_deref().unwrap_or_default());
        ensure!(
            field.by != ChosenBy::Flag || external().any(|run| !run.fields[at].is_unfound),
            "--map {role}={path}: {} has no such field; it has {}",
            first.path.display(),
            field_names(first)
        );
    }
    Ok(())
}

/// Fails if nothing at all in `run` has a role.
pub fn check_recognised(run: &Run) -> Result<()> {
    let is_plain_file = run.provenance == Provenance::Read
        && run.rounds.iter().any(|round| round.is_in_one_piece());
    let has_role = (run.fields.iter()).any(|field| field.source().is_some() || field.is_unfound);
    ensure!(
        has_role || !is_plain_file,
        "no field of {} looks like a loop's; it has {}. Name one with --map, as in --map \
         score=FIELD, or open it with `loopscope {0}` and press f",
        run.path.display(),
        field_names(run)
    );
    Ok(())
}

fn field_names(run: &Run) -> String {
    let state = run.rounds.last().and_then(|round| round.state().cloned());
    let state = state.unwrap_or_default();
    some_of(field_paths(&state, |_| false).iter().map(|(path, _)| path))
}

/// A line for each role that has a field, and one for those that have none.
pub fn lines(run: &Run) -> Vec<String> {
    let mut lines = Vec::new();
    if run.provenance.is_external() {
        lines.push("\nFields (--map ROLE=FIELD changes one)".to_owned());
    }
    for field in &run.fields {
        let Some(source) = field.source() else {
            continue;
        };
        let chooser = (field.by != ChosenBy::Name).then(|| field.by.name());
        let remarks = [field.note.as_str(), chooser.unwrap_or_default()];
        let line = format!("  {:<10} ← {}", field.role.name(), one_line(source));
        match remarks.iter().filter(|text| !text.is_empty()).join("; ") {
            remarks if remarks.is_empty() => lines.push(line),
            remarks => lines.push(format!("{line} ({remarks})")),
        }
    }
    if !run.missing_roles().is_empty() {
        lines.push(format!("  missing: {}", run.missing_roles().join(", ")));
    }
    lines
}
