//! Keeps concurrent calls within the budget, by reserving the most that each could cost.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::run::{Budget, Usage};
use crate::store::History;
use crate::text::format;

pub(super) struct Ledger {
    budget: Budget,
    spent: Cell<Usage>,
    reserved_tokens: Cell<u64>,
    reserved_cost: Cell<f64>,
    settled: Notify,
    /// The time that earlier steps took, and when this one began.
    clock: (Duration, Instant),
}

impl Ledger {
    pub fn new(history: &History) -> Self {
        let steps = history.rounds.iter().flat_map(|round| &round.steps);
        Self {
            budget: history.settings.budget,
            spent: Cell::new(history.usage()),
            reserved_tokens: Cell::new(0),
            reserved_cost: Cell::new(0.0),
            settled: Notify::new(),
            clock: (
                Duration::from_millis(steps.map(|step| step.ms).sum()),
                Instant::now(),
            ),
        }
    }

    pub fn spent(&self) -> Usage {
        self.spent.get()
    }

    /// Sets `most` aside. Calls in flight may cost less than they reserved, so it waits for them
    /// before it refuses.
    pub async fn reserve(&self, most: Usage) -> Result<(), String> {
        while let Some(refusal) = self.refusal(most) {
            if self.reserved_tokens.get() == 0 {
                return Err(refusal);
            }
            self.settled.notified().await;
        }
        self.reserved_tokens
            .update(|tokens| tokens.saturating_add(most.tokens()));
        self.reserved_cost
            .update(|cost| cost + most.cost.unwrap_or_default());
        Ok(())
    }

    /// Replaces the reservation of `most` by what was really used.
    pub fn settle(&self, most: Usage, used: Usage) {
        self.reserved_tokens
            .update(|tokens| tokens.saturating_sub(most.tokens()));
        self.reserved_cost
            .update(|cost| cost - most.cost.unwrap_or_default());
        self.spent.update(|spent| spent + used);
        self.settled.notify_waiters();
    }

    fn refusal(&self, most: Usage) -> Option<String> {
        let (
            Budget {
                tokens,
                cost,
                seconds,
                ..
            },
            spent,
        ) = (self.budget, self.spent());
        let at_most = spent + most;
        let elapsed = self.clock.0 + self.clock.1.elapsed();
        let explain = |key: &str, limit: String, spent: String, need: String| {
            format!(
                "budget.{key} is {limit}: {spent} spent, and the next call may take {need}; raise it to go on"
            )
        };
        if let Some(limit) = tokens
            && most.tokens() > 0
            && at_most.tokens().saturating_add(self.reserved_tokens.get()) > limit
        {
            return Some(explain(
                "tokens",
                limit.to_string(),
                spent.tokens().to_string(),
                most.tokens().to_string(),
            ));
        }
        if let Some((limit, need)) = cost.zip(most.cost)
            && at_most.cost.unwrap_or_default() + self.reserved_cost.get() > limit
        {
            let [limit, spent, need] =
                [limit, spent.cost.unwrap_or_default(), need].map(format::cost);
            return Some(explain("cost", limit, spent, need));
        }
        let limit = seconds.filter(|limit| elapsed.as_secs_f64() >= *limit)?;
        Some(format!(
            "budget.seconds is {limit}, and that time is spent; raise it to go on"
        ))
    }
}
