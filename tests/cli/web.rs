//! The loop against a search server and the pages that it finds.

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::sandbox::{Sandbox, each};

const SETTINGS: [&str; 3] = [
    "report.sections=['Costs']",
    "report.facts_per_section=1",
    "stop.max_rounds=1",
];
const FACT: &str = "The tidal power barrage had a cost of $94 million in all.";

/// Finds one page three times over: twice under its own address, and once on a mirror.
async fn site() -> MockServer {
    let server = MockServer::builder().start().await;
    let hit = |page: &str| {
        json!({
            "url": format!("{}{page}", server.uri()),
            "title": "Barrage",
            "content": "Tidal power costs a great deal, by one count $90 million.",
        })
    };
    let results =
        json!({ "results": [hit("/page"), hit("/page?utm_source=z#top"), hit("/mirror")] });
    Mock::given(path("/search"))
        .respond_with(ResponseTemplate::new(200).set_body_json(results))
        .mount(&server)
        .await;
    let filler =
        "<p>Gulls nest along the shore, and seals rest on the sands nearby.</p>".repeat(400);
    let html = format!(
        "<title>Barrage</title><nav>Tidal power costs \
         menu</nav><article>{filler}<h2>Bills</h2><p>{FACT}</p></article>"
    );
    for page in ["/page", "/mirror"] {
        Mock::given(path(page))
            .respond_with(ResponseTemplate::new(200).set_body_raw(html.clone(), "text/html"))
            .mount(&server)
            .await;
    }
    server
}

fn run_on(server: &MockServer, settings: &[&str]) -> crate::sandbox::Output {
    Sandbox::new().with(
        &["run", "Tidal power", "--searxng", &server.uri()],
        &[&SETTINGS, settings].concat(),
    )
}

#[tokio::test]
async fn a_page_is_one_doc_of_its_relevant_passages() {
    let run = run_on(&site().await, &["search.allow_private=true"]).run();
    assert_eq!(
        each(&run["rounds"][0]["docs"], "text"),
        [format!("Bills\n{FACT}")]
    );
}

#[tokio::test]
async fn a_private_page_is_not_fetched_and_its_snippet_stands_in() {
    let site = site().await;
    let run = run_on(&site, &[]).says("search.allow_private").run();
    assert!(
        run["rounds"][0]["report"]
            .as_str()
            .unwrap()
            .contains("$90 million")
    );
    assert!(
        site.received_requests()
            .await
            .unwrap()
            .iter()
            .all(|request| request.url.path() == "/search")
    );
}

#[tokio::test]
async fn an_outage_of_search_is_not_nothing_found() {
    let server = MockServer::builder().start().await;
    let only_the_check_works =
        |request: &Request| match request.url.query().unwrap().contains("Costs") {
            true => ResponseTemplate::new(429),
            false => ResponseTemplate::new(200).set_body_json(json!({ "results": [] })),
        };
    Mock::given(path("/search"))
        .respond_with(only_the_check_works)
        .mount(&server)
        .await;
    let run = run_on(&server, &[]).exits(3).run();
    assert_eq!(
        (&run["reason"], &run["rounds"][0]["score"]),
        (&json!("outage"), &Value::Null)
    );
}
