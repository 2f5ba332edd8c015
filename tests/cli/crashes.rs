//! Kills, torn journals, full disks and files from the future.

use std::collections::HashSet;
use std::fs;
use std::time::Instant;

use serde_json::Value;

use crate::mock::Model;
use crate::properties::server;
use crate::sandbox::Sandbox;

const RUN: [&str; 3] = ["run", "--set", "stop.max_rounds=2"];
/// The default `concurrency`.
const MOST_IN_FLIGHT: usize = 4;

async fn paid(model: &Model) -> usize {
    let requests = model.0.received_requests().await.unwrap();
    requests.iter().filter(|own| own.method == "POST").count()
}

fn runs(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path("snapshots"))
        .into_iter()
        .flatten()
        .flatten();
    let names = entries.map(|entry| entry.file_name().into_string().unwrap());
    names
        .filter(|name| !name.starts_with('.'))
        .map(|name| format!("snapshots/{name}"))
        .collect()
}

/// `LOOPSCOPE_TEST_KILLS` sets how many must hit a live process.
#[tokio::test(flavor = "multi_thread")]
async fn a_run_killed_at_random_moments_ends_as_an_undisturbed_one() {
    let wanted = std::env::var("LOOPSCOPE_TEST_KILLS").map_or(12, |own| own.parse().unwrap());
    let (model, sandbox) = server(vec![5, 20, 10, 15, 25, 10]).await;
    let started = Instant::now();
    sandbox.loopscope(&RUN).exits(1);
    let (whole_time, calls) = (started.elapsed(), paid(&model).await);
    let rounds = sandbox.with(&["show"], &[]).run()["rounds"].take();
    let report = sandbox.read(format!("{}/report.md", sandbox.only_run()));

    let (mut random, mut kills, mut repeated) = (fastrand::Rng::with_seed(82), 0, 0);
    while kills < wanted {
        fs::remove_dir_all(sandbox.path("snapshots")).unwrap();
        let (paid_before, kills_before) = (paid(&model).await, kills);
        loop {
            let mut child = match runs(&sandbox).pop() {
                Some(run) => {
                    sandbox.loopscope(&["show", &run]).exits(0);
                    sandbox.spawn(&["resume", &run])
                }
                None => sandbox.spawn(&RUN),
            };
            let is_spared = kills - kills_before == 3;
            if !is_spared {
                std::thread::sleep(whole_time.mul_f64(random.f64()));
                child.kill().unwrap();
            }
            match child.wait().unwrap().code() {
                None => kills += 1,
                Some(code) => break assert_eq!(code, 1),
            }
        }
        let run = runs(&sandbox).pop().unwrap();
        assert_eq!(sandbox.with(&["show"], &[]).run()["rounds"], rounds);
        assert_eq!(sandbox.read(format!("{run}/report.md")), report);
        sandbox.loopscope(&["verify"]).exits(0);

        let journal = sandbox.read(format!("{run}/journal.jsonl"));
        let events = journal
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut places = HashSet::new();
        for call in events.filter(|event| event["event"] == "call") {
            assert!(
                places.insert(["round", "step", "lane", "number"].map(|own| call[own].clone()))
            );
        }
        let again = paid(&model).await - paid_before - calls;
        assert!(again <= (kills - kills_before) * MOST_IN_FLIGHT);
        repeated += again;
    }
    println!("{kills} kills, {repeated} calls repeated");
}

#[tokio::test]
async fn a_cut_journal_opens_and_what_its_snapshots_hold_is_not_paid_for_again() {
    let (model, sandbox) = server(vec![0; 6]).await;
    sandbox.loopscope(&RUN).exits(1);
    let (run, calls) = (sandbox.only_run(), paid(&model).await);
    let path = sandbox.path(format!("{run}/journal.jsonl"));
    let (journal, mut random) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(82));
    let rounds = sandbox.with(&["show"], &[]).run()["rounds"].take();

    let anywhere = (0..8).map(|_| random.usize(..journal.len()));
    for length in [0, 100, journal.len() - 1].into_iter().chain(anywhere) {
        fs::write(&path, &journal[..length]).unwrap();
        assert_eq!(
            sandbox.with(&["show", &run], &[]).exits(0).run()["status"],
            "interrupted"
        );
        assert_eq!(
            sandbox.with(&["resume", &run], &[]).exits(1).run()["rounds"],
            rounds
        );
        sandbox.loopscope(&["verify"]).exits(0);
    }
    assert_eq!(paid(&model).await, calls);
}

