//! The recording that a program is replayed against, and how the replay compares with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::Value;

use super::journal_writer::JournalWriter;
use super::{Outcome, ProgramOptions};
use crate::record::state_comparison::compare_runs;
use crate::record::{RecordedCalls, Relay};
use crate::run::{Call, Conditions, Divergence, Mismatch, Place, Run};
use crate::sources::{Loaded, Reading, journal, split_round};
use crate::store::{Ending, RunFolder};
use crate::text::format::{plural, some_of};

#[derive(Clone)]
pub struct Replayed {
    pub path: PathBuf,
    pub runs: Vec<Run>,
    /// The last round to take from the recording, where one is named.
    pub last_round: Option<u32>,
    /// Whether to stop a program that leaves the recording before the end of that round.
    pub is_strict: bool,
    /// The calls after that round which this fork has paid for, before it was cut short.
    pub paid: Vec<Arc<Call>>,
}

impl Replayed {
    /// `path` may end in `@3`.
    pub fn open(path: &Path, reading: &Reading) -> Result<Self> {
        let (path, last_round) =
            split_round(path).map_or((path, None), |(path, round)| (path, Some(round)));
        let runs = journal::recording_at(path, reading).context("--replay")?;
        let rounds = runs.first().map_or(0, |run| run.rounds.len());
        ensure!(
            last_round.is_none_or(|last| runs.iter().take(1).any(|run| run.round(last).is_some())),
            "--replay: {} has {}; name one of them, or none",
            path.display(),
            plural(rounds, "round")
        );
        let path = path.to_owned();
        Ok(Self {
            path,
            runs,
            last_round,
            is_strict: false,
            paid: Vec::new(),
        })
    }

    pub(super) fn conditions(&self) -> Option<Conditions> {
        Some(self.runs.first()?.provenance.code()?.conditions.clone())
    }

    pub(super) fn node_at(&self, place: &Place) -> Option<&str> {
        self.runs.iter().find_map(|run| run.node_at(place))
    }

    pub(super) fn calls(&self, options: &ProgramOptions) -> RecordedCalls {
        let runs = self
            .runs
            .iter()
            .take(self.last_round.map_or(usize::MAX, |_| 1));
        let is_taken =
            |call: &&Arc<Call>| self.last_round.is_none_or(|last| call.place.round <= last);
        let calls = runs.flat_map(Run::calls).filter(is_taken).cloned();
        let mut calls = calls.sorted_by_key(|call| call.place.number).collect_vec();
        let count = calls
            .iter()
            .filter(|call| !(options.is_live && call.is_outage()))
            .count();
        if options.is_live && self.last_round.is_none() {
            calls.extend(self.paid_by_forks(&options.out));
        }
        calls.extend_from_slice(&self.paid);
        let mut recorded = RecordedCalls::new(calls, &options.servers.ignore, options.is_live);
        recorded.keep_order(count);
        recorded.own_from = self.last_round.map(|_| count);
        recorded
    }

    /// The calls that earlier live replays have paid for.
    fn paid_by_forks(&self, out: &Path) -> Vec<Arc<Call>> {
        let parent = self.runs.last().map(|run| &run.id);
        let recordings = RunFolder::all_in(out)
            .into_iter()
            .flat_map(|folder| journal::recording_in(&folder));
        let forks = recordings.filter(|run| run.parent.as_ref().map(|of| &of.id) == parent);
        (forks.flat_map(|fork| fork.calls().cloned().collect_vec()))
            .filter(|call| !call.inherited && call.edited_from.is_none())
            .collect()
    }

    /// Compares the whole replay with the recording. In a fork, a difference is no divergence.
    pub(super) fn conclude(
        &self,
        ending: &Ending,
        writer: &JournalWriter,
        outcome: &mut Outcome,
    ) -> Result<()> {
        if ending.is_well() {
            self.compare(writer, outcome)?;
        }
        if outcome.divergence.is_some() {
            outcome
                .notes
                .extend(self.leftover_thread(&writer.options.reading));
        }
        Ok(())
    }

