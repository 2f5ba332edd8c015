//! The keys, the mouse and the marks.

use super::{heading, section};
use crate::render::{Sheet, Styled};
use crate::text::pad;
use crate::tui::keymap;

const MOUSE: &str =
    "Click to select, and again to open; the wheel scrolls. Hold shift to select text.";
#[rustfmt::skip]
const MARKS: [(&str, &str); 7] = [
    ("(6.3k)", "Tokens that a fork has from its parent, and did not spend"),
    ("~6.3k", "Tokens that were estimated, not counted by a server"),
    ("…", "At the start of a query: the goal"),
    ("+ » =", "A doc that is new, was read further, or is a copy of another"),
    ("Gaps 4 ✓2", "Four gaps are open, and this round closed two"),
    ("coverage 30", "A dimension and its weight; its score and change follow the bar"),
    ("✓ ! ✗ -", "A step that is done, has warnings, failed, or had nothing to do"),
];

pub fn write(sheet: &mut Sheet) -> &'static str {
    let row = |sheet: &mut Sheet, (sign, meaning): (&str, &str)| {
        sheet.item(pad(sign, 16).accent(), meaning.plain());
    };
    for (group, bindings) in keymap::groups() {
        section(
            sheet,
            group,
            bindings.map(|bound| (bound.keys, bound.description)),
            row,
        );
    }
    heading(sheet, "Mouse");
    sheet.paragraph(MOUSE.plain());
    section(sheet, "Marks", MARKS, row);
    "Help"
}
