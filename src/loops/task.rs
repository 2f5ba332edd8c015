//! One job for a model, or for the extractive back end where no model is named.

use std::borrow::BorrowMut;

use serde::Serialize;
use serde_json::{Value, json};

use super::{answer, template};
use crate::config::{Model, Role, Settings};
use crate::engine::{self, Context, Halt, Lane};
use crate::run::{Failure, FailureKind, Message, Speaker};
use crate::services::Chat;
use crate::text::{estimate_tokens, is_looping};
use crate::wire::{Completion, without_thinking};

/// Least prompt tokens at which a server's count below our estimate proves that it cut the prompt.
const MIN_TRUNCATED_PROMPT: u64 = 2500;
/// Characters of an unusable reply that go back with it, where the whole does not fit.
const SHORT_ECHO: usize = 200;
pub const CUT_OFF: &str = "it was too long, and was cut off";
pub const EMPTY: &str = "it was an empty reply";
pub const LOOPING: &str = "it says the same thing again and again";

/// A prompt and the reading of its reply. The fields are the variables of the prompt's template.
pub trait Task: Serialize {
    type Output;
    /// The template's key under `[prompts]`.
    const NAME: &'static str;
    const ROLE: Role = Role::Worker;

    /// The JSON schema of the answer; absent where that is prose.
    fn schema(&self) -> Option<Value> {
        None
    }
    /// Reads the answer. The error is worded for the model, which gets one chance to correct it.
    fn parse(&self, answer: &Reply) -> Result<Self::Output, String>;
    /// The answer of the extractive back end, in the form that a model would give it. A loop
    /// that does not start without a model has none.
    fn extract(&self) -> String {
        String::new()
    }
    /// The inputs of [`Self::extract`] beside the fields, since a recorded answer depends on them.
    fn unprompted(&self) -> Value {
        Value::Null
    }
    /// Drops the least needed part of the prompt, and says what that was.
    fn shrink(&mut self) -> Option<String> {
        None
    }
}

/// A model's answer, without its thinking.
pub struct Reply<'a> {
    pub text: &'a str,
    /// The object in `text`, for a task with a schema.
    pub json: Value,
    pub is_cut_off: bool,
}

impl Reply<'_> {
    pub fn whole_text(&self) -> Result<String, String> {
        match self.is_cut_off {
            true => Err(CUT_OFF.to_owned()),
            false => Ok(self.text.to_owned()),
        }
    }

    pub fn list(&self, field: &str) -> Result<&Vec<Value>, String> {
        let list = self.json[field].as_array();
        list.ok_or_else(|| format!("it has no `{field}` list"))
    }
}

fn prompt<T: Task>(cx: &Context, task: &T) -> anyhow::Result<Message> {
    let text = template::prompt(cx.settings, T::NAME, task)?;
    Ok(Message::new(Speaker::User, text))
}

pub fn prompt_tokens<T: Task>(cx: &Context, task: &T) -> anyhow::Result<u64> {
    Ok(estimate_tokens(&prompt(cx, task)?.content))
}

/// The prompt that tells the model why its reply could not be used.
pub fn retry_prompt(settings: &Settings, error: &str) -> anyhow::Result<String> {
    template::prompt(settings, "retry", &json!({ "error": error }))
}

/// Has `task` done. The inner error says why no usable answer came.
pub async fn ask<'a, T: Task>(
    mut lane: impl BorrowMut<Lane<'a>>,
    label: &str,
    task: T,
) -> Result<Result<T::Output, String>, Halt> {
    let lane = lane.borrow_mut();
    if let Some(model) = lane.cx.settings.models.get(T::ROLE) {
        return ask_model(lane, model, label, task).await;
    }
    let input = engine::hash(&json!([&task, task.unprompted()]));
    let messages = [prompt(lane.cx, &task)?];
    let extracted = lane.extract(label, &messages, &input, || task.extract());
    let completion = extracted.await?.map_err(|failure| failure.message);
    Ok(completion.and_then(|completion| Ok(read_reply(&task, &completion)?.0)))
}

