//! Asks for the notes on one source.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Value, json};

use crate::loops::report::extractive;
use crate::loops::report::prompts::Brief;
use crate::loops::report::state::Point;
use crate::loops::task::{Reply, Task};
use crate::loops::{answer, schema};
use crate::services::Passage;
use crate::text::format::plural;
use crate::text::{self, citations, count_words};

/// The usual length of a point, for telling a server how many points to allow.
const WORDS_PER_POINT: usize = 20;
const MAX_CONCLUSION_CELLS: usize = 240;

#[derive(Serialize)]
pub struct ReadTask<'a> {
    #[serde(flatten)]
    pub brief: Brief<'a>,
    pub title: &'a str,
    pub url: &'a str,
    pub passages: &'a [Passage],
    pub words: usize,
}

pub struct SourceNotes {
    pub points: Vec<Point>,
    pub conclusion: String,
    pub relevance: u8,
    /// How many passages the model saw: fewer than all, where the prompt had to be shortened.
    pub passages_read: usize,
}

impl Task for ReadTask<'_> {
    type Output = SourceNotes;
    const NAME: &'static str = "read";

    fn schema(&self) -> Option<Value> {
        let (text, section) = (schema::text(), self.brief.section_schema());
        let point = schema::object(json!({ "text": text, "section": section }));
        Some(schema::object(json!({
            "points": schema::list(point, self.words.div_ceil(WORDS_PER_POINT)),
            "conclusion": text,
            "relevance": schema::mark(),
        })))
    }

    fn parse(&self, reply: &Reply) -> Result<SourceNotes, String> {
        let relevance =
            answer::mark(&reply.json["relevance"]).map_err(|rule| format!("`relevance` {rule}"))?;
        let items = reply.list("points")?;
        let sentence = |field: &Value| Some(citations::disarm(&answer::words(field)?));
        let point = |item: &Value| {
            Some(Point {
                text: sentence(&item["text"])?,
                section: self.brief.section_in(&item["section"])?,
                used: false,
            })
        };
        let points: Vec<Point> = items.iter().filter_map(point).collect();
        if points.is_empty() && !items.is_empty() {
            return Err("no point has both a `text` and a `section` from the outline".to_owned());
        }
        let points = within_words(points, self.words);
        if points.is_empty() && !items.is_empty() {
            return Err(format!(
                "every point is longer than the {} words allowed (report.summary_words)",
                self.words
            ));
        }
        let first = points.first().map(|point| point.text.clone());
        let conclusion = sentence(&reply.json["conclusion"]).or(first);
        let conclusion = conclusion.unwrap_or_default();
        Ok(SourceNotes {
            points,
            passages_read: self.passages.len(),
            conclusion: text::truncate(&conclusion, MAX_CONCLUSION_CELLS).into_owned(),
            relevance: relevance.round() as u8,
        })
    }

    fn extract(&self) -> String {
        extractive::read(self).to_string()
    }

    fn shrink(&mut self) -> Option<String> {
        let (kept, dropped) = self.passages.split_at(self.passages.len().div_ceil(2));
        self.passages = kept;
        (!dropped.is_empty()).then(|| plural(dropped.len(), "passage"))
    }
}

/// The distinct points, in order, that fit in `words`. A point is never cut short.
pub fn within_words(mut points: Vec<Point>, mut words: usize) -> Vec<Point> {
    let mut seen = HashSet::new();
    points.retain(|point| {
        seen.insert((point.text.clone(), point.section.clone())) && spend(&mut words, &point.text)
    });
    points
}

/// Takes the words of `text` out of those that are `left`, if there are enough.
pub fn spend(left: &mut usize, text: &str) -> bool {
    let rest = left.checked_sub(count_words(text));
    rest.map(|rest| *left = rest).is_some()
}
