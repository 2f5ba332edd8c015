//! `tune`: the what-if, keeping its values, and testing the judge.

use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::mock::{Model, say, verdict};
use crate::sandbox::{Sandbox, each};

fn with_demo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/demo", "demo");
    sandbox
}

/// Its verdicts are 60, 70, 80 and so on, each with a gap, and each takes `delay`.
async fn mellowing_judge(delay: Duration) -> Model {
    let score = AtomicU32::new(60);
    Model::start(move |asked| {
        let gaps = json!([{ "section": "Risks", "problem": "No wear", "query": "wear" }]);
        let next = || verdict(score.fetch_add(10, Ordering::Relaxed).min(100), gaps);
        (asked.step == "judge").then(|| Some(say(&next())?.set_delay(delay)))?
    })
    .await
}

#[test]
fn stopping_earlier_is_certain_and_running_on_is_undecided() {
    let sandbox = with_demo();
    let rounds = sandbox.with(&["show", "demo"], &[]).run()["rounds"].take();
    let tokens = each(&rounds, "tokens");
    let after_3: u64 = tokens[3..].iter().filter_map(|own| own.as_u64()).sum();
    for (settings, stop, reason, saved) in [
        (&[][..], json!(5), "threshold", json!(0)),
        (
            &["stop.threshold=80", "stop.streak=1"],
            json!(3),
            "threshold",
            json!(after_3),
        ),
        (
            &["stop.max_rounds=3"],
            json!(3),
            "max_rounds",
            json!(after_3),
        ),
        (&["stop.streak=4"], json!(null), "undecided", json!(null)),
    ] {
        let run = sandbox.with(&["tune", "demo"], settings).exits(0).run();
        assert_eq!(run["scores"], json!(each(&rounds, "score")));
        assert_eq!(
            [&run["stop_round"], &run["reason"], &run["tokens_saved"]],
            [&stop, &json!(reason), &saved],
            "{settings:?}"
        );
    }
}

#[test]
fn a_sweep_takes_in_both_ends() {
    let command = ["tune", "demo", "--sweep", "stop.threshold=50..90:20"];
    let sweep = with_demo().with(&command, &[]).exits(0).json()["sweep"].take();
    assert_eq!(
        each(&sweep, "value"),
        [json!(50.0), json!(70.0), json!(90.0)]
    );
}

#[test]
fn what_cannot_be_tuned_is_refused() {
    let sandbox = with_demo();
    for (flags, complaint) in [
        (["--set", "stop.treshold=80"], "threshold"),
        (["--set", "rubric.coverag.weight=3"], "coverage"),
        (["--set", "stop.streak=0"], "stop.streak"),
        (["--set", "report.max_docs=3"], "replay --set"),
        (["--sweep", "stop.threshold=90..75"], "90"),
        (["--rejudge", "9"], "rounds 1–5"),
        (["--label", "101"], "0 to 100"),
        (["--set=stop.min_rounds=9", "--save"], "min_rounds"),
        (["--rejudge=2", "--save"], "cannot be used with"),
        (["--rejudge=2", "--remove=covrage"], "coverage"),
        (
            ["--rejudge=2", "--set=rubric.tone.criterion=Calm?"],
            "only a model",
        ),
        (["--function", "my_loop:evaluate"], "--rejudge"),
    ] {
        sandbox
            .loopscope(&["tune", "demo", flags[0], flags[1]])
            .exits(2)
            .says(complaint);
    }
}

#[test]
fn a_loop_with_only_a_total_has_no_policy_until_one_is_entered() {
    let sandbox = Sandbox::new();
    for (round, score) in [(1, 6.0), (2, 8.5), (3, 7.0)] {
        let state = json!({ "round": round, "score": score });
        sandbox.write(&format!("out/round{round}.json"), &state.to_string());
    }
    assert_eq!(
        sandbox.with(&["tune", "out"], &[]).run()["reason"],
        "undecided"
    );
    let run = sandbox.with(&["tune", "out"], &["stop.threshold=8"]).run();
    assert_eq!(
        [&run["stop_round"], &run["tokens_saved"]],
        [&json!(2), &json!(null)]
    );
    let text = sandbox
        .loopscope(&["tune", "out", "--set", "stop.threshold=8"])
        .stdout;
    assert!(text.contains("THRESHOLD = 8"), "{text}");
}

#[test]
fn saving_shows_the_change_and_keeps_the_comments() {
    let sandbox = with_demo();
    let settings = "# Ours.\ngoal = 'Tides'\n\n[stop]\nthreshold = 85 # strict\n";
    sandbox.write("loop.toml", settings);
    let saved = sandbox.with(&["tune", "demo", "--save"], &["stop.threshold=80"]);
    saved.exits(0).says("threshold = {+80+}");
    assert_eq!(sandbox.read("loop.toml"), settings.replace("85", "80"));
}

