//! Runs that stop short, and `resume`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::mock::{Model, refuse, say};
use crate::sandbox::{Sandbox, each};

#[test]
fn a_spent_budget_suspends_and_resuming_ends_as_if_it_never_had() {
    let undisturbed = Sandbox::new().with(&["demo"], &[]).run();
    let sandbox = Sandbox::new();
    let output = sandbox
        .with(&["demo"], &["budget.tokens=7000"])
        .exits(3)
        .says("--set budget.tokens=N");
    let suspended = output.run();
    assert_eq!(
        (&suspended["status"], &suspended["reason"]),
        (&json!("suspended"), &json!("budget"))
    );
    assert!(
        each(&suspended["rounds"], "tokens")
            .iter()
            .map(|tokens| tokens.as_u64().unwrap())
            .sum::<u64>()
            <= 7000
    );
    let run = sandbox.only_run();
    assert_eq!(
        suspended["rounds"][0]["report"],
        sandbox.read(format!("{run}/report.md"))
    );

    sandbox.with(&["resume", &run], &[]).exits(3);
    let resumed = sandbox
        .with(&["resume", &run], &["budget.tokens=300000"])
        .exits(0)
        .run();
    assert_eq!(resumed["rounds"], undisturbed["rounds"]);
}

#[tokio::test]
async fn an_outage_suspends_and_no_recorded_call_is_paid_for_again() {
    for (failure, attempts) in [
        (refuse(503, "down"), 3),
        (refuse(429, r#"{"error":{"type":"insufficient_quota"}}"#), 1),
    ] {
        let is_down = Arc::new(AtomicBool::new(true));
        let switch = is_down.clone();
        let model = Model::start(move |asked| {
            failure.clone().filter(|_| {
                asked.prompt.contains("section \"Risks\"") && is_down.load(Ordering::SeqCst)
            })
        })
        .await;
        let sandbox = model.sandbox();
        let run = sandbox
            .with(&["run"], &["models.worker.concurrency=1"])
            .exits(3)
            .says("loopscope resume snapshots/")
            .run();
        assert_eq!(run["reason"], "outage");
        assert_eq!(
            sandbox.calls("write")[1]["attempts"]
                .as_array()
                .unwrap()
                .len(),
            attempts
        );

        switch.store(false, Ordering::SeqCst);
        sandbox.with(&["resume", &sandbox.only_run()], &[]).exits(0);
        assert_eq!(
            (
                model.asked("read").await.len(),
                model.asked("write").await.len()
            ),
            (1, 2 + attempts)
        );
    }
}

#[tokio::test]
async fn three_rounds_without_a_verdict_suspend_the_run() {
    let model = Model::start(|asked| say("Looks fine.").filter(|_| asked.step == "judge")).await;
    let run = model
        .sandbox()
        .with(&["run"], &[])
        .exits(3)
        .says("`judge` has failed in 3 rounds")
        .run();
    assert_eq!(run["reason"], "failures");
}

#[tokio::test]
async fn a_reader_that_keeps_failing_is_not_a_lack_of_evidence() {
    let model = Model::start(|asked| say("No idea.").filter(|_| asked.step == "read")).await;
    model
        .sandbox()
        .with(&["run"], &[])
        .exits(3)
        .says("`read` has failed in 3 rounds");
}

#[test]
fn notes_that_cannot_fit_name_the_setting() {
    Sandbox::new()
        .with(&["demo"], &["report.summary_words=2"])
        .exits(3)
        .says("report.summary_words");
}
