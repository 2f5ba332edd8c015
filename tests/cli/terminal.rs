//! The workbench in a pseudo-terminal. Tests wait for what is on screen, never for a set time.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::mock::{Model, say};
use crate::sandbox::{BINARY, Sandbox, repository};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    raw: String,
}

impl Terminal {
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::of(BINARY, sandbox, args)
    }

    fn of(program: &str, sandbox: &Sandbox, args: &[&str]) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize {
                rows: 36,
                cols: 120,
                ..PtySize::default()
            })
            .unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(sandbox.path(""));
        command.env_clear();
        sandbox
            .env
            .iter()
            .for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command).unwrap();

        let ((sender, output), mut reader) = (channel(), pty.master.try_clone_reader().unwrap());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                drop(sender.send(buffer[..length].to_vec()));
            }
        });
        let keyboard = pty.master.take_writer().unwrap();
        Self {
            child,
            master: pty.master,
            keyboard,
            output,
            parser: vt100::Parser::new(36.try_into().unwrap(), 120.try_into().unwrap(), 0),
            raw: String::new(),
        }
    }

    /// Says whether anything came before the deadline or the end.
    fn receive(&mut self, deadline: Instant) -> bool {
        let bytes = self
            .output
            .recv_timeout(deadline.saturating_duration_since(Instant::now()));
        bytes.is_ok_and(|bytes| {
            self.parser.process(&bytes);
            self.raw += &String::from_utf8_lossy(&bytes);
            true
        })
    }

    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !self.parser.screen().contents().contains(text) {
            assert!(
                self.receive(deadline),
                "no {text:?} in:\n{}",
                self.parser.screen().contents()
            );
        }
        self
    }

    pub fn contents(&self) -> String {
        self.parser.screen().contents()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the program to end, and checks that it gave the terminal back.
    #[track_caller]
    pub fn exits(&mut self, code: u32) {
        let deadline = Instant::now() + PATIENCE;
        while self.receive(deadline) {}
        assert!(
            Instant::now() < deadline,
            "it did not end:\n{}",
            self.parser.screen().contents()
        );
        assert_eq!(self.child.wait().unwrap().exit_code(), code);
        let screen = self.parser.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        let modes = format!("{:?}", self.master.get_termios().unwrap().local_flags);
        assert!(modes.contains("ICANON"), "{modes}");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        drop(self.child.kill());
    }
}

#[test]
fn the_demo_is_watched_paused_quit_and_resumed() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &["demo"]);
    terminal
        .see("extractive, no model")
        .see("space pause")
        .see("✓ plan")
        .press(" ")
        .see("Paused.");
    let run = sandbox.only_run();
    assert_eq!(sandbox.with(&["show"], &[]).run()["status"], "running");
    sandbox
        .loopscope(&["resume", &run])
        .exits(2)
        .says("another process is running");

    terminal.press(" ").see("✓ write").press("q").exits(130);
    terminal.see("loopscope resume snapshots/");
    Terminal::start(&sandbox, &["resume", &run])
        .see("✗ Not accepted")
        .press("q")
        .exits(1);
}

#[test]
fn the_demo_stalls_and_one_key_proves_the_remedy() {
    let sandbox = Sandbox::new();
    for language in ["en", "zh"] {
        let stall = ["--set", "report.max_docs=8", "--out", language];
        let mut demo = vec!["demo", "--headless", "--lang", language];
        demo.extend(stall);
        sandbox.loopscope(&demo).exits(1);
        let mut runs = std::fs::read_dir(sandbox.path(language)).unwrap();
        let run = runs.next().unwrap().unwrap().path();
        let mut terminal = Terminal::start(&sandbox, &[run.to_str().unwrap()]);
        terminal
            .see("Not converging: most likely, it has no room for the docs that it finds")
            .press("t");
        terminal.see("B is better").see("report.max_docs=24");
    }
}

#[test]
fn a_signal_restores_the_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &["demo", "--lang", "zh"]);
    terminal.see("固态电池").see("space pause");
    let process = terminal.child.process_id().unwrap();
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -TERM {process}")])
            .status()
            .unwrap()
            .success()
    );
    terminal.exits(130);
}

#[test]
fn a_snapshot_opens_at_its_round_and_a_citation_leads_to_its_source() {
    let snapshot = repository("snapshots/examples/demo/report_round3_score82.json");
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[&snapshot]);
    terminal
        .see("Steps of round 3")
        .see("[82]")
        .press("2")
        .see("Report of round 3");
    terminal
        .press("/Quillmere\r")
        .see("Match 1 of")
        .press("\r")
        .see("The source's own words");
    terminal.press("y").see("Copied").press("q").exits(0);
    assert!(terminal.raw.contains("\x1b]52;c;"));
}

