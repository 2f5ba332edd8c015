//! Two groups of runs, compared.

use super::Page;
use crate::render::{Sheet, Styled, comparison};
use crate::trial::Comparison;
use crate::tui::ui::Ui;
use crate::tui::widgets::{Title, title};

pub struct ComparisonPage {
    pub comparison: Comparison,
    /// What to do next.
    pub notes: Vec<String>,
}

impl Page for ComparisonPage {
    fn write(&self, sheet: &mut Sheet, _: &Ui) -> Option<Title> {
        comparison::write(sheet, &self.comparison, &self.notes);
        Some(title("Comparison", ["mean, and lowest to highest".muted()]))
    }

    fn hides_status(&self) -> bool {
        true
    }
}
