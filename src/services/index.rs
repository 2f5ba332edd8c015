//! A full-text index of passages, which ranks them for a folder and for a single page alike.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, Transaction, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use super::documents::{Passage, Source};
use crate::text::{self, Terms, count_words};

/// Raise it whenever the same file would be indexed differently.
pub const VERSION: u32 = 4;

/// A passage's row id is its file's id, followed by this many bits for its number.
const NUMBER_BITS: u32 = 24;
/// A source or passage that scores less than this share of the best one is noise.
const MIN_SHARE: f64 = 0.3;
/// Another process may be building the same index.
const BUSY_TIMEOUT: Duration = Duration::from_secs(120);

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS files
        (id INTEGER PRIMARY KEY, path TEXT UNIQUE, stamp TEXT, title TEXT, length INT, skipped \
                      TEXT);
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
    /// By address, the numbers of the passages that are wanted only if no other will do.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub read: BTreeMap<String, BTreeSet<u32>>,
}

/// The passages of one source that answer a query, in the source's order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub url: String,
    pub title: String,
    pub passages: Vec<Passage>,
    /// Of the whole source, in characters.
    pub length: usize,
}

impl Excerpt {
    pub fn text(&self) -> String {
        let texts: Vec<&str> = self
            .passages
            .iter()
            .map(|passage| passage.text.as_str())
            .collect();
        texts.join("\n")
    }

