//! Settings, seeds and runs for the unit tests.

use proptest::test_runner::{Config, RngSeed};

use serde_json::Value;

use crate::config::{Layer, Layers, Settings};
use crate::engine::Controls;
use crate::import::{Origin, Reading, Source};
use crate::ops::{self, Followed};
use crate::run::ChosenBy;
use crate::run::Run;
use crate::text::Language;

pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(82),
        failure_persistence: None,
        ..Config::default()
    }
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
    ops::resolve(&layers(assignments)).unwrap()
}

/// Runs the real loop to its end in a temporary folder.
pub async fn run(settings: Settings) -> Run {
    let out = tempfile::tempdir().unwrap();
    let launch = ops::start(settings, out.path()).await.unwrap();
    let folder = launch.folder().clone();
    launch.run(Controls::default()).await.unwrap();
    Followed::folder(&folder).unwrap().run().clone()
}

pub async fn demo(language: Language) -> Run {
    run(ops::resolve(&ops::demo(language).unwrap()).unwrap()).await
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
    Source::read(Origin::at(&file), &reading).runs().to_vec()
}
