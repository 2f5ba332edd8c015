//! Decides whether two gaps are one, however they are worded, and follows each through a run.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Gap, Round};
use crate::text::lexicon::{Rarity, Subject, fill_one_template};

/// Least similarity of subjects at which two gaps count as one.
const LEAST_SIMILARITY: f64 = 0.32;
/// How many of the latest threads a new gap may continue, beside those that are still open.
const REMEMBERED: usize = 200;
/// Most earlier gaps that a new one is compared with: those that share its rarest terms.
const COMPARED: usize = 24;
/// Fewest rounds whose gaps are worth a thread of their own.
const LEAST_ROUNDS_PER_THREAD: usize = 32;

/// The thread of each gap, by round. A thread is one gap over the whole run, and threads count from
/// 0 in the order in which they begin.
#[derive(Debug, Default)]
pub struct GapThreads(BTreeMap<u32, Vec<usize>>);

impl GapThreads {
    /// Matches gaps by the numbers that the loop gave them, and the rest by their wording. The
    /// number 0 means that the loop gave none.
    pub fn follow(rounds: &[Arc<Round>], goal: &str) -> Self {
        Self::follow_after(rounds, 0, goal)
    }

    /// Goes on from the first `numbered` rounds, whose gaps have their thread's number, from 1.
    pub fn follow_after(rounds: &[Arc<Round>], numbered: usize, goal: &str) -> Self {
        let (done, rounds) = rounds.split_at(numbered);
        let thread = |gap: &Gap| gap.id.saturating_sub(1) as usize;
        let (mut threads, mut latest) = (BTreeMap::<u32, Vec<usize>>::new(), BTreeMap::new());
        for round in done {
            let Some(gaps) = &round.gaps else { continue };
            threads.insert(round.number, gaps.iter().map(thread).collect());
            latest.extend(gaps.iter().map(|gap| (thread(gap), gap)));
        }
        let mut latest = Vec::from_iter(latest.into_values().map(|gap| gap.wording(goal)));
        let worded = rounds.par_iter().with_min_len(LEAST_ROUNDS_PER_THREAD);
        let worded = worded.filter_map(|round| {
            let gaps = round.gaps.as_ref()?.iter();
            Some((round, gaps.map(|gap| gap.wording(goal)).collect_vec()))
        });
        for (round, new) in Vec::from_par_iter(worded) {
            let first = latest.len().saturating_sub(REMEMBERED);
            let open = threads.values().next_back().into_iter().flatten().copied();
            let known = open
                .chain(first..latest.len())
                .sorted()
                .dedup()
                .collect_vec();
            let old = known.iter().map(|thread| &latest[*thread]).collect_vec();
            let partners = pair_up(&old, &new, true);
            let mut of_round = Vec::new();
            for (wording, partner) in new.into_iter().zip(partners) {
                let thread = partner.map_or(latest.len(), |partner| known[partner]);
                match latest.get_mut(thread) {
                    Some(earlier) => *earlier = wording,
                    None => latest.push(wording),
                }
                of_round.push(thread);
            }
            threads.insert(round.number, of_round);
        }
        Self(threads)
    }

    /// The thread of each gap of `round`, in their order.
    pub fn of(&self, round: &Round) -> &[usize] {
        self.0.get(&round.number).map_or(&[], Vec::as_slice)
    }

    /// A gap of `round` that an earlier round had, and the round before it did not.
    pub fn reopened<'a>(&self, round: &'a Round) -> Option<&'a Gap> {
        let mut earlier = self.0.range(..round.number).map(|(_, threads)| threads);
        let previous: HashSet<_> = earlier.next_back()?.iter().collect();
        // Threads are numbered as they begin, so one that is no higher than any before is old.
        let highest = earlier.flatten().max()?;
        let is_back = |thread| !previous.contains(thread) && thread <= highest;
        let index = self.of(round).iter().position(is_back)?;
        round.gaps.as_ref()?.get(index)
    }
}

/// The index in `old` of each gap of `new`, where the two lists are of different runs.
pub fn match_gaps(old: &[Gap], new: &[Gap], goal: &str) -> Vec<Option<usize>> {
    let [old, new] = [old, new].map(|gaps| gaps.iter().map(|gap| gap.wording(goal)).collect_vec());
    pair_up(&old.iter().collect_vec(), &new, false)
}

