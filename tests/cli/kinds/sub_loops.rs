//! An agent that splits its task among runs of their own.

use serde_json::{Value, json};

use super::{call, chats, last_message, sandbox, verify};
use crate::mock::{Model, say};
use crate::sandbox::{Sandbox, each};

/// Each of three sub-loops runs `work` with its letter, and answers with what that printed.
async fn team(work: &str) -> (Model, Sandbox) {
    let model =
        Model::start(
            |asked| match (asked.body["messages"][1].is_null(), &asked.prompt[6..7]) {
                (false, _) => say(last_message(asked)),
                (true, "S") => call("delegate", json!({ "tasks": ["a", "b", "c"] })),
                (true, letter) => call("work", json!({ "letter": letter })),
            },
        )
        .await;
    let settings = "kind = 'agent'
        goal = 'Split it'
        agent.sub_loops = 3
        tools.work = { command = ['sh', 'work.sh', '{letter}'], parameters.letter = '' }";
    let sandbox = sandbox(&model, settings);
    sandbox.write("work.sh", work);
    (model, sandbox)
}

fn check_whole(sandbox: &Sandbox, run: &Value) {
    assert_eq!(
        run["rounds"][0]["report"],
        "Task: a\nAnswer: did a\n\nTask: b\nAnswer: did b\n\nTask: c\nAnswer: did c"
    );
    assert_eq!(run["rounds"][0]["tokens"], 8 * 110);
    let runs = sandbox.with(&["show"], &[]).json();
    let parents = each(&runs["runs"], "parent");
    assert_eq!(
        parents.iter().filter(|own| own["id"] == run["id"]).count(),
        3
    );
    verify(sandbox);
}

#[tokio::test]
async fn they_run_at_the_same_time_and_count_towards_their_parent() {
    // None can end before all have begun.
    let (_model, sandbox) =
        team("touch $1; until [ -e a -a -e b -a -e c ]; do sleep 0.05; done; echo did $1").await;
    check_whole(&sandbox, &sandbox.with(&["run"], &[]).exits(0).run());
}

#[tokio::test]
async fn they_share_one_budget_and_go_on_where_it_stopped_them() {
    let (model, sandbox) = team("echo did $1").await;
    let run = sandbox
        .with(&["run"], &["budget.tokens=750"])
        .exits(3)
        .says("--set budget.tokens=N")
        .run();
    let spent = 110 * chats(&model).await.len();
    assert!(
        (220..=750).contains(&spent) && run["rounds"][0]["tokens"] == spent,
        "{spent} {run}"
    );
    check_whole(
        &sandbox,
        &sandbox
            .with(&["resume", &sandbox.only_run()], &["budget.tokens=9000"])
            .exits(0)
            .run(),
    );
    assert_eq!(chats(&model).await.len(), 8);
}

#[tokio::test]
async fn they_survive_a_kill() {
    let work = "touch $1; until [ -e a -a -e b -a -e c ]; do sleep 0.05; done; mkdir killed 2>/dev/null && kill -9 $PPID; echo did $1";
    let (_model, sandbox) = team(work).await;
    assert_eq!(sandbox.spawn(&["run"]).wait().unwrap().code(), None);
    check_whole(
        &sandbox,
        &sandbox
            .with(&["resume", &sandbox.only_run()], &[])
            .exits(0)
            .run(),
    );
}

#[tokio::test]
async fn each_approval_is_asked_of_the_parent() {
    let (_model, sandbox) = team("echo did $1").await;
    sandbox
        .with(&["run"], &["tools.work.approve=true"])
        .exits(3)
        .says("sh work.sh a");
    let child = each(&sandbox.with(&["show"], &[]).json()["runs"], "path")
        .into_iter()
        .find(|own| own.to_string().contains("sub-loops"));
    sandbox
        .with(&["resume", child.unwrap().as_str().unwrap()], &[])
        .exits(2)
        .says("is a sub-loop");
    let approve = || sandbox.with(&["resume", &sandbox.only_run(), "--approve"], &[]);
    approve().exits(3).says("sh work.sh b");
    approve().exits(3).says("sh work.sh c");
    check_whole(&sandbox, &approve().exits(0).run());
}

#[tokio::test]
async fn their_answers_are_not_replayed_under_other_settings() {
    let (_model, sandbox) = team("echo did $1").await;
    sandbox.with(&["run"], &[]).exits(0);
    let replay = [
        "replay",
        &format!("{}@1", sandbox.only_run()),
        "--from",
        "act",
    ];
    for setting in ["search.results=1", "workdir=other"] {
        sandbox.with(&replay, &[setting]).exits(1);
    }
}
