//! `reason`: one turn of the model, which calls tools or answers.

use anyhow::{Context as _, Result};
use itertools::Itertools;
use serde_json::{Value, json};

use super::state::{State, ToolAction, Turn};
use super::{plan, tools};
use crate::config::{Role, Settings};
use crate::engine::{Context, Done, Halt};
use crate::loops::{answer, task, template};
use crate::run::{FailureKind, Message, Speaker};
use crate::services::Chat;
use crate::text::{is_looping, quote};
use crate::wire::{Completion, TextCalls, calls_in, without_thinking};

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let settings = cx.settings;
    let model = settings.models.get(Role::Worker);
    let model = model.context("the agent needs a model")?;
    let chat = chat(state, settings)?;
    let attempt = &mut state.attempt;
    let number = attempt.turns.len() + 1;
    let (mut lane, label) = (cx.lane(), format!("turn {number}"));
    let mut completion = match task::send(&mut lane, Role::Worker, model, &label, &chat).await? {
        Ok(completion) => completion,
        Err(failure) if failure.fault == FailureKind::TooLong && attempt.kept().len() > 1 => {
            attempt.is_overfull = true;
            return Ok(Done::skipped(failure.message).then("trim"));
        }
        Err(failure) => {
            attempt.obstacle = Some(failure.message.clone());
            return Ok(Done::failed(failure.message).then("judge"));
        }
    };
    let mut text = without_thinking(&completion.content);
    let offered = tools::names(settings);
    let in_text = calls_in(&text, &offered).filter(|_| completion.tool_calls.is_empty());
    let is_garbled = in_text == Some(TextCalls::Unreadable);
    if let Some(TextCalls::Whole(calls)) = in_text {
        cx.warn("took a tool call out of the reply's text");
        (completion.tool_calls, text) = (calls, String::new());
    }
    let error = why_unusable(&completion, &text, is_garbled);
    let mut turn = Turn {
        cue: attempt.cue.take(),
        text: text.clone(),
        reasoning: completion.reasoning,
        actions: Vec::new(),
    };
    // A loop in the prompt would only be continued.
    if is_looping(&text) {
        turn.text = quote(&text);
    }
    if let Some(error) = error {
        attempt.turns.push(turn);
        attempt.cue = Some(task::retry_prompt(settings, error)?);
        return Ok(Done::failed(error).then(next_step(state, settings)?));
    }
    if completion.tool_calls.is_empty() {
        attempt.turns.push(turn);
        return Ok(plan::take_answer(state, settings, text)?);
    }
    for (at, call) in completion.tool_calls.into_iter().enumerate() {
        let id = Some(call.id).filter(|id| !id.is_empty());
        turn.actions.push(ToolAction {
            id: id.unwrap_or_else(|| format!("t{number:04}c{at:03}")),
            tool: call.name,
            arguments: call.arguments,
            extra_content: call.extra_content,
            result: None,
        });
    }
    let note = turn.actions.iter().map(ToolAction::title).join("; ");
    attempt.turns.push(turn);
    Ok(Done::ok(note))
}

/// The step that leads to the next turn, or `judge` once the turns are spent.
pub fn next_step(state: &State, settings: &Settings) -> Result<&'static str> {
    let (attempt, agent) = (&state.attempt, &settings.agent);
    Ok(if attempt.turns.len() >= agent.max_turns {
        "judge"
    } else if attempt.failure.is_some() {
        "plan"
    } else if attempt.kept().len() > agent.keep_turns
        && chat(state, settings)?.estimated_input() > agent.context_tokens
    {
        "trim"
    } else {
        "reason"
    })
}

fn why_unusable(completion: &Completion, text: &str, is_garbled: bool) -> Option<&'static str> {
    if completion.is_cut_off() {
        Some(task::CUT_OFF)
    } else if !completion.tool_calls.is_empty() {
        None
    } else if text.is_empty() {
        Some(task::EMPTY)
    } else if is_garbled {
        Some("its tool call could not be read")
    } else {
        is_looping(text).then_some(task::LOOPING)
    }
}

/// The request for the next turn. The goal comes first, and each turn that is kept is whole.
fn chat(state: &State, settings: &Settings) -> Result<Chat> {
    let attempt = &state.attempt;
    let values = json!({
        "goal": settings.goal,
        "lessons": state.lessons,
        "feedback": state.feedback,
        "plan": attempt.plan,
        "dropped": attempt.dropped,
        "earlier": attempt.earlier,
    });
    let opening = template::prompt(settings, "task", &values)?;
    let mut messages = vec![Message::new(Speaker::User, opening)];
    for turn in attempt.kept() {
        add_cue(&mut messages, turn.cue.as_deref());
        let is_blank = turn.text.is_empty() && turn.actions.is_empty();
        messages.push(Message {
            reasoning: turn.reasoning.fields(),
            tool_calls: turn.actions.iter().map(echo).collect(),
            ..Message::new(Speaker::Assistant, if is_blank { "…" } else { &turn.text })
        });
        messages.extend(turn.actions.iter().map(|action| Message {
            tool_call_id: Some(action.id.clone()),
            ..Message::new(Speaker::Tool, action.output())
        }));
    }
    add_cue(&mut messages, attempt.cue.as_deref());
    let worker = settings.models.get(Role::Worker);
    Ok(Chat {
        messages,
        schema: None,
        max_output_tokens: worker.map_or(0, |model| model.max_output_tokens),
        tools: tools::offered(settings)
            .iter()
            .map(|offer| json!({ "type": "function", "function": offer }))
            .collect(),
    })
}

/// Adds to the user's last message if it can, as some chat templates refuse two in a row.
fn add_cue(messages: &mut Vec<Message>, cue: Option<&str>) {
    match (messages.last_mut(), cue) {
        (Some(last), Some(cue)) if last.role == Speaker::User => {
            last.content += &format!("\n\n{cue}")
        }
        (_, cue) => messages.extend(cue.map(|cue| Message::new(Speaker::User, cue))),
    }
}

/// A call as it goes back in the history. Servers refuse arguments that are no JSON object; the
/// tool's error quotes those.
fn echo(action: &ToolAction) -> Value {
    let is_object = answer::is_object(&action.arguments);
    let arguments = if is_object { &action.arguments } else { "{}" };
    let function = json!({ "name": action.tool, "arguments": arguments });
    let mut call = json!({ "id": action.id, "type": "function", "function": function });
    if !action.extra_content.is_null() {
        call["extra_content"] = action.extra_content.clone();
    }
    call
}
