//! Searches the folder and the web, for any loop.

use serde::{Deserialize, Serialize};

use crate::engine::{Halt, Lane};
use crate::services::{Excerpt, Passage, Wanted};

/// Words of each source that go into a prompt as they are.
const PASSAGE_WORDS: usize = 250;
/// The passage number of a search snippet, which no passage of a page has.
const SNIPPET: u32 = u32::MAX;

/// What one query found.
#[derive(Default)]
pub struct Found {
    /// Sources in the folder, with their passages.
    pub files: Vec<Excerpt>,
    /// Sources on the web, with a snippet each.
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

/// Searches and reads. The inner error is a search that failed, not one that found nothing.
pub async fn extracts(
    lane: &mut Lane<'_>,
    query: &str,
) -> Result<Result<Vec<Extract>, String>, Halt> {
    let wanted = Wanted {
        query: query.to_owned(),
        words: PASSAGE_WORDS,
        ..Wanted::default()
    };
    let mut found = search(lane, &wanted).await?;
    for page in &mut found.pages {
        read_page(lane, page, std::slice::from_ref(&wanted)).await?;
    }
    let extract = |excerpt: Excerpt| Extract {
        text: excerpt.text_with_headings(),
        url: excerpt.url,
        title: excerpt.title,
    };
    found.files.extend(found.pages);
    Ok(match found.error {
        Some(error) if found.files.is_empty() => Err(error),
        _ => Ok(found.files.into_iter().map(extract).collect()),
    })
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
                results.warnings.iter().for_each(|text| lane.warn(text));
                for hit in results.hits.iter().take(settings.results) {
                    let title = Some(&hit.title).filter(|title| !title.is_empty());
                    let page = snippet(&hit.url, title.unwrap_or(&hit.url), &hit.snippet);
                    found.pages.push(page);
                }
            }
            Err(failure) => found.error = Some(failure.message),
        }
    }
    found.error.iter().for_each(|error| lane.warn(error));
    Ok(found)
}

/// An excerpt of one passage, whose place in its source is not known.
pub fn snippet(url: &str, title: &str, text: &str) -> Excerpt {
    let passage = Passage {
        number: SNIPPET,
        heading: String::new(),
        text: text.to_owned(),
    };
    Excerpt {
        url: url.to_owned(),
        title: title.to_owned(),
        passages: vec![passage],
        length: 0,
    }
}

/// Replaces a web result's snippet by passages of its page, or says why it could not.
pub async fn read_page(
    lane: &mut Lane<'_>,
    excerpt: &mut Excerpt,
    wanted: &[Wanted],
) -> Result<Option<String>, Halt> {
    let (url, passages) = (&excerpt.url, &mut excerpt.passages);
    if passages.iter().any(|passage| passage.number != SNIPPET) {
        return Ok(None);
    }
    match lane.page(url, wanted).await? {
        Ok(mut page) => {
            if page.title == page.url {
                page.title.clone_from(&excerpt.title);
            }
            *excerpt = page;
            Ok(None)
        }
        Err(why) => {
            lane.warn(format!("only the snippet of {url} could be read: {why}"));
            passages.retain(|snippet| !snippet.text.trim().is_empty());
            Ok(Some(why.message))
        }
    }
}
