//! What model servers send, and what it means. No I/O happens here.

mod chat_stream;
mod completion;
mod error_reply;
mod finish;
mod text_calls;
mod thinking;
mod tool_calls;
mod usage;
mod vendor_errors;

pub use chat_stream::ChatStream;
pub use completion::{Completion, Reasoning, ToolCall};
pub use error_reply::ErrorReply;
pub use finish::Finish;
pub use text_calls::{TextCalls, calls_in};
pub use thinking::without_thinking;
pub use vendor_errors::ErrorKind;
