//! `read`: turns the sources that are worth paying for into docs with notes.

mod deduplicate;
mod notes;

use futures::future::join_all;
use itertools::{Itertools, chain};

pub use notes::{ReadTask, spend};

use self::deduplicate::Unread;
use self::notes::{SourceNotes, within_words};
use super::duplicates::canonical;
use super::prompts::Brief;
use super::state::{Candidate, HeldDoc, Seen, State};
use crate::config::Settings;
use crate::engine::{Context, Done, Halt};
use crate::loops::{task, view};
use crate::run::{Fate, Find};

/// Tokens per word, for estimating the length of notes before they are written.
const TOKENS_PER_WORD: f64 = 1.5;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    state.finds.clear();
    if state.found.is_empty() {
        return Ok(Done::skipped("nothing to read"));
    }
    let mut queue = deduplicate::take_unread(state, cx).await?;
    let (mut asked, mut errors, mut failed) = (0, Vec::new(), Vec::new());
    while let count @ 1.. = affordable(&queue, cx, asked == 0)? {
        let wave = queue.drain(..count).collect_vec();
        asked += count;
        let answers = wave.iter().map(|Unread { candidate, .. }| {
            let task = read_task(candidate, cx.settings);
            task::ask(cx.lane(), task.title, task)
        });
        let answers = join_all(answers).await;
        for (unread, notes) in wave.into_iter().zip(answers) {
            let mut find = unread.candidate.to_find(Fate::Irrelevant);
            find.fate = match notes? {
                Ok(notes) => hold(state, cx.settings, unread, notes),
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
    for unread in &queue {
        state.finds.push(unread.candidate.to_find(Fate::Left));
    }
    if state.docs.is_empty() {
        for mut unread in chain(queue, failed) {
            unread.candidate.queries.clear();
            state.found.push(unread.candidate);
        }
    }
    number_duplicates(state);
    evict(state, cx.settings);
    Ok(match errors.first() {
        Some(error) if errors.len() == asked => Done::failed(error),
        _ => Done::ok(count_fates(&state.finds)),
    })
}

fn read_task<'a>(candidate: &'a Candidate, settings: &'a Settings) -> ReadTask<'a> {
    ReadTask {
        brief: Brief::of(settings),
        title: &candidate.excerpt.title,
        url: &candidate.excerpt.url,
        passages: &candidate.excerpt.passages,
        words: settings.report.summary_words,
    }
}

/// How many of `queue` can be read at once within the round's research tokens.
///
/// Reading in waves makes the choice depend on recorded usage alone, never on which call ends
/// first. A round always reads one source, or it could never get anywhere.
fn affordable(queue: &[Unread], cx: &Context, is_first_wave: bool) -> anyhow::Result<usize> {
    let limit = cx.settings.budget.research_tokens_per_round;
    let notes = (cx.settings.report.summary_words as f64 * TOKENS_PER_WORD) as u64;
    let mut spent = cx.tokens();
    for (count, unread) in queue.iter().enumerate() {
        spent += task::prompt_tokens(cx, &read_task(&unread.candidate, cx.settings))? + notes;
        if limit.is_some_and(|limit| spent > limit) {
            return Ok(count.max(usize::from(is_first_wave)));
        }
    }
    Ok(queue.len())
}

/// Adds the notes on a source to its doc, which may be a new one.
fn hold(state: &mut State, settings: &Settings, unread: Unread, notes: SourceNotes) -> Fate {
    let mut excerpt = unread.candidate.excerpt;
    excerpt.passages.truncate(notes.passages_read);
    let next_id = state.last_doc + 1;
    let seen = state.note_read(&excerpt);
    let known_id = seen.doc.filter(|_| settings.report.deduplicate);
    // Small models list good points and then rate them 0, so relevance only orders eviction.
    if notes.points.is_empty() {
        let held = known_id.filter(|id| state.docs.contains_key(id));
        return held.map_or(Fate::Irrelevant, |doc| Fate::Known { doc });
    }

    let id = *seen.doc.insert(known_id.unwrap_or(next_id));
    state.last_doc = state.last_doc.max(id);
    let fate = match known_id.is_some() && state.docs.contains_key(&id) {
        true => Fate::Extended { doc: id },
        false => Fate::Added { doc: id },
    };
    let passages = excerpt.passages.clone();
    let doc = state.docs.entry(id).or_insert(HeldDoc {
        caveat: unread.candidate.caveat,
        conclusion: notes.conclusion,
        embedding: unread.embedding,
        ..HeldDoc::new(excerpt)
    });
    doc.excerpt.absorb(passages);
    doc.relevance = doc.relevance.max(notes.relevance);
    for point in &notes.points {
        if !doc.serves(&point.section) {
            doc.sections.push(point.section.clone());
        }
    }
    // Where old and new notes do not both fit, those that have served their turn give way.
    doc.points.sort_by_key(|point| point.used);
    let points = chain(notes.points, doc.points.drain(..)).collect();
    doc.points = within_words(points, settings.report.summary_words);
    fate
}

/// Points each duplicate at its original's doc, which may have got its number only in this round.
fn number_duplicates(state: &mut State) {
    for find in &mut state.finds {
        if let Fate::Duplicate { of, doc } = &mut find.fate {
            *doc = state.sources.get(&canonical(of)).and_then(|seen| seen.doc);
        }
    }
}

/// Drops the least relevant docs that the report does not cite, down to `report.max_docs`.
fn evict(state: &mut State, settings: &Settings) {
    let cited = state.document(&settings.report.sections).cited();
    let excess = state.docs.len().saturating_sub(settings.report.max_docs);
    let uncited = state.docs.iter().filter(|(id, _)| !cited.contains(id));
    let by_relevance = uncited.map(|(id, doc)| (doc.relevance, *id)).sorted();
    let evicted = by_relevance.take(excess);
    for (id, doc) in evicted.filter_map(|(_, id)| state.docs.remove_entry(&id)) {
        let (url, title) = (&doc.excerpt.url, &doc.excerpt.title);
        // Should a later query find it again, it is read again under the same number.
        let seen = Seen {
            doc: Some(id),
            ..Seen::default()
        };
        state.sources.insert(canonical(url), seen);
        let (finds, fate) = (&mut state.finds, Fate::Evicted { doc: id });
        match finds.iter_mut().find(|find| find.fate.doc() == Some(id)) {
            Some(find) => find.fate = fate,
            None => finds.push(view::find(url, title, &[], fate)),
        }
    }
}

/// A note such as `3 added, 1 duplicate`.
fn count_fates(finds: &[Find]) -> String {
    let mut counts = indexmap::IndexMap::from([("added", 0)]);
    for find in finds {
        *counts.entry(find.fate.name()).or_default() += 1;
    }
    let mut counts = counts.iter().map(|(name, count)| format!("{count} {name}"));
    counts.join(", ")
}
