//! What the parts of a round are called in one kind of loop.

/// All that screens and analyses know of a loop's kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Genre {
    pub queries: &'static str,
    pub docs: &'static str,
    pub report: &'static str,
    /// The file in a run's folder that holds its result.
    pub result_file: &'static str,
    /// Whether the report is a diff, and not Markdown.
    pub is_diff: bool,
    /// What to change when the loop makes no headway. Absent for research, where the chain from a
    /// gap to a query, a doc and a citation tells more.
    pub levers: Option<&'static str>,
}

impl Genre {
    pub const RESEARCH: Self = Self {
        queries: "Queries",
        docs: "Docs",
        report: "Report",
        result_file: "report.md",
        is_diff: false,
        levers: None,
    };

    pub fn is_research(&self) -> bool {
        self.levers.is_none()
    }
}

impl Default for Genre {
    fn default() -> Self {
        Self::RESEARCH
    }
}
