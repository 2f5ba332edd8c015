//! Guesses the field of each role, by its name and by the shape of its values.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;

use super::evidence::ScoreField;
use super::path::sampled_paths;
use super::vocabulary::{self, NameMatch, is_list_of_verdicts, is_total, name_match, spelling};
use super::{FieldPath, Mapping, OUTER, RoleFields, field_paths, implied_direction};
use crate::infer::trace::{Frame, Trace};
use crate::infer::values::{self, Hint, RawScore};
use crate::run::FieldRole::{
    self, Dimensions, Docs, Gaps, Goal, Queries, Report, Round, Run, Score, Tokens,
};

/// The guess for each role may depend on those before it.
const GUESSING_ORDER: [FieldRole; 10] = [
    Round, Run, Goal, Dimensions, Score, Report, Gaps, Docs, Queries, Tokens,
];

impl RoleFields {
    /// Takes what `mapping` says, and guesses the rest.
    pub fn of(traces: &[Trace], mapping: &Mapping) -> Self {
        let candidates = Candidates::of(traces);
        let mut fields = Self {
            declared: mapping.declared.clone(),
            ..Self::default()
        };
        for (role, mut choice) in mapping.roles.clone() {
            let located = choice.paths.iter().map(|path| candidates.locate(path));
            match located.collect() {
                Some(paths) => choice.paths = paths,
                None => fields.unfound.push(role),
            }
            fields.chosen.insert(role, choice);
        }
        fields.marks = candidates.marks();
        for role in GUESSING_ORDER {
            if fields.choice(role).is_none() {
                let named = candidates.best(role, &fields);
                let found = match role {
                    Round => named.or_else(|| candidates.round_labels()),
                    Score => fields.guess_score(named, &candidates, traces),
                    Report => named.or_else(|| candidates.revised_text(&fields)),
                    Gaps => named.or_else(|| candidates.text_about(fields.path(Report)?, &fields)),
                    _ => named,
                };
                fields.set_guess(role, found);
            }
        }
        let mut possible = std::mem::take(&mut fields.possible_scores);
        possible.retain(|path| !fields.is_taken(path));
        match &possible[..] {
            // With nothing else in its rounds, that is what the loop works on.
            [only]
                if implied_direction(only.name()).is_some()
                    && fields.has(Round)
                    && !fields.has(Report)
                    && !fields.has(Gaps) =>
            {
                fields.set_guess(Score, possible);
            }
            _ => fields.possible_scores = possible,
        }
        // The verdict that is the score cannot also say what was done about that score.
        let is_scored = fields.has(Score) || !fields.possible_scores.is_empty();
        let marks = fields.marks.take();
        fields.marks = marks
            .filter(|(path, hint)| !fields.is_taken(path) && (is_scored || *hint == Hint::Sure));
        if fields.choice(Dimensions).is_none() {
            let mut parts = candidates.partial_scores();
            let is_no_total = |score: &FieldPath| parts.contains(score) || !is_total(score.name());
            let is_guess = !mapping.roles.contains_key(&Score);
            let score = fields.path(Score).cloned();
            if fields.marks.is_some() || !fields.is_rating() || parts.is_empty() {
                parts = score.map_or_else(Vec::new, |score| candidates.parts_of(&score, &fields));
            } else if is_guess && score.as_ref().is_some_and(is_no_total) {
                fields.chosen.remove(&Score);
                // Scores on two sets of data are no parts of one score.
                if parts
                    .iter()
                    .any(|part| vocabulary::has_word(part.name(), "train val dev test"))
                {
                    fields.possible_scores = std::mem::take(&mut parts);
                }
            }
            fields.set_guess(Dimensions, parts);
        }
        // In a conversation, what follows the model's draft is the feedback on it.
        if fields.choice(Gaps).is_none()
            && let Some(last) = candidates.frames.last()
            && let Some(messages) = fields.get(Report, last)
            && !values::feedback(values::items(&messages)).is_empty()
        {
            fields.set_guess(Gaps, fields.path(Report).cloned());
        }
        fields
    }

    /// A number that is called the score stands. Any other must hold up against the values.
    fn guess_score(
        &mut self,
        named: Option<FieldPath>,
        candidates: &Candidates,
        traces: &[Trace],
    ) -> Option<FieldPath> {
        let stands = |path: &FieldPath| {
            let mut samples = candidates.fields[path].iter();
            let is_number = |value| matches!(RawScore::of(value), Some(RawScore::Number(..)));
            path.first_key() != Some(OUTER)
                && match name_match(Score, path.name()) {
                    Some(NameMatch::Usual(_)) => true,
                    Some(NameMatch::Compound) => self.marks.is_none(),
                    _ => {
                        let is_live = is_total(path.name()) || self.marks.is_none();
                        is_live && samples.any(|(_, value)| is_number(value))
                    }
                }
        };
        if named.as_ref().is_some_and(stands) || (named.is_none() && self.has(Dimensions)) {
            return named;
        }
        match candidates.measure(traces, self) {
            ScoreField::Is(path) => Some(path),
            ScoreField::OneOf(paths) => {
                let is_mark =
                    |path: &FieldPath| self.marks.as_ref().is_some_and(|(marks, _)| marks == path);
                let is_beside = |path: &FieldPath| is_mark(path) || path.first_key() == Some(OUTER);
                let tells = |path: &FieldPath| {
                    !is_beside(path)
                        && (candidates.frames.len() < 3 || varies(&candidates.fields[path]))
                };
                let named = named.filter(|path| paths.is_empty() || tells(path));
                self.possible_scores = if named.is_none() { paths } else { Vec::new() };
                named
            }
        }
    }

