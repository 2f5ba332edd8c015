//! Journals what a program asks, saves and prints.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::Value;

use super::ProgramOptions;
use super::breakpoints::Breakpoints;
use crate::engine::{Controls, Live, Miss};
use crate::record::hooks::GraphState;
use crate::record::state_watcher::{POLL, StateWatcher};
use crate::record::{CallSink, Relay};
use crate::run::{Call, Divergence, Parent, Place, Run, Step};
use crate::services::process::Process;
use crate::sources::Loaded;
use crate::store::{Cause, Ending, Event, Journal, StateFacts};
use crate::text;

pub(super) struct JournalWriter<'a> {
    pub options: &'a ProgramOptions,
    pub relay: &'a Relay<'a>,
    controls: &'a Controls,
    journal: RefCell<Journal>,
    breakpoints: RefCell<Breakpoints>,
    fork: RefCell<Option<Parent>>,
    watcher: RefCell<StateWatcher>,
    last_state: RefCell<Arc<Value>>,
    /// What has been printed goes to the journal in whole lines, so that no secret is cut in two.
    output: RefCell<Vec<u8>>,
}

impl<'a> JournalWriter<'a> {
    pub fn new(
        options: &'a ProgramOptions,
        relay: &'a Relay<'a>,
        journal: Journal,
        controls: &'a Controls,
    ) -> Self {
        let watcher = StateWatcher::new(&options.watch, &options.reading, options.replay.is_some());
        Self {
            options,
            relay,
            controls,
            breakpoints: Breakpoints::new(journal.folder()).into(),
            journal: journal.into(),
            fork: RefCell::default(),
            watcher: watcher.into(),
            last_state: RefCell::default(),
            output: RefCell::default(),
        }
    }

    /// Returns the program's exit code.
    pub async fn attend(&self, process: Process) -> Result<Option<i32>> {
        let hear = |bytes: &[u8], is_error| {
            self.output.borrow_mut().extend_from_slice(bytes);
            let bytes = bytes.to_vec();
            self.controls.tell(Live::Output { bytes, is_error });
        };
        let watch = async {
            loop {
                self.save_news()?;
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::select! {
            status = self.relay.attend(process, &[], hear) => Ok(status?.code()),
            failed = watch => failed,
        }
    }

    /// Saves the last that the program printed and wrote.
    pub fn finish(&self) -> Result<()> {
        self.output.borrow_mut().push(b'\n');
        self.watcher.borrow().search();
        self.save_news()
    }

    pub fn end(&self, ending: Ending) -> Result<()> {
        self.journal.borrow_mut().append(&Event::Ended(ending))
    }

    pub fn unreached_breakpoints(&self) -> Vec<String> {
        self.breakpoints
            .borrow()
            .unreached(&self.controls.breakpoints.borrow())
    }

    /// The runs in the journal so far.
    pub fn runs(&self) -> Vec<Run> {
        let source = Loaded::read(self.journal.borrow().folder().path(), &self.options.reading);
        source.runs().to_vec()
    }

    /// A request that resembles no recorded one is placed after the rounds so far.
    pub fn divergence(&self, misses: &[Miss]) -> Divergence {
        let place = misses
            .iter()
            .find(|miss| miss.recorded.is_some())
            .map(|miss| &miss.place);
        let next_round = || {
            let rounds = self.runs().pop().unwrap_or_default().rounds;
            let last = rounds.iter().rfind(|round| round.is_finished);
            last.map_or(1, |last| last.number + 1)
        };
        let round = place.map_or_else(next_round, |place| place.round);
        let node = place.and_then(|place| self.options.replay.as_ref()?.node_at(place));
        Miss::divergence(misses, round, node, self.options.servers.lines())
    }

    /// A fork begins at its first change, and lists the later ones too.
    pub fn note_fork(&self, round: u32, step: Option<&str>, changes: Vec<String>) -> Result<()> {
        let Some(parent) = self
            .options
            .replay
            .as_ref()
            .and_then(|replayed| replayed.runs.last())
        else {
            return Ok(());
        };
        let begun =
            || Parent::of_fork(&parent.id, round, step.unwrap_or(Step::UNNAMED), Vec::new());
        let mut fork = self.fork.borrow_mut();
        let fork = fork.get_or_insert_with(begun);
        fork.changes.extend(changes);
        self.write(Event::Forked(fork.clone()))
    }

    fn fork_after(&self, round: u32) -> Result<()> {
        self.note_fork(
            round + 1,
            None,
            self.options
                .rewrites
                .iter()
                .map(ToString::to_string)
                .collect(),
        )
    }

    fn locate(&self, call: &Call, recorded: Option<&Call>) -> Option<(Run, usize)> {
        let replayed = self.options.replay.as_ref().zip(recorded);
        self.breakpoints
            .borrow_mut()
            .locate(call, replayed, &self.options.reading)
    }

    /// The program is not kept waiting for the disk.
    fn write(&self, event: Event) -> Result<()> {
        self.journal.borrow_mut().write(&event)
    }

    fn save_news(&self) -> Result<()> {
        let mut output = self.output.borrow_mut();
        let whole = output
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |at| at + 1);
        let lines = output.drain(..whole).collect_vec();
        if !lines.trim_ascii().is_empty() {
            let text =
                text::decode_data(&lines).unwrap_or_else(|| String::from_utf8_lossy(&lines).into());
            let text = self.relay.secrets.borrow().hide(&text);
            self.write(Event::Output { text })?;
        }
        let news = self.watcher.borrow().news();
        (news.into_iter()).try_for_each(|(facts, state)| self.save_state(facts, state.value()))
    }

    fn save_state(&self, facts: StateFacts, mut state: Arc<Value>) -> Result<()> {
        self.relay
            .secrets
            .borrow()
            .hide_in(Arc::make_mut(&mut state));
        self.write(Event::state(facts, &self.last_state.borrow(), &state))?;
        self.last_state.replace(state);
        Ok(())
    }
}

impl CallSink for JournalWriter<'_> {
    fn catch_up(&self) -> Result<()> {
        self.watcher.borrow_mut().glance();
        self.save_news()
    }

