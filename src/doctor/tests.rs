//! For each finding and verdict, a run that has it and one that nearly does.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use super::blame::blame;
use super::{Finding, diagnose};
use crate::run::{Call, Failure, FailureKind, Run, Status};
use crate::testing;
use crate::text::Language;

/// Builds a run from columns: each field but the topic has a value for each round.
fn run(columns: Value) -> Run {
    let columns = columns.as_object().unwrap();
    let lengths = columns.values().filter_map(Value::as_array).map(Vec::len);
    let round = |at: usize| {
        let mut state = json!({});
        for (name, column) in columns.iter().filter(|(_, column)| !column.is_null()) {
            state[name] = column.get(at).unwrap_or(column).clone();
        }
        state["round"] = json!(at + 1);
        state
    };
    testing::import(&(0..lengths.max().unwrap()).map(round).collect_vec(), &[]).remove(0)
}

fn findings(run: &Run, id: &str, threshold: Option<f64>) -> Vec<Finding> {
    let mut found = diagnose(
        run,
        super::Given {
            threshold,
            noise: None,
        },
    )
    .findings;
    found.retain(|finding| finding.id == id);
    assert!((found.iter()).all(|one| !one.evidence.is_empty() && !one.advice.is_empty()));
    found
}

/// The rounds of each warning with that `id`.
fn warnings(run: &Run, id: &str) -> Vec<Vec<u32>> {
    let found = findings(run, id, None).into_iter();
    let warnings = found.filter(|finding| finding.is_warning);
    warnings.map(|finding| finding.rounds).collect()
}

/// `field` is all that differs between the run that has the fault and the one that does not.
#[track_caller]
fn check_with(rest: &Value, id: &str, rounds: &[u32], field: &str, columns: [Value; 2]) {
    let [faulty, sound] = columns.map(|column| {
        let mut columns = rest.clone();
        columns[field] = column;
        warnings(&run(columns), id)
    });
    assert_eq!(faulty, [rounds], "{id} did not fire");
    assert!(sound.is_empty(), "{id} fired on a near miss");
}

#[track_caller]
fn check(id: &str, rounds: &[u32], field: &str, columns: [Value; 2]) {
    check_with(&json!({}), id, rounds, field, columns);
}

fn call(model: &str, prompt: &str, reply: Result<&str, &str>) -> Call {
    Call {
        label: prompt.to_owned(),
        request: json!({ "model": model, "messages": [{ "content": prompt }] }).into(),
        reply: json!({ "content": reply.unwrap_or_default() }).into(),
        failure: (reply.err()).map(|why| Failure::new(FailureKind::Outage, why)),
        ..Call::default()
    }
}

/// Builds a run of one round, which made `calls`.
fn with_calls(columns: Value, calls: impl IntoIterator<Item = Call>) -> Run {
    let mut run = run(columns);
    Arc::make_mut(&mut run.rounds[0]).steps[0].calls = calls.into_iter().map(Arc::new).collect();
    let models = run.calls().filter_map(|call| call.exchange().model.clone());
    run.models = Some(models.unique().collect());
    run
}

#[test]
fn a_conclusion_that_flips_back_is_oscillation_even_in_other_words() {
    for [body, first, second, third, onward] in [
        [
            "## Outlook\nCells were tested in 2024. ",
            "The future is bright, and a breakthrough is imminent.",
            "Serious obstacles remain, and mass production is uncertain.",
            "The industry is poised to thrive.",
            "Mass production is uncertain before 2030.",
        ],
        [
            "## 结论\n电芯已于2024年测试。",
            "行业前景十分光明，有望迅速普及。",
            "量产仍不确定，应保持谨慎。",
            "我们对该产业持乐观态度。",
            "短期内不容乐观。",
        ],
        [
            "Cells were tested. ",
            "Sulfide electrolytes will replace oxide ceramics in cars.",
            "Polymer films suit phones best.",
            "In cars, oxide ceramics get replaced by sulfide electrolytes.",
            "Polymer films suit phones and watches best.",
        ],
        [
            "电芯已测试。",
            "硫化物电解质将在汽车中取代氧化物。",
            "聚合物薄膜最适合手机。",
            "在汽车中，硫化物电解质会取代氧化物。",
            "聚合物薄膜最适合手机和手表。",
        ],
    ] {
        let drafts = |last| json!([first, second, last].map(|end| format!("{body}{end}")));
        let rest = json!({ "gaps": [["Too rosy"], ["Too gloomy"], []] });
        let reports = [third, onward].map(drafts);
        check_with(&rest, "oscillation", &[1, 2, 3], "report", reports);

        let run = run(json!({ "report": drafts(third), "gaps": rest["gaps"] }));
        let exhibits = diagnose(&run, Default::default())
            .findings
            .remove(0)
            .exhibits;
        let texts = exhibits.iter().map(|exhibit| &exhibit.text);
        assert_eq!(texts.collect_vec(), [first, second, third]);
        let feedback = exhibits.iter().map(|exhibit| exhibit.feedback.concat());
        assert_eq!(feedback.collect_vec(), ["", "Too rosy", "Too gloomy"]);
    }
}