/// A limit on the size of files fails a write just as a full disk does.
#[cfg(unix)]
#[tokio::test]
async fn a_full_disk_is_a_clear_error_and_the_run_goes_on_once_there_is_room() {
    let (_model, sandbox) = server(vec![0; 6]).await;
    sandbox.loopscope(&RUN).exits(1);
    let rounds = sandbox.with(&["show"], &[]).run()["rounds"].take();
    let bytes = sandbox
        .read(format!("{}/journal.jsonl", sandbox.only_run()))
        .len();
    let full_at = |bytes: usize| format!("trap '' XFSZ; ulimit -f {}", bytes / 512);

    fs::remove_dir_all(sandbox.path("snapshots")).unwrap();
    sandbox.after(&full_at(1024), &RUN).exits(2);
    assert!(
        fs::read_dir(sandbox.path("snapshots"))
            .into_iter()
            .flatten()
            .next()
            .is_none()
    );

    for share in [3, 5, 8] {
        drop(fs::remove_dir_all(sandbox.path("snapshots")));
        sandbox
            .after(&full_at(bytes * share / 10), &RUN)
            .exits(2)
            .says("make room on that disk")
            .says("loopscope resume snapshots/");
        let run = sandbox.only_run();
        let mut files = fs::read_dir(sandbox.path(&run)).unwrap().flatten();
        assert!(files.all(|file| !file.file_name().to_string_lossy().contains("draft")));
        assert!(!sandbox.journal().is_empty());
        assert_eq!(
            sandbox.with(&["resume", &run], &[]).exits(1).run()["rounds"],
            rounds
        );
    }
}

#[cfg(unix)]
#[test]
fn a_read_only_run_opens_and_is_not_touched() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;

    let sandbox = Sandbox::new();
    sandbox.with(&["demo"], &["budget.tokens=7000"]).exits(3);
    let (run, before) = (sandbox.only_run(), sandbox.everything());
    let set_modes = |folders: u32, files: u32| {
        for entry in walkdir::WalkDir::new(sandbox.path(""))
            .into_iter()
            .flatten()
        {
            let mode = if entry.file_type().is_dir() {
                folders
            } else {
                files
            };
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    // Permissions do not bind root, and the build folder may be closed to anyone else.
    let copy = tempfile::tempdir().unwrap();
    fs::set_permissions(copy.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let binary = copy.path().join("loopscope");
    assert!(
        std::process::Command::new("cp")
            .arg(crate::sandbox::BINARY)
            .arg(&binary)
            .status()
            .unwrap()
            .success()
    );
    let run_as_reader = |args: &[&str]| {
        let mut command = std::process::Command::new(&binary);
        if rustix::process::geteuid().is_root() {
            command.uid(65534);
        }
        crate::sandbox::Output::of(command.args(args).current_dir(sandbox.path("")).env_clear())
    };

    set_modes(0o555, 0o444);
    run_as_reader(&["show", &run]).exits(0);
    run_as_reader(&["verify", &run]).exits(0);
    run_as_reader(&["resume", &run])
        .exits(2)
        .says("make the folder writable");
    run_as_reader(&["demo"])
        .exits(2)
        .says("choose another folder with --out");
    set_modes(0o755, 0o644);
    assert_eq!(sandbox.everything(), before);
}

#[test]
fn a_second_writer_is_refused_until_the_first_is_dead() {
    let (asked, was_asked) = std::sync::mpsc::channel();
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let sandbox = crate::wire::sandbox(move |request, wire| {
        asked.send(()).ok();
        match is_first.swap(false, std::sync::atomic::Ordering::SeqCst) {
            true => wire.stall(),
            false => wire.answer(request),
        }
    });
    let mut first = sandbox.spawn(&["run"]);
    was_asked.recv().unwrap();
    let (run, before) = (sandbox.only_run(), sandbox.journal());
    sandbox
        .loopscope(&["resume", &run])
        .exits(2)
        .says("another process is running");
    assert_eq!(sandbox.journal(), before);
    first.kill().unwrap();
    first.wait().unwrap();
    sandbox.loopscope(&["resume", &run]).exits(0);
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_alone() {
    for (file, path, commands) in [
        (
            "journal.jsonl",
            "demo",
            &["show", "resume", "verify", "doctor"][..],
        ),
        ("run.json", "demo", &["show", "resume"]),
        (
            "report_round3_score82.json",
            "demo/report_round3_score82.json",
            &["show", "replay"],
        ),
    ] {
        let (sandbox, file) = (Sandbox::new(), format!("demo/{file}"));
        sandbox.copy("snapshots/examples/demo", "demo");
        let old = sandbox.read(&file);
        let new = old.replacen("\"format\":2", "\"format\":9", 1).replacen(
            "\"format\": 2",
            "\"format\": 9",
            1,
        );
        sandbox.write(&file, &new);
        for command in commands {
            sandbox
                .loopscope(&[command, path])
                .exits(2)
                .says("format 9")
                .says("upgrade loopscope");
        }
        assert_eq!(sandbox.read(&file), new);
    }
}
