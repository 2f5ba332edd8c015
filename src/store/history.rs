//! A built-in run's events, folded into its rounds.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Amendment, Event, Header, RoundSummary, StepRecord, patch};
use crate::config::Settings;
use crate::run::{Call, Decision, Outcome, Status, SuspendReason, Suspension, Usage, best_round};

/// The writer and every reader of a run build this the same way: by [`History::apply`].
#[derive(Clone, Debug)]
pub struct History {
    pub header: Header,
    pub settings: Arc<Settings>,
    /// Rounds before the first of `rounds`, known only in outline, as in a lone snapshot.
    pub earlier: Vec<RoundSummary>,
    /// The state before the first of `rounds`.
    pub start: Arc<Value>,
    pub start_settings: Arc<Settings>,
    pub rounds: Vec<RoundRecord>,
    pub spare_calls: Vec<Arc<Call>>,
    pub suspension: Option<Suspension>,
    /// Whether a suspension has been lifted since the last step.
    pub is_resumed: bool,
    /// The time of steps that were suspended or killed, which no record of a step holds.
    pub lost_ms: u64,
    /// The time of each lane's calls since the step in hand last began.
    pub(super) lane_ms: HashMap<u32, u64>,
}

#[derive(Clone, Debug)]
pub struct RoundRecord {
    pub number: u32,
    pub amendments: Vec<Arc<Amendment>>,
    pub steps: Vec<Arc<StepRecord>>,
    /// Every call made, in journal order. A later one at the same place replaces an earlier one.
    pub calls: Vec<Arc<Call>>,
    /// How many of `calls` came before the run was last suspended for their useless replies.
    pub abandoned_calls: usize,
    /// The state after the last of `steps`.
    pub state: Arc<Value>,
    /// The settings in force now, or at the round's end.
    pub settings: Arc<Settings>,
}

impl RoundRecord {
    pub fn has_taken(&self, step: &str) -> bool {
        self.steps.iter().any(|record| record.step == step)
    }

    pub fn calls_of(&self, step: &str) -> impl Iterator<Item = &Arc<Call>> {
        (self.calls.iter()).filter(move |call| call.place.step == step)
    }

    pub fn decision(&self) -> Option<&Decision> {
        self.steps.last()?.decision.as_ref()
    }

    pub fn usage(&self) -> Usage {
        self.calls.iter().map(|call| call.spent()).sum()
    }
}

impl History {
    pub fn new(first: Event) -> Result<Self> {
        let Event::Run {
            header,
            settings,
            state,
            earlier,
        } = first
        else {
            bail!("it does not start with a `run` event");
        };
        Ok(Self {
            header,
            start_settings: settings.clone(),
            settings,
            earlier,
            start: state,
            rounds: Vec::new(),
            spare_calls: Vec::new(),
            suspension: None,
            is_resumed: false,
            lost_ms: 0,
            lane_ms: HashMap::new(),
        })
    }

    pub fn from_events(events: impl IntoIterator<Item = Event>) -> Result<Self> {
        let mut events = events.into_iter();
        let mut history = Self::new(events.next().context("it has no events")?)?;
        events.try_for_each(|event| history.apply(event))?;
        Ok(history)
    }

    pub fn apply(&mut self, event: Event) -> Result<()> {
        self.keep_time(&event);
        match event {
            Event::Call(call) => self.open_round(call.place.round)?.calls.push(call),
            Event::Step(step) => {
                let round = self.open_round(step.round)?;
                let misfit = || format!("the changes of `{}` do not fit the state", step.step);
                patch(Arc::make_mut(&mut round.state), &step.changes).with_context(misfit)?;
                round.steps.push(step);
                self.is_resumed = false;
            }
            Event::Suspended {
                round, suspension, ..
            } => {
                if suspension.reason == SuspendReason::Failures {
                    let round = self.open_round(round)?;
                    round.abandoned_calls = round.calls.len();
                }
                self.suspension = Some(suspension);
            }
            Event::Spare { calls } => self.spare_calls.extend(calls),
            Event::Resumed { .. } => self.is_resumed |= self.suspension.take().is_some(),
            Event::Changed(amendment) => {
                let settings = amendment.settings.clone().unwrap_or(self.settings.clone());
                let round = self.open_round(amendment.round)?;
                let step = &amendment.step;
                let misfit = || format!("the edit before `{step}` does not fit the state");
                patch(Arc::make_mut(&mut round.state), &amendment.changes).with_context(misfit)?;
                round.settings = settings.clone();
                round.amendments.push(amendment);
                self.settings = settings;
            }
            _ => bail!("a built-in run has no such event"),
        }
        Ok(())
    }

