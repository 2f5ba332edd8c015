//! The line above the footer: what the run is doing, or how it ended.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::draw_line;
use crate::render::marks::status_role;
use crate::render::{Piece, Role, Styled, piece, width_of};
use crate::run::{Field, Run, Standing, Status};
use crate::text::format::plural;
use crate::text::{self, one_line};
use crate::tui::app::App;
use crate::tui::live::{Pause, Progress};
use crate::tui::widgets::{Pane, Panel, title};

pub fn draw(app: &App, run: &Run, area: Rect, buffer: &mut Buffer) {
    let ui = &app.ui;
    let of_screen = app.screen().status(ui);
    let is_held = ui.progress().is_some_and(Progress::holds_a_call) && of_screen.is_some();
    let line = match (ui.jobs.announcement(), ui.progress().filter(|_| !is_held)) {
        (Some(text), _) => vec![format!("▶ {text}").accent()],
        _ if ui.pages.last().is_some_and(|page| page.hides_status()) => return,
        (_, Some(live)) if area.height <= 1 => stream_line(live, run, area),
        (_, Some(live)) if run.output.is_empty() => {
            return stream_panel(live, area).draw_plain(&ui.theme, buffer);
        }
        (_, Some(live)) => {
            let [stream, output] = Layout::horizontal([Constraint::Fill(1); 2]).areas(area);
            stream_panel(live, stream).draw_plain(&ui.theme, buffer);
            return output_panel(run, output).draw_plain(&ui.theme, buffer);
        }
        (_, None) => of_screen.unwrap_or_else(|| {
            let (mark, text) = ending(run, &ui.remarks);
            vec![piece(status_role(&run.status), mark), text.plain()]
        }),
    };
    draw_line(ui, area, line, Vec::new(), buffer);
}

/// A mark and a sentence that say how a run ended, or why it has not.
fn ending(run: &Run, remarks: &[String]) -> (&'static str, String) {
    let mut decisions = run.rounds.iter().flat_map(|round| &round.decision);
    let decision = decisions.next_back().map_or("", |decision| &decision.text);
    let mark = match &run.status {
        Status::External(_) if !remarks.is_empty() => return ("· ", remarks.join("; ")),
        Status::Running | Status::External(Standing::Before(_)) => "▶ ",
        Status::Interrupted | Status::Suspended(_) | Status::External(Standing::Waiting(_)) => "■ ",
        Status::Finished { accepted: true, .. } => "✓ ",
        Status::Finished { .. } | Status::External(Standing::Failed(_)) => "✗ ",
        Status::External(_) | Status::Unknown => "· ",
    };
    let text = match &run.status {
        Status::Running => "Following a run that another process is writing.".to_owned(),
        Status::Interrupted if run.forked_from().is_some() => {
            "This fork has not run to its end. Press 4 to step on.".to_owned()
        }
        Status::Interrupted => "Interrupted. Press i for the command that goes on.".to_owned(),
        Status::Suspended(why) if why.awaits.is_some() => why.message.clone(),
        Status::Suspended(why) => format!("Suspended (press i): {}", why.message),
        Status::External(Standing::Failed(why) | Standing::Waiting(why)) => format!("{why}."),
        Status::External(Standing::Before(next)) => {
            format!("Next is {next}. What the program saves will show here.")
        }
        Status::External(Standing::Ended) if run.provenance.code().is_some() => {
            "The program has ended.".to_owned()
        }
        Status::External(_) => fields(run),
        Status::Unknown => {
            format!("One snapshot, without its run. Its decision was to {decision}.")
        }
        Status::Finished { accepted, .. } => {
            let verdict = if *accepted {
                "Accepted"
            } else {
                "Not accepted"
            };
            // A journal has the figures behind a decision only as words, after the verb.
            let why = decision.trim_start_matches("stop: ");
            format!("{verdict}: {why}.{}", result(run))
        }
    };
    (mark, text)
}

