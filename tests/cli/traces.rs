//! Files of traces in each vocabulary, and `listen`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStderr, Stdio};

use flate2::write::GzEncoder;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::postgres::ferry;
use crate::sandbox::{Output, Sandbox, each};
use crate::terminal::Terminal;

const SCORES: [f64; 3] = [40.0, 70.0, 90.0];
const TRACE: &str = "5b8efff798038103d269b633813fc60c";
const KEY: &str = "sk-proj-0123456789abcdefghij";
const VOCABULARIES: [&str; 5] = [
    "openinference",
    "openllmetry",
    "langfuse",
    "langsmith",
    "genai",
];

/// A span of the loop, in no vocabulary yet. Its id is also the second at which it starts.
#[derive(Clone)]
struct Part {
    id: u64,
    parent: Option<u64>,
    name: &'static str,
    /// Its node and step, as LangGraph's metadata has them.
    metadata: Value,
    input: Value,
    output: Value,
}

impl Part {
    fn is_call(&self) -> bool {
        self.name == "model"
    }

    fn kind(&self, [of_call, other]: [&'static str; 2]) -> &'static str {
        if self.is_call() { of_call } else { other }
    }

    fn time(&self, later: u64) -> String {
        format!("2026-03-01T10:00:{:02}", self.id + later)
    }
}

/// Three rounds of `write` and `judge`, each with one call. The root is last.
fn parts() -> Vec<Part> {
    let start = json!({ "topic": "A ferry for Skerry" });
    let (mut parts, mut state, mut verdict) = (Vec::new(), start.clone(), json!("none yet"));
    for (round, score) in (0..).zip(SCORES) {
        let draft = format!(
            "Skerry needs a ferry that makes {} crossings a day in every season, since the doctor, \
             the school and the market are all on the mainland and the causeway floods.",
            round + 2
        );
        let request = format!("Write on a ferry for Skerry, with the key {KEY}. Review: {verdict}");
        verdict =
            json!({ "score": score, "gaps": [format!("Fare {round} has no source at all.")] });
        let steps = [
            ("write", request, draft.clone(), json!({ "report": draft })),
            (
                "judge",
                format!("Rate this report.\n{draft}"),
                verdict.to_string(),
                verdict.clone(),
            ),
        ];
        for (step, (name, prompt, reply, update)) in (2 * round + 1..).zip(steps) {
            let node = Part {
                id: 4 * step,
                parent: Some(1),
                name,
                metadata: json!({ "langgraph_node": name, "langgraph_step": step }),
                input: state.clone(),
                output: update.clone(),
            };
            parts.push(Part {
                id: node.id + 1,
                parent: Some(node.id),
                name: "model",
                input: json!([{ "role": "user", "content": prompt }]),
                output: json!({ "role": "assistant", "content": reply }),
                ..node.clone()
            });
            parts.push(node);
            json_patch::merge(&mut state, &update);
        }
    }
    let root = Part {
        id: 1,
        parent: None,
        name: "LangGraph",
        metadata: json!({}),
        input: start,
        output: state,
    };
    [parts, vec![root]].concat()
}

fn attributes(part: &Part, vocabulary: &str) -> Value {
    let Part { input, output, .. } = part;
    let message = |it: &Value| {
        let part = json!({ "type": "text", "content": it["content"] });
        json!([{ "role": it["role"], "parts": [part] }])
    };
    let (metadata, mut attributes) = match vocabulary {
        "openinference" if part.is_call() => (
            "",
            json!({
                "openinference.span.kind": "LLM",
                "llm.input_messages.0.message.role": "user",
                "llm.input_messages.0.message.content": input[0]["content"],
                "llm.output_messages.0.message.content": output["content"],
            }),
        ),
        "openinference" => (
            "",
            json!({
                "openinference.span.kind": "CHAIN",
                "metadata": part.metadata,
                "input.value": input,
                // It drops the key of an update with one text.
                "output.value": if part.name == "write" { &output["report"] } else { output },
            }),
        ),
        "openllmetry" if part.is_call() => (
            "",
            json!({
                "llm.request.type": "chat",
                "gen_ai.prompt.0.content": input[0]["content"],
                "gen_ai.completion.0.content": output["content"],
            }),
        ),
        "openllmetry" => (
            "traceloop.association.properties.",
            json!({
                "traceloop.entity.input": { "inputs": input, "kwargs": {} },
                "traceloop.entity.output": { "outputs": output, "kwargs": {} },
            }),
        ),
        "langfuse" => (
            "langfuse.observation.metadata.",
            json!({
                "langfuse.observation.type": part.kind(["generation", "chain"]),
                "langfuse.observation.input": input,
                "langfuse.observation.output": output,
            }),
        ),
        "langsmith" => (
            "langsmith.metadata.",
            json!({
                "langsmith.span.kind": part.kind(["llm", "chain"]),
                "gen_ai.prompt": input,
                "gen_ai.completion": output,
            }),
        ),
        _ if part.is_call() => (
            "",
            json!({
                "gen_ai.operation.name": "chat",
                "gen_ai.input.messages": message(&input[0]),
                "gen_ai.output.messages": message(output),
            }),
        ),
        _ => ("", json!({})),
    };
    for (name, value) in part
        .metadata
        .as_object()
        .unwrap()
        .iter()
        .filter(|_| !metadata.is_empty())
    {
        attributes[format!("{metadata}{name}")] = value.clone();
    }
    if part.is_call() {
        attributes["gen_ai.usage.input_tokens"] = 30.into();
        attributes["gen_ai.usage.output_tokens"] = 20.into();
        attributes["gen_ai.usage.cost"] = 0.25.into();
    }
    attributes
}

fn span(part: &Part, vocabulary: &str) -> Value {
    let attribute = |(key, value): (&String, &Value)| {
        let text = value.as_str().map_or(value.to_string(), String::from);
        json!({ "key": key, "value": { "stringValue": text } })
    };
    let attributes = attributes(part, vocabulary);
    let attributes = attributes
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, it)| !it.is_null());
    json!({
        "traceId": TRACE,
        "spanId": format!("{:016x}", part.id),
        "parentSpanId": part.parent.map_or(String::new(), |id| format!("{id:016x}")),
        "name": part.name,
        "startTimeUnixNano": format!("{}000000000", part.id),
        "endTimeUnixNano": (part.id + 2) * 1_000_000_000,
        "attributes": Value::from_iter(attributes.map(attribute)),
    })
}

