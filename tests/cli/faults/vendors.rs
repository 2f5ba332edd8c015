//! Vendors' own errors, finish reasons and token counts.

use serde_json::{Value, json};

use super::ONE_ROUND;
use crate::mock::{Asked, Model, refuse, stream, whole};

fn error(code: impl Into<Value>, message: &str) -> String {
    json!({ "error": { "code": code.into(), "message": message } }).to_string()
}

#[tokio::test]
async fn what_no_wait_can_cure_suspends_after_one_request() {
    let daily = json!([{ "error": { "code": 429, "details": [
        { "violations": [{ "quotaId": "GenerateRequestsPerDayPerProjectPerModel" }] },
        { "retryDelay": "6s" },
    ] } }]);
    let minimax = json!({ "base_resp": { "status_code": 1008, "status_msg": "" } });
    for (status, body, says) in [
        (403, error("AllocationQuota.FreeTierOnly", ""), "add credit"),
        (
            429,
            error("insufficient_quota", "Free allocated quota exceeded."),
            "add credit",
        ),
        (
            403,
            error(403, "Key limit exceeded (total limit)"),
            "add credit",
        ),
        (
            400,
            error("", "Your credit balance is too low"),
            "add credit",
        ),
        (200, minimax.to_string(), "add credit"),
        (
            429,
            error("1310", "Weekly/Monthly Limit Exhausted"),
            "quota is renewed",
        ),
        (429, daily.to_string(), "quota is renewed"),
        (
            400,
            error(400, "User location is not supported"),
            "this region",
        ),
        (
            400,
            r#"{"error":"Incorrect API key provided"}"#.to_owned(),
            "put your key in",
        ),
        (
            400,
            error("1211", "Unknown Model"),
            "check models.worker.model",
        ),
        (
            400,
            error("1210", "max_tokens参数非法：限制数值范围[1,99]"),
            "lower models.worker.max_output_tokens",
        ),
    ] {
        let reply = wiremock::ResponseTemplate::new(status).set_body_string(body);
        let model = Model::replying("plan", vec![Some(reply)]).await;
        model
            .sandbox()
            .with(&["run"], &ONE_ROUND)
            .exits(3)
            .says(says);
        assert_eq!(model.asked("plan").await.len(), 1, "{says}");
    }
}

#[tokio::test]
async fn a_throttle_that_reads_like_an_empty_account_is_waited_out() {
    for (status, body) in [
        (
            429,
            error(
                "insufficient_quota",
                "You exceeded your current quota, see error-code#token-limit",
            ),
        ),
        (
            402,
            error(
                402,
                "This would exceed your credits given your in-flight requests",
            ),
        ),
        (429, error("1302", "Rate limit reached for requests")),
    ] {
        let model = Model::replying("plan", vec![refuse(status, &body)]).await;
        model
            .sandbox()
            .with(&["run"], &ONE_ROUND)
            .exits(0)
            .says("trying again");
    }
}

#[tokio::test]
async fn moderation_and_overflow_are_told_apart_and_end_no_run() {
    let flagged = json!({ "error": { "code": 403, "metadata": { "flagged_input": "insufficient balance" } } });
    for (reply, fault) in [
        (refuse(403, &flagged.to_string()), "refused"),
        (refuse(200, &error("1301", "")), "refused"),
        (
            Some(stream("The", Some("content_filter: RECITATION"))),
            "refused",
        ),
        (refuse(400, &error("1261", "Prompt 超长")), "too_long"),
        (
            refuse(
                400,
                &format!(
                    "[{}]",
                    error(400, "The input token count (9) exceeds the maximum")
                ),
            ),
            "too_long",
        ),
    ] {
        let model = Model::replying("plan", vec![reply]).await;
        let sandbox = model.sandbox();
        assert_eq!(
            sandbox.with(&["run"], &ONE_ROUND).run()["status"],
            "finished"
        );
        assert_eq!(sandbox.calls("plan")[0]["failure"]["fault"], fault);
    }
}

#[tokio::test]
async fn only_a_reason_that_is_known_to_mean_whole_is_whole() {
    for (reason, requests) in [
        ("END_TURN", 1),
        ("normal", 1),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", 2),
        ("repetition", 2),
        ("never_heard_of", 2),
    ] {
        let plan = Asked::of(br#"{"messages":[{"content":"search queries"}]}"#).sound_reply();
        let model = Model::replying("plan", vec![Some(stream(&plan, Some(reason)))]).await;
        model.sandbox().with(&["run"], &ONE_ROUND).exits(0);
        assert_eq!(model.asked("plan").await.len(), requests, "{reason}");
    }
}

#[tokio::test]
async fn reasoning_is_counted_once_and_cached_input_has_its_own_price() {
    let reasoning = json!({ "reasoning_tokens": 900 });
    for mut usage in [
        json!({ "completion_tokens": 100, "completion_tokens_details": reasoning, "cached_tokens": 600 }),
        json!({ "completion_tokens": 1000, "completion_tokens_details": reasoning, "prompt_cache_hit_tokens": 600 }),
        json!({ "completion_tokens": 100, "total_tokens": 2000, "prompt_tokens_details": { "cached_tokens": 600 } }),
    ] {
        usage["prompt_tokens"] = 1000.into();
        let reply = json!({ "choices": [{ "message": { "content": "{}" } }], "usage": usage });
        let model = Model::replying("plan", vec![whole(reply)]).await;
        let sandbox = model.sandbox();
        let price = "models.worker.price={input=1000, cached_input=100, output=2000}";
        sandbox.with(&["run"], &[ONE_ROUND[0], ONE_ROUND[1], price]);
        let spent = sandbox.calls("plan")[0]["usage"].take();
        assert_eq!(
            (&spent["output"], &spent["cost"]),
            (&json!(1000), &json!(2.46)),
            "{usage}"
        );
    }
}
