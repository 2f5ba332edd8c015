//! Recorded replies, found by their request and by how often that has been made.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use regex::Regex;
use serde_json::Value;

use super::exchange::Asked;
use crate::engine::hash;
use crate::run::{Call, CallKind, FailureKind};
use crate::text::Shingles;

/// Requests that share less than this are not two versions of one.
const RELATED: f64 = 0.05;
const MASK: &str = "‹ignored›";

#[derive(Default)]
pub struct Answers {
    /// The earlier of two equal requests is answered first.
    calls: Vec<(Arc<Call>, bool)>,
    by_hash: HashMap<String, Vec<usize>>,
    ignore: Vec<Regex>,
    /// Each text that `ignore` made no matter, as it was recorded and as it is now.
    pub ignored: BTreeSet<(String, String)>,
}

impl Answers {
    /// Going live gives a server that failed another chance.
    pub fn new(calls: impl Iterator<Item = Arc<Call>>, ignore: &[Regex], is_live: bool) -> Self {
        let is_outage = |call: &Arc<Call>| {
            call.failure
                .as_ref()
                .is_some_and(|own| own.fault == FailureKind::Outage)
        };
        let calls = calls.filter(|call| !(is_live && is_outage(call)));
        let mut answers = Self {
            ignore: ignore.to_vec(),
            ..Self::default()
        };
        for (at, call) in calls.enumerate() {
            let key = hash(&answers.masked(&call.request).0);
            answers.by_hash.entry(key).or_default().push(at);
            answers.calls.push((call, false));
        }
        answers
    }

    /// A model that is asked once more than it was may well say something else, so it
    /// has no answer.
    pub fn take(&mut self, asked: &Asked) -> Option<Arc<Call>> {
        let (request, now) = self.masked(&asked.request);
        let equal = self.by_hash.get(&hash(&request))?;
        let unused = equal.iter().find(|at| !self.calls[**at].1);
        let (call, is_used) =
            &mut self.calls[*unused.or(equal.last().filter(|_| asked.kind != CallKind::Model))?];
        *is_used = true;
        let call = call.clone();
        let pairs = self.masked(&call.request).1.into_iter().zip(now);
        self.ignored
            .extend(pairs.filter(|(recorded, now)| recorded != now));
        Some(call)
    }

    /// The recorded call that `asked` is most likely a change of.
    pub fn nearest(&self, asked: &Asked) -> Option<&Arc<Call>> {
        let shingles = |request: &Value| {
            let (mut request, mut texts) = (request.clone(), Vec::new());

            crate::text::secrets::each_string(&mut request, &mut |text| texts.push(text.clone()));
            Shingles::of(&texts.join(" "))
        };
        let own = shingles(&asked.request);
        let alike = self.unused().filter(|call| call.kind == asked.kind);
        let likeness = alike.map(|call| (shingles(&call.request).similarity(&own), call));
        likeness
            .filter(|(likeness, _)| *likeness >= RELATED)
            .reduce(|best, next| if next.0 > best.0 { next } else { best })
            .map(|(_, call)| call)
    }

    pub fn unused(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.calls
            .iter()
            .filter(|(_, is_used)| !is_used)
            .map(|(call, _)| call)
    }

    /// With a mark for each ignored text, and those texts.
    pub fn masked(&self, request: &Value) -> (Value, Vec<String>) {
        let (mut request, mut found) = (request.clone(), Vec::new());
        crate::text::secrets::each_string(&mut request, &mut |text| {
            for pattern in &self.ignore {
                found.extend(pattern.find_iter(text).map(|own| own.as_str().to_owned()));
                *text = pattern.replace_all(text, MASK).into_owned();
            }
        });
        (request, found)
    }
}