    fn set_guess(&mut self, role: FieldRole, paths: impl IntoIterator<Item = FieldPath>) {
        for path in paths {
            self.chosen.entry(role).or_default().paths.push(path);
        }
    }

    pub(super) fn is_taken(&self, path: &FieldPath) -> bool {
        let mut choices = self.chosen.values();
        choices.any(|choice| choice.paths.contains(path))
    }
}

/// The values that one field has had, each with its frame.
pub(super) type Samples<'a> = Vec<(&'a Frame, &'a Value)>;

/// How well a field fits a role. The least is taken, so each of these outweighs those after it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// The field never holds anything, or is a counter that never moves.
    is_idle: bool,
    /// The number of rounds of an event log that have the field.
    reach: Reverse<usize>,
    is_outer: bool,
    is_loose: bool,
    /// The field is a counter that stands still in many rows, where another may count each.
    is_coarse: bool,
    depth: usize,
    name: NameMatch,
}

/// Every field that some state has.
pub(super) struct Candidates<'a> {
    pub frames: Vec<&'a Frame>,
    pub is_events: bool,
    pub fields: IndexMap<FieldPath, Samples<'a>>,
}

impl<'a> Candidates<'a> {
    fn of(traces: &'a [Trace]) -> Self {
        let frames = traces.iter().flat_map(|trace| &trace.frames).collect_vec();
        let mut fields: IndexMap<_, Samples> = IndexMap::new();
        for (at, &frame) in frames.iter().enumerate() {
            let in_replies = field_paths(&frame.replies, |_| false);
            let in_state = match at + 1 == frames.len() {
                true => field_paths(&frame.state, is_list_of_verdicts),
                false => sampled_paths(&frame.state, is_list_of_verdicts),
            };
            for (path, value) in in_state.into_iter().chain(in_replies) {
                fields.entry(path).or_default().push((frame, value));
            }
        }
        Self {
            frames,
            is_events: traces.iter().any(|trace| trace.is_events),
            fields,
        }
    }

    /// Finds the field that the user means, who names it as it is in the file.
    fn locate(&self, path: &FieldPath) -> Option<FieldPath> {
        path.tails().chain([path.below(OUTER)]).find(|path| {
            let mut frames = self.frames.iter();
            frames.any(|frame| path.get_in_frame(frame).is_some())
        })
    }

    fn best(&self, role: FieldRole, known: &RoleFields) -> Option<FieldPath> {
        let paths = self.fields.keys();
        let fits = paths.filter_map(|path| Some((self.fit(role, path, known)?, path)));
        Some(fits.min_by_key(|(fit, _)| *fit)?.1.clone())
    }

    /// Absent where the field cannot play the role at all.
    fn fit(&self, role: FieldRole, path: &FieldPath, known: &RoleFields) -> Option<Fit> {
        let name = name_match(role, path.name())?;
        let is_loose = matches!(name, NameMatch::Loose(_));
        let mut filled = self.fields.get(path)?.clone();
        filled.retain(|(_, value)| !values::is_blank(value));
        let is_possible = self.is_placed_for(role, path, known)
            && !(is_loose && filled.is_empty())
            && !(role == Round && is_loose && names_runs(path.name(), &filled))
            && behaves_as(role, is_loose, &filled, known);
        // In a log, some events only mention what others are about.
        let rounds = filled.iter().map(|(frame, _)| known.counter(frame));
        let reach = if self.is_events { distinct(rounds) } else { 0 };
        let is_passing_remark = role == Score && is_loose && reach == 1;
        (is_possible && !is_passing_remark).then(|| Fit {
            is_idle: filled.is_empty() || (role == Round && !varies(&filled)),
            reach: Reverse(reach),
            is_outer: path.first_key() == Some(OUTER),
            is_loose,
            is_coarse: role == Round
                && 3 * filled.iter().map(|(_, value)| value).dedup().count() < 2 * filled.len(),
            depth: path.keys().len(),
            name,
        })
    }

