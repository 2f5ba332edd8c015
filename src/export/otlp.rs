//! Runs as OTLP/JSON traces, under the OpenTelemetry names for generative AI.
//!
//! A run has the durations of its parts and not their times, so spans are laid end to end
//! from its start.

use std::collections::HashMap;
use std::ops::Range;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::run::SuspendReason::{Failures, Outage};
use crate::run::{Call, CallKind, Policy, Round, Run, Standing, Status, Step, StepStatus, Turn};
use crate::text::digest;

const KIND_INTERNAL: u8 = 1;
const KIND_CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

/// The run as one trace. `now` stands in for a start that is not known.
pub fn trace(run: &Run, now: Timestamp, has_content: bool) -> Value {
    let mut trace = TraceBuilder {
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
        "loopscope.run.parent": run.parent.as_ref().map(|parent| &parent.id),
    });
    let error = match &run.status {
        Status::Suspended(why) if matches!(why.reason, Outage | Failures) => Some(&*why.message),
        Status::External(Standing::Failed(why)) => Some(&**why),
        _ => None,
    };
    let span = Span::new("", "invoke_workflow loopscope", 0..end, attributes);
    trace.add(Span { error, ..span });
    let scope = json!({ "name": "loopscope", "version": env!("CARGO_PKG_VERSION") });
    json!({
        "resource": { "attributes": key_values(json!({ "service.name": "loopscope" })) },
        "scopeSpans": [{ "scope": scope, "spans": trace.spans }],
    })
}

/// An external run's id is its path, where the next run may be written, so its content counts too.
fn trace_id(run: &Run) -> String {
    let first = run.rounds.first().filter(|_| run.started.is_none());
    let content = first.map(|round| (&run.goal, &round.report, round.score()));
    digest(&json!([run.id, run.started, content]).to_string())
}

struct TraceBuilder {
    id: String,
    policy: Option<Policy>,
    /// Whether prompts, replies and outputs go along.
    has_content: bool,
    start: Timestamp,
    spans: Vec<Value>,
}

#[derive(Default)]
struct Span<'a> {
    /// A path such as `/3/2`, under `/3`. Ids follow from it, so a second export adds nothing.
    path: &'a str,
    name: &'a str,
    is_client: bool,
    /// Milliseconds from the start of the run.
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
            time,
            attributes,
            ..Self::default()
        }
    }
}

impl TraceBuilder {
    fn add(&mut self, span: Span) {
        let id = |path: &str| digest(&format!("{}{path}", self.id))[..16].to_owned();
        let [start, end] = [span.time.start, span.time.end].map(|ms| {
            let nanoseconds = self.start.as_nanosecond() + i128::from(ms) * 1_000_000;
            nanoseconds.clamp(0, u64::MAX.into()).to_string()
        });
        let events = span.evaluations.into_iter().map(|result| {
            let (name, attributes) = ("gen_ai.evaluation.result", key_values(result));
            json!({ "name": name, "timeUnixNano": end, "attributes": attributes })
        });
        let parent = span.path.rsplit_once('/').map(|(parent, _)| id(parent));
        let status = span.error.map_or(json!({}), |error| {
            json!({ "code": STATUS_ERROR, "message": self.content(error).unwrap_or_default() })
        });
        self.spans.push(json!({
            "traceId": self.id,
            "spanId": id(span.path),
            "parentSpanId": parent.unwrap_or_default(),
            "name": span.name,
            "kind": if span.is_client { KIND_CLIENT } else { KIND_INTERNAL },
            "startTimeUnixNano": start,
            "endTimeUnixNano": end,
            "attributes": key_values(span.attributes),
            "events": Value::from_iter(events),
            "status": status,
        }));
    }

    fn content<T>(&self, content: T) -> Option<T> {
        self.has_content.then_some(content)
    }

    /// Adds the spans of a round, and returns the time at which it ends.
    fn round(&mut self, round: &Round, start: u64) -> u64 {
        let path = format!("/{}", round.number);
        let mut end = start;
        for (index, step) in round.steps.iter().enumerate() {
            end = self.step(&format!("{path}/{index}"), step, end);
        }
        let attributes = json!({
            "loopscope.round.number": round.number,
            "loopscope.round.score": round.score(),
            "loopscope.round.gaps": round.gaps.as_ref().map(Vec::len),
            "loopscope.round.tokens": round.usage.map(|usage| usage.tokens()),
            "loopscope.round.decision": round.decision.as_ref().map(|decision| &decision.text),
            "loopscope.round.report": self.content(&round.report),
        });
        let name = format!("round {}", round.number);
        let mut span = Span::new(&path, &name, start..end, attributes);
        span.evaluations = self.evaluations(round);
        self.add(span);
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
        let score = round.score();
        let label = match (score, &round.decision, self.policy) {
            (Some(_), Some(made), Some(policy)) if policy.passes(&made.outcome) => Some("pass"),
            (Some(_), Some(_), Some(_)) => Some("fail"),
            _ => None,
        };
        let mut total = result("score", score, label, evaluation.not_judged.as_ref());
        total["error.type"] = json!(score.is_none().then_some("not_judged"));
        let mut results = vec![total];
        for dimension in &evaluation.dimensions {
            let (score, reason) = (Some(dimension.score), Some(&dimension.reason));
            results.push(result(&dimension.name, score, None, reason));
        }
        for violation in &evaluation.violations {
            let name = format!("rule {}", violation.rule);
            results.push(result(&name, None, Some("fail"), Some(&violation.text)));
        }
        results
    }

