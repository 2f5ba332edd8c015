//! The runs that ship with the project, and those frozen to prove that old formats still open.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, each, files, repository};

fn show(path: &str) -> Value {
    Sandbox::new()
        .with(&["show", &repository(path)], &[])
        .exits(0)
        .run()
}

#[test]
fn the_shipped_demo_is_what_the_demo_does() {
    let (shipped, fresh) = (
        show("snapshots/examples/demo"),
        Sandbox::new().with(&["demo"], &[]).run(),
    );
    assert_eq!(
        (&shipped["accepted"], &shipped["rounds"]),
        (&json!(true), &fresh["rounds"])
    );
    assert_eq!(
        show("snapshots/examples/demo/report_round3_score82.json")["rounds"][0],
        fresh["rounds"][2]
    );
}

#[test]
fn the_shipped_model_run_was_counted_by_its_server() {
    let run = show("snapshots/examples/small-model");
    assert_eq!(
        each(&run["rounds"], "tokens_estimated"),
        [false, false, false]
    );
}

#[test]
fn no_shipped_run_holds_an_absolute_path() {
    for file in [
        files("snapshots/examples"),
        files("tests/fixtures/format-1"),
        files("tests/fixtures/format-1-program"),
    ]
    .concat()
    {
        let text = fs::read_to_string(&file).unwrap();
        // Any other text that starts with a slash is a JSON Patch's pointer into the state.
        for root in [
            "/home/",
            "/Users/",
            "/root/",
            "/tmp/",
            "/usr/",
            "/var/",
            "C:\\\\",
            env!("CARGO_MANIFEST_DIR"),
        ] {
            assert!(!text.contains(root), "{root} in {}", file.display());
        }
    }
}

#[test]
fn a_run_of_format_1_opens_whole() {
    let run = show("tests/fixtures/format-1");
    assert_eq!(
        (&run["reason"], &run["best_round"]),
        (&json!("max_rounds"), &json!(2))
    );
    assert_eq!(
        run["rounds"][1]["report"],
        fs::read_to_string(repository("tests/fixtures/format-1/report.md")).unwrap()
    );

    let snapshots = files("tests/fixtures/format-1")
        .into_iter()
        .filter(|file| file.to_string_lossy().contains("_round"));
    let mut opened = 0;
    for snapshot in snapshots {
        let sandbox = Sandbox::new();
        fs::copy(snapshot, sandbox.path("lone.json")).unwrap();
        let round = sandbox.with(&["show", "lone.json"], &[]).exits(0).run()["rounds"][0].clone();
        assert_eq!(
            round,
            run["rounds"][round["round"].as_u64().unwrap() as usize - 1]
        );
        assert!(round["score"].is_number() && round["docs"][0]["text"].is_string());
        opened += 1;
    }
    assert_eq!(opened, 2);
}

#[test]
fn a_recorded_program_of_format_1_opens_whole() {
    let run = show("tests/fixtures/format-1-program");
    assert_eq!(run["status"], "finished");
    assert_eq!(each(&run["rounds"], "score"), [80.0, 25.0, 0.0]);
    assert_eq!(each(&run["rounds"], "tokens"), [437, 483, 483]);
    assert!(each(&run["rounds"], "report").iter().all(Value::is_string));
}
