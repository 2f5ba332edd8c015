//! Streams that stall, break off, or never end.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::ONE_ROUND;
use crate::sandbox::each;
use crate::wire::{self, Wire};

type Ending = fn(&mut Wire) -> io::Result<()>;

#[test]
fn a_reply_with_no_proper_end_is_kept_counted_and_asked_for_again() {
    let endings: [(Ending, &str); 7] = [
        (|_| Ok(()), "ended before it was finished"),
        (
            |wire| wire.bytes(b"data: [DONE]\n\n"),
            "ended before it was finished",
        ),
        (
            |wire| wire.bytes(b"data: {\"choi"),
            "ended before it was finished",
        ),
        (
            |wire| {
                wire.event(
                    json!({ "choices": [{ "finish_reason": "insufficient_system_resource" }] }),
                )
            },
            "(insufficient_system_resource)",
        ),
        (
            |wire| wire.event(json!({ "error": { "message": "GPU fell over" } })),
            "GPU fell over",
        ),
        (Wire::stall, "stalled for 2"),
        (
            |wire| loop {
                wire.bytes(b": still here\n\ndata:\n\n")?;
                std::thread::sleep(std::time::Duration::from_millis(50));
            },
            "stalled for 2",
        ),
    ];
    for (ending, says) in endings {
        let is_first = AtomicBool::new(true);
        let sandbox = wire::sandbox(move |asked, wire| {
            match asked.step == "judge" && is_first.swap(false, Ordering::SeqCst) {
                true => wire.text("{\"dimensions\":").and_then(|()| ending(wire)),
                false => wire.answer(asked),
            }
        });
        sandbox
            .with(&["run"], &["models.worker.timeout=6"])
            .exits(0)
            .says(says);
        let call = &sandbox.calls("judge")[0];
        assert_eq!(
            each(&call["attempts"], "partial"),
            [json!("{\"dimensions\":"), json!(null)]
        );
        let prompt = call["request"]["messages"][0]["content"].as_str().unwrap();
        assert_eq!(call["usage"]["input"], prompt.len().div_ceil(4) * 2);
    }
}

#[test]
fn events_are_read_however_they_are_framed() {
    let sandbox = wire::sandbox(|asked, wire| {
        let reply = json!({ "choices": [{ "delta": { "content": asked.sound_reply() } }] });
        let filter_results = json!({ "choices": [], "prompt_filter_results": [] });
        let end = json!({ "choices": [{ "finish_reason": "stop" }] });
        let text =
            format!(": hello\r\n\r\ndata: {filter_results}\r\n\r\ndata:{reply}\n\ndata: {end}");
        text.bytes().try_for_each(|byte| wire.bytes(&[byte]))
    });
    let output = sandbox.with(&["run"], &[]).exits(0);
    assert!(!output.stderr.contains("trying again"));
}

#[test]
fn a_server_that_ignores_the_output_limit_is_cut_off_and_its_text_cannot_pass() {
    let sandbox = wire::sandbox(|asked, wire| match asked.step {
        "write" => loop {
            wire.text("The barrage stands [1]. ")?;
        },
        _ => wire.answer(asked),
    });
    let run = sandbox.with(&["run"], &ONE_ROUND).exits(1).run();
    assert!(each(&run["rounds"][0]["violations"], "rule").contains(&json!("cutoff")));
    assert!(sandbox.calls("write")[0]["usage"]["output"].as_u64() < Some(6 * 200));
}

#[test]
fn a_server_that_never_answers_suspends_the_run_after_three_attempts() {
    let sandbox = wire::sandbox(|_, wire| wire.stall());
    sandbox
        .with(&["run"], &["models.worker.timeout=0.2"])
        .exits(3)
        .says("raise models.worker.timeout")
        .says("loopscope resume");
    assert_eq!(
        each(&sandbox.calls("plan")[0]["attempts"], "error").len(),
        3
    );
}
