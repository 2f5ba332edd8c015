//! `analyse`: the model classifies the fault, and proposes the smallest patch.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::patch::Limits;
use super::state::{Attempt, Edit, State};
use crate::engine::{Context, Done, Halt};
use crate::loops::answer;
use crate::loops::task::{self, Reply, Task, object_schema};

const CLASSES: [&str; 7] = [
    "logic",
    "syntax",
    "type",
    "missing",
    "dependency",
    "environment",
    "test",
];
const RECALLED_ATTEMPTS: usize = 3;
const NAMED_FILES: usize = 200;
/// Bytes below which a failure is not cut any further.
const SHORT_FAILURE: usize = 2000;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let limits = Limits::of(&cx.settings.fix)?;
    let files = state.files.iter().map(|(path, text)| File {
        path,
        text,
        is_protected: limits.protects(path),
    });
    let others = state
        .tree
        .files
        .keys()
        .filter(|path| !state.files.contains_key(*path));
    let analysing = Analysing {
        goal: &cx.settings.goal,
        files: files.collect(),
        others: others.take(NAMED_FILES).collect(),
        failure: state.results.as_ref().map_or("", |own| &own.output),
        attempts: &state.attempts[state.attempts.len().saturating_sub(RECALLED_ATTEMPTS)..],
        max_changed_lines: cx.settings.fix.max_changed_lines,
        classes: &CLASSES,
        state,
        limits: &limits,
    };
    let (attempt, done) = match task::ask(cx.lane(), "patch", analysing).await? {
        Ok(attempt) => {
            let done = Done::ok(format!("{}: {}", attempt.class, attempt.cause));
            (attempt, done)
        }
        Err(error) => (
            Attempt {
                outcome: error.clone(),
                ..Attempt::default()
            },
            Done::failed(error),
        ),
    };
    state.attempts.push(Attempt {
        round: cx.round,
        ..attempt
    });
    Ok(done)
}

#[derive(Serialize)]
struct Analysing<'a> {
    goal: &'a str,
    files: Vec<File<'a>>,
    others: Vec<&'a String>,
    failure: &'a str,
    attempts: &'a [Attempt],
    max_changed_lines: usize,
    classes: &'a [&'a str],
    #[serde(skip)]
    state: &'a State,
    #[serde(skip)]
    limits: &'a Limits,
}

#[derive(Serialize)]
struct File<'a> {
    path: &'a str,
    text: &'a str,
    is_protected: bool,
}

impl Task for Analysing<'_> {
    type Output = Attempt;
    const NAME: &'static str = "analyse";

    fn schema(&self) -> Option<Value> {
        let text = json!({ "type": "string" });
        let edit = object_schema(json!({ "file": text, "find": text, "replace": text }));
        Some(object_schema(json!({
            "class": { "type": "string", "enum": CLASSES },
            "cause": text,
            "edits": { "type": "array", "items": edit },
            "read": { "type": "array", "items": text },
        })))
    }

    fn parse(&self, reply: &Reply) -> Result<Attempt, String> {
        let edits = Vec::<Edit>::deserialize(&reply.json["edits"])
            .map_err(|error| format!("`edits` is not a list of edits: {error}"))?;
        let mut read = Vec::<String>::deserialize(&reply.json["read"]).unwrap_or_default();
        read.retain(|path| self.state.tree.files.contains_key(path));
        if !edits.is_empty() || read.is_empty() {
            self.limits.apply(self.state, &edits)?;
        }
        Ok(Attempt {
            class: answer::words(&reply.json["class"]).ok_or("it gives no `class`")?,
            cause: answer::words(&reply.json["cause"]).unwrap_or_default(),
            edits,
            read,
            ..Attempt::default()
        })
    }

    fn shrink(&mut self) -> Option<String> {
        if let [_, rest @ ..] = self.attempts {
            self.attempts = rest;
            return Some("an earlier attempt".to_owned());
        }
        let largest = self
            .files
            .iter()
            .map(|own| own.text.len())
            .max()
            .unwrap_or(0);
        if self.failure.len() > largest.max(SHORT_FAILURE) {
            self.failure = &self.failure[self.failure.ceil_char_boundary(self.failure.len() / 2)..];
            return Some("the first half of the failure".to_owned());
        }
        let dropped = self.files.split_off(self.files.len().div_ceil(2));
        (!dropped.is_empty()).then(|| Vec::from_iter(dropped.iter().map(|own| own.path)).join(", "))
    }
}
