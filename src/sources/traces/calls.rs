//! The call that a span stands for.

use std::sync::Arc;

use itertools::{Itertools, chain};
use serde_json::{Value, json};

use super::messages::{first, items, turns};
use super::span::{Span, number, parsed};
use crate::infer::decode::entries;
use crate::run::{Call, CallKind, Failure, FailureKind, Search, SearchHit, Turn, Usage};
use crate::text::format::as_text;
use crate::text::secrets::{by_shape, hide_secrets};
use crate::text::{estimate_tokens, one_line, truncate};

const MODEL: [&str; 5] = [
    "gen_ai.request.model",
    "llm.model_name",
    "langfuse.observation.model.name",
    "embedding.model_name",
    "gen_ai.response.model",
];
const SETTINGS: [&str; 2] = [
    "llm.invocation_parameters",
    "langfuse.observation.model.parameters",
];
const INPUT_TOKENS: [&str; 3] = [
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
];
const OUTPUT_TOKENS: [&str; 3] = [
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
];
const CACHED_TOKENS: [&str; 2] = [
    "gen_ai.usage.cache_read.input_tokens",
    "llm.token_count.prompt_details.cache_read",
];
const COST: [&str; 2] = ["gen_ai.usage.cost", "llm.cost.total"];
const LABEL_CELLS: usize = 60;

impl Span {
    pub fn to_call(&self) -> Option<&Arc<Call>> {
        self.call.get_or_init(|| call(self).map(Arc::new)).as_ref()
    }
}

fn call(span: &Span) -> Option<Call> {
    let kind = span.call_kind()?;
    let call = match kind {
        CallKind::Model | CallKind::Embedding => chat(span),
        CallKind::Search => search(span),
        _ => tool(span),
    };
    let label = span.text(&["loopscope.call.label"]);
    let label = label.unwrap_or(if call.label.is_empty() {
        &span.name
    } else {
        &call.label
    });
    let failure = span.error.as_ref().map(|_| {
        let message = span.complaint().unwrap_or("it failed".to_owned());
        Failure::new(FailureKind::Refused, message)
    });
    Some(Call {
        kind,
        label: truncate(&one_line(&by_shape(label)), LABEL_CELLS).into_owned(),
        started: Some(span.start),
        ms: (span.end.duration_since(span.start).as_millis().try_into()).unwrap_or_default(),
        inherited: span.get("loopscope.call.inherited").is_some(),
        failure,
        ..call
    })
}

fn chat(span: &Span) -> Call {
    let (prompt, reply) = (prompt(span), reply(span));
    let given = SETTINGS
        .iter()
        .find_map(|name| span.json(name))
        .unwrap_or_default();
    let setting = |name: &str| {
        span.get(&format!("gen_ai.request.{name}"))
            .or(given.get(name))
    };
    let wants_json = span.text(&["gen_ai.output.type"]) == Some("json");
    let mut settings = json!({
        "model": span.text(&MODEL),
        "temperature": setting("temperature"),
        "max_tokens": setting("max_tokens"),
        "response_format": given.get("response_format").filter(|format| format.is_object()).cloned()
            .or(wants_json.then(|| json!({ "type": "json_object" }))),
    });
    hide_secrets(&mut settings);
    let reasons = span.get("gen_ai.response.finish_reasons");
    let finish_reason = reasons
        .and_then(|it| it[0].as_str())
        .or(span.text(&["llm.finish_reason"]));
    Call {
        usage: usage(span, &prompt, &reply),
        ..Call::of_chat(settings, &prompt, reply, finish_reason)
    }
}

fn prompt(span: &Span) -> Vec<Turn> {
    let system = span.json("gen_ai.system_instructions");
    let system = system.map(|parts| json!({ "role": "system", "parts": parts }));
    let in_events = || {
        let message = |(name, fields): &(String, Value)| {
            let role = name.strip_prefix("gen_ai.")?.strip_suffix(".message")?;
            Some(json!({ "role": role, "content": fields["content"] }))
        };
        span.events.iter().filter_map(message).collect()
    };
    let messages = (span.json("gen_ai.input.messages"))
        .or_else(|| span.unflattened("llm.input_messages"))
        .or_else(|| span.unflattened("gen_ai.prompt"))
        .or_else(|| span.json("gen_ai.prompt"))
        .or_else(|| span.input())
        .unwrap_or_else(in_events);
    let turns = chain(system, [messages]).flat_map(|it| turns(&it, "user"));
    turns
        .filter(|turn| !turn.is_empty() && turn.text != "{}")
        .collect()
}

