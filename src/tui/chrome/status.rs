//! The line above the footer: what the run or the replay is doing, or how it ended.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::line;
use crate::render::Role;
use crate::replay::Stop;
use crate::run::{Run, Standing, Status};
use crate::text::format::plural;
use crate::text::{self, one_line};
use crate::tui::app::App;
use crate::tui::live::{Job, Pause};
use crate::tui::screens::{status_role, title};
use crate::tui::widgets::{Cursor, Panel, Piece, Sheet, piece, width_of};

/// How a run ended, or why it has not.
pub(super) fn ending(run: &Run, remarks: &[String]) -> Vec<Piece> {
    let decision = run
        .rounds
        .iter()
        .rev()
        .find_map(|round| round.decision.as_ref());
    let decision = decision.map_or("", |decision| &decision.text);
    let (mark, text) = match &run.status {
        Status::Running => (
            "▶ ",
            "Following a run that another process is writing.".to_owned(),
        ),
        Status::Interrupted if run.forked_from().is_some() => (
            "■ ",
            "This fork has not run to its end. Press 4 to step on.".to_owned(),
        ),
        Status::Interrupted => (
            "■ ",
            "Interrupted. Press i for the command that goes on.".to_owned(),
        ),
        Status::Suspended(why) if why.awaits.is_some() => ("■ ", why.message.clone()),
        Status::Suspended(why) => ("■ ", format!("Suspended (press i): {}", why.message)),
        Status::External(_) if !remarks.is_empty() => ("· ", remarks.join("; ")),
        Status::External(Standing::Failed(why)) => ("✗ ", format!("{why}.")),
        Status::External(Standing::Waiting(why)) => ("■ ", format!("{why}.")),
        Status::External(Standing::Before(next)) => (
            "▶ ",
            format!("Next is {next}. What the program saves will show here."),
        ),
        Status::External(Standing::Ended) if run.provenance.code().is_some() => {
            ("· ", "The program has ended.".to_owned())
        }
        Status::External(_) => ("· ", fields(run)),
        Status::Unknown => (
            "· ",
            format!("One snapshot, without its run. Its decision was to {decision}."),
        ),
        Status::Finished { accepted, .. } => {
            let result =
                run.best_round
                    .map_or(String::new(), |best| match run.labels.is_research {
                        true => format!(" The result is the report of round {best}."),
                        false => format!(
                            " The result is {}, from round {best}.",
                            run.labels.result_file
                        ),
                    });
            let (mark, verdict) = if *accepted {
                ("✓ ", "Accepted")
            } else {
                ("✗ ", "Not accepted")
            };
            (
                mark,
                format!(
                    "{verdict}: {}.{result}",
                    decision.trim_start_matches("stop: ")
                ),
            )
        }
    };
    vec![
        piece(status_role(&run.status), mark),
        piece(Role::Text, text),
    ]
}

/// The fields that matter most and were not simply named after their role, and the missing roles.
fn fields(run: &Run) -> String {
    let renamed = run
        .fields
        .iter()
        .filter(|field| field.source().is_some_and(|own| own != field.role.name()));
    let (mut parts, missing) = (
        Vec::from_iter(renamed.map(ToString::to_string)),
        run.missing_roles(),
    );
    let is_in_pane = run.rounds.iter().all(|round| round.is_in_one_piece());
    if is_in_pane || (parts.is_empty() && missing.is_empty()) {
        return format!("Following {}", run.path.display());
    }
    parts.extend((!missing.is_empty()).then(|| format!("no {}", missing.join(", "))));
    parts.join(" · ")
}

