//! Shapes of state that people save, each through the whole of the import.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{Loaded, Reading};
use crate::run::{FieldRole, Round, Run, Scale};
use crate::testing::import as read;

fn one(values: &[Value], map: &[&str]) -> Run {
    let [run] = <[Run; 1]>::try_from(read(values, map)).unwrap();
    run
}

fn each<T>(run: &Run, of: impl Fn(&Round) -> T) -> Vec<T> {
    run.rounds.iter().map(|round| of(round)).collect()
}

fn scores(run: &Run) -> Vec<String> {
    let label = |round: &Round| {
        round
            .score()
            .map_or("-".into(), |score| run.scale().label(score))
    };
    each(run, |round| format!("{}:{}", round.number, label(round)))
}

fn gaps(run: &Run) -> Vec<String> {
    each(run, |round| {
        Vec::from_iter(
            round
                .gaps
                .iter()
                .flatten()
                .map(|gap| format!("{} {gap}", gap.id)),
        )
        .join("; ")
    })
}

fn queries(run: &Run) -> Vec<String> {
    each(run, |round| {
        Vec::from_iter(round.queries.iter().map(|query| query.text.as_str())).join("; ")
    })
}

#[test]
fn a_score_keeps_its_own_scale() {
    let out_of = |most| Some(Scale::OutOf(most));
    for (field, values, expected, scale) in [
        (
            "critic_score",
            json!([0.55, 0.825]),
            ["1:0.55", "2:0.825"],
            out_of(1.0),
        ),
        (
            "Quality-Score",
            json!([6, 8.5]),
            ["1:6", "2:8.5"],
            out_of(10.0),
        ),
        (
            "得分",
            json!(["55分", "82"]),
            ["1:55", "2:82"],
            out_of(100.0),
        ),
        ("score", json!(["4/6", "6/6"]), ["1:4", "2:6"], out_of(6.0)),
        (
            "grade",
            json!(["FAIL", "pass"]),
            ["1:fail", "2:pass"],
            Some(Scale::PassFail),
        ),
        (
            "needs_more_search",
            json!([true, false]),
            ["1:fail", "2:pass"],
            Some(Scale::PassFail),
        ),
        ("score", json!([700, null]), ["1:700", "2:-"], None),
        ("max_score", json!([100, 100]), ["1:-", "2:-"], None),
    ] {
        let run = one(
            &[1, 2].map(|n| json!({ "ITERATION": n, field: values[n - 1] })),
            &[],
        );
        assert_eq!(
            (scores(&run), run.scale),
            (expected.map(String::from).into(), scale),
            "{field}"
        );
    }
}

#[test]
fn a_nested_score_is_found_and_an_odd_one_is_mapped() {
    let round = |n, score| json!({ "round": n, "metrics": { "average_score": score }, "after": n });
    let file =
        [json!({ "topic": "Tides", "score": 99, "iterations": [round(1, 6.5), round(2, 8.0)] })];
    let run = one(&file, &[]);
    assert_eq!(
        (scores(&run), &*run.goal),
        (vec!["1:6.5".into(), "2:8".into()], "Tides")
    );

    let run = one(&file, &["score=iterations.after/5"]);
    assert_eq!(
        (scores(&run), run.scale),
        (vec!["1:1".into(), "2:2".into()], Some(Scale::OutOf(5.0)))
    );
    assert_eq!(
        run.rounds[1].other_state["metrics"],
        json!({ "average_score": 8.0 })
    );
    assert!(one(&file, &["score=none"]).lacks(FieldRole::Score));
}

#[test]
fn the_score_of_a_search_hit_is_not_the_round_s() {
    let hit = json!({ "url": "https://a.example", "content": "text", "score": 0.93 });
    let run = one(
        &[json!({ "round": 1, "search_results": [hit], "best": hit, "history": [hit] })],
        &[],
    );
    assert!(run.lacks(FieldRole::Score));
    assert_eq!(run.rounds[0].docs[0].url, "https://a.example");
}

