//! Any earlier moment of a history, and a history as events again.

use anyhow::Result;

use super::{Event, History, RoundRecord};

/// Just before a step, which is counted from 0 within its round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub round: u32,
    pub step: usize,
}

impl Position {
    pub fn start_of(round: u32) -> Self {
        Self { round, step: 0 }
    }
}

impl History {
    pub fn first_position(&self) -> Position {
        Position::start_of(self.earlier.len() as u32 + 1)
    }

    /// Before the step that comes next.
    pub fn position(&self) -> Position {
        Position {
            round: self.next_round(),
            step: self.unfinished().map_or(0, |round| round.steps.len()),
        }
    }

    /// Before the step that was finished last.
    pub fn last_step(&self) -> Option<Position> {
        let last = |round: &RoundRecord| {
            Some(Position {
                round: round.number,
                step: round.steps.len().checked_sub(1)?,
            })
        };
        self.rounds.iter().rev().find_map(last)
    }

    /// As it was when the step at `position` was about to begin: amended, and with none of its
    /// calls.
    pub fn before(&self, position: Position) -> Result<Self> {
        let position = position.min(self.position());
        let (whole, rest) = self.rounds.split_at(
            self.rounds
                .partition_point(|round| round.number < position.round),
        );
        let settings = whole
            .last()
            .map_or(&self.start_settings, |round| &round.settings)
            .clone();
        let mut past = Self {
            settings,
            rounds: whole.to_vec(),
            suspension: None,
            is_resumed: false,
            ..self.clone()
        };
        if let Some(round) = rest.first() {
            round
                .events_before(position.step)
                .into_iter()
                .try_for_each(|event| past.apply(event))?;
        }
        Ok(past)
    }

    /// A journal that folds into this history, but for its spare calls and suspensions.
    pub fn events(&self) -> Vec<Event> {
        let first = self.first_event();
        let rest = self
            .rounds
            .iter()
            .flat_map(|round| round.events_before(round.steps.len()));
        [first].into_iter().chain(rest).collect()
    }

    pub(super) fn first_event(&self) -> Event {
        Event::Run {
            header: self.header.clone(),
            settings: self.start_settings.clone(),
            state: self.start.clone(),
            earlier: self.earlier.clone(),
        }
    }

    /// What the snapshot `saved` has of the next round, and this history has lost.
    ///
    /// Nothing, unless it is of this run and goes on from this very point.
    pub(super) fn lost_from(&self, saved: &Self) -> Vec<Event> {
        let Some(round) = saved.rounds.first() else {
            return Vec::new();
        };
        let is_kept = |event: &Event| {
            self.unfinished().is_some_and(|own| match event {
                Event::Changed(amendment) => own.amendments.contains(amendment),
                Event::Call(call) => own.calls.contains(call),
                Event::Step(step) => own.steps.contains(step),
                _ => false,
            })
        };
        let mut lost = round.events_before(round.steps.len());
        lost.retain(|event| !is_kept(event));

        let mut whole = self.clone();
        let fits = saved.header == self.header
            && lost.iter().all(|event| whole.apply(event.clone()).is_ok())
            && (whole.rounds.last())
                .is_some_and(|own| own.steps == round.steps && own.state == round.state);
        if !fits {
            return Vec::new();
        }
        // The round was finished, so whatever suspended it was lifted.
        let resumed = self.suspension.as_ref().map(|_| Event::Resumed {
            round: round.number,
            step: (round.steps.get(self.position().step))
                .map_or(String::new(), |step| step.step.clone()),
        });
        resumed.into_iter().chain(lost).collect()
    }
}

impl RoundRecord {
    /// Those of the first `count` steps, and the amendments to the next.
    fn events_before(&self, count: usize) -> Vec<Event> {
        let index_of = |name: &str| {
            self.steps
                .iter()
                .position(|step| step.step == name)
                .unwrap_or(self.steps.len())
        };
        let amendments = |index| {
            let own = self
                .amendments
                .iter()
                .filter(move |amendment| index_of(&amendment.step) == index);
            own.cloned().map(Event::Changed)
        };
        let mut events = Vec::new();
        for (index, step) in self.steps.iter().enumerate().take(count) {
            events.extend(amendments(index));
            events.extend(
                self.calls
                    .iter()
                    .filter(|call| call.place.step == step.step)
                    .cloned()
                    .map(Event::Call),
            );
            events.push(Event::Step(step.clone()));
        }
        events.extend(amendments(count));
        events
    }
}
