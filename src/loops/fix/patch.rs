//! `patch`: applies the edits within the limits that code, not the model, enforces.

use globset::GlobSet;
use regex::Regex;
use similar::{ChangeTag, TextDiff};

use super::evasion::inline_tests;
use super::state::{Changes, Edit, State};
use crate::config::{Fix, globs};
use crate::engine::{Context, Done, Halt};
use crate::file;
use crate::services::Changed;
use crate::text::format::plural;

const INTERPRETERS: [&str; 9] = [
    "sh", "bash", "zsh", "python", "node", "ruby", "perl", "php", "pwsh",
];

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let Some(attempt) = state
        .attempts
        .last()
        .filter(|own| own.round == cx.round && own.outcome.is_empty())
    else {
        return Ok(Done::skipped("no patch"));
    };
    if attempt.edits.is_empty() {
        let note = format!("asked to see {}", attempt.read.join(", "));
        state.conclude(&note, false);
        return Ok(Done::skipped(note));
    }
    // Checked again, as the edits or the limits may have been changed since in a replay.
    let mut applied = Limits::of(&cx.settings.fix)?.apply(state, &attempt.edits);
    let mut lane = cx.lane();
    for (path, _) in applied
        .clone()
        .iter()
        .flat_map(|(trial, _)| trial)
        .filter(|(_, own)| own.original.is_none())
    {
        if lane.file(path, &state.tree.digest).await? != Ok(None) {
            applied = Err(format!(
                "{path} is taken by something that cannot be patched"
            ));
        }
    }
    Ok(match applied {
        Ok((trial, lines)) => {
            state.trial = Some(trial);
            Done::ok(format!("{} changed", plural(lines, "line")))
        }
        Err(error) => {
            state.conclude(&format!("refused: {error}"), false);
            Done::failed(error)
        }
    })
}

pub struct Limits {
    protected: GlobSet,
    max_changed_lines: usize,
}

impl Limits {
    /// The script that runs the tests, its results and hidden files are protected in any case.
    pub fn of(fix: &Fix) -> Result<Self, globset::Error> {
        let named = runners(&fix.test.words())
            .into_iter()
            .chain(fix.junit.clone());
        let always = named
            .filter_map(|name| Some(format!("**/{}", globset::escape(&file::inner_path(&name)?))))
            .chain([".*", "loop.toml"].map(String::from));
        let patterns = [&fix.protected[..], &fix.exclude, &Vec::from_iter(always)].concat();
        Ok(Self {
            protected: globs(&patterns)?,
            max_changed_lines: fix.max_changed_lines,
        })
    }

    pub fn protects(&self, path: &str) -> bool {
        self.protected.is_match(path)
    }

    /// All the changes after `edits`, and how many lines those change. The error is for the model.
    pub fn apply(&self, state: &State, edits: &[Edit]) -> Result<(Changes, usize), String> {
        let mut changes = state.changes.clone();
        for edit in edits {
            let path = file::inner_path(&edit.file).ok_or_else(|| {
                format!("{} is not a relative path inside the project", edit.file)
            })?;
            if self.protects(&path) {
                return Err(format!("{path} is protected; mend the code that is tested"));
            }
            let shown = state.files.get(&path).cloned();
            if shown.is_none()
                && !changes.contains_key(&path)
                && state.tree.files.contains_key(&path)
            {
                return Err(format!(
                    "{path} has not been shown; name it under `read` first"
                ));
            }
            let changed = changes.entry(path.clone()).or_insert(Changed {
                text: shown.clone().unwrap_or_default(),
                original: shown,
            });
            let text = edited(&changed.text, edit).map_err(|why| format!("in {path}, {why}"))?;
            if inline_tests(&text) != inline_tests(&changed.text) {
                return Err(format!(
                    "the tests in {path} are protected; mend the code that is tested"
                ));
            }
            changed.text = text;
        }
        let lines = |(path, now): (&String, &Changed)| {
            let before = state
                .changes
                .get(path)
                .map(|own| &own.text)
                .or(now.original.as_ref());
            let diff = TextDiff::from_lines(before.map_or("", String::as_str), now.text.as_str());
            diff.iter_all_changes()
                .filter(|own| own.tag() != ChangeTag::Equal)
                .count()
        };
        match (changes.iter().map(lines).sum(), self.max_changed_lines) {
            (0, _) => Err("the edits change nothing".to_owned()),
            (lines, most) if lines > most => Err(format!(
                "the edits change {lines} lines, and a round may change {most}; mend one thing at \
                 a time"
            )),
            (lines, _) => Ok((changes, lines)),
        }
    }
}

