//! Finds the scale of a run's scores, and puts each round's score and dimensions on it.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::Value;

use crate::infer::cut::{CutTrace, RoundSpan};
use crate::infer::fields::vocabulary::spelling;
use crate::infer::fields::{FieldPath, RoleFields, affirms_fault};
use crate::infer::values::{self, RawDimension, RawScore};
use crate::run::FieldRole::{Dimensions, Score};
use crate::run::{Dimension, Direction, Evaluation, Mark, Scale, Violation};
use crate::text::format::some_of;
use crate::text::preview;

/// The share of a total by which rounding may part it from the sum of its dimensions.
const TOLERANCE: f64 = 0.006;
/// Fields beside the dimensions, or at the top of the state, that hold their weights.
const WEIGHTS: [&str; 5] = ["weights", "max_scores", "rubric", "权重", "满分"];
/// Fields beside the score that say what it is out of.
const SCALES: [&str; 4] = ["scale", "out_of", "score_scale", "满分"];
/// Fields beside the score that hold what was taken off it.
const PENALTIES: [&str; 6] = [
    "penalty",
    "penalties",
    "deduction",
    "deductions",
    "扣分",
    "惩罚",
];

const GUESSED: &str = "taken to be out of";

/// How the scores of some runs are read, in every round.
#[derive(PartialEq)]
pub struct Scoring {
    pub scale: Option<Scale>,
    pub breakdown: Breakdown,
    /// The source of the score where no field gives it.
    pub stand_in: Option<&'static str>,
    /// The scale and how it is known, in words.
    pub note: String,
    pub warning: Option<String>,
    /// The dimensions that run from 0 to 1 among others that do not.
    fractions: HashSet<String>,
}

/// The meaning of the dimensions' numbers.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Breakdown {
    /// Each dimension is out of its weight, if that is given.
    #[strum(to_string = "points that add up to the total")]
    Points,
    #[strum(to_string = "each out of {0}")]
    OutOf(f64),
}

/// The total, the dimensions and the penalty of each judged round, as they were written.
struct RawScores(Vec<(Option<RawScore>, Vec<RawDimension>, f64)>);

impl RawScores {
    fn totals(&self) -> impl Iterator<Item = RawScore> {
        self.0.iter().filter_map(|(total, ..)| *total)
    }

    fn has_totals(&self) -> bool {
        self.totals().next().is_some()
    }

    fn parts(&self) -> impl Iterator<Item = &RawDimension> {
        self.0.iter().flat_map(|(_, parts, _)| parts)
    }

    fn scale_of_parts(&self) -> Option<f64> {
        usual_scale(self.parts().map(|part| part.score))
    }

    /// Whether the dimensions add up to the total, or each is within its share of 100.
    fn are_points(&self) -> bool {
        let are_small = self.scale_of_parts().is_some_and(|most| most <= 10.0);
        let fits = |part: &RawDimension| {
            part.most().is_some_and(|most| part.score.value() <= most)
                && (part.score.out_of().is_some() || !are_small)
        };
        let rounds = || self.0.iter().filter(|(_, parts, _)| parts.len() > 1);
        let all_add_up = rounds().all(|(total, parts, penalty)| {
            let sum: f64 = parts.iter().map(|part| part.score.value()).sum();
            let is_near = |total: f64| (total - sum).abs() <= TOLERANCE * total.abs().max(sum);
            total.is_some_and(|total| is_near(total.value()) || is_near(total.value() + penalty))
                || (parts.iter().all(fits) && most_points(parts) == Some(100.0))
        });
        all_add_up && rounds().next().is_some()
    }

    /// The scale, and how it is known. `stated` is what the user or the state says that it is.
    fn scale(&self, stated: Option<f64>, are_points: bool) -> (Option<Scale>, String) {
        let has_totals = self.has_totals();
        let is_pass_or_fail = |total| matches!(total, RawScore::Passes(_));
        if has_totals && self.totals().all(is_pass_or_fail) {
            return (Some(Scale::PassFail), "pass or fail".to_owned());
        }
        let of_totals = self.totals().filter_map(RawScore::out_of);
        let of_totals = of_totals.reduce(|a, b| if a == b { a } else { 100.0 });
        let first = self.0.iter().find(|(_, parts, _)| !parts.is_empty());
        let of_parts = first.and_then(|(_, parts, _)| match are_points {
            true => most_points(parts),
            false => parts[0].score.out_of().filter(|_| !has_totals),
        });
        let usual = usual_scale(self.totals()).or(self.scale_of_parts().filter(|_| !has_totals));
        let (most, note) = match (stated.or(of_totals).or(of_parts), usual) {
            (Some(most), _) => (most, "out of"),
            (None, Some(most)) => (most, GUESSED),
            (None, None) => return (None, String::new()),
        };
        (Some(Scale::OutOf(most)), format!("{note} {most}"))
    }

