//! Databases that LangGraph wrote.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, each, files, repository};
use crate::states::{SCORES, assert_whole};

pub fn fixture(name: &str) -> String {
    repository(&format!("tests/fixtures/langgraph/{name}"))
}

fn show(name: &str) -> Output {
    Sandbox::new().loopscope(&["show", "--json", &fixture(&format!("{name}.sqlite"))])
}

fn steps(name: &str) -> Value {
    let replay = ["replay", &fixture(name), "--until", "end", "--json"];
    Sandbox::new().loopscope(&replay).exits(0).json()["steps"].take()
}

/// The state after the last step.
fn last_state(name: &str, mut start: Value) -> Value {
    for changes in each(&steps(name), "changes") {
        json_patch::patch(
            &mut start,
            &serde_json::from_value::<json_patch::Patch>(changes).unwrap(),
        )
        .unwrap();
    }
    start
}

fn warnings(run: &Value) -> String {
    run["warnings"].to_string()
}

/// An empty database at `path` in WAL mode, into which [`advance`] copies the rows of `basic`.
pub fn writer(sandbox: &Sandbox, path: &str) -> Connection {
    fs::copy(fixture("basic.sqlite"), sandbox.path(".basic")).unwrap();
    let writer = Connection::open(sandbox.path(path)).unwrap();
    writer
        .execute("ATTACH ? AS basic", [sandbox.path(".basic").to_str()])
        .unwrap();
    let tables = "PRAGMA main.journal_mode = WAL;
        CREATE TABLE checkpoints AS SELECT * FROM basic.checkpoints WHERE 0;
        CREATE TABLE writes AS SELECT * FROM basic.writes";
    writer.execute_batch(tables).unwrap();
    writer
}

pub fn advance(writer: &Connection, rows: u32) {
    let next = "INSERT INTO checkpoints SELECT * FROM basic.checkpoints ORDER BY checkpoint_id
        LIMIT ? OFFSET (SELECT count(*) FROM main.checkpoints)";
    writer.execute(next, [rows]).unwrap();
}

#[test]
fn every_version_gives_the_same_rounds_and_steps_and_is_left_as_it_was() {
    let contents = || {
        Vec::from_iter(
            files("tests/fixtures/langgraph")
                .into_iter()
                .map(|file| (fs::read(&file).unwrap(), file)),
        )
    };
    let before = contents();
    for name in [
        "basic",
        "fork",
        "live-copy/wal",
        "old-0.2.20",
        "old-0.2.76",
        "old-0.6.11",
    ] {
        assert_whole(&show(name).run());
        let nodes = each(&steps(&format!("{name}.sqlite#t1")), "step");
        assert_eq!(nodes, ["research", "write", "evaluate"].repeat(6), "{name}");
    }
    assert!(before == contents());
}

