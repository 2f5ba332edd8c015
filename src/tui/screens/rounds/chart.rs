//! The score of each round against the threshold.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::symbols::Marker;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{Canvas, Line};

use crate::render::{Role, Theme};
use crate::run::{FieldRole, Round, Run, Scale};
use crate::tui::screens::{score_role, title};
use crate::tui::widgets::{Cursor, Panel, piece};

/// For the label of the threshold.
const AXIS: u16 = 3;
const MIN_SLOT: u16 = 4;
/// A share of the scale.
const CLEAR_MISS: f64 = 0.05;
/// Braille dots in a cell.
const DOTS: (u16, u16) = (2, 4);

/// The numbers of the rounds that fit, those still to come included, and the cells for each.
fn slots(run: &Run, selected: u32, area: Rect) -> (Vec<u32>, u16) {
    let width = Panel::inside(area).width.saturating_sub(AXIS);
    let least = if run.scale() == Scale::default() {
        MIN_SLOT
    } else {
        MIN_SLOT + 2
    };
    let begun = Vec::from_iter(run.rounds.iter().map(|round| round.number));
    let last = begun.last().copied().unwrap_or(0);
    let to_come = run
        .policy
        .map_or(0, |policy| policy.max_rounds.saturating_sub(last as usize));
    let count = (begun.len() + to_come).min((width / least).into()).max(1);
    let at = begun.partition_point(|number| *number < selected);
    let first = at
        .saturating_sub(count / 2)
        .min(begun.len().saturating_sub(count));
    let numbers = begun.into_iter().chain(last + 1..).skip(first).take(count);
    (numbers.collect(), (width / count as u16).max(1))
}

pub fn round_at(run: &Run, selected: u32, area: Rect, x: u16) -> Option<u32> {
    let (numbers, slot) = slots(run, selected, area);
    numbers
        .get(usize::from(
            x.checked_sub(Panel::inside(area).x + AXIS)? / slot,
        ))
        .copied()
}

/// Without scores, the number of gaps is what shows whether a loop gets anywhere.
fn counts_gaps(run: &Run) -> bool {
    run.lacks(FieldRole::Score) && !run.lacks(FieldRole::Gaps)
}

fn level(run: &Run, round: &Round) -> Option<f64> {
    match counts_gaps(run) {
        true => Some(round.gaps.as_ref()?.len() as f64),
        false => round.score(),
    }
}

/// What Tune puts in place of the run's own figures.
pub struct Overlay {
    pub scores: Vec<(u32, Option<f64>)>,
    pub threshold: Option<f64>,
    pub stop: Option<u32>,
    pub best: Option<u32>,
    /// Of the judge's scores for one report.
    pub spread: Option<f64>,
    pub within_noise: Vec<u32>,
}

impl Overlay {
    fn score(&self, number: u32) -> Option<f64> {
        self.scores.iter().find(|(own, _)| *own == number)?.1
    }
}

