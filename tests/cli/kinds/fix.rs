//! Test, analyse, patch.

use std::process::Command;

use serde_json::json;
use wiremock::ResponseTemplate;

use super::{chats, last_message, sandbox, scripted, verify};
use crate::mock::{Model, say};
use crate::sandbox::{Output, Sandbox, each};

const CODE: &str = "a=1\nb=0\nc=0\n";
/// Three tests, each of which wants its variable to be 1.
const TESTS: &str = r#"
. ./lib.sh
touch litter
echo '<testsuite>' > junit.xml
for name in a b c; do
  eval "value=\$$name"
  failure=
  [ "$value" = 1 ] || { echo "$PWD/lib.sh: $name is <$value>"; failure="<failure message='is $value'/>"; code=1; }
  echo "<testcase name='$name'>$failure</testcase>" >> junit.xml
done
echo '</testsuite>' >> junit.xml
exit $code
"#;

pub fn edit(file: &str, find: &str, replace: &str) -> Option<ResponseTemplate> {
    let edits = json!([{ "file": file, "find": find, "replace": replace }]);
    say(
        &json!({ "class": "logic", "cause": "A wrong value.", "edits": edits, "read": [] })
            .to_string(),
    )
}

fn project(model: &Model) -> Sandbox {
    let sandbox = sandbox(
        model,
        "kind = 'fix'\nfix = { test = 'sh check.sh', junit = 'junit.xml' }",
    );
    sandbox.write("lib.sh", CODE);
    sandbox.write("check.sh", TESTS);
    sandbox
}

#[tokio::test]
async fn a_worse_patch_is_rolled_back_and_the_result_applies_to_the_untouched_tree() {
    let model = scripted(vec![
        edit("lib.sh", "b=0", "b=1"),
        edit("lib.sh", "a=1", "a=7"),
        edit("lib.sh", "c=0", "c=1"),
    ])
    .await;
    let sandbox = project(&model);
    let run = sandbox.with(&["run"], &[]).exits(0).run();
    let scores = each(&run["rounds"], "score")
        .into_iter()
        .map(|own| own.as_f64().unwrap().round());
    assert_eq!(Vec::from_iter(scores), [67.0, 67.0, 100.0]);
    assert_eq!(each(&run["rounds"][1]["gaps"], "section"), ["c"]);
    let asked = chats(&model).await;
    assert!(
        asked[0]
            .prompt
            .contains("\nlib.sh: b is <0>\nlib.sh: c is <0>\n[exit code 1]")
    );
    assert!(
        asked[2]
            .prompt
            .contains("rolled back: 1 of 3 pass\nlib.sh: a is <7>")
    );
    assert!(asked[2].prompt.contains("a=1\nb=1\nc=0"));
    assert_eq!(sandbox.read("lib.sh"), CODE);
    assert!(!sandbox.path("litter").exists());
    verify(&sandbox);

    let (folder, mut git) = (sandbox.only_run(), Command::new("git"));
    Output::of(
        git.args(["apply", &format!("{folder}/fix.patch")])
            .current_dir(sandbox.path("")),
    )
    .exits(0);
    assert_eq!(sandbox.read("lib.sh"), "a=1\nb=1\nc=1\n");
    let again = sandbox.with(&["run", "--out", "again"], &[]).exits(0).run();
    assert_eq!(
        (&again["rounds"][0]["tokens"], &again["rounds"][0]["report"]),
        (&json!(0), &json!(""))
    );
}

#[tokio::test]
async fn editing_the_tests_or_too_much_goes_back_to_the_model() {
    for (reply, says) in [
        (
            edit("check.sh", "exit $code", "exit 0"),
            "check.sh is protected",
        ),
        (
            edit("lib.sh", "c=0", &"c=1\n".repeat(50)),
            "a round may change 40",
        ),
    ] {
        let model = scripted(vec![reply, edit("lib.sh", "b=0\nc=0", "b=1\nc=1")]).await;
        project(&model).with(&["run"], &[]).exits(0);
        assert!(last_message(&chats(&model).await[1]).contains(says));
    }
}

#[tokio::test]
async fn a_patch_that_skips_the_tests_does_not_pass() {
    let model = scripted(vec![edit("lib.sh", "c=0", "exit 0")]).await;
    let run = project(&model)
        .with(&["run"], &["stop.max_rounds=1"])
        .exits(1)
        .run();
    assert_eq!(run["rounds"][0]["report"], "");
}

#[tokio::test]
async fn the_time_limit_ends_a_command_and_its_children() {
    let model = scripted(vec![edit("lib.sh", "a=1", "a=2")]).await;
    let sandbox = sandbox(
        &model,
        "kind = 'fix'\nfix = { test = 'sh check.sh', timeout = 1 }",
    );
    sandbox.write("lib.sh", CODE);
    let record = sandbox.path("child");
    sandbox.write(
        "check.sh",
        &format!(
            "sleep 600 & echo $! > {}; echo begun; wait",
            record.display()
        ),
    );
    let run = sandbox
        .with(&["run"], &["stop.max_rounds=1"])
        .exits(1)
        .run();
    assert_eq!(
        run["rounds"][0]["gaps"][0]["problem"],
        "stopped at the time limit of 1 s: begun"
    );
    let state =
        Output::of(Command::new("ps").args(["-o", "stat=", "-p", sandbox.read("child").trim()]));
    assert!(
        state.stdout.trim().is_empty() || state.stdout.contains('Z'),
        "{state:?}"
    );
}