#[test]
fn no_color_is_honoured() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("NO_COLOR", "1".into()));
    let mut terminal = Terminal::start(&sandbox, &[&repository("snapshots/examples/demo")]);
    terminal.see("Accepted").press("q").exits(0);
    assert!(!terminal.raw.contains("38;5;") && !terminal.raw.contains("48;5;"));
}

#[test]
fn a_run_is_started_from_the_list() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal
        .see("There are no runs here yet.")
        .press("s")
        .see("Type a goal.");
    terminal
        .press("Solid-state batteries\tabsent")
        .see("300k tokens")
        .press("\r")
        .see("cannot read the folder absent");
    terminal
        .press("s")
        .see("Enter starts")
        .press("\t\x15sample:en\r")
        .see("✓ Accepted");
    terminal.press("7").see("Runs 1").press("q").exits(0);
}

#[tokio::test]
async fn a_run_of_another_process_is_followed() {
    let (release, released) = channel::<()>();
    let released = std::sync::Mutex::new(released);
    let model = Model::start(move |asked| {
        let is_held =
            asked.step == "judge" && released.lock().unwrap().recv_timeout(PATIENCE).is_err();
        say("never released").filter(|_| is_held)
    })
    .await;
    let sandbox = model.sandbox();
    let mut terminal = Terminal::start(&sandbox, &[]);
    terminal.see("There are no runs here yet.");
    let mut writer = sandbox
        .command(&["run"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();

    terminal
        .see("Tidal power")
        .press("\r")
        .see("round 1/6 · judge")
        .see("another process");
    release.send(()).unwrap();
    terminal.see("✓ Accepted").press("q").exits(0);
    assert!(writer.wait().unwrap().success());
}

#[test]
fn the_shipped_round_3_is_stepped_edited_forked_and_diffed() {
    let sandbox = Sandbox::new();
    sandbox.copy("snapshots/examples/demo", "demo");
    let journal = sandbox.read("demo/journal.jsonl");
    let mut terminal = Terminal::start(&sandbox, &["demo/report_round3_score82.json"]);
    terminal
        .see("Steps of round 3")
        .press("4")
        .see("Next: plan of round 4");
    terminal
        .press("l")
        .see("Last step: plan of round 4 · no call");
    terminal
        .press("l")
        .see("Last step: search of round 4 · recorded");
    terminal
        .press("h")
        .see("Next: search of round 4")
        .press("h")
        .see("Next: plan of round 4");

    terminal
        .press("/gaps\r")
        .see("Match 1")
        .press("\rj\r")
        .see("problem  too few");
    terminal
        .press("jjjje")
        .see("Edit gaps.0.query")
        .press("\x15battery defect\r");
    terminal.see("in a fork with gaps.0.query = battery defect");
    assert!(!sandbox.path("snapshots").exists());

    terminal
        .press("o")
        .see("differs from the recording")
        .see("battery defect")
        .see("Nothing has been sent");
    terminal.press("L").see("Next: plan of round 5").see("live");
    terminal
        .press("d")
        .see("round 4 of demo")
        .see("Facts")
        .press("/+ battery defect\r")
        .see("+ battery defect")
        .see("Match 1");
    terminal
        .press("7")
        .see("└ forked at round 4, plan")
        .press("q")
        .exits(0);
    assert_eq!(sandbox.read("demo/journal.jsonl"), journal);
    sandbox.loopscope(&["verify"]).exits(0);
}

#[test]
fn a_report_is_edited_in_the_users_editor() {
    let mut sandbox = Sandbox::new();
    sandbox.write(
        "editor.sh",
        r#"sed 's/62%/99%/' "$1" > edited && cat edited > "$1""#,
    );
    sandbox.env.extend([
        ("EDITOR", "sh editor.sh".into()),
        ("PATH", "/usr/bin:/bin".into()),
    ]);
    let mut terminal = Terminal::start(&sandbox, &[&repository("snapshots/examples/demo@3")]);
    terminal
        .see("Steps of round 3")
        .press("rllll")
        .see("Next: rules of round 3");
    terminal
        .press("ge")
        .see("in a fork with report = ")
        .press("l")
        .see("1 violation");
    terminal.see("fork · ").press("q").exits(0);
}

#[test]
fn a_breakpoint_pauses_a_live_run() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::start(
        &sandbox,
        &[
            "run",
            "Solid-state batteries",
            "--sources",
            "sample:en",
            "--break",
            "round=2",
        ],
    );
    terminal
        .see("Paused at the breakpoint round=2")
        .press("Bstep=judge\r")
        .see("Breakpoints: round=2, step=judge");
    terminal
        .press(" ")
        .see("before `judge` of round 2")
        .press("q")
        .exits(130);
}

#[test]
fn an_empty_folder_is_watched_as_another_program_fills_it() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("out")).unwrap();
    let mut terminal = Terminal::start(&sandbox, &["out"]);
    terminal.see("no runs here yet");
    sandbox.write(
        "out/round1.json",
        r#"{"topic": "潮汐", "after": 55, "gaps": ["no dates"]}"#,
    );
    terminal
        .see("潮汐")
        .see("no dates")
        .see("No field for score");

    sandbox.write("out/round3.json", r#"{"topic": "潮"#);
    sandbox.write(
        "out/round2.json",
        r#"{"topic": "潮汐", "after": 71, "gaps": ["no prices"]}"#,
    );
    terminal.see("no prices");
    assert!(!terminal.raw.contains("warning"));
    sandbox.write(
        "out/round3.json",
        r#"{"topic": "潮汐", "after": 82, "gaps": []}"#,
    );
    terminal
        .see("round 3")
        .press("fjjj\r")
        .see("Field for score")
        .press("aft\r")
        .see("picked");
    terminal
        .press("w")
        .see("Saved in")
        .press("1")
        .see("[82]")
        .press("q")
        .exits(0);
    assert_eq!(sandbox.with(&["show", "out"], &[]).run()["best_round"], 3);
}