pub fn draw(
    run: &Run,
    selected: u32,
    overlay: Option<&Overlay>,
    area: Rect,
    theme: &Theme,
    buffer: &mut Buffer,
) {
    let best = overlay
        .map_or(run.best_round, |own| own.best)
        .map_or(String::new(), |round| format!("best: round {round}"));
    let name = match run.scale {
        _ if counts_gaps(run) => "Gaps by round".to_owned(),
        _ if run.lacks(FieldRole::Score) => "Rounds".to_owned(),
        Some(Scale::OutOf(most)) if most != 100.0 => format!("Scores out of {most}"),
        _ => "Scores".to_owned(),
    };
    Panel::new(area, |_| title(&name, [piece(Role::Muted, best)])).draw(
        Cursor::default(),
        false,
        "",
        theme,
        buffer,
    );
    let inside = Panel::inside(area);
    if inside.width <= AXIS + MIN_SLOT || inside.height < 2 {
        return;
    }
    let plot = Rect {
        x: inside.x + AXIS,
        width: inside.width - AXIS,
        height: inside.height - 1,
        ..inside
    };
    let (numbers, slot) = slots(run, selected, area);
    let middle =
        |number: u32| numbers.partition_point(|own| *own < number) as u16 * slot + slot / 2;
    let recorded = |number: u32| level(run, run.round(number)?);
    let shown = |number: u32| {
        overlay
            .filter(|_| !counts_gaps(run))
            .map_or_else(|| recorded(number), |own| own.score(number))
    };
    let scores: Vec<(u32, f64)> = numbers
        .iter()
        .filter_map(|&number| Some((number, shown(number)?)))
        .collect();

    let threshold = overlay.map_or(run.policy.map(|policy| policy.threshold), |own| {
        own.threshold
    });
    let reach = overlay.and_then(|own| own.spread).unwrap_or(0.0) / 2.0;
    let levels = || {
        scores
            .iter()
            .flat_map(|(_, score)| [score - reach, score + reach])
            .chain(threshold)
    };
    let highest = levels().fold(f64::MIN, f64::max);
    let lowest = levels().fold(
        highest
            - if counts_gaps(run) {
                1.0
            } else {
                run.scale().most() / 5.0
            },
        f64::min,
    );
    let (right, bottom) = (
        f64::from(plot.width * DOTS.0 - 1),
        f64::from(plot.height * DOTS.1 - 1),
    );
    // In dots from the top, keeping to the middle of the first and last rows.
    let true_depth =
        |score: f64| (1.0 + (highest - score) / (highest - lowest) * (bottom - 2.0)).round();
    // A chart of few rows would put a clear miss in the row of the threshold.
    let depth = |score: f64| {
        let missed = threshold.filter(|own| own - score > run.scale().most() * CLEAR_MISS);
        let row_below = |own| (true_depth(own) as u16 / DOTS.1 + 1) * DOTS.1;
        true_depth(score).max(f64::from(missed.map_or(0, row_below)).min(bottom))
    };
    let row = |score: f64| plot.y + (depth(score) as u16 / DOTS.1).min(plot.height - 1);

    if let Some(threshold) = threshold {
        // Three cells have no room for the 0 of 0.85.
        let label = run.scale().coarse(threshold).to_string().replacen(
            "0.",
            ".",
            usize::from(threshold < 1.0),
        );
        let line = format!("{label:<3}{}", "┄".repeat(plot.width.into()));
        buffer.set_stringn(
            inside.x,
            row(threshold),
            line,
            inside.width.into(),
            theme.style(Role::Muted),
        );
    }
    let color = theme.style(Role::Accent).fg.unwrap_or_default();
    Canvas::default()
        .marker(Marker::Braille)
        .background_color(theme.style(Role::Text).bg.unwrap_or_default())
        .x_bounds([0.0, right])
        .y_bounds([0.0, bottom])
        .paint(|canvas| {
            for pair in scores.windows(2).filter(|pair| pair[0].0 + 1 == pair[1].0) {
                let [(x1, y1), (x2, y2)] = [pair[0], pair[1]]
                    .map(|(n, score)| (f64::from(middle(n) * DOTS.0), bottom - depth(score)));
                canvas.draw(&Line {
                    x1,
                    y1,
                    x2,
                    y2,
                    color,
                });
            }
        })
        .render(plot, buffer);
    let is_past_stop = |number: u32| {
        overlay
            .and_then(|own| own.stop)
            .is_some_and(|stop| number > stop)
    };
    for &(number, score) in &scores {
        let x = plot.x + middle(number);
        for y in (row(score + reach)..=row(score - reach)).filter(|_| reach > 0.0) {
            buffer.set_string(x, y, "│", theme.style(Role::Muted));
        }
        let (mark, role) = match threshold {
            _ if is_past_stop(number) => ("○", Role::Muted),
            Some(threshold) => (
                "●",
                if score >= threshold {
                    Role::Good
                } else {
                    Role::Warn
                },
            ),
            None => ("●", score_role(run, score)),
        };
        buffer.set_string(x, row(score), mark, theme.style(role));
    }
    for &number in &numbers {
        let noise = if overlay.is_some_and(|own| own.within_noise.contains(&number)) {
            "≈"
        } else {
            ""
        };
        let text = format!("{noise}{}", label(run, number, shown(number)));
        let (text, role) = match number == selected {
            true => (format!("[{text}]"), Role::Accent),
            false => (text, Role::Muted),
        };
        let x = (plot.x + middle(number)).saturating_sub(text.chars().count() as u16 / 2);
        buffer.set_stringn(
            x,
            plot.bottom(),
            text,
            (inside.right() + 1 - x).into(),
            theme.style(role),
        );
    }
}

fn label(run: &Run, number: u32, level: Option<f64>) -> String {
    match run.round(number).map(|round| (level, round.is_finished)) {
        Some((Some(level), _)) => run.scale().label(run.scale().coarse(level)),
        Some((None, true)) if run.lacks(FieldRole::Score) => number.to_string(),
        Some((None, true)) => "n/a".to_owned(),
        Some((None, false)) => "…".to_owned(),
        None => "·".to_owned(),
    }
}
