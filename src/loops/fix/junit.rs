//! The tests that a JUnit XML file reports.

use indexmap::IndexMap;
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
/// In the name of a case that stands for tests which could not be built or loaded.
const STAND_INS: [&str; 4] = [
    " failed]",
    "TestMain",
    "failed to run",
    "initializationError",
];

pub struct Case {
    pub name: String,
    pub is_skipped: bool,
    pub failure: Option<Failure>,
}

pub struct Failure {
    /// What went wrong, in a line.
    pub message: String,
    pub details: String,
    /// Whether a test ran and failed. Otherwise the case may be gone once its tests load.
    pub is_of_a_test: bool,
}

/// Each test once. pytest reports a test again if its teardown fails too.
pub fn cases(xml: &str) -> Result<Vec<Case>, String> {
    // Runners copy colour codes into their XML, where no parser allows them.
    let xml = xml.replace(|c: char| c.is_control() && !c.is_ascii_whitespace(), "");
    let document =
        Document::parse(&xml).map_err(|error| format!("it is not valid XML: {error}"))?;
    let mut cases = IndexMap::<_, Case>::new();
    for node in document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"))
    {
        let new = case(node);
        let suite = node.parent().map(|suite| suite.id().get());
        let Some(old) = cases.get_mut(&(suite, new.name.clone())) else {
            cases.insert((suite, new.name.clone()), new);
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

fn case(node: Node) -> Case {
    let child = |names: &[&str]| {
        node.children()
            .find(|child| names.contains(&child.tag_name().name()))
    };
    let parts = ["classname", "name"]
        .into_iter()
        .filter_map(|key| node.attribute(key));
    let name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join(".");
    let is_a_file =
        ["js", "mjs", "cjs", "ts"].contains(&name.rsplit('.').next().unwrap_or_default());
    let failure = child(&["failure", "error"]).map(|element| {
        let message = element.attribute("message").unwrap_or_default().trim();
        let printed = child(&["system-out"]).and_then(|output| output.text());
        let body = element
            .text()
            .map(str::trim)
            .filter(|body| !body.is_empty());
        let is_bare = BARE_MESSAGES.contains(&message.to_lowercase().as_str());
        let details = body
            .or(printed.filter(|_| is_bare))
            .unwrap_or(message)
            .trim();
        Failure {
            message: if is_bare { cause_in(details) } else { message }.to_owned(),
            details: details.to_owned(),
            is_of_a_test: element.has_tag_name("failure")
                && !STAND_INS.iter().any(|sign| name.contains(sign))
                && !is_a_file,
        }
    });
    // GoogleTest and CTest say it in an attribute.
    let is_not_run =
        ["notrun", "disabled", "skipped"].contains(&node.attribute("status").unwrap_or_default());
    Case {
        is_skipped: is_not_run || child(&["skipped"]).is_some(),
        name,
        failure,
    }
}

/// A Python traceback ends with its cause. Other runners begin with it.
fn cause_in(details: &str) -> &str {
    let is_telling =
        |line: &&str| !(line.is_empty() || line.starts_with("=== ") || line.starts_with("--- "));
    let mut lines = details.lines().map(str::trim).filter(is_telling);
    let line = if details.starts_with("Traceback") {
        lines.next_back()
    } else {
        lines.next()
    };
    line.unwrap_or_default()
}
