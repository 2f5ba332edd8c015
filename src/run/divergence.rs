//! The first difference between a replay and its recording.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Divergence {
    pub round: u32,
    /// Absent where the recording knows the round only as a whole.
    pub step: Option<String>,
    pub mismatch: Mismatch,
    /// Null where the recording has nothing in this place.
    pub recorded: Value,
    pub actual: Value,
    /// Whether other step logic made the recording, which explains any mismatch but a broken hash.
    pub is_outdated: bool,
    /// What going live would reach and spend, as labelled lines; empty where it would not help.
    pub offer: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Mismatch {
    #[error("the request for “{0}” differs from the recording")]
    Request(String),
    #[error("the recording has no call for “{0}”")]
    Unrecorded(String),
    #[error("the program did not make the recorded call for “{0}”")]
    Unmade(String),
    /// The same replies led to another state.
    #[error("the step's result differs from the recorded one")]
    Result,
    /// This part of the recording is not as it was written.
    #[error("{0} has been altered")]
    Altered(String),
}

impl Divergence {
    pub fn new(round: u32, step: Option<&str>, mismatch: Mismatch) -> Self {
        Self {
            round,
            step: step.map(String::from),
            mismatch,
            recorded: Value::Null,
            actual: Value::Null,
            is_outdated: false,
            offer: Vec::new(),
        }
    }

    pub fn between(mut self, recorded: Value, actual: Value) -> Self {
        self.recorded = recorded;
        self.actual = actual;
        self
    }

    pub fn headline(&self) -> String {
        let step = (self.step.as_ref()).map_or(String::new(), |step| format!(", step {step}"));
        let outdated = match self.is_outdated {
            true => "; the recording is outdated, as the loop's steps have changed since",
            false => "",
        };
        format!("round {}{step}: {}{outdated}", self.round, self.mismatch)
    }
}
