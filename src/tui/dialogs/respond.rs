//! Shows a person in full what a run is waiting for, before they respond.

use ratatui::layout::{Constraint, Rect};

use super::{Popup, WIDTH, input_line};
use crate::launch::Answering;
use crate::render::{Role, piece};
use crate::run::{Response, Suspension};
use crate::tui::screens::title;
use crate::tui::widgets::{Input, Panel, Sheet};

pub struct Responding {
    pub to: Suspension,
    /// With no text yet.
    pub response: Response,
    pub input: Input,
}

impl Responding {
    pub fn answering(&self) -> Answering {
        let text = self.input.text().trim().to_owned();
        let response = match self.response {
            Response::Approved => Response::Approved,
            Response::Rejected(_) => Response::Rejected(text),
            Response::Signal(_) => Response::Signal(text),
        };
        Answering {
            response,
            shown: self.to.awaits.clone(),
        }
    }

    pub fn popup(&self, screen: Rect) -> Popup {
        let (name, label, hint) = match self.response {
            Response::Approved => ("Approve", None, "Enter runs it, and the run goes on."),
            Response::Rejected(_) => (
                "Reject",
                Some("reason "),
                "Enter tells the model, and the run goes on.",
            ),
            Response::Signal(_) => (
                "Signal",
                Some("text "),
                "Enter gives this to the model, and the run goes on.",
            ),
        };
        let fill = |sheet: &mut Sheet, is_cut: bool| {
            let caret = label.map_or(0, |label| input_line(sheet, label, &self.input));
            match is_cut {
                true => sheet.paragraph(piece(
                    Role::Warn,
                    "This does not fit here. Esc and then i shows all of it.",
                )),
                false => sheet.paragraph(piece(Role::Muted, hint)),
            }
            sheet.blank();
            sheet.paragraph(piece(Role::Text, &self.to.message));
            caret
        };
        let area = |height| screen.centered(Constraint::Max(WIDTH), Constraint::Max(height));
        let mut whole = Sheet::new(Panel::inside(area(screen.height)).width.into());
        fill(&mut whole, false);
        let height = u16::try_from(whole.rows.len() + 2).unwrap_or(u16::MAX);
        let mut caret = 0;
        let panel = Panel::new(area(height), |sheet| {
            caret = fill(sheet, height > screen.height);
            title(name, [])
        });
        Popup {
            panel,
            caret: (caret, 0),
            selected: 0,
        }
    }
}
