//! All that a journal says so far.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Ending, Event, History, Recording, Verdict};
use crate::run::Call;

#[derive(Debug)]
pub struct Log {
    pub run: Logged,
    /// Present in a fork that judges the reports of `run` again.
    pub judging: Option<Judging>,
}

#[derive(Debug)]
pub enum Logged {
    BuiltIn(History),
    External(Recording),
}

#[derive(Debug, Default)]
pub struct Judging {
    pub judge: String,
    pub question: String,
    /// Each verdict, with the calls that led to it.
    pub verdicts: Vec<(Verdict, Vec<Arc<Call>>)>,
    /// The calls since the last verdict.
    pub calls: Vec<Arc<Call>>,
    pub ending: Option<Ending>,
}

impl Log {
    pub(super) fn new(first: Event) -> Result<Self> {
        let run = match first {
            Event::Program { header, program } => Logged::External(Recording::new(header, program)),
            first => Logged::BuiltIn(History::new(first)?),
        };
        Ok(Self { run, judging: None })
    }

    pub fn from_events(events: impl IntoIterator<Item = Event>) -> Result<Self> {
        let mut events = events.into_iter();
        let mut log = Self::new(events.next().context("it has no events")?)?;
        events.try_for_each(|event| log.apply(event))?;
        Ok(log)
    }

    pub(super) fn apply(&mut self, event: Event) -> Result<()> {
        match (event, &mut self.judging, &mut self.run) {
            (Event::Judging { judge, question }, judging, _) => {
                *judging = Some(Judging {
                    judge,
                    question,
                    ..Judging::default()
                })
            }
            (Event::Call(call), Some(judging), _) => judging.calls.push(call),
            (Event::Verdict(verdict), Some(judging), _) => {
                let calls = std::mem::take(&mut judging.calls);
                judging.verdicts.push((verdict, calls));
            }
            (Event::Ended(ending), Some(judging), _) => judging.ending = Some(ending),
            (event, _, Logged::BuiltIn(history)) => history.apply(event)?,
            (event, _, Logged::External(recording)) => recording.apply(event)?,
        }
        Ok(())
    }

    /// The run, if it is one that the engine can go on with.
    pub fn history(&self) -> Option<&History> {
        match (&self.run, &self.judging) {
            (Logged::BuiltIn(history), None) => Some(history),
            _ => None,
        }
    }
}
