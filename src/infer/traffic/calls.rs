//! What each call asked, what it answered, and which earlier replies it quoted.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::{Itertools, chain};
use rayon::prelude::*;
use serde_json::Value;

use super::instructions::Instructions;
use super::reply;
use super::shingles::{Passage, Places, Word, unescaped, words};
use crate::run::{Call, CallKind, Turn};

/// How many calls back a quotation is looked for. The limit keeps the work linear.
pub const REACH: usize = 150;
/// How many of a conversation's last turns are read. Those before were read with earlier calls.
const TURNS: usize = 6;
/// Most parts of one reply that can be quoted apart.
const PARTS: usize = 6;
/// Least share of a reply's quoted words that one part must have to stand for the reply.
const MAIN_PART: f64 = 0.85;
/// Least likeness of a rewrite to its original.
const REWRITE: f64 = 0.25;

/// A call with what has been read from it. Calls are named by their index in the recording.
pub struct ReadCall<'a> {
    pub call: &'a Arc<Call>,
    /// The fields of the reply, if it is JSON or has tags.
    pub fields: Option<Value>,
    /// The whole reply, then its longest fields and blocks of code. For a search, its hits.
    parts: Vec<(Cow<'a, str>, Passage)>,
    /// The earlier replies in the prompt, oldest first.
    pub quotes: Vec<Quote>,
    pub instructions: Instructions,
    /// The later calls that quote the reply.
    pub quoted_by: Vec<usize>,
    /// Whether the reply gave the query of a later search.
    pub gives_query: bool,
}

#[derive(Clone, Copy)]
pub struct Quote {
    pub call: usize,
    /// The part of the reply that was taken; 0 for all of it.
    part: usize,
    pub share: f64,
    /// About how many words were taken.
    pub size: usize,
    /// Where in the prompt it stands.
    pub place: usize,
}

pub fn read(calls: &[Arc<Call>]) -> Vec<ReadCall<'_>> {
    let mut read: Vec<_> = calls.par_iter().map(ReadCall::of).collect();
    let prompt = |at| read_prompt(&read, at);
    let prompts: Vec<_> = (0..read.len()).into_par_iter().map(prompt).collect();
    for (at, (quotes, instructions)) in prompts.into_iter().enumerate() {
        let is_search = read[at].call.kind == CallKind::Search;
        for quote in &quotes {
            read[quote.call].quoted_by.push(at);
            read[quote.call].gives_query |= is_search;
        }
        (read[at].quotes, read[at].instructions) = (quotes, instructions);
    }
    read
}

fn read_prompt(calls: &[ReadCall], at: usize) -> (Vec<Quote>, Instructions) {
    let exchange = calls[at].call.exchange();
    let earlier = at.saturating_sub(REACH)..at;
    if let Some(search) = &exchange.search {
        let author = earlier.rev().find(|at| calls[*at].proposes(&search.query));
        let quote = author.map(|call| Quote {
            call,
            part: 0,
            share: 1.0,
            size: 0,
            place: 0,
        });
        return (Vec::from_iter(quote), Instructions::default());
    }
    let is_system = |turn: &&Turn| matches!(&*turn.role, "system" | "developer");
    let system = exchange.prompt.backwards().filter(is_system).last();
    let others = exchange.prompt.backwards().filter(|turn| !is_system(turn));
    let turns = others.take(TURNS).collect_vec();
    let after_request = turns.iter().take_while(|turn| turn.role != "user").count();
    let request = turns.len() - after_request;
    let texts = chain!([system], turns.into_iter().rev().map(Some))
        .map(|turn| turn.map(text_of).unwrap_or_default())
        .collect_vec();
    let words = texts.iter().map(|text| words(text)).collect_vec();
    let places = Places::of(words.iter().map(Vec::as_slice));
    let quotes = earlier.filter_map(|at| calls[at].quoted_in(at, &places));
    let quotes = quotes.collect_vec();

    let likeliest = quotes.iter().rev().take(2 * TURNS);
    let quoted = likeliest
        .map(|quote| calls[quote.call].whole())
        .collect_vec();
    let turn = |at: usize| -> (&str, &[Word]) { (&texts[at], &words[at]) };
    let instructions = Instructions::of(turn(0), turn(request), &quoted, exchange);
    (quotes, instructions)
}

