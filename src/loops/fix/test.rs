//! `test` and `retest`: the user's command before any patch, and after each.

use serde_json::json;

use super::evasion::Additions;
use super::results::TestResults;
use super::state::{Changes, State};
use crate::engine::{self, Context, Done, Halt};
use crate::loops::needed;
use crate::services::{Command, Copied};
use crate::text::format::some_of;

pub async fn before(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    if let Some(results) = &state.results {
        return Ok(Done::skipped(format!("as before: {}", results.summary())));
    }
    state.tree = needed(cx.lane().tree(&cx.settings.fix.exclude).await?)?;
    if !state.tree.withheld.is_empty() {
        let names = some_of(state.tree.withheld.iter());
        cx.warn(format!(
            "not shown to the model, for the credentials in them: {names}"
        ));
    }
    let results = run(state, &state.changes, cx).await?;
    let done = Done::ok(results.summary());
    keep(state, results, cx.round);
    if state.is_green() {
        cx.warn(
            "there is nothing to patch, as the tests pass already; if some should fail, see that \
             fix.test runs them",
        );
    }
    Ok(done)
}

pub async fn after(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let Some(trial) = state.trial.take() else {
        return Ok(Done::skipped("no patch"));
    };
    let results = run(state, &trial, cx).await?;
    if matches!(&state.results, Some(kept) if results.is_worse_than(kept)) {
        let note = format!("rolled back: {}", results.summary());
        state.conclude(&format!("{note}\n{}", results.output), false);
        return Ok(Done::ok(note));
    }
    let note = format!("kept: {}", results.summary());
    state.conclude(&note, true);
    state.changes = trial;
    keep(state, results, cx.round);
    Ok(Done::ok(note))
}

async fn run(state: &State, changes: &Changes, cx: &Context<'_>) -> Result<TestResults, Halt> {
    let fix = &cx.settings.fix;
    let copy = Copied {
        digest: engine::hash(&json!([state.tree.digest, changes])),
        exclude: fix.exclude.clone(),
        changes: changes.clone(),
        collect: fix.junit.clone(),
    };
    let mut command = Command::new(fix.test.clone(), fix.timeout);
    command.copy = Some(copy);
    let ran = needed(cx.lane().command(&fix.test.to_string(), &command).await?)?;
    let (results, unusable) =
        TestResults::of(&ran, state.results.as_ref(), &Additions::of(changes));
    if let Some((file, why)) = fix.junit.as_ref().zip(unusable) {
        cx.warn(format!("no tests could be counted from {file}, as {why}"));
    }
    Ok(results)
}

fn keep(state: &mut State, results: TestResults, round: u32) {
    let failures = results.failures.iter();
    let found = failures.map(|(name, message)| ("test", name.as_str(), message.clone()));
    state.gaps.renew(round, found);
    state.results = Some(results);
}
