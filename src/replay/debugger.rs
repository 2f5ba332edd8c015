//! The same keys and flags for a run of ours and for another program's.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Consent, Edit, Playback, Replay, ReplayView, Stepped, Stepper, Stop, Until};
use crate::engine::Controls;
use crate::sources::Followed;
use crate::store::{Position, RunFolder};

pub enum Debugger {
    Ours(Box<Replay>),
    Theirs(Box<Playback>),
}

impl Debugger {
    /// With the cursor at the start. Forks go to `out`.
    pub fn new(followed: Followed, stepper: Option<Stepper>, out: PathBuf) -> Result<Self> {
        ensure!(
            stepper.is_none() || followed.source().is_some(),
            "{} is a run of loopscope's own loop, which needs no code of yours; leave out \
             --graph, --function and --step-command",
            followed.run().path.display()
        );
        Ok(match followed.source() {
            Some(_) => Self::Theirs(Box::new(Playback::new(followed, stepper, out))),
            None => Self::Ours(Box::new(Replay::new(&followed, out)?)),
        })
    }

    pub fn seek(&mut self, position: Position) -> Result<()> {
        match self {
            Self::Ours(replay) => replay.seek(position),
            Self::Theirs(playback) => playback.seek(position),
        }
    }

    pub fn back(&mut self) -> Result<()> {
        match self {
            Self::Ours(replay) => replay.back(),
            Self::Theirs(playback) => {
                playback.back();
                Ok(())
            }
        }
    }

    pub fn edit(&mut self, edit: Edit) -> Result<()> {
        match self {
            Self::Ours(replay) => replay.edit(edit),
            Self::Theirs(playback) => playback.edit(edit),
        }
    }

    pub fn fork(&mut self) -> Result<()> {
        match self {
            Self::Ours(replay) => replay.fork(),
            Self::Theirs(playback) => playback.fork(),
        }
    }

    pub fn fork_folder(&self) -> Option<&RunFolder> {
        match self {
            Self::Ours(replay) => replay.fork_folder(),
            Self::Theirs(playback) => playback.fork_folder(),
        }
    }

    pub fn breakpoint(&self, controls: &Controls) -> Option<Stop> {
        match self {
            Self::Ours(replay) => replay.breakpoint(controls),
            Self::Theirs(playback) => playback.breakpoint(controls),
        }
    }

    pub fn view(&self) -> Result<ReplayView> {
        match self {
            Self::Ours(replay) => replay.view(),
            Self::Theirs(playback) => Ok(playback.view()),
        }
    }

    /// Tells `on_step` of each step, with a way to get the view after it.
    pub async fn run(
        &mut self,
        until: Until,
        consent: Consent<'_>,
        keep: bool,
        controls: &Controls,
        mut on_step: impl FnMut(&dyn Fn() -> Result<ReplayView>, Stepped),
    ) -> Result<Stop> {
        match self {
            Self::Ours(replay) => {
                let tell = |replay: &Replay, stepped| on_step(&|| replay.view(), stepped);
                replay.run(until, consent, keep, controls, tell).await
            }
            Self::Theirs(playback) => {
                let tell = |own: &Playback, stepped| on_step(&|| Ok(own.view()), stepped);
                playback.run(until, consent, keep, controls, tell).await
            }
        }
    }
}
