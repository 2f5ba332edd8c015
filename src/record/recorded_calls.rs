//! Recorded replies, found by their request and by how often that has been made.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::volatile::{self, Volatile};
use crate::engine::hash;
use crate::run::{Call, CallKind};
use crate::text::Shingles;
use crate::text::format::plural;
use crate::text::secrets::each_string;
use crate::wire::http::{Reply, Request};

/// Least similarity at which two requests are versions of one.
const RELATED: f64 = 0.05;
/// How many unused calls are searched for the one that a request is a change of.
const NEAREST_OF: usize = 64;
const MASK: &str = "‹ignored›";
/// How long a reply waits for one that came before it in the recording, and has not been asked for.
const PATIENCE: Duration = Duration::from_millis(500);
/// The time between the replies to parallel calls, in which the program takes each.
const SPACING: Duration = Duration::from_millis(4);

type Index = HashMap<String, Vec<usize>>;

#[derive(Default)]
pub struct RecordedCalls {
    /// Whether a request that none of them answers may go out.
    pub is_live: bool,
    /// The index from which the calls count as the new run's own, and not as inherited.
    pub own_from: Option<usize>,
    /// Each call, and whether it has been used. The earlier of two equal requests answers first.
    calls: Vec<(Arc<Call>, bool)>,
    exact: Index,
    /// The calls by their request without its dates and ids. Most replays never need it.
    loose: OnceCell<Index>,
    ignore: Vec<Regex>,
    /// Each text that `ignore` let pass, as it was recorded and as it is now.
    ignored: BTreeSet<(String, String)>,
    /// Each id that the program made up when it was recorded, and what it has in its place now.
    ids: BTreeMap<String, String>,
    /// Absent unless the replies are to come in their recorded order.
    order: Option<watch::Sender<Order>>,
}

struct Order {
    /// The lanes of the replies that are still to be given.
    due: BTreeSet<u32>,
    last_given: Instant,
}

/// The recorded call that answers a request.
pub(super) struct Found {
    pub call: Arc<Call>,
    at: usize,
    is_own: bool,
    /// The recorded ids in its reply, with today's.
    ids: Vec<(String, String)>,
}

/// Lets the next reply go when it is dropped.
pub(super) struct Turn(watch::Sender<Order>, u32);

impl RecordedCalls {
    /// Going live gives a server that failed another chance.
    pub fn new(calls: Vec<Arc<Call>>, ignore: &[Regex], is_live: bool) -> Self {
        let usable = calls
            .into_iter()
            .filter(|call| !(is_live && call.is_outage()));
        let mut recorded = Self {
            is_live,
            calls: usable.map(|call| (call, false)).collect(),
            ignore: ignore.to_vec(),
            ..Self::default()
        };
        recorded.exact = recorded.index(|request| hash(&recorded.masked(request).0));
        recorded
    }

    /// Has the replies to the first `count` calls come in the order in which they once did, since
    /// a program may use parallel replies as they arrive.
    pub fn keep_order(&mut self, count: usize) {
        let due = self
            .calls
            .iter()
            .take(count)
            .map(|(call, _)| call.place.lane)
            .collect();
        let last_given = Instant::now();
        self.order = Some(watch::Sender::new(Order { due, last_given }));
    }

    fn index(&self, key: impl Fn(&Request) -> String) -> Index {
        let mut index = Index::new();
        for (at, (call, _)) in self.calls.iter().enumerate() {
            if let Some(request) = Request::as_asked(call) {
                index.entry(key(&request)).or_default().push(at);
            }
        }
        index
    }

