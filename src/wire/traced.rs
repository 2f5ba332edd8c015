//! The request and the reply of a call that is known only from a trace.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Completion;
use crate::run::{Call, CallKind, Exchange, Search, Turn};

impl Call {
    /// A call to a model in a built-in step's shape. `settings` has the request's other fields.
    pub fn of_chat(
        mut settings: Value,
        prompt: &[Turn],
        reply: Turn,
        finish_reason: Option<&str>,
    ) -> Self {
        if let Value::Object(fields) = &mut settings {
            fields.retain(|_, value| !value.is_null());
            fields.insert("messages".into(), prompt.iter().map(message).collect());
        }
        let reply = Completion {
            content: reply.text,
            tool_calls: reply.tool_calls,
            finish_reason: Some(finish_reason.unwrap_or_default().to_owned()),
            ..Completion::default()
        };
        Self {
            request: Arc::new(settings),
            reply: Arc::new(json!(reply)),
            ..Self::default()
        }
    }

    pub fn of_search(search: Search) -> Self {
        let call = Self {
            kind: CallKind::Search,
            request: Arc::new(json!({ "query": search.query })),
            reply: Arc::new(json!({ "hits": search.hits })),
            ..Self::default()
        };
        call.cache.0.get_or_init(|| Exchange {
            search: Some(search),
            ..Exchange::default()
        });
        call
    }
}

fn message(turn: &Turn) -> Value {
    let mut message = json!({ "role": turn.role, "content": turn.text });
    let calls = turn.tool_calls.iter().map(|call| {
        let function = json!({ "name": call.name, "arguments": call.arguments });
        json!({ "id": call.id, "type": "function", "function": function })
    });
    if !turn.tool_calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    if let Some(id) = &turn.tool_call_id {
        message["tool_call_id"] = id.as_str().into();
    }
    message
}
