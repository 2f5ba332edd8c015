//! Post-mortems, traces and completion scripts.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use wiremock::matchers::{header, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::sandbox::{Output, Sandbox, each, repository};

fn example(name: &str) -> String {
    repository(&format!("snapshots/examples/{name}"))
}

fn spans(name: &str, flags: &[&str]) -> Vec<Value> {
    let traces = Sandbox::new()
        .loopscope(&[&["export", &example(name), "--format", "otlp"], flags].concat())
        .exits(0)
        .json();
    traces["resourceSpans"][0]["scopeSpans"][0]["spans"]
        .as_array()
        .unwrap()
        .clone()
}

fn attribute<'a>(owner: &'a Value, key: &str) -> Option<&'a Value> {
    let found = owner["attributes"]
        .as_array()?
        .iter()
        .find(|own| own["key"] == key)?;
    found["value"].as_object()?.values().next()
}

#[test]
fn a_post_mortem_has_the_scores_the_findings_and_what_changed() {
    let text = Sandbox::new()
        .loopscope(&["export", &example("stalled")])
        .exits(0)
        .stdout;
    for part in [
        "**Status:** not accepted",
        "| round | score | coverage |",
        "**stuck-gap** (warning",
        "- **Round 2**: ",
        "Gaps closed: ",
    ] {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn a_post_mortem_shows_what_a_source_lacks_as_absent_and_its_text_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.jsonl",
        &json!({ "round": 1, "topic": "a|b ![x](y) <img>", "score": 70 }).to_string(),
    );
    let text = sandbox.loopscope(&["export", "log.jsonl"]).exits(0).stdout;
    assert!(
        text.contains(r"a\|b !\[x\](y) \<img>") && text.contains("| 1 | 70 | – | – | – | – |"),
        "{text}"
    );
}

#[test]
fn spans_nest_in_their_parents_and_add_up_to_the_run() {
    for name in ["small-model", "agent", "fix", "batch"] {
        let (spans, run) = (
            spans(name, &[]),
            Sandbox::new().with(&["show", &example(name)], &[]).run(),
        );
        let time = |span: &Value, key: &str| span[key].as_str().unwrap().parse::<u64>().unwrap();
        for span in spans.iter().filter(|own| own["parentSpanId"] != "") {
            let parent = spans
                .iter()
                .find(|own| own["spanId"] == span["parentSpanId"])
                .unwrap();
            assert!(time(parent, "startTimeUnixNano") <= time(span, "startTimeUnixNano"));
            assert!(time(span, "endTimeUnixNano") <= time(parent, "endTimeUnixNano"));
        }
        let counts = spans.iter().flat_map(|own| {
            ["input", "output"].map(|side| attribute(own, &format!("gen_ai.usage.{side}_tokens")))
        });
        let tokens: u64 = counts
            .flatten()
            .map(|own| own.as_str().unwrap().parse::<u64>().unwrap())
            .sum();
        assert_eq!(
            tokens,
            each(&run["rounds"], "tokens")
                .iter()
                .filter_map(Value::as_u64)
                .sum::<u64>()
        );
        let scores = spans
            .iter()
            .filter_map(|own| attribute(&own["events"][0], "gen_ai.evaluation.score.value"));
        assert!(scores.eq(&each(&run["rounds"], "score")), "{name}");
    }
}

#[test]
fn content_can_be_left_out() {
    for (flags, has_content) in [(&[][..], true), (&["--no-content"], false)] {
        assert_eq!(
            json!(spans("agent", flags)).to_string().contains("86 MW"),
            has_content
        );
    }
}

/// Protobuf's own JSON parser, which refuses an unknown field or a value of the wrong type.
#[test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
fn a_real_parser_takes_the_traces() {
    const PARSE: &str = "
import base64, json, sys
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
def with_bytes(fields):  # OTLP departs from protobuf's JSON in writing ids as hexadecimal.
    ids = ('traceId', 'spanId', 'parentSpanId')
    return {k: base64.b64encode(bytes.fromhex(v)).decode() if k in ids else v for k, v in fields.items()}
request = ParseDict(json.load(open(sys.argv[1]), object_hook=with_bytes), ExportTraceServiceRequest())
spans = [span for run in request.resource_spans for span in run.scope_spans[0].spans]
assert len({(s.trace_id, s.span_id) for s in spans if (len(s.trace_id), len(s.span_id)) == (16, 8)}) == len(spans)
print(*sorted({a.value.string_value for s in spans for a in s.attributes if a.key == 'gen_ai.operation.name'}))
";
    let python = std::env::var("LOOPSCOPE_TEST_PYTHON").expect("set it, as .ci/run does");
    let sandbox = Sandbox::new();
    let others = ["format-1-program", "langgraph/basic.sqlite"]
        .map(|own| repository(&format!("tests/fixtures/{own}")));
    let traces = sandbox
        .loopscope(&[
            "export",
            &example(""),
            &others[0],
            &others[1],
            "--format",
            "otlp",
        ])
        .exits(0);
    sandbox.write("traces.json", &traces.stdout);
    let parsed = Output::of(
        Command::new(python)
            .args(["-c", PARSE])
            .arg(sandbox.path("traces.json")),
    )
    .exits(0);
    assert_eq!(
        parsed.stdout,
        "chat embeddings execute_tool invoke_workflow retrieval\n"
    );
}

