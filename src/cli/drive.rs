//! Takes a run to its end, in the workbench or behind a progress line, and reports on it.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::flags::Breakpoints;
use super::{Exit, json, output, progress, show};
use crate::config::{Kind, Layers};
use crate::engine::{Breakpoint, Live, step_names};
use crate::launch::Launch;
use crate::render::{Theme, terminal};
use crate::run::StepStatus;
use crate::sources::Followed;
use crate::text::format::{count, shell_word};
use crate::text::{one_line, truncate};
use crate::{loops, services, tui};

#[derive(clap::Args)]
pub struct DisplayFlags {
    /// Show a progress line instead of the workbench; implied by --json, or with no terminal
    #[arg(long)]
    headless: bool,
    /// Print the run as JSON when it ends
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    breakpoints: Breakpoints,
}

impl DisplayFlags {
    pub fn is_headless(&self) -> bool {
        self.headless || self.json || !terminal::is_interactive()
    }
}

/// `layers` are for further runs that are started from the workbench.
pub async fn drive(
    flags: &DisplayFlags,
    kind: Kind,
    launch: impl Future<Output = Result<Launch>>,
    layers: Result<Layers>,
    pace: Option<Duration>,
    theme: &str,
) -> Result<Exit> {
    let theme = Theme::load(theme)?;
    flags.breakpoints.check(&step_names(loops::of(kind)))?;
    let breakpoints = flags.breakpoints.at.clone();
    let waiting = progress::spinner("checking the sources and servers");
    let launch = launch.await?;
    drop(waiting);
    let folder = launch.folder().clone();
    if flags.is_headless() {
        headless(launch, breakpoints).await.map_err(|error| {
            let run = shell_word(&folder.path().to_string_lossy());
            anyhow!("{error:#}\nWhat was recorded is safe. To go on: loopscope resume {run}")
        })?;
    } else {
        let out = folder.path().parent().unwrap_or(folder.path()).to_owned();
        let start = tui::Start::Launch(Box::new(launch), pace);
        tui::run(tui::Options {
            theme,
            reading: Default::default(),
            stepper: None,
            roots: vec![out.clone()],
            out,
            layers,
            breakpoints,
            start,
        })
        .await?;
    }

    let followed = Followed::folder(&folder)?;
    match flags.json {
        true => output::print_json(&json::runs([json::run(followed.run(), None)]))?,
        false => output::print(&show::outline(followed.run()))?,
    }
    output::note_all(show::advice(followed.run()));
    Ok(Exit::from(&followed.run().status))
}

async fn headless(launch: Launch, breakpoints: Vec<Breakpoint>) -> Result<()> {
    let settings = launch.settings();
    for (label, text) in services::setup(settings) {
        output::note(&format!("{label:<7} {text}"));
    }
    output::warn_all(&launch.warnings);
    let (rounds, tokens) = (settings.stop.max_rounds, settings.budget.tokens);
    let budget = tokens.map_or(String::new(), |tokens| format!("/{}", count(tokens)));
    let bar = progress::spinner("");
    let controls = progress::controls(breakpoints, move |news| match news {
        Live::Step { round, step, spent } => {
            let tokens = format!("{}{budget} tokens", spent.label());
            bar.set_message(format!("round {round}/{rounds} · {step} · {tokens}"));
        }
        Live::Trouble { text, .. } => progress::note(&bar, &format!("warning: {text}")),
        Live::Waiting { text, .. } => {
            bar.set_prefix(format!("{} · ", truncate(&one_line(&text), 40)));
        }
        Live::Dispatched { .. } => bar.set_prefix(""),
        Live::Recorded(step) => {
            for warning in &step.warnings {
                progress::note(&bar, &format!("warning: {warning}"));
            }
            if step.decision.is_some() || step.status == StepStatus::Failed {
                let text = format!("round {} {}: {}", step.round, step.step, step.note);
                progress::note(&bar, &text);
            }
        }
        _ => {}
    });
    let status = progress::unless_interrupted(launch.run(controls)).await;
    status.transpose().map(drop)
}
