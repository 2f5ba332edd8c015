//! The checkpoints of some threads, kept up to date by reading only what is new.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use itertools::{Itertools, chain};

use super::states::States;
use super::tables::{Tables, Tally};
use crate::sources::langgraph::checkpoint::{Checkpoint, Write};
use crate::sources::langgraph::rows::RowKey;

/// How many of a thread's latest checkpoints may still get writes, or an older neighbour. Writes
/// are saved in the background, and ids are in the order of the clock and not of the commits.
const OVERLAP: usize = 8;

#[derive(Default)]
pub struct Replica {
    /// The tally that each thread had before it was last read.
    tallies: HashMap<String, Tally>,
    checkpoints: BTreeMap<RowKey, Arc<Checkpoint>>,
    states: States,
}

impl Replica {
    pub fn checkpoints(&self) -> Vec<Arc<Checkpoint>> {
        self.checkpoints.values().cloned().collect()
    }

    pub fn has(&self, thread: &str) -> bool {
        self.tallies.contains_key(thread)
    }

    /// Forgets all other threads, and says whether there were any.
    pub fn keep_only(&mut self, threads: &[String]) -> bool {
        let kept: HashSet<&String> = threads.iter().collect();
        let has_others = self.tallies.keys().any(|thread| !kept.contains(thread));
        if has_others {
            self.tallies.retain(|thread, _| kept.contains(thread));
            self.checkpoints.retain(|key, _| kept.contains(&key.0));
            self.states.keep_only(&kept);
        }
        has_others
    }

    /// The new tallies of those `threads` that have changed.
    pub async fn changed(&self, tables: &Tables, threads: &[String]) -> Result<Vec<Tally>> {
        let mut changed = tables.tallies(threads).await?;
        changed.retain(|tally| self.tallies.get(&tally.thread) != Some(tally));
        Ok(changed)
    }

    /// Reads what is new in the threads of `tallies`. After a failure it can be called again.
    pub async fn catch_up(&mut self, tables: &Tables, tallies: &[Tally]) -> Result<()> {
        let new = self.new_keys(tables, tallies).await?;
        let mut fresh = self.states.read(tables, &new).await?;
        let parents = fresh
            .values()
            .filter_map(Checkpoint::parent_key)
            .collect_vec();
        let unsettled = tallies.iter().flat_map(|it| self.unsettled(&it.thread));
        for key in chain(&parents, unsettled) {
            if let Some(known) = self.checkpoints.get(key) {
                fresh.insert(key.clone(), Checkpoint::clone(known));
            }
        }
        for (key, writes) in self.writes(tables, &fresh).await? {
            fresh.entry(key).and_modify(|it| it.writes = writes);
        }
        for (key, checkpoint) in fresh {
            self.checkpoints.insert(key, Arc::new(checkpoint));
        }
        for tally in tallies {
            self.tallies.insert(tally.thread.clone(), tally.clone());
        }
        Ok(())
    }

    /// The keys that are yet to be read, in order. Forgets the checkpoints that have been pruned.
    async fn new_keys(&mut self, tables: &Tables, tallies: &[Tally]) -> Result<Vec<RowKey>> {
        let cursors = tallies.iter().map(|Tally { thread, .. }| {
            let cursor = self.latest_first(thread).nth(OVERLAP);
            (thread.as_str(), cursor.map(|(.., id)| id.as_str()))
        });
        let mut new = BTreeSet::from_iter(tables.keys(&cursors.collect_vec()).await?);
        new.retain(|key| !self.checkpoints.contains_key(key));
        for tally @ Tally { thread, .. } in tallies {
            let added = new.iter().filter(|key| key.0 == *thread).count();
            if self.keys_of(thread).count() + added != tally.checkpoints {
                let all = BTreeSet::from_iter(tables.keys(&[(thread, None)]).await?);
                (self.checkpoints).retain(|key, _| key.0 != *thread || all.contains(key));
                new.extend(all);
            }
        }
        new.retain(|key| !self.checkpoints.contains_key(key));
        Ok(new.into_iter().collect())
    }

    /// All the writes of `fresh`, with their values where a child is reconstructed from them.
    async fn writes(
        &self,
        tables: &Tables,
        fresh: &BTreeMap<RowKey, Checkpoint>,
    ) -> Result<HashMap<RowKey, Vec<Write>>> {
        let threads = fresh.keys().map(|(thread, ..)| thread).dedup();
        let known = threads.flat_map(|thread| self.keys_of(thread));
        let partial = chain(fresh.values(), known.map(|key| &*self.checkpoints[key]))
            .filter(|checkpoint| checkpoint.is_partial());
        let needed: HashSet<RowKey> = partial.filter_map(Checkpoint::parent_key).collect();
        let (whole, bare): (Vec<_>, Vec<_>) =
            fresh.keys().cloned().partition(|key| needed.contains(key));
        let mut writes = tables.writes(&whole, true).await?;
        writes.extend(tables.writes(&bare, false).await?);
        Ok(writes.into_iter().into_group_map())
    }

    /// The checkpoints that may have got writes: the latest, and the outer graph's, which waits
    /// while a subgraph runs.
    fn unsettled<'a>(&'a self, thread: &'a str) -> impl Iterator<Item = &'a RowKey> {
        let outer = self.keys_of(thread).take_while(|key| key.1.is_empty());
        self.latest_first(thread).take(OVERLAP).chain(outer.last())
    }

    fn latest_first<'a>(&'a self, thread: &'a str) -> impl Iterator<Item = &'a RowKey> {
        self.keys_of(thread).sorted_by(|a, b| b.2.cmp(&a.2))
    }

    fn keys_of<'a>(&'a self, thread: &'a str) -> impl Iterator<Item = &'a RowKey> {
        let first = (thread.to_owned(), String::new(), String::new());
        let keys = self.checkpoints.range(first..).map(|(key, _)| key);
        keys.take_while(move |key| key.0 == thread)
    }
}
