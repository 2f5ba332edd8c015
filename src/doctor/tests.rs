//! For each finding and verdict, a run that has it and one that nearly does.

use std::sync::Arc;

use serde_json::{Value, json};

use super::blame::blame;
use super::diagnose;
use crate::run::{Call, CallKind, Failure, FailureKind, Run, Usage};
use crate::testing;
use crate::text::Language;

/// From columns: each field has a value for each round, but for the topic.
fn run(columns: Value) -> Run {
    let columns = columns.as_object().unwrap();
    let count = columns
        .values()
        .filter_map(Value::as_array)
        .map(Vec::len)
        .max()
        .unwrap();
    let round = |at: usize| {
        let fields = columns
            .iter()
            .map(|(name, own)| (name.clone(), own.get(at).unwrap_or(own).clone()));
        Value::from_iter(fields.chain([("round".to_owned(), json!(at + 1))]))
    };
    testing::import(&Vec::from_iter((0..count).map(round)), &[]).remove(0)
}

fn warnings(run: &Run, id: &str) -> Vec<Vec<u32>> {
    let found = diagnose(run, None)
        .findings
        .into_iter()
        .filter(|own| own.id == id);
    found
        .inspect(|own| assert!(!own.evidence.is_empty() && !own.advice.is_empty()))
        .filter(|own| own.is_warning)
        .map(|own| own.rounds)
        .collect()
}

/// `field` is all that differs between the run that has the fault and the one that does not.
#[track_caller]
fn check(id: &str, rounds: &[u32], rest: Value, field: &str, [faulty, sound]: [Value; 2]) {
    let with = |column: Value| {
        let mut columns = rest.clone();
        columns[field] = column;
        warnings(&run(columns), id)
    };
    assert_eq!(with(faulty), [rounds], "{id} did not fire");
    assert_eq!(
        with(sound),
        Vec::<Vec<u32>>::new(),
        "{id} fired on a near miss"
    );
}

/// Gives each round those calls, each a model, a prompt, its size and the reply.
fn with_calls(
    mut run: Run,
    of_round: impl Fn(
        u64,
    ) -> Vec<(
        &'static str,
        String,
        u64,
        Result<&'static str, &'static str>,
    )>,
) -> Run {
    for round in run.rounds.iter_mut().map(Arc::make_mut) {
        let call = |(model, prompt, input, reply): (_, String, _, Result<&str, &str>)| {
            Arc::new(Call {
                kind: CallKind::Model,
                request: json!({ "model": model, "messages": [{ "content": prompt }] }).into(),
                label: prompt,
                reply: json!({ "content": reply.unwrap_or_default() }).into(),
                failure: reply
                    .err()
                    .map(|why| Failure::new(FailureKind::Outage, why)),
                usage: Usage {
                    input,
                    ..Usage::default()
                },
                ..Call::default()
            })
        };
        round.steps[0].calls = of_round(round.number.into())
            .into_iter()
            .map(call)
            .collect();
    }
    let models = std::collections::BTreeSet::from_iter(
        run.calls().filter_map(|call| call.exchange().model.clone()),
    );
    Run {
        models: Some(models.into_iter().collect()),
        ..run
    }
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
        check(
            "oscillation",
            &[1, 2, 3],
            rest.clone(),
            "report",
            [drafts(third), drafts(onward)],
        );
        let found = diagnose(
            &run(json!({ "report": drafts(third), "gaps": rest["gaps"] })),
            None,
        )
        .findings
        .remove(0);
        let shown = Vec::from_iter(
            found
                .exhibits
                .iter()
                .map(|own| (own.text.as_str(), own.feedback.concat())),
        );
        assert_eq!(
            shown,
            [
                (first, "".into()),
                (second, "Too rosy".into()),
                (third, "Too gloomy".into())
            ]
        );
    }
}

#[test]
fn scores_dimensions_and_gaps_can_oscillate_too() {
    check(
        "oscillation",
        &[1, 2, 3, 4],
        json!({}),
        "score",
        [json!([70, 78, 71, 79]), json!([55, 71, 82, 79, 86, 88])],
    );
    check(
        "oscillation",
        &[1, 2, 3],
        json!({}),
        "score",
        [json!([0.6, 0.8, 0.62]), json!([0.7, 0.55, 0.9])],
    );
    let parts = |all: [(u32, u32); 3]| {
        json!(all.map(|(depth, brevity)| json!({ "depth": depth, "brevity": brevity })))
    };
    check(
        "oscillation",
        &[1, 2, 3],
        json!({}),
        "scores",
        [
            parts([(80, 60), (60, 81), (79, 60)]),
            parts([(80, 60), (70, 70), (60, 80)]),
        ],
    );
    for [a, b, c] in [
        ["Too long", "No prices", "No dates"],
        ["篇幅过长", "缺少价格", "缺少日期"],
    ] {
        check(
            "oscillation",
            &[1, 2, 3],
            json!({}),
            "gaps",
            [json!([[a], [b], [a]]), json!([[a], [b], [c]])],
        );
    }
}

