//! Shapes of state that people save, each read from a file into a run.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{Catalogue, Followed, Loaded, Location, Reading};
use crate::compare::Tuning;
use crate::compare::what_if::WhatIf;
use crate::engine::Controls;
use crate::launch;
use crate::run::Scale::{OutOf, PassFail};
use crate::run::{FieldRole, Round, Run};
use crate::testing::{self, import};
use crate::text::secrets::HIDDEN;

const CHAT: [(&str, &str); 5] = [
    ("user", "Tides"),
    ("assistant", "A"),
    ("user", "Longer"),
    ("assistant", "AA"),
    ("user", "Cite"),
];

/// The only run in a log of `values`, under those `--map`.
fn one(values: &[Value], map: &[&str]) -> Run {
    import(values, map).into_iter().exactly_one().ok().unwrap()
}

fn each<T>(run: &Run, of: impl Fn(&Round) -> T) -> Vec<T> {
    run.rounds.iter().map(|round| of(round)).collect()
}

/// Each round's number and score, as in `1:55 2:-`.
fn scores(run: &Run) -> String {
    let labels = each(run, |round| {
        let label = round.score().map(|score| run.scale().label(score));
        format!("{}:{}", round.number, label.as_deref().unwrap_or("-"))
    });
    labels.join(" ")
}

fn gaps(run: &Run) -> Vec<String> {
    each(run, |round| {
        let gaps = round.gaps.iter().flatten();
        gaps.map(|gap| format!("{} {gap}", gap.id)).join("; ")
    })
}

fn queries(run: &Run) -> Vec<String> {
    each(run, |round| {
        round.queries.iter().map(|query| &query.text).join("; ")
    })
}

fn reports(run: &Run) -> Vec<String> {
    each(run, |round| round.report.clone().unwrap())
}

fn tokens(run: &Run) -> Vec<u64> {
    each(run, |round| round.usage.unwrap().tokens())
}

#[test]
fn a_score_keeps_its_scale() {
    let check = |field: &str, values: Value, expected: &str, scale| {
        let log = [1, 2].map(|n| json!({ "ITERATION": n, field: values[n - 1] }));
        let run = one(&log, &[]);
        assert_eq!((&*scores(&run), run.scale), (expected, scale), "{field}");
    };
    let [unit, six, ten, percent] = [1.0, 6.0, 10.0, 100.0].map(|most| Some(OutOf(most)));
    check("critic_score", json!([0.55, 0.825]), "1:0.55 2:0.825", unit);
    check("Quality-Score", json!([6, 8.5]), "1:6 2:8.5", ten);
    check("得分", json!(["55分", "82"]), "1:55 2:82", percent);
    check("score", json!(["4/6", "6/6"]), "1:4 2:6", six);
    check("score", json!([700, null]), "1:700 2:-", None);
    check("max_score", json!([100, 100]), "1:- 2:-", None);
    let passes = |field, values| check(field, values, "1:fail 2:pass", Some(PassFail));
    passes("grade", json!(["FAIL", "pass"]));
    passes("needs_more_search", json!([true, false]));
}

#[test]
fn a_nested_score_is_found_and_an_odd_one_is_mapped() {
    let round = |n, score| json!({ "round": n, "metrics": { "average_score": score }, "after": n });
    let rounds = [round(1, 6.5), round(2, 8.0)];
    let file = [json!({ "topic": "Tides", "score": 99, "iterations": rounds })];
    let run = one(&file, &[]);
    assert_eq!(scores(&run), "1:6.5 2:8");
    assert_eq!(run.goal, "Tides");

    let run = one(&file, &["score=iterations.after/5"]);
    assert_eq!(scores(&run), "1:1 2:2");
    assert_eq!(run.scale, Some(OutOf(5.0)));
    assert_eq!(run.rounds[1].other_state["metrics"], rounds[1]["metrics"]);
    assert!(one(&file, &["score=none"]).lacks(FieldRole::Score));
}

