//! Notes on a source: its best sentences for each section, word for word.

use serde_json::{Value, json};

use super::sentence::{is_specific, is_whole, merit, stands_alone};
use crate::loops::report::read::Reading;
use crate::loops::report::topic::{Goal, Section};
use crate::text::{self, Terms, count_words};

/// The least affinity, of a sentence and its headings together, that puts it in a section.
const MIN_AFFINITY: f64 = 0.3;
/// The least share of the goal's terms that a source on the goal has.
const MIN_GOAL_SHARE: f64 = 0.4;
/// Openings of a short sentence that completes the one before it.
const SEQUELS: [&str; 2] = ["The default", "默认"];

struct Pick {
    /// Its place in the source.
    order: usize,
    text: String,
    section: usize,
    merit: f64,
}

pub fn read(reading: &Reading) -> Value {
    let goal = Goal::new(reading.brief.goal);
    let texts = reading
        .passages
        .iter()
        .flat_map(|passage| [&*passage.heading, &*passage.text]);
    let whole = Terms::of(&texts.chain([reading.title]).collect::<Vec<_>>().join("\n"));
    let goal_share = goal.terms.share_in(&whole);
    let is_on_goal = goal.is_named_in(&whole) && goal_share >= MIN_GOAL_SHARE;

    let mut picks = if is_on_goal {
        candidates(reading, &goal)
    } else {
        Vec::new()
    };
    picks.sort_by(|a, b| b.merit.total_cmp(&a.merit));
    let conclusion = picks
        .first()
        .map(|best| best.text.clone())
        .unwrap_or_default();
    let top: f64 = picks.iter().take(3).map(|pick| pick.merit).sum::<f64>() / 3.0;
    let relevance = if picks.is_empty() {
        0.0
    } else {
        20.0 + 30.0 * goal_share + 25.0 * top.min(2.0)
    };

    let points = fair_share(picks, reading.words).into_iter();
    let points = points
        .map(|pick| json!({ "text": pick.text, "section": reading.brief.sections[pick.section] }));
    json!({ "points": points.collect::<Vec<_>>(), "conclusion": conclusion, "relevance": relevance.round() as u8 })
}

/// Each quotable sentence, under the section that it suits best.
fn candidates(reading: &Reading, goal: &Goal) -> Vec<Pick> {
    let sections: Vec<_> = reading
        .brief
        .sections
        .iter()
        .map(|title| Section::new(title, goal))
        .collect();
    let mut picks = Vec::new();
    for passage in reading.passages {
        let heading = Terms::of(if passage.heading.is_empty() {
            reading.title
        } else {
            &passage.heading
        });
        let is_under_goal =
            goal.is_named_in(&heading) || goal.is_named_in(&Terms::of(reading.title));
        for paragraph in passage.text.lines() {
            for (position, text) in quotes(paragraph) {
                let terms = Terms::of(&text);
                let fit =
                    |section: &Section| section.affinity(&terms) + 0.6 * section.affinity(&heading);
                let best = sections
                    .iter()
                    .enumerate()
                    .rev()
                    .max_by(|a, b| fit(a.1).total_cmp(&fit(b.1)));
                let Some((index, section)) =
                    best.filter(|(_, section)| fit(section) >= MIN_AFFINITY)
                else {
                    continue;
                };
                let names_subject = goal.is_named_in(&terms) || section.is_named_in(&terms);
                if names_subject
                    || (is_under_goal && (is_specific(&text) || section.affinity(&terms) > 0.0))
                {
                    // A paragraph's first sentence usually states its point.
                    let lead = if position == 0 { 0.15 } else { 0.0 };
                    let merit = merit(&text, &terms, goal, section)
                        + 0.6 * section.affinity(&heading)
                        + lead;
                    picks.push(Pick {
                        order: picks.len(),
                        text,
                        section: index,
                        merit,
                    });
                }
            }
        }
    }
    picks
}

/// The sentences of a paragraph that stand alone, by position, each with its sequel if it has one.
fn quotes(paragraph: &str) -> Vec<(usize, String)> {
    let mut quotes: Vec<(usize, String)> = Vec::new();
    for (position, sentence) in text::sentences(paragraph).into_iter().enumerate() {
        let is_sequel =
            SEQUELS.iter().any(|opening| sentence.starts_with(opening)) && is_whole(sentence);
        match quotes.first_mut() {
            Some((0, lead)) if is_sequel => *lead += &format!(" {sentence}"),
            _ if stands_alone(sentence) && (position == 0 || !is_sequel) => {
                quotes.push((position, sentence.to_owned()))
            }
            _ => {}
        }
    }
    quotes
}

/// Takes turns among the sections until `words` are spent. `picks` come best first.
fn fair_share(picks: Vec<Pick>, mut words: usize) -> Vec<Pick> {
    let mut turns = std::collections::HashMap::new();
    let mut queue: Vec<(usize, Pick)> = (picks.into_iter())
        .map(|pick| {
            (
                *turns
                    .entry(pick.section)
                    .and_modify(|turn| *turn += 1)
                    .or_insert(0),
                pick,
            )
        })
        .collect();
    queue.sort_by_key(|(turn, _)| *turn);
    let fits = |pick: &Pick| {
        words
            .checked_sub(count_words(&pick.text))
            .map(|left| words = left)
            .is_some()
    };
    let mut taken: Vec<Pick> = queue
        .into_iter()
        .map(|(_, pick)| pick)
        .filter(fits)
        .collect();
    taken.sort_by_key(|pick| pick.order);
    taken
}
