use std::sync::Arc;

use itertools::Itertools;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::Traffic;
use crate::infer::Mapping;
use crate::run::{Call, CallKind, ChosenBy, Round, Run, Scale};
use crate::testing::jumble;
use crate::text::secrets::Known;
use crate::wire::http::{Reply, Request};

const TASK: &str = "Describe the ferry to Skerry for visitors.";
const DRAFTS: [&str; 3] = [
    "The ferry to Skerry leaves from the north pier every morning and returns before dusk.",
    "Boats sail to Skerry at nine and at two. A return ticket costs eleven euros, bicycles go free.",
    "Visitors reach Skerry in forty minutes, for eleven euros. Gales stop the service in January.",
];
const GAPS: [&str; 2] = [
    "The price of a ticket is missing.",
    "Winter sailings are never mentioned.",
];

/// The calls of a made-up program.
#[derive(Clone, Default)]
struct Program(Vec<Arc<Call>>);

impl Program {
    /// With no `reply`, the call is under way.
    fn post(&mut self, path: &str, body: &Value, reply: Option<Value>) {
        let (address, body) = (format!("https://example.com{path}"), body.to_string());
        let (headers, mut known) = (Default::default(), Known::default());
        let request = Request::new("POST", &address, &headers, body.as_bytes(), &mut known);
        let mut call = request.to_call(CallKind::Page);
        if let Some(reply) = reply {
            let reply = Reply {
                body: reply.to_string().into(),
                ..Reply::default()
            };
            reply.complete(&mut call, &request, &mut known);
        }
        self.0.push(Arc::new(call));
    }

    /// `turns` are the user's and the model's by turns, and end with the user's.
    fn chat(&mut self, system: &str, turns: &[&str], reply: Option<&str>) {
        let roles = ["user", "assistant"].into_iter().cycle();
        let turns = roles.zip(turns.iter().rev().copied()).collect_vec();
        let all = [("system", system)]
            .into_iter()
            .chain(turns.into_iter().rev());
        let messages = all.map(|(role, text)| json!({ "role": role, "content": text }));
        let body = json!({ "model": "m", "messages": messages.collect_vec() });
        let reply = reply.map(|text| {
            json!({ "choices": [{ "message": { "content": text }, "finish_reason": "stop" }] })
        });
        self.post("/v1/chat/completions", &body, reply);
    }

    fn ask(&mut self, prompt: &str, reply: &str) {
        self.chat("", &[prompt], Some(reply));
    }

    fn search(&mut self, query: &str, page: &str) {
        let hit =
            json!({ "url": format!("https://example.com/{page}"), "title": page, "content": page });
        let reply = json!({ "results": [hit] });
        self.post("/search", &json!({ "query": query }), Some(reply));
    }

    /// Writes, has the draft judged under `rubric`, and feeds the verdict back.
    fn refine(&mut self, task: &str, rubric: &str, drafts: &[&str], verdicts: &[&str]) {
        let mut prompt = task.to_owned();
        for (draft, verdict) in drafts.iter().zip(verdicts) {
            self.ask(&prompt, draft);
            self.ask(&format!("{rubric}\n\n{draft}"), verdict);
            prompt = format!("Improve this after the review.\n{draft}\nReview: {verdict}");
        }
    }

    fn runs(&self, map: &[&str], has_ended: bool) -> Vec<Run> {
        let mut mapping = Mapping::default();
        for assignment in map {
            mapping.assign(assignment, ChosenBy::Flag).unwrap();
        }
        Traffic::of(&self.0, &mapping).to_runs(&mapping, has_ended)
    }

    fn run(&self) -> Run {
        self.runs(&[], true).into_iter().exactly_one().ok().unwrap()
    }
}

fn each<T>(run: &Run, of: impl Fn(&Round) -> T) -> Vec<T> {
    run.rounds.iter().map(|round| of(round)).collect()
}

fn scores(run: &Run) -> Vec<f64> {
    run.rounds
        .iter()
        .filter_map(|round| round.score())
        .collect()
}

fn reports(run: &Run) -> Vec<String> {
    each(run, |round| round.report.clone().unwrap_or_default())
}

fn gaps(run: &Run) -> Vec<String> {
    each(run, |round| {
        round
            .gaps
            .iter()
            .flatten()
            .map(|gap| &gap.problem)
            .join("|")
    })
}

