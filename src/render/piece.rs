//! Text with a role. All shown text becomes a [`Piece`] first, which makes it inert.

use std::ops::Range;

use super::Role;
use crate::text;

#[derive(Clone, Debug, Default)]
pub struct Piece {
    pub(super) text: String,
    pub role: Role,
    /// An index into the links of its sheet.
    pub link: Option<usize>,
}

pub fn piece(role: Role, text: impl AsRef<str>) -> Piece {
    Piece {
        text: text::inert(text.as_ref()).into_owned(),
        role,
        link: None,
    }
}

impl Piece {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let text = self.text[range].to_owned();
        Self { text, ..*self }
    }

    /// Empties the piece unless `condition` holds.
    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::default() }
    }
}

pub fn width_of(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| text::width(&piece.text)).sum()
}

/// Shorthand for [`piece`], as in `"none".muted()`.
pub trait Styled: AsRef<str> {
    fn plain(&self) -> Piece {
        piece(Role::Text, self)
    }
    fn muted(&self) -> Piece {
        piece(Role::Muted, self)
    }
    fn accent(&self) -> Piece {
        piece(Role::Accent, self)
    }
    fn heading(&self) -> Piece {
        piece(Role::Heading, self)
    }
    fn good(&self) -> Piece {
        piece(Role::Good, self)
    }
    fn warn(&self) -> Piece {
        piece(Role::Warn, self)
    }
    fn bad(&self) -> Piece {
        piece(Role::Bad, self)
    }
    fn code(&self) -> Piece {
        piece(Role::Code, self)
    }
}

impl Styled for str {}
