//! Settles the field of each role, by name and by the shape of its values.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::path::sampled_paths;
use super::vocabulary::{Suits, is_list_of_verdicts, is_settings, is_total, suits};
use super::{Choice, FieldPath, Mapping, OUTER, field_paths, spelling};
use crate::infer::roles;
use crate::infer::trace::{Frame, Trace};
use crate::run::FieldRole::{
    self, Dimensions, Docs, Gaps, Goal, Queries, Report, Round, Run, Score, Tokens,
};

impl Frame {
    fn field(&self, path: &FieldPath) -> Option<Cow<'_, Value>> {
        path.get(&self.state).or_else(|| path.get(&self.replies))
    }
}

/// A role that is not here has no field.
#[derive(Debug, Default)]
pub struct Fields {
    chosen: BTreeMap<FieldRole, Choice>,
    /// The roles whose field the user named and no state has.
    pub unfound: Vec<FieldRole>,
}

/// The values that one field has had, each with the index of its frame.
type Values<'a> = Vec<(usize, &'a Value)>;

/// Of a field for a role. The least is taken, so each of these outweighs those after it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// It never holds anything.
    is_idle: bool,
    /// In a log, how many rounds have it.
    reach: Reverse<usize>,
    is_outer: bool,
    is_loose: bool,
    depth: usize,
    suits: Suits,
}

struct Survey<'a> {
    frames: Vec<&'a Frame>,
    is_events: bool,
    fields: IndexMap<FieldPath, Values<'a>>,
}

impl Fields {
    pub fn of(traces: &[Trace], mapping: &Mapping) -> Self {
        let survey = Survey::of(traces);
        let mut fields = Self::default();
        for (&role, choice) in &mapping.0 {
            let is_there = |path: &FieldPath| {
                survey
                    .frames
                    .iter()
                    .any(|frame| frame.field(path).is_some())
            };
            let found = choice.paths.iter().map(|path| {
                let outer = path
                    .keys()
                    .iter()
                    .fold(FieldPath::parse(OUTER), |outer, key| outer.join(key));
                path.tails().chain([outer]).find(is_there)
            });
            let paths: Option<Vec<_>> = found.collect();
            fields.unfound.extend(paths.is_none().then_some(role));
            let paths = paths.unwrap_or_else(|| choice.paths.clone());
            fields.chosen.insert(
                role,
                Choice {
                    paths,
                    ..choice.clone()
                },
            );
        }
        // Each of these may depend on those before it.
        for role in [
            Round, Run, Goal, Dimensions, Score, Report, Gaps, Docs, Queries, Tokens,
        ] {
            if !mapping.0.contains_key(&role) {
                fields.guess(role, survey.best(role, &fields));
            }
        }
        if !mapping.0.contains_key(&Dimensions) && fields.paths(Dimensions).is_empty() {
            let parts = survey.partial_scores();
            let is_one_of_them = fields
                .path(Score)
                .is_some_and(|score| parts.contains(score));
            let is_verdict = fields
                .path(Score)
                .is_some_and(|score| !is_total(score.name()));
            if !parts.is_empty()
                && (is_one_of_them || is_verdict)
                && !mapping.0.contains_key(&Score)
            {
                fields.chosen.remove(&Score);
            }
            fields.guess(Dimensions, parts);
        }
        // In a conversation, what follows the model's draft is the feedback on it.
        let talk = survey
            .frames
            .last()
            .and_then(|last| fields.get(Report, last));
        let has_feedback =
            talk.is_some_and(|talk| !roles::feedback(roles::items(&talk)).is_empty());
        if has_feedback && fields.choice(Gaps).is_none() {
            fields.guess(Gaps, fields.path(Report).cloned());
        }
        fields
    }

    fn guess(&mut self, role: FieldRole, paths: impl IntoIterator<Item = FieldPath>) {
        let paths = Vec::from_iter(paths);
        if !paths.is_empty() {
            self.chosen.insert(
                role,
                Choice {
                    paths,
                    ..Choice::default()
                },
            );
        }
    }

    pub fn choice(&self, role: FieldRole) -> Option<&Choice> {
        self.chosen.get(&role)
    }

    pub fn paths(&self, role: FieldRole) -> &[FieldPath] {
        self.choice(role).map_or(&[], |choice| &choice.paths)
    }

