//! An external loop takes a failure for a result. The built-in loops mark each failure as one.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Finding, LintContext, LintResult, Spot, calls, examples, quote};
use crate::infer::json_within;
use crate::run::{Call, CallKind, Round};
use crate::text::lexicon::is_error;
use crate::text::pattern;

const ERROR_FIELDS: [&str; 4] = ["error", "exception", "parse_error", "错误"];

pub fn lint(cx: &LintContext) -> LintResult {
    if cx.run.provenance.is_built_in() {
        return Ok(Vec::new());
    }
    let (mut rounds, mut errors, mut last_spot) = (Vec::new(), Vec::new(), None);
    for round in &cx.rounds {
        let Some((spot, error)) = unanswered_call(round).or_else(|| error_in_state(round)) else {
            continue;
        };
        let went_on = match round.score() {
            Some(_) => format!("still got a score of {}", cx.score_label(round)),
            None => "went on".to_owned(),
        };
        rounds.push(round.number);
        errors.push(format!("Round {} {went_on}, though {error}", round.number));
        last_spot = Some(spot);
    }
    let advice = "Where the code catches the error, retry; if that fails too, mark the round as \
                  not judged or stop, rather than go on with a default.";
    let finding = last_spot.map(|spot| Finding::warning(rounds, examples(errors), advice).at(spot));
    Ok(Vec::from_iter(finding))
}

/// A call that gave nothing usable, and was not made again with a better result.
fn unanswered_call(round: &Round) -> Option<(Spot, String)> {
    // A round with a field for its score and none in it has not made a result of the failure.
    if round.evaluation.is_some() && round.score().is_none() {
        return None;
    }
    let calls = Vec::from_iter(calls(round).filter(|(_, call)| call.kind != CallKind::Page));
    calls.iter().enumerate().find_map(|(at, (spot, call))| {
        let problem = format!("the call {} {}", quote(&call.label), fault(call)?);
        let mut later = calls[at + 1..].iter().map(|(_, later)| later);
        let is_retried = later.any(|later| asks_the_same(later, call) && fault(later).is_none());
        (!is_retried).then(|| (spot.clone(), problem))
    })
}

/// A second try may add a reminder or a turn to the prompt, but keeps all of it.
fn asks_the_same(later: &Call, call: &Call) -> bool {
    let (first, again) = (
        call.exchange().prompt_text(),
        later.exchange().prompt_text(),
    );
    match first.is_empty() {
        true => later.label == call.label,
        false => first.lines().all(|line| again.contains(line)),
    }
}

fn fault(call: &Call) -> Option<String> {
    static ASKS_FOR_JSON: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?:reply|respond|answer|return|output|format)(?: [a-z]+){0,4}? (?:(?:in|as|with|only|an?|valid|strict) )*JSON|",
            r"JSON (?:only|object only)|(?:只|仅|请)(?:回复|返回|输出|用|以)\s*JSON",
        ))
    });
    let (prompt, answer) = (call.exchange().prompt_text(), call.exchange().answer());
    let wants_json = call.exchange().wants_json || ASKS_FOR_JSON.is_match(&prompt);
    match &call.failure {
        Some(failure) => Some(format!("failed ({failure})")),
        None if prompt.is_empty() => None,
        None if answer.trim().is_empty() => Some("came back empty".to_owned()),
        None => (wants_json && !has_json(answer))
            .then(|| format!("asked for JSON and got {}", quote(answer))),
    }
}

fn has_json(text: &str) -> bool {
    let list = || serde_json::from_str::<Value>(text.get(text.find('[')?..=text.rfind(']')?)?).ok();
    json_within(text).or_else(list).is_some()
}

fn error_in_state(round: &Round) -> Option<(Spot, String)> {
    let mut gaps = round.gaps.iter().flatten().enumerate();
    if let Some((at, gap)) = gaps.find(|(_, gap)| is_error(&gap.problem)) {
        let error = format!("its feedback is {}", quote(&gap.problem));
        return Some((Spot::Gap(at), error));
    }
    if let Some(report) = round.report.as_ref().filter(|report| is_error(report)) {
        return Some((Spot::Round, format!("its report is {}", quote(report))));
    }
    let was_found = |id| round.finds.iter().any(|find| find.fate.doc() == Some(id));
    let mut docs = round.docs.iter().filter(|doc| was_found(doc.id));
    if let Some(doc) = docs.find(|doc| is_error(&doc.text)) {
        return Some((Spot::Round, format!("a doc is {}", quote(&doc.text))));
    }
    let fields = round.score().and(round.other_state.as_object())?;
    fields.iter().find_map(|(name, value)| {
        let text = value.as_str().filter(|text| !text.is_empty())?;
        let is_for_errors = ERROR_FIELDS.contains(&name.as_str());
        is_for_errors.then(|| (Spot::Round, format!("`{name}` holds {}", quote(text))))
    })
}
