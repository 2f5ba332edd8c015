//! Tries a finding's remedy: the price first, then the forks, then the comparison.
//!
//! A trial that costs nothing and reaches nothing starts without being asked twice.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use itertools::Itertools;

use crate::config::Layers;
use crate::record::{self, Servers};
use crate::render::marks::bar;
use crate::render::{Role, Sheet, Styled};
use crate::run::{Provenance, Run};
use crate::trial::{Change, Ending, Program, Setup, Trial};
use crate::tui::app::{Command, Update};
use crate::tui::jobs::{Context, Slot};
use crate::tui::keymap::Action;
use crate::tui::pages::{ComparisonPage, Page, field};
use crate::tui::ui::Ui;
use crate::tui::widgets::{Title, title};

pub const TRIAL: Slot = Slot::Announced("Trying a remedy…");
const BAR_CELLS: usize = 40;

/// A trial that waits for the user's word, or is under way.
#[derive(Clone)]
struct TrialPage {
    trial: Trial,
    remedy: String,
    quote: Vec<(String, String)>,
    /// How many forks are done, once it has begun.
    done: Option<usize>,
}

pub fn propose(remedy: &'static str, ui: &mut Ui) -> Option<()> {
    let (run, diagnosis) = (ui.run.clone()?, ui.diagnosis.clone());
    ui.spawn(TRIAL, async move |context: Context| {
        let mut change = Change::default();
        change.add_remedy(remedy, &diagnosis, &run)?;
        let setup = setup(&run, &context)?;
        let trial = Trial::new(run, None, change, Trial::USUAL_REPEATS, setup, &context.out)?;
        if trial.forks_left() == 0 {
            return conclude(&trial);
        }
        let brief = diagnosis.remedy(remedy).map(|(_, it)| it.brief.clone());
        let page = TrialPage {
            quote: trial.quote()?,
            remedy: brief.unwrap_or_default(),
            done: trial.is_local()?.then_some(0),
            trial,
        };
        Ok(Update::ui(|ui| {
            ui.open_page(page.clone());
            if page.done.is_some() {
                page.start(ui);
            }
        }))
    });
    Some(())
}

/// The recorded command is run only once the user has read it on the page, and agreed.
fn setup(run: &Run, context: &Context) -> Result<Setup> {
    let layers = Layers::discover(context.config.as_deref())?;
    let Provenance::Recorded(code) = &run.provenance else {
        return Setup::new(layers, None, context.reading());
    };
    let words =
        shlex::split(&code.command).context("its command cannot be read; use `loopscope try`")?;
    let command = words.into_iter().map_into().collect_vec();
    let servers = match &context.servers {
        Some(servers) => servers.clone(),
        None => Servers::for_code(&layers, Vec::new(), record::script(&command))?,
    };
    let program = Program {
        command,
        servers,
        watch: PathBuf::from("."),
    };
    Setup::new(layers, Some(program), context.reading())
}

fn conclude(trial: &Trial) -> Result<Update> {
    let comparison = trial.compare()?;
    let notes = trial.how_to_keep(comparison.groups.verdict);
    let (id, name) = (trial.run.id.clone(), trial.run.name.clone());
    Ok(Update::ui(move |ui| {
        if ui.run.as_ref().is_none_or(|open| open.id != id) {
            return ui.say(format!("The trial on {name} has ended. There, t shows it.").accent());
        }
        ui.pages.clear();
        ui.open_page(ComparisonPage { comparison, notes });
    }))
}

impl TrialPage {
    fn start(self, ui: &mut Ui) {
        ui.spawn(TRIAL, async move |context: Context| {
            let on_fork = |done, _: &str| {
                let page = Self {
                    done: Some(done),
                    ..self.clone()
                };
                context.send(Update::ui(|ui| {
                    if ui.page::<Self>().is_some() {
                        ui.pages.pop();
                        ui.open_page(page);
                    }
                }));
            };
            let ending = self.trial.run(on_fork, context.stop_asked()).await;
            context.send(Update::ui(|ui| {
                ui.page::<Self>().is_some().then(|| ui.pages.pop())
            }));
            match ending? {
                Ending::Done => conclude(&self.trial),
                Ending::Interrupted => Ok(Update::none()),
                Ending::Suspended(why) => {
                    anyhow::bail!("{why}. t goes on from there")
                }
            }
        });
    }
}

impl Page for TrialPage {
    fn write(&self, sheet: &mut Sheet, _: &Ui) -> Option<Title> {
        let all = 2 * self.trial.repeats;
        match self.done {
            None => sheet.wrapped([
                "L ".accent(),
                "runs the forks, and compares them. Nothing has been sent.".heading(),
            ]),
            Some(done) => {
                let [filled, track] = bar(Role::Accent, done as f64 / all as f64, BAR_CELLS);
                sheet.line([filled, track, format!("  {done} of {all} forks").plain()]);
            }
        }
        sheet.blank();
        field(sheet, "remedy", self.remedy.heading());
        for (label, text) in &self.quote {
            field(sheet, label, text.plain());
        }
        Some(title("Try a remedy", []))
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        let page =
            (action == Action::GoLive && !ui.jobs.is_running(TRIAL)).then(|| self.clone())?;
        Some(Command::ui(|ui| page.start(ui)).hint("go ahead"))
    }
}
