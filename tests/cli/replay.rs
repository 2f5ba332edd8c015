//! `replay`: stepping for free, forks, going live, and breakpoints.

use std::fs;

use serde_json::{Value, json};

use crate::mock::{Model, say, verdict};
use crate::sandbox::{Sandbox, each};

const ROUND_3: &str = "demo/report_round3_score82.json";

fn with_demo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/demo", "demo");
    fs::copy(sandbox.path(ROUND_3), sandbox.path("lone.json")).unwrap();
    sandbox
}

fn state(sandbox: &Sandbox, snapshot: &str) -> Value {
    serde_json::from_str::<Value>(&sandbox.read(snapshot)).unwrap()["state"].take()
}

/// Three rounds whose judge is never content.
async fn recorded_with_a_model() -> (Model, Sandbox, String) {
    let model = Model::start(|asked| {
        let score = if asked.prompt.contains("names the builder") {
            40
        } else {
            60
        };
        let gaps = json!([{
            "section": "Costs",
            "problem": "No upkeep is given.",
            "query": "barrage upkeep",
        }]);
        say(&verdict(score, gaps)).filter(|_| asked.step == "judge")
    })
    .await;
    let sandbox = model.sandbox();
    sandbox.with(&["run"], &[]).exits(1);
    let run = sandbox.only_run();
    (model, sandbox, run)
}

#[test]
fn the_printed_changes_take_one_snapshot_to_the_next_for_free() {
    let sandbox = with_demo();
    let replayed = sandbox
        .with(&["replay", ROUND_3, "--until", "round"], &[])
        .exits(0)
        .json();
    assert_eq!(
        (&replayed["diverged"], &replayed["fork"]),
        (&Value::Null, &Value::Null)
    );
    assert_eq!(each(&replayed["steps"], "tokens_spent"), [0; 8]);
    assert_eq!(
        each(&replayed["steps"], "source")[..2],
        ["no_call", "recorded"]
    );

    let mut patched = state(&sandbox, ROUND_3);
    for changes in each(&replayed["steps"], "changes") {
        json_patch::patch(
            &mut patched,
            &serde_json::from_value::<json_patch::Patch>(changes).unwrap(),
        )
        .unwrap();
    }
    assert_eq!(patched, state(&sandbox, "demo/report_round4_score96.json"));
    assert!(!sandbox.path("snapshots").exists());
}

#[test]
fn a_lone_snapshot_replays_its_round_and_goes_on_only_live() {
    let sandbox = with_demo();
    let own = sandbox
        .with(
            &["replay", "lone.json", "--from", "plan", "--until", "round"],
            &[],
        )
        .exits(0)
        .json();
    assert_eq!(each(&own["steps"], "round"), [3; 8]);

    let stopped = sandbox
        .with(&["replay", "lone.json", "--until", "end"], &[])
        .exits(1)
        .says("--live")
        .json();
    assert_eq!(
        (
            &stopped["diverged"]["step"],
            &stopped["diverged"]["recorded"]
        ),
        (&json!("search"), &Value::Null)
    );
    assert!(!sandbox.path("snapshots").exists());

    sandbox
        .with(&["replay", "lone.json", "--until", "end", "--live"], &[])
        .exits(0);
    let fork = sandbox.only_run();
    assert_eq!(
        sandbox.read(format!("{fork}/report.md")),
        sandbox.read("demo/report.md")
    );
    sandbox.loopscope(&["verify", &fork]).exits(0);
}

