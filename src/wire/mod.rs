//! What model servers send, and what it means. No I/O happens here.

mod chat_stream;
mod completion;
mod finish;
mod refusal;
mod text_calls;
mod thinking;
mod tool_calls;
mod usage;
mod vendor_errors;

pub use chat_stream::ChatStream;
pub use completion::{Completion, Reasoning, ToolCall};
pub use finish::Finish;
pub use refusal::Refusal;
pub use text_calls::{TextCalls, calls_in};
pub use thinking::without_thinking;
pub use vendor_errors::ErrorKind;
