//! What follows an attempt that came to nothing.

use std::time::Duration;

use super::STRIKES;
use crate::run::Fault;
use crate::services::Next;
use crate::text::format;

const FIRST_WAIT: Duration = Duration::from_secs(1);
const BACKOFF: u32 = 4;
/// Whatever `Retry-After` says: a longer outage suspends the run instead of hanging it.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// The failures of one call that waiting might have cured.
#[derive(Default)]
pub(super) struct Strikes(u32);

impl Strikes {
    /// How long to wait before the next attempt, and the remedy in words; or why there is none.
    pub fn after(&mut self, next: Next) -> Result<(Duration, String), Fault> {
        match next {
            Next::GiveUp(fault) => Err(fault),
            Next::Adjusted(change) => Ok((Duration::ZERO, change)),
            Next::Wait(_) if self.0 + 1 >= STRIKES as u32 => Err(Fault::Outage),
            Next::Wait(asked) => {
                let wait = asked.unwrap_or(FIRST_WAIT * BACKOFF.pow(self.0));
                let wait = wait.min(MAX_WAIT);
                self.0 += 1;
                Ok((wait, trying_again(wait)))
            }
        }
    }
}

pub(super) fn trying_again(wait: Duration) -> String {
    let wait = format::duration(wait.as_millis() as u64);
    format!("trying again in {wait}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_up_to_a_cap_and_three_failures_are_an_outage() {
        for (asked, expected) in [(None, [1, 4]), (Some(86_400), [60, 60]), (Some(0), [0, 0])] {
            let mut strikes = Strikes::default();
            let mut wait = || {
                let next = strikes.after(Next::Wait(asked.map(Duration::from_secs)));
                next.map(|(wait, _)| wait.as_secs())
            };
            assert_eq!([wait(), wait()], expected.map(Ok));
            assert_eq!(wait(), Err(Fault::Outage));
        }
    }
}