    /// The scale of a measurement, such as a loss or a time, that is out of nothing.
    fn open_scale(&self, fields: &RoleFields) -> Option<Scale> {
        let is_lower = fields.choice(Score)?.direction == Some(Direction::Lower);
        let is_open = (is_lower || !fields.is_rating())
            && self.totals().all(|total| total.out_of().is_none())
            && self.parts().next().is_none();
        let largest = self
            .totals()
            .map(|total| total.value().abs())
            .reduce(f64::max)?;
        (is_open && largest > 0.0).then_some(Scale::Open(largest))
    }

    /// The run's scale where the dimensions fit it and it is the smaller, as 5 is beside 10.
    fn parts_out_of(&self, scale: Option<Scale>) -> f64 {
        let usual = self.scale_of_parts().unwrap_or(100.0);
        let fits =
            |&most: &f64| most < usual && self.parts().all(|part| part.score.value() <= most);
        scale.map(Scale::most).filter(fits).unwrap_or(usual)
    }

    fn fractions(&self) -> HashSet<String> {
        let names = |has: fn(f64) -> bool| -> HashSet<String> {
            let parts = self.parts().filter(|part| has(part.score.value()));
            parts.map(|part| part.name.clone()).collect()
        };
        let larger = names(|value| value > 1.0);
        if larger.is_empty() {
            return HashSet::new();
        }
        &names(|value| value.fract() != 0.0) - &larger
    }
}

impl Scoring {
    pub fn of(cuts: &[CutTrace], fields: &RoleFields) -> Self {
        let mut raw = RawScores(Vec::new());
        for cut in cuts {
            for span in cut.spans.iter().filter(|span| span.is_judged) {
                let penalty = penalties(cut, span).iter().map(|part| part.penalty).sum();
                raw.0
                    .push((raw_total(cut, span), raw_parts(cut, span), penalty));
            }
        }
        let chosen = |role| fields.choice(role)?.scale;
        let are_points = raw.are_points();
        let (scale, note) = raw.scale(chosen(Score).or_else(|| stated_scale(cuts)), are_points);
        let (scale, note) = match raw.open_scale(fields).filter(|_| chosen(Score).is_none()) {
            Some(open) => (Some(open), "a measurement with no scale".to_owned()),
            None => (scale, note),
        };
        let out_of = chosen(Dimensions).unwrap_or_else(|| raw.parts_out_of(scale));
        let has_only_parts = !raw.has_totals() && raw.parts().next().is_some();
        let warning = (has_only_parts && !are_points).then(|| {
            let names = some_of(raw.parts().map(|part| format!("`{}`", part.name)).unique());
            format!(
                "there is no total, so the score is the mean of {names}; --map score=FIELD takes \
                 one instead"
            )
        });
        Self {
            scale,
            breakdown: match are_points {
                true => Breakdown::Points,
                false => Breakdown::OutOf(out_of),
            },
            stand_in: match raw.has_totals() {
                true => Some("the file's name"),
                false => has_only_parts.then_some("the dimensions"),
            },
            note,
            warning,
            fractions: raw.fractions(),
        }
    }

    pub fn is_scale_guessed(&self) -> bool {
        self.note.starts_with(GUESSED)
    }

    /// Absent where nothing in the state scores a round.
    pub fn evaluation(&self, cut: &CutTrace, span: &RoundSpan) -> Option<Evaluation> {
        let is_scored = cut.fields.has(Score) || cut.fields.has(Dimensions) || self.scale.is_some();
        if !span.is_finished || !is_scored {
            return None;
        } else if has_crashed(cut, span) {
            return Some(not_judged("the attempt crashed"));
        } else if !span.is_judged {
            return Some(not_judged("no step of this round wrote a score"));
        }
        let total = raw_total(cut, span).map(|total| self.on_scale(total.value(), total.out_of()));
        let parts = raw_parts(cut, span);
        if total.is_none() && (parts.is_empty() || cut.fields.has(Score)) {
            return Some(match cut.value(Score, span) {
                Some(value) => not_judged(&format!("the score was saved as {}", preview(&value))),
                None => not_judged("the state has no score"),
            });
        }
        // Only a penalty that the score is short by was taken off it.
        let mut violations = penalties(cut, span);
        let sum: f64 = parts.iter().map(|part| part.score.value()).sum();
        let is_short =
            self.breakdown == Breakdown::Points && total.is_some_and(|total| total < sum);
        if !is_short && cut.fields.declared.rubric.penalty.is_none() {
            violations.clear();
        }
        Some(Evaluation {
            violations,
            dimensions: parts.into_iter().map(|part| self.dimension(part)).collect(),
            total,
            ..Evaluation::default()
        })
    }

    fn dimension(&self, part: RawDimension) -> Dimension {
        let (weight, out_of) = match self.breakdown {
            Breakdown::Points => (part.weight.or(part.most()), part.most()),
            Breakdown::OutOf(most) => {
                let is_fraction = self.fractions.contains(&part.name);
                let most = if is_fraction { 1.0 } else { most };
                let stated = part.score.out_of();
                (part.weight.or(stated).or(Some(1.0)), stated.or(Some(most)))
            }
        };
        let value = part.score.value();
        let score = self.on_scale(value, out_of);
        let reason = match out_of {
            Some(most) if score != value => format!("{value} of {most}. {}", part.reason),
            _ => part.reason,
        };
        Dimension {
            name: part.name,
            weight,
            score,
            reason: reason.trim_end().to_owned(),
        }
    }

