//! Changes a program's prompts as they go out.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

use crate::run::{Call, Rewrite};

#[derive(Default)]
pub struct Rewriter {
    rewrites: Vec<Rewrite>,
    /// The latest reply for each rewrite that adds one, by the rewrite's index.
    replies: RefCell<HashMap<usize, String>>,
}

impl Rewriter {
    pub fn new(rewrites: Vec<Rewrite>) -> Self {
        Self {
            rewrites,
            ..Self::default()
        }
    }

    /// Takes note of a call that has had its reply, recorded or live.
    pub(super) fn hear(&self, call: &Call) {
        for (at, rewrite) in self.rewrites.iter().enumerate() {
            if let Some(words) = &rewrite.adds_reply_to
                && call.exchange().prompt_text().contains(words)
            {
                self.replies
                    .borrow_mut()
                    .insert(at, call.exchange().answer().to_owned());
            }
        }
    }

    /// Absent where nothing in `body` is to change.
    pub(super) fn rewritten(&self, body: &[u8]) -> Option<Value> {
        let mut body = (!self.rewrites.is_empty())
            .then(|| serde_json::from_slice(body))?
            .ok()?;
        let (replies, mut is_changed) = (self.replies.borrow(), false);
        for (at, rewrite) in self.rewrites.iter().enumerate() {
            is_changed |= rewrite.apply(&mut body, replies.get(&at).map(String::as_str));
        }
        is_changed.then_some(body)
    }
}
