//! Works out which way a score is better: from what the file says, what was kept, or its name.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::measures::implied_direction;
use super::vocabulary::{has_word, is_one_of};
use super::{FieldPath, OUTER, RoleFields, field_paths};
use crate::infer::trace::Trace;
use crate::infer::values::RawScore;
use crate::run::Direction::{self, Higher, Lower};
use crate::run::{ChosenBy, FieldRole, Mark};
use crate::text::pattern;

/// A kept attempt counts for more than a discarded one, which may have failed some other check.
const KEPT_WEIGHT: usize = 3;

/// How a direction is known.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Ground {
    #[strum(to_string = "as mapped")]
    Mapped,
    #[strum(to_string = "as the file says")]
    Stated,
    #[strum(to_string = "as the kept attempts show")]
    Kept,
    #[strum(to_string = "as its best so far shows")]
    Best,
    #[strum(to_string = "by its name")]
    Name,
    #[strum(to_string = "unless you map it with :lower")]
    Assumed,
}

/// The weight of the attempts whose fate each direction explains.
#[derive(Clone, Copy, Debug, Default)]
pub struct Votes {
    higher: usize,
    lower: usize,
}

impl Votes {
    /// Compares each attempt's number at `path` with that of the last attempt that was kept.
    pub fn on(path: &FieldPath, traces: &[Trace], fields: &RoleFields) -> Self {
        let mut votes = Self::default();
        for trace in traces.iter().filter(|_| fields.marks.is_some()) {
            let mut held = None;
            for frame in &trace.frames {
                let score = path
                    .get(&frame.state)
                    .and_then(|value| RawScore::of(&value));
                let (weight, score) = match (fields.mark(frame), score.map(RawScore::value)) {
                    (Some(Mark::Kept), Some(score)) => (KEPT_WEIGHT, score),
                    // A zero stands for "not measured".
                    (Some(Mark::Discarded), Some(score)) if score != 0.0 => (1, score),
                    _ => continue,
                };
                let is_kept = weight == KEPT_WEIGHT;
                match held.filter(|held| *held != score) {
                    Some(held) if (score > held) == is_kept => votes.higher += weight,
                    Some(_) => votes.lower += weight,
                    None => {}
                }
                held = if is_kept { Some(score) } else { held };
            }
        }
        votes
    }

    /// From 0, for numbers that have nothing to do with what was kept, towards 1.
    pub fn agreement(self) -> f64 {
        self.higher.abs_diff(self.lower) as f64 / (self.higher + self.lower + 1) as f64
    }

    /// The direction that has `times` the other's votes.
    pub fn winner(self, times: usize) -> Option<Direction> {
        let wins = |these: usize, those: usize| these >= times * those.max(1);
        (wins(self.higher, self.lower).then_some(Higher))
            .or(wins(self.lower, self.higher).then_some(Lower))
    }
}

impl RoleFields {
    /// Absent where nothing tells, as for a bare `metric`.
    pub fn direction(&self, traces: &[Trace]) -> Option<(Direction, Ground)> {
        let Some((choice, path)) = (self.choice(FieldRole::Score)).zip(self.path(FieldRole::Score))
        else {
            return Some((Higher, Ground::Name));
        };
        let on = |ground| move |direction| (direction, ground);
        let own_name = implied_direction(path.name()).or(self.is_rating().then_some(Higher));
        let named = own_name.or_else(|| implied_direction(&stated_metric(traces)?));
        let is_guess = choice.by == ChosenBy::Name;
        let stated = |read| header(traces, read).filter(|_| is_guess || own_name.is_none());
        // It takes more to overrule a name than to stand in for one.
        let kept = Votes::on(path, traces, self).winner(if named.is_some() { 6 } else { 2 });
        (choice.direction.map(on(Ground::Mapped)))
            .or_else(|| stated(in_setting).map(on(Ground::Stated)))
            .or(kept.map(on(Ground::Kept)))
            .or_else(|| by_best_so_far(path, traces).map(on(Ground::Best)))
            .or(named.map(on(Ground::Name)))
            .or_else(|| stated(|_, value| in_prose(value.as_str()?)).map(on(Ground::Stated)))
            .or((!is_guess).then_some((Higher, Ground::Assumed)))
    }
}

/// The direction in which a field for the best score so far follows the score at `path`.
fn by_best_so_far(path: &FieldPath, traces: &[Trace]) -> Option<Direction> {
    const LOOKED_AT: usize = 50;
    let number = |value: &Value| RawScore::of(value).map(RawScore::value);
    let mut votes = Votes::default();
    let mut seen: Vec<f64> = Vec::new();
    for frame in traces.first()?.frames.iter().take(LOOKED_AT) {
        let Some(score) = path.get(&frame.state).and_then(|value| number(&value)) else {
            continue;
        };
        seen.push(score);
        let names = (frame.state.names()).filter(|name| has_word(name, "best 最佳 最优"));
        for best in names
            .filter_map(|name| number(&frame.state[name]))
            .filter(|best| seen.contains(best))
        {
            // It may have been written before this round's score was counted.
            let earlier = &seen[..seen.len() - 1];
            votes.lower += usize::from(earlier.iter().any(|it| *it > best));
            votes.higher += usize::from(earlier.iter().any(|it| *it < best));
        }
    }
    votes
        .winner(1)
        .filter(|_| votes.higher.min(votes.lower) == 0)
}

/// The name that the file gives to its metric, as in `"metric_name": "val_loss"`.
pub fn stated_metric(traces: &[Trace]) -> Option<String> {
    header(traces, |name, value| {
        let names = "metricname metric primarymetric targetmetric";
        Some(
            value
                .as_str()
                .filter(|_| is_one_of(name, names))?
                .to_owned(),
        )
    })
}

/// The first thing that `read` finds among the fields of the last frame and those around it.
fn header<T>(traces: &[Trace], read: fn(&str, &Value) -> Option<T>) -> Option<T> {
    let state = &traces.first()?.frames.last()?.state;
    let fields = field_paths(state, |_| false).into_iter();
    let mut near = fields.filter(|(path, _)| path.keys().len() == 1 || path.keys()[0] == OUTER);
    near.find_map(|(path, value)| read(path.name(), value))
}

fn in_setting(name: &str, value: &Value) -> Option<Direction> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:(?<lower>low(?:er)?|min(?:imi[sz]e)?|down)|high(?:er)?|max(?:imi[sz]e)?|up)(?:$|[ _-]is)",
        )
    });
    let of_word = |word: &str| Some(WORD.captures(word)?.name("lower").map_or(Higher, |_| Lower));
    match value {
        Value::Bool(holds) if has_word(name, "better minimize maximize minimise maximise") => {
            let is_lower = has_word(name, "lower smaller less minimize minimise");
            Some(if is_lower == *holds { Lower } else { Higher })
        }
        Value::String(word) if has_word(name, "direction goal objective optimize mode") => {
            of_word(word)
        }
        _ => None,
    }
}

/// Absent where the text says both, of two measures.
fn in_prose(text: &str) -> Option<Direction> {
    static SAYINGS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            ("lower|smaller|less", "min", "低小少"),
            ("higher|larger|more", "max", "高大多"),
        ]
        .map(|(way, verb, han)| {
            pattern(&format!(
                r"(?i)(?:{way})[ _=-]+(?:is[ _-])?better|{verb}imi[sz]e|越[{han}]越好"
            ))
        })
    });
    match SAYINGS.each_ref().map(|saying| saying.is_match(text)) {
        [true, false] => Some(Lower),
        [false, true] => Some(Higher),
        _ => None,
    }
}
