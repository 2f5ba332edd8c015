//! The doctor's verdict on each listed run, which is asked for as the run comes into view.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use crate::doctor::Answer;
use crate::sources::Listing;
use crate::tui::ui::Ui;
use crate::tui::watcher::Request;

/// Most runs in one request, so that opening a run never waits long behind it.
const BATCH: usize = 8;

#[derive(Default)]
pub struct Answers {
    /// Each run as it was listed when it was diagnosed. It has no verdict if it could not be read.
    known: HashMap<PathBuf, (Arc<Listing>, Option<Answer>)>,
    is_waiting: bool,
}

impl Answers {
    pub fn of(&self, listing: &Listing) -> Option<&Answer> {
        self.known.get(&listing.path)?.1.as_ref()
    }

    /// Asks about the first few of `listings` that are new or have changed.
    pub fn request<'a>(&mut self, listings: impl Iterator<Item = &'a Arc<Listing>>, ui: &mut Ui) {
        if self.is_waiting {
            return;
        }
        let is_stale = |listing: &&Arc<Listing>| {
            let known = self.known.get(&listing.path);
            known.is_none_or(|(then, _)| !Arc::ptr_eq(then, listing) && then != *listing)
        };
        let batch = listings.filter(is_stale).take(BATCH).cloned().collect_vec();
        if !batch.is_empty() {
            self.is_waiting = true;
            ui.watch(Request::Diagnose(batch));
        }
    }

    pub fn receive(&mut self, answers: Vec<(Arc<Listing>, Option<Answer>)>) {
        self.is_waiting = false;
        let by_path = answers.into_iter().map(|it| (it.0.path.clone(), it));
        self.known.extend(by_path);
    }
}
