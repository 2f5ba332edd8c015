//! Who can read our files, and which server gets a program's key.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use wiremock::matchers::any;
use wiremock::{Mock, MockServer};

use crate::record::{Program, completion};
use crate::sandbox::Sandbox;

#[test]
fn all_that_a_run_leaves_is_its_owner_s_alone_and_saved_settings_keep_their_mode() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "notes/a.md",
        "# Tides\n\nThe tides market grew by 12% in the year 2024.",
    );
    sandbox.write("loop.toml", "goal = 'Tides'\nsearch.folder = 'notes'\n");
    fs::set_permissions(sandbox.path("loop.toml"), Permissions::from_mode(0o640)).unwrap();
    sandbox.after("umask 0", &["run"]).exits(1);
    let run = sandbox.only_run();
    sandbox
        .after("umask 0", &["tune", &run, "--label", "50"])
        .exits(0);
    sandbox
        .after(
            "umask 0",
            &["tune", &run, "--set", "stop.threshold=70", "--save"],
        )
        .exits(0);
    let mode = |path: &str| sandbox.path(path).metadata().unwrap().permissions().mode() & 0o777;
    for (path, expected) in [
        (run.as_str(), 0o700),
        (&format!("{run}/journal.jsonl"), 0o600),
        (&format!("{run}/report.md"), 0o600),
        ("snapshots/judge-notes.jsonl", 0o600),
        ("loop.toml", 0o640),
    ] {
        assert_eq!(mode(path), expected, "{path}");
    }
    #[cfg(target_os = "linux")]
    assert_eq!(mode("home/.cache/loopscope"), 0o700);
}

#[tokio::test]
async fn a_key_goes_to_the_server_that_the_program_would_have_used_and_to_no_other() {
    let key = "made-up-key-of-some-vendor";
    let azure = "/deployments/m/chat/completions?api-version=1";
    // The variable that the program reads, its path, what the user has set, and who gets the key.
    for (read, path, set, reached) in [
        (
            "OPENAI_BASE_URL",
            azure,
            &["AZURE_OPENAI_ENDPOINT", "OPENAI_API_BASE"][..],
            Some(0),
        ),
        (
            "OPENAI_BASE_URL",
            "",
            &["OPENAI_BASE_URL", "loop.toml"],
            Some(0),
        ),
        (
            "OPENAI_API_BASE",
            "",
            &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
            Some(1),
        ),
        ("OPENAI_BASE_URL", "", &["loop.toml"], None),
        ("OPENAI_BASE_URL", "", &[".env"], None),
    ] {
        let script =
            format!("export OPENAI_BASE_URL=${read} ASK_PATH='{path}' ASK_KEY={key}; ask hello");
        let mut program = Program::new(&script).await;
        program
            .sandbox
            .env
            .retain(|(name, _)| *name != "OPENAI_BASE_URL");
        let mut servers = Vec::new();
        for place in set {
            let server = MockServer::builder().start().await;
            Mock::given(any())
                .respond_with(completion("Hi"))
                .mount(&server)
                .await;
            match *place {
                "loop.toml" => program.sandbox.write(
                    place,
                    &format!("models.worker.base_url = '{}'", server.uri()),
                ),
                ".env" => program
                    .sandbox
                    .write(place, &format!("OPENAI_BASE_URL={}", server.uri())),
                variable => program.sandbox.env.push((variable, server.uri())),
            }
            servers.push(server);
        }
        let recorded = program
            .record(&[])
            .exits(if reached.is_some() { 0 } else { 2 });
        assert_eq!(
            recorded.stderr.contains("--base-url URL"),
            reached.is_none()
        );
        for (at, server) in servers.iter().enumerate() {
            let requests = server.received_requests().await.unwrap();
            assert_eq!(requests.len(), usize::from(reached == Some(at)), "{set:?}");
        }
    }
}

#[tokio::test]
async fn a_token_that_a_page_hands_out_is_not_saved_and_the_program_still_replays() {
    let (token, server) = (
        "made-up-access-token-0000",
        MockServer::builder().start().await,
    );
    let issued = wiremock::ResponseTemplate::new(200)
        .set_body_json(serde_json::json!({ "access_token": token }));
    Mock::given(any()).respond_with(issued).mount(&server).await;
    let script = format!(
        r#"reply=$(export OPENAI_BASE_URL=$LOOPSCOPE_PAGE_URL ASK_PAGE={} ASK_PATH="?"; ask hello)
        ask "use $(echo "$reply" | cut -d'"' -f4)""#,
        server.uri()
    );
    let program = Program::new(&script).await;
    let recording = program.record(&[]).exits(0).run()["path"].take();
    assert!(!program.sandbox.everything().contains(token));
    assert!(program.sandbox.everything().contains("use ‹hidden›"));
    program
        .record(&["--replay", recording.as_str().unwrap()])
        .exits(0);
}

#[tokio::test]
#[ignore = "needs LOOPSCOPE_TEST_PYTHON"]
async fn a_hooked_client_for_azure_sends_no_key_to_the_server_of_base_url() {
    let mut servers = Vec::new();
    for _ in 0..2 {
        let server = MockServer::builder().start().await;
        let answer = Mock::given(any()).respond_with(completion("Hi"));
        answer.mount(&server).await;
        servers.push(server);
    }
    let mut sandbox = Sandbox::new();
    sandbox
        .env
        .push(("AZURE_OPENAI_ENDPOINT", servers[0].uri()));
    let client = "import os, urllib.request as web
base = os.environ.get('OPENAI_BASE_URL') or os.environ['AZURE_OPENAI_ENDPOINT']
address = base + '/deployments/m/chat/completions?api-version=1'
web.urlopen(web.Request(address, b'{}', {'api-key': 'made-up-key-for-azure'})).read()";
    let (python, other) = (crate::python::python(), servers[1].uri());
    sandbox
        .loopscope(&["record", "--base-url", &other, "--", &python, "-c", client])
        .exits(0);
    for (server, expected) in servers.iter().zip([1, 0]) {
        assert_eq!(server.received_requests().await.unwrap().len(), expected);
    }
}
