//! `patch`: applies the edits within the limits that code, not the model, enforces.

use anyhow::{Context as _, bail};
use globset::{GlobSet, escape};
use itertools::Itertools;
use regex::Regex;
use similar::{ChangeTag, TextDiff};

use super::evasion::inline_tests;
use super::state::{Changes, FileEdit, State};
use crate::config::{Fix, globs};
use crate::engine::{Context, Done, Halt};
use crate::file;
use crate::services::Changed;
use crate::text::format::plural;

const INTERPRETERS: [&str; 9] = [
    "sh", "bash", "zsh", "python", "node", "ruby", "perl", "php", "pwsh",
];

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let attempt = state.attempt_of(cx.round);
    let Some(attempt) = attempt.filter(|attempt| attempt.outcome.is_empty()) else {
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
    for (path, file) in applied.clone().unwrap_or_default().0 {
        if file.original.is_none() && lane.file(&path, &state.tree.digest).await? != Ok(None) {
            let error = format!("{path} is taken by something that cannot be patched");
            applied = Err(error);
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
        let mut patterns = [&fix.protected[..], &fix.exclude].concat();
        patterns.extend([".*", "loop.toml"].map(String::from));
        for name in runners(&fix.test.words()).iter().chain(&fix.junit) {
            patterns.extend(file::inner_path(name).map(|path| format!("**/{}", escape(&path))));
        }
        Ok(Self {
            protected: globs(&patterns)?,
            max_changed_lines: fix.max_changed_lines,
        })
    }

    pub fn protects(&self, path: &str) -> bool {
        self.protected.is_match(path)
    }

    /// All the changes after `edits`, and how many lines those change. The error is for the model.
    pub fn apply(&self, state: &State, edits: &[FileEdit]) -> Result<(Changes, usize), String> {
        let mut changes = state.changes.clone();
        for edit in edits {
            self.apply_one(state, edit, &mut changes)?;
        }
        let changed_lines = |(path, now): (&String, &Changed)| {
            let kept = state.changes.get(path).map(|kept| kept.text.as_str());
            let before = kept.or(now.original.as_deref()).unwrap_or_default();
            let diff = TextDiff::from_lines(before, now.text.as_str());
            let lines = diff.iter_all_changes();
            lines.filter(|line| line.tag() != ChangeTag::Equal).count()
        };
        let most = self.max_changed_lines;
        match changes.iter().map(changed_lines).sum() {
            0 => Err("the edits change nothing".to_owned()),
            lines if lines > most => Err(format!(
                "the edits change {lines} lines, and a round may change {most}; mend one thing at \
                 a time"
            )),
            lines => Ok((changes, lines)),
        }
    }

    fn apply_one(&self, state: &State, edit: &FileEdit, all: &mut Changes) -> Result<(), String> {
        const MEND: &str = "mend the code that is tested";
        let path = file::inner_path(&edit.file)
            .ok_or_else(|| format!("{} is not a relative path inside the project", edit.file))?;
        if self.protects(&path) {
            return Err(format!("{path} is protected; {MEND}"));
        }
        let shown = state.files.get(&path).cloned();
        if shown.is_none() && !all.contains_key(&path) && state.tree.files.contains_key(&path) {
            return Err(format!(
                "{path} has not been shown; name it under `read` first"
            ));
        }
        let changed = all.entry(path.clone()).or_insert(Changed {
            text: shown.clone().unwrap_or_default(),
            original: shown,
        });
        let text = edited(&changed.text, edit).map_err(|why| format!("in {path}, {why}"))?;
        if inline_tests(&text) != inline_tests(&changed.text) {
            return Err(format!("the tests in {path} are protected; {MEND}"));
        }
        changed.text = text;
        Ok(())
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

/// Applies `edit` to `text`. Line ends do not count in `find`, and `replace` gets the local ones.
fn edited(text: &str, edit: &FileEdit) -> anyhow::Result<String> {
    let [find, replace] = [&edit.find, &edit.replace].map(|part| part.replace("\r\n", "\n"));
    let any_line_ends = Regex::new(&regex::escape(&find).replace('\n', r"\r?\n"));
    let any_line_ends = any_line_ends.ok().context("`find` is too long")?;
    let found = match any_line_ends.find_iter(text).collect_vec()[..] {
        _ if text.is_empty() && replace.is_empty() => {
            bail!("a new file needs at least a line break")
        }
        _ if text.is_empty() && find.is_empty() => return Ok(edit.replace.clone()),
        _ if find.is_empty() => bail!("`find` is empty, and the file is not"),
        [] if text.is_empty() => {
            bail!("there is nothing to find, as there is no UTF-8 text of that name")
        }
        [] => bail!("this text does not occur: {}", edit.find),
        [found] => found,
        ref all => {
            let (times, find) = (all.len(), &edit.find);
            bail!("this text occurs {times} times, so give more of it: {find}")
        }
    };
    let (before, rest) = text.split_at(found.start());
    let line_end = rest.find('\n').map(|at| before.len() + at);
    let line_end = line_end.or(text.rfind('\n'));
    let is_crlf = line_end.is_some_and(|at| text[..at].ends_with('\r'));
    let replace = replace.replace('\n', if is_crlf { "\r\n" } else { "\n" });
    Ok([before, &replace, &text[found.end()..]].concat())
}

/// The changes as a diff for `git apply` or `patch -p1`.
pub fn unified(changes: &Changes) -> String {
    let of_file = |(path, file): (&String, &Changed)| {
        // `patch` takes a name to end at a space, unless a tab follows it.
        let tab = if path.contains(' ') { "\t" } else { "" };
        let (old_name, old_text) = match &file.original {
            Some(text) => (format!("a/{path}{tab}"), text.as_str()),
            None => ("/dev/null".to_owned(), ""),
        };
        let new_name = format!("b/{path}{tab}");
        let diff = TextDiff::from_lines(old_text, file.text.as_str());
        diff.unified_diff().header(&old_name, &new_name).to_string()
    };
    changes.iter().map(of_file).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    fn apply(file: &str, find: &str, replace: &str) -> Result<String, String> {
        let settings = testing::settings(&[
            "kind=fix",
            "models.worker.model=m",
            "fix.test=sh check.sh",
            "fix.max_changed_lines=3",
        ]);
        let mut state = State::default();
        let text = "x = 1\r\ny = 1\r\n";
        state.files.insert("a.py".into(), text.into());
        state.tree.files.insert("b.py".into(), 1);
        let edit = FileEdit {
            file: file.into(),
            find: find.into(),
            replace: replace.into(),
        };
        let (changes, _) = Limits::of(&settings.fix).unwrap().apply(&state, &[edit])?;
        Ok(unified(&changes))
    }

    #[test]
    fn an_edit_keeps_the_line_endings_of_its_file() {
        assert_eq!(
            apply("./a.py", "x = 1\ny", "x = 2\ny").unwrap(),
            "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n-x = 1\r\n+x = 2\r\n y = 1\r\n"
        );
        let longer = apply("a.py", "y = 1", "y = 1\nz = 1").unwrap();
        assert!(longer.ends_with("+z = 1\r\n"));
        let new = apply("c.py", "", "z\n").unwrap();
        assert!(new.starts_with("--- /dev/null\n+++ b/c.py\n"));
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
            let limits = Limits::of(&fix).unwrap();
            assert_eq!(limits.protects(path), is_protected, "{test}: {path}");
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
