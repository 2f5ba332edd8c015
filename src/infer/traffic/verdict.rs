//! A reply read as a verdict: which of its fields is the score, and which hold the gaps.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::calls::ReadCall;
use super::reply::PROSE;
use crate::infer::fields::vocabulary::{
    has_word, is_one_of, is_total, name_match, spelling, words,
};
use crate::infer::fields::{FieldPath, affirms_fault, field_paths};
use crate::infer::prose;
use crate::infer::values::{self, RawScore};
use crate::run::{FieldRole, Gap, State};
use crate::text::pattern;

/// Fields that lie deeper than this belong to one dimension or one gap.
const DEPTH: usize = 2;

#[derive(Default)]
pub struct Verdict {
    /// The reply's fields, for the user to map.
    pub fields: Value,
    pub score: Option<Score>,
    /// The marks for single dimensions, as [`values::dimensions`] reads them.
    pub dimensions: Option<Value>,
    /// Whether a field is named as a score is, or the user has said that it is one.
    pub names_score: bool,
    /// Whether a field is named as gaps are.
    pub names_gaps: bool,
}

pub struct Score {
    pub value: RawScore,
    /// The field that holds it; absent for the mean of the dimensions.
    pub field: Option<FieldPath>,
}

/// What a field's name says of its text, the likeliest to hold gaps first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Remarks {
    Faults,
    Advice,
    Comments,
    /// A list under a name that says nothing.
    List,
    Reasons,
}

impl Verdict {
    /// `mapped` is the field of the reply that the user has named as the score.
    pub fn of(call: &ReadCall, mapped: Option<&FieldPath>) -> Self {
        let mut verdict = Self::in_fields(call, call.fields.clone().unwrap_or_default(), mapped);
        if !verdict.names_score {
            let outside = call.fields.as_ref().map(|fields| fields[PROSE].as_str());
            let text = outside.map_or(call.answer(), Option::unwrap_or_default);
            let mut fields = prose::verdict(text);
            if let Some(Value::Bool(passes)) = fields.get_mut("passed") {
                *passes ^= prose::answers_fault_question(&call.instructions.request.text, text);
            }
            fields.insert(PROSE.to_owned(), text.into());
            fields.extend(verdict.fields.as_object().cloned().unwrap_or_default());
            verdict = Self::in_fields(call, fields.into(), mapped);
        }
        verdict
    }

    fn in_fields(call: &ReadCall, fields: Value, mapped: Option<&FieldPath>) -> Self {
        let state = State::from(fields.clone());
        let mut all = field_paths(&state, |_| false);
        all.retain(|(path, _)| path.keys().len() <= DEPTH);
        let dimensions = dimensions(&fields, &all);
        let is_dimension = |path: &FieldPath| {
            let in_list = |list: &Value| list.get(path.parent().name()).is_some();
            let is_inside = path.parent().get(&state).as_deref() == dimensions.as_ref();
            dimensions.as_ref().is_some_and(in_list) || (is_inside && !is_total(path.name()))
        };
        let marks = all.iter().filter(|(path, _)| !is_dimension(path));
        let marks = marks.filter_map(|(path, value)| Some((path, mark(path.name(), value)?)));
        let (numbers, rulings): (Vec<_>, Vec<_>) =
            marks.partition(|(_, mark)| matches!(mark, RawScore::Number(..)));
        let named = numbers.iter().filter_map(|found| {
            let name = name_match(FieldRole::Score, found.0.name())?;
            Some((
                (found.0.keys().len(), !is_total(found.0.name()), name),
                found,
            ))
        });
        let named = named.min_by_key(|(rank, _)| *rank).map(|(_, found)| found);
        let chosen = mapped.and_then(|path| Some((path, mark(path.name(), &*path.get(&state)?)?)));
        let ruling = rulings.iter().find(|(path, _)| is_ruling(path, &state));
        let lone = numbers.iter().filter(|(path, _)| !is_aside(path.name()));
        let lone = lone.exactly_one().ok().copied();
        let sure = chosen.or(named.copied());
        let score = match sure.or(lone) {
            None if dimensions.is_some() => None,
            found => found.or(ruling.or(rulings.iter().exactly_one().ok()).copied()),
        };
        let score = score.map(|(path, value)| Score {
            value: with_scale(value, path, call),
            field: Some(path.clone()),
        });
        let is_scores = |(path, _): &(FieldPath, _)| name_match(FieldRole::Dimensions, path.name());
        Self {
            names_score: sure.or(ruling.copied()).is_some()
                || (dimensions.is_some() && all.iter().find_map(is_scores).is_some()),
            names_gaps: (all
                .iter()
                .filter_map(|(path, value)| remarks(path.name(), value)))
            .any(|kind| kind <= Remarks::Comments),
            score: score.or_else(|| total(dimensions.as_ref()?, call)),
            dimensions,
            fields,
        }
    }

