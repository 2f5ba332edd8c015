//! The step that the replay has just run: what it asked, and what came back.

use crate::render::changes::columns;
use crate::render::{Sheet, Styled};
use crate::replay::ReplayView;
use crate::run::{Call, Turn};
use crate::text::{one_line, truncate};
use crate::tui::pages::CallPage;
use crate::tui::pages::call::call_line;
use crate::tui::widgets::{Title, title};

/// Least width at which the prompt and the reply stand side by side.
const SIDE_BY_SIDE: usize = 70;
const LEAST_ROWS: usize = 2;

/// Fills about `height` rows. Enter on a call shows all of it.
pub fn write(sheet: &mut Sheet, view: &ReplayView, height: usize) -> Title {
    let Some((position, step, replies)) = &view.last_step else {
        sheet.paragraph("This is the start of the recording. → runs the first step.".muted());
        return title("Last step", []);
    };
    sheet.paragraph(step.note.plain());
    for warning in &step.warnings {
        sheet.item("! ".warn(), warning.plain());
    }
    let leading = step
        .calls
        .iter()
        .position(|call| !call.exchange().prompt.is_empty());
    if view.last_prompt.is_some() {
        sheet.paragraph("The round's last call:".muted());
    }
    if let Some(call) = (leading.map(|at| &step.calls[at])).or(view.last_prompt.as_ref()) {
        sheet.link(CallPage(call.clone()), |sheet| call_line(sheet, call));
        let others = step.calls.len().saturating_sub(1).min(2);
        exchange(
            sheet,
            call,
            height.saturating_sub(sheet.rows.len() + others),
        );
    }
    for (_, call) in step
        .calls
        .iter()
        .enumerate()
        .filter(|(at, _)| Some(*at) != leading)
    {
        sheet.link(CallPage(call.clone()), |sheet| call_line(sheet, call));
    }
    let name = format!("Last step: {} of round {}", step.name, position.round);
    vec![name.heading(), " · ".muted(), super::view::origin(*replies)]
}

fn exchange(sheet: &mut Sheet, call: &Call, height: usize) {
    let exchange = call.exchange();
    let sides = [
        ("prompt ", exchange.prompt.backwards().next()),
        ("reply  ", exchange.reply.as_ref()),
    ];
    let write = |sheet: &mut Sheet, side: usize, rows: usize| {
        let (label, turn) = sides[side];
        excerpt(
            sheet,
            label,
            &turn.map(said).unwrap_or_default(),
            rows.max(LEAST_ROWS),
        );
    };
    match sheet.width >= SIDE_BY_SIDE {
        true => columns(sheet, |sheet, side| write(sheet, side, height)),
        false => (0..2).for_each(|side| write(sheet, side, (height + side) / 2)),
    }
}

fn said(turn: &Turn) -> String {
    let calls = turn.tool_calls.iter();
    let calls = calls.map(|call| format!(" {}({})", call.name, call.arguments));
    turn.text
        .chars()
        .chain(String::from_iter(calls).chars())
        .collect()
}

/// Writes as much of `text` as `rows` hold, as one paragraph.
fn excerpt(sheet: &mut Sheet, label: &str, text: &str, rows: usize) {
    let room = sheet.width.saturating_sub(label.len()).max(1);
    let text = one_line(&truncate(text, 4 * room * rows));
    let wrapped = crate::text::wrap(&text, room);
    let shown = match wrapped.get(rows - 1) {
        Some(last) => text[..last.start].to_owned() + &truncate(&text[last.start..], room),
        None => text,
    };
    let end = sheet.rows.len() + rows;
    sheet.item(label.accent(), shown.plain());
    sheet.rows.truncate(end);
}
