//! Steps the program that is being recorded: its calls so far, and the one that is held.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::Replay;
use crate::record::{HeldCall, HoldOrder};
use crate::render::{Piece, Sheet, Styled};
use crate::replay::Until;
use crate::run::{Call, Run, Step};
use crate::text::format::plural;
use crate::tui::app::{Command, OnText, Update, shared_command};
use crate::tui::dialogs::Prompt;
use crate::tui::keymap::Action;
use crate::tui::live::Pause;
use crate::tui::pages::{Item, RoundItem};
use crate::tui::screens::WIDE;
use crate::tui::ui::Ui;
use crate::tui::widgets::{Pane, Panel, Title, title};

const HELD: Pane = Pane::Named("held call");
const CALLS: Pane = Pane::Named("calls");
const TAKES_EFFECT: &str = "The edit takes effect when the call goes on. No recording is changed.";

/// The link of one of the held call's texts, by its index.
struct Text(usize);

/// Takes the news that a call is held, has been edited, or has gone on.
pub fn held(call: Option<HeldCall>) -> Update {
    Update::screen(|replay: &mut Replay, ui| {
        if let Some(refusal) = call.as_ref().and_then(|call| call.refusal.clone()) {
            ui.fail(refusal);
        }
        if replay.held.is_none() {
            ui.panes.reset(HELD);
            ui.panes.reset(CALLS);
        }
        // The first call at a breakpoint is what the user has been waiting for.
        let is_hit = call.is_some() && ui.progress().is_some_and(|progress| progress.hit.is_some());
        if is_hit && !std::mem::replace(&mut replay.has_held, true) {
            ui.show::<Replay>();
        }
        replay.held = call;
    })
}

/// Whether the open run is that of a program which this process is recording right now.
pub fn is_running(ui: &Ui) -> bool {
    ui.progress().is_some_and(|progress| progress.is_program)
}

pub fn panels(run: &Run, held: Option<&HeldCall>, area: Rect) -> Vec<Panel> {
    let width = if area.width >= WIDE { 30 } else { 25 };
    let [left, right] = Layout::horizontal([Length(width), Fill(1)]).areas(area);
    let call = HELD.panel(right, |sheet| match held {
        Some(held) => texts(sheet, held),
        None => {
            let advice = "No call is held. Space holds the next one, and B sets a breakpoint.";
            sheet.paragraph(advice.muted());
            title("Held call", [])
        }
    });
    vec![call, CALLS.panel(left, |sheet| calls(sheet, run, held))]
}

fn name_of(call: &Call) -> &str {
    call.role.unwrap_or(call.kind.name())
}

fn held_name(held: &HeldCall) -> &str {
    let step = held.place.as_ref().map(|place| place.step.as_str());
    step.filter(|step| *step != Step::UNNAMED)
        .unwrap_or(name_of(&held.call))
}

fn calls(sheet: &mut Sheet, run: &Run, held: Option<&HeldCall>) -> Title {
    let mut last_round = None;
    let mut name_round = |sheet: &mut Sheet, number| {
        if last_round.replace(number) != Some(number) {
            let score = run.round(number).and_then(|round| round.score());
            let score = score.map(|score| run.scale().label(score).muted());
            sheet.spread([format!("Round {number}").heading()], score.as_slice());
        }
    };
    for round in &run.rounds {
        for (step, calls) in round.steps.iter().map(|step| &step.calls).enumerate() {
            for (at, call) in calls.iter().enumerate() {
                name_round(sheet, round.number);
                let mark = if call.failure.is_some() {
                    "✗ ".bad()
                } else {
                    "✓ ".good()
                };
                let origin = if call.inherited {
                    "recorded".muted()
                } else {
                    "live".warn()
                };
                let row = |sheet: &mut Sheet| sheet.spread([mark, name_of(call).plain()], [origin]);
                sheet.link(RoundItem(round.number, Item::Call(step, at)), row);
            }
        }
    }
    if let Some(held) = held {
        held.place
            .iter()
            .for_each(|place| name_round(sheet, place.round));
        sheet.line([format!("▶ {}", held_name(held)).accent()]);
    }
    sheet.anchor = sheet.rows.len().checked_sub(1);
    title("Calls", [])
}

