//! One cursor that steps through any run, and forks it where it is changed.
//!
//! The recording is never written to. Whatever is paid for goes into a fork.

mod built_in;
mod cursor;
mod external;
mod timeline;
mod verify;

use std::cell::{Cell, OnceCell};
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use serde_json::Value;

pub use cursor::{Cursor, ReplayView, Stepped};
pub use external::{Question, StepCommand, Stepper, events_of};
pub use verify::{Verification, verify};

use self::timeline::Timeline;
use crate::config::{Layer, Layers};
use crate::engine::{Breakpoint, Controls, Live};
use crate::run::{Call, Divergence, Suspension};
use crate::services::Services;

/// Takes the steps of one kind of run: the engine's, or a user's code's.
trait Runner {
    /// Whether steps are run, so that they can be edited and forked. Otherwise the cursor only
    /// moves over saved states.
    fn runs_steps(&self) -> bool {
        true
    }

    /// The flags that name the user's code.
    fn code(&self) -> Option<String> {
        None
    }

    /// Follows the cursor to where it has been moved.
    fn rewind(&mut self, _: &Timeline) -> Result<()> {
        Ok(())
    }

    /// The state at the cursor, as it may be shown.
    fn state(&self, timeline: &Timeline) -> Arc<Value>;

    /// All that can be edited, before the last step and now.
    fn trees(&self, timeline: &Timeline) -> Result<[Value; 2]>;

    fn upcoming(&self, timeline: &Timeline) -> Upcoming;

    /// Says why the next step should not begin yet, if any of `all` holds it back.
    fn breakpoint(&self, timeline: &Timeline, all: &[Breakpoint]) -> Option<String>;

    /// Adds the edit to the timeline. A bad edit changes nothing.
    fn edit(&mut self, timeline: &mut Timeline, edit: Edit) -> Result<()>;

    /// Saves all that is behind the cursor as a new fork. With `keeps_spares`, its steps may reuse
    /// the calls that are still ahead.
    fn fork(&self, timeline: &mut Timeline, keeps_spares: bool) -> Result<()>;

    /// Adds the next step to the timeline. Unless it continues, the cursor stays where it is.
    fn step<'a>(
        &'a mut self,
        timeline: &'a mut Timeline,
        going: &'a Going,
    ) -> LocalBoxFuture<'a, Result<ControlFlow<Stop>>>;
}

enum Upcoming {
    End,
    /// The rest of the round, as far as it is known.
    Steps(Vec<String>),
    /// The user's code has not said what comes next. The recording may.
    Guess(Option<String>),
}

impl Upcoming {
    fn name(&self) -> Option<&str> {
        match self {
            Self::End => None,
            Self::Steps(names) => names.first().map(String::as_str),
            Self::Guess(name) => name.as_deref(),
        }
    }
}

/// What holds for the steps of one [`Cursor::run`].
struct Going<'a> {
    consent: Consent<'a>,
    /// Whether edits are saved as a fork once a step has run.
    keeps_edits: bool,
    controls: &'a Controls,
    services: OnceCell<Services>,
    is_announced: Cell<bool>,
}

impl Going<'_> {
    fn is_live(&self) -> bool {
        !matches!(self.consent, Consent::Nobody)
    }

    /// Says what the first call that goes out will reach and spend.
    fn announce(&self, divergence: &Divergence) {
        if !self.is_announced.replace(true) {
            self.controls
                .tell(Live::Announced(divergence.offer.clone()));
        }
    }
}

/// A change at the cursor. Paths are keys and indexes, and a value of `None` removes what is there.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    State(Vec<String>, Option<Value>),
    Setting(Vec<String>, Option<Value>),
    /// Settings as `--set` and the other flags give them.
    Flags(Vec<Layer>),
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
    /// The user, for the servers that these flags name or that they have trusted before.
    Flags(&'a Layers),
    /// The user, for the servers that were shown on screen.
    Screen,
}

/// Where the replies of a step came from.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Replies {
    #[strum(to_string = "no call")]
    NoCall,
    Recorded,
    Live,
}

impl Replies {
    fn of(calls: &[Arc<Call>]) -> Self {
        match calls {
            [] => Self::NoCall,
            _ if calls.iter().all(|call| call.inherited) => Self::Recorded,
            _ => Self::Live,
        }
    }
}

/// Why a replay is not going any further.
#[derive(Clone, Debug)]
pub enum Stop {
    Arrived,
    /// The run has no further step.
    Finished,
    Breakpoint(String),
    Diverged(Box<Divergence>),
    Suspended(Suspension),
    /// The user's code has failed, with this traceback.
    Raised(String),
}
