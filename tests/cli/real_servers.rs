//! One round against a real model and a real SearXNG, where the environment names them.

use std::env::var;

use crate::sandbox::{Sandbox, each, repository};

#[test]
#[ignore = "needs LOOPSCOPE_TEST_BASE_URL and LOOPSCOPE_TEST_SEARXNG_URL"]
fn one_round_completes_against_real_servers() {
    let model_url = var("LOOPSCOPE_TEST_BASE_URL").expect("name a model server");
    let searxng = var("LOOPSCOPE_TEST_SEARXNG_URL").expect("name a SearXNG server");
    let model = var("LOOPSCOPE_TEST_MODEL").unwrap_or("smollm2".into());
    let goal = var("LOOPSCOPE_TEST_GOAL").unwrap_or("PostgreSQL vacuum".into());
    let config = repository("examples/small-model.toml");
    let command = [
        "run",
        &goal,
        "-c",
        &config,
        "--model",
        &model,
        "--base-url",
        &model_url,
        "--searxng",
        &searxng,
    ];
    let settings = [
        "report.sections=['Overview']",
        "report.queries_per_round=1",
        "stop={min_rounds=1,max_rounds=1}",
    ];

    let sandbox = Sandbox::new();
    let run = sandbox.with(&command, &settings).run();
    assert_eq!(run["status"], "finished", "{}", run["warnings"]);
    let round = &run["rounds"][0];
    assert!(
        each(&round["docs"], "url")[0]
            .as_str()
            .unwrap()
            .starts_with("http")
    );
    assert!(round["report"].as_str().unwrap().contains("## Overview"));
    assert_eq!(round["tokens_estimated"], false);
    // A small model may fail as a judge, but must have been asked.
    assert!(
        sandbox.calls("judge")[0]["usage"]["output"]
            .as_u64()
            .unwrap()
            > 0
    );

    let round = format!("{}@1", sandbox.only_run());
    let rejudge = [
        "replay", &round, "--from", "judge", "--until", "round", "--live", "--out", "forks",
    ];
    let fork = sandbox
        .with(
            &rejudge,
            &["rubric.coverage.anchors=['90: it gives a date.']"],
        )
        .exits(0)
        .json();
    assert_eq!(
        each(&fork["steps"], "source"),
        ["live", "no_call", "no_call"]
    );
    sandbox
        .loopscope(&["verify", "snapshots", "forks"])
        .exits(0);
}
