use itertools::Itertools;
use serde_json::{Value, json};

use crate::run::{Call, CallKind};
use crate::text::secrets::{HIDDEN, Known};
use crate::wire::http::{Reply, Request};

fn exchanged(path: &str, request: &Value, reply: &str, known: &mut Known) -> Call {
    let (address, sent) = (format!("https://example.com{path}"), request.to_string());
    let request = Request::new(
        "POST",
        &address,
        &Default::default(),
        sent.as_bytes(),
        known,
    );
    let mut call = request.to_call(CallKind::Page);
    let mut reply = Reply {
        body: reply.into(),
        ..Reply::default()
    };
    if reply.body.starts_with(b"data:") {
        reply
            .headers
            .insert("content-type", "text/event-stream".parse().unwrap());
    }
    reply.complete(&mut call, &request, known);
    call
}

/// Each reply says "Tides", calls `search`, and takes 7 tokens in and 3 out.
fn check(path: &str, request: &Value, replies: [Value; 2]) {
    for reply in replies {
        let body = match reply.as_array() {
            Some(events) => events
                .iter()
                .map(|event| format!("data: {event}\n\n"))
                .join(""),
            None => crate::text::format::as_text(&reply),
        };
        let call = exchanged(path, request, &body, &mut Known::default());
        let request = Request::of(&call).unwrap();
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
        let edited = call.answering("潮汐 \"turn\"").unwrap();
        let reply = edited.exchange().reply.as_ref().unwrap();
        assert_eq!(
            (&*reply.text, &reply.tool_calls[0]),
            ("潮汐 \"turn\"", tool_call)
        );
        assert_eq!(
            Vec::from_iter(request.texts().iter().map(|(_, text)| *text)),
            ["Be brief", "What turns?"]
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

#[test]
fn gemini_is_read_whole_or_streamed() {
    let call = json!({ "functionCall": { "name": "search", "args": { "q": 1 } } });
    let usage = json!({ "promptTokenCount": 7, "candidatesTokenCount": 3 });
    let event = |parts| json!({ "candidates": [{ "content": { "parts": parts } }], "usageMetadata": usage });
    let whole = event(json!([{ "text": "Tides" }, call]));
    let stream = json!([
        event(json!([{ "text": "Ti" }])),
        event(json!([{ "text": "des" }, call]))
    ]);
    let request = json!({
        "systemInstruction": { "parts": [{ "text": "Be brief" }] },
        "contents": [{ "role": "user", "parts": [{ "text": "What turns?" }] }],
        "generationConfig": { "maxOutputTokens": 9 },
    });
    check(
        "/v1beta/models/m:generateContent",
        &request,
        [whole, stream],
    );
}

#[test]
fn ollama_is_read_whole_or_streamed() {
    let calls = json!([{ "function": { "name": "search", "arguments": { "q": 1 } } }]);
    let last = |text| {
        let message = json!({ "content": text, "tool_calls": calls });
        json!({ "message": message, "done": true, "prompt_eval_count": 7, "eval_count": 3 })
    };
    let stream = format!(
        "{}\n{}\n",
        json!({ "message": { "content": "Ti" } }),
        last("des")
    );
    let messages = json!([{ "content": "Be brief" }, { "content": "What turns?" }]);
    let request = json!({ "model": "m", "messages": messages, "options": { "num_predict": 9 } });
    check("/api/chat", &request, [last("Tides"), stream.into()]);
}

fn chat(reply: &str, known: &mut Known) -> Call {
    let request = json!({ "model": "m", "messages": [{ "content": "Go" }] });
    exchanged("/v1/chat/completions", &request, reply, known)
}

#[test]
fn error_under_status_200_is_a_failure() {
    let call = chat(
        r#"{"error": {"message": "overloaded", "code": 503}}"#,
        &mut Known::default(),
    );
    assert!(call.exchange().reply.is_none());
    assert!(call.failure.unwrap().message.contains("overloaded"));
}

#[test]
fn key_that_is_cut_between_events_is_not_saved() {
    let mut known = Known::default();
    known.add(["abcdefgh-0123456789"].into_iter());
    let event = |text| {
        format!(
            "data: {}\n\n",
            json!({ "choices": [{ "delta": { "content": text } }] })
        )
    };
    let call = chat(
        &["Use abcd", "efgh-01234", "56789 now"].map(event).concat(),
        &mut known,
    );
    assert_eq!(call.exchange().answer(), format!("Use {HIDDEN} now"));
}

#[test]
fn credentials_in_an_address_a_body_or_a_token_reply_are_not_saved() {
    let secrets = [
        "in-the-address-0123",
        "in-the-body-01234567",
        "handed-out-0123456789",
    ];
    let path = format!("/oauth/token?client_secret={}", secrets[0]);
    let (request, reply) = (
        json!({ "password": secrets[1] }),
        json!({ "access_token": secrets[2] }),
    );
    let saved = json!(exchanged(
        &path,
        &request,
        &reply.to_string(),
        &mut Known::default()
    ));
    assert!(
        secrets
            .iter()
            .all(|secret| !saved.to_string().contains(secret)),
        "{saved}"
    );
}

#[test]
fn editing_a_short_answer_or_a_tool_call_changes_nothing_else() {
    let reply = json!({ "id": "chat-4", "choices": [{ "message": { "content": "4" } }] });
    let edited = chat(&format!("{reply:#}"), &mut Known::default())
        .answering("9")
        .unwrap();
    assert_eq!(edited.exchange().answer(), "9");
    assert!(edited.reply["body"].as_str().unwrap().contains("chat-4"));

    let tool = json!({ "type": "tool_use", "id": "a", "name": "judge", "input": { "score": 4 } });
    let (request, reply) = (
        json!({ "model": "m", "messages": [] }),
        json!({ "type": "message", "content": [tool] }),
    );
    let call = exchanged(
        "/v1/messages",
        &request,
        &reply.to_string(),
        &mut Known::default(),
    );
    assert_eq!(
        call.answering(r#"{"score": 9}"#)
            .unwrap()
            .exchange()
            .answer(),
        r#"{"score":9}"#
    );
    assert!(call.answering("nine").is_none());
}
