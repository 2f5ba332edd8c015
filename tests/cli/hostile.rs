//! Text that would steer a terminal, a path, a query or a template, if it were not kept as text.

use serde_json::json;

use crate::mock::{Model, say, verdict};
use crate::sandbox::Sandbox;

/// Sets the title, clears the screen in two ways, and turns the text around.
pub const STEERING: &str = "\x1b]0;PWNED\x07\x1b[2J\u{9b}2J\u{202e}";

/// A run with [`STEERING`] in its goal, docs, queries, report, gaps and errors; and another
/// program's state with the same, in a file and a folder of such a name.
pub async fn steering_runs() -> Sandbox {
    let model = Model::start(|asked| match asked.step {
        "plan" => say(&json!({ "queries": [format!("barrage cost {STEERING}")] }).to_string()),
        "write" => say(&format!(
            "It is dear {STEERING} [1]. {}",
            asked.prompt.len()
        )),
        "judge" => say(&verdict(
            60,
            json!([{ "problem": format!("Thin {STEERING}"), "query": format!("silt {STEERING}") }]),
        )),
        _ => None,
    })
    .await;
    let sandbox = model.sandbox();
    let name = if cfg!(unix) { STEERING } else { "plain" };
    let padding = "Tides rise and fall twice in a day. ".repeat(9);
    sandbox.write(
        &format!("sources/{name}.md"),
        &format!("# Barrage {STEERING}\n\nBarrage cost {STEERING}. {padding}"),
    );
    let output = sandbox
        .loopscope(&["run", &format!("Tidal power {STEERING}")])
        .exits(1);
    assert!(is_inert(&output.stdout) && is_inert(&output.stderr));
    for round in 1..3 {
        let text = format!("{round} {STEERING}");
        let state = json!({ "topic": STEERING, "round": round, "score": 50, "report": text, "gaps": [text], "queries": [text], "docs": [{ "title": text, "url": text, "content": text }], STEERING: text });
        sandbox.write(
            &format!("theirs/{name}/{name}round{round}.json"),
            &state.to_string(),
        );
    }
    sandbox.write(
        &format!("theirs/{name}/round3{name}.json"),
        &format!("{{{STEERING}"),
    );
    sandbox
}

fn is_inert(text: &str) -> bool {
    !text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}')
}

#[tokio::test]
async fn no_command_prints_what_would_steer_a_terminal() {
    let sandbox = steering_runs().await;
    let run = sandbox.only_run();
    let (first, second) = (format!("{run}@1"), format!("{run}@2"));
    let commands: [&[&str]; 16] = [
        &["show"],
        &["show", &first],
        &["diff", &first, &second],
        &["replay", &first, "--until", "end"],
        &["verify"],
        &["doctor"],
        &["tune"],
        &["resume", &run],
        &["show", "theirs"],
        &["show", "theirs@1"],
        &["diff", "theirs@1", "theirs@2"],
        &["doctor", "theirs"],
        &["show", STEERING],
        &["run", "--break", STEERING],
        &["check", "--set", STEERING],
        &["show", &format!("--{STEERING}")],
    ];
    for args in commands {
        for json in [&[][..], &["--json"]] {
            let output = sandbox.loopscope(&[args, json].concat());
            assert!(
                is_inert(&output.stdout) && is_inert(&output.stderr),
                "{args:?}: {output:?}"
            );
        }
    }
    let report = &sandbox.with(&["show"], &[]).run()["rounds"][0]["report"];
    assert!(report.as_str().unwrap().contains(STEERING));
}

#[tokio::test]
async fn a_goal_steers_no_path_query_or_template() {
    for goal in [
        "../../outside/barrage",
        "/etc/barrage C:\\cost",
        "barrage\" OR title:* NEAR(a b) AND NOT ^cost -(",
        "barrage'); DROP TABLE passages; --",
        "{{ 7 * 7 }} {% include 'x' %} {# barrage",
        &"潮汐 barrage ".repeat(300),
    ] {
        let model = Model::start(move |_| None).await;
        let sandbox = model.sandbox();
        let run = sandbox.with(&["run", goal], &["report.language=en"]).run();
        assert_eq!(run["goal"], goal);
        assert!(
            sandbox.calls("plan")[0]["request"]["messages"][0]["content"]
                .as_str()
                .unwrap()
                .contains(goal.trim())
        );
        let name = sandbox.only_run().replace("snapshots/", "");
        assert!(name.len() < 255 && name.chars().all(|c| c.is_alphanumeric() || c == '-'));

        // With no model, the goal itself is the query.
        std::fs::remove_file(sandbox.path("loop.toml")).unwrap();
        sandbox
            .with(
                &["run", goal, "--sources", "sources", "--out", "plain"],
                &[],
            )
            .exits(1);
        let journal = sandbox.everything();
        assert!(journal.contains("\"kind\":\"folder\"") && !journal.contains("\"failure\":{"));
    }
}
