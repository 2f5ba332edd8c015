//! The pages of a score, of one dimension and of one violation.

use super::call::calls_section;
use super::{field, heading, optional_field};
use crate::render::marks::{bar, score_role};
use crate::render::{Role, Sheet, Styled, piece};
use crate::run::{Round, Run};
use crate::text::format::{decimal, rounded};

/// How many rounds on each side of the open one the history of a dimension shows.
const NEARBY: u32 = 10;

pub fn score(sheet: &mut Sheet, run: &Run, round: &Round) -> Option<String> {
    let (evaluation, scale) = (round.evaluation.as_ref()?, run.scale());
    for dimension in &evaluation.dimensions {
        let (score, weights) = (scale.label(dimension.score), evaluation.weights());
        let sum = dimension
            .weight
            .map(|weight| format!("{score} × {weight}/{weights} = "));
        let points = format!(
            "{:>5}",
            rounded(evaluation.points(dimension), scale.places())
        );
        sheet.spread(
            [dimension.name.heading()],
            [sum.unwrap_or_default().muted(), points.plain()],
        );
        sheet.item("  ".plain(), dimension.reason.plain());
    }
    for broken in &evaluation.violations {
        let name = format!("✗ {} in {}", broken.rule, broken.section);
        sheet.spread([name.bad()], [decimal(-broken.penalty).bad()]);
        sheet.item("  ".plain(), broken.text.plain());
    }
    if let Some((label, rest)) = evaluation.remainder() {
        sheet.spread(
            [label.muted()],
            [rounded(rest, scale.places()).to_string().plain()],
        );
    }
    sheet.blank();
    let why_not = evaluation.not_judged.as_deref().unwrap_or("not yet");
    match evaluation.score() {
        Some(total) => sheet.spread(["total".heading()], [scale.label(total).heading()]),
        None => field(sheet, "not judged", why_not.bad()),
    }
    optional_field(
        sheet,
        "decision",
        round.decision.as_ref().map(|decision| &decision.text),
    );
    judge_calls(sheet, round);
    Some("Score".to_owned())
}

pub fn dimension(sheet: &mut Sheet, run: &Run, round: &Round, at: usize) -> Option<String> {
    let (dimension, scale) = (round.evaluation.as_ref()?.dimensions.get(at)?, run.scale());
    field(
        sheet,
        "score",
        piece(
            score_role(run, dimension.score),
            scale.label(dimension.score),
        ),
    );
    optional_field(sheet, "weight", dimension.weight);
    field(sheet, "reason", dimension.reason.plain());
    judge_calls(sheet, round);
    heading(sheet, "Round by round");
    for other in run
        .rounds
        .iter()
        .filter(|other| other.number.abs_diff(round.number) <= NEARBY)
    {
        let mut all = other
            .evaluation
            .iter()
            .flat_map(|evaluation| &evaluation.dimensions);
        if let Some(same) = all.find(|same| same.name == dimension.name) {
            let [filled, track] = bar(score_role(run, same.score), same.score / scale.most(), 10);
            let number = format!("{:>2} ", other.number).muted();
            let score = format!("{:>4}  ", scale.coarse(same.score)).plain();
            let role = if other.number == round.number {
                Role::Text
            } else {
                Role::Muted
            };
            sheet.hanging([number, filled, track, score], [piece(role, &same.reason)]);
        }
    }
    Some(dimension.name.clone())
}

pub fn violation(sheet: &mut Sheet, round: &Round, at: usize) -> Option<String> {
    let broken = round.evaluation.as_ref()?.violations.get(at)?;
    let blocking = match broken.blocking {
        true => "yes: the round cannot pass, whatever its score",
        false => "no",
    };
    field(sheet, "section", broken.section.heading());
    field(sheet, "problem", broken.text.plain());
    field(sheet, "penalty", decimal(broken.penalty).bad());
    field(sheet, "blocking", blocking.plain());
    field(
        sheet,
        "settings",
        format!("[rules.{}] enabled, penalty, blocking", broken.rule).code(),
    );
    Some(format!("Rule {}", broken.rule))
}

fn judge_calls(sheet: &mut Sheet, round: &Round) {
    if let Some(at) = round.steps.iter().position(|step| step.name == "judge") {
        calls_section(sheet, round, at);
    }
}
