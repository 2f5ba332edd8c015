//! Other programs behind the proxy. They are shell scripts, and this test binary is their client.

use std::io::{Read, Write};

use serde_json::{Value, json};
use wiremock::matchers::{header, path};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::mock::{refuse, stream};
use crate::sandbox::{Output, Sandbox, each, repository};

const KEY: &str = "a-made-up-key";
/// `ask PROMPT` prints the status and the body of the reply.
const ASK: &str =
    r#"ask() { ASK="$1" "$CLIENT" --ignored --exact record::client --nocapture 2>&1 >/dev/null; }"#;
pub const LOOP: &str = r#"
for round in 1 2; do
  ask "write $round $TODAY" > reply.txt
  ask "$(cat judge.txt)" > /dev/null
  echo "{\"round\": $round, \"score\": 7$round, \"report\": \"draft\"}" > "out/round$round.json"
  echo "saved $round with $OPENAI_API_KEY"
done"#;

#[test]
#[ignore = "no test, but the client that `ask` runs"]
fn client() {
    let prompt = std::env::var("ASK").unwrap();
    let base = url::Url::parse(&std::env::var("OPENAI_BASE_URL").unwrap()).unwrap();
    assert_eq!(base.host_str(), Some("127.0.0.1"));
    let body = json!({
        "model": "m",
        "max_tokens": 10,
        "messages": [{ "role": "user", "content": prompt }],
    })
    .to_string();
    let mut server = std::net::TcpStream::connect(("127.0.0.1", base.port().unwrap())).unwrap();
    let (path, length) = (base.path(), body.len());
    let given = |name, default: &str| {
        std::env::var(name)
            .ok()
            .filter(|value| !value.is_empty())
            .unwrap_or(default.to_owned())
    };
    let (key, endpoint) = (
        given("ASK_KEY", KEY),
        given("ASK_PATH", "/chat/completions"),
    );
    let page = given("ASK_PAGE", "");
    let head = format!(
        "x-loopscope-url: {page}\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}"
    );
    write!(
        server,
        "POST {path}{endpoint} HTTP/1.0\r\n{head}\r\n\r\n{body}"
    )
    .unwrap();
    let mut reply = String::new();
    server.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    eprint!("{} {body}", &head[9..12]);
}

pub fn completion(content: &str) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(json!({
        "choices": [{ "message": { "role": "assistant", "content": content }, "finish_reason": "stop" }],
        "usage": { "prompt_tokens": 100, "completion_tokens": 10 },
    }))
}

pub struct Program {
    pub sandbox: Sandbox,
    server: MockServer,
}

impl Program {
    /// Its judge gives another verdict each time.
    pub async fn new(script: &str) -> Self {
        let (server, verdicts) = (
            MockServer::builder().start().await,
            std::sync::atomic::AtomicU32::new(0),
        );
        let answer = move |request: &Request| match String::from_utf8_lossy(&request.body) {
            body if body.contains("Judge") => {
                let nth = verdicts.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
                completion(&json!({ "parts": { "facts": 41 + nth, "style": 30 } }).to_string())
            }
            body if body.contains("fail") => refuse(401, &format!("bad key {KEY}")).unwrap(),
            _ => stream("潮汐 draft", Some("stop")),
        };
        let asked = Mock::given(path("/v1/chat/completions"))
            .and(header("authorization", format!("Bearer {KEY}")));
        asked.respond_with(answer).mount(&server).await;
        let mut sandbox = Sandbox::new();
        sandbox.env.extend([
            ("OPENAI_BASE_URL", format!("{}/v1", server.uri())),
            ("OPENAI_API_KEY", KEY.into()),
            (
                "CLIENT",
                std::env::current_exe().unwrap().display().to_string(),
            ),
            ("PATH", std::env::var("PATH").unwrap()),
        ]);
        sandbox.write("loop.sh", &format!("{ASK}\nmkdir -p out\n{script}"));
        sandbox.write("judge.txt", "Judge it.\nBe strict.");
        Self { sandbox, server }
    }

    /// With `loop.sh` and `step.sh` of the fixtures.
    pub async fn of_fixtures() -> Self {
        let script = |name| {
            std::fs::read_to_string(repository(&format!("tests/fixtures/programs/{name}"))).unwrap()
        };
        let program = Self::new(&script("loop.sh")).await;
        let verdict = json!({ "score": 75, "dimensions": { "facts": "35/50", "style": "40/50" } });
        let judged = Mock::given(wiremock::matchers::body_string_contains("Judge"));
        let judged = judged.respond_with(completion(&verdict.to_string()));
        judged.with_priority(1).mount(&program.server).await;
        program
            .sandbox
            .write("step.sh", &format!("{ASK}\n{}", script("step.sh")));
        program
    }

