//! What has been learnt about a judge: a person's labels, and its noise.
//!
//! They are about runs that may be anywhere and are only read, so they have a file of their own.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

const FILE: &str = "judge-notes.jsonl";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub run: String,
    pub round: u32,
    /// The version of the rubric that the judge scored by.
    pub rubric: String,
    pub judge: f64,
    pub person: f64,
}

/// The scores that one report got when it was judged again and again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Noise {
    pub run: String,
    pub round: u32,
    pub scores: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "note", rename_all = "snake_case")]
pub enum Note {
    Label(Label),
    Noise(Noise),
}

#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub labels: Vec<Label>,
    noise: Vec<Noise>,
}

impl Notes {
    /// A missing file, or a torn line, holds nothing.
    pub fn read(folder: &Path) -> Self {
        let mut notes = Self::default();
        for line in fs::read_to_string(folder.join(FILE))
            .unwrap_or_default()
            .lines()
        {
            match serde_json::from_str(line) {
                Ok(Note::Label(label)) => {
                    // Scoring a report again corrects the earlier score.
                    notes
                        .labels
                        .retain(|own| (&own.run, own.round) != (&label.run, label.round));
                    notes.labels.push(label);
                }
                Ok(Note::Noise(noise)) => notes.noise.push(noise),
                Err(_) => {}
            }
        }
        notes
    }

    pub fn is_at(path: &Path) -> bool {
        path.ends_with(FILE)
    }

    pub fn add(folder: &Path, note: &Note) -> Result<()> {
        let (path, line) = (folder.join(FILE), serde_json::to_string(note)? + "\n");
        fs::create_dir_all(folder)
            .and_then(|()| OpenOptions::new().create(true).append(true).open(&path))
            .and_then(|mut file| file.write_all(line.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// The latest measurement.
    pub fn noise_of(&self, run: &str) -> Option<&Noise> {
        self.noise.iter().rfind(|noise| noise.run == run)
    }
}
