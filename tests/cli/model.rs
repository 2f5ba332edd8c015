//! The loop against a model server: what it is asked, and what that costs.

use serde_json::json;
use wiremock::matchers::path;
use wiremock::{Mock, ResponseTemplate};

use crate::mock::{Model, say, verdict};
use crate::sandbox::each;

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
