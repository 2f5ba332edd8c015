//! The states of a loop, from the spans of its graph's nodes or of its functions.
//!
//! A node's output is only its update. The state after the graph's reducers is the input of the
//! next node, or the output of the graph.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::span::{Score, Span};
use super::tree::Tree;
use super::vocabulary::Task;
use crate::infer::trace::{Cause, Frame, Trace};
use crate::run::{SharedField, Standing, State};
use crate::sources::calls::replies;

/// The scores that are kept apart from the spans, by the id of the span.
pub type Scores<'a> = HashMap<&'a str, Vec<&'a Score>>;

/// The nodes of one invocation of a graph, in their order.
pub struct Graph {
    /// The graph's own span, if that has arrived.
    span: Option<usize>,
    nodes: Vec<(usize, Task)>,
    /// Whether its nodes are a graph's, and so take the state as their input.
    pub is_real: bool,
}

impl Graph {
    /// The invocations of LangGraph's graphs and subgraphs, the oldest first.
    pub fn all_in(tree: &Tree) -> Vec<Self> {
        let mut graphs: IndexMap<&str, Self> = IndexMap::new();
        for (at, span) in tree.spans.iter().enumerate() {
            // What a node calls inherits its task, and may even have its name.
            let is_own = |task: &Task| {
                span.name.trim_start_matches("execute_task ") == task.node
                    && !task.node.starts_with("__")
                    && tree
                        .parent(at)
                        .and_then(|it| tree.spans[it].task())
                        .as_ref()
                        != Some(task)
            };
            if let Some(task) = span.task().filter(is_own) {
                let new = || Self {
                    span: tree.parent(at),
                    nodes: Vec::new(),
                    is_real: true,
                };
                graphs
                    .entry(&span.parent)
                    .or_insert_with(new)
                    .nodes
                    .push((at, task));
            }
        }
        graphs.sort_by_cached_key(|_, graph| tree.spans[graph.nodes[0].0].start);
        for graph in graphs.values_mut() {
            graph.nodes.sort_by_key(|(_, task)| task.step);
        }
        graphs.into_values().collect()
    }

    /// The traced functions that one caller runs again and again, or else the most that one runs.
    pub fn of_functions(tree: &Tree) -> Option<Self> {
        let mut callers: IndexMap<&str, Vec<usize>> = IndexMap::new();
        for (at, span) in tree.spans.iter().enumerate() {
            if span.to_call().is_none() && span.output().is_some() {
                callers.entry(&span.parent).or_default().push(at);
            }
        }
        let repeats =
            |calls: &&Vec<usize>| !calls.iter().map(|at| &tree.spans[*at].name).all_unique();
        let longest = callers.values().max_by_key(|calls| calls.len());
        let calls = callers.values().find(repeats).or(longest)?;
        let node = |(step, &at): (i64, &usize)| {
            let (node, namespace) = (tree.spans[at].name.clone(), String::new());
            (
                at,
                Task {
                    node,
                    step,
                    namespace,
                    is_sent: true,
                },
            )
        };
        Some(Self {
            span: tree.parent(calls[0]),
            nodes: (0..).zip(calls).map(node).collect(),
            is_real: false,
        })
    }

    /// The name of the node that runs it, if it is a subgraph.
    pub fn caller(&self) -> Option<&str> {
        let (outer, _) = self.nodes[0].1.namespace.split_once('|')?;
        outer.split(':').next()
    }

    pub fn loops(&self) -> bool {
        let visits = self
            .nodes
            .iter()
            .map(|(_, task)| (&task.node, task.step))
            .unique();
        !visits.map(|(node, _)| node).all_unique()
    }

    /// The indexes of its nodes' spans, and of all that are within them.
    pub fn spans(&self, tree: &Tree) -> impl Iterator<Item = usize> {
        self.nodes.iter().flat_map(|(at, _)| tree.within(*at))
    }

    /// Adds a frame for its input and one for each step, and says how it stands.
    pub fn extend(&self, trace: &mut Trace, tree: &Tree, scores: &Scores) {
        let steps = self
            .nodes
            .chunk_by(|a, b| a.1.step == b.1.step)
            .collect_vec();
        let own = self.span.map(|at| tree.spans[at]);
        let state_before = |nth: usize| match steps.get(nth) {
            Some(step) => {
                let mut given = step.iter().filter(|(_, task)| !task.is_sent);
                given.find_map(|(at, _)| object(tree.spans[*at].input()?))
            }
            None => object(own.filter(|_| self.is_real)?.output()?),
        };
        let mut states = States::default();
        states.set(
            own.and_then(Span::input)
                .and_then(arguments)
                .unwrap_or_default(),
        );
        states.set(state_before(0).unwrap_or_default());
        trace.frames.push(Frame {
            cause: Cause::Input,
            at: Some(tree.spans[self.nodes[0].0].start),
            ..Frame::of(states.current())
        });
        trace.standing = own.map_or(Standing::Before(String::new()), standing);
        trace.warnings.extend(self.warning(tree));
        for (nth, step) in steps.iter().enumerate() {
            let after = state_before(nth + 1).unwrap_or_default();
            let within = || step.iter().flat_map(|(at, _)| tree.within(*at));
            let mut written = Map::new();
            for (at, task) in *step {
                written.extend(self.update(tree.spans[*at], task, &after, &mut states));
            }
            for span in within().map(|at| tree.spans[at]) {
                let apart = scores.get(&*span.id).into_iter().flatten();
                let all = span.scores().chain(apart.map(|score| Score::clone(score)));
                for score in all.filter(|score| !score.value.is_null()) {
                    written.entry(score.name).or_insert(score.value);
                    if !score.comment.is_null() {
                        written.entry("feedback").or_insert(score.comment);
                    }
                }
            }
            let writes = Some(written.keys().cloned().collect_vec()).filter(|it| !it.is_empty());
            states.set(written.into_iter().chain(after).collect());
            let node = step.iter().map(|(_, task)| &task.node).unique().join(" + ");
            let cause = cause(
                step,
                tree,
                &node,
                &mut trace.standing,
                nth + 1 == steps.len(),
            );
            let calls = tree.calls(within());
            trace.frames.push(Frame {
                cause,
                node: Some(node),
                writes,
                at: step.iter().map(|(at, _)| tree.spans[*at].end).max(),
                replies: replies(&calls).into(),
                calls,
                ..Frame::of(states.current())
            });
        }
    }

