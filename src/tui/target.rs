//! What a selected row stands for, and so what Enter opens.

use std::path::PathBuf;
use std::sync::Arc;

use super::tuner::Proposal;
use crate::run::{Call, Divergence, FieldRole};
use crate::store::Position;
use crate::store::notes::Label;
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
    /// Of Tune, by its key.
    Knob(Vec<String>),
    Chore(Chore),
    Proposal(Arc<Proposal>),
    Blind(Arc<Blind>),
    /// Indexes into the diagnosis.
    Finding(usize),
    Entry(usize),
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
    /// A sentence of the report.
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

/// What Tune offers to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chore {
    Scope,
    AddDimension,
    EditRequest,
    Rejudge,
    Noise,
    SpotCheck,
    Apply,
    Save,
    CopyCode,
    Reset,
}

/// A report for a person to score.
#[derive(Debug, PartialEq)]
pub struct Blind {
    /// Of its run, which need not be the open one.
    pub name: String,
    pub goal: String,
    pub report: String,
    pub label: Label,
    pub most: f64,
}
