//! Replays a whole recording, and checks its snapshots against the result.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::{Cause, Consent, Divergence, Replay, Stop, Until};
use crate::compare::diff::{Change, json_changes};
use crate::engine::{Controls, DECIDE};
use crate::sources::Followed;
use crate::store::{History, RunFolder, Snapshot};

pub struct Verification {
    pub steps: usize,
    pub snapshots: usize,
    pub divergence: Option<Divergence>,
}

pub async fn verify(followed: &Followed) -> Result<Verification> {
    let (recording, path) = (followed.history()?, &followed.run().path);
    let mut replay = Replay::new(followed, PathBuf::new())?;
    let mut verification = Verification {
        steps: 0,
        snapshots: 0,
        divergence: None,
    };
    let recorded: usize = recording.rounds.iter().map(|round| round.steps.len()).sum();
    if recorded > 0 {
        let (controls, count) = (Controls::default(), |_: &Replay, _| verification.steps += 1);
        if let Stop::Diverged(divergence) = replay
            .run(
                Until::Steps(recorded),
                Consent::Nobody,
                false,
                &controls,
                count,
            )
            .await?
        {
            return Ok(Verification {
                divergence: Some(*divergence),
                ..verification
            });
        }
    }
    // Built from the steps alone, where a lone snapshot's own history takes its state on trust.
    let replayed = History::from_events(recording.events_under(recording.header.clone()))?;
    for file in RunFolder::at(path).map_or(vec![path.clone()], |folder| folder.snapshots()) {
        verification.divergence = check_snapshot(&file, &replayed)?;
        if verification.divergence.is_some() {
            break;
        }
        verification.snapshots += 1;
    }
    Ok(verification)
}

fn check_snapshot(file: &Path, history: &History) -> Result<Option<Divergence>> {
    let found = Snapshot::read(file)?;
    let index = history
        .rounds
        .iter()
        .position(|round| round.number == found.round);
    let expected = index.and_then(|index| Snapshot::of(history, index));
    let (round, name) = (
        found.round,
        file.file_name().unwrap_or_default().to_string_lossy(),
    );
    let altered = |step: &str, part: String| Divergence {
        round,
        step: step.to_owned(),
        cause: Cause::Altered(part),
        recorded: Value::Null,
        actual: Value::Null,
        is_outdated: false,
        offer: Vec::new(),
    };
    let Some(expected) = expected else {
        return Ok(Some(altered(
            DECIDE,
            format!("the journal, which lacks the round of {name},"),
        )));
    };
    let (recorded, actual) = (contents(found)?, contents(expected)?);
    let Some(change) = json_changes(&recorded, &actual).into_iter().next() else {
        return Ok(None);
    };
    let step = responsible_step(&change, &actual).unwrap_or(DECIDE);
    let divergence = altered(step, format!("`{}` in {name}", change.key()));
    Ok(Some(Divergence {
        recorded: change.from.unwrap_or_default(),
        actual: change.to.unwrap_or_default(),
        ..divergence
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
