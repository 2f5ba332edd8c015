//! `try`, on a built-in run and on a recorded program.

use serde_json::{Value, json};

use crate::mock::Model;
use crate::record::{LOOP, Program};
use crate::sandbox::{Output, Sandbox, each, repository};

#[test]
#[ignore = "needs python3"]
fn the_walkthrough_goes_from_a_stall_to_a_proven_fix_in_four_commands() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("PATH", std::env::var("PATH").unwrap()));
    for name in ["loop.py", "stand_in.py"] {
        std::fs::copy(
            repository(&format!("examples/walkthrough/{name}")),
            sandbox.path(name),
        )
        .unwrap();
    }
    let page = std::fs::read_to_string(repository("docs/walkthrough.md")).unwrap();
    let commands = page
        .lines()
        .filter_map(|line| line.strip_prefix("$ loopscope "));
    let run = |line: &str| {
        let line = line.replace("python3", &crate::python::python());
        sandbox.after(&format!("set -- {line}"), &[])
    };
    let [recorded, diagnosed, priced, tried] =
        <[Output; 4]>::try_from(commands.map(run).collect::<Vec<_>>()).unwrap();
    recorded.exits(0);
    assert!(
        diagnosed
            .exits(1)
            .stdout
            .contains("the feedback never reaches the writer")
    );
    priced.exits(0).says("nothing was sent");
    let tried = tried.exits(0).says("loop.py:");
    assert!(
        tried.stdout.contains("B is better") && tried.stdout.contains("lost-feedback 5→0"),
        "{}",
        tried.stdout
    );
}

#[test]
fn a_remedy_for_a_built_in_run_is_tried_from_its_finding() {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/stalled", "stalled");
    let attempt =
        |flags: &[&str]| sandbox.with(&[&["try", "stalled", "--repeat", "3"], flags].concat(), &[]);
    attempt(&["--remedy", "magic"])
        .exits(2)
        .says("more-queries");
    attempt(&["--set", "report.queries_per_round=1"])
        .exits(2)
        .says("nothing would change");
    attempt(&["--replace", "no such words", "others"])
        .exits(2)
        .says("would change nothing");
    attempt(&["--remedy", "more-queries"])
        .exits(0)
        .says("nothing was sent");
    assert!(!sandbox.path("snapshots").exists());

    let found = attempt(&["--remedy", "more-queries", "--live"])
        .exits(0)
        .json();
    assert_eq!(
        (&found["verdict"], each(&found["groups"], "accepted")),
        (&json!("better"), vec![json!(0.0), json!(1.0)])
    );
    assert_eq!(
        attempt(&["--remedy", "more-queries"])
            .says("run before")
            .json(),
        found
    );
}

#[tokio::test]
async fn each_fork_of_a_built_in_run_asks_anew_and_the_budget_is_for_them_all() {
    let model = Model::start(|_| None).await;
    let sandbox = model.sandbox();
    let run = sandbox.with(&["run"], &["stop.max_rounds=1"]).run();
    let (path, tokens) = (
        format!("{}@0", run["path"].as_str().unwrap()),
        run["rounds"][0]["tokens"].as_u64().unwrap(),
    );
    let attempt = |budget: u64| {
        let settings = [
            "report.queries_per_round=2",
            &format!("budget.tokens={budget}"),
        ];
        sandbox.with(&["try", &path, "--repeat", "3", "--live"], &settings)
    };
    attempt(3 * tokens).exits(3).says("larger budget");
    assert!(model.asked("judge").await.len() <= 1 + 3);
    attempt(1000 * tokens).exits(0);
    assert_eq!(model.asked("judge").await.len(), 1 + 6);
}

#[tokio::test]
async fn a_program_has_its_prompts_changed_in_flight_and_goes_on_without_paying_again() {
    let program = Program::new(LOOP).await;
    program.record(&[]).exits(0);
    let run = program.sandbox.only_run();
    let attempt = |flags: &[&str]| {
        let command = [
            &["try", &run, "--json", "--live", "--repeat", "2"],
            flags,
            &["--", "sh", "loop.sh"],
        ];
        program.sandbox.loopscope(&command.concat())
    };
    attempt(&["--replace", "Be lenient.", "Be kind."])
        .exits(2)
        .says("would change nothing");
    attempt(&["--set", "report.incremental=true"])
        .exits(2)
        .says("cannot apply");
    let change = ["--replace", "write 2", "write well"];
    attempt(&[&change[..], &["--set", "budget.tokens=100"]].concat()).exits(3);
    assert_eq!(program.asked().await, 4 + 1);
    assert!(String::from_utf8_lossy(&program.last_request().await.body).contains("write well"));

    let found: Value = attempt(&change).exits(0).json();
    assert_eq!(program.asked().await, 4 + 4 * 2);
    assert_eq!(found["groups"][0]["tokens"], found["groups"][1]["tokens"]);

    let found = attempt(&["--replace", "Be strict.", "Be kind."])
        .exits(0)
        .says("judge.txt:2")
        .json();
    assert_eq!(found["verdict"], "cannot-tell");

    let asked = program.asked().await;
    program.sandbox.write("judge.txt", "Judge it anew.");
    attempt(&["--replace", "write 2", "write less"])
        .exits(2)
        .says("has changed since it was recorded");
    assert_eq!(program.asked().await, asked);
}

#[tokio::test]
async fn judging_again_shows_the_new_gaps_and_keeps_what_an_interrupted_try_paid_for() {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use crate::mock::{refuse, say, verdict};

    let verdicts = AtomicUsize::new(0);
    let model = Model::start(move |asked| match (asked.step == "judge").then(|| verdicts.fetch_add(1, Ordering::Relaxed))? {
        3 => refuse(401, "bad key"),
        nth => say(&verdict(50 + 5 * nth as u32, json!([{ "section": "Costs", "problem": format!("Fault {nth}"), "query": format!("q{nth}") }]))),
    })
    .await;
    let sandbox = model.sandbox();
    let run = sandbox.with(&["run"], &["stop.max_rounds=2"]).run();
    let again = || {
        sandbox.with(
            &[
                "tune",
                run["path"].as_str().unwrap(),
                "--rejudge",
                "all",
                "--live",
            ],
            &[],
        )
    };
    again().exits(2);
    let rounds = again().exits(0).says("1 verdict from before").json()["rounds"].take();
    assert!(
        rounds[0]["gaps"].to_string().contains("Fault 2")
            && rounds[1]["gaps"].to_string().contains("Fault 4")
    );
    assert_eq!(model.asked("judge").await.len(), 5);
}
