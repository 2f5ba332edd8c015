//! The fix, agent and batch loops, with a mock model and real commands and files.

mod agent;
mod batch;
mod fix;
mod fix_evidence;
mod fix_secrets;
mod sub_loops;
mod turns;
mod waiting;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::mock::{Asked, Model, whole};
use crate::sandbox::Sandbox;

/// With `settings` as its loop.toml, for `model`.
fn sandbox(model: &Model, settings: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("PATH", std::env::var("PATH").unwrap()));
    let worker = format!(
        "models.worker = {{ model = 'writer', base_url = '{}/v1', max_output_tokens = 200 }}",
        model.0.uri()
    );
    sandbox.write("loop.toml", &format!("{worker}\n{settings}"));
    sandbox
}

fn call(tool: &str, arguments: Value) -> Option<ResponseTemplate> {
    let arguments = arguments
        .as_str()
        .map_or(arguments.to_string(), String::from);
    let call = json!({ "id": "c", "type": "function", "function": { "name": tool, "arguments": arguments } });
    whole(json!({
        "choices": [{ "message": { "content": null, "tool_calls": [call] }, "finish_reason": "tool_calls" }],
        "usage": { "prompt_tokens": 100, "completion_tokens": 10 },
    }))
}

/// A model that gives `replies` in order.
async fn scripted(replies: Vec<Option<ResponseTemplate>>) -> Model {
    Model::replying("", replies).await
}

async fn chats(model: &Model) -> Vec<Asked> {
    let mut asked = model.asked("").await;
    asked.retain(|own| own.body.is_object());
    asked
}

fn last_message(asked: &Asked) -> &str {
    let messages = asked.body["messages"].as_array().unwrap();
    messages.last().unwrap()["content"].as_str().unwrap()
}

/// Verifies every run where there is no command to run, and no settings and no trust to run it by.
#[track_caller]
fn verify(sandbox: &Sandbox) {
    let mut stranger = Sandbox::new();
    stranger.env.push(("PATH", "/nowhere".to_owned()));
    let runs = sandbox.path("snapshots");
    stranger
        .loopscope(&["verify", &runs.to_string_lossy()])
        .exits(0);
}

#[test]
fn each_kind_has_a_starter_and_says_that_it_needs_a_model() {
    for kind in ["fix", "agent", "batch"] {
        let sandbox = Sandbox::new();
        sandbox.loopscope(&["init", kind]).exits(0);
        for command in ["run", "check"] {
            sandbox
                .loopscope(&[command])
                .exits(2)
                .says(&format!("the {kind} loop needs a model"));
        }
    }
}

#[tokio::test]
async fn every_example_passes_its_check() {
    let model = scripted(Vec::new()).await;
    for example in ["fix", "agent", "image-prompts", "tender"] {
        let file = crate::sandbox::repository(&format!("examples/{example}/loop.toml"));
        let server = format!("{}/v1", model.0.uri());
        Sandbox::new()
            .loopscope(&[
                "check",
                "-c",
                &file,
                "--model",
                "writer",
                "--base-url",
                &server,
            ])
            .exits(0);
    }
}

#[tokio::test]
async fn settings_that_could_not_work_are_refused_with_the_remedy() {
    let model = scripted(Vec::new()).await;
    for (settings, says) in [
        ("kind = 'fix'", "`fix.test` is missing"),
        (
            "kind = 'fix'\nfix = { test = 'a', junit = '../a.xml' }",
            "must be a path inside",
        ),
        (
            "kind = 'fix'\nfix = { test = 'a', max_changed_line = 1 }",
            "`fix.max_changed_lines`?",
        ),
        (
            "kind = 'fix'\nfix.test = 'a'\nworkdir = 'gone'",
            "cannot read the folder gone",
        ),
        ("fix.test = 'a'", "is for kind = \"fix\""),
        (
            "kind = 'agent'\nprompts.tasks = 'a'",
            "did you mean `prompts.task`",
        ),
        ("kind = 'agent'\ntools.a.description = 'a'", "does nothing"),
        (
            "kind = 'agent'\ntools.a.command = ['ls', '{path}']",
            "not among its parameters",
        ),
        (
            "kind = 'agent'\ntools.a = { command = ['{a}'], parameters.a = '' }",
            "choose the program",
        ),
        (
            "kind = 'agent'\ntools.a = { command = ['sh', '-c', 'ls {a}'], parameters.a = '' }",
            "would have a shell read",
        ),
        ("kind = 'agent'\nrules.a.enabled = true", "checks nothing"),
        (
            "kind = 'agent'\nrules.a.matches = '('",
            "not a regular expression",
        ),
        ("kind = 'agent'\nrules.a.match = 'a'", "`rules.a.matches`?"),
        ("kind = 'agent'\nrules.a.quotes = 'gone.md'", "gone.md"),
        (
            "kind = 'batch'\nbatch.items = 'gone.csv'",
            "gone.csv (batch.items must name",
        ),
        (
            "kind = 'batch'\nbatch = { items = 'a', query = 'a' }",
            "nowhere to search",
        ),
    ] {
        let sandbox = sandbox(&model, settings);
        sandbox.loopscope(&["run", "A goal"]).exits(2).says(says);
        assert!(!sandbox.path("snapshots").exists());
    }
}
