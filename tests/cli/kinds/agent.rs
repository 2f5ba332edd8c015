//! Reason, act, observe.

use serde_json::json;

use super::{call, chats, last_message, sandbox, scripted, verify};
use crate::mock::{Model, real, say, verdict};
use crate::sandbox::{Sandbox, each};

fn agent(model: &Model) -> Sandbox {
    let settings = "kind = 'agent'
        goal = 'How much did the barrage cost?'
        tools.show = { command = ['cat', '{path}'], parameters.path = 'A file' }
        tools.env.command = ['env']
        rules.sum.command = 'grep -q 94 || { echo not the sum; exit 1; }'";
    let sandbox = sandbox(model, settings);
    sandbox.write("cost.txt", "It cost $94 million.");
    sandbox
}

fn show(path: &str) -> Option<wiremock::ResponseTemplate> {
    call("show", json!({ "path": path }))
}

#[tokio::test]
async fn errors_go_back_verbatim_and_no_argument_meets_a_shell() {
    let model = scripted(vec![
        show("x; touch planted"),
        call("shw", json!({})),
        show("cost.txt"),
        call("show", json!("{oops")),
        call("env", json!("")),
        say("$94 million"),
    ])
    .await;
    let mut sandbox = agent(&model);
    sandbox.env.push(("OPENAI_API_KEY", "short".to_owned()));
    let run = sandbox.with(&["run"], &[]).exits(0).run();
    let asked = chats(&model).await;
    for (asked, says) in asked[1..].iter().zip([
        "No such file or directory\n[exit code 1]",
        "there is no tool `shw`; the tools are: show, env",
        "It cost $94 million.",
        "{oops",
        "HOME=",
    ]) {
        assert!(
            last_message(asked).contains(says),
            "{}",
            last_message(asked)
        );
    }
    assert!(!last_message(&asked[5]).contains("OPENAI_API_KEY"));
    assert_eq!(asked[1].body["messages"][2]["tool_call_id"], "c");
    assert_eq!(
        asked[0].body["tools"][0]["function"]["parameters"]["required"],
        json!(["path"])
    );
    assert_eq!(run["rounds"][0]["queries"][2], "show(cost.txt)");
    assert_eq!(
        sandbox.read(format!("{}/answer.md", sandbox.only_run())),
        "$94 million\n"
    );
    assert!(!sandbox.path("planted").exists());
    verify(&sandbox);

    let round = format!("{}@1", sandbox.only_run());
    let replay = sandbox
        .with(&["replay", &round, "--from", "act#3", "--steps", "2"], &[])
        .exits(0)
        .json();
    assert_eq!(each(&replay["steps"], "step"), ["act#3", "reason#4"]);
}

#[tokio::test]
async fn a_real_server_s_tool_call_searches_the_sources() {
    let model = scripted(vec![real(200, "llama-flags-tools-auto.json"), say("94")]).await;
    let sandbox = agent(&model);
    sandbox.write(
        "sources/a.md",
        "# Kestrel Bay\n\nThe wind farm has an output of 94 MW.",
    );
    sandbox.with(&["run", "--sources", "sources"], &[]).exits(0);
    assert!(last_message(&chats(&model).await[1]).contains("output of 94 MW"));
}

#[tokio::test]
async fn three_failures_in_a_row_suspend_and_resume_tells_the_model() {
    let model = scripted(vec![show("a"), show("b"), show("c"), say("94")]).await;
    let sandbox = agent(&model);
    sandbox
        .with(&["run"], &[])
        .exits(3)
        .says("`act` has failed 3 times in a row: show: cat: c");
    assert_eq!(chats(&model).await.len(), 3);
    sandbox.with(&["resume", &sandbox.only_run()], &[]).exits(0);
    verify(&sandbox);
}

#[tokio::test]
async fn an_attempt_ends_at_max_turns_and_is_not_scored() {
    let model = Model::start(|_| show("cost.txt")).await;
    let run = agent(&model)
        .with(&["run"], &["stop.max_rounds=1"])
        .exits(1)
        .run();
    assert_eq!(
        (chats(&model).await.len(), &run["rounds"][0]["score"]),
        (30, &json!(null))
    );
    assert!(
        run["rounds"][0]["gaps"][0]["problem"]
            .as_str()
            .unwrap()
            .contains("agent.max_turns")
    );
}

