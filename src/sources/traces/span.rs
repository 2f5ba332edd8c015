//! A span as every format is read into, with its attributes as JSON.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::infer::decode::{clean, decode};
use crate::run::Call;
use crate::text::format::as_text;
use crate::text::secrets::by_shape;
use crate::wire::otlp::{self, STATUS_ERROR, Traces, fields, hex};

/// The attributes of a resource that tell one process from another.
const PROCESS: [&str; 3] = ["service.name", "service.instance.id", "process.pid"];
/// What OpenInference puts in place of content that it was told to hide.
const REDACTED: &str = "__REDACTED__";
/// Most levels that the dots in an attribute's name stand for.
const DEEPEST: usize = 12;

#[derive(Debug, Default)]
pub struct Span {
    pub trace: String,
    pub id: String,
    /// Empty in a root.
    pub parent: String,
    pub name: String,
    pub start: Timestamp,
    pub end: Timestamp,
    pub attributes: Map<String, Value>,
    /// The name and the attributes of each.
    pub events: Vec<(String, Value)>,
    /// What it ended with, if that was an error. It may be empty.
    pub error: Option<String>,
    /// The service and the process that made it; empty where that is not known.
    pub process: Arc<str>,
    /// The call that it stands for, once that has been worked out.
    pub call: OnceLock<Option<Arc<Call>>>,
}

/// A score that was given to a span, and is kept beside its output.
#[derive(Clone, Debug)]
pub struct Score {
    pub span: String,
    pub name: String,
    pub value: Value,
    pub comment: Value,
}

impl Span {
    pub fn all_in(request: Traces) -> Vec<Self> {
        let mut spans = Vec::new();
        for group in request.resource_spans {
            let resource = fields(group.resource.unwrap_or_default().attributes);
            let parts = PROCESS.iter().filter_map(|name| resource.get(*name));
            let process: Arc<str> = parts.map(as_text).join("-").into();
            let sent = group.scope_spans.into_iter().flat_map(|scope| scope.spans);
            spans.extend(sent.map(|span| Self::of(span, process.clone())));
        }
        spans
    }

    fn of(span: otlp::Span, process: Arc<str>) -> Self {
        let time = |nanoseconds: u64| Timestamp::from_nanosecond(nanoseconds.into());
        let event = |event: otlp::Event| (event.name, fields(event.attributes).into());
        let status = span.status.filter(|status| status.code == STATUS_ERROR);
        let is_root = span.parent_span_id.iter().all(|byte| *byte == 0);
        Self {
            trace: hex(&span.trace_id),
            id: hex(&span.span_id),
            parent: hex(if is_root { &[] } else { &span.parent_span_id }),
            name: span.name,
            start: time(span.start_time_unix_nano).unwrap_or_default(),
            end: time(span.end_time_unix_nano).unwrap_or_default(),
            attributes: fields(span.attributes),
            events: span.events.into_iter().map(event).collect(),
            error: status.map(|status| status.message),
            process,
            call: OnceLock::new(),
        }
    }

    /// The attribute `name`, unless it is null or was hidden.
    pub fn get(&self, name: &str) -> Option<&Value> {
        let value = self.attributes.get(name);
        value.filter(|value| !value.is_null() && *value != REDACTED)
    }

    /// The first of `names` that it has as text.
    pub fn text(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name)?.as_str())
    }

    /// The first of `names` that it has as a number.
    pub fn number(&self, names: &[&str]) -> Option<f64> {
        names.iter().find_map(|name| number(self.get(name)?))
    }

    /// The attribute `name`, parsed if it is JSON in a text.
    pub fn json(&self, name: &str) -> Option<Value> {
        self.get(name).map(parsed)
    }

    /// The list that was flattened into attributes such as `NAME.0.role`.
    pub fn unflattened(&self, name: &str) -> Option<Value> {
        let mut tree = Value::Null;
        for (key, value) in self.attributes.iter().filter(|(_, it)| *it != REDACTED) {
            let Some(path) = key.strip_prefix(name).and_then(|it| it.strip_prefix('.')) else {
                continue;
            };
            let place = path.splitn(DEEPEST, '.').fold(&mut tree, |place, part| {
                if !place.is_object() {
                    *place = Map::new().into();
                }
                &mut place[part]
            });
            *place = value.clone();
        }
        Some(with_lists(tree)).filter(Value::is_array)
    }

    pub fn events_named(&self, wanted: &str) -> impl Iterator<Item = &Value> {
        let events = self.events.iter().filter(move |(name, _)| name == wanted);
        events.map(|(_, attributes)| attributes)
    }

    /// The first line of what it raised or reported, whether or not that counts as an error.
    pub fn complaint(&self) -> Option<String> {
        let raised = self.events_named("exception").last();
        let raised = raised.and_then(|exception| exception["exception.message"].as_str());
        let reported = self.text(&["langfuse.observation.status_message", "error.type"]);
        let texts = [self.error.as_deref(), raised, reported].into_iter();
        let text = texts.flatten().find(|text| !text.is_empty())?;
        let line = text.split("Traceback (most").next()?.lines().next()?;
        Some(by_shape(line).into_owned())
    }

    /// The scores in its events, under the names for generative AI.
    pub fn scores(&self) -> impl Iterator<Item = Score> {
        let results = self.events_named("gen_ai.evaluation.result");
        results.filter_map(|result| {
            let value = result.get("gen_ai.evaluation.score.value");
            Some(Score {
                span: self.id.clone(),
                name: result["gen_ai.evaluation.name"].as_str()?.to_owned(),
                value: value
                    .or(result.get("gen_ai.evaluation.score.label"))?
                    .clone(),
                comment: result["gen_ai.evaluation.explanation"].clone(),
            })
        })
    }
}

pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// The JSON in `value`, if it is a text with nothing else in it; otherwise `value`.
pub fn parsed(value: &Value) -> Value {
    let text = value.as_str().filter(|it| it.starts_with(['{', '[', '"']));
    // Python writes NaN, which only the slower reader takes.
    let lenient = |text: &str| {
        let decoded = Some(decode(text.as_bytes())).filter(|it| it.error.is_none());
        decoded?.values.into_iter().exactly_one().ok()
    };
    let json = text.and_then(|text| serde_json::from_str(text).ok().or_else(|| lenient(text)));
    clean(json.unwrap_or_else(|| value.clone()))
}

/// Makes a list of each object whose keys are all numbers.
fn with_lists(value: Value) -> Value {
    let Value::Object(fields) = value else {
        return value;
    };
    let place = |key: &str| key.parse::<usize>().ok();
    let is_list = !fields.is_empty() && fields.keys().all(|key| place(key).is_some());
    let fields = fields.into_iter().map(|(key, it)| (key, with_lists(it)));
    match is_list {
        true => (fields.sorted_by_key(|(key, _)| place(key)).map(|it| it.1)).collect(),
        false => fields.collect(),
    }
}
