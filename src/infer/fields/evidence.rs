//! Finds by their values the fields that their names do not give away.

use itertools::Itertools;
use serde_json::Value;

use super::direction::{Votes, stated_metric};
use super::guess::{Candidates, Samples, varies};
use super::measures::{Measure, implied_direction};
use super::vocabulary::{NameMatch, has_word, is_counter, name_match, spelling};
use super::{FieldPath, OUTER, RoleFields};
use crate::infer::names::round_in;
use crate::infer::trace::{Frame, Trace};
use crate::infer::values::{self, Hint, RawScore};
use crate::run::Direction;
use crate::run::FieldRole::{Gaps, Goal, Report, Round, Run, Score};
use crate::text::{Terms, complaints, is_review};

/// Least [`Votes::agreement`] at which a number is what decided the attempts' fate.
const DECISIVE: f64 = 0.45;
/// By how much a later column must agree better than an earlier one to be preferred.
const CLEAR_LEAD: f64 = 0.25;
/// Least mean length of a text that may be a draft, in bytes.
const DRAFT_BYTES: usize = 100;
/// Least share of terms that two drafts of one text have in common.
const REVISION: f64 = 0.25;
/// How many pairs of texts are compared, and how many bytes of each.
const PAIRS: usize = 12;
const COMPARED_BYTES: usize = 4000;
/// Words in the names of texts that tell of a round, and are not its work.
const COMMENTARY: &str = "prompt description desc reason reasoning rationale hypothesis notes note change \
    changes summary thought thoughts analysis explanation message log error path url section title preface \
    描述 说明 原因";

/// What the values say of the score.
pub enum ScoreField {
    Is(FieldPath),
    /// Nothing chooses between these. It is empty where no number measures a round.
    OneOf(Vec<FieldPath>),
}

