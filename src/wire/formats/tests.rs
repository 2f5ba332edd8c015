use itertools::Itertools;
use serde_json::{Value, json};

use crate::run::CallKind;
use crate::text::secrets::Known;
use crate::wire::http::{Reply, Request};

/// Each reply says "Tides", calls `search`, and takes 7 tokens in and 3 out.
fn check(path: &str, request: &Value, replies: [Value; 2]) {
    for reply in replies {
        let body = match reply.as_array() {
            Some(events) => events
                .iter()
                .map(|event| format!("data: {event}\n\n"))
                .join(""),
            None => reply.to_string(),
        };
        let (address, known) = (format!("https://example.com{path}"), Known::default());
        let sent = request.to_string();
        let request = Request::new(
            "POST",
            &address,
            &Default::default(),
            sent.as_bytes(),
            &known,
        );
        let mut call = request.to_call(CallKind::Page);
        let reply = Reply {
            body: body.into(),
            ..Reply::default()
        };
        reply.complete(&mut call, &request, &mut Known::default());

        let exchange = call.exchange();
        let tool_call = &exchange.reply.as_ref().unwrap().tool_calls[0];
        assert_eq!(exchange.prompt_text(), "Be brief\nWhat turns?");
        assert_eq!(
            (exchange.answer(), exchange.max_output_tokens),
            ("Tides", Some(9))
        );
        assert_eq!(
            (&*tool_call.name, &*tool_call.arguments),
            ("search", "{\"q\":1}")
        );
        assert_eq!(
            (call.kind, call.usage.input, call.usage.output),
            (CallKind::Model, 7, 3)
        );
    }
}

#[test]
fn openai_chat_is_read_whole_or_streamed() {
    let messages = json!([{ "content": "Be brief" }, { "content": [{ "text": "What turns?" }] }]);
    let calls = json!([{ "function": { "name": "search", "arguments": "{\"q\":1}" } }]);
    let message = json!({ "content": "Tides", "tool_calls": calls });
    let usage = json!({ "prompt_tokens": 7, "completion_tokens": 3 });
    let whole = json!({ "choices": [{ "message": message }], "usage": usage });
    let stream = json!([{ "choices": [{ "delta": message }] }, { "usage": usage }]);
    let request = json!({ "model": "m", "messages": messages, "max_tokens": 9 });
    check("/v1/chat/completions", &request, [whole, stream]);
}

#[test]
fn openai_responses_are_read_whole_or_streamed() {
    let input =
        json!([{ "role": "user", "content": [{ "type": "input_text", "text": "What turns?" }] }]);
    let output = json!([
        { "type": "message", "content": [{ "type": "output_text", "text": "Tides" }] },
        { "type": "function_call", "call_id": "a", "name": "search", "arguments": "{\"q\":1}" },
    ]);
    let whole = json!({ "output": output, "usage": { "input_tokens": 7, "output_tokens": 3 } });
    let stream = json!([
        { "type": "response.created", "response": { "output": [] } },
        { "type": "response.output_text.delta", "delta": "Tid" },
        { "type": "response.completed", "response": whole },
    ]);
    let request =
        json!({ "model": "m", "instructions": "Be brief", "input": input, "max_output_tokens": 9 });
    check("/v1/responses", &request, [whole, stream]);
}

#[test]
fn anthropic_messages_are_read_whole_or_streamed() {
    let call = json!({ "type": "tool_use", "id": "a", "name": "search", "input": { "q": 1 } });
    let content = json!([{ "type": "text", "text": "Tides" }, call]);
    let usage = json!({ "input_tokens": 7, "output_tokens": 3 });
    let whole = json!({ "type": "message", "content": content, "usage": usage });
    let stream = json!([
        { "type": "message_start", "message": { "usage": { "input_tokens": 7, "output_tokens": 1 } } },
        { "type": "content_block_delta", "delta": { "type": "text_delta", "text": "Tides" } },
        { "type": "content_block_start", "index": 1, "content_block": call },
        { "index": 1, "type": "content_block_delta",
          "delta": { "type": "input_json_delta", "partial_json": "{\"q\":1}" } },
        { "type": "message_delta", "usage": { "output_tokens": 3 } },
    ]);
    let messages = json!([{ "role": "user", "content": "What turns?" }]);
    let request =
        json!({ "model": "m", "system": "Be brief", "messages": messages, "max_tokens": 9 });
    check("/v1/messages", &request, [whole, stream]);
}
