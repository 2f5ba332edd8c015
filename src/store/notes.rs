//! What has been learnt about a judge: a person's labels, its noise, and second opinions.
//!
//! They are about runs that may be anywhere and are only read, so they have a file of their own.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::file::{self, Limit};
use crate::run::Usage;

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

/// A model's answer to `doctor --ask`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opinion {
    /// The hash of the model's name and the request.
    pub question: String,
    pub reply: String,
    pub usage: Usage,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "note", rename_all = "snake_case")]
pub enum Note {
    Label(Label),
    Noise(Noise),
    Opinion(Opinion),
}

#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub labels: Vec<Label>,
    noise: Vec<Noise>,
    opinions: Vec<Opinion>,
}

impl Notes {
    /// Reads the notes in `folder`. A missing file, or a torn line, holds nothing.
    pub fn read(folder: &Path) -> Self {
        let mut notes = Self::default();
        let bytes = file::read(&folder.join(FILE), Limit::State).unwrap_or_default();
        for line in String::from_utf8_lossy(&bytes).lines() {
            match serde_json::from_str(line) {
                Ok(Note::Label(label)) => {
                    // Scoring a report again corrects the earlier score.
                    let is_other = |old: &Label| old.run != label.run || old.round != label.round;
                    notes.labels.retain(is_other);
                    notes.labels.push(label);
                }
                Ok(Note::Noise(noise)) => notes.noise.push(noise),
                Ok(Note::Opinion(opinion)) => notes.opinions.push(opinion),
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
        file::append_lines(&path, &line).map_err(|error| file::cannot_write(&path, error))
    }

    pub fn opinion_on(&self, question: &str) -> Option<&Opinion> {
        self.opinions.iter().rfind(|it| it.question == question)
    }

    /// The latest measurement.
    pub fn noise_of(&self, run: &str) -> Option<&Noise> {
        self.noise.iter().rfind(|noise| noise.run == run)
    }
}