/// Where the replay stands, and why it has stopped there.
pub(super) fn standing(app: &App, run: &Run) -> Vec<Piece> {
    let Some(view) = &app.debugger.view else {
        return Vec::new();
    };
    let next = view
        .steps_of(run, view.cursor.round)
        .get(view.cursor.step)
        .copied()
        .unwrap_or_default();
    let next = format!("Next: {next} of round {}", view.cursor.round);
    let (role, text) = match &app.debugger.stop {
        _ if view.is_finished
            && view.code.is_none()
            && matches!(&run.status, Status::External(own) if *own != Standing::Ended) =>
        {
            (
                Role::Accent,
                "No later state was saved. ← steps back.".to_owned(),
            )
        }
        _ if view.is_finished => (Role::Good, "The run ends here. ← steps back.".to_owned()),
        _ if view.code.is_some() && app.debugger.pending > 0 => {
            (Role::Accent, "Running your code…".to_owned())
        }
        Some(Stop::Raised(_)) => (
            Role::Bad,
            "Your code failed, and the state is as it was.".to_owned(),
        ),
        Some(Stop::Breakpoint(hit)) => (Role::Warn, format!("At the breakpoint {hit}.")),
        Some(Stop::Diverged(found)) => (Role::Warn, format!("Stopped at {}.", found.headline())),
        Some(Stop::Suspended(why)) => (Role::Warn, format!("Suspended: {}", why.message)),
        _ if !view.unsaved.is_empty() => (
            Role::Warn,
            format!("{next}, in a fork with {}", view.unsaved.join("; ")),
        ),
        _ if view.code.is_some() => (
            Role::Accent,
            format!("{next}, by your code. Nothing is sent unasked."),
        ),
        _ if view.cursor < view.recorded.end => {
            (Role::Accent, format!("{next}, from the recording."))
        }
        _ => (
            Role::Accent,
            format!("{next}. The recording ends here; nothing is sent unasked."),
        ),
    };
    vec![piece(role, "▶ "), piece(Role::Text, text)]
}

/// The last lines that the user's program has printed.
pub(super) fn draw_output(app: &App, run: &Run, area: Rect, buffer: &mut Buffer) {
    let panel = Panel::new(area, |sheet| {
        let lines = Vec::from_iter(
            run.output
                .lines()
                .rev()
                .take(Panel::inside(area).height.into()),
        );
        lines
            .iter()
            .rev()
            .for_each(|text| sheet.line([piece(Role::Text, text)]));
        title("Output", [piece(Role::Muted, "O shows all")])
    });
    panel.draw(Cursor::default(), false, "", &app.theme, buffer);
}

/// The end of the reply that is coming in.
pub(super) fn draw_stream(app: &App, job: &Job, area: Rect, buffer: &mut Buffer) {
    let step = job.step.as_ref().map_or("", |(_, step)| step);
    // With room for one line, a program's output shows between its calls.
    let printed = app
        .run
        .as_ref()
        .and_then(|run| run.output.lines().next_back());
    let printed = printed.filter(|_| area.height == 1 && job.calls_in_flight() == 0);
    let stream = job
        .stream()
        .filter(|_| job.pause != Pause::Held && printed.is_none());
    let (role, text) = match stream {
        _ if job.pause == Pause::Held => {
            let at = job
                .hit
                .as_ref()
                .map_or(String::new(), |hit| format!(" at the breakpoint {hit}"));
            (Role::Warn, format!("Paused{at}. Space goes on."))
        }
        Some(stream) if stream.is_retrying => (Role::Warn, stream.text.clone()),
        Some(stream) if !stream.text.is_empty() => (Role::Text, one_line(&stream.text)),
        _ if job.calls_in_flight() > 0 => (
            Role::Muted,
            format!("waiting for {}…", plural(job.calls_in_flight(), "call")),
        ),
        _ => (Role::Muted, printed.unwrap_or("working…").to_owned()),
    };
    let label = stream.map_or("", |stream| &stream.label);
    if area.height == 1 {
        let head = [
            piece(Role::Accent, format!("▶ {step} ")),
            piece(Role::Muted, format!("{} │ ", text::truncate(label, 18))),
        ];
        let room = usize::from(area.width).saturating_sub(width_of(&head) + 2);
        let shown = if role == Role::Text {
            text::tail(&text, room)
        } else {
            &text
        };
        return line(
            app,
            area,
            [&head[..], &[piece(role, shown)]].concat(),
            Vec::new(),
            buffer,
        );
    }
    let panel = Panel::new(area, |sheet| {
        match role {
            Role::Muted if !job.streams.is_empty() => job.streams.values().for_each(|stream| {
                let mark = if stream.is_answered {
                    piece(Role::Good, "✓ ")
                } else {
                    piece(Role::Accent, "▶ ")
                };
                sheet.line([mark, piece(Role::Muted, &stream.label)]);
            }),
            _ => sheet.paragraph(piece(role, text)),
        }
        title(
            "Live",
            [
                piece(Role::Accent, step),
                piece(Role::Muted, if role == Role::Muted { "" } else { label }),
            ],
        )
    });
    let top = panel.sheet.rows.len().saturating_sub(panel.height());
    let tail = Panel {
        sheet: Sheet {
            rows: panel.sheet.rows[top..].to_vec(),
            ..Sheet::default()
        },
        ..panel
    };
    tail.draw(Cursor::default(), false, "", &app.theme, buffer);
}
