//! The commands and files that settings use in `workdir`, each of which the user must have named.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Kind, Settings};
use crate::text::format::shell_word;

/// A command that holds nothing of a model's, and so may go through a shell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
#[serde(expecting = "expected a text for the shell, or a list of arguments")]
pub enum CommandLine {
    Shell(String),
    Arguments(Vec<String>),
}

impl Default for CommandLine {
    fn default() -> Self {
        Self::Arguments(Vec::new())
    }
}

impl CommandLine {
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Shell(line) => shlex::split(line).unwrap_or_else(|| vec![line.clone()]),
            Self::Arguments(words) => words.clone(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words().first().is_none_or(String::is_empty)
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Shell(line) => line.clone(),
            Self::Arguments(words) => words.iter().map(|word| shell_word(word)).join(" "),
        })
    }
}

/// A setting that names a command or a file, or that lets a command run unasked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    pub key: String,
    pub value: Value,
}

impl Settings {
    pub fn uses(&self) -> Vec<Use> {
        let mut uses = match self.kind {
            Kind::Fix => vec![("fix.test".to_owned(), json!(self.fix.test))],
            Kind::Batch => vec![("batch.items".to_owned(), json!(self.batch.items))],
            Kind::Report | Kind::Agent => Vec::new(),
        };
        let tools = self.tools.iter();
        for (name, tool) in tools.filter(|(_, tool)| !tool.command.is_empty()) {
            uses.push((format!("tools.{name}.command"), json!(tool.command)));
            uses.extend((!tool.approve).then(|| (format!("tools.{name}.approve"), json!(false))));
        }
        for (name, rule) in &self.rules.named {
            uses.push((format!("rules.{name}.command"), json!(rule.command)));
            uses.push((format!("rules.{name}.quotes"), json!(rule.quotes)));
        }
        let set = uses.into_iter().filter(|(_, value)| !value.is_null());
        set.map(|(key, value)| Use { key, value }).collect()
    }
}