    /// Uses up the call that answers `asked`. A model that is asked once more than it was may well
    /// say something else, so only a search or a `GET` is answered twice.
    pub(super) fn take(&mut self, asked: &Call, request: &Request) -> Option<Found> {
        if self.calls.is_empty() {
            return None;
        }
        let (fields, ignored_now) = self.masked(request);
        let may_repeat =
            request.method == "GET" || !matches!(asked.kind, CallKind::Model | CallKind::Page);
        let fitting = |index: &'_ Index, key: String| -> Vec<usize> {
            let equal = index.get(&key).into_iter().flatten().copied();
            equal
                .filter(|at| is_same_place(&self.calls[*at].0, asked))
                .collect()
        };
        let is_unused = |at: &usize| !self.calls[*at].1;
        let exact = fitting(&self.exact, hash(&fields));
        let loosely = || {
            let now = Volatile::of(fields.clone(), asked);
            let key = |request: &Request| hash(&Volatile::of(self.masked(request).0, asked).rest);
            let alike = fitting(self.loose.get_or_init(|| self.index(key)), hash(&now.rest));
            alike.into_iter().filter(is_unused).find_map(|at| {
                let call = &self.calls[at].0;
                let then = Volatile::of(self.masked(&Request::as_asked(call)?).0, call);
                Some((at, then.ids_if_same(&now)?))
            })
        };
        let (at, ids) = (exact
            .iter()
            .copied()
            .find(is_unused)
            .map(|at| (at, Vec::new())))
        .or_else(loosely)
        .or(exact
            .last()
            .filter(|_| may_repeat)
            .map(|at| (*at, Vec::new())))?;

        self.calls[at].1 = true;
        self.ids.extend(ids);
        let call = self.calls[at].0.clone();
        if !ignored_now.is_empty() {
            let texts = self
                .masked(&Request::as_asked(&call)?)
                .1
                .into_iter()
                .zip(ignored_now);
            self.ignored
                .extend(texts.filter(|(recorded, now)| recorded != now));
        }
        let body = (!self.ids.is_empty()).then(|| Reply::of(&call).body);
        let body = String::from_utf8_lossy(body.as_deref().unwrap_or_default());
        let ids = volatile::ids_in(&body);
        let ids = ids
            .filter_map(|id| Some((id.to_owned(), self.ids.get(id)?.clone())))
            .collect();
        let is_own = self.own_from.is_some_and(|first| at >= first);
        Some(Found {
            call,
            at,
            is_own,
            ids,
        })
    }

    pub(super) fn put_back(&mut self, found: &Found) {
        self.calls[found.at].1 = false;
    }

    /// Lets later replies go without waiting for that of `found`, which will not be given.
    pub(super) fn pass_over(&self, found: &Found) {
        drop(
            self.order
                .clone()
                .map(|order| Turn(order, found.call.place.lane)),
        );
    }

    /// Waits until the reply of `found` is due.
    pub(super) fn turn_of(&self, found: &Found) -> impl Future<Output = Option<Turn>> + use<> {
        let lane = found.call.place.lane;
        let order = self
            .order
            .clone()
            .filter(|order| order.borrow().due.contains(&lane));
        let ended = |call: &Call| {
            call.started?
                .checked_add(Duration::from_millis(call.ms))
                .ok()
        };
        let overlaps = |at: usize| {
            let pair = self.calls.get(at.wrapping_sub(1)).zip(self.calls.get(at));
            pair.is_some_and(|((a, _), (b, _))| !a.inherited && b.started < ended(a))
        };
        let is_parallel = overlaps(found.at) || overlaps(found.at + 1);
        async move {
            let order = order?;
            let (mut changes, mut has_waited) = (order.subscribe(), false);
            while order
                .borrow()
                .due
                .first()
                .is_some_and(|first| *first < lane)
            {
                has_waited = true;
                if timeout(PATIENCE, changes.changed()).await.is_err() {
                    order.send_modify(|order| order.due = order.due.split_off(&lane));
                }
            }
            if has_waited || is_parallel {
                let at = order.borrow().last_given + SPACING;
                sleep_until(at).await;
            }
            Some(Turn(order, lane))
        }
    }

    /// The recorded call that `asked` is most likely a change of.
    pub fn nearest(&self, asked: &Call) -> Option<&Arc<Call>> {
        let shingles = |call: &Call| {
            let mut texts = Vec::new();
            each_string(&mut call.asked(), &mut |text| texts.push(text.clone()));
            Shingles::of(&texts.join(" "))
        };
        let mut unused = self
            .unused()
            .filter(|call| call.kind == asked.kind)
            .take(NEAREST_OF)
            .peekable();
        let wanted = unused.peek().map(|_| shingles(asked))?;
        (unused.map(|call| (shingles(call).similarity(&wanted), call)))
            .filter(|(similarity, _)| *similarity >= RELATED)
            .reduce(|best, next| if next.0 > best.0 { next } else { best })
            .map(|(_, call)| call)
    }

    /// `asked` and `recorded` to be shown side by side, alike in all that does not count.
    pub fn to_compare(&self, asked: &Call, recorded: Option<&Arc<Call>>) -> (Value, Option<Value>) {
        let shown = |call: &Call| {
            let mut fields = call.asked();
            mask(&mut fields, &self.ignore);
            fields
        };
        let (now, mut then) = (shown(asked), recorded.map(|call| shown(call)));
        if let Some((fields, call)) = then.as_mut().zip(recorded) {
            volatile::bring_up_to_date(fields, call, &Volatile::of(now.clone(), asked));
            if asked.kind != CallKind::Page && fields.is_object() {
                fields["endpoint"] = now["endpoint"].clone();
            }
        }
        (now, then)
    }

    pub fn has_unused_inherited(&self) -> bool {
        let mut inherited = self.calls.iter().take(self.own_from.unwrap_or(usize::MAX));
        inherited.any(|(_, is_used)| !is_used)
    }

    pub fn unused(&self) -> impl Iterator<Item = &Arc<Call>> {
        (self.calls.iter()).filter_map(|(call, is_used)| (!is_used).then_some(call))
    }

    /// The request with a mark for each ignored text, and those texts.
    fn masked(&self, request: &Request) -> (Value, Vec<String>) {
        let mut fields = request.fields_for_any_server();
        let found = mask(&mut fields, &self.ignore);
        (fields, found)
    }

    /// Says what differed from the recording, and was let pass.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let ids = self.ids.first_key_value().map(|(recorded, now)| {
            let count = plural(self.ids.len(), "id");
            format!("took {count} for made up anew, such as {now} for the recorded {recorded}")
        });
        (self.ignored.iter())
            .map(|(recorded, now)| format!("--ignore took “{now}” for the recorded “{recorded}”"))
            .chain(ids)
    }
}

