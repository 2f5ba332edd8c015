//! `read`: turns the sources that are worth paying for into docs with notes.

mod deduplicate;
mod notes;

use std::collections::VecDeque;

use futures::future::join_all;

pub use notes::Reading;

use self::deduplicate::Unread;
use self::notes::{Notes, within_words};
use super::document::Document;
use super::duplicates::canonical;
use super::prompts::Brief;
use super::state::{Candidate, HeldDoc, Seen, State};
use crate::config::Settings;
use crate::engine::{Context, Done, Halt};
use crate::loops::task;
use crate::run::{Fate, Find};

/// To estimate the length of notes before they are written.
const TOKENS_PER_WORD: f64 = 1.5;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    state.finds.clear();
    if state.found.is_empty() {
        return Ok(Done::skipped("nothing to read"));
    }
    let mut queue: VecDeque<Unread> = deduplicate::sift(state, cx).await?.into();
    let (mut asked, mut errors, mut failed) = (0, Vec::new(), Vec::new());
    loop {
        let wave: Vec<Unread> = queue.drain(..affordable(&queue, cx, asked == 0)?).collect();
        if wave.is_empty() {
            break;
        }
        asked += wave.len();
        let readings = wave.iter().map(|Unread { candidate, .. }| {
            task::ask(
                cx.lane(),
                &candidate.excerpt.title,
                reading(candidate, cx.settings),
            )
        });
        let answers = join_all(readings.collect::<Vec<_>>()).await;
        for (unread, notes) in wave.into_iter().zip(answers) {
            let mut find = find(&unread.candidate, Fate::Irrelevant);
            find.fate = match notes? {
                Ok(notes) => take_in(state, cx.settings, unread, notes),
                Err(error) => {
                    cx.warn(format!("could not read {}: {error}", find.url));
                    errors.push(error.clone());
                    failed.push(unread);
                    Fate::Failed { error }
                }
            };
            state.finds.push(find);
        }
    }
    state.finds.extend(
        queue
            .iter()
            .map(|unread| find(&unread.candidate, Fate::Left)),
    );
    if state.docs.is_empty() {
        let unread = queue.into_iter().chain(failed);
        state.found = unread
            .map(|unread| Candidate {
                queries: Vec::new(),
                ..unread.candidate
            })
            .collect();
    }
    number_duplicates(state);
    evict(state, cx.settings);
    Ok(match errors.first() {
        Some(error) if errors.len() == asked => Done::failed(error),
        _ => Done::ok(tally(&state.finds)),
    })
}

fn reading<'a>(candidate: &'a Candidate, settings: &'a Settings) -> Reading<'a> {
    let excerpt = &candidate.excerpt;
    let (title, url, passages) = (&excerpt.title, &excerpt.url, &excerpt.passages);
    Reading {
        brief: Brief::of(settings),
        title,
        url,
        passages,
        words: settings.report.summary_words,
    }
}

fn find(candidate: &Candidate, fate: Fate) -> Find {
    let (url, title) = (
        candidate.excerpt.url.clone(),
        candidate.excerpt.title.clone(),
    );
    Find {
        url,
        title,
        queries: candidate.queries.clone(),
        fate,
    }
}

/// How many of `queue` can be read at once within the round's research tokens.
///
/// Reading in waves makes the choice depend on recorded usage alone, never on which call ends
/// first. A round always reads one source, or it could never get anywhere.
fn affordable(
    queue: &VecDeque<Unread>,
    cx: &Context,
    is_first_wave: bool,
) -> anyhow::Result<usize> {
    let limit = cx
        .settings
        .budget
        .research_tokens_per_round
        .unwrap_or(u64::MAX);
    let notes = (cx.settings.report.summary_words as f64 * TOKENS_PER_WORD) as u64;
    let mut spent = cx.tokens();
    for (count, unread) in queue.iter().enumerate() {
        spent += task::prompt_tokens(cx, &reading(&unread.candidate, cx.settings))? + notes;
        if spent > limit {
            return Ok(count.max(usize::from(is_first_wave)));
        }
    }
    Ok(queue.len())
}