#[test]
fn a_database_is_followed_while_it_is_written_and_its_key_stays_hidden() {
    let sandbox = Sandbox::new();
    let writer = crate::langgraph::writer(&sandbox, "db.sqlite");
    let mut terminal = Terminal::start(&sandbox, &["db.sqlite"]);
    terminal.see("no runs here yet");
    crate::langgraph::advance(&writer, 6);
    terminal
        .see("Steps of round 2")
        .see("Next is write")
        .see("[…]");
    crate::langgraph::advance(&writer, 14);
    drop(writer);
    terminal
        .see("[88]")
        .see("finished")
        .press("i")
        .see("api_key = ‹hidden›");
    terminal
        .press("r")
        .see("Next: research of round 6")
        .press("l")
        .see("Next: write of round 6");
    terminal.press("q").exits(0);
    assert!(!terminal.raw.contains("FAKE") && !sandbox.path("db.sqlite-shm").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_is_watched_with_its_output_and_a_pause_holds_its_next_call() {
    let wait = "echo ready; until [ -e go ]; do sleep 0.05; done";
    let program = crate::record::Program::new(&format!("{wait}\n{}", crate::record::LOOP)).await;
    let mut terminal = Terminal::start(&program.sandbox, &["record", "--", "sh", "loop.sh"]);
    terminal.see("ready").press(" ").see("pausing");
    program.sandbox.write("go", "");
    terminal.see("Paused.");
    assert_eq!(program.asked().await, 0);
    terminal
        .press(" ")
        .see("[72]")
        .see("finished")
        .see("Calls of round 2");
    terminal
        .press("O")
        .see("saved 2 with ‹hidden›")
        .press("q")
        .exits(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_is_stepped_call_by_call_and_a_held_reply_is_edited() {
    let program = crate::record::Program::new(crate::record::LOOP).await;
    program.record(&[]).exits(0);
    let run = program.sandbox.only_run();
    let flags = ["record", "--replay", &run, "--live", "--break", "round=1"];
    Terminal::start(
        &program.sandbox,
        &[&flags[..], &["--", "sh", "loop.sh"]].concat(),
    )
    .see("Held: write of round 1")
    .see("write 1")
    .press("l")
    .see("Be strict.")
    .press("o")
    .see("write 2")
    .press("]e")
    .see("Edit reply")
    .press(" again\r")
    .see("1 edit")
    .press("c")
    .see("finished")
    .see("fork")
    .press("q")
    .exits(0);
    assert!(
        program
            .sandbox
            .read("reply.txt")
            .contains("潮汐 draft again")
    );
    assert_eq!(program.asked().await, 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_is_judged_again_by_the_server_that_it_was_recorded_with() {
    let program = crate::record::Program::new(crate::record::LOOP).await;
    program.sandbox.write("judge.txt", "Judge this draft.");
    let named = crate::wire::serve_with(|_, wire| {
        wire.text(r#"{"parts": {"facts": 71}}"#)?;
        wire.bytes(b"data: [DONE]\n\n")
    });
    let flags = ["--base-url", &named, "--map", "dimensions=reply.parts"];
    let command = [&["record"][..], &flags, &["--", "sh", "loop.sh"]].concat();
    Terminal::start(&program.sandbox, &command)
        .see("The program has ended")
        .press("5/Re-judge\r")
        .see("Match 1")
        .press("\r\r")
        .see(&named)
        .press("q")
        .exits(0);
    assert_eq!(program.asked().await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_user_s_code_is_stepped_edited_and_forked_on_screen() {
    let script = r#"ask "$(grep -o 'report":"[a-z]*')" > /dev/null
        echo '{"node": "judge", "update": {"score": 80}, "next": []}'"#;
    let program = crate::record::Program::new(script).await;
    program
        .sandbox
        .write("round3.json", r#"{"report": "draft", "score": 70}"#);
    let mut terminal = Terminal::start(
        &program.sandbox,
        &["round3.json", "--step-command", "sh loop.sh"],
    );
    terminal
        .see("[70]")
        .press("4")
        .see("by your code")
        .press("es\r")
        .see("1 edit");
    terminal
        .press("l")
        .see("the recording has no call")
        .see("Nothing has been sent");
    assert_eq!(program.asked().await, 0);
    terminal
        .press("L")
        .see("fork · ")
        .see("judge of round 4 · live")
        .see("← steps back");
    terminal
        .press("h")
        .see("Next: judge")
        .press("l")
        .see("judge of round 4 · recorded");
    terminal.press("q").exits(0);
    assert_eq!(program.asked().await, 1);
}

#[tokio::test]
async fn no_screen_passes_on_what_would_steer_a_terminal() {
    let sandbox = crate::hostile::steering_runs().await;
    let run = sandbox.only_run();
    for (path, opening) in [(run.as_str(), ""), ("theirs", "\r")] {
        let mut terminal = Terminal::start(&sandbox, &[path]);
        terminal.see("␛]0;PWNED").press(opening).see("Gaps");
        for (keys, shown) in [
            ("2", "Report of round"),
            ("3", "→"),
            ("4", "State"),
            ("6", "Findings"),
            ("7", "status"),
        ] {
            terminal.press(keys).see(shown);
        }
        terminal.press("q").exits(0);
        let raw = &terminal.raw;
        assert!(!raw.contains("\x1b]0;P") && !raw.contains(['\u{9b}', '\u{202e}']));
    }
    let mut diff = Terminal::start(
        &sandbox,
        &["diff", &format!("{run}@1"), &format!("{run}@2")],
    );
    diff.see("␛]0;PWNED");
    assert!(!diff.raw.contains("\x1b]0;P"));
}

#[tokio::test]
async fn a_wait_is_counted_down_and_quitting_ends_it() {
    let busy = wiremock::ResponseTemplate::new(429).insert_header("retry-after", "86400");
    let model = Model::replying("plan", vec![Some(busy)]).await;
    let sandbox = model.sandbox();
    Terminal::start(&sandbox, &["run"])
        .see("trying again in 5")
        .see("429")
        .press("q")
        .exits(130);
}

#[test]
fn ctrl_z_goes_to_the_shell_and_fg_comes_back_even_from_a_dialog() {
    let script = r#""$0" "$1"; echo at the prompt; read line; fg"#;
    let run = repository("snapshots/examples/demo");
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::of("/bin/sh", &sandbox, &["-mc", script, BINARY, &run]);
    terminal
        .see("Rounds")
        .press("/kelp")
        .see("kelp")
        .press("\x1a")
        .see("at the prompt");
    assert!(!terminal.parser.screen().alternate_screen());
    terminal
        .press("\n")
        .see("Rounds")
        .see("kelp")
        .press("\x03")
        .exits(0);
}

#[test]
fn a_dumb_terminal_gets_no_escape_sequence() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("TERM", "dumb".to_owned()));
    let run = repository("snapshots/examples/stalled");
    for (args, code) in [(&["demo"][..], 0), (&["doctor", &run], 1), (&[&run], 2)] {
        let mut terminal = Terminal::start(&sandbox, args);
        terminal.exits(code);
        assert!(
            !terminal.raw.is_empty() && !terminal.raw.contains('\x1b'),
            "{}",
            terminal.raw
        );
    }
}
