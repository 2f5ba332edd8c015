//! `analyse`: the model classifies the fault, and proposes the smallest patch.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::patch::Limits;
use super::state::{FileEdit, PatchAttempt, State};
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task};
use crate::loops::{answer, schema};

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
    let files = state.files.iter().map(|(path, text)| ShownFile {
        path,
        text,
        is_protected: limits.protects(path),
    });
    let paths = state.tree.files.keys();
    let others = paths.filter(|path| !state.files.contains_key(*path));
    let task = AnalyseTask {
        goal: &cx.settings.goal,
        files: files.collect(),
        others: others.take(NAMED_FILES).collect(),
        failure: state.test_output(),
        attempts: &state.attempts[state.attempts.len().saturating_sub(RECALLED_ATTEMPTS)..],
        max_changed_lines: cx.settings.fix.max_changed_lines,
        classes: &CLASSES,
        state,
        limits: &limits,
    };
    let answer = task::ask(cx.lane(), "patch", task).await?;
    let done = match &answer {
        Ok(attempt) => Done::ok(format!("{}: {}", attempt.class, attempt.cause)),
        Err(error) => Done::failed(error),
    };
    let mut attempt = answer.unwrap_or_else(|outcome| PatchAttempt {
        outcome,
        ..PatchAttempt::default()
    });
    attempt.round = cx.round;
    state.attempts.push(attempt);
    Ok(done)
}

#[derive(Serialize)]
struct AnalyseTask<'a> {
    goal: &'a str,
    files: Vec<ShownFile<'a>>,
    others: Vec<&'a String>,
    failure: &'a str,
    attempts: &'a [PatchAttempt],
    max_changed_lines: usize,
    classes: &'a [&'a str],
    #[serde(skip)]
    state: &'a State,
    #[serde(skip)]
    limits: &'a Limits,
}

#[derive(Serialize)]
struct ShownFile<'a> {
    path: &'a str,
    text: &'a str,
    is_protected: bool,
}

impl Task for AnalyseTask<'_> {
    type Output = PatchAttempt;
    const NAME: &'static str = "analyse";

    fn schema(&self) -> Option<Value> {
        let text = schema::text();
        let edit = schema::object(json!({ "file": text, "find": text, "replace": text }));
        Some(schema::object(json!({
            "class": { "type": "string", "enum": CLASSES },
            "cause": text,
            "edits": { "type": "array", "items": edit },
            "read": { "type": "array", "items": text },
        })))
    }

    fn parse(&self, reply: &Reply) -> Result<PatchAttempt, String> {
        let edits = Vec::<FileEdit>::deserialize(&reply.json["edits"])
            .map_err(|error| format!("`edits` is not a list of edits: {error}"))?;
        let mut read = Vec::<String>::deserialize(&reply.json["read"]).unwrap_or_default();
        read.retain(|path| self.state.tree.files.contains_key(path));
        if !edits.is_empty() || read.is_empty() {
            self.limits.apply(self.state, &edits)?;
        }
        Ok(PatchAttempt {
            class: answer::words(&reply.json["class"]).ok_or("it gives no `class`")?,
            cause: answer::words(&reply.json["cause"]).unwrap_or_default(),
            edits,
            read,
            ..PatchAttempt::default()
        })
    }

    fn shrink(&mut self) -> Option<String> {
        if let [_, rest @ ..] = self.attempts {
            self.attempts = rest;
            return Some("an earlier attempt".to_owned());
        }
        let sizes = self.files.iter().map(|file| file.text.len());
        if self.failure.len() > sizes.fold(SHORT_FAILURE, usize::max) {
            self.failure = &self.failure[self.failure.ceil_char_boundary(self.failure.len() / 2)..];
            return Some("the first half of the failure".to_owned());
        }
        let dropped = self.files.split_off(self.files.len().div_ceil(2));
        (!dropped.is_empty()).then(|| dropped.iter().map(|file| file.path).join(", "))
    }
}
