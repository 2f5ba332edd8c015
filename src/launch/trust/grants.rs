//! What this user has allowed runs to reach.
//!
//! A recording may come from anyone, so the servers, key variables and folders that it names are
//! used only if they are in this file, in the user's own state folder.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::Use;
use crate::file::{self, Limit};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "grant", rename_all = "snake_case")]
pub enum Grant {
    Model {
        address: String,
        key_variable: String,
    },
    Search {
        address: String,
        allow_private: bool,
    },
    /// Runs record a folder as it was typed, so this also says where that was.
    Folder {
        run: String,
        typed: PathBuf,
        absolute: PathBuf,
    },
    /// Where a run's commands go, and which commands and files it may use there.
    Workdir {
        run: String,
        absolute: PathBuf,
        uses: Vec<Use>,
    },
}

fn path() -> Result<PathBuf> {
    Ok(crate::store::state_folder()?.join("trust.jsonl"))
}

/// Reads the grants. A missing file or a damaged line grants nothing.
pub fn granted() -> Vec<Grant> {
    let bytes = path().and_then(|path| Ok(file::read(&path, Limit::State)?));
    String::from_utf8_lossy(&bytes.unwrap_or_default())
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

pub fn add(grants: &[Grant]) -> Result<()> {
    if grants.is_empty() {
        return Ok(());
    }
    let (path, known) = (path()?, granted());
    let mut lines = String::new();
    for grant in grants.iter().filter(|grant| !known.contains(grant)) {
        lines += &(serde_json::to_string(grant)? + "\n");
    }
    // The user may keep this file elsewhere, behind a link.
    let path = path.canonicalize().unwrap_or(path);
    file::append_lines(&path, &lines).map_err(|error| file::cannot_write(&path, error))
}