/// The files that a command line starts, and those that could take the place of a Python module.
fn runners(words: &[String]) -> Vec<String> {
    let is_interpreter = |word: &str| {
        let program = word.rsplit('/').next().unwrap_or(word);
        INTERPRETERS.contains(&program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
    };
    let (mut found, mut is_script, mut previous) = (Vec::new(), false, "");
    for word in words {
        let name = word.trim_end_matches(';');
        if previous == "-m" {
            let module = name.replace('.', "/");
            found.extend([".py", "/__init__.py", "/__main__.py"].map(|rest| module.clone() + rest));
        } else if !name.starts_with('-') {
            let is_first = ["", "&&", "||", "|"].contains(&previous)
                || previous.ends_with(';')
                || previous.contains('=');
            found.extend((is_script || (is_first && name.contains('/'))).then(|| name.to_owned()));
        }
        is_script = is_interpreter(name) || (is_script && name.starts_with('-'));
        previous = word;
    }
    found
}

/// Line ends do not count in `find`, and `replace` gets those of the place that it goes to.
fn edited(text: &str, edit: &Edit) -> Result<String, String> {
    let [find, replace] = [&edit.find, &edit.replace].map(|part| part.replace("\r\n", "\n"));
    let any_line_ends = Regex::new(&regex::escape(&find).replace('\n', r"\r?\n"));
    let any_line_ends = any_line_ends.map_err(|_| "`find` is too long".to_owned())?;
    match Vec::from_iter(any_line_ends.find_iter(text))[..] {
        _ if text.is_empty() && replace.is_empty() => {
            Err("a new file needs at least a line break".to_owned())
        }
        _ if text.is_empty() && find.is_empty() => Ok(edit.replace.clone()),
        _ if find.is_empty() => Err("`find` is empty, and the file is not".to_owned()),
        [] if text.is_empty() => {
            Err("there is nothing to find, as there is no UTF-8 text of that name".to_owned())
        }
        [] => Err(format!("this text does not occur: {}", edit.find)),
        [found] => {
            let next = text[found.start()..]
                .find('\n')
                .map(|at| found.start() + at);
            let is_crlf = next
                .or(text.rfind('\n'))
                .is_some_and(|at| text[..at].ends_with('\r'));
            let replace = replace.replace('\n', if is_crlf { "\r\n" } else { "\n" });
            Ok([&text[..found.start()], &replace, &text[found.end()..]].concat())
        }
        ref all => Err(format!(
            "this text occurs {} times, so give more of it: {}",
            all.len(),
            edit.find
        )),
    }
}

/// For `git apply` or `patch -p1`.
pub fn unified(changes: &Changes) -> String {
    let of_file = |(path, own): (&String, &Changed)| {
        // `patch` takes a name to end at a space, unless a tab follows it.
        let name = |side: &str| {
            format!(
                "{side}/{path}{}",
                if path.contains(' ') { "\t" } else { "" }
            )
        };
        let old = own
            .original
            .as_ref()
            .map_or("/dev/null".to_owned(), |_| name("a"));
        let diff = TextDiff::from_lines(
            own.original.as_deref().unwrap_or_default(),
            own.text.as_str(),
        );
        diff.unified_diff().header(&old, &name("b")).to_string()
    };
    changes.iter().map(of_file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    fn apply(file: &str, find: &str, replace: &str) -> Result<String, String> {
        let fix = testing::settings(&[
            "kind=fix",
            "models.worker.model=m",
            "fix.test=sh check.sh",
            "fix.max_changed_lines=3",
        ])
        .fix;
        let mut state = State::default();
        state
            .files
            .insert("a.py".into(), "x = 1\r\ny = 1\r\n".into());
        state.tree.files.insert("b.py".into(), 1);
        let edit = Edit {
            file: file.into(),
            find: find.into(),
            replace: replace.into(),
        };
        let (changes, _) = Limits::of(&fix).unwrap().apply(&state, &[edit])?;
        Ok(unified(&changes))
    }

    #[test]
    fn an_edit_keeps_the_line_endings_of_its_file() {
        assert_eq!(
            apply("./a.py", "x = 1\ny", "x = 2\ny").unwrap(),
            "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n-x = 1\r\n+x = 2\r\n y = 1\r\n"
        );
        assert!(
            apply("a.py", "y = 1", "y = 1\nz = 1")
                .unwrap()
                .ends_with("+z = 1\r\n")
        );
        assert!(
            apply("c.py", "", "z\n")
                .unwrap()
                .starts_with("--- /dev/null\n+++ b/c.py\n")
        );
    }

    #[test]
    fn what_runs_the_tests_is_protected_and_what_is_tested_is_not() {
        for (test, path, is_protected) in [
            ("CI=1 sh check.sh", "check.sh", true),
            ("cd x && ./run", "x/run", true),
            ("uv run python3.12 -u check.py", "check.py", true),
            ("python3 -m unittest", "unittest.py", true),
            ("python3 -m pytest src", "pytest/__main__.py", true),
            ("python3 -m pytest src", "src/a.py", false),
            ("cc a.c && ./a.out", "a.c", false),
        ] {
            let fix = Fix {
                test: crate::config::CommandLine::Shell(test.into()),
                ..Fix::default()
            };
            assert_eq!(
                Limits::of(&fix).unwrap().protects(path),
                is_protected,
                "{test}: {path}"
            );
        }
    }

    #[test]
    fn an_edit_beyond_the_limits_is_refused_with_the_reason() {
        for (file, find, replace, says) in [
            ("tests/a.py", "", "x", "is protected"),
            ("pkg//Test_a.py", "", "x", "is protected"),
            ("check.sh", "", "x", "is protected"),
            (".git/hooks/pre-commit", "", "x", "is protected"),
            ("src/../tests/a.py", "", "x", "not a relative path"),
            ("/etc/a", "", "x", "not a relative path"),
            ("b.py", "", "x", "has not been shown"),
            ("a.py", "", "x", "`find` is empty"),
            ("a.py", "z", "x", "does not occur"),
            ("a.py", "= 1", "x", "occurs 2 times"),
            ("a.py", "x", "x", "change nothing"),
            ("a.py", "x", "a\nb\nc", "change 4 lines"),
        ] {
            let error = apply(file, find, replace).unwrap_err();
            assert!(error.contains(says), "{file}: {error}");
        }
    }
}
