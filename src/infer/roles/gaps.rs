//! Gaps and queries: short texts, bare or inside objects.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{field, is_blank, items, report, text_field};
use crate::infer::decode::is_message;
use crate::run::Gap;
use crate::text::{pattern, preview};

const SECTION: &str = "section chapter location where aspect dimension 章节 部分 位置 维度";
const PROBLEM: &str = "problem missing description gap issue critique feedback comment message \
                       content text reason detail suggestion 问题 缺失 缺失内容 缺口 描述 内容 \
                       建议";
const QUERY: &str = "query searchquery suggestedquery suggestedqueries followupquery queries \
                     searchqueries subquery q 查询 查询词 搜索词 建议查询";

/// Without numbers: those come from following them across rounds.
pub fn gaps(listed: &[Value]) -> Vec<Gap> {
    let gap = |section, problem, query| Gap {
        id: 0,
        section,
        problem,
        query,
        rule: None,
        since: 0,
    };
    let of_item = |item: &Value| match item {
        _ if is_blank(item) || item.as_str().is_some_and(says_none) => Vec::new(),
        Value::String(text) => {
            Vec::from_iter(points(text).into_iter().map(|text| gap(None, text, None)))
        }
        Value::Array(parts) => match Vec::from_iter(parts.iter().map(Value::as_str))[..] {
            [Some(section), Some(problem), Some(query)] => {
                vec![gap(
                    Some(section.into()),
                    problem.into(),
                    Some(query.into()),
                )]
            }
            _ => gaps(parts),
        },
        _ if is_message(item) => gaps(&[report(item).into()]),
        Value::Object(fields) => {
            let (section, query) = (text_field(item, SECTION), text_field(item, QUERY));
            let placed = |section: &Option<String>, own| {
                let within = |inner: Gap| Gap {
                    section: inner.section.or(section.clone()),
                    query: inner.query.or(query.clone()),
                    ..inner
                };
                Vec::from_iter(gaps(items(own)).into_iter().map(within))
            };
            match field(item, PROBLEM).or(field(item, "gaps issues problems weaknesses")) {
                Some(problem) => placed(&section, problem),
                None if section.is_some() || query.is_some() => {
                    vec![gap(section, preview(item), query)]
                }
                // A map from sections to what is wrong with them.
                None => fields
                    .iter()
                    .flat_map(|(key, own)| placed(&Some(key.clone()), own))
                    .collect(),
            }
        }
        _ => Vec::new(),
    };
    listed.iter().flat_map(of_item).collect()
}

/// Every clause must be a set phrase, since to lose a criticism is worse than to list a compliment.
fn says_none(text: &str) -> bool {
    static NONE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            "^(?:none|na|nothing|no(?:further)?(?:gaps|issues|feedback|changes)",
            "(?:found|(?:are)?needed)?|(?:无|没有|暂无)(?:缺口|问题)?)$",
        ))
    });
    static PRAISE: LazyLock<Regex> = LazyLock::new(|| {
        pattern("^(?:(?:thereport|it)?(?:is|looks)(?:complete|good|fine)|(?:报告|内容)已?经?完整)$")
    });
    let mut clauses = (text.split(['.', ',', ';', '-', '—', '。', '，', '；']))
        .map(crate::infer::fields::spelling)
        .filter(|clause| !clause.is_empty());
    clauses.next().is_some_and(|first| NONE.is_match(&first))
        && clauses.all(|clause| NONE.is_match(&clause) || PRAISE.is_match(&clause))
}

/// Feedback that is a list is its items, without the line that leads up to them.
fn points(text: &str) -> Vec<String> {
    static BULLET: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^(?:[-*•] |[0-9]{1,2}(?:[.)] |、))"));
    let points = Vec::from_iter(
        BULLET
            .split(text)
            .skip(1)
            .map(|point| point.trim().to_owned()),
    );
    if points.len() > 1 {
        points
    } else {
        vec![text.trim().to_owned()]
    }
}

pub fn queries(listed: &[Value]) -> Vec<String> {
    let of_item = |item: &Value| match item {
        Value::String(text) if !is_blank(item) => vec![text.trim().to_owned()],
        Value::Array(more) => queries(more),
        _ => field(item, QUERY)
            .map(|own| queries(items(own)))
            .unwrap_or_default(),
    };
    listed.iter().flat_map(of_item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn feedback_that_finds_nothing_is_no_gap() {
        for (feedback, count) in [
            ("N/A", 0),
            ("No gaps found.", 0),
            ("None - looks good", 0),
            ("None. No further changes are needed.", 0),
            ("None. The report needs a complete rewrite.", 1),
            ("None. Overall good; Risks lacks figures.", 1),
            ("无，需要完善风险部分。", 1),
            ("None. The report is complete.", 0),
            ("无，报告已完整。", 0),
            ("None of the sections is complete.", 1),
            ("None. It is good, but the prices are old.", 1),
            ("Nothing. The search returned no page.", 1),
            ("没有，风险一节不完整。", 1),
        ] {
            assert_eq!(gaps(&[feedback.into()]).len(), count, "{feedback}");
        }
    }
}
