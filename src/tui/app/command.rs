//! Changes of state as values: for a key to make, or for a job to end in.

use super::App;
use crate::render::Piece;
use crate::tui::screens::Screen;
use crate::tui::ui::Ui;

/// A change to the workbench. Its closure may return anything, so that it can give up with `?`.
pub struct Update(Box<dyn FnOnce(&mut App) + Send>);

/// Makes an update from what the user has typed or edited.
pub type OnText = Box<dyn FnOnce(String) -> Update>;

impl Update {
    pub fn none() -> Self {
        Self::app(|_| ())
    }

    pub fn app<R>(change: impl FnOnce(&mut App) -> R + Send + 'static) -> Self {
        Self(Box::new(|app| _ = change(app)))
    }

    pub fn ui<R>(change: impl FnOnce(&mut Ui) -> R + Send + 'static) -> Self {
        Self::app(|app| change(&mut app.ui))
    }

    pub fn say(notice: Piece) -> Self {
        Self::ui(|ui| ui.say(notice))
    }

    /// Changes the screen of type `S`, whether or not it is shown.
    pub fn screen<S: Screen, R>(
        change: impl FnOnce(&mut S, &mut Ui) -> R + Send + 'static,
    ) -> Self {
        Self::app(|app| app.with_screen(|screen, ui| _ = change(screen, ui)))
    }

    pub(super) fn apply(self, app: &mut App) {
        self.0(app);
    }
}

/// What an action would do right now. Keys, the footer and the palette all go by this.
pub enum Command {
    Ready {
        update: Update,
        /// The word for the footer, where the action is worth a place there.
        hint: Option<&'static str>,
    },
    /// It does not work, and says why, where a key that does nothing would be a puzzle.
    Refused(&'static str),
    /// It does not work here, although it does on other screens.
    Off,
}

impl Command {
    fn new(update: Update) -> Self {
        Self::Ready { update, hint: None }
    }

    pub fn app<R>(change: impl FnOnce(&mut App) -> R + Send + 'static) -> Self {
        Self::new(Update::app(change))
    }

    pub fn ui<R>(change: impl FnOnce(&mut Ui) -> R + Send + 'static) -> Self {
        Self::new(Update::ui(change))
    }

    pub fn screen<S: Screen, R>(
        change: impl FnOnce(&mut S, &mut Ui) -> R + Send + 'static,
    ) -> Self {
        Self::new(Update::screen(change))
    }

    pub fn hint(self, word: &'static str) -> Self {
        self.hint_if(true, word)
    }

    pub fn without_hint(self) -> Self {
        match self {
            Self::Ready { update, .. } => Self::new(update),
            other => other,
        }
    }

    pub fn hint_if(mut self, condition: bool, word: &'static str) -> Self {
        if condition && let Self::Ready { hint, .. } = &mut self {
            *hint = Some(word);
        }
        self
    }
}