    /// Whether `path` is free, and not inside something that has such fields for other reasons.
    pub fn is_placed_for(&self, role: FieldRole, path: &FieldPath, known: &RoleFields) -> bool {
        let Some((frame, _)) = self.fields.get(path).and_then(|samples| samples.first()) else {
            return false;
        };
        let parent = path.parent();
        let is_top_level = parent.keys().is_empty();
        let is_around = |outer: &FieldPath| parent.keys().starts_with(outer.keys());
        let is_in = |role| known.paths(role).iter().any(is_around);
        let is_unrelated = |key: &String| vocabulary::is_settings_or_docs(key);
        let container = (!is_top_level).then(|| parent.get(&frame.state)).flatten();
        let is_in_doc = container.as_deref().is_some_and(values::is_doc);
        let is_reply = || path.get(&frame.state).is_none() && path.get(&frame.replies).is_some();
        match role {
            // A judge's reply may have a breakdown, but it is the state that says what came of it.
            _ if role != Dimensions && is_reply() => false,
            Goal => !is_in_doc,
            // Around the rounds, these are totals.
            Round | Tokens if path.first_key() == Some(OUTER) => false,
            Run => is_top_level && !known.is_taken(path),
            _ if is_in_doc || parent.keys().iter().any(is_unrelated) => false,
            Score if is_in(Dimensions) => known.is_taken(&parent) && is_total(path.name()),
            // The messages give both the report and the tokens.
            Tokens => true,
            Report if known.paths(Gaps).contains(path) => spelling(path.name()) == "messages",
            _ => !known.is_taken(path) && !is_in(Report),
        }
    }

    /// Finds two or more scores side by side, such as `critic_score` and `fact_score`.
    fn partial_scores(&self) -> Vec<FieldPath> {
        let mut parts: Vec<FieldPath> = Vec::new();
        for (path, samples) in &self.fields {
            if vocabulary::is_partial_score(path.name())
                && self.is_placed_for(Score, path, &RoleFields::default())
                && samples.iter().any(|(_, value)| is_score(value))
                && (parts.is_empty() || parts[0].parent() == path.parent())
            {
                parts.push(path.clone());
            }
        }
        if parts.len() > 1 { parts } else { Vec::new() }
    }
}

/// Whether the values that are not blank have a shape that `role` can read.
fn behaves_as(role: FieldRole, is_loose: bool, filled: &Samples, known: &RoleFields) -> bool {
    let all = |fits: fn(&Value) -> bool| filled.iter().all(|(_, value)| fits(value));
    let any = |fits: fn(&Value) -> bool| filled.iter().any(|(_, value)| fits(value));
    match role {
        Run => tells_runs_apart(is_loose, filled, known),
        Round => all(|value| !value.is_array() && values::counter(value).is_some()),
        Goal => all(Value::is_string) && !(is_loose && varies(filled) && !known.has(Run)),
        Dimensions => any(|value| values::dimensions(value, &Value::Null).len() > 1),
        Tokens => any(|value| values::usage(value).is_some()),
        _ if filled.is_empty() => true,
        Score => any(is_score),
        Report => any(|value| !value.is_number() && !value.is_boolean()),
        Gaps => any(|value| !values::gaps(values::items(value)).is_empty()),
        Docs => any(|value| !values::docs(value).is_empty()),
        Queries => any(|value| !values::queries(value).is_empty()),
    }
}

/// Whether a field such as `run` holds for several rounds, and so does not count them.
fn names_runs(name: &str, filled: &Samples) -> bool {
    let repeats = filled.iter().map(|(_, value)| value).dedup().count() * 3 <= filled.len() * 2;
    vocabulary::has_word(name, "experiment exp run version") && (repeats || filled.len() == 1)
}

/// A loose name must also prove itself: each of its values has each round at most once.
fn tells_runs_apart(is_loose: bool, filled: &Samples, known: &RoleFields) -> bool {
    let round = |frame: &Frame| known.round_number(frame);
    let keys = || filled.iter().map(|(_, key)| key);
    let rounds = || filled.iter().map(|(frame, _)| round(frame));
    let (key_count, round_count) = (distinct(keys()), distinct(rounds()));
    let keys_repeat = key_count < filled.len();
    let is_proven = rounds().all(|round| round.is_some())
        && round_count < filled.len()
        && keys().zip(rounds()).all_unique();
    let is_convincing = match is_loose {
        true => is_proven && (keys_repeat || round_count == 1),
        false => is_proven || keys_repeat,
    };
    key_count > 1 && is_convincing && keys().all(|key| key.is_string() || key.is_number())
}

fn is_score(value: &Value) -> bool {
    RawScore::of(value).is_some()
}

pub(super) fn varies(samples: &Samples) -> bool {
    !samples.iter().map(|(_, value)| value).all_equal()
}

fn distinct(items: impl Iterator<Item: Clone + Eq + std::hash::Hash>) -> usize {
    items.unique().count()
}
