//! What a report still lacks.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::Terms;
use crate::text::lexicon::Subject;

/// Of their subjects, for two wordings to be one gap.
const ALIKE: f64 = 0.4;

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

/// A gap, ready to be compared with many others.
#[derive(Clone)]
pub struct Wording<'a> {
    pub gap: &'a Gap,
    pub problem: Subject,
    /// With its query.
    pub whole: Subject,
}

impl Gap {
    pub fn wording(&self, goal: &str) -> Wording<'_> {
        let whole = format!(
            "{}\n{}",
            self.problem,
            self.query.as_deref().unwrap_or_default()
        );
        Wording {
            gap: self,
            problem: Subject::of(&self.problem, goal),
            whole: Subject::of(&whole, goal),
        }
    }

    /// One of the last of `rounds` that an earlier round had, and the round before it did not.
    pub fn reopened<'a>(rounds: &[&'a [Self]], goal: &str) -> Option<&'a Self> {
        let [earlier @ .., previous, last] = rounds else {
            return None;
        };
        let is_in = |gaps: &[Self], own: &Wording| {
            gaps.iter()
                .any(|old| old.id == own.gap.id || old.wording(goal).likeness(own).is_some())
        };
        last.iter().find(|gap| {
            let own = gap.wording(goal);
            !is_in(previous, &own) && earlier.iter().any(|gaps| is_in(gaps, &own))
        })
    }
}

impl Wording<'_> {
    /// Absent unless they are one gap; 2 where it is worded the same.
    pub fn likeness(&self, other: &Self) -> Option<f64> {
        let (a, b) = (self.gap, other.gap);
        let is_elsewhere = a
            .section
            .as_ref()
            .zip(b.section.as_ref())
            .is_some_and(|(a, b)| a != b);
        if is_elsewhere || a.rule != b.rule {
            return None;
        } else if a.rule.is_some() || a.problem == b.problem {
            return Some(2.0);
        } else if self.problem.is_variant_of(&other.problem)
            && Terms::of(&a.problem).similarity(&Terms::of(&b.problem)) >= 0.5
        {
            return None;
        }
        let likeness = self
            .problem
            .likeness(&other.problem)
            .max(self.whole.likeness(&other.whole));
        (likeness >= ALIKE).then_some(likeness)
    }

    /// For each of `new`, the index of the one of `old` that it is. The likeliest pairs go first.
    pub fn pair_up(old: &[Self], new: &[Self]) -> Vec<Option<usize>> {
        let all = (0..new.len()).flat_map(|n| (0..old.len()).map(move |o| (n, o)));
        let mut pairs =
            Vec::from_iter(all.filter_map(|(n, o)| Some((old[o].likeness(&new[n])?, n, o))));
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut found = vec![None; new.len()];
        for (_, n, o) in pairs {
            if found[n].is_none() && !found.contains(&Some(o)) {
                found[n] = Some(o);
            }
        }
        found
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let section = self
            .section
            .as_ref()
            .map_or(String::new(), |section| format!("{section}: "));
        write!(f, "{section}{}", self.problem)
    }
}
