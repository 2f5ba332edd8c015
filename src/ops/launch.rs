//! Gets a run ready to go: a new one, or one that was stopped.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{check, permit};
use crate::config::{Layers, Settings};
use crate::engine::{Controls, Engine, Recorder};
use crate::loops;
use crate::run::{Run, Status};
use crate::services::Services;
use crate::store::{FORMAT, Header, Journal, RunFolder};

/// A run whose servers have answered and whose lock is held.
pub struct Launch {
    recorder: Recorder,
    services: Services,
    pub warnings: Vec<String>,
}

impl Launch {
    pub fn folder(&self) -> &RunFolder {
        self.recorder.folder()
    }

    pub fn settings(&self) -> &Settings {
        &self.recorder.history().settings
    }

    pub async fn run(self, controls: Controls) -> Result<Status> {
        Engine::new(self.recorder, self.services, controls)
            .run()
            .await
    }
}

/// Makes a folder in `out`, but only once everything that the run needs is in order.
pub async fn start(settings: Settings, out: &Path) -> Result<Launch> {
    let sources = settings.search.folder_path();
    let (services, mut warnings) = check::connect(&settings, sources.as_deref()).await?;
    let (kind, now) = (loops::of(settings.kind), jiff::ZonedDateTime::now());
    let header = Header {
        format: FORMAT,
        id: format!("{:016x}", fastrand::u64(..)),
        revision: kind.revision(),
        started: now.timestamp(),
        warnings: warnings.clone(),
    };
    warnings.extend(permit::remember(&header.id, &settings, sources.as_deref()));
    let folder = RunFolder::create(out, &settings.goal, &now)?;
    Ok(Launch {
        recorder: Recorder::create(kind, folder, header, settings)?,
        services,
        warnings,
    })
}

/// Only the flags of `layers` change the run's settings; the rest may vouch for its servers.
pub async fn resume(path: &Path, layers: &Layers) -> Result<Launch> {
    let shown = path.display();
    let folder = RunFolder::at(path).with_context(|| {
        format!("{shown} is not the folder of a run, as it has no journal.jsonl; `loopscope show` lists the runs")
    })?;
    let (journal, history) = Journal::reopen(&folder)?;
    let (kind, header) = (loops::of(history.settings.kind), history.header.clone());
    let is_finished = matches!(history.status(false), Status::Finished { .. });
    let flags = Layers {
        file: None,
        ..layers.clone()
    };
    let settings = flags.amend(&history.settings)?;
    let mut recorder = Recorder::reopened(kind, folder, journal, history)?;
    if is_finished {
        ensure!(
            layers.flags.is_empty(),
            "{shown} has finished, so its settings cannot change; start a new run with them"
        );
        let warnings = vec!["the run had already finished".to_owned()];
        return Ok(Launch {
            recorder,
            services: Services::default(),
            warnings,
        });
    }
    ensure!(
        header.revision == kind.revision(),
        "{shown} was begun by a loopscope whose steps differ from these; resume it with that version, or start a new run"
    );
    loops::check_prompts(&settings)?;
    let sources = permit::require(&header.id, &settings, layers)?;
    let (services, mut warnings) = check::connect(&settings, sources.as_deref()).await?;
    warnings.extend(permit::remember(&header.id, &settings, sources.as_deref()));
    recorder.resume(settings)?;
    Ok(Launch {
        recorder,
        services,
        warnings,
    })
}

/// The command line that goes on with `run`.
pub fn resume_command(run: &Run) -> String {
    let path = run.path.display().to_string();
    let is_plain = path
        .chars()
        .all(|c| c.is_alphanumeric() || "/\\-_.:".contains(c));
    let quoted = if is_plain {
        path
    } else {
        format!("'{}'", path.replace('\'', r"'\''"))
    };
    let raise = match &run.status {
        Status::Suspended(why) => why.setting.as_ref(),
        _ => None,
    };
    format!(
        "loopscope resume {quoted}{}",
        raise.map_or(String::new(), |key| format!(" --set {key}=N"))
    )
}
