//! The `[agent]` and `[tools.*]` tables.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::validate::Problems;
use super::{COMMAND_TIMEOUT, Settings};

const SHELLS: [&str; 6] = ["sh", "bash", "zsh", "dash", "ksh", "fish"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Agent {
    /// `react` or `plan-execute`.
    pub strategy: Strategy,
    /// Whether each failed attempt leaves a lesson for the later ones.
    pub reflexion: bool,
    /// In one attempt.
    pub max_turns: usize,
    /// What replaces dropped turns: nothing with `window`, the model's `summary`, or the opening
    /// of each of the `results` that was no error.
    pub context: Trimming,
    /// The size of a prompt from which old turns are dropped. They also are if the server finds it
    /// too long.
    pub context_tokens: u64,
    /// The last turns, which stay whole. The goal always comes first.
    pub keep_turns: usize,
    /// How many child runs a task may be split among.
    pub sub_loops: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    #[default]
    React,
    PlanExecute,
}

/// What takes the place of dropped turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Trimming {
    /// Nothing.
    #[default]
    Window,
    Summary,
    /// The opening of each result that was no error.
    Results,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    /// What the model is told of it.
    pub description: String,
    /// The description of a parameter. Each is a text, and is required.
    pub parameters: IndexMap<String, String>,
    /// A list of arguments, with `{NAME}` where a parameter goes.
    pub command: Vec<String>,
    /// Seconds for the command; without it, 60.
    timeout: Option<f64>,
    /// Those that are no failure, beside 0.
    exit_codes: Vec<i32>,
    /// Whether it waits for a person before its command.
    pub approve: bool,
    /// Whether it waits for a signal, after its command if it has one.
    pub wait: bool,
}

impl Tool {
    pub const SEARCH: &str = "search";
    pub const DELEGATE: &str = "delegate";

    pub fn timeout(&self) -> f64 {
        self.timeout.unwrap_or(COMMAND_TIMEOUT)
    }

    pub fn succeeds_with(&self, code: i32) -> bool {
        code == 0 || self.exit_codes.contains(&code)
    }

    fn has_parameter(&self, word: &str) -> bool {
        (self.parameters.keys()).any(|name| word.contains(&format!("{{{name}}}")))
    }

    /// Whether a parameter would be read by a shell, as in `sh -c "cat {path}"`.
    fn feeds_a_shell(&self) -> bool {
        let is_shell = |word: &String| SHELLS.contains(&word.rsplit('/').next().unwrap_or(word));
        let takes_script = |word: &String| word.starts_with('-') && word.ends_with('c');
        let after_shell = self.command.iter().skip_while(|word| !is_shell(word));
        let script = after_shell.skip_while(|word| !takes_script(word)).nth(1);
        script.is_some_and(|script| self.has_parameter(script))
    }
}

pub(super) fn validate(settings: &Settings, problems: &mut Problems) {
    let agent = &settings.agent;
    problems.count(agent.max_turns, "agent.max_turns");
    problems.count(agent.keep_turns, "agent.keep_turns");
    problems.require(
        agent.sub_loops <= 100,
        "agent.sub_loops",
        "must be at most 100",
    );
    let is_name = |name: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        (1..=64).contains(&name.len()) && name.chars().all(is_plain)
    };
    for (name, tool) in &settings.tools {
        let (table, key) = (format!("tools.{name}"), |own: &str| {
            format!("tools.{name}.{own}")
        });
        problems.require(
            is_name(name) && tool.parameters.keys().all(|own| is_name(own)),
            &table,
            "and its parameters must be named with ASCII letters, digits, _ and -",
        );
        let is_taken = (name == Tool::SEARCH && settings.search.has_source())
            || (name == Tool::DELEGATE && agent.sub_loops > 0);
        problems.require(
            !is_taken,
            &table,
            "has the name of a built-in tool; rename it",
        );
        problems.require(
            tool.wait || !tool.command.is_empty(),
            &table,
            "does nothing; give it a command, or wait = true",
        );
        problems.require(
            tool.command
                .first()
                .is_none_or(|program| !tool.has_parameter(program)),
            &key("command"),
            "must not let the model choose the program",
        );
        problems.require(
            !tool.feeds_a_shell(),
            &key("command"),
            "would have a shell read the model's text; pass it as an argument, as in [\"sh\", \
             \"-c\", 'cat \"$1\"', \"sh\", \"{path}\"]",
        );
        for parameter in tool.parameters.keys().filter(|_| !tool.wait) {
            let mark = format!("{{{parameter}}}");
            problems.require(
                tool.command.iter().any(|word| word.contains(&mark)),
                &key("command"),
                &format!("does not use the parameter {mark}; put it in, or remove it"),
            );
        }
        for word in &tool.command {
            let named = word
                .strip_prefix('{')
                .and_then(|rest| rest.strip_suffix('}'));
            problems.require(
                named.is_none_or(|own| !is_name(own) || tool.parameters.contains_key(own)),
                &key("command"),
                &format!("uses {word}, which is not among its parameters; describe it there"),
            );
        }
        problems.seconds(tool.timeout(), &key("timeout"));
    }
}
