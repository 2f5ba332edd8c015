//! What a test run comes to. An exit code of 0 is not enough for a pass: there must be evidence
//! that the tests which failed before have run.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::evasion::Additions;
use super::junit::{self, TestCase};
use super::tally::Tally;
use crate::loops::view::short_line;
use crate::services::Ran;
use crate::text::format::{plural, some_of};
use crate::text::{pattern, truncate};

const MESSAGE_CELLS: usize = 200;
/// Room for the details that a runner wrote to its XML alone.
const DETAIL_BYTES: usize = 16 << 10;
/// Least room for the details of one failure.
const MIN_DETAIL_BYTES: usize = 600;
/// The name of a failure that is not that of one test.
const WHOLE_COMMAND: &str = "test command";
const MAY_EXIT: &str = "the patch can end the process, and nothing shows that the tests ran; do \
                        without that, or have fix.test report each test";
const SKIPS: &str = "the patch has tests skipped";
const NONE_RAN: &str = "no test ran";

/// The results of a test run. `failures` is empty only if all of `total` have passed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestResults {
    pub passed: usize,
    pub total: usize,
    /// The name and the message of each failure.
    pub failures: Vec<(String, String)>,
    /// The command's output, and any details that are only in its XML.
    pub output: String,
    pub is_timed_out: bool,
    /// How many tests JUnit XML has reported, now or before.
    cases: usize,
    /// The tests that JUnit XML has reported as failing, now or before.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    owed: BTreeSet<String>,
    /// The highest counts that the runner has printed, now or before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tally: Option<Tally>,
    /// Whether the command succeeded without the evidence for it.
    #[serde(skip)]
    is_unproven: bool,
}

impl TestResults {
    /// Reads a run of the tests with `patch`. Also returns why the XML could not be used.
    pub fn of(ran: &Ran, before: Option<&Self>, patch: &Additions) -> (Self, Option<String>) {
        let untested = Self::default();
        let before = before.unwrap_or(&untested);
        let xml = ran.collected.as_deref();
        let parsed = xml.map_or(Err("it was not written".to_owned()), junit::cases);
        let unusable = parsed.as_ref().err().cloned();
        let is_skipped = |case: &mut TestCase| case.is_skipped && case.failure.is_none();
        let mut cases = parsed.unwrap_or_default();
        let skipped = cases.extract_if(.., is_skipped).count();
        let tally = match unusable {
            None => Some(Tally {
                ran: cases.len(),
                skipped,
                failed: 0,
            }),
            Some(_) => Tally::of(&ran.output),
        };
        let mut results = Self {
            passed: cases.iter().filter(|case| case.failure.is_none()).count(),
            total: cases.len(),
            output: ran.transcript(),
            is_timed_out: ran.is_timed_out,
            cases: cases.len().max(before.cases),
            owed: before.owed.clone(),
            tally: itertools::chain(tally, before.tally).max_by_key(|tally| tally.ran),
            ..Self::default()
        };
        let absent = before.owed_but_not_in(&cases);
        let lost = absent.len().max(results.cases - cases.len());
        let printed_failures = tally.map_or(0, |tally| tally.failed);
        let is_complete = unusable.is_none() || !ran.is_abridged();
        let problem = match (&ran.failure, lost) {
            (_, 1..) if absent.is_empty() => Some(not_run(lost)),
            (_, 1..) => Some(format!("{}: {}", not_run(lost), some_of(absent.iter()))),
            _ if results.passed < results.total => None,
            (Some(how), _) => Some(with_last_line(how, &ran.output)),
            // A pipe, as in `pytest | tail`, loses the exit code.
            (None, _) if printed_failures > 0 => {
                let failures = plural(printed_failures, "failure");
                Some(format!("the runner counts {failures}"))
            }
            (None, _) if patch.may_exit() && counts_files(ran) => Some(MAY_EXIT.to_owned()),
            (None, _) => doubt(tally, before.tally, is_complete, patch),
        };
        results.add_failures(cases, &ran.output);
        if let Some(problem) = problem {
            results.is_unproven =
                ran.failure.is_none() && (printed_failures == 0 || patch.may_exit());
            if results.is_unproven || lost > 0 {
                results.output += &format!("\n[{problem}]");
            }
            results.failures.push((WHOLE_COMMAND.to_owned(), problem));
            results.total += lost.max(1);
        } else if results.total == 0 {
            (results.passed, results.total) = (1, 1);
        }
        (results, unusable)
    }

    /// The tests that have failed before and are not among `cases`. A test's parameters do not
    /// count, as they may come from the code that is patched.
    fn owed_but_not_in(&self, cases: &[TestCase]) -> Vec<&String> {
        let stem = |name: &str| name.split('[').next().map(String::from);
        let present: HashSet<_> = cases.iter().map(|case| stem(&case.name)).collect();
        let is_absent = |name: &&String| !present.contains(&stem(name));
        self.owed.iter().filter(is_absent).collect()
    }

    /// Adds the failures. They share the room for details, and each keeps its beginning and end.
    fn add_failures(&mut self, cases: Vec<TestCase>, printed: &str) {
        let failed = |case: TestCase| Some((case.name, case.failure?));
        let failures = cases.into_iter().filter_map(failed).collect_vec();
        let share = (DETAIL_BYTES / failures.len().max(1)).max(MIN_DETAIL_BYTES);
        for (at, (name, failure)) in failures.into_iter().enumerate() {
            if at * share < DETAIL_BYTES && !printed.contains(&failure.details) {
                self.output += &format!("\n\n{name}: {}", abridged(&failure.details, share));
            }
            if failure.is_of_a_test {
                self.owed.insert(name.clone());
            }
            let message = short_line(&failure.message, MESSAGE_CELLS);
            self.failures.push((name, message));
        }
    }