    fn on_scale(&self, value: f64, out_of: Option<f64>) -> f64 {
        match self.scale.map(Scale::most).zip(out_of) {
            Some((most, out_of)) if most != out_of => value * most / out_of,
            _ => value,
        }
    }
}

pub fn not_judged(why: &str) -> Evaluation {
    Evaluation {
        not_judged: Some(why.to_owned()),
        ..Evaluation::default()
    }
}

/// The score in the state, and else the one in the file's name.
fn raw_total(cut: &CutTrace, span: &RoundSpan) -> Option<RawScore> {
    if has_crashed(cut, span) {
        return None;
    }
    let Some((path, value)) = cut.fields.path(Score).zip(cut.value(Score, span)) else {
        let is_refused = cut.fields.choice(Score).is_some() && !cut.fields.has(Score);
        let in_name = cut.trace.frames[span.close].file.as_ref()?.score?;
        return (!is_refused).then_some(RawScore::Number(in_name, None));
    };
    let is_negated = affirms_fault(path.name());
    match RawScore::of(&value)? {
        RawScore::Passes(needs_more) if is_negated => Some(RawScore::Passes(!needs_more)),
        score => Some(score),
    }
}

fn raw_parts(cut: &CutTrace, span: &RoundSpan) -> Vec<RawDimension> {
    let Some((path, breakdown)) = cut.fields.path(Dimensions).zip(cut.value(Dimensions, span))
    else {
        return Vec::new();
    };
    let weights = (WEIGHTS.into_iter())
        .flat_map(|name| [path.parent().join(name), FieldPath::parse(name)])
        .filter(|weights| weights != path)
        .find_map(|weights| weights.get(&cut.trace.frames[span.close].state));
    let mut parts = values::dimensions(&breakdown, weights.as_deref().unwrap_or(&Value::Null));
    let rubric = &cut.fields.declared.rubric;
    parts.retain(|part| {
        !PENALTIES.contains(&&*spelling(&part.name)) && rubric.penalty.as_ref() != Some(&part.name)
    });
    for part in &mut parts {
        if let Some(declared) = rubric.dimensions.get(&part.name) {
            part.weight = declared.weight.or(part.weight);
            part.score = declared.max.map_or(part.score, |max| {
                RawScore::Number(part.score.value(), Some(max))
            });
        }
    }
    parts
}

/// A crashed attempt has no score, whatever number was logged in its place.
fn has_crashed(cut: &CutTrace, span: &RoundSpan) -> bool {
    cut.mark(span) == Some(Mark::Crashed)
}

/// What a field beside the score, or among its dimensions, takes off it: a number, or named ones.
fn penalties(cut: &CutTrace, span: &RoundSpan) -> Vec<Violation> {
    let Some((score, parts)) = cut.fields.path(Score).zip(cut.fields.path(Dimensions)) else {
        return Vec::new();
    };
    let declared = cut.fields.declared.rubric.penalty.as_deref();
    let names = declared.into_iter().chain(PENALTIES);
    let paths = names.flat_map(|name| [score.parent().join(name), parts.join(name)]);
    let paths = declared.map(FieldPath::parse).into_iter().chain(paths);
    let state = &cut.trace.frames[span.close].state;
    let Some((value, path)) = paths
        .into_iter()
        .find_map(|path| Some((path.get(state)?, path)))
    else {
        return Vec::new();
    };
    let named = match value.is_number() {
        true => Value::from_iter([(path.name(), value.into_owned())]),
        false => value.into_owned(),
    };
    let violation = |part: RawDimension| Violation {
        penalty: part.score.value().abs(),
        rule: part.name,
        section: "the score".to_owned(),
        text: part.reason,
        blocking: false,
    };
    let found = values::dimensions(&named, &Value::Null)
        .into_iter()
        .map(violation);
    found.filter(|violation| violation.penalty > 0.0).collect()
}

fn most_points(parts: &[RawDimension]) -> Option<f64> {
    parts.iter().map(RawDimension::most).sum()
}

fn stated_scale(cuts: &[CutTrace]) -> Option<f64> {
    let cut = cuts.first()?;
    let parent = cut.fields.path(Score)?.parent();
    let state = &cut.trace.frames.last()?.state;
    let stated = |name: &&str| parent.join(name).get(state)?.as_f64();
    SCALES.iter().find_map(stated).filter(|most| *most > 0.0)
}

/// The least of 1, 10 and 100 that holds all the scores.
fn usual_scale(scores: impl Iterator<Item = RawScore>) -> Option<f64> {
    let highest = scores.map(RawScore::value).reduce(f64::max)?;
    let holds = |most: &f64| highest <= *most && (highest > 0.0 || *most == 100.0);
    [1.0, 10.0, 100.0].into_iter().find(holds)
}