#[tokio::test]
async fn a_failed_step_is_planned_again_and_a_failed_attempt_leaves_a_lesson() {
    let plan = |steps: &[&str]| say(&json!({ "steps": steps }).to_string());
    let model = scripted(vec![
        plan(&["Think", "Read price.txt", "Answer"]),
        say("I have thought."),
        show("price.txt"),
        plan(&["Guess"]),
        say("$5"),
        say("Read cost.txt, and do not guess."),
        plan(&["Read cost.txt"]),
        show("cost.txt"),
        say("$94 million"),
    ])
    .await;
    let sandbox = agent(&model);
    let run = sandbox
        .with(
            &["run"],
            &["agent.strategy=plan-execute", "agent.reflexion=true"],
        )
        .exits(0)
        .run();
    assert_eq!(each(&run["rounds"], "score"), [50.0, 100.0]);
    let asked = chats(&model).await;
    assert!(
        asked[3]
            .prompt
            .contains("1. Think → I have thought.\n\nThe next step failed")
    );
    assert!(
        asked[3]
            .prompt
            .contains("Read price.txt: show: cat: price.txt")
    );
    assert!(last_message(&asked[4]).contains("step 2 of the plan: Guess"));
    assert!(asked[5].prompt.contains("not the sum"));
    assert!(
        asked[6..]
            .iter()
            .all(|own| own.prompt.contains("do not guess"))
    );
    verify(&sandbox);
}

#[tokio::test]
async fn trimming_keeps_the_goal_first_and_the_last_turns_whole() {
    for (context, kept) in [
        ("window", None),
        ("summary", Some("My notes.")),
        ("results", Some("- show(1): text 1")),
    ] {
        let model = Model::start(|asked| match last_message(asked).strip_prefix("text ") {
            _ if asked.body["tools"].is_null() => say("My notes."),
            Some("4") => say("94"),
            number => show(&(number.map_or(0, |own| own.parse().unwrap()) + 1).to_string()),
        })
        .await;
        let sandbox = agent(&model);
        (1..=4).for_each(|number| sandbox.write(&number.to_string(), &format!("text {number}")));
        let trimming = [
            &format!("agent.context={context}"),
            "agent.context_tokens=1",
            "agent.keep_turns=2",
        ];
        sandbox.with(&["run"], &trimming).exits(0);
        let last = chats(&model).await.pop().unwrap();
        assert!(last.prompt.starts_with("Goal: How much") && last.prompt.contains("first 2 turns"));
        assert_eq!(
            kept.is_some(),
            last.prompt.contains(kept.unwrap_or("text 1")),
            "{}",
            last.prompt
        );
        assert_eq!(
            each(&last.body["messages"], "content")[1..],
            ["", "text 3", "", "text 4"]
        );
        verify(&sandbox);
    }
}

#[tokio::test]
async fn a_prompt_that_the_server_finds_too_long_loses_its_oldest_turn() {
    let model = scripted(vec![
        show("cost.txt"),
        show("cost.txt"),
        real(400, "llama-overlong.json"),
        say("94"),
    ])
    .await;
    agent(&model).with(&["run"], &[]).exits(0);
    assert_eq!(
        chats(&model).await[3].body["messages"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[tokio::test]
async fn a_rubric_is_judged_and_can_be_judged_again_with_no_command_run() {
    let model = Model::start(|asked| match asked.step {
        "judge" => say(&verdict(70, json!([]))),
        _ => say("94"),
    })
    .await;
    let sandbox = agent(&model);
    let settings = [
        "rubric.quality.weight=1",
        "rules.sum.command=echo ran >> log",
        "stop.max_rounds=1",
    ];
    let run = sandbox.with(&["run"], &settings).exits(1).run();
    assert_eq!(
        (
            &run["rounds"][0]["score"],
            &run["rounds"][0]["gaps"][0]["section"]
        ),
        (&json!(70.0), &json!("quality"))
    );
    let run = sandbox.only_run();
    assert_eq!(
        sandbox
            .with(
                &["tune", &run],
                &["stop.threshold=70", "rules.sum.penalty=1"]
            )
            .run()["reason"],
        "threshold"
    );
    sandbox
        .with(&["tune", &run, "--rejudge", "1", "--live"], &[])
        .exits(0);
    assert_eq!(
        (model.asked("judge").await.len(), &*sandbox.read("log")),
        (2, "ran\n")
    );
}

#[tokio::test]
async fn a_call_that_the_server_left_in_the_text_is_taken_if_whole_and_is_never_an_answer() {
    let whole = r#"<tool_call>{"name": "show", "arguments": {"path": "cost.txt"}}"#;
    let model = scripted(vec![
        say(r#"<tool_call>{"name": 94"#),
        say(whole),
        say("94"),
    ])
    .await;
    agent(&model)
        .with(&["run"], &[])
        .exits(0)
        .says("out of the reply's text");
    let asked = chats(&model).await;
    assert!(last_message(&asked[1]).contains("could not be read"));
    assert_eq!(last_message(&asked[2]), "It cost $94 million.");
}
