//! The report loop's default settings and prompts, and what every prompt is told.

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::{Layer, Prompts, Settings};
use crate::loops::{answer, template};
use crate::text::Language;

static PROMPTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/loops/report/prompts");

const ORIGIN: &str = "the defaults";

pub fn defaults(language: Language) -> Result<Vec<Layer>> {
    let file = |name: &str| {
        let file = PROMPTS.get_file(format!("{}/{name}", language.pick("en", "zh")));
        let text = file
            .and_then(|file| file.contents_utf8())
            .map(|text| text.replace("\r\n", "\n"));
        text.with_context(|| format!("{name} is missing from this build"))
    };
    let mut layers = vec![
        Layer::toml(ORIGIN, include_str!("defaults.toml"))?,
        Layer::toml(ORIGIN, &file("wording.toml")?)?,
    ];
    for name in ["plan", "read", "write", "judge", "retry"] {
        layers.push(Layer::new(
            ORIGIN,
            &format!("prompts.{name}"),
            file(&format!("{name}.jinja"))?,
        ));
    }
    Ok(layers)
}

pub fn check_prompts(prompts: &Prompts) -> Result<()> {
    let check = |name, source: &str, own: &[&str]| {
        template::check(
            name,
            source,
            &[&["goal", "sections", "language", "facts"], own].concat(),
        )
    };
    check("plan", &prompts.plan, &["count", "gaps", "used"])?;
    check(
        "read",
        &prompts.read,
        &["title", "url", "passages", "words"],
    )?;
    check(
        "write",
        &prompts.write,
        &["section", "evidence", "draft", "feedback", "last_change"],
    )?;
    check(
        "judge",
        &prompts.judge,
        &["report", "evidence", "rubric", "actionable"],
    )?;
    template::check("retry", &prompts.retry, &["error"])
}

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
        let within = self
            .sections
            .iter()
            .filter(|title| named.contains(&title.trim().to_lowercase()));
        within.max_by_key(|title| title.len()).cloned()
    }
}
