//! `compare`, tags, and the policy that a user declares for their own loop.

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, each};

/// Saves a run for each goal and last score, in `folder`.
fn save(sandbox: &Sandbox, folder: &str, field: &str, runs: &[(&str, f64)]) {
    for (nth, (goal, last)) in runs.iter().enumerate() {
        let round = |(round, score)| json!({ "round": round, "topic": goal, field: score });
        let first = if field == "score" { 1.0 } else { 99.0 };
        sandbox.write(
            &format!("{folder}/{nth}/log.json"),
            &json!([(1, first), (2, *last)].map(round)).to_string(),
        );
    }
}

fn compare(field: &str, a: &[(&str, f64)], b: &[(&str, f64)]) -> Output {
    let sandbox = Sandbox::new();
    save(&sandbox, "a", field, a);
    save(&sandbox, "b", field, b);
    sandbox.with(&["compare", "a", "b"], &[])
}

const LOW: [(&str, f64); 4] = [
    ("Tides", 60.0),
    ("Tides", 62.0),
    ("Tides", 58.0),
    ("Tides", 61.0),
];
const HIGH: [(&str, f64); 4] = [
    ("Tides", 80.0),
    ("Tides", 83.0),
    ("Tides", 79.0),
    ("Tides", 81.0),
];

#[test]
fn the_verdict_and_the_exit_code_obey_the_direction() {
    for (field, a, b, verdict, code) in [
        ("score", LOW, HIGH, "better", 0),
        ("score", HIGH, LOW, "worse", 1),
        ("loss", LOW, HIGH, "worse", 1),
        ("score", LOW, LOW, "cannot-tell", 0),
    ] {
        assert_eq!(
            compare(field, &a, &b).exits(code).json()["verdict"],
            verdict,
            "{field}"
        );
    }
}

#[test]
fn the_table_counts_all_runs_of_a_large_group_and_the_doctor_sees_some() {
    let compared = compare("score", &LOW.repeat(11), &HIGH).exits(0).json();
    assert_eq!(compared["groups"][0]["runs"], 44);
    assert_eq!(compared["diagnosed"], json!([12, 4]));
}

#[test]
fn figures_from_summaries_are_those_from_journals() {
    let sandbox = Sandbox::new();
    for (side, rounds) in [("a", "stop.max_rounds=1"), ("b", "stop.max_rounds=2")] {
        let command = ["run", "Solid-state batteries", "--sources", "sample:en"];
        let run = sandbox.with(&command, &[rounds]).run();
        let [path, id] = ["path", "id"].map(|name| run[name].as_str().unwrap());
        for (copy, file) in (0..41).flat_map(|at| [(at, "run.json"), (at, "journal.jsonl")]) {
            let text = sandbox.read(format!("{path}/{file}"));
            let text = text.replace(id, &format!("{side}{copy:015}"));
            sandbox.write(&format!("{side}/{copy}/{file}"), &text);
        }
    }
    let compare = || sandbox.with(&["compare", "a", "b"], &[]).exits(0).json();
    let from_summaries = compare();
    assert_eq!(from_summaries["verdict"], "better");
    for (side, copy) in (0..41).flat_map(|at| [("a", at), ("b", at)]) {
        std::fs::remove_file(sandbox.path(format!("{side}/{copy}/run.json"))).unwrap();
    }
    assert_eq!(compare(), from_summaries);
}

#[test]
fn a_finished_run_whose_journal_is_damaged_keeps_its_figures() {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/stalled", "a/run");
    sandbox.copy("snapshots/examples/demo", "b/run");
    let compare = || sandbox.with(&["compare", "a", "b"], &[]).exits(0).json();
    let (sound, journal) = (compare(), sandbox.read("b/run/journal.jsonl"));
    let opening = String::from_iter(journal.split_inclusive('\n').take(5));
    for damaged in [
        String::new(),
        opening.clone(),
        format!("{opening}{{oops\n{journal}"),
    ] {
        sandbox.write("b/run/journal.jsonl", &damaged);
        let found = compare();
        assert_eq!(
            (&found["groups"], &found["diagnosed"]),
            (&sound["groups"], &json!([1, 0]))
        );
        assert!(found["warnings"].to_string().contains("damaged in b/run"));
    }
}

