//! The JSON that commands share. Scripts rely on every field: add, but never change.

use serde_json::{Value, json};

use crate::run::{Divergence, Doc, FieldRole, Gap, Mark, Round, Run, Scale, Step};

pub fn runs(runs: impl IntoIterator<Item = Value>) -> Value {
    json!({ "runs": Value::from_iter(runs) })
}

/// A run with all its rounds, or `only` that one.
pub fn run(run: &Run, only: Option<u32>) -> Value {
    let rounds = (run.rounds.iter()).filter(|round| only.is_none_or(|only| only == round.number));
    let fields = (run.fields.iter()).map(|field| (field.role.name(), field.source()));
    let held_up = run.hold_up().map(String::from);
    json!({
        "id": run.id,
        "name": run.name,
        "path": run.path.to_string_lossy(),
        "goal": run.goal,
        "tags": run.tags,
        "status": run.status.name(),
        "reason": run.status.reason(),
        "accepted": run.status.is_accepted(),
        "best_round": run.best_round,
        "scale": run.scale.and_then(Scale::limit),
        "direction": run.direction.name(),
        "parent": run.parent,
        "reading": run.reading,
        "fields": (!run.fields.is_empty()).then(|| Value::from_iter(fields)),
        "warnings": Value::from_iter(run.all_warnings().chain(held_up)),
        "rounds": Value::from_iter(rounds.map(|each| round(run, each))),
    })
}

fn round(run: &Run, round: &Round) -> Value {
    let (usage, evaluation) = (round.usage, round.evaluation.clone().unwrap_or_default());
    let queries = round.sent_queries().map(|query| query.text.as_str());
    json!({
        "round": round.number,
        "score": round.score(),
        "mark": round.mark.map(Mark::name),
        "report": round.report,
        "tokens": usage.map(|usage| usage.tokens()),
        "tokens_estimated": usage.is_some_and(|usage| usage.estimated),
        "tokens_inherited": round.steps.iter().map(|step| step.inherited().tokens()).sum::<u64>(),
        "cost": usage.and_then(|usage| usage.cost),
        "queries": (!run.lacks(FieldRole::Queries)).then(|| Value::from_iter(queries)),
        "dimensions": evaluation.dimensions,
        "violations": evaluation.violations,
        "docs": (!run.lacks(FieldRole::Docs)).then(|| Value::from_iter(round.docs.iter().map(doc))),
        "gaps": round.gaps.as_ref().map(|gaps| Value::from_iter(gaps.iter().map(gap))),
    })
}

pub fn gap(gap: &Gap) -> Value {
    json!({ "id": gap.id, "section": gap.section, "problem": gap.problem, "query": gap.query })
}

pub fn divergence(divergence: &Divergence) -> Value {
    json!({
        "round": divergence.round,
        "step": divergence.step.as_deref().unwrap_or(Step::UNNAMED),
        "recorded": divergence.recorded,
        "actual": divergence.actual,
        "text": divergence.headline(),
        "outdated": divergence.is_outdated,
    })
}

pub fn doc(doc: &Doc) -> Value {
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
