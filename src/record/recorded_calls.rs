//! Recorded replies, found by their request and by how often that has been made.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use regex::Regex;
use serde_json::Value;

use crate::engine::hash;
use crate::run::{Call, CallKind};
use crate::text::Shingles;
use crate::text::secrets::each_string;

/// Least similarity at which two requests are versions of one.
const RELATED: f64 = 0.05;
const MASK: &str = "‹ignored›";

#[derive(Default)]
pub struct RecordedCalls {
    /// Whether a request that none of them answers may go out.
    pub is_live: bool,
    /// Each call, and whether it has been used. The earlier of two equal requests answers first.
    calls: Vec<(Arc<Call>, bool)>,
    by_hash: HashMap<String, Vec<usize>>,
    ignore: Vec<Regex>,
    /// Each text that `ignore` let pass, as it was recorded and as it is now.
    ignored: BTreeSet<(String, String)>,
}

impl RecordedCalls {
    /// Going live gives a server that failed another chance.
    pub fn new(calls: Vec<Arc<Call>>, ignore: &[Regex], is_live: bool) -> Self {
        let mut recorded = Self {
            is_live,
            ignore: ignore.to_vec(),
            ..Self::default()
        };
        for call in calls
            .into_iter()
            .filter(|call| !(is_live && call.is_outage()))
        {
            let key = hash(&recorded.masked(&call).0);
            recorded
                .by_hash
                .entry(key)
                .or_default()
                .push(recorded.calls.len());
            recorded.calls.push((call, false));
        }
        recorded
    }

    /// A model that is asked once more than it was may well say something else, so that request
    /// has no answer.
    pub fn take(&mut self, asked: &Call) -> Option<Arc<Call>> {
        let (request, now) = self.masked(asked);
        let equal = self.by_hash.get(&hash(&request))?;
        let unused = equal.iter().find(|at| !self.calls[**at].1);
        let at = *unused.or(equal.last().filter(|_| asked.kind != CallKind::Model))?;
        self.calls[at].1 = true;
        let call = self.calls[at].0.clone();
        let texts = self.masked(&call).1.into_iter().zip(now);
        self.ignored
            .extend(texts.filter(|(recorded, now)| recorded != now));
        Some(call)
    }

    /// The recorded call that `asked` is most likely a change of.
    pub fn nearest(&self, asked: &Call) -> Option<&Arc<Call>> {
        let shingles = |call: &Call| {
            let mut texts = Vec::new();
            each_string(&mut call.asked(), &mut |text| texts.push(text.clone()));
            Shingles::of(&texts.join(" "))
        };
        let wanted = shingles(asked);
        (self.unused().filter(|call| call.kind == asked.kind))
            .map(|call| (shingles(call).similarity(&wanted), call))
            .filter(|(similarity, _)| *similarity >= RELATED)
            .reduce(|best, next| if next.0 > best.0 { next } else { best })
            .map(|(_, call)| call)
    }

    pub fn unused(&self) -> impl Iterator<Item = &Arc<Call>> {
        (self.calls.iter()).filter_map(|(call, is_used)| (!is_used).then_some(call))
    }

    /// The request with a mark for each ignored text, and those texts.
    pub fn masked(&self, call: &Call) -> (Value, Vec<String>) {
        let mut request = call.asked();
        let found = mask(&mut request, &self.ignore);
        (request, found)
    }

    /// Says what `--ignore` let pass.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        (self.ignored.iter())
            .map(|(recorded, now)| format!("--ignore took “{now}” for the recorded “{recorded}”"))
    }
}

/// Puts a mark for each match of `patterns`, and returns the matches.
pub(super) fn mask(value: &mut Value, patterns: &[Regex]) -> Vec<String> {
    let mut found = Vec::new();
    each_string(value, &mut |text| {
        for pattern in patterns {
            found.extend(
                pattern
                    .find_iter(text)
                    .map(|found| found.as_str().to_owned()),
            );
            *text = pattern.replace_all(text, MASK).into_owned();
        }
    });
    found
}
