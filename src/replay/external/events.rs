//! An external run's steps as the events of a fork's journal.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use crate::replay::timeline::Moment;
use crate::run::{Call, ChosenBy, Place, Run, State, StepKind, StepStatus};
use crate::store::{Cause, Ending, Event, Header, Program, StateFacts};

/// A journal that holds all of `run`.
pub fn events_of(run: &Run) -> Vec<Event> {
    let moments = Moment::all_of(run);
    journal(
        run,
        Program::default(),
        run.start.as_ref(),
        moments.iter(),
        |state| state,
    )
}

/// A journal that goes from `start` through `moments`, and is read as `run` is.
pub(super) fn journal<'a>(
    run: &Run,
    program: Program,
    start: Option<&State>,
    moments: impl Iterator<Item = &'a Moment>,
    hide_secrets: impl Fn(Arc<Value>) -> Arc<Value>,
) -> Vec<Event> {
    let chosen = run.fields.iter().filter(|field| field.by != ChosenBy::Name);
    let program = Program {
        map: chosen
            .map(|field| format!("{}={}", field.role.name(), field.choice))
            .collect(),
        is_stepped: true,
        goal: Some(run.goal.clone()),
        ..program
    };
    let header = Header::new(0);
    let mut events = vec![Event::Program { header, program }];
    let mut before = Arc::default();
    if let Some(start) = start {
        let facts = facts(
            run.rounds.first().map(|first| first.number),
            Cause::Input,
            false,
        );
        before = hide_secrets(start.value());
        events.push(Event::state(facts, &Value::Null, &before));
    }
    for moment in moments {
        let state = hide_secrets(moment.step.state.clone().unwrap_or_default().value());
        events.extend(moment.step.calls.iter().map(|made| call(made)));
        events.extend(result(moment, &before, &state));
        before = state;
    }
    events
}

pub(super) fn call(call: &Call) -> Event {
    Event::Call(Arc::new(Call {
        place: Place::default(),
        ..call.whole()
    }))
}

/// The state that `moment` leads to, and the end of the run if it is that.
pub(super) fn result(
    moment: &Moment,
    before: &Value,
    after: &Value,
) -> impl Iterator<Item = Event> + use<> {
    let step = &moment.step;
    let cause = match step.kind {
        _ if step.status == Some(StepStatus::Failed) => Cause::Failure(step.note.clone()),
        StepKind::Edit => Cause::Edit,
        StepKind::Unsaved => Cause::Unsaved,
        StepKind::Named | StepKind::WholeRound => Cause::Step,
    };
    let facts = StateFacts {
        node: matches!(step.kind, StepKind::Named | StepKind::Edit).then(|| step.name.clone()),
        ..facts(Some(moment.position.round), cause, moment.closes_round())
    };
    let has_ended = moment.next.as_ref().is_some_and(Vec::is_empty);
    std::iter::once(Event::state(facts, before, after))
        .chain(has_ended.then_some(Event::Ended(Ending::WELL)))
}

fn facts(round: Option<u32>, cause: Cause, closes_round: bool) -> StateFacts {
    StateFacts {
        at: Timestamp::now(),
        cause,
        round,
        closes_round: Some(closes_round),
        ..StateFacts::default()
    }
}