    fn breakpoint(&self, call: &Call, recorded: Option<&Call>) -> Option<String> {
        let all = self.controls.breakpoints.borrow();
        let (run, before) = (!all.is_empty()).then(|| self.locate(call, recorded))??;
        self.breakpoints.borrow_mut().first_hit(&all, &run, before)
    }

    fn place(&self, call: &Call, recorded: Option<&Call>) -> Option<Place> {
        let (run, before) = self.locate(call, recorded)?;
        let placed = run.calls().nth(before)?;
        let step = run
            .node_at(&placed.place)
            .or(placed.role)
            .unwrap_or(Step::UNNAMED);
        Some(Place {
            step: step.to_owned(),
            ..placed.place.clone()
        })
    }

    fn edited(&self, place: Option<Place>, changes: Vec<String>) -> Result<()> {
        let round = place.as_ref().map_or(1, |place| place.round);
        self.note_fork(round, place.as_ref().map(|place| &*place.step), changes)
    }

    fn before_going_live(&self, miss: Miss) -> Result<()> {
        let is_strict = self.options.replay.as_ref().is_some_and(|it| it.is_strict);
        if is_strict && self.relay.recorded.borrow().has_unused_inherited() {
            bail!(
                "the program has changed since it was recorded: {}. Nothing was sent; record it again",
                self.divergence(&[miss]).headline()
            );
        }
        match self
            .options
            .replay
            .as_ref()
            .map(|replayed| replayed.last_round)
        {
            None => Ok(()),
            Some(_) if self.fork.borrow().is_some() => Ok(()),
            Some(Some(last)) if self.relay.recorded.borrow().unused().next().is_none() => {
                self.fork_after(last)
            }
            Some(_) => {
                let found = self.divergence(&[miss]);
                self.note_fork(
                    found.round,
                    found.step.as_deref(),
                    vec![found.mismatch.to_string()],
                )
            }
        }
    }

    fn call(&self, call: Call) -> Result<()> {
        let last_round = self
            .options
            .replay
            .as_ref()
            .and_then(|replayed| replayed.last_round);
        if let Some(last) = last_round.filter(|_| !call.inherited && self.fork.borrow().is_none()) {
            self.fork_after(last)?;
        }
        self.write(Event::Call(Arc::new(call)))
    }

    fn graph_state(&self, step: GraphState, state: Value) -> Result<()> {
        let facts = StateFacts {
            at: Timestamp::now(),
            source: StateFacts::GRAPH.to_owned(),
            trace: self.relay.secrets.borrow().hide(&step.trace),
            cause: if step.node.is_some() {
                Cause::Step
            } else {
                Cause::Input
            },
            writes: step.node.is_some().then_some(step.writes),
            node: step.node,
            ..StateFacts::default()
        };
        self.save_state(facts, Arc::new(state))
    }
}
