//! Scores on their own scale, and their breakdown on that scale too.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::Value;

use super::Cut;
use crate::infer::fields::{Fields, spelling};
use crate::infer::roles::{self, Mark, Part};
use crate::infer::rounds::Span;
use crate::run::FieldRole::{Dimensions, Score};
use crate::run::{Dimension, Evaluation, Scale};
use crate::text::format::some_of;
use crate::text::preview;

/// How far a total may be from what its parts come to, as a share of the scale, for rounding.
const TOLERANCE: f64 = 0.006;

/// What holds for every round of some runs.
pub struct Scoring {
    pub scale: Option<Scale>,
    pub breakdown: Breakdown,
    /// What gives the score where no field does.
    pub stand_in: &'static str,
    pub note: String,
    pub warning: Option<String>,
    /// The dimensions that run from 0 to 1 among others that do not.
    fractions: HashSet<String>,
}

/// What the numbers of a breakdown are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breakdown {
    /// They add up to the total. Each is out of its weight, if that is given.
    Points,
    OutOf(f64),
}

impl Breakdown {
    pub fn name(self) -> String {
        match self {
            Self::Points => "points that add up to the total".to_owned(),
            Self::OutOf(most) => format!("each out of {most}"),
        }
    }
}

/// The total and the parts of each judged round, as they were written.
struct Written(Vec<(Option<Mark>, Vec<Part>)>);

impl Written {
    fn totals(&self) -> impl Iterator<Item = Mark> + Clone {
        self.0.iter().filter_map(|(total, _)| *total)
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.0.iter().flat_map(|(_, parts)| parts)
    }

    fn scale_of_parts(&self) -> Option<f64> {
        usual_scale(self.parts().map(|part| part.mark.value()))
    }

    /// Whether the parts add up to the total, or each is within its share of 100.
    fn are_points(&self) -> bool {
        let are_small = self.scale_of_parts().is_some_and(|most| most <= 10.0);
        let is_so = |(total, parts): &(Option<Mark>, Vec<Part>)| {
            let sum: f64 = parts.iter().map(|part| part.mark.value()).sum();
            let is_near = |total: f64| (total - sum).abs() <= TOLERANCE * total.abs().max(sum);
            let fits = |part: &Part| {
                most(part).is_some_and(|most| part.mark.value() <= most)
                    && (part.mark.out_of().is_some() || !are_small)
            };
            total.is_some_and(|total| is_near(total.value()))
                || (parts.iter().all(fits) && parts.iter().filter_map(most).sum::<f64>() == 100.0)
        };
        let mut with_parts = self
            .0
            .iter()
            .filter(|(_, parts)| parts.len() > 1)
            .peekable();
        with_parts.peek().is_some() && with_parts.all(is_so)
    }

    /// With how it is known. `stated` is what the user or the state says that it is.
    fn scale(&self, stated: Option<f64>, are_points: bool) -> (Option<Scale>, String) {
        let has_totals = self.totals().next().is_some();
        if has_totals && self.totals().all(|total| matches!(total, Mark::Verdict(_))) {
            return (Some(Scale::PassFail), "pass or fail".to_owned());
        }
        let of_totals = self
            .totals()
            .filter_map(Mark::out_of)
            .reduce(|a, b| if a == b { a } else { 100.0 });
        let first_parts = self
            .0
            .iter()
            .map(|(_, parts)| parts)
            .find(|parts| !parts.is_empty());
        let of_parts = first_parts.and_then(|parts| match are_points {
            true => parts.iter().map(most).sum(),
            false => parts.first()?.mark.out_of().filter(|_| !has_totals),
        });
        let usual = usual_scale(self.totals().map(Mark::value))
            .or(self.scale_of_parts().filter(|_| !has_totals));
        match (stated.or(of_totals).or(of_parts), usual) {
            (Some(most), _) => (Some(Scale::OutOf(most)), format!("out of {most}")),
            (None, Some(most)) => (
                Some(Scale::OutOf(most)),
                format!("taken to be out of {most}"),
            ),
            (None, None) => (None, String::new()),
        }
    }

    /// The run's own scale where the parts fit it and it is the smaller, as 5 is beside 10.
    fn parts_out_of(&self, scale: Option<Scale>) -> f64 {
        let usual = self.scale_of_parts().unwrap_or(100.0);
        let fits =
            |most: &f64| *most < usual && self.parts().all(|part| part.mark.value() <= *most);
        scale.map(Scale::most).filter(fits).unwrap_or(usual)
    }

    fn fractions(&self) -> HashSet<String> {
        let named = |has: fn(f64) -> bool| {
            HashSet::from_iter(
                self.parts()
                    .filter(|part| has(part.mark.value()))
                    .map(|part| part.name.clone()),
            )
        };
        let larger: HashSet<String> = named(|value| value > 1.0);
        if larger.is_empty() {
            larger
        } else {
            &named(|value| value.fract() != 0.0) - &larger
        }
    }
}

