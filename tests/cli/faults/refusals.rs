//! Requests that a server refuses, and what is sent next.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::ONE_ROUND;
use crate::mock::{Model, real, refuse, say, verdict, whole};
use crate::sandbox::each;

#[tokio::test]
async fn a_refused_field_is_given_up_once_for_every_role_on_that_model() {
    let param = |name: &str| {
        json!({ "error": { "message": "not allowed here", "param": name, "code": "unsupported_value" } }).to_string()
    };
    for (place, body, change) in [
        (
            "/temperature",
            param("temperature"),
            "sending no temperature",
        ),
        (
            "/max_tokens",
            param("max_tokens"),
            "sending max_completion_tokens",
        ),
        (
            "/temperature",
            r#"{"error":{"message":"temperature is not supported","param":"None"}}"#.to_owned(),
            "sending no temperature",
        ),
        (
            "/temperature",
            "temperature and top_p cannot both be set".to_owned(),
            "sending no temperature",
        ),
        ("/stream", param("stream"), "the whole reply at once"),
        (
            "/stream_options",
            "unknown field `stream_options`".to_owned(),
            "sending no stream_options",
        ),
        (
            "/response_format/json_schema",
            "This response_format type is unavailable now".to_owned(),
            "asking for json_object",
        ),
        (
            "/response_format",
            r#"{"error":"response_format kind not offered"}"#.to_owned(),
            "sending no response_format",
        ),
    ] {
        let model =
            Model::start(move |asked| asked.body.pointer(place).and(refuse(400, &body))).await;
        let sandbox = model.sandbox();
        sandbox
            .with(
                &["run", "--judge-model", "writer"],
                &[
                    "models.worker.temperature=0.2",
                    "models.worker.extra.top_p=1",
                ],
            )
            .exits(0)
            .says(change);
        assert!(
            sandbox.calls("plan")[0]["attempts"]
                .to_string()
                .contains(change)
        );
        assert_eq!(model.asked("judge").await.len(), 1, "{place}");
        let body = &model.asked("judge").await[0].body;
        assert_eq!(
            body["max_tokens"]
                .as_u64()
                .or(body["max_completion_tokens"].as_u64()),
            Some(200)
        );
        assert!(place == "/temperature" || body["temperature"] == 0.2);
    }
}

#[tokio::test]
async fn no_system_message_is_ever_sent() {
    let model = Model::replying("judge", vec![say("No.")]).await;
    model.sandbox().with(&["run"], &ONE_ROUND).exits(0);
    for step in ["plan", "read", "write", "judge"] {
        let roles = each(
            &model.asked(step).await.pop().unwrap().body["messages"],
            "role",
        );
        assert!(roles[0] == "user" && !roles.contains(&json!("system")));
    }
}

#[tokio::test]
async fn a_refusal_is_shown_and_sent_again_only_where_waiting_may_help() {
    const SUSPENDED: i32 = 3;
    const NOT_JUDGED: i32 = 1;
    for (reply, says, requests, exit) in [
        (
            refuse(404, "no such route"),
            "404: no such route; check models.judge.model",
            1,
            SUSPENDED,
        ),
        (
            refuse(307, ""),
            "307; a redirect is not followed",
            1,
            SUSPENDED,
        ),
        (
            refuse(429, "<html>slow</html>"),
            "429: <html>slow</html>",
            3,
            SUSPENDED,
        ),
        (
            refuse(500, "the request took too long"),
            "500: the request took",
            3,
            SUSPENDED,
        ),
        (
            real(500, "llama-malformed.json"),
            "parse error at line 1",
            3,
            SUSPENDED,
        ),
        (
            refuse(
                503,
                r#"{"error":{"code":503,"type":"unavailable_error","message":"Loading model"}}"#,
            ),
            "Loading model",
            3,
            SUSPENDED,
        ),
        (
            refuse(
                429,
                r#"{"error":{"message":"top up","type":"insufficient_quota"}}"#,
            ),
            "add credit",
            1,
            SUSPENDED,
        ),
        (
            refuse(
                429,
                r#"{"error":{"message":"top up","code":"project_spend_limit_exceeded"}}"#,
            ),
            "add credit",
            1,
            SUSPENDED,
        ),
        (
            refuse(402, "Insufficient Balance"),
            "add credit",
            1,
            SUSPENDED,
        ),
        (
            refuse(403, "Country not supported"),
            "OPENAI_API_KEY",
            1,
            SUSPENDED,
        ),
        (
            refuse(
                400,
                "Invalid max_tokens value, the valid range of max_tokens is [1, 100]",
            ),
            "lower models.judge.max_output_tokens",
            1,
            SUSPENDED,
        ),
        (
            refuse(
                400,
                r#"{"error":{"message":"unsupported","param":"top_p"}}"#,
            ),
            "correct models.judge.extra.top_p",
            1,
            SUSPENDED,
        ),
        (
            real(400, "llama-no-messages.json"),
            "'messages' is required",
            1,
            NOT_JUDGED,
        ),
        (
            refuse(
                422,
                r#"[{"msg":"upstream dislikes the temperature of this"}]"#,
            ),
            "422: [",
            1,
            NOT_JUDGED,
        ),
    ] {
        let model = Model::replying("judge", vec![reply; 9]).await;
        let sandbox = model.sandbox();
        let output = sandbox
            .with(&["run"], &[ONE_ROUND[0], "models.judge.extra.top_p=1"])
            .exits(exit)
            .says(says);
        assert_eq!(
            output.stderr.contains("loopscope resume snapshots/"),
            exit == SUSPENDED
        );
        assert_eq!(model.asked("judge").await.len(), requests, "{says}");
        assert_eq!(
            each(&sandbox.calls("judge")[0]["attempts"], "error").len(),
            requests
        );
        assert_eq!(output.run()["rounds"][0]["score"], Value::Null);
    }
}

