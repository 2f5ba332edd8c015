//! The score of each round against the threshold.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::symbols::Marker;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{Canvas, Line};

use super::{Pane, Panel, title};
use crate::render::marks::score_role;
use crate::render::{Role, Styled, Theme};
use crate::run::{Direction, FieldRole, Run, Scale};

/// The width of the threshold's label.
const AXIS_CELLS: u16 = 3;
/// Least width of a round at which rounds that are still to come get a place too.
const ROOMY_SLOT_CELLS: u16 = 4;
/// The share of the scale by which a score must miss the threshold to be drawn in a lower row.
const CLEAR_MISS: f64 = 0.05;
/// Braille dots in a cell, across and down.
const DOTS: (u16, u16) = (2, 4);

/// The run's figures, which Tune replaces with those of a what-if.
pub struct Chart<'a> {
    run: &'a Run,
    pub selected: u32,
    /// The score of each round, in place of the recorded ones.
    pub scores: Option<Vec<(u32, Option<f64>)>>,
    pub threshold: Option<f64>,
    pub best: Option<u32>,
    /// The round after which the run would have stopped.
    pub stop: Option<u32>,
    /// The spread of the judge's scores for one report.
    pub spread: f64,
    pub within_noise: Vec<u32>,
}

/// The rounds of a chart, spread evenly over its width.
struct Slots {
    numbers: Vec<u32>,
    width: u16,
}

impl Slots {
    /// The middle of a round's place, in cells from the left.
    fn middle(&self, number: u32) -> f64 {
        let at = self.numbers.partition_point(|it| *it < number);
        (at as f64 + 0.5) * f64::from(self.width) / self.numbers.len() as f64
    }

    /// Whether points in neighbouring places would hide the line between them.
    fn is_crowded(&self) -> bool {
        self.numbers.len() > usize::from(self.width)
    }

    /// Numbers the rounds on the lower edge of the frame, as many as there is room for.
    fn draw_numbers(&self, plot: Rect, theme: &Theme, buffer: &mut Buffer) {
        let mut free = plot.x;
        for number in &self.numbers {
            let label = format!(" {number} ");
            let cells = label.len() as u16;
            let x = (plot.x + self.middle(*number) as u16).saturating_sub(cells / 2);
            if x >= free && x + cells <= plot.right() + 1 {
                buffer.set_string(x, plot.bottom() + 1, label, theme.style(Role::Muted));
                free = x + cells + u16::from(self.is_crowded()) * cells;
            }
        }
    }
}

impl<'a> Chart<'a> {
    pub fn new(run: &'a Run, selected: u32) -> Self {
        Self {
            run,
            selected,
            scores: None,
            threshold: run.policy.and_then(|policy| policy.known_threshold()),
            best: run.best_round,
            stop: None,
            spread: 0.0,
            within_noise: Vec::new(),
        }
    }

    /// Every round gets a place, and those still to come do if there is room.
    fn slots(&self, area: Rect) -> Slots {
        let width = Panel::inside(area).width.saturating_sub(AXIS_CELLS);
        let mut numbers = Vec::from_iter(self.run.rounds.iter().map(|round| round.number));
        let last = numbers.last().copied().unwrap_or(0);
        let cap = self.run.policy.and_then(|policy| policy.cap());
        let to_come = cap
            .filter(|_| self.run.status.is_accepted().is_none())
            .unwrap_or(0);
        let room = usize::from(width / ROOMY_SLOT_CELLS).saturating_sub(numbers.len());
        numbers.extend((last + 1..).take(to_come.saturating_sub(last as usize).min(room)));
        Slots { numbers, width }
    }

    pub fn round_at(&self, area: Rect, x: u16) -> Option<u32> {
        let Slots { numbers, width } = self.slots(area);
        let x = x.checked_sub(Panel::inside(area).x + AXIS_CELLS)?;
        let at = (usize::from(x) * numbers.len()).checked_div(width.into())?;
        numbers.get(at).copied()
    }

