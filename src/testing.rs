//! Settings, seeds and runs for the unit tests.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use serde_json::Value;

use crate::config::{Layer, Layers, Settings};
use crate::engine::Controls;
use crate::launch;
use crate::run::{ChosenBy, Run};
use crate::sources::{Followed, Loaded, Reading};
use crate::text::Language;

pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(82),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Text made of `pieces`, which `|` separates, with a stray character here and there.
pub fn jumble(pieces: &'static str) -> impl Strategy<Value = String> {
    let known = select(Vec::from_iter(pieces.split('|').map(String::from)));
    let piece = prop_oneof![9 => known, 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

pub fn json_value() -> impl Strategy<Value = Value> {
    let text = || jumble("NaN|-Infinity|\\ud83d|\\|\"|\n{|</think>|`|潮");
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 16, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

pub fn layers(assignments: &[&str]) -> Layers {
    let base = ["goal=Solid-state batteries", "search.folder=sample:en"];
    let flags = base
        .iter()
        .chain(assignments)
        .map(|flag| Layer::assignment(flag).unwrap());
    Layers {
        flags: flags.collect(),
        ..Layers::default()
    }
}

/// The defaults over the English sample library, with `assignments` as for `--set`.
pub fn settings(assignments: &[&str]) -> Settings {
    launch::resolve(&layers(assignments)).unwrap()
}

/// Runs the real loop to its end in a temporary folder.
pub async fn run(settings: Settings) -> Run {
    let out = tempfile::tempdir().unwrap();
    let launch = launch::start(settings, Vec::new(), out.path())
        .await
        .unwrap();
    let folder = launch.folder().clone();
    launch.run(Controls::default()).await.unwrap();
    Followed::folder(&folder).unwrap().run().clone()
}

pub async fn demo(language: Language) -> Run {
    run(launch::resolve(&launch::demo(language).unwrap()).unwrap()).await
}

/// The runs that a log of `values` holds, under those `--map`.
pub fn import(values: &[Value], map: &[&str]) -> Vec<Run> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("log.jsonl");
    std::fs::write(
        &file,
        Vec::from_iter(values.iter().map(|value| format!("{value:#}"))).join("\n"),
    )
    .unwrap();
    let mut reading = Reading::default();
    map.iter()
        .for_each(|assignment| reading.flags.assign(assignment, ChosenBy::Flag).unwrap());
    Loaded::read(&file, &reading).runs().to_vec()
}

/// Fails unless the page `name` of the docs has this title and this body.
pub fn assert_manual(name: &str, title: &str, body: &str) {
    const WRITE: &str = "LOOPSCOPE_TEST_WRITE_DOCS";
    let path = format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
    let command = format!("`{WRITE}=1 cargo test manual`");
    let page = format!("# {title}\n\n<!-- Written from the code by {command}. -->\n\n{body}");
    if std::env::var_os(WRITE).is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let written = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(
        written.replace("\r\n", "\n") == page,
        "docs/{name} is out of date; run {command}"
    );
}