#[test]
fn the_score_of_a_search_hit_is_not_the_round_s() {
    let hit = json!({ "url": "https://a.example", "content": "text", "score": 0.93 });
    let state = json!({ "round": 1, "search_results": [hit], "best": hit, "history": [hit] });
    let run = one(&[state], &[]);
    assert!(run.lacks(FieldRole::Score));
    assert_eq!(run.rounds[0].docs[0].url, "https://a.example");
}

#[test]
fn a_breakdown_is_put_on_the_scale_of_the_run() {
    let check = |state: Value, total, expected: [(&str, Option<f64>, f64); 2]| {
        let run = one(std::slice::from_ref(&state), &[]);
        let evaluation = run.rounds[0].evaluation.as_ref().unwrap();
        let found = (evaluation.dimensions.iter()).map(|d| (&*d.name, d.weight, d.score));
        assert_eq!(found.collect_vec(), expected, "{state}");
        assert_eq!(evaluation.score(), Some(total), "{state}");
    };
    let named = |name, score, key: &str, most| json!({ "name": name, "score": score, key: most });
    let in_points = [named("a", 30, "max", 60), named("b", 40, "max", 40)];
    let weighted = [named("a", 50, "weight", 60), named("b", 100, "weight", 40)];
    let expected = [("a", Some(60.0), 50.0), ("b", Some(40.0), 100.0)];
    for state in [
        json!({ "score": 70, "dimensions": { "a": "30/60", "b": "40/40" } }),
        json!({ "scores": { "a": 30, "b": 40, "total": 70 }, "weights": { "a": 60, "b": 40 } }),
        json!({ "breakdown": in_points }),
        json!({ "score": 70, "dimensions": weighted }),
    ] {
        check(state, 70.0, expected);
    }
    let unweighted = json!({ "总分": 70, "分项得分": { "a": 30, "b": 40 } });
    check(unweighted, 70.0, [("a", None, 30.0), ("b", None, 40.0)]);
    let even = Some(1.0);
    let out_of_ten = json!({ "score": 75, "scores": { "a": 7, "b": 8 } });
    check(out_of_ten, 75.0, [("a", even, 70.0), ("b", even, 80.0)]);
    let mixed = json!({ "a_score": 0.5, "b_score": 9 });
    check(mixed, 7.0, [("a_score", even, 5.0), ("b_score", even, 9.0)]);
}

#[test]
fn two_scores_with_no_total_are_averaged_and_it_says_so() {
    let run = one(&[json!({ "critic_score": 0.5, "fact_score": 0.75 })], &[]);
    assert_eq!(scores(&run), "1:0.625");
    assert!(run.warnings[0].contains("the mean of `critic_score`, `fact_score`"));
}

#[test]
fn runs_in_one_log_are_told_apart_and_keep_their_round_numbers() {
    let log = [("a", 1, 5), ("b", 1, 6), ("a", 4, 7), ("b", 2, 8)]
        .map(|(id, round, score)| json!({ "record_id": id, "round": round, "score": score }));
    let runs = import(&log, &[]);
    let found = runs.iter().map(|run| (&*run.name, scores(run)));
    let expected = [("a", "1:5 4:7".into()), ("b", "1:6 2:8".into())];
    assert_eq!(found.collect_vec(), expected);

    let restarts = [0, 1, 0, 1, 0, 1].map(|round| json!({ "round": round, "score": 7 }));
    let found = import(&restarts, &[]).iter().map(scores).collect_vec();
    assert_eq!(found, ["0:7 1:7"; 3]);
}

#[test]
fn a_list_that_accumulates_gives_each_round_what_it_added() {
    let all = ["thin", "dull", "long"];
    let log = [1, 2, 3].map(|n| json!({ "round": n, "feedback": all[..n], "queries": ["same"] }));
    let run = one(&log, &[]);
    assert_eq!(gaps(&run), ["1 thin", "2 dull", "3 long"]);
    assert_eq!(queries(&run), ["same"; 3]);
    let run = one(&log[..2], &["gaps=feedback:own"]);
    assert_eq!(gaps(&run), ["1 thin", "1 thin; 2 dull"]);
}

