//! What a selected row stands for, and so what Enter opens.

use std::path::PathBuf;
use std::sync::Arc;

use crate::ops::replay::Divergence;
use crate::run::{Call, FieldRole};
use crate::store::Position;
use crate::text::Language;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// Of the round with that number.
    Item(u32, Item),
    RunInfo,
    Output,
    Fields,
    Field(FieldRole),
    Help,
    /// An error too long for a line.
    Error(String),
    /// A value of the state in full, and what it was before the last step, if that changed it.
    Text {
        key: String,
        text: String,
        before: Option<String>,
    },
    Call(Arc<Call>),
    /// With how far going live would go, in words.
    Divergence(Arc<Divergence>, &'static str),
    /// Of the replay's timeline.
    Position(Position),
    /// Of the replay's tree.
    Node(Vec<String>),
    /// A change in a diff, around which there may be more to see.
    Unfold,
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