    pub fn is_worse_than(&self, other: &Self) -> bool {
        let is_lower =
            self.passed.saturating_mul(other.total) < other.passed.saturating_mul(self.total);
        is_lower || self.is_unproven || (self.is_timed_out && !other.is_timed_out)
    }

    pub fn summary(&self) -> String {
        match self.failures.last() {
            Some((_, why)) if self.is_unproven || self.cases == 0 => why.clone(),
            _ if self.cases > 0 => format!("{} of {} pass", self.passed, self.total),
            _ => "the tests pass".to_owned(),
        }
    }
}

/// Why a command that has succeeded proves nothing. Counts that are not `is_complete` may be short.
fn doubt(
    now: Option<Tally>,
    before: Option<Tally>,
    is_complete: bool,
    patch: &Additions,
) -> Option<String> {
    let skipped_before = before.unwrap_or_default().skipped;
    let doubt = match (now, before) {
        (None, Some(_)) if is_complete => "the tests did not run to their end",
        (None, _) if patch.may_exit() => MAY_EXIT,
        (None, _) if patch.may_skip() => SKIPS,
        (None, _) => return None,
        (Some(now), _) if now.ran == 0 && is_complete => NONE_RAN,
        (Some(now), Some(before)) if now.ran < before.ran && is_complete => {
            return Some(not_run(before.ran - now.ran));
        }
        (Some(now), _) if now.skipped > skipped_before && patch.may_skip() => SKIPS,
        (Some(_), _) if patch.may_exit() && (patch.may_forge() || !is_complete) => {
            "the patch can end the process, and its counts may not be the runner's"
        }
        _ => return None,
    };
    Some(doubt.to_owned())
}

/// Whether a file has passed as one test, as in `node --test` it does if it exits early.
fn counts_files(ran: &Ran) -> bool {
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:ok \d+ - |✔ |<testcase name=")\S+\.[cm]?[jt]s\b"#));
    FILE.is_match(&ran.output) || ran.collected.iter().any(|xml| FILE.is_match(xml))
}

fn abridged(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(bytes * 2 / 3);
    let tail = text.ceil_char_boundary(text.len() - bytes / 3);
    let note = format!("[{} bytes left out]", tail - head);
    [&text[..head], &note, &text[tail..]].join("\n")
}

fn not_run(tests: usize) -> String {
    format!("{} did not run this time", plural(tests, "test"))
}

fn with_last_line(failure: &str, output: &str) -> String {
    let last = output.trim_end().lines().next_back().unwrap_or_default();
    let message = format!("{failure}: {}", truncate(last, MESSAGE_CELLS));
    message.trim_end_matches([':', ' ']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each test: a dot passes, `F` fails, `E` cannot be loaded and `s` is skipped.
    fn results(exit: i32, cases: Option<&str>, before: Option<&TestResults>) -> TestResults {
        let case = |(at, mark)| {
            let inside = match mark {
                'F' => "<failure message='1 != 2'>\x1b[31mtrace</failure>",
                'E' => "<error>Traceback\nKeyError</error>",
                's' => "<skipped/>",
                _ => "",
            };
            format!("<testcase name='t{at}'>{inside}</testcase>")
        };
        let suite = |marks: &str| String::from_iter(marks.chars().enumerate().map(case));
        let ran = Ran {
            failure: (exit != 0).then(|| format!("exit code {exit}")),
            code: Some(exit),
            is_timed_out: false,
            output: String::new(),
            collected: cases.map(|marks| format!("<testsuite>{}</testsuite>", suite(marks))),
        };
        TestResults::of(&ran, before, &Additions::of(&Default::default())).0
    }

    #[test]
    fn only_a_run_in_which_every_test_ran_and_passed_is_green() {
        let [before, linted] = ["..F", ".."].map(|cases| results(1, Some(cases), None));
        for (exit, cases, before, counts) in [
            (0, None, None, (1, 1, 0)),
            (1, None, None, (0, 1, 1)),
            (1, Some(".FEs"), None, (1, 3, 2)),
            (0, Some(".F"), None, (1, 2, 1)),
            (2, Some(".."), None, (2, 3, 1)),
            (0, Some("..."), Some(&before), (3, 3, 0)),
            (0, Some("..s"), Some(&before), (2, 3, 1)),
            (0, Some("..s."), Some(&before), (3, 4, 1)),
            (0, None, Some(&before), (0, 3, 1)),
            (0, Some(".."), Some(&linted), (2, 2, 0)),
            (0, Some("ss"), None, (0, 1, 1)),
        ] {
            let found = results(exit, cases, before);
            let found = (found.passed, found.total, found.failures.len());
            assert_eq!(found, counts, "{exit} {cases:?}");
        }
    }

    #[test]
    fn a_failure_that_is_only_in_the_xml_reaches_the_output() {
        let found = results(1, Some("E"), None);
        assert_eq!(found.failures, [("t0".to_owned(), "KeyError".to_owned())]);
        assert!(found.output.ends_with("t0: Traceback\nKeyError"));
    }
}