fn steps(run: &Run) -> Vec<String> {
    each(run, |round| {
        round.steps.iter().map(|step| &step.name).join(" ")
    })
}

/// Three verdicts in the shape of `form`, with `marks` for MARK and the round's gap for GAP.
fn verdicts(form: &str, marks: [&str; 3]) -> Vec<String> {
    let fill = |(mark, gap): (&str, &str)| form.replace("MARK", mark).replace("GAP", gap);
    marks
        .into_iter()
        .zip([GAPS[0], GAPS[1], "None"])
        .map(fill)
        .collect()
}

fn judged(rubric: &str, verdicts: &[String]) -> Program {
    let mut program = Program::default();
    let verdicts = verdicts.iter().map(String::as_str).collect_vec();
    program.refine(TASK, rubric, &DRAFTS, &verdicts);
    program
}

fn plain_loop() -> Program {
    let form = r#"{"score": MARK, "issues": ["GAP"]}"#;
    judged("Review it.", &verdicts(form, ["4", "6", "9"]))
}

#[test]
fn a_score_and_gaps_are_read_from_a_verdict_of_any_form() {
    for form in [
        r#"{"score": MARK, "gaps": ["GAP"], "strengths": ["It is short and to the point."]}"#,
        "Sure!\n```json\n{\"stars\": MARK, \"confidence\": 0.9, \"to_do\": \"GAP\"}\n```\nThanks.",
        r#"{"review": {"rating": "MARK/10", "problems": [{"issue": "GAP", "severity": 2}]}}"#,
        r#"{"style": MARK, "facts": MARK, "feedback": "The tone is professional. GAP"}"#,
        "{'score': MARK, 'passed': False, 'issues': ['GAP',],}",
        "```json\n{\"score\": MARK, \"issues\": [\"GAP\", \"and then it brea",
        "{“总分”：MARK，“问题”：[“GAP”]}",
        "<result><score>MARK</score><issues><issue>GAP</issue></issues></result>",
        "GAP\n<score>MARK</score>",
        "**Overall Score:** MARK/10\n\n**Strengths**\n- Short\n\n**Weaknesses**\n1. GAP",
        "The prose is clear. GAP. I would give it a MARK out of 10.",
        "- GAP\n\nRating: [[MARK]]",
        "Style: MARK/10\nFacts: MARK/10\n\n- GAP",
        "MARK\n\nGAP",
        "评分：MARK分\n不足：\n1、GAP",
    ] {
        let form = form.replace("GAP. ", "GAP\n");
        let run = judged("Review it.", &verdicts(&form, ["4", "6", "9"])).run();
        assert_eq!(scores(&run), [4.0, 6.0, 9.0], "{form}");
        assert_eq!(reports(&run), DRAFTS, "{form}");
        assert_eq!(gaps(&run), [GAPS[0], GAPS[1], ""], "{form}");
        assert_eq!(steps(&run), ["write judge"; 3], "{form}");
        assert_eq!(run.goal, TASK);
    }
}

#[test]
fn a_pass_or_fail_is_a_score() {
    for (form, no, yes) in [
        ("MARK\nGAP", "FAIL", "PASS"),
        ("GAP\n\nVerdict: MARK", "needs revision", "Approved"),
        ("MARK. GAP", "No", "Yes"),
        (
            "<evaluation>MARK</evaluation><feedback>GAP</feedback>",
            "NEEDS_IMPROVEMENT",
            "PASS",
        ),
        (
            r#"{"needs_revision": MARK, "notes": "GAP"}"#,
            "true",
            "false",
        ),
        (
            r#"{"is_sufficient": MARK, "knowledge_gap": "GAP"}"#,
            "false",
            "true",
        ),
        ("结论：MARK\nGAP", "不通过", "通过"),
    ] {
        let run = judged("Check it.", &verdicts(form, [no, no, yes])).run();
        assert_eq!(
            (scores(&run), run.scale),
            (vec![0.0, 0.0, 1.0], Some(Scale::PassFail)),
            "{form}"
        );
        assert_eq!(gaps(&run), [GAPS[0], GAPS[1], ""], "{form}");
    }
}