impl Scoring {
    pub fn of(cuts: &[Cut], fields: &Fields) -> Self {
        let judged = cuts.iter().flat_map(|cut| {
            cut.spans
                .iter()
                .filter(|span| span.is_judged)
                .map(move |span| (cut, span))
        });
        let written = Written(
            judged
                .map(|(cut, span)| (total(cut, span), parts(cut, span)))
                .collect(),
        );
        let chosen = |role| fields.choice(role).and_then(|choice| choice.scale);
        let are_points = written.are_points();
        let (scale, note) = written.scale(chosen(Score).or_else(|| stated_scale(cuts)), are_points);

        let names =
            IndexSet::<_>::from_iter(written.parts().map(|part| format!("`{}`", part.name)));
        let has_totals = written.totals().next().is_some();
        let warning = (!has_totals && !are_points && !names.is_empty()).then(|| {
            format!(
                "there is no total, so the score is the mean of {}; --map score=FIELD takes one \
                 instead",
                some_of(names.iter())
            )
        });
        Self {
            scale,
            breakdown: match are_points {
                true => Breakdown::Points,
                false => Breakdown::OutOf(
                    chosen(Dimensions).unwrap_or_else(|| written.parts_out_of(scale)),
                ),
            },
            stand_in: match (has_totals, names.is_empty()) {
                (true, _) => "the file's name",
                (false, false) => "the dimensions",
                (false, true) => "",
            },
            note,
            warning,
            fractions: written.fractions(),
        }
    }

    /// Absent where nothing in the state scores a round.
    pub fn evaluation(&self, cut: &Cut, span: &Span) -> Option<Evaluation> {
        let has_field = [Score, Dimensions]
            .iter()
            .any(|role| cut.fields.path(*role).is_some());
        if !span.is_finished || !(has_field || self.scale.is_some()) {
            return None;
        }
        let not_judged = |why: String| Evaluation {
            not_judged: Some(why),
            ..Evaluation::default()
        };
        if !span.is_judged {
            return Some(not_judged("no step of this round wrote a score".to_owned()));
        }
        let total = total(cut, span).map(|mark| self.on_scale(mark.value(), mark.out_of()));
        let written = cut.value(Score, span);
        let parts = parts(cut, span);
        if total.is_none() && (parts.is_empty() || cut.fields.path(Score).is_some()) {
            return Some(not_judged(match written {
                Some(value) => format!("the score was saved as {}", preview(&value)),
                None => "the state has no score".to_owned(),
            }));
        }
        let dimensions = parts.into_iter().map(|part| self.dimension(part)).collect();
        Some(Evaluation {
            dimensions,
            total,
            ..Evaluation::default()
        })
    }

    fn dimension(&self, part: Part) -> Dimension {
        let value = part.mark.value();
        let (weight, out_of) = match self.breakdown {
            Breakdown::Points => (most(&part), most(&part)),
            Breakdown::OutOf(most) => {
                let own = self.fractions.contains(&part.name).then_some(1.0);
                let points = part.mark.out_of();
                (
                    part.weight.or(points).or(Some(1.0)),
                    points.or(own).or(Some(most)),
                )
            }
        };
        let score = self.on_scale(value, out_of);
        let as_written = out_of
            .filter(|_| score != value)
            .map(|most| format!("{value} of {most}. "));
        let reason = (as_written.unwrap_or_default() + &part.reason)
            .trim_end()
            .to_owned();
        Dimension {
            name: part.name,
            weight,
            score,
            reason,
        }
    }

    fn on_scale(&self, value: f64, out_of: Option<f64>) -> f64 {
        match self.scale.map(Scale::most).zip(out_of) {
            Some((most, own)) if most != own => value * most / own,
            _ => value,
        }
    }
}

/// The state's, and else the one in the file's name.
fn total(cut: &Cut, span: &Span) -> Option<Mark> {
    let named = || cut.trace.frames[span.close].file.as_ref()?.score;
    let Some(path) = cut.fields.path(Score) else {
        let is_refused = cut.fields.choice(Score).is_some();
        return named()
            .filter(|_| !is_refused)
            .map(|score| Mark::Number(score, None));
    };
    match cut.value(Score, span).map(|value| Mark::of(&value)) {
        Some(Some(Mark::Verdict(is))) if spelling(path.name()).starts_with("needs") => {
            Some(Mark::Verdict(!is))
        }
        Some(mark) => mark,
        None => named().map(|score| Mark::Number(score, None)),
    }
}

fn parts(cut: &Cut, span: &Span) -> Vec<Part> {
    let Some((path, breakdown)) = cut.fields.path(Dimensions).zip(cut.value(Dimensions, span))
    else {
        return Vec::new();
    };
    let state = &cut.trace.frames[span.close].state;
    let beside = ["weights", "max_scores", "rubric", "权重", "满分"]
        .into_iter()
        .flat_map(|name| {
            [
                path.parent().join(name),
                crate::infer::fields::FieldPath::parse(name),
            ]
        });
    let weights = beside
        .filter(|own| own != path)
        .find_map(|own| own.get(state));
    roles::parts(&breakdown, weights.as_deref().unwrap_or(&Value::Null))
}

fn most(part: &Part) -> Option<f64> {
    part.mark.out_of().or(part.weight)
}

/// Such as `out_of` beside the score.
fn stated_scale(cuts: &[Cut]) -> Option<f64> {
    let cut = cuts.first()?;
    let (parent, state) = (
        cut.fields.path(Score)?.parent(),
        &cut.trace.frames.last()?.state,
    );
    let stated = |name| parent.join(name).get(state)?.as_f64();
    ["scale", "out_of", "score_scale", "满分"]
        .into_iter()
        .find_map(stated)
        .filter(|most| *most > 0.0)
}

/// The least of 1, 10 and 100 that holds them all.
fn usual_scale(values: impl Iterator<Item = f64>) -> Option<f64> {
    let highest = values.reduce(f64::max)?;
    [1.0, 10.0, 100.0]
        .into_iter()
        .find(|most| highest <= *most && (highest > 0.0 || *most == 100.0))
}
