//! Puts the tool calls of a stream together.
//!
//! Servers differ in what marks a new call. Some number every call 0, some repeat the name or make
//! up an id in each delta, and some send a call twice. Each call must come out exactly once.

use std::collections::HashSet;

use serde_json::{Deserializer, Value};

use super::ToolCall;
use crate::text::format::as_text;

#[derive(Debug, Default)]
pub struct ToolCalls(Vec<Partial>);

#[derive(Debug)]
struct Partial {
    index: Option<u64>,
    /// The call, with the arguments of all its deltas joined.
    call: ToolCall,
    /// Where the arguments of its latest delta begin.
    latest: usize,
}

impl ToolCalls {
    /// Adds a delta of the call that the server numbers `index`. Returns the text that it brought.
    pub fn absorb(&mut self, index: Option<u64>, delta: &Value) -> String {
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            given => as_text(given),
        };
        let new = ToolCall {
            id: text(&delta["id"]),
            name: text(&delta["function"]["name"]),
            arguments: text(&delta["function"]["arguments"]),
            extra_content: delta["extra_content"].clone(),
        };
        let brought = format!("{}{}", new.name, new.arguments);
        let at_index = |partial: &Partial| partial.index == index;
        let same_id = |partial: &Partial| !new.id.is_empty() && partial.call.id == new.id;
        let earlier = (self.0.iter().rposition(|old| at_index(old) && same_id(old)))
            .or(self.0.iter().rposition(at_index));
        match earlier.and_then(|at| self.0.get_mut(at)) {
            Some(partial) if partial.is_continued_by(&new) => partial.append(new),
            _ => self.0.push(Partial {
                index,
                call: new,
                latest: 0,
            }),
        }
        brought
    }

    pub fn finish(self) -> Vec<ToolCall> {
        let (mut seen, mut ids) = (HashSet::new(), HashSet::new());
        let mut calls = Vec::from_iter(self.0.into_iter().flat_map(Partial::finish));
        calls.retain_mut(|call| {
            let parsed = serde_json::from_str::<Value>(&call.arguments);
            let arguments = parsed.map_or(call.arguments.clone(), |value| value.to_string());
            let is_new = seen.insert((call.id.clone(), call.name.clone(), arguments));
            // Two calls must not answer to one id. The caller names those that have none.
            if !ids.insert(call.id.clone()) {
                call.id.clear();
            }
            is_new
        });
        calls
    }
}

impl Partial {
    fn is_continued_by(&self, new: &ToolCall) -> bool {
        let old = &self.call;
        if new.name.is_empty() || old.name.is_empty() {
            return true;
        }
        let has_other_id = !new.id.is_empty() && new.id != old.id;
        let arguments = old.arguments.trim();
        let is_whole =
            || arguments.ends_with('}') && serde_json::from_str::<Value>(arguments).is_ok();
        let adds_arguments = !["", "{}"].contains(&new.arguments.trim());
        new.name == old.name
            && match arguments {
                "" | "{}" => !has_other_id || adds_arguments,
                _ => !has_other_id || !is_whole() || new.arguments == old.arguments,
            }
    }

    fn append(&mut self, new: ToolCall) {
        let old = &mut self.call;
        for (kept, given) in [(&mut old.id, new.id), (&mut old.name, new.name)] {
            if kept.is_empty() {
                *kept = given;
            }
        }
        if old.extra_content.is_null() {
            old.extra_content = new.extra_content;
        }
        if !new.arguments.is_empty() {
            self.latest = old.arguments.len();
            old.arguments += &new.arguments;
        }
    }

    /// The call, or several where objects of arguments have come one after another.
    fn finish(self) -> Vec<ToolCall> {
        let joined = &self.call.arguments;
        let objects = |text: &str| {
            let values = Deserializer::from_str(text).into_iter::<serde_json::Map<_, _>>();
            values.collect::<Result<Vec<_>, _>>().ok()
        };
        let with = |arguments: String| ToolCall {
            arguments,
            ..self.call.clone()
        };
        match objects(joined) {
            Some(mut all) if all.len() > 1 => {
                let has_any = all.iter().any(|object| !object.is_empty());
                all.retain(|object| object.is_empty() != has_any);
                let texts = all.into_iter().map(|map| Value::Object(map).to_string());
                texts.map(with).collect()
            }
            // Each delta had all the arguments so far.
            None if self.latest > 0
                && objects(&joined[self.latest..]).is_some_and(|all| all.len() == 1)
                && joined[self.latest..].starts_with(joined.get(..2).unwrap_or(joined)) =>
            {
                vec![with(joined[self.latest..].to_owned())]
            }
            _ => vec![self.call],
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each delta is its index, id, name and arguments, and each call its name and arguments.
    #[track_caller]
    fn check(deltas: Value, expected: &[&str]) {
        let mut stream = ToolCalls::default();
        for delta in deltas.as_array().unwrap() {
            let function = json!({ "name": delta[2], "arguments": delta[3] });
            let call = json!({ "id": delta[1], "function": function });
            stream.absorb(delta[0].as_u64(), &call);
        }
        let calls = stream.finish().into_iter();
        let calls: Vec<_> = calls.map(|call| call.name + &call.arguments).collect();
        assert_eq!(calls, expected, "{deltas}");
    }

    #[test]
    fn each_call_comes_out_once_however_its_deltas_are_marked() {
        let (a, b) = (r#"{"a":1}"#, r#"{"a":2}"#);
        let (head, tail) = a.split_at(4);
        let (fa, fb) = (&*format!("f{a}"), &*format!("f{b}"));
        check(json!([[0, "", "f", a], [0, "", "f", b]]), &[fa, fb]);
        check(json!([[0, "x", "f", a], [1, "y", "f", a]]), &[fa, fa]);
        check(json!([[0, "x", "f", a], [1, "x", "f", b]]), &[fa, fb]);
        let no = Value::Null;
        let unclosed = json!([[0, "x", "f", r#"{"b":"#], [0, no, no, "{}"]]);
        check(unclosed, &[r#"f{"b":{}"#]);
        for two_calls in [
            json!([[0, "x", "f", "{"], [1, "y", "g", "{}"], [0, no, no, "}"]]),
            json!([[0, "x", "f", {}], [0, "y", "g", {}]]),
            json!([[no, no, "f", "{}"], [no, no, "g", "{}"]]),
        ] {
            check(two_calls, &["f{}", "g{}"]);
        }
        for one_call in [
            json!([[0, "x", "f", a], [0, "y", "f", a]]),
            json!([[0, "x", "f", a], [1, "x", "f", head], [1, no, no, tail]]),
            json!([[0, "x", "f", head], [0, no, "f", tail]]),
            json!([[0, "x", "f", ""], [0, "y", "f", head], [0, "z", no, tail]]),
            json!([[0, "x", "f", "{}"], [0, no, no, head], [0, no, no, tail]]),
            json!([[0, "x", "f", head], [0, "", "", tail], [0, "x", "f", a]]),
            json!([[0, "x", "f", head], [0, no, no, a]]),
        ] {
            check(one_call, &[fa]);
        }
    }
}
