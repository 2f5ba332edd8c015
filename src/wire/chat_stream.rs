//! Puts the chunks of a chat completion together. Servers leave out fields and invent values.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::Completion;
use super::tool_calls::ToolCalls;
use crate::text::pattern;

/// Levels of `usage` that are kept: counts, and counts of their parts.
const USAGE_DEPTH: usize = 3;
/// Fewest bytes of text that a delta does not repeat by chance.
const TELLING_BYTES: usize = 8;

#[derive(Debug, Default)]
pub struct ChatStream {
    completion: Completion,
    content: Deltas,
    reasoning: Deltas,
    tool_calls: ToolCalls,
    /// The length of all the text that has come.
    bytes: usize,
    /// The escape of the first half of a character that a chunk ended in.
    half_character: String,
}

impl ChatStream {
    /// Adds a chunk, or a whole reply that was not streamed. Returns the text that it brought.
    pub fn absorb(&mut self, chunk: &Value) -> String {
        let choice = &chunk["choices"][0];
        let is_whole = choice["message"].is_object() && !choice["delta"].is_object();
        let finish_reason = choice["finish_reason"].as_str();
        let is_last = is_whole || finish_reason.is_some_and(|reason| !reason.is_empty());
        let part = &choice[if is_whole { "message" } else { "delta" }];
        let (content, thoughts) = content_and_thoughts(&part["content"]);
        let named = ["reasoning_content", "reasoning"]
            .map(|name| (name, part[name].as_str().unwrap_or_default()));
        let mut spellings = named.into_iter().chain([("thinking", &*thoughts)]);
        let mut brought = String::new();
        if let Some((name, text)) = spellings.find(|(_, text)| !text.is_empty()) {
            self.completion.reasoning.field = (name != "reasoning_content").then(|| name.into());
            brought += self.reasoning.push(text, is_whole, is_last);
        }
        brought += self.content.push(&content, is_whole, is_last);
        let calls = part["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
        if is_whole && !calls.is_empty() {
            self.tool_calls = ToolCalls::default();
        }
        for (at, call) in (0..).zip(calls) {
            let position = (is_whole && call.is_object()).then_some(at);
            let index = position.or(call["index"].as_u64());
            brought += &self.tool_calls.absorb(index, call);
        }
        let refusal = part["refusal"].as_str().unwrap_or_default();
        self.completion.refusal += refusal;
        self.bytes += brought.len() + refusal.len() + calls.len();
        self.absorb_reasoning_state(part, is_whole);

        let reason = &mut self.completion.finish_reason;
        match finish_reason {
            // Some servers put an empty reason in every chunk.
            Some("") | None if reason.is_some() => {}
            None if !is_whole => {}
            given => *reason = Some(given.unwrap_or_default().to_owned()),
        }
        let places = [&chunk["usage"], &choice["usage"], &chunk["x_groq"]["usage"]];
        if let Some(usage) = places.into_iter().find(|usage| usage.is_object()) {
            // Anthropic counts the input at the start of a stream, and the output at its end.
            json_patch::merge(&mut self.completion.usage, &shallow(usage, USAGE_DEPTH));
        }
        brought
    }

    fn absorb_reasoning_state(&mut self, part: &Value, is_whole: bool) {
        let state = &mut self.completion.reasoning.state;
        for name in ["extra_content", "encrypted_content", "reasoning_opaque"] {
            let given = Some(&part[name]).filter(|value| !value.is_null() && *value != "");
            state.extend(given.map(|value| (name.to_owned(), value.clone())));
        }
        let given = part["reasoning_details"].as_array();
        let Some(given) = given.filter(|details| !details.is_empty()) else {
            return;
        };
        match state.get_mut("reasoning_details") {
            Some(Value::Array(details)) if !is_whole => {
                given.iter().for_each(|piece| add_detail(details, piece));
            }
            _ => drop(state.insert("reasoning_details".to_owned(), given.clone().into())),
        }
    }

    /// Parses a chunk that is invalid JSON because it splits a surrogate pair with another.
    pub fn parse_split(&mut self, data: &str) -> Option<Value> {
        static HALF: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\\ud[89ab]\w\w\\ud[c-f]\w\w|(?<first>\\ud[89ab]\w\w)|(?<second>\\ud[c-f]\w\w)|\\.",
            )
        });
        let held = &mut self.half_character;
        let whole = HALF.replace_all(data, |found: &Captures| {
            match (found.name("first"), found.name("second")) {
                (Some(first), _) => {
                    first.as_str().clone_into(held);
                    String::new()
                }
                (_, Some(_)) if held.is_empty() => r"\ufffd".to_owned(),
                (_, Some(second)) => std::mem::take(held) + second.as_str(),
                _ => found[0].to_owned(),
            }
        });
        serde_json::from_str(&whole).ok()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes as u64
    }

    /// Ends the reply as one that reached the output limit.
    pub fn cut_off(&mut self) {
        self.completion.finish_reason = Some("length".to_owned());
    }

    pub fn finish(self) -> Completion {
        let mut completion = self.completion;
        completion.content = self.content.text;
        completion.reasoning.text = self.reasoning.text;
        completion.tool_calls = self.tool_calls.finish();
        completion
    }
}

/// A text that comes in pieces. With some servers, a piece repeats all that came before it.
#[derive(Debug, Default)]
struct Deltas {
    text: String,
    /// The latest piece, while each has begun with the one before it.
    growing: Option<String>,
    /// How many pieces have been longer than the one that they began with.
    growths: usize,
}

