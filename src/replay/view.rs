//! A replay as the workbench shows it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::{Branch, Replay, Source};
use crate::compare::diff::{Change, json_changes};
use crate::engine::steps_in_sight;
use crate::run::{Call, Run};
use crate::store::{History, Position, RoundRecord, StepRecord};

#[derive(Clone, Debug)]
pub struct ReplayView {
    /// Of the run being replayed, which is the fork once there is one.
    pub path: PathBuf,
    /// The step that runs next.
    pub cursor: Position,
    pub is_finished: bool,
    /// The first step of the recording, and the first that it lacks.
    pub recorded: std::ops::Range<Position>,
    /// Of the steps that have been run here.
    pub sources: BTreeMap<Position, Source>,
    /// The state, with the settings as one more field.
    pub tree: Value,
    /// In `tree`, by the last step and the edits since.
    pub changes: Vec<Change>,
    pub last_step: Option<(Position, Arc<StepRecord>, Vec<Arc<Call>>)>,
    /// The edits that no fork holds yet.
    pub unsaved: Vec<String>,
    /// The names of the steps of each round that has left the run's own.
    pub steps: BTreeMap<u32, Vec<String>>,
    /// The flags that name the user's code, where steps run that.
    pub code: Option<String>,
    pub is_editable: bool,
}

impl ReplayView {
    /// The field of the tree that holds the settings.
    pub const SETTINGS: &str = "settings";

    pub fn steps_of<'a>(&'a self, run: &'a Run, round: u32) -> Vec<&'a str> {
        let own = self
            .steps
            .get(&round)
            .map(|names| names.iter().map(String::as_str).collect());
        own.unwrap_or_else(|| run.steps_of(round))
    }
}

impl Replay {
    fn steps_off_the_recording(&self) -> BTreeMap<u32, Vec<String>> {
        let is_off = |round: &&RoundRecord| {
            self.branch
                .as_ref()
                .is_some_and(|own| own.from.round <= round.number)
        };
        let rounds = self.past.rounds.iter().filter(is_off);
        rounds
            .map(|round| (round.number, steps_in_sight(self.kind, &round.steps)))
            .collect()
    }

    pub fn view(&self) -> Result<ReplayView> {
        let last = self.past.last_step();
        let before = last.map_or_else(
            || self.recording.before(self.past.position()),
            |last| self.past.before(last),
        )?;
        let last_step = last.and_then(|last| {
            let round = self
                .past
                .rounds
                .iter()
                .find(|round| round.number == last.round)?;
            let record = round.steps.get(last.step)?;
            let mut calls = Vec::from_iter(
                round
                    .calls
                    .iter()
                    .filter(|call| call.place.step == record.step)
                    .cloned(),
            );
            calls.sort_by_key(|call| (call.place.lane, call.place.number));
            Some((last, record.clone(), calls))
        });
        let (old, new) = (tree(&before)?, tree(&self.past)?);
        Ok(ReplayView {
            path: self.path.clone(),
            cursor: self.past.position(),
            is_finished: self.is_finished(),
            recorded: self.recording.first_position()..self.recording.position(),
            sources: self.sources.clone(),
            changes: json_changes(&old, &new),
            tree: new,
            last_step,
            steps: self.steps_off_the_recording(),
            code: None,
            is_editable: true,
            unsaved: self
                .branch
                .as_ref()
                .map(Branch::changes)
                .unwrap_or_default(),
        })
    }
}

fn tree(history: &History) -> Result<Value> {
    let mut tree = Value::clone(history.state());
    if let Value::Object(fields) = &mut tree {
        fields.insert(
            ReplayView::SETTINGS.to_owned(),
            serde_json::to_value(&history.settings)?,
        );
    }
    Ok(tree)
}
