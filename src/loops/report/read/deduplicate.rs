//! Drops what has been read before, under any address, before it is paid for again.

use futures::future::join_all;

use super::find;
use crate::config::Role;
use crate::engine::{Context, Halt};
use crate::loops::report::duplicates::{Embedding, Fingerprint, canonical};
use crate::loops::report::state::{Candidate, State};
use crate::run::Fate;
use crate::text;

/// Embedding models take a few hundred tokens.
const EMBEDDED_CELLS: usize = 800;

/// A candidate, cut down to its passages that are new.
pub struct Unread {
    pub candidate: Candidate,
    pub embedding: Option<Embedding>,
}

/// A text that later candidates are compared with.
struct Original {
    url: String,
    words: Fingerprint,
    embedding: Option<Embedding>,
}

/// Empties `state.found`, and adds a find for each candidate that it drops.
pub async fn sift(state: &mut State, cx: &Context<'_>) -> Result<Vec<Unread>, Halt> {
    let deduplicate = cx.settings.report.deduplicate;
    let held = state.docs.values().map(|doc| Original {
        url: doc.excerpt.url.clone(),
        words: Fingerprint::of(&doc.excerpt.text()),
        embedding: doc.embedding.clone(),
    });
    let mut originals: Vec<Original> = held.collect();
    let first_new = originals.len();
    let mut kept = Vec::new();
    for mut candidate in std::mem::take(&mut state.found) {
        if candidate.excerpt.passages.is_empty() {
            let error = candidate.caveat.clone().unwrap_or_default();
            state.finds.push(find(&candidate, Fate::Failed { error }));
            continue;
        }
        let known = deduplicate
            .then(|| drop_read_passages(state, &mut candidate))
            .flatten();
        let words = Fingerprint::of(&candidate.excerpt.text());
        let copied = originals
            .iter()
            .find(|original| deduplicate && words.copies(&original.words));
        let discarded = || copy_of_discarded(state, &candidate).filter(|_| deduplicate);
        match known.or(copied.map(duplicate)).or_else(discarded) {
            Some(fate) => state.finds.push(find(&candidate, fate)),
            None => {
                originals.push(Original {
                    url: candidate.excerpt.url.clone(),
                    words,
                    embedding: None,
                });
                kept.push(candidate);
            }
        }
    }

    let mut unread = Vec::new();
    let embeddings = embed(&kept, state, cx).await?;
    for ((at, candidate), embedding) in (first_new..).zip(kept).zip(embeddings) {
        let paraphrased = originals[..at].iter().find(|original| {
            embedding
                .as_ref()
                .zip(original.embedding.as_ref())
                .is_some_and(|(a, b)| a.resembles(b))
                && !originals[at].words.adds_figures_to(&original.words)
        });
        if let Some(original) = paraphrased {
            let seen = state
                .sources
                .entry(canonical(&candidate.excerpt.url))
                .or_default();
            seen.note(&candidate.excerpt);
            seen.copy_of = Some(original.url.clone());
            state.finds.push(find(&candidate, duplicate(original)));
        } else {
            originals[at].embedding.clone_from(&embedding);
            unread.push(Unread {
                candidate,
                embedding,
            });
        }
    }
    Ok(unread)
}

fn duplicate(original: &Original) -> Fate {
    Fate::Duplicate {
        of: original.url.clone(),
        doc: None,
    }
}

fn copy_of_discarded(state: &State, candidate: &Candidate) -> Option<Fate> {
    let digest = Some(text::digest(&candidate.excerpt.text()));
    let (address, _) = state
        .sources
        .iter()
        .find(|(_, seen)| seen.digest == digest)?;
    Some(Fate::Duplicate {
        of: address.clone(),
        doc: None,
    })
}

/// The candidate's fate, if that leaves nothing of it.
fn drop_read_passages(state: &State, candidate: &mut Candidate) -> Option<Fate> {
    let seen = state.sources.get(&canonical(&candidate.excerpt.url))?;
    let passages = &mut candidate.excerpt.passages;
    passages.retain(|passage| !seen.passages.contains(&passage.number));
    passages.is_empty().then(|| {
        match (
            seen.doc.filter(|id| state.docs.contains_key(id)),
            &seen.copy_of,
        ) {
            (Some(doc), _) => Fate::Known { doc },
            (None, Some(of)) => Fate::Duplicate {
                of: of.clone(),
                doc: None,
            },
            (None, None) => Fate::Irrelevant,
        }
    })
}

/// One for each candidate; absent without `[models.embed]`, and for more of a held doc.
async fn embed(
    candidates: &[Candidate],
    state: &State,
    cx: &Context<'_>,
) -> Result<Vec<Option<Embedding>>, Halt> {
    let model = cx
        .settings
        .models
        .get(Role::Embed)
        .filter(|_| cx.settings.report.deduplicate);
    let calls = candidates.iter().map(|Candidate { excerpt, .. }| {
        let is_new = state
            .sources
            .get(&canonical(&excerpt.url))
            .is_none_or(|seen| seen.doc.is_none());
        let mut lane = cx.lane();
        async move {
            let Some(model) = model.filter(|_| is_new) else {
                return Ok(None);
            };
            let opening = text::truncate(&excerpt.text(), EMBEDDED_CELLS).into_owned();
            let vector = lane.embed(model, &excerpt.title, &opening).await?;
            let vector = vector.inspect_err(|failure| {
                lane.warn(format!("{} has no embedding: {failure}", excerpt.url))
            });
            Ok(vector.ok().map(|vector| Embedding::new(&vector)))
        }
    });
    join_all(calls.collect::<Vec<_>>())
        .await
        .into_iter()
        .collect()
}