#[test]
fn the_instructions_give_the_scale() {
    for (rubric, top) in [
        ("Rate it from 1 to 5, and list 1-10 issues.", 5.0),
        ("请打分，满分20分。", 20.0),
        ("Rate it.", 10.0),
    ] {
        let run = judged(rubric, &verdicts(r#"{"score": MARK}"#, ["2", "3", "4"])).run();
        assert_eq!(run.scale, Some(Scale::OutOf(top)), "{rubric}");
    }
}

#[test]
fn a_verdict_that_cannot_be_read_still_ends_its_round_and_has_no_score() {
    let verdicts = ["Score: 4/10", "I cannot help with that.", "Score: 9/10"];
    let run = judged("Review it.", &verdicts.map(String::from)).run();
    assert_eq!(each(&run, Round::score), [Some(4.0), None, Some(9.0)]);
}

#[test]
fn a_critic_in_one_growing_conversation_gives_gaps_and_no_score() {
    let (mut program, mut turns) = (Program::default(), vec![TASK]);
    for (draft, critique) in DRAFTS.into_iter().zip([GAPS[0], GAPS[1], "<OK>"]) {
        program.chat("Be helpful.", &turns, Some(draft));
        turns.extend([draft, "What is wrong with your answer?"]);
        program.chat("Be helpful.", &turns, Some(critique));
        turns.extend([critique, "Now write it again, with that feedback in mind."]);
    }
    let run = program.run();
    assert_eq!(
        (reports(&run), scores(&run)),
        (DRAFTS.map(String::from).into(), vec![])
    );
    assert_eq!(gaps(&run), [GAPS[0], GAPS[1], ""]);
    assert!(run.reading.unwrap().ends_with("the judge gives no score"));
}

#[test]
fn a_last_rewrite_is_a_round_with_no_verdict_but_a_summary_is_not() {
    let mut program = Program::default();
    program.chat("You write.", &[TASK], Some(DRAFTS[0]));
    program.chat("Critique what you are given.", &[DRAFTS[0]], Some(GAPS[0]));
    program.chat("You write.", &[TASK, DRAFTS[0], GAPS[0]], Some(DRAFTS[1]));
    let run = program.run();
    assert_eq!(steps(&run), ["write judge", "write"]);
    assert_eq!(
        (reports(&run), run.rounds[1].gaps.is_none()),
        (vec![DRAFTS[0].into(), DRAFTS[1].into()], true)
    );

    let mut program = plain_loop();
    program.ask(
        &format!("Give it a title.\n{}", DRAFTS[2]),
        "A day on Skerry",
    );
    assert_eq!(reports(&program.run()), DRAFTS);
}

#[test]
fn a_panel_gives_its_mean_with_each_judge_as_a_dimension() {
    let mut program = Program::default();
    program.ask(TASK, DRAFTS[0]);
    for (aspect, verdict) in [("style", "Score: 8/10"), ("facts", "Score: 50/100")] {
        program.ask(
            &format!("Rate the {aspect} of this.\n{}", DRAFTS[0]),
            verdict,
        );
    }
    let run = program.run();
    assert_eq!(scores(&run), [6.5]);
    assert_eq!(
        run.dimensions().iter().map(|(name, _)| *name).collect_vec(),
        ["facts", "style"]
    );
}

#[test]
fn of_drafts_written_side_by_side_the_best_is_the_report() {
    let mut program = Program::default();
    DRAFTS.iter().for_each(|draft| program.ask(TASK, draft));
    for (draft, score) in DRAFTS.iter().zip([3, 8, 5]) {
        program.ask(&format!("Rate it.\n{draft}"), &format!("{score}/10"));
    }
    let run = program.run();
    assert_eq!(
        (scores(&run), reports(&run)),
        (vec![8.0], vec![DRAFTS[1].to_owned()])
    );
}

#[test]
fn a_report_written_in_sections_is_joined_as_the_judge_saw_it() {
    let mut program = Program::default();
    program.ask(
        "Write the section of the guide on the timetable.",
        DRAFTS[0],
    );
    program.ask("Write the section of the guide on the fares.", DRAFTS[1]);
    let joined = |second| format!("{}\n\n{second}", DRAFTS[0]);
    let verdict = format!("{}\nScore: 5/10", GAPS[1]);
    program.ask(&format!("Review it.\n{}", joined(DRAFTS[1])), &verdict);
    program.ask(&format!("Mend it: {}\n{}", GAPS[1], DRAFTS[1]), DRAFTS[2]);
    program.ask(&format!("Review it.\n{}", joined(DRAFTS[2])), "Score: 9/10");
    assert_eq!(
        reports(&program.run()),
        [joined(DRAFTS[1]), joined(DRAFTS[2])]
    );
}

#[test]
fn the_report_is_the_part_of_the_reply_that_the_judge_was_shown() {
    for form in [
        r#"{"thoughts": "I had better keep this brief and friendly.", "text": "DRAFT"}"#,
        "<plan>Keep this brief and friendly.</plan>\n<answer>DRAFT</answer>",
        "Here it is, as brief as it can be:\n```text\nDRAFT\n```",
    ] {
        let mut program = Program::default();
        program.ask(TASK, &form.replace("DRAFT", DRAFTS[0]));
        program.ask(&format!("Rate it.\n{}", DRAFTS[0]), "Score: 4/10");
        assert_eq!(reports(&program.run()), [DRAFTS[0]], "{form}");
    }
}

#[test]
fn a_draft_is_known_when_it_is_escaped_cut_short_or_unchanged() {
    let chinese = "渡轮每天早上从北码头出发，傍晚之前返回。";
    let escaped = chinese
        .chars()
        .map(|c| format!("\\u{:04x}", c as u32))
        .join("");
    let long = (0..400).map(|n| format!("pier{n}")).join(" ");
    for (draft, shown) in [(chinese, &*escaped), (&long, &long[..800])] {
        let mut program = Program::default();
        for _ in 0..2 {
            program.ask(TASK, draft);
            program.ask(&format!("请打分：{shown}"), "得分：60");
        }
        assert_eq!(reports(&program.run()), [draft, draft]);
    }
}

#[test]
fn a_loop_may_start_by_judging_the_users_own_draft() {
    let mut program = plain_loop();
    program.0.remove(0);
    let run = program.run();
    assert_eq!(
        (scores(&run), reports(&run)),
        (vec![4.0, 6.0, 9.0], DRAFTS.map(String::from).into())
    );
}

#[test]
fn searches_give_queries_and_docs_and_a_grader_of_pages_is_no_judge() {
    let mut program = Program::default();
    let queries = [
        "skerry ferry timetable summer",
        "skerry ferry ticket prices",
    ];
    program.ask(&format!("Give a query.\nTopic: {TASK}"), queries[0]);
    for (at, page) in ["times", "fares"].into_iter().enumerate() {
        program.search(queries[at], page);
        program.ask(
            &format!("Is {page} relevant to {}? Grade it.", queries[at]),
            r#"{"score": "yes"}"#,
        );
        program.ask(&format!("Sum up {page} for {}", queries[at]), DRAFTS[at]);
        let verdict = json!({ "knowledge_gap": GAPS[at], "follow_up_query": queries[1] });
        program.ask(
            &format!("Reflect on this.\n{}", DRAFTS[at]),
            &verdict.to_string(),
        );
    }
    let run = program.run();
    assert_eq!((&*run.goal, scores(&run)), (TASK, vec![]));
    assert_eq!(
        each(&run, |round| round
            .queries
            .iter()
            .map(|query| &query.text)
            .join("|")),
        queries
    );
    assert_eq!(each(&run, |round| round.docs.len()), [1, 2]);
    assert_eq!(run.rounds[1].queries[0].gap, Some(1));
}

#[test]
fn another_goal_is_another_run_even_where_the_two_take_turns() {
    let drafts = [
        "灯塔建于一八九零年，至今仍在使用。",
        "灯塔高三十米，每年夏天向游客开放。",
    ];
    let mut other = Program::default();
    let verdicts = [
        r#"{"score": 2, "issues": ["没有写灯塔的高度"]}"#,
        r#"{"score": 7}"#,
    ];
    other.refine("介绍一下灯塔。", "Review it.", &drafts, &verdicts);
    let (first, second) = (plain_loop().0, other.0);
    let by_turns = first.iter().interleave(&second).cloned().collect();
    for calls in [[first, second].concat(), by_turns] {
        let runs = Program(calls).runs(&[], true);
        assert_eq!(
            runs.iter().map(scores).collect_vec(),
            [vec![4.0, 6.0, 9.0], vec![2.0, 7.0]]
        );
        assert_eq!(runs[1].goal, "介绍一下灯塔。");
    }
}

#[test]
fn a_text_that_code_sends_back_again_and_again_has_rounds_without_scores() {
    let versions = ["1", "2", "3"].map(|n| format!("{} It has {n} decks.", DRAFTS[0]));
    let mut program = Program::default();
    program.ask(TASK, &versions[0]);
    for (old, new) in versions.iter().tuple_windows() {
        program.ask(&format!("{old}\nThe test failed. Fix it."), new);
    }
    let run = program.run();
    assert_eq!((reports(&run), scores(&run)), (versions.into(), vec![]));
}

#[test]
fn a_review_and_the_call_that_turns_it_into_a_score_are_one_verdict() {
    let mut program = Program::default();
    for (at, score) in [4, 7].into_iter().enumerate() {
        let notes = GAPS[..at].concat();
        program.ask(&format!("{TASK}\n{notes}"), DRAFTS[at]);
        program.ask(&format!("Critique it.\n{}", DRAFTS[at]), GAPS[at]);
        program.ask(
            &format!("Score this review.\n{}", GAPS[at]),
            &format!("{score}/10"),
        );
    }
    let run = program.run();
    assert_eq!(scores(&run), [4.0, 7.0]);
    assert_eq!(reports(&run), DRAFTS[..2]);
    assert_eq!(gaps(&run), GAPS);
}

#[test]
fn a_word_of_approval_after_numbers_is_not_made_into_one() {
    let run = judged(
        "Review it.",
        &["Score: 4/10", "Score: 6/10", "APPROVED"].map(String::from),
    )
    .run();
    assert_eq!(each(&run, Round::score), [Some(4.0), Some(6.0), None]);
}

#[test]
fn an_agent_that_thinks_aloud_is_no_loop() {
    let (mut program, mut turns) = (Program::default(), vec![TASK]);
    for (thought, result) in [
        (
            "I need the timetable, which I do not have yet.",
            "Nine and two, daily.",
        ),
        (
            "That is not enough. I should look up the fares.",
            "Eleven euros.",
        ),
        ("I still need the winter dates.", "Closed in January."),
    ] {
        program.chat("Use the tools, and check your work.", &turns, Some(thought));
        turns.extend([thought, result]);
    }
    assert_eq!(steps(&program.run()), ["calls"]);
}

#[test]
fn a_pipeline_is_no_loop() {
    let mut program = Program::default();
    program.ask(
        "Outline a guide.",
        "1. Getting to the island\n2. Buying tickets on board",
    );
    program.ask(
        "Write it, and check your facts.\n1. Getting to the island\n2. Buying tickets on board",
        DRAFTS[1],
    );
    program.ask(
        &format!("File it.\n{}", DRAFTS[1]),
        r#"{"pages": 2, "tags": ["ferries"]}"#,
    );
    program.ask(
        &format!("Put it in French.\n{}", DRAFTS[1]),
        "Les bateaux partent à neuf heures.",
    );
    let run = program.run();
    assert_eq!(
        (steps(&run), scores(&run), run.calls().count()),
        (vec!["calls".into()], vec![], 4)
    );
    assert!(run.reading.unwrap().starts_with("No loop in 4 calls"));
}

#[test]
fn a_call_under_way_has_its_round_and_its_likely_role() {
    let whole = plain_loop();
    for (at, call) in whole.0.iter().enumerate() {
        let mut program = Program(whole.0[..at].to_vec());
        program.chat(
            "",
            &[&call.exchange().prompt.iter().next_back().unwrap().text],
            None,
        );
        let run = program.runs(&[], false).remove(0);
        let role = ["write", "judge"][at % 2];
        assert_eq!(
            (run.rounds.len(), run.calls().last().unwrap().role),
            (at / 2 + 1, Some(role))
        );
        assert!(!run.rounds[at / 2].is_finished);
    }
}

#[test]
fn a_mapping_corrects_the_score_and_finds_a_judge_that_was_missed() {
    let form = r#"{"score": MARK, "charm": 1, "issues": ["GAP"]}"#;
    let program = judged("Review it.", &verdicts(form, ["4", "6", "9"]));
    assert_eq!(
        scores(&program.runs(&["score=reply.charm/5"], true)[0]),
        [1.0; 3]
    );

    let program = judged("Look.", &vec![r#"{"charm": 3}"#.to_owned(); 3]);
    assert!(scores(&program.run()).is_empty());
    let runs = program.runs(&["score=reply.charm"], true);
    assert_eq!(runs.iter().flat_map(scores).collect_vec(), [3.0; 3]);
}

const PIECES: &str = "{|}|[|]|\"score\"|'gaps'|:|,|7|/10|<a>|</a>|<score>|</score>|```|json|\n|- |1. |\
                      **|#|Review |PASS|评分：|分|。|\\u4e2d|the ferry leaves the north pier |；";

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn fuzz_every_call_is_in_one_round(replies in prop::collection::vec(jumble(PIECES), 1..6)) {
        let mut program = Program::default();
        for (before, reply) in [TASK].into_iter().chain(replies.iter().map(|text| &**text)).tuple_windows() {
            program.ask(&format!("Review {before}"), reply);
        }
        let runs = program.runs(&[], true);
        prop_assert_eq!(runs.iter().flat_map(Run::calls).count(), replies.len());
    }
}

#[test]
fn a_pass_or_a_mark_is_read_by_its_sense() {
    let (fail, pass) = (0.0, 1.0);
    for (rubric, form, marks, expected) in [
        (
            "Review it.",
            r#"{"meets_requirements": MARK, "issues": ["GAP"]}"#,
            ["false", "false", "true"],
            [fail, fail, pass],
        ),
        (
            "Review it.",
            "GAP\nMARK",
            [
                "This does not PASS.",
                "I cannot mark it APPROVED yet.",
                "PASS",
            ],
            [fail, fail, pass],
        ),
        (
            "Review it. Does it need more changes?",
            "MARK. GAP",
            ["Yes", "Yes", "No"],
            [fail, fail, pass],
        ),
        (
            "Review it.",
            "I would rate this MARK/10. GAP With that fixed I would give it 10/10.",
            ["4", "6", "9"],
            [4.0, 6.0, 9.0],
        ),
    ] {
        assert_eq!(
            scores(&judged(rubric, &verdicts(form, marks)).run()),
            expected,
            "{form}"
        );
    }
    let errors = verdicts(r#"{"errors": MARK, "issues": ["GAP"]}"#, ["5", "3", "0"]);
    assert_eq!(judged("Review it.", &errors).run().best_round, Some(3));
}

#[test]
fn a_name_is_known_by_its_words_and_not_by_their_parts() {
    let verdict = |ideas: u32| {
        let marks = json!({ "ideas": ideas, "counterarguments": 2, "style": 8, "clarity": 8 });
        json!({ "scores": marks, "unresolved_issues": [GAPS[0]] }).to_string()
    };
    let mut program = Program::default();
    program.refine(
        TASK,
        "Rate this text.",
        &DRAFTS,
        &[&verdict(2), &verdict(6)],
    );
    let run = program.run();
    assert_eq!(scores(&run), [5.0, 6.0]);
    assert_eq!(gaps(&run), [GAPS[0], GAPS[0]]);
}

#[test]
fn the_best_of_rival_drafts_is_the_lowest_where_lower_is_better() {
    let mut program = Program::default();
    DRAFTS.iter().for_each(|draft| program.ask(TASK, draft));
    for (draft, score) in DRAFTS.iter().zip([5, 2, 9]) {
        let prompt = format!("Score this text from 0 to 10; lower is better.\n\n{draft}");
        program.ask(&prompt, &json!({ "score": score }).to_string());
    }
    assert_eq!(reports(&program.run()), [DRAFTS[1]]);
}

#[test]
fn a_judge_may_count_errors() {
    let verdict =
        |count: u32| json!({ "错误数": count, "问题": ["没有写明票价是多少。"] }).to_string();
    let mut program = Program::default();
    program.refine(
        TASK,
        "数出文中的错误，越少越好。",
        &DRAFTS,
        &[&verdict(4), &verdict(1), &verdict(2)],
    );
    let run = program.run();
    assert_eq!(
        (scores(&run), run.best_round),
        (vec![4.0, 1.0, 2.0], Some(2))
    );
}