fn spans(vocabulary: &str) -> Vec<Value> {
    parts().iter().map(|part| span(part, vocabulary)).collect()
}

fn request(spans: &[Value]) -> String {
    json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] }).to_string()
}

fn show(contents: &str) -> Output {
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", contents);
    sandbox.with(&["show", "trace.json"], &[])
}

#[track_caller]
fn assert_whole(run: &Value) {
    assert_eq!(each(&run["rounds"], "score"), SCORES, "{run}");
    assert_eq!(each(&run["rounds"], "tokens"), [100; 3], "{run}");
    for (round, shown) in run["rounds"].as_array().unwrap().iter().enumerate() {
        let report = shown["report"].as_str().unwrap();
        assert!(
            report.contains(&format!("{} crossings", round + 2)),
            "{run}"
        );
        assert_eq!(shown["gaps"].as_array().unwrap().len(), 1, "{run}");
    }
}

#[test]
fn every_vocabulary_gives_the_same_rounds_however_its_spans_arrive() {
    for vocabulary in VOCABULARIES {
        let spans = spans(vocabulary);
        let pretty = format!("{:#}", request(&spans).parse::<Value>().unwrap());
        let whole = show(&pretty).exits(0).run();
        assert_whole(&whole);
        assert_eq!(
            (&whole["status"], &whole["warnings"]),
            (&json!("finished"), &json!([]))
        );

        let rootless = &spans[..spans.len() - 1];
        let lines = rootless
            .chunks(3)
            .rev()
            .chain(rootless.chunks(5))
            .map(request)
            .join("\n");
        let jumbled = show(&lines).exits(0).run();
        assert_whole(&jumbled);
        assert_eq!(jumbled["status"], Value::Null);
    }
}

