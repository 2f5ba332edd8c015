//! Reads what `repr` and `str` make of one object, such as a `Document`. It evaluates nothing.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::text::pattern;

const MAX_DEPTH: usize = 32;

/// Whether a file begins as Python prints a dict, a list of them or an object.
pub fn looks_printed(text: &str) -> bool {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^\s*[\[(]*(\{\s*'|[A-Z]\w*\(|\w+=['"\[{\d])"#));
    START.is_match(text)
}

/// The class, if `text` names it, and the fields of `Class(a='x', b=2)` or of `a='x' b=2`.
pub fn object(text: &str) -> Option<(Option<&str>, Map<String, Value>)> {
    if let Some(fields) = document(text) {
        return Some((Some("Document"), fields));
    }
    let mut parser = Parser(text);
    let name = parser.name()?;
    if name.starts_with(char::is_uppercase) && parser.eat("(") {
        let fields = parser.fields(0)?;
        let is_whole = parser.eat(")") && parser.0.is_empty();
        return (is_whole && !fields.is_empty()).then_some((Some(name), fields));
    }
    let mut parser = Parser(text);
    let fields = parser.fields(0)?;
    // `x=1 y=2` may well be a sentence.
    let is_object = fields.len() > 1 && !fields.values().all(Value::is_number);
    (is_object && parser.0.is_empty()).then_some((None, fields))
}

/// `str` of a Document escapes nothing in its text.
fn document(text: &str) -> Option<Map<String, Value>> {
    let body = text.strip_prefix("page_content='")?;
    let (content, metadata) = match body.rsplit_once("' metadata=") {
        Some((content, printed)) => (content, Parser(printed).value(0).unwrap_or(printed.into())),
        None => (body.strip_suffix('\'')?, Value::Object(Map::new())),
    };
    let fields = [("metadata", metadata), ("page_content", content.into())];
    let fields = fields.map(|(key, value)| (key.to_owned(), value));
    Some(Map::from_iter(fields))
}

/// Holds the text that is left to parse.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        let rest = self.0.trim_start().strip_prefix(token);
        rest.inspect(|rest| self.0 = rest).is_some()
    }

    fn name(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let is_part = |c: char| c.is_alphanumeric() || "_.+-".contains(c);
        let (name, rest) = text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
        self.0 = rest;
        (!name.is_empty()).then_some(name)
    }

    /// Parses `a=1, b=2`, with or without the commas.
    fn fields(&mut self, depth: usize) -> Option<Map<String, Value>> {
        let mut fields = Map::new();
        while !self.0.trim_start().is_empty() && !self.0.trim_start().starts_with(')') {
            let key = self.name()?;
            self.eat("=").then_some(())?;
            fields.insert(key.to_owned(), self.value(depth + 1)?);
            self.eat(",");
        }
        Some(fields)
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            None
        } else if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) {
            self.string(quote).map(Value::String)
        } else if self.eat("[") {
            self.items("]", depth)
        } else if self.eat("(") {
            self.items(")", depth)
        } else if self.eat("{") {
            self.dict(depth)
        } else {
            self.word(depth)
        }
    }

    fn word(&mut self, depth: usize) -> Option<Value> {
        let start = self.0.trim_start();
        match self.name()? {
            "None" => Some(Value::Null),
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "nan" => Some("NaN".into()),
            _ if self.eat("(") => {
                let arguments = self.0;
                if let Some(fields) = self.fields(depth).filter(|_| self.eat(")")) {
                    return Some(Value::Object(fields));
                }
                // A call such as `datetime.date(2025, 1, 2)` is clearest as it stands.
                self.0 = arguments;
                self.items(")", depth)?;
                Some(start[..start.len() - self.0.len()].into())
            }
            number => number.parse().ok().map(Value::Number),
        }
    }

    fn items(&mut self, close: &str, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.value(depth + 1)?);
            self.eat(",");
        }
        Some(Value::Array(items))
    }

    fn dict(&mut self, depth: usize) -> Option<Value> {
        let mut fields = Map::new();
        while !self.eat("}") {
            let key = self.value(depth + 1)?;
            self.eat(":").then_some(())?;
            fields.insert(super::as_key(&key), self.value(depth + 1)?);
            self.eat(",");
        }
        Some(Value::Object(fields))
    }

    fn string(&mut self, quote: &str) -> Option<String> {
        let (mut text, mut chars) = (String::new(), self.0.chars());
        while !chars.as_str().starts_with(quote) {
            text.push(match chars.next()? {
                '\\' => match chars.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'x' => code_point(&mut chars, 2)?,
                    'u' => code_point(&mut chars, 4)?,
                    'U' => code_point(&mut chars, 8)?,
                    other => other,
                },
                other => other,
            });
        }
        self.0 = &chars.as_str()[quote.len()..];
        Some(text)
    }
}

fn code_point(chars: &mut std::str::Chars, digits: usize) -> Option<char> {
    let code = u32::from_str_radix(&chars.take(digits).collect::<String>(), 16).ok()?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Option<Value> {
        object(text).map(|(_, fields)| fields.into())
    }

    #[test]
    fn printed_objects_are_read() {
        let gap = r"Gap(section='a\'b\u4e2d', at=datetime.date(2025, 1, 2), of=[Q(n=-1.5), None])";
        let at = "datetime.date(2025, 1, 2)";
        let expected = json!({ "section": "a'b中", "at": at, "of": [{ "n": -1.5 }, null] });
        assert_eq!(read(gap), Some(expected));
        let expected = json!({ "a": "x", "b": { "1": true } });
        assert_eq!(read("a='x' b={1: True}"), Some(expected));
    }

    #[test]
    fn prose_is_no_object() {
        for prose in "x=1 y=2|a='x'|print(a='x')|Note(s) follow|a='x' and more|".split('|') {
            assert_eq!(read(prose), None, "{prose}");
        }
    }
}
