//! A crash or a default is logged as a score.

use std::sync::LazyLock;

use regex::Regex;

use super::{Finding, LintContext, LintResult, Spot, examples, quote};
use crate::infer::prose::PASSAGE;
use crate::run::{FieldRole, Round, Scale, UNSCORED_REVIEW};
use crate::text::pattern;

/// Least share of the scale that the rounds around a zero have, for it to stand out.
const DECENT: f64 = 0.3;
/// Least share of its words that a draft has from the one before, to be about as good.
const ALIKE: f64 = 0.6;
/// Most bytes of a note that stands in for a review. A real review may speak of a fallback too.
const NOTE_BYTES: usize = 200;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Score)?;
    let suspect = |(at, (round, _)): (usize, &(&Round, f64))| {
        let why = match excuse(round) {
            Some(excuse) => format!("its verdict says {}", quote(excuse)),
            None if round.other_state[UNSCORED_REVIEW] == true => {
                "its review gives no score".to_owned()
            }
            None => unexplained_zero(cx, at)?.to_owned(),
        };
        Some((
            round.number,
            format!(
                "Round {} has a score of {}, but {why}",
                round.number,
                cx.score_label(round)
            ),
        ))
    };
    let external = cx
        .scored
        .iter()
        .enumerate()
        .filter(|_| cx.run.provenance.is_external());
    let (rounds, reasons): (Vec<_>, Vec<_>) = external.filter_map(suspect).unzip();
    if rounds.is_empty() {
        return Ok(Vec::new());
    }
    let advice = "Where the judge fails, ask again, or log the round with no score and no default.";
    let was_discarded = |number: &u32| {
        cx.run
            .round(*number)
            .is_some_and(|round| round.outcome().is_discarded)
    };
    let is_harmless = rounds.iter().all(was_discarded);
    Ok(vec![
        Finding::warning(rounds, examples(reasons), advice)
            .at(Spot::Score)
            .note_if(is_harmless),
    ])
}

/// A short text of the state which says that no real verdict was given.
fn excuse(round: &Round) -> Option<&str> {
    static EXCUSE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?:review|evaluation|critique|judge|judging|scoring|grading)(?: was)? (?:skipped|failed|unavailable|timed out)|",
            r"(?:default|fallback) (?:score|rating|evaluation)|(?:not|n't|to) parse (?:the )?(?:score|evaluation|verdict|review)|",
            r"默认(?:分|评分|为)|(?:评审|评估|审核|评分)(?:失败|跳过|超时)|跳过(?:评审|评估|审核)",
        ))
    });
    let texts = round
        .state()?
        .fields()
        .filter_map(|(_, value)| value.as_str());
    let gaps = round.gaps.iter().flatten().map(|gap| gap.problem.as_str());
    static ALERT: LazyLock<Regex> = LazyLock::new(|| pattern("⚠|WARN|ERROR|警告"));
    let logged = round.state()?[PASSAGE].as_str().unwrap_or_default().lines();
    texts
        .chain(gaps)
        .chain(logged.filter(|line| ALERT.is_match(line)))
        .find(|text| text.len() <= NOTE_BYTES && EXCUSE.is_match(text))
}

fn unexplained_zero(cx: &LintContext, at: usize) -> Option<&'static str> {
    let (round, _) = cx.scored[at];
    let is_zero = |round: &Round| {
        round
            .score()
            .is_some_and(|score| score == 0.0 || score == -1.0)
    };
    if !is_zero(round) || cx.run.scale == Some(Scale::PassFail) || at == 0 {
        return None;
    }
    let mut around = cx.scored[at - 1..]
        .iter()
        .take(3)
        .filter(|(other, _)| !is_zero(other))
        .peekable();
    let is_rating = cx.run.scale().limit().is_some();
    let stands_out =
        around.peek().is_some() && around.all(|(_, share)| !is_rating || *share >= DECENT);
    let draft = cx
        .drafts
        .iter()
        .position(|draft| draft.round.number == round.number);
    let pair = draft.and_then(|at| cx.drafts.get(at.checked_sub(1)?..=at));
    let has_reasons = round.gaps.as_ref().is_some_and(|gaps| !gaps.is_empty());
    // A count of errors that has fallen to nothing is a success.
    let is_solved = cx.run.direction.is_better(0.0, 1.0) && at + 1 == cx.scored.len();
    match pair {
        _ if !stands_out || has_reasons || is_solved => None,
        Some([old, new]) => (old.words.share_in(&new.words) >= ALIKE)
            .then_some("no gap, and a draft much like the one before"),
        _ => Some("nothing explains it, and the rounds around it are far from 0"),
    }
}
