//! The `.env` file that the user's program is likely to load, read as python-dotenv reads it.

use std::path::Path;
use std::sync::LazyLock;

use dotenv_ng_core::{EnvLoader, EnvMap, EnvSequence, Error};
use regex::{Captures, Regex};

use crate::file::{self, Limit};
use crate::text::{self, pattern};

/// Most lines that are passed over before a file is taken for something else.
const MAX_BAD_LINES: usize = 100;
/// Most variables that may each refer to the next.
const MAX_DEPTH: usize = 8;

/// The variables of the nearest `.env` in or above the script's folder, else the current one.
pub fn dotenv(script: Option<&Path>) -> Vec<(String, String)> {
    let script = script.and_then(|script| script.canonicalize().ok());
    let starts = [script, std::env::current_dir().ok()];
    let mut folders = starts.iter().flatten().flat_map(|start| start.ancestors());
    let file = folders.find_map(|folder| {
        text::decode_data(&file::read(&folder.join(".env"), Limit::Settings).ok()?)
    });
    let variables = parse(&file.unwrap_or_default()).unwrap_or_default();
    let expanded = |name: &String| Some((name.clone(), expand(name, &variables, &[])?));
    variables.keys().filter_map(expanded).collect()
}

/// Parses the assignments, passing over any line that is none.
fn parse(text: &str) -> Option<EnvMap> {
    let mut lines = Vec::from_iter(text.lines());
    for _ in 0..MAX_BAD_LINES {
        let text = lines.join("\n");
        let loader = EnvLoader::with_reader(text.as_bytes()).sequence(EnvSequence::InputOnly);
        match loader.load() {
            Err(Error::Parse(error, _)) => *lines.get_mut(error.line().checked_sub(1)?)? = "",
            loaded => return loaded.ok(),
        }
    }
    None
}

/// The value of `name`, with `${VAR}` and `${VAR:-default}` filled in. The environment wins over
/// the file. The library's substitution would also take the `$word` of a password.
fn expand(name: &str, variables: &EnvMap, outer: &[&str]) -> Option<String> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([^}:]*)(?::-([^}]*))?\}"));
    let is_finite = !outer.contains(&name) && outer.len() < MAX_DEPTH;
    let value = variables.get(name).filter(|_| is_finite)?;
    let fill = |found: &Captures| {
        let default = found.get(2).map_or("", |default| default.as_str());
        let in_file = || expand(&found[1], variables, &[outer, &[name]].concat());
        let value = std::env::var(&found[1]).ok().or_else(in_file);
        value.unwrap_or(default.to_owned())
    };
    Some(REFERENCE.replace_all(value, fill).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_what_python_dotenv_makes_of_it() {
        for (file, value) in [
            ("TIDE=abc # the paid one", "abc"),
            ("export TIDE = 'a#b'", "a#b"),
            ("TIDE=Bearer abc", "Bearer abc"),
            ("TIDE=\"one\ntwo\"", "one\ntwo"),
            ("TIDE=pa$word", "pa$word"),
            ("BARE\nnot a line\nTIDE=abc", "abc"),
            ("EBB=a\nFLOW=${EBB}b\nTIDE='${FLOW}c'", "abc"),
            ("TIDE=${EBB:-a b}${FLOW}", "a b"),
            ("TIDE=${TIDE}a", "a"),
        ] {
            let found = expand("TIDE", &parse(file).unwrap(), &[]);
            assert_eq!(found.as_deref(), Some(value), "{file}");
        }
    }
}
