//! Drops what has been read before, under any address, before it is paid for again.

use futures::future::join_all;
use itertools::izip;

use crate::config::Role;
use crate::engine::{Context, Halt, Lane};
use crate::loops::report::duplicates::{Embedding, Fingerprint, canonical};
use crate::loops::report::state::{Candidate, State};
use crate::run::Fate;
use crate::services::Excerpt;
use crate::text;

/// Cells of a source that are embedded. Embedding models take a few hundred tokens.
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

impl Original {
    fn new(excerpt: &Excerpt, embedding: Option<Embedding>) -> Self {
        Self {
            url: excerpt.url.clone(),
            words: Fingerprint::of(&excerpt.text()),
            embedding,
        }
    }
}

/// Takes what is new out of `state.found`, and adds a find for each candidate that it drops.
pub async fn take_unread(state: &mut State, cx: &Context<'_>) -> Result<Vec<Unread>, Halt> {
    let deduplicate = cx.settings.report.deduplicate;
    let held = state.docs.values();
    let held = held.map(|doc| Original::new(&doc.excerpt, doc.embedding.clone()));
    let mut originals: Vec<Original> = held.collect();
    let first_new = originals.len();
    let mut kept = Vec::new();
    for mut candidate in std::mem::take(&mut state.found) {
        if candidate.excerpt.passages.is_empty() {
            let error = candidate.caveat.clone().unwrap_or_default();
            state.finds.push(candidate.to_find(Fate::Failed { error }));
            continue;
        }
        if deduplicate && let Some(fate) = drop_read_passages(state, &mut candidate.excerpt) {
            state.finds.push(candidate.to_find(fate));
            continue;
        }
        let new = Original::new(&candidate.excerpt, None);
        let copied = originals.iter().find(|old| new.words.copies(&old.words));
        let discarded = || seen_at(state, &candidate.excerpt);
        match copied.map(|old| &old.url).or_else(discarded) {
            Some(url) if deduplicate => state.finds.push(candidate.to_find(duplicate(url))),
            _ => {
                originals.push(new);
                kept.push(candidate);
            }
        }
    }

    let mut unread = Vec::new();
    let embeddings = kept.iter().map(|new| embed(cx.lane(), state, &new.excerpt));
    let embeddings = join_all(embeddings).await;
    for (at, candidate, embedding) in izip!(first_new.., kept, embeddings) {
        let embedding = embedding?;
        let is_paraphrased = |old: &&Original| {
            matches!((&embedding, &old.embedding), (Some(a), Some(b)) if a.resembles(b))
                && !originals[at].words.adds_figures_to(&old.words)
        };
        if let Some(Original { url, .. }) = originals[..at].iter().find(is_paraphrased) {
            state.note_read(&candidate.excerpt).copy_of = Some(url.clone());
            state.finds.push(candidate.to_find(duplicate(url)));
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

fn duplicate(of: &str) -> Fate {
    let of = of.to_owned();
    Fate::Duplicate { of, doc: None }
}

/// The address under which this very text has been read, whether or not it is still held.
fn seen_at<'a>(state: &'a State, excerpt: &Excerpt) -> Option<&'a String> {
    let digest = Some(text::digest(&excerpt.text()));
    let mut sources = state.sources.iter();
    sources.find_map(|(address, seen)| (seen.digest == digest).then_some(address))
}

/// Drops the passages that have been read. Returns the source's fate, if that leaves nothing.
fn drop_read_passages(state: &State, excerpt: &mut Excerpt) -> Option<Fate> {
    let seen = state.sources.get(&canonical(&excerpt.url))?;
    let passages = &mut excerpt.passages;
    passages.retain(|passage| !seen.passages.contains(&passage.number));
    passages.is_empty().then(|| match seen.doc {
        Some(doc) if state.docs.contains_key(&doc) => Fate::Known { doc },
        _ => seen.copy_of.as_deref().map_or(Fate::Irrelevant, duplicate),
    })
}

/// The embedding of a source's opening; absent without `[models.embed]`, and for a known doc.
async fn embed(
    mut lane: Lane<'_>,
    state: &State,
    excerpt: &Excerpt,
) -> Result<Option<Embedding>, Halt> {
    let settings = lane.cx.settings;
    let seen = state.sources.get(&canonical(&excerpt.url));
    let is_due = settings.report.deduplicate && seen.is_none_or(|seen| seen.doc.is_none());
    let Some(model) = settings.models.get(Role::Embed).filter(|_| is_due) else {
        return Ok(None);
    };
    let opening = text::truncate(&excerpt.text(), EMBEDDED_CELLS).into_owned();
    let vector = lane.embed(model, &excerpt.title, &opening).await?;
    if let Err(failure) = &vector {
        lane.warn(format!("{} has no embedding: {failure}", excerpt.url));
    }
    Ok(vector.ok().map(|vector| Embedding::new(&vector)))
}
