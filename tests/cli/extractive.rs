//! The whole loop, with no model, over the sample library.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::sandbox::{Sandbox, each, repository};

fn rounds(run: &Value) -> &[Value] {
    run["rounds"].as_array().unwrap()
}

fn tokens(run: &Value) -> u64 {
    rounds(run)
        .iter()
        .map(|round| round["tokens"].as_u64().unwrap())
        .sum()
}

#[test]
fn the_demo_needs_several_rounds_and_quotes_only_real_sentences() {
    for language in ["en", "zh"] {
        let sandbox = Sandbox::new();
        let run = sandbox
            .with(&["demo", "--lang", language], &[])
            .exits(0)
            .run();
        assert_eq!(run["reason"], "threshold");
        assert!(rounds(&run).len() >= 4);

        let best = &rounds(&run)[run["best_round"].as_u64().unwrap() as usize - 1];
        let report = sandbox.read(format!("{}/report.md", sandbox.only_run()));
        assert_eq!(best["report"], report);
        let points = report.lines().filter_map(|line| {
            line.strip_prefix("- ")?
                .strip_suffix(']')?
                .rsplit_once(" [")
        });
        let points: Vec<_> = points.collect();
        assert!(points.len() >= 12);
        for (point, id) in points {
            let doc = best["docs"]
                .as_array()
                .unwrap()
                .iter()
                .find(|doc| doc["id"].as_u64() == id.parse().ok())
                .unwrap();
            let file = repository(&format!(
                "examples/sources/{language}/{}",
                doc["url"].as_str().unwrap()
            ));
            assert!(
                std::fs::read_to_string(file).unwrap().contains(point),
                "{point}"
            );
        }

        let queries: Vec<_> = rounds(&run)
            .iter()
            .flat_map(|round| round["queries"].as_array().unwrap())
            .collect();
        assert_eq!(queries.iter().collect::<HashSet<_>>().len(), queries.len());
    }
}

#[test]
fn duplicates_are_dropped_unread_and_irrelevant_pages_are_not_held() {
    let sandbox = Sandbox::new();
    let settings = ["search.folder=sample:en", "search.results=10"];
    let run = sandbox
        .with(&["run", "Solid-state batteries"], &settings)
        .run();
    let held = each(&rounds(&run).last().unwrap()["docs"], "url");
    let holds = |urls: &[&str]| {
        urls.iter()
            .filter(|url| held.contains(&Value::from(**url)))
            .count()
    };
    assert_eq!(holds(&["market-overview.md", "market-digest.md"]), 1);
    assert_eq!(holds(&["revenue.md", "revenue-repost.html"]), 1);
    assert_eq!(
        holds(&[
            "farmers-market.md",
            "football-transfers.md",
            "ssd-backups.md"
        ]),
        0
    );

    let labels = each(&sandbox.calls("read").into(), "label");
    assert_eq!(
        labels
            .iter()
            .filter(|title| *title == "The solid-state battery market at a glance")
            .count(),
        1
    );
}

#[test]
fn eviction_spares_cited_docs_and_numbers_never_change() {
    let run = Sandbox::new().with(&["demo"], &["report.max_docs=6"]).run();
    let mut numbers = HashMap::new();
    for round in rounds(&run) {
        assert!(round["docs"].as_array().unwrap().len() <= 6);
        assert!(!each(&round["violations"], "rule").contains(&"citations".into()));
        for (id, url) in each(&round["docs"], "id")
            .into_iter()
            .zip(each(&round["docs"], "url"))
        {
            assert_eq!(*numbers.entry(id).or_insert(url.clone()), url);
        }
    }
    assert_eq!(numbers.len(), 6);
}

#[test]
fn summaries_stay_within_their_words() {
    let run = Sandbox::new()
        .with(&["demo"], &["report.summary_words=25"])
        .run();
    for summary in each(&rounds(&run).last().unwrap()["docs"], "summary") {
        let words = summary
            .as_str()
            .unwrap()
            .split_whitespace()
            .filter(|word| *word != "-")
            .count();
        assert!((1..=25).contains(&words), "{summary}");
    }
}

#[test]
fn reading_stops_at_the_research_tokens_and_lists_what_was_left() {
    let sandbox = Sandbox::new();
    sandbox.with(
        &["demo"],
        &["budget.research_tokens_per_round=1200", "stop.max_rounds=1"],
    );
    let read = sandbox
        .journal()
        .into_iter()
        .find(|event| event["event"] == "step" && event["step"] == "read")
        .unwrap();
    assert!((1..=1200).contains(&read["tokens"].as_u64().unwrap()));
    assert!(
        read["note"].as_str().unwrap().contains("left unread"),
        "{}",
        read["note"]
    );
}

