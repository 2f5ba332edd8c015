//! When the next frame is due.

use std::time::Duration;

use tokio::time::Instant;

/// Changes that come faster than this are drawn together.
const FRAME: Duration = Duration::from_millis(16);

/// Input and news are paced apart, so that a key never waits because news has just been drawn.
pub struct Frames {
    input: Pace,
    news: Pace,
}

struct Pace {
    is_waiting: bool,
    earliest: Instant,
}

impl Frames {
    /// The first frame is due at once.
    pub fn new(now: Instant) -> Self {
        let pace = |is_waiting| Pace {
            is_waiting,
            earliest: now,
        };
        Self {
            input: pace(false),
            news: pace(true),
        }
    }

    pub fn change(&mut self, is_input: bool) {
        self.input.is_waiting |= is_input;
        self.news.is_waiting = true;
    }

    /// When to draw next; absent while the screen is up to date.
    pub fn due(&self) -> Option<Instant> {
        let paces = [&self.input, &self.news].into_iter();
        let waiting = paces.filter(|pace| pace.is_waiting);
        waiting.map(|pace| pace.earliest).min()
    }

    pub fn drawn(&mut self, now: Instant) {
        for pace in [&mut self.input, &mut self.news] {
            if std::mem::take(&mut pace.is_waiting) {
                pace.earliest = now + FRAME;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_waits_for_an_earlier_key_and_not_for_news() {
        let now = Instant::now();
        let mut frames = Frames::new(now);
        frames.drawn(now);
        assert_eq!(frames.due(), None);
        frames.change(false);
        assert_eq!(frames.due(), Some(now + FRAME));
        frames.change(true);
        assert_eq!(frames.due(), Some(now));
        frames.drawn(now);
        frames.change(true);
        assert_eq!(frames.due(), Some(now + FRAME));
    }
}