#[test]
fn scores_dimensions_and_gaps_can_oscillate_too() {
    let scores = [json!([70, 78, 71, 79]), json!([55, 71, 82, 79, 86, 88])];
    check("oscillation", &[1, 2, 3, 4], "score", scores);
    let scores = [json!([0.6, 0.8, 0.62]), json!([0.7, 0.55, 0.9])];
    check("oscillation", &[1, 2, 3], "score", scores);
    let parts = |(depth, brevity)| json!({ "depth": depth, "brevity": brevity });
    let trading = json!([(80, 60), (60, 81), (79, 60)].map(parts));
    let steady = json!([(80, 60), (70, 70), (60, 80)].map(parts));
    check("oscillation", &[1, 2, 3], "scores", [trading, steady]);
    for [a, b, c] in [
        ["Too long", "No prices", "No dates"],
        ["篇幅过长", "缺少价格", "缺少日期"],
    ] {
        let gaps = [json!([[a], [b], [a]]), json!([[a], [b], [c]])];
        check("oscillation", &[1, 2, 3], "gaps", gaps);
    }
}

#[test]
fn rounds_after_the_best_are_wasted() {
    let rest = json!({ "report": ["a", "b", "c", "d"], "tokens": [10, 10, 10, 10] });
    let scores = [json!([60, 80, 79, 80]), json!([60, 80, 79, 81])];
    check_with(&rest, "wasted-rounds", &[3, 4], "score", scores);
}

#[test]
fn a_rewrite_that_loses_a_fact_or_a_section_is_a_regression() {
    for [kept, lost, reworded, section] in [
        [
            "## Cost\nSilt fills the basin slowly [1]. ",
            "The barrage cost $94 million [2].",
            "Building it took $94 million [2].",
            "\n## Wildlife\nEels no longer migrate upstream.",
        ],
        [
            "## 成本\n泥沙正在缓慢淤积库区[1]。",
            "大坝造价为9400万元[2]。",
            "建设共耗资9400万元[2]。",
            "\n## 生态\n鳗鱼不再洄游到上游。",
        ],
    ] {
        let drafts = |then, now| json!([then, now].map(|end: &str| format!("{kept}{end}")));
        let without_heading = section.replace("##", "");
        for (then, still_there) in [(lost, reworded), (section, &without_heading)] {
            let reports = [drafts(then, ""), drafts(then, still_there)];
            check("regression", &[1, 2], "report", reports);
        }
        let rest = json!({ "report": drafts(lost, "") });
        let gaps = [json!([["No dates"], []]), json!([[lost], []])];
        check_with(&rest, "regression", &[1, 2], "gaps", gaps);
    }
}

#[test]
fn searching_the_same_ground_shows_in_the_queries_and_in_the_docs() {
    for [first, reworded, other] in [
        [
            "tidal barrage cost 2024",
            "2024 price of a tidal barrage",
            "tidal barrage silt 2024",
        ],
        ["潮汐电站 成本", "潮汐电站的造价", "潮汐电站 淤积"],
    ] {
        let queries = [reworded, other].map(|second| json!([[first], [second]]));
        check("repeated-queries", &[2], "queries", queries);
    }
    let rest = json!({ "queries": [["a"], ["b"], ["c"]] });
    let docs = [&["x"][..], &["x", "y"]].map(|last| json!([["x"], ["x"], last]));
    check_with(&rest, "no-new-docs", &[2, 3], "docs", docs);
}

#[test]
fn a_gap_is_stuck_after_three_rounds_however_it_is_worded() {
    for [a, b, c, other] in [
        [
            "No figure for the cost of sulfide cells",
            "The report still lacks sulfide cell prices",
            "Add data on what sulfide cells cost",
            "No figure for the cost of oxide cells",
        ],
        [
            "缺少硫化物电芯的成本数据",
            "仍未给出硫化物电芯价格",
            "请补充硫化物电芯造价",
            "缺少主要厂商的营收数据",
        ],
    ] {
        let gaps = [json!([[a], [b], [c]]), json!([[a], [a], [other]])];
        check("stuck-gap", &[1, 2, 3], "gaps", gaps);
    }
}

