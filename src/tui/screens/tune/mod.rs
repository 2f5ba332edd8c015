//! Settings that move with the arrow keys, and what the run would have come to under them.

pub mod knobs;
pub mod survey;

use std::sync::Arc;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use self::survey::{Peers, Survey, Trial, free_in_background};
use super::rounds::chart::Overlay;
use super::{Pane, Panels, WIDE, title};
use crate::compare::Tuning;
use crate::compare::what_if::WhatIf;
use crate::render::Role;
use crate::render::tuning as outcome;
use crate::run::Run;
use crate::store::notes::Notes;
use crate::trial::Rejudged;
use crate::tui::widgets::{Panel, piece};

/// What the user has tried and learnt on this screen.
#[derive(Default)]
pub struct Bench {
    pub tuning: Tuning,
    /// For a recorded judge request.
    pub replacements: Vec<(String, String)>,
    /// Whether the figures are for all of `peers`, or for the open run.
    pub is_for_all: bool,
    pub peers: Arc<Peers>,
    /// Of the peers. It is made in the background, and so may lag behind the tuning.
    pub survey: Option<Survey>,
    pub notes: Notes,
    pub rejudged: Option<Rejudged>,
    /// Whether something slow is going on in the background.
    pub is_busy: bool,
    pub is_loading: bool,
}

impl Bench {
    pub fn show(&mut self, open: &Run) {
        let peers = &mut Arc::make_mut(&mut self.peers).0;
        peers.splice(..peers.len().min(1), [open.clone()]);
    }

    /// Takes those of `runs` that are of the kind of `open`, and on its scale.
    pub fn load(&mut self, open: &Run, runs: Vec<Run>) {
        let is_peer =
            |run: &Run| run.id != open.id && (run.scale, run.labels) == (open.scale, open.labels);
        let (mut runs, others): (Vec<Run>, _) = runs.into_iter().partition(is_peer);
        free_in_background(others);
        runs.insert(0, open.clone());
        self.peers = Arc::new(Peers(runs));
    }

    /// What the survey on screen has yet to catch up with.
    pub fn due(&self) -> Option<Trial> {
        let is_current = |Survey { trial, .. }: &Survey| {
            Arc::ptr_eq(&trial.peers, &self.peers) && trial.tuning == self.tuning
        };
        (self.is_for_all && !self.survey.as_ref().is_some_and(is_current)).then(|| Trial {
            peers: self.peers.clone(),
            tuning: self.tuning.clone(),
        })
    }

    pub fn overlay(&self, run: &Run) -> Overlay {
        let (what_if, noise) = (WhatIf::of(run, &self.tuning), self.notes.noise_of(&run.id));
        Overlay {
            threshold: Some(what_if.policy.threshold).filter(|own| own.is_finite()),
            stop: what_if.stop_round,
            best: what_if.best_round,
            spread: noise.and_then(|own| own.spread()),
            within_noise: noise
                .map(|own| own.covers(&what_if.scores))
                .unwrap_or_default(),
            scores: what_if.scores,
        }
    }
}

/// The knobs, the chart, the outcome and the sweep.
pub fn areas(area: Rect) -> [Rect; 4] {
    let [knobs, right] =
        Layout::horizontal([Length(if area.width >= WIDE { 40 } else { 33 }), Fill(1)]).areas(area);
    let [chart, outcome, sweep] = Layout::vertical([
        Length(if area.height >= 26 { 10 } else { 6 }),
        Fill(5),
        Fill(4),
    ])
    .areas(right);
    [knobs, chart, outcome, sweep]
}

pub fn panels(run: &Run, bench: &Bench, area: Rect) -> Panels {
    let [knobs, _, outcome, sweep] = areas(area);
    let alone;
    let survey = match bench.survey.as_ref().filter(|_| bench.is_for_all) {
        Some(survey) => survey,
        None => {
            let (peers, tuning) = (Arc::new(Peers(vec![run.clone()])), bench.tuning.clone());
            alone = Trial { peers, tuning }.survey();
            &alone
        }
    };
    let scope = match (survey.trial.peers.0.len(), bench.due()) {
        (1, None) => "this run",
        (1, Some(_)) => "this run; adding the others…",
        (_, None) => "all runs; 5 reads them again",
        (_, Some(_)) => "all runs; updating…",
    };
    let outcome = Panel::new(outcome, |sheet| {
        let Trial { peers, tuning } = &survey.trial;
        if let Some(done) = &bench.rejudged {
            outcome::rejudged(sheet, run, done);
        }
        outcome::what_if(sheet, &peers.0, &survey.what_ifs, tuning, &bench.notes);
        title("What if", [piece(Role::Muted, scope)])
    });
    let current = bench.tuning.policy(run.policy, run).threshold;
    let sweep = Panel::new(sweep, |sheet| {
        outcome::sweep(
            sheet,
            "threshold",
            run.scale(),
            &survey.thresholds,
            Some(current),
        );
        title("Quality against cost", [])
    });
    vec![
        (
            Pane::Knobs,
            Panel::new(knobs, |sheet| knobs::fill(sheet, run, bench)),
        ),
        (Pane::Outcome, outcome),
        (Pane::Sweep, sweep),
    ]
}
