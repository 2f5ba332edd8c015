//! All that the agent carries from one step to the next.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::loops::gaps::Gaps;
use crate::run::Evaluation;
use crate::text::format::as_text;
use crate::wire::Reasoning;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub lessons: Vec<String>,
    /// Why the attempt before this one was not accepted.
    pub feedback: Vec<String>,
    pub attempt: Attempt,
    pub gaps: Gaps,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Attempt {
    pub plan: Vec<PlanStep>,
    /// What has made the rest of the plan void.
    pub failure: Option<String>,
    /// All of them, whether or not the prompt still has them.
    pub turns: Vec<Turn>,
    /// How many of the first `turns` the prompt has lost.
    pub dropped: usize,
    /// What it has in their place.
    pub earlier: String,
    /// Whether the model has found the prompt too long.
    pub is_overfull: bool,
    /// What the next turn is told.
    pub cue: Option<String>,
    pub answer: Option<String>,
    /// Why there is no answer, where that is not for want of turns.
    pub obstacle: Option<String>,
    pub evaluation: Option<Evaluation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlanStep {
    pub text: String,
    pub result: Option<String>,
}

/// One reply of the model, and what its tools gave.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Turn {
    pub cue: Option<String>,
    #[serde(flatten)]
    pub reasoning: Reasoning,
    pub text: String,
    pub actions: Vec<Action>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Action {
    pub id: String,
    pub tool: String,
    /// As the model wrote them.
    pub arguments: String,
    /// What the server wants back with the call.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub extra_content: Value,
    pub result: Option<Observation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Observation {
    pub is: Ending,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Done,
    Failed,
    /// By a person, which is no fault of the model's.
    Rejected,
}

impl Attempt {
    pub fn kept(&self) -> &[Turn] {
        self.turns.get(self.dropped..).unwrap_or_default()
    }

    /// The steps of the plan that have their result.
    pub fn steps_done(&self) -> usize {
        self.plan
            .iter()
            .take_while(|step| step.result.is_some())
            .count()
    }
}

impl Turn {
    pub fn transcript(&self) -> String {
        let actions = self.actions.iter().map(|own| {
            format!(
                "{} → {}",
                own.title(),
                own.result.as_ref().map_or("", |result| &result.text)
            )
        });
        let lines = [self.text.clone()].into_iter().chain(actions);
        Vec::from_iter(lines.filter(|line| !line.is_empty())).join("\n")
    }
}

impl Action {
    /// Such as `count(notes.txt)`.
    pub fn title(&self) -> String {
        let arguments = match serde_json::from_str(&self.arguments) {
            Ok(Value::Object(fields)) => Vec::from_iter(fields.values().map(as_text)).join(", "),
            _ => self.arguments.clone(),
        };
        format!("{}({arguments})", self.tool)
    }
}