#[tokio::test]
async fn a_collector_gets_the_traces_and_its_refusal_is_no_success() {
    for (status, body, exit, says) in [
        (200, "{}", 0, "sent agent to"),
        (
            200,
            r#"{"partialSuccess":{"rejectedSpans":"2"}}"#,
            2,
            "only some of the spans",
        ),
        (200, "<html>", 2, "no collector's receipt"),
        (200, r#"{"error":"no"}"#, 2, "no collector's receipt"),
        (
            401,
            "bad key c2VjcmV0LWtleQ",
            2,
            "bad key ‹hidden›; give it its key",
        ),
        (415, "", 2, "must be that of OTLP over HTTP"),
    ] {
        let collector = MockServer::start().await;
        let expected = Mock::given(path("/otel/v1/traces"))
            .and(header("authorization", "Basic c2VjcmV0LWtleQ"));
        expected
            .respond_with(ResponseTemplate::new(status).set_body_string(body))
            .mount(&collector)
            .await;
        let mut sandbox = Sandbox::new();
        sandbox.env.push((
            "OTEL_EXPORTER_OTLP_HEADERS",
            "Authorization=Basic%20c2VjcmV0LWtleQ".to_owned(),
        ));
        let endpoint = format!("{}/otel", collector.uri());
        sandbox
            .loopscope(&[
                "export",
                &example("agent"),
                "--format",
                "otlp",
                "--endpoint",
                &endpoint,
            ])
            .exits(exit)
            .says(says);
        let sent: Value = collector.received_requests().await.unwrap()[0]
            .body_json()
            .unwrap();
        assert_eq!(
            sent["resourceSpans"][0]["scopeSpans"][0]["spans"],
            json!(spans("agent", &[]))
        );
    }
}

#[tokio::test]
async fn collector_that_takes_only_protobuf_gets_it_once_it_is_back_up() {
    let collector = MockServer::start().await;
    let busy = ResponseTemplate::new(503).insert_header("retry-after", "0");
    for mock in [
        Mock::given(header("content-type", "application/json"))
            .respond_with(ResponseTemplate::new(415)),
        Mock::given(path("/v1/traces"))
            .respond_with(busy)
            .up_to_n_times(2),
        Mock::given(path("/v1/traces")).respond_with(ResponseTemplate::new(200)),
    ] {
        mock.mount(&collector).await;
    }
    let (sandbox, agent, endpoint) = (Sandbox::new(), example("agent"), collector.uri());
    let export = [
        "export",
        &agent,
        "--format",
        "otlp",
        "--endpoint",
        &endpoint,
    ];
    sandbox
        .loopscope(&export)
        .exits(0)
        .says("answered 503; trying again");
    let requests = collector.received_requests().await.unwrap();
    assert_eq!(requests.len(), 4);
    std::fs::write(sandbox.path("sent.pb"), &requests[3].body).unwrap();
    let [sent, original] = ["sent.pb", &agent].map(|it| sandbox.with(&["show", it], &[]).run());
    assert_eq!(
        each(&sent["rounds"], "score"),
        each(&original["rounds"], "score")
    );
}

#[test]
fn export_opens_again_with_the_same_rounds_and_scores() {
    let sandbox = Sandbox::new();
    let log =
        "commit\tval_loss\tstatus\na\t0.9\tkeep\nb\t0.95\tdiscard\nc\t0\tcrash\nd\t0.7\tkeep\n";
    sandbox.write("results.tsv", log);
    let others = [
        "format-1-program",
        "langgraph/basic.sqlite",
        "langgraph/interrupt.sqlite",
    ];
    let others = others.map(|name| repository(&format!("tests/fixtures/{name}")));
    let examples = ["demo", "stalled", "agent", "fix", "batch"].map(example);
    for source in examples
        .iter()
        .chain(&others)
        .map(String::as_str)
        .chain(["results.tsv"])
    {
        let original = sandbox.with(&["show", source], &[]).run();
        for (flags, kept) in [
            (&[][..], "round score mark report dimensions violations"),
            (&["--no-content"], "round score mark"),
        ] {
            let export = [&["export", source, "--format", "otlp"], flags].concat();
            sandbox.write("out.json", &sandbox.loopscope(&export).exits(0).stdout);
            let again = sandbox.with(&["show", "out.json"], &[]).exits(0).run();
            for name in kept.split(' ') {
                let [a, b] = [&again, &original].map(|run| each(&run["rounds"], name));
                assert_eq!(a, b, "{name} of {source}");
            }
            for name in ["goal", "best_round", "direction"] {
                assert_eq!(again[name], original[name], "{name} of {source}");
            }
        }
    }
}

#[test]
fn each_shell_has_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(
            Sandbox::new()
                .loopscope(&["completions", shell])
                .exits(0)
                .stdout
                .contains("approve")
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let demo = example("demo");
    for command in [
        &["completions", "bash"][..],
        &["--help"],
        &["export", &demo],
        &["export", &demo, "--format", "otlp"],
        &["verify", &demo],
        &["tune", &demo],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            Output::of(Sandbox::new().command(command).stdout(Stdio::from(writer))).exits(0);
        assert_eq!(output.stderr, "", "{command:?}");
    }
}

#[test]
fn a_new_run_in_the_same_file_is_a_new_trace() {
    let sandbox = Sandbox::new();
    let [first, again, second] = [50, 50, 70].map(|score| {
        sandbox.write(
            "log.jsonl",
            &json!({ "round": 1, "score": score }).to_string(),
        );
        let traces = sandbox
            .loopscope(&["export", "log.jsonl", "--format", "otlp"])
            .json();
        traces["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"].clone()
    });
    assert!(first == again && first != second);
}
