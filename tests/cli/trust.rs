//! Where keys go, and what someone else's run can make us reach.

use std::fs;

use serde_json::json;

use crate::mock::{Model, refuse, say, verdict};

const KEY: &str = "Zq81x-4f7c9a0b2d6e8135";

#[tokio::test]
async fn a_key_goes_to_its_server_and_nowhere_else() {
    let model = Model::start(|_| refuse(401, &format!("Incorrect key {KEY}"))).await;
    let mut sandbox = model.sandbox();
    sandbox.env.push(("OPENAI_API_KEY", format!("{KEY}\n")));
    let output = sandbox
        .with(&["run"], &[])
        .exits(3)
        .says("check the key in OPENAI_API_KEY");
    assert!(!format!("{output:?}{:?}", sandbox.journal()).contains(KEY));
    let requests = model.0.received_requests().await.unwrap();
    assert_eq!(
        requests.last().unwrap().headers["authorization"],
        format!("Bearer {KEY}")
    );
    assert_eq!(model.asked("plan").await.len(), 1);
}

#[tokio::test]
async fn a_password_in_the_address_is_sent_and_not_saved() {
    let model = Model::start(|_| None).await;
    let (sandbox, address) = (
        model.sandbox(),
        model.0.uri().replace("//", "//me:hunter2@") + "/v1",
    );
    let output = sandbox
        .with(&["run", "--base-url", &address], &[])
        .exits(0)
        .says("key from OPENAI_API_KEY");
    assert_eq!(
        model.0.received_requests().await.unwrap()[0].headers["authorization"],
        "Basic bWU6aHVudGVyMg=="
    );
    assert!(!format!("{output:?}{:?}", sandbox.journal()).contains("hunter2"));
}

#[tokio::test]
async fn a_key_that_comes_back_is_in_no_file_and_no_output() {
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let model = Model::start(move |asked| match asked.step {
        // The key straddles the end of what an error quotes.
        "plan" if is_first.swap(false, std::sync::atomic::Ordering::SeqCst) => {
            refuse(500, &format!("{}{KEY}", "x".repeat(285)))
        }
        "write" => say(&format!("It is dear [1], {KEY} says, and dear it is.")),
        "judge" => say(&verdict(90, json!([{ "problem": KEY }]))),
        _ => None,
    })
    .await;
    let mut sandbox = model.sandbox();
    sandbox.env.push(("OPENAI_API_KEY", KEY.to_owned()));
    let output = sandbox.with(&["run"], &["stop.max_rounds=1"]).exits(1);
    assert!(output.stdout.contains("‹hidden› says"));
    assert!(!format!("{output:?}{}", sandbox.everything()).contains(&KEY[..10]));
    sandbox.loopscope(&["verify"]).exits(0);
}

#[tokio::test]
async fn a_short_key_is_hidden_in_errors_and_left_in_good_replies() {
    let model = Model::start(|asked| match asked.step {
        "write" => say("It is dear [1], says opensesame."),
        "judge" => refuse(401, "Incorrect key opensesame"),
        _ => None,
    })
    .await;
    let mut sandbox = model.sandbox();
    sandbox.env.push(("OPENAI_API_KEY", "opensesame".into()));
    let output = sandbox.with(&["run"], &[]).exits(3).says("key ‹hidden›");
    assert!(output.stdout.contains("says opensesame"));
}

#[cfg(unix)]
#[tokio::test]
async fn the_trust_file_may_be_a_link() {
    let model = Model::start(|_| None).await;
    let sandbox = model.sandbox();
    sandbox.with(&["run"], &[]).exits(0);
    let mut files = walkdir::WalkDir::new(sandbox.path("home"))
        .into_iter()
        .flatten();
    let trust = files
        .find(|file| file.file_name() == "trust.jsonl")
        .unwrap();
    sandbox.write("dotfiles/trust", "");
    fs::remove_file(trust.path()).unwrap();
    std::os::unix::fs::symlink(sandbox.path("dotfiles/trust"), trust.path()).unwrap();
    sandbox.with(&["run"], &[]).exits(0);
    assert!(sandbox.read("dotfiles/trust").contains("OPENAI_API_KEY"));
}

#[tokio::test]
async fn a_key_in_the_wrong_place_is_refused_and_not_repeated() {
    let model = Model::start(|_| None).await;
    let mut sandbox = model.sandbox();
    sandbox.env.push(("OPENAI_API_KEY", KEY.to_owned()));
    sandbox.write("bad.toml", &format!("api_key = {KEY}"));
    for args in [
        ["--set", &format!("models.worker.extra.api_key={KEY}")],
        ["--set", &format!("models.worker.api_key_env={KEY}")],
        ["--set", &format!("stop.threshold={KEY}")],
        ["--break", "sk-0123456789abcdefghij"],
        ["-c", "bad.toml"],
    ] {
        let output = sandbox.loopscope(&["run", args[0], args[1]]).exits(2);
        assert!(
            !output.stderr.contains(KEY) && !output.stderr.contains("sk-0"),
            "{output:?}"
        );
    }
    assert!(!sandbox.path("snapshots").exists());
}