#[tokio::test]
async fn values_applied_to_a_running_loop_hold_from_its_next_round_and_replay() {
    let model = mellowing_judge(Duration::from_secs(1)).await;
    let sandbox = model.sandbox();
    let mut command = sandbox.command(&[
        "run",
        "--set",
        "stop.streak=50",
        "--set",
        "stop.max_rounds=50",
    ]);
    let mut running = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while model.asked("judge").await.is_empty() {
        assert!(running.try_wait().unwrap().is_none());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let run = sandbox.only_run();
    let settings = ["rubric.quality.weight=2", "stop.streak=2"];
    for setting in settings {
        sandbox
            .with(&["tune", &run, "--apply"], &[setting])
            .exits(0);
    }
    assert!(running.wait().unwrap().success());
    let rounds = sandbox.with(&["show", &run], &[]).run()["rounds"].take();
    let weight = |round: &Value| round["dimensions"][0]["weight"].as_f64();
    let last = rounds.as_array().unwrap().last().unwrap();
    assert_eq!([weight(&rounds[0]), weight(last)], [Some(1.0), Some(2.0)]);
    sandbox.loopscope(&["verify", &run]).exits(0);
    sandbox.with(&["tune", &run, "--apply"], &settings).exits(2);
}

#[tokio::test]
async fn judging_again_is_priced_first_and_saved_as_a_fork() {
    let model = mellowing_judge(Duration::ZERO).await;
    let sandbox = model.sandbox();
    sandbox.with(&["run"], &["stop.max_rounds=2"]).exits(1);
    let (run, journal) = (sandbox.only_run(), sandbox.journal());
    let reworded = ["rubric.quality.criterion=Is it honest?"];

    sandbox
        .with(&["tune", &run, "--rejudge", "2"], &reworded)
        .exits(0)
        .says("tokens")
        .says("--live");
    assert_eq!(
        (model.asked("judge").await.len(), sandbox.journal()),
        (2, journal)
    );

    let command = ["tune", &run, "--rejudge", "2", "--live"];
    let done = sandbox.with(&command, &reworded).exits(0).json();
    let row = &done["rounds"][0];
    assert_eq!([&row["round"], &row["old"], &row["new"]], [2.0, 70.0, 80.0]);
    let asked = model.asked("judge").await;
    assert!(asked.len() == 3 && asked[2].prompt.contains("Is it honest?"));
    let fork = sandbox
        .with(&["show", done["fork"].as_str().unwrap()], &[])
        .run();
    assert_eq!(each(&fork["rounds"], "score"), [80.0]);
    let tuned = sandbox
        .with(&["tune", done["fork"].as_str().unwrap()], &[])
        .run();
    assert_eq!(tuned["scores"], json!([80.0]));
}

#[tokio::test]
async fn noise_is_the_spread_of_one_report_judged_again() {
    let model = mellowing_judge(Duration::ZERO).await;
    let sandbox = model.sandbox();
    sandbox.with(&["run"], &["stop.max_rounds=2"]).exits(1);
    let run = sandbox.only_run();
    let command = ["tune", &run, "--noise", "3", "--live"];
    let done = sandbox.with(&command, &[]).exits(0).json();
    assert_eq!(each(&done["rounds"], "new"), [80.0, 90.0, 100.0]);
    let text = sandbox.loopscope(&["tune", &run]).stdout;
    assert!(text.contains("80 to 100"), "{text}");

    let other = Model::start(|_| say("Sorry, no.")).await;
    let server = format!("{}/v1", other.0.uri());
    let elsewhere = [&command[..], &["--base-url", &server]].concat();
    sandbox
        .with(&elsewhere, &[])
        .exits(2)
        .says("no round was judged");
    sandbox
        .with(&[&command[..], &["--judge-model", "writer"]].concat(), &[])
        .exits(0);
    assert_eq!(sandbox.loopscope(&["tune", &run]).stdout, text);
}

#[cfg(unix)]
#[tokio::test]
async fn a_program_s_own_judge_request_is_sent_again_with_edits() {
    let script = r#"ask "Judge this draft. Be strict." > /dev/null
        echo '{"round": 1, "score": 71, "report": "draft"}' > out/round1.json"#;
    let program = crate::record::Program::new(script).await;
    program
        .record(&["--map", "dimensions=reply.parts"])
        .exits(0);
    let run = program.sandbox.only_run();
    let again = |old| {
        let command = [
            "tune",
            &run,
            "--rejudge",
            "1",
            "--replace",
            old,
            "kind",
            "--live",
        ];
        program.sandbox.with(&command, &[])
    };
    again("lenient").exits(2).says("lenient");
    let done = again("strict").exits(0).json();
    assert_eq!(
        [&done["rounds"][0]["old"], &done["rounds"][0]["new"]],
        [71.0, 72.0]
    );
    let journal = program
        .sandbox
        .read(format!("{}/journal.jsonl", done["fork"].as_str().unwrap()));
    assert!(journal.contains("Be kind."));
    assert_eq!(program.asked().await, 2);
}

#[cfg(unix)]
#[tokio::test]
async fn another_loop_is_judged_by_its_own_code_or_else_by_a_judge_labelled_as_ours() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("PATH", std::env::var("PATH").unwrap()));
    let state = json!({
        "topic": "Tides",
        "round": 1,
        "score": 70,
        "report": "## Costs\n\nDams are dear.",
    });
    sandbox.write("out/round1.json", &state.to_string());
    let command = ["tune", "out", "--rejudge", "1", "--live"];
    sandbox.with(&command, &[]).exits(2).says("not at hand");
    let model = Model::start(|_| say(&verdict(40, json!([])))).await;
    sandbox.write("loop.toml", &model.sandbox().read("loop.toml"));
    let ours = sandbox.with(&command, &[]).exits(0).json();
    assert!(
        ours["judge"].as_str().unwrap().contains("loopscope's"),
        "{ours}"
    );

    let step = r#"cat > /dev/null; echo '{"state": {"round": 1, "score": 55}}'"#;
    let theirs = sandbox.with(&[&command[..], &["--step-command", step]].concat(), &[]);
    assert_eq!(each(&theirs.exits(0).json()["rounds"], "new"), [55.0]);
}

