//! Gets a run ready to go: a new one, or one that was stopped.

mod check;
mod settings;
pub mod trust;

pub use check::{Check, Verdict, check};
pub use settings::{demo, resolve, starter};

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use self::trust::Places;
use crate::config::{Kind, Layers, Settings};
use crate::engine::{self, Controls, Loop, Recorder};
use crate::loops;
use crate::run::{Response, Run, Status, SuspendReason};
use crate::services::Services;
use crate::store::{Event, FORMAT, Header, History, Journal, Naming, RunFolder, Tail};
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

pub fn header(kind: &dyn Loop, now: &jiff::ZonedDateTime, warnings: Vec<String>) -> Header {
    let id = format!("{:016x}", fastrand::u64(..));
    Header {
        format: FORMAT,
        id,
        revision: kind.revision(),
        started: now.timestamp(),
        parent: None,
        warnings,
    }
}

/// Makes a folder in `out`, but only once everything that the run needs is in order.
pub async fn start(settings: Settings, out: &Path) -> Result<Launch> {
    let places = Places::as_typed(&settings);
    let (services, mut warnings) = check::connect(&settings, &places).await?;
    let (kind, now) = (loops::of(settings.kind), jiff::ZonedDateTime::now());
    let header = header(kind, &now, warnings.clone());
    warnings.extend(trust::remember(&header.id, &settings, &places));
    let settings = Arc::new(settings);
    let first = Event::Run {
        header,
        settings: settings.clone(),
        state: Arc::new(kind.first_state()?),
        earlier: Vec::new(),
    };
    let naming = Naming {
        parent: out,
        subject: &settings.goal,
    };
    let (journal, history) = Journal::create(naming, vec![first])?;
    let folder = journal.folder().clone();
    let recorder = Recorder::on_disk(kind, journal, history)?;
    Ok(Launch {
        folder,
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
    Some(Tail::open(&RunFolder::at(path)?).ok()?.1.settings.kind)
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
    let (journal, history) = Journal::reopen(&folder, |kind| loops::of(kind).first_state())?;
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
    let is_finished = matches!(history.status(false), Status::Finished { .. });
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
    if let Some(command) = &run.go_on {
        return command.clone();
    }

    let path = run
        .path
        .ancestors()
        .nth(if run.is_sub_loop() { 2 } else { 0 });
    let quoted = shell_word(&path.unwrap_or(&run.path).to_string_lossy());
    let flags = match &run.status {
        Status::Suspended(why) => match (why.reason, &why.setting) {
            (SuspendReason::Approval, _) => " --approve".to_owned(),
            (SuspendReason::Signal, _) => " --signal TEXT".to_owned(),
            (_, key) => key
                .as_ref()
                .map_or(String::new(), |key| format!(" --set {key}=N")),
        },
        _ => String::new(),
    };
    format!("loopscope resume {quoted}{flags}")
}
