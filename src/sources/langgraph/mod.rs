//! LangGraph's checkpoints, from SQLite, from Postgres or from what its API returns.

mod channels;
mod checkpoint;
mod copy_folder;
mod database;
mod msgpack;
mod postgres;
mod rows;
mod stream;
mod threads;

pub use copy_folder::exit_without_copies;
pub use database::Database;
pub use postgres::Postgres;
pub use stream::{Streamed, streamed};
pub use threads::traces;