#[test]
fn a_spot_check_is_blind_and_its_label_shows_the_judge_s_bias() {
    let sandbox = with_demo();
    let offered = sandbox
        .loopscope(&["tune", "demo", "--spot-check"])
        .exits(0)
        .says("--label");
    assert!(offered.stdout.contains("## Risks") && !offered.stderr.contains("99"));
    let text = sandbox
        .loopscope(&["tune", "demo", "--label", "70"])
        .exits(0)
        .stdout;
    assert!(text.contains("bias") && text.contains("1 label"), "{text}");
    assert!(
        sandbox
            .read("snapshots/judge-notes.jsonl")
            .contains("\"rubric\"")
    );
    sandbox
        .loopscope(&["tune", "demo", "--spot-check"])
        .says("no spot check is due");
}

#[test]
fn a_snapshot_on_its_own_can_stop_among_the_rounds_before_it() {
    let sandbox = with_demo();
    sandbox.write(
        "lone.json",
        &sandbox.read("demo/report_round4_score96.json"),
    );
    let run = sandbox
        .with(&["tune", "lone.json"], &["stop.max_rounds=2"])
        .run();
    assert_eq!([&run["stop_round"], &run["best_round"]], [2, 2]);
}

#[test]
fn a_new_table_is_saved_below_the_last_comments_and_loads() {
    let sandbox = with_demo();
    let settings = "goal = 'Tides'\nsearch.folder = 'sample:en'\n\n[budget]\n# cost = 2.0\n";
    sandbox.write("loop.toml", settings);
    sandbox
        .with(
            &["tune", "demo", "--save"],
            &["rubric.tone.criterion=Calm?"],
        )
        .exits(0);
    assert!(sandbox.read("loop.toml").starts_with(settings));
    assert!(
        sandbox
            .loopscope(&["check"])
            .exits(1)
            .stdout
            .contains("`tone` has no anchors")
    );
}

#[test]
fn runs_on_different_scales_are_not_pooled() {
    let sandbox = Sandbox::new();
    for (folder, score) in [("a", 60), ("b", 9)] {
        let state = json!({ "round": 1, "score": score, "report": "draft" });
        sandbox.write(&format!("{folder}/round1.json"), &state.to_string());
        let text = sandbox
            .loopscope(&["tune", folder, "--label", "5"])
            .exits(0)
            .stdout;
        assert!(text.contains("on 1 label"), "{text}");
    }
    let sweep = ["tune", "a", "b", "--sweep", "stop.threshold=5..9"];
    sandbox.loopscope(&sweep).exits(2).says("different scales");
}

#[tokio::test]
async fn a_fork_that_was_judged_again_keeps_its_gaps_and_its_broken_rules() {
    let invented = |asked: &crate::mock::Asked| {
        crate::mock::say("It cost $7 million [1].").filter(|_| asked.step == "write")
    };
    let model = crate::mock::Model::start(invented).await;
    let sandbox = model.sandbox();
    let run = sandbox
        .with(&["run"], &["stop.max_rounds=1"])
        .exits(1)
        .run();
    let path = run["path"].as_str().unwrap();
    let judged = sandbox
        .with(&["tune", path, "--rejudge", "all", "--live"], &[])
        .exits(0)
        .json();
    let fork = judged["fork"].as_str().unwrap();
    let round = sandbox.with(&["show", fork], &[]).exits(0).run()["rounds"][0].take();
    for part in ["violations", "gaps", "docs"] {
        assert!(round[part][0].is_object());
        assert_eq!(round[part], run["rounds"][0][part]);
    }
    let what_if = sandbox
        .with(&["tune", fork], &["stop.threshold=1", "stop.streak=1"])
        .exits(0)
        .run();
    assert_eq!(what_if["accepted"], false);
}
