//! The `[report]` table, and the rules that the report loop has built in.

use serde::{Deserialize, Serialize};

use crate::text::Language;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feedback {
    /// Each gap has a section, a problem and a query.
    #[default]
    Actionable,
    /// Each gap is a remark on the report as a whole.
    Descriptive,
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
    pub const ALL: [Self; 6] = [
        Self::Sections,
        Self::Facts,
        Self::Citations,
        Self::Figures,
        Self::Language,
        Self::Cutoff,
    ];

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
