use super::*;
use crate::loops::report::state::HeldDoc;
use crate::loops::retrieve::snippet;

const SOURCE: &str = "The barrage cost $12 billion. It makes 1,930 GWh a year, with 24 turbines \
                      that run firmware 3.12.";

fn doc(text: &str, conclusion: &str) -> HeldDoc {
    let mut doc = HeldDoc::new(snippet("https://a.example/p", "Barrage", text));
    doc.excerpt.passages[0].heading = "Results for 2023".into();
    doc.conclusion = conclusion.into();
    doc
}

fn state(body: &str) -> State {
    let barrage = doc(SOURCE, "It cost $15 billion.");
    State {
        report: Some(format!("# Goal\n\n## Costs\n\n{body}\n")),
        docs: [(1, barrage), (2, doc("Silt rose 7%.", ""))].into(),
        ..State::default()
    }
}

fn violations(mut state: State, flags: &[&str]) -> Vec<Violation> {
    let common = [
        "goal=Tidal power in 2030",
        r#"report.sections=["Costs"]"#,
        "report.facts_per_section=0",
    ];
    let settings = crate::testing::settings(&[&common, flags].concat());
    step(&mut state, &settings);
    state.evaluation.unwrap().violations
}

/// `expected` has a line of `rule: text` for each violation.
#[track_caller]
fn check(body: &str, flags: &[&str], expected: &str) {
    let line = |broken: &Violation| format!("{}: {}", broken.rule, broken.text);
    let found = violations(state(body), flags).iter().map(line).join("\n");
    assert_eq!(found, expected, "{body}");
}

#[test]
fn a_missing_section_breaks_only_that_rule() {
    let flags = ["report.facts_per_section=3"];
    check("", &flags, "sections: the section is missing");
}

#[test]
fn facts_are_distinct_cited_sentences() {
    let flags = ["report.facts_per_section=2"];
    let two_facts = "The barrage seemed costly [1]. Silt keeps building up. [2]";
    check(two_facts, &flags, "");
    for body in [
        "The barrage seemed costly [1][2]. Silt keeps building up.",
        "The barrage seemed costly [1].\n- The barrage seemed costly [2].",
        "The barrage seemed costly [1]. See [2].",
    ] {
        check(body, &flags, "facts: 1 of 2 cited data points");
    }
}

#[test]
fn every_citation_must_resolve() {
    let known = "Output doubled [1], see https://www.a.example/p?utm_source=z.";
    check(known, &[], "");
    let unknown = "Output doubled [7], see https://nowhere.example/x2. It fell [1, 8].";
    let expected = "citations: no such source: [7], [8], https://nowhere.example/x2";
    check(unknown, &[], expected);
}

#[test]
fn a_figure_may_be_written_in_another_honest_way() {
    for body in [
        "It cost $12,000,000,000 [1].",
        "It makes about 1,900 GWh [1].",
        "It was dear in 2023 [1].",
        "It has ２４ turbines, on firmware 3.12 [1].",
        "It has 24 turbines. They were costly [1].",
        "3. By 2030 it will be old [2].",
    ] {
        check(body, &[], "");
    }
    check("大坝耗资120亿美元[1]。", &["report.language=zh"], "");
}

#[test]
fn a_figure_must_be_in_the_source_that_it_cites() {
    for (body, text) in [
        ("It cost $15 billion [1].", "15 billion is not in [1]"),
        (
            "It has forty-seven gates, on PG17.3 [1].",
            "forty-seven is not in [1]; 17.3 is not in [1]",
        ),
        ("It cost $2030 [1].", "2030 is not in [1]"),
        ("It has 24 turbines [2]. It is old [1].", "24 is not in [2]"),
        (
            "It runs firmware 3.1 and has 25 turbines [1].",
            "3.1 is not in [1]; 25 is not in [1]",
        ),
        (
            "It is old [1].\n\nIt has 24 turbines.",
            "24 has no citation",
        ),
    ] {
        check(body, &[], &format!("figures: {text}"));
    }
}

#[test]
fn the_report_must_be_in_the_language_of_the_goal() {
    let not_chinese = "language: 本节没有用中文撰写";
    check(
        "The barrage is old [1].",
        &["goal=潮汐发电的成本"],
        not_chinese,
    );
    let not_english = "language: it is not in the language of the goal";
    check("大坝已经老旧[1]。", &[], not_english);
}

#[test]
fn cut_off_text_blocks_a_pass() {
    let mut state = state("The barrage cost abo");
    state.revisions.entry("Costs".into()).or_default().cut_off = true;
    let found = violations(state, &[]);
    assert_eq!((&*found[0].rule, found[0].blocking), ("cutoff", true));
}

#[test]
fn a_rule_can_be_softened_or_switched_off() {
    let body = "It has 25 turbines [1].";
    let found = violations(state(body), &["rules.figures={penalty=3,blocking=false}"]);
    assert_eq!((found[0].penalty, found[0].blocking), (3.0, false));
    check(body, &["rules.figures.enabled=false"], "");
}
