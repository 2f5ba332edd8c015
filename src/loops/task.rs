//! One job for a model, or for the extractive back end where no model is named.

use std::borrow::BorrowMut;

use serde::Serialize;
use serde_json::{Value, json};

use super::{answer, template};
use crate::config::{Model, Role};
use crate::engine::{self, Context, Halt, Lane};
use crate::run::{FailureKind, Message, Speaker};
use crate::services::Chat;
use crate::text::{estimate_tokens, is_looping};
use crate::wire::{Completion, without_thinking};

/// Below this, a gap between our estimate and the server's count proves nothing.
const MIN_TRUNCATED_PROMPT: u64 = 2500;
/// Characters of an unusable reply that go back with it, where the whole does not fit.
const SHORT_ECHO: usize = 200;
pub const CUT_OFF: &str = "it was too long, and was cut off";
pub const LOOPING: &str = "it says the same thing again and again";

/// Its fields are the variables of its prompt template.
pub trait Task: Serialize {
    type Output;
    /// Its key under `[prompts]`.
    const NAME: &'static str;
    const ROLE: Role = Role::Worker;

    /// Absent where the answer is prose.
    fn schema(&self) -> Option<Value>;
    /// The error is worded for the model, which gets one chance to correct itself.
    fn parse(&self, answer: &Reply) -> Result<Self::Output, String>;
    /// The answer of the extractive back end, in the form that a model would give it. A loop
    /// that does not start without a model has none.
    fn extract(&self) -> String {
        String::new()
    }
    /// Whatever [`Self::extract`] goes by beside the fields, since a recorded answer depends on it.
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
}

/// An object schema as strict servers want it: every property required, and no others.
pub fn object_schema(properties: Value) -> Value {
    let required: Vec<_> = properties
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.clone())
        .collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

fn prompt<T: Task>(cx: &Context, task: &T) -> anyhow::Result<Message> {
    let text = template::prompt(cx.settings, T::NAME, task)?;
    Ok(Message::new(Speaker::User, text))
}

pub fn prompt_tokens<T: Task>(cx: &Context, task: &T) -> anyhow::Result<u64> {
    Ok(estimate_tokens(&prompt(cx, task)?.content))
}

/// The inner error says why no usable answer came.
pub async fn ask<'a, T: Task>(
    mut lane: impl BorrowMut<Lane<'a>>,
    label: &str,
    task: T,
) -> Result<Result<T::Output, String>, Halt> {
    let lane = lane.borrow_mut();
    let cx = lane.cx;
    if let Some(model) = cx.settings.models.get(T::ROLE) {
        return ask_model(lane, model, label, task).await;
    }
    let input = engine::hash(&json!([&task, task.unprompted()]));
    let completion = lane
        .extract(label, &[prompt(cx, &task)?], &input, || task.extract())
        .await?;
    let completion = completion.map_err(|failure| failure.message);
    Ok(completion.and_then(|completion| Ok(understand(&task, &completion)?.0)))
}

async fn ask_model<T: Task>(
    lane: &mut Lane<'_>,
    model: &Model,
    label: &str,
    mut task: T,
) -> Result<Result<T::Output, String>, Halt> {
    let mut correction: Vec<Message> = Vec::new();
    let (mut schema, mut max_output_tokens) = (task.schema(), model.max_output_tokens);
    loop {
        let messages = [prompt(lane.cx, &task)?]
            .into_iter()
            .chain(correction.clone())
            .collect();
        let chat = Chat {
            messages,
            schema: schema.clone(),
            max_output_tokens,
            tools: Vec::new(),
        };
        let completion = match send(lane, T::ROLE, model, label, &chat).await? {
            Ok(completion) => completion,
            Err((FailureKind::TooLong, _)) if shorten_echo(&mut correction) => continue,
            Err((FailureKind::TooLong, cause)) => match task.shrink() {
                Some(dropped) => {
                    lane.warn(format!("{label}: left out {dropped}, as {cause}"));
                    continue;
                }
                None => return Ok(Err(cause)),
            },
            Err((_, cause)) => return Ok(Err(cause)),
        };
        let error = match understand(&task, &completion) {
            Ok((output, mended)) => {
                mended.inspect(|mended| lane.warn(format!("{label}: {mended}")));
                return Ok(Ok(output));
            }
            Err(error) if correction.is_empty() => error,
            Err(error) => {
                let remedy = match completion.is_cut_off() {
                    true => format!("; raise models.{}.max_output_tokens", T::ROLE.name()),
                    false => String::new(),
                };
                return Ok(Err(format!(
                    "the model's reply was unusable twice: {error}{remedy}"
                )));
            }
        };
        lane.warn(format!("{label}: asked again, as {error}"));
        let answer = without_thinking(&completion.content);
        match (answer.as_str(), completion.is_cut_off()) {
            ("", true) => max_output_tokens = max_output_tokens.saturating_mul(2),
            // Some servers blank a reply that does not fit the format, or file it under reasoning.
            ("", false) => schema = None,
            _ => {}
        }
        let retry = template::prompt(lane.cx.settings, "retry", &json!({ "error": error }))?;
        let echo = if answer.is_empty() { "…" } else { &answer };
        correction = vec![
            Message::new(Speaker::Assistant, echo),
            Message::new(Speaker::User, retry),
        ];
        // A loop in the prompt would only be continued.
        if error == LOOPING {
            shorten_echo(&mut correction);
        }
    }
}

/// The model's own mistake gives way before any evidence does. Says whether it was shortened.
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
) -> Result<Result<Completion, (FailureKind, String)>, Halt> {
    let estimate = chat.estimated_input();
    if let Some(context) = model
        .context_tokens
        .filter(|context| estimate.saturating_add(chat.max_output_tokens) > *context)
    {
        let cause = format!(
            "the prompt does not fit models.{}.context_tokens ({context})",
            role.name()
        );
        return Ok(Err((FailureKind::TooLong, cause)));
    }
    let completion = match lane.chat(role, model, label, chat).await? {
        Ok(completion) => completion,
        Err(failure) => return Ok(Err((failure.fault, failure.message))),
    };
    Ok(match completion.counted_input() {
        Some(read) if estimate >= MIN_TRUNCATED_PROMPT && read < chat.least_input() => Err((
            FailureKind::TooLong,
            format!(
                "the server read only {read} of about {estimate} prompt tokens; enlarge its \
                 context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            ),
        )),
        _ => Ok(completion),
    })
}

/// The output, and what had to be mended to get it.
fn understand<T: Task>(
    task: &T,
    completion: &Completion,
) -> Result<(T::Output, Option<&'static str>), String> {
    let (wants_json, is_cut_off) = (task.schema().is_some(), completion.is_cut_off());
    let is_object = |text| serde_json::from_str::<Value>(text).is_ok_and(|value| value.is_object());
    let answer = without_thinking(&completion.content);
    let text = match answer.as_str() {
        "" if is_cut_off => {
            return Err("the output limit went on reasoning".to_owned());
        }
        // Some servers file a constrained answer under reasoning.
        "" if wants_json && is_object(&completion.reasoning.text) => &completion.reasoning.text,
        "" => return Err("it was an empty reply".to_owned()),
        text => text,
    };
    let (json, mended) = match wants_json {
        true if is_cut_off => {
            return Err(CUT_OFF.to_owned());
        }
        true => answer::object(text)?,
        false if is_looping(text) && !is_cut_off => return Err(LOOPING.to_owned()),
        false => (Value::Null, None),
    };
    Ok((
        task.parse(&Reply {
            text,
            json,
            is_cut_off,
        })?,
        mended,
    ))
}
