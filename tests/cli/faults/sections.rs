//! What a writer puts around a section, and how it spells its citations and figures.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::ONE_ROUND;
use crate::mock::{Model, deltas, say};
use crate::sandbox::each;

const FACT: &str = "The barrage cost $94 million [1].";

/// The first round of a run in which the section "Costs" is always answered with `reply`.
async fn round(goal: &str, source: &str, reply: Option<ResponseTemplate>) -> Value {
    let model = Model::start(move |asked| {
        (asked.step == "write" && asked.prompt.contains("section \"Costs\""))
            .then(|| reply.clone())?
    })
    .await;
    let sandbox = model.sandbox();
    let page = format!("# Tidal barrage\n\nThe barrage cost $94 million. {source}");
    sandbox.write("sources/barrage.md", &page);
    sandbox.with(&["run", goal], &ONE_ROUND).run()["rounds"][0].take()
}

fn costs(round: &Value) -> &str {
    let report = round["report"].as_str().unwrap();
    let section = report.split_once("## Costs\n").map_or("", |(_, rest)| rest);
    section.split("\n## ").next().unwrap().trim()
}

fn broken_in_costs(round: &Value) -> Vec<Value> {
    let mut violations = round["violations"].clone();
    let listed = violations.as_array_mut().unwrap();
    listed.retain(|violation| violation["section"] == "Costs");
    each(&violations, "rule")
}

#[tokio::test]
async fn only_the_section_itself_reaches_the_report() {
    let wrapped = [
        format!("[THINK]Keep it short.[/THINK]{FACT}"),
        format!("<|begin_of_thought|>Hm.<|end_of_thought|>{FACT}<|im_end|>"),
        format!(
            "<|start|>assistant<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>{FACT}"
        ),
        format!("Certainly! I've revised the text.\n\n---\n\n{FACT}\n\n---\n\nI hope this helps!"),
        format!("好的，以下是该节的内容：\n\n{FACT}\n\n如需调整，请随时告诉我。"),
        format!("Of course.\n~~~text\n{FACT}\n~~~\nWould you like more detail?"),
        format!("{FACT} {FACT}\n\n{FACT}"),
    ];
    let thought = json!({ "type": "reasoning", "text": "Hm." });
    let growing = [4, 11, 20, FACT.len()].map(|end| json!({ "content": FACT[..end] }));
    let streams = [
        deltas(
            &[json!({ "content": [thought, { "type": "text", "text": FACT }] })],
            "stop",
        ),
        deltas(&growing, "stop"),
    ];
    for reply in wrapped.iter().map(|text| say(text)).chain(streams) {
        assert_eq!(costs(&round("Tidal power", "", reply).await), FACT);
    }
}

#[tokio::test]
async fn a_writer_that_loops_writes_nothing() {
    let reply = format!("{FACT} It is {}", "very very dear and ".repeat(60));
    let round = round("Tidal power", "", say(&reply)).await;
    assert_eq!(
        (costs(&round), broken_in_costs(&round)),
        ("", vec![json!("sections")])
    );
}

#[tokio::test]
async fn a_character_that_is_split_between_chunks_is_whole_again() {
    let chunk = |text: &str, reason: &str| {
        format!(
            r#"data: {{"choices":[{{"delta":{{"content":"{text}"}},"finish_reason":{reason}}}]}}"#
        )
    };
    let body = [
        chunk(r"\ud840", "null"),
        chunk(&format!(r"\udc00 {FACT}"), "\"stop\""),
    ]
    .join("\n\n");
    let reply = ResponseTemplate::new(200).set_body_raw(body + "\n\n", "text/event-stream");
    assert_eq!(
        costs(&round("Tidal power", "", Some(reply)).await),
        format!("𠀀 {FACT}")
    );
}

#[tokio::test]
async fn a_citation_counts_in_any_spelling() {
    for mark in [
        "[Source N]",
        "[ID:N]",
        r"\[N\]",
        "[N, p. 4]",
        "<sup>N</sup>",
        "【N†L3-L9】",
        "[[N]]",
        "[citation:N]",
    ] {
        for (doc, broken) in [("1", &[][..]), ("8", &["facts", "citations", "figures"])] {
            let text = FACT.replace("[1]", &mark.replace('N', doc));
            assert_eq!(
                broken_in_costs(&round("Tidal power", "", say(&text)).await),
                broken,
                "{text}"
            );
        }
    }
    let wide = round("Tidal power", "", say(&FACT.replace('1', "１"))).await;
    assert_eq!(costs(&wide), FACT);
}

#[tokio::test]
async fn a_figure_is_held_to_its_value_and_code_is_no_claim() {
    for (source, claim, is_borne_out) in [
        (
            "Es kostet 1,2 Millionen.",
            "It costs 1.2 million [1].",
            true,
        ),
        (
            "Es kostet 1,2 Millionen.",
            "Es kostet 1,2 Milliarden [1].",
            false,
        ),
        ("비용은 120만 원이다.", "It costs 120억 won [1].", false),
        ("共有1万2000台。", "There are 12,000 gates [1].", true),
        (
            "Es sind 1.450 Tore und 2,5 km.",
            "There are 1.45 gates [1].",
            false,
        ),
        ("It makes 254 MW.", "It makes 254 GW [1].", false),
        ("", "（3）Read level_of[12] and grid[0][31] first.", true),
        (
            "",
            "~~~\ngates = [8, 16]  # see http://localhost:9\n~~~",
            true,
        ),
    ] {
        let round = round("Tidal power", source, say(&format!("{FACT}\n\n{claim}"))).await;
        let broken = if is_borne_out { &[][..] } else { &["figures"] };
        assert_eq!(broken_in_costs(&round), broken, "{claim}");
    }
}

#[tokio::test]
async fn a_section_must_be_in_the_script_of_its_goal() {
    for (goal, text, is_right) in [
        ("Παλιρροϊκή ενέργεια", FACT, false),
        (
            "Παλιρροϊκή ενέργεια",
            "Το φράγμα κόστισε πολλά χρήματα [1].",
            true,
        ),
        ("潮力発電", "堤防の建設には多くの費用がかかった [1]。", true),
        ("潮力発電", "这座大坝的造价非常高昂 [1]。", false),
        ("Tidal power", "Плотина обошлась очень дорого [1].", false),
    ] {
        let broken = broken_in_costs(&round(goal, "", say(text)).await);
        assert_eq!(
            !broken.contains(&json!("language")),
            is_right,
            "{goal}: {text}"
        );
    }
}

#[tokio::test]
async fn the_saved_report_has_no_live_markup_and_the_json_is_exact() {
    let text = format!("{FACT} <iframe src=x> ![chart](//x/p.png) [go](javascript:void) `<b>`");
    let model = Model::replying("write", vec![say(&text); 2]).await;
    let sandbox = model.sandbox();
    let run = sandbox.with(&["run"], &ONE_ROUND).run();
    assert_eq!(costs(&run["rounds"][0]), text);
    let saved = sandbox.read(format!("{}/report.md", sandbox.only_run()));
    assert!(
        saved.contains("&lt;iframe src=x> !&#91;chart](//x/p.png) &#91;go](javascript:void) `<b>`"),
        "{saved}"
    );
}
