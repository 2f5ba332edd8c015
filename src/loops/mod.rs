//! The kinds of loop: each one's state, steps and prompts, and how it looks as a round.

mod agent;
mod answer;
mod batch;
mod checks;
mod fix;
mod gaps;
mod preset;
mod report;
mod retrieve;
mod task;
pub mod template;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use report::{WHOLE_REPORT, state_to_judge};

use crate::config::{Kind, Layer, Settings};
use crate::engine::{Halt, Loop};
use crate::run::{Dimension, Evaluation, Failure, Outcome, SuspendReason};
use crate::services::Fields;
use crate::text::Language;
use preset::Preset;

pub fn of(kind: Kind) -> &'static dyn Loop {
    match kind {
        Kind::Report => &report::ReportLoop,
        Kind::Fix => &fix::FixLoop,
        Kind::Agent => &agent::AgentLoop,
        Kind::Batch => &batch::BatchLoop,
    }
}

fn preset(kind: Kind) -> &'static Preset {
    match kind {
        Kind::Report => &report::PRESET,
        Kind::Fix => &fix::PRESET,
        Kind::Agent => &agent::PRESET,
        Kind::Batch => &batch::PRESET,
    }
}

fn is_built_in(template: &str) -> bool {
    let presets = [Kind::Report, Kind::Fix, Kind::Agent, Kind::Batch].map(preset);
    presets.iter().any(|preset| preset.has_template(template))
}

/// The settings that hold where the user gives none.
pub fn defaults(kind: Kind, language: Language) -> Result<Vec<Layer>> {
    preset(kind).layers(language)
}

/// Finds a broken template before anything has been paid for.
pub fn check_prompts(settings: &Settings) -> Result<()> {
    preset(settings.kind).check(settings)?;
    item_templates(settings)
        .try_for_each(|(key, source)| template::check(&key, source, &["goal", "item"]))
}

/// Fails for a template that none of `items` can fill in.
pub fn check_items(settings: &Settings, items: &[Fields]) -> Result<()> {
    item_templates(settings).try_for_each(|(key, source)| {
        let fill = |item| {
            template::render(
                &key,
                source,
                &json!({ "goal": settings.goal, "item": item }),
            )
        };
        match items.iter().any(|item| fill(item).is_ok()) {
            true => Ok(()),
            false => items.iter().try_for_each(|item| fill(item).map(drop)),
        }
    })
}

/// Those outside `[prompts]`, by key.
fn item_templates(settings: &Settings) -> impl Iterator<Item = (String, &String)> {
    let in_rules = (settings.rules.enabled())
        .map(|(name, rule)| (format!("rules.{name}.contains"), &rule.contains));
    let all = in_rules.chain([("batch.query".to_owned(), &settings.batch.query)]);
    all.filter_map(|(key, source)| Some((key, source.as_ref()?)))
}

fn typed<State: DeserializeOwned>(state: &Value) -> Result<State> {
    serde_path_to_error::deserialize(state).context("its state is not that of its kind of loop")
}

/// For a call that the step cannot do without.
fn needed<T>(reply: Result<T, Failure>) -> Result<T, Halt> {
    reply.map_err(|failure| Halt::suspend(SuspendReason::Outage, failure.message))
}

/// A score that is counted, and not judged.
fn share(name: &str, passed: usize, total: usize) -> Evaluation {
    let dimension = Dimension {
        name: name.to_owned(),
        weight: Some(1.0),
        score: 100.0 * passed as f64 / total.max(1) as f64,
        reason: format!("{passed} of {total} pass."),
    };
    Evaluation {
        dimensions: vec![dimension],
        ..Evaluation::default()
    }
}

fn outcome(evaluation: Option<&Evaluation>, gaps: usize) -> Outcome {
    Outcome {
        score: evaluation.and_then(Evaluation::score),
        blocked: evaluation.is_some_and(Evaluation::is_blocked),
        gaps,
        ..Outcome::default()
    }
}
