//! A trace that loopscope exported, whose spans say outright where its rounds are.

use std::sync::Arc;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::nodes::standing;
use super::span::Span;
use super::tree::Tree;
use crate::infer::Mapping;
use crate::infer::trace::{Cause, Frame, Trace};
use crate::run::{Evaluation, FieldRole, Mark, Run, Standing, Step};
use crate::text::secrets::hide_secrets;

pub struct Export<'a> {
    tree: &'a Tree<'a>,
    /// The number of each round, and the index of its span.
    rounds: Vec<(u32, usize)>,
}

impl<'a> Export<'a> {
    pub fn of(tree: &'a Tree) -> Option<Self> {
        let round = |at: usize| {
            Some((
                tree.spans[at].number(&["loopscope.round.number"])? as u32,
                at,
            ))
        };
        let rounds = tree.all().filter_map(round).sorted().collect_vec();
        (!rounds.is_empty()).then_some(Self { tree, rounds })
    }

    fn of_run(&self, name: &str) -> Option<&'a Value> {
        self.tree.root()?.get(&format!("loopscope.run.{name}"))
    }

    pub fn trace(&self, key: &str) -> Trace {
        let mut trace = Trace::new(key, Vec::new());
        for &(number, at) in &self.rounds {
            let round = self.tree.spans[at];
            let opening = json!({ "goal": self.of_run("goal"), "round": number });
            let place = |step: &usize| {
                self.tree.spans[*step]
                    .get("loopscope.step.number")?
                    .as_u64()
            };
            let steps = self.tree.children(at).sorted_by_key(place);
            let mut frames = steps.map(|step| self.frame(step, &opening)).collect_vec();
            let last = frames.pop().unwrap_or_default();
            frames.push(Frame {
                state: self.state(round, opening).into(),
                closes_round: Some(round.get("loopscope.round.unfinished").is_none()),
                ..last
            });
            trace.frames.extend(frames);
        }
        trace.standing = match self.tree.root() {
            Some(root) if root.error.is_some() => standing(root),
            _ if self.of_run("status").is_some_and(|it| it == "finished") => Standing::Ended,
            _ => Standing::Unknown,
        };
        trace
    }

    fn frame(&self, at: usize, state: &Value) -> Frame {
        let step = self.tree.spans[at];
        Frame {
            cause: match step.error {
                Some(_) => Cause::Failure(step.complaint().unwrap_or_default()),
                None => Cause::Step,
            },
            node: Some(step.name.clone()).filter(|name| name != Step::UNNAMED),
            at: Some(step.end),
            calls: self.tree.calls(self.tree.within(at)),
            closes_round: Some(false),
            ..Frame::of(state.clone())
        }
    }

    fn state(&self, round: &Span, mut state: Value) -> Value {
        let attribute = |name| format!("loopscope.round.{name}");
        for name in ["score", "report", "tokens"] {
            state[name] = json!(round.get(&attribute(name)));
        }
        if self.of_run("pass_fail").is_some() {
            state["score"] = json!(state["score"].as_f64().map(|score| score > 0.0));
        }
        state["gaps"] = json!(round.json(&attribute("gap_list")));
        state["queries"] = json!(round.json(&attribute("queries")));
        state
    }

    pub fn mapping(&self, trace: &Trace) -> Mapping {
        let has = |name: &str| trace.frames.iter().any(|it| !it.state[name].is_null());
        let scale = self.of_run("scale").and_then(Value::as_f64);
        let direction = self
            .of_run("direction")
            .and_then(|it| it.as_str()?.parse().ok());
        Mapping::of_own_names(has, scale, Some(direction.unwrap_or_default()))
    }

    /// Gives `run` what the export states, and no field can.
    pub fn complete(&self, run: &mut Run) {
        let mut has_dimensions = false;
        for (round, (_, at)) in run.rounds.iter_mut().map(Arc::make_mut).zip(&self.rounds) {
            let span = self.tree.spans[*at];
            let is_named = |mark: &Mark| span.text(&["loopscope.round.mark"]) == Some(mark.name());
            round.mark = [Mark::Kept, Mark::Discarded, Mark::Crashed]
                .into_iter()
                .find(is_named);
            let mut stated = span.json("loopscope.round.evaluation").unwrap_or_default();
            hide_secrets(&mut stated);
            if let (Some(read), Ok(stated)) =
                (&mut round.evaluation, Evaluation::deserialize(stated))
            {
                has_dimensions |= !stated.dimensions.is_empty();
                *read = Evaluation {
                    total: read.total,
                    ..stated
                };
            }
        }
        if has_dimensions {
            run.stand_in(FieldRole::Dimensions, "the export");
        }
        let best = self.of_run("best_round").and_then(Value::as_u64);
        let best = best.and_then(|best| best.try_into().ok());
        run.best_round = best
            .filter(|best| run.round(*best).is_some())
            .or(run.best_round);
        run.reading = Some("the rounds of a run that loopscope exported".to_owned());
    }
}