async fn ask_model<T: Task>(
    lane: &mut Lane<'_>,
    model: &Model,
    label: &str,
    mut task: T,
) -> Result<Result<T::Output, String>, Halt> {
    let mut correction = Vec::new();
    let mut chat = Chat {
        messages: Vec::new(),
        schema: task.schema(),
        max_output_tokens: model.max_output_tokens,
        tools: Vec::new(),
    };
    loop {
        chat.messages = vec![prompt(lane.cx, &task)?];
        chat.messages.extend_from_slice(&correction);
        let completion = match send(lane, T::ROLE, model, label, &chat).await? {
            Ok(completion) => completion,
            Err(why) if why.fault != FailureKind::TooLong => return Ok(Err(why.message)),
            Err(_) if shorten_echo(&mut correction) => continue,
            Err(why) => {
                let Some(dropped) = task.shrink() else {
                    return Ok(Err(why.message));
                };
                lane.warn(format!("{label}: left out {dropped}, as {}", why.message));
                continue;
            }
        };
        let error = match read_reply(&task, &completion) {
            Ok((output, mended)) => {
                mended.inspect(|mended| lane.warn(format!("{label}: {mended}")));
                return Ok(Ok(output));
            }
            Err(error) => error,
        };
        if !correction.is_empty() {
            let mut error = format!("the model's reply was unusable twice: {error}");
            if completion.is_cut_off() {
                error += &format!("; raise models.{}.max_output_tokens", T::ROLE.name());
            }
            return Ok(Err(error));
        }
        lane.warn(format!("{label}: asked again, as {error}"));
        let answer = without_thinking(&completion.content);
        match (answer.as_str(), completion.is_cut_off()) {
            ("", true) => chat.max_output_tokens = chat.max_output_tokens.saturating_mul(2),
            // Some servers blank a reply that does not fit the format, or file it under reasoning.
            ("", false) => chat.schema = None,
            _ => {}
        }
        let echo = if answer.is_empty() { "…" } else { &answer };
        correction = vec![
            Message::new(Speaker::Assistant, echo),
            Message::new(Speaker::User, retry_prompt(lane.cx.settings, &error)?),
        ];
        // A loop in the prompt would only be continued.
        if error == LOOPING {
            shorten_echo(&mut correction);
        }
    }
}

/// Cuts the model's unusable reply, which gives way before any evidence does. Says whether it did.
fn shorten_echo(correction: &mut [Message]) -> bool {
    let Some(echo) = correction.first_mut() else {
        return false;
    };
    let end = echo.content.char_indices().nth(SHORT_ECHO);
    end.map(|(end, _)| echo.content.truncate(end)).is_some()
}

/// Sends `chat` if it fits the model's context, and distrusts a reply to only a part of it.
pub async fn send(
    lane: &mut Lane<'_>,
    role: Role,
    model: &Model,
    label: &str,
    chat: &Chat,
) -> Result<Result<Completion, Failure>, Halt> {
    let too_long = |why: String| Ok(Err(Failure::new(FailureKind::TooLong, why)));
    let estimate = chat.estimated_input();
    if let Some(context) = model.context_tokens
        && estimate.saturating_add(chat.max_output_tokens) > context
    {
        let key = format!("models.{}.context_tokens", role.name());
        return too_long(format!("the prompt does not fit {key} ({context})"));
    }
    let reply = lane.chat(role, model, label, chat).await?;
    match reply.as_ref().ok().and_then(Completion::counted_input) {
        Some(read) if estimate >= MIN_TRUNCATED_PROMPT && read < chat.least_input() => {
            too_long(format!(
                "the server read only {read} of about {estimate} prompt tokens; enlarge its \
                 context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            ))
        }
        _ => Ok(reply),
    }
}

/// The task's output, and what had to be mended to get it.
fn read_reply<T: Task>(
    task: &T,
    completion: &Completion,
) -> Result<(T::Output, Option<&'static str>), String> {
    let (wants_json, is_cut_off) = (task.schema().is_some(), completion.is_cut_off());
    let answer = without_thinking(&completion.content);
    let reasoning = &completion.reasoning.text;
    let text = match answer.as_str() {
        "" if is_cut_off => return Err("the output limit went on reasoning".to_owned()),
        // Some servers file a constrained answer under reasoning.
        "" if wants_json && answer::is_object(reasoning) => reasoning,
        "" => return Err(EMPTY.to_owned()),
        text => text,
    };
    let (json, mended) = match wants_json {
        true if is_cut_off => return Err(CUT_OFF.to_owned()),
        true => answer::object(text)?,
        false if is_looping(text) && !is_cut_off => return Err(LOOPING.to_owned()),
        false => (Value::Null, None),
    };
    let reply = Reply {
        text,
        json,
        is_cut_off,
    };
    Ok((task.parse(&reply)?, mended))
}
