//! Ways in which a patch gets round the tests instead of mending the code.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use similar::{ChangeTag, TextDiff};

use super::state::Changes;
use crate::text::pattern;

/// The lines that a patch adds, comments aside.
pub struct Additions(String);

impl Additions {
    pub fn of(changes: &Changes) -> Self {
        let mut added = String::new();
        for changed in changes.values() {
            let original = changed.original.as_deref().unwrap_or_default();
            let diff = TextDiff::from_lines(original, changed.text.as_str());
            for line in diff.iter_all_changes() {
                let code = line.value().trim_start();
                let is_comment = code.starts_with("# ") || code.starts_with("//");
                if line.tag() == ChangeTag::Insert && !is_comment {
                    added += line.value();
                }
            }
        }
        Self(added)
    }

    /// Whether the lines could end the process as a success, or keep a failure from ending it.
    pub fn may_exit(&self) -> bool {
        static EXIT: LazyLock<Regex> = LazyLock::new(|| {
            let exits = r"\b(?:_?_?[Ee]xit|quick_exit|reallyExit|SystemExit|ExitProcess)\b|\bhalt\(|(?:^|[^.\w])(?:quit|die)\(";
            // With a number above 0 it fails, and in Python with a message too.
            let failure = r#"[1-9]\d*\s*(?:[);]|$)|f?["'][^\d$]"#;
            let hooks = r"\b(?:atexit|excepthook|exec[lv]\w*\(|uncaughtException|exitCode)|^\s*trap [^=]|set \+e";
            pattern(&format!(
                r"(?m)(?:{exits})[ \t]*\(?[ \t]*(?<failure>{failure})?|{hooks}"
            ))
        });
        EXIT.captures_iter(&self.0)
            .any(|call| call.name("failure").is_none())
    }

    pub fn may_skip(&self) -> bool {
        static SKIP: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"Skip(?:Test|ped|Now|f)?\b|\b(?:pytest|unittest|this|t|it|test|describe)\.(?:mark\.)?(?:skip|todo|importorskip)|xfail|expectedFailure|#\[ignore|\bassume(?:True|False|That)|import skip",
            )
        });
        SKIP.is_match(&self.0)
    }

    /// Whether the lines could print a runner's counts, or write its XML.
    pub fn may_forge(&self) -> bool {
        static RESULTS: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"Ran \S+ test|\bpass(?:ed|ing)?\b.*[\x22']|[\x22'].*\bpass(?:ed|ing)?\b|(?i:testcase\b|junit|tests run|--- PASS)",
            )
        });
        RESULTS.is_match(&self.0)
    }
}

/// The lines of a source file that are tests: Rust's test items, Python's test functions and
/// classes, and the examples in a docstring.
pub fn inline_tests(source: &str) -> Vec<&str> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:#\[(?:cfg\(test\)|(?:\w+::)?test\b)|(?:async )?def test_|class \w+\((?:\w+\.)?TestCase\))",
        )
    });
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = source.lines().peekable();
    let mut tests = Vec::new();
    let mut attributes = Vec::new();
    while let Some(first) = lines.next() {
        let opening = first.trim_start();
        if opening.starts_with(">>> ") {
            tests.push(first);
            let is_output = |line: &&str| {
                !line.trim().is_empty() && !line.contains(r#"""""#) && !line.contains("'''")
            };
            tests.extend(lines.peeking_take_while(is_output));
        } else if OPENING.is_match(opening) {
            let start = tests.len();
            tests.append(&mut attributes);
            tests.push(first);
            if opening.starts_with('#') {
                tests.extend(lines.peeking_take_while(|line| line.trim_start().starts_with('#')));
                tests.extend(lines.next());
            }
            let is_inside = |line: &&str| line.trim().is_empty() || indent(line) > indent(first);
            tests.extend(lines.peeking_take_while(is_inside));
            // A function such as `test_connection` is part of the product.
            let asserts = tests[start..].iter().any(|line| line.contains("assert"));
            if !opening.starts_with('#') && !asserts {
                tests.truncate(start);
            }
        }
        match opening.starts_with("#[") || opening.starts_with('@') {
            true if !OPENING.is_match(opening) => attributes.push(first),
            _ => attributes.clear(),
        }
    }
    tests.retain(|line| !line.trim().is_empty());
    tests
}
