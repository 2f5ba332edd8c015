//! The report loop's default settings and prompts, and what every prompt is told.

use include_dir::include_dir;
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::Settings;
use crate::loops::{Preset, answer};
use crate::text::Language;

pub static PRESET: Preset = Preset {
    settings: include_str!("defaults.toml"),
    files: include_dir!("$CARGO_MANIFEST_DIR/src/loops/report/prompts"),
    prompts: &[
        ("plan", &["count", "gaps", "used"]),
        ("read", &["title", "url", "passages", "words"]),
        (
            "write",
            &["section", "evidence", "draft", "feedback", "last_change"],
        ),
        (
            "judge",
            &["report", "evidence", "rubric", "actionable", "open_gaps"],
        ),
    ],
    common: &["goal", "sections", "language", "facts"],
};

/// The variables that all templates share.
#[derive(Clone, Copy, Serialize)]
pub struct Brief<'a> {
    pub goal: &'a str,
    pub sections: &'a [String],
    pub language: Language,
    /// The cited data points that a section needs.
    pub facts: usize,
}

impl<'a> Brief<'a> {
    pub fn of(settings: &'a Settings) -> Self {
        let report = &settings.report;
        Self {
            goal: &settings.goal,
            sections: &report.sections,
            language: report.language,
            facts: report.facts_per_section,
        }
    }

    /// The schema of a field that names a section.
    pub fn section_schema(&self) -> Value {
        json!({ "type": "string", "enum": self.sections })
    }

    /// The section that a reply names, even in another case or with a number before it.
    pub fn section_in(&self, field: &Value) -> Option<String> {
        let named = answer::words(field)?.to_lowercase();
        let is_named = |title: &&String| named.contains(&title.trim().to_lowercase());
        let titles = self.sections.iter().filter(is_named);
        titles.max_by_key(|title| title.len()).cloned()
    }
}
