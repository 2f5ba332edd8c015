//! Gets a run ready to go: a new one, or one that was stopped.

mod check;
mod settings;
pub mod trust;

pub use check::{Verdict, check};
pub use settings::{demo, resolve, stalling_demo, starter};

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
    /// Whether the run was suspended at a breakpoint, which must not hold it back again.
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
        let is_past_breakpoint = self.is_past_breakpoint;
        engine::run(self.recorder, &self.services, &controls, is_past_breakpoint).await
    }
}

/// Makes a folder in `out`, but only once everything that the run needs is in order.
pub async fn start(settings: Settings, tags: Vec<String>, out: &Path) -> Result<Launch> {
    let places = Places::as_typed(&settings);
    let (services, mut warnings) = check::connect(&settings, &places).await?;
    let kind = loops::of(settings.kind);
    let mut header = Header::new(kind.revision());
    (header.warnings, header.tags) = (warnings.clone(), tags);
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
    /// The hash of the request that the response answers, if the run waits for that one.
    fn answered_request(&self, history: &History) -> Option<String> {
        let waiting = history.suspension.as_ref()?;
        let is_meant = waiting.reason == self.response.answers()
            && (self.shown.is_none() || self.shown == waiting.awaits);
        waiting.awaits.clone().filter(|_| is_meant)
    }
}

/// The kind of the run at `path`, if there is one.
pub fn kind_at(path: &Path) -> Option<Kind> {
    let (_, log) = Tail::open(&RunFolder::at(path)?).ok()?;
    Some(log.history()?.settings.kind)
}

/// Reopens the run at `path`. Only the flags of `layers` change its settings; the other layers may
/// vouch for its servers.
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
        let command = resume_command(followed.run());
        bail!("{shown} is no run of loopscope's own loop; go on with `{command}`");
    }
    let (journal, history) = Journal::recover(&folder, |kind| loops::of(kind).first_state())?;
    let (kind, header) = (loops::of(history.settings.kind), history.header.clone());
    ensure!(
        header.parent.as_ref().is_none_or(|parent| parent.is_fork()),
        "{shown} is a sub-loop, and goes on with the run that started it; resume that one"
    );
    let mut response = None;
    if let Some(answering) = answering {
        let wanted = answering.response.answers().name();
        let Some(request) = answering.answered_request(&history) else {
            bail!(
                "{shown} is waiting for no such {wanted}; `loopscope show {shown}` says how it \
                 stands"
            );
        };
        response = Some((request, answering.response));
    }
    let settings = layers.without_file().amend(&history.settings)?;
    let suspended_for = history.suspension.as_ref().map(|why| why.reason);
    let mut launch = Launch {
        folder,
        recorder: Recorder::on_disk(kind, journal, history)?,
        services: Services::default(),
        is_past_breakpoint: suspended_for == Some(SuspendReason::Breakpoint),
        warnings: Vec::new(),
    };
    if launch.recorder.history().is_finished() {
        ensure!(
            layers.flags.is_empty(),
            "{shown} has finished, so its settings cannot change; fork it with `loopscope replay \
             {shown}@N --from decide --fork`"
        );
        launch.warnings = vec!["the run had already finished".to_owned()];
        return Ok(launch);
    }
    ensure!(
        header.revision <= kind.revision(),
        "{shown} was begun by a later loopscope, whose steps differ from these; upgrade loopscope"
    );
    loops::check_prompts(&settings)?;
    let places = trust::require(&header.id, &settings, layers)?;
    (launch.services, launch.warnings) = check::connect(&settings, &places).await?;
    let warning = trust::remember(&header.id, &settings, &places);
    launch.warnings.extend(warning);
    launch.services.response.replace(response);
    launch.recorder.amend(settings)?;
    launch.recorder.resume()?;
    Ok(launch)
}

/// The command line that goes on with `run`.
pub fn resume_command(run: &Run) -> String {
    let quoted = |path: &Path| shell_word(&path.to_string_lossy());
    let limits = [
        run.budget.tokens.map(|_| " --set budget.tokens=N"),
        run.budget.cost.map(|_| " --set budget.cost=N"),
        run.budget.seconds.map(|_| " --set budget.seconds=N"),
    ];
    let limits: String = limits.into_iter().flatten().collect();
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
            let path = quoted(outermost.unwrap_or(&run.path));
            format!("loopscope resume {path}{flags}")
        }
    }
}
