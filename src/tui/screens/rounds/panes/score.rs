//! The score of a round, by dimension and penalty.

use super::{Room, View, two_lines};
use crate::render::marks::{bar, gain, score_role};
use crate::render::{Role, Sheet, Styled, piece};
use crate::run::{Dimension, Evaluation, FieldRole, Run};
use crate::text::format::decimal;
use crate::text::{self, pad, pad_left};
use crate::tui::pages::Item;
use crate::tui::widgets::{Title, title};

pub(super) fn write(sheet: &mut Sheet, view: View) -> Title {
    if view.lacks(sheet, FieldRole::Score) {
        return title("Score", []);
    }
    let evaluation = match &view.round.evaluation {
        Some(ended) if ended.score().is_some() || ended.not_judged.is_some() => ended,
        _ => return view.stand_in(sheet, "Score", write),
    };
    let scale = view.run.scale();
    let no_change = || " ".repeat(column_cells(view).1).plain();
    let figure = |role, value| [piece(role, scale.label(value)), no_change()];
    dimensions(sheet, view, evaluation);
    if !evaluation.violations.is_empty() || evaluation.not_judged.is_some() {
        let why = evaluation.not_judged.as_deref().unwrap_or_default();
        sheet.link(view.link(Item::Score), |sheet| {
            match evaluation.judge_score() {
                Some(judged) => sheet.spread(["judge".muted()], figure(Role::Text, judged)),
                None => sheet.item("✗ ".bad(), why.plain()),
            }
        });
    }
    for (at, broken) in evaluation.violations.iter().enumerate() {
        let name = format!("{}: {}", broken.section, broken.rule);
        sheet.link(view.link(Item::Violation(at)), |sheet| {
            sheet.spread(
                ["✗ ".bad(), name.plain()],
                [decimal(-broken.penalty).bad(), no_change()],
            );
            if view.room == Room::Tall {
                two_lines(sheet, "  ".plain(), &broken.text.muted());
            }
        });
    }
    let Some(total) = evaluation.score() else {
        return title("Score", ["not judged".bad()]);
    };
    let is_blocked = evaluation.is_blocked();
    let role = if is_blocked {
        Role::Bad
    } else {
        score_role(view.run, total)
    };
    let row = |sheet: &mut Sheet| sheet.spread(["total".heading()], figure(role, total));
    sheet.link(view.link(Item::Score), row);
    if view.room == Room::Tall {
        sheet.blank();
        let all = &evaluation.dimensions;
        let merit = |dimension: &Dimension| view.run.direction.merit(dimension.score);
        let weakest = all.iter().min_by(|a, b| merit(a).total_cmp(&merit(b)));
        if let Some(weakest) = weakest.filter(|weakest| !weakest.reason.is_empty()) {
            let name = format!("Weakest is {}. ", weakest.name).plain();
            sheet.wrapped([name.only_if(all.len() > 1), weakest.reason.muted()]);
        }
    }
    let change = gain(
        view.run,
        Some(total),
        view.previous().and_then(|round| round.score()),
    );
    let blocked = "blocked".bad().only_if(is_blocked);
    title("Score", [piece(role, scale.label(total)), change, blocked])
}

/// The widths of a dimension's score and of its change.
fn column_cells(view: View) -> (usize, usize) {
    if view.run.scale().most() > 10.0 {
        (3, 4)
    } else {
        (4, 6)
    }
}

/// Writes a row for each dimension: its name, weight, bar, score and change.
fn dimensions(sheet: &mut Sheet, view: View, evaluation: &Evaluation) {
    let (all, scale) = (&evaluation.dimensions, view.run.scale());
    let (score_cells, change_cells) = column_cells(view);
    let room = sheet.width.saturating_sub(5 + score_cells + change_cells);
    let longest = all
        .iter()
        .map(|dimension| text::width(&dimension.name))
        .max();
    let name_cells = longest.unwrap_or(0).min(room.saturating_sub(4));
    let has_weights = all.iter().any(|dimension| dimension.weight != Some(1.0));
    // Weights that add up to 1 read better as percentages.
    let factor = if evaluation.weights() < 1.01 {
        100.0
    } else {
        1.0
    };
    // The title has the change of an only dimension.
    let before = view.previous().filter(|_| all.len() > 1);
    let before = before.and_then(|round| round.evaluation.as_ref());
    for (at, dimension) in all.iter().enumerate() {
        let mut earlier = before.iter().flat_map(|before| &before.dimensions);
        let earlier = earlier.find(|earlier| earlier.name == dimension.name);
        let score = scale.coarse(dimension.score);
        let change = gain(
            view.run,
            Some(score),
            earlier.map(|earlier| scale.coarse(earlier.score)),
        );
        let most = match dimension.weight {
            Some(_) => scale.most(),
            None => most_points(view.run, &dimension.name, all.len()),
        };
        let role = score_role(view.run, dimension.score / most * scale.most());
        let [filled, track] = bar(role, dimension.score / most, room - name_cells);
        let weight = dimension.weight.filter(|_| has_weights);
        let weight = weight.map_or(String::new(), |weight| {
            (weight * factor).round().to_string()
        });
        let name = pad(&dimension.name, name_cells).plain();
        let left = [name, format!("{weight:>3} ").muted(), filled, track];
        let right = [
            format!("{:>score_cells$}", scale.label(score)).plain(),
            piece(change.role, pad_left(change.text(), change_cells)),
        ];
        sheet.link(view.link(Item::Dimension(at)), |sheet| {
            sheet.spread(left, right)
        });
    }
}

/// What a dimension is out of, where the loop does not say: an equal part of the scale among
/// `count`, or more if it has ever scored more.
fn most_points(run: &Run, name: &str, count: usize) -> f64 {
    let evaluations = run.rounds.iter().flat_map(|round| &round.evaluation);
    let own = evaluations
        .flat_map(|it| &it.dimensions)
        .filter(|it| it.name == name);
    own.map(|it| it.score)
        .fold(run.scale().most() / count as f64, f64::max)
}
