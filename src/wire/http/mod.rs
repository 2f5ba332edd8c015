//! An external program's HTTP exchange as the journal keeps it: raw, but without credentials.

mod reply;
mod request;

pub use reply::Reply;
pub use request::Request;

use serde_json::Value;

use crate::run::{Call, CallKind};

/// A recorded call with its kind and its tokens as today's formats read them.
pub fn read_again(mut call: Call) -> Call {
    let is_in_doubt = call.kind == CallKind::Page || call.usage.estimated;
    if is_in_doubt && let Some(request) = Request::of(&call) {
        call.kind = request.kind(call.kind);
        if let Some(usage) = Reply::of(&call).usage(&request, call.kind) {
            call.usage = crate::run::Usage {
                cost: call.usage.cost,
                ..usage
            };
        }
    }
    call
}

impl Call {
    /// All of the request that chooses its reply, as one object.
    pub fn asked(&self) -> Value {
        Request::of(self).map_or_else(|| Value::clone(&self.request), |request| request.fields())
    }

    /// The request and the reply without the texts that [`Call::exchange`] has, to show beside it.
    pub fn beside_exchange(&self) -> [Value; 2] {
        let without = |mut value: Value, names: &[&str]| {
            if let Value::Object(fields) = &mut value {
                fields.retain(|name, _| !names.contains(&name.as_str()));
            }
            value
        };
        [
            without(self.asked(), &["messages"]),
            without(Value::clone(&self.reply), &["reasoning", "content"]),
        ]
    }

    /// The id of the run that a sub-loop's call started.
    pub fn sub_loop_id(&self) -> Option<&str> {
        self.reply["id"].as_str()
    }
}