    /// The complaints in the fields that are likeliest to hold them.
    pub fn gaps(&self) -> Vec<Gap> {
        let state = State::from(self.fields.clone());
        let all = field_paths(&state, |_| false);
        let kinds = all.iter().filter_map(|(path, value)| {
            let is_inside = remarks(path.parent().name(), &Value::Null)
                .is_some_and(|kind| kind <= Remarks::Comments);
            Some((remarks(path.name(), value).filter(|_| !is_inside)?, *value))
        });
        let by_kind = kinds
            .into_group_map()
            .into_iter()
            .sorted_by_key(|(kind, _)| *kind);
        // Where a field for gaps is left empty, the reasons given are those for approving.
        let is_possible = |(kind, _): &(Remarks, _)| *kind <= Remarks::Comments || !self.names_gaps;
        let read =
            |(_, fields): (_, Vec<&Value>)| fields.into_iter().flat_map(gaps_in).collect_vec();
        let mut gaps = (by_kind.filter(is_possible).map(read))
            .find(|gaps| !gaps.is_empty())
            .unwrap_or_default();
        if gaps.is_empty() && !self.names_gaps {
            let marks = values::dimensions(&self.dimensions.clone().into(), &Value::Null);
            gaps.extend(
                marks
                    .into_iter()
                    .flat_map(|mark| gaps_in(&mark.reason.into())),
            );
        }
        let is_queries = |path: &FieldPath| spelling(path.name()).contains("quer");
        let queries = all.iter().filter(|(path, _)| is_queries(path));
        let queries = queries
            .flat_map(|(_, value)| values::queries(value))
            .collect_vec();
        if queries.len() == gaps.len() {
            for (gap, query) in gaps.iter_mut().zip(queries) {
                gap.query.get_or_insert(query);
            }
        }
        gaps
    }
}

/// Tags give a list as an object with one field, as in `<issues><issue>`.
fn gaps_in(field: &Value) -> Vec<Gap> {
    let only = field
        .as_object()
        .and_then(|tags| tags.iter().exactly_one().ok());
    match only {
        Some((name, inner)) if name == "item" || remarks(name, inner).is_some() => gaps_in(inner),
        _ => values::gaps_in(field),
    }
}

fn remarks(name: &str, value: &Value) -> Option<Remarks> {
    static NAMES: LazyLock<[(Option<Remarks>, Regex); 6]> = LazyLock::new(|| {
        let faults = "gap|issue|problem|weak|missing|flaw|concern|objection|complaint|error|defect|\
                      violation|finding|criticism|shortcoming|^cons$|缺|不足|问题";
        let advice = "suggest|improve|recommend|fix|change|edits|revision|todo|action|建议|改";
        let other = "quer|strength|^pros$|positive|praise|source|keyword|tags|revised|improved|\
                     resolved|fixed|查询|优点|亮点|改后";
        [
            (
                Some(Remarks::Faults),
                "^un(?:resolved|fixed)|^missing(?:source|keyword)",
            ),
            (None, other),
            (Some(Remarks::Faults), faults),
            (Some(Remarks::Advice), advice),
            (
                Some(Remarks::Comments),
                "feedback|critique|comment|意见|反馈|评语",
            ),
            (
                Some(Remarks::Reasons),
                "prose|review|reason|explan|justif|rationale|note|why|理由|原因",
            ),
        ]
        .map(|(kind, names)| (kind, pattern(names)))
    });
    if value.is_boolean() || value.is_number() {
        return None;
    }
    let is_sentence = |item: &Value| item.as_str().is_some_and(|text| text.len() > 20);
    let is_list = value
        .as_array()
        .is_some_and(|items| items.iter().any(is_sentence));
    let name = spelling(name);
    match NAMES.iter().find(|(_, names)| names.is_match(&name)) {
        Some((kind, _)) => *kind,
        None => is_list.then_some(Remarks::List),
    }
}