#[test]
fn feedback_with_nothing_to_act_on_is_vague() {
    for vague_and_concrete in [
        ["Needs more depth", "Needs more depth on turbine wear"],
        ["内容深度不够", "涡轮磨损的分析深度不够"],
        ["The overall quality could be improved.", "No 2024 revenue"],
    ] {
        let gaps = vague_and_concrete.map(|gap| json!([[gap]]));
        check("vague-feedback", &[1], "gaps", gaps);
    }
}

#[test]
fn prompts_that_swell_or_are_mostly_docs_are_bloat() {
    let tokens = [json!([2000, 3500, 6000]), json!([2000, 2500, 3000])];
    check("context-bloat", &[1, 2, 3], "tokens", tokens);
    let docs = ["tides ", "silt ", "潮汐"].map(|word| word.repeat(900));
    let bloat = |prompt: String| {
        let mut call = call("m", &prompt, Ok("draft"));
        call.usage.input = 5000;
        let run = with_calls(json!({ "docs": [docs], "tokens": [1] }), [call]);
        warnings(&run, "context-bloat")
    };
    assert_eq!(bloat(docs.join("\n")), [[1]]);
    assert!(bloat(docs.join("\n") + &"rules ".repeat(4000)).is_empty());
}

#[test]
fn a_report_can_drift_from_its_goal_or_its_outline() {
    for [goal, first, astray, faithful] in [
        [
            "Tidal power",
            "Tidal dams are dear. Their power is steady.",
            "Coal is cheap. Mines are closing.",
            "Tidal dams are dear. Coal is cheap.",
        ],
        [
            "潮汐发电",
            "潮汐电站造价很高。发电量稳定。",
            "煤炭价格很低。矿井正在关闭。",
            "潮汐电站造价很高。煤炭价格很低。",
        ],
    ] {
        let drafts = |last| json!([format!("# {goal}\n{first}"), format!("# {goal}\n{last}")]);
        let (rest, reports) = (json!({ "topic": goal }), [astray, faithful].map(drafts));
        check_with(&rest, "goal-drift", &[1, 2], "report", reports);
    }
    let section = |title: &str| format!("## {title}\nTides rise.\n");
    let outline = |titles: [&str; 3]| titles.map(section).concat();
    let drafts = |last| json!([["Costs", "Risks", "Sites"], last].map(outline));
    let astray = drafts(["Myths", "Poems", "Songs"]);
    let faithful = drafts(["Cost", "Main risks", "Outlook"]);
    let rest = json!({ "topic": "Tides" });
    check_with(&rest, "goal-drift", &[1, 2], "report", [astray, faithful]);
}

#[test]
fn a_score_that_rises_over_the_same_text_is_inflation() {
    let rest = json!({ "score": [60, 80] });
    for [same, better] in [
        [
            "The barrage is dear to build.",
            "It cost $94 million and gives 120 MW.",
        ],
        ["大坝的建设成本很高。", "造价9400万元，装机120兆瓦。"],
    ] {
        let reports = [json!([same, same]), json!([same, better])];
        check_with(&rest, "score-inflation", &[1, 2], "report", reports);
    }
}

#[test]
fn one_model_that_writes_and_judges_is_self_judging() {
    let judged_by = |judge| {
        let calls = ["a", judge].map(|model| call(model, "x", Ok("y")));
        let found = findings(
            &with_calls(json!({ "score": [60] }), calls),
            "self-judging",
            None,
        );
        found.iter().map(Finding::severity).collect_vec()
    };
    assert_eq!(judged_by("a"), ["note"]);
    assert!(judged_by("b").is_empty());
}

#[test]
fn a_citation_needs_a_doc_that_holds_its_figure() {
    for [source, sound, dangling, invented] in [
        [
            "It cost $94 million.",
            "The cost was $94 million [1].",
            "The cost was $94 million [7].",
            "The cost was $49 million [1].",
        ],
        [
            "造价为9400万元。",
            "耗资0.94亿元【1】。",
            "耗资9400万元【7】。",
            "耗资4900万元【1】。",
        ],
    ] {
        let rest = json!({ "docs": [[source]] });
        for faulty in [dangling, invented] {
            let reports = [json!([faulty]), json!([sound])];
            check_with(&rest, "unsupported-citation", &[1], "report", reports);
        }
    }
}

#[test]
fn a_share_worked_out_from_two_docs_is_no_warning() {
    let rest = json!({ "docs": [["France sold 621,776 cars.", "Europe sold 3,020,000 cars."]] });
    let reports = ["[1]", "[1][2]"].map(|ids| json!([format!("France had 21% of sales {ids}.")]));
    check_with(&rest, "unsupported-citation", &[1], "report", reports);
}

