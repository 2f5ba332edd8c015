//! Gets a run ready to go: a new one, or one that was stopped.

mod check;
mod settings;
pub mod trust;

pub use check::{Check, Verdict, check};
pub use settings::{demo, resolve, starter};

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use self::trust::Places;
use crate::config::{Kind, Layers, Settings};
use crate::engine::{self, Controls, Recorder};
use crate::loops;
use crate::run::{Provenance, Response, Run, Status, SuspendReason};
use crate::services::Services;
use crate::sources::Followed;
use crate::store::{Header, History, Journal, RunFolder, Tail};
use crate::text::format::shell_word;

/// A run whose servers have answered and whose lock is held.
pub struct Launch {
    folder: RunFolder,
    recorder: Recorder,
    services: Services,
    /// It was suspended at a breakpoint, which must not hold it back again.
    is_past_breakpoint: bool,
    pub warnings: Vec<String>,
}

impl Launch {
    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    pub fn settings(&self) -> &Settings {
        &self.recorder.history().settings
    }

    pub async fn run(self, controls: Controls) -> Result<Status> {
        engine::run(
            self.recorder,
            &self.services,
            &controls,
            self.is_past_breakpoint,
        )
        .await
    }
}

/// Makes a folder in `out`, but only once everything that the run needs is in order.
pub async fn start(settings: Settings, out: &Path) -> Result<Launch> {
    let places = Places::as_typed(&settings);
    let (services, mut warnings) = check::connect(&settings, &places).await?;
    let kind = loops::of(settings.kind);
    let header = Header {
        warnings: warnings.clone(),
        ..Header::new(kind.revision())
    };
    warnings.extend(trust::remember(&header.id, &settings, &places));
    let recorder = Recorder::start(kind, header, settings, out)?;
    Ok(Launch {
        folder: recorder.folder().context("the run has no folder")?.clone(),
        recorder,
        services,
        is_past_breakpoint: false,
        warnings,
    })
}

/// A person's response, for a run that waits for one.
#[derive(Debug, PartialEq)]
pub struct Answering {
    pub response: Response,
    /// The request that they were shown, where that is known.
    pub shown: Option<String>,
}

impl Answering {
    /// With the hash of the request that it answers.
    fn addressed(self, history: &History) -> Option<(String, Response)> {
        let waiting = history
            .suspension
            .as_ref()
            .filter(|why| why.reason == self.response.answers());
        let hash = waiting?
            .awaits
            .clone()
            .filter(|hash| self.shown.is_none_or(|own| own == *hash))?;
        Some((hash, self.response))
    }
}

/// The kind of the run at `path`, if there is one.
pub fn kind_at(path: &Path) -> Option<Kind> {
    Some(
        Tail::open(&RunFolder::at(path)?)
            .ok()?
            .1
            .history()?
            .settings
            .kind,
    )
}

/// Only the flags of `layers` change the run's settings; the rest may vouch for its servers.
pub async fn resume(path: &Path, layers: &Layers, answering: Option<Answering>) -> Result<Launch> {
    let shown = path.display();
    let folder = RunFolder::at(path).with_context(|| {
        format!(
            "{shown} is not the folder of a run, as it has no journal.jsonl; `loopscope show` \
             lists the runs"
        )
    })?;
    if !folder.has_summary()
        && let Ok(followed) = Followed::folder(&folder)
        && !followed.run().provenance.is_built_in()
    {
        bail!(
            "{shown} is no run of loopscope's own loop; go on with `{}`",
            resume_command(followed.run())
        );
    }
    let (journal, history) = Journal::recover(&folder, |kind| loops::of(kind).first_state())?;
    let (kind, header) = (loops::of(history.settings.kind), history.header.clone());
    ensure!(
        header.parent.as_ref().is_none_or(|parent| parent.is_fork()),
        "{shown} is a sub-loop, and goes on with the run that started it; resume that one"
    );
    let response = answering.map(|own| {
        let wanted = own.response.answers().name();
        own.addressed(&history).with_context(|| {
            format!(
                "{shown} is waiting for no such {wanted}; `loopscope show {shown}` says how it \
                 stands"
            )
        })
    });
    let response = response.transpose()?;
    let is_finished = history.is_finished();
    let flags = layers.without_file();
    let settings = flags.amend(&history.settings)?;
    let is_past_breakpoint = history
        .suspension
        .as_ref()
        .is_some_and(|why| why.reason == SuspendReason::Breakpoint);
    let mut recorder = Recorder::on_disk(kind, journal, history)?;
    if is_finished {
        ensure!(
            layers.flags.is_empty(),
            "{shown} has finished, so its settings cannot change; fork it with `loopscope replay \
             {shown}@N --from decide --fork`"
        );
        let warnings = vec!["the run had already finished".to_owned()];
        return Ok(Launch {
            folder,
            recorder,
            services: Services::default(),
            is_past_breakpoint,
            warnings,
        });
    }
    ensure!(
        header.revision <= kind.revision(),
        "{shown} was begun by a later loopscope, whose steps differ from these; upgrade loopscope"
    );
    loops::check_prompts(&settings)?;
    let places = trust::require(&header.id, &settings, layers)?;
    let (services, mut warnings) = check::connect(&settings, &places).await?;
    warnings.extend(trust::remember(&header.id, &settings, &places));
    services.response.replace(response);
    recorder.amend(settings)?;
    recorder.resume()?;
    Ok(Launch {
        folder,
        recorder,
        services,
        is_past_breakpoint,
        warnings,
    })
}

/// The command line that goes on with `run`.
pub fn resume_command(run: &Run) -> String {
    let quoted = |path: &Path| shell_word(&path.to_string_lossy());
    let budget = run.budget;
    let limits = [
        ("tokens", budget.tokens.is_some()),
        ("cost", budget.cost.is_some()),
        ("seconds", budget.seconds.is_some()),
    ];
    let limits = limits.iter().filter(|(_, is_set)| *is_set);
    let limits: String = limits
        .map(|(name, _)| format!(" --set budget.{name}=N"))
        .collect();
    match &run.provenance {
        Provenance::Recorded(code) => {
            let (path, command) = (quoted(&code.journal_folder), &code.command);
            format!("loopscope record --replay {path} --live{limits} -- {command}")
        }
        Provenance::Stepped(code) => {
            let last = run.rounds.iter().rfind(|round| round.is_finished);
            let round = last.map_or(String::new(), |last| format!("@{}", last.number));
            let (path, flags) = (quoted(&code.journal_folder), &code.command);
            format!("loopscope replay {path}{round} --live{limits} {flags}")
        }
        Provenance::JudgedAgain | Provenance::Read => {
            format!("loopscope tune {}", quoted(&run.path))
        }
        Provenance::BuiltIn => {
            let outermost = run.path.ancestors().nth(2).filter(|_| run.is_sub_loop());
            let flags = match &run.status {
                Status::Suspended(why) => match (why.reason, &why.setting) {
                    (SuspendReason::Approval, _) => " --approve".to_owned(),
                    (SuspendReason::Signal, _) => " --signal TEXT".to_owned(),
                    (_, key) => key.iter().map(|key| format!(" --set {key}=N")).collect(),
                },
                _ => String::new(),
            };
            format!(
                "loopscope resume {}{flags}",
                quoted(outermost.unwrap_or(&run.path))
            )
        }
    }
}
