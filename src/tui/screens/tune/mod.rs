//! Settings that move with the arrow keys, and what the run would have come to under them.

pub mod knobs;
pub mod outcome;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::rounds::chart::Overlay;
use super::{Pane, Panels, title};
use crate::analysis::Tuning;
use crate::analysis::what_if::{WhatIf, sweep};
use crate::ops::tune::Rejudged;
use crate::run::Run;
use crate::store::notes::Notes;
use crate::tui::theme::Role;
use crate::tui::widgets::{Panel, piece};

/// What the user has tried and learnt on this screen.
#[derive(Default)]
pub struct Bench {
    pub tuning: Tuning,
    /// For a recorded judge request.
    pub replacements: Vec<(String, String)>,
    /// Whether the figures are for all of `runs`, or for the open one.
    pub is_for_all: bool,
    pub runs: Vec<Run>,
    pub notes: Notes,
    pub rejudged: Option<Rejudged>,
    /// Whether something slow is going on in the background.
    pub is_busy: bool,
}

impl Bench {
    /// The loaded runs that can be set beside `open`: those on its scale, and no mere re-judgings.
    pub fn peers(&self, open: &Run) -> Vec<Run> {
        let others = self
            .runs
            .iter()
            .filter(|run| run.id != open.id && run.scale == open.scale);
        [open].into_iter().chain(others).cloned().collect()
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
        Layout::horizontal([Length(if area.width >= 110 { 40 } else { 33 }), Fill(1)]).areas(area);
    let [chart, outcome, sweep] = Layout::vertical([
        Length(if area.height >= 26 { 10 } else { 6 }),
        Fill(5),
        Fill(4),
    ])
    .areas(right);
    [knobs, chart, outcome, sweep]
}

pub fn panels(run: &Run, bench: &Bench, area: Rect) -> Panels {
    let [knobs, _, outcome, chart] = areas(area);
    let peers = bench.peers(run);
    let runs = if bench.is_for_all {
        &peers[..]
    } else {
        &peers[..1]
    };
    let outcome = Panel::new(outcome, |sheet| {
        bench
            .rejudged
            .iter()
            .for_each(|done| outcome::rejudged(sheet, run, done));
        outcome::fill(sheet, runs, &bench.tuning, &bench.notes);
        title(
            "What if",
            [piece(
                Role::Muted,
                if bench.is_for_all {
                    "all runs"
                } else {
                    "this run"
                },
            )],
        )
    });
    let scale = run.scale();
    let thresholds = Vec::from_iter(
        (50..=100).map(|percent| scale.coarse(scale.most() * f64::from(percent) / 100.0)),
    );
    let points = sweep(
        runs,
        &bench.tuning,
        &["stop", "threshold"].map(String::from),
        &thresholds,
    )
    .unwrap_or_default();
    let current = bench.tuning.policy(run.policy, run).threshold;
    let chart = Panel::new(chart, |sheet| {
        outcome::sweep(sheet, "threshold", scale, &points, Some(current));
        title("Quality against cost", [])
    });
    vec![
        (
            Pane::Knobs,
            Panel::new(knobs, |sheet| knobs::fill(sheet, run, bench)),
        ),
        (Pane::Outcome, outcome),
        (Pane::Sweep, chart),
    ]
}