#[test]
fn running_out_of_gaps_at_a_low_score_is_a_lucky_pass_and_one_good_round_a_note() {
    let rest = json!({ "gaps": [["No dates"], []] });
    let scores = [json!([50, 55]), json!([50, 90])];
    check_with(&rest, "lucky-pass", &[2], "score", scores);
    let severities = |scores| {
        let found = findings(&run(json!({ "score": scores })), "lucky-pass", Some(85.0));
        found.iter().map(Finding::severity).collect_vec()
    };
    assert_eq!(severities([70, 86]), ["note"]);
    assert!(severities([85, 86]).is_empty());
}

#[test]
fn a_failure_that_became_a_result_is_a_swallowed_error() {
    let rest = json!({ "score": [50] });
    for error_and_complaint in [
        ["Error code: 429 - rate limit", "No error bars on the chart"],
        ["解析失败：Expecting value", "没有说明失败案例"],
    ] {
        let gaps = error_and_complaint.map(|gap| json!([[gap]]));
        check_with(&rest, "swallowed-error", &[1], "gaps", gaps);
    }
    for (replies, expected) in [
        (&[Err("HTTP 500")][..], 1),
        (&[Ok("I like it")], 1),
        (&[Ok(" ")], 1),
        (&[Err("HTTP 500"), Ok("{\"score\": 50}")], 0),
    ] {
        let calls = (replies.iter()).map(|reply| call("m", "Reply as JSON", *reply));
        let found = warnings(&with_calls(rest.clone(), calls), "swallowed-error");
        assert_eq!(found.len(), expected, "{replies:?}");
    }
}

#[test]
fn the_ledger_names_the_broken_link() {
    for [gap, query, unrelated, old, doc, used] in [
        [
            "No figure for turbine wear",
            "turbine wear rate",
            "eel migration",
            "Tides rise.",
            "Turbine blades wear by 2 mm a year.",
            "Blades lose 2 mm a year [2].",
        ],
        [
            "缺少涡轮磨损数据",
            "涡轮 磨损 速度",
            "鳗鱼 洄游",
            "潮水上涨。",
            "涡轮叶片每年磨损2毫米。",
            "叶片每年损失2毫米[2]。",
        ],
    ] {
        let whole = json!({
            "gaps": [[gap], [gap]],
            "queries": [["a"], [query]],
            "docs": [["x"], ["x", doc]],
            "report": [old, format!("{old}\n{used}")],
        });
        for (field, column, verdict) in [
            ("topic", json!("Tides"), "fixed-but-flagged"),
            ("report", json!([old, old]), "found-but-unused"),
            ("docs", json!([["x"], ["x"]]), "nothing-found"),
            ("queries", json!([["a"], [unrelated]]), "never-searched"),
            ("gaps", json!([[gap], []]), "closed"),
            ("gaps", json!([[], [gap]]), "open"),
            ("gaps", json!([[gap], [], [gap]]), "reopened"),
            ("queries", Value::Null, "still raised"),
        ] {
            let mut columns = whole.clone();
            columns[field] = column;
            let ledger = diagnose(&run(columns), Default::default()).ledger;
            let verdicts = ledger.iter().map(|entry| entry.verdict_name());
            assert_eq!(verdicts.collect_vec(), [verdict], "{gap}");
        }
        let whole = run(whole);
        let found = blame(&whole, &whole.rounds[1], used);
        assert_eq!((found.round, found.doc.unwrap().id), (2, 2));
        assert_eq!(found.query.unwrap().1.text, query);
        assert_eq!(found.gap.unwrap().1.problem, gap);
        assert_eq!(blame(&whole, &whole.rounds[1], old).round, 1);
    }
}

#[test]
fn what_a_run_lacks_is_said_and_not_guessed() {
    let diagnosis = diagnose(&run(json!({ "score": [55, 71, 82] })), Default::default());
    assert!(diagnosis.findings.is_empty());
    assert!(diagnosis.unknown.contains(&("stuck-gap", "gaps")));
    assert!(diagnosis.unknown.contains(&("self-judging", "calls")));
}

#[tokio::test]
async fn a_healthy_run_gets_no_warning_at_any_round() {
    for language in [Language::English, Language::Chinese] {
        let mut run = testing::demo(language).await;
        while !run.rounds.is_empty() {
            let (diagnosis, rounds) = (diagnose(&run, Default::default()), run.rounds.len());
            assert_eq!(diagnosis.warnings(), 0, "{rounds} rounds: {diagnosis:#?}");
            run.rounds.pop();
            run.status = Status::Running;
            run.best_round = run.rounds.last().map(|round| round.number);
        }
    }
}

