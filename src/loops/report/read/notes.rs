//! Asks for the notes on one source.

use serde::Serialize;
use serde_json::{Value, json};

use crate::loops::answer;
use crate::loops::report::extractive;
use crate::loops::report::prompts::Brief;
use crate::loops::report::state::Point;
use crate::loops::task::{Reply, Task, object_schema};
use crate::services::Passage;
use crate::text::format::plural;
use crate::text::{self, citations, count_words};

/// For telling a server how many points to allow.
const WORDS_PER_POINT: usize = 20;
const MAX_CONCLUSION_CELLS: usize = 240;

#[derive(Serialize)]
pub struct Reading<'a> {
    #[serde(flatten)]
    pub brief: Brief<'a>,
    pub title: &'a str,
    pub url: &'a str,
    pub passages: &'a [Passage],
    pub words: usize,
}

pub struct Notes {
    pub points: Vec<Point>,
    pub conclusion: String,
    pub relevance: u8,
    /// Fewer than were offered, where the prompt had to be shortened.
    pub passages_read: usize,
}

impl Task for Reading<'_> {
    type Output = Notes;
    const NAME: &'static str = "read";

    fn schema(&self) -> Option<Value> {
        let point = object_schema(
            json!({ "text": { "type": "string" }, "section": self.brief.section_schema() }),
        );
        Some(object_schema(json!({
            "points": {
                "type": "array",
                "items": point,
                "maxItems": self.words.div_ceil(WORDS_PER_POINT),
            },
            "conclusion": { "type": "string" },
            "relevance": { "type": "integer", "minimum": 0, "maximum": 100 },
        })))
    }

    fn parse(&self, reply: &Reply) -> Result<Notes, String> {
        let relevance =
            answer::mark(&reply.json["relevance"]).map_err(|rule| format!("`relevance` {rule}"))?;
        let items = reply.json["points"]
            .as_array()
            .ok_or("it has no `points` list")?;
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
        let conclusion = sentence(&reply.json["conclusion"])
            .or(first)
            .unwrap_or_default();
        Ok(Notes {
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
pub fn within_words(points: Vec<Point>, mut words: usize) -> Vec<Point> {
    let mut kept: Vec<Point> = Vec::new();
    for point in points {
        if let Some(left) = words.checked_sub(count_words(&point.text))
            && kept
                .iter()
                .all(|other| (&other.text, &other.section) != (&point.text, &point.section))
        {
            words = left;
            kept.push(point);
        }
    }
    kept
}
