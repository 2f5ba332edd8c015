//! The score of a round, by dimension and penalty.

use super::{Room, View, two_lines};
use crate::render::Role;
use crate::run::FieldRole;
use crate::text::format::decimal;
use crate::text::{self, pad, pad_left};
use crate::tui::screens::{gain, score_role, title};
use crate::tui::target::Item;
use crate::tui::widgets::{Piece, Sheet, bar, piece};

pub(super) fn score(sheet: &mut Sheet, view: View) -> Vec<Piece> {
    if view.lacks(sheet, FieldRole::Score) {
        return title("Score", []);
    }
    let is_judged_yet = |e: &&crate::run::Evaluation| e.score().is_some() || e.not_judged.is_some();
    let Some(evaluation) = view.round.evaluation.as_ref().filter(is_judged_yet) else {
        return view.stand_in(sheet, "Score", score);
    };
    let before = view.previous().and_then(|round| round.evaluation.as_ref());
    let longest = evaluation
        .dimensions
        .iter()
        .map(|dimension| text::width(&dimension.name))
        .max();
    // What a row needs beside its name and its bar: the weight, the score and the change.
    let scale = view.run.scale();
    let digits = if scale.most() > 10.0 { 3 } else { 4 };
    let change_cells = 2 * digits - 2;
    let room = sheet.width.saturating_sub(5 + digits + change_cells);
    let name_cells = longest.unwrap_or(0).min(room.saturating_sub(4));
    let number = |role, value: f64| piece(role, pad_left(&scale.label(value), 5));
    let no_change = || piece(Role::Text, " ".repeat(change_cells));
    let has_weights = evaluation
        .dimensions
        .iter()
        .any(|dimension| dimension.weight != Some(1.0));
    // Weights that add up to 1 read better as percentages.
    let shown_weight = |weight: f64| {
        (weight
            * if evaluation.weights() < 1.01 {
                100.0
            } else {
                1.0
            })
        .round()
    };
    for (at, dimension) in evaluation.dimensions.iter().enumerate() {
        let earlier = before.and_then(|e| e.dimensions.iter().find(|d| d.name == dimension.name));
        let change = gain(
            view.run,
            Some(scale.coarse(dimension.score)),
            // The title has the change of an only dimension.
            earlier
                .filter(|_| evaluation.dimensions.len() > 1)
                .map(|d| scale.coarse(d.score)),
        );
        let [filled, track] = bar(
            score_role(view.run, dimension.score),
            dimension.score
                / dimension
                    .weight
                    .map_or(evaluation.score().unwrap_or(1.0).max(f64::EPSILON), |_| {
                        scale.most()
                    }),
            room - name_cells,
        );
        let left = [
            piece(Role::Text, pad(&dimension.name, name_cells)),
            piece(
                Role::Muted,
                dimension
                    .weight
                    .filter(|_| has_weights)
                    .map_or(" ".repeat(4), |weight| {
                        format!("{:>3} ", shown_weight(weight))
                    }),
            ),
            filled,
            track,
        ];
        let right = [
            piece(
                Role::Text,
                format!("{:>digits$}", scale.label(scale.coarse(dimension.score))),
            ),
            piece(change.role, pad_left(change.text(), change_cells)),
        ];
        sheet.link(view.target(Item::Dimension(at)), |sheet| {
            sheet.spread(left, right)
        });
    }
    if !evaluation.violations.is_empty() || evaluation.not_judged.is_some() {
        sheet.link(view.target(Item::Score), |sheet| {
            match (evaluation.judge_score(), &evaluation.not_judged) {
                (Some(judged), _) => sheet.spread(
                    [piece(Role::Muted, "judge")],
                    [number(Role::Text, judged), no_change()],
                ),
                (None, why) => sheet.hanging(
                    [piece(Role::Bad, "✗ ")],
                    [piece(Role::Text, why.as_deref().unwrap_or_default())],
                ),
            }
        });
    }
    for (at, violation) in evaluation.violations.iter().enumerate() {
        let left = [
            piece(Role::Bad, "✗ "),
            piece(
                Role::Text,
                format!("{}: {}", violation.section, violation.rule),
            ),
        ];
        let right = [piece(Role::Bad, decimal(-violation.penalty)), no_change()];
        sheet.link(view.target(Item::Violation(at)), |sheet| {
            sheet.spread(left, right);
            if view.room == Room::Tall {
                two_lines(
                    sheet,
                    piece(Role::Text, "  "),
                    &piece(Role::Muted, &violation.text),
                );
            }
        });
    }
    let Some(total) = evaluation.score() else {
        return title("Score", [piece(Role::Bad, "not judged")]);
    };
    let (role, blocked) = match evaluation.is_blocked() {
        true => (Role::Bad, "blocked"),
        false => (score_role(view.run, total), ""),
    };
    sheet.link(view.target(Item::Score), |sheet| {
        sheet.spread(
            [piece(Role::Heading, "total")],
            [number(role, total), no_change()],
        )
    });
    view.lacks(sheet, FieldRole::Dimensions);
    if view.room == Room::Tall {
        sheet.blank();
        let weakest = evaluation
            .dimensions
            .iter()
            .min_by(|a, b| a.score.total_cmp(&b.score));
        if let Some(weakest) = weakest.filter(|dimension| !dimension.reason.is_empty()) {
            let label = match evaluation.dimensions.len() {
                1 => piece(Role::Text, ""),
                _ => piece(Role::Text, format!("Lowest is {}. ", weakest.name)),
            };
            sheet.wrapped([label, piece(Role::Muted, &weakest.reason)]);
        }
    }
    title(
        "Score",
        [
            piece(role, scale.label(total)),
            gain(view.run, Some(total), before.and_then(|e| e.score())),
            piece(role, blocked),
        ],
    )
}
