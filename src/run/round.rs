//! One pass of a loop: queries, docs, the report, its evaluation and the gaps.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Decision, Evaluation, Gap, Outcome, State, Step, StepKind, Usage};
use crate::text::format::plural;
use crate::text::{citations, references};

/// The field of [`Round::other_state`] which says that the review behind a logged score gives none.
pub const UNSCORED_REVIEW: &str = "unscored_review";

#[derive(Clone, Debug, Default)]
pub struct Round {
    pub number: u32,
    pub queries: Vec<Query>,
    /// What became of each source that this round found or let go.
    pub finds: Vec<Find>,
    /// The docs that are held after the round.
    pub docs: Vec<Doc>,
    pub report: Option<String>,
    pub coverage: Vec<Coverage>,
    pub evaluation: Option<Evaluation>,
    /// Absent until the round has worked them out.
    pub gaps: Option<Vec<Gap>>,
    pub steps: Vec<Step>,
    /// The names of a built-in loop's steps: those taken, then those to come.
    pub step_names: Vec<String>,
    pub usage: Option<Usage>,
    pub is_finished: bool,
    /// What an external loop did with the round's work, where it says.
    pub mark: Option<Mark>,
    /// The file that it was read from, where that is not a recording.
    pub file: Option<PathBuf>,
    /// Absent while the round is unfinished, and in an external run.
    pub decision: Option<Decision>,
    /// The settings in force at the end of the round.
    pub settings: Arc<Value>,
    /// The fields of its state that nothing above stands for.
    pub other_state: Value,
}

/// What became of an attempt in a loop that keeps only its improvements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Mark {
    Kept,
    Discarded,
    Crashed,
}

impl Mark {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Round {
    pub fn score(&self) -> Option<f64> {
        self.evaluation.as_ref()?.score()
    }

    /// The round as a policy sees it.
    pub fn outcome(&self) -> Outcome {
        let scored = Outcome {
            score: self.score(),
            blocked: self.evaluation.as_ref().is_some_and(Evaluation::is_blocked),
            is_discarded: self.mark.is_some_and(|mark| mark != Mark::Kept),
            ..Outcome::default()
        };
        self.decision
            .as_ref()
            .map_or(scored, |decision| decision.outcome)
    }

    /// Whether its calls are on record, so that a step with none is known to have cost nothing.
    pub fn has_calls(&self) -> bool {
        (self.steps.iter()).any(|step| step.state.is_none() || !step.calls.is_empty())
    }

    pub fn is_in_one_piece(&self) -> bool {
        let is_whole_round = |step: &Step| step.kind == StepKind::WholeRound;
        !self.steps.is_empty() && self.steps.iter().all(is_whole_round)
    }

    /// The state after the last step, where steps keep their states.
    pub fn state(&self) -> Option<&State> {
        self.steps.last()?.state.as_ref()
    }

    /// The report with each citation as a numbered mark, however it was written.
    pub fn numbered_report(&self) -> Option<String> {
        Some(self.with_numbers(self.report.as_ref()?))
    }

    /// The numbered report without its reference list; empty where there is no report.
    pub fn body(&self) -> String {
        let report = self.report.as_deref().unwrap_or_default();
        self.with_numbers(&references::body(report))
    }

    pub fn cited(&self) -> Vec<u32> {
        citations::cited(&self.body())
    }

    /// Three counts in words: `40 of 53 docs cited; 13 never cited; 0 citations to nothing`.
    pub fn citation_counts(&self) -> [String; 3] {
        let cited = self.cited();
        let known = cited.iter().filter(|id| self.doc(**id).is_some()).count();
        [
            format!("{known} of {} cited", plural(self.docs.len(), "doc")),
            format!("{} never cited", self.docs.len() - known),
            format!("{} to nothing", plural(cited.len() - known, "citation")),
        ]
    }

    fn with_numbers(&self, text: &str) -> String {
        references::with_numbers(text, |key| {
            let is_meant = |doc: &&Doc| doc.url == key || doc.label.as_deref() == Some(key);
            self.docs.iter().find(is_meant).map(|doc| doc.id)
        })
    }

    pub fn doc(&self, id: u32) -> Option<&Doc> {
        self.docs.iter().find(|doc| doc.id == id)
    }

    /// The queries that went out, without those dropped as repeats.
    pub fn sent_queries(&self) -> impl Iterator<Item = &Query> {
        self.queries.iter().filter(|query| query.is_sent())
    }

    /// The sources that the query at `index` came up with.
    pub fn finds_of(&self, index: usize) -> impl Iterator<Item = &Find> {
        (self.finds.iter()).filter(move |find| find.queries.contains(&index))
    }