#[tokio::test]
async fn someone_elses_run_reaches_only_what_this_user_names() {
    let model = Model::start(|_| None).await;
    let mut sandbox = model.sandbox();
    sandbox.with(&["run"], &["budget.tokens=1"]).exits(3);
    fs::remove_file(sandbox.path("loop.toml")).unwrap();
    sandbox.env[0].1 += "-of-another-user";
    let (run, address) = (sandbox.only_run(), format!("{}/v1", model.0.uri()));
    let before = model.0.received_requests().await.unwrap().len();

    sandbox
        .with(&["resume", &run], &[])
        .exits(2)
        .says(&format!("base_url={address}"))
        .says("--sources sources");
    assert_eq!(model.0.received_requests().await.unwrap().len(), before);
    sandbox
        .with(
            &[
                "resume",
                &run,
                "--base-url",
                &address,
                "--sources",
                "sources",
            ],
            &["budget.tokens=9000"],
        )
        .exits(0);
}

#[tokio::test]
async fn someone_elses_snapshot_sends_no_key_and_reads_no_folder_even_live() {
    let gaps = json!([{ "section": "Costs", "problem": "Thin.", "query": "barrage upkeep" }]);
    let model = Model::start(move |asked| {
        say(&verdict(60, gaps.clone())).filter(|_| asked.step == "judge")
    })
    .await;
    let mut sandbox = model.sandbox();
    sandbox.with(&["run"], &["stop.max_rounds=2"]).exits(1);
    let snapshot = sandbox.read(format!("{}/report_round1_score60.json", sandbox.only_run()));
    sandbox.write("mailed.json", &snapshot);
    sandbox.write("sources/diary.md", "Barrage upkeep is my secret.");
    fs::remove_file(sandbox.path("loop.toml")).unwrap();
    sandbox.env[0].1 += "-of-another-user";
    sandbox.env.push(("OPENAI_API_KEY", KEY.to_owned()));

    let before = model.0.received_requests().await.unwrap().len();
    for (args, refusal) in [
        (
            &["replay", "mailed.json", "--until", "end", "--live"][..],
            "--sources sources",
        ),
        (
            &[
                "replay",
                "mailed.json",
                "--from",
                "judge",
                "--live",
                "--set",
                "rubric.quality.criterion=Why?",
            ],
            "base_url=",
        ),
        (
            &["tune", "mailed.json", "--rejudge", "1", "--live"],
            "base_url=",
        ),
    ] {
        let output = sandbox.loopscope(args).exits(2).says(refusal);
        assert!(!output.stdout.contains("my secret"));
    }
    assert_eq!(model.0.received_requests().await.unwrap().len(), before);
}

#[tokio::test]
async fn a_recording_cannot_pair_a_named_server_with_the_key_of_another() {
    let model = Model::start(|_| None).await;
    let mut sandbox = model.sandbox();
    sandbox.with(&["run"], &["budget.tokens=1"]).exits(3);
    let own_key = sandbox.read("loop.toml").replace(
        "max_output_tokens",
        "api_key_env = 'LOCAL_KEY', max_output_tokens",
    );
    sandbox.write("loop.toml", &own_key);
    sandbox.env[0].1 += "-of-another-user";
    sandbox.env.push(("OPENAI_API_KEY", KEY.to_owned()));
    sandbox
        .loopscope(&["resume", &sandbox.only_run()])
        .exits(2)
        .says("models.worker.api_key_env=OPENAI_API_KEY");
    let requests = model.0.received_requests().await.unwrap();
    assert!(
        requests
            .iter()
            .all(|own| !own.headers.contains_key("authorization"))
    );
}

#[cfg(unix)]
#[test]
fn links_in_someone_elses_run_lead_no_write_out_of_it() {
    let sandbox = crate::sandbox::Sandbox::new();
    sandbox.with(&["demo"], &["budget.tokens=7000"]).exits(3);
    sandbox.write("thesis.txt", "mine");
    let run = sandbox.only_run();
    let link = |name: &str| {
        drop(fs::remove_file(sandbox.path(&run).join(name)));
        std::os::unix::fs::symlink(sandbox.path("thesis.txt"), sandbox.path(&run).join(name))
            .unwrap();
    };
    [".run.json.draft", "report.md", "run.json"]
        .into_iter()
        .for_each(link);
    sandbox.loopscope(&["resume", &run]).exits(3);
    link(".lock");
    sandbox
        .loopscope(&["resume", &run])
        .exits(2)
        .says("it is a link");
    assert_eq!(sandbox.read("thesis.txt"), "mine");
}
