//! An external run's events, folded into its calls and states. Its rounds are inferred on reading.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::Value;

use super::{Ending, Event, Header, Program, StateFacts};
use crate::run::Call;
use crate::wire::http::CallReader;

#[derive(Debug)]
pub struct Recording {
    pub header: Header,
    pub program: Program,
    pub calls: Vec<Arc<Call>>,
    pub states: Vec<SavedState>,
    pub output: String,
    pub ending: Option<Ending>,
    reader: CallReader,
}

#[derive(Debug)]
pub struct SavedState {
    pub facts: StateFacts,
    pub state: Arc<Value>,
    /// How many calls stand before it in the journal.
    pub calls_before: usize,
}

impl Recording {
    pub(super) fn new(header: Header, program: Program) -> Self {
        Self {
            header,
            program,
            calls: Vec::new(),
            states: Vec::new(),
            output: String::new(),
            ending: None,
            reader: CallReader::default(),
        }
    }

    pub(super) fn apply(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Call(call) => {
                let call = self.reader.read(Arc::unwrap_or_clone(call));
                self.calls.push(Arc::new(call));
            }
            Event::State { facts, changes } => {
                let mut state =
                    (self.states.last()).map_or(Arc::default(), |last| last.state.clone());
                super::patch(Arc::make_mut(&mut state), &changes)?;
                let calls_before = self.calls.len();
                self.states.push(SavedState {
                    facts,
                    state,
                    calls_before,
                });
            }
            Event::Output { text } => self.output += &text,
            Event::Forked(parent) => self.header.parent = Some(parent),
            Event::Ended(ending) => self.ending = Some(ending),
            _ => bail!("an external run has no such event"),
        }
        Ok(())
    }
}
