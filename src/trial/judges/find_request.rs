//! The request that another program sent to its judge: finding it, and editing it.

use std::sync::Arc;

use serde_json::Value;

use crate::run::{Call, CallKind, Round};

/// Of the calls that have the report in their prompt, the last whose reply has the round's score or
/// a dimension's name; else the last.
pub fn judge_call(round: &Round) -> Option<&Arc<Call>> {
    let longest = round
        .report
        .as_ref()?
        .lines()
        .max_by_key(|line| line.len())?
        .trim();
    let opening = &longest[..longest.floor_char_boundary(60)];
    // A program may put the report in its prompt as JSON.
    let quoted = Value::from(opening).to_string();
    let has_report = |call: &&Arc<Call>| {
        let prompt = call.exchange().prompt_text();
        let is_in_prompt = prompt.contains(opening) || prompt.contains(quoted.trim_matches('"'));
        call.kind == CallKind::Model && call.failure.is_none() && is_in_prompt
    };
    let dimensions = round.evaluation.iter().flat_map(|own| &own.dimensions);
    let signs = dimensions.map(|own| own.name.clone());
    let signs = Vec::from_iter(signs.chain(round.score().map(|score| score.to_string())));
    let has_verdict = |call: &&Arc<Call>| {
        let reply = call.exchange().answer();
        signs.iter().any(|sign| reply.contains(sign))
    };
    let calls = round.steps.iter().flat_map(|step| &step.calls);
    calls.filter(has_report).max_by_key(has_verdict)
}

/// The lines that an edit changed, so that it carries over to other rounds' prompts. An added line
/// is tied to the one before it.
pub fn replacements(old: &str, new: &str) -> Vec<(String, String)> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let ops = similar::capture_diff_slices(similar::Algorithm::Patience, &old, &new);
    let changed = ops
        .iter()
        .map(|op| op.as_tag_tuple())
        .filter(|(tag, ..)| *tag != similar::DiffTag::Equal);
    let pair = |(_, gone, come): (_, std::ops::Range<usize>, std::ops::Range<usize>)| {
        let anchor = old[..gone.start]
            .iter()
            .rposition(|line| !line.trim().is_empty())
            .filter(|_| old[gone.clone()].concat().trim().is_empty());
        let (before, after) = match anchor {
            Some(at) => (&old[at..gone.start], &old[..0]),
            None if gone.is_empty() => {
                (&old[..0], old.get(gone.end..=gone.end).unwrap_or_default())
            }
            None => (&old[..0], &old[..0]),
        };
        (
            [before, &old[gone], after].concat().join("\n"),
            [before, &new[come], after].concat().join("\n"),
        )
    };
    changed.map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_of_one_round_s_prompt_carries_over_to_another_s() {
        let edits = replacements(
            "Judge it.\nBe fair.\n\nreport 1",
            "Read.\nJudge it.\nBe strict.\nCite.\n\nreport 1",
        );
        let edited = edits.iter().fold(
            "Judge it.\nBe fair.\n\nreport 2".to_owned(),
            |text, (old, new)| text.replace(old, new),
        );
        assert_eq!(edited, "Read.\nJudge it.\nBe strict.\nCite.\n\nreport 2");
    }
}
