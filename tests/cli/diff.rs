//! `diff`

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, each, repository};

fn demo(round: &str) -> String {
    repository(&format!("snapshots/examples/demo{round}"))
}

#[test]
fn two_rounds_differ_in_score_docs_gaps_and_sections() {
    let diff = Sandbox::new()
        .with(
            &["diff", &demo("@2"), &demo("/report_round3_score82.json")],
            &[],
        )
        .exits(1)
        .json();
    let number = |value: &Value| value.as_f64().unwrap();
    let change: f64 = each(&diff["score"]["parts"], "change")
        .iter()
        .map(number)
        .sum();
    assert!((number(&diff["score"]["from"]) + change - number(&diff["score"]["to"])).abs() < 1e-9);
    assert_eq!(
        diff["score"]["parts"][4],
        json!({ "name": "facts in Risks", "from": -10.0, "to": null, "change": 10.0 })
    );
    assert_eq!(each(&diff["docs"]["added"], "id"), [8, 9, 10, 11]);
    assert_eq!(
        ["closed", "opened", "kept"].map(|kind| each(&diff["gaps"][kind], "id").len()),
        [2, 1, 3]
    );
    assert_eq!(
        each(&diff["sections"], "change"),
        ["unchanged", "unchanged", "changed", "changed", "changed"]
    );

    let backwards = Sandbox::new()
        .with(&["diff", &demo("@3"), &demo("@2")], &[])
        .json();
    assert_eq!(backwards["docs"]["removed"], diff["docs"]["added"]);
    assert!(
        backwards["state"]
            .as_array()
            .unwrap()
            .iter()
            .any(|change| change["key"] == "sources.regulation.md" && change["to"].is_null())
    );
}

#[test]
fn runs_are_aligned_by_round_and_the_same_work_is_no_difference() {
    let sandbox = Sandbox::new();
    sandbox.with(&["demo"], &[]);
    sandbox
        .loopscope(&["diff", &demo(""), &sandbox.only_run()])
        .exits(0);

    let sandbox = Sandbox::new();
    sandbox.with(&["demo"], &["stop.max_rounds=2"]);
    let diff = sandbox
        .with(&["diff", &demo(""), &sandbox.only_run()], &[])
        .exits(1)
        .json();
    assert_eq!(
        (&diff["from"]["round"], each(&diff["rounds"], "round").len()),
        (&json!(2), 5)
    );
    assert_eq!(
        diff["settings"],
        json!([{ "key": "stop.max_rounds", "from": 6, "to": 2 }])
    );
}

#[test]
fn a_pipe_gets_word_marks_and_no_colour() {
    let sandbox = Sandbox::new();
    let snapshot = repository("snapshots/examples/demo-zh/report_round3_score84.json");
    sandbox.write(
        "edited.json",
        &std::fs::read_to_string(&snapshot)
            .unwrap()
            .replace("亚洲占全球", "非洲占全球"),
    );
    let text = sandbox
        .loopscope(&["diff", &snapshot, "edited.json"])
        .exits(1)
        .stdout;
    assert!(
        text.contains("[-亚洲-]占全球")
            && text.contains("{+非洲+}占全球")
            && text.contains("unchanged lines")
    );
    assert!(!text.contains('\x1b'));
}

#[test]
fn an_edited_query_shows_and_what_is_yet_to_come_is_not_gone() {
    let sandbox = Sandbox::new();
    sandbox
        .loopscope(&[
            "replay",
            &demo("@3"),
            "--from",
            "decide",
            "--edit",
            "gaps.0.query=ZZZ",
            "--steps",
            "2",
            "--fork",
        ])
        .exits(0);
    let fork = sandbox.only_run();
    assert!(
        sandbox
            .loopscope(&["diff", &demo(""), &fork])
            .exits(1)
            .stdout
            .contains("> ZZZ\n  was ")
    );
    let unfinished = sandbox
        .with(&["diff", &demo("@3"), &format!("{fork}@4")], &[])
        .json();
    assert_eq!(
        (&unfinished["gaps"]["closed"], &unfinished["sections"]),
        (&json!([]), &json!([]))
    );
}