fn reply(span: &Span) -> Turn {
    let in_event = || {
        Some(parsed(
            span.events_named("gen_ai.choice").next()?.get("message")?,
        ))
    };
    let messages = (span.json("gen_ai.output.messages"))
        .or_else(|| span.unflattened("llm.output_messages"))
        .or_else(|| span.unflattened("gen_ai.completion"))
        .or_else(|| span.output())
        .or_else(in_event);
    let turns = turns(&messages.unwrap_or_default(), "assistant").into_iter();
    let mut answers = turns.filter(|turn| turn.role != "system" && !turn.is_empty());
    answers.next().unwrap_or_default()
}

/// The span's counts. Where it has none, the tokens are estimated from the texts.
fn usage(span: &Span, prompt: &[Turn], reply: &Turn) -> Usage {
    let details = span
        .json("langfuse.observation.usage_details")
        .unwrap_or_default();
    // Langfuse counts cached and reasoning tokens apart, as in `input_cache_read`.
    let detailed = |sides: [&str; 2]| {
        let is_of_side = |name: &str| sides.iter().any(|side| name.starts_with(side));
        let counts = entries(&details).filter(|(name, _)| is_of_side(name));
        counts.filter_map(|(_, count)| count.as_f64()).sum1()
    };
    let input = span
        .number(&INPUT_TOKENS)
        .or_else(|| detailed(["input", "prompt"]));
    let output = span
        .number(&OUTPUT_TOKENS)
        .or_else(|| detailed(["output", "completion"]));
    let costs = || number(&span.json("langfuse.observation.cost_details")?["total"]);
    let tokens = |turn: &Turn| estimate_tokens(&turn.text);
    let counted = Usage {
        input: input.unwrap_or_default() as u64,
        output: output.unwrap_or_default() as u64,
        cached: span.number(&CACHED_TOKENS).unwrap_or_default() as u64,
        estimated: span.get("loopscope.usage.estimated") == Some(&Value::Bool(true)),
        cost: span.number(&COST).or_else(costs),
    };
    match counted.tokens() {
        0 if span.error.is_none() => Usage {
            cost: counted.cost,
            ..Usage::estimate(prompt.iter().map(tokens).sum(), tokens(reply))
        },
        _ => counted,
    }
}

fn search(span: &Span) -> Call {
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        _ => by_shape(&as_text(value)).into_owned(),
    };
    let input = span
        .json("gen_ai.retrieval.query.text")
        .or_else(|| span.input());
    let input = input.unwrap_or_default();
    let query = text(input.get("query").unwrap_or(&input));
    let found = (span.unflattened("retrieval.documents"))
        .or_else(|| span.json("gen_ai.retrieval.documents"))
        .or_else(|| span.output())
        .unwrap_or_default();
    let hit = |doc: &Value| {
        let doc = doc.get("document").unwrap_or(doc);
        let metadata = parsed(&doc["metadata"]);
        let hit = SearchHit {
            url: text(first(&metadata, &["url", "source"])),
            title: text(&metadata["title"]),
            text: text(first(doc, &["content", "page_content", "pageContent"])),
        };
        // Docs are told apart by their address.
        (!hit.url.is_empty()).then_some(hit)
    };
    let docs = items(found.get("documents").unwrap_or(&found));
    let hits = docs.iter().filter_map(hit).collect();
    Call {
        label: query.clone(),
        ..Call::of_search(Search { query, hits })
    }
}

fn tool(span: &Span) -> Call {
    let mut request = json!({ "arguments": span.input() });
    let mut reply = json!({ "result": span.output() });
    [&mut request, &mut reply]
        .into_iter()
        .for_each(hide_secrets);
    Call {
        request: Arc::new(request),
        reply: Arc::new(reply),
        ..Call::default()
    }
}
