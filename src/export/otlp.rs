//! Runs as OTLP traces, under the OpenTelemetry names for generative AI.
//!
//! A call that has a time keeps it. What has only a duration follows on from what came before.

use std::collections::HashMap;
use std::ops::Range;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::run::SuspendReason::{Failures, Outage};
use crate::run::{
    Call, CallKind, Gap, Mark, Policy, Round, Run, Scale, Standing, Status, Step, StepStatus, Turn,
};
use crate::text::digest;
use crate::wire::otlp::{self, ResourceSpans, from_hex, key_values};

/// Milliseconds since 1970.
type Time = Range<i64>;

/// The run as one trace. `now` stands in for a start that is not known.
pub fn trace(run: &Run, now: Timestamp, has_content: bool) -> ResourceSpans {
    let mut trace = TraceBuilder {
        id: trace_id(run),
        has_content,
        policy: run.policy,
        spans: Vec::new(),
    };
    let start = run.started.unwrap_or(now).as_millisecond();
    let mut time = start..start;
    for round in &run.rounds {
        time = around(&time, &trace.round(round, time.end));
    }
    let is_pass_fail = run.scale == Some(Scale::PassFail);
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
        "loopscope.run.scale": run.scale().limit().filter(|_| !is_pass_fail),
        "loopscope.run.pass_fail": is_pass_fail.then_some(true),
        "loopscope.run.direction": run.direction.name(),
        "loopscope.run.parent": run.parent.as_ref().map(|parent| &parent.id),
    });
    let error = match &run.status {
        Status::Suspended(why) if matches!(why.reason, Outage | Failures) => Some(&*why.message),
        Status::External(Standing::Failed(why)) => Some(&**why),
        _ => None,
    };
    let span = Span::new("", "invoke_workflow loopscope", time, attributes);
    trace.add(Span { error, ..span });
    let scope = otlp::Scope {
        name: "loopscope".to_owned(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
    };
    let attributes = key_values(json!({ "service.name": "loopscope" }));
    ResourceSpans {
        resource: Some(otlp::Resource { attributes }),
        scope_spans: vec![otlp::ScopeSpans {
            scope: Some(scope),
            spans: trace.spans,
        }],
    }
}

/// The shortest time that holds both.
fn around(a: &Time, b: &Time) -> Time {
    a.start.min(b.start)..a.end.max(b.end)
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
    spans: Vec<otlp::Span>,
}

#[derive(Default)]
struct Span<'a> {
    /// A path such as `/3/2`, under `/3`. Ids follow from it, so a second export adds nothing.
    path: &'a str,
    name: &'a str,
    is_client: bool,
    time: Time,
    attributes: Value,
    evaluations: Vec<Value>,
    error: Option<&'a str>,
}

impl<'a> Span<'a> {
    fn new(path: &'a str, name: &'a str, time: Time, attributes: Value) -> Self {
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
        let id = |path: &str| from_hex(&digest(&format!("{}{path}", self.id))[..16]);
        let nanoseconds = |ms: i64| ms.max(0).unsigned_abs().saturating_mul(1_000_000);
        let events = span.evaluations.into_iter().map(|result| otlp::Event {
            time_unix_nano: nanoseconds(span.time.end),
            name: "gen_ai.evaluation.result".to_owned(),
            attributes: key_values(result),
        });
        let parent = span
            .path
            .rsplit_once('/')
            .and_then(|(parent, _)| id(parent));
        let status = span.error.map(|error| otlp::Status {
            code: otlp::STATUS_ERROR,
            message: self.content(error).unwrap_or_default().to_owned(),
        });
        self.spans.push(otlp::Span {
            trace_id: from_hex(&self.id).unwrap_or_default(),
            span_id: id(span.path).unwrap_or_default(),
            parent_span_id: parent.unwrap_or_default(),
            name: span.name.to_owned(),
            kind: match span.is_client {
                true => otlp::KIND_CLIENT,
                false => otlp::KIND_INTERNAL,
            },
            start_time_unix_nano: nanoseconds(span.time.start),
            end_time_unix_nano: nanoseconds(span.time.end),
            attributes: key_values(span.attributes),
            events: events.collect(),
            status,
        });
    }

