//! `init`, `check` and `show`, and what every command does with bad input.

use std::fs;

use serde_json::json;

use crate::sandbox::{Sandbox, each};

#[test]
fn init_check_and_run_work_as_they_come() {
    let sandbox = Sandbox::new();
    sandbox.loopscope(&["init"]).exits(0);
    assert!(
        sandbox
            .loopscope(&["check"])
            .exits(0)
            .stdout
            .contains("24 files")
    );
    assert!(
        sandbox
            .loopscope(&["run"])
            .exits(0)
            .stdout
            .contains("accepted")
    );

    sandbox.write("loop.toml", "goal = 'mine'");
    sandbox.loopscope(&["init"]).exits(2).says("already exists");
    assert_eq!(sandbox.read("loop.toml"), "goal = 'mine'");
}

#[test]
fn bad_input_is_named_and_starts_no_run() {
    let sandbox = Sandbox::new();
    sandbox.write("typo.toml", "goal = 'x'\n[stop]\ntreshold = 80");
    sandbox.write("empty/notes.docx", "");
    sandbox.write("other.json", r#"{"colour": "blue"}"#);
    sandbox.write("newer.json", r#"{"format": 99, "id": "a", "started": 0}"#);
    for (args, expected) in [
        (
            &["check", "-c", "typo.toml"][..],
            "typo.toml: unknown setting `stop.treshold`; did you mean `stop.threshold`?",
        ),
        (&["run", "-c", "absent.toml"], "cannot read absent.toml"),
        (&["run"], "`goal` is missing"),
        (&["run", "Tides"], "pass --sources DIR or --searxng URL"),
        (
            &["run", "Tides", "--sources", "absent"],
            "cannot read the folder absent",
        ),
        (
            &["run", "Tides", "--sources", "empty"],
            "holds no readable source",
        ),
        (&["demo", "--theme", "drak"], "none of dark, light"),
        (&["show", "absent"], "absent does not exist"),
        (
            &["show", "other.json"],
            "no field of other.json looks like a loop's",
        ),
        (&["show", "newer.json"], "upgrade loopscope"),
        (&["resume", "empty"], "not the folder of a run"),
        (&["shwo"], "did you mean `loopscope show`?"),
        (&[], "needs a terminal"),
    ] {
        sandbox.loopscope(args).exits(2).says(expected);
    }
    assert!(!sandbox.path("snapshots").exists());
}

#[test]
fn a_snapshot_shows_its_own_round_with_or_without_its_run() {
    let sandbox = Sandbox::new();
    let whole = sandbox.with(&["demo"], &[]).exits(0).run();
    let run = sandbox.only_run();
    let snapshot = format!("{run}/report_round3_score82.json");
    fs::copy(sandbox.path(&snapshot), sandbox.path("mailed.json")).unwrap();

    for path in [&snapshot, &format!("{run}@3"), "mailed.json"] {
        let shown = sandbox.with(&["show", path], &[]).exits(0).run();
        assert_eq!(shown["rounds"], json!([whole["rounds"][2]]), "{path}");
    }
    assert_eq!(
        sandbox.with(&["show", "mailed.json"], &[]).run()["status"],
        json!(null)
    );
    assert_eq!(sandbox.with(&["show"], &[]).run(), whole);
    sandbox
        .loopscope(&["show", &format!("{run}@9")])
        .exits(2)
        .says("choose from 1 to");
}

#[test]
fn text_from_a_source_or_a_goal_cannot_steer_the_terminal_or_a_path() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sources/a.md",
        "# Tides \x1b]0;owned\x07\n\nThe tides market \x1b[2J grew 40% in the year 2024.",
    );
    let goal = "../../{{ 7 * 7 }} \x1b[31m\u{9b} market tides";
    let run = sandbox.loopscope(&["run", goal, "--sources", "sources"]);
    let round = sandbox.loopscope(&["show", &format!("{}@1", sandbox.only_run())]);
    let json = sandbox.with(&["show"], &[]);
    for output in [&run, &round, &json] {
        assert!(!(output.stdout.clone() + &output.stderr).contains(['\x1b', '\x07', '\u{9b}']));
    }
    assert_eq!(each(&json.run()["rounds"][0]["docs"], "url"), ["a.md"]);
    assert!(
        sandbox.calls("plan")[0]["request"]
            .to_string()
            .contains("{{ 7 * 7 }}")
    );
}

#[test]
fn an_address_is_refused_without_its_password() {
    let said = Sandbox::new()
        .loopscope(&["show", "mysql://me:hunter2@127.0.0.1/db"])
        .exits(2);
    assert!(said.stderr.contains("mysql://me@127.0.0.1/db") && !said.stderr.contains("hunter2"));
}
