//! The `[agent]` and `[tools.*]` tables.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::validate::{Checked, count, fail, require, seconds};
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
    /// The most turns in one attempt.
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
    /// The exit codes that are no failure, beside 0.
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

pub(super) fn validate(settings: &Settings) -> Checked {
    let agent = &settings.agent;
    count(agent.max_turns, "agent.max_turns")?;
    count(agent.keep_turns, "agent.keep_turns")?;
    if agent.sub_loops > 100 {
        return fail("agent.sub_loops", "must be at most 100");
    }
    for (name, tool) in &settings.tools {
        let table = format!("tools.{name}");
        let are_names = is_name(name) && tool.parameters.keys().all(|name| is_name(name));
        let fault = "and its parameters must be named with ASCII letters, digits, _ and -";
        require(are_names, &table, fault)?;
        if (name == Tool::SEARCH && settings.search.has_source())
            || (name == Tool::DELEGATE && agent.sub_loops > 0)
        {
            return fail(&table, "has the name of a built-in tool; rename it");
        }
        if !tool.wait && tool.command.is_empty() {
            return fail(&table, "does nothing; give it a command, or wait = true");
        }
        validate_command(tool, &format!("{table}.command"))?;
        seconds(tool.timeout(), &format!("{table}.timeout"))?;
    }
    Ok(())
}

fn validate_command(tool: &Tool, key: &str) -> Checked {
    let words = &tool.command;
    if words.first().is_some_and(|word| tool.has_parameter(word)) {
        return fail(key, "must not let the model choose the program");
    }
    let fault = "would have a shell read the model's text; pass it as an argument, as in [\"sh\", \
                 \"-c\", 'cat \"$1\"', \"sh\", \"{path}\"]";
    require(!tool.feeds_a_shell(), key, fault)?;
    for mark in tool.parameters.keys().map(|name| format!("{{{name}}}")) {
        let is_used = tool.wait || words.iter().any(|word| word.contains(&mark));
        let fault = format!("does not use the parameter {mark}; put it in, or remove it");
        require(is_used, key, &fault)?;
    }
    for word in words {
        if let Some(name) = word.strip_prefix('{').and_then(|end| end.strip_suffix('}')) {
            let is_known = !is_name(name) || tool.parameters.contains_key(name);
            let fault =
                format!("uses {word}, which is not among its parameters; describe it there");
            require(is_known, key, &fault)?;
        }
    }
    Ok(())
}

fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    (1..=64).contains(&name.len()) && name.chars().all(is_plain)
}