#[test]
fn a_breakdown_is_put_on_the_scale_of_the_run() {
    let points = [("a", Some(60.0), 50.0), ("b", Some(40.0), 100.0)];
    for (state, total, expected) in [
        (
            json!({ "score": 70, "dimensions": { "a": "30/60", "b": "40/40" } }),
            70.0,
            points,
        ),
        (
            json!({ "scores": { "a": 30, "b": 40, "total": 70 }, "weights": { "a": 60, "b": 40 } }),
            70.0,
            points,
        ),
        (
            json!({
                "breakdown": [{ "name": "a", "score": 30, "max": 60 }, { "name": "b", "score": 40, "max": 40 }],
            }),
            70.0,
            points,
        ),
        (
            json!({
                "score": 70,
                "dimensions": [{ "name": "a", "score": 50, "weight": 60 }, { "name": "b", "score": 100, "weight": 40 }],
            }),
            70.0,
            points,
        ),
        (
            json!({ "总分": 70, "分项得分": { "a": 30, "b": 40 } }),
            70.0,
            [("a", None, 30.0), ("b", None, 40.0)],
        ),
        (
            json!({ "score": 75, "scores": { "a": 7, "b": 8 } }),
            75.0,
            [("a", Some(1.0), 70.0), ("b", Some(1.0), 80.0)],
        ),
        (
            json!({ "a_score": 0.5, "b_score": 9 }),
            7.0,
            [("a_score", Some(1.0), 5.0), ("b_score", Some(1.0), 9.0)],
        ),
    ] {
        let evaluation = one(std::slice::from_ref(&state), &[]).rounds[0]
            .evaluation
            .clone()
            .unwrap();
        let found = Vec::from_iter(
            evaluation
                .dimensions
                .iter()
                .map(|d| (&*d.name, d.weight, d.score)),
        );
        assert_eq!(
            (evaluation.score(), found),
            (Some(total), expected.into()),
            "{state}"
        );
    }
}

#[test]
fn two_scores_with_no_total_are_averaged_and_it_says_so() {
    let run = one(&[json!({ "critic_score": 0.5, "fact_score": 0.75 })], &[]);
    assert_eq!(scores(&run), ["1:0.625"]);
    assert!(run.warnings[0].contains("the mean of `critic_score`, `fact_score`"));
}

#[test]
fn runs_in_one_log_are_told_apart_and_keep_their_round_numbers() {
    let log = [("a", 1, 5), ("b", 1, 6), ("a", 4, 7), ("b", 2, 8)];
    let runs = read(
        &log.map(|(id, round, score)| json!({ "record_id": id, "round": round, "score": score })),
        &[],
    );
    let found = Vec::from_iter(runs.iter().map(|run| (&*run.name, scores(run).join(" "))));
    assert_eq!(found, [("a", "1:5 4:7".into()), ("b", "1:6 2:8".into())]);

    let restarts = [0, 1, 0, 1, 0, 1].map(|round| json!({ "round": round, "score": 7 }));
    assert_eq!(
        Vec::from_iter(read(&restarts, &[]).iter().map(scores)),
        [["0:7", "1:7"]; 3]
    );
}

#[test]
fn a_list_that_accumulates_gives_each_round_what_it_added() {
    let all = ["thin", "dull", "long"];
    let state = |n: usize| json!({ "round": n, "feedback": all[..n], "queries": ["same"] });
    let run = one(&[1, 2, 3].map(state), &[]);
    assert_eq!(
        (gaps(&run), queries(&run)),
        (
            vec!["1 thin".into(), "2 dull".into(), "3 long".into()],
            vec!["same".into(); 3]
        )
    );
    assert_eq!(
        gaps(&one(&[1, 2].map(state), &["gaps=feedback:own"])),
        ["1 thin", "1 thin; 2 dull"]
    );
}

#[test]
fn a_gap_keeps_its_number_when_reworded_but_not_when_it_is_about_something_else() {
    let log = [
        json!({
            "round": 1,
            "gaps": ["The report has no section on market size", "No figure for the cost of sulfide cells"],
        }),
        json!({
            "round": 2,
            "gaps": ["Still no figure for the cost of sulfide cells", "The report has no section on market risks"],
        }),
    ];
    let ids = each(&one(&log, &[]), |round| {
        Vec::from_iter(round.gaps.iter().flatten().map(|gap| gap.id))
    });
    assert_eq!(ids, [[1, 2], [2, 3]]);
}

