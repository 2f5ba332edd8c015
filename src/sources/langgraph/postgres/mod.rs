//! Reads the tables of a PostgresSaver, or of LangGraph Server, over a read-only connection.
//!
//! - `settings`, `tls` and `connection` reach the server.
//! - `tables` finds the saver's tables, and has every query.
//! - `replica` keeps some threads up to date, and `states` puts their checkpoints together.
//! - `poller` chooses those threads, and does all the waiting, on a thread of its own.

mod connection;
mod poller;
mod replica;
mod settings;
mod states;
mod tables;
mod tls;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use self::poller::{Page, Poller};
use crate::run::Run;
use crate::sources::{Address, Location, Reader, Source};

/// The rest between two polls of one thread.
const THREAD_REST: Duration = Duration::from_millis(400);
/// The rest between two polls of a page, and between two tries at a lost connection.
const LONG_REST: Duration = Duration::from_secs(2);

pub struct Postgres {
    address: Address,
    poller: Option<Poller>,
    /// When to poll next; absent while a poll is under way.
    due: Option<Instant>,
    /// Whether the next poll is to make the page longer.
    wants_more: bool,
    /// Absent until a poll has succeeded.
    page: Option<Page>,
}

impl Postgres {
    pub(in crate::sources) fn at(location: &Location) -> Option<Box<dyn Source>> {
        let address = location.address()?;
        // SQLAlchemy puts its driver after a plus.
        let scheme = address.scheme.split('+').next();
        matches!(scheme, Some("postgres" | "postgresql")).then(|| {
            Box::new(Self {
                address: address.clone(),
                poller: None,
                due: Some(Instant::now()),
                wants_more: false,
                page: None,
            }) as _
        })
    }
}

impl Source for Postgres {
    /// Only the first poll is waited for, so that a slow server does not hold up the workbench.
    fn refresh(&mut self, _: &[PathBuf], is_live: bool) -> Result<bool> {
        let is_first = self.poller.is_none();
        let poller = (self.poller).get_or_insert_with(|| Poller::start(self.address.clone()));
        let is_due = |due: &mut Instant| self.wants_more || *due <= Instant::now();
        if self.due.take_if(is_due).is_some() {
            poller.ask(std::mem::take(&mut self.wants_more));
        }
        let Some(answer) = poller.answer(is_first) else {
            return Ok(false);
        };
        let is_following = answer.is_ok() && self.address.run.is_some();
        self.due = Some(Instant::now() + if is_following { THREAD_REST } else { LONG_REST });
        let address = &self.address;
        let page = match answer {
            Ok(Some(page)) => self.page.insert(page),
            Ok(None) => return Ok(false),
            Err(error) if self.page.is_some() => {
                bail!("{address} {error:#}. Trying again; what is shown may be out of date")
            }
            Err(error) => bail!("{address} {error:#}"),
        };
        if let (Some(name), []) = (&address.run, &page.checkpoints[..]) {
            bail!("{address} has no thread `{name}`; leave out the # to list its threads");
        }
        ensure!(
            is_live || !page.checkpoints.is_empty(),
            "{address} has no checkpoints yet; run the graph first"
        );
        Ok(true)
    }

    fn runs(&self, reader: &mut Reader) -> Vec<Run> {
        let checkpoints = self.page.iter().flat_map(|page| &page.checkpoints);
        reader.runs(super::traces(checkpoints.map(|checkpoint| &**checkpoint)))
    }

    fn next_page(&self) -> Option<Address> {
        let last = self.page.as_ref()?.ends_after.as_ref()?;
        Some(self.address.page_after(last))
    }

    fn read_more(&mut self) {
        self.wants_more = true;
    }
}
