//! A full-text index of passages, which ranks them for a folder and for a single page alike.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter::zip;
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;
use rusqlite::types::{FromSql, Null};
use rusqlite::{Connection, Error, Params, Row, Transaction, TransactionBehavior};
use serde::{Deserialize, Serialize};

use super::documents::{Passage, SourceText};
use crate::text::{self, Terms, count_words};

/// The version of the index. Raise it whenever the same file would be indexed differently.
pub const VERSION: u32 = 4;

/// A passage's row id is its file's id, followed by this many bits for its number.
const NUMBER_BITS: u32 = 24;
/// A source or passage that scores less than this share of the best one is noise.
const MIN_SHARE: f64 = 0.3;
/// How long to wait for another process that is building the same index.
const BUSY_TIMEOUT: Duration = Duration::from_secs(120);

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY,
        path TEXT UNIQUE, stamp TEXT, title TEXT, length INT, skipped TEXT);
    CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, heading TEXT, text TEXT);
    CREATE VIRTUAL TABLE IF NOT EXISTS terms
        USING fts5(heading, text, content='', contentless_delete=1, tokenize='ascii');";

/// What to look for.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Wanted {
    pub query: String,
    pub goal: String,
    /// How much of each source to return.
    pub words: usize,
    /// The numbers of the passages already read, by address: wanted only if no other will do.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub read: BTreeMap<String, BTreeSet<u32>>,
}

#[cfg(test)]
impl Wanted {
    pub(super) fn example(query: &str, goal: &str) -> Self {
        Self {
            query: query.into(),
            goal: goal.into(),
            words: 100,
            read: BTreeMap::new(),
        }
    }
}

/// The passages of one source that answer a query, in the source's order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub url: String,
    pub title: String,
    pub passages: Vec<Passage>,
    /// The length of the whole source, in characters.
    pub length: usize,
}

impl Excerpt {
    fn empty(url: String, title: String, length: usize) -> Self {
        Self {
            url,
            title,
            passages: Vec::new(),
            length,
        }
    }

    pub fn text(&self) -> String {
        self.passages.iter().map(|passage| &passage.text).join("\n")
    }

    /// All that a reader is shown of it but its title, a line for each heading or paragraph.
    pub fn text_with_headings(&self) -> String {
        let mut lines = Vec::new();
        for section in self.passages.chunk_by(|a, b| a.heading == b.heading) {
            let heading = &*section[0].heading;
            lines.extend((!heading.is_empty() && heading != self.title).then_some(heading));
            lines.extend(section.iter().map(|passage| passage.text.as_str()));
        }
        lines.join("\n")
    }

    /// Takes in further passages of the same source.
    pub fn absorb(&mut self, passages: Vec<Passage>) {
        for passage in passages {
            if !self.passages.contains(&passage) {
                self.passages.push(passage);
            }
        }
        self.passages.sort_by_key(|passage| passage.number);
    }
}

/// A file that is ready to be indexed. Making one is the slow part, and needs no index.
pub struct PreparedFile {
    path: String,
    stamp: String,
    /// The text, or why the file is skipped.
    source: Result<SourceText>,
    /// The terms of each passage's headings, and of its text.
    terms: Vec<[String; 2]>,
}

impl PreparedFile {
    pub fn new(path: &str, stamp: &str, source: Result<SourceText>) -> Self {
        let mut terms = Vec::new();
        if let Ok(SourceText { title, passages }) = &source {
            for Passage { heading, text, .. } in passages {
                let headings = [title, heading].into_iter().dedup().join(" ");
                terms.push([&headings, text].map(|text| text::terms(text).join(" ")));
            }
        }
        Self {
            path: path.to_owned(),
            stamp: stamp.to_owned(),
            source,
            terms,
        }
    }
}

pub struct Index(Connection);

impl Index {
    pub fn new(database: Connection) -> Result<Self> {
        database.busy_timeout(BUSY_TIMEOUT)?;
        database.execute_batch(SCHEMA)?;
        Ok(Self(database))
    }

    pub fn in_memory() -> Result<Self> {
        Self::new(Connection::open_in_memory()?)
    }

    /// The passages of one source that answer any of `wanted`; its opening where none does.
    pub fn excerpt_of(url: &str, source: SourceText, wanted: &[Wanted]) -> Result<Excerpt> {
        let opening = source.passages.first().context("it holds no text")?.clone();
        let mut excerpt = Excerpt::empty(url.to_owned(), source.title.clone(), source.length());
        let index = Self::in_memory()?;
        index.update(&[], &[PreparedFile::new(url, "", Ok(source))])?;
        for wanted in wanted {
            for found in index.search(wanted, 1)? {
                excerpt.absorb(found.passages);
            }
        }
        if excerpt.passages.is_empty() {
            excerpt.passages.push(opening);
        }
        Ok(excerpt)
    }

