//! Real LangGraph and `openai` behind the proxy. `LOOPSCOPE_TEST_PYTHON` names a Python that has
//! them.

use std::fs;

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::record::completion;
use crate::sandbox::{Sandbox, each, repository};

const CODE: [&str; 4] = ["--graph", "my_loop:graph", "--restore", "my_loop:rebuild"];

pub fn python() -> String {
    std::env::var("LOOPSCOPE_TEST_PYTHON").expect("set LOOPSCOPE_TEST_PYTHON, as .ci/run does")
}

/// It quotes its notes, and scores a report by their number.
async fn server() -> MockServer {
    let server = MockServer::builder().start().await;
    let chat = |request: &Request| {
        let body: Value = request.body_json().unwrap();
        let prompt = body["messages"][0]["content"].as_str().unwrap();
        let notes = prompt.matches('[').count();
        match body.get("response_format") {
            None => completion(prompt.split_once('\n').map_or(prompt, |(_, notes)| notes)),
            Some(_) => {
                let scores = json!({ "figures": 8 * notes, "coverage": 30 });
                completion(&json!({ "scores": scores, "gap": format!("note {notes}") }).to_string())
            }
        }
    };
    let embed = |request: &Request| {
        let body: Value = request.body_json().unwrap();
        let texts = body["input"].as_array().unwrap().iter();
        let data = texts.map(|text| json!({ "embedding": [text.to_string().len(), 1] }));
        ResponseTemplate::new(200).set_body_json(json!({ "data": Value::from_iter(data) }))
    };
    Mock::given(path("/v1/chat/completions"))
        .respond_with(chat)
        .mount(&server)
        .await;
    Mock::given(path("/v1/embeddings"))
        .respond_with(embed)
        .mount(&server)
        .await;
    Mock::given(path("/page"))
        .respond_with(ResponseTemplate::new(200).set_body_string("潮"))
        .mount(&server)
        .await;
    server
}

fn sandbox(python: &str, server: &MockServer) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let environment = std::path::Path::new(python).ancestors().nth(2).unwrap();
    sandbox.env.extend([
        ("VIRTUAL_ENV", environment.display().to_string()),
        ("OPENAI_BASE_URL", format!("{}/v1", server.uri())),
        ("OPENAI_API_KEY", "a-made-up-key".into()),
    ]);
    sandbox
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
async fn the_example_replays_whole_and_node_by_node_until_its_prompt_is_edited() {
    let python = python();
    let server = server().await;
    let sandbox = sandbox(&python, &server);
    let source = fs::read_to_string(repository("examples/langgraph/my_loop.py")).unwrap();
    sandbox.write("my_loop.py", &source);
    let record = |flags: &[&str]| {
        sandbox.loopscope(&[&["record", "--json"], flags, &["--", &python, "my_loop.py"]].concat())
    };
    let recorded = record(&[]).exits(0).run();
    assert_eq!(each(&recorded["rounds"], "score"), [46.0, 62.0, 70.0]);
    assert_eq!(
        each(&recorded["rounds"][0]["dimensions"], "score"),
        [16.0, 30.0]
    );
    let run = recorded["path"].as_str().unwrap();
    let asked = server.received_requests().await.unwrap().len();

    record(&["--replay", run])
        .exits(0)
        .says("the states of 3 rounds are as recorded");
    let step = |flags: &[&str]| {
        sandbox.loopscope(
            &[
                &["replay", "snapshots/report_round1_score46.json", "--json"],
                &CODE[..],
                flags,
            ]
            .concat(),
        )
    };
    assert_eq!(
        each(&step(&[]).exits(0).json()["steps"], "step"),
        ["research"]
    );
    let steps = step(&["--until", "end"]).exits(0).json()["steps"].take();
    assert_eq!(
        each(&steps, "step"),
        ["research", "write", "evaluate"].repeat(2)
    );
    assert_eq!(each(&steps, "round"), [2, 2, 2, 3, 3, 3]);
    assert!(
        [2, 5]
            .iter()
            .all(|at| steps[at]["note"].as_str().unwrap().ends_with("as recorded"))
    );

    sandbox.write(
        "my_loop.py",
        &source.replace("lacks most", "lacks least of all"),
    );
    let whole = sandbox
        .loopscope(&["record", "--replay", run, "--", &python, "my_loop.py"])
        .exits(1);
    let shown = whole
        .stdout
        .lines()
        .filter(|line| line.contains("that it lacks"));
    assert!(
        shown.collect::<String>().contains("least of all"),
        "{}",
        whole.stdout
    );
    let diverged = step(&["--until", "end"]).exits(1).json()["diverged"].take();
    assert_eq!(
        (&diverged["round"], &diverged["step"]),
        (&json!(2), &json!("evaluate"))
    );
    assert_eq!(server.received_requests().await.unwrap().len(), asked);
}

