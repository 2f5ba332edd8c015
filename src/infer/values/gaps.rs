//! Gaps and queries: short texts, bare or inside objects.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::{field, is_blank, items, report, text_field};
use crate::infer::decode::{entries, is_message};
use crate::infer::fields::vocabulary::{name_match, spelling};
use crate::run::{FieldRole, Gap};
use crate::text::{complaints, pattern, preview};

const SECTION: &str = "section chapter location where aspect dimension 章节 部分 位置 维度";
const PROBLEM: &str = "problem missing description gap issue critique feedback comment message \
                       content text reason detail suggestion 问题 缺失 缺失内容 缺口 描述 内容 \
                       建议";
const QUERY: &str = "query searchquery suggestedquery suggestedqueries followupquery queries \
                     searchqueries subquery q 查询 查询词 搜索词 建议查询";

/// The gaps come without numbers, which they get when they are followed across rounds.
pub fn gaps(listed: &[Value]) -> Vec<Gap> {
    listed.iter().flat_map(from_item).collect()
}

/// The gaps in a whole field. One text is a review, whereas each text of a list is one remark.
pub fn gaps_in(field: &Value) -> Vec<Gap> {
    match field.as_str() {
        Some(review) if !is_blank(field) && !says_none(review) => from_review(review),
        _ => gaps(items(field)),
    }
}

fn from_review(review: &str) -> Vec<Gap> {
    let found = complaints(review).into_iter();
    found.map(|text| gap(None, &text, None)).collect()
}

fn from_item(item: &Value) -> Vec<Gap> {
    match item {
        _ if is_blank(item) || item.as_str().is_some_and(says_none) => Vec::new(),
        Value::String(text) => match from_review(text) {
            found if found.is_empty() || text.trim().contains('\n') => found,
            _ => vec![gap(None, text.trim(), None)],
        },
        Value::Array(parts) => match parts.iter().map(Value::as_str).collect_tuple() {
            Some((section @ Some(_), Some(problem), query @ Some(_))) => {
                vec![gap(section, problem, query)]
            }
            _ => gaps(parts),
        },
        _ if is_message(item) => gaps_in(&report(item).into()),
        _ => from_object(item),
    }
}

fn from_object(object: &Value) -> Vec<Gap> {
    let (section, query) = (text_field(object, SECTION), text_field(object, QUERY));
    let placed = |section: Option<&str>, problems| {
        let mut found = gaps(items(problems));
        for gap in &mut found {
            gap.section = gap.section.take().or(section.map(String::from));
            gap.query = gap.query.take().or(query.map(String::from));
        }
        found
    };
    let is_feedback = |name: &str| name_match(FieldRole::Gaps, name).is_some();
    let named = || entries(object).find(|(name, _)| is_feedback(name));
    let listed = field(object, PROBLEM).or(field(object, "gaps issues problems weaknesses"));
    match listed.or_else(|| Some(named()?.1)) {
        Some(problems) => placed(section, problems),
        None if section.or(query).is_some() => vec![gap(section, &preview(object), query)],
        // A map from sections to what is wrong with them.
        None => entries(object)
            .flat_map(|(section, problems)| placed(Some(section), problems))
            .collect(),
    }
}

fn gap(section: Option<&str>, problem: &str, query: Option<&str>) -> Gap {
    Gap {
        id: 0,
        section: section.map(String::from),
        problem: problem.to_owned(),
        query: query.map(String::from),
        rule: None,
        since: 0,
    }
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
        .map(spelling)
        .filter(|clause| !clause.is_empty());
    clauses.next().is_some_and(|first| NONE.is_match(&first))
        && clauses.all(|clause| NONE.is_match(&clause) || PRAISE.is_match(&clause))
}

pub fn queries(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if !is_blank(value) => vec![text.trim().to_owned()],
        Value::Array(items) => items.iter().flat_map(queries).collect(),
        _ => field(value, QUERY).map(queries).unwrap_or_default(),
    }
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