/// The index in `old` of each gap of `new`. The likeliest pairs are made first.
fn pair_up(old: &[&Wording], new: &[Wording], trusts_numbers: bool) -> Vec<Option<usize>> {
    let by_number: FxHashMap<u32, usize> = old.iter().map(|old| old.gap.id).zip(0..).collect();
    let numbered = |wording: &Wording| {
        let id = Some(wording.gap.id).filter(|id| trusts_numbers && *id > 0)?;
        by_number.get(&id).copied()
    };
    let mut partners = new.iter().map(numbered).collect_vec();
    let mut taken: HashSet<usize> = partners.iter().flatten().copied().collect();
    let unpaired = partners.iter().positions(Option::is_none).collect_vec();
    if unpaired.is_empty() {
        return partners;
    }
    let wanted = unpaired.iter().flat_map(|n| new[*n].keys());
    let mut holders = FxHashMap::from_iter(wanted.map(|key| (key, Vec::new())));
    for (at, wording) in old.iter().enumerate().rev() {
        for key in wording.keys() {
            holders.get_mut(key).into_iter().for_each(|it| it.push(at));
        }
    }
    let likely = |n: usize| {
        let lists = new[n].keys().filter_map(|key| holders.get(key));
        let rarest_first = lists.sorted_by_key(|list| list.len()).flatten();
        let latest_first = rarest_first.unique().take(COMPARED).sorted().rev();
        latest_first.map(move |o| (n, *o))
    };
    let pairs = unpaired.into_iter().flat_map(likely).collect_vec();
    let rarity = rarity([old.to_vec(), new.iter().collect()]);
    // Gaps that are worded the same go first, and then need not be weighed against any other.
    let (same, others) =
        (pairs.into_iter()).partition::<Vec<_>, _>(|&(n, o)| old[o].is_same(&new[n]));
    let mut pair = |partners: &mut [Option<usize>], (n, o): (usize, usize)| {
        if partners[n].is_none() && taken.insert(o) {
            partners[n] = Some(o);
        }
    };
    same.into_iter().for_each(|it| pair(&mut partners, it));
    let alike = (others.into_iter().filter(|(n, _)| partners[*n].is_none()))
        .filter_map(|(n, o)| Some((old[o].similarity(&new[n], &rarity)?, (n, o))))
        .sorted_by(|a, b| b.0.total_cmp(&a.0));
    alike.for_each(|(_, it)| pair(&mut partners, it));
    partners
}

/// The gaps of one list are different, so a word that several of them have tells little.
fn rarity<'a>(lists: [Vec<&'a Wording>; 2]) -> Rarity<'a> {
    let [mut counts, others] = lists.map(|list| {
        let mut counts = Rarity::default();
        for word in list.into_iter().flat_map(|it| it.whole.words()) {
            *counts.entry(word).or_default() += 1.0;
        }
        counts
    });
    for (word, count) in others {
        let most = counts.entry(word).or_default();
        *most = most.max(count);
    }
    (counts.values_mut()).for_each(|count| *count = 1.0 / count.sqrt());
    counts
}

/// A gap with its subject worked out, to be compared with many others.
pub struct Wording<'a> {
    pub gap: &'a Gap,
    pub problem: Subject,
    /// The subject of the problem and the query together.
    pub whole: Subject,
    goal: &'a str,
}

impl Gap {
    pub fn wording<'a>(&'a self, goal: &'a str) -> Wording<'a> {
        let problem = Subject::of(&self.problem, goal);
        let with_query = |query| Subject::of(&format!("{}\n{query}", self.problem), goal);
        Wording {
            gap: self,
            whole: self
                .query
                .as_ref()
                .map_or_else(|| problem.clone(), with_query),
            problem,
            goal,
        }
    }
}

impl Wording<'_> {
    /// The texts of which two gaps share at least one, if they are one gap.
    fn keys(&self) -> impl Iterator<Item = &str> {
        let exact = self.gap.rule.as_ref().unwrap_or(&self.gap.problem);
        let others = self.whole.words().filter(move |word| word != exact);
        others.chain([exact.as_str()])
    }

    /// Whether the two are under the same rule, if any, and not in different sections.
    fn is_in_place_of(&self, other: &Self) -> bool {
        let (a, b) = (self.gap, other.gap);
        a.rule == b.rule && (a.section.is_none() || b.section.is_none() || a.section == b.section)
    }

    fn is_same(&self, other: &Self) -> bool {
        let (a, b) = (self.gap, other.gap);
        self.is_in_place_of(other) && (a.rule.is_some() || a.problem == b.problem)
    }

    /// The similarity, if two gaps that are worded differently are one.
    fn similarity(&self, other: &Self, rarity: &Rarity) -> Option<f64> {
        let (a, b) = (self.gap, other.gap);
        if !self.is_in_place_of(other) {
            return None;
        }
        let mut similarity = self.problem.likeness(&other.problem, rarity);
        if a.query.is_some() || b.query.is_some() {
            similarity = similarity.max(self.whole.likeness(&other.whole, rarity));
        }
        let differ = || {
            self.problem.names_another_thing(&other.problem)
                || fill_one_template(&a.problem, &b.problem, self.goal)
        };
        (similarity >= LEAST_SIMILARITY && !differ()).then_some(similarity)
    }
}
