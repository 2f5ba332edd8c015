//! The pages of a score, of one dimension and of one violation.

use super::call::call_lines;
use super::{field, heading, plain};
use crate::render::Role;
use crate::run::{Round, Run};
use crate::text::format::{decimal, rounded};
use crate::tui::screens::score_role;
use crate::tui::widgets::{Sheet, bar, piece};

/// Rounds on each side of the open one in the history of a dimension.
const NEARBY: u32 = 10;

pub fn score(sheet: &mut Sheet, run: &Run, round: &Round) -> Option<String> {
    let (evaluation, scale) = (round.evaluation.as_ref()?, run.scale());
    for dimension in &evaluation.dimensions {
        let sum = dimension.weight.map_or(String::new(), |weight| {
            format!(
                "{} × {weight}/{} = ",
                scale.label(dimension.score),
                evaluation.weights()
            )
        });
        let points = format!(
            "{:>5}",
            rounded(evaluation.points(dimension), scale.places())
        );
        sheet.spread(
            [piece(Role::Heading, &dimension.name)],
            [piece(Role::Muted, sum), plain(points)],
        );
        sheet.hanging([plain("  ")], [plain(&dimension.reason)]);
    }
    for violation in &evaluation.violations {
        let name = format!("✗ {} in {}", violation.rule, violation.section);
        sheet.spread(
            [piece(Role::Bad, name)],
            [piece(Role::Bad, decimal(-violation.penalty))],
        );
        sheet.hanging([plain("  ")], [plain(&violation.text)]);
    }
    if let Some((label, rest)) = evaluation.remainder() {
        let rest = rounded(rest, scale.places()).to_string();
        sheet.spread([piece(Role::Muted, label)], [plain(rest)]);
    }
    sheet.blank();
    match evaluation.score() {
        Some(total) => sheet.spread(
            [piece(Role::Heading, "total")],
            [piece(Role::Heading, scale.label(total))],
        ),
        None => field(
            sheet,
            "not judged",
            piece(
                Role::Bad,
                evaluation.not_judged.as_deref().unwrap_or("not yet"),
            ),
        ),
    }
    field(
        sheet,
        "decision",
        plain(
            round
                .decision
                .as_ref()
                .map_or("", |decision| &decision.text),
        ),
    );
    judge_calls(sheet, round);
    Some("Score".to_owned())
}

pub fn dimension(sheet: &mut Sheet, run: &Run, round: &Round, at: usize) -> Option<String> {
    let dimension = round.evaluation.as_ref()?.dimensions.get(at)?;
    field(
        sheet,
        "score",
        piece(
            score_role(run, dimension.score),
            run.scale().label(dimension.score),
        ),
    );
    field(
        sheet,
        "weight",
        plain(
            dimension
                .weight
                .map(|weight| weight.to_string())
                .unwrap_or_default(),
        ),
    );
    field(sheet, "reason", plain(&dimension.reason));
    judge_calls(sheet, round);
    heading(sheet, "Round by round");
    for other in run
        .rounds
        .iter()
        .filter(|other| other.number.abs_diff(round.number) <= NEARBY)
    {
        let mut dimensions = other
            .evaluation
            .iter()
            .flat_map(|evaluation| &evaluation.dimensions);
        if let Some(same) = dimensions.find(|other| other.name == dimension.name) {
            let [filled, track] = bar(
                score_role(run, same.score),
                same.score / run.scale().most(),
                10,
            );
            let marker = [
                piece(Role::Muted, format!("{:>2} ", other.number)),
                filled,
                track,
                plain(format!("{:>4}  ", run.scale().coarse(same.score))),
            ];
            sheet.hanging(
                marker,
                [piece(
                    if other.number == round.number {
                        Role::Text
                    } else {
                        Role::Muted
                    },
                    &same.reason,
                )],
            );
        }
    }
    Some(dimension.name.clone())
}

pub fn violation(sheet: &mut Sheet, round: &Round, at: usize) -> Option<String> {
    let violation = round.evaluation.as_ref()?.violations.get(at)?;
    field(sheet, "section", piece(Role::Heading, &violation.section));
    field(sheet, "problem", plain(&violation.text));
    field(
        sheet,
        "penalty",
        piece(Role::Bad, decimal(violation.penalty)),
    );
    let blocking = if violation.blocking {
        "yes: the round cannot pass, whatever its score"
    } else {
        "no"
    };
    field(sheet, "blocking", plain(blocking));
    field(
        sheet,
        "settings",
        piece(
            Role::Code,
            format!("[rules.{}] enabled, penalty, blocking", violation.rule),
        ),
    );
    Some(format!("Rule {}", violation.rule))
}

fn judge_calls(sheet: &mut Sheet, round: &Round) {
    if let Some(at) = round.steps.iter().position(|step| step.name == "judge") {
        call_lines(sheet, round, at);
    }
}
