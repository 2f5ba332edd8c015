//! A connection that can only read, and never keeps a transaction open.
//!
//! Each error is the rest of a sentence that starts with the address.

use std::cell::Cell;
use std::error::Error as _;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, stream};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::settings::Settings;

/// The limits are local to the transaction, so that they hold behind a pooler too.
const BEGIN: &str =
    "BEGIN READ ONLY; SET LOCAL statement_timeout = '15s'; SET LOCAL lock_timeout = '2s'";
/// How long a reply may take. It is the server that ends a slow query, well before this.
const PATIENCE: Duration = Duration::from_secs(30);
/// The most keys that one query asks about, which keeps each transaction short.
const BATCH_KEYS: usize = 50;
/// How many queries are out at one time, so that the server works while a reply is decoded.
const BATCHES_AHEAD: usize = 3;

pub struct Connection {
    client: Client,
    socket: JoinHandle<()>,
    bytes_read: Cell<usize>,
}

impl Connection {
    pub async fn open(settings: &Settings) -> Result<Self> {
        let tls = settings.tls.connector().context("cannot be given TLS")?;
        // The driver's own limit covers only the socket, and not a server that then says nothing.
        let each = (settings.config.get_connect_timeout()).map_or(PATIENCE, |limit| *limit);
        let patience = each.saturating_mul(settings.config.get_hosts().len() as u32);
        let connected = timeout(patience, settings.config.connect(tls)).await;
        let (client, socket) = connected.map_err(|_| silent(patience))?.map_err(explain)?;
        Ok(Self {
            client,
            socket: tokio::spawn(async { drop(socket.await) }),
            bytes_read: Cell::new(0),
        })
    }

    /// Runs `query` in a transaction of its own. Each parameter is a list of texts.
    ///
    /// The beginning, the query and the end go out together, so the server never waits for us.
    pub async fn read(&self, query: &str, lists: &[Vec<Option<&str>>]) -> Result<Vec<Row>> {
        let typed = |list| (list as &(dyn ToSql + Sync), Type::TEXT_ARRAY);
        let parameters = Vec::from_iter(lists.iter().map(typed));
        let transaction = futures::future::join3(
            self.client.batch_execute(BEGIN),
            self.client.query_typed(query, &parameters),
            self.client.batch_execute("ROLLBACK"),
        );
        let replies = timeout(PATIENCE, transaction).await;
        let (begun, rows, ended) = replies.map_err(|_| silent(PATIENCE))?;
        let rows = (begun.and(rows).and_then(|rows| ended.map(|()| rows))).map_err(explain)?;
        let bytes: usize = rows.iter().map(Row::raw_size_bytes).sum();
        self.bytes_read
            .update(|before| before.saturating_add(bytes));
        Ok(rows)
    }

    /// Runs `query` for the keys that are `wanted`, and hands each row to `take`. The query has a
    /// parameter for each part of a key, which lists that part of some of the keys.
    pub async fn read_for<'a, const PARTS: usize>(
        &self,
        query: &str,
        wanted: impl Iterator<Item = [&'a str; PARTS]>,
        mut take: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let read = async |batch: Vec<[&str; PARTS]>| {
            let list = |part: usize| batch.iter().map(|key| Some(key[part])).collect();
            let lists: [_; PARTS] = std::array::from_fn(list);
            self.read(query, &lists).await
        };
        let batches = stream::iter(wanted).chunks(BATCH_KEYS);
        let mut replies = pin!(batches.map(read).buffered(BATCHES_AHEAD));
        while let Some(rows) = replies.next().await {
            rows?.into_iter().try_for_each(&mut take)?;
        }
        Ok(())
    }

    pub fn bytes_read(&self) -> usize {
        self.bytes_read.get()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.socket.abort();
    }
}

fn silent(waited: Duration) -> anyhow::Error {
    let seconds = waited.as_secs();
    anyhow!("gave no answer in {seconds} s; check the host, the port and the network")
}

fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    const GIVE_PASSWORD: &str = "give the right one in PGPASSWORD or ~/.pgpass";
    if let Some(refusal) = error.as_db_error() {
        let remedy = match *refusal.code() {
            SqlState::INVALID_PASSWORD => GIVE_PASSWORD,
            SqlState::INVALID_AUTHORIZATION_SPECIFICATION => "check the user and sslmode",
            SqlState::INVALID_CATALOG_NAME => "put the saver's database after the last /",
            SqlState::INSUFFICIENT_PRIVILEGE => {
                "grant this user USAGE on the schema, and SELECT on checkpoints, checkpoint_blobs \
                 and checkpoint_writes"
            }
            SqlState::QUERY_CANCELED | SqlState::LOCK_NOT_AVAILABLE => {
                "loopscope gives way on a busy server, so try later or on a replica"
            }
            SqlState::ADMIN_SHUTDOWN => return anyhow!("has closed the connection"),
            _ => return anyhow!("answered: {}", refusal.message()),
        };
        return anyhow!("answered: {}; {remedy}", refusal.message());
    }
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    let cause = causes.last().map_or(error.to_string(), |it| it.to_string());
    // The driver tells its kinds of error apart only in words.
    if error.is_closed() {
        anyhow!("has closed the connection")
    } else if cause.contains("password missing") {
        anyhow!("asks for a password; {GIVE_PASSWORD}")
    } else if error.to_string().contains("TLS") {
        anyhow!("cannot be reached over TLS: {cause}; check the host, sslmode and sslrootcert")
    } else {
        anyhow!("does not answer: {cause}; check the host and the port, and that it is running")
    }
}
