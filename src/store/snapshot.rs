//! The whole state after a round, in one file that stands alone.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Header, History, RoundRecord, RoundSummary, RunFolder, StepRecord, parse_versioned};
use crate::config::Settings;
use crate::run::Call;
use crate::text;

#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(flatten)]
    pub header: Header,
    pub goal: String,
    pub round: u32,
    pub score: Option<f64>,
    state: Arc<Value>,
    settings: Arc<Settings>,
    earlier: Vec<RoundSummary>,
    /// Takes `state` back to the start of the round.
    rewind: Patch,
    steps: Vec<Arc<StepRecord>>,
    calls: Vec<Arc<Call>>,
}

impl Snapshot {
    /// Of `history.rounds[index]`; `None` unless that round is finished.
    pub fn of(history: &History, index: usize) -> Option<Self> {
        let round = history.rounds.get(index)?;
        let before = index
            .checked_sub(1)
            .map_or(&history.start, |i| &history.rounds[i].state);
        let mut earlier = history.summaries();
        earlier.retain(|summary| summary.round < round.number);
        Some(Self {
            header: history.header.clone(),
            goal: round.settings.goal.clone(),
            round: round.number,
            score: round.decision()?.outcome.score,
            state: round.state.clone(),
            settings: round.settings.clone(),
            earlier,
            rewind: json_patch::diff(&round.state, before),
            steps: round.steps.clone(),
            calls: round.calls.clone(),
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
        let json = text::decode(&bytes, None).context("it is not text");
        json.and_then(|json| parse_versioned(json.as_bytes())).with_context(|| {
            format!("cannot open {name} as a snapshot (give a run folder, or a report_round*.json from one)")
        })
    }

    /// Writes the file unless it is there: a snapshot never changes.
    pub fn save(&self, folder: &RunFolder) -> Result<()> {
        let name = match self.score {
            Some(score) => format!(
                "report_round{}_score{}.json",
                self.round,
                score.round() as i64
            ),
            None => format!("report_round{}_unscored.json", self.round),
        };
        if folder.path().join(&name).exists() {
            return Ok(());
        }
        folder.write_json(&name, self)
    }

    /// A history of this one round.
    pub fn into_history(self) -> Result<History> {
        let Self {
            header,
            round,
            state,
            settings,
            earlier,
            rewind,
            steps,
            calls,
            ..
        } = self;
        let mut start = Value::clone(&state);
        json_patch::patch(&mut start, &rewind).context("its `rewind` does not fit its `state`")?;
        Ok(History {
            header,
            settings: settings.clone(),
            earlier,
            start: Arc::new(start),
            rounds: vec![RoundRecord {
                number: round,
                steps,
                calls,
                abandoned_calls: 0,
                state,
                settings,
            }],
            suspension: None,
            suspended_ms: 0,
        })
    }
}
