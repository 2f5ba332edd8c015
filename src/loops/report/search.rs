//! `search`: runs the round's queries side by side, and gets the passages that answer them.

use std::collections::BTreeMap;

use futures::future::join_all;
use indexmap::IndexMap;
use itertools::{Itertools, chain};

use super::duplicates::canonical;
use super::queries::is_bare_title;
use super::state::{Candidate, State, UsedQuery};
use crate::engine::{Context, Done, Halt};
use crate::loops::retrieve::{read_page, search};
use crate::run::{Query, QueryResult, SuspendReason};
use crate::services::{Excerpt, Wanted};
use crate::text::format::plural;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let (goal, settings) = (cx.settings.goal.as_str(), &cx.settings.report);
    let sources = state.sources.iter().filter(|_| settings.deduplicate);
    let read = sources.map(|(address, seen)| (address.clone(), seen.passages.clone()));
    let read: BTreeMap<_, _> = read.collect();
    let want = |query: &Query| {
        let is_bare = is_bare_title(state, goal, &query.text, query.section.as_deref());
        Wanted {
            query: query.text.clone(),
            goal: if is_bare { "" } else { goal }.to_owned(),
            words: settings.passage_words,
            read: read.clone(),
        }
    };
    let wanted = state.queries.iter().map(want).collect_vec();
    let sent = state.queries.iter().positions(Query::is_sent).collect_vec();
    let searches = sent.iter().map(|&index| {
        let (mut lane, wanted) = (cx.lane(), &wanted[index]);
        async move { search(&mut lane, wanted).await }
    });

    let (mut hits, mut errors) = (Vec::new(), Vec::new());
    for (&index, found) in sent.iter().zip(join_all(searches).await) {
        let (found, query) = (found?, &mut state.queries[index]);
        query.result = match (found.error.clone(), found.files.len() + found.pages.len()) {
            (Some(error), 0) => QueryResult::Failed { error },
            (_, hits) => QueryResult::Found { hits },
        };
        match found.error {
            Some(error) => errors.push(error),
            None => state.used_queries.push(UsedQuery {
                text: query.text.clone(),
                round: cx.round,
            }),
        }
        let ranked = chain((0..).zip(found.files), (0..).zip(found.pages));
        hits.extend(ranked.map(|(rank, excerpt)| (rank, index, excerpt)));
    }

    let mut found = merge(hits, settings.deduplicate);
    let fetches = found.iter_mut().map(|candidate| {
        let (mut lane, url) = (cx.lane(), &candidate.excerpt.url);
        let passages = read.get(&canonical(url));
        let read = BTreeMap::from_iter(passages.map(|passages| (url.clone(), passages.clone())));
        let of_page = |&index: &usize| Wanted {
            read: read.clone(),
            ..wanted[index].clone()
        };
        let wanted = candidate.queries.iter().map(of_page).collect_vec();
        async move {
            let caveat = read_page(&mut lane, &mut candidate.excerpt, &wanted).await;
            caveat.map(|caveat| candidate.caveat = caveat)
        }
    });
    for fetched in join_all(fetches).await {
        fetched?;
    }
    state
        .found
        .retain(|old| found.iter().all(|new| new.excerpt.url != old.excerpt.url));
    state.found.splice(..0, found);

    match errors.first() {
        Some(error) if state.docs.is_empty() && state.found.is_empty() => {
            Err(Halt::suspend(SuspendReason::Outage, error))
        }
        Some(error) if errors.len() == sent.len() => Ok(Done::failed(error)),
        _ if sent.is_empty() => Ok(Done::skipped("no queries")),
        _ => Ok(Done::ok(plural(state.found.len(), "source"))),
    }
}

/// One candidate for each source, or for each hit where de-duplication is off. `hits` have their
/// rank and the index of their query.
fn merge(mut hits: Vec<(usize, usize, Excerpt)>, deduplicate: bool) -> Vec<Candidate> {
    // Each query's best source comes before any query's second, should the reading be cut short.
    hits.sort_by_key(|(rank, ..)| *rank);
    let mut candidates: IndexMap<String, Candidate> = IndexMap::new();
    for (number, (_, query, excerpt)) in hits.into_iter().enumerate() {
        let key = match deduplicate {
            true => canonical(&excerpt.url),
            false => number.to_string(),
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