#[test]
fn a_gap_keeps_its_number_when_reworded_but_not_when_it_is_about_something_else() {
    let size = "The report has no section on market size";
    let risks = "The report has no section on market risks";
    let log = [
        json!({ "round": 1, "gaps": [size, "No figure for the cost of sulfide cells"] }),
        json!({ "round": 2, "gaps": ["Still no figure for the cost of sulfide cells", risks] }),
    ];
    let ids = |round: &Round| Vec::from_iter(round.gaps.iter().flatten().map(|gap| gap.id));
    assert_eq!(each(&one(&log, &[]), ids), [[1, 2], [2, 3]]);
}

#[test]
fn reports_and_gaps_may_be_objects_or_messages() {
    let state = json!({
        "draft": "Report(title='Tides', sections=[Section(heading='Cost', content='High.')])",
        "reflection": { "missing": "1. Prices\n2. Dates", "superfluous": "Jokes" },
    });
    let run = one(&[state], &[]);
    assert_eq!(reports(&run), ["# Tides\n\n## Cost\n\nHigh."]);
    assert_eq!(gaps(&run), ["1 Prices; 2 Dates"]);

    let usage = json!({ "total_tokens": 10 });
    let chat = CHAT.map(|(role, text)| json!({ "role": role, "content": text, "usage": usage }));
    let log = [3, 5].map(|n| json!({ "messages": chat[..n] }));
    let run = one(&log, &["gaps=messages", "report=messages"]);
    assert_eq!(reports(&run), ["A", "AA"]);
    assert_eq!(tokens(&run), [30, 20]);
    assert_eq!(gaps(&run), ["1 Longer", "2 Cite"]);
}

#[test]
fn a_round_has_only_the_tokens_that_it_took() {
    let split = json!({ "prompt_tokens": 60, "completion_tokens": 40 });
    for (field, values, expected) in [
        ("tokens", json!([100, 250]), [100, 250]),
        ("total_tokens", json!([100, 250]), [100, 150]),
        ("usage", json!([split, { "total_tokens": 250 }]), [100, 250]),
    ] {
        let log = [1, 2].map(|n| json!({ "round": n, field: values[n - 1] }));
        assert_eq!(tokens(&one(&log, &[])), expected, "{field}");
    }
}

#[test]
fn a_round_of_an_event_log_is_gathered_from_its_events() {
    let event = |n, kind, data| json!({ "iteration": n, "event_type": kind, "data": data });
    let gap = json!({ "description": "No dates" });
    let log = [
        event(1, "start", json!({ "query": "Tides" })),
        event(1, "search", json!({ "sub_query": "cost" })),
        event(1, "search", json!({ "sub_query": "yield" })),
        event(1, "review", json!({ "gaps": [gap], "tokens_used": 5 })),
        event(2, "search", json!({ "sub_query": "dates" })),
        event(2, "review", json!({ "gaps": [], "tokens_used": 7 })),
        event(2, "done", json!({ "success": true })),
    ];
    let run = one(&log, &[]);
    assert_eq!(queries(&run), ["cost; yield", "dates"]);
    assert_eq!(gaps(&run), ["1 No dates", ""]);
    assert_eq!(run.goal, "Tides");
    assert!(run.lacks(FieldRole::Score));
    assert_eq!(run.usage().unwrap().tokens(), 12);
}

#[test]
fn the_same_score_twice_is_two_rounds_even_if_every_node_returns_the_whole_state() {
    let states = [("a", 0), ("a", 70), ("b", 70), ("b", 70), ("c", 70)]
        .map(|(draft, score)| json!({ "draft": draft, "score": score }));
    assert_eq!(scores(&one(&states, &[])), "1:70 2:70 3:-");

    let updates = [0, 1, 2, 3, 4].map(|n| json!({ (["write", "judge"][n % 2]): states[n] }));
    let run = one(&updates, &[]);
    assert_eq!(scores(&run), "1:70 2:70 3:-");
    assert_eq!(each(&run, |round| round.is_finished), [true, true, false]);
}

