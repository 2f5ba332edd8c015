//! What the loop that this process runs is doing right now, which its journal does not say yet.

use std::path::PathBuf;

use indexmap::IndexMap;

use crate::engine::Live;
use crate::run::Usage;

/// Only the end of a reply is on screen.
const KEPT_BYTES: usize = 4096;
const KEPT_STREAMS: usize = 32;

#[derive(Debug, Default)]
pub struct Job {
    /// Absent while the servers are being checked.
    pub path: Option<PathBuf>,
    pub step: Option<(u32, String)>,
    pub spent: Usage,
    pub pause: Pause,
    /// The breakpoint that has paused it.
    pub hit: Option<String>,
    /// By lane, in order of dispatch.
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

impl Job {
    pub fn hear(&mut self, news: Live) {
        match news {
            Live::Step { round, step, spent } => {
                (self.step, self.spent) = (Some((round, step)), spent);
                self.streams.clear();
                self.hit = None;
            }
            Live::Dispatched { lane, label } => {
                self.streams.shift_remove(&lane);
                // A program's calls come in no steps, so nothing else would clear them.
                let has_room = self.step.is_some() && self.streams.len() < KEPT_STREAMS;
                self.streams
                    .retain(|_, stream| has_room || !stream.is_answered);
                self.streams.insert(
                    lane,
                    Stream {
                        label,
                        ..Stream::default()
                    },
                );
            }
            Live::Text { lane, text } => {
                let kept = &mut self.streams.entry(lane).or_default().text;
                kept.push_str(&text);
                if kept.len() > 2 * KEPT_BYTES {
                    kept.drain(..kept.ceil_char_boundary(kept.len() - KEPT_BYTES));
                }
            }
            Live::Retrying { lane, text } | Live::Waiting { lane, text } => {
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

    /// A wait, else the oldest reply that is still coming in, so that the screen does not flit.
    pub fn stream(&self) -> Option<&Stream> {
        let open = || self.streams.values().filter(|stream| !stream.is_answered);
        let speaking = open().find(|stream| !stream.text.is_empty());
        let waiting = open().find(|stream| stream.is_retrying);
        waiting
            .or(speaking)
            .or(open().next())
            .or(self.streams.values().last())
    }

    pub fn calls_in_flight(&self) -> usize {
        self.streams
            .values()
            .filter(|stream| !stream.is_answered)
            .count()
    }
}
