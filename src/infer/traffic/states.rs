//! The states that a program would have saved after each step, had it saved any.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Traffic;
use super::outcome::Panel;
use super::rounds::Role;
use crate::infer::trace::{Cause, Frame};
use crate::run::{Call, SharedField, State};

/// The fields that a round leaves to the next.
const LASTING: [&str; 2] = ["goal", "docs"];

/// Builds the frames of one run.
pub struct States<'t> {
    traffic: &'t Traffic<'t>,
    fields: IndexMap<String, Arc<SharedField>>,
    queries: Vec<&'t str>,
    docs: Vec<Arc<Value>>,
    addresses: HashSet<&'t str>,
    pub frames: Vec<Frame>,
}

impl<'t> States<'t> {
    pub fn new(traffic: &'t Traffic<'t>) -> Self {
        Self {
            traffic,
            fields: IndexMap::new(),
            queries: Vec::new(),
            docs: Vec::new(),
            addresses: HashSet::new(),
            frames: Vec::new(),
        }
    }

    pub fn start(&mut self, goal: Option<String>, at: Option<Timestamp>) {
        if let Some(goal) = goal {
            self.set("goal", goal);
        }
        self.frames.push(Frame {
            at,
            ..self.frame(Cause::Input, &[])
        });
    }

    /// Adds a step for each stretch of calls with one role.
    pub fn add_round(&mut self, number: u32, round: &[usize], panel: &Panel, is_finished: bool) {
        let roles = &self.traffic.roles;
        self.fields.retain(|name, _| LASTING.contains(&&**name));
        self.queries.clear();
        self.set("round", number);
        let mut report = panel.report(round);
        let last_judge = round.iter().rfind(|at| roles[**at] == Role::Judge);
        for step in round.chunk_by(|a, b| roles[*a] == roles[*b]) {
            self.add_searches(step);
            if let Some((_, report)) = report.take_if(|(writer, _)| step.contains(writer)) {
                self.set("report", report);
            }
            if step.last() == last_judge {
                (panel.fields().into_iter()).for_each(|(name, value)| self.set(&name, value));
            } else if last_judge.is_none() {
                self.add_reply(step);
            }
            self.frames.push(Frame {
                node: Some(<&str>::from(roles[step[0]]).to_owned()),
                closes_round: Some(is_finished && step.last() == round.last()),
                ..self.frame(self.cause(step), step)
            });
        }
    }

    /// Adds the calls of a program that is no loop, all in one step.
    pub fn add_calls(&mut self, calls: &[usize], has_ended: bool) {
        self.set("round", 1);
        self.add_searches(calls);
        self.add_reply(calls);
        self.frames.push(Frame {
            closes_round: Some(has_ended),
            ..self.frame(Cause::Unsaved, calls)
        });
    }

    fn add_searches(&mut self, step: &[usize]) {
        let calls = step.iter().map(|at| self.traffic.calls[*at].call);
        let (queries, docs) = (self.queries.len(), self.docs.len());
        for search in calls.filter_map(|call| call.exchange().search.as_ref()) {
            self.queries.push(&search.query);
            let new = search
                .hits
                .iter()
                .filter(|hit| self.addresses.insert(&hit.url));
            self.docs.extend(new.map(|hit| Arc::new(json!(hit))));
        }
        if self.queries.len() > queries {
            self.set("queries", self.queries.clone());
        }
        if self.docs.len() > docs {
            let docs = SharedField::list(self.docs.clone());
            self.fields.insert("docs".to_owned(), docs.into());
        }
    }

    /// Where no judge was found, the last reply that has fields is there for the user to map.
    fn add_reply(&mut self, calls: &[usize]) {
        let mut replies = calls.iter().flat_map(|at| &self.traffic.calls[*at].fields);
        if let Some(reply) = replies.next_back() {
            self.set("reply", reply.clone());
        }
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        let field = SharedField::Plain(value.into());
        self.fields.insert(name.to_owned(), field.into());
    }

    fn cause(&self, step: &[usize]) -> Cause {
        let mut calls = step.iter().map(|at| self.traffic.calls[*at].call);
        let failures = calls.clone().map(|call| call.failure.as_ref());
        match failures.collect::<Option<Vec<_>>>().as_deref() {
            _ if calls.next_back().is_some_and(|call| is_under_way(call)) => Cause::Pending,
            Some([.., last]) => Cause::Failure(last.to_string()),
            _ => Cause::Step,
        }
    }

    fn frame(&self, cause: Cause, step: &[usize]) -> Frame {
        let calls = Vec::from_iter(step.iter().map(|at| self.traffic.labelled(*at)));
        Frame {
            state: State::Shared(Arc::new(self.fields.clone())),
            cause,
            at: calls.iter().filter_map(|call| end_of(call)).max(),
            closes_round: Some(false),
            calls,
            ..Frame::default()
        }
    }
}

pub fn is_under_way(call: &Call) -> bool {
    call.reply.is_null() && call.ms == 0
}

fn end_of(call: &Call) -> Option<Timestamp> {
    let taken = SignedDuration::from_millis(call.ms.try_into().ok()?);
    call.started?.checked_add(taken).ok()
}
