//! A section as a list of quoted sentences, each with its citation.

use super::rank::{merit, says_the_same};
use crate::loops::report::document::without_marker;
use crate::loops::report::topic::{Goal, Section};
use crate::loops::report::write::Writing;
use crate::text::{Terms, citations};

/// What a point loses for each that comes before it in the notes on its doc.
const RANK_COST: f64 = 0.15;

struct Offer<'a> {
    /// Its place in the evidence.
    order: usize,
    doc: u32,
    text: &'a str,
    terms: Terms,
    merit: f64,
}

/// Keeps the draft, and adds the best points that say something new.
pub fn write(writing: &Writing) -> String {
    let goal = Goal::new(writing.brief.goal);
    let section = Section::new(writing.section, &goal);
    let points = writing.evidence.iter().flat_map(|doc| {
        doc.points
            .iter()
            .enumerate()
            .map(move |(rank, text)| (doc, rank, *text))
    });
    let mut offers: Vec<Offer> = (points.enumerate())
        .map(|(order, (doc, rank, text))| {
            let terms = Terms::of(text);
            let source = 2.0 * f64::from(doc.relevance) / 100.0
                + 0.3 * section.affinity(&Terms::of(doc.title));
            // The reader saw the headings too, so its order counts; that also lets sources mix.
            let source = source - RANK_COST * rank as f64;
            Offer {
                order,
                doc: doc.id,
                text,
                merit: merit(text, &terms, &goal, &section) + source,
                terms,
            }
        })
        .collect();

    let mut lines: Vec<String> = writing.draft.lines().map(String::from).collect();
    let said: Vec<Terms> = lines
        .iter()
        .map(|line| Terms::of(&citations::strip(without_marker(line))))
        .collect();
    offers.retain(|offer| !said.iter().any(|said| says_the_same(said, &offer.terms)));
    let facts = writing.brief.facts.max(1);
    // A draft starts at twice what the rule asks for, and grows to twice that.
    let wanted = if lines.is_empty() {
        2 * facts
    } else {
        facts.min((4 * facts).saturating_sub(lines.len()))
    };
    offers.sort_by(|a, b| b.merit.total_cmp(&a.merit));
    let mut taken: Vec<Offer> = Vec::new();
    for offer in offers {
        if taken.len() < wanted
            && !taken
                .iter()
                .any(|other| says_the_same(&other.terms, &offer.terms))
        {
            taken.push(offer);
        }
    }
    taken.sort_by_key(|offer| offer.order);
    lines.extend(
        taken
            .iter()
            .map(|offer| format!("- {} [{}]", offer.text, offer.doc)),
    );
    lines.join("\n")
}
