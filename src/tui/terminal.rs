//! Takes over the terminal, and gives it back however the program ends.

use std::io::{IsTerminal, Stdout, stdin, stdout};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Whether the workbench can be shown.
pub fn has_terminal() -> bool {
    stdin().is_terminal() && takes_escapes()
}

/// Whether stdout is a terminal that understands escape sequences.
pub fn takes_escapes() -> bool {
    stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Stops this job, as Ctrl-Z does outside raw mode, and returns once the shell continues it.
pub fn stop_job() {
    #[cfg(unix)]
    let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
}

/// Restores the terminal when dropped.
pub struct Taken(pub Terminal<CrosstermBackend<Stdout>>);

impl Taken {
    pub fn new() -> Result<Self> {
        let taken = Self(Terminal::new(CrosstermBackend::new(stdout()))?);
        IS_TAKEN.store(true, Ordering::SeqCst);
        enable_raw_mode()?;
        execute!(stdout(), EnterAlternateScreen, EnableMouseCapture)?;
        // An old Windows console has none, and works well enough without.
        drop(execute!(stdout(), EnableBracketedPaste));
        Ok(taken)
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// Does nothing unless the terminal is taken, so the panic hook can always call it.
pub fn restore_terminal() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        drop(execute!(stdout(), DisableBracketedPaste));
        drop(execute!(
            stdout(),
            DisableMouseCapture,
            LeaveAlternateScreen,
            cursor::Show
        ));
        drop(disable_raw_mode());
    }
}

/// Waits for a signal that asks the program to end.
#[cfg(unix)]
pub async fn termination() {
    use tokio::signal::unix::{SignalKind, signal};

    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    let waits = kinds.map(|kind| {
        Box::pin(async move {
            match signal(kind) {
                Ok(mut signals) => drop(signals.recv().await),
                Err(_) => std::future::pending().await,
            }
        })
    });
    futures::future::select_all(waits).await;
}

#[cfg(not(unix))]
pub async fn termination() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