    pub async fn last_request(&self) -> Request {
        self.server
            .received_requests()
            .await
            .unwrap()
            .pop()
            .unwrap()
    }

    pub fn record(&self, flags: &[&str]) -> Output {
        self.sandbox
            .loopscope(&[&["record", "--json"], flags, &["--", "sh", "loop.sh"]].concat())
    }

    pub async fn asked(&self) -> usize {
        self.server.received_requests().await.unwrap().len()
    }
}

#[tokio::test]
async fn calls_are_passed_through_and_filed_under_their_rounds_without_the_key() {
    let program = Program::new(LOOP).await;
    program
        .sandbox
        .write("out/round9.json", r#"{"round": 9, "score": 1}"#);
    let run = program
        .record(&["--map", "dimensions=reply.parts"])
        .exits(0)
        .says("saved 2")
        .run();
    assert!(
        program
            .sandbox
            .read("reply.txt")
            .starts_with("200 data: {\"choices\"")
    );
    assert_eq!(
        (
            each(&run["rounds"], "score"),
            each(&run["rounds"], "tokens")
        ),
        (vec![json!(71.0), json!(72.0)], vec![json!(220); 2])
    );
    assert_eq!(
        (&run["status"], &run["warnings"]),
        (&json!("finished"), &json!([]))
    );

    // The recording stands alone.
    std::fs::remove_dir_all(program.sandbox.path("out")).unwrap();
    let shown = program.sandbox.with(&["show"], &[]).run();
    assert_eq!(
        each(&shown["rounds"][1]["dimensions"], "score"),
        [42.0, 30.0]
    );
    assert!(
        !Value::from(program.sandbox.journal())
            .to_string()
            .contains(KEY)
    );
    program
        .sandbox
        .loopscope(&["resume", &program.sandbox.only_run()])
        .exits(2)
        .says("record --replay");
}

#[tokio::test]
async fn a_replay_answers_equal_requests_in_their_order_and_stops_at_a_changed_one() {
    let mut program = Program::new(LOOP).await;
    program.sandbox.env.push(("TODAY", "2026-01-01".into()));
    let recorded = program
        .record(&["--map", "dimensions=reply.parts"])
        .exits(0)
        .run();
    let (run, reply) = (
        program.sandbox.only_run(),
        program.sandbox.read("reply.txt"),
    );
    let replayed = program
        .record(&["--replay", &run, "--map", "dimensions=reply.parts"])
        .exits(0)
        .says("are as recorded")
        .run();
    assert_eq!(
        each(&replayed["rounds"], "dimensions"),
        each(&recorded["rounds"], "dimensions")
    );
    assert_eq!(
        (
            each(&replayed["rounds"], "tokens"),
            program.sandbox.read("reply.txt")
        ),
        (vec![json!(0); 2], reply)
    );

    program.sandbox.env.push(("TODAY", "2026-02-02".into()));
    program
        .record(&["--replay", &run])
        .exits(1)
        .says("--ignore");
    let ignoring = ["--replay", &run, "--ignore", r"\d{4}-\d\d-\d\d"];
    program
        .record(&ignoring)
        .exits(0)
        .says("took “2026-02-02” for the recorded “2026-01-01”");

    program.sandbox.write("judge.txt", "Judge it.\nBe kind.");
    let diverged = program.record(&ignoring).exits(1).json()["diverged"].take();
    assert_eq!(
        (
            &diverged["round"],
            &diverged["recorded"]["messages"][0]["content"]
        ),
        (&json!(1), &json!("Judge it.\nBe strict."))
    );
    assert_eq!(
        (program.asked().await, program.sandbox.only_run()),
        (4, run.clone())
    );

    let fork = program
        .record(&[&ignoring[..], &["--live"]].concat())
        .exits(0)
        .run();
    assert_eq!(
        (&fork["parent"]["id"], program.asked().await),
        (&recorded["id"], 6)
    );
    assert_eq!(
        (
            each(&fork["rounds"], "tokens"),
            each(&fork["rounds"], "tokens_inherited")
        ),
        (vec![json!(110); 2], vec![json!(110); 2])
    );
}

#[tokio::test]
async fn an_error_is_passed_through_and_replayed_and_is_asked_again_only_live() {
    let program = Program::new("ask fail > reply.txt; exit 7").await;
    let warnings = program.record(&[]).exits(1).says("exited with 7").run()["warnings"].to_string();
    assert!(
        warnings.contains("HTTP 401: bad key ‹hidden›") && warnings.contains("--watch"),
        "{warnings}"
    );
    assert_eq!(
        program.sandbox.read("reply.txt"),
        format!("401 bad key {KEY}")
    );
    let run = program.sandbox.only_run();
    program.record(&["--replay", &run]).exits(1);
    assert_eq!(
        (program.sandbox.read("reply.txt"), program.asked().await),
        ("401 bad key ‹hidden›".into(), 1)
    );
    program.record(&["--replay", &run, "--live"]);
    assert_eq!(program.asked().await, 2);
}

#[tokio::test]
async fn a_budget_stops_the_program_and_a_live_replay_goes_on_from_there() {
    let program = Program::new(LOOP).await;
    let stopped = program
        .record(&["--set", "budget.tokens=230"])
        .exits(3)
        .says("--live --set budget.tokens=N -- sh loop.sh");
    assert_eq!(
        (&stopped.run()["reason"], program.asked().await),
        (&json!("budget"), 2)
    );
    program
        .record(&["--replay", &program.sandbox.only_run(), "--live"])
        .exits(0);
    assert_eq!(program.asked().await, 4);
    program
        .record(&["--set", "budget.cost=1"])
        .exits(2)
        .says("needs a price");
}

#[tokio::test]
async fn a_round_that_arrives_with_no_call_is_warned_of() {
    let program = Program::new(r#"echo '{"round": 1, "score": 5}' >> log.jsonl"#).await;
    for _ in 0..2 {
        let run = program
            .record(&[])
            .exits(0)
            .says("round 1 arrived with no call seen")
            .run();
        assert_eq!(each(&run["rounds"], "tokens"), [Value::Null]);
    }
    program
        .sandbox
        .loopscope(&["record", "--", "no-such-program"])
        .exits(2)
        .says("cannot start `no-such-program`");
}

#[tokio::test]
async fn a_step_command_pays_once_and_its_failure_loses_nothing() {
    let script = r#"cat > question.json; ask "$(cat judge.txt)" > /dev/null; [ -e broken ] && echo "line 9: oops" >&2 && exit 1
        echo '{"node": "judge", "update": {"score": 80}, "next": ["judge"]}'"#;
    let program = Program::new(script).await;
    let sandbox = &program.sandbox;
    sandbox.write(
        "out/round3.json",
        r#"{"round": 3, "score": 70, "report": "draft"}"#,
    );
    let step = |flags: &[&str]| {
        sandbox.loopscope(
            &[
                &[
                    "replay",
                    "out/round3.json",
                    "--json",
                    "--step-command",
                    "sh loop.sh",
                ],
                flags,
            ]
            .concat(),
        )
    };
    step(&[]).exits(1).says("nothing was sent");
    assert_eq!(
        (program.asked().await, sandbox.path("snapshots").exists()),
        (0, false)
    );

    sandbox.write("broken", "");
    step(&["--live"]).exits(1).says("line 9: oops");
    std::fs::remove_file(sandbox.path("broken")).unwrap();
    let again = step(&[]).exits(0).json()["steps"].take();
    assert_eq!(
        (
            &again[0]["round"],
            &again[0]["source"],
            program.asked().await
        ),
        (&json!(4), &json!("recorded"), 1)
    );
    assert_eq!(
        again[0]["changes"],
        json!([{ "op": "replace", "path": "/score", "value": 80 }])
    );

    let fork = step(&["--edit", "report=better", "--node", "judge", "--fork"])
        .exits(0)
        .json()["fork"]
        .take();
    let question: Value = serde_json::from_str(&sandbox.read("question.json")).unwrap();
    assert_eq!(
        (&question["node"], &question["state"]["report"]),
        (&json!("judge"), &json!("better"))
    );
    let fork = sandbox.with(&["show", fork.as_str().unwrap()], &[]).run();
    assert_eq!(
        (each(&fork["rounds"], "score"), &fork["parent"]["changes"]),
        (vec![json!(70.0), json!(80.0)], &json!(["report = better"]))
    );
    assert!(sandbox.read("out/round3.json").contains("draft"));
    sandbox
        .loopscope(&["replay", "out/round3.json", "--step-command", "echo hello"])
        .exits(2)
        .says("not one JSON object");
}

#[tokio::test]
async fn each_asking_of_a_stepped_loop_gets_a_reply_of_its_own_and_its_code_the_real_state() {
    let script = r#"cat > question.json; ask "Judge" > /dev/null
        echo '{"node": "judge", "update": {"score": 80}, "next": ["judge"]}'"#;
    let program = Program::new(script).await;
    program
        .sandbox
        .write("round1.json", r#"{"score": 70, "api_key": "mine-1234"}"#);
    let step = |flags: &[&str]| {
        let all = [
            "replay",
            "round1.json",
            "--json",
            "--steps",
            "3",
            "--step-command",
            "sh loop.sh",
        ];
        each(
            &program
                .sandbox
                .loopscope(&[&all, flags].concat())
                .exits(0)
                .json()["steps"],
            "source",
        )
    };
    assert_eq!(step(&["--live"]), ["live"; 3]);
    assert_eq!(
        (step(&[]), program.asked().await),
        (vec![json!("recorded"); 3], 3)
    );
    assert!(program.sandbox.read("question.json").contains("mine-1234"));
    assert!(
        !Value::from(program.sandbox.journal())
            .to_string()
            .contains("mine-1234")
    );
}

#[tokio::test]
async fn a_change_in_what_looks_like_a_secret_is_still_a_change() {
    let program = Program::new(r#"ask "Is password=$(cat word) strong?""#).await;
    program.sandbox.write("word", "chocolate");
    program.record(&[]).exits(0);
    assert!(
        !Value::from(program.sandbox.journal())
            .to_string()
            .contains("chocolate")
    );
    program.sandbox.write("word", "vanilla");
    let stopped = program
        .record(&["--replay", &program.sandbox.only_run()])
        .exits(1);
    assert!(!stopped.stderr.contains("warning"), "{}", stopped.stderr);
}

#[tokio::test]
async fn a_replay_diverges_if_a_state_differs_or_a_recorded_call_is_never_made() {
    let program = Program::of_fixtures().await;
    program.record(&[]).exits(0);
    let (run, script) = (program.sandbox.only_run(), program.sandbox.read("loop.sh"));
    for (old, new, said) in [
        ("7$round", "8$round", "round 1: the step's result differs"),
        (
            "in 1 2",
            "in 1",
            "round 2: the program did not make the recorded call",
        ),
    ] {
        program.sandbox.write("loop.sh", &script.replace(old, new));
        let diverged = program.record(&["--replay", &run]).exits(1).json()["diverged"].take();
        assert!(
            diverged["text"].as_str().unwrap().starts_with(said),
            "{diverged}"
        );
    }
    program
        .sandbox
        .write("loop.sh", &script.replace("7$round", "8$round"));
    program
        .record(&["--replay", &run, "--ignore", "score"])
        .exits(0);
    program
        .record(&["--set", "stop.threshold=80"])
        .exits(2)
        .says("cannot apply to your code");
    assert_eq!(program.asked().await, 4);
}

#[tokio::test]
async fn verify_names_the_recordings_that_it_cannot_check() {
    let program = Program::of_fixtures().await;
    program.record(&[]).exits(0);
    let run = program.sandbox.only_run();
    program
        .sandbox
        .copy("snapshots/examples/demo", "snapshots/demo");
    let found = program.sandbox.with(&["verify"], &[]).exits(0).json();
    assert_eq!(each(&found["runs"], "verified"), [true]);
    assert!(
        found["unchecked"][0]["why"]
            .as_str()
            .unwrap()
            .ends_with("-- sh loop.sh")
    );
    program
        .sandbox
        .loopscope(&["verify", &run])
        .exits(2)
        .says("record --replay");
}

#[tokio::test]
async fn a_function_that_repeats_a_recorded_call_is_answered_for_free() {
    let program = Program::of_fixtures().await;
    program.record(&[]).exits(0);
    let run = program.sandbox.only_run() + "@2";
    let again = format!("{ASK}; ask 'Write draft 2' >/dev/null; echo '{{\"update\": {{}}}}'");
    let steps = program
        .sandbox
        .with(&["replay", &run, "--step-command", &again], &[])
        .exits(0)
        .json()["steps"]
        .take();
    assert_eq!(each(&steps, "source"), ["recorded"]);
}

#[tokio::test]
async fn the_time_budget_breaks_off_a_call_that_is_out() {
    let program = Program::new("ask slow").await;
    let never = completion("late").set_delay(std::time::Duration::from_secs(3600));
    Mock::given(path("/v1/chat/completions"))
        .respond_with(never)
        .with_priority(1)
        .mount(&program.server)
        .await;
    let run = program
        .record(&["--set", "budget.seconds=1"])
        .exits(3)
        .run();
    assert_eq!(run["reason"], "budget");
}
