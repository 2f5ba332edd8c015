//! The journal of another program: the calls that it made, and the states that it saved.
//!
//! It copies the states, since the program writes over its files the next time that it runs.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FORMAT, Journal, Naming, RunFolder, Tail, parse_versioned};
use crate::run::{Budget, Call, CallKind, Failure, Parent, Place, Suspension, Usage};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum ProgramEvent {
    Program(ProgramHeader),
    Call(Arc<SeenCall>),
    State {
        #[serde(flatten)]
        facts: StateFacts,
        /// From the state of the event before.
        changes: Patch,
    },
    Output {
        text: String,
    },
    /// From here on it is not its parent.
    Forked(Parent),
    Ended(Ending),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramHeader {
    pub format: u32,
    pub id: String,
    pub started: Timestamp,
    /// For a person to read; it is never run from here.
    pub command: String,
    /// What it talks to and may spend, as labelled lines.
    pub setup: Vec<(String, String)>,
    /// As for `--map`.
    pub map: Vec<String>,
    pub budget: Budget,
    /// It was made by stepping single nodes, not by running a program.
    pub is_stepped: bool,
}

/// A call as a proxy sees it: with a time, and no place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeenCall {
    pub started: Timestamp,
    pub kind: CallKind,
    pub label: String,
    pub request: Value,
    pub reply: Value,
    pub failure: Option<Failure>,
    pub usage: Usage,
    pub ms: u64,
    pub inherited: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StateFacts {
    /// The calls that started after the state before, and no later than this, led to it.
    pub at: Timestamp,
    /// The file, series or database that it was saved in, and which of the runs there it is of.
    pub source: String,
    pub trace: String,
    pub cause: Cause,
    pub node: Option<String>,
    pub writes: Option<Vec<String>>,
    pub is_event: bool,
    /// It is the state before it in full, where that was only worked out from an update.
    pub corrects: bool,
    /// What the name of its file says.
    pub round: Option<u32>,
    pub score: Option<f64>,
    /// Known for a node that was stepped, and then so is `round`.
    pub closes_round: Option<bool>,
}

/// What led to a state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[default]
    Step,
    /// It is what the loop was started with.
    Input,
    /// A person changed it.
    Edit,
    /// The node raised this error, and the state is the one before it.
    Failure(String),
    /// The node has yet to return.
    Pending,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Ending {
    /// With no code if a signal ended it.
    Exit {
        code: Option<i32>,
    },
    Suspension(Suspension),
    Divergence {
        text: String,
    },
}

/// All that a program's journal says so far.
#[derive(Debug)]
pub struct ProgramLog {
    pub header: ProgramHeader,
    pub calls: Vec<Arc<SeenCall>>,
    pub states: Vec<(StateFacts, Arc<Value>)>,
    pub output: String,
    pub parent: Option<Parent>,
    pub ending: Option<Ending>,
}

impl SeenCall {
    /// A copy of an earlier run's call.
    pub fn inherited(call: &Call) -> Self {
        Self {
            started: Timestamp::now(),
            kind: call.kind,
            label: call.label.clone(),
            request: call.request.clone(),
            reply: call.reply.clone(),
            failure: call.failure.clone(),
            usage: call.usage,
            ms: call.ms,
            inherited: true,
        }
    }

    pub fn at(&self, place: Place) -> Arc<Call> {
        Arc::new(Call {
            place,
            kind: self.kind,
            label: self.label.clone(),
            hash: String::new(),
            request: self.request.clone(),
            reply: self.reply.clone(),
            failure: self.failure.clone(),
            reply_hash: String::new(),
            inherited: self.inherited,
            attempts: Vec::new(),
            usage: self.usage,
            ms: self.ms,
        })
    }
}

impl ProgramHeader {
    pub fn new(command: String) -> Self {
        Self {
            format: FORMAT,
            id: format!("{:016x}", fastrand::u64(..)),
            started: Timestamp::now(),
            command,
            setup: Vec::new(),
            map: Vec::new(),
            budget: Default::default(),
            is_stepped: false,
        }
    }
}

impl ProgramLog {
    pub fn open(folder: &RunFolder) -> Result<(Tail, Self)> {
        let first = |line: &[u8]| match parse_versioned(line)? {
            ProgramEvent::Program(header) => Ok(Self {
                header,
                calls: Vec::new(),
                states: Vec::new(),
                output: String::new(),
                parent: None,
                ending: None,
            }),
            _ => bail!("it does not begin with a `program` event"),
        };
        let (mut tail, log) = Tail::begin(folder, first)?;
        let mut log = log.with_context(|| tail.why_empty())?;
        log.catch_up(&mut tail)?;
        Ok((tail, log))
    }

    /// Says whether there was anything new.
    pub fn catch_up(&mut self, tail: &mut Tail) -> Result<bool> {
        tail.each_new(|line| self.apply(serde_json::from_slice(line)?))
    }

    fn last_state(&self) -> Arc<Value> {
        self.states
            .last()
            .map(|(_, state)| state.clone())
            .unwrap_or_default()
    }

    fn apply(&mut self, event: ProgramEvent) -> Result<()> {
        match event {
            ProgramEvent::Program(_) => bail!("it begins a second program"),
            ProgramEvent::Call(call) => self.calls.push(call),
            ProgramEvent::State { facts, changes } => {
                let mut state = Value::clone(&self.last_state());
                super::patch(&mut state, &changes)?;
                self.states.push((facts, Arc::new(state)));
            }
            ProgramEvent::Output { text } => self.output += &text,
            ProgramEvent::Forked(parent) => self.parent = Some(parent),
            ProgramEvent::Ended(ending) => self.ending = Some(ending),
        }
        Ok(())
    }
}

/// The writing end, which holds the run's lock until it is dropped.
pub struct ProgramJournal {
    journal: Journal,
    last_state: Arc<Value>,
}

impl ProgramJournal {
    pub fn create(naming: Naming, header: ProgramHeader) -> Result<Self> {
        let journal = Journal::begin(naming, &[ProgramEvent::Program(header)])?;
        Ok(Self {
            journal,
            last_state: Arc::default(),
        })
    }

    pub fn folder(&self) -> &RunFolder {
        self.journal.folder()
    }

    pub fn reopen(folder: &RunFolder) -> Result<Self> {
        let (journal, log) = Journal::go_on(folder, ProgramLog::open)?;
        Ok(Self {
            journal,
            last_state: log.last_state(),
        })
    }

    pub fn append(&mut self, event: &ProgramEvent) -> Result<()> {
        self.journal.append(event)
    }

    pub fn append_state(&mut self, facts: StateFacts, state: Arc<Value>) -> Result<()> {
        let changes = json_patch::diff(&self.last_state, &state);
        self.append(&ProgramEvent::State { facts, changes })?;
        self.last_state = state;
        Ok(())
    }
}
