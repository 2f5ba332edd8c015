//! Steps that fail in a row.

use std::sync::Arc;

use super::STRIKES;
use crate::run::{Step, StepStatus};
use crate::store::{History, StepRecord};

/// In how many of the latest finished rounds `step` failed.
pub(super) fn failed_rounds(history: &History, step: &str) -> usize {
    let finished = history
        .rounds
        .iter()
        .rev()
        .filter(|round| round.decision().is_some());
    let failed =
        |record: &Arc<StepRecord>| record.step == step && record.status == StepStatus::Failed;
    finished
        .take_while(|round| round.steps.iter().any(failed))
        .count()
}

/// Why the round may not go on, if a step that repeats has just failed once too often.
///
/// The failures stay on record, since the model is to learn from them once the run is resumed.
pub(super) fn within_round(history: &History) -> Option<String> {
    let steps = &history.unfinished().filter(|_| !history.is_resumed)?.steps;
    let last = steps.last()?;
    let stem = Step::stem(&last.step);
    let repeats = steps
        .iter()
        .rev()
        .filter(|own| Step::stem(&own.step) == stem);
    let failures = repeats
        .take_while(|own| own.status == StepStatus::Failed)
        .count();
    (failures > 0 && failures.is_multiple_of(STRIKES)).then(|| {
        format!(
            "`{stem}` has failed {failures} times in a row: {}",
            last.note
        )
    })
}
