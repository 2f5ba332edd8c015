//! Gets a run ready to go: a new one, or one that was stopped.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{check, permit};
use crate::config::{Layers, Settings};
use crate::engine::{self, Controls, Loop, Recorder};
use crate::loops;
use crate::run::{Run, Status, SuspendReason};
use crate::services::Services;
use crate::store::{Event, FORMAT, Header, Journal, Naming, RunFolder};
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

pub(super) fn header(kind: &dyn Loop, now: &jiff::ZonedDateTime, warnings: Vec<String>) -> Header {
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
    let sources = settings.search.folder_path();
    let (services, mut warnings) = check::connect(&settings, sources.as_deref()).await?;
    let (kind, now) = (loops::of(settings.kind), jiff::ZonedDateTime::now());
    let header = header(kind, &now, warnings.clone());
    warnings.extend(permit::remember(&header.id, &settings, sources.as_deref()));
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

/// Only the flags of `layers` change the run's settings; the rest may vouch for its servers.
pub async fn resume(path: &Path, layers: &Layers) -> Result<Launch> {
    let shown = path.display();
    let folder = RunFolder::at(path).with_context(|| {
        format!(
            "{shown} is not the folder of a run, as it has no journal.jsonl; `loopscope show` \
             lists the runs"
        )
    })?;
    let (journal, history) = Journal::reopen(&folder, |kind| loops::of(kind).first_state())?;
    let (kind, header) = (loops::of(history.settings.kind), history.header.clone());
    let is_finished = matches!(history.status(false), Status::Finished { .. });
    let flags = Layers {
        file: None,
        ..layers.clone()
    };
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
    let sources = permit::require(&header.id, &settings, layers)?;
    let (services, mut warnings) = check::connect(&settings, sources.as_deref()).await?;
    warnings.extend(permit::remember(&header.id, &settings, sources.as_deref()));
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
    let quoted = shell_word(&run.path.to_string_lossy());
    let raise = match &run.status {
        Status::Suspended(why) => why.setting.as_ref(),
        _ => None,
    };
    format!(
        "loopscope resume {quoted}{}",
        raise.map_or(String::new(), |key| format!(" --set {key}=N"))
    )
}
