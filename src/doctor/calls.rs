//! What the calls give away: failures taken for results, swelling prompts, and who judges.

use serde_json::Value;

use super::{Case, Finding, Spot, examples, quote};
use crate::run::{Call, CallKind, FieldRole, Round};
use crate::text::format::count;
use crate::text::lexicon::is_error;
use crate::text::{estimate_tokens, preview};

/// A smaller prompt does no harm, however it has grown.
const LARGE_PROMPT: u64 = 4000;
const MOSTLY: f64 = 0.7;

/// With the index of its step, and its own there.
fn calls(round: &Round) -> impl Iterator<Item = (Spot, &Call)> {
    let steps = round.steps.iter().enumerate();
    steps.flat_map(|(step, own)| {
        own.calls
            .iter()
            .enumerate()
            .map(move |(at, call)| (Spot::Call(step, at), &**call))
    })
}

/// Our own loop marks each failure as one, so this is about other programs'.
pub(super) fn swallowed_error(case: &Case) -> Result<Vec<Finding>, &'static str> {
    let of_round = |round: &&Round| {
        let (spot, what) = unanswered(round).or_else(|| error_in_state(round))?;
        let went_on = round.score().map_or("went on".to_owned(), |_| {
            format!("still got a score of {}", case.score(round))
        });
        Some((
            round.number,
            spot,
            format!("Round {} {went_on}, though {what}", round.number),
        ))
    };
    let found = Vec::from_iter(
        case.rounds
            .iter()
            .filter(|_| !case.run.provenance.is_built_in())
            .filter_map(of_round),
    );
    let Some((_, spot, _)) = found.last() else {
        return Ok(Vec::new());
    };
    let advice = "Where the code catches the error, retry; if that fails too, mark the round as \
                  not judged or stop, rather than go on with a default.";
    let evidence = examples(found.iter().map(|(.., text)| text.clone()));
    Ok(vec![
        Finding::new(
            true,
            found.iter().map(|(round, ..)| *round),
            evidence,
            advice,
        )
        .at(spot.clone()),
    ])
}

/// A call that gave nothing usable, and was not made again with a better result.
fn unanswered(round: &Round) -> Option<(Spot, String)> {
    let all = Vec::from_iter(calls(round).filter(|(_, call)| call.kind != CallKind::Page));
    let fault = |call: &Call| {
        let (content, asked) = (call.exchange().answer(), call.exchange().prompt_text());
        let wants_json = call.exchange().wants_json || asked.contains("JSON");
        let json = content
            .find(['{', '['])
            .zip(content.rfind(['}', ']']))
            .and_then(|(from, to)| content.get(from..=to));
        match &call.failure {
            Some(failure) => Some(format!("failed ({failure})")),
            None if asked.is_empty() => None,
            None if content.trim().is_empty() => Some("came back empty".to_owned()),
            None => (wants_json
                && json.is_none_or(|json| serde_json::from_str::<Value>(json).is_err()))
            .then(|| format!("asked for JSON and got {}", quote(content))),
        }
    };
    // A round with a field for its score and none in it has not made a result of the failure.
    let is_marked = round
        .evaluation
        .as_ref()
        .is_some_and(|own| own.score().is_none());
    all.iter()
        .enumerate()
        .filter(|_| !is_marked)
        .find_map(|(at, (spot, call))| {
            let what = fault(call)?;
            let is_retried = all[at + 1..]
                .iter()
                .any(|(_, later)| later.label == call.label && fault(later).is_none());
            (!is_retried).then(|| {
                (
                    spot.clone(),
                    format!("the call {} {what}", quote(&call.label)),
                )
            })
        })
}

fn error_in_state(round: &Round) -> Option<(Spot, String)> {
    let gap = round
        .gaps
        .iter()
        .flatten()
        .enumerate()
        .find(|(_, gap)| is_error(&gap.problem));
    let gap = gap.map(|(at, gap)| {
        (
            Spot::Gap(at),
            format!("its feedback is {}", quote(&gap.problem)),
        )
    });
    let texts = round
        .report
        .iter()
        .map(|own| ("its report is", own.as_str()))
        .chain(
            round
                .docs
                .iter()
                .filter(|doc| {
                    round
                        .finds
                        .iter()
                        .any(|find| find.fate.doc() == Some(doc.id))
                })
                .map(|doc| ("a doc is", &*doc.text)),
        );
    let text = texts
        .filter(|(_, text)| is_error(text))
        .map(|(what, text)| (Spot::Round, format!("{what} {}", quote(text))))
        .next();
    let mut fields = round
        .other_state
        .as_object()
        .into_iter()
        .flatten()
        .filter(|_| round.score().is_some());
    let field = fields.find(|(name, own)| {
        ["error", "exception", "parse_error", "错误"].contains(&name.as_str())
            && own.as_str().is_some_and(|text| !text.is_empty())
    });
    gap.or(text).or(field.map(|(name, own)| {
        (
            Spot::Round,
            format!("`{name}` holds {}", quote(&preview(own))),
        )
    }))
}

