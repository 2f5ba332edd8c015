//! The steps behind and ahead of the cursor, and the fork that saves them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Going, Replies};
use crate::launch::trust;
use crate::run::{Call, Divergence, Parent, Run, State, Step, StepKind};
use crate::sources::Followed;
use crate::store::{self, Event, Journal, Position, RunFolder};

/// A step or an edit.
#[derive(Clone, Default)]
pub(super) struct Moment {
    pub position: Position,
    /// Where the cursor stands after it.
    pub after: Position,
    pub step: Step,
    /// What an edit changed, in words.
    pub edits: Vec<String>,
    /// Absent unless the step was run here.
    pub replies: Option<Replies>,
    /// The nodes that the user's code has said come next.
    pub next: Option<Vec<String>>,
}

impl Moment {
    pub fn new(position: Position, step: Step, closes_round: bool) -> Self {
        let after = match closes_round {
            true => Position::start_of(position.round + 1),
            false => Position {
                step: position.step + 1,
                ..position
            },
        };
        Self {
            position,
            after,
            step,
            ..Self::default()
        }
    }

    /// A step that has just been run.
    pub fn run(position: Position, step: Step, closes_round: bool) -> Self {
        let replies = Some(Replies::of(&step.calls));
        Self {
            replies,
            ..Self::new(position, step, closes_round)
        }
    }

    pub fn edit(position: Position, edits: Vec<String>, state: Option<State>) -> Self {
        let step = Step {
            name: "edit".to_owned(),
            kind: StepKind::Edit,
            note: edits.join("; "),
            state,
            ..Step::default()
        };
        Self {
            edits,
            ..Self::new(position, step, false)
        }
    }

    /// The finished steps of `run`.
    pub fn all_of(run: &Run) -> Vec<Self> {
        let mut moments = Vec::new();
        for round in &run.rounds {
            for (at, step) in round
                .steps
                .iter()
                .enumerate()
                .filter(|(_, step)| step.status.is_some())
            {
                let position = Position {
                    round: round.number,
                    step: at,
                };
                let closes_round = round.is_finished && at + 1 == round.steps.len();
                moments.push(Self::new(position, step.clone(), closes_round));
            }
        }
        moments
    }

    pub fn closes_round(&self) -> bool {
        self.after.round > self.position.round
    }

    pub fn is_edit(&self) -> bool {
        self.step.kind == StepKind::Edit
    }

    /// A built-in run's edit is part of the step that follows it.
    pub fn has_own_position(&self) -> bool {
        self.after != self.position
    }
}

pub(super) struct Timeline {
    /// The run that was opened, or the latest fork of it.
    pub recording: Followed,
    pub recorded: Vec<Moment>,
    /// How many of `recorded` are behind the cursor.
    pub taken: usize,
    /// What has been done since the cursor left the recording.
    pub unsaved: Vec<Moment>,
    /// The folder of `recording`, if this replay has made it.
    pub fork: Option<RunFolder>,
    /// Open only while steps run, so that an idle fork does not pass for a running one.
    pub journal: Option<Journal>,
    /// Where forks go.
    pub out: PathBuf,
}

impl Timeline {
    pub fn past(&self) -> impl DoubleEndedIterator<Item = &Moment> + Clone {
        self.recorded[..self.taken].iter().chain(&self.unsaved)
    }

    pub fn last(&self) -> Option<&Moment> {
        self.past().next_back()
    }

    /// The recorded step that comes next, while the cursor has not left the recording.
    pub fn ahead(&self) -> Option<&Moment> {
        self.recorded
            .get(self.taken)
            .filter(|_| self.unsaved.is_empty())
    }

    pub fn start(&self) -> Position {
        let first = self.recorded.first().map(|first| first.position);
        first.unwrap_or(Position::start_of(
            self.recording.run().earlier.len() as u32 + 1,
        ))
    }

    pub fn position(&self) -> Position {
        (self.ahead().map(|next| next.position))
            .or(self.last().map(|last| last.after))
            .unwrap_or(self.start())
    }

    /// The last call with a prompt in the round that a step without calls has just closed.
    pub fn last_prompt_of_round(&self) -> Option<Arc<Call>> {
        let last =
            (self.last()).filter(|last| last.closes_round() && last.step.calls.is_empty())?;
        let round = (self.past().rev()).take_while(|it| it.position.round == last.position.round);
        let mut calls = round.flat_map(|moment| moment.step.calls.iter().rev());
        calls
            .find(|call| !call.exchange().prompt.is_empty())
            .cloned()
    }

