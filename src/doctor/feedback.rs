//! Feedback that does not get acted on.

use super::ledger::{Entry, Verdict, assessed};
use super::{Case, Finding, Spot, examples, quote};
use crate::run::{FieldRole, Gap};
use crate::text::lexicon::Subject;

const STUCK_ROUNDS: usize = 3;
/// As a share of the scale.
const CLIMB: f64 = 0.05;

pub(super) fn stuck_gap(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Gaps)?;
    let rounds = assessed(case.run);
    let stuck = |entry: &Entry| {
        let seen = entry.rounds();
        let open_for = rounds
            .iter()
            .rev()
            .take_while(|round| seen.contains(&round.number))
            .count();
        let last = entry
            .sightings
            .last()
            .filter(|_| open_for >= STUCK_ROUNDS)?;
        let open = format!(
            "{} has been open for {open_for} rounds",
            quote(&last.gap.to_string())
        );
        let evidence = match entry.verdict {
            Some(verdict) => format!("{open}: {} ({}).", entry.reason(), verdict.name()),
            None => format!("{open}. Why is not known, as {}.", entry.reason()),
        };
        let is_harmless = case.is_accepted() || is_being_closed(case, entry);
        let numbers = seen[seen.len() - open_for..].to_vec();
        let found = Finding::new(!is_harmless, numbers, evidence, remedy(case, entry.verdict));
        Some(Finding {
            about: last.gap.to_string(),
            ..found.at(Spot::Gap(last.index))
        })
    };
    Ok(case.ledger.iter().filter_map(stuck).collect())
}

/// Whether the report is taking up what was found for it, and the score is still climbing.
fn is_being_closed(case: &Case, entry: &Entry) -> bool {
    let is_climbing = matches!(case.scored()[..], [.., (_, old), (_, new)] if new - old >= CLIMB);
    is_climbing && entry.verdict == Some(Verdict::FixedButFlagged)
}

fn remedy(case: &Case, verdict: Option<Verdict>) -> &'static str {
    match verdict {
        Some(Verdict::NeverSearched) => case.advice(
            "Raise report.queries_per_round, so that every gap gets its turn, and keep \
             report.feedback at \"actionable\".",
            "Have the judge give a query with each gap, and search for all of them, not just the \
             first.",
        ),
        Some(Verdict::NothingFound) => case.advice(
            "The sources may not have it. Raise search.results or \
             budget.research_tokens_per_round, add a source, or stop asking for it in the rubric.",
            "The sources may not have it. Search in other words or elsewhere, or let the report \
             say that it is not known.",
        ),
        Some(Verdict::FoundButUnused) => case.advice(
            "What was found does not reach the report. Make room with report.max_docs and \
             budget.research_tokens_per_round; if there is room, look at prompts.write.",
            "The writer passes over what was found. Put each new doc beside its gap in the \
             writer's prompt, and check that the prompt is not cut short.",
        ),
        Some(Verdict::FixedButFlagged) => case.advice(
            "The fix is partial, or not accepted. Say in rubric.NAME.anchors what is enough; for \
             a rule, see its [rules.NAME].",
            "The fix is partial, or not accepted. Say in its prompt what is enough, and show it \
             its last feedback.",
        ),
        _ => case.run.labels.advice.unwrap_or(
            "Save each round's queries, docs and report, and the ledger will name the broken link.",
        ),
    }
}

pub(super) fn vague_feedback(case: &Case) -> Result<Vec<Finding>, &'static str> {
    case.needs(FieldRole::Gaps)?;
    let is_vague = |gap: &Gap| {
        let known = format!(
            "{} {}",
            case.run.goal,
            gap.section.as_deref().unwrap_or_default()
        );
        let says_nothing = |text: &str| Subject::of(text, &known).is_empty();
        // Our own loop makes a query up where the judge gives none, so that proves nothing.
        let query = gap
            .query
            .as_deref()
            .filter(|_| !case.run.provenance.is_built_in());
        gap.rule.is_none() && says_nothing(&gap.problem) && query.is_none_or(says_nothing)
    };
    let gaps = case.rounds.iter().flat_map(|round| {
        round
            .gaps
            .iter()
            .flatten()
            .enumerate()
            .map(|(at, gap)| (round.number, at, gap))
    });
    let (vague, concrete): (Vec<_>, Vec<_>) = gaps.partition(|(.., gap)| is_vague(gap));
    let Some((_, at, _)) = vague.last() else {
        return Ok(Vec::new());
    };
    let evidence = format!(
        "{} of {} gaps name nothing to act on: {}",
        vague.len(),
        vague.len() + concrete.len(),
        examples(vague.iter().map(|(.., gap)| quote(&gap.problem)))
    );
    let advice = case.advice(
        "Set report.feedback to \"actionable\", and give rubric.NAME.anchors that name what a \
         good section has.",
        "Have the judge's prompt ask for a section, what exactly is missing, and a search query, \
         for each gap.",
    );
    let is_warning = !case.is_accepted() && vague.len() * 3 >= concrete.len();
    Ok(vec![
        Finding::new(
            is_warning,
            vague.iter().map(|(round, ..)| *round),
            evidence,
            advice,
        )
        .at(Spot::Gap(*at)),
    ])
}
