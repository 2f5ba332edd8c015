//! Steps through a recording with the real engine, and forks it where it is changed.
//!
//! The recording is never written to. Whatever is paid for goes into a fork.

mod divergence;
mod edit;
mod fork;
mod verify;
mod view;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

pub use divergence::{Cause, Divergence};
pub use edit::Edit;
pub use verify::{Verification, verify};
pub use view::ReplayView;

use super::{Followed, permit};
use crate::config::Layers;
use crate::engine::{Breakpoint, Controls, Engine, Halt, Live, Loop, Miss, Recorder, Tape};
use crate::loops;
use crate::run::{Status, Suspension};
use crate::services::Services;
use crate::store::{History, Position, RunFolder, StepRecord};

pub struct Replay {
    kind: &'static dyn Loop,
    /// That of the run being replayed: the one that was opened, or the latest fork of it.
    recording: History,
    path: PathBuf,
    /// Whether the recording is a fork of this replay's making, and so may grow.
    own: Option<RunFolder>,
    tape: Tape,
    /// All that comes before the cursor.
    past: History,
    /// Present once `past` is not a part of the recording any more.
    branch: Option<Branch>,
    sources: BTreeMap<Position, Source>,
    /// Where forks go.
    out: PathBuf,
}

#[derive(Clone)]
struct Branch {
    from: Position,
    changes: Vec<String>,
}

/// How far to go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Until {
    Steps(usize),
    Round,
    End,
}

/// Who has allowed calls to go out.
#[derive(Clone, Copy)]
pub enum Consent<'a> {
    Nobody,
    /// For the servers that these name, or that the user has trusted before.
    Flags(&'a Layers),
    /// For the servers that were shown on screen.
    Screen,
}

impl<'a> Consent<'a> {
    fn layers(self) -> Option<&'a Layers> {
        if let Self::Flags(layers) = self {
            Some(layers)
        } else {
            None
        }
    }
}

/// Where the replies of a step came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    NoCall,
    Recorded,
    Live,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoCall => "no call",
            Self::Recorded => "recorded",
            Self::Live => "live",
        }
    }
}

pub struct Stepped {
    pub record: Arc<StepRecord>,
    pub source: Source,
    pub tokens_spent: u64,
    /// The state before the step, and after it.
    pub states: [Arc<serde_json::Value>; 2],
}

/// Why a replay is not going any further.
#[derive(Clone, Debug)]
pub enum Stop {
    Arrived,
    /// The policy has stopped the run.
    Finished,
    Breakpoint(String),
    Diverged(Box<Divergence>),
    Suspended(Suspension),
}

/// What is kept from one step to the next while a fork is being written.
#[derive(Default)]
struct Writing {
    recorder: Option<RefCell<Recorder>>,
    services: Option<Services>,
}

impl Replay {
    /// With the cursor at the start of the recording.
    pub fn new(followed: &Followed, out: PathBuf) -> Result<Self> {
        let recording = followed.history().clone();
        let (kind, mut tape) = (loops::of(recording.settings.kind), Tape::default());
        tape.add(kind, &recording);
        let past = recording.before(recording.first_position())?;
        let path = followed.run().path.clone();
        Ok(Self {
            kind,
            recording,
            path,
            own: None,
            tape,
            past,
            branch: None,
            sources: BTreeMap::new(),
            out,
        })
    }

