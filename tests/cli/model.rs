//! The loop against a model server: what it is asked, and what becomes of its mistakes.

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, ResponseTemplate};

use crate::mock::{Model, refuse, say, stream, verdict};
use crate::sandbox::each;

const ONE_ROUND: &str = "stop.max_rounds=1";

#[tokio::test]
async fn usage_and_cost_are_counted_and_the_judge_has_its_own_model() {
    let model = Model::start(|_| None).await;
    let price =
        ["worker", "judge"].map(|role| format!("models.{role}.price={{input=1000,output=0}}"));
    let output = model
        .sandbox()
        .with(&["run"], &[&price[0], &price[1]])
        .exits(0)
        .says("writer at http://")
        .says("300k tokens");
    let round = &output.run()["rounds"][0];
    assert_eq!(
        (&round["tokens"], &round["tokens_estimated"], &round["cost"]),
        (&json!(550), &json!(false), &json!(0.5))
    );
    assert!(
        round["report"]
            .as_str()
            .unwrap()
            .ends_with("## References\n\n- [1] Tidal barrage — barrage.md\n")
    );

    let judge = &model.asked("judge").await[0];
    assert_eq!(
        (&judge.body["model"], &judge.body["response_format"]["type"]),
        (&json!("critic"), &json!("json_schema"))
    );
    assert!(
        judge
            .prompt
            .contains("[1] Tidal barrage: The barrage cost $94 million.")
    );
    assert!(judge.prompt.contains("90: it names the cost.") && !judge.prompt.contains("85"));
}

#[tokio::test]
async fn only_a_section_with_a_gap_is_revised_and_a_used_doc_shrinks_to_its_conclusion() {
    let gaps = json!([{
        "section": "costs",
        "problem": "No running cost is given.",
        "query": "barrage upkeep",
    }]);
    let model = Model::start(move |asked| {
        say(&verdict(60, gaps.clone())).filter(|_| asked.step == "judge")
    })
    .await;
    let run = model.sandbox().with(&["run"], &[]).exits(1).run();
    assert_eq!(
        (&run["reason"], &run["best_round"]),
        (&json!("plateau"), &json!(1))
    );
    assert_eq!(
        each(&run["rounds"], "queries"),
        [
            json!(["barrage cost"]),
            json!(["barrage upkeep"]),
            json!([])
        ]
    );
    assert_eq!(run["rounds"][2]["gaps"], run["rounds"][0]["gaps"]);

    let writes = model.asked("write").await;
    assert_eq!(writes.len(), 4);
    assert!(writes.iter().all(|asked| {
        asked
            .prompt
            .starts_with("Goal of the report: Tidal power\nOutline: Costs; Risks")
    }));
    assert!(
        writes[2]
            .prompt
            .contains("- Already used: It was dear. [1]")
    );
    assert!(writes[2].prompt.contains("- No running cost is given."));
    assert_eq!(model.asked("read").await.len(), 1);
}

#[tokio::test]
async fn the_rules_overrule_a_judge_that_likes_anything() {
    for (reply, rule) in [
        (say("The barrage cost $120 million [1]."), "figures"),
        (
            say("The barrage looks costly [1]. Output doubled [7]."),
            "citations",
        ),
        (
            Some(stream(
                "The barrage looks costly [1]. It cost abo",
                Some("length"),
            )),
            "cutoff",
        ),
    ] {
        let model = Model::start(move |asked| match asked.step {
            "write" if asked.prompt.contains("section \"Costs\"") => reply.clone(),
            "judge" => say(&verdict(100, json!([]))),
            _ => None,
        })
        .await;
        let run = model
            .sandbox()
            .with(&["run"], &[ONE_ROUND, "stop.streak=1"])
            .exits(1)
            .run();
        let round = &run["rounds"][0];
        assert_eq!(
            (each(&round["violations"], "rule"), &round["score"]),
            (vec![rule.into()], &json!(90.0))
        );
        assert_eq!(round["gaps"][0]["section"], "Costs");
        assert!(round["gaps"][0]["query"].is_string());
    }
}

#[tokio::test]
async fn unreadable_verdict_is_asked_for_again_and_then_not_scored() {
    for reply in [
        "I see 3 weak spots.".to_owned(),
        "{}".to_owned(),
        verdict(7200, json!([])),
        "  ".to_owned(),
    ] {
        let model = Model::start(move |asked| say(&reply).filter(|_| asked.step == "judge")).await;
        let run = model.sandbox().with(&["run"], &[ONE_ROUND]).exits(1).run();
        assert_eq!(
            (&run["rounds"][0]["score"], &run["reason"]),
            (&Value::Null, &json!("max_rounds"))
        );
        assert!(run["warnings"].to_string().contains("not judged"));
        let asked = model.asked("judge").await;
        assert_eq!(asked.len(), 2);
        assert!(
            asked[1].body["messages"][2]["content"]
                .as_str()
                .unwrap()
                .contains("could not be used: ")
        );
    }
}

