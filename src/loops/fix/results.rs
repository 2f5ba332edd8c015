//! What a test run comes to: by its JUnit XML where there is any, and else by its exit code.

use roxmltree::{Document, Node};
use serde::{Deserialize, Serialize};

use crate::services::Ran;
use crate::text::format::plural;
use crate::text::{one_line, truncate};

const MESSAGE_CELLS: usize = 200;
/// Of the details that a runner wrote to its XML alone.
const DETAIL_BYTES: usize = 16 << 10;
const WHOLE: &str = "test command";
const NONE_RAN: &str = "no test ran";

/// `failures` is empty only if all of `total` have passed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    pub passed: usize,
    pub total: usize,
    /// The name and the message of each.
    pub failures: Vec<(String, String)>,
    /// As the command gave it.
    pub output: String,
    pub is_timed_out: bool,
    /// The tests that JUnit XML has named, now or before.
    cases: usize,
}

struct Case {
    name: String,
    /// The message, and the details.
    failure: Option<(String, String)>,
}

impl Results {
    /// Tests that ran `before` count as failed if they no longer do, so a patch gains nothing by
    /// skipping them or by exiting early. Also returns why the XML could not be used.
    pub fn of(ran: &Ran, before: Option<&Self>) -> (Self, Option<String>) {
        let parsed = ran
            .collected
            .as_deref()
            .map_or(Err("it was not written".to_owned()), cases);
        let (unusable, cases) = (parsed.as_ref().err().cloned(), parsed.unwrap_or_default());
        let mut results = Self {
            passed: cases.iter().filter(|case| case.failure.is_none()).count(),
            total: cases.len(),
            failures: Vec::new(),
            output: ran.transcript(),
            is_timed_out: ran.is_timed_out,
            cases: cases.len(),
        };
        let mut room = DETAIL_BYTES;
        for (name, (message, details)) in cases
            .into_iter()
            .filter_map(|own| Some((own.name, own.failure?)))
        {
            let full = if details.is_empty() {
                &message
            } else {
                &details
            };
            if full.len() <= room && !ran.output.contains(full) {
                room -= full.len();
                results.output += &format!("\n\n{name}: {full}");
            }
            let short = if message.is_empty() {
                last_line(&details)
            } else {
                &message
            };
            results
                .failures
                .push((name, truncate(&one_line(short), MESSAGE_CELLS).into_owned()));
        }
        let expected = before.map_or(0, |own| own.cases);
        match (expected.saturating_sub(results.total), &ran.failure) {
            (lost @ 1.., _) => {
                let problem = format!("{} did not run this time", plural(lost, "test"));
                results.output += &format!("\n[{problem}]");
                results.failures.push((WHOLE.to_owned(), problem));
                (results.total, results.cases) = (expected, expected);
            }
            (_, Some(how)) if results.failures.is_empty() => {
                let last = truncate(last_line(&ran.output), MESSAGE_CELLS);
                results.failures.push((
                    WHOLE.to_owned(),
                    format!("{how}: {last}")
                        .trim_end_matches([':', ' '])
                        .to_owned(),
                ));
                results.total += 1;
            }
            _ if unusable.as_deref() == Some(NONE_RAN) => {
                results
                    .failures
                    .push((WHOLE.to_owned(), NONE_RAN.to_owned()));
                results.total = 1;
            }
            _ if results.total == 0 => (results.passed, results.total) = (1, 1),
            _ => {}
        }
        (results, unusable)
    }

    pub fn is_worse_than(&self, other: &Self) -> bool {
        let is_lower =
            self.passed.saturating_mul(other.total) < other.passed.saturating_mul(self.total);
        is_lower || (self.is_timed_out && !other.is_timed_out)
    }

    pub fn summary(&self) -> String {
        match self.failures.first() {
            _ if self.cases > 0 => format!("{} of {} pass", self.passed, self.total),
            Some((_, how)) => how.clone(),
            None => "the tests pass".to_owned(),
        }
    }
}

fn last_line(text: &str) -> &str {
    text.trim_end().lines().next_back().unwrap_or_default()
}

/// Without those that were skipped.
fn cases(xml: &str) -> Result<Vec<Case>, String> {
    // Runners copy colour codes into their XML, where no parser allows them.
    let xml = xml.replace(|c: char| c.is_control() && !c.is_ascii_whitespace(), "");
    let document =
        Document::parse(&xml).map_err(|error| format!("it is not valid XML: {error}"))?;
    let case = |node: Node| {
        let child = |names: &[&str]| {
            node.children()
                .find(|own| names.contains(&own.tag_name().name()))
        };
        let parts = ["classname", "name"]
            .into_iter()
            .filter_map(|key| node.attribute(key));
        let failure = child(&["failure", "error"]).map(|own| {
            let [message, details] = [own.attribute("message"), own.text()]
                .map(|text| text.unwrap_or_default().trim().to_owned());
            (message, details)
        });
        let name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join(".");
        (failure.is_some() || child(&["skipped"]).is_none()).then_some(Case { name, failure })
    };
    let nodes = document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"));
    let cases = Vec::from_iter(nodes.filter_map(case));
    (!cases.is_empty())
        .then_some(cases)
        .ok_or(NONE_RAN.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(exit: i32, cases: Option<&str>, before: Option<&Results>) -> Results {
        let case = |mark| match mark {
            'F' => {
                "<testcase name='f'><failure message='1 != 2'>\x1b[31mtrace</failure></testcase>"
            }
            'E' => "<testcase name='e'><error>trace\nKeyError</error></testcase>",
            's' => "<testcase name='s'><skipped/></testcase>",
            _ => "<testcase classname='c' name='p'/>",
        };
        let ran = Ran {
            failure: (exit != 0).then(|| format!("exit code {exit}")),
            code: Some(exit),
            is_timed_out: false,
            output: String::new(),
            collected: cases.map(|own| {
                format!(
                    "<testsuites><testsuite>{}</testsuite></testsuites>",
                    String::from_iter(own.chars().map(case))
                )
            }),
        };
        Results::of(&ran, before).0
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
            (0, None, Some(&before), (0, 3, 1)),
            (0, Some(".."), Some(&linted), (2, 2, 0)),
            (0, Some("ss"), None, (0, 1, 1)),
        ] {
            let own = results(exit, cases, before);
            assert_eq!(
                (own.passed, own.total, own.failures.len()),
                counts,
                "{exit} {cases:?}"
            );
        }
    }

    #[test]
    fn a_failure_that_is_only_in_the_xml_reaches_the_output() {
        let own = results(1, Some("E"), None);
        assert_eq!(own.failures, [("e".to_owned(), "KeyError".to_owned())]);
        assert!(own.output.ends_with("e: trace\nKeyError"));
    }
}
