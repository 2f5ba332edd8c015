//! A call to a search service. Tavily, Serper, Bocha, SearXNG and most others have one shape: a
//! query in, and somewhere in the reply a list of objects with an address.

use serde_json::Value;

use super::http::{Reply, Request};
use crate::run::{Call, Search, SearchHit};

const QUERY: [&str; 4] = ["query", "q", "search_query", "searchQuery"];
const ADDRESS: [&str; 3] = ["url", "link", "href"];
const TITLE: [&str; 2] = ["title", "name"];
const TEXT: [&str; 6] = [
    "raw_content",
    "content",
    "text",
    "summary",
    "snippet",
    "description",
];

/// The query, if `request` is a search.
pub(super) fn query(request: &Request) -> Option<String> {
    let fields = (request.path().to_lowercase().contains("search")).then(|| request.fields())?;
    first_text(&fields, &QUERY)
}

pub(super) fn of(call: &Call) -> Option<Search> {
    let query = first_text(&Request::of(call)?.fields(), &QUERY)?;
    let reply = serde_json::from_slice(&Reply::of(call).body).unwrap_or_default();
    let hits = hits_in(&reply);
    Some(Search { query, hits })
}

/// The longest list of results, since there may be lists of images and related questions too.
fn hits_in(value: &Value) -> Vec<SearchHit> {
    let hit = |item: &Value| {
        Some(SearchHit {
            url: first_text(item, &ADDRESS)?,
            title: first_text(item, &TITLE)?,
            text: first_text(item, &TEXT).unwrap_or_default(),
        })
    };
    match value {
        Value::Array(items) => items.iter().filter_map(hit).collect(),
        Value::Object(fields) => {
            let size =
                |hits: &Vec<SearchHit>| hits.iter().map(|hit| 1 + hit.text.len()).sum::<usize>();
            fields
                .values()
                .map(hits_in)
                .max_by_key(size)
                .unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

fn first_text(value: &Value, names: &[&str]) -> Option<String> {
    let mut texts = names.iter().filter_map(|name| value[name].as_str());
    texts.find(|text| !text.is_empty()).map(String::from)
}
