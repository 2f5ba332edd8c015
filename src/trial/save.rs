//! Tuned values as a change to loop.toml or to the map file, or as lines for the user's own code.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::compare::Tuning;
use crate::file::{self, Limit};
use crate::run::Run;
use crate::text;

/// Holds the file's last comments in place, so that new tables come after them and not before.
const END: &str = "[end-of-file]\n";

/// A change to a file that has yet to be made.
#[derive(Clone, Debug, PartialEq)]
pub struct Saving {
    pub path: PathBuf,
    pub old: String,
    pub new: String,
}

impl Saving {
    /// Comments, order and spacing are kept.
    pub fn new(path: &Path, tuning: &Tuning, run: &Run) -> Result<Self> {
        ensure!(
            !tuning.is_empty(),
            "there is nothing to save; change a value first"
        );
        let is_built_in = run.provenance.is_built_in();
        let describes_loop = |key: &[String]| {
            key[0] == "stop" || key.get(2).is_some_and(|it| it == "weight" || it == "max")
        };
        if let Some((key, _)) = tuning
            .iter()
            .find(|(key, _)| !is_built_in && !describes_loop(key))
        {
            bail!(
                "`{}` cannot be saved for your own loop; only [stop], and a dimension's max and weight",
                key.join(".")
            );
        }
        let old = read(path)?;
        let line_break = if old.is_empty() || old.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        let mut document: DocumentMut = format!("{old}{line_break}{END}")
            .parse()
            .with_context(|| format!("{} is not valid TOML", path.display()))?;
        // A file's rubric replaces the default one, so a new table must have every dimension.
        let is_new = is_built_in && tuning.touches("rubric") && !document.contains_key("rubric");
        for (name, weight) in run.dimensions().into_iter().filter(|_| is_new) {
            put(
                document.as_table_mut(),
                &["rubric", name, "weight"].map(String::from),
                &weight.into(),
            );
        }
        for (key, value) in tuning.iter() {
            put(document.as_table_mut(), key, value).with_context(|| {
                format!("{}: `{}` is not in a table", path.display(), key.join("."))
            })?;
        }
        Ok(Self {
            path: path.to_owned(),
            new: document.to_string().replacen(END, "", 1),
            old,
        })
    }

    pub fn write(&self) -> Result<()> {
        let path = self.path.display();
        ensure!(
            read(&self.path)? == self.old,
            "{path} has changed since this was shown; save again"
        );
        let was_crlf = fs::read(&self.path).is_ok_and(|bytes| bytes.contains(&b'\r'));
        let text = if was_crlf {
            self.new.replace('\n', "\r\n")
        } else {
            self.new.clone()
        };
        let target = self.path.canonicalize().unwrap_or(self.path.clone());
        file::replace(&target, &text).map_err(|error| file::cannot_write(&self.path, error))
    }
}

fn read(path: &Path) -> Result<String> {
    match file::read(path, Limit::Settings) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        bytes => bytes
            .map_err(Into::into)
            .and_then(|bytes| text::decode_data(&bytes).context("it is not text"))
            .with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Null removes. Fails where the way leads through something that is no table.
fn put(table: &mut dyn TableLike, key: &[String], value: &Value) -> Option<()> {
    match key {
        [name] if value.is_null() => drop(table.remove(name)),
        [name] => {
            let mut new = toml_value(value)?;
            let slot = table.entry(name).or_insert(Item::None);
            slot.as_value()
                .inspect(|old| *new.decor_mut() = old.decor().clone());
            *slot = new.into();
        }
        [name, rest @ ..] => {
            let mut new = Table::new();
            new.set_implicit(true);
            put(
                table
                    .entry(name)
                    .or_insert(new.into())
                    .as_table_like_mut()?,
                rest,
                value,
            )?;
        }
        [] => {}
    }
    Some(())
}

fn toml_value(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Bool(flag) => (*flag).into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(toml_value).collect::<Option<_>>()?,
        number => match number.as_f64()? {
            whole if whole.fract() == 0.0 => (whole as i64).into(),
            other => other.into(),
        },
    })
}

/// Python, to be pasted.
pub fn as_code(tuning: &Tuning, run: &Run) -> Vec<String> {
    let constant = |(key, value): (&[String], &Value)| match key {
        [table, name] if table == "stop" => Some(match value {
            Value::Bool(true) => format!("{} = True", name.to_uppercase()),
            Value::Bool(false) => format!("{} = False", name.to_uppercase()),
            number => format!("{} = {number}", name.to_uppercase()),
        }),
        [table, _] if table == "budget" => Some(format!("TOKEN_BUDGET = {value}")),
        _ => None,
    };
    let kept = run
        .dimensions()
        .into_iter()
        .filter(|(name, _)| !tuning.removes(name));
    let weights = kept.filter_map(|(name, own)| {
        Some(format!(
            "{}: {}",
            Value::from(name),
            tuning.number(&["rubric", name, "weight"]).or(own)?
        ))
    });
    let weights = Vec::from_iter(weights.filter(|_| tuning.touches("rubric")));
    tuning
        .iter()
        .filter_map(constant)
        .chain((!weights.is_empty()).then(|| format!("WEIGHTS = {{{}}}", weights.join(", "))))
        .collect()
}