    /// Without scores, the number of gaps is what shows whether a loop gets anywhere.
    fn counts_gaps(&self) -> bool {
        self.run.lacks(FieldRole::Score) && !self.run.lacks(FieldRole::Gaps)
    }

    fn level(&self, number: u32) -> Option<f64> {
        match &self.scores {
            _ if self.counts_gaps() => Some(self.run.round(number)?.gaps.as_ref()?.len() as f64),
            Some(scores) => {
                scores[scores
                    .binary_search_by_key(&number, |(round, _)| *round)
                    .ok()?]
                .1
            }
            None => self.run.round(number)?.score(),
        }
    }

    fn name(&self) -> String {
        match self.run.scale {
            _ if self.counts_gaps() => "Gaps by round".to_owned(),
            _ if self.run.lacks(FieldRole::Score) => "Rounds".to_owned(),
            _ if self.run.direction == Direction::Lower => "Scores, lower is better".to_owned(),
            Some(Scale::OutOf(most)) if most != 100.0 => format!("Scores out of {most}"),
            _ => "Scores".to_owned(),
        }
    }

    fn label(&self, number: u32) -> (String, Role) {
        let scale = self.run.scale();
        let mut label = match (self.run.round(number), self.level(number)) {
            (None, _) => "·".to_owned(),
            (_, Some(level)) => scale.label(scale.coarse(level)),
            (Some(round), None) if !round.is_finished => "…".to_owned(),
            _ if self.run.lacks(FieldRole::Score) => number.to_string(),
            _ => "n/a".to_owned(),
        };
        if self.within_noise.contains(&number) {
            label.insert(0, '≈');
        }
        match number == self.selected {
            true => (format!("[{label}]"), Role::Accent),
            false => (label, Role::Muted),
        }
    }

    fn point(&self, number: u32, score: f64) -> (&'static str, Role) {
        let mark = if self.best == Some(number) {
            "◆"
        } else {
            "●"
        };
        match self.threshold {
            _ if self.stop.is_some_and(|stop| number > stop) => ("○", Role::Muted),
            Some(threshold) if self.run.direction.reaches(score, threshold) => (mark, Role::Good),
            Some(_) => (mark, Role::Warn),
            None => (mark, score_role(self.run, score)),
        }
    }

