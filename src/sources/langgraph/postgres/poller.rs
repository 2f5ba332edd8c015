//! Polls a database when asked to, for one thread or for a page of them.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::connection::Connection;
use super::replica::Replica;
use super::settings::Settings;
use super::tables::Tables;
use crate::sources::Address;
use crate::sources::langgraph::checkpoint::Checkpoint;

/// The threads on a page, unless `limit` says otherwise.
const PAGE_THREADS: usize = 25;
/// The bytes after which such a page ends early, so that a list of large threads stays cheap.
const PAGE_BYTES: usize = 32 << 20;
/// How many threads are read together.
const GROUP_THREADS: usize = 5;

pub struct Page {
    pub checkpoints: Vec<Arc<Checkpoint>>,
    /// Its last thread, if more follow.
    pub ends_after: Option<String>,
}

/// The page, unless it is as it was. An error is the rest of a sentence about the address.
type Answer = Result<Option<Page>>;

/// Dropping it ends its thread, and so the connection.
pub struct Poller {
    requests: Sender<bool>,
    answers: Receiver<Answer>,
}

impl Poller {
    pub fn start(address: Address) -> Self {
        let ((requests, asked), (answer, answers)) = (channel(), channel());
        std::thread::spawn(move || {
            if let Err(error) = serve(&address, &asked, &answer) {
                _ = answer.send(Err(error));
            }
        });
        Self { requests, answers }
    }

    /// Starts a poll. With `wants_more`, it first makes the page longer.
    pub fn ask(&self, wants_more: bool) {
        _ = self.requests.send(wants_more);
    }

    pub fn answer(&self, waits: bool) -> Option<Answer> {
        match waits {
            true => self.answers.recv().ok(),
            false => self.answers.try_recv().ok(),
        }
    }
}

fn serve(address: &Address, requests: &Receiver<bool>, answers: &Sender<Answer>) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().context("cannot be polled")?;
    let settings = Settings::of(address, |name| std::env::var(name).ok())?;
    let mut pager = Pager {
        run: address.run.clone(),
        length: settings.limit.unwrap_or(PAGE_THREADS),
        settings,
        tables: None,
        replica: Replica::default(),
        ends_after: None,
    };
    for wants_more in requests {
        if wants_more {
            pager.length = pager.length.saturating_add(PAGE_THREADS);
        }
        _ = answers.send(runtime.block_on(pager.poll()));
    }
    Ok(())
}

struct Pager {
    settings: Settings,
    run: Option<String>,
    /// The most threads that the page has.
    length: usize,
    /// Absent before the first poll, and after one that failed.
    tables: Option<Tables>,
    replica: Replica,
    ends_after: Option<String>,
}

impl Pager {
    async fn poll(&mut self) -> Answer {
        let is_new_connection = self.tables.is_none();
        let tables = match self.tables.take() {
            Some(tables) => tables,
            None => {
                let connection = Connection::open(&self.settings).await?;
                Tables::find(connection, self.settings.schema.as_deref()).await?
            }
        };
        let mut threads = match &self.run {
            Some(name) => possible_threads(name, &tables),
            None => {
                let after = self.settings.after.as_deref();
                tables.threads(after, self.length.saturating_add(1)).await?
            }
        };
        let count = threads.len();
        threads.truncate(self.length);
        let mut has_changed = self.catch_up(&tables, &mut threads).await?;
        has_changed |= self.replica.keep_only(&threads);
        let ends_after = threads.last().filter(|_| threads.len() < count).cloned();
        has_changed |= ends_after != self.ends_after;
        (self.ends_after, self.tables) = (ends_after, Some(tables));
        Ok((has_changed || is_new_connection).then(|| Page {
            checkpoints: self.replica.checkpoints(),
            ends_after: self.ends_after.clone(),
        }))
    }

    /// Says whether any of `threads` has changed. Takes out those that the page has no room for.
    async fn catch_up(&mut self, tables: &Tables, threads: &mut Vec<String>) -> Result<bool> {
        let changed = self.replica.changed(tables, threads).await?;
        let most_bytes = tables.bytes_read().saturating_add(PAGE_BYTES);
        let is_bounded = self.settings.limit.is_none() && self.run.is_none();
        for group in changed.chunks(GROUP_THREADS) {
            let first = &group[0].thread;
            if is_bounded && tables.bytes_read() > most_bytes && !self.replica.has(first) {
                self.length = threads.iter().take_while(|it| *it != first).count();
                threads.truncate(self.length);
                break;
            }
            self.replica.catch_up(tables, group).await?;
        }
        Ok(!changed.is_empty())
    }
}

/// A run is named after its thread, as in `THREAD/fork-1`, and a thread may have a `/` too.
fn possible_threads(name: &str, tables: &Tables) -> Vec<String> {
    let ends = name.match_indices('/').map(|(at, _)| at);
    let threads = ends.chain([name.len()]).map(|end| name[..end].to_owned());
    threads.filter(|it| tables.may_have(it)).collect_vec()
}