    /// Says so if some steps have no span. Only in a thread may the first step be a later one.
    fn warning(&self, tree: &Tree) -> Option<String> {
        let start = tree.spans[self.nodes[0].0].session().is_none().then_some(0);
        let steps = self.nodes.iter().map(|(_, task)| task.step);
        let mut pairs = start.into_iter().chain(steps).tuple_windows();
        let (_, after) = pairs.find(|(a, b)| a.saturating_add(1) < *b)?;
        Some(format!(
            "the trace lacks spans from before the graph's step {after}, so rounds may be missing"
        ))
    }

    /// The fields that a node wrote. `after` is the state that followed, as far as it is known.
    fn update(&self, span: &Span, task: &Task, after: &Fields, states: &mut States) -> Fields {
        let mut output = span.output().unwrap_or_default();
        // LangSmith wraps whatever is no dict.
        if output
            .as_object()
            .is_some_and(|it| it.keys().eq(["output"]))
            && (!self.is_real || output["output"].is_null() || is_command(&output["output"]))
        {
            output = output["output"].take();
        }
        if is_command(&output) {
            output = output["update"].take();
        }
        match output {
            Value::Object(fields) => fields,
            Value::Null => Map::new(),
            _ if !self.is_real => Map::from_iter([(task.node.clone(), output)]),
            // OpenInference drops the key of an update that has only one text.
            _ => {
                let holders = after.iter().filter(|(_, value)| **value == output);
                let is_old = |name: &&String| states.has(name, &output);
                if let Some(name) = holders.map(|(name, _)| name).min_by_key(is_old) {
                    states.text_fields.insert(task.node.clone(), name.clone());
                }
                let name = states.text_fields.get(&task.node).cloned();
                Map::from_iter(name.map(|name| (name, output)))
            }
        }
    }
}

type Fields = Map<String, Value>;

/// The state as it goes, with a field that does not change held only once.
#[derive(Default)]
struct States {
    fields: IndexMap<String, Arc<SharedField>>,
    /// The field that each node's bare text last went to.
    text_fields: HashMap<String, String>,
}

impl States {
    fn has(&self, name: &str, value: &Value) -> bool {
        (self.fields.get(name)).is_some_and(|field| field.value() == value)
    }

    fn set(&mut self, fields: Fields) {
        for (name, value) in fields {
            if !self.has(&name, &value) {
                self.fields.insert(name, SharedField::Plain(value).into());
            }
        }
    }

    fn current(&self) -> State {
        State::Shared(Arc::new(self.fields.clone()))
    }
}

/// How a run stands whose outermost span is `span`.
pub fn standing(span: &Span) -> Standing {
    match &span.error {
        Some(_) => Standing::Failed(span.complaint().unwrap_or(format!("{} failed", span.name))),
        None => Standing::Ended,
    }
}

/// How a step ended. If it `is_last` and did not return, that is how the run stands too.
fn cause(
    step: &[(usize, Task)],
    tree: &Tree,
    node: &str,
    standing: &mut Standing,
    is_last: bool,
) -> Cause {
    // A task that was tried again ends as its last try does.
    let tries = step
        .iter()
        .rev()
        .unique_by(|(_, task)| (&task.node, &task.namespace));
    for span in tries.map(|(at, _)| tree.spans[*at]) {
        let complaint = span.complaint().unwrap_or("an error".to_owned());
        let (cause, stands) = match complaint.split_once("Interrupt(value=") {
            Some((_, rest)) => {
                let question = rest.split(", id=").next().unwrap_or(rest);
                let waits = format!("{node} waits for an answer to {question}");
                (Cause::Pending, Standing::Waiting(waits))
            }
            None if span.error.is_some() => {
                let failed = Standing::Failed(format!("{node} raised {complaint}"));
                (Cause::Failure(complaint), failed)
            }
            None => continue,
        };
        if is_last {
            *standing = stands;
        }
        return cause;
    }
    Cause::Step
}

fn is_command(output: &Value) -> bool {
    output.get("update").and(output.get("goto")).is_some()
}

/// The named arguments of a graph or a function.
fn arguments(mut input: Value) -> Option<Fields> {
    match input.get("args").and(input.get("kwargs")) {
        Some(_) => object(input["kwargs"].take()),
        None => object(input),
    }
}

fn object(value: Value) -> Option<Fields> {
    match value {
        Value::Object(fields) => Some(fields),
        _ => None,
    }
}
