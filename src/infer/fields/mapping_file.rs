//! `loopscope-map.toml`, the mapping that is saved beside a user's files.
//!
//! Its top-level keys hold for the whole folder, and a table for the file or series that it names.
//! `[stop]` and `[rubric]` hold for the folders within it too.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use toml_edit::{DocumentMut, Item};

use super::{Declared, Mapping};
use crate::file::{self, Limit};
use crate::run::ChosenBy;
use crate::text;

/// How many folders are searched for a declared policy: that of a run, and those around it.
const FOLDERS: usize = 4;

impl Mapping {
    pub fn file_in(folder: &Path) -> PathBuf {
        folder.join("loopscope-map.toml")
    }

    /// Loads the mapping of the file or series called `name` in `folder`. It may be empty.
    pub fn load(folder: &Path, name: &str) -> Result<Self> {
        let file = Self::file_in(folder);
        let document = read(&file)?;
        let general = document.iter().filter(|(_, item)| !item.is_table());
        let table = document.get(name).and_then(Item::as_table);
        let mut mapping = Self {
            declared: declared_around(folder)?,
            ..Self::default()
        };
        for (key, item) in general.chain(table.into_iter().flatten()) {
            let field = item.as_str().context("write the field in quotes");
            field
                .and_then(|field| mapping.assign(&format!("{key}={field}"), ChosenBy::File))
                .with_context(|| format!("{}: `{key}`", file.display()))?;
        }
        Ok(mapping)
    }

    /// Leaves the rest of the file as it is, comments included. Returns its path.
    pub fn save(&self, folder: &Path, name: &str) -> Result<PathBuf> {
        let file = Self::file_in(folder);
        let mut document = read(&file)?;
        let shown = file.display();
        let item = document.entry(name).or_insert(toml_edit::table());
        let table = (item.as_table_mut())
            .with_context(|| format!("{shown}: `{name}` is not a table; remove that line"))?;
        for (name, field) in self
            .assignments()
            .iter()
            .filter_map(|text| text.split_once('='))
        {
            table[name] = toml_edit::value(field);
        }
        file::replace(&file, &document.to_string())
            .with_context(|| format!("cannot write {shown}; use --map instead"))?;
        Ok(file)
    }
}

/// The nearest declaration.
fn declared_around(folder: &Path) -> Result<Declared> {
    let real = Path::new(".").join(folder).canonicalize();
    let files = real
        .as_deref()
        .unwrap_or(folder)
        .ancestors()
        .take(FOLDERS)
        .map(Mapping::file_in);
    for file in files.filter(|file| file.is_file()) {
        let declared: Declared = toml::from_str(&read(&file)?.to_string())
            .with_context(|| format!("{}: [stop] or [rubric] cannot be read", file.display()))?;
        if let Some(name) = declared.bad_dimension() {
            bail!(
                "{}: rubric.{name} needs a max above 0, and a weight from 0",
                file.display()
            );
        } else if !declared.is_empty() {
            return Ok(declared);
        }
    }
    Ok(Declared::default())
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
