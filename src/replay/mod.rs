//! Steps through a recording with the real engine, and forks it where it is changed.
//!
//! The recording is never written to. Whatever is paid for goes into a fork.

mod debugger;
mod divergence;
mod edit;
mod external;
mod fork;
mod step;
mod verify;
mod view;

use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

pub use debugger::Debugger;
pub use divergence::{Cause, Divergence};
pub use edit::Edit;
pub use external::{PROTOCOL, Question, StepCommand, Stepper};
pub use verify::{Verification, verify};
pub use view::ReplayView;

use self::external::Playback;
use self::step::Writing;
use crate::config::Layers;
use crate::engine::{Breakpoint, Controls, Loop, Tape, next_step};
use crate::loops;
use crate::run::{Call, Status, Suspension};
use crate::sources::Followed;
use crate::store::{Amendment, Event, History, Position, RunFolder, StepRecord};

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
    /// Each edit in words, with where it was made.
    edits: Vec<(Position, String)>,
}

impl Branch {
    fn at(from: Position) -> Self {
        Self {
            from,
            edits: Vec::new(),
        }
    }

    fn changes(&self) -> Vec<String> {
        self.edits
            .iter()
            .map(|(_, change)| change.clone())
            .collect()
    }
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

/// Where the replies of a step came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    NoCall,
    Recorded,
    Live,
}

impl Source {
    fn of(calls: &[Arc<Call>]) -> Self {
        match calls.iter().all(|call| call.inherited) {
            _ if calls.is_empty() => Self::NoCall,
            true => Self::Recorded,
            false => Self::Live,
        }
    }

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
    /// The user's code has failed, with this traceback.
    Raised(String),
}

impl Replay {
    /// With the cursor at the start of the recording.
    pub fn new(followed: &Followed, out: PathBuf) -> Result<Self> {
        let recording = with_hand_edits(followed.history()?);
        let kind = loops::of(recording.settings.kind);
        let tape = Tape::of(kind, &recording);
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

    /// Takes back the last step, and the edits made since; only the edits, if nothing else has
    /// left the recording.
    pub fn back(&mut self) -> Result<()> {
        let here = self.past.position();
        let previous = self.past.last_step().unwrap_or(here);
        let Some(branch) = &mut self.branch else {
            return self.seek(previous);
        };
        if branch.from == here {
            return self.seek(here);
        }
        branch.edits.retain(|(position, _)| *position <= previous);
        if branch.from == previous && branch.edits.is_empty() {
            return self.seek(previous);
        }
        self.past = self.past.before(previous)?;
        Ok(())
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
                Continue(stepped) => stepped,
                Break(stop) => return Ok(stop),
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
            if let Some(stop) = self.breakpoint(controls) {
                return Ok(stop);
            }
        }
        Ok(Stop::Finished)
    }

    /// One that holds back the next step. [`Self::run`] passes over those at its start.
    pub fn breakpoint(&self, controls: &Controls) -> Option<Stop> {
        let hit = Breakpoint::first_hit(&controls.breakpoints.borrow(), self.kind, &self.past);
        hit.filter(|_| !self.is_finished()).map(Stop::Breakpoint)
    }

    fn is_finished(&self) -> bool {
        matches!(self.past.status(false), Status::Finished { .. })
    }
}

/// A lone snapshot whose state has been edited by hand has that as an amendment to the next round.
fn with_hand_edits(history: &History) -> History {
    let amended = || {
        let mut folded = History::from_events(history.events_under(history.header.clone())).ok()?;
        let (round, step) = next_step(loops::of(history.settings.kind), &folded);
        let changes = json_patch::diff(folded.state(), history.state());
        let is_going_on = !matches!(folded.status(false), Status::Finished { .. });
        let amendment = Amendment {
            round,
            step,
            settings: None,
            changes,
        };
        (is_going_on && !amendment.changes.is_empty()).then_some(())?;
        folded
            .apply(Event::Changed(Arc::new(amendment)))
            .ok()
            .map(|()| folded)
    };
    amended().unwrap_or_else(|| history.clone())
}
