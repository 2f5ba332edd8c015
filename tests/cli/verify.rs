//! `verify`, on the shipped runs and on damaged copies of them.

use serde_json::Value;

use crate::sandbox::{Sandbox, each};

const ROUND_3: &str = "demo/report_round3_score82.json";

#[test]
fn every_shipped_run_and_each_of_its_snapshots_verifies_from_a_copy() {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples", "elsewhere");
    let runs = sandbox.with(&["verify", "elsewhere"], &[]).exits(0).json()["runs"].take();
    assert_eq!(each(&runs, "steps"), [7, 15, 40, 40, 18, 24, 48]);
    assert_eq!(each(&runs, "snapshots"), [1, 3, 5, 5, 3, 3, 6]);

    for file in crate::sandbox::files("snapshots/examples")
        .iter()
        .filter(|file| file.to_string_lossy().contains("_round"))
    {
        std::fs::copy(file, sandbox.path("lone.json")).unwrap();
        let saved: serde_json::Value = serde_json::from_str(&sandbox.read("lone.json")).unwrap();
        assert_eq!(
            sandbox.with(&["verify", "lone.json"], &[]).exits(0).run()["steps"],
            saved["steps"].as_array().unwrap().len()
        );
    }
}

#[test]
fn an_altered_snapshot_fails_and_names_the_step() {
    for (pointer, value, step) in [
        ("/state/report", Value::from("# Better"), "write"),
        ("/state/evaluation/dimensions/0/score", 99.into(), "judge"),
        ("/state/gaps/0/query", "other".into(), "gaps"),
        ("/state/docs/1/conclusion", "Other.".into(), "plan"),
        ("/calls/0/reply/0/title", "Other".into(), "search"),
        ("/steps/4/status", "skipped".into(), "rules"),
        ("/score", 99.into(), "decide"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.copy("snapshots/examples/demo", "demo");
        let mut snapshot: Value = serde_json::from_str(&sandbox.read(ROUND_3)).unwrap();
        *snapshot.pointer_mut(pointer).unwrap() = value;
        sandbox.write(ROUND_3, &snapshot.to_string());
        for path in ["demo", ROUND_3] {
            let diverged = sandbox.with(&["verify", path], &[]).exits(1).run()["diverged"].take();
            assert_eq!(
                (&diverged["round"], &diverged["step"]),
                (&3.into(), &step.into()),
                "{pointer} {path}"
            );
        }
    }
}

#[test]
fn an_altered_reply_fails_even_where_it_changes_no_result() {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/demo", "demo");
    let journal = sandbox.read("demo/journal.jsonl");
    sandbox.write(
        "demo/journal.jsonl",
        &journal.replacen(r#"{\"dimensions\":"#, r#"{\"dimensions\": "#, 1),
    );
    assert!(
        sandbox
            .loopscope(&["verify", "demo"])
            .exits(1)
            .stdout
            .contains("round 1, step judge")
    );
}

#[test]
fn a_divergence_across_revisions_is_outdated_and_the_run_can_still_be_forked() {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/demo", "demo");
    let journal =
        sandbox
            .read("demo/journal.jsonl")
            .replacen(r#""revision":3"#, r#""revision":2"#, 1);
    sandbox.write(
        "demo/journal.jsonl",
        &journal.replacen(
            r#""step":"rules","status":"done""#,
            r#""step":"rules","status":"skipped""#,
            1,
        ),
    );
    assert!(
        sandbox
            .loopscope(&["verify", "demo"])
            .exits(2)
            .stdout
            .contains("outdated")
    );
    sandbox
        .loopscope(&["replay", "demo@1", "--from", "rules", "--fork"])
        .exits(0);
}

#[test]
fn rewording_a_note_or_a_decision_does_not_fail() {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/demo", "demo");
    for file in std::fs::read_dir(sandbox.path("demo")).unwrap() {
        let name = format!("demo/{}", file.unwrap().file_name().display());
        let reworded = sandbox
            .read(&name)
            .replace("1 violation", "one broken rule");
        sandbox.write(&name, &reworded.replace("continue: ", "go on: "));
    }
    assert!(
        sandbox
            .read("demo/journal.jsonl")
            .contains("one broken rule")
    );
    sandbox.loopscope(&["verify", "demo"]).exits(0);
}
