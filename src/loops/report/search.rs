//! `search`: runs the round's queries side by side, and gets the passages that answer them.

use std::collections::BTreeMap;

use futures::future::join_all;
use indexmap::IndexMap;

use super::duplicates::canonical;
use super::queries::is_bare_title;
use super::state::{Candidate, State, UsedQuery};
use crate::engine::{Context, Done, Halt, Lane};
use crate::loops::retrieve::{Found, read_page, search};
use crate::run::{Query, QueryResult, SuspendReason};
use crate::services::{Excerpt, Wanted};
use crate::text::format::plural;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let seen = state
        .sources
        .iter()
        .filter(|_| cx.settings.report.deduplicate);
    let read: BTreeMap<_, _> = seen
        .map(|(address, seen)| (address.clone(), seen.passages.clone()))
        .collect();
    let goal = cx.settings.goal.as_str();
    let subject =
        |query: &Query| match is_bare_title(state, goal, &query.text, query.section.as_deref()) {
            true => (query.text.clone(), ""),
            false => (query.text.clone(), goal),
        };
    let subjects = Vec::from_iter(state.queries.iter().map(subject));
    let wanted = |query: usize, read| Wanted {
        query: subjects[query].0.clone(),
        goal: subjects[query].1.to_owned(),
        words: cx.settings.report.passage_words,
        read,
    };
    let sent: Vec<usize> = (0..state.queries.len())
        .filter(|i| state.queries[*i].is_sent())
        .collect();
    let searches = sent
        .iter()
        .map(|i| (cx.lane(), wanted(*i, read.clone())))
        .map(async |(mut lane, wanted)| search(&mut lane, &wanted).await);
    let results = join_all(searches.collect::<Vec<_>>()).await;

    // Each query's best source comes before any query's second, should the reading be cut short.
    let mut hits = Vec::new();
    let mut errors = Vec::new();
    for (&index, found) in sent.iter().zip(results) {
        let Found {
            files,
            pages,
            error,
        } = found?;
        let query = &mut state.queries[index];
        query.result = match (error.clone(), files.len() + pages.len()) {
            (Some(error), 0) => QueryResult::Failed { error },
            (_, hits) => QueryResult::Found { hits },
        };
        match error {
            Some(error) => errors.push(error),
            None => state.used_queries.push(UsedQuery {
                text: query.text.clone(),
                round: cx.round,
            }),
        }
        let ranked = files
            .into_iter()
            .enumerate()
            .chain(pages.into_iter().enumerate());
        hits.extend(ranked.map(|(rank, excerpt)| (rank, index, excerpt)));
    }
    hits.sort_by_key(|(rank, ..)| *rank);
    let candidates = merge(
        hits.into_iter().map(|(_, query, excerpt)| (query, excerpt)),
        cx.settings.report.deduplicate,
    );

    let fetches = candidates.into_iter().map(|candidate| {
        let url = &candidate.excerpt.url;
        let own = BTreeMap::from_iter(
            read.get(&canonical(url))
                .map(|read| (url.clone(), read.clone())),
        );
        let queries = candidate.queries.iter().map(|i| wanted(*i, own.clone()));
        let queries = queries.collect();
        fetch(cx.lane(), candidate, queries)
    });
    let fetched = join_all(fetches.collect::<Vec<_>>()).await;
    let mut found: Vec<Candidate> = fetched.into_iter().collect::<Result<_, _>>()?;
    let carried = std::mem::take(&mut state.found).into_iter();
    let carried = Vec::from_iter(
        carried.filter(|old| found.iter().all(|new| new.excerpt.url != old.excerpt.url)),
    );
    found.extend(carried);
    state.found = found;

    match errors.first() {
        Some(error) if state.docs.is_empty() && state.found.is_empty() => {
            Err(Halt::suspend(SuspendReason::Outage, error))
        }
        Some(error) if errors.len() == sent.len() => Ok(Done::failed(error)),
        _ if sent.is_empty() => Ok(Done::skipped("no queries")),
        _ => Ok(Done::ok(plural(state.found.len(), "source"))),
    }
}

/// One candidate for each source, or for each hit where de-duplication is off.
fn merge(hits: impl Iterator<Item = (usize, Excerpt)>, deduplicate: bool) -> Vec<Candidate> {
    let mut candidates: IndexMap<String, Candidate> = IndexMap::new();
    for (number, (query, excerpt)) in hits.enumerate() {
        let key = if deduplicate {
            canonical(&excerpt.url)
        } else {
            number.to_string()
        };
        let passages = excerpt.passages.clone();
        let candidate = candidates.entry(key).or_insert(Candidate {
            excerpt,
            queries: Vec::new(),
            caveat: None,
        });
        candidate.excerpt.absorb(passages);
        if !candidate.queries.contains(&query) {
            candidate.queries.push(query);
        }
    }
    candidates.into_values().collect()
}

async fn fetch(
    mut lane: Lane<'_>,
    mut candidate: Candidate,
    wanted: Vec<Wanted>,
) -> Result<Candidate, Halt> {
    candidate.caveat = read_page(&mut lane, &mut candidate.excerpt, &wanted).await?;
    Ok(candidate)
}
