//! The JSON of `run`, `resume` and `show`. Scripts rely on every field: add, but never change.

use serde_json::{Value, json};

use crate::run::{Doc, Round, Run, Status};

pub fn runs(runs: impl IntoIterator<Item = Value>) -> Value {
    json!({ "runs": Value::from_iter(runs) })
}

/// With all its rounds, or `only` that one.
pub fn run(run: &Run, only: Option<u32>) -> Value {
    let rounds = run
        .rounds
        .iter()
        .filter(|round| only.is_none_or(|only| only == round.number));
    let suspension = match &run.status {
        Status::Suspended(suspension) => Some(suspension.message.clone()),
        _ => None,
    };
    json!({
        "id": run.id,
        "name": run.name,
        "path": run.path.to_string_lossy(),
        "goal": run.goal,
        "status": (run.status != Status::Unknown).then(|| run.status.name()),
        "reason": run.status.reason(),
        "accepted": (run.status != Status::Unknown).then(|| run.status.is_accepted()),
        "best_round": run.best_round,
        "scale": run.scale,
        "warnings": Value::from_iter(run.all_warnings().chain(suspension)),
        "rounds": Value::from_iter(rounds.map(|each| round(each))),
    })
}

fn round(round: &Round) -> Value {
    let (usage, evaluation) = (round.usage(), round.evaluation.clone().unwrap_or_default());
    let gaps = round.gaps.as_ref().map(|gaps| {
        let gaps = gaps.iter().map(|gap| json!({ "id": gap.id, "section": gap.section, "problem": gap.problem, "query": gap.query }));
        Value::from_iter(gaps)
    });
    json!({
        "round": round.number,
        "score": round.score(),
        "report": round.report,
        "tokens": usage.tokens(),
        "tokens_estimated": usage.estimated,
        "cost": usage.cost,
        "queries": Value::from_iter(round.sent_queries().map(|query| query.text.as_str())),
        "dimensions": evaluation.dimensions,
        "violations": evaluation.violations,
        "docs": Value::from_iter(round.docs.iter().map(doc)),
        "gaps": gaps,
    })
}

fn doc(doc: &Doc) -> Value {
    json!({
        "id": doc.id,
        "url": doc.url,
        "title": doc.title,
        "text": doc.text,
        "summary": doc.summary,
        "relevance": doc.relevance,
        "sections": doc.sections,
    })
}
