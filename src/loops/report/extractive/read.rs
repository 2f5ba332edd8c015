//! Notes on a source: its best sentences for each section, word for word.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::quotes::{Quote, quotes};
use super::rank::{is_specific, merit};
use crate::loops::report::read::Reading;
use crate::loops::report::topic::{Goal, Section};
use crate::text::{Terms, count_words};

/// The least affinity, of a quotation and its heading together, that puts it in a section.
const MIN_AFFINITY: f64 = 0.45;
const HEADING_WEIGHT: f64 = 0.7;
/// A source that has the goal in its title introduces it in this many passages.
const PREFACE_PASSAGES: u32 = 5;
/// The least share of the goal's terms that a source on the goal has.
const MIN_GOAL_SHARE: f64 = 0.4;

struct Pick {
    text: String,
    section: usize,
    merit: f64,
    /// Its heading or its source's title has the whole title of its section.
    is_devoted: bool,
    /// It has the title of its section itself, or the telling part of it.
    is_named: bool,
}

pub fn read(reading: &Reading) -> Value {
    let goal = Goal::new(reading.brief.goal);
    let texts = reading
        .passages
        .iter()
        .flat_map(|passage| [&*passage.heading, &*passage.text]);
    let whole = Terms::of(&texts.chain([reading.title]).collect::<Vec<_>>().join("\n"));
    let goal_share = goal.share_in(&whole);
    let is_on_goal = goal.is_named_in(&whole) && goal_share >= MIN_GOAL_SHARE;

    let mut picks = candidates(reading, &goal);
    // A manual's page on TOAST serves that section without ever saying "storage internals". On the
    // web, though, a page with no word of the goal is likely to be on something else of that name.
    let is_at_hand = goal_share > 0.0 || !reading.url.contains("://");
    picks.retain(|pick| {
        is_on_goal || (pick.is_devoted && is_at_hand) || (pick.is_named && goal_share > 0.0)
    });
    picks.sort_by(|a, b| b.merit.total_cmp(&a.merit));
    let conclusion = picks
        .first()
        .map(|best| best.text.clone())
        .unwrap_or_default();
    let relevance = relevance(
        &picks,
        goal_share,
        goal.is_named_in(&Terms::of(reading.title)),
    );

    let points = fair_share(picks, reading.words).into_iter();
    let points = points
        .map(|pick| json!({ "text": pick.text, "section": reading.brief.sections[pick.section] }));
    json!({
        "points": points.collect::<Vec<_>>(),
        "conclusion": conclusion,
        "relevance": relevance,
    })
}

/// From how much of the goal a source has, whether its title names it, and its three best picks.
fn relevance(picks: &[Pick], goal_share: f64, is_titled: bool) -> u8 {
    const HIGH_MERIT: f64 = 3.0;
    let best = picks
        .iter()
        .take(3)
        .map(|pick| (pick.merit / HIGH_MERIT).min(1.0))
        .sum::<f64>()
        / 3.0;
    let points = 20.0 + 20.0 * goal_share + 30.0 * f64::from(is_titled) + 30.0 * best;
    if picks.is_empty() {
        0
    } else {
        points.round() as u8
    }
}

/// Each quotation that is on the goal, under the section that it suits best.
fn candidates(reading: &Reading, goal: &Goal) -> Vec<Pick> {
    let sections: Vec<_> = reading
        .brief
        .sections
        .iter()
        .map(|title| Section::new(title, goal))
        .collect();
    let title = Terms::of(reading.title);
    let is_titled = goal.is_named_in(&title);
    let mut picks = Vec::new();
    for (at, passage) in reading.passages.iter().enumerate() {
        let opens_heading = at == 0 || reading.passages[at - 1].heading != passage.heading;
        let has_subheading = !["", reading.title].contains(&passage.heading.as_str());
        let heading = Terms::of(if has_subheading {
            &passage.heading
        } else {
            reading.title
        });
        let is_under_goal = is_titled || goal.is_named_in(&heading);
        let is_preface = is_titled && passage.number < PREFACE_PASSAGES;
        for Quote {
            text,
            terms,
            is_lead,
        } in quotes(&passage.text)
        {
            let context = |section: &Section| match section.is_introduction {
                true => HEADING_WEIGHT * f64::from(is_preface),
                false => HEADING_WEIGHT * section.affinity(&heading),
            };
            let fit = |section: &Section| {
                let least = MIN_AFFINITY
                    * f64::from(
                        section.has_keyword_in(&terms) || section.is_reworded_in(&heading, &terms),
                    );
                (section.affinity(&terms) + context(section)).max(least)
            };
            let best = sections
                .iter()
                .enumerate()
                .rev()
                .max_by(|a, b| fit(a.1).total_cmp(&fit(b.1)));
            let Some((index, section)) = best.filter(|(_, section)| fit(section) >= MIN_AFFINITY)
            else {
                continue;
            };
            let is_devoted = section.is_subject_of(&heading) || section.is_subject_of(&title);
            let is_on_goal = match is_under_goal || is_devoted {
                true => {
                    goal.is_named_in(&terms)
                        || is_specific(&text)
                        || section.affinity(&terms) >= MIN_AFFINITY
                        || (is_lead
                            && (has_subheading || is_devoted)
                            && section.share_in(&heading) == 1.0)
                }
                false => goal.is_named_in(&terms) && goal.share_in(&terms) >= MIN_GOAL_SHARE,
            };
            let is_named = section.is_named_in(&terms)
                || (section.is_reworded_in(&heading, &terms)
                    && section.opens_in(&heading)
                    && section.opens_in(&terms));
            if is_on_goal || is_named {
                let lead = 0.25 * f64::from(is_lead) + 0.2 * f64::from(opens_heading);
                let merit = merit(&text, &terms, goal, section) + context(section) + lead;
                picks.push(Pick {
                    text,
                    section: index,
                    merit,
                    is_devoted,
                    is_named,
                });
            }
        }
    }
    picks
}

/// Takes turns among the sections until `words` are spent. `picks` come best first.
fn fair_share(picks: Vec<Pick>, mut words: usize) -> Vec<Pick> {
    let mut turns = HashMap::new();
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
    // Notes that cannot hold even the shortest pick are an error, not a sign of irrelevance.
    words = words.max(
        queue
            .iter()
            .map(|(_, pick)| count_words(&pick.text))
            .min()
            .unwrap_or(0),
    );
    let fits = |pick: &Pick| {
        words
            .checked_sub(count_words(&pick.text))
            .map(|left| words = left)
            .is_some()
    };
    queue
        .into_iter()
        .map(|(_, pick)| pick)
        .filter(fits)
        .collect()
}