#[test]
fn scores_that_may_be_on_another_scale_can_be_worse_and_never_better() {
    let tenths = HIGH.map(|(goal, score)| (goal, score / 10.0));
    assert_eq!(
        compare("score", &HIGH, &tenths).exits(1).json()["verdict"],
        "worse"
    );
    let found = compare("score", &tenths, &HIGH).exits(0).json();
    assert_eq!(found["verdict"], "cannot-tell");
    assert!(found["warnings"][0].as_str().unwrap().contains("scale"));
}

#[test]
fn pairing_by_goal_shows_a_gain_that_the_spread_of_the_goals_would_hide() {
    let a = [("Tides", 30.0), ("Trams", 55.0), ("Ferries", 80.0)];
    let b = [("Ferries", 85.0), ("Tides", 36.0), ("Trams", 60.0)];
    let found = compare("score", &a, &b).json();
    assert_eq!(
        (&found["paired"], &found["verdict"]),
        (&json!(true), &json!("better"))
    );
}

#[test]
fn repeats_of_a_goal_count_once() {
    let repeated =
        |scores: [f64; 2]| [[("Tides", scores[0]); 10], [("Trams", scores[1]); 10]].concat();
    let found = compare("score", &repeated([50.0, 60.0]), &repeated([70.0, 61.0])).json();
    assert_eq!(found["verdict"], "cannot-tell");
    assert!(
        found["reason"].as_str().unwrap().contains("1 more goal"),
        "{found}"
    );
}

#[test]
fn tags_select_runs_and_another_rubric_is_never_better() {
    let sandbox = Sandbox::new();
    let run = |tag, settings: &[&str]| {
        let command = [
            "run",
            "Solid-state batteries",
            "--sources",
            "sample:en",
            "--tag",
            tag,
        ];
        sandbox.with(&command, settings).run()
    };
    for _ in 0..3 {
        assert_eq!(run("old", &["stop.max_rounds=1"])["tags"], json!(["old"]));
        run("new", &["stop.max_rounds=2"]);
        run("other", &["stop.max_rounds=2", "rubric.coverage.weight=90"]);
    }
    let compare = |b: &str| {
        sandbox.with(
            &[
                "compare",
                "snapshots#tag=old",
                &format!("snapshots#tag={b}"),
            ],
            &[],
        )
    };
    let found = compare("new").exits(0).json();
    assert_eq!(
        (each(&found["groups"], "runs"), &found["verdict"]),
        (vec![json!(3); 2], &json!("better"))
    );
    let found = compare("other").exits(0).json();
    assert_eq!(found["verdict"], "cannot-tell");
    assert!(
        found["warnings"][0]
            .as_str()
            .unwrap()
            .contains("rubric differs")
    );
    compare("old").exits(2).says("in both groups");
    compare("newer").exits(2).says("they have");
}

#[test]
fn a_declared_policy_and_rubric_hold_for_every_command_from_then_on() {
    let sandbox = Sandbox::new();
    let round = |(round, facts, style): (u32, u32, u32)| json!({ "round": round, "score": facts + style, "dimensions": { "facts": facts, "style": style } });
    sandbox.write(
        "out/log.json",
        &json!([(1, 30, 20), (2, 42, 30), (3, 45, 30)].map(round)).to_string(),
    );
    let tune = |settings: &[&str]| sandbox.with(&["tune", "out"], settings).exits(0).run();
    assert_eq!(tune(&[])["reproduces_stop"], Value::Null);
    assert_eq!(tune(&["stop.threshold=70"])["reproduces_stop"], false);

    let declared = [
        "stop.threshold=70",
        "stop.streak=2",
        "rubric.facts.max=60",
        "rubric.style.max=40",
    ];
    sandbox.with(&["tune", "out", "--save"], &declared).exits(0);
    assert_eq!(
        (&tune(&[])["reproduces_stop"], &tune(&[])["stop_round"]),
        (&json!(true), &json!(3))
    );
    assert_eq!(
        sandbox.with(&["doctor", "out"], &[]).run()["health"],
        "converged"
    );
    let shown = sandbox.with(&["show", "out"], &[]).run();
    assert_eq!(
        each(&shown["rounds"][0]["dimensions"], "weight"),
        [60.0, 40.0]
    );

    sandbox.write("out/loopscope-map.toml", "[stop]\ntreshold = 70\n");
    assert!(
        sandbox.with(&["show", "out"], &[]).run()["warnings"]
            .to_string()
            .contains("treshold")
    );
}
