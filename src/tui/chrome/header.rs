//! The right of the two top lines: how far the run is, and who does the work.

use crate::render::Role;
use crate::run::Run;
use crate::text;
use crate::text::format::{cost, count, plural};
use crate::tui::app::App;
use crate::tui::live::Pause;
use crate::tui::screens::status_role;
use crate::tui::widgets::{Piece, piece};

const TABS_CELLS: usize = 78;

/// Such as `running · round 4/6 · judge   41.2k/300k tokens  $0.19`.
pub(super) fn progress(app: &App, run: &Run) -> Vec<Piece> {
    let job = app.own_job();
    let status = match job.map(|job| job.pause) {
        Some(Pause::Asked) => piece(Role::Warn, "pausing"),
        Some(Pause::Held) => piece(Role::Warn, "paused"),
        Some(Pause::No) => piece(Role::Accent, "running"),
        None => piece(
            status_role(&run.status),
            run.status.label(run.parent.as_ref()),
        ),
    };
    let last = run.rounds.last();
    let limit = run
        .policy
        .map_or(String::new(), |policy| format!("/{}", policy.max_rounds));
    let unfinished = last.filter(|round| !round.is_finished);
    let step = unfinished.and_then(|round| {
        let taken = round.steps.iter().filter(|step| step.status.is_some());
        run.policy
            .and(run.steps_of(round.number).get(taken.count()).copied())
    });
    let step = step.map_or(String::new(), |step| format!(" · {step}"));
    let place = format!(
        " · round {}{limit}{step}",
        last.map_or(1, |round| round.number)
    );

    let usage = job
        .filter(|job| job.step.is_some())
        .map_or_else(|| run.usage(), |job| Some(job.spent));
    let budget = run
        .budget
        .tokens
        .map_or(String::new(), |tokens| format!("/{}", count(tokens)));
    let unit = if app.area.width >= 100 || budget.is_empty() {
        " tokens"
    } else {
        ""
    };
    let spent = usage.into_iter().flat_map(|usage| {
        let dollars = usage
            .cost
            .map_or(String::new(), |dollars| format!("  {}", cost(dollars)));
        [
            piece(Role::Text, format!("   {}", usage.label())),
            piece(Role::Muted, format!("{budget}{unit}")),
            piece(Role::Text, dollars),
        ]
    });
    [status, piece(Role::Muted, place)]
        .into_iter()
        .chain(spent)
        .collect()
}

/// Who does the work, and whether there is anything to read under `i`.
pub(super) fn provenance(app: &App, run: &Run) -> Vec<Piece> {
    let warnings = match run.all_warnings().count() {
        0 => String::new(),
        count if app.area.width < 100 => format!("! {count}  "),
        count => format!("! {} (i)  ", plural(count, "warning")),
    };
    let models = match run.models.as_deref() {
        None => run.name.clone(),
        Some([]) => "extractive, no model".to_owned(),
        Some(models) => models.join(" + "),
    };
    // The tabs come first.
    let room = usize::from(app.area.width).saturating_sub(TABS_CELLS + warnings.len());
    let models = if room >= 10 { models } else { String::new() };
    vec![
        piece(
            Role::Warn,
            if models.is_empty() {
                warnings.trim_end()
            } else {
                &warnings
            },
        ),
        piece(Role::Muted, text::truncate(&models, room)),
    ]
}