#[test]
fn each_cost_control_can_be_switched_off() {
    let fixed = [
        "stop.min_rounds=4",
        "stop.max_rounds=4",
        "budget.research_tokens_per_round=12000",
    ];
    let demo = |switch| {
        Sandbox::new()
            .with(&["demo"], &[&fixed[..], &[switch]].concat())
            .run()
    };
    let baseline = demo("report.feedback=actionable");
    assert!(tokens(&demo("report.deduplicate=false")) > tokens(&baseline));
    assert!(tokens(&demo("report.incremental=false")) > tokens(&baseline));

    let gaps = |run: &Value| each(&rounds(run)[0]["gaps"], "query");
    assert!(gaps(&baseline).iter().all(Value::is_string));
    let descriptive = gaps(&demo("report.feedback=descriptive"));
    assert!(!descriptive.is_empty() && descriptive.iter().all(Value::is_null));
}

#[test]
fn a_page_headed_with_a_section_serves_it_unless_the_title_is_a_usual_one() {
    let sandbox = Sandbox::new();
    for (name, page) in [
        (
            "a",
            "# Sluices\n\nThe 24 gates of the Orvane barrage open as the tide comes in.",
        ),
        (
            "b",
            "# Risks\n\nThe Orvane football club lost 12 of its matches in one season.",
        ),
        (
            "d",
            "# Clubs\n\n## Notes\n\nThe Orvane football pitch floods 3 times in a year.",
        ),
        (
            "c",
            "# 水闸\n\n青屿大坝共有 24 座闸门，每逢涨潮便全部开启。",
        ),
    ] {
        sandbox.write(&format!("pages/{name}.md"), page);
    }
    for (goal, sections, quoted) in [
        (
            "Orvane power station",
            r#"["Sluices", "Risks", "Notes"]"#,
            "24 gates",
        ),
        ("青屿潮汐电站", r#"["水闸"]"#, "24 座闸门"),
    ] {
        let sections = format!("report.sections={sections}");
        let run = sandbox
            .with(&["run", goal, "--sources", "pages"], &[&sections])
            .exits(1)
            .run();
        let report = rounds(&run)[0]["report"].as_str().unwrap();
        assert!(
            report.contains(quoted) && !report.contains("football"),
            "{report}"
        );
    }
}

#[test]
fn with_no_evidence_nothing_is_written() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .with(&["run", "Medieval falconry", "--sources", "sample:en"], &[])
        .exits(1)
        .run();
    assert_eq!(
        (&run["reason"], &run["best_round"]),
        (&"no_evidence".into(), &Value::Null)
    );
    assert_eq!(
        (&rounds(&run)[0]["report"], &rounds(&run)[0]["score"]),
        (&Value::Null, &Value::Null)
    );
    assert!(sandbox.calls("write").is_empty());
    assert!(
        sandbox
            .path(sandbox.only_run())
            .join("report_round1_unscored.json")
            .exists()
    );
}

#[test]
fn a_section_finds_its_page_though_that_never_names_the_goal() {
    for (goal, crowd, sections, page, quoted) in [
        (
            "Harbour engineering",
            "Harbour engineering at pier N costs N million a year. Harbour engineering crews sort garbage at pier N. Harbour engineering has a collection of N cranes.",
            ["Costs", "Garbage collection"],
            ".. _gc:\n\n:mod:`gc` --- Garbage collector\n===\n\nThe garbage collector frees unreachable cycles every 700 allocations.",
            "The garbage collector frees",
        ),
        (
            "港口工程",
            "港口工程在N号码头的成本是每年N百万元人民币。港口工程的N号码头有外来物种入侵。",
            ["成本", "入侵检测"],
            "网络入侵检测\n====\n\n发现入侵之后，监听程序会在三十秒以内向管理员发出警报。",
            "发现入侵之后",
        ),
    ] {
        let sandbox = Sandbox::new();
        for pier in 1..9 {
            sandbox.write(
                &format!("notes/{pier}.md"),
                &format!(
                    "# {goal} {pier}\n\n{}",
                    crowd.replace('N', &pier.to_string())
                ),
            );
        }
        sandbox.write("notes/page.rst", page);
        let outline = format!("report.sections={sections:?}");
        let run = sandbox
            .with(
                &["run", goal, "--sources", "notes"],
                &[&outline, "rules.penalty=90"],
            )
            .run();
        let rounds = run["rounds"].as_array().unwrap();
        assert!(
            rounds
                .iter()
                .any(|round| round["report"].to_string().contains(quoted)),
            "{run}"
        );
        assert!(
            rounds
                .iter()
                .all(|round| round["score"].as_f64() >= Some(0.0))
        );
    }
}