#[tokio::test]
async fn a_verdict_is_found_behind_thinking_and_in_a_reply_that_was_not_streamed() {
    let wrapped = format!(
        "<think>{}?</think>Here:\n```json\n{}\n```",
        verdict(99, json!([])),
        verdict(61, json!([]))
    );
    let whole = json!({
        "choices": [{ "message": { "content": null, "reasoning_content": verdict(61, json!([])) } }],
    });
    for reply in [
        say(&wrapped),
        Some(ResponseTemplate::new(200).set_body_json(whole)),
    ] {
        let model =
            Model::start(move |asked| reply.clone().filter(|_| asked.step == "judge")).await;
        let run = model.sandbox().with(&["run"], &[]).exits(1).run();
        assert_eq!(
            (&run["rounds"][0]["score"], &run["reason"]),
            (&json!(61.0), &json!("no_gaps"))
        );
        assert_eq!(model.asked("judge").await.len(), 1);
    }
}

#[tokio::test]
async fn a_refused_parameter_is_changed_once_and_the_attempt_is_journalled() {
    let model = Model::start(|asked| {
        let is_refused = |field: &&str| asked.body.get(field).is_some();
        let field = ["max_tokens", "temperature", "response_format"]
            .into_iter()
            .find(is_refused)?;
        refuse(
            400,
            &json!({ "error": { "message": "not allowed here", "param": field } }).to_string(),
        )
    })
    .await;
    let sandbox = model.sandbox();
    sandbox
        .with(&["run"], &["models.worker.temperature=0.2"])
        .exits(0);
    assert_eq!(
        each(&sandbox.calls("plan")[0]["attempts"], "remedy").len(),
        5
    );
    assert_eq!(
        each(&sandbox.calls("read")[0]["attempts"], "error"),
        [Value::Null]
    );
    assert_eq!(
        model.asked("read").await[0].body["max_completion_tokens"],
        200
    );
}

#[tokio::test]
async fn a_source_that_is_refused_is_skipped_and_named() {
    let model = Model::start(|asked| {
        refuse(400, "Content Exists Risk").filter(|_| asked.prompt.contains("MARKER7"))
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
async fn a_paraphrase_is_dropped_by_its_embedding() {
    let model = Model::start(|_| None).await;
    let vector =
        ResponseTemplate::new(200).set_body_json(json!({ "data": [{ "embedding": [0.6, 0.8] }] }));
    Mock::given(path("/v1/embeddings"))
        .respond_with(vector)
        .mount(&model.0)
        .await;
    let sandbox = model.sandbox();
    sandbox.write(
        "sources/other.md",
        "# Tidal barrage\n\nMud gathers behind the barrage, whose cost came to $94 million.",
    );
    sandbox
        .with(&["run"], &["models.embed.model=writer"])
        .exits(0);
    assert_eq!(model.asked("read").await.len(), 1);
}

#[tokio::test]
async fn a_prompt_can_be_overridden() {
    let model = Model::start(|_| None).await;
    let template = "prompts.plan=Give {{ count }} search queries on {{ goal | upper }}.";
    model.sandbox().with(&["run"], &[template]).exits(0);
    assert_eq!(
        model.asked("plan").await[0].prompt,
        "Give 6 search queries on TIDAL POWER."
    );
}

#[tokio::test]
async fn a_model_that_judges_itself_is_warned_of() {
    let model = Model::start(|_| None).await;
    let check = model
        .sandbox()
        .loopscope(&["check", "--judge-model", "writer"])
        .exits(1);
    assert!(check.stdout.contains("writer judges its own writing"));
}

#[tokio::test]
async fn a_key_goes_to_its_server_and_nowhere_else() {
    const KEY: &str = "sk-0123456789abcdef";
    let model = Model::start(|_| refuse(401, &format!("Incorrect key {KEY}"))).await;
    let mut sandbox = model.sandbox();
    sandbox.env.push(("OPENAI_API_KEY", format!("{KEY}\n")));
    let output = sandbox
        .with(&["run"], &[])
        .exits(3)
        .says("check the key in OPENAI_API_KEY");
    assert!(!format!("{output:?}{:?}", sandbox.journal()).contains(KEY));
    let requests = model.0.received_requests().await.unwrap();
    assert_eq!(
        requests.last().unwrap().headers["authorization"],
        format!("Bearer {KEY}")
    );
    assert_eq!(model.asked("plan").await.len(), 1);
}

#[tokio::test]
async fn a_password_in_the_address_is_sent_and_not_saved() {
    let model = Model::start(|_| None).await;
    let (sandbox, address) = (
        model.sandbox(),
        model.0.uri().replace("//", "//me:hunter2@") + "/v1",
    );
    let output = sandbox
        .with(&["run", "--base-url", &address], &[])
        .exits(0)
        .says("key from OPENAI_API_KEY");
    assert_eq!(
        model.0.received_requests().await.unwrap()[0].headers["authorization"],
        "Basic bWU6aHVudGVyMg=="
    );
    assert!(!format!("{output:?}{:?}", sandbox.journal()).contains("hunter2"));
}
