//! Replies with status 200 that leave out fields, invent values, or hold an error.

use serde_json::{Value, json};

use super::ONE_ROUND;
use crate::mock::{Model, real, stream, verdict, whole};

fn judged(choice: Value, rest: Value) -> Value {
    let mut reply = json!({ "choices": [{ "message": { "content": verdict(90, json!([])) } }] });
    json_patch::merge(&mut reply["choices"][0], &choice);
    json_patch::merge(&mut reply, &rest);
    reply
}

#[tokio::test]
async fn an_odd_envelope_is_accepted_and_missing_usage_is_a_marked_estimate() {
    let counted = json!({ "prompt_tokens": 9, "completion_tokens": 4 });
    let parts = json!([{ "type": "text", "text": verdict(90, json!([])) }]);
    let deep = (0..124).fold(json!(1), |inner, _| json!({ "more": inner }));
    for (choice, rest, is_estimated) in [
        (json!({}), json!({}), true),
        (
            json!({}),
            json!({ "usage": { "prompt_tokens": 9, "total_tokens": 9 } }),
            true,
        ),
        (
            json!({}),
            json!({ "usage": { "prompt_tokens": 0, "completion_tokens": 0 } }),
            true,
        ),
        (json!({}), json!({ "usage": deep }), true),
        (
            json!({ "finish_reason": "eos" }),
            json!({ "usage": counted }),
            false,
        ),
        (
            json!({ "finish_reason": "" }),
            json!({ "usage": counted, "service_tier": "on_demand" }),
            false,
        ),
        (
            json!({ "message": { "content": parts } }),
            json!({ "usage": counted, "error": {} }),
            false,
        ),
    ] {
        let model = Model::replying("judge", vec![whole(judged(choice.clone(), rest))]).await;
        let sandbox = model.sandbox();
        let run = sandbox.with(&["run"], &ONE_ROUND).exits(0).run();
        assert_eq!(run["rounds"][0]["tokens_estimated"], is_estimated);
        let call = &sandbox.calls("judge")[0];
        assert!(
            call["usage"]["input"].as_u64() > Some(0) && call["usage"]["output"].as_u64() > Some(0)
        );
        assert_eq!(
            call["reply"]["finish_reason"],
            choice["finish_reason"].as_str().unwrap_or("")
        );
    }
}

#[tokio::test]
async fn what_llama_cpp_sends_is_read_with_its_counts() {
    for (name, input, output) in [("llama-stream.sse", 36, 8), ("llama-chinese.json", 57, 70)] {
        let model = Model::replying("write", vec![real(200, name)]).await;
        let sandbox = model.sandbox();
        sandbox
            .with(&["run"], &[ONE_ROUND[0], "models.worker.concurrency=1"])
            .exits(1);
        let usage = &sandbox.calls("write")[0]["usage"];
        assert_eq!(
            (&usage["input"], &usage["output"]),
            (&json!(input), &json!(output))
        );
    }
}

#[tokio::test]
async fn an_error_inside_a_200_counts_as_its_own_code() {
    for (body, says, requests, exit) in [
        (
            json!({ "error": { "code": 429, "message": "upstream busy" } }),
            "429: upstream busy",
            2,
            0,
        ),
        (
            json!({ "error": { "code": "402", "message": "top up" } }),
            "add credit",
            1,
            3,
        ),
        (
            json!({ "error": { "code": "invalid_api_key", "message": "no" } }),
            "OPENAI_API_KEY",
            1,
            3,
        ),
        (
            json!({ "object": "error", "code": 404, "message": "no such model" }),
            "models.judge.model",
            1,
            3,
        ),
    ] {
        let model = Model::replying("judge", vec![whole(body)]).await;
        model
            .sandbox()
            .with(&["run"], &ONE_ROUND)
            .exits(exit)
            .says(says);
        assert_eq!(model.asked("judge").await.len(), requests);
    }
}

#[tokio::test]
async fn a_reply_that_is_filtered_or_declined_is_paid_for_and_never_used() {
    let declined = json!({ "message": { "content": null, "refusal": "I cannot help." } });
    for (reply, says) in [
        (
            Some(stream(&verdict(90, json!([])), Some("content_filter"))),
            "its content filter",
        ),
        (
            whole(judged(declined, json!({}))),
            "declined: I cannot help.",
        ),
    ] {
        let model = Model::replying("judge", vec![reply]).await;
        let sandbox = model.sandbox();
        let run = sandbox.with(&["run"], &ONE_ROUND).exits(1).says(says).run();
        assert_eq!(run["rounds"][0]["score"], Value::Null);
        let calls = sandbox.calls("judge");
        assert!(calls.len() == 1 && calls[0]["usage"]["input"].as_u64() > Some(0));
    }
}