#[test]
fn exports_of_langfuse_and_langsmith_open() {
    let id = |id: Option<u64>| id.map(|id| id.to_string());
    let observation = |part: &Part| {
        json!({
            "id": id(Some(part.id)), "traceId": TRACE, "parentObservationId": id(part.parent),
            "type": part.kind(["GENERATION", "CHAIN"]), "name": part.name,
            "metadata": part.metadata,
            "startTime": part.time(0) + "Z", "endTime": part.time(2) + "Z",
            "input": part.input.to_string(), "output": part.output.to_string(),
            "usageDetails": { "input": 10, "input_cache_read": 20, "output": 20, "total": 50 },
        })
    };
    let run = |part: &Part| {
        json!({
            "id": id(Some(part.id)), "trace_id": TRACE, "parent_run_id": id(part.parent),
            "run_type": part.kind(["llm", "chain"]), "name": part.name,
            "extra": { "metadata": part.metadata },
            "start_time": part.time(0), "end_time": part.time(2),
            "inputs": part.input, "outputs": part.output,
            "prompt_tokens": 30, "completion_tokens": 20,
        })
    };
    let parts = parts();
    for export in [
        json!({ "data": Value::from_iter(parts.iter().map(observation)), "meta": {} }).to_string(),
        parts.iter().map(observation).join("\n"),
        format!("{:#}", Value::from_iter(parts.iter().map(run))),
        parts.iter().map(run).join("\n"),
    ] {
        assert_whole(&show(&export).exits(0).run());
    }
}

#[test]
fn calls_that_are_each_a_trace_make_one_run() {
    let calls = parts().into_iter().filter(Part::is_call).map(|call| {
        let mut span = span(&call, "genai");
        span["parentSpanId"].take();
        span["traceId"] = format!("{:032x}", call.id).into();
        span
    });
    assert_whole(&show(&request(&calls.collect_vec())).exits(0).run());
}

#[test]
fn traced_functions_give_states_where_there_is_no_graph_and_no_call() {
    let functions = parts().into_iter().filter(|part| !part.is_call());
    let spans = functions.map(|part| {
        span(
            &Part {
                metadata: json!({}),
                ..part
            },
            "langfuse",
        )
    });
    let run = show(&request(&spans.collect_vec())).exits(0).run();
    assert_eq!(each(&run["rounds"], "score"), SCORES);
    assert_eq!(
        each(&run["rounds"], "tokens"),
        [Value::Null, Value::Null, Value::Null]
    );
}

#[test]
fn score_on_a_nodes_span_is_a_field_of_its_state() {
    let with_event = |mut part: Part| {
        let score = part.output["score"].as_f64();
        if !part.is_call() && part.name != "write" {
            part.output = json!({ "is_judged": true });
        }
        part.input = json!({});
        let mut span = span(&part, "langsmith");
        span["events"] = json!([{ "name": "gen_ai.evaluation.result", "attributes": [
            { "key": "gen_ai.evaluation.name", "value": { "stringValue": "quality_score" } },
            { "key": "gen_ai.evaluation.score.value", "value": { "doubleValue": score } },
        ] }]);
        span
    };
    let spans = parts().into_iter().filter(|part| !part.is_call());
    let run = show(&request(&spans.map(with_event).collect_vec()))
        .exits(0)
        .run();
    assert_eq!(each(&run["rounds"], "score"), SCORES);
    assert_eq!(run["fields"]["score"], "quality_score");
}

