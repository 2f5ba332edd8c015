//! The judge's gaps name nothing to act on.

use super::{Finding, LintContext, LintResult, Spot, examples, quote};
use crate::run::{FieldRole, Gap, Run};
use crate::text::lexicon;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Gaps)?;
    let gaps = cx.rounds.iter().flat_map(|round| {
        let gaps = round.gaps.iter().flatten().enumerate();
        gaps.map(|(at, gap)| (round.number, at, gap))
    });
    let (vague, concrete): (Vec<_>, Vec<_>) = gaps.partition(|(.., gap)| is_vague(gap, cx.run));
    let Some(&(_, at, _)) = vague.last() else {
        return Ok(Vec::new());
    };
    let evidence = format!(
        "{} of {} gaps name nothing to act on: {}",
        vague.len(),
        vague.len() + concrete.len(),
        examples(vague.iter().map(|(.., gap)| quote(&gap.problem)))
    );
    let advice = cx.advice(
        "Set report.feedback to \"actionable\", and give rubric.NAME.anchors that name what a \
         good section has.",
        "Have the judge's prompt ask for a section, what exactly is missing, and a search query, \
         for each gap.",
    );
    let rounds = vague.iter().map(|(round, ..)| *round);
    let finding = Finding::warning(rounds, evidence, advice).at(Spot::Gap(at));
    let is_rare = vague.len() < concrete.len();
    Ok(vec![finding.note_if(cx.is_accepted || is_rare)])
}

fn is_vague(gap: &Gap, run: &Run) -> bool {
    let known = format!("{} {}", run.goal, gap.section.as_deref().unwrap_or(""));
    let says_nothing = |text: &str| lexicon::is_vague(text, &known);
    // A built-in loop makes a query up where the judge gives none, so that proves nothing.
    let has_no_query =
        run.provenance.is_built_in() || gap.query.as_deref().is_none_or(says_nothing);
    gap.rule.is_none() && says_nothing(&gap.problem) && has_no_query
}