    pub fn edits(&self) -> Vec<String> {
        self.unsaved
            .iter()
            .flat_map(|moment| moment.edits.clone())
            .collect()
    }

    /// Goes to just before `position`, or as near as the recording reaches.
    pub fn seek(&mut self, position: Position) {
        let left_at = self.unsaved.first().map(|first| first.position);
        if left_at.is_some_and(|left_at| left_at < position && position <= self.position()) {
            self.unsaved.retain(|moment| moment.after <= position);
        } else {
            self.unsaved.clear();
            self.taken = self
                .recorded
                .partition_point(|moment| moment.position < position);
        }
    }

    /// Takes back the last step and the edits since; only the edits, if nothing else is unsaved.
    pub fn back(&mut self) {
        match self.unsaved.iter().rposition(|moment| !moment.is_edit()) {
            Some(last_step) => self.unsaved.truncate(last_step),
            None if self.unsaved.is_empty() => self.taken = self.taken.saturating_sub(1),
            None => self.unsaved.clear(),
        }
    }

    fn is_at_end_of_fork(&self) -> bool {
        self.fork.is_some() && self.unsaved.is_empty() && self.ahead().is_none()
    }

    /// Whether a step that cost nothing goes into a fork. `differs` is how its result compares
    /// with the recorded one, which stops a replay that may not go live.
    pub fn must_save(
        &self,
        going: &Going,
        differs: Option<Divergence>,
    ) -> Result<bool, Box<Divergence>> {
        match differs {
            Some(divergence) if !going.is_live() || divergence.offer.is_empty() => {
                Err(divergence.into())
            }
            Some(_) => Ok(true),
            None => Ok(self.is_at_end_of_fork() || (going.keeps_edits && !self.edits().is_empty())),
        }
    }

    /// Moves the cursor past a step that has just been run, which may be the one that was recorded.
    pub fn push(&mut self, mut moment: Moment, is_as_recorded: bool) {
        if self.journal.is_some() {
            self.recording.refresh();
            self.recorded.push(moment);
        } else if let Some(recorded) = self.recorded.get_mut(self.taken).filter(|_| is_as_recorded)
        {
            moment.step.calls = std::mem::take(&mut recorded.step.calls);
            *recorded = Moment {
                after: recorded.after,
                ..moment
            };
        } else {
            return self.unsaved.push(moment);
        }
        self.taken += 1;
    }

    /// Opens this replay's fork if the cursor is at its end, and else calls `make` for a new one.
    pub fn open_fork(&mut self, make: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let Some(folder) = self.fork.as_ref().filter(|_| self.is_at_end_of_fork()) else {
            return make(self);
        };
        if self.journal.is_none() {
            let (journal, _) = Journal::reopen(folder)?;
            self.recording.refresh();
            ensure!(
                Moment::all_of(self.recording.run()).len() <= self.recorded.len(),
                "another process has gone on with {}; open it again",
                folder.path().display()
            );
            self.journal = Some(journal);
        }
        Ok(())
    }

    /// Saves `past` as a fork, which is the recording from here on. `step` comes next, and `cause`
    /// is why the replay leaves the recording, if no edit is.
    pub fn new_fork(&mut self, past: Vec<Event>, step: &str, cause: Option<String>) -> Result<()> {
        let first_step = self.unsaved.iter().find(|moment| !moment.is_edit());
        let step = first_step.map_or(step, |moment| &moment.step.name);
        let round = self
            .unsaved
            .first()
            .map_or(self.position(), |first| first.position)
            .round;
        let mut changes = self.edits();
        changes.extend(cause.filter(|_| changes.is_empty()));
        let run = self.recording.run();
        let (journal, id) = store::fork(
            &self.out,
            &run.goal,
            Parent::of_fork(&run.id, round, step, changes),
            past,
        )?;
        trust::pass_on_folder(&run.id, &id);

        self.recording = Followed::folder(journal.folder())?;
        self.recorded.truncate(self.taken);
        self.recorded
            .extend(self.unsaved.drain(..).filter(Moment::has_own_position));
        self.taken = self.recorded.len();
        self.fork = Some(journal.folder().clone());
        self.journal = Some(journal);
        Ok(())
    }
}
