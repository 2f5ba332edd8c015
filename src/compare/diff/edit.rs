//! Changes one place in a JSON value, and says in words what has changed.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Change, json_changes};
use crate::config::nearest;
use crate::text::{preview, truncate};

const DESCRIBED_CELLS: usize = 80;

/// Reads `gaps.0.query=VALUE`, where the value is JSON or else plain text. None removes it.
pub fn assignment(text: &str) -> Result<(Vec<String>, Option<Value>)> {
    let (key, value) = text.split_once('=').with_context(|| {
        format!(
            "--edit {text}: write it as path=value, such as 'gaps.0.query=cell cost', or \
             'gaps.0=' to remove"
        )
    })?;
    let value = (!value.is_empty()).then(|| serde_json::from_str(value).unwrap_or(value.into()));
    Ok((key.split('.').map(String::from).collect(), value))
}

/// Each change from `old` to `new`, in words.
pub fn describe(old: &Value, new: &Value) -> Vec<String> {
    let in_words = |change: Change| match &change.to {
        Some(value) => format!(
            "{} = {}",
            change.key(),
            truncate(&preview(value), DESCRIBED_CELLS)
        ),
        None => format!("{} removed", change.key()),
    };
    json_changes(old, new).into_iter().map(in_words).collect()
}

/// Only what exists can be changed, so that a misspelt path is never taken for a new field.
pub fn put(root: &mut Value, path: &[String], value: Option<Value>) -> Result<()> {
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