#[test]
fn reports_and_gaps_may_be_objects_or_messages() {
    let run = one(
        &[json!({
            "draft": "Report(title='Tides', sections=[Section(heading='Cost', content='High.')])",
            "reflection": { "missing": "1. Prices\n2. Dates", "superfluous": "Jokes" },
        })],
        &[],
    );
    assert_eq!(
        run.rounds[0].report.as_deref(),
        Some("# Tides\n\n## Cost\n\nHigh.")
    );
    assert_eq!(gaps(&run), ["1 Prices; 2 Dates"]);

    let say = |(role, content)| {
        json!({
            "role": role,
            "content": content,
            "usage": { "total_tokens": 10 },
        })
    };
    let chat = [
        ("user", "Write"),
        ("assistant", "A"),
        ("user", "Longer"),
        ("assistant", "AA"),
        ("user", "Cite"),
    ]
    .map(say);
    let run = one(
        &[3, 5].map(|n| json!({ "messages": chat[..n] })),
        &["gaps=messages", "report=messages"],
    );
    assert_eq!(
        each(&run, |round| (
            round.report.clone().unwrap(),
            round.usage.unwrap().tokens()
        )),
        [("A".into(), 30), ("AA".into(), 20)]
    );
    assert_eq!(gaps(&run), ["1 Longer", "2 Cite"]);
}

#[test]
fn tokens_are_each_round_s_own() {
    for (field, values, expected) in [
        ("tokens", json!([100, 250]), [100, 250]),
        ("total_tokens", json!([100, 250]), [100, 150]),
        (
            "usage",
            json!([{ "prompt_tokens": 60, "completion_tokens": 40 }, { "total_tokens": 250 }]),
            [100, 250],
        ),
    ] {
        let run = one(
            &[1, 2].map(|n| json!({ "round": n, field: values[n - 1] })),
            &[],
        );
        assert_eq!(
            each(&run, |round| round.usage.unwrap().tokens()),
            expected,
            "{field}"
        );
    }
}

#[test]
fn a_round_of_an_event_log_is_gathered_from_its_events() {
    let event = |n, kind, data| json!({ "iteration": n, "event_type": kind, "data": data });
    let log = [
        event(1, "start", json!({ "query": "Tides" })),
        event(1, "search", json!({ "sub_query": "cost" })),
        event(1, "search", json!({ "sub_query": "yield" })),
        event(
            1,
            "review",
            json!({ "gaps": [{ "description": "No dates" }], "tokens_used": 5 }),
        ),
        event(2, "search", json!({ "sub_query": "dates" })),
        event(2, "review", json!({ "gaps": [], "tokens_used": 7 })),
        event(2, "done", json!({ "success": true })),
    ];
    let run = one(&log, &[]);
    assert_eq!(
        (queries(&run), gaps(&run)),
        (
            vec!["cost; yield".into(), "dates".into()],
            vec!["1 No dates".into(), "".into()]
        )
    );
    assert_eq!(
        (
            &*run.goal,
            run.lacks(FieldRole::Score),
            run.usage().unwrap().tokens()
        ),
        ("Tides", true, 12)
    );
}

#[test]
fn the_same_score_twice_is_two_rounds_even_if_every_node_returns_the_whole_state() {
    let steps = [
        ("write", "a", 0),
        ("judge", "a", 70),
        ("write", "b", 70),
        ("judge", "b", 70),
        ("write", "c", 70),
    ];
    let run = one(
        &steps.map(|(node, draft, score)| json!({ node: { "draft": draft, "score": score } })),
        &[],
    );
    assert_eq!(scores(&run), ["1:70", "2:70", "3:-"]);
    assert_eq!(each(&run, |round| round.is_finished), [true, true, false]);

    let values = steps.map(|(_, draft, score)| json!({ "draft": draft, "score": score }));
    assert_eq!(scores(&one(&values, &[])), ["1:70", "2:70", "3:-"]);
}

#[test]
fn a_counter_that_the_evaluation_moves_on_still_gives_rounds_from_one() {
    let values = [
        (1, "", 0),
        (1, "a", 0),
        (2, "a", 60),
        (2, "b", 60),
        (3, "b", 80),
    ];
    let run = one(
        &values.map(|(n, draft, score)| json!({ "round": n, "draft": draft, "score": score })),
        &[],
    );
    assert_eq!(scores(&run), ["1:60", "2:80"]);
}