#[tokio::test]
async fn a_wait_is_as_long_as_the_server_asks_in_any_form_up_to_a_minute() {
    for (header, value, says) in [
        ("retry-after", "86400", "trying again in 1m"),
        (
            "retry-after",
            "Fri, 01 Jan 2100 00:00:00 GMT",
            "trying again in 1m",
        ),
        ("retry-after-ms", "20000", "trying again in 20"),
    ] {
        let busy = ResponseTemplate::new(429).insert_header(header, value);
        let model = Model::replying("plan", vec![Some(busy)]).await;
        // The budget ends the wait, as the user might.
        model
            .sandbox()
            .with(&["run"], &["budget.seconds=2"])
            .exits(3)
            .says(says)
            .says("budget.seconds");
    }
}

#[tokio::test]
async fn a_prompt_that_is_too_long_loses_evidence_and_is_never_sent_unchanged() {
    for reply in [
        real(400, "llama-overlong.json"),
        refuse(
            400,
            r#"{"error":{"message":"no","code":"context_length_exceeded"}}"#,
        ),
        refuse(400, r#"{"error":"too long"}"#),
        refuse(400, r#"{"error":{"code":400,"message":"too long"}}"#),
        refuse(
            400,
            "'max_tokens' is too large: 200. This model's maximum context length is 300",
        ),
        refuse(413, ""),
        refuse(500, "input is too large to process"),
        refuse(
            429,
            r#"{"error":{"type":"tokens","code":"rate_limit_exceeded","message":"Request too large: Limit 8000, Requested 12500"}}"#,
        ),
    ] {
        let model = Model::replying("judge", vec![reply]).await;
        model
            .sandbox()
            .with(&["run"], &ONE_ROUND)
            .exits(0)
            .says("left out the evidence of [1]");
        let asked = model.asked("judge").await;
        assert!(asked.len() == 2 && asked[1].prompt.len() < asked[0].prompt.len());
    }
}

#[tokio::test]
async fn a_verdict_on_a_prompt_that_was_silently_cut_is_not_trusted() {
    for (words, counted, exit) in [(7000, 2050, 1), (3200, 2050, 1), (3200, 3900, 0)] {
        let reply = whole(json!({
            "choices": [{ "message": { "content": verdict(99, json!([])) } }],
            "usage": { "prompt_tokens": counted, "completion_tokens": 9 },
        }));
        let model = Model::replying("judge", vec![reply; 9]).await;
        let criterion = format!("rubric.quality.criterion={}", "tide ".repeat(words));
        let output = model
            .sandbox()
            .with(&["run"], &[ONE_ROUND[0], ONE_ROUND[1], &criterion])
            .exits(exit);
        assert_eq!(output.stderr.contains("OLLAMA_CONTEXT_LENGTH"), exit == 1);
    }
}

#[tokio::test]
async fn a_source_that_trips_moderation_is_skipped_and_named() {
    let model = Model::start(|asked| {
        let body = r#"{"error":{"type":"invalid_request_error","message":"Content Exists Risk"}}"#;
        refuse(400, body).filter(|_| asked.prompt.contains("MARKER7"))
    })
    .await;
    let sandbox = model.sandbox();
    sandbox.write(
        "sources/other.md",
        "# Tidal barrage costs\n\nMARKER7 is what a barrage can cost.",
    );
    sandbox
        .with(&["run"], &[])
        .exits(0)
        .says("could not read other.md")
        .says("Content Exists Risk");
    assert_eq!(model.asked("read").await.len(), 2);
}

#[tokio::test]
async fn a_long_mistake_is_shortened_before_any_evidence_is_left_out() {
    let mistake = say(&"Well, it depends. ".repeat(100));
    let model = Model::replying("judge", vec![mistake, refuse(413, "")]).await;
    model.sandbox().with(&["run"], &ONE_ROUND).exits(0);
    let asked = model.asked("judge").await;
    assert_eq!(asked[2].prompt, asked[0].prompt);
    let echo = &asked[2].body["messages"][1]["content"];
    assert_eq!(echo.as_str().unwrap().len(), 200);
}
