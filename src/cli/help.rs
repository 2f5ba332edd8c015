//! The notes and examples at the end of each command's `--help`.

use clap::{Command, CommandFactory};

use super::Cli;

const NOTES: &[(&str, &str)] = &[
    ("compare", "It exits with 1 if B is worse, and else with 0."),
    (
        "diff",
        "Two whole runs are compared round by round, and the last round that differs is shown. A \
         whole run against one round is taken at that round.",
    ),
    (
        "record",
        "Python and Node programs are hooked as they start, so every HTTP request is recorded, \
         whatever its address. Other programs get each vendor's base-URL variable, pointing at a \
         proxy on this machine.",
    ),
    (
        "replay",
        "Without --live nothing is sent, and without --live or --fork nothing is written. The \
         run that is replayed never changes.",
    ),
    (
        "resume",
        "The run keeps its own settings, and only flags and -c change them. ./loop.toml and the \
         environment only vouch for its servers.",
    ),
    (
        "try",
        "Without --live nothing is sent. The same command goes on with a trial that was \
         interrupted, and a higher --repeat adds to one. It exits with 1 if the change makes \
         things worse.",
    ),
    (
        "tune",
        "Without --live nothing is sent. Stopping earlier is certain, running past the recording \
         is unknown, and new weights hold only for the recorded reports.",
    ),
];

/// The arguments of each example, the first of which is its command.
const EXAMPLES: &[&str] = &[
    "demo",
    "demo --lang zh",
    "init",
    "init fix",
    "check",
    "check -c agent/loop.toml --json",
    r#"run "Tidal power" --sources ~/papers"#,
    "run -c loop.toml --model gpt-4o --set stop.threshold=80 --headless",
    "resume snapshots/RUN --set budget.tokens=500000",
    r#"resume snapshots/RUN --reject "Keep that file""#,
    "show snapshots/RUN@3",
    "show checkpoints.sqlite --json",
    "show 'postgres://app@localhost/app#THREAD'",
    "diff snapshots/RUN@2 snapshots/RUN@3",
    "diff snapshots/RUN snapshots/FORK",
    "replay snapshots/RUN@3 --until round",
    "replay snapshots/RUN@3 --from judge --set rubric.coverage.weight=60 --live",
    "doctor snapshots/RUN",
    "doctor my_snapshots --threshold 85",
    "try snapshots/RUN --remedy pass-feedback --live -- python my_loop.py",
    "try snapshots/RUN@3 --set report.incremental=true --repeat 10",
    "compare 'snapshots#tag=old' 'snapshots#tag=new'",
    "tune snapshots --set stop.patience=1",
    "tune snapshots --sweep stop.threshold=75..95:5",
    "record -- python my_loop.py",
    "record --replay snapshots/RUN -- python my_loop.py",
    "listen",
    "listen --port 4319 --headless",
    "verify snapshots",
    "export snapshots/RUN > post-mortem.md",
    "export snapshots/RUN --format otlp --endpoint http://localhost:4318",
    "completions bash >> ~/.bash_completion",
    "completions fish > ~/.config/fish/completions/loopscope.fish",
];

pub(super) fn command() -> Command {
    Cli::command().mut_subcommands(|command| {
        let examples: String = (EXAMPLES.iter())
            .filter(|line| line.split(' ').next() == Some(command.get_name()))
            .map(|line| format!("\n  loopscope {line}"))
            .collect();
        let notes = NOTES.iter().find(|(name, _)| *name == command.get_name());
        let notes = notes.map(|(_, text)| format!("{text}\n\n"));
        command.after_help(format!("{}Examples:{examples}", notes.unwrap_or_default()))
    })
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn every_command_has_an_example_that_parses() {
        let parsed = EXAMPLES.iter().map(|line| {
            let line = format!("loopscope {}", line.split(" >").next().unwrap());
            let matches = command().try_get_matches_from(shlex::split(&line).unwrap());
            matches.unwrap().subcommand_name().unwrap().to_owned()
        });
        let root = command();
        itertools::assert_equal(
            parsed.dedup(),
            root.get_subcommands().map(Command::get_name),
        );
    }

    #[test]
    fn the_manual_has_the_help_of_every_command() {
        let mut root = command().term_width(100).disable_help_subcommand(true);
        root.build();
        let mut page = "The `--help` of every command.\n".to_owned();
        for command in [&root].into_iter().chain(root.get_subcommands()) {
            let help = command.clone().render_help().to_string();
            let help = help.lines().map(str::trim_end).join("\n");
            page += &format!("\n## {}\n\n```text\n{help}\n```\n", command.get_name());
        }
        crate::testing::assert_manual("flags.md", "Flags", &page);
    }
}
