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
            .fold(history.lost_ms, u64::saturating_add);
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
        loop {
            match self.reserve_now(most) {
                Err(_) if self.reserved_tokens.get() > 0 => self.settled.notified().await,
                outcome => return outcome,
            }
        }
    }

    /// For a reply that has outgrown what it reserved.
    pub fn reserve_more(&self, more: Usage) -> Result<(), Suspension> {
        self.reserve_now(more).map_err(|refusal| Suspension {
            message: format!(
                "a reply ran past max_output_tokens, and {} has no room for more of it; raise \
                 that to go on",
                refusal.setting.as_deref().unwrap_or("the budget")
            ),
            ..refusal
        })
    }

    fn reserve_now(&self, most: Usage) -> Result<(), Suspension> {
        self.refusal(most).map_or(Ok(()), Err)?;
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
        let (used, need) = (spent.tokens(), most.tokens());
        if let Some(limit) = budget.tokens
            && need > 0
            && used
                .saturating_add(need)
                .saturating_add(self.reserved_tokens.get())
                > limit
        {
            return Some(refusal(
                "tokens",
                format!("{limit}: {used} are spent, and the next call may take {need}"),
            ));
        }
        let used = spent.cost.unwrap_or_default();
        if let Some((limit, need)) = budget.cost.zip(most.cost)
            && used + need + self.reserved_cost.get() > limit
        {
            return Some(refusal(
                "cost",
                format!("${limit}: ${used:.4} is spent, and the next call may take ${need:.4}"),
            ));
        }
        let limit = budget.seconds?;
        self.time_left()?.is_zero().then(|| out_of_time(limit))
    }

    /// Ends when the time is spent, if ever.
    pub async fn deadline(&self) -> Suspension {
        let Some((limit, left)) = self.budget.seconds.zip(self.time_left()) else {
            return std::future::pending().await;
        };
        tokio::time::sleep(left).await;
        out_of_time(limit)
    }

    fn time_left(&self) -> Option<Duration> {
        let limit = Duration::try_from_secs_f64(self.budget.seconds?).ok()?;
        Some(limit.saturating_sub(self.earlier.saturating_add(self.started.elapsed())))
    }
}

fn out_of_time(limit: f64) -> Suspension {
    refusal("seconds", format!("{limit}, and that time is spent"))
}

fn refusal(key: &str, why: String) -> Suspension {
    let message = format!("budget.{key} is {why}; raise it to go on");
    Suspension {
        setting: Some(format!("budget.{key}")),
        ..Suspension::new(SuspendReason::Budget, message)
    }
}