#[test]
fn rounds_after_the_best_are_wasted() {
    let rest = json!({ "report": ["a", "b", "c", "d"], "tokens": [10, 10, 10, 10] });
    check(
        "wasted-rounds",
        &[3, 4],
        rest,
        "score",
        [json!([60, 80, 79, 80]), json!([60, 80, 79, 81])],
    );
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
        let drafts =
            |then: &str, now: &str| json!([format!("{kept}{then}"), format!("{kept}{now}")]);
        check(
            "regression",
            &[1, 2],
            json!({}),
            "report",
            [drafts(lost, ""), drafts(lost, reworded)],
        );
        check(
            "regression",
            &[1, 2],
            json!({}),
            "report",
            [
                drafts(section, ""),
                drafts(section, &section.replace("##", "")),
            ],
        );
        let report = json!({ "report": drafts(lost, "") });
        check(
            "regression",
            &[1, 2],
            report,
            "gaps",
            [json!([["No dates"], []]), json!([[lost], []])],
        );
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
        check(
            "repeated-queries",
            &[2],
            json!({}),
            "queries",
            [json!([[first], [reworded]]), json!([[first], [other]])],
        );
    }
    let rest = json!({ "queries": [["a"], ["b"], ["c"]] });
    check(
        "no-new-docs",
        &[2, 3],
        rest,
        "docs",
        [
            json!([["x"], ["x"], ["x"]]),
            json!([["x"], ["x"], ["x", "y"]]),
        ],
    );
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
        check(
            "stuck-gap",
            &[1, 2, 3],
            json!({}),
            "gaps",
            [json!([[a], [b], [c]]), json!([[a], [a], [other]])],
        );
    }
}

#[test]
fn feedback_with_nothing_to_act_on_is_vague() {
    for [vague, concrete] in [
        ["Needs more depth", "Needs more depth on turbine wear"],
        ["内容深度不够", "涡轮磨损的分析深度不够"],
        ["The overall quality could be improved.", "No 2024 revenue"],
    ] {
        check(
            "vague-feedback",
            &[1],
            json!({}),
            "gaps",
            [json!([[vague]]), json!([[concrete]])],
        );
    }
}

#[test]
fn prompts_that_swell_or_are_mostly_docs_are_bloat() {
    check(
        "context-bloat",
        &[1, 2, 3],
        json!({}),
        "tokens",
        [json!([2000, 3500, 6000]), json!([2000, 2500, 3000])],
    );
    let docs = ["tides ", "silt ", "潮汐"].map(|word| word.repeat(900));
    let bloat = |prompt: String| {
        let plain = run(json!({ "docs": [docs], "tokens": [1] }));
        warnings(
            &with_calls(plain, |_| vec![("m", prompt.clone(), 5000, Ok("draft"))]),
            "context-bloat",
        )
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
        check(
            "goal-drift",
            &[1, 2],
            json!({ "topic": goal }),
            "report",
            [drafts(astray), drafts(faithful)],
        );
    }
    let outline = |titles: [&str; 3]| {
        titles
            .map(|title| format!("## {title}\nTides rise.\n"))
            .concat()
    };
    let drafts = |last| json!([outline(["Costs", "Risks", "Sites"]), outline(last)]);
    check(
        "goal-drift",
        &[1, 2],
        json!({ "topic": "Tides" }),
        "report",
        [
            drafts(["Myths", "Poems", "Songs"]),
            drafts(["Cost", "Main risks", "Outlook"]),
        ],
    );
}

#[test]
fn a_score_that_rises_over_the_same_text_is_inflation() {
    for [same, better] in [
        [
            "The barrage is dear to build.",
            "It cost $94 million and gives 120 MW.",
        ],
        ["大坝的建设成本很高。", "造价9400万元，装机120兆瓦。"],
    ] {
        check(
            "score-inflation",
            &[1, 2],
            json!({ "score": [60, 80] }),
            "report",
            [json!([same, same]), json!([same, better])],
        );
    }
}

#[test]
fn one_model_in_both_chairs_is_self_judging() {
    let judged_by = |judge| {
        with_calls(run(json!({ "score": [60] })), |_| {
            ["a", judge]
                .map(|model| (model, "x".into(), 1, Ok("y")))
                .into()
        })
    };
    assert_eq!(warnings(&judged_by("a"), "self-judging"), [[1]]);
    assert!(warnings(&judged_by("b"), "self-judging").is_empty());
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
        for faulty in [dangling, invented] {
            check(
                "unsupported-citation",
                &[1],
                json!({ "docs": [[source]] }),
                "report",
                [json!([faulty]), json!([sound])],
            );
        }
    }
}

