//! The only retry loop. Every attempt that it makes ends up in the journal.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::STRIKES;
use crate::run::{Attempt, Failure, Fault, Usage};
use crate::services::{Next, Setback};
use crate::text::format;

const FIRST_WAIT: Duration = Duration::from_secs(1);
const BACKOFF: u32 = 4;
/// Whatever `Retry-After` says: a longer outage suspends the run instead of hanging it.
const MAX_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Attempted {
    pub result: Result<Value, Failure>,
    pub attempts: Vec<Attempt>,
    pub usage: Usage,
    pub ms: u64,
}

/// Tries until there is a reply or no hope of one.
///
/// `attempt` gives `None` when it may send nothing; so does this, if nothing was ever sent.
pub(super) async fn retry(
    attempt: impl AsyncFn() -> Option<Result<(Value, Usage), Setback>>,
    on_retry: impl Fn(String),
) -> Option<Attempted> {
    let started = Instant::now();
    let (mut attempts, mut usage, mut strikes) = (Vec::<Attempt>::new(), Usage::default(), 0);
    let result = loop {
        let dispatched = Instant::now();
        let Some(result) = attempt().await else {
            break Err(Failure::new(Fault::Outage, attempts.last()?.error.clone()?));
        };
        let ms = dispatched.elapsed().as_millis() as u64;
        let Setback {
            error,
            next,
            usage: wasted,
        } = match result {
            Ok((reply, used)) => {
                usage = usage + used;
                attempts.push(Attempt {
                    ms,
                    ..Attempt::default()
                });
                break Ok(reply);
            }
            Err(setback) => setback,
        };
        usage = usage + wasted;
        let plan = match next {
            Next::GiveUp(fault) => Err(fault),
            Next::Adjusted(change) => Ok((Duration::ZERO, change)),
            Next::Wait(_) if strikes + 1 >= STRIKES as u32 => Err(Fault::Outage),
            Next::Wait(asked) => {
                let wait = asked
                    .unwrap_or(FIRST_WAIT * BACKOFF.pow(strikes))
                    .min(MAX_WAIT);
                strikes += 1;
                Ok((
                    wait,
                    format!(
                        "trying again in {}",
                        format::duration(wait.as_millis() as u64)
                    ),
                ))
            }
        };
        let remedy = plan.as_ref().ok().map(|(_, remedy)| remedy.clone());
        attempts.push(Attempt {
            ms,
            error: Some(error.clone()),
            remedy,
        });
        match plan {
            Err(fault) => break Err(Failure::new(fault, error)),
            Ok((wait, remedy)) => {
                on_retry(format!("{remedy}: {error}"));
                tokio::time::sleep(wait).await;
            }
        }
    };
    Some(Attempted {
        result,
        attempts,
        usage,
        ms: started.elapsed().as_millis() as u64,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn waits_are_capped_and_three_failures_are_an_outage() {
        let next = || Next::Wait(Some(Duration::from_secs(86_400)));
        let before = tokio::time::Instant::now();
        let attempted = retry(async || Some(Err(Setback::new(next(), "busy"))), drop)
            .await
            .unwrap();
        assert_eq!(before.elapsed(), 2 * MAX_WAIT);
        assert_eq!(attempted.attempts.len(), 3);
        assert_eq!(attempted.result, Err(Failure::new(Fault::Outage, "busy")));
    }
}
