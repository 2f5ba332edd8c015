//! The slow work of the Tune screen, each piece on a thread of its own.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Result;
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;

use super::app::Message;
use crate::compare::Tuning;
use crate::config::{LOOP_TOML, Layers};
use crate::record::Servers;
use crate::replay::Stepper;
use crate::run::Run;
use crate::sources::{self, Catalogue, Reading};
use crate::store::notes::{Label, Note, Notes};
use crate::trial::{self, JudgeOptions, Rejudged, Rejudging, Saving};

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    Load,
    /// These two only show what the two after them would do.
    Quote(Rejudging),
    Preview(Tuning),
    Rejudge(Rejudging),
    Save(Saving),
    Apply(Tuning),
    Label(Label),
}

pub enum News {
    Loaded(Vec<Run>),
    Proposed(Proposal),
    Rejudged(Rejudged),
    Done(String),
}

/// Something that costs tokens or changes a file, for the user to confirm.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub lines: Vec<(String, String)>,
    pub task: Task,
}

#[derive(Clone)]
pub struct Tuner {
    pub roots: Vec<PathBuf>,
    pub out: PathBuf,
    /// The loop.toml that the workbench was started with, where that is not the usual one.
    pub config: Option<PathBuf>,
    pub stepper: Option<Stepper>,
    /// Those of the program that the workbench was started to record.
    pub servers: Option<Servers>,
}

impl Tuner {
    /// `path` is that of the open run.
    pub fn spawn(
        self,
        task: Task,
        path: PathBuf,
        reading: Reading,
        messages: UnboundedSender<Message>,
    ) {
        let runtime = Handle::current();
        thread::spawn(move || {
            let news = runtime
                .block_on(self.perform(task, &path, &reading))
                .map_err(|error| format!("{error:#}"));
            drop(messages.send(Message::Tuned(path, Box::new(news), Notes::read(&self.out))));
        });
    }

    async fn perform(&self, task: Task, path: &Path, reading: &Reading) -> Result<News> {
        let open = || sources::open_run(path, reading).map(|(followed, _)| followed);
        let means = || {
            anyhow::Ok(JudgeOptions {
                layers: Layers::discover(self.config.as_deref())?,
                stepper: self.stepper.clone(),
                servers: self.servers.clone(),
                out: self.out.clone(),
                is_confirmed: true,
            })
        };
        Ok(match task {
            Task::Load => News::Loaded(Catalogue::all_runs(&self.roots, reading)),
            Task::Quote(asked) => News::Proposed(Proposal {
                lines: trial::quote(&open()?, &asked, &means()?).await?,
                task: Task::Rejudge(asked),
            }),
            Task::Preview(tuning) => {
                let followed = open()?;
                trial::check(&followed, &tuning)?;
                let file = self.config.as_deref().unwrap_or(LOOP_TOML.as_ref());
                let saving = Saving::new(file, &tuning, followed.run())?;
                News::Proposed(Proposal {
                    lines: Vec::new(),
                    task: Task::Save(saving),
                })
            }
            Task::Rejudge(asked) => {
                News::Rejudged(trial::rejudge(&open()?, &asked, &means()?).await?)
            }
            Task::Save(saving) => saving
                .write()
                .map(|()| News::Done(format!("Saved {}.", saving.path.display())))?,
            Task::Apply(tuning) => trial::apply(&open()?, &tuning).map(|()| {
                News::Done("The run takes these values from its next round on.".to_owned())
            })?,
            Task::Label(label) => {
                let text = format!(
                    "You gave {}, and the judge {}.",
                    label.person,
                    crate::text::format::rounded(label.judge, 2)
                );
                Notes::add(&self.out, &Note::Label(label)).map(|()| News::Done(text))?
            }
        })
    }
}
