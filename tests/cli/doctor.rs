//! `doctor`, the gap ledger, and the breakpoint that rests on it.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::mock::{Model, say, verdict};
use crate::sandbox::{Sandbox, each, repository};

fn doctor(sandbox: &Sandbox, path: &str, code: i32) -> Value {
    sandbox.with(&["doctor", path], &[]).exits(code).run()
}

#[test]
fn a_healthy_run_has_no_finding() {
    for name in ["demo", "demo-zh"] {
        let run = doctor(
            &Sandbox::new(),
            &repository(&format!("snapshots/examples/{name}")),
            0,
        );
        assert_eq!(
            (&run["findings"], &run["cannot_tell"]),
            (&json!([]), &json!([]))
        );
        assert!(each(&run["gaps"], "verdict").contains(&json!("closed")));
    }
}

#[test]
fn a_conclusion_that_flips_is_shown_with_the_feedback_behind_each_flip() {
    let sandbox = Sandbox::new();
    let rounds = [
        ("潮汐发电前景乐观，增长强劲。", "结论过于乐观"),
        ("潮汐发电前景不容乐观，应保持谨慎。", "结论过于保守"),
        ("总体来看，潮汐发电前景光明。", "结论过于乐观"),
    ];
    for ((conclusion, gap), round) in rounds.into_iter().zip(1..) {
        let state = json!({ "report": format!("## 结论\n\n{conclusion}"), "gaps": [gap] });
        sandbox.write(
            &format!("out/report_round{round}_score70.json"),
            &state.to_string(),
        );
    }
    let run = doctor(&sandbox, "out", 1);
    let finding = &run["findings"][0];
    assert_eq!(
        [&finding["id"], &finding["severity"], &finding["rounds"]],
        [&json!("oscillation"), &json!("warning"), &json!([1, 2, 3])]
    );
    assert_eq!(
        each(&finding["versions"], "feedback"),
        [json!([]), json!(["结论过于乐观"]), json!(["结论过于保守"])]
    );
    assert_eq!(run["gaps"][0]["verdict"], "reopened");
    assert!(
        run["cannot_tell"]
            .as_array()
            .unwrap()
            .contains(&json!("no-new-docs"))
    );
    assert!(
        !doctor(&sandbox, "out@2", 2)
            .to_string()
            .contains("oscillation")
    );
}

#[tokio::test]
async fn a_gap_that_comes_back_halts_the_run() {
    let verdicts = AtomicUsize::new(0);
    let model = Model::start(move |asked| {
        let problems = ["No figure for turbine wear", "Silt removal is not priced"];
        (asked.step == "judge").then(|| {
            let nth = verdicts.fetch_add(1, Ordering::Relaxed);
            let gap = json!({
                "section": "Risks",
                "problem": problems[nth % 2],
                "query": problems[nth % 2],
            });
            say(&verdict(50, json!([gap])))
        })?
    })
    .await;
    let sandbox = model.sandbox();
    let halted = sandbox.with(&["run", "--break", "gap-reopened"], &["stop.patience=0"]);
    assert_eq!(halted.exits(3).run()["reason"], "breakpoint");
    assert_eq!(model.asked("judge").await.len(), 3);
}

#[test]
fn check_names_a_dimension_without_anchors() {
    let sandbox = Sandbox::new();
    sandbox.write("sources/a.md", "Tides turn.");
    let settings = "goal = 'Tides'\nsearch.folder = 'sources'\n\
                    rubric.depth = { weight = 1, criterion = 'Is it deep?'";
    let warns = |anchors: &str| {
        sandbox.write("loop.toml", &format!("{settings}{anchors} }}"));
        sandbox
            .loopscope(&["check"])
            .stdout
            .contains("rubric.depth")
    };
    assert!(warns(""));
    assert!(!warns(", anchors = ['90: it names the cost.']"));
}

#[test]
fn a_gap_whose_docs_find_no_room_is_not_blamed_on_the_sources() {
    let sandbox = Sandbox::new();
    sandbox.with(&["demo"], &["report.max_docs=3"]).exits(1);
    let gap = &doctor(&sandbox, "snapshots", 1)["gaps"][0];
    assert_eq!(gap["verdict"], "found-but-unused");
    assert!(gap["why"].as_str().unwrap().contains("no room"));
}

#[test]
fn the_stalled_example_is_diagnosed_by_round_3_and_mended_by_a_fork() {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/stalled", "stalled");
    let early = doctor(&sandbox, "stalled@3", 1);
    let advice = early["findings"][0]["advice"].as_str().unwrap();
    assert!(advice.contains("report.queries_per_round"), "{early}");

    let command = ["replay", "stalled@3", "--until", "end", "--live", "--fork"];
    let settings = ["report.queries_per_round=3", "stop.max_rounds=8"];
    let fork = sandbox.with(&command, &settings).exits(0).json()["fork"].take();
    let fork = fork.as_str().unwrap();
    assert_eq!(sandbox.with(&["show", fork], &[]).run()["accepted"], true);
    doctor(&sandbox, fork, 0);
}

#[tokio::test]
async fn a_second_opinion_is_priced_paid_for_once_and_shown_only_with_a_true_quotation() {
    let claims = json!({ "claims": [
        { "claim": "The fare is never added.", "quote": "No figure for the ferry's fare" },
        { "claim": "It is made up.", "quote": "These words are nowhere in the run" },
    ] });
    let model = Model::start(move |_| say(&claims.to_string())).await;
    let sandbox = model.sandbox();
    let state = |round| json!({ "round": round, "score": 60, "report": "The ferry sails daily.", "gaps": ["No figure for the ferry's fare"] });
    sandbox.write("log.json", &json!([1, 2, 3].map(state)).to_string());
    let ask = |flags: &[&str]| {
        sandbox
            .loopscope(&[&["doctor", "log.json", "--json", "--ask"], flags].concat())
            .exits(1)
    };
    let asked = async || {
        model
            .0
            .received_requests()
            .await
            .unwrap()
            .iter()
            .filter(|it| it.method == "POST")
            .count()
    };

    assert!(ask(&[]).says("nothing was sent").run()["second_opinion"].is_null());
    assert_eq!(asked().await, 0);
    for _ in 0..2 {
        assert_eq!(
            each(&ask(&["--live"]).run()["second_opinion"], "claim"),
            ["The fare is never added."]
        );
        assert_eq!(asked().await, 1);
    }
}

#[test]
fn a_run_with_nothing_to_go_by_is_not_called_healthy() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "round1.json",
        r#"{"round": 1, "report": "The ferry sails daily."}"#,
    );
    let run = doctor(&sandbox, "round1.json", 2);
    assert_eq!(run["health"], "cannot-tell");
    assert!(run["summary"].as_str().unwrap().contains("save"));
}
