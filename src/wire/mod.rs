//! What goes to model servers and comes back, and what it means. No I/O happens here.
//!
//! Nothing outside this module looks inside a request's or a reply's JSON.

mod chat_request;
mod chat_stream;
mod completion;
mod error_reply;
mod finish;
mod formats;
pub mod http;
pub mod otlp;
mod search;
pub mod sse;
mod text_calls;
mod thinking;
mod tool_calls;
mod traced;
mod usage;
mod vendor_errors;

pub use crate::run::ToolCall;
pub use chat_request::{Chat, Dialect};
pub use chat_stream::ChatStream;
pub use completion::{Completion, Reasoning};
pub use error_reply::ErrorReply;
pub use finish::Finish;
pub use formats::ReplyReader;
pub use formats::openai_chat::{embedding, embedding_request, model_names, split_prompt};
pub use text_calls::{TextCalls, calls_in};
pub use thinking::without_thinking;
pub use usage::Counts;
pub use vendor_errors::ErrorKind;
