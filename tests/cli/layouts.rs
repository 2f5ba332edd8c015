//! The files that people have: each layout, and what is no loop or cannot be told.

use serde_json::{Value, json};

use crate::sandbox::{Output, Sandbox, each};

fn show(files: &[(&str, &str)], flags: &[&str]) -> Output {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        sandbox.write(&format!("out/{name}"), text);
    }
    sandbox.loopscope(&[&["show", "out", "--json"], flags].concat())
}

/// `expected` has the scores of each run. The files read the same as Windows saves them.
#[track_caller]
fn check(files: &[(&str, &str)], direction: &str, expected: Value) -> Value {
    let saved: Vec<_> = files
        .iter()
        .map(|(_, text)| format!("\u{feff}{}", text.replace('\n', "\r\n")))
        .collect();
    let from_windows: Vec<_> = files
        .iter()
        .zip(&saved)
        .map(|((name, _), text)| (*name, text.as_str()))
        .collect();
    let [_, first] = [&from_windows[..], files].map(|files| {
        let runs = show(files, &[]).exits(0).json()["runs"].take();
        let scores = each(&runs, "rounds")
            .into_iter()
            .map(|rounds| each(&rounds, "score"));
        assert_eq!(Value::from_iter(scores), expected, "{}", runs[0]["reading"]);
        assert_eq!(runs[0]["direction"], direction);
        runs[0].clone()
    });
    first
}

#[test]
fn rounds_are_found_within_each_record() {
    let record = |id, first: u32| json!({ "id": id, "history": [{ "score": first }, { "score": first + 9 }] });
    let log = format!("{}\n{}\n", record("ferry", 50), record("tram", 60));
    let run = check(
        &[("results.jsonl", &log)],
        "higher",
        json!([[50.0, 59.0], [60.0, 69.0]]),
    );
    assert_eq!(run["name"], "ferry");
}

#[test]
fn a_heading_starts_a_round_and_prose_gives_its_score_and_its_gaps() {
    for log in [
        "# Ferries\n\n## Round 1\n\nScore: 5/10\n\nWeaknesses:\n- No fare is given.\n\n## Round 2\n\nScore: 6.5/10\n",
        "# 渡轮\n\n## 第1轮\n\n评分：5/10\n\n不足：\n1. 没有票价\n\n## 第二轮\n\n评分：6.5/10\n",
    ] {
        let run = check(&[("review.md", log)], "higher", json!([[5.0, 6.5]]));
        assert_eq!(run["rounds"][0]["gaps"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_closing_list_of_the_rounds_is_not_taken_for_the_last() {
    let log = "# Round 1\nscore: 50\n# Round 2\nscore: 70\n# Round 3\ndone\n\nRound 1: score=50\nRound 2: score=70\nRound 3: score=65\n";
    check(&[("log.md", log)], "higher", json!([[50.0, 70.0, 65.0]]));
}

#[test]
fn a_table_has_kept_discarded_and_crashed_attempts() {
    let table = "commit,metric,status\na1,0.9,keep\nb2,0.95,discard\nc3,0,crash\nd4,0.7,keep\n";
    for (name, separator) in [
        ("results.csv", ","),
        ("results.csv", ";"),
        ("results.tsv", "\t"),
    ] {
        let run = check(
            &[(name, &table.replace(',', separator))],
            "lower",
            json!([[0.9, 0.95, null, 0.7]]),
        );
        assert_eq!(run["best_round"], 4);
    }
}

#[test]
fn the_counter_of_the_rounds_is_the_one_that_moves_in_each_row() {
    let table = "iteration,attempt,score\n1,1,40\n1,2,60\n2,1,50\n2,2,70\n";
    check(
        &[("log.csv", table)],
        "higher",
        json!([[40.0, 60.0], [50.0, 70.0]]),
    );
}

#[test]
fn a_round_may_have_several_files_beside_a_file_of_progress() {
    let files = [
        ("draft_1.md", "The ferry sails daily."),
        ("review_1.md", "Score: 5/10\n\nIssues:\n- No fare is given."),
        ("draft_2.md", "The ferry sails daily, for $4."),
        (
            "review_2.md",
            "| Part | Notes |\n| --- | --- |\n| TOTAL | Weighted total: 8 |\n\nVerdict: PASS",
        ),
        ("progress.json", r#"{"round": 2, "last_score": 8}"#),
    ];
    let run = check(&files, "higher", json!([[5.0, 8.0]]));
    assert_eq!(run["rounds"][1]["report"], files[2].1);
}

#[test]
fn results_that_do_not_follow_from_one_another_are_no_loop() {
    for file in [
        ("board.csv", "model,score\nalder,71\nbirch,64\ncedar,80\n"),
        (
            "parts.tsv",
            "part\tscore\tstatus\nintro\t8\tkeep\nfares\t6\tkeep\ntimes\t7\tkeep\n",
        ),
        (
            "sizes.json",
            r#"{"sizes": {"1": {"accuracy": 0.5}, "2": {"accuracy": 0.6}, "4": {"accuracy": 0.7}}}"#,
        ),
    ] {
        show(&[file], &[]).exits(2);
    }
}

#[test]
fn close_readings_are_offered_and_not_guessed_between() {
    let file = [(
        "log.json",
        r#"{"attempts": [{"score": 1}, {"score": 2}], "rounds": [{"score": 7}, {"score": 8}]}"#,
    )];
    show(&file, &[])
        .exits(2)
        .says("--map rounds=attempts")
        .says("--map rounds=rounds");
    let run = show(
        &file,
        &["--map", "rounds=rounds", "--map", "score=score:lower"],
    )
    .exits(0)
    .run();
    assert_eq!(
        (each(&run["rounds"], "score"), &run["best_round"]),
        (vec![json!(7.0), json!(8.0)], &json!(1))
    );
}

#[test]
fn a_score_in_a_log_is_not_mistaken_for_another_number() {
    for (log, direction, scores) in [
        (
            "Round 1 (step 1/10): score 80\nRound 2 (step 2/10): score 60\n",
            "higher",
            [80.0, 60.0],
        ),
        (
            "Attempt 1: 8/10 tests failed\nAttempt 2: 5/10 tests failed\n",
            "lower",
            [8.0, 5.0],
        ),
        (
            "## 第1轮\n评分：６０分\n## 第2轮\n评分：从60分提高到72分\n",
            "higher",
            [60.0, 72.0],
        ),
        (
            "## Round 1\rThe reviewer gave it 5/10.\r## Round 2\rUp from 5/10 to 6.5/10.\r",
            "higher",
            [5.0, 6.5],
        ),
    ] {
        check(&[("loop.log", log)], direction, json!([scores]));
    }
}

#[test]
fn a_row_of_units_is_no_round_and_a_row_that_is_not_shown_is_told_of() {
    check(
        &[("log.csv", "round,score\n#,points\n1,55\n2,70\n")],
        "higher",
        json!([[55.0, 70.0]]),
    );
    let run = show(&[("log.csv", "round,score\n1,55\n2,70\n3,80\n,90\n")], &[])
        .exits(0)
        .run();
    assert!(
        run["warnings"][0]
            .as_str()
            .unwrap()
            .contains("several scores in round 3")
    );
}
