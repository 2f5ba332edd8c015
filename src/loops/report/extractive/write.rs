//! A section as a list of quoted sentences, each with its citation.

use itertools::Itertools;

use super::rank::{merit, says_the_same};
use crate::loops::report::document::without_marker;
use crate::loops::report::topic::{Goal, Topic};
use crate::loops::report::write::WriteTask;
use crate::text::{Terms, citations};

/// What a point loses for each that comes before it in the notes on its doc.
const RANK_COST: f64 = 0.15;

struct RatedPoint<'a> {
    /// The point's place in the evidence.
    order: usize,
    doc: u32,
    text: &'a str,
    merit: f64,
}

/// Keeps the draft, and adds the best points that say something new.
pub fn write(task: &WriteTask) -> String {
    let goal = Goal::new(task.brief.goal);
    let topic = Topic::new(task.section, &goal);
    let mut points = Vec::new();
    for doc in &task.evidence {
        let title = topic.affinity(&Terms::of(doc.title));
        let source = 2.0 * f64::from(doc.relevance) / 100.0 + 0.3 * title;
        for (rank, text) in doc.points.iter().enumerate() {
            // The reader saw the headings too, so its order counts; that also lets sources mix.
            let source = source - RANK_COST * rank as f64;
            points.push(RatedPoint {
                order: points.len(),
                doc: doc.id,
                text,
                merit: merit(text, &Terms::of(text), &goal, &topic) + source,
            });
        }
    }
    points.sort_by(|a, b| b.merit.total_cmp(&a.merit));

    let terms_of = |line: &str| Terms::of(&citations::strip(without_marker(line)));
    let mut said = task.draft.lines().map(terms_of).collect_vec();
    let facts = task.brief.facts.max(1);
    // A draft starts at twice what the rule asks for, and grows to twice that.
    let wanted = match said.len() {
        0 => 2 * facts,
        lines => facts.min((4 * facts).saturating_sub(lines)),
    };
    let is_new = |point: &RatedPoint| {
        let terms = Terms::of(point.text);
        let is_new = !said.iter().any(|said| says_the_same(said, &terms));
        said.extend(is_new.then_some(terms));
        is_new
    };
    let added = points
        .into_iter()
        .filter(is_new)
        .take(wanted)
        .sorted_by_key(|point| point.order)
        .map(|point| format!("- {} [{}]", point.text, point.doc));
    task.draft.lines().map(String::from).chain(added).join("\n")
}