impl Found {
    /// A model may repeat an id of the prompt's, which the program must then know.
    pub fn reply(&self) -> Reply {
        let mut reply = Reply::of(&self.call);
        for (then, now) in &self.ids {
            reply.body = String::from_utf8_lossy(&reply.body)
                .replace(then, now)
                .into();
        }
        reply
    }

    /// `asked`, with this reply and with any edit that the reply was given to.
    pub fn as_reply_to(&self, mut asked: Call) -> Call {
        if self.call.edited_from.is_some() && asked.edited_from.is_none() {
            let edited = self.call.whole().request;
            asked.edited_from = Some(std::mem::replace(&mut asked.request, edited));
        }
        let mut reply = self.call.reply.clone();
        for (then, now) in &self.ids {
            each_string(Arc::make_mut(&mut reply), &mut |text| {
                *text = text.replace(then, now)
            });
        }
        Call {
            reply,
            failure: self.call.failure.clone(),
            inherited: !self.is_own,
            usage: self.call.usage,
            ms: self.call.ms,
            ..asked
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.send_modify(|order| {
            order.due.remove(&self.1);
            order.last_given = Instant::now();
        });
    }
}

/// A model or a search may be at another server in a replay. A page is known by its whole address,
/// of which the proxy's routes see only the end.
fn is_same_place(recorded: &Call, asked: &Call) -> bool {
    let path = |call| Request::of(call).map(|request| volatile::without_ids(request.path()));
    asked.kind != CallKind::Page
        || path(recorded).zip(path(asked)).is_some_and(|(then, now)| {
            let is_end_of = |end: &str, all: &str| end.starts_with('/') && all.ends_with(end);
            then == now || is_end_of(&then, &now) || is_end_of(&now, &then)
        })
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
