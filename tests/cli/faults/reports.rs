//! Drafts that a judge who likes anything would pass.

use serde_json::json;

use super::ONE_ROUND;
use crate::mock::{Model, say, stream, verdict};
use crate::sandbox::each;

#[tokio::test]
async fn the_rules_overrule_the_judge() {
    for (reply, rule) in [
        (say("The barrage cost $120 million [1]."), "figures"),
        (
            say("The barrage looks costly [1]. Output doubled [7]."),
            "citations",
        ),
        (
            say("The barrage looks costly [1], see https://nowhere.example/x"),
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
        let run = model.sandbox().with(&["run"], &ONE_ROUND).exits(1).run();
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
async fn thinking_stays_out_of_the_report() {
    for reply in [
        "<think>Start with costs.</think>It is dear [1].",
        "Start with costs.</think>It is dear [1].",
    ] {
        let model = Model::replying("write", vec![say(reply); 2]).await;
        let run = model.sandbox().with(&["run"], &ONE_ROUND).run();
        let report = run["rounds"][0]["report"].to_string();
        assert!(report.contains("It is dear") && !report.contains("Start with"));
    }
}

#[tokio::test]
async fn an_empty_revision_leaves_the_draft_as_it_was() {
    let gaps = json!([{ "section": "Costs", "problem": "Thin.", "query": "barrage upkeep" }]);
    let model = Model::start(move |asked| match asked.step {
        "judge" => say(&verdict(60, gaps.clone())),
        "write" if asked.prompt.contains("Thin.") => say(" "),
        _ => None,
    })
    .await;
    let run = model
        .sandbox()
        .with(&["run"], &["stop.max_rounds=2"])
        .says("empty reply")
        .run();
    assert_eq!(run["rounds"][1]["report"], run["rounds"][0]["report"]);
}

#[tokio::test]
async fn an_english_draft_for_a_chinese_goal_breaks_a_rule() {
    let model = Model::start(|asked| {
        let reply = match &asked.body["response_format"]["json_schema"]["schema"]["required"][0] {
            name if name == "queries" => json!({ "queries": ["barrage cost"] }).to_string(),
            name if name == "dimensions" => verdict(90, json!([])),
            name if name.is_string() => {
                let point = json!({ "text": "The barrage cost $94 million.", "section": "Costs" });
                json!({ "points": [point], "conclusion": "Dear.", "relevance": 90 }).to_string()
            }
            _ => "The barrage was built at a cost of $94 million in all [1].".to_owned(),
        };
        say(&reply)
    })
    .await;
    let sandbox = model.sandbox();
    let run = sandbox
        .with(
            &["run", "潮汐发电的成本"],
            &[ONE_ROUND[0], "report.sections=['Costs']"],
        )
        .run();
    assert_eq!(each(&run["rounds"][0]["violations"], "rule"), ["language"]);
    for step in ["read", "write", "judge"] {
        assert!(
            sandbox.calls(step)[0]["request"]
                .to_string()
                .contains("中文"),
            "{step}"
        );
    }
}