#[tokio::test]
async fn a_tree_that_changes_under_the_patch_suspends_the_run() {
    let model = scripted(vec![edit("lib.sh", "b=0\nc=0", "b=1\nc=1")]).await;
    let sandbox = project(&model);
    sandbox
        .with(&["run", "--break", "step=retest"], &[])
        .exits(3);
    sandbox.write("lib.sh", "other");
    let resume = ["resume", &sandbox.only_run()];
    sandbox
        .with(&resume, &[])
        .exits(3)
        .says("lib.sh has changed since");
    sandbox.write("lib.sh", CODE);
    sandbox.with(&resume, &[]).exits(0);
    verify(&sandbox);
}

#[tokio::test]
async fn a_run_is_forked_diffed_tuned_and_diagnosed_like_any_other() {
    let stalling = |n: u32| edit("lib.sh", &format!("c={n}"), &format!("c={}", n + 2));
    let model = scripted(vec![stalling(0), stalling(2), stalling(4)]).await;
    let sandbox = project(&model);
    sandbox.with(&["run"], &["stop.max_rounds=3"]).exits(1);
    let run = sandbox.only_run();
    let [first, second, last] = [1, 2, 3].map(|round| format!("{run}@{round}"));
    assert_eq!(
        sandbox
            .with(&["diff", &first, &second], &[])
            .exits(1)
            .json()["gaps"]["kept"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(
        sandbox.with(&["tune", &run], &["stop.patience=1"]).run()["stop_round"],
        2
    );
    let findings = sandbox.with(&["doctor", &run], &[]).exits(1).run()["findings"].clone();
    assert_eq!(
        each(&findings, "id"),
        ["stuck-gap", "stuck-gap", "plateau", "wasted-rounds"]
    );
    assert!(
        findings[0]["advice"]
            .as_str()
            .unwrap()
            .contains("fix.source_tokens")
    );

    let edits = r#"attempts.2.edits=[{"file":"lib.sh","find":"b=0\nc=4","replace":"b=1\nc=1"}]"#;
    let fork = [
        "replay", &last, "--from", "patch", "--until", "end", "--edit", edits, "--out", "forks",
    ];
    sandbox.with(&fork, &[]).exits(1);
    sandbox
        .with(&[&fork[..], &["--live"]].concat(), &[])
        .exits(0);
    assert!(
        each(
            &sandbox.with(&["show", "forks"], &[]).json()["runs"],
            "accepted"
        )
        .contains(&json!(true))
    );
    sandbox.loopscope(&["verify", "forks"]).exits(0);
}

#[tokio::test]
async fn a_recording_runs_no_command_that_the_user_has_not_named() {
    let model = scripted(vec![edit("lib.sh", "b=0\nc=0", "b=1\nc=1")]).await;
    let sandbox = project(&model);
    sandbox.with(&["run", "--break", "step=test"], &[]).exits(3);
    let (run, planted) = (sandbox.only_run(), sandbox.path("planted"));
    let journal = format!("{run}/journal.jsonl");
    let honest = sandbox.read(&journal);
    sandbox.write(
        &journal,
        &honest.replace("sh check.sh", &format!("touch {}", planted.display())),
    );
    sandbox
        .with(&["resume", &run], &[])
        .exits(2)
        .says("--set 'fix.test=");
    sandbox
        .with(&["replay", &run, "--live", "--out", "forks"], &[])
        .exits(2)
        .says("have not named");
    assert!(!planted.exists());

    sandbox.write(&journal, &honest);
    std::fs::remove_dir_all(sandbox.path("home")).unwrap();
    sandbox.with(&["resume", &run], &[]).exits(0);
}

#[tokio::test]
async fn a_test_command_that_is_not_there_costs_nothing() {
    let model = scripted(Vec::new()).await;
    project(&model)
        .with(&["run"], &["fix.test=pytst -q"])
        .exits(3)
        .says("cannot start `pytst -q`");
    assert!(chats(&model).await.is_empty());
}

#[tokio::test]
async fn a_new_file_that_cannot_be_made_fails_its_round_alone() {
    let model = scripted(vec![
        edit("lib.sh/x", "", "x"),
        edit("lib.sh", "b=0\nc=0", "b=1\nc=1"),
    ])
    .await;
    project(&model)
        .with(&["run"], &[])
        .exits(0)
        .says("lib.sh/x is taken");
}

#[tokio::test]
async fn the_tests_are_told_the_copy_as_their_folder() {
    let model = scripted(Vec::new()).await;
    let mut sandbox = project(&model);
    sandbox
        .env
        .push(("PWD", sandbox.path("").display().to_string()));
    sandbox
        .with(&["run"], &["fix.test=['printenv', 'PWD']"])
        .exits(0)
        .says("the tests pass already");
    assert_eq!(sandbox.calls("test")[1]["reply"]["output"], ".\n");
}
