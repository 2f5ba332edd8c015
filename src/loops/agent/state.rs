//! All that the agent carries from one step to the next.

use itertools::Itertools;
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
    pub attempt: AgentAttempt,
    pub gaps: Gaps,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AgentAttempt {
    pub plan: Vec<PlanStep>,
    /// The failure that has made the rest of the plan void.
    pub failure: Option<String>,
    /// Every turn, whether or not the prompt still has it.
    pub turns: Vec<Turn>,
    /// How many of the first `turns` the prompt has lost.
    pub dropped: usize,
    /// The summary or the key results that stand in for the dropped turns.
    pub earlier: String,
    /// Whether the model has found the prompt too long.
    pub is_overfull: bool,
    /// The user message that opens the next turn.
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
    pub actions: Vec<ToolAction>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ToolAction {
    pub id: String,
    pub tool: String,
    /// The arguments as the model wrote them, which may not be JSON.
    pub arguments: String,
    /// Data that the server wants back with the call.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub extra_content: Value,
    pub result: Option<Observation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Observation {
    pub is: ActionStatus,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActionStatus {
    Done,
    Failed,
    /// A person rejected the call, which is no fault of the model's.
    Rejected,
}

impl AgentAttempt {
    /// The turns that the prompt still has.
    pub fn kept(&self) -> &[Turn] {
        self.turns.get(self.dropped..).unwrap_or_default()
    }

    /// How many steps of the plan have their result.
    pub fn steps_done(&self) -> usize {
        let steps = self.plan.iter();
        steps.take_while(|step| step.result.is_some()).count()
    }
}

impl Turn {
    pub fn transcript(&self) -> String {
        let line = |action: &ToolAction| format!("{} → {}", action.title(), action.output());
        let text = Some(self.text.clone()).filter(|text| !text.is_empty());
        itertools::chain(text, self.actions.iter().map(line)).join("\n")
    }
}

impl ToolAction {
    /// The call in short, such as `count(notes.txt)`.
    pub fn title(&self) -> String {
        let arguments = match serde_json::from_str(&self.arguments) {
            Ok(Value::Object(fields)) => fields.values().map(as_text).join(", "),
            _ => self.arguments.clone(),
        };
        format!("{}({arguments})", self.tool)
    }

    /// The text of the result; empty until there is one.
    pub fn output(&self) -> &str {
        self.result.as_ref().map_or("", |result| &result.text)
    }
}