fn result(run: &Run) -> String {
    let file = run.labels.result_file;
    match run.best_round {
        None => String::new(),
        Some(best) if run.labels.is_research => {
            format!(" The result is the report of round {best}.")
        }
        Some(best) => format!(" The result is {file}, from round {best}."),
    }
}

/// The fields that are not simply named after their role, and the missing roles.
fn fields(run: &Run) -> String {
    let is_renamed = |field: &&Field| field.source().is_some_and(|name| name != field.role.name());
    let renamed = run.fields.iter().filter(is_renamed);
    let mut parts: Vec<_> = renamed.map(ToString::to_string).collect();
    let missing = run.missing_roles();
    parts.extend((!missing.is_empty()).then(|| format!("no {}", missing.join(", "))));
    let has_fields_pane = run.rounds.iter().all(|round| round.is_in_one_piece());
    if has_fields_pane || parts.is_empty() {
        return format!("Following {}", run.path.display());
    }
    parts.join(" · ")
}

/// The label of the call to show, and the end of its reply or else what is going on.
fn activity(live: &Progress) -> (&str, Piece) {
    if live.pause == Pause::Held {
        let at = live
            .hit
            .as_ref()
            .map(|at| format!(" at the breakpoint {at}"));
        let text = format!("Paused{}. Space goes on.", at.unwrap_or_default());
        let text = text
            + if live.is_program {
                " 4 shows the call."
            } else {
                ""
            };
        return ("", text.warn());
    }
    let text = match (live.stream(), live.in_flight().count()) {
        (Some(stream), _) if stream.is_retrying => stream.text.warn(),
        (Some(stream), _) if !stream.text.is_empty() => one_line(&stream.text).plain(),
        (_, 0) => "working…".muted(),
        (_, calls) => format!("waiting for {}…", plural(calls, "call")).muted(),
    };
    (live.stream().map_or("", |stream| &stream.label), text)
}

fn stream_line(live: &Progress, run: &Run, area: Rect) -> Vec<Piece> {
    // With room for one line, a program's output shows between its calls.
    let is_between_calls = live.pause != Pause::Held && live.in_flight().count() == 0;
    let (label, mut text) = match run.output.lines().next_back() {
        Some(printed) if is_between_calls => ("", printed.muted()),
        _ => activity(live),
    };
    let mut line = vec![
        format!("▶ {} ", live.step.as_deref().unwrap_or_default()).accent(),
        format!("{} │ ", text::truncate(label, 18)).muted(),
    ];
    if text.role == Role::Text {
        let room = usize::from(area.width).saturating_sub(width_of(&line) + 2);
        text = text::tail(text.text(), room).plain();
    }
    line.push(text);
    line
}

fn stream_panel(live: &Progress, area: Rect) -> Panel {
    let (label, text) = activity(live);
    let is_quiet = text.role == Role::Muted;
    Pane::Unnamed.panel(area, |sheet| {
        if is_quiet && !live.streams.is_empty() {
            for stream in live.streams.values() {
                match stream.is_answered {
                    true => sheet.line(["✓ ".good(), stream.label.muted()]),
                    false => sheet.line(["▶ ".accent(), stream.label.muted()]),
                }
            }
        } else {
            sheet.paragraph(text);
        }
        let height = Panel::inside(area).height.into();
        sheet.rows.drain(..sheet.rows.len().saturating_sub(height));
        let step = live.step.as_deref().unwrap_or_default();
        title("Live", [step.accent(), label.muted().only_if(!is_quiet)])
    })
}

/// The last lines that the user's program has printed.
fn output_panel(run: &Run, area: Rect) -> Panel {
    let height = Panel::inside(area).height.into();
    let lines: Vec<_> = run.output.lines().rev().take(height).collect();
    Pane::Unnamed.panel(area, |sheet| {
        for line in lines.iter().rev() {
            sheet.line([line.plain()]);
        }
        title("Output", ["O shows all".muted()])
    })
}
