//! Many items, one standard.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{chats, sandbox, verify};
use crate::mock::{Asked, Model, say, verdict};
use crate::sandbox::{Sandbox, each};

const SETTINGS: &str = "kind = 'batch'
    goal = 'Describe each'
    batch = { items = 'items.csv', instructions = 'Be kind.' }";

fn field<'a>(asked: &'a Asked, name: &str) -> &'a str {
    let (_, rest) = asked.prompt.split_once(&format!("\n{name}: ")).unwrap();
    rest.lines().next().unwrap()
}

fn results(sandbox: &Sandbox) -> Value {
    let lines = sandbox.read(format!("{}/results.jsonl", sandbox.only_run()));
    lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect()
}

#[tokio::test]
async fn only_failed_items_run_again_under_instructions_revised_from_their_causes() {
    let model = Model::start(|asked| {
        if asked.prompt.contains("Revise the instructions") {
            return say(r#"{"instructions": "Be kind. Be brief."}"#);
        }
        say(
            match (field(asked, "name"), asked.prompt.contains("Be brief.")) {
                ("bee", false) => "a very busy bee",
                ("cat", false) => "a very lazy cat",
                ("doe", _) => "a deer",
                (name, _) => name,
            },
        )
    })
    .await;
    let rules = r#"rules.short.max_words = 3
        rules.named.command = 'read -r text; case $LOOPSCOPE_ITEM in *doe*) echo "$text is vague"; exit 1; esac'"#;
    let sandbox = sandbox(&model, &format!("{SETTINGS}\n{rules}"));
    sandbox.write("items.csv", "name\nant\nbee\ncat\ndoe");
    let run = sandbox
        .with(&["run"], &["stop.max_rounds=2"])
        .exits(1)
        .run();
    assert_eq!(each(&run["rounds"], "score"), [25.0, 75.0]);
    assert_eq!(
        each(&run["rounds"][0]["gaps"], "section"),
        ["short", "named"]
    );
    let asked = chats(&model).await;
    assert_eq!(asked.len(), 4 + 1 + 3);
    assert!(
        asked[4].prompt.contains("short, 2 of them") && asked[4].prompt.contains("a deer is vague")
    );
    assert_eq!(
        each(&results(&sandbox), "passed"),
        [true, true, true, false]
    );
    let report = sandbox.read(format!("{}/report.md", sandbox.only_run()));
    assert!(
        report.contains("## Item 4: doe\n\n- output: a deer\n- ✗ named")
            && !report.contains("Item 3")
    );
    verify(&sandbox);
}

#[tokio::test]
async fn a_judge_passes_an_item_by_its_mark_and_never_by_default() {
    let model = Model::start(|asked| match (asked.step, field(asked, "name")) {
        ("judge", "ant") => say(&verdict(80, json!([]))),
        ("judge", "bee") => say(&verdict(79, json!([]))),
        _ => say("Fine."),
    })
    .await;
    let sandbox = sandbox(&model, SETTINGS);
    sandbox.write(
        "items.jsonl",
        "{\"name\": \"ant\"}\n\n{\"name\": \"bee\"}\n{\"name\": \"cat\"}",
    );
    let run = sandbox
        .with(
            &["run"],
            &[
                "batch.items=items.jsonl",
                "rubric.quality.weight=1",
                "stop.max_rounds=1",
            ],
        )
        .exits(1)
        .run();
    assert_eq!(
        each(&run["rounds"][0]["gaps"], "section"),
        ["quality", "not judged"]
    );
}

#[tokio::test]
async fn a_clause_that_the_tender_lacks_fails_its_item() {
    let model = Model::start(|asked| {
        let clause = asked
            .prompt
            .lines()
            .rfind(|line| line.contains(field(asked, "审查项")) && line.contains('。'));
        let quotation = if field(asked, "审查项") == "交货期" {
            "交货期为合同签订后 90 日内"
        } else {
            clause?
        };
        say(
            &json!({ "原文": quotation.replace(' ', ""), "结论": "满足", "理由": "见原文。" })
                .to_string(),
        )
    })
    .await;
    let sandbox = Sandbox::new();
    sandbox.copy("examples/tender", "tender");
    let server = format!("{}/v1", model.0.uri());
    let command = [
        "run",
        "-c",
        "tender/loop.toml",
        "--model",
        "writer",
        "--base-url",
        &server,
    ];
    let run = sandbox
        .with(&command, &["stop.max_rounds=1"])
        .exits(1)
        .run();
    assert_eq!(
        each(&results(&sandbox), "passed"),
        [true, true, true, false, true]
    );
    assert_eq!(each(&run["rounds"][0]["gaps"], "section"), ["引文属实"]);
    verify(&sandbox);
}

#[tokio::test]
async fn csv_as_a_spreadsheet_saves_it_gives_the_results_of_a_clean_file() {
    let model = Model::start(|asked| {
        say(&format!(
            "{}在{}",
            field(asked, "动物"),
            field(asked, "地点")
        ))
    })
    .await;
    let run_on = |bytes: &[u8]| {
        let sandbox = sandbox(&model, SETTINGS);
        std::fs::write(sandbox.path("items.csv"), bytes).unwrap();
        sandbox.with(&["run"], &[]).exits(0);
        results(&sandbox)
    };
    let clean = run_on("动物,地点\n熊猫,\"竹林, 山上\"\n麋鹿,湿地\n".as_bytes());
    assert_eq!(each(&clean, "output"), ["熊猫在竹林, 山上", "麋鹿在湿地"]);
    let saved = "动物一览表;\r\n;\r\n动物;地点\r\n熊猫;竹林, 山上\r\n\r\n麋鹿;湿地\r\n;\r\n";
    assert_eq!(run_on(format!("\u{feff}{saved}").as_bytes()), clean);
    assert_eq!(run_on(&encoding_rs::GBK.encode(saved).0), clean);
}

#[tokio::test]
async fn a_thousand_items_killed_midway_resume_without_repeating_a_finished_one() {
    let (halfway, is_halfway) = std::sync::mpsc::channel();
    let model = Model::start(move |asked| {
        if field(asked, "n") == "550" {
            halfway.send(()).ok();
        }
        say(field(asked, "n"))
    })
    .await;
    let sandbox = sandbox(
        &model,
        &format!("{SETTINGS}\nrules.own.contains = '{{{{ item.n }}}}'"),
    );
    sandbox.write(
        "items.csv",
        &(1..=1015).fold("n".to_owned(), |text, n| format!("{text}\n{n}")),
    );
    let mut child = sandbox.spawn(&["run"]);
    is_halfway.recv().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    let journal = sandbox.read(format!("{}/journal.jsonl", sandbox.only_run()));
    let events = journal
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let finished = HashSet::<String>::from_iter(
        events.filter_map(|own| Some(own["reply"]["content"].as_str()?.to_owned())),
    );
    assert!((540..1015).contains(&finished.len()));

    sandbox.with(&["resume", &sandbox.only_run()], &[]).exits(0);
    let asked = chats(&model).await;
    assert_eq!(
        asked
            .iter()
            .filter(|own| finished.contains(field(own, "n")))
            .count(),
        finished.len()
    );
    assert!(asked.len() <= 1015 + 4);
    assert_eq!(each(&results(&sandbox), "passed"), [true; 1015]);
}

#[tokio::test]
async fn what_cannot_work_on_these_items_is_refused() {
    let model = Model::start(|_| say("Fine.")).await;
    let sandbox = sandbox(&model, SETTINGS);
    sandbox.write("items.csv", "Cards,2026\n\n名称,place\nant,hill");
    sandbox
        .with(&["run"], &["rules.a.contains={{ item.name }}"])
        .exits(2)
        .says("have the fields 名称, place");
    sandbox
        .with(
            &["run"],
            &["rules.a.contains={{ item.名称 }}", "stop.max_rounds=1"],
        )
        .exits(1)
        .says("took “Cards, 2026” for a title");
    let run = sandbox.only_run();
    sandbox
        .with(&["tune", &run], &["rules.a.blocking=false"])
        .exits(2)
        .says("replay --set");
    sandbox
        .with(
            &["replay", &format!("{run}@1"), "--from", "load"],
            &["workdir=other"],
        )
        .exits(1);
}
