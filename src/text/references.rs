//! The sources that a report lists or links to, however it writes them.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::{citations, pattern};

/// Most characters in a label. As a count in [`ENTRY`], it would take milliseconds to compile.
const LONGEST_LABEL: usize = 24;
/// What may stand between the address and the title of an entry.
const SEPARATORS: [char; 7] = [' ', '-', '–', '—', ':', '<', '>'];

static LINK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\[([^\[\]\n]+)\]\((https?://(?:[^\s()]|\([^\s()]*\))+)\)"));
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([\w-]+(?:[,;] ?[\w-]+)*)\]"));
/// `[3] …`, `【3】…`, `[^3]: …`, `- **[src-a1]** …` and `3. …`
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(?:[-*]\s+)?(?:\*\*)?(?:[\[【]\^?([\w-]+)[\]】](?:\*\*)?:?|([0-9]+)[.、])([^(].*)$",
    )
});
const HEADINGS: [&str; 8] = [
    "references",
    "sources",
    "citations",
    "bibliography",
    "参考文献",
    "参考资料",
    "资料来源",
    "引用",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// What the text cites it by, such as `3` or `src-a1`; absent for a plain link.
    pub label: Option<String>,
    pub url: String,
    pub title: String,
}

impl Reference {
    pub fn number(&self) -> Option<u32> {
        self.label.as_ref()?.parse().ok()
    }
}

/// The entries of a report's reference list, and then whatever else it links to.
pub fn listed(report: &str) -> Vec<Reference> {
    if !report.contains("://") && !report.lines().any(is_heading) {
        return Vec::new();
    }
    let mut found = Vec::from_iter(lines(report).filter_map(|(_, entry)| entry));
    // Markdown numbers a list itself, so each item may be written `1.`.
    if found.iter().all(|entry| entry.number() == Some(1)) {
        for (at, entry) in found.iter_mut().enumerate() {
            entry.label = Some((at + 1).to_string());
        }
    }
    let mut found = Vec::from_iter(found.into_iter().unique_by(|entry| entry.label.clone()));
    for link in LINK.captures_iter(report) {
        if found.iter().all(|known| known.url != link[2]) {
            found.push(Reference {
                label: None,
                url: link[2].to_owned(),
                title: link[1].to_owned(),
            });
        }
    }
    found
}

/// The report without the entries of its reference list.
pub fn body(report: &str) -> String {
    lines(report)
        .filter(|(line, entry)| entry.is_none() && !is_heading(line))
        .flat_map(|(line, _)| [line, "\n"])
        .collect()
}

/// The report with a numbered mark for each citation by label or by link that `number` knows.
///
/// Each entry of the reference list gets a separate line when it is rendered.
pub fn with_numbers(report: &str, number: impl Fn(&str) -> Option<u32>) -> String {
    let has_marks = !citations::marks(&LINK.replace_all(&body(report), "")).is_empty();
    let link = |found: &Captures, line: &str| {
        // Where marks do the citing, a link in running text is only a link.
        let is_citation = !has_marks || line[..found.get_match().start()].ends_with(['(', '（']);
        match number(&found[2]).filter(|_| is_citation) {
            Some(id) if found[1].parse() == Ok(id) => format!("[{id}]"),
            Some(id) => format!("{} [{id}]", &found[1]),
            None => found[0].to_owned(),
        }
    };
    let mark = |label: &str| {
        let id = label.parse().ok().or_else(|| number(label))?;
        Some(format!("[{id}]"))
    };
    let marks = |found: &Captures| match labels(&found[1]).map(mark).collect() {
        // Plain numbers are marks already, or else code.
        Some(marks) if found[1].contains(char::is_alphabetic) => marks,
        _ => found[0].to_owned(),
    };
    let mut numbered = String::new();
    for (line, entry) in lines(report) {
        if entry.is_none() {
            let linked = LINK.replace_all(line, |found: &Captures| link(found, line));
            numbered += &LABEL.replace_all(&linked, marks);
        } else {
            numbered.extend(line.starts_with(['[', '【']).then_some('\n'));
            numbered += &LABEL.replace(line, marks);
        }
        numbered.push('\n');
    }
    numbered
}