    pub fn path(&self, role: FieldRole) -> Option<&FieldPath> {
        self.paths(role).first()
    }

    /// Several fields come as one object where their names matter, and else as one list.
    pub fn get<'a>(&self, role: FieldRole, frame: &'a Frame) -> Option<Cow<'a, Value>> {
        let paths = match self.paths(role) {
            [one] => return frame.field(one),
            paths => paths,
        };
        let found = paths
            .iter()
            .filter_map(|path| Some((path.name().to_owned(), frame.field(path)?.into_owned())));
        let found = serde_json::Map::from_iter(found);
        (!found.is_empty()).then(|| match role {
            Queries | Docs | Gaps => {
                Cow::Owned(found.values().flat_map(roles::items).cloned().collect())
            }
            _ => Cow::Owned(Value::Object(found)),
        })
    }

    /// Whether `role` has a field apart from the report's. Gaps may be in the same messages.
    pub fn has_own(&self, role: FieldRole) -> bool {
        self.path(role)
            .is_some_and(|own| Some(own) != self.path(Report))
    }

    /// The state's own count of rounds.
    pub fn counter(&self, frame: &Frame) -> Option<u32> {
        roles::counter(self.get(Round, frame)?.as_ref())
    }

    fn is_taken(&self, path: &FieldPath) -> bool {
        self.chosen
            .values()
            .any(|choice| choice.paths.contains(path))
    }
}

impl<'a> Survey<'a> {
    fn of(traces: &'a [Trace]) -> Self {
        let frames = Vec::from_iter(traces.iter().flat_map(|trace| &trace.frames));
        let mut fields: IndexMap<_, Values> = IndexMap::new();
        for (at, frame) in frames.iter().enumerate() {
            let replies = field_paths(&frame.replies, |_| false);
            let own = match at + 1 == frames.len() {
                true => field_paths(&frame.state, is_list_of_verdicts),
                false => sampled_paths(&frame.state, is_list_of_verdicts),
            };
            for (path, value) in own.into_iter().chain(replies) {
                fields.entry(path).or_default().push((at, value));
            }
        }
        Self {
            frames,
            is_events: traces.iter().any(|trace| trace.is_events),
            fields,
        }
    }

    fn best(&self, role: FieldRole, known: &Fields) -> Option<FieldPath> {
        let ranked = self.fields.iter().filter_map(|(path, values)| {
            let suits = suits(role, path.name())?;
            let filled = Vec::from_iter(
                values
                    .iter()
                    .copied()
                    .filter(|(_, value)| !roles::is_blank(value)),
            );
            let is_loose = matches!(suits, Suits::Loose(_));
            let is_possible = self.is_placed_for(role, path, known)
                && !(is_loose && filled.is_empty())
                && self.behaves_as(role, is_loose, &filled, known);
            // In a log, some events only mention what others are about.
            let rounds = filled
                .iter()
                .filter(|_| self.is_events)
                .map(|(at, _)| known.counter(self.frames[*at]));
            let reach = Reverse(HashSet::<_>::from_iter(rounds).len());
            let is_passing_remark = role == Score && is_loose && reach.0 == 1;
            let is_idle = filled.is_empty() || (role == Round && !varies(&filled));
            let is_outer = path.first_key() == Some(OUTER);
            let rank = Rank {
                is_idle,
                reach,
                is_outer,
                is_loose,
                depth: path.keys().len(),
                suits,
            };
            (is_possible && !is_passing_remark).then_some((rank, path))
        });
        ranked
            .min_by_key(|(rank, _)| *rank)
            .map(|(_, path)| path.clone())
    }

