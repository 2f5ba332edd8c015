//! What Enter opens: anything in full, with links to what it came from and led to.

pub mod call;
mod comparison;
pub mod doc;
mod evaluation;
pub mod fields;
mod help;
mod query;
mod run_info;

use std::any::Any;
use std::sync::Arc;

pub use self::comparison::ComparisonPage;
use super::app::Command;
use super::keymap::Action;
use super::ui::Ui;
use super::widgets::{Title, title};
use crate::render::{Piece, Role, Sheet, Styled, piece};
use crate::run::{Call, Round, Run};
use crate::text::{self, pad};

const LABEL_CELLS: usize = 11;

/// A panel that covers the screen until Esc closes it.
pub trait Page: Any {
    /// Writes the page and returns its title. Absent where its subject has gone.
    fn write(&self, sheet: &mut Sheet, ui: &Ui) -> Option<Title>;

    /// What `action` does on this page, where that differs from what it does on the screen.
    fn command(&self, _: Action, _: &Ui) -> Option<Command> {
        None
    }

    /// Whether the status line and the verdict, which tell how the run ended, would give something away.
    fn hides_status(&self) -> bool {
        false
    }
}

/// The text of a page, for the clipboard.
pub fn text_of(page: &impl Page, ui: &Ui) -> String {
    let mut sheet = Sheet::new(ui.area.width.into());
    page.write(&mut sheet, ui);
    sheet.plain
}

/// An error too long for a line.
pub struct ErrorPage(pub String);

impl Page for ErrorPage {
    fn write(&self, sheet: &mut Sheet, _: &Ui) -> Option<Title> {
        sheet.paragraph(self.0.plain());
        Some(title("Error", []))
    }
}

/// A call that is in no round yet.
#[derive(Clone)]
pub struct CallPage(pub Arc<Call>);

impl Page for CallPage {
    fn write(&self, sheet: &mut Sheet, _: &Ui) -> Option<Title> {
        Some(title(&call::call(sheet, &self.0), []))
    }
}

/// The pages that have a key of their own.
#[derive(Clone, Copy, PartialEq)]
pub enum Info {
    Help,
    Run,
    Output,
    Fields,
}

impl Page for Info {
    fn write(&self, sheet: &mut Sheet, ui: &Ui) -> Option<Title> {
        let name = match self {
            Self::Help => help::write(sheet),
            Self::Run => run_info::write(sheet, ui.run.as_ref()?),
            Self::Fields => fields::page(sheet, ui.run.as_ref()?),
            Self::Output => {
                sheet.paragraph(ui.run.as_ref()?.output.trim_end().plain());
                "Output"
            }
        };
        Some(title(name, []))
    }
}

/// A part of the round with that number. It serves as a link, and as the page that this opens.
#[derive(Clone, Debug, PartialEq)]
pub struct RoundItem(pub u32, pub Item);

/// Indexes are into the lists of the round.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Query(usize),
    Find(usize),
    Doc(u32),
    /// A sentence of the report.
    Claim(String),
    /// The whole breakdown.
    Score,
    Dimension(usize),
    Violation(usize),
    Gap(usize),
    Step(usize),
    /// A step, and a call within it.
    Call(usize, usize),
}

impl Page for RoundItem {
    fn write(&self, sheet: &mut Sheet, ui: &Ui) -> Option<Title> {
        let (run, Self(number, item)) = (ui.run.as_ref()?, self);
        let name = run
            .round(*number)
            .and_then(|round| item.write(sheet, run, round));
        Some(title(
            &name.unwrap_or_default(),
            [format!("round {number}").muted()],
        ))
    }
}

impl Item {
    /// Writes the page, and returns its name.
    fn write(&self, sheet: &mut Sheet, run: &Run, round: &Round) -> Option<String> {
        match *self {
            Self::Query(at) => query::query(sheet, run, round, at),
            Self::Gap(at) => query::gap(sheet, run, round, at),
            Self::Find(at) => doc::find(sheet, run, round, at),
            Self::Doc(id) => Some(doc::doc(sheet, run, round.doc(id)?, None)),
            Self::Claim(ref claim) => Some(doc::claim(sheet, run, round, claim)),
            Self::Score => evaluation::score(sheet, run, round),
            Self::Dimension(at) => evaluation::dimension(sheet, run, round, at),
            Self::Violation(at) => evaluation::violation(sheet, round, at),
            Self::Step(at) => call::step(sheet, round, at),
            Self::Call(step, at) => Some(call::call(sheet, round.steps.get(step)?.calls.get(at)?)),
        }
    }
}

/// Writes a labelled value, unless it is empty.
pub fn field(sheet: &mut Sheet, label: &str, value: Piece) {
    if !value.text().is_empty() {
        sheet.item(pad(label, LABEL_CELLS).muted(), value);
    }
}

/// Writes a labelled value in the plain style, if there is one.
fn optional_field(sheet: &mut Sheet, label: &str, value: Option<impl ToString>) {
    field(
        sheet,
        label,
        value
            .map(|value| value.to_string().plain())
            .unwrap_or_default(),
    );
}

fn heading(sheet: &mut Sheet, text: &str) {
    sheet.blank();
    let rule = "─".repeat(sheet.width.saturating_sub(text::width(text) + 1));
    sheet
        .rows
        .push(vec![text.accent(), piece(Role::Border, format!(" {rule}"))]);
    sheet.plain += &format!("{text}\n");
}

/// Writes `items` under a heading, or nothing if there are none.
fn section<T>(
    sheet: &mut Sheet,
    name: &str,
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Sheet, T),
) {
    for (nth, item) in items.into_iter().enumerate() {
        if nth == 0 {
            heading(sheet, name);
        }
        write(sheet, item);
    }
}
