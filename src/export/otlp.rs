//! Runs as OTLP/JSON traces, under the OpenTelemetry names for generative AI.
//!
//! A run has the durations of its parts and not their times, so spans are laid end to end
//! from its start.

use std::collections::HashMap;
use std::ops::Range;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::run::{Call, CallKind, Policy, Round, Run, Step, StepStatus, ToolCall, Turn};
use crate::text::digest;

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const ERROR: u8 = 2;

/// One trace. `now` stands in for a start that is not known.
pub fn trace(run: &Run, now: Timestamp, has_content: bool) -> Value {
    let mut trace = Trace {
        id: trace_id(run),
        has_content,
        policy: run.policy,
        start: run.started.unwrap_or(now),
        spans: Vec::new(),
    };
    let end = (run.rounds.iter()).fold(0, |at, round| trace.round(round, at));
    let attributes = json!({
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.workflow.name": "loopscope",
        "loopscope.run.id": run.id,
        "loopscope.run.name": run.name,
        "loopscope.run.goal": run.goal,
        "loopscope.run.status": run.status.name(),
        "loopscope.run.reason": run.status.reason(),
        "loopscope.run.message": trace.content(run.status.message()),
    "loopscope.run.accepted": run.status.is_accepted(),
        "loopscope.run.best_round": run.best_round,
        "loopscope.run.parent": run.parent.as_ref().map(|own| &own.id),
    });
    let has_failed = matches!(run.status.reason(), Some("outage" | "failures" | "error"));
    trace.add(Span {
        error: run.status.message().filter(|_| has_failed),
        ..Span::new("", "invoke_workflow loopscope", 0..end, attributes)
    });
    let scope = json!({ "name": "loopscope", "version": env!("CARGO_PKG_VERSION") });
    json!({
        "resource": { "attributes": key_values(json!({ "service.name": "loopscope" })) },
        "scopeSpans": [{ "scope": scope, "spans": trace.spans }],
    })
}

/// Another program's run is known by its path, where the next run may be written.
fn trace_id(run: &Run) -> String {
    let first = run.rounds.first().filter(|_| run.started.is_none());
    digest(
        &json!([
            run.id,
            run.started,
            first.map(|own| (&run.goal, &own.report, own.score()))
        ])
        .to_string(),
    )
}

struct Trace {
    id: String,
    policy: Option<Policy>,
    /// Whether prompts, replies and outputs go along.
    has_content: bool,
    start: Timestamp,
    spans: Vec<Value>,
}

struct Span<'a> {
    /// Such as `/3/2`, whose parent is `/3`. Ids follow from it, so a second export adds nothing.
    path: &'a str,
    name: &'a str,
    kind: u8,
    /// In milliseconds from the start.
    time: Range<u64>,
    attributes: Value,
    evaluations: Vec<Value>,
    error: Option<&'a str>,
}

impl<'a> Span<'a> {
    fn new(path: &'a str, name: &'a str, time: Range<u64>, attributes: Value) -> Self {
        Self {
            path,
            name,
            kind: INTERNAL,
            time,
            attributes,
            evaluations: Vec::new(),
            error: None,
        }
    }
}

impl Trace {
    fn add(&mut self, span: Span) {
        let trace = &self.id;
        let id = |path: &str| digest(&format!("{trace}{path}"))[..16].to_owned();
        let nanoseconds = |ms: u64| {
            (self.start.as_nanosecond() + i128::from(ms) * 1_000_000)
                .clamp(0, u64::MAX.into())
                .to_string()
        };
        let event = |own| json!({ "name": "gen_ai.evaluation.result", "timeUnixNano": nanoseconds(span.time.end), "attributes": key_values(own) });
        let span = json!({
            "traceId": trace,
            "spanId": id(span.path),
            "parentSpanId": span.path.rsplit_once('/').map(|(parent, _)| id(parent)).unwrap_or_default(),
            "name": span.name,
            "kind": span.kind,
            "startTimeUnixNano": nanoseconds(span.time.start),
            "endTimeUnixNano": nanoseconds(span.time.end),
            "attributes": key_values(span.attributes),
            "events": Value::from_iter(span.evaluations.into_iter().map(event)),
            "status": span.error.map_or(json!({}), |own| json!({ "code": ERROR, "message": self.content(own).unwrap_or_default() })),
        });
        self.spans.push(span);
    }

