//! Takes a run to its end, in the workbench or behind a progress line, and reports on it.

use std::time::Duration;

use anyhow::{Result, anyhow};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::flags::Breakpoints;
use super::{Exit, json, output, show};
use crate::config::{Kind, Layers};
use crate::engine::{Breakpoint, Controls, Live};
use crate::launch::Launch;
use crate::render::{Theme, terminal};
use crate::sources::Followed;
use crate::text::format::{count, shell_word};
use crate::text::one_line;
use crate::{loops, services};
use crate::{signal, tui};
use tokio::sync::watch;

const SPIN: Duration = Duration::from_millis(120);

#[derive(clap::Args)]
pub struct Display {
    /// Show a progress line instead of the workbench; implied by --json, or with no terminal
    #[arg(long)]
    headless: bool,
    /// Print the run as JSON when it ends
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    breakpoints: Breakpoints,
}

impl Display {
    /// `layers` are for further runs that are started from the workbench.
    pub async fn drive(
        &self,
        kind: Kind,
        launch: impl Future<Output = Result<Launch>>,
        layers: Result<Layers>,
        pace: Option<Duration>,
        theme: &str,
    ) -> Result<Exit> {
        let theme = Theme::load(theme)?;
        let breakpoints = self
            .breakpoints
            .checked(&crate::engine::step_names(loops::of(kind)))?;
        let launch = {
            let _waiting = spinner("checking the sources and servers");
            launch.await?
        };
        let folder = launch.folder().clone();
        if self.headless || self.json || !terminal::is_interactive() {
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
        match self.json {
            true => output::print_json(&json::runs([json::run(followed.run(), None)]))?,
            false => output::print(&show::outline(followed.run()))?,
        }
        if let Some(advice) = show::advice(followed.run()) {
            output::note(&advice);
        }
        Ok(Exit::from(&followed.run().status))
    }
}

/// Drawn only where stderr is a terminal, and cleared when dropped.
pub(super) fn spinner(message: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {prefix}{wide_msg}");
    let bar = ProgressBar::new_spinner()
        .with_finish(ProgressFinish::AndClear)
        .with_message(message);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    bar.enable_steady_tick(SPIN);
    bar
}

async fn headless(launch: Launch, breakpoints: Vec<Breakpoint>) -> Result<()> {
    for (label, text) in services::setup(launch.settings()) {
        output::note(&format!("{label:<7} {text}"));
    }
    for warning in &launch.warnings {
        output::note(&format!("warning: {warning}"));
    }
    let (rounds, tokens) = (
        launch.settings().stop.max_rounds,
        launch.settings().budget.tokens,
    );
    let budget = tokens.map_or(String::new(), |tokens| format!("/{}", count(tokens)));
    let bar = spinner("");
    let listener = move |news| {
        let say = |text: String| bar.suspend(|| output::note(&one_line(&text)));
        match news {
            Live::Step { round, step, spent } => {
                bar.set_message(format!(
                    "round {round}/{rounds} · {step} · {}{budget} tokens",
                    spent.label()
                ));
            }
            Live::Retrying { text, .. } => say(format!("warning: {text}")),
            Live::Waiting { text, .. } => bar.set_prefix(format!(
                "{} · ",
                crate::text::truncate(&one_line(&text), 40)
            )),
            Live::Dispatched { .. } => bar.set_prefix(""),
            Live::Recorded(step) => {
                step.warnings
                    .iter()
                    .for_each(|warning| say(format!("warning: {warning}")));
                if step.decision.is_some() || step.status == crate::run::StepStatus::Failed {
                    say(format!("round {} {}: {}", step.round, step.step, step.note));
                }
            }
            _ => {}
        }
    };
    let controls = Controls {
        listener: Box::new(listener),
        breakpoints: watch::channel(breakpoints).1,
        ..Controls::default()
    };
    tokio::select! {
        biased;
        () = signal::termination() => Ok(()),
        status = launch.run(controls) => status.map(drop),
    }
}
