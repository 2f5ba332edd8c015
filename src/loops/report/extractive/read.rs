//! Notes on a source: its best sentences for each section, word for word.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::quotes::quotes;
use super::rank::{is_specific, merit};
use crate::loops::report::read::{ReadTask, spend};
use crate::loops::report::topic::{Goal, Topic};
use crate::text::{Terms, count_words};

/// The least affinity, of a quotation and its heading together, that puts it in a section.
const MIN_AFFINITY: f64 = 0.45;
const HEADING_WEIGHT: f64 = 0.7;
/// Passages in which a source that has the goal in its title introduces it.
const PREFACE_PASSAGES: u32 = 5;
/// The least share of the goal's terms that a source on the goal has.
const MIN_GOAL_SHARE: f64 = 0.4;

/// A quotation, and the section that it suits best.
struct Pick<'a> {
    text: String,
    section: &'a str,
    merit: f64,
    /// Whether its heading or its source's title has the whole title of its section.
    is_devoted: bool,
    /// Whether it has the title of its section itself, or the telling part of it.
    is_named: bool,
}

pub fn read(task: &ReadTask) -> Value {
    let goal = Goal::new(task.brief.goal);
    let passages = task.passages.iter();
    let texts = passages.flat_map(|passage| [&*passage.heading, &*passage.text]);
    let whole = Terms::of(&texts.chain([task.title]).join("\n"));
    let goal_share = goal.share_in(&whole);
    let is_on_goal = goal.is_named_in(&whole) && goal_share >= MIN_GOAL_SHARE;

    let mut picks = candidates(task, &goal);
    // A manual's page on TOAST serves that section without ever saying "storage internals". On the
    // web, though, a page with no word of the goal is likely to be on something else of that name.
    let is_at_hand = goal_share > 0.0 || !task.url.contains("://");
    picks.retain(|pick| {
        is_on_goal || (pick.is_devoted && is_at_hand) || (pick.is_named && goal_share > 0.0)
    });
    picks.sort_by(|a, b| b.merit.total_cmp(&a.merit));
    let is_titled = goal.is_named_in(&Terms::of(task.title));
    let point = |pick: &Pick| json!({ "text": pick.text, "section": pick.section });
    json!({
        "points": fair_share(&picks, task.words).map(point).collect_vec(),
        "conclusion": picks.first().map_or("", |best| &best.text),
        "relevance": relevance(&picks, goal_share, is_titled),
    })
}

/// Rates a source by how much of the goal it has, whether its title names that, and its best picks.
fn relevance(picks: &[Pick], goal_share: f64, is_titled: bool) -> u8 {
    const HIGH_MERIT: f64 = 3.0;
    if picks.is_empty() {
        return 0;
    }
    let merits = picks.iter().map(|pick| (pick.merit / HIGH_MERIT).min(1.0));
    let best = merits.take(3).sum::<f64>() / 3.0;
    (20.0 + 20.0 * goal_share + 30.0 * f64::from(is_titled) + 30.0 * best).round() as u8
}

/// Each quotation that is on the goal, under the section that it suits best.
fn candidates<'a>(task: &ReadTask<'a>, goal: &Goal) -> Vec<Pick<'a>> {
    let sections = task.brief.sections;
    let topics = Vec::from_iter(sections.iter().map(|title| Topic::new(title, goal)));
    let title = Terms::of(task.title);
    let is_titled = goal.is_named_in(&title);
    let mut picks = Vec::new();
    for (at, passage) in task.passages.iter().enumerate() {
        let opens_heading = at == 0 || task.passages[at - 1].heading != passage.heading;
        let subheading = Some(&*passage.heading).filter(|text| !["", task.title].contains(text));
        let heading = Terms::of(subheading.unwrap_or(task.title));
        let is_under_goal = is_titled || goal.is_named_in(&heading);
        let is_preface = is_titled && passage.number < PREFACE_PASSAGES;
        let context = |topic: &Topic| match topic.is_introduction {
            true => HEADING_WEIGHT * f64::from(is_preface),
            false => HEADING_WEIGHT * topic.affinity(&heading),
        };
        for quote in quotes(&passage.text) {
            let (text, terms, is_lead) = (quote.text, &quote.terms, quote.is_lead);
            let fit = |topic: &Topic| {
                let is_sure = topic.has_keyword_in(terms) || topic.is_reworded_in(&heading, terms);
                (topic.affinity(terms) + context(topic)).max(MIN_AFFINITY * f64::from(is_sure))
            };
            // Of sections that fit equally well, the first wins.
            let all = sections.iter().zip(&topics).rev();
            let best = all.max_by(|(_, a), (_, b)| fit(a).total_cmp(&fit(b)));
            let Some((section, topic)) = best.filter(|(_, topic)| fit(topic) >= MIN_AFFINITY)
            else {
                continue;
            };
            let is_devoted = topic.is_subject_of(&heading) || topic.is_subject_of(&title);
            let is_headed = (subheading.is_some() || is_devoted) && topic.share_in(&heading) == 1.0;
            let is_on_goal = match is_under_goal || is_devoted {
                true => {
                    goal.is_named_in(terms)
                        || is_specific(&text)
                        || topic.affinity(terms) >= MIN_AFFINITY
                        || (is_lead && is_headed)
                }
                false => goal.is_named_in(terms) && goal.share_in(terms) >= MIN_GOAL_SHARE,
            };
            let both_open = topic.opens_in(&heading) && topic.opens_in(terms);
            let is_named =
                topic.is_named_in(terms) || (both_open && topic.is_reworded_in(&heading, terms));
            if is_on_goal || is_named {
                let lead = 0.25 * f64::from(is_lead) + 0.2 * f64::from(opens_heading);
                picks.push(Pick {
                    merit: merit(&text, terms, goal, topic) + context(topic) + lead,
                    text,
                    section,
                    is_devoted,
                    is_named,
                });
            }
        }
    }
    picks
}

/// Takes turns among the sections until `words` are spent. `picks` come best first.
fn fair_share<'a>(picks: &'a [Pick], words: usize) -> impl Iterator<Item = &'a Pick<'a>> {
    // Notes that cannot hold even the shortest pick are an error, not a sign of irrelevance.
    let shortest = picks.iter().map(|pick| count_words(&pick.text)).min();
    let mut words = words.max(shortest.unwrap_or(0));
    let mut turns = HashMap::new();
    let mut queue = Vec::new();
    for pick in picks {
        let turn = turns.entry(pick.section).or_insert(0);
        *turn += 1;
        queue.push((*turn, pick));
    }
    queue.sort_by_key(|(turn, _)| *turn);
    let in_turn = queue.into_iter().map(|(_, pick)| pick);
    in_turn.filter(move |pick| spend(&mut words, &pick.text))
}