#[test]
fn a_second_run_in_the_same_folder_is_a_run_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    for (second, name) in (0..).zip([
        "1_score50",
        "2_score60",
        "10_score70",
        "1_score55",
        "2_score65",
    ]) {
        let path = folder.path().join(format!("报告 round{name}.json"));
        fs::write(&path, r#"{"报告": "x"}"#).unwrap();
        let file = fs::File::options().write(true).open(path).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
            .unwrap();
    }
    let source = Loaded::read(
        &folder.path().join("报告 round*_score*.json"),
        &Reading::default(),
    );
    let found = Vec::from_iter(source.runs().iter().map(|run| scores(run).join(" ")));
    assert_eq!(found, ["1:50 2:60 10:70", "1:55 2:65"]);
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn no_log_is_too_strange_to_read(picks in proptest::collection::vec(proptest::collection::vec((0..12usize, 0..14usize), 0..6), 0..7)) {
        let keys = ["round", "score", "gaps", "history", "docs", "report", "node", "event", "run_id", "scores", "tokens", "state"];
        let values = json!([0, 1, 2, -3.5, 1e300, "a", "b", "4/0", null, true, [], ["a", ["b"]], {}, { "a": 1, "round": 0 }]);
        let log = picks.iter().map(|own| Value::from_iter(own.iter().map(|(key, value)| (keys[*key], values[value].clone()))));
        for run in read(&Vec::from_iter(log), &[]) {
            proptest::prop_assert!(run.rounds.is_sorted_by(|a, b| a.number < b.number));
            proptest::prop_assert!(run.rounds.iter().filter_map(|round| round.score()).all(f64::is_finite));
        }
    }
}

#[test]
fn the_nodes_of_a_round_may_share_the_verdict_and_a_running_total() {
    let round = |n: u64| {
        [
            json!({
                "write": { "drafts": Vec::from_iter((1..=n).map(|n| format!("draft {n}"))), "tokens": 150 * n - 50 },
            }),
            json!({ "grade": { "score": 60 + n, "tokens": 150 * n } }),
            json!({ "criticise": { "feedback": if n == 1 { "Too thin" } else { "None." } } }),
        ]
    };
    let run = one(&[round(1), round(2)].concat(), &[]);
    assert_eq!(
        (scores(&run), gaps(&run)),
        (
            vec!["1:61".into(), "2:62".into()],
            vec!["1 Too thin".into(), "".into()]
        )
    );
    let own = each(&run, |round| {
        (round.report.clone().unwrap(), round.usage.unwrap().tokens())
    });
    assert_eq!(own, [("draft 1".into(), 150), ("draft 2".into(), 150)]);
}

#[test]
fn a_reflection_graph_has_its_goal_and_its_gaps_in_its_messages() {
    let say = |(role, content)| json!({ "role": role, "content": content });
    let chat = [
        ("user", "Tides"),
        ("assistant", "A"),
        ("user", "Longer"),
        ("assistant", "AA"),
        ("user", "Cite"),
    ]
    .map(say);
    let run = one(
        &[2, 3, 4, 5]
            .map(|n| json!({ (["generate", "reflect"][n % 2]): { "messages": chat[..n] } })),
        &[],
    );
    assert_eq!(
        (&*run.goal, gaps(&run)),
        ("Tides", vec!["1 Longer".into(), "2 Cite".into()])
    );
}

#[test]
fn rounds_may_be_keyed_and_the_last_may_have_its_result_outside() {
    let keyed = json!({ "topic": "Tides", "round_1": { "score": 68 }, "round_2": { "score": 78 } });
    assert_eq!(scores(&one(&[keyed], &[])), ["1:68", "2:78"]);
    let history = json!({
        "score": 82,
        "history": [{ "round": 1, "query": "a" }, { "round": 2, "query": "b" }],
    });
    let run = one(&[history], &[]);
    assert_eq!(
        (scores(&run), queries(&run)),
        (
            vec!["1:-".into(), "2:82".into()],
            vec!["a".into(), "b".into()]
        )
    );
}
