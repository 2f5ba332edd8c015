//! Search servers, pages and files that give less than they seem to.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::ONE_ROUND;
use crate::mock::{Model, real, say, verdict, whole};
use crate::sandbox::{Output, Sandbox, each, repository};

const SNIPPET: &str = "Tidal power costs a great deal, by one count $90 million.";

async fn mount(server: &MockServer, at: &str, reply: Option<ResponseTemplate>) {
    Mock::given(path(at))
        .respond_with(reply.unwrap())
        .mount(server)
        .await;
}

/// With no model, over a search that finds `page`. Also returns what the reader was given.
async fn run_over(goal: &str, page: ResponseTemplate) -> (Output, Value) {
    let server = MockServer::builder().start().await;
    let hit = json!({ "url": format!("{}/get?id=4", server.uri()), "content": SNIPPET });
    mount(&server, "/search", whole(json!({ "results": [hit] }))).await;
    mount(&server, "/get", Some(page)).await;
    let sections = format!("report.sections=['{goal}']");
    let sandbox = Sandbox::new();
    let output = sandbox.with(
        &["run", goal, "--searxng", &server.uri()],
        &[ONE_ROUND[0], &sections, "search.allow_private=true"],
    );
    (output, sandbox.calls("read").remove(0)["request"].take())
}

#[tokio::test]
async fn search_that_does_not_work_stops_a_run_before_any_paid_call() {
    let to_front_page = ResponseTemplate::new(302).insert_header("location", "/");
    for (reply, remedy) in [
        (
            real(403, "searxng-json-disabled-403.html"),
            "add `json` to search.formats",
        ),
        (
            real(200, "searxng-json-disabled-403.html"),
            "check search.searxng",
        ),
        (Some(ResponseTemplate::new(429)), "server.limiter"),
        (Some(to_front_page), "server.limiter"),
        (real(200, "searxng-engine-timeout.json"), "local (timeout)"),
        (
            real(200, "searxng-engine-429.json"),
            "local (too many requests)",
        ),
        (
            real(200, "searxng-engine-suspended.json"),
            "local (Suspended",
        ),
        (real(400, "searxng-no-query.json"), "No query"),
    ] {
        let model = Model::start(|_| None).await;
        mount(&model.0, "/search", reply).await;
        let sandbox = model.sandbox();
        sandbox
            .loopscope(&["run", "--searxng", &model.0.uri()])
            .exits(2)
            .says(remedy);
        assert!(model.asked("plan").await.is_empty() && !sandbox.path("snapshots").exists());
    }
}

#[tokio::test]
async fn results_are_counted_and_a_malformed_one_spoils_no_other() {
    let mixed = json!({
        "results": [{ "url": "https://a.example/1" }, { "url": null, "content": "x" }, "junk", { "url": "https://a.example/2", "content": null }],
        "unresponsive_engines": [["beta", "CAPTCHA"]],
    });
    for (reply, says) in [
        (real(200, "searxng-results.json"), &["3 results"][..]),
        (real(200, "searxng-chinese.json"), &["3 results"]),
        (
            whole(mixed),
            &["2 results for", "skipped 2 results", "beta (CAPTCHA)"],
        ),
    ] {
        let server = MockServer::builder().start().await;
        mount(&server, "/search", reply).await;
        let check = Sandbox::new().loopscope(&["check", "!!g tides", "--searxng", &server.uri()]);
        assert!(
            says.iter().all(|text| check.stdout.contains(text)),
            "{check:?}"
        );
        let request = &server.received_requests().await.unwrap()[0];
        assert_eq!(request.url.query(), Some("q=g+tides&format=json"));
        assert!(
            request.headers["user-agent"]
                .as_bytes()
                .starts_with(b"loopscope/")
        );
    }
}

#[tokio::test]
async fn a_search_that_fails_midway_spends_no_query_and_makes_no_plateau() {
    for (failure, says) in [
        (
            Some(ResponseTemplate::new(429).set_body_string("Too Many Requests")),
            "server.limiter",
        ),
        (
            real(200, "searxng-engine-timeout.json"),
            "no answer from its engines",
        ),
    ] {
        let gaps =
            json!([{ "section": "Costs", "problem": "No upkeep.", "query": "barrage upkeep" }]);
        let model = Model::start(move |asked| {
            say(&verdict(60, gaps.clone())).filter(|_| asked.step == "judge")
        })
        .await;
        let hit = json!({ "url": format!("{}/page", model.0.uri()), "content": "The barrage cost $94 million." });
        let searches = AtomicUsize::new(0);
        let reply = move |_: &Request| match searches.fetch_add(1, Ordering::SeqCst) {
            0 | 1 => whole(json!({ "results": [hit] })).unwrap(),
            _ => failure.clone().unwrap(),
        };
        Mock::given(path("/search"))
            .respond_with(reply)
            .mount(&model.0)
            .await;
        let sandbox = model.sandbox();
        sandbox.write(
            "loop.toml",
            &sandbox
                .read("loop.toml")
                .replace("search.folder = 'sources'", ""),
        );
        let run = sandbox
            .with(&["run", "--searxng", &model.0.uri()], &[])
            .exits(3)
            .says(says)
            .run();
        assert_eq!(run["reason"], "failures");
        assert_eq!(
            each(&run["rounds"], "queries")[1..3],
            [json!(["barrage upkeep"]), json!(["barrage upkeep"])]
        );
    }
}

