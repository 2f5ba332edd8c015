//! Gaps that code finds, each of which keeps its number for as long as it stays open.

use serde::{Deserialize, Serialize};

use crate::run::Gap;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Gaps {
    pub open: Vec<Gap>,
    last: u32,
}

impl Gaps {
    /// Takes the rule, the section and the problem of each; the first two tell it from the others.
    pub fn renew(&mut self, round: u32, found: impl IntoIterator<Item = (String, String, String)>) {
        let mut before = std::mem::take(&mut self.open);
        for (rule, section, problem) in found {
            let (rule, section) = (Some(rule), Some(section));
            let at = before
                .iter()
                .position(|old| old.rule == rule && old.section == section);
            let (id, since) = at
                .map(|at| before.remove(at))
                .map_or((self.last + 1, round), |old| (old.id, old.since));
            self.last = self.last.max(id);
            self.open.push(Gap {
                id,
                section,
                problem,
                query: None,
                rule,
                since,
            });
        }
    }
}
