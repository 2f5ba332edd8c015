//! The `[report]` table, and the rules that the report loop has built in.

use serde::{Deserialize, Serialize};

use crate::text::Language;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// `en` or `zh`, and by default the goal's. It picks the default prompts, sections and rubric.
    pub language: Language,
    /// The report's titles. For a Chinese goal, the default is 市场概况, 主要玩家, 技术趋势,
    /// 风险与挑战.
    pub sections: Vec<String>,
    /// Cited data points that a section needs.
    pub facts_per_section: usize,
    /// The length of each doc's summary. A Chinese character counts as a word.
    pub summary_words: usize,
    /// The most docs that are kept. Beyond it, the least relevant uncited docs are evicted.
    pub max_docs: usize,
    /// The most queries that one round sends.
    pub queries_per_round: usize,
    /// How much of a source is read for each query that finds it.
    pub passage_words: usize,
    /// If off, every hit is read and becomes a doc of its own.
    pub deduplicate: bool,
    /// If off, every section is rewritten in every round, from all its notes.
    pub incremental: bool,
    /// With `descriptive`, a gap is only a remark, with no section and no query.
    pub feedback: Feedback,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Feedback {
    /// Each gap has a section, a problem and a query.
    #[default]
    Actionable,
    /// Each gap is a remark on the report as a whole.
    Descriptive,
}

#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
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
        self.into()
    }
}
