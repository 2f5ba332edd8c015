//! Lets each kind of loop work on a state of its own type, where the engine has only JSON.

use anyhow::{Context as _, Result, anyhow};
use futures::future::LocalBoxFuture;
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
    ) -> LocalBoxFuture<'a, Result<(Value, Done), Halt>> {
        Box::pin(async move {
            let mut state = typed(state)?;
            let done = K::step(&mut state, cx).await?;
            Ok((serde_json::to_value(state)?, done))
        })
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

fn typed<State: DeserializeOwned>(state: &Value) -> Result<State> {
    serde_path_to_error::deserialize(state).context("its state is not that of its kind of loop")
}

pub fn no_such_step(kind: &str, step: &str) -> Halt {
    anyhow!("the {kind} loop has no step `{step}`").into()
}
