//! What a run spends, and what it may spend.

use std::iter::Sum;
use std::ops::Add;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::text::format;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    /// The part of `input` that came from the server's cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cached: u64,
    /// Whether some of the tokens were estimated, and not counted by a server.
    pub estimated: bool,
    /// Absent where no price is set.
    pub cost: Option<f64>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    /// Describes the most that calls are about to take. An output of 0 means that it has no limit.
    pub fn as_quote(&self) -> String {
        let (output, bound) = match self.output {
            0 => ("and no limit".to_owned(), "about"),
            most => (format!("up to {}", format::count(most)), "at most"),
        };
        let input = format::count(self.input);
        let cost = self.cost.map(format::cost);
        let dollars = cost.map_or(String::new(), |cost| format!(", {bound} {cost}"));
        format!("about {input} tokens in, {output} out{dollars}")
    }

    pub fn estimate(input: u64, output: u64) -> Self {
        Self {
            input,
            output,
            estimated: true,
            ..Self::default()
        }
    }

    pub fn tokens(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// What is left after `part` is taken away.
    pub fn without(self, part: Self) -> Self {
        Self {
            input: self.input.saturating_sub(part.input),
            output: self.output.saturating_sub(part.output),
            cached: self.cached.saturating_sub(part.cached),
            cost: (self.cost).map(|cost| (cost - part.cost.unwrap_or_default()).max(0.0)),
            ..self
        }
    }

    /// The tokens as `6.3k`, or `~6.3k` for an estimate.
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
            cached: self.cached.saturating_add(other.cached),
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// In and out, over the whole run.
    pub tokens: Option<u64>,
    /// Dollars. Every model then needs a `price`.
    pub cost: Option<f64>,
    /// Time spent in steps; pauses and suspensions are free. When it is up, calls in flight are
    /// broken off.
    pub seconds: Option<f64>,
    /// In the report loop, it ends the reading of a round, and not the run.
    pub research_tokens_per_round: Option<u64>,
}

impl Budget {
    /// Whether `usage` is within the limits on tokens and on dollars.
    pub fn allows(&self, usage: Usage) -> bool {
        self.tokens.is_none_or(|most| usage.tokens() <= most)
            && self.cost.is_none_or(|most| usage.cost <= Some(most))
    }

    /// The limits that are left after `spent` and the time `taken`.
    pub fn less(self, spent: Usage, taken: std::time::Duration) -> Self {
        Self {
            tokens: self
                .tokens
                .map(|tokens| tokens.saturating_sub(spent.tokens())),
            cost: self
                .cost
                .map(|cost| (cost - spent.cost.unwrap_or_default()).max(0.0)),
            seconds: self
                .seconds
                .map(|seconds| (seconds - taken.as_secs_f64()).max(0.0)),
            ..self
        }
    }

    /// The limits, such as `300k tokens, $5.00`; empty where there are none.
    pub fn label(&self) -> String {
        let tokens = (self.tokens).map(|tokens| format!("{} tokens", format::count(tokens)));
        let cost = self.cost.map(format::cost);
        let seconds = self.seconds.map(|seconds| format!("{seconds} s"));
        [tokens, cost, seconds].into_iter().flatten().join(", ")
    }
}