impl Candidates<'_> {
    /// The field that says of most rounds whether they were kept.
    pub(super) fn marks(&self) -> Option<(FieldPath, Hint)> {
        let of_field = |(path, samples): (&FieldPath, &Samples)| {
            let mark = |(_, value): &(_, &Value)| values::mark(path.name(), value);
            let is_near = path.keys().len() <= 2 && path.first_key() != Some(OUTER);
            samples
                .iter()
                .take(PAIRS)
                .find_map(mark)
                .filter(|_| is_near)?;
            let hints = samples
                .iter()
                .filter_map(mark)
                .map(|(_, hint)| hint)
                .collect_vec();
            let hint = *hints.iter().max().filter(|hint| **hint > Hint::None)?;
            let is_usual = hints.len() * 2 > samples.len() && !has_word(path.name(), "description");
            is_usual.then(|| (path.clone(), hint, hints.len()))
        };
        let found = self.fields.iter().rev().filter_map(of_field);
        let (path, hint, _) = found.max_by_key(|(_, hint, count)| (*hint, *count))?;
        Some((path, hint))
    }

    /// A field whose texts name one round after another, as `iter0` and `iter1` do.
    pub(super) fn round_labels(&self) -> Option<FieldPath> {
        let counts = |samples: &Samples| {
            let numbers = samples
                .iter()
                .map(|(_, value)| round_in(value.as_str()?).and(values::counter(value)));
            samples.len() == self.frames.len().max(2)
                && numbers.tuple_windows().all(|(a, b)| a.is_some() && a < b)
        };
        let mut fields = self.fields.iter();
        fields.find_map(|(path, samples)| {
            (path.keys().len() == 1 && counts(samples)).then(|| path.clone())
        })
    }

    /// The number that the loop works on, where none is called its score.
    pub(super) fn measure(&self, traces: &[Trace], known: &RoleFields) -> ScoreField {
        let mut numbers = self.numbers(known);
        let stated = stated_metric(traces).map(|name| spelling(&name));
        let is_stated = |path: &FieldPath| Some(spelling(path.name())) == stated;
        let those = |numbers: &[(FieldPath, Measure)], kind| {
            let those = numbers.iter().filter(|(_, measure)| *measure == kind);
            those.map(|(path, _)| path.clone()).collect_vec()
        };
        let named = numbers.iter().find(|(path, _)| is_stated(path));
        let mut primary = those(&numbers, Measure::Primary).into_iter();
        if let Some(path) = primary.next().or(named.map(|(path, _)| path.clone())) {
            return ScoreField::Is(path);
        }

        let own = numbers
            .iter()
            .filter(|(_, measure)| *measure != Measure::Borrowed);
        let agreement = |path| Votes::on(path, traces, known).agreement();
        let agreeing = own.map(|(path, measure)| (path, *measure, agreement(path)));
        let agreeing = agreeing.collect_vec();
        let best = agreeing
            .iter()
            .map(|(.., share)| *share)
            .fold(0.0, f64::max);
        let mut decisive = (agreeing.iter())
            .filter(|(.., share)| *share >= DECISIVE.max(best - CLEAR_LEAD))
            .peekable();
        let mut quality = those(&numbers, Measure::Quality);
        if quality.iter().any(|path| varies(&self.fields[path])) {
            quality.retain(|path| varies(&self.fields[path]));
        }
        let first = decisive.peek().copied();
        let chosen = decisive.find(|(_, measure, _)| *measure == Measure::Quality);
        // A log puts its main measure first, so a later one must have the better claim.
        let chosen = chosen.filter(|later| first.is_none_or(|first| later.2 >= first.2));
        match (chosen.or(first), &quality[..], &agreeing[..]) {
            (Some((path, ..)), ..) => ScoreField::Is((*path).clone()),
            (_, [only], _) => ScoreField::Is(only.clone()),
            (.., [(only, ..)]) if known.marks.is_some() => ScoreField::Is((*only).clone()),
            _ => {
                numbers.sort_by_key(|(_, measure)| *measure);
                ScoreField::OneOf(numbers.into_iter().map(|(path, _)| path).collect())
            }
        }
    }

    /// The fields that hold a number in most rounds, and that do more than count them.
    fn numbers(&self, known: &RoleFields) -> Vec<(FieldPath, Measure)> {
        let of_field = |(path, samples): (&FieldPath, &Samples)| {
            let measure = Measure::of(path.name())?;
            let filled = samples.iter().filter(|(_, value)| !values::is_blank(value));
            let numbers = filled
                .clone()
                .filter_map(|(_, value)| number(value))
                .collect_vec();
            let counts =
                numbers.len() > 2 && numbers.windows(2).all(|pair| pair[1] - pair[0] == 1.0);
            let is_number = numbers.len() * 2 > filled.count()
                && (self.is_events || numbers.len() * 4 > self.frames.len());
            let is_alive = match measure {
                Measure::Primary | Measure::Quality => true,
                _ => !numbers.iter().all_equal() && !counts,
            };
            let is_own = path.first_key() != Some(OUTER) && !is_counter(path.name());
            (is_number && is_alive && is_own && self.is_placed_for(Score, path, known))
                .then(|| (path.clone(), measure))
        };
        self.fields.iter().filter_map(of_field).collect()
    }

    /// The numbers beside the score, if in every round it is their sum or lies among them.
    pub(super) fn parts_of(&self, score: &FieldPath, known: &RoleFields) -> Vec<FieldPath> {
        let at = |path: &FieldPath, frame: &Frame| number(path.get(&frame.state)?.as_ref());
        let totals = self
            .frames
            .iter()
            .filter_map(|frame| Some((*frame, at(score, frame)?)));
        let totals = totals.collect_vec();
        let highest = totals.iter().map(|(_, total)| *total).fold(0.0, f64::max);
        let most = [1.0, 10.0, 100.0].into_iter().find(|most| highest <= *most);
        let is_part = |path: &&FieldPath| {
            let is_in_scale = |(frame, _): &(&Frame, f64)| {
                at(path, frame).is_some_and(|part| part >= 0.0 && Some(part) <= most)
            };
            path.parent() == score.parent()
                && !known.is_taken(path)
                && matches!(
                    Measure::of(path.name()),
                    Some(Measure::Quality | Measure::Unknown)
                )
                && implied_direction(path.name()) != Some(Direction::Lower)
                && totals.iter().all(is_in_scale)
        };
        let parts = self.fields.keys().filter(is_part).cloned().collect_vec();
        let explains = |(frame, total): &(&Frame, f64)| {
            let values = parts
                .iter()
                .filter_map(|path| at(path, frame))
                .collect_vec();
            let sum: f64 = values.iter().sum();
            let is_near = |made: f64| (made - total).abs() <= total * 0.15;
            (sum - total).abs() < 1e-6 || is_near(sum / values.len() as f64)
        };
        let is_breakdown = parts.len() > 1 && totals.len() > 1 && totals.iter().all(explains);
        if is_breakdown { parts } else { Vec::new() }
    }

    /// The longest text that each round revises.
    pub(super) fn revised_text(&self, known: &RoleFields) -> Option<FieldPath> {
        let is_work = |path: &FieldPath| {
            !has_word(path.name(), COMMENTARY)
                && !matches!(
                    name_match(Gaps, path.name()),
                    Some(NameMatch::Usual(_) | NameMatch::Compound)
                )
                && !matches!(name_match(Goal, path.name()), Some(NameMatch::Usual(_)))
        };
        let texts = self.texts(known).filter(|(path, samples, bytes)| {
            *bytes >= DRAFT_BYTES && is_work(path) && is_revised(&successive(samples, known))
        });
        Some(texts.max_by_key(|(.., bytes)| *bytes)?.0.clone())
    }

    /// A text that finds fault with the report, in the report's own terms.
    pub(super) fn text_about(&self, report: &FieldPath, known: &RoleFields) -> Option<FieldPath> {
        let criticises = |(frame, value): &&(&Frame, &Value)| {
            let draft = report
                .get(&frame.state)
                .and_then(|draft| values::report(&draft));
            let (text, draft) = (
                value.as_str().unwrap_or_default(),
                draft.unwrap_or_default(),
            );
            let (terms, of_draft) = (opening_terms(text), opening_terms(&draft));
            (0.1..0.7).contains(&terms.share_in(&of_draft))
                && is_review(text)
                && !complaints(text).is_empty()
        };
        let mut texts = self
            .texts(known)
            .filter(|(path, ..)| !has_word(path.name(), COMMENTARY));
        let found = texts.find(|(_, samples, _)| {
            let first = samples.iter().take(PAIRS);
            let pairs = successive(samples, known);
            pairs.iter().any(|(a, b)| a != b)
                && first.clone().filter(criticises).count() * 2 > first.len()
        });
        Some(found?.0.clone())
    }

    /// The free fields that hold a text which changes, each with its mean length.
    fn texts(&self, known: &RoleFields) -> impl Iterator<Item = (&FieldPath, &Samples<'_>, usize)> {
        self.fields.iter().filter_map(move |(path, samples)| {
            let lengths = samples
                .iter()
                .filter_map(|(_, value)| Some(value.as_str()?.len()));
            let is_text = lengths.clone().count() * 2 > self.frames.len() && varies(samples);
            (is_text && self.is_placed_for(Report, path, known))
                .then(|| (path, samples, lengths.sum::<usize>() / samples.len()))
        })
    }
}

