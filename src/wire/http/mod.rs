//! An external program's HTTP exchange as the journal keeps it: raw, but without credentials.

mod credentials;
mod reading;
mod reply;
mod request;
mod rewrite;
mod unpack;

pub use reading::CallReader;
pub use reply::{ABANDONED, Loss, MAX_BODY_BYTES, Reply};
pub use request::Request;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::run::{Call, Messages};

impl Call {
    /// All of the request that chooses its reply, as one object.
    pub fn asked(&self) -> Value {
        Request::of(self).map_or_else(|| Value::clone(&self.request), |request| request.fields())
    }

    /// The call as a journal has it, with the messages that it shares back in its request.
    pub fn whole(&self) -> Self {
        let request = Request::of(self).map(|request| Arc::new(json!(request)));
        Self {
            request: request.unwrap_or_else(|| self.request.clone()),
            messages: Messages::default(),
            ..self.clone()
        }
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
            without(self.asked(), &["messages", "contents"]),
            without(Value::clone(&self.reply), &["reasoning", "content"]),
        ]
    }

    /// The id of the run that a sub-loop's call started.
    pub fn sub_loop_id(&self) -> Option<&str> {
        self.reply["id"].as_str()
    }
}
