//! What a selected row stands for, and so what Enter opens.

use std::path::PathBuf;

use crate::text::Language;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// Of the round with that number.
    Item(u32, Item),
    RunInfo,
    Help,
    /// An error too long for a line.
    Error(String),
    Run(PathBuf),
    NewRun,
    Demo(Language),
}

/// Indexes are into the lists of the round.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Query(usize),
    Find(usize),
    Doc(u32),
    /// A sentence of the report that cites something.
    Claim(String),
    /// The whole breakdown.
    Score,
    Dimension(usize),
    Violation(usize),
    Gap(usize),
    Step(usize),
    /// Of that step.
    Call(usize, usize),
}
