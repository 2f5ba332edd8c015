//! Breakpoints in a whole program, and edits of the call that they hold.

use crate::record::{LOOP, Program};

async fn recorded() -> (Program, String) {
    let program = Program::new(LOOP).await;
    program.record(&[]).exits(0);
    let run = program.sandbox.only_run();
    (program, run)
}

#[tokio::test]
async fn a_breakpoint_ends_a_headless_program_before_the_call_is_sent() {
    let program = Program::new(LOOP).await;
    program
        .record(&["--break", "round=2"])
        .exits(3)
        .says("round=2");
    assert_eq!(program.asked().await, 2);
}

#[tokio::test]
async fn a_replay_goes_live_after_the_named_round() {
    let (program, run) = recorded().await;
    let at = format!("{run}@1");
    program.record(&["--replay", &at]).exits(2).says("--live");
    let fork = program.record(&["--replay", &at, "--live"]).exits(0);
    fork.says("2 calls answered from the recording, 2 live");
    assert_eq!(program.asked().await, 6);
}

#[tokio::test]
async fn an_edited_prompt_is_sent_and_its_fork_replays_with_the_unchanged_program() {
    let (program, run) = recorded().await;
    let edit = [
        "--break",
        "round=2",
        "--edit",
        "request.messages.0.content=write 潮汐",
    ];
    program
        .record(&[&["--replay", &run], &edit[..]].concat())
        .exits(2)
        .says("--live");
    let fork = program
        .record(&[&["--replay", &run, "--live"], &edit[..]].concat())
        .exits(0)
        .run();
    let sent = program.last_request().await;
    assert!(String::from_utf8_lossy(&sent.body).contains("write 潮汐"));
    assert!(
        fork["parent"]
            .to_string()
            .contains("request.messages.0.content = write 潮汐"),
        "{fork}"
    );
    program
        .record(&["--replay", fork["path"].as_str().unwrap()])
        .exits(0);
    assert_eq!(program.asked().await, 5);
}

#[tokio::test]
async fn an_edited_reply_reaches_the_program_and_costs_nothing() {
    let (program, run) = recorded().await;
    let flags = ["--replay", &run, "--live", "--break", "round=2", "--edit"];
    program
        .record(&[&flags[..], &["reply=Another draft"]].concat())
        .exits(0);
    assert!(program.sandbox.read("reply.txt").contains("Another draft"));
    let misspelt = program.record(&[&flags[..], &["prompt=x"]].concat());
    misspelt.exits(2).says("request.messages.0.content, reply");
    assert_eq!(program.asked().await, 4);
}
