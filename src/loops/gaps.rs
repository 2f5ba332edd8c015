//! Gaps that code finds, each of which keeps its number for as long as it stays open.

use serde::{Deserialize, Serialize};

use crate::run::Gap;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Gaps {
    pub open: Vec<Gap>,
    last: u32,
}

impl Gaps {
    /// Replaces the open gaps. `found` has the rule, the section and the problem of each, and the
    /// first two tell a gap from the others.
    pub fn renew<'a, I>(&mut self, round: u32, found: I)
    where
        I: IntoIterator<Item = (&'a str, &'a str, String)>,
    {
        let mut before = std::mem::take(&mut self.open);
        for (rule, section, problem) in found {
            let (rule, section) = (Some(rule.to_owned()), Some(section.to_owned()));
            let is_same = |old: &mut Gap| old.rule == rule && old.section == section;
            let old = before.extract_if(.., is_same).next();
            let (id, since) = old.map_or((self.last + 1, round), |old| (old.id, old.since));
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
