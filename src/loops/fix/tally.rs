//! The counts that test runners print when they are done. Code that exits early prints none.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::text::pattern;

/// Patterns for the line of counts that each runner prints.
const SUMMARIES: [&str; 12] = [
    r"Ran \d+ tests? in .*", // unittest, Django
    r"(?:OK|FAILED) \((?:failures|errors|skipped|expected|unexpected).*", // and its verdict
    // pytest
    r"[= ]*(?:no tests ran|\d+ (?:passed|failed|skipped|errors?|x\w+|deselected)).* in [\d.]+ ?s.*",
    r"test result: .*",                                              // cargo test
    r" *Summary \[.*\] +\d+.* tests? run: .*",                       // nextest
    r" *Tests:? +\d+ [a-z].*",                                       // Jest, Vitest
    r" *\d+ (?:passing|failing|pending|pass|fail|skip)(?: \(.*\))?", // Mocha, Bun
    r"[#ℹ] (?:pass|fail|skipped|todo) +\d+",                         // node --test
    r"\d+ (?:examples?|runs?|tests?|specs?), .*\d+ failures?.*",     // RSpec, Minitest, ExUnit
    r"(?:\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+", // Maven
    r"(?:Passed|Failed)! +- Failed: .*",                             // dotnet test
    r"OK \(\d+ tests?, .*|Tests: \d+, Assertions: .*",               // PHPUnit
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The tests that passed or failed.
    pub ran: usize,
    pub skipped: usize,
    pub failed: usize,
}

impl Tally {
    /// Adds up the counts in `output`; `None` where it has none of a known runner.
    pub fn of(output: &str) -> Option<Self> {
        static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m"));
        static SUMMARY: LazyLock<Regex> =
            LazyLock::new(|| pattern(&format!("(?mR)^(?:{})$", SUMMARIES.join("|"))));
        let output = COLOUR.replace_all(output, "");
        let lines = SUMMARY.find_iter(&output).map(|line| counts(line.as_str()));
        let add = |a: [i64; 3], b: [i64; 3]| std::array::from_fn(|at| a[at].saturating_add(b[at]));
        let sums = lines.chain(verbose_go(&output)).reduce(add)?;
        let [ran, skipped, failed] = sums.map(|sum| usize::try_from(sum).unwrap_or(0));
        // pytest counts a failed subtest beside its test.
        let subtests = output.lines().filter(|line| line.starts_with("SUBFAIL"));
        Some(Self {
            ran: ran.saturating_sub(subtests.count()),
            skipped,
            failed,
        })
    }
}

/// What one line adds to the tests that ran, were skipped and failed.
fn counts(line: &str) -> [i64; 3] {
    static NUMBER_FIRST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?<count>\d+) (?<word>[a-z]+)"));
    static WORD_FIRST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?<word>(?:expected )?[A-Za-z]+)(?:=|:? +)(?<count>\d+)"));
    static WORD_FIRST_SIGN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^[#ℹ]|Failures:|Assertions:|\((?:failures|errors|skipped)|expected ")
    });
    let is_word_first =
        WORD_FIRST_SIGN.is_match(line) || line.contains(['!', '[']) && !line.contains("Summary");
    let pairs = match is_word_first {
        true => &WORD_FIRST,
        false => &NUMBER_FIRST,
    };
    let count = |words: &str| -> i64 {
        let is_wanted = |word: &str| words.split('|').contains(&&*word.to_ascii_lowercase());
        let wanted = pairs
            .captures_iter(line)
            .filter(|pair| is_wanted(&pair["word"]));
        let counts = wanted.filter_map(|pair| pair["count"].parse::<u32>().ok());
        counts.map(i64::from).sum()
    };
    let skipped =
        count("skipped|skip|skips|ignored|pending|todo|xfailed|expected failures|incomplete");
    // An error is left out, as it may be a second count of a test that passed or failed.
    let ran = match count("test|tests|run|runs|example|examples|spec|specs") {
        all if line.contains("Summary") => all,
        0 if !line.contains("skipped=") && !line.contains("failures=") => {
            count("passed|failed|passing|failing|pass|fail")
        }
        all => all - skipped,
    };
    let failed = count("failed|failing|fail|failure|failures|error|errors");
    [ran, skipped, failed]
}

/// Counts the lines of `go test`, which prints no counts and names passing tests only with `-v`.
fn verbose_go(output: &str) -> Option<[i64; 3]> {
    let count = |opening: &str| {
        let lines = output.lines().map(str::trim_start);
        lines.filter(|line| line.starts_with(opening)).count() as i64
    };
    let failed = count("--- FAIL: ");
    (count("=== RUN ") > 0).then(|| [count("--- PASS: ") + failed, count("--- SKIP: "), failed])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_says_that_three_tests_ran_and_one_was_skipped() {
        let failure = pattern("1 fail|failures=1,|FAIL|fail 1|Failed!|Failures: 1");
        for output in [
            "Ran 4 tests in 0.001s\n\nFAILED (failures=1, errors=1, skipped=1)",
            "Ran 4 tests in 0.001s\r\n\r\nOK (expected failures=1)\r\n",
            "\x1b[31m== 1 failed, 2 passed, 1 skipped, 1 error in 0.12s ==\x1b[0m",
            "3 passed, 1 xfailed, 2 warnings in 61.20s (0:01:01)",
            "test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out\n\
             test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out",
            "     Summary [   0.01s] 3 tests run: 2 passed, 1 failed, 1 skipped",
            "Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 skipped, 2 passed, 4 total",
            " Test Files  1 passed (1)\n      Tests  3 passed | 1 skipped (4)",
            "  2 passing (5ms)\n  1 pending\n  1 failing",
            "# tests 4\n# pass 2\n# fail 1\n# skipped 1\n# todo 0",
            "4 examples, 1 failure, 1 pending",
            "4 runs, 9 assertions, 1 failures, 0 errors, 1 skips",
            "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 1 s\n\
             [ERROR] Tests run: 4, Failures: 1, Errors: 0, Skipped: 1",
            "Failed!  - Failed:     1, Passed:     2, Skipped:     1, Total:     4",
            "Tests: 4, Assertions: 9, Failures: 1, Skipped: 1.",
            "=== RUN   A\n--- PASS: A\n--- FAIL: B\n    --- PASS: B/c\n--- SKIP: D",
        ] {
            let tally = Tally::of(output).unwrap();
            assert_eq!((tally.ran, tally.skipped), (3, 1), "{output}");
            assert_eq!(tally.failed > 0, failure.is_match(output), "{output}");
        }
        let uncounted = "--- FAIL: B\nok  \ttides\t0.1s\n3 gates passed";
        assert_eq!(Tally::of(uncounted), None);
    }
}
