//! The answer in a word and in two sentences: what is happening, why, and what to change.

use super::findings::cause_of;
use super::{Finding, LintContext};
use crate::run::FieldRole;
use crate::text::format::plural;
use crate::text::sentences;

/// Fewest rounds that show a lack of progress.
const TELLING_ROUNDS: usize = 3;
/// Least gain over the first round, as a share of the scale, that is progress.
const PROGRESS: f64 = 0.03;
/// Warnings that show a loop to be getting nowhere, whatever it gained at first.
const STALLS: [&str; 5] = [
    "wasted-rounds",
    "plateau",
    "oscillation",
    "ends-below-best",
    "unchanged-draft",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Health {
    NotConverging,
    #[default]
    CannotTell,
    Converging,
    Converged,
}

impl Health {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::NotConverging => "Not converging",
            Self::CannotTell => "Cannot tell",
            Self::Converging => "Converging",
            Self::Converged => "Converged",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub health: Health,
    /// What is happening, the likeliest cause, and what to change.
    pub summary: String,
    /// As much of that as a line holds. Both start with the health and a colon.
    pub headline: String,
}

pub fn assess(cx: &LintContext, findings: &[Finding]) -> Answer {
    let warned = |id: &str| findings.iter().any(|it| it.is_warning && it.id == id);
    let (health, state) = match cx.scored.is_empty() {
        true => by_gaps(cx, findings.iter().any(|it| it.is_warning)),
        false => by_scores(cx, &warned),
    };
    let likeliest = findings.iter().find(|finding| finding.is_warning);
    let cause = likeliest.map(|finding| {
        let advice = finding.remedies.first().map(|remedy| remedy.brief.as_str());
        let advice = advice
            .or(sentences(&finding.advice).first().copied())
            .unwrap_or_default();
        let lead = match health {
            Health::NotConverging => "Likeliest cause:",
            _ => "But",
        };
        let (first, rest) = advice.split_at(advice.ceil_char_boundary(1));
        format!(
            " {lead} {}, so {}{}.",
            cause_of(finding.id),
            first.to_lowercase(),
            rest.trim_end_matches('.')
        )
    });
    let gist = match likeliest.map(|finding| cause_of(finding.id)) {
        Some(cause) if health == Health::NotConverging => format!("most likely, {cause}"),
        Some(cause) if health != Health::CannotTell => format!("{state}, but {cause}"),
        _ => state.clone(),
    };
    Answer {
        health,
        summary: format!("{}: {state}.{}", health.label(), cause.unwrap_or_default()),
        headline: format!("{}: {gist}.", health.label()),
    }
}

fn by_scores(cx: &LintContext, warned: &dyn Fn(&str) -> bool) -> (Health, String) {
    let kept = Some(cx.kept())
        .filter(|kept| !kept.is_empty())
        .unwrap_or(cx.scored.clone());
    let (&(first, start), &(last, end)) = (&kept[0], &kept[kept.len() - 1]);
    let (score, rounds) = (cx.score_label(last), plural(cx.rounds.len(), "round"));
    let course = match kept.len() {
        1 if cx.scored.len() > 1 => format!("nothing in {rounds} has beaten {score}"),
        1 => format!("round {} scored {score}", last.number),
        _ => format!(
            "the score went from {} to {score} in {rounds}",
            cx.score_label(first)
        ),
    };
    let is_stalled =
        STALLS.into_iter().any(warned) || (warned("stuck-gap") && end - start < 3.0 * PROGRESS);
    let has_given_up =
        cx.run.status.is_accepted() == Some(false) && cx.has_ended() && !warned("cut-off");
    if cx.scored.len() < 2
        && (!cx.is_accepted || warned("suspect-score") || warned("swallowed-error"))
    {
        (
            Health::CannotTell,
            format!(
                "only round {} has a score, so let it run on, or save every round",
                last.number
            ),
        )
    } else if cx.is_accepted && cx.is_pass_assumed() {
        (
            Health::Converged,
            format!("{course}, which is taken to pass"),
        )
    } else if cx.is_accepted {
        (Health::Converged, course)
    } else if has_given_up || (is_stalled && !cx.is_climbing()) {
        (Health::NotConverging, stall(cx, course))
    } else if end - start >= cx.margin(PROGRESS) {
        (Health::Converging, course)
    } else if cx.scored.len() < TELLING_ROUNDS {
        (
            Health::CannotTell,
            format!("{course}, which is too few to show a trend"),
        )
    } else {
        (Health::NotConverging, stall(cx, course))
    }
}

fn stall(cx: &LintContext, course: String) -> String {
    let best = cx.run.best_round.and_then(|number| cx.run.round(number));
    let later = |best: &crate::run::Round| {
        cx.rounds
            .iter()
            .filter(|it| it.number > best.number)
            .count()
    };
    match best.filter(|best| later(best) > 0) {
        Some(best) => format!(
            "the best score is {}, in round {} of {}",
            cx.score_label(best),
            best.number,
            best.number as usize + later(best)
        ),
        None => course,
    }
}

fn by_gaps(cx: &LintContext, has_warnings: bool) -> (Health, String) {
    let counts = Vec::from_iter(
        (super::ledger::assessed(cx.run).iter())
            .filter(|round| round.is_finished)
            .filter_map(|round| Some(round.gaps.as_ref()?.len())),
    );
    let rounds = plural(counts.len(), "round");
    let has_work = !cx.drafts.is_empty() || counts.iter().any(|count| *count > 0);
    match counts[..] {
        [.., 0] if has_work => (Health::Converged, format!("no gap is left after {rounds}")),
        [first, .., last] if has_work && last < first && !has_warnings => (
            Health::Converging,
            format!("the gaps went from {first} to {last} in {rounds}"),
        ),
        [_, _, .., last] if has_work => (
            Health::NotConverging,
            format!(
                "after {rounds}, the judge still raises {}",
                plural(last, "gap")
            ),
        ),
        _ if cx.rounds.is_empty() && !cx.has_ended() => {
            (Health::CannotTell, "no round has ended yet".to_owned())
        }
        _ if cx.run.lacks(FieldRole::Score) && cx.run.lacks(FieldRole::Gaps) => (
            Health::CannotTell,
            "the run has no score and no feedback, so save those with each round".to_owned(),
        ),
        _ => (
            Health::CannotTell,
            "too few rounds have been judged so far".to_owned(),
        ),
    }
}