fn texts(sheet: &mut Sheet, held: &HeldCall) -> Title {
    let prompt = &held.call.exchange().prompt;
    for (at, (path, text)) in held.texts.iter().enumerate() {
        let speaker = prompt.backwards().find(|turn| turn.text.contains(text));
        let name = match speaker {
            _ if path[..] == ["reply"] => "Recorded reply".to_owned(),
            Some(turn) => format!("Prompt ({})", turn.role),
            None => "Request".to_owned(),
        };
        // What a conversation has just added is what the reader has come for.
        if path[0] == "request" && at > 1 {
            sheet.anchor = Some(sheet.rows.len() + 1);
        }
        sheet.blank();
        sheet.link(Text(at), |sheet| {
            sheet.spread([name.accent()], [path.join(".").muted()])
        });
        sheet.paragraph(text.plain());
    }
    if held.texts.is_empty() {
        sheet.paragraph(held.call.label.plain());
    }
    let mut name = format!("Held: {}", held_name(held));
    name.extend(
        held.place
            .as_ref()
            .map(|place| format!(" of round {}", place.round)),
    );
    let edits = plural(held.changes.len(), "edit").warn();
    let model = held.call.exchange().model.as_deref().unwrap_or_default();
    title(
        &name,
        [model.muted(), edits.only_if(!held.changes.is_empty())],
    )
}

/// Says what going on will do with the held call.
pub fn standing(held: &HeldCall, ui: &Ui) -> Vec<Piece> {
    let hit = ui.progress().and_then(|progress| progress.hit.as_ref());
    let at = hit.map_or("Held.".to_owned(), |hit| {
        format!("At the breakpoint {hit}.")
    });
    let next = match (held.is_recorded, held.may_be_sent) {
        (true, _) => "→ answers it from the recording.".plain(),
        (false, true) => format!("→ sends it: {}.", held.call.usage.as_quote()).warn(),
        (false, false) => "The recording lacks it, so → stops with the difference.".plain(),
    };
    vec!["▶ ".warn(), format!("{at} ").plain(), next]
}

pub fn command(action: Action, held: Option<&HeldCall>, ui: &Ui) -> Option<Command> {
    let held = held?;
    let order = |order, pause| {
        let orders = held.orders.clone();
        Command::ui(move |ui| {
            _ = orders.send(order);
            ui.live_run
                .as_mut()
                .map(|progress| (progress.pause, progress.hit) = (pause, None))
        })
    };
    let selected = || held.texts.get(ui.selected::<Text>()?.0).cloned();
    Some(match action {
        Action::Next => order(HoldOrder::NextCall, Pause::Asked).hint("call"),
        Action::Previous => Command::Refused("A running program cannot step back; replay it."),
        Action::Run(Until::Round) => order(HoldOrder::NextRound, Pause::No).hint("round"),
        Action::Run(_) => shared_command(Action::Pause, ui)?.hint("continue"),
        Action::Pause => shared_command(action, ui)?.without_hint(),
        Action::Edit | Action::EditInEditor | Action::Open => {
            let ((path, text), orders) = (selected()?, held.orders.clone());
            let in_editor = action == Action::EditInEditor || text.contains('\n');
            let edit = Command::ui(move |ui| {
                let (name, ends_line) = (format!("Edit {}", path.join(".")), text.ends_with('\n'));
                let then: OnText = Box::new(move |new| {
                    // Editors end a file with a line feed.
                    let new = if ends_line {
                        &new
                    } else {
                        new.trim_end_matches('\n')
                    };
                    _ = orders.send(HoldOrder::Edit((path, Some(new.into()))));
                    Update::none()
                });
                match in_editor {
                    true => ui.open_editor(text, "md", then),
                    false => ui.open_dialog(Prompt::new(name, TAKES_EFFECT, text, then)),
                }
            });
            edit.hint_if(action == Action::Edit, "edit")
        }
        _ => return None,
    })
}
