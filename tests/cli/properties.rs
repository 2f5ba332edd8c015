//! What must hold whatever the timing, and wherever a run is stopped.

use std::fs;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::mock::{Model, say, verdict};
use crate::sandbox::Sandbox;

const PLACES: [&str; 4] = ["Severn", "Rance", "Sihwa", "Fundy"];

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(82),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Two rounds over four sources, each read and each section written after its own delay.
pub async fn server(delays: Vec<u64>) -> (Model, Sandbox) {
    let model = Model::start(move |asked| {
        let place = PLACES
            .iter()
            .position(|place| asked.prompt.contains(place))
            .unwrap_or(0);
        let (reply, lane) = match asked.step {
            "read" => {
                let points = ["Costs", "Risks"].map(|section| {
                    json!({
                        "text": format!("{} has tides", PLACES[place]),
                        "section": section,
                    })
                });
                (
                    json!({ "points": points, "conclusion": "So.", "relevance": 50 }).to_string(),
                    place,
                )
            }
            "write" => (
                format!("The {} barrage stands firm [{}].", PLACES[place], place + 1),
                4 + usize::from(asked.prompt.contains("\"Risks\"")),
            ),
            "judge" => (
                verdict(
                    60,
                    json!([{ "section": null, "problem": "Too thin.", "query": "barrage silt" }]),
                ),
                0,
            ),
            _ => return None,
        };
        say(&reply).map(|reply| reply.set_delay(Duration::from_millis(delays[lane])))
    })
    .await;
    let sandbox = model.sandbox();
    fs::remove_file(sandbox.path("sources/barrage.md")).unwrap();
    for (at, place) in PLACES.iter().enumerate() {
        sandbox.write(
            &format!("sources/{place}.md"),
            &format!("# {place}\n\nThe tidal barrage cost {}0 million.", at + 1),
        );
    }
    (model, sandbox)
}

fn run(sandbox: &Sandbox, command: &[&str]) -> Value {
    sandbox.with(command, &["stop.max_rounds=2"]).exits(1).run()["rounds"].take()
}

#[test]
fn replay_equals_the_live_run_whatever_order_calls_finish_in() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (_model, sandbox) = runtime.block_on(server(vec![0; 6]));
    let undelayed = run(&sandbox, &["run"]);
    assert_eq!(undelayed[0]["docs"].as_array().unwrap().len(), 4);
    proptest!(seeded(8), |(delays in Just(vec![0, 15, 30, 45, 60, 75]).prop_shuffle())| {
        let (model, sandbox) = runtime.block_on(server(delays));
        prop_assert_eq!(&run(&sandbox, &["run"]), &undelayed);
        drop(model);
        prop_assert_eq!(&sandbox.with(&["verify"], &[]).exits(0).run()["steps"], 16);
    });
}

#[test]
fn a_run_stopped_anywhere_and_resumed_equals_one_never_stopped() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (model, sandbox) = runtime.block_on(server(vec![0; 6]));
    let whole = run(&sandbox, &["run"]);
    let folder = sandbox.only_run();
    let journal = sandbox.read(format!("{folder}/journal.jsonl"));
    let lines: Vec<&str> = journal.split_inclusive('\n').collect();
    let paid = || {
        ["plan", "read", "write", "judge"]
            .map(|step| runtime.block_on(model.asked(step)).len())
            .iter()
            .sum::<usize>()
    };
    proptest!(seeded(24), |(kept in 1..lines.len(), torn in 0..40usize)| {
        fs::remove_dir_all(sandbox.path(&folder)).unwrap();
        sandbox.write(&format!("{folder}/journal.jsonl"), &(lines[..kept].concat() + &lines[kept][..torn]));
        let before = paid();
        prop_assert_eq!(&run(&sandbox, &["resume", &folder]), &whole);
        prop_assert_eq!(paid() - before, lines[kept..].iter().filter(|line| line.contains(r#""kind":"model""#)).count());
        sandbox.loopscope(&["verify"]).exits(0);
    });
}
