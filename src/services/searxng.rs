//! SearXNG's JSON API.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use reqwest::StatusCode;
use reqwest::header::LOCATION;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AttemptError, Next, http};
use crate::config::Address;
use crate::run::FailureKind;
use crate::text::format::{plural, quote};

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Searxng {
    address: Address,
    client: reqwest::Client,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub hits: Vec<Hit>,
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub url: String,
    pub title: String,
    pub snippet: String,
}

impl Searxng {
    pub fn new(address: &Address) -> Result<Self> {
        let client = http::builder_for(address).timeout(TIMEOUT).build()?;
        let address = address.clone();
        Ok(Self { address, client })
    }

    pub async fn search(&self, query: &str) -> Result<Results, AttemptError> {
        let fail = |next, what: &str| {
            AttemptError::new(next, format!("SearXNG at {} {what}", self.address))
        };
        let outage = |what: &str| fail(Next::GiveUp(FailureKind::Outage), what);
        let unreachable = |cause: String| {
            let what = format!("does not answer: {cause}; start it, or correct search.searxng");
            fail(Next::Wait(None), &what)
        };

        let url = format!("{}/search", self.address.for_request());
        let parameters = [("q", &*without_commands(query)), ("format", "json")];
        let response = self.client.get(url).query(&parameters).send().await;
        let response = response.map_err(|error| unreachable(http::cause(&error)))?;
        let (status, retry_after) = (response.status(), http::retry_after(&response));
        // The limiter sends a client that it suspects to the front page.
        let is_limited = status == StatusCode::TOO_MANY_REQUESTS
            || (status == StatusCode::FOUND
                && http::header(&response, LOCATION).as_deref() == Some("/"));
        let body = http::body(response).await.map_err(unreachable)?;
        let quoted = || quote(&String::from_utf8_lossy(&body));
        let answered = |next| fail(next, &format!("answered {status}: {}", quoted()));
        match status {
            StatusCode::FORBIDDEN => Err(outage(
                "refuses JSON (403); add `json` to search.formats in its settings.yml and restart \
                 it",
            )),
            _ if is_limited => Err(outage(
                "is limiting requests; on your own instance, set server.limiter to false or put \
                 this machine on the limiter's pass list",
            )),
            StatusCode::BAD_REQUEST => Err(answered(Next::GiveUp(FailureKind::Refused))),
            _ if status.is_server_error() => Err(answered(Next::Wait(retry_after))),
            _ if status.is_success() => parse(&body).map_err(|what| outage(&what)),
            _ => Err(outage(&format!(
                "answered {status}; set search.searxng to its front page"
            ))),
        }
    }
}

/// Strips the signs that make a word a command to SearXNG, which may redirect to another site.
fn without_commands(query: &str) -> String {
    let bare = |word| str::trim_start_matches(word, ['!', ':', '<']);
    query.split_whitespace().map(bare).join(" ")
}

fn parse(body: &[u8]) -> Result<Results, String> {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let results = reply["results"].as_array();
    let results = results.ok_or("did not answer with search results; check search.searxng")?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let hit = |result: &Value| Hit {
        url: text(&result["url"]),
        title: text(&result["title"]),
        snippet: text(&result["content"]),
    };
    let mut hits: Vec<Hit> = results.iter().map(hit).collect();
    hits.retain(|hit| !hit.url.is_empty());

    let mut warnings = Vec::new();
    if let Some(silent @ [_, ..]) = reply["unresponsive_engines"].as_array().map(Vec::as_slice) {
        let describe = |pair: &Value| format!("{} ({})", text(&pair[0]), text(&pair[1]));
        let engines = silent.iter().map(describe).join(", ");
        if hits.is_empty() {
            let what = format!("got no answer from its engines: {engines}; wait, or enable others");
            return Err(what);
        }
        warnings.push(format!("some search engines did not answer: {engines}"));
    }
    if hits.len() < results.len() {
        let skipped = plural(results.len() - hits.len(), "result");
        warnings.push(format!("skipped {skipped} with no address"));
    }
    Ok(Results { hits, warnings })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silent_engines_are_a_failure_only_when_nothing_was_found() {
        let down = br#"{"results":[],"unresponsive_engines":[["alpha","timeout"]]}"#;
        assert!(parse(down).unwrap_err().contains("alpha (timeout)"));

        let some = br#"{"results":[{"url":"u"}],"unresponsive_engines":[["alpha","timeout"]]}"#;
        assert!(parse(some).unwrap().warnings[0].contains("alpha"));

        assert_eq!(parse(br#"{"results":[]}"#), Ok(Results::default()));
    }

    #[test]
    fn a_malformed_result_does_not_spoil_the_others() {
        let body = br#"{"results":[{"url":"a"},{"url":null},"junk",{"url":"b","content":null}]}"#;
        let results = parse(body).unwrap();
        itertools::assert_equal(results.hits.iter().map(|hit| &hit.url), ["a", "b"]);
        assert_eq!(results.warnings, ["skipped 2 results with no address"]);
    }

    #[test]
    fn a_query_cannot_give_commands() {
        let query = without_commands("!!ddg tides :fr <3 a!b");
        assert_eq!(query, "ddg tides fr 3 a!b");
    }
}
