//! Tools that wait for a person or an event, while the process may come and go.

use serde_json::json;

use super::{call, chats, last_message, sandbox, scripted, verify};
use crate::mock::{Model, say};
use crate::sandbox::Sandbox;
use crate::terminal::Terminal;

async fn errand() -> (Model, Sandbox) {
    let make = |name: &str| call("make", json!({ "name": name }));
    let model = scripted(vec![
        make("first"),
        make("second"),
        call("order", json!({})),
        say("Done."),
    ])
    .await;
    let settings = "kind = 'agent'
        goal = 'Run the errand'
        tools.make = { command = ['touch', '{name}'], parameters.name = '', approve = true }
        tools.order = { command = ['sh', '-c', 'echo sent | tee -a orders'], wait = true }";
    let sandbox = sandbox(&model, settings);
    (model, sandbox)
}

async fn check_errand(model: &Model, sandbox: &Sandbox) {
    let asked = chats(model).await;
    assert_eq!(asked.len(), 4);
    assert!(last_message(&asked[2]).ends_with("it was not run. One will do"));
    assert_eq!(last_message(&asked[3]), "sent\n已送达");
    assert!(sandbox.path("first").exists() && !sandbox.path("second").exists());
    verify(sandbox);
    assert_eq!(sandbox.read("orders"), "sent\n");
}

#[tokio::test]
async fn each_response_answers_one_request_across_restarts() {
    let (model, sandbox) = errand().await;
    let run = sandbox
        .with(&["run"], &[])
        .exits(3)
        .says("approval to run: touch first")
        .says("--approve")
        .run();
    assert_eq!(run["reason"], "approval");
    let folder = sandbox.only_run();
    let resume = |flags: &[&str]| sandbox.with(&[&["resume", &folder], flags].concat(), &[]);
    resume(&[]).exits(3).says("touch first");
    resume(&["--signal"])
        .exits(2)
        .says("waiting for no such signal");
    resume(&[
        "--approve",
        "--set",
        "tools.make.command=['touch','--','{name}']",
    ])
    .exits(3)
    .says("touch -- first");
    assert!(!sandbox.path("first").exists());
    resume(&["--approve"]).exits(3).says("touch -- second");
    assert_eq!(
        resume(&["--reject", "One will do"])
            .exits(3)
            .says("--signal")
            .run()["reason"],
        "signal"
    );
    resume(&["--approve"]).exits(2);
    resume(&["--signal", "已送达"]).exits(0);
    check_errand(&model, &sandbox).await;
}

#[tokio::test]
async fn a_person_responds_on_screen() {
    let (model, sandbox) = errand().await;
    let mut terminal = Terminal::start(&sandbox, &["run"]);
    terminal
        .see("touch first")
        .see("a approve")
        .press("a")
        .see("Enter runs it")
        .press("\r");
    terminal
        .see("touch second")
        .see("x reject")
        .press("x")
        .see("Enter tells")
        .press("One will do\r");
    terminal
        .see("waits for a signal")
        .press("a")
        .see("Enter gives")
        .press("已送达\r");
    terminal.see("Accepted").press("q").exits(0);
    check_errand(&model, &sandbox).await;
}

#[tokio::test]
async fn a_recording_cannot_do_away_with_an_approval() {
    let (_model, sandbox) = errand().await;
    sandbox.with(&["run"], &[]).exits(3);
    let journal = format!("{}/journal.jsonl", sandbox.only_run());
    sandbox.write(
        &journal,
        &sandbox
            .read(&journal)
            .replace(r#""approve":true"#, r#""approve":false"#),
    );
    sandbox
        .with(&["resume", &sandbox.only_run()], &[])
        .exits(2)
        .says("tools.make.approve=false");
    assert!(!sandbox.path("first").exists());
}

#[tokio::test]
async fn a_fork_that_would_run_a_command_again_asks_again() {
    let (_model, sandbox) = errand().await;
    sandbox.with(&["run"], &[]).exits(3);
    let run = sandbox.only_run();
    sandbox.with(&["resume", &run, "--approve"], &[]).exits(3);
    std::fs::remove_file(sandbox.path("first")).unwrap();
    let fork = [
        "replay",
        &format!("{run}@1"),
        "--from",
        "act",
        "--live",
        "--out",
        "forks",
    ];
    sandbox
        .with(&fork, &["tools.make.timeout=5"])
        .exits(3)
        .says("touch first");
    assert!(!sandbox.path("first").exists());
}