    pub fn draw(&self, area: Rect, theme: &Theme, buffer: &mut Buffer) {
        let (name, best) = (
            self.name(),
            self.best.map(|best| format!("◆ best: round {best}")),
        );
        let best = best.filter(|best| name.len() + best.len() + 5 <= area.width.into());
        let frame = Pane::Unnamed.panel(area, |_| title(&name, best.map(|best| best.muted())));
        frame.draw_plain(theme, buffer);
        let inside = Panel::inside(area);
        if inside.width <= AXIS_CELLS + ROOMY_SLOT_CELLS || inside.height < 2 {
            return;
        }
        let (width, height) = (inside.width - AXIS_CELLS, inside.height - 1);
        let plot = Rect::new(inside.x + AXIS_CELLS, inside.y, width, height);
        let slots = self.slots(area);
        let with_level = |&number: &u32| Some((number, self.level(number)?));
        let scores: Vec<_> = slots.numbers.iter().filter_map(with_level).collect();

        let (most, reach) = (self.run.scale().most(), self.spread / 2.0);
        let ends = scores.iter().flat_map(|(_, at)| [at - reach, at + reach]);
        let levels = ends.chain(self.threshold);
        let highest = levels.clone().fold(f64::MIN, f64::max);
        let least_span = match self.counts_gaps() {
            true => 1.0,
            false => self.run.scale().least_span(),
        };
        let lowest = levels.fold(f64::MAX, f64::min);
        let margin = (least_span - (highest - lowest)).max(0.0) / 2.0;
        let (highest, lowest) = (highest + margin, lowest - margin);
        let right = f64::from(width * DOTS.0 - 1);
        let bottom = f64::from(height * DOTS.1 - 1);
        // Depths are in dots from the top, and keep to the middle of the first and last rows.
        let true_depth =
            |score: f64| (1.0 + (highest - score) / (highest - lowest) * (bottom - 2.0)).round();
        // A chart of few rows would put a clear miss in the row of the threshold.
        let depth = |score: f64| {
            let missed = self.threshold.filter(|at| at - score > most * CLEAR_MISS);
            let row_below = |threshold| (true_depth(threshold) as u16 / DOTS.1 + 1) * DOTS.1;
            true_depth(score).max(f64::from(missed.map_or(0, row_below)).min(bottom))
        };
        let row = |score: f64| plot.y + (depth(score) as u16 / DOTS.1).min(height - 1);

        let muted = theme.style(Role::Muted);
        if let Some(threshold) = self.threshold {
            // Three cells have no room for the 0 of 0.85.
            let label = self.run.scale().coarse(threshold).to_string();
            let label = label.replacen("0.", ".", usize::from(threshold < 1.0));
            let line = format!("{label:<3}{}", "┄".repeat(width.into()));
            buffer.set_stringn(inside.x, row(threshold), line, inside.width.into(), muted);
        }
        let colour = theme.style(Role::Accent).fg.unwrap_or_default();
        let dot = |(number, score)| {
            (
                (slots.middle(number) * f64::from(DOTS.0))
                    .floor()
                    .min(right),
                bottom - depth(score),
            )
        };
        Canvas::default()
            .marker(Marker::Braille)
            .background_color(theme.style(Role::Text).bg.unwrap_or_default())
            .x_bounds([0.0, right])
            .y_bounds([0.0, bottom])
            .paint(|canvas| {
                for &(x, y) in &Vec::from_iter(scores.iter().copied().map(dot)) {
                    canvas.draw(&Line::new(x, y, x, y, colour));
                }
                for pair in scores.windows(2).filter(|pair| pair[0].0 + 1 == pair[1].0) {
                    let ((x1, y1), (x2, y2)) = (dot(pair[0]), dot(pair[1]));
                    canvas.draw(&Line::new(x1, y1, x2, y2, colour));
                }
            })
            .render(plot, buffer);
        let stands_out = |number| number == self.selected || Some(number) == self.best;
        let marked = scores
            .iter()
            .filter(|(number, _)| stands_out(*number) || !slots.is_crowded());
        for &(number, score) in marked {
            let x = plot.x + slots.middle(number) as u16;
            for y in (row(score + reach)..=row(score - reach)).filter(|_| reach > 0.0) {
                buffer.set_string(x, y, "│", muted);
            }
            let (mark, role) = self.point(number, score);
            buffer.set_string(x, row(score), mark, theme.style(role));
        }
        self.draw_labels(&slots, plot, theme, buffer);
        if !scores.is_empty() {
            slots.draw_numbers(plot, theme, buffer);
        }
    }

    /// Labels the selected round and the best, and then each other that there is room for.
    fn draw_labels(&self, slots: &Slots, plot: Rect, theme: &Theme, buffer: &mut Buffer) {
        let first = [Some(self.selected), self.best].into_iter().flatten();
        let mut taken: Vec<Range<u16>> = Vec::new();
        for number in first.chain(slots.numbers.iter().copied()) {
            let middle = plot.x + slots.middle(number) as u16;
            if taken.iter().any(|cells| cells.contains(&middle)) {
                continue;
            }
            let (label, role) = self.label(number);
            let cells = label.chars().count() as u16;
            let x = middle
                .saturating_sub(cells / 2)
                .min((plot.right() + 1).saturating_sub(cells));
            // Brackets set a label off well enough; any other needs a space.
            let space = u16::from(number != self.selected);
            let wanted = x..x + cells;
            if !taken
                .iter()
                .any(|it| it.start < wanted.end && wanted.start < it.end)
            {
                buffer.set_stringn(x, plot.bottom(), label, cells.into(), theme.style(role));
                taken.push(x.saturating_sub(space)..x + cells + space);
            }
        }
    }
}
