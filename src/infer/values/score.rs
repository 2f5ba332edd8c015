//! A score and its dimensions, each as it was written.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{field, is_doc, text_field};
use crate::infer::fields::vocabulary::{is_one_of, is_total};
use crate::text::pattern;

const VALUE: &str = "score points value rating total 得分 分数 评分";
const OUT_OF: &str = "max maxscore maxpoints outof full scale 满分";
const NAME: &str = "name dimension criterion category aspect 维度 名称";
const REASON: &str = "reason reasoning rationale comment explanation feedback 理由 原因 评语";
const PASS: &str = "pass passed true yes ok approve approved accept accepted success sufficient \
                    correct good funny 通过 合格 是";
const FAIL: &str = "fail failed false no reject rejected revise needsrevision insufficient \
                    incorrect bad notfunny 不通过 未通过 不合格 否";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RawScore {
    /// A number and, where that is written, what it is out of.
    Number(f64, Option<f64>),
    Passes(bool),
}

impl RawScore {
    /// The score of a list is that of its last item.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => Some(Self::Number(number.as_f64()?, None)),
            Value::Bool(passes) => Some(Self::Passes(*passes)),
            Value::String(text) => Self::parse(text),
            Value::Array(items) => Self::of(items.last().filter(|last| !is_doc(last))?),
            Value::Object(_) => match Self::of(field(value, VALUE)?)? {
                Self::Number(number, None) => Some(Self::Number(number, positive(value, OUT_OF))),
                whole => Some(whole),
            },
            Value::Null => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        /// Most bytes of a score with its remark. What is longer is prose.
        const LONGEST: usize = 200;
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            let number = r"[0-9]+(?:\.[0-9]+)?";
            let grouped = r"[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?";
            let scale = format!(r"\s*(%)|\s*(?:/|／|out of)\s*({number})");
            // A unit or a short remark may follow, but not the rest of a date, a range or a hash.
            let rest = r"[a-zA-Zµμ/]{0,5}(?:$|\s+[^\s0-9:–~-])|\s*[^\w\s.,:/–~-]|分";
            pattern(&format!(
                r"^\s*[~≈]?([-+]?(?:{grouped}|{number}(?:[eE]-[0-9]+)?))(?:{scale})?(?:(?:{rest}).{{0,40}})?\s*$"
            ))
        });
        let text = Some(text).filter(|text| text.trim().len() <= LONGEST)?;
        let has_digit = text.contains(|c: char| c.is_ascii_digit());
        let Some(found) = has_digit.then(|| NUMBER.captures(text)).flatten() else {
            let passes = is_one_of(text, PASS);
            return (passes || is_one_of(text, FAIL)).then_some(Self::Passes(passes));
        };
        let percent = found.get(2).map(|_| 100.0);
        let out_of = found.get(3).and_then(|most| most.as_str().parse().ok());
        let out_of = percent.or(out_of).filter(|most| *most > 0.0);
        Some(Self::Number(
            found[1].replace(',', "").parse().ok()?,
            out_of,
        ))
    }

    /// The score as [`Self::of`] reads it back.
    pub fn as_field(self) -> Value {
        match self {
            Self::Number(number, None) => number.into(),
            Self::Number(number, Some(top)) => format!("{number}/{top}").into(),
            Self::Passes(passes) => passes.into(),
        }
    }

    pub fn value(self) -> f64 {
        match self {
            Self::Number(number, _) => number,
            Self::Passes(passes) => f64::from(passes),
        }
    }

    pub fn out_of(self) -> Option<f64> {
        match self {
            Self::Number(_, out_of) => out_of,
            Self::Passes(_) => Some(1.0),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RawDimension {
    pub name: String,
    pub score: RawScore,
    pub weight: Option<f64>,
    pub reason: String,
}

impl RawDimension {
    fn of(name: &str, value: &Value, weights: &Value) -> Option<Self> {
        static WEIGHT_IN_NAME: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^.+?\s*[(（_]([0-9]+)[分%]?[)）]?$"));
        let score = RawScore::of(value).filter(|_| !is_total(name) && !value.is_array())?;
        let listed = &weights[name];
        let listed = listed.as_f64().or(positive(listed, "weight max 权重"));
        let in_name = WEIGHT_IN_NAME.captures(name);
        let in_name = in_name.and_then(|found| found[1].parse().ok().filter(|n| *n >= 5.0));
        Some(Self {
            name: name.to_owned(),
            score,
            weight: positive(value, "weight 权重").or(listed).or(in_name),
            reason: text_field(value, REASON).unwrap_or_default().to_owned(),
        })
    }

    /// The most points that it can give, where that is written.
    pub fn most(&self) -> Option<f64> {
        self.score.out_of().or(self.weight)
    }
}

/// Reads a map of names or a list of objects. `weights` may be a map of the same names.
pub fn dimensions(breakdown: &Value, weights: &Value) -> Vec<RawDimension> {
    let of_entry = |(name, value): (&String, _)| RawDimension::of(name, value, weights);
    let of_item = |item| RawDimension::of(text_field(item, NAME)?, item, weights);
    let mut found: Vec<_> = match breakdown {
        _ if field(breakdown, OUT_OF).is_some() => Vec::new(),
        Value::Object(fields) => fields.iter().filter_map(of_entry).collect(),
        Value::Array(items) => items.iter().filter_map(of_item).collect(),
        _ => Vec::new(),
    };
    // Beside numbers, a yes or no is the verdict on them and not one of them.
    let is_number = |dimension: &RawDimension| matches!(dimension.score, RawScore::Number(..));
    if found.iter().any(is_number) {
        found.retain(is_number);
    }
    found
}

fn positive(value: &Value, names: &str) -> Option<f64> {
    field(value, names)?.as_f64().filter(|number| *number > 0.0)
}