    fn compare(&self, writer: &JournalWriter, outcome: &mut Outcome) -> Result<()> {
        let (runs, options) = (writer.runs(), writer.options);
        let last = runs.last().cloned().unwrap_or_default();
        outcome.notes.push(tally(&runs, writer.relay));
        if options.is_live && last.parent.is_none() {
            writer.note_fork(
                last.rounds.last().map_or(1, |round| round.number),
                None,
                Vec::new(),
            )?;
        }
        if self.last_round.is_some() {
            return Ok(());
        }

        let unmade = writer.relay.recorded.borrow().unused().next().cloned();
        let unmade = unmade.filter(|_| !options.is_live).map(|call| {
            let mismatch = Mismatch::Unmade(call.label.clone());
            Divergence::new(call.place.round, self.node_at(&call.place), mismatch)
                .between(call.asked(), Value::Null)
        });
        let pairs = self.runs.iter().cloned().zip_longest(runs.iter().cloned());
        let has_states = self.runs.iter().any(has_states);
        let in_states = (pairs.filter(|_| has_states).map(|pair| pair.or_default()))
            .find_map(|(recorded, now)| compare_runs(&recorded, &now, &options.servers.ignore));
        match unmade
            .into_iter()
            .chain(in_states)
            .min_by_key(|found| found.round)
        {
            Some(found) if options.is_live => outcome.notes.push(found.headline()),
            Some(found) => {
                let offer = options.servers.lines();
                outcome.divergence = Some(Box::new(Divergence { offer, ..found }));
            }
            None if has_states => {
                let rounds = plural(last.rounds.len(), "round");
                outcome
                    .notes
                    .push(format!("the states of {rounds} are as recorded"));
            }
            None => {}
        }
        Ok(())
    }

    /// A graph goes on from the last checkpoint of its thread, and so asks what it never asked.
    fn leftover_thread(&self, reading: &Reading) -> Option<String> {
        let saved_in = self
            .runs
            .iter()
            .flat_map(|run| &run.rounds)
            .filter_map(|round| round.file.as_ref());
        let thread = |database: &Path| {
            let loaded = Loaded::read(database, reading);
            let first = self.runs.first()?.started?;
            let is_recorded = |trace: &&crate::infer::trace::Trace| {
                trace.frames.iter().any(|frame| frame.at >= Some(first))
            };
            let trace = loaded
                .traces()
                .iter()
                .find(is_recorded)
                .filter(|_| loaded.is_database())?;
            Some(format!(
                "{} still has the thread `{}` from the recording. If the program uses that thread \
                 again, it goes on from there, and that is the cause; move the database away, or \
                 give the replay a new thread_id",
                database.display(),
                trace.key
            ))
        };
        saved_in
            .unique()
            .take(1)
            .find_map(|path| thread(path.as_ref()))
    }
}

/// Whether the rounds were cut from the program's states, and not from its calls.
fn has_states(run: &Run) -> bool {
    run.rounds.iter().any(|round| round.file.is_some())
}

/// It says that no call was live only where that is known.
fn tally(runs: &[Run], relay: &Relay) -> String {
    let (answered, live): (Vec<_>, Vec<_>) = runs
        .iter()
        .flat_map(Run::calls)
        .partition(|call| call.inherited);
    let answered = format!(
        "{} answered from the recording",
        plural(answered.len(), "call")
    );
    let unhooked = relay.unhooked.borrow();
    let unseen = match relay.is_hooked.get() {
        true if unhooked.is_empty() => return format!("{answered}, {} live", live.len()),
        true => format!("what {} may have sent", some_of(unhooked.iter())),
        false => "requests that went around its proxy".to_owned(),
    };
    let live = (!live.is_empty()).then(|| format!(", {} live", live.len()));
    format!(
        "{answered}{}; loopscope cannot see {unseen}",
        live.unwrap_or_default()
    )
}
