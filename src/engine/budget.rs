//! Keeps concurrent calls within the budget, by reserving the most that each could cost.

use std::cell::Cell;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use tokio::sync::Notify;

use crate::run::{Budget, SuspendReason, Suspension, Usage};
use crate::store::{History, RoundRecord};

pub struct Ledger {
    budget: Budget,
    spent: Cell<Usage>,
    /// The most that the calls in flight can cost.
    reserved: Cell<Usage>,
    settled: Notify,
    /// When `budget.seconds` is spent.
    end: Option<Instant>,
}

impl Ledger {
    pub fn new(history: &History) -> Self {
        let own_ms = |round: &RoundRecord| {
            // The time of a step that a fork has from its parent was not this run's.
            let own = round.calls.iter().filter(|call| !call.inherited);
            let own: FxHashSet<_> = own.map(|call| &call.place.step).collect();
            let steps = round.steps.iter().filter(|step| own.contains(&step.step));
            steps.map(|step| step.ms).fold(0, u64::saturating_add)
        };
        let timed = history.settings.budget.seconds.map(|_| &history.rounds);
        let rounds = timed.into_iter().flatten().map(own_ms);
        let ms = rounds.fold(history.lost_ms, u64::saturating_add);
        let earlier = Duration::from_millis(ms);
        Self::after(history.settings.budget, history.usage(), earlier)
    }

    /// A ledger for work that has already taken `spent` and the time `earlier`.
    pub fn after(budget: Budget, spent: Usage, earlier: Duration) -> Self {
        let limit = budget.seconds.map(Duration::try_from_secs_f64);
        let left = limit.and_then(|limit| Some(limit.ok()?.saturating_sub(earlier)));
        Self {
            budget,
            spent: Cell::new(spent),
            reserved: Cell::default(),
            settled: Notify::new(),
            end: left.and_then(|left| Instant::now().checked_add(left)),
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
                Err(_) if self.reserved.get().tokens() > 0 => self.settled.notified().await,
                outcome => return outcome,
            }
        }
    }

    /// Reserves `more` for a reply that has outgrown what it reserved.
    pub fn reserve_more(&self, more: Usage) -> Result<(), Suspension> {
        self.reserve_now(more).map_err(|refusal| {
            let limit = refusal.setting.as_deref().unwrap_or("the budget");
            let message = format!(
                "a reply ran past max_output_tokens, and {limit} has no room for more of it; raise \
                 that to go on"
            );
            Suspension { message, ..refusal }
        })
    }

    /// Replaces the reservation of `most` by what was really used.
    pub fn settle(&self, most: Usage, used: Usage) {
        self.reserved.update(|reserved| reserved.without(most));
        self.spent.update(|spent| spent + used);
        self.settled.notify_waiters();
    }

    fn reserve_now(&self, most: Usage) -> Result<(), Suspension> {
        let spent = self.spent();
        let at_worst = spent + most + self.reserved.get();
        if let Some(limit) = self.budget.tokens
            && most.tokens() > 0
            && at_worst.tokens() > limit
        {
            let (used, need) = (spent.tokens(), most.tokens());
            let why = format!("{limit}: {used} are spent, and the next call may take {need}");
            return Err(refusal("tokens", why));
        }
        if let Some((limit, need)) = self.budget.cost.zip(most.cost)
            && at_worst.cost.unwrap_or_default() > limit
        {
            let used = spent.cost.unwrap_or_default();
            let why =
                format!("${limit}: ${used:.4} is spent, and the next call may take ${need:.4}");
            return Err(refusal("cost", why));
        }
        if self.end.is_some_and(|end| end <= Instant::now()) {
            return Err(self.out_of_time());
        }
        self.reserved.update(|reserved| reserved + most);
        Ok(())
    }

    /// Ends when the time is spent, if ever.
    pub async fn deadline(&self) -> Suspension {
        match self.end {
            Some(end) => tokio::time::sleep(end.saturating_duration_since(Instant::now())).await,
            None => std::future::pending().await,
        }
        self.out_of_time()
    }

    fn out_of_time(&self) -> Suspension {
        let limit = self.budget.seconds.unwrap_or_default();
        refusal("seconds", format!("{limit}, and that time is spent"))
    }
}

fn refusal(key: &str, why: String) -> Suspension {
    let message = format!("budget.{key} is {why}; raise it to go on");
    Suspension {
        setting: Some(format!("budget.{key}")),
        ..Suspension::new(SuspendReason::Budget, message)
    }
}
