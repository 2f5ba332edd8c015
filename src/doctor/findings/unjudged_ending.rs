//! The loop ends on a draft that no judge has seen.

use super::{Finding, LintContext, LintResult, Spot};
use crate::run::{FieldRole, Round, Standing, Status};

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Report)?;
    let is_judged = |round: &&Round| round.score().is_some() || round.gaps.is_some();
    let mut rounds = cx.run.rounds.iter().map(AsRef::<Round>::as_ref);
    let Some((last, judged)) = rounds.next_back().zip(rounds.rfind(is_judged)) else {
        return Ok(Vec::new());
    };
    let is_new = last.report.is_some() && last.report != judged.report;
    if is_judged(&last) || !is_new || !cx.has_ended() || !cx.run.provenance.is_external() {
        return Ok(Vec::new());
    }
    let evidence = format!(
        "Round {} revised the draft and was never judged; the last verdict is on round {}",
        last.number, judged.number
    );
    let advice = "Judge the last revision too, or return the best draft that was judged.";
    // Files do not say whether their loop is still at work.
    let may_go_on = cx.run.status == Status::External(Standing::Unknown) && !last.is_finished;
    Ok(vec![
        Finding::warning([last.number], evidence, advice)
            .at(Spot::Diff)
            .note_if(may_go_on || cx.is_accepted),
    ])
}
