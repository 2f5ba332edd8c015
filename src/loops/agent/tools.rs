//! The tools that the model is offered, and how its arguments get into a command.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::config::{CommandLine, Settings, Tool};
use crate::loops::schema;
use crate::text::format::as_text;

/// A function, as a server wants it described.
#[derive(Serialize)]
pub struct ToolOffer<'a> {
    pub name: &'a str,
    description: &'a str,
    parameters: Value,
}

pub fn offered(settings: &Settings) -> Vec<ToolOffer<'_>> {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let declared = settings.tools.iter().map(|(name, tool)| {
        let parameters = tool.parameters.iter();
        let parameters = parameters.map(|(name, description)| (name, text(description)));
        ToolOffer {
            name,
            description: &tool.description,
            parameters: schema::object(parameters.collect()),
        }
    });
    let search = settings.search.has_source().then(|| ToolOffer {
        name: Tool::SEARCH,
        description: "Search the sources, and read the passages that match.",
        parameters: schema::object(json!({ "query": text("A few keywords") })),
    });
    let most = settings.agent.sub_loops;
    let delegate = (most > 0).then(|| ToolOffer {
        name: Tool::DELEGATE,
        description: "Have independent tasks done at the same time, each by an agent that has your \
                      other tools and knows nothing but its task.",
        parameters: schema::object(json!({ "tasks": schema::list(schema::text(), most) })),
    });
    declared.chain(search).chain(delegate).collect()
}

pub fn names(settings: &Settings) -> Vec<&str> {
    offered(settings).iter().map(|offer| offer.name).collect()
}

/// The arguments that the model has passed. Every error here is worded for the model.
pub struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn parse(text: &str) -> Result<Self, String> {
        let json = if text.trim().is_empty() { "{}" } else { text };
        serde_json::from_str(json)
            .map(Self)
            .map_err(|error| format!("the arguments are not a JSON object ({error}): {text}"))
    }

    pub fn text(&self, name: &str) -> Result<String, String> {
        match self.0.get(name) {
            None | Some(Value::Null) => Err(format!("the argument `{name}` is missing")),
            Some(value) => Ok(as_text(value)),
        }
    }

    pub fn texts(&self, name: &str, most: usize) -> Result<Vec<String>, String> {
        let is_fit = |all: &Vec<String>| {
            (1..=most).contains(&all.len()) && all.iter().all(|text| !text.trim().is_empty())
        };
        let parsed = serde_json::from_str(&self.text(name)?).ok().filter(is_fit);
        parsed.ok_or_else(|| format!("`{name}` must be a list of 1 to {most} texts"))
    }

    /// The tool's command. A value stays inside its one argument, and cannot make that an option.
    pub fn fill(&self, tool: &Tool) -> Result<CommandLine, String> {
        let mut words = Vec::new();
        let mut takes_options = true;
        for word in &tool.command {
            let filled = self.fill_word(tool, word)?;
            let is_number = filled.parse::<f64>().is_ok_and(f64::is_finite);
            if takes_options && filled.starts_with('-') && !word.starts_with('-') && !is_number {
                return Err(format!("an argument must not begin with `-`: {filled}"));
            }
            takes_options &= word != "--";
            words.push(filled);
        }
        Ok(CommandLine::Arguments(words))
    }

    fn fill_word(&self, tool: &Tool, word: &str) -> Result<String, String> {
        let mut pieces = word.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('}') {
                Some((name, rest)) if tool.parameters.contains_key(name) => {
                    filled += &(self.text(name)? + rest)
                }
                _ => filled += &format!("{{{piece}"),
            }
        }
        Ok(filled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_one_argument_and_never_an_option() {
        for (command, a, filled) in [
            ("['ls', '{a}']", "x; rm *", Ok("ls 'x; rm *'")),
            ("['ls', '{a}/{b}', '{c}']", "{b}", Ok("ls '{b}/2' '{c}'")),
            ("['ls', '--name={a}']", "-l", Ok("ls --name=-l")),
            ("['ls', '--', '{a}']", "-l", Ok("ls -- -l")),
            ("['ls', '{a}']", "-5", Ok("ls -5")),
            ("['ls', '{a}']", "-inf", Err("must not begin with")),
            ("['ls', '{a}-l']", "", Err("must not begin with")),
            ("['ls', '{d}']", "", Err("`d` is missing")),
        ] {
            let tool = format!("command = {command}\nparameters = {{ a = '', b = '', d = '' }}");
            let tool = toml::from_str(&tool).unwrap();
            let arguments = Arguments::parse(&json!({ "a": a, "b": 2 }).to_string()).unwrap();
            match (arguments.fill(&tool), filled) {
                (Ok(line), Ok(words)) => assert_eq!(Some(line.words()), shlex::split(words)),
                (Err(error), Err(says)) => assert!(error.contains(says), "{error}"),
                (found, _) => panic!("{command}: {found:?}"),
            }
        }
    }
}