/// The first few pairs of texts that follow one another within a run.
fn successive<'a>(samples: &Samples<'a>, known: &RoleFields) -> Vec<(&'a str, &'a str)> {
    let goes_on = |a: &Frame, b: &Frame| {
        let same = |role| known.get(role, a) == known.get(role, b);
        same(Run) && (!known.has(Round) || known.counter(a) < known.counter(b))
    };
    (samples.iter().tuple_windows())
        .filter(|((a, _), (b, _))| goes_on(a, b))
        .filter_map(|((_, a), (_, b))| a.as_str().zip(b.as_str()))
        .take(PAIRS)
        .collect()
}

/// Whether in most pairs the second text is the first, rewritten.
pub fn is_revised(pairs: &[(&str, &str)]) -> bool {
    let is_alike =
        |(a, b): &&(&str, &str)| opening_terms(a).similarity(&opening_terms(b)) >= REVISION;
    let first = pairs.iter().take(PAIRS);
    pairs.iter().any(|(a, b)| a != b) && first.clone().filter(is_alike).count() * 2 > first.len()
}

fn opening_terms(text: &str) -> Terms {
    Terms::of(&text[..text.floor_char_boundary(COMPARED_BYTES)])
}

fn number(value: &Value) -> Option<f64> {
    match RawScore::of(value).filter(|_| !value.is_array() && !value.is_object())? {
        RawScore::Number(number, _) => Some(number),
        RawScore::Passes(_) => None,
    }
}
