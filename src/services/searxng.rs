//! SearXNG's JSON API.

use std::time::Duration;

use anyhow::Result;
use reqwest::StatusCode;
use reqwest::header::LOCATION;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AttemptError, Next, http};
use crate::config::Address;
use crate::run::FailureKind;
use crate::text::format::plural;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Searxng {
    address: Address,
    client: reqwest::Client,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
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
        Ok(Self {
            address: address.clone(),
            client,
        })
    }

    pub async fn search(&self, query: &str) -> Result<Results, AttemptError> {
        let fail = |next, what: &str| {
            AttemptError::new(next, format!("SearXNG at {} {what}", self.address))
        };
        let outage = |what: &str| fail(Next::GiveUp(FailureKind::Outage), what);
        let unreachable = |cause: String| {
            fail(
                Next::Wait(None),
                &format!("does not answer: {cause}; start it, or correct search.searxng"),
            )
        };

        let request = self
            .client
            .get(format!("{}/search", self.address.for_request()));
        let request = request.query(&[("q", without_commands(query).as_str()), ("format", "json")]);
        let response = request
            .send()
            .await
            .map_err(|error| unreachable(http::cause(&error)))?;
        let (status, retry_after) = (response.status(), http::retry_after(&response));
        // The limiter sends a client that it suspects to the front page.
        let is_limited = status == StatusCode::TOO_MANY_REQUESTS
            || (status == StatusCode::FOUND
                && http::header(&response, LOCATION).as_deref() == Some("/"));
        let body = http::body(response).await.map_err(unreachable)?;
        let answer = || {
            format!(
                "answered {status}: {}",
                crate::text::quote(&String::from_utf8_lossy(&body))
            )
        };
        match status {
            StatusCode::FORBIDDEN => Err(outage(
                "refuses JSON (403); add `json` to search.formats in its settings.yml and restart \
                 it",
            )),
            _ if is_limited => Err(outage(
                "is limiting requests; on your own instance, set server.limiter to false or put \
                 this machine on the limiter's pass list",
            )),
            StatusCode::BAD_REQUEST => Err(fail(Next::GiveUp(FailureKind::Refused), &answer())),
            _ if status.is_server_error() => Err(fail(Next::Wait(retry_after), &answer())),
            _ if status.is_success() => parse(&body).map_err(|what| outage(&what)),
            _ => Err(outage(&format!(
                "answered {status}; set search.searxng to its front page"
            ))),
        }
    }
}

/// SearXNG takes a word that starts with one of these as a command, which may redirect elsewhere.
fn without_commands(query: &str) -> String {
    let words = query
        .split_whitespace()
        .map(|word| word.trim_start_matches(['!', ':', '<']));
    words.collect::<Vec<_>>().join(" ")
}

fn parse(body: &[u8]) -> Result<Results, String> {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let results = reply["results"].as_array();
    let results = results.ok_or("did not answer with search results; check search.searxng")?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let hits: Vec<Hit> = (results.iter())
        .map(|hit| Hit {
            url: text(&hit["url"]),
            title: text(&hit["title"]),
            snippet: text(&hit["content"]),
        })
        .filter(|hit| !hit.url.is_empty())
        .collect();

    let silent = reply["unresponsive_engines"]
        .as_array()
        .into_iter()
        .flatten();
    let silent: Vec<_> = silent
        .map(|pair| format!("{} ({})", text(&pair[0]), text(&pair[1])))
        .collect();
    let mut warnings = Vec::new();
    if !silent.is_empty() {
        let engines = silent.join(", ");
        if hits.is_empty() {
            return Err(format!(
                "got no answer from its engines: {engines}; wait, or enable others"
            ));
        }
        warnings.push(format!("some search engines did not answer: {engines}"));
    }
    if hits.len() < results.len() {
        warnings.push(format!(
            "skipped {} with no address",
            plural(results.len() - hits.len(), "result")
        ));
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

        assert_eq!(
            parse(br#"{"results":[]}"#),
            Ok(Results {
                hits: vec![],
                warnings: vec![]
            })
        );
    }

    #[test]
    fn a_malformed_result_does_not_spoil_the_others() {
        let body = br#"{"results":[{"url":"a"},{"url":null},"junk",{"url":"b","content":null}]}"#;
        let results = parse(body).unwrap();
        assert_eq!(
            results.hits.iter().map(|hit| &hit.url).collect::<Vec<_>>(),
            ["a", "b"]
        );
        assert_eq!(results.warnings, ["skipped 2 results with no address"]);
    }

    #[test]
    fn a_query_cannot_give_commands() {
        assert_eq!(
            without_commands("!!ddg tides :fr <3 a!b"),
            "ddg tides fr 3 a!b"
        );
    }
}