    pub fn kind(&self) -> &'static dyn Loop {
        self.kind
    }

    /// The fork that this replay has made, if any.
    pub fn fork_folder(&self) -> Option<&RunFolder> {
        self.own.as_ref()
    }

    /// Goes to just before a step of the recording, or as near as it reaches. Edits that no fork
    /// holds yet are dropped.
    pub fn seek(&mut self, position: Position) -> Result<()> {
        self.past = self
            .recording
            .before(position.max(self.recording.first_position()))?;
        self.branch = None;
        Ok(())
    }

    /// Takes back the edits at the cursor if there are any, and else the last step.
    pub fn back(&mut self) -> Result<()> {
        let (here, previous) = (self.past.position(), self.past.last_step());
        match (self.branch.clone(), previous) {
            (Some(branch), _) if branch.from == here => self.seek(here),
            (Some(branch), Some(previous))
                if branch.from < previous || !branch.changes.is_empty() =>
            {
                self.past = self.past.before(previous)?;
                Ok(())
            }
            (_, previous) => self.seek(previous.unwrap_or(here)),
        }
    }

    /// Runs steps, telling `on_step` of each. With `keep`, edits are saved as a fork once they run.
    pub async fn run(
        &mut self,
        until: Until,
        consent: Consent<'_>,
        keep: bool,
        controls: &Controls,
        mut on_step: impl FnMut(&Self, Stepped),
    ) -> Result<Stop> {
        let mut writing = Writing::default();
        if until == Until::Steps(0) {
            return Ok(Stop::Arrived);
        }
        for taken in 1.. {
            if self.is_finished() {
                break;
            }
            let stepped = match self.step(consent, keep, controls, &mut writing).await? {
                Ok(stepped) => stepped,
                Err(stop) => return Ok(stop),
            };
            let ends_round = stepped.record.decision.is_some();
            on_step(self, stepped);
            if self.is_finished() {
                break;
            }
            if until == Until::Steps(taken)
                || (until == Until::Round && ends_round)
                || controls.is_paused()
            {
                return Ok(Stop::Arrived);
            }
            if let Some(hit) =
                Breakpoint::first_hit(&controls.breakpoints.borrow(), self.kind, &self.past)
            {
                return Ok(Stop::Breakpoint(hit));
            }
        }
        Ok(Stop::Finished)
    }

    fn is_finished(&self) -> bool {
        matches!(self.past.status(false), Status::Finished { .. })
    }

    /// Every step is tried against the recording first, which costs nothing and writes nothing.
    async fn step(
        &mut self,
        consent: Consent<'_>,
        keep: bool,
        controls: &Controls,
        writing: &mut Writing,
    ) -> Result<Result<Stepped, Stop>> {
        let (here, before) = (self.past.position(), self.past.state().clone());
        let is_recorded = self.branch.is_none() && here < self.recording.position();
        let trial = RefCell::new(Recorder::in_memory(self.kind, self.past.clone()));
        let tried = Engine::new(&trial, None, &self.tape, &Controls::default())
            .step()
            .await;
        if is_recorded && let Some(divergence) = self.compare(here, &tried) {
            return Ok(Err(Stop::Diverged(Box::new(divergence))));
        }

        let is_at_own_end = !is_recorded && self.branch.is_none() && self.own.is_some();
        let is_edited = self
            .branch
            .as_ref()
            .is_some_and(|branch| !branch.changes.is_empty());
        let taken = match tried {
            Ok(taken) if is_recorded => {
                self.past = self.recording.before(trial.borrow().history().position())?;
                Ok(taken)
            }
            Ok(taken) if !(is_at_own_end || keep && is_edited) => {
                self.branch.get_or_insert(Branch {
                    from: here,
                    changes: Vec::new(),
                });
                self.past = trial.borrow().history().clone();
                Ok(taken)
            }
            Err(Halt::Unrecorded(misses)) if matches!(consent, Consent::Nobody) => {
                Err(Halt::Unrecorded(misses))
            }
            Err(Halt::Error(error)) => return Err(error),
            Err(Halt::Suspend(suspension)) if matches!(consent, Consent::Nobody) => {
                Err(Halt::Suspend(suspension))
            }
            other => {
                if let Err(Halt::Unrecorded(misses)) = &other {
                    self.connect(consent, misses, controls, writing)?;
                }
                let recorder = match &mut writing.recorder {
                    Some(recorder) => recorder,
                    none => none.insert(RefCell::new(if is_at_own_end {
                        self.reopen()?
                    } else {
                        self.create_fork()?
                    })),
                };
                let taken = Engine::new(recorder, writing.services.as_ref(), &self.tape, controls)
                    .step()
                    .await;
                self.recording = recorder.borrow().history().clone();
                self.seek(self.recording.position())?;
                taken
            }
        };
        let (record, calls) = match taken {
            Ok(taken) => taken,
            Err(Halt::Unrecorded(misses)) => {
                return Ok(Err(Stop::Diverged(Box::new(self.missing(misses)))));
            }
            Err(Halt::Suspend(suspension)) => return Ok(Err(Stop::Suspended(suspension))),
            Err(Halt::Error(error)) => return Err(error),
        };
        let source = match calls.iter().all(|call| call.inherited) {
            _ if calls.is_empty() => Source::NoCall,
            true => Source::Recorded,
            false => Source::Live,
        };
        self.sources.insert(here, source);
        let tokens_spent = calls.iter().map(|call| call.spent().tokens()).sum();
        Ok(Ok(Stepped {
            record,
            source,
            tokens_spent,
            states: [before, self.past.state().clone()],
        }))
    }

    /// Fails before anything is written if a call of this step may not go out.
    fn connect(
        &self,
        consent: Consent,
        misses: &[Miss],
        controls: &Controls,
        writing: &mut Writing,
    ) -> Result<()> {
        let services = match &mut writing.services {
            Some(services) => services,
            none => {
                controls.tell(Live::Announced(self.offer(misses)));
                none.insert(permit::services(
                    &self.recording.header.id,
                    &self.past.settings,
                    consent.layers(),
                )?)
            }
        };
        misses
            .iter()
            .filter_map(|miss| miss.service)
            .try_for_each(|service| services.require(service))
    }
}