    /// What each indexed file looked like when it was read, by path.
    pub fn stamps(&self) -> Result<HashMap<String, String>> {
        self.pairs("SELECT path, stamp FROM files", [])
    }

    /// The files that could not be read, and why.
    pub fn skipped(&self) -> Result<BTreeMap<String, String>> {
        let sql = "SELECT path, skipped FROM files WHERE skipped IS NOT NULL";
        self.pairs(sql, [])
    }

    /// The rows of a query with two columns.
    fn pairs<A: FromSql, B: FromSql, T>(&self, sql: &str, parameters: impl Params) -> Result<T>
    where
        T: FromIterator<(A, B)>,
    {
        let mut statement = self.0.prepare_cached(sql)?;
        let rows = statement.query_map(parameters, |row| row.try_into())?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The one row of a query by id, as a tuple.
    fn row<T: for<'a> TryFrom<&'a Row<'a>, Error = Error>>(&self, sql: &str, id: i64) -> Result<T> {
        let mut statement = self.0.prepare_cached(sql)?;
        Ok(statement.query_row([id], |row| row.try_into())?)
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(parameters)?;
        Ok(())
    }

    /// Forgets the `removed` paths, and adds or replaces `files`.
    pub fn update(&self, removed: &[String], files: &[PreparedFile]) -> Result<()> {
        let transaction = Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate)?;
        for path in removed.iter().chain(files.iter().map(|file| &file.path)) {
            self.remove(path)?;
        }
        files.iter().try_for_each(|file| self.insert(file))?;
        Ok(transaction.commit()?)
    }

    fn remove(&self, path: &str) -> Result<()> {
        let sql = "DELETE FROM files WHERE path = ? RETURNING id";
        let mut delete = self.0.prepare_cached(sql)?;
        for file in delete.query_map([path], |row| row.get(0))? {
            let rows = rows_of(file?);
            self.execute("DELETE FROM passages WHERE id BETWEEN ? AND ?", rows)?;
            self.execute("DELETE FROM terms WHERE rowid BETWEEN ? AND ?", rows)?;
        }
        Ok(())
    }

    fn insert(&self, file: &PreparedFile) -> Result<()> {
        let (path, stamp) = (&file.path, &file.stamp);
        let sql = "INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)";
        let source = match &file.source {
            Ok(source) => source,
            Err(error) => return self.execute(sql, (path, stamp, "", 0, error.to_string())),
        };
        let length = source.length() as i64;
        self.execute(sql, (path, stamp, &source.title, length, Null))?;
        let [first_row, _] = rows_of(self.0.last_insert_rowid());
        for (passage, [heading_terms, text_terms]) in source.passages.iter().zip(&file.terms) {
            let row = first_row | i64::from(passage.number);
            let sql = "INSERT INTO passages VALUES (?, ?, ?)";
            self.execute(sql, (row, &passage.heading, &passage.text))?;
            let sql = "INSERT INTO terms (rowid, heading, text) VALUES (?, ?, ?)";
            self.execute(sql, (row, heading_terms, text_terms))?;
        }
        Ok(())
    }

    /// The best sources, best first.
    pub fn search(&self, wanted: &Wanted, limit: usize) -> Result<Vec<Excerpt>> {
        let mut scores = Vec::from_iter(self.scores(wanted)?);
        let mut files = Vec::new();
        for rows in scores.chunk_by_mut(|(a, _), (b, _)| a >> NUMBER_BITS == b >> NUMBER_BITS) {
            rows.sort_by(|a, b| b.1.total_cmp(&a.1));
            let weighted = zip(&*rows, [1.0, 0.3, 0.1]).map(|((_, score), weight)| score * weight);
            files.push((&*rows, weighted.sum::<f64>()));
        }
        files.sort_by(|a, b| b.1.total_cmp(&a.1));
        let kept = without_noise(&files).iter().take(limit);
        kept.map(|(rows, _)| self.excerpt(rows, wanted)).collect()
    }

    /// Scores each passage by its row id. To score well it needs both what is particular to the
    /// query and the goal's subject.
    fn scores(&self, wanted: &Wanted) -> Result<BTreeMap<i64, f64>> {
        let goal = Terms::of(&wanted.goal);
        let focus = self.matches(&Terms::of(&wanted.query).without(&goal))?;
        let subject = self.matches(&goal)?;
        let score = |row: &i64| {
            let [focus, subject] = [&focus, &subject].map(|scores| scores.get(row).unwrap_or(&0.0));
            // A source says what matters most first.
            let lead = 1.0 + 0.6 / (1.0 + f64::from(number_of(*row)) / 3.0);
            (*row, (0.1 + focus) * (0.2 + subject) * lead)
        };
        Ok(focus.keys().chain(subject.keys()).map(score).collect())
    }

    /// The BM25 score of each passage that has any of `terms`, as a share of the highest.
    fn matches(&self, terms: &Terms) -> Result<HashMap<i64, f64>> {
        if terms.is_empty() {
            return Ok(HashMap::new());
        }
        // Terms are letters and digits alone, so quotes keep them from being read as operators.
        let forms = terms.iter().flat_map(Terms::forms_of);
        let any = forms.map(|term| format!("\"{term}\"")).join(" OR ");
        let sql = "SELECT rowid, -bm25(terms, 2.0) FROM terms WHERE terms MATCH ?";
        let mut scores: HashMap<i64, f64> = self.pairs(sql, [any])?;
        let best = scores.values().copied().fold(f64::MIN_POSITIVE, f64::max);
        scores.values_mut().for_each(|score| *score /= best);
        Ok(scores)
    }

    /// Reads the best passages of one file. `ranked` holds its rows that match, best first.
    fn excerpt(&self, ranked: &[(i64, f64)], wanted: &Wanted) -> Result<Excerpt> {
        let sql = "SELECT path, title, length FROM files WHERE id = ?";
        let (url, title, length): (_, _, i64) = self.row(sql, ranked[0].0 >> NUMBER_BITS)?;
        let mut excerpt = Excerpt::empty(url, title, length as usize);
        let numbers_read = wanted.read.get(&excerpt.url);
        let was_read = |row: &i64| numbers_read.is_some_and(|read| read.contains(&number_of(*row)));
        let good = without_noise(ranked).iter().map(|(row, _)| *row);
        let (read, unread): (Vec<_>, Vec<_>) = good.partition(was_read);
        let mut taken = 0;
        for row in if unread.is_empty() { read } else { unread } {
            let sql = "SELECT heading, text FROM passages WHERE id = ?";
            let (heading, text): (_, String) = self.row(sql, row)?;
            taken += count_words(&text);
            if taken > wanted.words && !excerpt.passages.is_empty() {
                break;
            }
            excerpt.absorb(vec![Passage::new(number_of(row), heading, text)]);
        }
        Ok(excerpt)
    }
}