    /// Whether `path` is free, and not inside something that has such fields for its own reasons.
    fn is_placed_for(&self, role: FieldRole, path: &FieldPath, known: &Fields) -> bool {
        let parent = path.parent();
        let is_in = |role| {
            known
                .paths(role)
                .iter()
                .any(|own| parent.keys().starts_with(own.keys()))
        };
        let is_foreign =
            |key: &String| is_settings(key) || matches!(suits(Docs, key), Some(Suits::Usual(_)));
        let frame = self
            .fields
            .get(path)
            .and_then(|values| values.first())
            .map(|(at, _)| self.frames[*at]);
        let is_in_doc = !parent.keys().is_empty()
            && frame
                .and_then(|frame| parent.get(&frame.state))
                .is_some_and(|own| roles::is_doc(&own));
        match role {
            // A judge's reply may have a breakdown, but it is the state that says what came of it.
            _ if role != Dimensions
                && frame.is_some_and(|frame| path.get(&frame.state).is_none())
                && frame.is_some_and(|frame| path.get(&frame.replies).is_some()) =>
            {
                false
            }
            Goal => !is_in_doc,
            Run => parent.keys().is_empty() && !known.is_taken(path),
            _ if is_in_doc || parent.keys().iter().any(is_foreign) => false,
            Score if is_in(Dimensions) => known.is_taken(&parent) && is_total(path.name()),
            // The messages give both the report and the tokens.
            Tokens => true,
            Report if known.paths(Gaps).contains(path) => spelling(path.name()) == "messages",
            _ => !known.is_taken(path) && !is_in(Report),
        }
    }

    fn behaves_as(&self, role: FieldRole, is_loose: bool, filled: &Values, known: &Fields) -> bool {
        let all = |fits: fn(&Value) -> bool| filled.iter().all(|(_, value)| fits(value));
        let any = |fits: fn(&Value) -> bool| {
            filled.is_empty() || filled.iter().any(|(_, value)| fits(value))
        };
        match role {
            Run => self.tells_runs_apart(is_loose, filled, known),
            Round => {
                all(|value| value.is_number() || value.is_string())
                    && all(|value| roles::counter(value).is_some())
            }
            Goal => {
                all(Value::is_string)
                    && !(is_loose && varies(filled) && known.paths(Run).is_empty())
            }
            Score => any(|value| roles::Mark::of(value).is_some()),
            Dimensions => {
                !filled.is_empty() && any(|value| roles::parts(value, &Value::Null).len() > 1)
            }
            Report => any(|value| !value.is_number() && !value.is_boolean()),
            Gaps => any(|value| !roles::gaps(roles::items(value)).is_empty()),
            Docs => any(|value| !roles::docs(value).is_empty()),
            Queries => any(|value| !roles::queries(roles::items(value)).is_empty()),
            Tokens => !filled.is_empty() && any(|value| roles::usage(value).is_some()),
        }
    }

    /// A loose name must also prove itself: each of its values has each round at most once.
    fn tells_runs_apart(&self, is_loose: bool, filled: &Values, known: &Fields) -> bool {
        let round = |at: usize| {
            known
                .counter(self.frames[at])
                .or(self.frames[at].file.as_ref()?.round)
        };
        let keys = HashSet::<_>::from_iter(filled.iter().map(|(_, key)| key));
        let rounds = HashSet::<_>::from_iter(filled.iter().map(|(at, _)| round(*at)));
        let pairs = HashSet::<_>::from_iter(filled.iter().map(|(at, key)| (key, round(*at))));
        let (keys_repeat, rounds_repeat) = (keys.len() < filled.len(), rounds.len() < filled.len());
        let has_rounds = !rounds.contains(&None);
        let is_proven = has_rounds && rounds_repeat && pairs.len() == filled.len();
        let is_plain = filled
            .iter()
            .all(|(_, key)| key.is_string() || key.is_number());
        let is_convincing = if is_loose {
            is_proven && (keys_repeat || rounds.len() == 1)
        } else {
            keys_repeat || is_proven
        };
        keys.len() > 1 && is_plain && is_convincing
    }

    /// Two or more such as `critic_score` and `fact_score`, side by side.
    fn partial_scores(&self) -> Vec<FieldPath> {
        let is_part = |(path, values): &(&FieldPath, &Values)| {
            suits(Score, path.name()) == Some(Suits::Compound)
                && !["relevance", "similarity", "last"]
                    .iter()
                    .any(|word| spelling(path.name()).starts_with(word))
                && self.is_placed_for(Score, path, &Fields::default())
                && values
                    .iter()
                    .any(|(_, value)| roles::Mark::of(value).is_some())
        };
        let mut parts = Vec::from_iter(
            self.fields
                .iter()
                .filter(is_part)
                .map(|(path, _)| path.clone()),
        );
        let parent = parts.first().map(FieldPath::parent);
        parts.retain(|path| Some(path.parent()) == parent);
        if parts.len() > 1 { parts } else { Vec::new() }
    }
}

fn varies(values: &Values) -> bool {
    values.windows(2).any(|pair| pair[0].1 != pair[1].1)
}
