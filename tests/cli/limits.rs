//! Input past a limit is refused by name, within a cap on memory and on processor time.

use std::fs::File;

use serde_json::json;
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::sandbox::Sandbox;
use crate::wire;

/// In kilobytes and seconds. Past either, the process dies of a signal and has no exit code.
const CAPS: &str = "ulimit -d 800000; ulimit -t 30";

/// It takes no room on disk.
fn hollow(sandbox: &Sandbox, name: &str, opening: &str, megabytes: u64) {
    sandbox.write(name, opening);
    let file = File::options().write(true).open(sandbox.path(name));
    file.unwrap().set_len(megabytes << 20).unwrap();
}

#[test]
fn a_file_that_is_too_large_or_never_ends_is_refused() {
    let sandbox = Sandbox::new();
    hollow(&sandbox, "state.json", "{", 5000);
    hollow(
        &sandbox,
        "snapshot.json",
        r#"{"format":1,"id":"a","started":"#,
        5000,
    );
    hollow(&sandbox, "run/journal.jsonl", "{", 5000);
    hollow(&sandbox, "big.toml", "goal", 11);
    hollow(&sandbox, "sources/big.txt", "Tides", 5000);
    sandbox.write("sources/small.txt", "Tides rise.");
    for (args, exit, says) in [
        (&["show", "state.json"][..], 2, "larger than 1024 MB"),
        (&["show", "snapshot.json"], 2, "larger than 1024 MB"),
        (&["show", "run"], 2, "longer than 256 MB"),
        (&["run", "-c", "big.toml"], 2, "larger than 10 MB"),
        (&["run", "-c", "/dev/zero"], 2, "larger than 10 MB"),
        (&["demo", "--theme", "/dev/zero"], 2, "larger than 10 MB"),
        (&["show", "/dev/zero"], 2, "not a regular file"),
        (
            &["run", "Tides", "--sources", "sources"],
            1,
            "larger than 100 MB",
        ),
    ] {
        sandbox.after(CAPS, args).exits(exit).says(says);
    }
}

#[test]
fn what_is_nested_without_end_is_refused_or_left_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("deep.json", &"{\"a\":[".repeat(1_000_000));
    sandbox
        .after(CAPS, &["show", "deep.json"])
        .exits(2)
        .says("nested more than 127 levels");
    sandbox.write("deep.toml", &format!("goal = {}", "[".repeat(100_000)));
    sandbox
        .after(CAPS, &["run", "-c", "deep.toml"])
        .exits(2)
        .says("not valid TOML");

    let documents = format!("{}x{}", "page_content='".repeat(20_000), "'".repeat(20_000));
    let keys = format!("Doc(a={}'x'{})", "{".repeat(30), ": 1}".repeat(30));
    let report = format!("{}{}", "> - ".repeat(20_000), "[`*".repeat(20_000));
    sandbox.write(
        "printed.json",
        &json!({ "score": 5, "report": report, "a": documents, "b": keys }).to_string(),
    );
    sandbox.after(CAPS, &["show", "printed.json"]).exits(0);
}

#[test]
fn a_recording_cannot_grow_a_state_or_run_a_template_without_end() {
    let step = |changes| json!({ "event": "step", "round": 1, "step": "plan", "status": "done", "input_hash": "", "ms": 0, "tokens": 0, "note": "", "changes": changes });
    let copies = (0..64).map(|n| json!({ "op": "copy", "from": "", "path": format!("/{n}") }));
    let deeper = (1..900).map(|n| json!({ "op": "add", "path": "/a".repeat(n), "value": {} }));
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/demo", "demo");
    let journal = sandbox.read("demo/journal.jsonl");
    let first = journal.lines().next().unwrap();
    for (changes, says) in [
        (Vec::from_iter(copies), "only add, remove or replace"),
        (Vec::from_iter(deeper), "more than 120 levels"),
    ] {
        sandbox.write(
            "bad/journal.jsonl",
            &format!("{first}\n{}\n", step(changes)),
        );
        sandbox.after(CAPS, &["show", "bad"]).exits(2).says(says);
    }
    let endless =
        "prompts.plan={% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    sandbox
        .after(CAPS, &["demo", "--set", endless])
        .exits(2)
        .says("`prompts.plan` takes more than 1000000 operations");
}

