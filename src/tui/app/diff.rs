//! Which two rounds the Diff screen compares.

use super::{App, Effect, Purpose};
use crate::compare::Side;
use crate::render::Role;
use crate::run::Run;
use crate::tui::target::Target;
use crate::tui::widgets::changes::Look;

#[derive(Default)]
pub struct Comparison {
    pub look: Look,
    /// What the user has marked: a run, and one round of it or else whichever is selected.
    pub(super) marked: Option<(Run, Option<u32>)>,
    /// Of the open run, if that is a fork.
    pub(super) parent: Option<Run>,
}

impl App {
    /// The selected round, against what is marked, else against its parent's, else the one before.
    pub(super) fn sides(&self) -> Option<(Side<'_>, Side<'_>)> {
        let to = Side {
            run: self.run.as_ref()?,
            round: self.round()?,
        };
        let number = to.round.number;
        let nearest = |run, number: u32| {
            let round = Run::round(run, number).or(run.rounds.last().map(|round| &**round))?;
            Some(Side { run, round })
        };
        let forked = to.run.forked_from().filter(|parent| parent.round <= number);
        let parent = self
            .comparison
            .parent
            .as_ref()
            .filter(|run| forked.is_some_and(|parent| parent.id == run.id));
        let from = match (&self.comparison.marked, parent) {
            (Some((run, round)), _) => nearest(run, round.unwrap_or(number))?,
            (None, Some(parent)) => nearest(parent, number)?,
            (None, None) => Side {
                run: to.run,
                round: to.run.round_before(to.round)?,
            },
        };
        Some((from, to))
    }

    /// Marks the selected run or round, or takes the mark off if it has it already.
    pub(super) fn mark(&mut self) -> Option<Effect> {
        if let Some(Target::Run(path)) = self.target() {
            return Some(Effect::Open(path.clone(), Purpose::Mark));
        }
        let (run, round) = (self.run.clone()?, self.round()?.number);
        self.set_mark(run, Some(round));
        None
    }

    pub(super) fn set_mark(&mut self, run: Run, round: Option<u32>) {
        let marked = &mut self.comparison.marked;
        let text = match marked
            .take()
            .filter(|(old, old_round)| old.id == run.id && *old_round == round)
        {
            Some(_) => "The mark is off.".to_owned(),
            None => {
                *marked = Some((run, round));
                let what = round.map_or("this run".to_owned(), |round| format!("round {round}"));
                format!("Marked {what}. Go to another round or run, and press d to compare it.")
            }
        };
        self.notice = Some((Role::Accent, text));
        self.lay_out();
    }
}
