//! The tables that belong to the report loop: `[report]`, `[rules]` and `[prompts]`.

use serde::{Deserialize, Serialize};

use crate::text::Language;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Report {
    pub language: Language,
    pub sections: Vec<String>,
    pub facts_per_section: usize,
    pub summary_words: usize,
    pub max_docs: usize,
    pub queries_per_round: usize,
    /// How much of a source is read for each query that finds it.
    pub passage_words: usize,
    pub deduplicate: bool,
    pub incremental: bool,
    pub feedback: Feedback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feedback {
    /// Each gap has a section, a problem and a query.
    Actionable,
    /// Each gap is a remark on the report as a whole.
    Descriptive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// For each rule that sets none of its own.
    pub penalty: f64,
    pub sections: Rule,
    pub facts: Rule,
    pub citations: Rule,
    pub figures: Rule,
    pub language: Rule,
    pub cutoff: Rule,
}

impl Rules {
    pub fn all(&self) -> [(RuleName, &Rule); 6] {
        [
            (RuleName::Sections, &self.sections),
            (RuleName::Facts, &self.facts),
            (RuleName::Citations, &self.citations),
            (RuleName::Figures, &self.figures),
            (RuleName::Language, &self.language),
            (RuleName::Cutoff, &self.cutoff),
        ]
    }
}

#[derive(Clone, Copy, Debug)]
pub enum RuleName {
    Sections,
    Facts,
    Citations,
    Figures,
    Language,
    Cutoff,
}

impl RuleName {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sections => "sections",
            Self::Facts => "facts",
            Self::Citations => "citations",
            Self::Figures => "figures",
            Self::Language => "language",
            Self::Cutoff => "cutoff",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub enabled: bool,
    pub blocking: bool,
    pub penalty: Option<f64>,
}

/// Jinja templates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prompts {
    pub plan: String,
    pub read: String,
    pub write: String,
    pub judge: String,
    /// Sent after a reply that could not be used.
    pub retry: String,
}
