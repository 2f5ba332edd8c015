//! Suspends a run whose steps fail in a row.

use super::{Done, Halt, MAX_FAILURES};
use crate::run::{Step, StepStatus, SuspendReason};
use crate::store::History;

/// Suspends the run if `step`, which has just ended as `done`, fails round after round.
pub(super) fn check_across_rounds(history: &History, step: &str, done: &Done) -> Result<(), Halt> {
    let finished = (history.rounds.iter()).filter(|round| round.decision().is_some());
    let failed_before = finished.rev().take_while(|round| {
        (round.steps.iter()).any(|taken| taken.step == step && taken.status == StepStatus::Failed)
    });
    let has_failed = done.status == StepStatus::Failed && done.next.is_none();
    if has_failed && failed_before.count() + 1 >= MAX_FAILURES {
        let note = &done.note;
        let message = format!("`{step}` has failed in {MAX_FAILURES} rounds in a row: {note}");
        return Err(Halt::suspend(SuspendReason::Failures, message));
    }
    Ok(())
}

/// Suspends the run if a step that repeats within a round has just failed once too often.
///
/// The failures stay on record, since the model is to learn from them once the run is resumed.
pub(super) fn check_within_round(history: &History) -> Result<(), Halt> {
    let steps = history.unfinished_steps();
    let Some(last) = steps.last().filter(|_| !history.is_resumed) else {
        return Ok(());
    };
    let (stem, note) = (Step::stem(&last.step), &last.note);
    let repeats = steps.iter().filter(|step| Step::stem(&step.step) == stem);
    let has_failed = repeats.rev().map(|step| step.status == StepStatus::Failed);
    let failures = has_failed.take_while(|has_failed| *has_failed).count();
    if failures > 0 && failures.is_multiple_of(MAX_FAILURES) {
        let message = format!("`{stem}` has failed {failures} times in a row: {note}");
        return Err(Halt::suspend(SuspendReason::Failures, message));
    }
    Ok(())
}
