//! Real Python and Node clients, with their server's address in their code. `.ci/run` installs
//! them, and names them in `LOOPSCOPE_TEST_PYTHON` and `LOOPSCOPE_TEST_NODE_MODULES`.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::mock::stream;
use crate::record::completion;
use crate::sandbox::{Output, Sandbox, repository};

const KEY: &str = "a-made-up-key-0123456789";

/// A model that repeats its prompt, and some pages.
fn answer(request: &Request) -> ResponseTemplate {
    let body: Value = request.body_json().unwrap_or_default();
    let prompt = body["messages"][0]["content"].as_str().unwrap_or_default();
    let ok = ResponseTemplate::new(200);
    match request.url.path() {
        "/moved" => ResponseTemplate::new(302).insert_header("location", "/page"),
        "/page" | "/v1/traces" => ok.set_body_string("High tide"),
        "/missing" => ResponseTemplate::new(404).set_body_string("No such page"),
        "/slow" => ok.set_delay(Duration::from_secs(60)),
        "/packed" => {
            let mut packer = GzEncoder::new(Vec::new(), Default::default());
            packer.write_all(b"Low tide").unwrap();
            let packed = ok.set_body_raw(packer.finish().unwrap(), "text/plain");
            packed.insert_header("content-encoding", "gzip")
        }
        "/v1/messages" => ok.set_body_json(json!({
            "type": "message",
            "content": [{ "type": "text", "text": prompt }],
            "stop_reason": "end_turn",
            "usage": { "input_tokens": 100, "output_tokens": 10 },
        })),
        _ if body["stream"] == true => stream(prompt, Some("stop")),
        _ if prompt == "Be slow" => completion(prompt).set_delay(Duration::from_secs(1)),
        _ => completion(prompt),
    }
}

struct Client {
    sandbox: Sandbox,
    server: MockServer,
    command: [String; 4],
}

impl Client {
    async fn new(script: &str, client: &str) -> Self {
        let server = MockServer::builder().start().await;
        Mock::given(wiremock::matchers::any())
            .respond_with(answer)
            .mount(&server)
            .await;
        let mut sandbox = Sandbox::new();
        let source = repository(&format!("tests/fixtures/programs/{script}"));
        std::fs::copy(source, sandbox.path(script)).unwrap();
        sandbox.write(
            "site/sitecustomize.py",
            "import sys\nsys.is_customized = True\n",
        );
        sandbox.env.extend([
            ("PATH", std::env::var("PATH").unwrap()),
            ("PYTHONPATH", "site".to_owned()),
            ("OPENAI_API_KEY", KEY.to_owned()),
        ]);
        let program = if script.ends_with(".py") {
            crate::python::python()
        } else {
            let modules =
                std::env::var("LOOPSCOPE_TEST_NODE_MODULES").expect("set as .ci/run does");
            std::os::unix::fs::symlink(modules, sandbox.path("node_modules")).unwrap();
            "node".to_owned()
        };
        let command = [program, script.to_owned(), client.to_owned(), server.uri()];
        Self {
            sandbox,
            server,
            command,
        }
    }

    fn record(&self, flags: &[&str]) -> Output {
        let command = self.command.each_ref().map(String::as_str);
        self.sandbox
            .loopscope(&[&["record"], flags, &["--"], &command].concat())
    }

    async fn asked(&self) -> usize {
        self.server.received_requests().await.unwrap().len()
    }

    /// It prints the same alone, recorded and replayed, and its model calls take `tokens`.
    async fn check(&self, tokens: u64) {
        let mut alone = Command::new(&self.command[0]);
        alone
            .args(&self.command[1..])
            .current_dir(self.sandbox.path(""));
        let printed = Output::of(alone.env_clear().envs(self.sandbox.env.clone()))
            .exits(0)
            .stdout;
        let asked = self.asked().await;
        let check_output = |output: &Output| {
            assert!(
                output.stdout.starts_with(&printed),
                "{:?}:\n{printed}\n{}",
                self.command,
                output.stdout
            );
        };

        check_output(&self.record(&[]).exits(0));
        let run = self.sandbox.only_run();
        check_output(&self.record(&["--replay", &run]).exits(0).says(", 0 live"));
        assert_eq!(self.asked().await, 2 * asked);
        let rounds = self.sandbox.with(&["show", &run], &[]).run()["rounds"].take();
        let spent = rounds
            .as_array()
            .unwrap()
            .iter()
            .map(|round| round["tokens"].as_u64().unwrap());
        assert_eq!(spent.sum::<u64>(), tokens, "{:?}", self.command);
        assert!(
            !self
                .sandbox
                .read(format!("{run}/journal.jsonl"))
                .contains(KEY)
        );
    }
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
async fn each_python_client_is_recorded_and_replayed_as_it_runs_alone() {
    for (client, tokens) in [
        ("with_urllib", 220),
        ("with_requests", 220),
        ("with_httpx", 220),
        ("with_aiohttp", 220),
        ("openai", 220),
        ("anthropic", 110),
    ] {
        Client::new("clients.py", client).await.check(tokens).await;
    }
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_NODE_MODULES"]
async fn each_node_client_is_recorded_and_replayed_as_it_runs_alone() {
    for (client, tokens) in [
        ("with_fetch", 220),
        ("with_axios", 220),
        ("openai", 220),
        ("anthropic", 110),
    ] {
        Client::new("clients.mjs", client).await.check(tokens).await;
    }
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON and LOOPSCOPE_TEST_NODE_MODULES"]
async fn the_clock_ids_chance_threads_and_children_replay() {
    Client::new("clients.py", "volatile").await.check(550).await;
    Client::new("clients.mjs", "volatile")
        .await
        .check(110)
        .await;
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
async fn traces_are_sent_while_recording_and_never_in_a_replay() {
    Client::new("clients.py", "traced").await.check(110).await;
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON and LOOPSCOPE_TEST_NODE_MODULES"]
async fn a_replay_stops_at_a_request_that_no_hook_sees() {
    for script in ["clients.py", "clients.mjs"] {
        let client = Client::new(script, "raw_socket").await;
        client.record(&[]).exits(0);
        let replay = client.record(&["--replay", &client.sandbox.only_run()]);
        replay.exits(2).says("GET /missing to tides.example");
        assert_eq!(client.asked().await, 2);
    }
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
async fn a_child_with_its_own_variables_a_new_generator_and_a_cancelled_call_replay() {
    Client::new("clients.py", "scattered")
        .await
        .check(220)
        .await;
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
async fn credentials_deep_in_a_request_or_in_its_address_are_not_saved() {
    let client = Client::new("clients.py", "leaky").await;
    client.record(&[]).exits(0);
    let run = client.sandbox.only_run();
    assert!(
        !client
            .sandbox
            .read(format!("{run}/journal.jsonl"))
            .contains("made-up-secret")
    );
    client
        .record(&["--replay", &run])
        .exits(0)
        .says("2 calls answered");
}