impl Deltas {
    /// Returns the part of `piece` that is new.
    fn push<'a>(&mut self, piece: &'a str, is_whole: bool, is_last: bool) -> &'a str {
        if piece.is_empty() {
            return piece;
        }
        let repeated = self.growing.take().filter(|last| piece.starts_with(last));
        self.growing = (self.text.is_empty() || repeated.is_some()).then(|| piece.to_owned());
        self.growths += usize::from(repeated.as_ref().is_some_and(|last| last != piece));
        let old = match repeated {
            // A model may well say the same again, unless that is all of its last chunk.
            Some(last) if last == piece && self.growths == 0 && !is_last => None,
            // Two short pieces, such as "1" and "12", prove nothing until a third grows too.
            Some(last) if self.growths > 1 => Some(last.len()),
            _ if is_whole || self.text.len() >= TELLING_BYTES => {
                piece.starts_with(&self.text).then_some(self.text.len())
            }
            _ => None,
        };
        match old {
            Some(_) => piece.clone_into(&mut self.text),
            None => self.text += piece,
        }
        &piece[old.unwrap_or(0)..]
    }
}

/// Splits `content`, which may be a list of parts, into its text and its thinking.
pub(super) fn content_and_thoughts(content: &Value) -> (String, String) {
    let mut text = content.as_str().unwrap_or_default().to_owned();
    let mut thoughts = String::new();
    for part in content.as_array().into_iter().flatten() {
        let said = part["text"].as_str().unwrap_or_default();
        match part["type"].as_str() {
            None | Some("text" | "input_text" | "output_text") if part["thought"] != true => {
                text += said
            }
            _ => thoughts += &(content_and_thoughts(&part["thinking"]).0 + said),
        }
    }
    (text, thoughts)
}

/// Adds a piece of `reasoning_details`. OpenRouter streams a detail's text in pieces, and last its
/// signature, which holds only for the whole text. Details of different types may share an index.
fn add_detail(details: &mut Vec<Value>, piece: &Value) {
    let is_same = |last: &&mut Value| {
        let has_text = last["text"].is_string() || last["summary"].is_string();
        has_text && last["type"] == piece["type"] && last["index"] == piece["index"]
    };
    let Some(Value::Object(last)) = details.last_mut().filter(is_same) else {
        return details.push(piece.clone());
    };
    for (name, value) in piece.as_object().into_iter().flatten() {
        match (name.as_str(), last.entry(name).or_insert(Value::Null)) {
            ("text" | "summary", Value::String(text)) => {
                *text += value.as_str().unwrap_or_default()
            }
            (_, kept) if kept.is_null() || kept == "" => *kept = value.clone(),
            _ => {}
        }
    }
}

fn shallow(value: &Value, depth: usize) -> Value {
    match value {
        Value::Object(fields) if depth > 0 => (fields.iter())
            .map(|(name, part)| (name.clone(), shallow(part, depth - 1)))
            // In a merge, a null would erase an earlier count.
            .filter(|(_, part)| !part.is_null())
            .collect(),
        Value::Object(_) | Value::Array(_) => Value::Null,
        plain => plain.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::run::Usage;
    use crate::wire::Finish;

    fn read(chunks: impl IntoIterator<Item = Value>) -> Completion {
        let mut stream = ChatStream::default();
        for chunk in chunks {
            stream.absorb(&chunk);
        }
        stream.finish()
    }

    #[test]
    fn a_null_count_leaves_the_earlier_one() {
        let usages = [
            json!({ "input_tokens": 5000 }),
            json!({ "input_tokens": null, "output_tokens": 9 }),
        ];
        let usage = read(usages.map(|usage| json!({ "usage": usage }))).usage;
        assert_eq!(usage, json!({ "input_tokens": 5000, "output_tokens": 9 }));
    }

    #[test]
    fn deltas_are_joined_unless_they_repeat_what_came_before() {
        for (pieces, text) in [
            ("Ti|des| turn", "Tides turn"),
            ("1|12| m", "112 m"),
            ("#|#|#| Tides", "### Tides"),
            ("Tides turn. |Tides turn. ", "Tides turn. Tides turn. "),
            ("-|-|--|x", "----x"),
            ("T|Ti|Tid|Tide|Tide", "Tide"),
            ("潮|潮汐|潮汐发电", "潮汐发电"),
            ("Tides turn|Tides turn twice", "Tides turn twice"),
            ("Tides |turn|Tides turn", "Tides turn"),
        ] {
            let chunk = |piece| json!({ "choices": [{ "delta": { "content": piece } }] });
            assert_eq!(read(pieces.split('|').map(chunk)).content, text);
        }
    }

    #[test]
    fn a_stream_that_breaks_is_not_whole_whatever_its_chunks_said() {
        for reason in ["", "error"] {
            let chunk =
                json!({ "choices": [{ "delta": { "content": "Ti" }, "finish_reason": reason }] });
            assert_eq!(read([chunk]).finish(false), Finish::Broken);
        }
    }

    #[test]
    fn missing_or_zero_counts_are_estimated_and_marked() {
        for (usage, input) in [
            (Value::Null, 100),
            (json!({ "prompt_tokens": 9, "total_tokens": 9 }), 9),
            (json!({ "prompt_tokens": 0, "completion_tokens": 0 }), 100),
        ] {
            let reply =
                json!({ "choices": [{ "message": { "content": "12345678" } }], "usage": usage });
            assert_eq!(read([reply]).usage(100), Usage::estimate(input, 2));
        }
    }
}
