//! Tells apart the runs of one program, which may take turns, and finds the goal of each.

use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;

use super::Traffic;
use super::calls::{Quote, REACH, ReadCall};
use super::shingles::words;
use crate::text::{one_line, pattern, truncate};

const GOAL_CELLS: usize = 200;

/// Calls that build on one another's replies, named by the first of them.
#[derive(Clone, Default)]
struct Chain {
    /// The earlier chain that it has become part of.
    merged_into: Option<usize>,
    is_judged: bool,
    /// Whether a verdict has been fed back within it.
    has_looped: bool,
}

impl Traffic<'_> {
    /// The calls of each run. A chain that is never judged belongs with the next one that is.
    pub fn runs(&self) -> Vec<Vec<usize>> {
        let mut chains = self.chains();
        self.merge_retries(&mut chains);
        let roots = (0..chains.len()).map(|at| root(&chains, at));
        let judged = roots
            .map(|root| chains[root].is_judged.then_some(root))
            .collect_vec();
        let mut next = judged.iter().flatten().next_back().copied();
        let mut runs: IndexMap<Option<usize>, Vec<usize>> = IndexMap::new();
        for (at, chain) in judged.into_iter().enumerate().rev() {
            next = chain.or(next);
            runs.entry(next).or_default().push(at);
        }
        runs.values_mut().for_each(|calls| calls.reverse());
        runs.into_values().sorted().collect()
    }

    fn chains(&self) -> Vec<Chain> {
        let mut chains = vec![Chain::default(); self.calls.len()];
        for (at, call) in self.calls.iter().enumerate() {
            let judge = self.judges[at].as_ref();
            let drafts = judge.map(|judge| &judge.drafts);
            let quotes = drafts
                .filter(|drafts| !drafts.is_empty())
                .unwrap_or(&call.quotes);
            // Runs may find the same pages, and use the same phrases.
            let strength = |quote: &&Quote| {
                let is_reply = self.calls[quote.call].is_to_model();
                (is_reply, (quote.share * 10.0).round() as u8, quote.call)
            };
            if let Some(surest) = quotes.iter().max_by_key(strength) {
                let main = root(&chains, surest.call);
                let others = quotes.iter().map(|quote| root(&chains, quote.call));
                let mut joined = others
                    .filter(|other| !chains[*other].is_judged)
                    .collect_vec();
                joined.extend([main, at]);
                let is_fed_back = quotes.iter().any(|quote| self.is_judge(quote.call));
                chains[main].has_looped |= is_fed_back;
                merge(&mut chains, &joined);
            }
            let root = root(&chains, at);
            chains[root].is_judged |= judge.is_some();
        }
        chains
    }

    /// A loop that feeds nothing back starts a chain with each try, in the words of the first.
    fn merge_retries(&self, chains: &mut [Chain]) {
        let mut earlier: Vec<(usize, HashSet<u64>)> = Vec::new();
        for at in 0..chains.len() {
            if chains[at].merged_into.is_some() || !chains[at].is_judged {
                continue;
            }
            let asked = words_asked(&self.calls[at]);
            let is_retried = |(first, words): &&(usize, HashSet<u64>)| {
                let is_repeat = chains[*first].has_looped && *words == asked;
                let is_unquoted_draft = self.is_judge(at) && !self.is_judge(*first);
                (words.is_subset(&asked) && !is_repeat) || is_unquoted_draft
            };
            match earlier.iter().rev().take(REACH).find(is_retried) {
                Some((first, _)) => merge(chains, &[*first, at]),
                None => earlier.push((at, asked)),
            }
        }
    }

    /// What the first prompt of a run labels as its topic, and else the first thing it asks.
    pub fn goal(&self, run: &[usize]) -> Option<String> {
        static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
            let label = "(?:research )?(?:topic|question|subject|task)|主题|题目|问题|课题|任务";
            pattern(&format!(
                r"(?im)(?:^[#* ]*(?:{label})\**[:：]|<(?:{label})>)\s*(\w[^\n<]*)"
            ))
        });
        let mut exchanges = run.iter().map(|at| self.calls[*at].call.exchange());
        let first = exchanges.find(|first| first.search.is_some() || !first.prompt.is_empty())?;
        let prompt = first.prompt_text();
        let labelled = LABELLED.captures(&prompt).and_then(|found| found.get(1));
        let request = first.prompt.iter().find(|turn| turn.role == "user");
        let goal = (first.search.as_ref().map(|search| &*search.query))
            .or(labelled.map(|goal| goal.as_str()))
            .unwrap_or(request.map_or(&prompt, |turn| &turn.text));
        Some(truncate(&one_line(goal), GOAL_CELLS).into_owned())
    }
}

fn root(chains: &[Chain], mut at: usize) -> usize {
    while let Some(earlier) = chains[at].merged_into {
        at = earlier;
    }
    at
}

fn merge(chains: &mut [Chain], roots: &[usize]) {
    let Some(&first) = roots.iter().min() else {
        return;
    };
    for &other in roots.iter().filter(|other| **other != first) {
        chains[other].merged_into = Some(first);
        chains[first].is_judged |= chains[other].is_judged;
        chains[first].has_looped |= chains[other].has_looped;
    }
}

/// The words of a prompt or a query, without numbers, dates and ids.
fn words_asked(call: &ReadCall) -> HashSet<u64> {
    let exchange = call.call.exchange();
    let query = exchange.search.as_ref().map(|search| search.query.clone());
    let text = query.unwrap_or_else(|| exchange.prompt_text());
    let words = words(&text)
        .into_iter()
        .filter(|word| !word.has_digit(&text));
    words.map(|word| word.hash).collect()
}
