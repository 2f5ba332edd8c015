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
pub fn is_interactive() -> bool {
    stdin().is_terminal() && takes_escapes()
}

/// Whether stdout is a terminal that understands escape sequences.
pub(super) fn takes_escapes() -> bool {
    stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// The terminal in raw mode, on its alternate screen. Dropping it restores the terminal.
pub struct FullScreen(pub Terminal<CrosstermBackend<Stdout>>);

impl FullScreen {
    pub fn enter() -> Result<Self> {
        let screen = Self(Terminal::new(CrosstermBackend::new(stdout()))?);
        IS_TAKEN.store(true, Ordering::SeqCst);
        enable_raw_mode()?;
        execute!(stdout(), EnterAlternateScreen, EnableMouseCapture)?;
        // An old Windows console has none, and works well enough without.
        _ = execute!(stdout(), EnableBracketedPaste);
        Ok(screen)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        restore();
    }
}

/// Gives the terminal back. Does nothing unless it is taken, so the panic hook can always call it.
pub fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        _ = execute!(stdout(), DisableBracketedPaste);
        _ = execute!(stdout(), DisableMouseCapture);
        _ = execute!(stdout(), LeaveAlternateScreen, cursor::Show);
        _ = disable_raw_mode();
    }
}
