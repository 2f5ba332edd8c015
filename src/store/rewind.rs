//! Any earlier moment of a history, and a history as events again.

use anyhow::Result;

use super::{Event, History, RoundRecord};

/// The moment just before a step, which is counted from 0 within its round.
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

    /// The position of the step that comes next.
    pub fn position(&self) -> Position {
        let (round, step) = (self.next_round(), self.unfinished_steps().len());
        Position { round, step }
    }

    /// The position of the step that was finished last.
    pub fn last_step(&self) -> Option<Position> {
        let last = self.rounds.iter().rfind(|round| !round.steps.is_empty())?;
        let (round, step) = (last.number, last.steps.len() - 1);
        Some(Position { round, step })
    }

    /// The history as it was when the step at `position` was about to begin: amended, and with none
    /// of that step's calls.
    pub fn before(&self, position: Position) -> Result<Self> {
        let position = position.min(self.position());
        let whole = (self.rounds).partition_point(|round| round.number < position.round);
        let mut past = self.clone();
        past.rounds.truncate(whole);
        let previous = past.rounds.last().map(|round| &round.settings);
        past.settings = previous.unwrap_or(&self.start_settings).clone();
        past.suspension = None;
        past.is_resumed = false;
        if let Some(round) = self.rounds.get(whole) {
            for event in round.events_before(position.step) {
                past.apply(event)?;
            }
        }
        Ok(past)
    }

    /// Goes to `position` in `later`, a history that goes on from this one. The result is that of
    /// [`Self::before`], but the next step of a round costs no more than that step.
    pub fn advance(&mut self, later: &Self, position: Position) -> Result<()> {
        let Position { round, step } = self.position();
        let is_next = (position.round, position.step) == (round, step + 1);
        match later.rounds.iter().rfind(|it| it.number == round) {
            Some(round) if is_next => (round.events_of(step)).try_for_each(|it| self.apply(it)),
            _ => later.before(position).map(|past| *self = past),
        }
    }

    /// A journal that folds into this history, but for its spare calls and suspensions.
    pub fn events(&self) -> Vec<Event> {
        let rest = self.rounds.iter().flat_map(RoundRecord::events);
        [self.first_event()].into_iter().chain(rest).collect()
    }

    pub(super) fn first_event(&self) -> Event {
        Event::Run {
            header: self.header.clone(),
            settings: self.start_settings.clone(),
            state: self.start.clone(),
            earlier: self.earlier.clone(),
        }
    }

    /// The events of the next round that the snapshot `saved` has, and this history has lost.
    ///
    /// `None` unless the snapshot is of this run and goes on from this very point.
    pub(super) fn lost_from(&self, saved: &Self) -> Option<Vec<Event>> {
        let round = (saved.rounds.first()).filter(|_| saved.header == self.header)?;
        let mut lost = round.events();
        if let Some(kept) = self.unfinished() {
            lost.retain(|event| match event {
                Event::Changed(amendment) => !kept.amendments.contains(amendment),
                Event::Call(call) => !kept.calls.contains(call),
                Event::Step(step) => !kept.steps.contains(step),
                _ => true,
            });
        }
        let mut mended = self.clone();
        for event in &lost {
            mended.apply(event.clone()).ok()?;
        }
        // The round was finished, so whatever suspended it was lifted.
        if self.suspension.is_some() {
            let next = round.steps.get(self.position().step);
            let step = next.map_or(String::new(), |next| next.step.clone());
            let round = round.number;
            lost.insert(0, Event::Resumed { round, step });
        }
        let last = mended.rounds.last()?;
        (last.steps == round.steps && last.state == round.state).then_some(lost)
    }
}

impl RoundRecord {
    fn events(&self) -> Vec<Event> {
        self.events_before(self.steps.len())
    }

    /// The events of the first `count` steps, and the amendments to the next.
    fn events_before(&self, count: usize) -> Vec<Event> {
        let steps = (0..count.min(self.steps.len())).flat_map(|index| self.events_of(index));
        self.amendments_to(0).chain(steps).collect()
    }

    /// The calls and the record of the step at `index`, and the amendments to the next.
    fn events_of(&self, index: usize) -> impl Iterator<Item = Event> {
        let own = self.steps.get(index).into_iter().flat_map(|step| {
            let calls = self.calls_of(&step.step).cloned().map(Event::Call);
            calls.chain([Event::Step(step.clone())])
        });
        own.chain(self.amendments_to(index + 1))
    }

    fn amendments_to(&self, index: usize) -> impl Iterator<Item = Event> {
        let index_of = |step: &str| self.steps.iter().take_while(|it| it.step != step).count();
        let all = self.amendments.iter();
        let due = all.filter(move |amendment| index_of(&amendment.step) == index);
        due.cloned().map(Event::Changed)
    }
}
