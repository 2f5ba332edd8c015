//! Runs of every kind, frozen in each stored format, still open, replay and resume.

use std::fs;

use serde_json::{Value, json};

use crate::mock::Model;
use crate::record::Program;
use crate::sandbox::{Sandbox, each, files, repository};

const FORMATS: [&str; 2] = [
    "tests/fixtures/format-1-kinds",
    "tests/fixtures/format-2-kinds",
];

fn copy(sandbox: &Sandbox, format: &str, runs: &[&str]) {
    runs.iter()
        .for_each(|run| sandbox.copy(&format!("{format}/{run}"), run));
}

/// Fails if any file of these copies has changed.
fn assert_unaltered(sandbox: &Sandbox, format: &str, runs: &[&str]) {
    for run in runs {
        for file in files(&format!("{format}/{run}")) {
            let copy = sandbox.path(run).join(file.file_name().unwrap());
            assert!(
                fs::read(&copy).unwrap() == fs::read(&file).unwrap(),
                "{}",
                copy.display()
            );
        }
    }
}

#[test]
fn each_kind_shows_what_the_version_that_saved_it_showed() {
    for format in FORMATS {
        let shown = fs::read(repository(&format!("{format}/shown.json"))).unwrap();
        let shown: Value = serde_json::from_slice(&shown).unwrap();
        assert_eq!(shown["runs"].as_array().unwrap().len(), 9);
        for then in shown["runs"].as_array().unwrap() {
            let (sandbox, name) = (Sandbox::new(), then["name"].as_str().unwrap());
            copy(&sandbox, format, &[name]);
            let now = sandbox.with(&["show", name], &[]).exits(0).run();
            for field in [
                "id",
                "goal",
                "status",
                "reason",
                "best_round",
                "scale",
                "parent",
            ] {
                assert_eq!(now[field], then[field], "{field} of {format}/{name}");
            }
            let mut rounds = now["rounds"].clone();
            // Format 1 saved this fork's dimensions, but did not show them.
            if format == FORMATS[0] && name == "judged" {
                for round in rounds.as_array_mut().unwrap() {
                    assert_eq!(round["dimensions"][0]["score"], round["score"]);
                    round["dimensions"] = json!([]);
                }
            }
            // A later version may show more fields.
            for (now, then) in rounds
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .zip(then["rounds"].as_array().unwrap())
            {
                now.as_object_mut()
                    .unwrap()
                    .retain(|field, _| then.get(field).is_some());
            }
            assert_eq!(rounds, then["rounds"], "{format}/{name}");
            for command in ["doctor", "tune", "export", "replay"] {
                let output = sandbox.loopscope(&[command, name]);
                let cannot_tell = output.stdout.contains("Cannot tell: ");
                assert!(
                    output.code < 2 || cannot_tell,
                    "{command} {format}/{name}: {output:?}"
                );
            }
            assert_unaltered(&sandbox, format, &[name]);
        }
    }
}

#[tokio::test]
async fn a_built_in_run_verifies_and_resumes_and_its_lines_stay() {
    let model = Model::start(|_| None).await;
    for format in FORMATS {
        let sandbox = model.sandbox();
        copy(&sandbox, format, &["suspended", "fork"]);
        sandbox.loopscope(&["verify", "suspended", "fork"]).exits(0);
        assert_unaltered(&sandbox, format, &["suspended", "fork"]);

        let (before, server) = (
            sandbox.read("suspended/journal.jsonl"),
            model.0.uri() + "/v1",
        );
        let resumed = sandbox
            .with(&["resume", "suspended", "--base-url", &server], &[])
            .run();
        assert_eq!(each(&resumed["rounds"], "score"), [61.0, 90.0]);
        assert!(sandbox.read("suspended/journal.jsonl").starts_with(&before));
        sandbox.loopscope(&["verify", "suspended"]).exits(0);
    }
}

#[tokio::test]
async fn a_recording_replays_goes_on_and_is_judged_again() {
    let runs = ["recorded", "recorded-fork", "recorded-suspended", "stepped"];
    for format in FORMATS {
        let program = Program::of_fixtures().await;
        let sandbox = &program.sandbox;
        copy(sandbox, format, &runs);
        for run in ["recorded", "recorded-fork"] {
            program
                .record(&["--replay", run])
                .exits(0)
                .says("4 calls answered")
                .says("are as recorded");
        }
        let step = [
            "replay",
            "stepped@2",
            "--step-command",
            "sh step.sh",
            "--until",
            "end",
        ];
        let steps = sandbox.with(&step, &[]).exits(0).json()["steps"].take();
        assert_eq!(
            each(&steps, "step"),
            ["edit", "write", "judge", "write", "judge"]
        );
        assert_eq!(program.asked().await, 0);

        let resumed = program
            .record(&["--replay", "recorded-suspended", "--live"])
            .exits(0)
            .run();
        assert_eq!(each(&resumed["rounds"], "tokens_inherited"), [220, 0]);
        sandbox
            .with(&["tune", "recorded", "--rejudge", "2", "--live"], &[])
            .exits(0);
        let sent = program.last_request().await;
        let message = json!({ "role": "user", "content": "Judge it: The barrage has 2 turbines." });
        assert_eq!(sent.url.query(), Some("api-version=1"));
        assert_eq!(
            sent.body_json::<Value>().unwrap(),
            json!({ "model": "m", "max_tokens": 10, "messages": [message] })
        );
        assert_unaltered(sandbox, format, &runs);
    }
}