#[test]
fn a_fork_names_its_parent_and_what_was_changed() {
    for name in ["fork", "old-0.2.20", "old-0.2.76", "old-0.6.11"] {
        let runs = show(name).json()["runs"].take();
        assert_eq!(
            (&runs[1]["parent"]["id"], &runs[1]["parent"]["step"]),
            (&runs[0]["id"], &json!("update_state"))
        );
        assert_eq!(runs[1]["parent"]["changes"][0], r#"gaps = ["人工缺口"]"#);
        assert_eq!(each(&runs[1]["rounds"], "score")[..3], SCORES[..3]);
        assert!(
            runs[1]["rounds"][3]["queries"]
                .as_array()
                .unwrap()
                .contains(&json!("人工缺口"))
        );
    }
    // Its state still has the score of round 3.
    let replayed = show("fork").json()["runs"][2]["rounds"][3].take();
    assert_eq!(
        (&replayed["round"], &replayed["score"], &replayed["gaps"]),
        (&json!(4), &Value::Null, &Value::Null)
    );
}

#[test]
fn what_cannot_be_read_as_it_is_gets_said() {
    show("encrypted").exits(2).says("is encrypted");
    show("live-copy/main-only").exits(2).says("-wal file");
    assert!(warnings(&show("pickle").run()).contains("a pickle is never loaded"));
    assert_eq!(
        last_state("pickle.sqlite", json!({ "x": null })),
        json!({ "x": "‹pickled›" })
    );
    assert!(warnings(&show("delta").run()).contains("reconstructed"));
    assert_eq!(
        last_state("delta.sqlite", json!({ "n": 0, "log": [] })),
        json!({ "n": 5, "log": ["reset", 4] })
    );
    let exit = show("exit").run();
    assert!(warnings(&exit).contains("durability"));
    assert_eq!(
        (
            each(&exit["rounds"], "round"),
            each(&exit["rounds"], "score")
        ),
        (vec![json!(6)], vec![json!(88.0)])
    );
}

#[test]
fn a_thread_says_whether_it_failed_waits_or_has_ended() {
    let failing = show("error_send").json()["runs"].take();
    assert_eq!(
        (each(&failing, "name"), each(&failing, "reason")),
        (
            vec![json!("err"), json!("ok")],
            vec![json!("error"), Value::Null]
        )
    );
    assert_eq!(
        failing[0]["warnings"],
        json!(["round 1, work: ValueError('boom')"])
    );
    assert_eq!(
        each(&show("interrupt").json()["runs"], "status"),
        ["suspended", "finished"]
    );
    assert_eq!(
        each(&steps("subgraph.sqlite"), "note"),
        ["ran the subgraph n; changed log"]
    );
    for name in ["pydstate", "rootdict"] {
        assert_eq!(each(&show(name).run()["rounds"], "score"), [1.0]);
    }
    let both = fixture("interrupt.sqlite");
    Sandbox::new()
        .loopscope(&["diff", &both, &both])
        .exits(2)
        .says("several runs: paused, resumed");
}

#[test]
fn python_s_types_are_read_and_secrets_are_not() {
    let state = last_state("types.sqlite", json!({ "none": null }));
    assert_eq!(state["pyd"]["at"], "2025-01-02T03:04:05+00:00");
    assert_eq!(state["intkeys"], json!({ "1": "a", "[1,2]": "b" }));
    let expected = json!(["x", ["a"], "/a/b", "NaN", "date(2025, 1, 2)", "‹hidden›"]);
    assert_eq!(
        json!([
            state["doc"]["page_content"],
            state["set"],
            state["path"],
            state["nan"],
            state["date"],
            state["secret"]
        ]),
        expected
    );
    assert!(!state.to_string().contains("FAKE"));
}

#[test]
fn a_thread_that_is_invoked_again_is_another_run_even_if_only_the_log_has_it() {
    let sandbox = Sandbox::new();
    let writer = writer(&sandbox, "db #1?.sqlite");
    advance(&writer, 20);
    let again = "INSERT INTO checkpoints SELECT thread_id, checkpoint_ns, 'z' || checkpoint_id,
            coalesce('z' || parent_checkpoint_id, (SELECT max(checkpoint_id) FROM basic.checkpoints)),
            type, checkpoint, metadata FROM basic.checkpoints";
    writer.execute(again, []).unwrap();
    let runs = || {
        sandbox
            .loopscope(&["show", "db #1?.sqlite", "--json"])
            .json()["runs"]
            .take()
    };
    assert_eq!(each(&runs(), "name"), ["t1", "t1/run-2"]);
    drop(writer);
    runs().as_array().unwrap().iter().for_each(assert_whole);
    assert!(!sandbox.path("db #1?.sqlite-wal").exists());
}

#[cfg(unix)]
#[test]
fn interrupted_reading_leaves_no_copy_of_a_live_database() {
    use rustix::process::{Pid, Signal, kill_process};

    let sandbox = Sandbox::new();
    let (database, temporary) = (sandbox.path("db.sqlite"), sandbox.path("tmp"));
    fs::write(&database, fs::read(fixture("basic.sqlite")).unwrap()).unwrap();
    let padded = fs::File::options().write(true).open(&database).unwrap();
    padded.set_len(1 << 29).unwrap();
    sandbox.write("db.sqlite-wal", "not empty");
    fs::create_dir(&temporary).unwrap();
    let copies = || fs::read_dir(&temporary).unwrap().count();

    let mut command = sandbox.command(&["show", "db.sqlite"]);
    command
        .env("TMPDIR", &temporary)
        .stdout(std::process::Stdio::null());
    let mut child = command.spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        if copies() > 0 {
            kill_process(Pid::from_child(&child), Signal::INT).unwrap();
            break;
        }
    }
    child.wait().unwrap();
    assert_eq!(copies(), 0);
}