#[test]
fn a_counter_that_the_evaluation_moves_on_still_gives_rounds_from_one() {
    let log = [
        json!({ "round": 1, "draft": "", "score": 0 }),
        json!({ "round": 1, "draft": "a", "score": 0 }),
        json!({ "round": 2, "draft": "a", "score": 60 }),
        json!({ "round": 2, "draft": "b", "score": 60 }),
        json!({ "round": 3, "draft": "b", "score": 80 }),
    ];
    assert_eq!(scores(&one(&log, &[])), "1:60 2:80");
}

#[test]
fn a_second_run_in_the_same_folder_is_a_run_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    for (second, (round, score)) in (0..).zip([(1, 50), (2, 60), (10, 70), (1, 55), (2, 65)]) {
        let path = (folder.path()).join(format!("报告 round{round}_score{score}.json"));
        fs::write(&path, r#"{"报告": "x"}"#).unwrap();
        let file = fs::File::options().write(true).open(path).unwrap();
        let time = UNIX_EPOCH + Duration::from_secs(second);
        file.set_modified(time).unwrap();
    }
    let series = folder.path().join("报告 round*_score*.json");
    let source = Loaded::read(&series, &Reading::default());
    let found = source.runs().iter().map(scores).collect_vec();
    assert_eq!(found, ["1:50 2:60 10:70", "1:55 2:65"]);
}

#[test]
fn the_nodes_of_a_round_may_share_the_verdict_and_a_running_total() {
    let log = [
        json!({ "write": { "drafts": ["draft 1"], "tokens": 100 } }),
        json!({ "grade": { "score": 61, "tokens": 150 } }),
        json!({ "criticise": { "feedback": "Too thin" } }),
        json!({ "write": { "drafts": ["draft 1", "draft 2"], "tokens": 250 } }),
        json!({ "grade": { "score": 62, "tokens": 300 } }),
        json!({ "criticise": { "feedback": "None." } }),
    ];
    let run = one(&log, &[]);
    assert_eq!(scores(&run), "1:61 2:62");
    assert_eq!(gaps(&run), ["1 Too thin", ""]);
    assert_eq!(reports(&run), ["draft 1", "draft 2"]);
    assert_eq!(tokens(&run), [150, 150]);
}

#[test]
fn a_reflection_graph_has_its_goal_and_its_gaps_in_its_messages() {
    let chat = CHAT.map(|(role, content)| json!({ "role": role, "content": content }));
    let update = |n: usize| json!({ (["generate", "reflect"][n % 2]): { "messages": chat[..n] } });
    let run = one(&[2, 3, 4, 5].map(update), &[]);
    assert_eq!(run.goal, "Tides");
    assert_eq!(gaps(&run), ["1 Longer", "2 Cite"]);
}

#[test]
fn rounds_may_be_keyed_and_the_last_may_have_its_result_outside() {
    let keyed = json!({ "topic": "Tides", "round_1": { "score": 68 }, "round_2": { "score": 78 } });
    assert_eq!(scores(&one(&[keyed], &[])), "1:68 2:78");
    let history = json!([{ "round": 1, "query": "a" }, { "round": 2, "query": "b" }]);
    let run = one(&[json!({ "score": 82, "history": history })], &[]);
    assert_eq!(scores(&run), "1:- 2:82");
    assert_eq!(queries(&run), ["a", "b"]);
}

