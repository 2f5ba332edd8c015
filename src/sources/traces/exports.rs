//! The JSON that Langfuse and LangSmith export, as the spans that their SDKs would have sent.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::messages::items;
use super::span::{Score, Span, parsed};
use super::vocabulary::{LANGFUSE, LANGSMITH, Vocabulary};
use crate::infer::decode::entries;

/// The fields under which an export, a page of an API or a row has more rows.
const LISTS: [&str; 7] = [
    "data",
    "items",
    "runs",
    "child_runs",
    "trace",
    "observations",
    "scores",
];
/// Some field of these is in every export.
const SIGNS: [&str; 5] = [
    r#""run_type""#,
    r#""dotted_order""#,
    r#""traceId""#,
    r#""observations""#,
    r#""parent_observation_id""#,
];

/// Whether a file that begins with `head` is worth parsing, to see if it is an export.
pub fn may_begin(head: &str) -> bool {
    head.trim_start().starts_with(['{', '[']) && SIGNS.iter().any(|sign| head.contains(sign))
}

pub fn read(export: Value) -> (Vec<Span>, Vec<Score>) {
    let (mut spans, mut scores, mut pending) = (Vec::new(), Vec::new(), vec![export]);
    while let Some(mut row) = pending.pop() {
        if let Value::Array(rows) = row {
            pending.extend(rows);
            continue;
        }
        pending.extend(
            LISTS
                .iter()
                .filter_map(|name| Some(row.get_mut(name)?.take())),
        );
        if let Some(span) = langsmith_run(&row) {
            scores.extend(langsmith_feedback(&row, &span.id));
            spans.push(span);
        } else if let Some(span) = langfuse_observation(&row) {
            spans.push(span);
        } else {
            scores.extend(langfuse_score(&row));
        }
    }
    (spans, scores)
}

fn langsmith_run(run: &Value) -> Option<Span> {
    let kind = run["run_type"].as_str()?;
    let metadata = field(run, &["/extra/metadata", "/metadata"]);
    let mut attributes = json!({
        "gen_ai.request.model": metadata["ls_model_name"],
        "gen_ai.request.temperature": metadata["ls_temperature"],
        "gen_ai.usage.input_tokens": run["prompt_tokens"],
        "gen_ai.usage.output_tokens": run["completion_tokens"],
        "gen_ai.usage.cost": run["total_cost"],
    });
    let content = [&run["inputs"], &run["outputs"]];
    describe(&mut attributes, &LANGSMITH, kind, content, metadata);
    // The newer API lists all the ancestors, with the parent last.
    let ancestors = items(&run["parent_run_ids"]).iter();
    let parent = ancestors
        .chain([&run["parent_run_id"]])
        .rev()
        .find_map(Value::as_str);
    Some(Span {
        trace: text(run, &["/trace_id"])?,
        parent: parent.unwrap_or_default().to_owned(),
        error: text(run, &["/error"]).filter(|error| !error.is_empty()),
        ..span(run, attributes)?
    })
}

fn langsmith_feedback(run: &Value, id: &str) -> impl Iterator<Item = Score> {
    entries(&run["feedback_stats"]).map(|(name, stats)| Score {
        span: id.to_owned(),
        name: name.clone(),
        value: stats["avg"].clone(),
        comment: stats["comments"][0].clone(),
    })
}

/// The API spells its fields in camel case, and the export to a bucket with underscores.
fn langfuse_observation(row: &Value) -> Option<Span> {
    const KINDS: &str =
        "SPAN GENERATION EVENT AGENT TOOL CHAIN RETRIEVER EVALUATOR EMBEDDING GUARDRAIL";
    let is_known = |kind: &&str| KINDS.split(' ').any(|known| known == *kind);
    let kind = row["type"].as_str().filter(is_known)?;
    let cost = field(
        row,
        &[
            "/costDetails/total",
            "/cost_details/total",
            "/totalCost",
            "/calculatedTotalCost",
        ],
    );
    let model = field(
        row,
        &["/model", "/providedModelName", "/provided_model_name"],
    );
    let usage = field(row, &["/usageDetails", "/usage_details", "/usage"]);
    let settings = field(row, &["/modelParameters", "/model_parameters"]);
    let message = field(row, &["/statusMessage", "/status_message"]);
    let mut attributes = json!({
        "gen_ai.request.model": model,
        "gen_ai.usage.cost": cost,
        "langfuse.observation.usage_details": usage,
        "langfuse.observation.model.parameters": settings,
        "langfuse.observation.status_message": message,
        "session.id": field(row, &["/sessionId", "/session_id"]),
    });
    let (content, metadata) = ([&row["input"], &row["output"]], parsed(&row["metadata"]));
    describe(&mut attributes, &LANGFUSE, kind, content, &metadata);
    Some(Span {
        trace: text(row, &["/traceId", "/trace_id"])?,
        parent: text(row, &["/parentObservationId", "/parent_observation_id"]).unwrap_or_default(),
        error: (row["level"] == "ERROR").then(String::new),
        ..span(row, attributes)?
    })
}

fn langfuse_score(row: &Value) -> Option<Score> {
    Some(Score {
        span: text(row, &["/observationId", "/observation_id", "/subject/id"])?,
        name: text(row, &["/name"])?,
        value: row.get("value")?.clone(),
        comment: row["comment"].clone(),
    })
}

/// Adds a row's kind, input, output and metadata under their names in `vocabulary`.
fn describe(
    attributes: &mut Value,
    vocabulary: &Vocabulary,
    kind: &str,
    [input, output]: [&Value; 2],
    metadata: &Value,
) {
    attributes[vocabulary.kind] = kind.into();
    attributes[vocabulary.input] = input.clone();
    attributes[vocabulary.output] = output.clone();
    for (name, value) in entries(metadata) {
        attributes[format!("{}{name}", vocabulary.metadata)] = value.clone();
    }
}

/// What the rows of both have in common.
fn span(row: &Value, attributes: Value) -> Option<Span> {
    let start = time(field(row, &["/startTime", "/start_time"]))?;
    Some(Span {
        id: text(row, &["/id"])?,
        name: text(row, &["/name"]).unwrap_or_default(),
        start,
        end: time(field(row, &["/endTime", "/end_time"])).unwrap_or(start),
        attributes: serde_json::from_value(attributes).ok()?,
        ..Span::default()
    })
}

/// A time with no offset is in UTC.
fn time(value: &Value) -> Option<Timestamp> {
    let text = value.as_str()?;
    let in_utc = || {
        TimeZone::UTC
            .to_timestamp(text.parse::<DateTime>().ok()?)
            .ok()
    };
    text.parse().ok().or_else(in_utc)
}

/// The first of `places` that is not null.
fn field<'a>(row: &'a Value, places: &[&str]) -> &'a Value {
    let mut found = places.iter().filter_map(|place| row.pointer(place));
    found.find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

fn text(row: &Value, places: &[&str]) -> Option<String> {
    field(row, places).as_str().map(String::from)
}
