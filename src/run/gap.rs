//! What a report still lacks.

use serde::{Deserialize, Serialize};

use crate::text::Terms;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// Kept for as long as the gap stays open.
    pub id: u32,
    pub section: Option<String>,
    pub problem: String,
    pub query: Option<String>,
    /// The rule that raised it; absent for the judge's.
    pub rule: Option<String>,
    /// The round that first raised it.
    pub since: u32,
}

impl Gap {
    /// Whether the two are one gap, though the judge may have reworded it.
    pub fn resembles(&self, other: &Self) -> bool {
        const SHARED_TERMS: f64 = 0.5;
        let is_alike =
            || Terms::of(&self.problem).similarity(&Terms::of(&other.problem)) >= SHARED_TERMS;
        self.section == other.section
            && self.rule == other.rule
            && (self.rule.is_some() || is_alike())
    }

    pub fn is_worded_as(&self, other: &Self) -> bool {
        (&self.section, &self.problem) == (&other.section, &other.problem)
    }

    /// Stricter than resembling: gaps made from one template differ in just what they are about.
    pub fn is_reworded_as(&self, other: &Self) -> bool {
        const TEMPLATE_SLOT: usize = 3;
        let (own, theirs) = (Terms::of(&self.problem), Terms::of(&other.problem));
        let only = [own.without(&theirs), theirs.without(&own)].map(|terms| terms.iter().count());
        let is_swap = only.iter().all(|count| (1..=TEMPLATE_SLOT).contains(count));
        self.resembles(other) && (self.rule.is_some() || !(is_swap || own.is_empty()))
    }
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let section = self
            .section
            .as_ref()
            .map_or(String::new(), |section| format!("{section}: "));
        write!(f, "{section}{}", self.problem)
    }
}
