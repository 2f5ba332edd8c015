//! What a judge, a planner or a writer says in place of a clean answer.

use serde_json::{Value, json};

use super::ONE_ROUND;
use crate::mock::{Model, real, say, stream, verdict, whole};
use crate::sandbox::each;

/// With the score and the gaps as they are written.
fn raw(score: &str, gaps: &str) -> String {
    format!(r#"{{"dimensions":{{"quality":{{"reason":"So.","score":{score}}}}},"gaps":{gaps}}}"#)
}

#[tokio::test]
async fn a_verdict_that_can_be_read_without_guessing_costs_no_second_call() {
    let draft = raw("95", "[]");
    for (reply, score, problem, mended) in [
        (
            format!("<think>maybe {draft}? no.</think>{}", raw("61", "[]")),
            61.0,
            None,
            "",
        ),
        (
            format!("weighing {draft}</think>{}", raw("61", "[]")),
            61.0,
            None,
            "",
        ),
        (
            raw("61", r#"["drop </think> here"]"#),
            61.0,
            Some("drop </think> here"),
            "",
        ),
        (
            format!(
                "Verdict:\n```json\n{}\n```\nHope that helps {{:",
                raw("72", "[]")
            ),
            72.0,
            None,
            "took the JSON out",
        ),
        (
            raw("70", r#"["the port\'s fee in \$"]"#),
            70.0,
            Some("the port's fee in $"),
            "removed backslashes",
        ),
        (
            raw("64", r#"["what does \"x\": mean, }"]"#),
            64.0,
            Some(r#"what does "x": mean, }"#),
            "",
        ),
        (raw(r#""84.5""#, "[]"), 84.5, None, ""),
        (raw(r#""8/10""#, "[]"), 80.0, None, ""),
        (raw(r#""75分""#, "[]"), 75.0, None, ""),
        (raw("12", r#"[],"pass":true"#), 12.0, None, ""),
    ] {
        let model = Model::replying("judge", vec![say(&reply)]).await;
        let sandbox = model.sandbox();
        let run = sandbox
            .with(&["run"], &ONE_ROUND)
            .exits(1)
            .says(mended)
            .run();
        let round = &run["rounds"][0];
        assert_eq!(round["score"], score, "{reply}");
        assert_eq!(round["gaps"][0]["problem"].as_str(), problem);
        let calls = sandbox.calls("judge");
        assert_eq!(
            (calls.len(), &calls[0]["reply"]["content"]),
            (1, &json!(reply))
        );
    }
}

#[tokio::test]
async fn a_verdict_that_cannot_be_read_is_asked_for_once_more_and_then_not_scored() {
    let reasoned = |reasoning: String, finish: &str| {
        let message = json!({ "content": "", "reasoning": reasoning });
        whole(json!({ "choices": [{ "message": message, "finish_reason": finish }] }))
    };
    for (reply, why) in [
        (
            say("I see 3 weak spots, though section 2 is fine."),
            "no JSON object",
        ),
        (say("This cannot PASS without sources."), "no JSON object"),
        (
            say(&format!("<think>weighing {}", raw("90", "[]"))),
            "empty reply",
        ),
        (
            say(&raw("70", r#"["缺少"装机容量"数据"]"#)),
            "not valid JSON",
        ),
        (
            say(&format!("{} or {}", raw("70", "[]"), raw("90", "[]"))),
            "more than one",
        ),
        (say(&raw("7200", "[]")), "from 0 to 100, not 7200"),
        (say(&raw("-5", "[]")), "from 0 to 100, not -5"),
        (say(&raw("0.9", "[]")), "from 0 to 100, not 0.9"),
        (say(&raw(r#""8/0""#, "[]")), "from 0 to 100"),
        (
            say(&raw("90", r#"["<what is wrong>"]"#)),
            "what its `problem` is",
        ),
        (say("{}"), "no `dimensions`"),
        (say(r#"{"reason":"fine"}"#), "no `dimensions`"),
        (real(200, "llama-score-good.json"), "no `dimensions`"),
        (real(200, "llama-extract.json"), "no `dimensions`"),
        (real(200, "llama-cite-schema.json"), "no `dimensions`"),
        (say("    "), "empty reply"),
        (
            whole(json!({ "choices": [{ "message": { "content": null } }] })),
            "empty reply",
        ),
        (real(200, "llama-flags-tools-auto.json"), "empty reply"),
        (
            reasoned(format!("So {}", raw("66", "[]")), "stop"),
            "empty reply",
        ),
        (reasoned(raw("66", "[]"), "length"), "went on reasoning"),
        (
            Some(stream(r#"{"dimensions":{"quality":8"#, Some("length"))),
            "cut off",
        ),
        (
            real(200, "llama-truncated-json.json"),
            "raise models.judge.max_output_tokens",
        ),
    ] {
        let model = Model::replying("judge", vec![reply.clone(), reply]).await;
        let run = model
            .sandbox()
            .with(&["run"], &ONE_ROUND)
            .exits(1)
            .says(why)
            .run();
        assert_eq!(
            (&run["rounds"][0]["score"], &run["reason"]),
            (&Value::Null, &json!("max_rounds"))
        );
        assert!(run["warnings"].to_string().contains("not judged"));
        assert_eq!(model.asked("judge").await.len(), 2, "{why}");
    }
}

#[tokio::test]
async fn a_mistake_goes_back_whole_with_its_error_and_the_correction_counts() {
    let mistake = raw("7200", &json!(["thin ".repeat(600)]).to_string());
    let model = Model::replying("judge", vec![say(&mistake)]).await;
    let run = model.sandbox().with(&["run"], &ONE_ROUND).exits(0).run();
    assert_eq!(run["rounds"][0]["score"], 90.0);
    let again = each(&model.asked("judge").await[1].body["messages"], "content");
    assert_eq!(again[1], mistake);
    assert!(again[2].to_string().contains("from 0 to 100, not 7200"));
}

#[tokio::test]
async fn a_verdict_filed_under_reasoning_counts_and_reasoning_is_never_a_report() {
    for field in ["reasoning_content", "reasoning"] {
        let message = json!({ "content": "", field: verdict(66, json!([])) });
        let reply = whole(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }));
        let model = Model::replying("judge", vec![reply.clone()]).await;
        let run = model.sandbox().with(&["run"], &ONE_ROUND).run();
        assert_eq!(run["rounds"][0]["score"], 66.0);

        let model = Model::replying("write", vec![reply]).await;
        let run = model.sandbox().with(&["run"], &ONE_ROUND).exits(0).run();
        assert!(
            !run["rounds"][0]["report"]
                .to_string()
                .contains("dimensions")
        );
    }
}

#[tokio::test]
async fn an_empty_reply_is_asked_for_again_without_a_format() {
    let model =
        Model::start(|asked| say("   ").filter(|_| asked.body["response_format"].is_object()))
            .await;
    model
        .sandbox()
        .with(&["run"], &ONE_ROUND)
        .exits(0)
        .says("empty reply");
}

#[tokio::test]
async fn a_limit_spent_on_reasoning_is_doubled_once_and_both_calls_count() {
    let reply = whole(json!({
        "choices": [{ "message": { "content": "" }, "finish_reason": "length" }],
        "usage": { "prompt_tokens": 100, "completion_tokens": 200, "completion_tokens_details": { "reasoning_tokens": 200 } },
    }));
    let model = Model::replying("plan", vec![reply]).await;
    let run = model
        .sandbox()
        .with(&["run"], &ONE_ROUND)
        .exits(0)
        .says("went on reasoning")
        .run();
    assert_eq!(model.asked("plan").await[1].body["max_tokens"], 400);
    assert_eq!(run["rounds"][0]["tokens"], 300 + 5 * 110);
}

#[tokio::test]
async fn the_prompt_s_own_example_is_never_searched_for() {
    let echo = say(r#"{"queries":[{"section":"Costs","query":"<search words>"}]}"#);
    let model = Model::replying("plan", vec![echo]).await;
    let run = model.sandbox().with(&["run"], &ONE_ROUND).exits(0).run();
    assert_eq!(run["rounds"][0]["queries"], json!(["barrage cost"]));
}
