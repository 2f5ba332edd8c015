//! The turns of a prompt. A conversation sends all its messages again with each call, so calls
//! share the messages that they have in common, and memory grows only with what is new.

use std::sync::Arc;

use serde_json::Value;

use super::Turn;

#[derive(Debug, Default)]
pub struct Prompt {
    /// The turns before `messages`; all of them, for a call that shares none.
    opening: Vec<Turn>,
    messages: Messages,
}

/// A list of messages, as its last link.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Messages(Option<Arc<Message>>);

#[derive(Debug, PartialEq)]
pub struct Message {
    earlier: Messages,
    /// The message as it was sent.
    pub json: Value,
    turns: Vec<Turn>,
}

impl Prompt {
    pub fn new(opening: Vec<Turn>, messages: Messages) -> Self {
        Self { opening, messages }
    }

    /// The turns from the last one back. Taking a few costs little, however many there are.
    pub fn backwards(&self) -> impl Iterator<Item = &Turn> {
        let shared = self.messages.backwards();
        let shared = shared.flat_map(|message| message.turns.iter().rev());
        shared.chain(self.opening.iter().rev())
    }

    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        Vec::from_iter(self.backwards()).into_iter().rev()
    }

    pub fn is_empty(&self) -> bool {
        self.backwards().next().is_none()
    }
}

impl<'a> IntoIterator for &'a Prompt {
    type Item = &'a Turn;
    type IntoIter = std::iter::Rev<std::vec::IntoIter<&'a Turn>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Messages {
    pub fn followed_by(self, json: Value, turns: Vec<Turn>) -> Self {
        let earlier = self;
        Self(Some(Arc::new(Message {
            earlier,
            json,
            turns,
        })))
    }

    pub fn in_order(&self) -> impl Iterator<Item = &Arc<Message>> {
        Vec::from_iter(self.backwards()).into_iter().rev()
    }

    /// The messages that both this list and `sent` begin with, and how many they are.
    pub fn common_start(&self, sent: &[Value]) -> (usize, Self) {
        let pairs = self.in_order().zip(sent);
        let common = pairs.take_while(|(known, sent)| known.json == **sent);
        let last = (1..).zip(common).last();
        last.map_or_else(Default::default, |(count, (message, _))| {
            (count, Self(Some(message.clone())))
        })
    }

    fn backwards(&self) -> impl Iterator<Item = &Arc<Message>> {
        std::iter::successors(self.0.as_ref(), |message| message.earlier.0.as_ref())
    }
}

/// A long list would overflow the stack if each link dropped the one before it.
impl Drop for Message {
    fn drop(&mut self) {
        let mut next = self.earlier.0.take();
        while let Some(mut message) = next.and_then(Arc::into_inner) {
            next = message.earlier.0.take();
        }
    }
}
