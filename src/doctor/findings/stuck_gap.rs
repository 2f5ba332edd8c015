//! A gap stays open round after round.

use super::{Finding, LintContext, LintResult, Spot, quote};
use crate::doctor::ledger::{Entry, Verdict, assessed};
use crate::run::{FieldRole, Round};

const STUCK_ROUNDS: usize = 3;
/// Least gain, as a share of the scale, at which the score is still climbing.
const CLIMB: f64 = 0.05;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Gaps)?;
    let rounds = assessed(cx.run);
    let stuck = |entry| stuck(cx, entry, &rounds);
    Ok(cx.ledger.iter().filter_map(stuck).collect())
}

fn stuck(cx: &LintContext, entry: &Entry, rounds: &[&Round]) -> Option<Finding> {
    let seen = entry.rounds();
    if seen.len() < STUCK_ROUNDS {
        return None;
    }
    let latest_first = rounds.iter().rev().map(|round| round.number);
    // A judge with much to say may pass over a gap for a round, and that does not close it.
    let mut silent = 0;
    let open_in = latest_first.take_while(|number| {
        silent = if seen.contains(number) { 0 } else { silent + 1 };
        silent <= usize::from(rounds.len() > 2 * STUCK_ROUNDS)
    });
    let open_in = Vec::from_iter(open_in.filter(|number| seen.contains(number)));
    if open_in.len() < STUCK_ROUNDS {
        return None;
    }
    let last = entry.sightings.last()?;
    let gap = last.gap.to_string();
    let open = format!(
        "{} has been raised in {} rounds",
        quote(&gap),
        open_in.len()
    );
    let evidence = match entry.verdict {
        Some(verdict) => format!("{open}: {} ({}).", entry.reason(), verdict.name()),
        None => format!("{open}."),
    };
    let is_climbing = matches!(cx.scored[..], [.., (_, old), (_, new)] if new - old >= CLIMB);
    let is_being_closed = is_climbing && entry.verdict == Some(Verdict::FixedButFlagged);
    let finding = Finding::warning(open_in, evidence, advice(cx, entry.verdict));
    let finding = finding.about(gap).at(Spot::Gap(last.index));
    Some(finding.note_if(cx.is_accepted || is_being_closed))
}

fn advice(cx: &LintContext, verdict: Option<Verdict>) -> &'static str {
    match verdict {
        Some(Verdict::NeverSearched) => cx.advice(
            "Raise report.queries_per_round, so that every gap gets its turn, and keep \
             report.feedback at \"actionable\".",
            "Have the judge give a query with each gap, and search for all of them, not just the \
             first.",
        ),
        Some(Verdict::NothingFound) => cx.advice(
            "The sources may not have it. Raise search.results or \
             budget.research_tokens_per_round, add a source, or stop asking for it in the rubric.",
            "The sources may not have it. Search in other words or elsewhere, or let the report \
             say that it is not known.",
        ),
        Some(Verdict::FoundButUnused) => cx.advice(
            "What was found does not reach the report. Make room with report.max_docs and \
             budget.research_tokens_per_round; if there is room, look at prompts.write.",
            "The writer passes over what was found. Put each new doc beside its gap in the \
             writer's prompt, and check that the prompt is not cut short.",
        ),
        Some(Verdict::FixedButFlagged) => cx.advice(
            "The fix is partial, or not accepted. Say in rubric.NAME.anchors what is enough; for \
             a rule, see its [rules.NAME].",
            "The fix is partial, or not accepted. Say in its prompt what is enough, and show it \
             its last feedback.",
        ),
        _ => cx.run.labels.advice.unwrap_or(
            "Save each round's queries, docs and report, and the ledger will name the broken link.",
        ),
    }
}