    /// All that a reader is shown of it but its title, a line for each heading or paragraph.
    pub fn text_with_headings(&self) -> String {
        let mut lines = Vec::new();
        for section in self.passages.chunk_by(|a, b| a.heading == b.heading) {
            lines.extend(
                Some(&*section[0].heading).filter(|heading| !["", &self.title].contains(heading)),
            );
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
pub struct Entry {
    path: String,
    stamp: String,
    /// With the terms of each passage's headings and text; or why the file is skipped.
    source: Result<(Source, Vec<[String; 2]>)>,
}

impl Entry {
    pub fn new(path: String, stamp: String, source: Result<Source>) -> Self {
        let with_terms = |source: Source| {
            let terms = source.passages.iter().map(|passage| {
                let headings = if passage.heading == source.title {
                    source.title.clone()
                } else {
                    format!("{} {}", source.title, passage.heading)
                };
                [&headings, &passage.text].map(|text| text::terms(text).join(" "))
            });
            let terms = terms.collect();
            (source, terms)
        };
        Self {
            path,
            stamp,
            source: source.map(with_terms),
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
    pub fn excerpt_of(url: &str, source: Source, wanted: &[Wanted]) -> Result<Excerpt> {
        let opening = source
            .passages
            .first()
            .cloned()
            .context("it holds no text")?;
        let (title, length) = (source.title.clone(), source.length());
        let mut excerpt = Excerpt {
            url: url.to_owned(),
            title,
            passages: Vec::new(),
            length,
        };
        let index = Self::in_memory()?;
        index.update(
            &[],
            vec![Entry::new(url.to_owned(), String::new(), Ok(source))],
        )?;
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
        self.pairs("SELECT path, stamp FROM files")
    }

    /// The files that could not be read, and why.
    pub fn skipped(&self) -> Result<BTreeMap<String, String>> {
        self.pairs("SELECT path, skipped FROM files WHERE skipped IS NOT NULL")
    }

    fn pairs<T: FromIterator<(String, String)>>(&self, sql: &str) -> Result<T> {
        let mut statement = self.0.prepare(sql)?;
        let rows = statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Forgets the `removed` paths, and adds or replaces `entries`.
    pub fn update(&self, removed: &[String], entries: Vec<Entry>) -> Result<()> {
        let transaction = Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate)?;
        for path in removed
            .iter()
            .chain(entries.iter().map(|entry| &entry.path))
        {
            self.remove(path)?;
        }
        for entry in entries {
            self.insert(entry)?;
        }
        Ok(transaction.commit()?)
    }

    fn remove(&self, path: &str) -> Result<()> {
        let mut delete = self
            .0
            .prepare_cached("DELETE FROM files WHERE path = ? RETURNING id")?;
        for file in delete.query_map([path], |row| row.get::<_, i64>(0))? {
            let rows = rows_of(file?);
            self.0
                .execute("DELETE FROM passages WHERE id BETWEEN ? AND ?", rows)?;
            self.0
                .execute("DELETE FROM terms WHERE rowid BETWEEN ? AND ?", rows)?;
        }
        Ok(())
    }

    fn insert(
        &self,
        Entry {
            path,
            stamp,
            source,
        }: Entry,
    ) -> Result<()> {
        let mut file = self
            .0
            .prepare_cached("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)")?;
        let (source, terms) = match source {
            Ok(read) => read,
            Err(error) => {
                file.insert(params![path, stamp, "", 0, error.to_string()])?;
                return Ok(());
            }
        };
        let id = file.insert(params![
            path,
            stamp,
            source.title,
            source.length() as i64,
            None::<&str>
        ])?;
        let mut add_passage = self
            .0
            .prepare_cached("INSERT INTO passages VALUES (?, ?, ?)")?;
        let mut add_terms = self
            .0
            .prepare_cached("INSERT INTO terms (rowid, heading, text) VALUES (?, ?, ?)")?;
        for (passage, [heading, text]) in source.passages.iter().zip(terms) {
            let row = id << NUMBER_BITS | i64::from(passage.number);
            add_passage.execute(params![row, passage.heading, passage.text])?;
            add_terms.execute(params![row, heading, text])?;
        }
        Ok(())
    }

    /// The best sources, best first.
    pub fn search(&self, wanted: &Wanted, limit: usize) -> Result<Vec<Excerpt>> {
        let mut files: BTreeMap<i64, Vec<(i64, f64)>> = BTreeMap::new();
        for (row, score) in self.scores(wanted)? {
            files
                .entry(row >> NUMBER_BITS)
                .or_default()
                .push((row, score));
        }
        let mut ranked = Vec::new();
        for (file, mut rows) in files {
            rows.sort_by(|a, b| b.1.total_cmp(&a.1));
            let weighted = rows
                .iter()
                .zip([1.0, 0.3, 0.1])
                .map(|((_, score), weight)| score * weight);
            ranked.push((weighted.sum::<f64>(), file, rows));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = ranked.first().map_or(0.0, |(score, ..)| *score);
        let kept = ranked
            .iter()
            .take(limit)
            .take_while(|(score, ..)| *score >= best * MIN_SHARE);
        kept.map(|(_, file, rows)| self.excerpt(*file, rows, wanted))
            .collect()
    }

    /// A passage needs both what is particular to the query and the goal's subject to score well.
    fn scores(&self, wanted: &Wanted) -> Result<BTreeMap<i64, f64>> {
        let goal = Terms::of(&wanted.goal);
        let focus = self.matches(&Terms::of(&wanted.query).without(&goal))?;
        let subject = self.matches(&goal)?;
        let score = |row: &i64| {
            let [focus, subject] = [&focus, &subject].map(|scores| scores.get(row).unwrap_or(&0.0));
            // A source says what matters most first.
            let lead = 1.0 + 0.6 / (1.0 + (row % (1 << NUMBER_BITS)) as f64 / 3.0);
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
        let any = terms
            .iter()
            .flat_map(Terms::forms_of)
            .map(|term| format!("\"{term}\""))
            .collect::<Vec<_>>()
            .join(" OR ");
        let mut select = self
            .0
            .prepare_cached("SELECT rowid, -bm25(terms, 2.0) FROM terms WHERE terms MATCH ?")?;
        let rows = select.query_map([any], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut scores: HashMap<i64, f64> = rows.collect::<Result<_, _>>()?;
        let best = scores.values().copied().fold(f64::MIN_POSITIVE, f64::max);
        scores.values_mut().for_each(|score| *score /= best);
        Ok(scores)
    }

    /// `ranked` holds the rows of `file` that match, best first.
    fn excerpt(&self, file: i64, ranked: &[(i64, f64)], wanted: &Wanted) -> Result<Excerpt> {
        let mut select = self
            .0
            .prepare_cached("SELECT path, title, length FROM files WHERE id = ?")?;
        let mut excerpt = select.query_row([file], |row| {
            let length = row.get::<_, i64>(2)? as usize;
            Ok(Excerpt {
                url: row.get(0)?,
                title: row.get(1)?,
                passages: Vec::new(),
                length,
            })
        })?;
        let mut select = self
            .0
            .prepare_cached("SELECT heading, text FROM passages WHERE id = ?")?;
        let best = ranked.first().map_or(0.0, |(_, score)| *score);
        let good = ranked
            .iter()
            .take_while(|(_, score)| *score >= best * MIN_SHARE);
        let good = good.map(|(id, _)| (*id, (id - (file << NUMBER_BITS)) as u32));
        let was_read = |number: &u32| {
            wanted
                .read
                .get(&excerpt.url)
                .is_some_and(|read| read.contains(number))
        };
        let (read, unread): (Vec<_>, Vec<_>) = good.partition(|(_, number)| was_read(number));
        let mut taken = 0;
        for (id, number) in if unread.is_empty() { read } else { unread } {
            let passage = select.query_row([id], |row| {
                Ok(Passage {
                    number,
                    heading: row.get(0)?,
                    text: row.get(1)?,
                })
            })?;
            taken += count_words(&passage.text);
            if taken > wanted.words && !excerpt.passages.is_empty() {
                break;
            }
            excerpt.absorb(vec![passage]);
        }
        Ok(excerpt)
    }
}

/// The first and last row id that a passage of `file` can have.
fn rows_of(file: i64) -> [i64; 2] {
    [file << NUMBER_BITS, ((file + 1) << NUMBER_BITS) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(text: &str, query: &str) -> Excerpt {
        let source = Source::read(text.as_bytes(), "a.txt", None).unwrap();
        let wanted = Wanted {
            query: query.into(),
            goal: "Tidal power".into(),
            words: 100,
            ..Wanted::default()
        };
        Index::excerpt_of("a.txt", source, &[wanted]).unwrap()
    }

    #[test]
    fn passages_are_chosen_by_relevance_not_from_the_top() {
        for (filler, fact, query) in [
            (
                "Gulls nest along the shore.",
                "The barrage cost $94 million.",
                "barrage costs",
            ),
            ("海鸥在岸边筑巢。", "拦海大坝造价九千万元。", "大坝造价"),
        ] {
            let page = format!("{filler}\n\n").repeat(1000) + fact;
            let excerpt = excerpt(&page, query);
            assert_eq!(excerpt.passages.len(), 1);
            assert!(excerpt.passages[0].text.ends_with(fact));
        }
    }

    #[test]
    fn a_query_is_never_read_as_an_expression() {
        let excerpt = excerpt("The barrage is long.", "barrage\" OR NEAR( text: * ^ NOT");
        assert_eq!(excerpt.passages[0].text, "The barrage is long.");
    }
}
