//! All that the report loop carries from one step to the next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::run::{Evaluation, Find, Gap, Query, QueryResult};
use crate::services::Excerpt;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// Markdown. The text of each section lives here and nowhere else.
    pub report: Option<String>,
    pub evaluation: Option<Evaluation>,
    pub gaps: Vec<Gap>,
    /// Of this round.
    pub queries: Vec<Query>,
    /// Of this round.
    pub finds: Vec<Find>,
    /// By citation number.
    pub docs: BTreeMap<u32, HeldDoc>,
    /// From `search`, waiting for `read`. While no doc is held, what it could not read stays.
    pub found: Vec<Candidate>,
    /// From `rules` and `judge`, waiting for `gaps`.
    pub criticisms: Vec<Criticism>,
    /// Every query that has had an answer.
    pub used_queries: Vec<UsedQuery>,
    /// Every source that has been paid for, by canonical address.
    pub sources: BTreeMap<String, Seen>,
    /// By section.
    pub revisions: BTreeMap<String, Revision>,
    pub last_doc: u32,
    pub last_gap: u32,
}

impl State {
    /// Whether this round sent queries, and all of them failed.
    pub fn searches_failed(&self) -> bool {
        let mut sent = self
            .queries
            .iter()
            .filter(|query| query.is_sent())
            .peekable();
        sent.peek().is_some() && sent.all(has_failed)
    }

    /// Whether there is truly nothing to write from, rather than a failure to get at it.
    pub fn has_no_evidence(&self) -> bool {
        // Sources that were found and were of no use may have crowded out better ones.
        let may_find_more = !self.sources.is_empty()
            && self.used_queries.iter().all(|used| used.round == 1)
            && self.queries.iter().any(Query::is_sent);
        self.docs.is_empty()
            && self.found.is_empty()
            && !self.queries.iter().any(has_failed)
            && !may_find_more
    }

    /// The notes that serve `section`, with the number of their doc.
    pub fn points_for<'a>(&'a self, section: &'a str) -> impl Iterator<Item = (u32, &'a Point)> {
        let points = self
            .docs
            .iter()
            .flat_map(|(id, doc)| doc.points.iter().map(|point| (*id, point)));
        points.filter(move |(_, point)| point.section == section)
    }
}

fn has_failed(query: &Query) -> bool {
    matches!(query.result, QueryResult::Failed { .. })
}

#[derive(Debug, Serialize, Deserialize)]
pub struct UsedQuery {
    pub text: String,
    pub round: u32,
}

/// A source that a search came up with.
#[derive(Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub excerpt: Excerpt,
    /// Indexes into the round's queries.
    pub queries: Vec<usize>,
    /// Why only the search snippet could be had.
    pub caveat: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HeldDoc {
    /// The source's own words: every passage of it that has been read.
    pub excerpt: Excerpt,
    pub caveat: Option<String>,
    pub relevance: u8,
    pub conclusion: String,
    pub points: Vec<Point>,
    /// The sections that it has ever had points for.
    pub sections: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub embedding: Option<super::duplicates::Embedding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub text: String,
    pub section: String,
    /// Its section has been written with it in view and cites its doc, so prompts omit it.
    #[serde(default)]
    pub used: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    /// Kept after eviction, so that the source gets the same number if it comes back.
    pub doc: Option<u32>,
    /// The numbers of the passages that have been read.
    pub passages: BTreeSet<u32>,
    /// Of the passages first read, to know a copy of a source that is no longer held.
    pub digest: Option<String>,
    /// The source that it was found to repeat.
    pub copy_of: Option<String>,
}

impl Seen {
    pub fn note(&mut self, excerpt: &Excerpt) {
        self.passages
            .extend(excerpt.passages.iter().map(|passage| passage.number));
        self.digest
            .get_or_insert_with(|| crate::text::digest(&excerpt.text()));
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Revision {
    pub cut_off: bool,
    /// Absent for a first draft.
    pub change: Option<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub added: usize,
    pub removed: Vec<String>,
}

/// A gap that has no number yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criticism {
    pub section: Option<String>,
    pub problem: String,
    pub query: Option<String>,
    pub rule: Option<String>,
}