/// The labels that `text` cites and that look like the `known` ones, as `src-9` looks
/// like `src-a1`.
pub fn labels_like(text: &str, known: &[&str]) -> Vec<String> {
    let prefix = |label: &str| Some(label[..=label.find(['-', '_'])?].to_owned());
    let prefixes: Vec<String> = known.iter().copied().filter_map(prefix).collect();
    let is_like = |label: &&str| {
        !known.contains(label) && prefixes.iter().any(|prefix| label.starts_with(prefix))
    };
    let lists = LABEL.captures_iter(text).filter_map(|found| found.get(1));
    let cited = lists.flat_map(|list| labels(list.as_str()));
    cited.filter(is_like).map(String::from).collect()
}

fn labels(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';']).map(str::trim)
}

/// Each line, and the entry that it is. A report with no heading for its list needs addresses.
fn lines(report: &str) -> impl Iterator<Item = (&str, Option<Reference>)> {
    let has_list = report.lines().any(is_heading);
    let mut is_in_list = false;
    report.lines().map(move |line| {
        is_in_list = (has_list && is_heading(line)) || (is_in_list && !line.starts_with('#'));
        let may_be_entry = is_in_list || (!has_list && line.contains("://"));
        (
            line,
            may_be_entry.then(|| entry(line, is_in_list)).flatten(),
        )
    })
}

fn is_heading(line: &str) -> bool {
    let name = line
        .trim_start_matches(|c: char| matches!(c, '#' | '*' | '.' | '0'..='9') || c.is_whitespace())
        .trim_end_matches(|c: char| matches!(c, '*' | ':' | '：') || c.is_whitespace());
    HEADINGS
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known))
}

fn entry(line: &str, is_in_list: bool) -> Option<Reference> {
    let found = ENTRY.captures(line)?;
    let label = match found.get(1) {
        Some(label) if label.as_str().chars().count() <= LONGEST_LABEL => label,
        _ => found.get(2).filter(|_| is_in_list)?,
    };
    let label = Some(label.as_str().to_owned());
    let rest = found[3].trim();
    let trimmed = |title: &str| title.trim_matches(SEPARATORS).to_owned();
    let (url, title) = match (LINK.captures(rest), citations::addresses(rest).first()) {
        (Some(link), _) => (link[2].to_owned(), link[1].to_owned()),
        (None, Some(url)) => (url.to_string(), trimmed(&rest.replacen(url, "", 1))),
        (None, None) if is_in_list => (String::new(), trimmed(rest)),
        (None, None) => return None,
    };
    Some(Reference { label, url, title })
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = "\
Costs fell ([Lee, 2024](https://a.example/x_(y))) and yields rose **[src-b]**。【1】
1. A step, not a source.

参考文献：
[1] https://c.example/1 - Third
- **[src-b]** [Second](https://b.example)
7. A book
";

    #[test]
    fn entries_and_links_are_found_in_every_style() {
        let found = listed(REPORT);
        let found = found
            .iter()
            .map(|entry| (entry.label.as_deref(), &*entry.url, &*entry.title));
        let expected = [
            (Some("1"), "https://c.example/1", "Third"),
            (Some("src-b"), "https://b.example", "Second"),
            (Some("7"), "", "A book"),
            (None, "https://a.example/x_(y)", "Lee, 2024"),
        ];
        itertools::assert_equal(found, expected);
    }

    #[test]
    fn labels_and_links_become_numbers() {
        let number = |key: &str| match key {
            "src-b" => Some(2),
            "https://a.example/x_(y)" => Some(3),
            _ => None,
        };
        let numbered = with_numbers(&body(REPORT), number);
        assert_eq!(citations::cited(&numbered), [3, 2, 1]);
    }
}
