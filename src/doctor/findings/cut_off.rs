//! The loop is stopped by its cap on rounds while it is still improving.

use super::{Finding, LintContext, LintResult, Spot};
use crate::run::{FieldRole, Status, StopReason};

/// Least gain of the last round, as a share of the scale.
const GAIN: f64 = 0.03;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Score)?;
    let kept = cx.kept();
    let [.., (_, before), (last, now)] = kept[..] else {
        return Ok(Vec::new());
    };
    let is_at_cap = match cx.run.status {
        Status::Finished { reason, .. } => Some(reason == StopReason::MaxRounds),
        _ => cx.cap.map(|cap| cx.rounds.len() >= cap),
    };
    let is_improving = cx.is_climbing() && now - before >= cx.margin(GAIN);
    let may_be_capped = is_at_cap.unwrap_or(cx.threshold.is_some() && kept.len() > 2);
    if cx.is_accepted || !cx.has_ended() || !is_improving || !may_be_capped {
        return Ok(Vec::new());
    }
    let recent = &kept[kept.len().saturating_sub(3)..];
    let evidence = format!(
        "It stopped after round {} while the score was still improving: {}",
        last.number,
        cx.course(recent)
    );
    let advice = cx.advice(
        "Raise stop.max_rounds.",
        "Raise the cap on rounds, and stop on a lack of gain instead.",
    );
    let finding = Finding::warning([last.number], evidence, advice).at(Spot::Score);
    Ok(vec![finding.note_if(is_at_cap.is_none())])
}
