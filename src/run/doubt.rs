//! A question that a source leaves open, for the user to answer with `--map`.

use std::fmt;

use itertools::Itertools;

use crate::text::format::{rounded, shell_word};
use crate::text::{pad, width};

/// How many values a possibility shows.
const GLIMPSED: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    pub question: String,
    /// The likeliest comes first.
    pub possibilities: Vec<Possibility>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Possibility {
    /// The assignment that chooses it, as `--map` takes it.
    pub map: String,
    pub preview: String,
}

impl Possibility {
    /// The first few of `values`.
    pub fn glimpse(values: impl Iterator<Item = Option<f64>>) -> String {
        let label = |(at, value): (usize, Option<f64>)| match value {
            _ if at == GLIMPSED => "…".to_owned(),
            Some(value) => rounded(value, 4).to_string(),
            None => "-".to_owned(),
        };
        values.take(GLIMPSED + 1).enumerate().map(label).join(", ")
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = |it: &Possibility| format!("--map {}", shell_word(&it.map));
        let cells = self
            .possibilities
            .iter()
            .map(|it| width(&flag(it)))
            .max()
            .unwrap_or(0);
        write!(f, "{} Choose one:", self.question)?;
        (self.possibilities.iter())
            .try_for_each(|it| write!(f, "\n  {}  {}", pad(&flag(it), cells), it.preview))
    }
}
