//! Changes to the state or the settings at the cursor.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Branch, Replay};
use crate::compare::diff::{Change, json_changes};
use crate::config::{Layer, Layers, Settings, nearest};
use crate::engine::next_step;
use crate::loops;
use crate::store::{Amendment, Event};
use crate::text::{preview, truncate};

const DESCRIBED_CELLS: usize = 80;

/// Paths are keys and indexes. A value of `None` removes what is there.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    State(Vec<String>, Option<Value>),
    Setting(Vec<String>, Option<Value>),
    /// As `--set` and the other flags give them.
    Flags(Vec<Layer>),
}

impl Edit {
    /// From `gaps.0.query=VALUE`, where the value is JSON or else plain text. None removes it.
    pub fn of_state(assignment: &str) -> Result<Self> {
        let (key, text) = assignment.split_once('=').with_context(|| {
            format!(
                "--edit {assignment}: write it as path=value, such as 'gaps.0.query=cell cost', \
                 or 'gaps.0=' to remove"
            )
        })?;
        let value = (!text.is_empty()).then(|| serde_json::from_str(text).unwrap_or(text.into()));
        Ok(Self::State(
            key.split('.').map(String::from).collect(),
            value,
        ))
    }
}

impl Replay {
    /// Takes effect from the next step. A bad edit changes nothing.
    pub fn edit(&mut self, edit: Edit) -> Result<()> {
        let (state, settings) = (self.past.state(), &self.past.settings);
        let (mut new_state, mut new_settings) = (Value::clone(state), Settings::clone(settings));
        match edit {
            Edit::State(path, value) => put(&mut new_state, &path, value)?,
            Edit::Flags(flags) => {
                new_settings = Layers {
                    flags,
                    ..Layers::default()
                }
                .amend(settings)?
            }
            Edit::Setting(path, value) => {
                let mut whole = serde_json::to_value(settings)?;
                put(&mut whole, &path, value)?;
                new_settings = Layers::reread(whole, settings)?;
            }
        }
        if let Err(error) = self.kind.outcome(&new_state) {
            let cause = error
                .chain()
                .nth(1)
                .map_or(error.to_string(), ToString::to_string);
            bail!("the loop needs the state in another shape: {cause}");
        }
        loops::check_prompts(&new_settings)?;

        let in_settings = json_changes(
            &serde_json::to_value(settings)?,
            &serde_json::to_value(&new_settings)?,
        );
        let changes = [json_changes(state, &new_state), in_settings].concat();
        if changes.is_empty() {
            return Ok(());
        }
        ensure!(
            !self.is_finished(),
            "the run has ended here, so no step is left to see the change; go back to `decide` or \
             before"
        );
        let (round, step) = next_step(self.kind, &self.past);
        let amendment = Amendment {
            round,
            step,
            changes: json_patch::diff(state, &new_state),
            settings: (new_settings != **settings).then(|| Arc::new(new_settings)),
        };
        let from = self.past.position();
        self.past.apply(Event::Changed(Arc::new(amendment)))?;
        self.sources.split_off(&from);
        let branch = self.branch.get_or_insert(Branch::at(from));
        branch
            .edits
            .extend(changes.iter().map(|change| (from, describe(change))));
        Ok(())
    }
}

pub(super) fn describe(change: &Change) -> String {
    match &change.to {
        Some(value) => format!(
            "{} = {}",
            change.key(),
            truncate(&preview(value), DESCRIBED_CELLS)
        ),
        None => format!("{} removed", change.key()),
    }
}

/// Only what exists can be changed, so that a misspelt path is never taken for a new field.
pub(super) fn put(root: &mut Value, path: &[String], value: Option<Value>) -> Result<()> {
    let Some((key, rest)) = path.split_first() else {
        *root = match value.context("the whole cannot be removed")? {
            // A query such as 2025 is text, though it reads as JSON.
            scalar @ (Value::Number(_) | Value::Bool(_)) if root.is_string() => {
                scalar.to_string().into()
            }
            value => value,
        };
        return Ok(());
    };
    let is_removal = rest.is_empty() && value.is_none();
    match root {
        Value::Object(fields) if is_removal && fields.contains_key(key) => {
            fields.shift_remove(key);
            Ok(())
        }
        Value::Object(fields) => {
            let meant = nearest(key, fields.keys().map(String::as_str))
                .unwrap_or_default()
                .to_owned();
            put(
                fields
                    .get_mut(key)
                    .with_context(|| format!("there is no `{key}`; did you mean `{meant}`?"))?,
                rest,
                value,
            )
        }
        Value::Array(items) => match key.parse().ok().filter(|at| *at < items.len()) {
            Some(at) if is_removal => {
                items.remove(at);
                Ok(())
            }
            Some(at) => put(&mut items[at], rest, value),
            None => bail!(
                "there is no item `{key}` in a list of {}, counted from 0",
                items.len()
            ),
        },
        _ => bail!(
            "there is no `{key}` inside {}",
            truncate(&preview(root), DESCRIBED_CELLS)
        ),
    }
}