    /// Adds the spans of a step, and returns the time at which it ends.
    fn step(&mut self, path: &str, step: &Step, start: u64) -> u64 {
        let mut lane_ends = HashMap::new();
        let mut end = start.saturating_add(step.ms.unwrap_or(0));
        let started = |call: &Call| call.started.map(Timestamp::as_millisecond);
        let first = step.calls.iter().filter_map(|call| started(call)).min();
        for (index, call) in step.calls.iter().enumerate() {
            let lane_end = lane_ends.entry(call.place.lane).or_insert(start);
            // External calls have their times. The engine's follow one another in their lanes.
            let begins = match first.zip(started(call)) {
                Some((first, started)) => start.saturating_add(started.abs_diff(first)),
                None => *lane_end,
            };
            let ends = begins.saturating_add(call.ms);
            self.call(&format!("{path}/{index}"), call, begins..ends);
            (*lane_end, end) = (ends.max(*lane_end), ends.max(end));
        }
        let attributes = json!({ "loopscope.step.note": self.content(&step.note) });
        let error = (step.status == Some(StepStatus::Failed)).then_some(step.note.as_str());
        let span = Span::new(path, &step.name, start..end, attributes);
        self.add(Span { error, ..span });
        end
    }

    fn call(&mut self, path: &str, call: &Call, time: Range<u64>) {
        let kind = call.kind.name();
        let model = call.exchange().model.as_deref().unwrap_or(kind);
        let (operation, subject, mut attributes) = match call.kind {
            CallKind::Model | CallKind::Extractive => ("chat", model, self.inference(call)),
            CallKind::Embedding => ("embeddings", model, self.inference(call)),
            CallKind::Search | CallKind::Folder | CallKind::Page => {
                let attributes = json!({
                    "gen_ai.data_source.id": kind,
                    "gen_ai.retrieval.query.text": self.content(&call.label),
                    "loopscope.call.reply": self.content(&call.reply),
                });
                ("retrieval", kind, attributes)
            }
            CallKind::Command | CallKind::File | CallKind::Person => {
                let attributes = json!({
                    "gen_ai.tool.name": kind,
                    "gen_ai.tool.call.arguments": self.content(&call.request),
                    "gen_ai.tool.call.result": self.content(&call.reply),
                });
                ("execute_tool", kind, attributes)
            }
            CallKind::SubLoop => {
                let attributes = json!({ "gen_ai.agent.id": call.sub_loop_id() });
                ("invoke_agent", kind, attributes)
            }
        };
        attributes["gen_ai.operation.name"] = operation.into();
        attributes["loopscope.call.label"] = json!(self.content(&call.label));
        attributes["loopscope.call.inherited"] = json!(call.inherited.then_some(true));
        attributes["error.type"] = json!(call.failure.as_ref().map(|failure| failure.fault));
        self.add(Span {
            is_client: matches!(call.kind, CallKind::Model | CallKind::Embedding),
            error: call.failure.as_ref().map(|failure| &*failure.message),
            ..Span::new(path, &format!("{operation} {subject}"), time, attributes)
        });
    }

    /// The attributes of a model call. Usage is only what this run paid for: dashboards price it.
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
            "gen_ai.usage.input_tokens": usage.map(|usage| usage.input),
            "gen_ai.usage.output_tokens": usage.map(|usage| usage.output),
            "gen_ai.input.messages": self.content(prompt),
            "gen_ai.output.messages": self.content(answer),
            "loopscope.usage.estimated": usage.map(|usage| usage.estimated),
            "loopscope.usage.cost": usage.and_then(|usage| usage.cost),
        })
    }
}

fn message(turn: &Turn) -> Value {
    let text = match &turn.tool_call_id {
        Some(id) => Some(json!({ "type": "tool_call_response", "id": id, "response": turn.text })),
        None => (!turn.text.is_empty()).then(|| json!({ "type": "text", "content": turn.text })),
    };
    let calls = turn.tool_calls.iter().map(|call| {
        let (id, name, arguments) = (&call.id, &call.name, &call.arguments);
        json!({ "type": "tool_call", "id": id, "name": name, "arguments": arguments })
    });
    json!({ "role": turn.role, "parts": Value::from_iter(text.into_iter().chain(calls)) })
}

/// OTLP's list of attributes, without nulls. A structure becomes JSON, which every back end takes.
fn key_values(attributes: Value) -> Value {
    let pair = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::Null => return None,
            Value::Bool(_) => json!({ "boolValue": value }),
            Value::Number(_) if value.is_i64() => json!({ "intValue": value.to_string() }),
            Value::Number(_) => json!({ "doubleValue": value }),
            Value::String(_) => json!({ "stringValue": value }),
            _ => json!({ "stringValue": value.to_string() }),
        };
        Some(json!({ "key": key, "value": value }))
    };
    let attributes = attributes.as_object().into_iter().flatten();
    attributes.filter_map(pair).collect()
}