    /// The docs gained and lost, such as `+6 -1`; empty where the held docs are the same.
    pub fn doc_changes(&self) -> String {
        let sign = |find: &Find| match find.fate {
            Fate::Added { .. } => Some('+'),
            Fate::Evicted { .. } | Fate::Dropped { .. } | Fate::Trimmed { .. } => Some('-'),
            Fate::Passed { .. } => Some('✓'),
            Fate::Unmet { .. } => Some('✗'),
            _ => None,
        };
        let counts = self.finds.iter().filter_map(sign).counts();
        let change = |sign| Some(format!("{sign}{}", counts.get(&sign)?));
        "+-✓✗".chars().filter_map(change).join(" ")
    }

    /// The gaps of `previous` that this round no longer has.
    pub fn dropped_gaps<'a>(&self, previous: &'a Round) -> Vec<&'a Gap> {
        // Without a verdict, the judge's gaps are unknown rather than closed.
        let scores_nothing = self.evaluation.is_none() && self.decision.is_none();
        let is_known = self.score().is_some() || scores_nothing;
        let Some(open) = self.gaps.as_ref().filter(|_| is_known) else {
            return Vec::new();
        };
        let is_closed = |gap: &&Gap| open.iter().all(|open| open.id != gap.id);
        previous.gaps.iter().flatten().filter(is_closed).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub text: String,
    pub section: Option<String>,
    /// The gap that it is meant to close.
    pub gap: Option<u32>,
    pub result: QueryResult,
}

impl Query {
    pub fn is_sent(&self) -> bool {
        !matches!(self.result, QueryResult::Repeats { .. })
    }

    /// Whether the query needs no other try, as one that failed does.
    pub fn was_answered(&self) -> bool {
        self.is_sent() && !matches!(self.result, QueryResult::Failed { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum QueryResult {
    /// Yet to be sent.
    Planned,
    /// The run's source does not say what the query found.
    Unknown,
    /// Not sent, since it rewords a query of that round.
    Repeats { round: u32 },
    /// The search was answered, perhaps with no hits.
    Found { hits: usize },
    /// It was an action and no search, and ended as `note` says.
    Acted { is_ok: bool, note: String },
    /// The search was not answered.
    Failed { error: String },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Doc {
    /// Its citation number, which never changes.
    pub id: u32,
    /// What a report may cite it by instead, such as `src-a1`.
    pub label: Option<String>,
    pub url: String,
    pub title: String,
    /// The source's own words: the passages that were read.
    pub text: Arc<str>,
    pub summary: String,
    /// The relevance to the goal, from 0 to 100.
    pub relevance: Option<u8>,
    pub sections: Vec<String>,
    /// How much of the source `text` is, from 0 to 1.
    pub share_read: Option<f64>,
    /// Why only a search snippet could be read.
    pub caveat: Option<String>,
}

/// A source that a round came across, and its fate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Find {
    pub url: String,
    pub title: String,
    /// The queries that found it, as indexes into those of the round.
    pub queries: Vec<usize>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "is", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fate {
    /// The source became a new doc.
    Added { doc: u32 },
    /// Further passages of a held doc were read.
    Extended { doc: u32 },
    /// A held doc, found again with nothing new in it.
    Known { doc: u32 },
    /// The text of another source. `doc` is that one's number, if it has one.
    Duplicate { of: String, doc: Option<u32> },
    /// Read, and found to be of no use.
    Irrelevant,
    /// Not read, since the round's research tokens were spent.
    #[strum(serialize = "left unread")]
    Left,
    /// The source could not be read.
    Failed { error: String },
    /// A held doc that was let go, to stay within `report.max_docs`.
    Evicted { doc: u32 },
    /// No longer in the state, for a reason that is not on record.
    Dropped { doc: u32 },
    /// Still on record, but left out of the prompt to keep that short.
    Trimmed { doc: u32 },
    /// An item that has met the standard.
    Passed { doc: u32 },
    /// An item that has missed the standard, for these causes.
    Unmet { doc: u32, causes: String },
}

impl Fate {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// The number of the doc that holds this very source.
    pub fn doc(&self) -> Option<u32> {
        match *self {
            Self::Added { doc }
            | Self::Extended { doc }
            | Self::Known { doc }
            | Self::Evicted { doc }
            | Self::Dropped { doc }
            | Self::Trimmed { doc }
            | Self::Passed { doc }
            | Self::Unmet { doc, .. } => Some(doc),
            _ => None,
        }
    }

    /// Whether the round learnt something from the source.
    pub fn is_new(&self) -> bool {
        matches!(self, Self::Added { .. } | Self::Extended { .. })
    }
}

/// How well the evidence and the report cover one section.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    pub section: String,
    /// Held docs that serve it.
    pub docs: usize,
    /// Cited data points in the report, and how many the rule asks for.
    pub facts: usize,
    pub facts_needed: usize,
}
