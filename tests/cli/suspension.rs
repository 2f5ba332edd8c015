//! Runs that stop short, and `resume`.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::mock::{Model, refuse, say, stream};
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

#[test]
fn a_journal_cut_mid_line_opens_and_resumes_and_derived_files_come_back() {
    let sandbox = Sandbox::new();
    let undisturbed = sandbox.with(&["demo"], &[]).run();
    let run = sandbox.only_run();
    let journal = fs::read(sandbox.path(&run).join("journal.jsonl")).unwrap();
    fs::remove_dir_all(sandbox.path(&run)).unwrap();
    fs::create_dir(sandbox.path(&run)).unwrap();
    fs::write(
        sandbox.path(&run).join("journal.jsonl"),
        &journal[..journal.len() * 2 / 3],
    )
    .unwrap();

    assert_eq!(
        sandbox.with(&["show"], &[]).exits(0).run()["status"],
        "interrupted"
    );
    assert_eq!(
        sandbox.with(&["resume", &run], &[]).exits(0).run(),
        undisturbed
    );
    let files = fs::read_dir(sandbox.path(&run)).unwrap().flatten();
    let snapshots = files.filter(|file| {
        file.file_name()
            .to_string_lossy()
            .starts_with("report_round")
    });
    assert_eq!(
        snapshots.count(),
        undisturbed["rounds"].as_array().unwrap().len()
    );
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
async fn a_stream_that_just_ends_is_no_answer() {
    let is_first = AtomicBool::new(true);
    let model = Model::start(move |asked| {
        (asked.step == "write" && is_first.swap(false, Ordering::SeqCst))
            .then(|| stream("The barrage co", None))
    })
    .await;
    let run = model
        .sandbox()
        .with(&["run"], &[])
        .exits(0)
        .says("ended before it was finished")
        .run();
    assert_eq!(run["rounds"][0]["tokens"], 6 * 110);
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
async fn concurrent_calls_stay_within_the_budget() {
    let model = Model::start(|_| None).await;
    let sandbox = model.sandbox();
    // Enough to reserve one `write` call after `plan` and `read`, but not a second.
    let run = sandbox
        .with(
            &["run"],
            &["budget.tokens=2400", "models.worker.max_output_tokens=2000"],
        )
        .exits(3)
        .run();
    assert_eq!(
        (
            &run["rounds"][0]["tokens"],
            model.asked("write").await.len()
        ),
        (&json!(330), 1)
    );
}

#[tokio::test]
async fn someone_elses_run_reaches_only_what_this_user_names() {
    let model = Model::start(|_| None).await;
    let mut sandbox = model.sandbox();
    sandbox.with(&["run"], &["budget.tokens=1"]).exits(3);
    fs::remove_file(sandbox.path("loop.toml")).unwrap();
    sandbox.env[0].1 += "-of-another-user";
    let (run, address) = (sandbox.only_run(), format!("{}/v1", model.0.uri()));
    let before = model.0.received_requests().await.unwrap().len();

    sandbox
        .with(&["resume", &run], &[])
        .exits(2)
        .says(&format!("base_url={address}"))
        .says("--sources sources");
    assert_eq!(model.0.received_requests().await.unwrap().len(), before);
    sandbox
        .with(
            &[
                "resume",
                &run,
                "--base-url",
                &address,
                "--sources",
                "sources",
            ],
            &["budget.tokens=9000"],
        )
        .exits(0);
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

#[tokio::test]
async fn time_spent_before_a_suspension_stays_spent() {
    let slow = Duration::from_millis(300);
    let model = Model::start(move |_| say("Not JSON.").map(|reply| reply.set_delay(slow))).await;
    let sandbox = model.sandbox();
    sandbox
        .with(&["run"], &["budget.seconds=0.2"])
        .exits(3)
        .says("--set budget.seconds=N");
    let asked = model.asked("plan").await.len();
    sandbox.with(&["resume", &sandbox.only_run()], &[]).exits(3);
    assert_eq!(model.asked("plan").await.len(), asked);
}
