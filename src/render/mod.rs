//! Text as the screen and stdout both show it: styled pieces, laid out on sheets.

pub mod changes;
pub mod comparison;
pub mod diagnosis;
pub mod diff;
pub mod divergence;
pub mod json;
pub mod markdown;
pub mod marks;
mod piece;
mod printer;
pub mod rejudged;
mod sheet;
pub mod terminal;
mod theme;
pub mod tuning;

pub use piece::{Piece, Styled, piece, width_of};
pub use printer::{Printer, Printout};
pub use sheet::Sheet;
pub use theme::{Role, Theme};