#[tokio::test]
async fn a_changed_anchor_sends_exactly_the_judges_call() {
    let (model, sandbox, run) = recorded_with_a_model().await;
    fs::remove_dir_all(sandbox.path("sources")).unwrap();
    let (journal, sent) = (
        sandbox.read(format!("{run}/journal.jsonl")),
        model.0.received_requests().await.unwrap().len(),
    );
    let (round_2, anchor) = (
        format!("{run}@2"),
        ["rubric.quality.anchors=['90: it names the builder.']"],
    );
    let command = [
        "replay", &round_2, "--from", "judge", "--until", "round", "--out", "forks",
    ];

    let stopped = sandbox
        .with(&command, &anchor)
        .exits(1)
        .says("critic at http://")
        .says("tokens in")
        .json();
    assert!(
        stopped["diverged"]["recorded"]
            .to_string()
            .contains("names the cost")
    );
    assert!(
        stopped["diverged"]["actual"]
            .to_string()
            .contains("names the builder")
    );
    assert_eq!(model.0.received_requests().await.unwrap().len(), sent);

    let live = sandbox
        .with(&[&command[..], &["--live"]].concat(), &anchor)
        .exits(0)
        .json();
    assert_eq!(each(&live["steps"], "tokens_spent"), [110, 0, 0]);
    assert_eq!(model.0.received_requests().await.unwrap().len(), sent + 1);
    assert_eq!(sandbox.read(format!("{run}/journal.jsonl")), journal);

    let fork = live["fork"].as_str().unwrap();
    let shown = sandbox.with(&["show", fork], &[]).run();
    let id = sandbox.with(&["show", &run], &[]).run()["id"].clone();
    let changes = ["rubric.quality.anchors.0 = 90: it names the builder."];
    assert_eq!(
        shown["parent"],
        json!({ "id": id, "round": 2, "step": "judge", "changes": changes })
    );
    assert_eq!(each(&shown["rounds"], "tokens"), [0, 110]);
    let diff = sandbox.with(&["diff", &run, fork], &[]).exits(1).json();
    assert_eq!(
        (&diff["score"]["from"], &diff["score"]["to"]),
        (&json!(60.0), &json!(40.0))
    );

    fs::remove_dir_all(sandbox.path(&run)).unwrap();
    fs::copy(
        sandbox.path(format!("{fork}/report_round2_score40.json")),
        sandbox.path("lone.json"),
    )
    .unwrap();
    sandbox.loopscope(&["verify", fork, "lone.json"]).exits(0);
}

#[tokio::test]
async fn live_reaches_no_server_that_only_the_recording_names() {
    let (model, mut sandbox, run) = recorded_with_a_model().await;
    fs::remove_file(sandbox.path("loop.toml")).unwrap();
    sandbox.env[0].1 += "-of-another-user";
    let sent = model.0.received_requests().await.unwrap().len();
    let command = [
        "replay",
        &format!("{run}@2"),
        "--from",
        "judge",
        "--live",
        "--out",
        "forks",
    ];
    sandbox
        .with(&command, &["rubric.quality.criterion=Is it short?"])
        .exits(2)
        .says("--set models.judge.base_url=");
    assert_eq!(model.0.received_requests().await.unwrap().len(), sent);
    assert!(!sandbox.path("forks").exists());
}

#[test]
fn an_edit_runs_on_for_as_long_as_its_calls_are_recorded() {
    let sandbox = with_demo();
    let stop_early = ["stop={threshold=80,streak=1}"];
    let what_if = sandbox
        .with(&["replay", ROUND_3, "--from", "decide"], &stop_early)
        .exits(0)
        .json();
    assert!(
        what_if["steps"][0]["note"]
            .as_str()
            .unwrap()
            .starts_with("stop:")
    );
    assert!(!sandbox.path("snapshots").exists());

    sandbox.write("early.toml", "stop = { threshold = 80, streak = 1 }");
    assert_eq!(
        sandbox
            .with(
                &["replay", ROUND_3, "--from", "decide", "-c", "early.toml"],
                &[]
            )
            .json(),
        what_if
    );
    let held = sandbox
        .with(
            &["replay", ROUND_3, "--until", "end", "--break", "round=4"],
            &[],
        )
        .exits(0);
    assert_eq!(held.json()["steps"], json!([]));

    let edited = [
        "replay",
        ROUND_3,
        "--edit",
        "gaps.0.query=battery defect",
        "--steps",
        "2",
        "--live",
    ];
    sandbox.with(&edited, &[]).exits(0);
    let searches = sandbox
        .calls("search")
        .into_iter()
        .filter(|call| call["round"] == 4);
    let mut inherited: Vec<_> = searches
        .map(|call| (call["lane"].as_u64().unwrap(), call["inherited"] == true))
        .collect();
    inherited.sort_unstable();
    assert_eq!(inherited, [(0, false), (1, true), (2, true)]);
}

#[test]
fn a_run_is_rolled_back_and_resumed() {
    let sandbox = with_demo();
    sandbox
        .with(&["replay", "demo@2", "--steps", "0", "--fork"], &[])
        .exits(0);
    let fork = sandbox.only_run();
    assert_eq!(
        each(&sandbox.with(&["show"], &[]).run()["rounds"], "tokens"),
        [0, 0]
    );
    sandbox.with(&["resume", &fork], &[]).exits(0);
    sandbox.loopscope(&["diff", "demo", &fork]).exits(0);
}

