//! Lets each kind of loop work on a state of its own type, where the engine has only JSON.

use anyhow::{Context as _, Result, anyhow};
use futures::future::LocalBoxFuture;
use json_patch::Patch;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::engine::{Context, Done, Halt, Loop};
use crate::run::{Labels, Outcome, Round};
use crate::store::RoundRecord;

/// A [`Loop`] with a typed state. That trait says what each item is for.
pub trait LoopKind: Sync + 'static {
    type State: Default + Serialize + DeserializeOwned;
    const REVISION: u32;
    const STEPS: &[&str];

    fn labels() -> Labels;
    async fn step(state: &mut Self::State, cx: &Context<'_>) -> Result<Done, Halt>;
    /// Runs the step on the state as JSON. A loop whose state is large may read less of it.
    async fn changes(state: &Value, cx: &Context<'_>) -> Result<(Patch, Done), Halt> {
        changes_by(state, async |state| Self::step(state, cx).await).await
    }
    fn outcome(state: &Self::State) -> Outcome;
    fn results(state: Self::State) -> Vec<(&'static str, String)>;
    fn view(state: Self::State, record: &RoundRecord) -> Round;
}

impl<K: LoopKind> Loop for K {
    fn revision(&self) -> u32 {
        K::REVISION
    }

    fn steps(&self) -> &'static [&'static str] {
        K::STEPS
    }

    fn labels(&self) -> Labels {
        K::labels()
    }

    fn first_state(&self) -> Result<Value> {
        Ok(serde_json::to_value(K::State::default())?)
    }

    fn step<'a>(
        &self,
        state: &'a Value,
        cx: &'a Context,
    ) -> LocalBoxFuture<'a, Result<(Patch, Done), Halt>> {
        Box::pin(K::changes(state, cx))
    }

    fn outcome(&self, state: &Value) -> Result<Outcome> {
        Ok(K::outcome(&typed(state)?))
    }

    fn results(&self, state: &Value) -> Vec<(&'static str, String)> {
        typed(state).map(K::results).unwrap_or_default()
    }

    fn view(&self, record: &RoundRecord) -> Result<Round> {
        let mut round = K::view(typed(&record.state)?, record);
        round.number = record.number;
        Ok(round)
    }
}

/// Runs `step` on `before` in its typed form, and says what that has changed.
pub async fn changes_by<State: Serialize + DeserializeOwned>(
    before: &Value,
    step: impl AsyncFnOnce(&mut State) -> Result<Done, Halt>,
) -> Result<(Patch, Done), Halt> {
    let mut state = typed(before)?;
    let done = step(&mut state).await?;
    let after = serde_json::to_value(state)?;
    Ok((json_patch::diff(before, &after), done))
}

fn typed<State: DeserializeOwned>(state: &Value) -> Result<State> {
    serde_path_to_error::deserialize(state).context("its state is not that of its kind of loop")
}

pub fn no_such_step(kind: &str, step: &str) -> Halt {
    anyhow!("the {kind} loop has no step `{step}`").into()
}