#[test]
fn trace_without_content_names_the_setting_that_captures_it() {
    let settings = [
        "OPENINFERENCE_HIDE",
        "TRACELOOP_TRACE_CONTENT",
        "capture_input",
        "LANGSMITH_HIDE",
        "CAPTURE_MESSAGE",
    ];
    for (vocabulary, setting) in VOCABULARIES.into_iter().zip(settings) {
        let mut spans = spans(vocabulary);
        for span in &mut spans {
            let has_content = |it: &Value| {
                ["kerry", "score"]
                    .iter()
                    .any(|word| it.to_string().contains(word))
            };
            span["attributes"]
                .as_array_mut()
                .unwrap()
                .retain(|it| !has_content(it));
        }
        let run = show(&request(&spans)).exits(0).run();
        assert!(run["warnings"].to_string().contains(setting), "{run}");
        assert!(each(&run["rounds"], "score").iter().all(Value::is_null));
    }
}

#[test]
fn what_is_damaged_or_missing_is_said() {
    let spans = spans("langsmith");
    let [first, rest] = [&spans[..4], &spans[4..]].map(request);
    for (contents, says) in [
        (
            format!("{first}\n{{\"resourceSpans\":3}}\n{rest}\n"),
            "damaged at line 2",
        ),
        (format!("{first}\n{}", &rest[..99]), "cut off at line 2"),
        (rest, "lacks spans from before the graph's step 3"),
    ] {
        let warnings = show(&contents).exits(0).run()["warnings"].to_string();
        assert!(warnings.contains(says), "{warnings}");
    }
    let other =
        request(&[json!({ "traceId": TRACE, "spanId": "00000000000000aa", "name": "GET /" })]);
    show(&other)
        .exits(2)
        .says("has 1 span, and none is of a call to a model");
}

#[test]
fn export_of_a_trace_keeps_its_times_and_costs_and_has_no_key() {
    let (sandbox, mut spans) = (Sandbox::new(), spans("langfuse"));
    let mut beside = spans[0].clone();
    (beside["spanId"], beside["startTimeUnixNano"]) =
        (json!("00000000000000ff"), json!("5500000000"));
    spans.push(beside);
    sandbox.write("trace.json", &request(&spans));
    let export = sandbox
        .loopscope(&["export", "trace.json", "--format", "otlp"])
        .exits(0);
    assert!(!export.stdout.contains(KEY) && export.stdout.contains("gen_ai.usage.cost"));
    let starts = |spans: &[Value], name| {
        let calls = spans.iter().filter(|span| span["name"] == name);
        calls
            .map(|span| span["startTimeUnixNano"].to_string())
            .sorted()
            .collect_vec()
    };
    let exported = export.json()["resourceSpans"][0]["scopeSpans"][0]["spans"].take();
    assert_eq!(
        starts(exported.as_array().unwrap(), "chat model"),
        starts(&spans, "model")
    );
}

/// `loopscope listen`, without the workbench.
struct Listener {
    process: Child,
    endpoint: String,
    _notes: BufReader<ChildStderr>,
}

impl Listener {
    fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command(&["listen", "--port", "0"]);
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut notes, mut line) = (
            BufReader::new(process.stderr.take().unwrap()),
            String::new(),
        );
        notes.read_line(&mut line).unwrap();
        let endpoint = line.split_once('=').unwrap().1.trim().to_owned();
        Self {
            process,
            endpoint,
            _notes: notes,
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        drop(self.process.kill().and_then(|()| self.process.wait()));
    }
}

