//! Tune's slow work. What costs tokens or changes a file is proposed first, and done on a key.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::Tune;
use super::pages::{Proposal, SpotCheck};
use super::survey::Survey;
use crate::compare::Tuning;
use crate::config::{LOOP_TOML, Layers};
use crate::infer::Mapping;
use crate::render::Styled;
use crate::run::Run;
use crate::sources::{self, Catalogue, Followed};
use crate::store::notes::{Label, Note, Notes};
use crate::text::format::rounded;
use crate::trial::{self, JudgeOptions, Rejudging, Saving};
use crate::tui::app::Update;
use crate::tui::jobs::{Context, Slot};
use crate::tui::ui::Ui;

pub const JUDGE: Slot = Slot::Announced("Judging, or working out its price…");
const PEERS: Slot = Slot::Quiet("peers");
const SURVEY: Slot = Slot::Quiet("survey");
const FILE: Slot = Slot::Quiet("tuning file");

/// A price that was asked for one run must not be confirmed for another.
pub fn cancel_all(ui: &mut Ui) {
    for slot in [JUDGE, PEERS, SURVEY, FILE] {
        ui.jobs.cancel(slot);
    }
}

pub fn load_peers(ui: &mut Ui) -> Option<()> {
    let open = ui.run.clone().filter(|_| !ui.jobs.is_running(PEERS))?;
    ui.spawn(PEERS, async move |context: Context| {
        let mut runs = Catalogue::runs_to_tune(&context.roots, context.reading());
        let kind = |run: &Run| {
            (
                run.scale,
                run.direction,
                run.labels,
                run.provenance.is_external(),
            )
        };
        runs.retain(|run| run.id != open.id && kind(run) == kind(&open));
        let notes = Notes::read(&context.out);
        Ok(Update::screen(|tune: &mut Tune, ui| {
            runs.splice(..0, ui.run.clone());
            ui.discard(std::mem::replace(&mut tune.peers, Arc::new(runs)));
            tune.notes = notes;
        }))
    });
    Some(())
}

/// One survey runs at a time, and the next is of whatever is due by then.
pub fn survey(runs: Arc<Vec<Run>>, tuning: Tuning, ui: &mut Ui) {
    if !ui.jobs.is_running(SURVEY) {
        ui.spawn(SURVEY, async move |_| {
            let survey = Survey::new(runs, tuning);
            Ok(Update::screen(|tune: &mut Tune, ui| {
                ui.discard(tune.survey.replace(survey))
            }))
        });
    }
}

pub fn quote(asked: Rejudging, ui: &mut Ui) {
    with_run(JUDGE, ui, async move |followed, context| {
        let lines = trial::quote(followed, &asked, &judge_options(context)?).await?;
        Ok(propose(Proposal::Rejudge(asked, lines)))
    });
}

pub fn rejudge(asked: Rejudging, ui: &mut Ui) {
    with_run(JUDGE, ui, async move |followed, context| {
        let done = trial::rejudge(followed, &asked, &judge_options(context)?).await?;
        let notes = Notes::read(&context.out);
        Ok(Update::screen(|tune: &mut Tune, _| {
            (tune.rejudged, tune.notes) = (Some(done), notes)
        }))
    });
}

pub fn preview_saving(tuning: Tuning, ui: &mut Ui) {
    with_run(FILE, ui, async move |followed, context| {
        trial::check(followed, &tuning)?;
        let file = match followed.history() {
            Some(_) => context.config.clone().unwrap_or(LOOP_TOML.into()),
            None => Mapping::file_in(followed.location().place().0),
        };
        Ok(propose(Proposal::Save(Saving::new(
            &file,
            &tuning,
            followed.run(),
        )?)))
    });
}

pub fn save(saving: Saving, ui: &mut Ui) {
    ui.spawn(FILE, async move |_| {
        saving.write()?;
        Ok(Update::screen(move |tune: &mut Tune, ui| {
            ui.say(format!("Saved {}.", saving.path.display()).good());
            // What is declared is the run's own from now on.
            if ui
                .run
                .as_ref()
                .is_some_and(|run| run.provenance.is_external())
            {
                tune.tuning = Tuning::default();
                load_peers(ui);
            }
        }))
    });
}

pub fn apply(tuning: Tuning, ui: &mut Ui) {
    with_run(FILE, ui, async move |followed, _| {
        trial::apply(followed, &tuning)?;
        Ok(Update::say(
            "The run takes these values from its next round on.".good(),
        ))
    });
}

/// The run that was drawn may be known only in outline, without its reports.
pub fn open_spot_check(path: PathBuf, ui: &mut Ui) {
    ui.spawn(FILE, async move |context: Context| {
        let (followed, _) = sources::open_run(&path, &context.reading())?;
        let page = SpotCheck::of(followed.run());
        let page = page.with_context(|| format!("{} has no report to score", path.display()))?;
        Ok(Update::ui(|ui| ui.open_page(page)))
    });
}

pub fn add_label(label: Label, ui: &mut Ui) {
    ui.spawn(FILE, async move |context: Context| {
        let notice = format!(
            "You gave {}, and the judge {}.",
            label.person,
            rounded(label.judge, 2)
        );
        Notes::add(&context.out, &Note::Label(label))?;
        let notes = Notes::read(&context.out);
        Ok(Update::screen(move |tune: &mut Tune, ui| {
            tune.notes = notes;
            ui.say(notice.good());
        }))
    });
}

/// Starts a job on the open run, as that is on disk.
fn with_run(
    slot: Slot,
    ui: &mut Ui,
    work: impl AsyncFnOnce(&Followed, &Context) -> Result<Update> + Send + 'static,
) {
    let Some(path) = ui.run.as_ref().map(|run| run.path.clone()) else {
        return;
    };
    ui.spawn(slot, async move |context: Context| {
        let (followed, _) = sources::open_run(&path, &context.reading())?;
        work(&followed, &context).await
    });
}

fn propose(proposal: Proposal) -> Update {
    Update::ui(|ui| {
        ui.show::<Tune>();
        ui.open_page(proposal);
    })
}

fn judge_options(context: &Context) -> Result<JudgeOptions> {
    Ok(JudgeOptions {
        layers: Layers::discover(context.config.as_deref())?,
        stepper: context.stepper.clone(),
        servers: context.servers.clone(),
        out: context.out.clone(),
        is_confirmed: true,
    })
}