#[test]
fn a_bad_edit_is_named_and_makes_no_fork() {
    let sandbox = with_demo();
    for (args, expected) in [
        (["--edit", "gap.0.query=x"], "did you mean `gaps`?"),
        (["--edit", "gaps.9.query=x"], "no item `9` in a list of 4"),
        (["--edit", "gaps.0.id=first"], "gaps[0].id: invalid type"),
        (["--from", "jugde"], "did you mean `judge`?"),
        (["--break", "step=jugde"], "did you mean `judge`?"),
        (["--break", "often"], "use step=judge, round=3"),
        (
            ["--set", "prompts.judge={{ reprot }}"],
            "did you mean `report`?",
        ),
    ] {
        sandbox
            .loopscope(&[&["replay", ROUND_3, "--fork"], &args[..]].concat())
            .exits(2)
            .says(expected);
    }
    sandbox
        .loopscope(&["replay", "demo@5", "--fork", "--set", "stop.streak=3"])
        .exits(2)
        .says("go back to `decide`");
    assert!(!sandbox.path("snapshots").exists());
}

#[tokio::test]
async fn a_breakpoint_halts_a_live_run_and_its_replay_in_the_same_place() {
    let model = Model::start(|asked| {
        let gaps = json!([{
            "section": "Costs",
            "problem": "No upkeep is given.",
            "query": "barrage upkeep",
        }]);
        match asked.step {
            "write" if asked.prompt.contains("Problems to fix") => {
                say("The barrage cost $7 million [1].")
            }
            "judge" => say(&verdict(60, gaps)),
            _ => None,
        }
    })
    .await;
    for (when, place) in [
        ("step=judge", "before `judge` of round 1"),
        ("round=2", "before `plan` of round 2"),
        ("tokens=200", "before `write` of round 1: 220 tokens"),
        ("score-drop", "before `decide` of round 2: from 60 to 50"),
        ("no-new-docs", "before `decide` of round 2"),
    ] {
        let sandbox = model.sandbox();
        let halted = sandbox
            .with(&["run", "--break", when], &[])
            .exits(3)
            .says(place)
            .run();
        assert_eq!(halted["reason"], "breakpoint");
        let run = sandbox.only_run();
        sandbox.with(&["resume", &run], &[]).exits(1);
        sandbox
            .with(&["replay", &run, "--until", "end", "--break", when], &[])
            .exits(0)
            .says(place);
    }
}

#[tokio::test]
async fn a_fork_that_is_resumed_still_reuses_its_parents_calls() {
    let (model, sandbox, run) = recorded_with_a_model().await;
    let asked = model.asked("write").await.len();
    let command = [
        "replay",
        &format!("{run}@1"),
        "--from",
        "plan",
        "--fork",
        "--out",
        "forks",
    ];
    let fork = sandbox.with(&command, &["rules.penalty=5"]).exits(0).json()["fork"].take();
    let resumed = sandbox
        .with(&["resume", fork.as_str().unwrap()], &[])
        .exits(1)
        .run();
    assert_eq!(
        (
            each(&resumed["rounds"], "tokens"),
            model.asked("write").await.len()
        ),
        (vec![json!(0); 3], asked)
    );
    sandbox.loopscope(&["verify", "forks"]).exits(0);
}

#[test]
fn no_reply_is_served_from_another_folder_or_after_being_altered() {
    let sandbox = with_demo();
    sandbox
        .with(
            &[
                "replay",
                "demo@2",
                "--from",
                "search",
                "--sources",
                "sample:zh",
            ],
            &[],
        )
        .exits(1);

    sandbox.write(
        "demo/journal.jsonl",
        &sandbox
            .read("demo/journal.jsonl")
            .replace(r#"{\"dimensions\":"#, r#"{\"dimensions\": "#),
    );
    let edited = sandbox
        .with(
            &["replay", "demo@3", "--from", "judge"],
            &["stop.threshold=80"],
        )
        .exits(1);
    assert_eq!(edited.json()["steps"], json!([]));
}

#[test]
fn a_snapshot_that_was_edited_by_hand_forks_with_its_edit() {
    let sandbox = with_demo();
    let mut snapshot: Value = serde_json::from_str(&sandbox.read("lone.json")).unwrap();
    snapshot["state"]["gaps"][0]["query"] = "battery defect".into();
    sandbox.write("lone.json", &snapshot.to_string());
    sandbox
        .with(&["replay", "lone.json", "--fork"], &[])
        .exits(0);
    assert_eq!(
        sandbox.with(&["show"], &[]).run()["rounds"][1]["queries"][0],
        "battery defect"
    );
    sandbox.loopscope(&["verify"]).exits(0);
}
