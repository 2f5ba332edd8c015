//! An agent's turns: its tool calls in any notation, and the reasoning that goes back with them.

use serde_json::{Value, json};

use super::{chats, sandbox, scripted, verify};
use crate::mock::{Model, deltas, refuse, say};
use crate::sandbox::Sandbox;

fn agent(model: &Model) -> Sandbox {
    let settings = r#"kind = 'agent'
        goal = 'Note the word kelp'
        tools.note = { command = ['sh', '-c', 'echo "$0" >> notes', '{word}'], parameters.word = '' }"#;
    let sandbox = sandbox(model, settings);
    sandbox.write("notes", "");
    sandbox
}

fn note() -> Value {
    let function = json!({ "name": "note", "arguments": r#"{"word":"kelp"}"# });
    json!({ "tool_calls": [{ "index": 0, "id": "c", "function": function }] })
}

#[tokio::test]
async fn a_call_that_arrives_as_text_is_run_or_asked_for_again_and_is_never_the_answer() {
    for (text, notes) in [
        (
            r#"<|python_tag|>{"name": "note", "parameters": {"word": "kelp"}}"#,
            "kelp\n",
        ),
        (
            r#"[TOOL_CALLS][{"name": "note", "arguments": {"word": "kelp"}}]"#,
            "kelp\n",
        ),
        (
            "```json\n{\"name\": \"note\", \"arguments\": {\"word\": \"kelp\"}}\n```",
            "kelp\n",
        ),
        (r#"<function=note>{"word": "kelp"}</function>"#, "kelp\n"),
        (
            r#"I will call {"name": "note", "arguments": {"word": "kelp"}} now."#,
            "",
        ),
        ("<｜tool▁calls▁begin｜>note", ""),
        ("Thought: note it.\nAction: note\nAction Input: kelp", ""),
        (r#"[note(word="kelp")]"#, ""),
        (&"I will note it. ".repeat(80), ""),
    ] {
        let model = scripted(vec![say(text), say("Done.")]).await;
        let sandbox = agent(&model);
        let run = sandbox.with(&["run"], &[]).exits(0).run();
        assert_eq!(
            (&run["rounds"][0]["report"], &*sandbox.read("notes")),
            (&json!("Done."), notes),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_call_whose_deltas_each_bring_a_new_id_runs_once() {
    let piece = |id: &str, arguments: &str| json!({ "tool_calls": [{ "index": 0, "id": id, "function": { "name": "note", "arguments": arguments } }] });
    let pieces = [
        piece("a", "{}"),
        piece("b", r#"{"word":"#),
        piece("c", r#""kelp"}"#),
    ];
    let model = scripted(vec![deltas(&pieces, "tool_calls"), say("Done.")]).await;
    let sandbox = agent(&model);
    sandbox.with(&["run"], &[]).exits(0);
    assert_eq!(sandbox.read("notes"), "kelp\n");
}

#[tokio::test]
async fn reasoning_goes_back_as_it_came() {
    let detail = |kind: &str, rest: Value| {
        let mut detail = json!({ "type": format!("reasoning.{kind}"), "index": 0 });
        json_patch::merge(&mut detail, &rest);
        detail
    };
    let details = |all: &[Value]| json!({ "reasoning_details": all });
    let sealed = detail("encrypted", json!({ "data": "c2VhbA==" }));
    let thinking = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "Hm." }] });
    for (given, expected) in [
        (
            vec![json!({ "reasoning": "H" }), json!({ "reasoning": "m." })],
            json!({ "reasoning": "Hm." }),
        ),
        (
            vec![
                details(&[detail("text", json!({ "text": "H" }))]),
                details(&[detail("text", json!({ "text": "m." }))]),
                details(&[
                    detail("text", json!({ "signature": "c2ln" })),
                    sealed.clone(),
                ]),
            ],
            details(&[
                detail("text", json!({ "text": "Hm.", "signature": "c2ln" })),
                sealed.clone(),
            ]),
        ),
        (
            vec![json!({ "content": [thinking] })],
            json!({ "content": [thinking, { "type": "text", "text": "" }] }),
        ),
    ] {
        let model = scripted(vec![
            deltas(&[given, vec![note()]].concat(), "tool_calls"),
            say("Done."),
        ])
        .await;
        let sandbox = agent(&model);
        sandbox.with(&["run"], &[]).exits(0);
        let mut turn = chats(&model).await[1].body["messages"][1].take();
        let fields = turn.as_object_mut().unwrap();
        fields
            .retain(|name, value| !["role", "tool_calls"].contains(&name.as_str()) && value != "");
        assert_eq!(turn, expected);
        verify(&sandbox);
    }
}

#[tokio::test]
async fn a_server_that_refuses_reasoning_gets_none_and_one_that_misses_it_gets_some() {
    for (given, refusal, field, is_sent) in [
        (
            json!({ "reasoning_content": "Hm." }),
            "extra_forbidden: messages.1.reasoning_content",
            "reasoning_content",
            false,
        ),
        (
            json!({ "reasoning": "Hm." }),
            "Extra inputs are not permitted: 'messages[1].reasoning'",
            "reasoning",
            false,
        ),
        (
            json!({}),
            "reasoning_content is missing in assistant tool call message",
            "reasoning_content",
            true,
        ),
    ] {
        let model = scripted(vec![
            deltas(&[given, note()], "tool_calls"),
            refuse(422, refusal),
            say("Done."),
        ])
        .await;
        agent(&model).with(&["run"], &[]).exits(0);
        let asked = chats(&model).await;
        let has_field = |at: usize| asked[at].body["messages"][1].get(field).is_some();
        assert_eq!(
            (has_field(1), has_field(2)),
            (!is_sent, is_sent),
            "{refusal}"
        );
    }
}
