//! Whether a program's next call is at a breakpoint.

use indexmap::IndexSet;
use itertools::Itertools;

use super::Replayed;
use crate::engine::{Breakpoint, Progress};
use crate::run::{Call, Run, Standing, Status, Step};
use crate::sources::Reading;
use crate::sources::journal::Growing;
use crate::store::{Position, RunFolder};
use crate::text::format::some_of;

pub(super) struct Breakpoints {
    journal: Growing,
    /// Parallel calls stand at one place, which is hit once.
    last_hit: Option<String>,
    /// The run's tokens at the call before.
    tokens: u64,
    /// The names of the steps that have made a call.
    steps: IndexSet<String>,
}

impl Breakpoints {
    pub fn new(folder: &RunFolder) -> Self {
        Self {
            journal: Growing::new(folder.clone()),
            last_hit: None,
            tokens: 0,
            steps: IndexSet::new(),
        }
    }

    /// The run that `call` is in, and how many of its calls come before it.
    ///
    /// A call that a recording answers has its place there. Any other is placed by reading the run
    /// as if the call were under way.
    pub fn locate(
        &mut self,
        call: &Call,
        recorded: Option<(&Replayed, &Call)>,
        reading: &Reading,
    ) -> Option<(Run, usize)> {
        let (runs, started) = match recorded {
            Some((replayed, recorded)) => (replayed.runs.clone(), recorded.started),
            None => (self.journal.runs_with(call, &reading.flags), call.started),
        };
        runs.into_iter().find_map(|run| {
            let before = run.calls().position(|placed| placed.started == started)?;
            Some((run, before))
        })
    }

    pub fn first_hit(
        &mut self,
        all: &[Breakpoint],
        run: &Run,
        calls_before: usize,
    ) -> Option<String> {
        let hit = self.hit_in(all, run, calls_before);
        (std::mem::replace(&mut self.last_hit, hit.clone()) != hit).then_some(hit)?
    }

    fn hit_in(&mut self, all: &[Breakpoint], run: &Run, calls_before: usize) -> Option<String> {
        let (next, earlier) = (run.calls().nth(calls_before)?, || {
            run.calls().take(calls_before)
        });
        let round = next.place.round;
        let step = earlier().filter(|call| call.place.round == round).count();
        let tokens = earlier()
            .map(|call| call.usage.tokens())
            .fold(0, u64::saturating_add);
        let rounds = || -> Box<dyn Iterator<Item = _>> {
            let done = run
                .rounds
                .iter()
                .rev()
                .filter(move |done| step == 0 && done.number < round);
            Box::new(done.cloned())
        };
        let tokens = std::mem::replace(&mut self.tokens, tokens)..tokens;
        // A graph's step goes by its node's name and by its role alike.
        let pending = match &run.status {
            Status::External(Standing::Before(node)) => Some(node.as_str()),
            _ => None,
        };
        let names = [run.node_at(&next.place), pending, next.role]
            .into_iter()
            .flatten();
        let names = names
            .filter(|name| !["", Step::UNNAMED].contains(name))
            .collect_vec();
        self.steps
            .extend(names.iter().map(|name| (*name).to_owned()));
        let hit = |name| {
            let progress = Progress {
                goal: &run.goal,
                direction: run.direction,
                position: Position { round, step },
                step: name,
                tokens: tokens.clone(),
                rounds: &rounds,
            };
            Breakpoint::first_hit(all, &progress)
        };
        names.into_iter().map(Some).chain([None]).find_map(hit)
    }

    /// Says which of `all` name a step that the program never came to.
    pub fn unreached(&self, all: &[Breakpoint]) -> Vec<String> {
        let steps = || {
            self.steps
                .iter()
                .flat_map(|name| name.split(" + ").chain([name.as_str()]))
        };
        let note = |breakpoint: &Breakpoint| match breakpoint {
            Breakpoint::Step(name)
                if !steps().any(|step| step == name || Step::stem(step) == name) =>
            {
                Some(format!(
                    "--break {breakpoint} was never hit; the program's calls were in {}",
                    match self.steps.is_empty() {
                        true => "no named step".to_owned(),
                        false => some_of(self.steps.iter()),
                    }
                ))
            }
            _ => None,
        };
        all.iter().filter_map(note).collect()
    }
}
