//! The kinds of loop: each one's state, steps and prompts, and how it looks as a round.

mod agent;
mod answer;
mod batch;
mod checks;
mod fix;
mod gaps;
mod kind;
mod preset;
mod report;
mod retrieve;
mod schema;
mod score;
mod task;
pub mod template;
mod view;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

pub use report::{WHOLE_REPORT, state_to_judge};

use crate::config::{Kind, Layer, Settings};
use crate::engine::{Halt, Loop};
use crate::run::{Failure, SuspendReason};
use crate::services::Fields;
use crate::text::Language;
use kind::LoopKind;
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
    for (key, source) in item_templates(settings) {
        let values = |item| json!({ "goal": settings.goal, "item": item });
        let fill = |item| template::render(&key, source, &values(item));
        let filled = items.iter().map(fill).find_or_first(Result::is_ok);
        filled.transpose()?;
    }
    Ok(())
}

/// The templates outside `[prompts]`, with their keys.
fn item_templates(settings: &Settings) -> impl Iterator<Item = (String, &String)> {
    let in_rules = settings
        .rules
        .enabled()
        .map(|(name, rule)| (format!("rules.{name}.contains"), &rule.contains));
    let all = in_rules.chain([("batch.query".to_owned(), &settings.batch.query)]);
    all.filter_map(|(key, source)| Some((key, source.as_ref()?)))
}

/// Suspends the run if a call that the step cannot do without has failed.
fn needed<T>(reply: Result<T, Failure>) -> Result<T, Halt> {
    reply.map_err(|failure| Halt::suspend(SuspendReason::Outage, failure.message))
}
