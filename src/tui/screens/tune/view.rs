//! The panels and the chart of the Tune screen.

use std::sync::Arc;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use strum::VariantArray;

use super::Tune;
use super::actions::TuneAction;
use super::knobs::{self, Knob};
use super::survey::Survey;
use crate::compare::Tuning;
use crate::compare::what_if::WhatIf;
use crate::render::{Sheet, Styled, tuning};
use crate::run::{Round, Run};
use crate::text::format::count;
use crate::text::pad_left;
use crate::tui::screens::WIDE;
use crate::tui::widgets::chart::Chart;
use crate::tui::widgets::{Pane, Panel, Title, title};

const KNOBS: Pane = Pane::Named("knobs");
const OUTCOME: Pane = Pane::Named("outcome");
pub const SWEEP: Pane = Pane::Named("sweep");

/// The areas of the knobs, the chart, the outcome and the sweep.
pub fn areas(area: Rect) -> [Rect; 4] {
    let width = if area.width >= WIDE { 40 } else { 33 };
    let height = if area.height >= 26 { 10 } else { 6 };
    let [knobs, right] = Layout::horizontal([Length(width), Fill(1)]).areas(area);
    let [chart, outcome, sweep] = Layout::vertical([Length(height), Fill(5), Fill(4)]).areas(right);
    [knobs, chart, outcome, sweep]
}

pub fn panels(tune: &Tune, run: &Run, area: Rect) -> Vec<Panel> {
    let [knobs, _, outcome, sweep] = areas(area);
    let survey = match &tune.survey {
        Some(survey) if tune.is_for_all => survey,
        _ => &Survey::new(Arc::new(vec![run.clone()]), tune.tuning.clone()),
    };
    let scope = match (survey.runs.len(), tune.is_survey_due()) {
        (1, false) => "this run",
        (1, true) => "this run; adding the others…",
        (_, false) => "all runs; 5 reads them again",
        (_, true) => "all runs; updating…",
    };
    let outcome = OUTCOME.panel(outcome, |sheet| {
        if let Some(done) = &tune.rejudged {
            crate::render::rejudged::write(sheet, run, done);
        }
        tuning::what_if(
            sheet,
            &survey.runs,
            &survey.what_ifs,
            &survey.tuning,
            &tune.notes,
        );
        title("What if", [scope.muted()])
    });
    let sweep = SWEEP.panel(sweep, |sheet| {
        let current = tune.tuning.policy(run.policy, run).threshold;
        tuning::sweep(
            sheet,
            "threshold",
            run.scale(),
            &survey.thresholds,
            Some(current),
        );
        title("Quality against cost", [])
    });
    vec![
        KNOBS.panel(knobs, |sheet| controls(sheet, tune, run)),
        outcome,
        sweep,
    ]
}

pub fn chart<'a>(tune: &Tune, run: &'a Run, selected: &Round) -> Chart<'a> {
    let what_if = WhatIf::of(run, &tune.tuning);
    let mut chart = Chart::new(run, what_if.stop_round.unwrap_or(selected.number));
    if let Some(noise) = tune.notes.noise_of(&run.id) {
        chart.spread = noise.spread().unwrap_or(0.0);
        chart.within_noise = noise.covers(&what_if.scores);
    }
    chart.threshold = what_if.policy.known_threshold();
    (chart.stop, chart.best) = (what_if.stop_round, what_if.best_round);
    chart.scores = Some(what_if.scores);
    chart
}

fn controls(sheet: &mut Sheet, tune: &Tune, run: &Run) -> Title {
    for (heading, knobs) in [
        ("Policy", knobs::policy(run)),
        ("Weights", knobs::weights(run, &tune.tuning)),
        ("Penalties", knobs::penalties(run)),
    ] {
        if !knobs.is_empty() {
            sheet.paragraph(heading.accent());
        }
        for knob in knobs {
            sheet.link(knob.clone(), |sheet| row(sheet, &knob, &tune.tuning));
        }
    }
    sheet.blank();
    for &action in TuneAction::VARIANTS {
        if let Some(label) = tune.label(action, run) {
            sheet.link(action, |sheet| sheet.line(["▶ ".accent(), label.plain()]));
        }
    }
    title("Tune", ["←→ change".muted()])
}

fn row(sheet: &mut Sheet, knob: &Knob, tuning: &Tuning) {
    let label = |value: f64| match knob.key[0] == "budget" {
        true => count(value as u64),
        false => value.to_string(),
    };
    let name = knob.name();
    let value = match (knob.value(tuning), knob.recorded) {
        _ if knob.is_dimension() && tuning.removes(name) => vec!["removed".bad()],
        (None, _) => vec!["not known".muted()],
        (Some(now), None) => vec![label(now).warn()],
        (Some(now), Some(old)) if now == old => vec![label(now).plain()],
        (Some(now), Some(old)) => {
            vec![
                format!("{} →", label(old)).muted(),
                pad_left(&label(now), 6).warn(),
            ]
        }
    };
    let is_reworded = knob.is_dimension() && tuning.get(&["rubric", name, "criterion"]).is_some();
    sheet.spread(
        [
            format!("  {name}").plain(),
            " *".warn().only_if(is_reworded),
        ],
        value,
    );
}
