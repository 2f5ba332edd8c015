//! A user's saved states end as they began, whatever their code does while it is stepped.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use crate::record::{LOOP, Program};
use crate::sandbox::{Sandbox, each, repository};

/// Writes over one state, deletes another, adds a third, and writes files that are no states.
const CARELESS: &str = r#"echo '{"round": 2, "score": 1}' > out/round2.json; rm out/round1.json
echo '{"round": 3, "score": 2}' > out/round3.json; echo '{"score": 2, "report": "a"}' > result.json; echo b > log.txt"#;

fn contents(sandbox: &Sandbox) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
    let files = walkdir::WalkDir::new(sandbox.path("out"))
        .min_depth(1)
        .into_iter()
        .flatten();
    let read = |file: walkdir::DirEntry| {
        let facts = std::fs::read(file.path())
            .ok()
            .zip(file.path().metadata().ok()?.modified().ok());
        Some((file.into_path(), facts?))
    };
    files.filter_map(read).collect()
}

fn saved() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("PATH", std::env::var("PATH").unwrap()));
    sandbox.write("result.json", r#"{"score": 72, "report": "paid"}"#);
    for round in 1..=2 {
        let state = format!(r#"{{"round": {round}, "score": 7{round}, "report": "paid"}}"#);
        sandbox.write(&format!("out/round{round}.json"), &state);
    }
    sandbox
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_step_leaves_the_states_alone_and_keeps_its_other_files_whether_or_not_it_fails() {
    for (ending, code) in [(r#"echo '{"update": {"score": 2}}'"#, 0), ("exit 9", 1)] {
        let sandbox = saved();
        let (before, command) = (contents(&sandbox), format!("{CARELESS}; {ending}"));
        sandbox
            .loopscope(&["replay", "out/round1.json", "--step-command", &command])
            .exits(code);
        assert_eq!(contents(&sandbox), before);
        assert!(sandbox.read("result.json").contains("\"a\"") && sandbox.path("log.txt").exists());
        assert!(sandbox.everything().contains(r#"{"round": 3, "score": 2}"#));
    }
}

#[test]
fn the_states_come_back_after_ctrl_c_and_after_a_kill() {
    for signal in ["-INT", "-KILL"] {
        let sandbox = saved();
        let (before, command) = (contents(&sandbox), format!("{CARELESS}; sleep 600"));
        let mut replay = sandbox.spawn(&["replay", "out/round1.json", "--step-command", &command]);
        eventually(|| sandbox.path("log.txt").exists());
        let second = sandbox.loopscope(&["replay", "out/round2.json", "--step-command", "true"]);
        second.exits(2).says("another loopscope");
        let mut kill = std::process::Command::new("sh");
        kill.args(["-c", &format!("kill {signal} {}", replay.id())])
            .status()
            .unwrap();
        replay.wait().unwrap();
        eventually(|| contents(&sandbox) == before);
    }
}

#[tokio::test]
async fn a_live_replay_saves_its_states_in_the_fork_alone() {
    let program = Program::new(LOOP).await;
    let recording = program.record(&[]).exits(0).run()["path"].take();
    let (sandbox, before) = (&program.sandbox, contents(&program.sandbox));
    let longer = sandbox
        .read("loop.sh")
        .replace("in 1 2", "in 1 2 3")
        .replace("7$round", "8$round");
    sandbox.write("loop.sh", &longer);
    let fork = program
        .record(&["--replay", recording.as_str().unwrap(), "--live"])
        .exits(0)
        .run();
    assert_eq!(each(&fork["rounds"], "score"), [81.0, 82.0, 83.0]);
    assert_eq!(contents(sandbox), before);
}

#[test]
fn a_database_is_put_back_and_one_that_is_in_use_is_not_risked() {
    let sandbox = saved();
    let database = sandbox.path("out/checkpoints.sqlite");
    std::fs::copy(
        repository("tests/fixtures/langgraph/basic.sqlite"),
        &database,
    )
    .unwrap();
    let before = contents(&sandbox);
    let command = "echo x >> out/checkpoints.sqlite; echo x > out/checkpoints.sqlite-wal; echo {}";
    let step = || sandbox.loopscope(&["replay", "out/round1.json", "--step-command", command]);
    step().exits(0);
    assert_eq!(contents(&sandbox), before);

    let connection = rusqlite::Connection::open(&database).unwrap();
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    step().exits(2).says("another process has");
}

#[test]
fn a_link_is_put_back_as_a_link_and_other_runs_logs_are_left_alone() {
    let sandbox = saved();
    std::os::unix::fs::symlink("round2.json", sandbox.path("out/state.json")).unwrap();
    sandbox.write(
        "other/log.jsonl",
        "{\"round\": 1, \"score\": 5}\n{\"round\": 2, \"score\": 6}\n",
    );
    sandbox.write("data/step1.json", "{}");
    let before = contents(&sandbox);
    let command = "ln -sf round1.json out/state.json; echo more | tee -a other/log.jsonl data/step1.json >&2; echo {}";
    sandbox
        .loopscope(&["replay", "out/round1.json", "--step-command", command])
        .exits(0);
    assert_eq!(contents(&sandbox), before);
    assert_eq!(
        sandbox.path("out/state.json").read_link().unwrap(),
        PathBuf::from("round2.json")
    );
    assert!(
        ["other/log.jsonl", "data/step1.json"]
            .iter()
            .all(|file| sandbox.read(file).contains("more"))
    );
}
