//! Which field of a state plays which role: as the user maps it, and else as its name and
//! its values suggest.

mod declared;
mod direction;
mod evidence;
mod guess;
mod mapping;
mod mapping_file;
mod measures;
mod path;
pub mod vocabulary;

pub use declared::Declared;
pub use direction::Ground;
pub use evidence::is_revised;
pub use mapping::{Choice, Mapping};
pub use measures::{Measure, affirms_fault, implied_direction};
pub use path::{FieldPath, field_paths};

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::trace::{Frame, Trace};
use super::values::{self, Hint};
use crate::run::FieldRole::{self, Docs, Gaps, Queries, Report, Round, Score};
use crate::run::Mark;

/// The field that holds the rest of a file, in the last of the rounds that the file lists.
pub const OUTER: &str = "(file)";

/// The fields that were chosen for each role. A role that is not here has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoleFields {
    chosen: BTreeMap<FieldRole, Choice>,
    /// The roles whose field the user named and no state has.
    pub unfound: Vec<FieldRole>,
    /// The field that says whether an attempt was kept, and how sure that makes an experiment log.
    pub marks: Option<(FieldPath, Hint)>,
    /// The numbers that may be the score, where nothing chooses between them.
    pub possible_scores: Vec<FieldPath>,
    pub declared: Declared,
}

impl RoleFields {
    pub fn choice(&self, role: FieldRole) -> Option<&Choice> {
        self.chosen.get(&role)
    }

    pub fn paths(&self, role: FieldRole) -> &[FieldPath] {
        self.choice(role).map_or(&[], |choice| &choice.paths)
    }

    pub fn path(&self, role: FieldRole) -> Option<&FieldPath> {
        self.paths(role).first()
    }

    pub fn has(&self, role: FieldRole) -> bool {
        self.path(role).is_some()
    }

    /// Whether `role` has a field apart from the report's. Gaps may be in the same messages.
    pub fn has_separate(&self, role: FieldRole) -> bool {
        self.has(role) && self.path(role) != self.path(Report)
    }

    /// The value of `role`. Several fields come as one object where their names matter, and else
    /// as one list.
    pub fn get<'a>(&self, role: FieldRole, frame: &'a Frame) -> Option<Cow<'a, Value>> {
        if let [only] = self.paths(role) {
            return only.get_in_frame(frame);
        }
        let named = |path: &FieldPath| {
            let value = path.get_in_frame(frame)?;
            Some((path.name().to_owned(), value.into_owned()))
        };
        let found: Map<_, _> = self.paths(role).iter().filter_map(named).collect();
        Some(Cow::Owned(match role {
            _ if found.is_empty() => return None,
            Queries | Docs | Gaps => found.values().flat_map(values::items).cloned().collect(),
            _ => found.into(),
        }))
    }

    pub fn mark(&self, frame: &Frame) -> Option<Mark> {
        let (path, _) = self.marks.as_ref()?;
        Some(values::mark(path.name(), path.get(&frame.state)?.as_ref())?.0)
    }

    /// Whether each frame is an attempt that was kept or not, and so a round whatever its number.
    pub fn is_attempt_log(&self, trace: &Trace) -> bool {
        let is_row = |frame: &Frame| frame.node.is_none() && frame.file_round().is_none();
        self.marks.is_some() && !trace.is_events && trace.frames.iter().all(is_row)
    }

    /// Whether the score is called one, and so is a judge's mark rather than a measurement.
    pub fn is_rating(&self) -> bool {
        let is_named = |path: &FieldPath| vocabulary::name_match(Score, path.name()).is_some();
        self.path(Score).is_none_or(is_named)
    }

    /// The state's count of rounds.
    pub fn counter(&self, frame: &Frame) -> Option<u32> {
        values::counter(self.get(Round, frame)?.as_ref())
    }

    /// The state's count of rounds, and else the number in the file's name.
    pub fn round_number(&self, frame: &Frame) -> Option<u32> {
        self.counter(frame).or_else(|| frame.file_round())
    }
}