const TYPED: &str = r#"
import operator, os, sqlite3, httpx, requests
from typing import Annotated
from langchain_core.messages import AIMessage, AnyMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph, add_messages
from pydantic import BaseModel

class Gap(BaseModel):
    problem: str

class State(BaseModel):
    score: int
    gaps: list[Gap]
    log: Annotated[list[str], operator.add]
    messages: Annotated[list[AnyMessage], add_messages]

async def fetch(state):
    print("fetching")
    page = os.environ["OPENAI_PAGE"]
    async with httpx.AsyncClient() as client:
        return {"log": [requests.get(page).content.decode(), (await client.get(page + "?a")).text]}

def judge(state: State):
    return {"score": 100 // state.score, "messages": [AIMessage(state.gaps[0].problem + state.messages[0].content)]}

builder = StateGraph(State).add_sequence([fetch, judge]).add_edge(START, "fetch")
graph = builder.compile(checkpointer=SqliteSaver(sqlite3.connect("db.sqlite", check_same_thread=False)))
graph.invoke({}, {"configurable": {"thread_id": "t1"}})
"#;

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
async fn a_typed_graph_is_stepped_with_its_classes_its_pages_and_its_database_untouched() {
    let python = python();
    let server = server().await;
    let mut sandbox = sandbox(&python, &server);
    sandbox
        .env
        .push(("OPENAI_PAGE", format!("{}/page", server.uri())));
    sandbox.write("typed.py", TYPED);
    let database = fs::read(crate::langgraph::fixture("old-0.2.76.sqlite")).unwrap();
    fs::write(sandbox.path("db.sqlite"), &database).unwrap();
    let state = json!({
        "score": 50,
        "gaps": ["Gap(problem='a')"],
        "log": ["x"],
        "messages": [{ "type": "human", "content": "b" }],
    });
    sandbox.write("round1.json", &state.to_string());
    let step =
        |flags: &[&str]| sandbox.loopscope(&[&["replay", "round1.json", "--json"], flags].concat());

    step(&["--graph", "typed:graph"])
        .exits(2)
        .says("give --node: fetch, judge");
    step(&["--graph", "typed:graf"])
        .exits(2)
        .says("has no `graf`");
    let fetch = ["--graph", "typed:graph", "--node", "fetch"];
    step(&fetch).exits(1).says("nothing was sent");
    let live = step(&[&fetch[..], &["--live"]].concat()).exits(0).json()["steps"][0].take();
    assert_eq!(
        each(&live["changes"], "value")
            .iter()
            .filter(|own| *own == "潮")
            .count(),
        2
    );
    assert!(live["note"].as_str().unwrap().ends_with("│ fetching"));
    let again = step(&fetch).exits(0).json()["steps"][0].take();
    assert_eq!(
        (
            &again["source"],
            server.received_requests().await.unwrap().len()
        ),
        (&json!("recorded"), 2)
    );

    for code in [
        &["--graph", "typed:builder", "--node", "judge"][..],
        &["--function", "typed.py:judge"],
    ] {
        let changes = step(code).exits(0).json()["steps"][0]["changes"].to_string();
        assert!(
            changes.contains(r#""ab""#) && changes.contains(r#""/score","value":2"#),
            "{changes}"
        );
        step(&[code, &["--edit", "score=0"]].concat())
            .exits(1)
            .says("100 // state.score")
            .says("ZeroDivisionError");
    }
    assert!(fs::read(sandbox.path("db.sqlite")).unwrap() == database);
}
