//! The whole state after a round, in one file that stands alone.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Amendment, Event, Header, History, RoundRecord, RoundSummary, RunFolder, StepRecord,
    parse_versioned,
};
use crate::config::Settings;
use crate::file::{self, Limit};
use crate::run::Call;
use crate::text;

#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(flatten)]
    pub header: Header,
    pub goal: String,
    pub round: u32,
    pub score: Option<f64>,
    pub state: Arc<Value>,
    settings: Arc<Settings>,
    earlier: Vec<RoundSummary>,
    /// The patch that takes `state` back to the start of the round.
    rewind: Patch,
    /// The settings at the start of the round, where they were others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    settings_before: Option<Arc<Settings>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    amendments: Vec<Arc<Amendment>>,
    steps: Vec<Arc<StepRecord>>,
    calls: Vec<Arc<Call>>,
}

impl Snapshot {
    /// The snapshot of `history.rounds[index]`; `None` unless that round is finished.
    pub fn of(history: &History, index: usize) -> Option<Self> {
        let round = history.rounds.get(index)?;
        let (before, settings_before) = match history.rounds[..index].last() {
            Some(previous) => (&previous.state, &previous.settings),
            None => (&history.start, &history.start_settings),
        };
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
            settings_before: (*settings_before != round.settings).then(|| settings_before.clone()),
            amendments: round.amendments.clone(),
            steps: round.steps.clone(),
            calls: round.calls.clone(),
        })
    }

    /// Whether the file is a built-in run's snapshot, even a damaged one. Those begin with their
    /// format.
    pub fn is_at(path: &Path) -> bool {
        const HEAD_BYTES: u64 = 1024;
        let head = file::head(path, HEAD_BYTES);
        let has = |bytes: &[u8], keys: &[&str]| {
            let text = String::from_utf8_lossy(bytes).replace('\0', "");
            keys.iter().all(|key| text.contains(&format!("\"{key}\":")))
        };
        // A tool that sorts keys puts the calls first.
        has(&head, &["format", "id", "started"])
            || ((has(&head, &["calls"]) || has(&head, &["amendments"]))
                && file::read(path, Limit::State)
                    .is_ok_and(|whole| has(&whole, &["format", "rewind"])))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let bytes =
            file::read(path, Limit::State).with_context(|| format!("cannot read {name}"))?;
        let json = text::decode_data(&bytes).context("it is not text");
        let advice = "give a run folder, or a report_round*.json from one";
        json.and_then(|json| parse_versioned(json.as_bytes()))
            .with_context(|| format!("cannot open {name} as a snapshot ({advice})"))
    }

    /// Writes the snapshot of each finished round from `first` on, unless it is there: a snapshot
    /// never changes.
    pub fn save(history: &History, first: usize, folder: &RunFolder) -> Result<()> {
        for (index, round) in history.rounds.iter().enumerate().skip(first) {
            let score = round.decision().and_then(|decision| decision.outcome.score);
            let score = score.map_or("unscored".into(), |n| format!("score{}", n.round() as i64));
            let name = format!("report_round{}_{score}.json", round.number);
            if !folder.path().join(&name).exists()
                && let Some(snapshot) = Self::of(history, index)
            {
                folder.write_json(&name, &snapshot)?;
            }
        }
        Ok(())
    }

    /// A history of this one round. It takes `state` on trust; `verify` does not.
    pub fn into_history(self) -> Result<History> {
        let mut start = Value::clone(&self.state);
        super::patch(&mut start, &self.rewind).context("its `rewind` does not fit its `state`")?;
        ensure!(
            self.round as usize == self.earlier.len() + 1,
            "its `round` does not follow its `earlier` rounds"
        );
        let round = RoundRecord {
            number: self.round,
            amendments: self.amendments,
            steps: self.steps,
            calls: self.calls,
            abandoned_calls: 0,
            state: self.state,
            settings: self.settings.clone(),
        };
        let first = Event::Run {
            header: self.header,
            settings: self.settings_before.unwrap_or(self.settings.clone()),
            state: Arc::new(start),
            earlier: self.earlier,
        };
        Ok(History {
            settings: self.settings,
            rounds: vec![round],
            ..History::new(first)?
        })
    }
}
