//! Tool calls that arrive as text, because the server could not parse the model's own notation.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Deserializer, Map, Value};

use super::ToolCall;
use crate::text::format::as_text;
use crate::text::{markdown, pattern};

/// Marks that only a call has, in the notations of Qwen, Llama, Mistral, DeepSeek, Kimi, Claude and
/// gpt-oss.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"</?(?:\w+:)?tool_calls?>|<function(?:[=_]| name=)|<\|python_tag\|>|\[TOOL_CALLS\]|<[|｜](?:tool[_▁]call|DSML)|<invoke name=|to=functions\.",
    )
});

#[derive(Debug, PartialEq)]
pub enum TextCalls {
    /// The text is these calls, and nothing else.
    Whole(Vec<ToolCall>),
    /// The text holds an attempt at a call, and so is no answer.
    Unreadable,
}

/// The calls in `text`, if it attempts any. `tools` are the names that were offered.
pub fn calls_in(text: &str, tools: &[&str]) -> Option<TextCalls> {
    let code = markdown::code(text);
    let mut marks = MARK.find_iter(text);
    let is_marked = marks.any(|mark| !markdown::is_within(&code, mark.start()));
    let bare = unwrapped(text);
    // A misspelt name is for the model to hear of.
    let is_only_a_call = |keys: Map<String, Value>| keys.keys().eq(["name", "arguments"]);
    let is_marked = is_marked || serde_json::from_str(&bare).is_ok_and(is_only_a_call);
    let is_call = |call: &ToolCall| is_marked || tools.contains(&call.name.as_str());
    let calls = as_json(&bare)
        .or_else(|| as_tags(&bare))
        .unwrap_or_default();
    if !calls.is_empty() && calls.iter().all(is_call) {
        return Some(TextCalls::Whole(calls));
    }
    let is_attempt = is_marked || tools.iter().any(|tool| resembles_call(text, tool));
    is_attempt.then_some(TextCalls::Unreadable)
}

/// The text without the tags or the fence around the calls.
fn unwrapped(text: &str) -> String {
    static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"</?tool_calls?>|<\|python_tag\|>|\[TOOL_CALLS\]|^```\w*\n|\n```$")
    });
    WRAPPER.replace_all(text, "").trim().to_owned()
}

/// Reads `{"name": …, "arguments": …}`, several in a row, or a list of them.
fn as_json(text: &str) -> Option<Vec<ToolCall>> {
    let mut calls = Vec::new();
    for value in Deserializer::from_str(text).into_iter::<Value>() {
        let value = value.ok()?;
        let items = match value.get("tool_calls").unwrap_or(&value) {
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        };
        for item in items {
            let function = item.get("function").filter(|inner| inner.is_object());
            let call = function.unwrap_or(item);
            let arguments = call.get("arguments").or(call.get("parameters"))?;
            calls.push(ToolCall::new(call["name"].as_str()?, as_text(arguments)));
        }
    }
    Some(calls)
}

/// Reads `<function=NAME>` around JSON, or around a `<parameter=NAME>` for each argument.
fn as_tags(text: &str) -> Option<Vec<ToolCall>> {
    let call = |part: &str| {
        let (name, body) = part.trim().strip_prefix("<function=")?.split_once('>')?;
        let parameter = |part: &str| {
            let (name, value) = part.trim().strip_prefix("<parameter=")?.split_once('>')?;
            Some((name.to_owned(), Value::from(value.trim_matches('\n'))))
        };
        let from_tags = || elements(body, "</parameter>")?.map(parameter).collect();
        let arguments = serde_json::from_str(body).ok().or_else(from_tags)?;
        Some(ToolCall::new(name, Value::Object(arguments).to_string()))
    };
    elements(text, "</function>")?.map(call).collect()
}

/// Splits `text` into elements that each end in `closing`.
fn elements<'a>(text: &'a str, closing: &'a str) -> Option<impl Iterator<Item = &'a str>> {
    let text = text.trim();
    (text.is_empty() || text.ends_with(closing)).then(|| text.split_terminator(closing))
}

/// Whether `text` has JSON among prose, `Action: tool`, or a last line of `tool(word="kelp")`.
fn resembles_call(text: &str, tool: &str) -> bool {
    let tool = regex::escape(tool);
    let shapes = format!(
        r#"(?m)["'](?:name|tool|tool_name|function|action)["']: ?["']{tool}["'],\s*["'](?:arguments|parameters|args|input|action_input)["']|^Action: ?{tool}\b|\b(?:default_api|functions)\.{tool}\(|^<{tool}>|^\[?{tool}\(.*\)\]?\s*(?:```)?\z"#
    );
    Regex::new(&shapes).is_ok_and(|shapes| shapes.is_match(text))
}
