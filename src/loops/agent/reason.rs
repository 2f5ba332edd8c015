//! `reason`: one turn of the model, which calls tools or answers.

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::state::{Action, State, Turn};
use super::{plan, tools};
use crate::config::{Role, Settings};
use crate::engine::{Context, Done, Halt};
use crate::loops::{task, template};
use crate::run::{FailureKind, Message, Speaker};
use crate::services::Chat;
use crate::text::{is_looping, quote};
use crate::wire::{Completion, TextCalls, ToolCall, calls_in, without_thinking};

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let settings = cx.settings;
    let model = settings
        .models
        .get(Role::Worker)
        .context("the agent needs a model")?;
    let (chat, number) = (chat(state, settings)?, state.attempt.turns.len() + 1);
    let sent = task::send(
        &mut cx.lane(),
        Role::Worker,
        model,
        &format!("turn {number}"),
        &chat,
    )
    .await?;
    let attempt = &mut state.attempt;
    let mut completion = match sent {
        Ok(completion) => completion,
        Err((FailureKind::TooLong, cause)) if attempt.kept().len() > 1 => {
            attempt.is_overfull = true;
            return Ok(Done::skipped(cause).then("trim"));
        }
        Err((_, cause)) => {
            attempt.obstacle = Some(cause.clone());
            return Ok(Done::failed(cause).then("judge"));
        }
    };
    let mut text = without_thinking(&completion.content);
    let offered = Vec::from_iter(tools::offered(settings).iter().map(|offer| offer.name));
    let in_text = calls_in(&text, &offered).filter(|_| completion.tool_calls.is_empty());
    let is_garbled = in_text == Some(TextCalls::Unreadable);
    if let Some(TextCalls::Whole(calls)) = in_text {
        cx.warn("took a tool call out of the reply's text");
        (completion.tool_calls, text) = (calls, String::new());
    }
    let flaw = flaw(&completion, &text, is_garbled);
    let mut turn = Turn {
        cue: attempt.cue.take(),
        // A loop in the prompt would only be continued.
        text: if is_looping(&text) {
            quote(&text)
        } else {
            text.clone()
        },
        reasoning: completion.reasoning,
        actions: Vec::new(),
    };
    if let Some(error) = flaw {
        attempt.turns.push(turn);
        attempt.cue = Some(template::prompt(
            settings,
            "retry",
            &json!({ "error": error }),
        )?);
        return Ok(Done::failed(error).then(next_turn(state, settings)?));
    }
    if completion.tool_calls.is_empty() {
        attempt.turns.push(turn);
        return Ok(plan::hear(state, settings, text)?);
    }
    let action = |(at, call): (usize, ToolCall)| Action {
        id: if call.id.is_empty() {
            format!("t{number:04}c{at:03}")
        } else {
            call.id
        },
        tool: call.name,
        arguments: call.arguments,
        extra_content: call.extra_content,
        result: None,
    };
    turn.actions = completion
        .tool_calls
        .into_iter()
        .enumerate()
        .map(action)
        .collect();
    let note = Vec::from_iter(turn.actions.iter().map(Action::title)).join("; ");
    attempt.turns.push(turn);
    Ok(Done::ok(note))
}

/// The step that leads to the next turn, if there is to be one.
pub fn next_turn(state: &State, settings: &Settings) -> Result<&'static str> {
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

fn flaw(completion: &Completion, text: &str, is_garbled: bool) -> Option<&'static str> {
    if completion.is_cut_off() {
        Some(task::CUT_OFF)
    } else if !completion.tool_calls.is_empty() {
        None
    } else if text.is_empty() {
        Some("it was an empty reply")
    } else if is_garbled {
        Some("its tool call could not be read")
    } else {
        is_looping(text).then_some(task::LOOPING)
    }
}

/// The goal comes first, and each turn that is kept is whole.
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
    let mut messages = vec![Message::new(
        Speaker::User,
        template::prompt(settings, "task", &values)?,
    )];
    for turn in attempt.kept() {
        tell(&mut messages, turn.cue.as_deref());
        let is_blank = turn.text.is_empty() && turn.actions.is_empty();
        messages.push(Message {
            reasoning: turn.reasoning.fields(),
            tool_calls: turn.actions.iter().map(echo).collect(),
            ..Message::new(Speaker::Assistant, if is_blank { "…" } else { &turn.text })
        });
        messages.extend(turn.actions.iter().map(|action| Message {
            tool_call_id: Some(action.id.clone()),
            ..Message::new(
                Speaker::Tool,
                action.result.as_ref().map_or("", |own| &own.text),
            )
        }));
    }
    tell(&mut messages, attempt.cue.as_deref());
    Ok(Chat {
        messages,
        schema: None,
        max_output_tokens: (settings.models.get(Role::Worker))
            .map_or(0, |own| own.max_output_tokens),
        tools: tools::offered(settings)
            .iter()
            .map(|own| json!({ "type": "function", "function": own }))
            .collect(),
    })
}

/// Some chat templates refuse two messages of the user's in a row.
fn tell(messages: &mut Vec<Message>, cue: Option<&str>) {
    match (messages.last_mut(), cue) {
        (Some(last), Some(cue)) if last.role == Speaker::User => {
            last.content += &format!("\n\n{cue}")
        }
        (_, cue) => messages.extend(cue.map(|cue| Message::new(Speaker::User, cue))),
    }
}

/// Servers refuse a history with arguments that are no JSON object; the tool's error quotes those.
fn echo(action: &Action) -> Value {
    let is_object = serde_json::from_str(&action.arguments).is_ok_and(|own: Value| own.is_object());
    let arguments = if is_object { &action.arguments } else { "{}" };
    let function = json!({ "name": action.tool, "arguments": arguments });
    let mut call = json!({ "id": action.id, "type": "function", "function": function });
    if !action.extra_content.is_null() {
        call["extra_content"] = action.extra_content.clone();
    }
    call
}
