//! Starts a run with a copy of another's past. The parent is only read.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::{Event, Header, Journal};
use crate::run::{Call, Parent};

/// Makes a fork's folder in `out`, named after `subject`, and returns its journal and its id.
/// `past` is the parent's journal up to the fork, with any edits.
pub fn fork(
    out: &Path,
    subject: &str,
    parent: Parent,
    mut past: Vec<Event>,
) -> Result<(Journal, String)> {
    let mut id = String::new();
    for event in &mut past {
        match event {
            // The past was made by the parent's steps, outdated or not.
            Event::Run { header, .. } | Event::Program { header, .. } => {
                *header = Header::new(header.revision);
                (header.parent, id) = (Some(parent.clone()), header.id.clone());
            }
            Event::Call(call) => Arc::<Call>::make_mut(call).inherited = true,
            _ => {}
        }
    }
    Ok((Journal::create(out, &format!("fork {subject}"), &past)?, id))
}