    fn content<T>(&self, content: T) -> Option<T> {
        self.has_content.then_some(content)
    }

    /// This and the next two return when the span ends.
    fn round(&mut self, round: &Round, start: u64) -> u64 {
        let path = format!("/{}", round.number);
        let steps = round.steps.iter().enumerate();
        let end = steps.fold(start, |at, (index, step)| {
            self.step(&format!("{path}/{index}"), step, at)
        });
        let attributes = json!({
            "loopscope.round.number": round.number,
            "loopscope.round.score": round.score(),
            "loopscope.round.gaps": round.gaps.as_ref().map(Vec::len),
            "loopscope.round.tokens": round.usage.map(|own| own.tokens()),
            "loopscope.round.decision": round.decision.as_ref().map(|own| &own.text),
            "loopscope.round.report": self.content(&round.report),
        });
        let (name, evaluations) = (format!("round {}", round.number), self.evaluations(round));
        self.add(Span {
            evaluations,
            ..Span::new(&path, &name, start..end, attributes)
        });
        end
    }

    fn evaluations(&self, round: &Round) -> Vec<Value> {
        let Some(evaluation) = &round.evaluation else {
            return Vec::new();
        };
        let result = |name: &str, value: Option<f64>, label: Option<&str>, why: Option<&String>| {
            json!({
                "gen_ai.evaluation.name": name,
                "gen_ai.evaluation.score.value": value,
                "gen_ai.evaluation.score.label": label,
                "gen_ai.evaluation.explanation": self.content(why),
            })
        };
        let judged = round.decision.as_ref().filter(|_| round.score().is_some());
        let passes = judged
            .zip(self.policy)
            .map(|(own, policy)| policy.passes(&own.outcome));
        let mut total = result(
            "score",
            round.score(),
            passes.map(|own| if own { "pass" } else { "fail" }),
            evaluation.not_judged.as_ref(),
        );
        total["error.type"] = json!(round.score().is_none().then_some("not_judged"));
        let dimensions = evaluation
            .dimensions
            .iter()
            .map(|own| result(&own.name, Some(own.score), None, Some(&own.reason)));
        let violations = evaluation.violations.iter().map(|own| {
            result(
                &format!("rule {}", own.rule),
                None,
                Some("fail"),
                Some(&own.text),
            )
        });
        [total]
            .into_iter()
            .chain(dimensions)
            .chain(violations)
            .collect()
    }

    fn step(&mut self, path: &str, step: &Step, start: u64) -> u64 {
        let mut lanes = HashMap::new();
        let first = step.calls.iter().filter_map(|call| call.started).min();
        for (index, call) in step.calls.iter().enumerate() {
            let end = lanes.entry(call.place.lane).or_insert(start);
            // A program's calls have their times. The engine's follow one another in their lanes.
            let delay = first
                .zip(call.started)
                .map(|(first, started)| started.as_millisecond().abs_diff(first.as_millisecond()));
            let begins = delay.map_or(*end, |delay| start.saturating_add(delay));
            *end = self
                .call(&format!("{path}/{index}"), call, begins)
                .max(*end);
        }
        let end = lanes
            .into_values()
            .fold(start.saturating_add(step.ms.unwrap_or(0)), u64::max);
        let attributes = json!({ "loopscope.step.note": self.content(&step.note) });
        let error = (step.status == Some(StepStatus::Failed)).then_some(step.note.as_str());
        self.add(Span {
            error,
            ..Span::new(path, &step.name, start..end, attributes)
        });
        end
    }

