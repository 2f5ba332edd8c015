//! What every HTTP client here has in common.

use std::error::Error;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{AsHeaderName, RETRY_AFTER};
use reqwest::{Client, ClientBuilder, Response, redirect};

use crate::config::Address;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub const MAX_BODY_BYTES: usize = 20 << 20;

/// A client that follows no redirect, so that a request goes only where it was sent.
pub fn builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("loopscope/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none())
}

/// A client for one server. It bypasses the system proxy for loopback, which a proxy cannot reach.
pub fn builder_for(address: &Address) -> ClientBuilder {
    if address.is_loopback() {
        builder().no_proxy()
    } else {
        builder()
    }
}

pub async fn body(mut response: Response) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| cause(&error))? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BODY_BYTES {
            return Err(too_large(MAX_BODY_BYTES));
        }
    }
    Ok(bytes)
}

pub fn too_large(limit: usize) -> String {
    format!("the reply is larger than {} MB", limit >> 20)
}

pub fn header(response: &Response, name: impl AsHeaderName) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

/// The wait that a server asks for: in Azure's milliseconds, in seconds, or as a date.
pub fn retry_after(response: &Response) -> Option<Duration> {
    let number = |name: &str| header(response, name)?.trim().parse::<f64>().ok();
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(header(response, RETRY_AFTER)?);
        Some(Timestamp::now().duration_until(date.ok()?).as_secs_f64())
    };
    let seconds = number("retry-after-ms").map(|ms| ms / 1000.0);
    let seconds = seconds.or(number("retry-after")).or_else(until_date)?;
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}

/// The innermost cause, which unlike the outer ones holds no address and so no password.
pub fn cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    match causes.last() {
        _ if error.is_timeout() => "timed out".to_owned(),
        Some(cause) => cause.to_string(),
        None => "the request failed".to_owned(),
    }
}
