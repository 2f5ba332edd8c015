//! Which field of a state plays which role: as the user says, and else as its name suggests.

mod guess;
mod path;
mod saved;
mod vocabulary;

pub use guess::Fields;
pub use path::{FieldPath, field_paths};
pub use vocabulary::{is_counter, is_list_of_drafts, is_log, is_total, spelling};

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};

use crate::run::{ChosenBy, FieldRole};

/// For the last round that came out of a list, the field that holds the rest of its file.
pub const OUTER: &str = "(file)";

/// What the user has said.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping(BTreeMap<FieldRole, Choice>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choice {
    /// Empty where no field is to play the role.
    pub paths: Vec<FieldPath>,
    /// Whether each round's value includes the earlier rounds'.
    pub accumulates: Option<bool>,
    /// The highest possible score.
    pub scale: Option<f64>,
    pub by: ChosenBy,
}

impl Mapping {
    /// From `ROLE=FIELD`, as for `--map`.
    pub fn assign(&mut self, assignment: &str, by: ChosenBy) -> Result<()> {
        let Some((name, field)) = assignment.split_once('=') else {
            bail!("write it as ROLE=FIELD, such as score=metrics.average_score");
        };
        self.set(role(name)?, field, by)
    }

    /// An empty `field` says that there is none.
    pub fn set(&mut self, role: FieldRole, field: &str, by: ChosenBy) -> Result<()> {
        self.0.insert(
            role,
            Choice {
                by,
                ..Choice::parse(field)?
            },
        );
        Ok(())
    }

    /// With `other`'s choices in place of its own.
    pub fn overridden(mut self, other: &Self) -> Self {
        self.0.extend(other.0.clone());
        self
    }

    /// As for `--map`.
    pub fn assignments(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|(role, choice)| format!("{}={choice}", role.name()))
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first_key(&self, role: FieldRole) -> Option<&str> {
        self.0.get(&role)?.paths.first()?.first_key()
    }
}

fn role(name: &str) -> Result<FieldRole> {
    let names = || FieldRole::ALL.into_iter().map(FieldRole::name);
    let found = FieldRole::ALL
        .into_iter()
        .find(|role| name.trim().eq_ignore_ascii_case(role.name()));
    found.with_context(|| {
        format!(
            "`{name}` is not a role; choose from {}",
            Vec::from_iter(names()).join(", ")
        )
    })
}

impl Choice {
    /// `FIELD[,FIELD...][/SCALE][:own|:running]`
    fn parse(text: &str) -> Result<Self> {
        let (text, accumulates) = match text.trim().rsplit_once(':') {
            Some((text, "own")) => (text, Some(false)),
            Some((text, "running")) => (text, Some(true)),
            _ => (text.trim(), None),
        };
        let scaled = text
            .rsplit_once('/')
            .and_then(|(text, scale)| Some((text, scale.parse().ok()?)));
        let (text, scale): (_, Option<f64>) =
            scaled.map_or((text, None), |(text, scale)| (text, Some(scale)));
        ensure!(
            scale.is_none_or(|scale| scale > 0.0 && scale.is_finite()),
            "the scale after / must be above 0, as in score=rating/5"
        );
        let names = text
            .split(',')
            .map(str::trim)
            .filter(|name| !["", "none"].contains(name));
        Ok(Self {
            paths: names.map(FieldPath::parse).collect(),
            accumulates,
            scale,
            ..Self::default()
        })
    }

    /// The paths alone.
    pub fn field(&self) -> String {
        Vec::from_iter(self.paths.iter().map(ToString::to_string)).join(",")
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = self
            .scale
            .map_or(String::new(), |scale| format!("/{scale}"));
        let growth = self
            .accumulates
            .map_or("", |is| if is { ":running" } else { ":own" });
        write!(f, "{}{scale}{growth}", self.field())
    }
}
