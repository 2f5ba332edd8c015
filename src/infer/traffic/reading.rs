//! One line that tells the user what a run's rounds were taken from.

use itertools::Itertools;

use super::Traffic;
use super::outcome::Panel;
use crate::infer::values::RawScore;
use crate::run::{ChosenBy, Direction, FieldRole, Run};
use crate::text::format::plural;

/// What the calls of one run showed.
#[derive(Default)]
pub struct Reading {
    calls: usize,
    rounds: usize,
    verdicts: usize,
    /// The most votes, and the most rival drafts, of any round.
    votes: usize,
    rivals: usize,
    /// Where the first score was found.
    score: Option<String>,
    /// What the judge's prompt says, or else the name of the score's field implies.
    pub direction: Direction,
}

impl Reading {
    pub fn of(traffic: &Traffic, run: &[usize], panels: &[Panel]) -> Self {
        let (at, vote) = panels.iter().flat_map(Panel::votes).next().unzip();
        let source = at.and_then(|at| {
            let field = &traffic.judges[at].as_ref()?.verdict.score.as_ref()?.field;
            Some(match (field, traffic.calls[at].fields.is_some(), vote?) {
                (None, ..) => "the judge's marks taken together".to_owned(),
                (Some(field), true, _) => format!("the judge's `{field}`"),
                (_, _, RawScore::Passes(_)) => "the judge's pass or fail".to_owned(),
                _ => "the mark in the judge's prose".to_owned(),
            })
        });
        Self {
            direction: panels.iter().find_map(Panel::direction).unwrap_or_default(),
            calls: run.len(),
            rounds: panels.len(),
            verdicts: panels.iter().filter(|panel| panel.has_verdict()).count(),
            votes: panels
                .iter()
                .map(|panel| panel.votes().len())
                .max()
                .unwrap_or(0),
            rivals: panels.iter().map(|panel| panel.rivals).max().unwrap_or(0),
            score: source,
        }
    }

    pub fn is_loop(&self) -> bool {
        self.rounds > 0
    }

    pub fn line(&self, run: &Run, has_ended: bool) -> String {
        let (calls, rounds) = (plural(self.calls, "call"), plural(self.rounds, "round"));
        let yet = if has_ended { "" } else { " so far" };
        let shape = match (self.rounds, self.verdicts) {
            (0, _) => return format!("No loop in {calls}{yet}: none judges an earlier reply"),
            (_, 0) => format!("{rounds} from {calls}, each a rewrite of the last; no call judges"),
            (1, _) if has_ended => format!("1 round from {calls}: judged once, and not repeated"),
            _ => format!("{rounds} from {calls}, cut after each verdict"),
        };
        let mut mapped = run.fields.iter().filter(|field| field.by != ChosenBy::Name);
        let score = match (
            mapped.find(|field| field.role == FieldRole::Score),
            &self.score,
        ) {
            (Some(field), _) => field.source().map(|path| format!("the score is `{path}`")),
            (_, Some(_)) if self.votes > 1 => {
                Some(format!("the score is the mean of {} judges", self.votes))
            }
            (_, Some(source)) => Some(format!("the score is {source}")),
            _ => (self.verdicts > 0).then(|| "the judge gives no score".to_owned()),
        };
        let best =
            (self.rivals > 1).then(|| format!("the best of {} drafts is shown", self.rivals));
        let direction = (run.direction == Direction::Lower).then(|| "lower is better".to_owned());
        [Some(shape), score, direction, best]
            .into_iter()
            .flatten()
            .join("; ")
    }
}
