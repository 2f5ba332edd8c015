//! What passes between a running engine and whoever watches it, beside the journal.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::Breakpoint;
use crate::run::{Call, Usage};
use crate::store::StepRecord;

const FRAMES_PER_CALL: usize = 12;

/// What is going on, as it happens.
#[derive(Clone, Debug, PartialEq)]
pub enum Live {
    /// A replay is about to go live, with these servers and estimates.
    Announced(Vec<(String, String)>),
    /// A step begins.
    Step {
        round: u32,
        step: String,
        spent: Usage,
    },
    /// An attempt at a call goes out, and any text of an earlier attempt is void.
    Dispatched { lane: u32, label: String },
    /// More of a reply has come in.
    Text { lane: u32, text: String },
    /// Something is amiss with a call, such as a failed attempt. This says what happens next.
    Trouble { lane: u32, text: String },
    /// The time left until the next attempt, told once a second.
    Waiting { lane: u32, text: String },
    /// A call has ended. `spent` is the total of the run.
    Answered { lane: u32, spent: Usage },
    /// A step is in the journal.
    Recorded(Arc<StepRecord>),
    /// A breakpoint, as described, has paused the run.
    Hit(String),
    /// The run waits for its pause to be lifted.
    Paused,
    /// The user's program has printed this.
    Output { bytes: Vec<u8>, is_error: bool },
}

pub struct Controls {
    pub listener: Box<dyn Fn(Live) + Send>,
    /// While it is true, no further step begins. Absent where nobody could lift a pause.
    pub pause: Option<watch::Sender<bool>>,
    pub breakpoints: watch::Receiver<Vec<Breakpoint>>,
    /// How long to dwell on a step that makes calls, for loops too fast to watch.
    pub pace: Option<Duration>,
}

impl Default for Controls {
    fn default() -> Self {
        Self {
            listener: Box::new(drop),
            pause: None,
            breakpoints: watch::channel(Vec::new()).1,
            pace: None,
        }
    }
}

impl Controls {
    pub fn tell(&self, news: Live) {
        (self.listener)(news);
    }

    pub fn is_paused(&self) -> bool {
        self.pause.as_ref().is_some_and(|pause| *pause.borrow())
    }

    /// Pauses at a breakpoint. Returns false where nobody could lift the pause.
    pub fn pause_at(&self, hit: &str) -> bool {
        let Some(pause) = &self.pause else {
            return false;
        };
        pause.send_replace(true);
        self.tell(Live::Hit(hit.to_owned()));
        true
    }

    pub fn lift_pause(&self) {
        if let Some(pause) = &self.pause {
            pause.send_replace(false);
        }
    }

    pub async fn wait_while_paused(&self) {
        if let Some(pause) = self.pause.as_ref().filter(|_| self.is_paused()) {
            self.tell(Live::Paused);
            drop(pause.subscribe().wait_for(|paused| !paused).await);
        }
    }

    /// Plays the replies of a step at reading speed. This is not counted as the step's time.
    pub(super) async fn play_replies(&self, calls: &[Arc<Call>], spent: Usage) {
        let Some(pace) = self.pace else { return };
        if calls.is_empty() {
            return sleep(pace / 4).await;
        }
        let frame = pace / (calls.len() * FRAMES_PER_CALL) as u32;
        for call in calls {
            let (lane, label) = (call.place.lane, call.label.clone());
            self.tell(Live::Dispatched { lane, label });
            let reply: Vec<char> = call.exchange().answer().chars().collect();
            let mut parts = reply.chunks(reply.len().div_ceil(FRAMES_PER_CALL).max(1));
            for _ in 0..FRAMES_PER_CALL {
                if let Some(text) = parts.next().map(String::from_iter) {
                    self.tell(Live::Text { lane, text });
                }
                sleep(frame).await;
            }
            self.tell(Live::Answered { lane, spent });
        }
    }
}
