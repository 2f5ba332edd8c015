//! A section as a list of quoted sentences, each with its citation.

use super::sentence::{merit, says_the_same};
use crate::loops::report::document::without_marker;
use crate::loops::report::topic::{Goal, Section};
use crate::loops::report::write::Writing;
use crate::text::{Terms, citations};

/// What a point loses for each that is already taken from its doc, so that sources mix.
const CROWDING: f64 = 0.08;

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
    let points = writing
        .evidence
        .iter()
        .flat_map(|doc| doc.points.iter().map(move |text| (doc, *text)));
    let mut offers: Vec<Offer> = (points.enumerate())
        .map(|(order, (doc, text))| {
            let terms = Terms::of(text);
            let source =
                f64::from(doc.relevance) / 100.0 + 0.3 * section.affinity(&Terms::of(doc.title));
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
    let mut taken: Vec<Offer> = Vec::new();
    while taken.len() < if lines.is_empty() { 2 * facts } else { facts } {
        let worth = |offer: &Offer| {
            offer.merit - CROWDING * taken.iter().filter(|t| t.doc == offer.doc).count() as f64
        };
        let Some(best) = (0..offers.len())
            .rev()
            .max_by(|a, b| worth(&offers[*a]).total_cmp(&worth(&offers[*b])))
        else {
            break;
        };
        let best = offers.remove(best);
        offers.retain(|offer| !says_the_same(&offer.terms, &best.terms));
        taken.push(best);
    }
    taken.sort_by_key(|offer| offer.order);
    lines.extend(
        taken
            .iter()
            .map(|offer| format!("- {} [{}]", offer.text, offer.doc)),
    );
    lines.join("\n")
}