pub(super) fn context_bloat(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Tokens)?;
    let largest = |round: &'_ Round| {
        let to_models = calls(round)
            .filter(|(_, call)| matches!(call.kind, CallKind::Model | CallKind::Extractive));
        let own = to_models
            .max_by_key(|(_, call)| call.usage.input)
            .map(|(spot, call)| (spot, call.usage.input, call.exchange().prompt_text()));
        own.or(round
            .usage
            .filter(|_| !round.has_calls())
            .map(|usage| (Spot::Round, usage.tokens(), String::new())))
    };
    let sizes = Vec::from_iter(
        case.rounds
            .iter()
            .filter_map(|round| Some((*round, largest(round)?))),
    );
    let Some((last, (spot, size, text))) = sizes
        .last()
        .filter(|(_, (_, size, _))| *size >= LARGE_PROMPT)
    else {
        return Ok(Vec::new());
    };
    let growing = sizes
        .chunk_by(|a, b| a.1.1 < b.1.1)
        .next_back()
        .unwrap_or_default();
    let quoted = Vec::from_iter(last.docs.iter().filter(|doc| {
        doc.text.len() > 40 && doc.text.lines().take(1).all(|line| text.contains(line))
    }));
    let in_docs: u64 = quoted
        .iter()
        .flat_map(|doc| doc.text.lines())
        .filter(|line| text.contains(line))
        .map(estimate_tokens)
        .sum();
    let share = in_docs as f64 / estimate_tokens(text).max(1) as f64;
    let (numbers, evidence) = if growing.len() >= 3 && *size >= 2 * growing[0].1.1 {
        let what = if text.is_empty() {
            "A round's tokens keep"
        } else {
            "The largest prompt keeps"
        };
        let path = Vec::from_iter(growing.iter().map(|(_, (_, size, _))| count(*size))).join(" → ");
        (
            Vec::from_iter(growing.iter().map(|(round, _)| round.number)),
            format!("{what} growing: {path} tokens"),
        )
    } else if quoted.len() >= 3 && share >= MOSTLY {
        (
            vec![last.number],
            format!(
                "{:.0}% of a prompt of {} tokens is the text of {} docs",
                (share * 100.0).min(100.0),
                count(*size),
                quoted.len()
            ),
        )
    } else {
        return Ok(Vec::new());
    };
    let advice = case.lever(
        "Lower report.max_docs, report.summary_words or report.passage_words, and keep \
         report.incremental on.",
        "Summarise each doc once as it is found, and send the writer only the summaries that bear \
         on the open gaps.",
    );
    Ok(vec![
        Finding::new(
            !case.is_accepted() || *size >= 2 * LARGE_PROMPT,
            numbers,
            evidence,
            advice,
        )
        .at(spot.clone()),
    ])
}

pub(super) fn self_judging(case: &Case) -> Result<Vec<Finding>, &'static str> {
    let models = case.run.models.as_ref().ok_or("calls")?;
    let asks_twice = |round: &&&Round| {
        calls(round)
            .filter(|(_, call)| call.kind == CallKind::Model)
            .count()
            > 1
    };
    let judged = Vec::from_iter(
        case.rounds
            .iter()
            .filter(asks_twice)
            .filter(|round| round.score().is_some() || round.gaps.is_some()),
    );
    let ([model], Some(last)) = (&models[..], judged.last()) else {
        return Ok(Vec::new());
    };
    let advice = case.advice(
        "A model favours its own writing. Name another in models.judge, or with --judge-model.",
        "A model favours its own writing. If one of these calls is the judge's, give it to \
         another model.",
    );
    let spot = calls(last)
        .filter(|(_, call)| call.kind == CallKind::Model)
        .last()
        .map(|(spot, _)| spot);
    let evidence = format!("{model} both writes and judges: every model call goes to it");
    Ok(vec![
        Finding::new(
            true,
            judged.iter().map(|round| round.number),
            evidence,
            advice,
        )
        .at(spot.unwrap_or_default()),
    ])
}
