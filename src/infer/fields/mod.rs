//! Which field of a state plays which role: as the user maps it, and else as its name suggests.

mod guess;
mod mapping;
mod mapping_file;
mod path;
pub mod vocabulary;

pub use mapping::{Choice, Mapping};
pub use path::{FieldPath, field_paths};

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::trace::Frame;
use super::values;
use crate::run::FieldRole::{self, Docs, Gaps, Queries, Report, Round};

/// The field that holds the rest of a file, in the last of the rounds that the file lists.
pub const OUTER: &str = "(file)";

/// The fields that were chosen for each role. A role that is not here has none.
#[derive(Debug, Default)]
pub struct RoleFields {
    chosen: BTreeMap<FieldRole, Choice>,
    /// The roles whose field the user named and no state has.
    pub unfound: Vec<FieldRole>,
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

    /// The state's count of rounds.
    pub fn counter(&self, frame: &Frame) -> Option<u32> {
        values::counter(self.get(Round, frame)?.as_ref())
    }

    /// The state's count of rounds, and else the number in the file's name.
    pub fn round_number(&self, frame: &Frame) -> Option<u32> {
        self.counter(frame).or_else(|| frame.file_round())
    }
}