fn take_in(state: &mut State, settings: &Settings, unread: Unread, notes: Notes) -> Fate {
    let Unread {
        candidate,
        embedding,
    } = unread;
    let Candidate {
        mut excerpt,
        caveat,
        ..
    } = candidate;
    excerpt.passages.truncate(notes.passages_read);
    let seen = state.sources.entry(canonical(&excerpt.url)).or_default();
    seen.note(&excerpt);
    let number = seen.doc.filter(|_| settings.report.deduplicate);
    let held = number.filter(|id| state.docs.contains_key(id));
    // Small models list good points and then rate them 0, so relevance only orders eviction.
    if notes.points.is_empty() {
        return held.map_or(Fate::Irrelevant, |doc| Fate::Known { doc });
    }

    let id = number.unwrap_or(state.last_doc + 1);
    state.last_doc = state.last_doc.max(id);
    seen.doc = Some(id);
    let passages = excerpt.passages.clone();
    let doc = state.docs.entry(id).or_insert(HeldDoc {
        excerpt,
        caveat,
        relevance: 0,
        conclusion: notes.conclusion,
        points: Vec::new(),
        sections: Vec::new(),
        embedding,
    });
    doc.excerpt.absorb(passages);
    doc.relevance = doc.relevance.max(notes.relevance);
    for point in &notes.points {
        if !doc.sections.contains(&point.section) {
            doc.sections.push(point.section.clone());
        }
    }
    // Where old and new notes do not both fit, those that have served their turn give way.
    doc.points.sort_by_key(|point| point.used);
    let points = notes
        .points
        .into_iter()
        .chain(doc.points.drain(..))
        .collect();
    doc.points = within_words(points, settings.report.summary_words);
    if held.is_some() {
        Fate::Extended { doc: id }
    } else {
        Fate::Added { doc: id }
    }
}

/// A duplicate's original may have got its number only in this round.
fn number_duplicates(state: &mut State) {
    for find in &mut state.finds {
        if let Fate::Duplicate { of, doc } = &mut find.fate {
            *doc = state.sources.get(&canonical(of)).and_then(|seen| seen.doc);
        }
    }
}

fn evict(state: &mut State, settings: &Settings) {
    let cited = Document::parse(state.report.as_deref(), &settings.report.sections).cited();
    let mut spare: Vec<_> = state
        .docs
        .iter()
        .filter(|(id, _)| !cited.contains(id))
        .collect();
    spare.sort_by_key(|(id, doc)| (doc.relevance, **id));
    let excess = state.docs.len().saturating_sub(settings.report.max_docs);
    let evicted: Vec<u32> = spare.into_iter().take(excess).map(|(id, _)| *id).collect();
    for (id, doc) in evicted
        .into_iter()
        .filter_map(|id| state.docs.remove_entry(&id))
    {
        // Should a later query find it again, it is read again under the same number.
        state.sources.insert(
            canonical(&doc.excerpt.url),
            Seen {
                doc: Some(id),
                ..Seen::default()
            },
        );
        let fate = Fate::Evicted { doc: id };
        match state
            .finds
            .iter_mut()
            .find(|find| find.fate.doc() == Some(id))
        {
            Some(find) => find.fate = fate,
            None => state.finds.push(Find {
                url: doc.excerpt.url,
                title: doc.excerpt.title,
                queries: Vec::new(),
                fate,
            }),
        }
    }
}

/// Such as `3 added, 1 duplicate`.
fn tally(finds: &[Find]) -> String {
    let mut counts = indexmap::IndexMap::from([("added", 0)]);
    for find in finds {
        *counts.entry(find.fate.name()).or_default() += 1;
    }
    counts
        .iter()
        .map(|(name, count)| format!("{count} {name}"))
        .collect::<Vec<_>>()
        .join(", ")
}
