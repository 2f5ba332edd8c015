//! One thing that Tune needs typed.

use std::sync::Arc;

use ratatui::layout::{Constraint, Rect};

use super::{Popup, WIDTH, input_line};
use crate::render::{Role, piece};
use crate::tui::screens::title;
use crate::tui::target::Blind;
use crate::tui::widgets::{Input, Panel};

pub enum Question {
    Value(Vec<String>),
    /// Of that dimension.
    Wording(String),
    NewDimension,
    Rounds,
    /// Of that round.
    Samples(u32),
    Label(Arc<Blind>),
}

impl Question {
    pub fn popup(&self, input: &Input, screen: Rect) -> Popup {
        const PRICE_FIRST: &str = "The price is shown before anything is sent.";
        let (name, hint) = match self {
            Self::Value(key) => (key.join("."), "Type a number.".to_owned()),
            Self::Wording(name) => (
                format!("Wording of {name}"),
                "what it asks | an anchor | another anchor".to_owned(),
            ),
            Self::NewDimension => (
                "New dimension".to_owned(),
                "name: what it asks | an anchor | another anchor".to_owned(),
            ),
            Self::Rounds => (
                "Rounds to re-judge".to_owned(),
                format!("2, 1,3, 2-4 or all. {PRICE_FIRST}"),
            ),
            Self::Samples(round) => (
                format!("Times to judge round {round}"),
                PRICE_FIRST.to_owned(),
            ),
            Self::Label(blind) => (
                "Your score".to_owned(),
                format!("From 0 to {}.", blind.most),
            ),
        };
        let mut caret = 0;
        let panel = Panel::new(
            screen.centered(Constraint::Max(WIDTH), Constraint::Max(5)),
            |sheet| {
                caret = input_line(sheet, "> ", input);
                sheet.blank();
                sheet.paragraph(piece(Role::Muted, hint));
                title(&name, [])
            },
        );
        Popup {
            panel,
            caret: (caret, 0),
            selected: 0,
        }
    }
}
