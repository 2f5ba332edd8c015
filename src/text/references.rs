//! The sources that a report lists or links to, however it writes them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{citations, pattern};

/// It is not in [`ENTRY`], where a count of Unicode letters would take milliseconds to compile.
const LONGEST_LABEL: usize = 24;

static LINK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\[([^\[\]\n]+)\]\((https?://(?:[^\s()]|\([^\s()]*\))+)\)"));
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([\w-]+(?:[,;] ?[\w-]+)*)\]"));
/// `[3] …`, `【3】…`, `[^3]: …`, `- **[src-a1]** …` and `3. …`
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(?:[-*]\s+)?(?:\*\*)?(?:[\[【]\^?([\w-]+)[\]】](?:\*\*)?:?|([0-9]+)[.、])([^(].*)$",
    )
});
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[#*\s0-9.]*(references|sources|citations|bibliography|参考文献|参考资料|资料来源|引用)[\s*:：]*$",
    )
});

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

/// The entries of its reference list, and then whatever else it links to.
pub fn listed(report: &str) -> Vec<Reference> {
    let mut found = Vec::from_iter(lines(report).filter_map(|(_, entry)| entry));
    // Markdown numbers a list itself, so each item may be written `1.`.
    if found.iter().all(|entry| entry.number() == Some(1)) {
        (1..)
            .zip(&mut found)
            .for_each(|(number, entry): (u32, _)| entry.label = Some(number.to_string()));
    }
    let mut labels = std::collections::HashSet::new();
    found.retain(|entry| labels.insert(entry.label.clone()));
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
        .filter(|(line, entry)| entry.is_none() && !HEADING.is_match(line))
        .flat_map(|(line, _)| [line, "\n"])
        .collect()
}

/// With a numbered mark for each citation by label or by link that `number` knows.
///
/// Each entry of the reference list gets a line of its own when it is rendered.
pub fn with_numbers(report: &str, number: impl Fn(&str) -> Option<u32>) -> String {
    let has_marks = !citations::marks(&LINK.replace_all(&body(report), "")).is_empty();
    let link = |found: &Captures, line: &str| match number(&found[2]) {
        // Where marks do the citing, a link in running text is only a link.
        _ if has_marks && !line[..found.get_match().start()].ends_with(['(', '（']) => {
            found[0].to_owned()
        }
        Some(id) if found[1].parse() == Ok(id) => format!("[{id}]"),
        Some(id) => format!("{} [{id}]", &found[1]),
        None => found[0].to_owned(),
    };
    let label = |found: &Captures| {
        let labels = found[1].split([',', ';']).map(str::trim);
        let marks = labels.map(|label| {
            Some(format!(
                "[{}]",
                label.parse().ok().or_else(|| number(label))?
            ))
        });
        marks
            .collect::<Option<String>>()
            // Plain numbers are marks already, or else code.
            .filter(|_| found[1].contains(char::is_alphabetic))
            .unwrap_or_else(|| found[0].to_owned())
    };
    let mut numbered = String::new();
    for (line, entry) in lines(report) {
        match entry {
            Some(_) if line.starts_with(['[', '【']) => {
                numbered += &format!("\n{}", LABEL.replace(line, label))
            }
            Some(_) => numbered += &LABEL.replace(line, label),
            None => {
                numbered += &LABEL.replace_all(
                    &LINK.replace_all(line, |found: &Captures| link(found, line)),
                    label,
                )
            }
        }
        numbered.push('\n');
    }
    numbered
}

/// The labels that `text` cites and that look like the `known` ones, as `src-9` looks
/// like `src-a1`.
pub fn labels_like(text: &str, known: &[&str]) -> Vec<String> {
    let prefixes = Vec::from_iter(
        known
            .iter()
            .filter_map(|label| Some(&label[..=label.find(['-', '_'])?])),
    );
    let cited = LABEL.captures_iter(text).flat_map(|found| {
        Vec::from_iter(found[1].split([',', ';']).map(|own| own.trim().to_owned()))
    });
    cited
        .filter(|label| {
            !known.contains(&label.as_str())
                && prefixes.iter().any(|prefix| label.starts_with(prefix))
        })
        .collect()
}

/// Each line, and the entry that it is. A report with no heading for its list needs addresses.
fn lines(report: &str) -> impl Iterator<Item = (&str, Option<Reference>)> {
    let (mut is_in_list, has_list) = (false, report.lines().any(|line| HEADING.is_match(line)));
    report.lines().map(move |line| {
        is_in_list = (has_list && HEADING.is_match(line)) || (is_in_list && !line.starts_with('#'));
        (
            line,
            entry(line, is_in_list).filter(|_| is_in_list || !has_list),
        )
    })
}

fn entry(line: &str, is_in_list: bool) -> Option<Reference> {
    let found = ENTRY.captures(line)?;
    let label = found
        .get(1)
        .filter(|label| label.as_str().chars().count() <= LONGEST_LABEL)
        .or(found.get(2).filter(|_| is_in_list))?
        .as_str()
        .to_owned();
    let rest = found[3].trim();
    let (url, title) = match LINK.captures(rest) {
        Some(link) => (link[2].to_owned(), link[1].to_owned()),
        None => {
            let url = citations::addresses(rest)
                .first()
                .copied()
                .or(is_in_list.then_some(""))?;
            let title = if url.is_empty() {
                rest.to_owned()
            } else {
                rest.replacen(url, "", 1)
            };
            (
                url.to_owned(),
                title
                    .trim_matches([' ', '-', '–', '—', ':', '<', '>'])
                    .to_owned(),
            )
        }
    };
    Some(Reference {
        label: Some(label),
        url,
        title,
    })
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
        let found = Vec::from_iter(
            found
                .iter()
                .map(|own| (own.label.as_deref(), &*own.url, &*own.title)),
        );
        let expected = [
            (Some("1"), "https://c.example/1", "Third"),
            (Some("src-b"), "https://b.example", "Second"),
            (Some("7"), "", "A book"),
            (None, "https://a.example/x_(y)", "Lee, 2024"),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn labels_and_links_become_numbers() {
        let number = |key: &str| {
            ["src-b", "https://a.example/x_(y)"]
                .iter()
                .position(|own| *own == key)
                .map(|at| at as u32 + 2)
        };
        let numbered = with_numbers(&body(REPORT), number);
        assert_eq!(citations::cited(&numbered), [3, 2, 1]);
    }
}
