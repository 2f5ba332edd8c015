//! A score and its parts, each as it was written.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{field, text_field};
use crate::infer::fields::{is_total, spelling};
use crate::text::pattern;

const VALUE: &str = "score points value rating total 得分 分数 评分";
const OUT_OF: &str = "max maxscore maxpoints outof full scale 满分";
const PASS: &str = "pass passed true yes ok approve approved accept accepted success sufficient \
                    correct good funny 通过 合格 是";
const FAIL: &str = "fail failed false no reject rejected revise needsrevision insufficient \
                    incorrect bad notfunny 不通过 未通过 不合格 否";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    /// With what it is out of, where that is written.
    Number(f64, Option<f64>),
    Verdict(bool),
}

impl Mark {
    /// Of a list, the last.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => Some(Self::Number(number.as_f64()?, None)),
            Value::Bool(passes) => Some(Self::Verdict(*passes)),
            Value::String(text) => Self::written(text),
            Value::Array(items) => Self::of(items.last().filter(|last| !super::is_doc(last))?),
            Value::Object(_) => match Self::of(field(value, VALUE)?)? {
                Self::Number(number, None) => Some(Self::Number(number, positive(value, OUT_OF))),
                whole => Some(whole),
            },
            Value::Null => None,
        }
    }

    fn written(text: &str) -> Option<Self> {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^\s*(-?[0-9]+(?:\.[0-9]+)?)\s*(?:分|(%)|(?:/|／|out of)\s*([0-9]+(?:\.[0-9]+)?)\s*分?)?\s*$",
            )
        });
        let Some(found) = NUMBER.captures(text) else {
            let is_in = |words: &str| words.split_whitespace().any(|word| word == spelling(text));
            return (is_in(PASS) || is_in(FAIL)).then(|| Self::Verdict(is_in(PASS)));
        };
        let out_of = found
            .get(3)
            .and_then(|max| max.as_str().parse().ok())
            .filter(|max| *max > 0.0);
        Some(Self::Number(
            found[1].parse().ok()?,
            found.get(2).map(|_| 100.0).or(out_of),
        ))
    }

    pub fn value(self) -> f64 {
        match self {
            Self::Number(number, _) => number,
            Self::Verdict(passes) => f64::from(u8::from(passes)),
        }
    }

    pub fn out_of(self) -> Option<f64> {
        match self {
            Self::Number(_, out_of) => out_of,
            Self::Verdict(_) => Some(1.0),
        }
    }
}

/// One dimension of a breakdown.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub name: String,
    pub mark: Mark,
    pub weight: Option<f64>,
    pub reason: String,
}

/// From a map of names or a list of objects. `weights` may be a map of the same names.
pub fn parts(breakdown: &Value, weights: &Value) -> Vec<Part> {
    static IN_NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(.+?)\s*[(（_]([0-9]+)[分%]?[)）]?$"));
    let part = |name: String, value: &Value| {
        let mark = Mark::of(value).filter(|_| !is_total(&name) && !value.is_array())?;
        let given = weights
            .get(&name)
            .and_then(|own| own.as_f64().or(positive(own, "weight max 权重")));
        let in_name = IN_NAME
            .captures(&name)
            .and_then(|found| found[2].parse().ok());
        Some(Part {
            weight: positive(value, "weight 权重")
                .or(given)
                .or(in_name.filter(|n| *n >= 5.0)),
            reason: text_field(
                value,
                "reason reasoning rationale comment explanation feedback 理由 原因 评语",
            )
            .unwrap_or_default(),
            name,
            mark,
        })
    };
    let parts: Vec<Part> = match breakdown {
        Value::Object(fields) if field(breakdown, OUT_OF).is_none() => fields
            .iter()
            .filter_map(|(name, own)| part(name.clone(), own))
            .collect(),
        Value::Array(items) => {
            let named = |item| {
                part(
                    text_field(item, "name dimension criterion category aspect 维度 名称")?,
                    item,
                )
            };
            items.iter().filter_map(named).collect()
        }
        _ => Vec::new(),
    };
    // Beside numbers, a yes or no is the verdict on them and not one of them.
    let is_number = |part: &Part| matches!(part.mark, Mark::Number(..));
    let has_numbers = parts.iter().any(is_number);
    parts
        .into_iter()
        .filter(|part| is_number(part) == has_numbers)
        .collect()
}

fn positive(value: &Value, names: &str) -> Option<f64> {
    field(value, names)?.as_f64().filter(|number| *number > 0.0)
}
