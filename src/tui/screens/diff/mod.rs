//! The Diff screen.

use ratatui::layout::Rect;

use super::{Pane, Panels, title};
use crate::compare::Diff;
use crate::render::changes::Look;
use crate::render::{Role, diff, piece};
use crate::tui::widgets::Panel;

pub fn panels(diff: Option<&Diff>, look: Look, area: Rect) -> Panels {
    let panel = Panel::new(area, |sheet| match diff {
        Some(diff) => {
            diff::write(sheet, diff, look);
            title(
                "Diff",
                [piece(
                    Role::Muted,
                    if look.side_by_side {
                        "side by side"
                    } else {
                        "unified"
                    },
                )],
            )
        }
        None => {
            let advice = "There is no round before this one. To compare it with any other, mark \
 that round, or that run in Runs, with m.";
            sheet.paragraph(piece(Role::Muted, advice));
            title("Diff", [])
        }
    });
    vec![(Pane::Diff, panel)]
}
