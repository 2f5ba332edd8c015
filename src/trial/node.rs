//! Runs the node of the user's code that evaluates a round.

use std::cell::RefCell;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::engine::Controls;
use crate::record::proxy::Proxy;
use crate::record::{Answers, CallSink, Halt, Relay};
use crate::replay::{Divergence, PROTOCOL, Question, Stepper};
use crate::run::{Round, Run, Step};
use crate::store::SeenCall;

/// The state after the node that evaluates; or, unless `is_live`, the first call that it makes.
pub(super) async fn run_node(
    stepper: &Stepper,
    run: &Run,
    round: &Round,
    is_live: bool,
    calls: &mut Vec<SeenCall>,
) -> Result<Result<Value, Box<Divergence>>> {
    let steps = run.round(round.number).map_or(&[][..], |own| &own.steps);
    let is_it = |step: &Step| {
        stepper
            .node
            .as_ref()
            .map_or(step.name != Step::WHOLE_ROUND, |name| *name == step.name)
    };
    let at = steps.iter().rposition(is_it).filter(|at| *at > 0);
    let node = stepper
        .node
        .as_deref()
        .or(at.map(|at| steps[at].name.as_str()));
    ensure!(
        node.is_some() || !stepper.command.is_graph(),
        "name the node that evaluates, as in --node evaluate"
    );
    let state = at
        .map_or(steps.last(), |at| steps.get(at - 1))
        .and_then(|step| Some(step.state.as_ref()?.value()))
        .unwrap_or_default();

    let controls = Controls::default();
    let relay = Relay::new(
        &stepper.servers,
        Answers::default(),
        is_live,
        Default::default(),
        &controls,
    )?;
    let (mut proxy, mut process) = (Proxy::listen().await?, stepper.command.process());
    relay.redirect(&mut process, &proxy);
    let question = Question {
        protocol: PROTOCOL,
        round: round.number,
        node,
        after: None,
        next: &[],
        state: &state,
    };
    let collector = Collector::default();
    let answer = relay
        .serve(
            &mut proxy,
            &collector,
            stepper.command.ask(process, &question, &run.path),
        )
        .await;
    calls.extend(collector.0.into_inner());
    let hide = |text: &str| anyhow!(relay.secrets.borrow().hide(text));
    match answer {
        Ok(answer) if answer.error.is_some() => Err(hide(&answer.error.unwrap_or_default())),
        Ok(answer) => Ok(Ok(answer.applied_to(&state))),
        Err(Halt::Diverged(first)) => Ok(Err(first)),
        Err(Halt::Suspended(why)) => bail!("{}", why.message),
        Err(Halt::Error(error)) => Err(hide(&format!("{error:#}"))),
    }
}

#[derive(Default)]
struct Collector(RefCell<Vec<SeenCall>>);

impl CallSink for Collector {
    fn call(&self, call: SeenCall) -> Result<()> {
        self.0.borrow_mut().push(call);
        Ok(())
    }
}
