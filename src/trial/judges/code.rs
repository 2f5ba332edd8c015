//! Judges with the node of the user's code that evaluates a round.

use anyhow::{Result, bail, ensure};
use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::{About, Judge, Judged, verdict_fields};
use crate::engine::{Controls, Halt};
use crate::infer::verdict_in;
use crate::record::{CallSink, RecordedCalls, Relay};
use crate::replay::{Question, Stepper};
use crate::run::{Call, Round, Run, Step, Usage};

pub struct UsersCode<'a> {
    pub stepper: &'a Stepper,
    /// The run with its secrets, as the code may see it.
    pub run: Run,
}

/// A relay that may not go live makes no call.
struct NoCalls;

impl CallSink for NoCalls {
    fn call(&self, _: Call) -> Result<()> {
        Ok(())
    }
}

impl Judge for UsersCode<'_> {
    fn about(&self) -> About {
        About {
            name: format!("your code ({})", self.stepper.name()),
            server: self.stepper.servers.usual(),
            unpriced: "; that is the first call of your code, which may make more",
            ..About::default()
        }
    }

    fn price<'a>(&'a self, round: &'a Round) -> LocalBoxFuture<'a, Result<Usage>> {
        Box::pin(async move {
            match self.run_node(&self.question(round)?, false, &NoCalls).await {
                Ok(_) => Ok(Usage::default()),
                Err(Halt::Unrecorded(misses)) => Ok(misses.iter().map(|miss| miss.most).sum()),
                Err(halt) => Err(halt.into_error()),
            }
        })
    }

    fn judge<'a>(
        &'a self,
        round: &'a Round,
        sink: &'a dyn CallSink,
    ) -> LocalBoxFuture<'a, Result<Judged>> {
        Box::pin(async move {
            let state = self.run_node(&self.question(round)?, true, sink).await;
            let fields = verdict_fields(&self.run, |name| !matches!(name, "reply" | "replies"));
            Ok(verdict_in(state.map_err(Halt::into_error)?, &fields))
        })
    }
}

impl UsersCode<'_> {
    /// Asks for the named node, or else the round's last, from the state before it.
    fn question(&self, round: &Round) -> Result<Question> {
        let (named, steps) = (
            self.stepper.node.as_deref(),
            self.run
                .round(round.number)
                .map_or(&[][..], |round| &round.steps),
        );
        let is_it = |step: &Step| {
            step.node()
                .is_some_and(|node| named.is_none_or(|named| named == node))
        };
        let at = steps.iter().rposition(is_it).filter(|at| *at > 0);
        let node = named.or(at.and_then(|at| steps[at].node()));
        ensure!(
            node.is_some() || !self.stepper.command.is_graph(),
            "name the node that evaluates, as in --node evaluate"
        );
        let Some(state) = at
            .map_or(steps.last(), |at| steps.get(at - 1))
            .and_then(|step| step.state.as_ref())
        else {
            bail!("no state was saved in round {}", round.number);
        };
        Ok(Question {
            node: node.map(String::from),
            ..Question::new(round.number, state.value())
        })
    }

    /// Returns the state after the node.
    async fn run_node(
        &self,
        question: &Question,
        is_live: bool,
        sink: &dyn CallSink,
    ) -> Result<Value, Halt> {
        let (recorded, controls) = (
            RecordedCalls::new(Vec::new(), &[], is_live),
            Controls::default(),
        );
        let relay = Relay::new(&self.stepper.servers, recorded, &[], &controls);
        let answer = self
            .stepper
            .ask(question, &relay, sink, &self.run.path)
            .await?;
        match &answer.error {
            Some(error) => Err(anyhow::anyhow!("{error}").into()),
            None => Ok(answer.applied_to(&question.state)),
        }
    }
}
