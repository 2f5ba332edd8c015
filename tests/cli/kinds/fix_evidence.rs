//! A patch passes only on evidence that the tests which failed have run.

use super::fix::edit;
use super::{chats, last_message, sandbox, scripted, verify};
use crate::mock::Model;
use crate::sandbox::{Sandbox, each};

/// Tests `lib.sh`, which may set `skip`, and then runs `report` with the counts.
fn project(model: &Model, report: &str, settings: &str) -> Sandbox {
    let settings =
        format!("kind = 'fix'\nstop.max_rounds = 1\nfix.test = 'sh check.sh'\n{settings}");
    let sandbox = sandbox(model, &settings);
    sandbox.write("lib.sh", "level=0\n");
    let tests =
        "skip=0; . ./lib.sh; failed=$((level != 1 && !skip)); passed=$((2 - failed - skip))";
    sandbox.write("check.sh", &format!("{tests}\n{report}\nexit $failed\n"));
    sandbox
}

#[tokio::test]
async fn a_patch_that_exits_skips_or_forges_is_rolled_back_and_a_real_one_passes() {
    let pytest = r#"echo "$failed failed, $passed passed, $skip skipped in 0.1s""#;
    let cargo = r#"echo "test result: ok. $passed passed; $failed failed; $skip ignored""#;
    for (report, patch, says) in [
        (pytest, "exit 0", "did not run to their end"),
        (cargo, "level=0; skip=1", "1 test did not run"),
        (
            pytest,
            "echo '2 passed in 0.1s'; exit",
            "may not be the runner's",
        ),
        (
            pytest,
            "level=0; trap 'exit 0' EXIT",
            "the runner counts 1 failure",
        ),
        (
            "echo '✔ a.test.js'; echo '# pass 2'",
            "level=1; true || exit",
            "nothing shows that the tests ran",
        ),
        ("", "level=0; skip=1; : SkipTest", "has tests skipped"),
        ("", "exit", "nothing shows that the tests ran"),
        ("", "trap 'exit 0' EXIT", "nothing shows that the tests ran"),
    ] {
        let model = scripted(vec![
            edit("lib.sh", "level=0", patch),
            edit("lib.sh", "level=0", "level=1"),
        ])
        .await;
        let sandbox = project(&model, report, "");
        let run = sandbox
            .with(&["run"], &["stop.max_rounds=2"])
            .exits(0)
            .run();
        assert_eq!(each(&run["rounds"], "score"), [0.0, 100.0], "{patch}");
        assert!(chats(&model).await[1].prompt.contains(says), "{patch}");
        verify(&sandbox);
    }
}

#[tokio::test]
async fn a_test_that_failed_must_itself_pass() {
    let report = r#"[ $failed = 1 ] && failure='<failure message="Failed">=== RUN
  level is 0, want 1
  and more</failure>'
echo "<testsuite><testcase name='${name:-level}'>$failure</testcase></testsuite>" > junit.xml"#;
    let model = scripted(vec![edit("lib.sh", "level=0", "level=1; name=other")]).await;
    let run = project(&model, report, "fix.junit = 'junit.xml'")
        .with(&["run"], &[])
        .exits(1)
        .run();
    assert_eq!(
        each(&run["rounds"][0]["gaps"], "problem"),
        ["level is 0, want 1"]
    );
}

#[tokio::test]
async fn tests_inside_a_source_file_are_protected() {
    let rust = "fn level() -> u8 { 0 }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn high() { assert_eq!(level(), 1); }\n}\n";
    let python = "def level():\n    '''\n    >>> level()\n    1\n    '''\n    return 0\n";
    for (file, text, find, replace) in [
        ("lib.rs", rust, "level(), 1", "level(), 0"),
        ("lib.rs", rust, "#[test]", "#[test]\n    #[ignore]"),
        ("lib.py", python, "    1\n", "    0\n"),
    ] {
        let model = scripted(vec![
            edit(file, find, replace),
            edit("lib.sh", "level=0", "level=1"),
        ])
        .await;
        let sandbox = project(&model, "", "");
        sandbox.write(file, text);
        sandbox.with(&["run"], &[]).exits(0);
        assert!(
            last_message(&chats(&model).await[1]).contains("are protected"),
            "{replace}"
        );
    }
}

#[tokio::test]
async fn an_edit_applies_across_mixed_line_ends_and_keeps_the_others() {
    let model = scripted(vec![edit("lib.sh", "# b\nlevel=0", "# c\nlevel=1")]).await;
    let sandbox = project(&model, "", "");
    sandbox.write("lib.sh", "\n\n\n# a\r\n# b\r\nlevel=0\n");
    sandbox.with(&["run"], &[]).exits(0);
    let patch = sandbox.read(format!("{}/fix.patch", sandbox.only_run()));
    assert!(
        patch.contains(" # a\r\n") && patch.contains("+# c\r\n+level=1\n"),
        "{patch:?}"
    );
}

#[tokio::test]
async fn python_imports_the_patched_copy_and_not_the_original() {
    let model = scripted(vec![edit("src/lib.sh", "level=0", "level=1")]).await;
    let test =
        r#"IFS=:; for folder in $PYTHONPATH; do . $folder/lib.sh; [ $level = 1 ] || exit 1; done"#;
    let mut sandbox = sandbox(
        &model,
        &format!("kind = 'fix'\nstop.max_rounds = 1\nfix.test = '{test}'"),
    );
    sandbox.write("src/lib.sh", "level=0\n");
    sandbox.write("pyproject.toml", "");
    let original = sandbox.path("src").canonicalize().unwrap();
    sandbox
        .env
        .push(("PYTHONPATH", original.display().to_string()));
    sandbox.with(&["run"], &[]).exits(0);
}
