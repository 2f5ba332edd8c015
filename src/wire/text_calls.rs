//! Tool calls that arrive as text, because the server could not parse the model's own notation.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Deserializer, Map, Value};

use super::ToolCall;
use crate::text::format::as_text;
use crate::text::{markdown, pattern};

/// What only a call has, in the notations of Qwen, Llama, Mistral, DeepSeek, Kimi, Claude and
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

/// `None` where `text` calls nothing. `tools` are the names that were offered.
pub fn calls_in(text: &str, tools: &[&str]) -> Option<TextCalls> {
    let code = markdown::code(text);
    let is_marked = MARK
        .find_iter(text)
        .any(|mark| !markdown::is_within(&code, mark.start()));
    let bare = unwrapped(text);
    // A misspelt name is for the model to hear of.
    let is_only_a_call = |keys: Map<String, Value>| keys.keys().eq(["name", "arguments"]);
    let is_marked = is_marked || serde_json::from_str(&bare).is_ok_and(is_only_a_call);
    let is_call = |call: &ToolCall| is_marked || tools.contains(&call.name.as_str());
    match as_json(&bare).or_else(|| as_tags(&bare)) {
        Some(calls) if !calls.is_empty() && calls.iter().all(is_call) => {
            Some(TextCalls::Whole(calls))
        }
        _ => (is_marked || tools.iter().any(|tool| resembles_call(text, tool)))
            .then_some(TextCalls::Unreadable),
    }
}

/// Without the tags or the fence around the calls.
fn unwrapped(text: &str) -> String {
    static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"</?tool_calls?>|<\|python_tag\|>|\[TOOL_CALLS\]|^```\w*\n|\n```$")
    });
    WRAPPER.replace_all(text, "").trim().to_owned()
}

/// `{"name": …, "arguments": …}`, several in a row, or a list of them.
fn as_json(text: &str) -> Option<Vec<ToolCall>> {
    let values = Deserializer::from_str(text).into_iter::<Value>();
    let values = values.collect::<Result<Vec<_>, _>>().ok()?;
    let items = values
        .iter()
        .flat_map(|value| match value.get("tool_calls").unwrap_or(value) {
            Value::Array(items) => items.as_slice(),
            one => std::slice::from_ref(one),
        });
    let call = |item: &Value| {
        let call = Some(&item["function"])
            .filter(|inner| inner.is_object())
            .unwrap_or(item);
        let arguments = call.get("arguments").or(call.get("parameters"))?;
        Some(ToolCall::new(call["name"].as_str()?, as_text(arguments)))
    };
    items.map(call).collect()
}

/// `<function=NAME>` around JSON, or around a `<parameter=NAME>` for each argument.
fn as_tags(text: &str) -> Option<Vec<ToolCall>> {
    let call = |part: &str| {
        let (name, body) = part.trim().strip_prefix("<function=")?.split_once('>')?;
        let parameter = |part: &str| {
            let (name, value) = part.trim().strip_prefix("<parameter=")?.split_once('>')?;
            Some((name.to_owned(), Value::from(value.trim_matches('\n'))))
        };
        let arguments: Map<String, Value> = match serde_json::from_str(body) {
            Ok(arguments) => arguments,
            Err(_) => elements(body, "</parameter>", parameter)?,
        };
        Some(ToolCall::new(name, Value::Object(arguments).to_string()))
    };
    elements(text, "</function>", call)
}

/// `text` as elements that each end in `closing`.
fn elements<T, All: FromIterator<T>>(
    text: &str,
    closing: &str,
    read: impl Fn(&str) -> Option<T>,
) -> Option<All> {
    let text = Some(text.trim()).filter(|text| text.is_empty() || text.ends_with(closing))?;
    text.split_terminator(closing).map(read).collect()
}

/// As in JSON among prose, `Action: tool`, or a last line of `tool(word="kelp")`.
fn resembles_call(text: &str, tool: &str) -> bool {
    let tool = regex::escape(tool);
    let shapes = format!(
        r#"(?m)["'](?:name|tool|tool_name|function|action)["']: ?["']{tool}["'],\s*["'](?:arguments|parameters|args|input|action_input)["']|^Action: ?{tool}\b|\b(?:default_api|functions)\.{tool}\(|^<{tool}>|^\[?{tool}\(.*\)\]?\s*(?:```)?\z"#
    );
    Regex::new(&shapes).is_ok_and(|shapes| shapes.is_match(text))
}
