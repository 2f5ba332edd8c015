//! Budgets hold, whatever the server does and however many calls are out.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::mock::{Model, say};
use crate::sandbox::each;
use crate::wire;

fn total(run: &Value, name: &str) -> f64 {
    each(&run["rounds"], name)
        .iter()
        .filter_map(Value::as_f64)
        .sum()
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

#[test]
fn tokens_and_cost_hold_through_retries_with_a_server_that_counts_nothing() {
    let price =
        ["worker", "judge"].map(|role| format!("models.{role}.price={{input=1000,output=1000}}"));
    for tokens in [300, 700, 1100, 1500] {
        let cost = f64::from(tokens) / 1000.0;
        for (key, field, limit) in [("tokens", "tokens", tokens.into()), ("cost", "cost", cost)] {
            let requests = AtomicUsize::new(0);
            let sandbox =
                wire::sandbox(
                    move |asked, wire| match requests.fetch_add(1, Ordering::SeqCst) {
                        2 | 3 => wire.text("This reply breaks off"),
                        _ => wire.answer(asked),
                    },
                );
            let budget = format!("budget.{key}={limit}");
            let run = sandbox
                .with(&["run"], &[&price[0], &price[1], &budget])
                .exits(3)
                .run();
            assert_eq!(run["reason"], "budget");
            assert!(total(&run, field) <= limit, "{budget}: {run}");
        }
    }
}

#[test]
fn a_server_that_ignores_the_output_limit_is_stopped_by_the_budget() {
    let sandbox = wire::sandbox(|_, wire| {
        loop {
            wire.text("and so on, ")?;
            std::thread::sleep(Duration::from_millis(2));
        }
    });
    let run = sandbox
        .with(&["run"], &["budget.tokens=700"])
        .exits(3)
        .says("a reply ran past max_output_tokens")
        .says("--set budget.tokens=N")
        .run();
    assert!((300.0..=700.0).contains(&total(&run, "tokens")), "{run}");
}

#[test]
fn the_deadline_ends_a_call_in_flight_and_resume_makes_it_again() {
    let plans = AtomicUsize::new(0);
    let sandbox = wire::sandbox(
        move |asked, wire| match plans.fetch_add(1, Ordering::SeqCst) {
            0 => wire.text("Let me see").and_then(|()| wire.stall()),
            _ => wire.answer(asked),
        },
    );
    let run = sandbox
        .with(&["run"], &["budget.seconds=2"])
        .exits(3)
        .says("--set budget.seconds=N")
        .run();
    assert!(total(&run, "tokens") > 0.0);
    assert_eq!(
        sandbox.calls("plan")[0]["attempts"][0]["partial"],
        "Let me see"
    );
    sandbox
        .with(&["resume", &sandbox.only_run()], &["budget.seconds=600"])
        .exits(0);
    sandbox.loopscope(&["verify"]).exits(0);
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

#[tokio::test]
async fn time_spent_before_a_kill_stays_spent() {
    let slow = say("Not JSON.").map(|reply| reply.set_delay(Duration::from_millis(300)));
    let model = Model::replying("plan", vec![slow]).await;
    let sandbox = model.sandbox();
    sandbox.with(&["run"], &[]).exits(0);
    let (run, journal) = (sandbox.only_run(), sandbox.journal());
    std::fs::remove_dir_all(sandbox.path(&run)).unwrap();
    sandbox.write(
        &format!("{run}/journal.jsonl"),
        &format!("{}\n{}\n", journal[0], journal[1]),
    );
    sandbox
        .with(&["resume", &run], &["budget.seconds=0.2"])
        .exits(3);
    assert_eq!(model.asked("plan").await.len(), 2);
}

#[cfg(unix)]
#[test]
fn quitting_in_a_wait_or_a_reply_records_what_was_spent() {
    for has_broken_off in [true, false] {
        let (asked, was_asked) = std::sync::mpsc::channel();
        let sandbox = wire::sandbox(move |_, wire| {
            wire.text("Let me see")?;
            asked.send(()).ok();
            if has_broken_off { Ok(()) } else { wire.stall() }
        });
        let mut child = sandbox.spawn(&["run"]);
        was_asked.recv().unwrap();
        let id = rustix::process::Pid::from_child(&child);
        rustix::process::kill_process(id, rustix::process::Signal::INT).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(total(&sandbox.with(&["show"], &[]).run(), "tokens") > 0.0);
    }
}
