//! LangGraph's checkpoints, from its SQLite database or from what its API returns.

mod channels;
mod checkpoint;
mod database;
mod msgpack;
mod rows;
mod stream;
mod threads;

pub use checkpoint::Checkpoint;
pub use database::Database;
pub use stream::{Item, fold};
pub use threads::traces;