#[test]
fn running_out_of_gaps_at_a_low_score_is_a_lucky_pass_and_one_good_round_a_note() {
    check(
        "lucky-pass",
        &[2],
        json!({ "gaps": [["No dates"], []] }),
        "score",
        [json!([50, 55]), json!([50, 90])],
    );
    let notes = |scores| {
        diagnose(&run(json!({ "score": scores })), Some(85.0))
            .findings
            .iter()
            .filter(|own| own.id == "lucky-pass" && !own.is_warning)
            .count()
    };
    assert_eq!((notes([70, 86]), notes([85, 86])), (1, 0));
}

#[test]
fn a_failure_that_became_a_result_is_a_swallowed_error() {
    for [error, about_errors] in [
        ["Error code: 429 - rate limit", "No error bars on the chart"],
        ["解析失败：Expecting value", "没有说明失败案例"],
    ] {
        check(
            "swallowed-error",
            &[1],
            json!({ "score": [50] }),
            "gaps",
            [json!([[error]]), json!([[about_errors]])],
        );
    }
    let replies = |all: &[Result<&'static str, &'static str>]| {
        let calls = |_| {
            all.iter()
                .map(|reply| ("m", "Reply as JSON".to_owned(), 1, *reply))
                .collect()
        };
        warnings(
            &with_calls(run(json!({ "score": [50] })), calls),
            "swallowed-error",
        )
        .len()
    };
    assert_eq!(
        [
            replies(&[Err("HTTP 500")]),
            replies(&[Ok("I like it")]),
            replies(&[Ok(" ")])
        ],
        [1; 3]
    );
    assert_eq!(replies(&[Err("HTTP 500"), Ok("{\"score\": 50}")]), 0);
}

#[test]
fn the_ledger_names_the_broken_link() {
    for [gap, query, elsewhere, old, doc, used] in [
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
            ("queries", json!([["a"], [elsewhere]]), "never-searched"),
            ("gaps", json!([[gap], []]), "closed"),
            ("gaps", json!([[], [gap]]), "open"),
            ("gaps", json!([[gap], [], [gap]]), "reopened"),
            ("queries", Value::Null, "cannot tell"),
        ] {
            let mut columns = whole.clone();
            columns[field] = column;
            columns
                .as_object_mut()
                .unwrap()
                .retain(|_, own| !own.is_null());
            assert_eq!(
                Vec::from_iter(
                    diagnose(&run(columns), None)
                        .ledger
                        .iter()
                        .map(|entry| entry.verdict_name())
                ),
                [verdict],
                "{gap}"
            );
        }
        let whole = run(whole);
        let found = blame(&whole, &whole.rounds[1], used);
        let chain = (
            found.round,
            found.doc.unwrap().id,
            &*found.query.unwrap().1.text,
            &*found.gap.unwrap().1.problem,
        );
        assert_eq!(
            (chain, blame(&whole, &whole.rounds[1], old).round),
            ((2, 2, query, gap), 1)
        );
    }
}

#[test]
fn what_a_run_lacks_is_said_and_not_guessed() {
    let diagnosis = diagnose(&run(json!({ "score": [55, 71, 82] })), None);
    assert!(diagnosis.findings.is_empty());
    assert!(
        diagnosis.unknown.contains(&("stuck-gap", "gaps"))
            && diagnosis.unknown.contains(&("self-judging", "calls"))
    );
}

#[tokio::test]
async fn a_healthy_run_gets_no_warning_at_any_round() {
    for language in [Language::English, Language::Chinese] {
        let mut run = testing::demo(language).await;
        while !run.rounds.is_empty() {
            let warnings = Vec::from_iter(
                diagnose(&run, None)
                    .findings
                    .into_iter()
                    .filter(|own| own.is_warning),
            );
            assert!(
                warnings.is_empty(),
                "after {} rounds: {warnings:#?}",
                run.rounds.len()
            );
            run.rounds.pop();
            (run.status, run.best_round) = (
                crate::run::Status::Running,
                run.rounds.last().map(|round| round.number),
            );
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
    let found = diagnose(&run, None);
    assert_eq!(found.ledger[0].verdict_name(), "open");
    assert_eq!(
        Vec::from_iter(found.findings.iter().map(|own| own.id)),
        ["swallowed-error"]
    );
}

#[test]
fn a_share_worked_out_from_two_docs_is_no_warning() {
    let docs = json!({ "docs": [["France sold 621,776 cars.", "Europe sold 3,020,000 cars."]] });
    let reports =
        ["[1]", "[1][2]"].map(|marks| json!([format!("France had 21% of sales {marks}.")]));
    check("unsupported-citation", &[1], docs, "report", reports);
}

#[test]
fn chinese_is_compared_whatever_stands_next_to_the_goal() {
    let run = run(json!({
        "topic": "新能源汽车市场",
        "queries": [["新能源汽车 销量"], ["新能源汽车销售量"], ["电池回收"]],
        "gaps": [["缺少充电桩数据"], ["充电桩数量未提及"], ["没有充电桩保有量"]],
    }));
    assert_eq!(warnings(&run, "repeated-queries"), [[2]]);
    assert_eq!(warnings(&run, "stuck-gap"), [[1, 2, 3]]);
}