    fn content<T>(&self, content: T) -> Option<T> {
        self.has_content.then_some(content)
    }

    /// Adds the spans of a round, and returns its time. What came before it ended at `after`.
    fn round(&mut self, round: &Round, after: i64) -> Time {
        let path = format!("/{}", round.number);
        let mut time: Option<Time> = None;
        for (index, step) in round.steps.iter().enumerate() {
            let after = time.as_ref().map_or(after, |time| time.end);
            let taken = self.step(&format!("{path}/{index}"), index, step, after);
            time = Some(around(time.as_ref().unwrap_or(&taken), &taken));
        }
        let time = time.unwrap_or(after..after);
        let gaps = round
            .gaps
            .as_ref()
            .map(|gaps| Value::from_iter(gaps.iter().map(gap)));
        let queries = Vec::from_iter(round.sent_queries().map(|query| &query.text));
        let attributes = json!({
            "loopscope.round.number": round.number,
            "loopscope.round.score": round.score(),
            "loopscope.round.gaps": round.gaps.as_ref().map(Vec::len),
            "loopscope.round.tokens": round.usage.map(|usage| usage.tokens()),
            "loopscope.round.decision": round.decision.as_ref().map(|decision| &decision.text),
            "loopscope.round.report": self.content(&round.report),
            "loopscope.round.gap_list": self.content(gaps),
            "loopscope.round.queries": self.content(queries).filter(|it| !it.is_empty()),
            "loopscope.round.evaluation": self.content(&round.evaluation),
            "loopscope.round.mark": round.mark.map(Mark::name),
            "loopscope.round.unfinished": (!round.is_finished).then_some(true),
        });
        let name = format!("round {}", round.number);
        let mut span = Span::new(&path, &name, time.clone(), attributes);
        span.evaluations = self.evaluations(round);
        self.add(span);
        time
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

    /// Adds the spans of a step, and returns its time. What came before it ended at `after`.
    fn step(&mut self, path: &str, index: usize, step: &Step, after: i64) -> Time {
        let lasting = |start: i64, ms: u64| start..start.saturating_add_unsigned(ms);
        let started = |call: &Call| call.started.map(Timestamp::as_millisecond);
        let timed = step
            .calls
            .iter()
            .filter_map(|call| Some(lasting(started(call)?, call.ms)));
        let ms = step.ms.unwrap_or(0);
        // The run may have paused before the step, which then lies where its calls do.
        let start = timed.reduce(|a, b| around(&a, &b)).map_or(after, |calls| {
            (calls.end.saturating_sub_unsigned(ms).max(after)).min(calls.start)
        });
        let (mut time, mut lane_ends) = (lasting(start, ms), HashMap::new());
        for (index, call) in step.calls.iter().enumerate() {
            let lane_end = lane_ends.entry(call.place.lane).or_insert(start);
            let taken = lasting(started(call).unwrap_or(*lane_end), call.ms);
            (*lane_end, time) = (taken.end, around(&time, &taken));
            self.call(&format!("{path}/{index}"), call, taken);
        }
        let attributes = json!({
            "loopscope.step.number": index + 1,
            "loopscope.step.note": self.content(&step.note),
        });
        let error = (step.status == Some(StepStatus::Failed)).then_some(step.note.as_str());
        let span = Span::new(path, &step.name, time.clone(), attributes);
        self.add(Span { error, ..span });
        time
    }

    fn call(&mut self, path: &str, call: &Call, time: Time) {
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
                    "gen_ai.tool.call.arguments": self.content(&call.whole().request),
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
            "gen_ai.usage.cost": usage.and_then(|usage| usage.cost),
            "loopscope.usage.cost": usage.and_then(|usage| usage.cost),
        })
    }
}

fn gap(gap: &Gap) -> Value {
    json!({ "section": gap.section, "problem": gap.problem, "query": gap.query })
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