    fn keep_time(&mut self, event: &Event) {
        let lost = match event {
            Event::Call(call) if !call.inherited => {
                let lane = self.lane_ms.entry(call.place.lane).or_default();
                return *lane = lane.saturating_add(call.ms);
            }
            Event::Step(_) => 0,
            Event::Suspended { ms, .. } => *ms,
            // A step that was killed took at least as long as its longest lane.
            Event::Resumed { .. } => self.lane_ms.values().copied().max().unwrap_or(0),
            _ => return,
        };
        self.lane_ms.clear();
        self.lost_ms = self.lost_ms.saturating_add(lost);
    }

    fn open_round(&mut self, number: u32) -> Result<&mut RoundRecord> {
        let expected = self.next_round();
        if number != expected {
            bail!("it has an event of round {number} where round {expected} should be");
        }
        if self.unfinished().is_none() {
            self.rounds.push(RoundRecord {
                number,
                amendments: Vec::new(),
                steps: Vec::new(),
                calls: Vec::new(),
                abandoned_calls: 0,
                state: self.state().clone(),
                settings: self.settings.clone(),
            });
        }
        self.rounds.last_mut().context("no round is open")
    }

    pub fn state(&self) -> &Arc<Value> {
        self.rounds.last().map_or(&self.start, |round| &round.state)
    }

    /// The round that has begun and not been decided.
    pub fn unfinished(&self) -> Option<&RoundRecord> {
        (self.rounds.last()).filter(|round| round.decision().is_none())
    }

    /// The steps that the unfinished round has taken.
    pub fn unfinished_steps(&self) -> &[Arc<StepRecord>] {
        self.unfinished().map_or(&[], |round| &round.steps)
    }

    /// The round that the next step belongs to.
    pub fn next_round(&self) -> u32 {
        let begun = self.earlier.len() + self.rounds.len();
        begun as u32 + u32::from(self.unfinished().is_none())
    }

    /// The finished rounds, in outline.
    pub fn summaries(&self) -> Vec<RoundSummary> {
        let finished = self.rounds.iter().filter_map(|round| {
            Some(RoundSummary {
                round: round.number,
                decision: round.decision()?.clone(),
                usage: round.usage(),
            })
        });
        self.earlier.iter().cloned().chain(finished).collect()
    }

    /// The outcome of each finished round.
    pub fn outcomes(&self) -> Vec<Outcome> {
        let rounds = self.summaries().into_iter();
        rounds.map(|round| round.decision.outcome).collect()
    }

    /// The number of the finished round that is the result so far.
    pub fn best_round(&self) -> Option<u32> {
        let index = best_round(
            self.settings.stop.threshold,
            self.settings.stop.direction,
            &self.outcomes(),
        )?;
        Some(self.summaries()[index].round)
    }

    pub fn usage(&self) -> Usage {
        // A fork's earlier rounds were its parent's to pay for.
        let earlier = self.earlier.iter().filter(|_| self.header.parent.is_none());
        let later = self.rounds.iter().map(RoundRecord::usage);
        earlier.map(|round| round.usage).chain(later).sum()
    }

    /// Whether the policy has stopped the run.
    pub fn is_finished(&self) -> bool {
        matches!(self.status(false), Status::Finished { .. })
    }

    /// How the run stands. `is_locked` says whether a process holds the run's lock.
    pub fn status(&self, is_locked: bool) -> Status {
        if let Some(decision) = self.rounds.last().and_then(RoundRecord::decision)
            && let Some(reason) = decision.stop
        {
            let accepted = decision.accepted;
            return Status::Finished { reason, accepted };
        }
        match &self.suspension {
            Some(suspension) => Status::Suspended(suspension.clone()),
            None if is_locked => Status::Running,
            None => Status::Interrupted,
        }
    }
}