#[tokio::test]
async fn with_no_evidence_the_writer_is_never_called() {
    let model = Model::start(|_| None).await;
    mount(&model.0, "/search", real(200, "searxng-empty.json")).await;
    let sandbox = model.sandbox();
    sandbox.write(
        "loop.toml",
        &sandbox
            .read("loop.toml")
            .replace("search.folder = 'sources'", ""),
    );
    let run = sandbox
        .with(&["run", "--searxng", &model.0.uri()], &[])
        .exits(1)
        .run();
    assert_eq!(
        (&run["reason"], &run["rounds"][0]["report"]),
        (&json!("no_evidence"), &Value::Null)
    );
    assert!(model.asked("write").await.is_empty());
}

#[tokio::test]
async fn a_page_is_read_by_its_bytes_or_its_snippet_stands_in() {
    let page = |body: &[u8], kind| ResponseTemplate::new(200).set_body_raw(body, kind);
    let chinese = "<meta charset=\"gb2312\"><p>潮汐发电的成本是每千瓦时1.2元，高于风电。";
    let gbk = encoding_rs::GBK.encode(chinese).0;
    let pdf = std::fs::read(repository("tests/fixtures/tides.pdf")).unwrap();
    let challenge = b"<title>Checking your browser</title>Enable scripts to continue";
    let long = format!(
        "{}。潮汐发电的成本是每千瓦时1.2元，高于风电。",
        "潮".repeat(200)
    );
    for (goal, page, text, warning) in [
        ("潮汐发电", page(&gbk, "text/html"), "每千瓦时1.2元", ""),
        (
            "潮汐发电",
            page(long.as_bytes(), "text/plain"),
            "每千瓦时1.2元",
            "",
        ),
        (
            "Barrage",
            page(&pdf, "application/octet-stream"),
            "240 MW",
            "",
        ),
        (
            "Tidal power",
            page(b"%PDF-1.7 torn", "application/octet-stream"),
            SNIPPET,
            "only the snippet",
        ),
        (
            "Tidal power",
            page(challenge, "text/html"),
            SNIPPET,
            "asks for a browser",
        ),
    ] {
        let (output, read) = run_over(goal, page).await;
        output.says(warning);
        assert!(read.to_string().contains(text), "{text}: {read}");
    }
}

#[test]
fn one_unreadable_file_stops_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sources/a.md",
        "朗斯电站是最早的潮汐发电站，装机容量达到240兆瓦。",
    );
    let gbk = encoding_rs::GBK
        .encode("潮汐发电的成本是每千瓦时1.2元，高于风电。")
        .0;
    std::fs::write(sandbox.path("sources/b.txt"), gbk).unwrap();
    std::fs::write(sandbox.path("sources/c.txt"), [0, 159, 1, 2, 3, 4, 5, 6]).unwrap();
    let output = sandbox.with(
        &["run", "潮汐发电", "--sources", "sources"],
        &[ONE_ROUND[0], "report.sections=['潮汐发电']"],
    );
    let mut urls = each(
        &output.says("c.txt").says("not text").run()["rounds"][0]["docs"],
        "url",
    );
    urls.sort_by_key(Value::to_string);
    assert_eq!(urls, ["a.md", "b.txt"]);
}

#[test]
fn default_chinese_sections_take_sentences_with_a_word_of_their_title() {
    let sandbox = Sandbox::new();
    let sentences = [
        "潮汐发电的市场规模在2024年达到120亿元。",
        "潮汐发电的主要风险是库区淤积，每年约3厘米。",
    ];
    sandbox.write("sources/a.md", &sentences.concat());
    let run = sandbox
        .loopscope(&["run", "潮汐发电", "--sources", "sources", "--json"])
        .run();
    let report = run["rounds"][0]["report"].as_str().unwrap();
    for (title, sentence) in ["市场概况", "风险与挑战"].into_iter().zip(sentences) {
        assert!(
            report.contains(&format!("## {title}\n\n- {sentence}")),
            "{report}"
        );
    }
}