    fn call(&mut self, path: &str, call: &Call, start: u64) -> u64 {
        let (request, reply) = (&*call.whole().request, &*call.reply);
        let model = call.exchange().model.as_deref().unwrap_or(call.kind.name());
        let (operation, subject, mut attributes) = match call.kind {
            CallKind::Model | CallKind::Extractive => ("chat", model, self.inference(call)),
            CallKind::Embedding => ("embeddings", model, self.inference(call)),
            CallKind::Search | CallKind::Folder | CallKind::Page => (
                "retrieval",
                call.kind.name(),
                json!({
                    "gen_ai.data_source.id": call.kind.name(),
                    "gen_ai.retrieval.query.text": self.content(&call.label),
                    "loopscope.call.reply": self.content(reply),
                }),
            ),
            CallKind::Command | CallKind::File | CallKind::Person => (
                "execute_tool",
                call.kind.name(),
                json!({
                    "gen_ai.tool.name": call.kind.name(),
                    "gen_ai.tool.call.arguments": self.content(request),
                    "gen_ai.tool.call.result": self.content(reply),
                }),
            ),
            CallKind::SubLoop => (
                "invoke_agent",
                call.kind.name(),
                json!({ "gen_ai.agent.id": call.sub_loop_id() }),
            ),
        };
        attributes["gen_ai.operation.name"] = operation.into();
        attributes["loopscope.call.label"] = json!(self.content(&call.label));
        attributes["loopscope.call.inherited"] = json!(call.inherited.then_some(true));
        attributes["error.type"] = json!(call.failure.as_ref().map(|own| own.fault));
        let (name, end) = (
            format!("{operation} {subject}"),
            start.saturating_add(call.ms),
        );
        self.add(Span {
            kind: if matches!(call.kind, CallKind::Model | CallKind::Embedding) {
                CLIENT
            } else {
                INTERNAL
            },
            error: call.failure.as_ref().map(|own| own.message.as_str()),
            ..Span::new(path, &name, start..end, attributes)
        });
        end
    }

    /// Only what this run paid a server for counts as usage, since a dashboard prices it.
    fn inference(&self, call: &Call) -> Value {
        let (exchange, is_real) = (call.exchange(), call.kind != CallKind::Extractive);
        let usage = Some(call.usage).filter(|_| is_real && !call.inherited);
        let prompt = (!exchange.prompt.is_empty())
            .then(|| Value::from_iter(exchange.prompt.iter().map(message)));
        let answer = exchange.reply.as_ref().map(|reply| {
            let mut answer = message(reply);
            answer["finish_reason"] = exchange.finish_reason.as_deref().unwrap_or("stop").into();
            json!([answer])
        });
        json!({
            "gen_ai.provider.name": if is_real { "openai" } else { "loopscope" },
            "gen_ai.request.model": exchange.model,
            "gen_ai.request.temperature": exchange.temperature,
            "gen_ai.request.max_tokens": exchange.max_output_tokens,
            "gen_ai.usage.input_tokens": usage.map(|own| own.input),
            "gen_ai.usage.output_tokens": usage.map(|own| own.output),
            "gen_ai.input.messages": self.content(prompt),
            "gen_ai.output.messages": self.content(answer),
            "loopscope.usage.estimated": usage.map(|own| own.estimated),
            "loopscope.usage.cost": usage.and_then(|own| own.cost),
        })
    }
}

fn message(turn: &Turn) -> Value {
    let text = match &turn.tool_call_id {
        Some(id) => Some(json!({ "type": "tool_call_response", "id": id, "response": turn.text })),
        None => (!turn.text.is_empty()).then(|| json!({ "type": "text", "content": turn.text })),
    };
    let calls = turn.tool_calls.iter().map(
        |ToolCall {
             id,
             name,
             arguments,
             ..
         }| {
            json!({ "type": "tool_call", "id": id, "name": name, "arguments": arguments })
        },
    );
    json!({ "role": turn.role, "parts": Value::from_iter(text.into_iter().chain(calls)) })
}

/// Null is left out, and a structure becomes its JSON, which every back end takes.
fn key_values(attributes: Value) -> Value {
    let pair = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::Null => return None,
            Value::Bool(own) => json!({ "boolValue": own }),
            Value::Number(own) if own.is_i64() => json!({ "intValue": own.to_string() }),
            Value::Number(own) => json!({ "doubleValue": own }),
            Value::String(own) => json!({ "stringValue": own }),
            structure => json!({ "stringValue": structure.to_string() }),
        };
        Some(json!({ "key": key, "value": value }))
    };
    attributes
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(pair)
        .collect()
}