/// The start of `ranked`, which is best first, down to [`MIN_SHARE`] of the best score.
fn without_noise<T>(ranked: &[(T, f64)]) -> &[(T, f64)] {
    &ranked[..ranked.partition_point(|(_, score)| *score >= ranked[0].1 * MIN_SHARE)]
}

fn number_of(row: i64) -> u32 {
    (row % (1 << NUMBER_BITS)) as u32
}

/// The first and last row id that a passage of `file` can have.
fn rows_of(file: i64) -> [i64; 2] {
    [file << NUMBER_BITS, ((file + 1) << NUMBER_BITS) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(text: &str, query: &str) -> Excerpt {
        let source = SourceText::read(text.as_bytes(), "a.txt", None).unwrap();
        let wanted = Wanted::example(query, "Tidal power");
        Index::excerpt_of("a.txt", source, &[wanted]).unwrap()
    }

    #[test]
    fn passages_are_chosen_by_relevance_not_from_the_top() {
        let check = |filler, fact, query| {
            let excerpt = excerpt(&(format!("{filler}\n\n").repeat(1000) + fact), query);
            assert_eq!(excerpt.passages.len(), 1);
            assert!(excerpt.passages[0].text.ends_with(fact));
        };
        let filler = "Gulls nest along the shore.";
        check(filler, "The barrage cost $94 million.", "barrage costs");
        check("海鸥在岸边筑巢。", "拦海大坝造价九千万元。", "大坝造价");
    }

    #[test]
    fn a_query_is_never_read_as_an_expression() {
        let excerpt = excerpt("The barrage is long.", "barrage\" OR NEAR( text: * ^ NOT");
        assert_eq!(excerpt.passages[0].text, "The barrage is long.");
    }
}