#[test]
fn a_reply_that_never_ends_is_refused_and_not_asked_for_again() {
    let sandbox = wire::sandbox(|asked, wire| match asked.step {
        "judge" => loop {
            wire.bytes(&[b'x'; 1 << 16])?;
        },
        _ => wire.answer(asked),
    });
    sandbox
        .after(CAPS, &["run", "--set", "stop.max_rounds=1"])
        .exits(1)
        .says("larger than 20 MB");
    assert_eq!(
        sandbox.calls("judge")[0]["attempts"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_never_ends_is_broken_off_by_the_proxy() {
    let server = wire::serve_with(|_, wire| {
        loop {
            wire.bytes(&[b'x'; 1 << 16])?;
        }
    });
    let script = r#"ask "$(cat judge.txt)" > /dev/null; true"#;
    let program = crate::record::Program::new(script).await;
    program
        .record(&["--base-url", &format!("{server}/v1")])
        .exits(0)
        .says("larger than 100 MB");
    let journal = program
        .sandbox
        .read(format!("{}/journal.jsonl", program.sandbox.only_run()));
    assert!(journal.contains("larger than 100 MB") && journal.len() < 1 << 20);
}

#[tokio::test]
async fn a_page_that_is_too_large_or_too_deep_gives_way_to_its_snippet() {
    for (body, says) in [
        ("x".repeat(21 << 20), "larger than 20 MB"),
        ("<div>".repeat(1_000_000), "nested more than 500"),
    ] {
        let server = MockServer::builder().start().await;
        let hit =
            json!({ "url": format!("{}/page", server.uri()), "content": "Tides rise by 9 m." });
        let results = ResponseTemplate::new(200).set_body_json(json!({ "results": [hit] }));
        let page = ResponseTemplate::new(200).set_body_raw(body, "text/html");
        Mock::given(path("/search"))
            .respond_with(results)
            .mount(&server)
            .await;
        Mock::given(path("/page"))
            .respond_with(page)
            .mount(&server)
            .await;
        let args = [
            "run",
            "Tides",
            "--searxng",
            &server.uri(),
            "--set",
            "search.allow_private=true",
            "--set",
            "stop.max_rounds=1",
        ];
        Sandbox::new()
            .after(CAPS, &args)
            .exits(1)
            .says(says)
            .says("only the snippet");
    }
}

#[test]
fn a_template_that_doubles_a_value_is_stopped() {
    for doubled in ["text.a ~ text.a", "[text.a, text.a]"] {
        let template = "{% set text = namespace(a='ab') %}{% for _ in range(40) %}\
                        {% set text.a = DOUBLED %}{% endfor %}{{ text.a | string | length }}";
        let setting = format!("prompts.plan={}", template.replace("DOUBLED", doubled));
        let run = Sandbox::new().after(CAPS, &["demo", "--set", &setting]);
        run.exits(2).says("`prompts.plan`").says("takes more than");
    }
}

#[test]
fn a_pdf_that_unpacks_without_end_is_skipped_by_name() {
    use std::io::Write;
    let pack = |bytes: &[u8]| {
        let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(bytes).unwrap();
        packer.finish().unwrap()
    };
    let stream = pack(&pack(&vec![b' '; 4 << 20]));
    let head = format!(
        "<</Filter[/FlateDecode/FlateDecode]/Length {}>>\nstream\n",
        stream.len()
    );
    let page = format!(
        "<</Type/Page/Parent 2 0 R/Resources<<>>/MediaBox[0 0 9 9]/Contents[{}]>>",
        "4 0 R ".repeat(2000)
    );
    let objects = [
        b"<</Type/Catalog/Pages 2 0 R>>".to_vec(),
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>".to_vec(),
        page.into_bytes(),
        [head.as_bytes(), &stream, b"\nendstream"].concat(),
    ];
    let (mut pdf, mut table) = (
        b"%PDF-1.7\n".to_vec(),
        "xref\n0 5\n0000000000 65535 f \n".to_owned(),
    );
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", pdf.len());
        pdf.extend(
            [
                format!("{number} 0 obj\n").as_bytes(),
                &object,
                b"\nendobj\n",
            ]
            .concat(),
        );
    }
    let end = format!(
        "{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n",
        pdf.len()
    );
    let sandbox = Sandbox::new();
    sandbox.write("sources/small.txt", "Tides rise.");
    std::fs::write(
        sandbox.path("sources/big.pdf"),
        [pdf, end.into_bytes()].concat(),
    )
    .unwrap();
    let run = sandbox.after(
        "ulimit -d 4000000",
        &["run", "Tides", "--sources", "sources"],
    );
    run.exits(1)
        .says("big.pdf")
        .says("more than 768 MB of memory");
}
