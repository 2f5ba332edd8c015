//! Replays a whole recording, and checks its snapshots against the result.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Consent, Cursor, Stop, Until};
use crate::compare::diff::{Change, json_changes};
use crate::engine::{Controls, DECIDE};
use crate::run::{Divergence, Mismatch};
use crate::sources::Followed;
use crate::store::{History, RunFolder, Snapshot};

#[derive(Default)]
pub struct Verification {
    pub steps: usize,
    pub snapshots: usize,
    pub divergence: Option<Divergence>,
}

pub async fn verify(followed: Followed) -> Result<Verification> {
    let history = followed.history().context("it is not a built-in run")?;
    // A lone snapshot's own history takes its state on trust. This one is built from the steps.
    let replayed = History::from_events(history.events());
    let steps = Until::Steps(history.rounds.iter().map(|round| round.steps.len()).sum());
    let path = followed.run().path.clone();
    let (mut found, controls) = (Verification::default(), Controls::default());
    let mut cursor = Cursor::new(followed, None, PathBuf::new())?;
    let count = |_: &Cursor, _| found.steps += 1;
    if let Stop::Diverged(divergence) = cursor
        .run(steps, Consent::Nobody, false, &controls, count)
        .await?
    {
        found.divergence = Some(*divergence);
        return Ok(found);
    }
    let replayed = replayed?;
    for file in RunFolder::at(&path).map_or(vec![path], |folder| folder.snapshots()) {
        found.divergence = check_snapshot(&file, &replayed)?;
        if found.divergence.is_some() {
            break;
        }
        found.snapshots += 1;
    }
    Ok(found)
}

fn check_snapshot(file: &Path, history: &History) -> Result<Option<Divergence>> {
    let found = Snapshot::read(file)?;
    let (round, name) = (found.round, file.file_name().unwrap_or_default().display());
    let altered = |step, part| Divergence::new(round, Some(step), Mismatch::Altered(part));
    let index = history
        .rounds
        .iter()
        .position(|record| record.number == round);
    let Some(expected) = index.and_then(|index| Snapshot::of(history, index)) else {
        let part = format!("the journal, which lacks the round of {name},");
        return Ok(Some(altered(DECIDE, part)));
    };
    let (recorded, actual) = (contents(found)?, contents(expected)?);
    Ok(json_changes(&recorded, &actual)
        .into_iter()
        .next()
        .map(|change| {
            let step = responsible_step(&change, &actual).unwrap_or(DECIDE);
            let divergence = altered(step, format!("`{}` in {name}", change.key()));
            divergence.between(
                change.from.unwrap_or_default(),
                change.to.unwrap_or_default(),
            )
        }))
}

/// With `rewind` replaced by the state that it leads to, since many patches do the same.
fn contents(snapshot: Snapshot) -> Result<Value> {
    let mut contents = serde_json::to_value(&snapshot)?;
    let start = snapshot
        .into_history()
        .map(|history| Value::clone(&history.start));
    contents["rewind"] = start.unwrap_or_default();
    Ok(contents)
}

/// The step that a part of a snapshot belongs to, or that last wrote it.
fn responsible_step<'a>(change: &Change, snapshot: &'a Value) -> Option<&'a str> {
    let (field, inside) = change.path.split_first()?;
    let steps = snapshot["steps"].as_array()?;
    let step = match field.as_str() {
        "steps" | "calls" => snapshot[field].get(inside.first()?.parse::<usize>().ok()?)?,
        "state" => {
            let pointer = format!("/{}/", inside.join("/"));
            let overlaps = |op: &Value| {
                let written = format!("{}/", op["path"].as_str().unwrap_or_default());
                pointer.starts_with(&written) || written.starts_with(&pointer)
            };
            let wrote = |step: &&Value| {
                step["changes"]
                    .as_array()
                    .is_some_and(|ops| ops.iter().any(overlaps))
            };
            steps.iter().rfind(wrote).or(steps.first())?
        }
        "rewind" => steps.first()?,
        _ => return None,
    };
    step["step"].as_str()
}
