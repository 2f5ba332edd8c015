//! One table of replays, which the engine and a user's code must both pass.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::mock::{Model, say, verdict};
use crate::record::Program;
use crate::sandbox::{Output, Sandbox, each};

/// A run whose score drops in round 2, and whose first gap is back in round 3. Each call takes 110
/// tokens.
struct Subject<'a> {
    sandbox: &'a Sandbox,
    /// The flags that every replay of it needs.
    flags: &'a [&'a str],
    /// An edit that changes the next request.
    edit: &'a str,
    /// A flag that cannot apply to it.
    idle_flag: [&'a str; 2],
}

impl Subject<'_> {
    /// From the end of round 1, with any fork going to `out`.
    fn replay(&self, flags: &str, out: &str) -> Output {
        let flags = flags
            .split('|')
            .map(|flag| if flag == "EDIT" { self.edit } else { flag });
        let start = ["replay", "run@1", "--out", out].into_iter();
        self.sandbox.with(
            &start
                .chain(flags)
                .chain(self.flags.iter().copied())
                .collect::<Vec<_>>(),
            &[],
        )
    }

    /// The flags, the exit code, what is said, and whether a fork is made.
    const TABLE: [(&'static str, i32, &'static str, bool); 13] = [
        ("--until|end", 0, "the run ends here", false),
        ("--until|end|--live", 0, "the run ends here", false),
        (
            "--until|end|--break|step=judge",
            0,
            "before `judge` of round 2",
            false,
        ),
        ("--until|end|--break|round=3", 0, "of round 3", false),
        ("--until|end|--break|tokens=800", 0, ": 880 tokens", false),
        ("--until|end|--break|score-drop", 0, " to 60", false),
        (
            "--until|end|--break|gap-reopened",
            0,
            "No upkeep is given.",
            false,
        ),
        ("--steps|0|--fork", 0, "fork: ", true),
        ("--edit|nothing=1", 2, "there is no `nothing`", false),
        ("--edit|EDIT|--until|round", 1, "nothing was sent", false),
        ("--edit|EDIT|--until|round|--live", 0, "going live", true),
        (
            "--edit|EDIT|--until|end|--live|--break|round=3",
            3,
            "at the breakpoint",
            true,
        ),
        (
            "--edit|EDIT|--until|round|--live|--set|budget.tokens=1",
            3,
            "budget.tokens is 1",
            false,
        ),
    ];

    fn check(&self) {
        let journal = self.sandbox.read("run/journal.jsonl");
        for (row, (flags, code, said, forks)) in Self::TABLE.into_iter().enumerate() {
            let out = format!("forks-{row}");
            self.replay(flags, &out).exits(code).says(said);
            // The engine's fork of a suspended step holds the suspension.
            assert!(
                code == 3 || self.sandbox.path(&out).exists() == forks,
                "{flags}"
            );
        }
        self.replay(&self.idle_flag.join("|"), "none").exits(2);

        let free = self.replay("--until|end", "none").json();
        assert!(
            each(&free["steps"], "tokens_spent")
                .iter()
                .all(|tokens| *tokens == 0)
        );
        assert!(each(&free["steps"], "source").contains(&json!("recorded")));

        let edited = self
            .replay("--edit|EDIT|--until|round|--live", "edited")
            .json();
        let fork = self
            .sandbox
            .with(&["show", edited["fork"].as_str().unwrap()], &[])
            .run();
        assert_eq!(fork["parent"]["round"], 2);
        assert!(
            fork["parent"]["changes"][0]
                .as_str()
                .unwrap()
                .ends_with("= Silt is left out")
        );
        assert_eq!(each(&fork["rounds"], "round"), [1, 2]);
        assert_eq!(self.sandbox.read("run/journal.jsonl"), journal);
    }

    /// The same replies no longer lead to the recorded result.
    fn check_other_result(&self) {
        let diverged = self.replay("--until|end", "none").exits(1).json()["diverged"].take();
        assert_eq!(
            (&diverged["round"], &diverged["step"]),
            (&json!(2), &json!("judge"))
        );
        assert_ne!(diverged["recorded"], diverged["actual"]);
        let live = self.replay("--until|round|--live", "other").exits(0).json();
        assert!(live["fork"].is_string() && live["diverged"].is_null());
    }
}

#[tokio::test]
async fn the_engine_passes_the_table() {
    let verdicts = AtomicUsize::new(0);
    let model = Model::start(move |asked| {
        let (score, section, problem) =
            match (asked.step == "judge").then(|| verdicts.fetch_add(1, Ordering::Relaxed))? {
                0 => (70, "Costs", "No upkeep is given."),
                1 => (60, "Risks", "Eels are not counted."),
                _ => (60, "Costs", "No upkeep is given."),
            };
        say(&verdict(
            score,
            json!([{ "section": section, "problem": problem, "query": problem }]),
        ))
    })
    .await;
    let sandbox = model.sandbox();
    sandbox.write("sources/other.md", "# Left out\n\nMuch is left out of it.");
    sandbox
        .with(&["run"], &["stop.patience=0", "stop.max_rounds=4"])
        .exits(1);
    std::fs::rename(sandbox.path(sandbox.only_run()), sandbox.path("run")).unwrap();
    let subject = Subject {
        sandbox: &sandbox,
        flags: &[],
        edit: "gaps.0.query=Silt is left out",
        idle_flag: ["--ignore", "x"],
    };
    subject.check();

    let alter = |line: &str| {
        let mut event: Value = serde_json::from_str(line).unwrap();
        if event["event"] == "step" && event["round"] == 2 && event["step"] == "judge" {
            event["status"] = "skipped".into();
        }
        format!("{event}\n")
    };
    sandbox.write(
        "run/journal.jsonl",
        &sandbox
            .read("run/journal.jsonl")
            .lines()
            .map(alter)
            .collect::<String>(),
    );
    subject.check_other_result();
}

#[tokio::test]
async fn a_users_code_passes_the_table() {
    const CODE: [&str; 2] = ["--step-command", "sh step.sh"];
    let mut program = Program::of_fixtures().await;
    let sandbox = &mut program.sandbox;
    program_round_1(sandbox);
    let first = ["replay", "round1.json", "--until", "end", "--live"];
    sandbox.with(&[&first[..], &CODE].concat(), &[]).exits(0);
    std::fs::rename(sandbox.path(sandbox.only_run()), sandbox.path("run")).unwrap();
    fn subject(sandbox: &Sandbox) -> Subject<'_> {
        Subject {
            sandbox,
            flags: &CODE,
            edit: "gaps.0=Silt is left out",
            idle_flag: ["--model", "other"],
        }
    }
    subject(sandbox).check();

    sandbox.env.push(("SCORE", "61".to_owned()));
    subject(sandbox).check_other_result();
    subject(sandbox)
        .replay("--until|end|--ignore|score", "none")
        .exits(0);
}

fn program_round_1(sandbox: &Sandbox) {
    let state = json!({ "round": 1, "score": 70, "report": "Draft 1", "gaps": ["No upkeep is given."], "tokens": 330 });
    sandbox.write("round1.json", &state.to_string());
}
