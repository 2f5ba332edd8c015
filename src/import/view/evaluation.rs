//! Scores on their own scale, and their breakdown on that scale too.

use serde_json::Value;

use super::Cut;
use crate::import::mapping::{Fields, spelling};
use crate::import::roles::{self, Mark, Part};
use crate::import::rounds::Span;
use crate::run::FieldRole::{Dimensions, Score};
use crate::run::{Dimension, Evaluation, Scale};
use crate::text::preview;

/// How far a total may be from what its parts come to, as a share of the scale, for rounding.
const TOLERANCE: f64 = 0.006;

/// What holds for every round of some runs.
pub struct Scoring {
    pub scale: Option<Scale>,
    pub reading: Reading,
    /// What gives the score where no field does.
    pub stand_in: &'static str,
    pub note: String,
    pub warning: Option<String>,
    /// The dimensions that run from 0 to 1 among others that do not.
    fractions: Vec<String>,
}

/// What the numbers of a breakdown are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    /// They add up to the total. Each is out of its weight, if that is given.
    Points,
    OutOf(f64),
}

impl Reading {
    pub fn name(self) -> String {
        match self {
            Self::Points => "points that add up to the total".to_owned(),
            Self::OutOf(most) => format!("each out of {most}"),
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
        let rounds = Vec::from_iter(judged.map(|(cut, span)| (total(cut, span), parts(cut, span))));
        let totals = Vec::from_iter(rounds.iter().filter_map(|(total, _)| *total));
        let all_parts = || rounds.iter().flat_map(|(_, parts)| parts);
        let of_parts = usual_scale(all_parts().map(|part| part.mark.value())).unwrap_or(100.0);

        let is_points = |(total, parts): &(Option<Mark>, Vec<Part>)| {
            let sum: f64 = parts.iter().map(|part| part.mark.value()).sum();
            let is_within = |part: &Part| most(part).is_some_and(|most| part.mark.value() <= most);
            let weights: f64 = parts.iter().filter_map(most).sum();
            let adds_up = total.is_some_and(|total| {
                (total.value() - sum).abs() <= TOLERANCE * total.value().abs().max(sum)
            });
            adds_up
                || (parts.iter().all(is_within)
                    && weights == 100.0
                    && (of_parts > 10.0 || parts.iter().all(|part| part.mark.out_of().is_some())))
        };
        let mut with_parts = rounds
            .iter()
            .filter(|(_, parts)| parts.len() > 1)
            .peekable();
        let is_points = with_parts.peek().is_some() && with_parts.all(is_points);
        let whole = rounds
            .iter()
            .find(|(_, parts)| !parts.is_empty())
            .and_then(|(_, parts)| match is_points {
                true => parts.iter().map(most).sum(),
                false => parts.first()?.mark.out_of().filter(|_| totals.is_empty()),
            });

        let said = fields
            .choice(Score)
            .and_then(|choice| choice.scale)
            .or_else(|| stated_scale(cuts));
        let written = totals
            .iter()
            .filter_map(|total| total.out_of())
            .reduce(|a, b| if a == b { a } else { 100.0 });
        let seen = match totals.is_empty() {
            true => all_parts().next().map(|_| of_parts),
            false => usual_scale(totals.iter().map(|total| total.value())),
        };
        let (scale, note) = match said.or(written).or(whole) {
            _ if !totals.is_empty()
                && totals.iter().all(|total| matches!(total, Mark::Verdict(_))) =>
            {
                (Some(Scale::PassFail), "pass or fail".to_owned())
            }
            Some(most) => (Some(Scale::OutOf(most)), format!("out of {most}")),
            None => (
                seen.map(Scale::OutOf),
                seen.map_or(String::new(), |most| format!("taken to be out of {most}")),
            ),
        };

        let is_fraction = |name: &&String| {
            let own = || {
                all_parts()
                    .filter(|part| part.name == **name)
                    .map(|part| part.mark.value())
            };
            of_parts > 1.0
                && own().all(|value| value <= 1.0)
                && own().any(|value| value.fract() != 0.0)
        };
        let names = indexmap::IndexSet::<_>::from_iter(all_parts().map(|part| &part.name));
        let is_derived = totals.is_empty() && !names.is_empty();
        let mean = (is_derived && !is_points).then(|| {
            format!(
                "there is no total, so the score is the mean of {}; --map score=FIELD takes one instead",
                Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(" and ")
            )
        });
        // Parts that would fit a smaller scale than the total's are still likelier to share it.
        let shared = scale.map(Scale::most).filter(|most| {
            said.or(written).is_some()
                && *most < of_parts
                && all_parts().all(|part| part.mark.value() <= *most)
        });
        let told = fields.choice(Dimensions).and_then(|choice| choice.scale);
        Self {
            scale,
            reading: if is_points {
                Reading::Points
            } else {
                Reading::OutOf(told.or(shared).unwrap_or(of_parts))
            },
            stand_in: match (is_derived, totals.is_empty()) {
                (true, _) => "the dimensions",
                (false, false) => "the file's name",
                (false, true) => "",
            },
            note,
            warning: mean,
            fractions: names.iter().copied().filter(is_fraction).cloned().collect(),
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
        let (weight, out_of) = match self.reading {
            Reading::Points => (most(&part), most(&part)),
            Reading::OutOf(most) => {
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
                crate::import::mapping::FieldPath::parse(name),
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

/// Such as `max_score` beside the score.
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
