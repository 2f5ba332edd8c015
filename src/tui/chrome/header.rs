//! The two top lines: what the run is about, how far it is, and who does the work.

use super::ROOMY_WIDTH;
use crate::render::marks::status_role;
use crate::render::{Piece, Styled, piece};
use crate::run::Run;
use crate::text;
use crate::text::format::{cost, count, plural};
use crate::tui::live::Pause;
use crate::tui::ui::Ui;

const TABS_CELLS: usize = 78;

pub fn subject(run: Option<&Run>) -> Vec<Piece> {
    let kind = match run.and_then(|run| run.parent.as_ref()) {
        Some(parent) if parent.is_fork() => "fork · ",
        Some(_) => "sub-loop · ",
        None => "",
    };
    let goal = run.map_or("", |run| &run.goal);
    vec!["loopscope  ".accent(), kind.warn(), goal.heading()]
}

/// How far the run is, such as `running · round 4/6 · judge   41.2k/300k tokens  $0.19`.
pub fn progress(ui: &Ui, run: &Run) -> Vec<Piece> {
    let live = ui.progress();
    let label = run.status.label(run.parent.as_ref());
    let status = match live.map(|live| live.pause) {
        Some(Pause::Asked) => "pausing".warn(),
        Some(Pause::Held) => "paused".warn(),
        Some(Pause::No) => "running".accent(),
        None => piece(status_role(&run.status), label),
    };
    let last = run.rounds.last();
    let mut place = format!(" · round {}", last.map_or(1, |round| round.number));
    if let Some(policy) = run.policy {
        place.extend(policy.cap().map(|cap| format!("/{cap}")));
        if let Some(round) = last.filter(|round| !round.is_finished) {
            let taken = round.steps.iter().filter(|step| step.status.is_some());
            let step = run.steps_of(round.number).get(taken.count()).copied();
            place.extend(step.map(|step| format!(" · {step}")));
        }
    }
    let mut pieces = vec![status, place.muted()];
    let usage = match live {
        Some(live) if live.step.is_some() => Some(live.spent),
        _ => run.usage(),
    };
    if let Some(usage) = usage {
        let budget = run.budget.tokens;
        let has_unit = ui.area.width >= ROOMY_WIDTH || budget.is_none();
        pieces.push(format!("   {}", usage.label()).plain());
        pieces.extend(budget.map(|tokens| format!("/{}", count(tokens)).muted()));
        pieces.push(" tokens".muted().only_if(has_unit));
        pieces.extend(usage.cost.map(|spent| format!("  {}", cost(spent)).plain()));
    }
    pieces
}

/// Who does the work, and whether there is anything to read under `i`.
pub fn models(ui: &Ui, run: &Run) -> Vec<Piece> {
    let warnings = match run.all_warnings().count() {
        0 => String::new(),
        count if ui.area.width < ROOMY_WIDTH => format!("! {count}  "),
        count => format!("! {} (i)  ", plural(count, "warning")),
    };
    let models = match run.models.as_deref() {
        None => run.name.clone(),
        Some([]) => "extractive, no model".to_owned(),
        Some(models) => models.join(" + "),
    };
    // The tabs come first.
    let room = usize::from(ui.area.width).saturating_sub(TABS_CELLS + warnings.len());
    if room < 10 || models.is_empty() {
        return vec![warnings.trim_end().warn()];
    }
    vec![warnings.warn(), text::truncate(&models, room).muted()]
}
