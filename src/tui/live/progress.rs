//! What a loop or a replay is doing right now, which its journal does not say yet.

use std::path::PathBuf;

use indexmap::IndexMap;

use crate::engine::Live;
use crate::run::Usage;

/// Only the end of a reply is on screen.
const KEPT_BYTES: usize = 4096;
const KEPT_STREAMS: usize = 32;

#[derive(Debug, Default)]
pub struct Progress {
    /// The run's folder; absent while the servers are being checked.
    pub path: Option<PathBuf>,
    /// Whether it is a user's program that is being recorded.
    pub is_program: bool,
    pub step: Option<String>,
    pub spent: Usage,
    pub pause: Pause,
    /// The breakpoint that has paused it.
    pub hit: Option<String>,
    /// The calls by lane, in order of dispatch.
    pub streams: IndexMap<u32, Stream>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pause {
    #[default]
    No,
    /// The current step has yet to end.
    Asked,
    Held,
}

#[derive(Debug, Default)]
pub struct Stream {
    pub label: String,
    pub text: String,
    pub is_retrying: bool,
    pub is_answered: bool,
}

impl Progress {
    pub fn hear(&mut self, news: Live) {
        match news {
            Live::Step { step, spent, .. } => {
                (self.step, self.spent) = (Some(step), spent);
                self.streams.clear();
                self.hit = None;
            }
            Live::Dispatched { lane, label } => {
                self.streams.shift_remove(&lane);
                // A program's calls come in no steps, so nothing else would clear them.
                if self.step.is_none() || self.streams.len() >= KEPT_STREAMS {
                    self.streams.retain(|_, stream| !stream.is_answered);
                }
                self.streams.entry(lane).or_default().label = label;
            }
            Live::Text { lane, text } => {
                let kept = &mut self.streams.entry(lane).or_default().text;
                kept.push_str(&text);
                if kept.len() > 2 * KEPT_BYTES {
                    kept.drain(..kept.ceil_char_boundary(kept.len() - KEPT_BYTES));
                }
            }
            Live::Trouble { lane, text } | Live::Waiting { lane, text } => {
                let stream = self.streams.entry(lane).or_default();
                (stream.text, stream.is_retrying) = (text, true);
            }
            Live::Answered { lane, spent } => {
                self.spent = spent;
                self.streams.entry(lane).or_default().is_answered = true;
            }
            Live::Paused if self.pause == Pause::Asked => self.pause = Pause::Held,
            Live::Hit(hit) => (self.pause, self.hit) = (Pause::Asked, Some(hit)),
            Live::Paused | Live::Recorded(_) | Live::Announced(_) | Live::Output { .. } => {}
        }
    }

    pub fn holds_a_call(&self) -> bool {
        self.is_program && self.pause == Pause::Held
    }

    /// The call to show: one that waits, else the oldest in flight, so that the screen is steady.
    pub fn stream(&self) -> Option<&Stream> {
        let waiting = self.in_flight().find(|stream| stream.is_retrying);
        let speaking = self.in_flight().find(|stream| !stream.text.is_empty());
        let oldest = self.in_flight().next();
        let last = self.streams.values().last();
        waiting.or(speaking).or(oldest).or(last)
    }

    pub fn in_flight(&self) -> impl Iterator<Item = &Stream> {
        self.streams.values().filter(|stream| !stream.is_answered)
    }
}
