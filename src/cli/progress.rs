//! What a command needs while it waits for work without the workbench.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::sync::watch;

use super::output;
use crate::engine::{Breakpoint, Controls, Live};
use crate::signal;
use crate::text::one_line;

const SPIN: Duration = Duration::from_millis(120);

/// A spinner that is drawn only where stderr is a terminal, and cleared when dropped.
pub fn spinner(message: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {prefix}{wide_msg}");
    let bar = ProgressBar::new_spinner()
        .with_finish(ProgressFinish::AndClear)
        .with_message(message);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    bar.enable_steady_tick(SPIN);
    bar
}

/// A bar for `steps` pieces of work, drawn as a spinner is.
pub fn bar(steps: usize) -> ProgressBar {
    let bar = spinner("");
    bar.set_length(steps as u64);
    let style =
        ProgressStyle::with_template("{spinner} {elapsed:>3} {bar:30} {pos}/{len} {wide_msg}");
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar
}

/// Prints a line above the spinner.
pub fn note(bar: &ProgressBar, text: &str) {
    bar.suspend(|| output::note(&one_line(text)));
}

pub fn controls(at: Vec<Breakpoint>, listener: impl Fn(Live) + Send + Sync + 'static) -> Controls {
    Controls {
        listener: Box::new(listener),
        breakpoints: watch::channel(at).1,
        ..Controls::default()
    }
}

/// Waits for `work`, or gives `None` if a signal comes first.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = signal::termination() => None,
        result = work => Some(result),
    }
}
