//! What a report still lacks.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The number that the gap keeps for as long as it stays open.
    pub id: u32,
    pub section: Option<String>,
    pub problem: String,
    pub query: Option<String>,
    /// The rule that raised it; absent for the judge's.
    pub rule: Option<String>,
    /// The round that first raised it.
    pub since: u32,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(section) = &self.section {
            write!(f, "{section}: ")?;
        }
        f.write_str(&self.problem)
    }
}