fn strange_state() -> impl Strategy<Value = Value> {
    let keys = "round score gaps history docs report node event run_id scores tokens state";
    let plain = json!([0, 1, 2, -3.5, 1e300, "a", "b", "4/0", null, true]);
    let nested = json!([[], ["a", ["b"]], {}, { "a": 1, "round": 0 }]);
    let values = [plain, nested].map(|list| list.as_array().unwrap().clone());
    let key = select(keys.split(' ').collect_vec());
    vec((key, select(values.concat())), 0..6).prop_map(Value::from_iter)
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn no_log_is_too_strange_to_read(log in vec(strange_state(), 0..7)) {
        for run in import(&log, &[]) {
            prop_assert!(run.rounds.is_sorted_by(|a, b| a.number < b.number));
            prop_assert!(run.rounds.iter().filter_map(|round| round.score()).all(f64::is_finite));
        }
    }
}

#[tokio::test]
async fn a_finished_run_is_tuned_from_its_summary_as_from_its_journal() {
    let out = tempfile::tempdir().unwrap();
    let settings = testing::settings(&["stop.max_rounds=3", "rules.penalty=40"]);
    let launch = launch::start(settings, Vec::new(), out.path())
        .await
        .unwrap();
    let folder = launch.folder().clone();
    launch.run(Controls::default()).await.unwrap();
    let whole = Followed::folder(&folder).unwrap().run().clone();

    let runs = Catalogue::runs_to_tune(&[out.path().to_owned()], Reading::default());
    assert_eq!(runs[0].calls().count(), 0);
    for assignment in [
        "stop.threshold=20",
        "rubric.coverage.weight=90",
        "rules.penalty=1",
    ] {
        let mut tuning = Tuning::default();
        tuning.assign(assignment).unwrap();
        assert_eq!(WhatIf::of(&runs[0], &tuning), WhatIf::of(&whole, &tuning));
    }
}

#[test]
fn a_secret_stays_hidden_as_its_log_grows() {
    let folder = tempfile::tempdir().unwrap();
    let (file, mut log) = (folder.path().join("log.jsonl"), String::new());
    let mut source = Loaded::new(Location::at(&file));
    for round in 1..=4 {
        // Only a long log keeps its earlier states from one reading to the next.
        let report = "Tides rise. ".repeat(100_000);
        let state = json!({ "round": round, "score": 50, "report": report, "api_key": "k-1234" });
        log += &format!("{state}\n");
        fs::write(&file, &log).unwrap();
        source.refresh(std::slice::from_ref(&file), &Reading::default());
        let keys = each(&source.runs()[0], |round| {
            round.other_state["api_key"].clone()
        });
        assert_eq!(keys, vec![json!(HIDDEN); round]);
    }
}

#[test]
fn a_long_log_that_is_edited_in_place_is_read_again() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("log.jsonl");
    let mut source = Loaded::new(Location::at(&file));
    for (first, seconds) in [(50, 1), (90, 2)] {
        let report = "Tides rise. ".repeat(100_000);
        let line = |(round, score)| {
            format!(
                "{}\n",
                json!({ "round": round, "score": score, "report": report })
            )
        };
        fs::write(&file, [(1, first), (2, 60), (3, 70)].map(line).concat()).unwrap();
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
        let opened = fs::File::options().write(true).open(&file);
        opened.unwrap().set_modified(time).unwrap();
        source.refresh(std::slice::from_ref(&file), &Reading::default());
        assert_eq!(scores(&source.runs()[0]), format!("1:{first} 2:60 3:70"));
    }
}

#[test]
fn a_row_with_a_round_is_no_footer() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("log.csv");
    fs::write(
        &file,
        "status,round,score\nok,1,55\nworse,2,50\nbest,3,70\nmean,,58\n",
    )
    .unwrap();
    let source = Loaded::read(&file, &Reading::default());
    assert_eq!(scores(&source.runs()[0]), "1:55 2:50 3:70");
}

#[test]
fn saved_usage_counts_cached_tokens_as_a_recording_does() {
    let usage =
        json!({ "input_tokens": 100, "cache_read_input_tokens": 5000, "output_tokens": 50 });
    let run = one(&[json!({ "round": 1, "score": 55, "usage": usage })], &[]);
    assert_eq!(tokens(&run), [5150]);
}
