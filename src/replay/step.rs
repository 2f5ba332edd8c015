//! One step of a replay: tried against the tape first, which costs nothing and writes nothing.

use std::cell::RefCell;
use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::{Result, bail};

use super::{Branch, Consent, Replay, Source, Stepped, Stop};
use crate::engine::{Controls, Engine, Halt, Live, Miss, Recorder, Taken, Tape};
use crate::launch::trust;
use crate::services::Services;

/// What is kept from one step to the next while a fork is being written.
#[derive(Default)]
pub(super) struct Writing {
    recorder: Option<RefCell<Recorder>>,
    services: Option<Services>,
}

/// Where the cursor stands, which decides what becomes of the next step.
#[derive(Clone, Copy, PartialEq)]
enum Ground {
    /// The recording has the step, and nothing has been edited.
    Recorded,
    /// Edited, or past the end of another's run.
    Loose,
    /// At the end of a fork that this replay has made.
    OwnEnd,
}

impl Replay {
    fn ground(&self) -> Ground {
        match (&self.branch, &self.own) {
            (Some(_), _) => Ground::Loose,
            _ if self.past.position() < self.recording.position() => Ground::Recorded,
            (None, Some(_)) => Ground::OwnEnd,
            (None, None) => Ground::Loose,
        }
    }

    pub(super) async fn step(
        &mut self,
        consent: Consent<'_>,
        keep: bool,
        controls: &Controls,
        writing: &mut Writing,
    ) -> Result<ControlFlow<Stop, Stepped>> {
        let (here, before, ground) = (
            self.past.position(),
            self.past.state().clone(),
            self.ground(),
        );
        let is_live = !matches!(consent, Consent::Nobody);
        let tape = if is_live && ground != Ground::Recorded {
            self.tape.without_refusals()
        } else {
            self.tape.clone()
        };
        let trial = RefCell::new(Recorder::in_memory(self.kind, self.past.clone()));
        let tried = Engine::new(&trial, None, &tape, &Controls::default())
            .step()
            .await;
        if let Some(divergence) = (ground == Ground::Recorded)
            .then(|| self.compare(here, &tried))
            .flatten()
        {
            return Ok(Break(Stop::Diverged(Box::new(divergence))));
        }

        let is_edited = self
            .branch
            .as_ref()
            .is_some_and(|branch| !branch.edits.is_empty());
        let must_write = match &tried {
            Ok(_) => ground == Ground::OwnEnd || (keep && is_edited),
            Err(Halt::Unrecorded(_) | Halt::Suspend(_)) => is_live,
            Err(Halt::Error(_)) => false,
        };
        let taken = match tried {
            Err(Halt::Unrecorded(misses)) if must_write => {
                self.connect(consent, &misses, controls, writing)?;
                self.write(&tape, controls, writing).await?
            }
            _ if must_write => self.write(&tape, controls, writing).await?,
            Ok(taken) if ground == Ground::Recorded => {
                self.seek(trial.borrow().history().position())?;
                Ok(taken)
            }
            Ok(taken) => {
                self.branch.get_or_insert(Branch::at(here));
                self.past = trial.borrow().history().clone();
                Ok(taken)
            }
            halt => halt,
        };

        let (record, calls) = match taken {
            Ok(taken) => taken,
            Err(Halt::Unrecorded(misses)) => {
                return Ok(Break(Stop::Diverged(Box::new(self.missing(misses)))));
            }
            Err(Halt::Suspend(suspension)) => return Ok(Break(Stop::Suspended(suspension))),
            Err(Halt::Error(error)) => return Err(error),
        };
        let source = Source::of(&calls);
        self.sources.insert(here, source);
        let tokens_spent = calls.iter().map(|call| call.spent().tokens()).sum();
        Ok(Continue(Stepped {
            record,
            source,
            tokens_spent,
            states: [before, self.past.state().clone()],
        }))
    }

    /// Takes the step again, into this replay's fork or a new one.
    async fn write(
        &mut self,
        tape: &Tape,
        controls: &Controls,
        writing: &mut Writing,
    ) -> Result<Result<Taken, Halt>> {
        let recorder = match &mut writing.recorder {
            Some(recorder) => recorder,
            none if self.ground() == Ground::OwnEnd => none.insert(RefCell::new(self.reopen()?)),
            none => none.insert(RefCell::new(self.create_fork(true)?)),
        };
        let taken = Engine::new(recorder, writing.services.as_ref(), tape, controls)
            .step()
            .await;
        self.tape.extend(taken.iter().flat_map(|(_, calls)| calls));
        self.recording = recorder.borrow().history().clone();
        self.seek(self.recording.position())?;
        Ok(taken)
    }

    /// Fails before anything is written if a call of this step may not go out.
    fn connect(
        &self,
        consent: Consent,
        misses: &[Miss],
        controls: &Controls,
        writing: &mut Writing,
    ) -> Result<()> {
        let (run, settings) = (&self.recording.header.id, &self.past.settings);
        let is_first = writing.services.is_none();
        let services = match (&mut writing.services, consent) {
            (Some(services), _) => services,
            (none, Consent::Flags(layers)) => {
                none.insert(trust::named_services(run, settings, layers)?)
            }
            (none, Consent::Screen) => none.insert(trust::confirmed_services(run, settings)?),
            (None, Consent::Nobody) => bail!("no call may go out"),
        };
        misses
            .iter()
            .filter_map(|miss| miss.service)
            .try_for_each(|service| services.require(service))?;
        if is_first {
            controls.tell(Live::Announced(self.offer(misses)));
        }
        Ok(())
    }
}
