//! The score of each round against the threshold.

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
/// Least width of a round.
const MIN_SLOT_CELLS: u16 = 4;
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

    /// The numbers of the rounds that fit, those still to come included, and the cells for each.
    fn slots(&self, area: Rect) -> (Vec<u32>, u16) {
        let width = Panel::inside(area).width.saturating_sub(AXIS_CELLS);
        let has_long_labels = self.run.scale() != Scale::default();
        let least = MIN_SLOT_CELLS + if has_long_labels { 2 } else { 0 };
        let begun = Vec::from_iter(self.run.rounds.iter().map(|round| round.number));
        let last = begun.last().copied().unwrap_or(0);
        let most = self.run.policy.and_then(|policy| policy.cap()).unwrap_or(0);
        let to_come = most.saturating_sub(last as usize);
        let count = (begun.len() + to_come).min((width / least).into()).max(1);
        let at = begun.partition_point(|number| *number < self.selected);
        let last_first = begun.len().saturating_sub(count);
        let first = at.saturating_sub(count / 2).min(last_first);
        let numbers = begun.into_iter().chain(last + 1..).skip(first).take(count);
        (numbers.collect(), (width / count as u16).max(1))
    }

    pub fn round_at(&self, area: Rect, x: u16) -> Option<u32> {
        let (numbers, slot) = self.slots(area);
        let x = x.checked_sub(Panel::inside(area).x + AXIS_CELLS)?;
        numbers.get(usize::from(x / slot)).copied()
    }

    /// Without scores, the number of gaps is what shows whether a loop gets anywhere.
    fn counts_gaps(&self) -> bool {
        self.run.lacks(FieldRole::Score) && !self.run.lacks(FieldRole::Gaps)
    }

    fn level(&self, number: u32) -> Option<f64> {
        match &self.scores {
            _ if self.counts_gaps() => Some(self.run.round(number)?.gaps.as_ref()?.len() as f64),
            Some(scores) => scores.iter().find(|(round, _)| *round == number)?.1,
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
        match self.threshold {
            _ if self.stop.is_some_and(|stop| number > stop) => ("○", Role::Muted),
            Some(threshold) if self.run.direction.reaches(score, threshold) => ("●", Role::Good),
            Some(_) => ("●", Role::Warn),
            None => ("●", score_role(self.run, score)),
        }
    }

    pub fn draw(&self, area: Rect, theme: &Theme, buffer: &mut Buffer) {
        let best = self.best.map(|best| format!("best: round {best}").muted());
        let frame = Pane::Unnamed.panel(area, |_| title(&self.name(), best));
        frame.draw_plain(theme, buffer);
        let inside = Panel::inside(area);
        if inside.width <= AXIS_CELLS + MIN_SLOT_CELLS || inside.height < 2 {
            return;
        }
        let (width, height) = (inside.width - AXIS_CELLS, inside.height - 1);
        let plot = Rect::new(inside.x + AXIS_CELLS, inside.y, width, height);
        let (numbers, slot) = self.slots(area);
        let middle = |number| numbers.partition_point(|at| *at < number) as u16 * slot + slot / 2;
        let with_level = |&number: &u32| Some((number, self.level(number)?));
        let scores: Vec<_> = numbers.iter().filter_map(with_level).collect();

        let (most, reach) = (self.run.scale().most(), self.spread / 2.0);
        let ends = scores.iter().flat_map(|(_, at)| [at - reach, at + reach]);
        let levels = ends.chain(self.threshold);
        let highest = levels.clone().fold(f64::MIN, f64::max);
        let least_span = match self.run.scale().limit() {
            _ if self.counts_gaps() => 1.0,
            Some(most) => most / 5.0,
            // A measurement may move only in its third figure.
            None => most / 1000.0,
        };
        let lowest = levels.fold(highest - least_span, f64::min);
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
        let dot = |(number, score)| (f64::from(middle(number) * DOTS.0), bottom - depth(score));
        Canvas::default()
            .marker(Marker::Braille)
            .background_color(theme.style(Role::Text).bg.unwrap_or_default())
            .x_bounds([0.0, right])
            .y_bounds([0.0, bottom])
            .paint(|canvas| {
                for pair in scores.windows(2).filter(|pair| pair[0].0 + 1 == pair[1].0) {
                    let ((x1, y1), (x2, y2)) = (dot(pair[0]), dot(pair[1]));
                    canvas.draw(&Line::new(x1, y1, x2, y2, colour));
                }
            })
            .render(plot, buffer);
        for &(number, score) in &scores {
            let x = plot.x + middle(number);
            for y in (row(score + reach)..=row(score - reach)).filter(|_| reach > 0.0) {
                buffer.set_string(x, y, "│", muted);
            }
            let (mark, role) = self.point(number, score);
            buffer.set_string(x, row(score), mark, theme.style(role));
        }
        for &number in &numbers {
            let (label, role) = self.label(number);
            let x = (plot.x + middle(number)).saturating_sub(label.chars().count() as u16 / 2);
            let room = (inside.right() + 1 - x).into();
            buffer.set_stringn(x, plot.bottom(), label, room, theme.style(role));
        }
    }
}