fn text_of(turn: &Turn) -> String {
    let arguments = turn.tool_calls.iter().map(|call| &call.arguments);
    let texts = chain([&turn.text], arguments);
    texts.map(|text| unescaped(text)).join("\n")
}

impl<'a> ReadCall<'a> {
    fn of(call: &'a Arc<Call>) -> Self {
        let exchange = call.exchange();
        let tool_calls = exchange.reply.iter().flat_map(|reply| &reply.tool_calls);
        let arguments = tool_calls.map(|call| &*call.arguments).next();
        let fields =
            (arguments.and_then(reply::fields)).or_else(|| reply::fields(exchange.answer()));
        let hits = exchange.search.iter().flat_map(|search| &search.hits);
        let mut inner = chain!(
            reply::texts(exchange.answer(), fields.as_ref())
                .into_iter()
                .map(Cow::Owned),
            hits.map(|hit| Cow::Borrowed(&*hit.text))
        )
        .collect_vec();
        inner.sort_by_key(|text| std::cmp::Reverse(text.len()));
        let parts = chain([exchange.answer().into()], inner.into_iter().take(PARTS));
        let with_passage = |text: Cow<'a, str>| {
            let passage = Passage::of(&text);
            (text, passage)
        };
        Self {
            call,
            fields,
            parts: parts.map(with_passage).collect(),
            quotes: Vec::new(),
            instructions: Instructions::default(),
            quoted_by: Vec::new(),
            gives_query: false,
        }
    }

    pub fn answer(&self) -> &'a str {
        self.call.exchange().answer()
    }

    pub fn is_to_model(&self) -> bool {
        self.call.kind == CallKind::Model
    }

    pub fn is_answered(&self) -> bool {
        !self.answer().is_empty()
    }

    pub fn calls_tool(&self) -> bool {
        let reply = self.call.exchange().reply.as_ref();
        reply.is_some_and(|reply| !reply.tool_calls.is_empty())
    }

    /// Whether the two replies are versions of one text.
    pub fn resembles(&self, other: &Self) -> bool {
        self.whole().likeness(other.whole()) >= REWRITE
    }

    /// Whether the two are tries at one text, and not sections of it.
    pub fn is_rival_of(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(|read| read.call.exchange().prompt.backwards().take(TURNS));
        self.resembles(other) || a.eq(b)
    }

    pub fn shares_template(&self, other: &Self) -> bool {
        self.instructions.share_template(&other.instructions)
    }

    /// What `quote` took of the reply: a text, or else all its fields.
    pub fn quoted_part(&self, quote: &Quote) -> Value {
        let is_json = self.answer().trim_start().starts_with('{') || self.calls_tool();
        match &self.fields {
            Some(fields) if quote.part == 0 && is_json => fields.clone(),
            _ => self.parts[quote.part].0.trim().into(),
        }
    }

    fn whole(&self) -> &Passage {
        &self.parts[0].1
    }

    /// A draft may hold a query's words by chance, so a query must have a line or field of its own.
    fn proposes(&self, query: &str) -> bool {
        const DECORATION_BYTES: usize = 24;
        let is_it =
            |line: &str| line.len() <= query.len() + DECORATION_BYTES && line.contains(query);
        let answer = unescaped(self.answer());
        answer.contains(query) && answer.split(['\n', '"']).chain(answer.lines()).any(is_it)
    }

    fn quoted_in(&self, call: usize, prompt: &Places) -> Option<Quote> {
        let overlap = |(part, (_, passage)): (usize, &(_, Passage))| {
            let overlap = passage.quoted_in(prompt)?;
            Some((part, overlap, overlap.share * passage.size() as f64))
        };
        let found = self
            .parts
            .iter()
            .enumerate()
            .filter_map(overlap)
            .collect_vec();
        let (inner, whole): (Vec<_>, Vec<_>) = found.into_iter().partition(|(part, ..)| *part > 0);
        let in_parts: f64 = inner.iter().map(|(.., size)| size).sum();
        let in_all = whole.first().map_or(in_parts, |(.., size)| *size);
        let main = inner.iter().find(|(.., size)| *size >= MAIN_PART * in_all);
        let (_, overlap, _) = main.or(whole.first()).or(inner.first())?;
        Some(Quote {
            call,
            part: main.map_or(0, |(part, ..)| *part),
            share: overlap.share,
            size: in_all as usize,
            place: overlap.place,
        })
    }
}
