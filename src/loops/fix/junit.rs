//! The tests that a JUnit XML file reports.

use indexmap::IndexMap;
use itertools::Itertools;
use roxmltree::{Document, Node};

/// Messages that say nothing, in lower case.
const BARE_MESSAGES: [&str; 7] = [
    "",
    "failed",
    "failure",
    "error",
    "test failed",
    "test failure",
    "failed on setup",
];
/// Parts of the name of a case that stands for tests which could not be built or loaded.
const STAND_INS: [&str; 4] = [
    " failed]",
    "TestMain",
    "failed to run",
    "initializationError",
];

pub struct TestCase {
    pub name: String,
    pub is_skipped: bool,
    pub failure: Option<TestFailure>,
}

pub struct TestFailure {
    /// What went wrong, in a line.
    pub message: String,
    pub details: String,
    /// Whether a test ran and failed. Otherwise the case may be gone once its tests load.
    pub is_of_a_test: bool,
}

/// The tests in `xml`, each once. pytest reports a test again if its teardown fails too.
pub fn cases(xml: &str) -> Result<Vec<TestCase>, String> {
    // Runners copy colour codes into their XML, where no parser allows them.
    let xml = xml.replace(|c: char| c.is_control() && !c.is_ascii_whitespace(), "");
    let document =
        Document::parse(&xml).map_err(|error| format!("it is not valid XML: {error}"))?;
    let mut cases = IndexMap::<_, TestCase>::new();
    let nodes = document.descendants();
    for node in nodes.filter(|node| node.has_tag_name("testcase")) {
        let new = case(node);
        let key = (node.parent().map(|suite| suite.id()), new.name.clone());
        let Some(old) = cases.get_mut(&key) else {
            cases.insert(key, new);
            continue;
        };
        old.is_skipped |= new.is_skipped;
        match (&mut old.failure, new.failure) {
            (Some(first), Some(second)) => first.details += &format!("\n{}", second.details),
            (first, second) => *first = first.take().or(second),
        }
    }
    Ok(cases.into_values().collect())
}

fn case(node: Node) -> TestCase {
    let child = |names: &[&str]| {
        let mut children = node.children();
        children.find(|child| names.contains(&child.tag_name().name()))
    };
    let parts = ["classname", "name"].map(|key| node.attribute(key).unwrap_or_default());
    let name = parts.iter().filter(|part| !part.is_empty()).join(".");
    let is_a_file =
        ["js", "mjs", "cjs", "ts"].contains(&name.rsplit('.').next().unwrap_or_default());
    let failure = child(&["failure", "error"]).map(|element| {
        let message = element.attribute("message").unwrap_or_default().trim();
        let is_bare = BARE_MESSAGES.contains(&message.to_lowercase().as_str());
        let printed = child(&["system-out"]).and_then(|output| output.text());
        let details = match element.text().unwrap_or_default().trim() {
            "" => printed.filter(|_| is_bare).unwrap_or(message).trim(),
            body => body,
        };
        TestFailure {
            message: if is_bare { cause_in(details) } else { message }.to_owned(),
            details: details.to_owned(),
            is_of_a_test: element.has_tag_name("failure")
                && !STAND_INS.iter().any(|sign| name.contains(sign))
                && !is_a_file,
        }
    });
    // GoogleTest and CTest say it in an attribute.
    let status = node.attribute("status");
    let is_not_run = matches!(status, Some("notrun" | "disabled" | "skipped"));
    TestCase {
        is_skipped: is_not_run || child(&["skipped"]).is_some(),
        name,
        failure,
    }
}

/// The line that gives the cause: the last of a Python traceback, and the first of anything else.
fn cause_in(details: &str) -> &str {
    let is_telling =
        |line: &&str| !(line.is_empty() || line.starts_with("=== ") || line.starts_with("--- "));
    let mut lines = details.lines().map(str::trim).filter(is_telling);
    match details.starts_with("Traceback") {
        true => lines.next_back().unwrap_or_default(),
        false => lines.next().unwrap_or_default(),
    }
}
