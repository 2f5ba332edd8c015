//! The mapping that is kept beside the files.
//!
//! Its top-level keys hold for the whole folder, and a table for the file or series that it names.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use toml_edit::{DocumentMut, Item, Table};

use super::{Mapping, role};
use crate::file::{self, Limit};
use crate::run::ChosenBy;
use crate::text;

impl Mapping {
    pub fn file_in(folder: &Path) -> PathBuf {
        folder.join("loopscope-map.toml")
    }

    /// For the file or series called `name` in `folder`; empty where nothing is saved.
    pub fn load(folder: &Path, name: &str) -> Result<Self> {
        let file = Self::file_in(folder);
        let document = read(&file)?;
        let general = document.iter().filter(|(_, item)| !item.is_table());
        let own = document
            .get(name)
            .and_then(Item::as_table)
            .into_iter()
            .flat_map(Table::iter);
        let mut mapping = Self::default();
        for (key, item) in general.chain(own) {
            let field = item.as_str().context("write the field in quotes");
            field
                .and_then(|field| mapping.set(role(key)?, field, ChosenBy::File))
                .with_context(|| format!("{}: `{key}`", file.display()))?;
        }
        Ok(mapping)
    }

    /// Leaves the rest of the file as it is, comments included. Returns its path.
    pub fn save(&self, folder: &Path, name: &str) -> Result<PathBuf> {
        let file = Self::file_in(folder);
        let mut document = read(&file)?;
        let Some(table) = document
            .entry(name)
            .or_insert(toml_edit::table())
            .as_table_mut()
        else {
            bail!(
                "{}: `{name}` is not a table; remove that line",
                file.display()
            );
        };
        for (role, choice) in &self.0 {
            table[role.name()] = toml_edit::value(choice.to_string());
        }
        file::replace(&file, &document.to_string())
            .with_context(|| format!("cannot write {}; use --map instead", file.display()))?;
        Ok(file)
    }
}

fn read(file: &Path) -> Result<DocumentMut> {
    let bytes = match file::read(file, Limit::Settings) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        bytes => bytes.with_context(|| format!("cannot read {}", file.display()))?,
    };
    let source = text::decode_data(&bytes).context("it is not text");
    source
        .and_then(|source| Ok(source.parse()?))
        .with_context(|| format!("{} is not valid TOML; mend it or delete it", file.display()))
}
