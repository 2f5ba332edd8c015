//! The fields that the user gives to roles, as in `--map score=rating/5`.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{Declared, FieldPath};
use crate::run::{ChosenBy, Direction, FieldRole};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    pub(super) roles: BTreeMap<FieldRole, Choice>,
    /// The list, table or headings that hold a file's rounds.
    pub rounds: Option<String>,
    pub declared: Declared,
}

/// The name under which [`Mapping::rounds`] is assigned.
const ROUNDS: &str = "rounds";

/// The fields of one role, and how they are to be read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choice {
    /// Empty where no field is to play the role.
    pub paths: Vec<FieldPath>,
    /// Whether each round's value includes the earlier rounds'.
    pub accumulates: Option<bool>,
    /// The highest possible score.
    pub scale: Option<f64>,
    pub direction: Option<Direction>,
    pub by: ChosenBy,
}

impl Mapping {
    /// Takes `ROLE=FIELD`, as for `--map`.
    pub fn assign(&mut self, assignment: &str, by: ChosenBy) -> Result<()> {
        let Some((name, field)) = assignment.split_once('=') else {
            bail!("write it as ROLE=FIELD, such as score=metrics.average_score");
        };
        if !name.trim().eq_ignore_ascii_case(ROUNDS) {
            return self.set(parse_role(name)?, field, by);
        }
        self.rounds = Some(field.trim().to_owned());
        Ok(())
    }

    /// An empty `field` says that there is none.
    pub fn set(&mut self, role: FieldRole, field: &str, by: ChosenBy) -> Result<()> {
        let choice = Choice::parse(field)?;
        ensure!(
            choice.direction.is_none() || role == FieldRole::Score,
            "only a score has a direction, as in score=loss:lower"
        );
        self.roles.insert(role, Choice { by, ..choice });
        Ok(())
    }

    /// For states that are our own: each role has the field of its name or none, so that nothing
    /// is guessed at.
    pub fn of_own_names(
        has: impl Fn(&str) -> bool,
        scale: Option<f64>,
        direction: Option<Direction>,
    ) -> Self {
        let choice = |role: FieldRole| {
            let is_there = has(role.name());
            let is_score = is_there && role == FieldRole::Score;
            Choice {
                paths: Vec::from_iter(is_there.then(|| FieldPath::parse(role.name()))),
                scale: scale.filter(|most| is_score && *most > 0.0),
                direction: direction.filter(|_| is_score),
                accumulates: is_there.then_some(false),
                by: ChosenBy::Name,
            }
        };
        Self {
            roles: FieldRole::ALL.map(|role| (role, choice(role))).into(),
            ..Self::default()
        }
    }

    /// Lets the choices of `other` win.
    pub fn overridden(mut self, other: &Self) -> Self {
        self.roles.extend(other.roles.clone());
        self.rounds = other.rounds.clone().or(self.rounds);
        if !other.declared.is_empty() {
            self.declared.clone_from(&other.declared);
        }
        self
    }

    /// Each choice as `ROLE=FIELD`.
    pub fn assignments(&self) -> Vec<String> {
        let assignment = |(role, choice): (&FieldRole, _)| format!("{}={choice}", role.name());
        let rounds = self.rounds.iter().map(|name| format!("{ROUNDS}={name}"));
        rounds.chain(self.roles.iter().map(assignment)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.roles.is_empty() && self.rounds.is_none()
    }

    pub fn path(&self, role: FieldRole) -> Option<&FieldPath> {
        self.roles.get(&role)?.paths.first()
    }
}

fn parse_role(name: &str) -> Result<FieldRole> {
    let is_named = |role: &FieldRole| name.trim().eq_ignore_ascii_case(role.name());
    FieldRole::ALL.into_iter().find(is_named).with_context(|| {
        let names = FieldRole::ALL.map(FieldRole::name).join(", ");
        format!("`{name}` is not a role; choose from {names} and {ROUNDS}")
    })
}

impl Choice {
    /// Parses `FIELD[,FIELD...][/SCALE][:own|:running|:higher|:lower]`.
    fn parse(text: &str) -> Result<Self> {
        let mut choice = Self::default();
        let mut text = text.trim();
        if let Some((rest, growth @ ("own" | "running"))) = text.rsplit_once(':') {
            choice.accumulates = Some(growth == "running");
            text = rest;
        }
        if let Some((rest, direction)) = text.rsplit_once(':')
            && let Ok(direction) = direction.parse()
        {
            choice.direction = Some(direction);
            text = rest;
        }
        if let Some((rest, scale)) = text.rsplit_once('/')
            && let Ok(scale) = scale.parse::<f64>()
        {
            ensure!(
                scale > 0.0 && scale.is_finite(),
                "the scale after / must be above 0, as in score=rating/5"
            );
            choice.scale = Some(scale);
            text = rest;
        }
        let names = text.split(',').map(str::trim);
        let names = names.filter(|name| !matches!(*name, "" | "none"));
        choice.paths = names.map(FieldPath::parse).collect();
        Ok(choice)
    }

    /// The paths alone.
    pub fn field(&self) -> String {
        self.paths.iter().join(",")
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.field())?;
        if let Some(scale) = self.scale {
            write!(f, "/{scale}")?;
        }
        if let Some(direction) = self.direction {
            write!(f, ":{}", direction.name())?;
        }
        f.write_str(match self.accumulates {
            Some(true) => ":running",
            Some(false) => ":own",
            None => "",
        })
    }
}
