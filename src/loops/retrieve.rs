//! Searches the folder and the web, for any loop.

use serde::{Deserialize, Serialize};

use crate::engine::{Halt, Lane};
use crate::services::{Excerpt, Passage, Wanted};

/// How much of each source goes into a prompt as it is.
const PASSAGE_WORDS: usize = 250;
/// The passage number of a search snippet, which no passage of a page has.
const SNIPPET: u32 = u32::MAX;

/// What one query found.
#[derive(Default)]
pub struct Found {
    /// From the folder, with their passages.
    pub files: Vec<Excerpt>,
    /// From the web, with a snippet each.
    pub pages: Vec<Excerpt>,
    pub error: Option<String>,
}

/// What one source has on a query.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extract {
    pub url: String,
    pub title: String,
    pub text: String,
}

/// The inner error is a search that failed, which is not one that found nothing.
pub async fn extracts(
    lane: &mut Lane<'_>,
    query: &str,
) -> Result<Result<Vec<Extract>, String>, Halt> {
    let wanted = Wanted {
        query: query.to_owned(),
        words: PASSAGE_WORDS,
        ..Wanted::default()
    };
    let Found {
        files,
        mut pages,
        error,
    } = search(lane, &wanted).await?;
    for page in &mut pages {
        read_page(lane, page, std::slice::from_ref(&wanted)).await?;
    }
    let extract = |own: Excerpt| Extract {
        text: own.text_with_headings(),
        url: own.url,
        title: own.title,
    };
    let found = Vec::from_iter(files.into_iter().chain(pages).map(extract));
    Ok(error.filter(|_| found.is_empty()).map_or(Ok(found), Err))
}

pub async fn search(lane: &mut Lane<'_>, wanted: &Wanted) -> Result<Found, Halt> {
    let settings = &lane.cx.settings.search;
    let mut found = Found::default();
    if settings.folder.is_some() {
        match lane.folder(wanted, settings.results).await? {
            Ok(files) => found.files = files,
            Err(failure) => found.error = Some(failure.message),
        }
    }
    if settings.searxng.is_some() {
        match lane.search(&wanted.query).await? {
            Ok(results) => {
                results
                    .warnings
                    .into_iter()
                    .for_each(|warning| lane.warn(warning));
                let snippets = results.hits.into_iter().take(settings.results).map(|hit| {
                    let snippet = Passage {
                        number: SNIPPET,
                        heading: String::new(),
                        text: hit.snippet,
                    };
                    let title = if hit.title.is_empty() {
                        hit.url.clone()
                    } else {
                        hit.title
                    };
                    Excerpt {
                        url: hit.url,
                        title,
                        passages: vec![snippet],
                        length: 0,
                    }
                });
                found.pages = snippets.collect();
            }
            Err(failure) => found.error = Some(failure.message),
        }
    }
    found.error.iter().for_each(|error| lane.warn(error));
    Ok(found)
}

/// Replaces a web result's snippet by passages of its page, or says why it could not.
pub async fn read_page(
    lane: &mut Lane<'_>,
    excerpt: &mut Excerpt,
    wanted: &[Wanted],
) -> Result<Option<String>, Halt> {
    if excerpt
        .passages
        .iter()
        .any(|passage| passage.number != SNIPPET)
    {
        return Ok(None);
    }
    match lane.page(&excerpt.url, wanted).await? {
        Ok(page) if page.title == page.url => {
            *excerpt = Excerpt {
                title: excerpt.title.clone(),
                ..page
            }
        }
        Ok(page) => *excerpt = page,
        Err(failure) => {
            lane.warn(format!(
                "only the snippet of {} could be read: {failure}",
                excerpt.url
            ));
            excerpt
                .passages
                .retain(|snippet| !snippet.text.trim().is_empty());
            return Ok(Some(failure.message));
        }
    }
    Ok(None)
}