async fn post(url: &str, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> (u16, String) {
    let mut request = reqwest::Client::builder()
        .no_proxy()
        .build()
        .unwrap()
        .post(url);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let response = request.body(body.into()).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

const JSON: (&str, &str) = ("content-type", "application/json");
const PROTOBUF: (&str, &str) = ("content-type", "application/x-protobuf");
const GZIP: (&str, &str) = ("content-encoding", "gzip");

#[tokio::test]
async fn listen_has_saved_what_it_acknowledges_and_refuses_the_rest_with_its_status() {
    let (sandbox, spans) = (Sandbox::new(), spans("openinference"));
    let listener = Listener::start(&sandbox);
    let url = format!("{}/v1/traces", listener.endpoint);
    let [first, rest] = [&spans[..4], &spans[4..]].map(|spans| request(spans).into_bytes());
    let huge = vec![b' '; 21 << 20];
    for (headers, body, status) in [
        (&[JSON][..], b"{".to_vec(), 400),
        (&[PROTOBUF], b"\x0a\x7f".to_vec(), 400),
        (&[JSON, GZIP], first.clone(), 400),
        (&[JSON, ("origin", "https://a.example")], first.clone(), 403),
        (&[JSON, GZIP], gzip(&huge), 413),
        (&[JSON], huge, 413),
        (&[("content-type", "text/plain")], first.clone(), 415),
        (&[PROTOBUF], Vec::new(), 200),
    ] {
        assert_eq!(post(&url, headers, body).await.0, status, "{headers:?}");
    }
    assert_eq!(
        post(&url.replace("traces", "logs"), &[JSON], "{}").await.0,
        404
    );
    let (status, receipt) = post(&url, &[JSON], request(&[json!({ "name": "no id" })])).await;
    assert!(
        status == 200 && receipt.contains(r#""rejectedSpans":"1""#),
        "{receipt}"
    );

    fs::remove_dir(sandbox.path("snapshots")).unwrap();
    sandbox.write("snapshots", "in the way");
    assert_eq!(post(&url, &[JSON], first.clone()).await.0, 503);
    fs::remove_file(sandbox.path("snapshots")).unwrap();

    assert_eq!(post(&url, &[JSON], first).await, (200, "{}".to_owned()));
    assert_eq!(post(&url, &[JSON, GZIP], gzip(&rest)).await.0, 200);
    drop(listener);
    assert_whole(&sandbox.with(&["show"], &[]).exits(0).run());
    assert!(!sandbox.everything().contains(KEY));
}

#[tokio::test]
async fn trace_stays_in_its_file_when_new_ones_go_to_the_next() {
    let (sandbox, spans) = (Sandbox::new(), spans("genai"));
    let listener = Listener::start(&sandbox);
    let filler = |trace: u8, bytes| {
        let (trace, name) = (format!("{trace:032x}"), " ".repeat(bytes));
        json!({ "traceId": trace, "spanId": "00000000000000aa", "name": name })
    };
    let rest = [&spans[4..], &[filler(2, 1)]].concat();
    for spans in [&spans[..4], &[filler(1, 17 << 20)], &rest] {
        let url = format!("{}/v1/traces", listener.endpoint);
        assert_eq!(post(&url, &[JSON], request(spans)).await.0, 200);
    }
    assert_eq!(fs::read_dir(sandbox.path("snapshots")).unwrap().count(), 2);
    assert_whole(&sandbox.with(&["show"], &[]).exits(0).run());
}

#[tokio::test]
async fn listen_shows_a_run_as_its_spans_come() {
    let (sandbox, spans) = (Sandbox::new(), spans("openinference"));
    let mut terminal = Terminal::start(&sandbox, &["listen", "--port", "0"]);
    let screen = terminal
        .see("no runs here yet")
        .see("ENDPOINT=http")
        .contents();
    let url = format!("{}/v1/traces", screen.split_once('=').unwrap().1.trim());
    post(&url, &[JSON], request(&spans[..4])).await;
    terminal.see("unfinished · round 1").see("Score 40");
    post(&url, &[JSON], request(&spans[4..])).await;
    terminal.see("finished · round 3");
}

#[test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
fn real_exporter_feeds_listen() {
    let sandbox = Sandbox::new();
    let listener = Listener::start(&sandbox);
    for compression in ["none", "gzip"] {
        let mut program = ferry(&["trace"]);
        program
            .env_clear()
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &listener.endpoint);
        Output::of(program.env("OTEL_EXPORTER_OTLP_COMPRESSION", compression)).exits(0);
    }
    let runs = sandbox.with(&["show"], &[]).exits(0).json()["runs"].take();
    assert_eq!(each(&runs, "status"), ["finished"; 2]);
    for rounds in each(&runs, "rounds") {
        assert_eq!(each(&rounds, "score"), SCORES);
        assert_eq!(each(&rounds, "tokens"), [100; 3]);
    }
}
