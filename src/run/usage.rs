//! What a run spends, and what it may spend.

use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};

use crate::text::format;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    /// Some of the tokens were counted by us, not by a server.
    pub estimated: bool,
    /// Absent where no price is set.
    pub cost: Option<f64>,
}

impl Usage {
    pub fn estimate(input: u64, output: u64) -> Self {
        Self {
            input,
            output,
            estimated: true,
            cost: None,
        }
    }

    pub fn tokens(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// What is left of it after `part`.
    pub fn without(self, part: Self) -> Self {
        Self {
            input: self.input.saturating_sub(part.input),
            output: self.output.saturating_sub(part.output),
            cost: self
                .cost
                .map(|cost| (cost - part.cost.unwrap_or_default()).max(0.0)),
            ..self
        }
    }

    /// Such as `6.3k`, or `~6.3k` for an estimate.
    pub fn label(&self) -> String {
        let mark = if self.estimated { "~" } else { "" };
        format!("{mark}{}", format::count(self.tokens()))
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            estimated: self.estimated || other.estimated,
            cost: self.cost.into_iter().chain(other.cost).reduce(f64::add),
        }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Self::add)
    }
}

/// The `[budget]` table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
    /// Time spent in steps; pauses and suspensions are free.
    pub seconds: Option<f64>,
    pub research_tokens_per_round: Option<u64>,
}
