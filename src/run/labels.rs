//! What the parts of a round are called in one kind of loop.

/// All that screens and analyses know of a loop's kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Labels {
    pub queries: &'static str,
    pub docs: &'static str,
    pub report: &'static str,
    /// The file in a run's folder that holds its result.
    pub result_file: &'static str,
    /// Whether the report is a diff, and not Markdown.
    pub is_diff: bool,
    /// Whether a gap leads to a query, a doc and a citation.
    pub is_research: bool,
    /// What to change when a loop that does no research makes no headway.
    pub advice: Option<&'static str>,
}

impl Default for Labels {
    fn default() -> Self {
        Self {
            queries: "Queries",
            docs: "Docs",
            report: "Report",
            result_file: "report.md",
            is_diff: false,
            is_research: true,
            advice: None,
        }
    }
}
