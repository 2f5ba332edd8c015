//! All that the report loop carries from one step to the next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::document::Document;
use super::duplicates::{Embedding, canonical};
use crate::loops::view;
use crate::run::{Evaluation, Fate, Find, Gap, Query, QueryResult};
use crate::services::Excerpt;
use crate::text::digest;

/// The held docs, by citation number.
pub type Docs = BTreeMap<u32, HeldDoc>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// The report in Markdown. The text of each section lives here and nowhere else.
    pub report: Option<String>,
    pub evaluation: Option<Evaluation>,
    pub gaps: Vec<Gap>,
    /// This round's queries.
    pub queries: Vec<Query>,
    /// What became of each source in this round.
    pub finds: Vec<Find>,
    pub docs: Docs,
    /// Sources from `search`, waiting for `read`. While no doc is held, the unread ones stay.
    pub found: Vec<Candidate>,
    /// Complaints from `rules` and `judge`, waiting for `gaps`.
    pub criticisms: Vec<Criticism>,
    /// Every query that has had an answer.
    pub used_queries: Vec<UsedQuery>,
    /// Every source that has been paid for, by canonical address.
    pub sources: BTreeMap<String, Seen>,
    /// The last revision of each section, by title.
    pub revisions: BTreeMap<String, Revision>,
    pub last_doc: u32,
    pub last_gap: u32,
}

impl State {
    /// Whether this round sent queries, and all of them failed.
    pub fn searches_failed(&self) -> bool {
        let sent = || self.queries.iter().filter(|query| query.is_sent());
        sent().count() > 0 && sent().all(has_failed)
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

    /// How many points the held docs have for `section`.
    pub fn points_for(&self, section: &str) -> usize {
        let points = self.docs.values().flat_map(|doc| &doc.points);
        points.filter(|point| point.section == section).count()
    }

    /// Records that `excerpt` has been paid for, and returns the record of its source.
    pub fn note_read(&mut self, excerpt: &Excerpt) -> &mut Seen {
        let seen = self.sources.entry(canonical(&excerpt.url)).or_default();
        let numbers = excerpt.passages.iter().map(|passage| passage.number);
        seen.passages.extend(numbers);
        seen.digest.get_or_insert_with(|| digest(&excerpt.text()));
        seen
    }

    /// The report, cut into the sections of `outline`.
    pub fn document<'a>(&self, outline: &'a [String]) -> Document<'a> {
        Document::parse(self.report.as_deref().unwrap_or_default(), outline)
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

impl Candidate {
    pub fn to_find(&self, fate: Fate) -> Find {
        view::find(&self.excerpt.url, &self.excerpt.title, &self.queries, fate)
    }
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
    pub embedding: Option<Embedding>,
}

impl HeldDoc {
    /// A doc with no notes yet.
    pub fn new(excerpt: Excerpt) -> Self {
        Self {
            excerpt,
            caveat: None,
            relevance: 0,
            conclusion: String::new(),
            points: Vec::new(),
            sections: Vec::new(),
            embedding: None,
        }
    }

    pub fn serves(&self, section: &str) -> bool {
        self.sections.iter().any(|title| title == section)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub text: String,
    pub section: String,
    /// Whether its section was written with it in view and cites its doc, so prompts omit it.
    #[serde(default)]
    pub used: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    /// The doc's number, kept after eviction so that a source that comes back gets the same.
    pub doc: Option<u32>,
    /// The numbers of the passages that have been read.
    pub passages: BTreeSet<u32>,
    /// A digest of the passages first read, to know a copy of a source that is no longer held.
    pub digest: Option<String>,
    /// The source that it was found to repeat.
    pub copy_of: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Revision {
    pub cut_off: bool,
    /// What the revision changed; absent for a first draft.
    pub change: Option<DraftChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DraftChange {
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
    /// The number of the open gap that the judge says it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<u32>,
}