#[test]
fn a_round_that_failed_closes_no_gap_and_loses_no_text() {
    let draft = "## Costs\n\nTidal dams are dear [1].\n\n## Risks\n\nTidal basins silt up [1].";
    let run = run(json!({
        "topic": "Tidal power",
        "report": [draft, "Error code: 429 - rate limit"],
        "gaps": [["No figure for turbine wear"], []],
    }));
    let diagnosis = diagnose(&run, Default::default());
    assert_eq!(diagnosis.ledger[0].verdict_name(), "open");
    let ids = diagnosis.findings.iter().map(|finding| finding.id);
    assert_eq!(ids.collect_vec(), ["swallowed-error"]);
}

#[test]
fn chinese_is_compared_whatever_stands_next_to_the_goal() {
    let run = run(json!({
        "topic": "新能源汽车市场",
        "queries": [["新能源汽车 销量"], ["新能源汽车的销量"], ["电池回收"]],
        "gaps": [["缺少充电桩数据"], ["充电桩数量未提及"], ["没有充电桩保有量"]],
    }));
    assert_eq!(warnings(&run, "repeated-queries"), [[2]]);
    assert_eq!(warnings(&run, "stuck-gap"), [[1, 2, 3]]);
}

#[test]
fn scores_alone_show_a_plateau_a_fall_a_cut_off_and_a_crash() {
    check(
        "plateau",
        &[2, 3, 4],
        "score",
        [json!([50, 70, 71, 70]), json!([50, 70, 75, 80])],
    );
    check(
        "ends-below-best",
        &[2, 3],
        "score",
        [json!([50, 80, 60]), json!([50, 80, 78])],
    );
    check(
        "suspect-score",
        &[2],
        "score",
        [json!([70, 0, 74]), json!([70, 40, 74])],
    );
    let rest = json!({ "score": [40, 55, 70] });
    check_with(&rest, "cut-off", &[3], "max_rounds", [json!(3), json!(9)]);
}

#[test]
fn a_loss_is_judged_by_its_own_direction() {
    check(
        "ends-below-best",
        &[2, 3],
        "val_loss",
        [json!([0.9, 0.5, 0.8]), json!([0.9, 0.8, 0.5])],
    );
}

#[test]
fn a_fall_that_the_loop_reverts_is_no_fault() {
    let rest = json!({ "score": [50, 80, 60] });
    let marks = [Value::Null, json!(["keep", "keep", "discard"])];
    check_with(&rest, "ends-below-best", &[2, 3], "status", marks);
}

#[test]
fn a_draft_that_comes_again_is_unchanged_or_repeated() {
    let [a, b, c] = [
        "Ferries sail daily.",
        "潮汐电站造价很高。",
        "Trams run at night.",
    ];
    let rest = json!({ "score": [60, 60, 60] });
    check_with(
        &rest,
        "unchanged-draft",
        &[3],
        "report",
        [json!([a, b, b]), json!([a, b, c])],
    );
    check_with(
        &rest,
        "repeated-attempt",
        &[3],
        "report",
        [json!([a, b, a]), json!([a, b, c])],
    );
}

#[test]
fn a_gap_is_closed_only_where_the_text_changed() {
    let old = "## Fares\nTickets are sold on board.\n\n## Times\nIt sails daily.";
    for (new, verdict) in [
        (
            old.replace("on board.", "on board, and a fare is $4."),
            "closed",
        ),
        (old.replace("daily", "hourly"), "unmentioned"),
        (
            old.replace("on board.", "on board, at a fare that we do not know."),
            "unmentioned",
        ),
    ] {
        let run = run(json!({ "report": [old, new], "gaps": [["No figure for the fare"], []] }));
        assert_eq!(
            diagnose(&run, Default::default()).ledger[0].verdict_name(),
            verdict
        );
    }
}

#[test]
fn the_health_says_where_the_scores_are_going() {
    for (scores, health) in [
        (json!([85, 95, 95, 95]), "converged"),
        (json!([40, 55, 70]), "converging"),
        (json!([60, 61, 60, 61]), "not-converging"),
        (json!([97, 93, 89, 86]), "not-converging"),
        (json!([60]), "cannot-tell"),
    ] {
        let diagnosis = diagnose(&run(json!({ "score": scores })), Default::default());
        assert_eq!(
            diagnosis.answer.health.name(),
            health,
            "{}",
            diagnosis.answer.summary
        );
        assert_eq!(diagnosis.warnings() > 0, health == "not-converging");
    }
}