/// The number, or the pass or fail, in a field. A yes to `needs_revision` is a fail.
fn mark(name: &str, value: &Value) -> Option<RawScore> {
    let answer = |yes: bool| RawScore::Passes(yes != affirms_fault(name));
    match value {
        Value::Bool(yes) => Some(answer(*yes)),
        Value::String(word) => match (&*spelling(word), prose::passes(word)) {
            ("yes" | "no" | "true" | "false" | "是" | "否", Some(yes)) => Some(answer(yes)),
            (_, passes) => passes.map(RawScore::Passes).or(RawScore::of(value)),
        },
        Value::Number(_) => RawScore::of(value),
        _ => None,
    }
}

/// Whether a pass or fail is the verdict, by its field's name or by being no bare yes or no.
fn is_ruling(path: &FieldPath, state: &State) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            "pass|approv|accept|sufficient|satisf|enough|ready|correct|verdict|grade|score|decision|",
            "outcome|evaluation|needs|通过|合格|达标|结论",
        ))
    });
    let value = path.get(state).unwrap_or_default();
    NAME.is_match(&spelling(path.name()))
        || (value.as_str())
            .is_some_and(|word| NAME.is_match(&spelling(word)) || spelling(word).contains("fail"))
}

/// Whether a number of this name measures something other than the draft's merit.
fn is_aside(name: &str) -> bool {
    const COUNTERS: &str = "id round rounds iteration iterations attempt attempts step steps line lines index year num number";
    has_word(
        name,
        "confidence count counts words wordcount max maximum maxscore",
    ) || words(name)
        .first()
        .is_some_and(|first| is_one_of(first, COUNTERS))
}

/// A field that holds two marks or more, or else such marks side by side in the reply.
fn dimensions(fields: &Value, all: &[(FieldPath, &Value)]) -> Option<Value> {
    let marks_in = |value: &Value| -> Option<Value> {
        let marks = values::dimensions(value, &Value::Null).into_iter();
        let marks = marks.filter(|mark| matches!(mark.score, RawScore::Number(..)));
        let names = marks
            .map(|mark| mark.name)
            .filter(|name| !is_aside(name))
            .collect_vec();
        let marks = names
            .iter()
            .filter_map(|name| Some((name.clone(), value.get(name)?.clone())));
        let is_whole = value.is_array() || !std::ptr::eq(value, fields);
        (names.len() > 1).then(|| match is_whole {
            true => value.clone(),
            false => Map::from_iter(marks).into(),
        })
    };
    let mut inner = all.iter().filter(|(path, value)| {
        remarks(path.name(), value).is_none_or(|kind| kind > Remarks::Advice)
    });
    inner
        .find_map(|(_, value)| marks_in(value))
        .or_else(|| marks_in(fields))
}

/// The mean of the dimensions, or their sum where they are points out of different numbers.
fn total(dimensions: &Value, call: &ReadCall) -> Option<Score> {
    let marks = values::dimensions(dimensions, &Value::Null);
    let sum: f64 = marks.iter().map(|mark| mark.score.value()).sum();
    let tops: Option<Vec<f64>> = marks.iter().map(|mark| mark.score.out_of()).collect();
    let value = match tops {
        Some(tops) if !tops.iter().all_equal() => RawScore::Number(sum, Some(tops.iter().sum())),
        _ => RawScore::Number(sum / marks.len() as f64, marks.first()?.score.out_of()),
    };
    let first = FieldPath::default().join(&marks.first()?.name);
    Some(Score {
        value: with_scale(value, &first, call),
        field: None,
    })
}

/// Adds what a bare number is out of, where the schema or the instructions say.
fn with_scale(score: RawScore, field: &FieldPath, call: &ReadCall) -> RawScore {
    let RawScore::Number(number, None) = score else {
        return score;
    };
    let schema = call.call.exchange().schema.as_ref();
    let property = schema.and_then(|schema| property(schema, field.name()));
    let described = property.and_then(|property| property["description"].as_str());
    let named = match super::instructions::scales(described.unwrap_or_default()) {
        tops if tops.is_empty() => call.instructions.scales(),
        tops => tops,
    };
    let stated = property.and_then(|property| property["maximum"].as_f64());
    let top = stated.or(named.into_iter().reduce(f64::max));
    RawScore::Number(number, top.filter(|top| number <= *top && *top <= 1000.0))
}

fn property<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let mut inner = schema.as_object()?.values();
    (schema["properties"].get(name)).or_else(|| inner.find_map(|inner| property(inner, name)))
}

/// A gap as [`values::gaps`] reads it back.
pub fn gap_as_field(gap: Gap) -> Value {
    match gap.section.is_some() || gap.query.is_some() {
        true => json!({ "section": gap.section, "problem": gap.problem, "query": gap.query }),
        false => gap.problem.into(),
    }
}
