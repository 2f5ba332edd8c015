//! LangGraph's checkpoints, from its SQLite database or from what its API returns.

mod channels;
mod checkpoint;
mod database;
mod msgpack;
mod rows;
mod scratch;
mod stream;
mod threads;

pub use checkpoint::Checkpoint;
pub use database::Database;
pub use scratch::exit_without_copies;
pub use stream::{Item, fold};
pub use threads::traces;
