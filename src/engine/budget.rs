//! Keeps concurrent calls within the budget, by reserving the most that each could cost.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::run::{Budget, SuspendReason, Suspension, Usage};
use crate::store::History;

pub struct Ledger {
    budget: Budget,
    spent: Cell<Usage>,
    reserved_tokens: Cell<u64>,
    reserved_cost: Cell<f64>,
    settled: Notify,
    /// The time that earlier steps took.
    earlier: Duration,
    started: Instant,
}

impl Ledger {
    pub fn new(history: &History) -> Self {
        // The time of a step that a fork has from its parent was not this run's.
        let steps = history.rounds.iter().flat_map(|round| {
            let is_own = |step: &str| {
                round
                    .calls
                    .iter()
                    .any(|call| call.place.step == step && !call.inherited)
            };
            round.steps.iter().filter(move |step| is_own(&step.step))
        });
        let ms = steps
            .map(|step| step.ms)
            .fold(history.suspended_ms, u64::saturating_add);
        Self::after(
            history.settings.budget,
            history.usage(),
            Duration::from_millis(ms),
        )
    }

    /// For work that has already taken `spent` and the time `earlier`.
    pub fn after(budget: Budget, spent: Usage, earlier: Duration) -> Self {
        Self {
            budget,
            spent: Cell::new(spent),
            reserved_tokens: Cell::new(0),
            reserved_cost: Cell::new(0.0),
            settled: Notify::new(),
            earlier,
            started: Instant::now(),
        }
    }

    pub fn spent(&self) -> Usage {
        self.spent.get()
    }

    /// Sets `most` aside. Calls in flight may cost less than they reserved, so it waits for them
    /// before it refuses.
    pub async fn reserve(&self, most: Usage) -> Result<(), Suspension> {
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

    fn refusal(&self, most: Usage) -> Option<Suspension> {
        let (budget, spent) = (self.budget, self.spent());
        let refuse = |key: &str, why: String| {
            let message = format!("budget.{key} is {why}; raise it to go on");
            Some(Suspension {
                setting: Some(format!("budget.{key}")),
                ..Suspension::new(SuspendReason::Budget, message)
            })
        };
        let (used, need) = (spent.tokens(), most.tokens());
        if let Some(limit) = budget.tokens
            && need > 0
            && used
                .saturating_add(need)
                .saturating_add(self.reserved_tokens.get())
                > limit
        {
            return refuse(
                "tokens",
                format!("{limit}: {used} are spent, and the next call may take {need}"),
            );
        }
        let used = spent.cost.unwrap_or_default();
        if let Some((limit, need)) = budget.cost.zip(most.cost)
            && used + need + self.reserved_cost.get() > limit
        {
            return refuse(
                "cost",
                format!("${limit}: ${used:.4} is spent, and the next call may take ${need:.4}"),
            );
        }
        let elapsed = (self.earlier + self.started.elapsed()).as_secs_f64();
        let limit = budget.seconds.filter(|limit| elapsed >= *limit)?;
        refuse("seconds", format!("{limit}, and that time is spent"))
    }
}
