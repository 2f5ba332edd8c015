//! The report as Markdown: a title, a heading for each section, and the references.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::state::Docs;
use crate::config::Settings;
use crate::text::figures::{self, Figure};
use crate::text::{citations, is_han, markdown, one_line, pattern, sentences};

/// The text of each section of the outline; empty where the report lacks it.
pub struct Document<'a>(IndexMap<&'a str, String>);

impl<'a> Document<'a> {
    pub fn parse(markdown: &str, outline: &'a [String]) -> Self {
        let parts = markdown.split("\n## ").skip(1);
        let parts: Vec<_> = parts.filter_map(|part| part.split_once('\n')).collect();
        let section = |title: &'a String| {
            let found = parts.iter().find(|part| part.0.trim() == title.trim());
            let body = found.map_or("", |(_, body)| body.trim());
            (title.as_str(), body.to_owned())
        };
        Self(outline.iter().map(section).collect())
    }

    pub fn sections(&self) -> impl Iterator<Item = (&'a str, &str)> {
        self.0.iter().map(|(title, body)| (*title, body.as_str()))
    }

    /// Replaces the text of a section, and returns the text that it had.
    pub fn replace(&mut self, title: &'a str, body: &str) -> String {
        self.0.insert(title, body.to_owned()).unwrap_or_default()
    }

    pub fn cited(&self) -> BTreeSet<u32> {
        let bodies = self.0.values();
        bodies.flat_map(|body| citations::cited(body)).collect()
    }

    /// The sections that have text, with their headings.
    pub fn body(&self) -> String {
        let written = self.sections().filter(|(_, body)| !body.is_empty());
        let texts = written.map(|(title, body)| format!("## {}\n\n{body}\n\n", title.trim()));
        texts.collect()
    }

    /// The whole report, with a reference for each held doc that it cites; `None` without text.
    pub fn to_markdown(&self, settings: &Settings, docs: &Docs) -> Option<String> {
        let body = Some(self.body()).filter(|body| !body.is_empty())?;
        let mut markdown = format!("# {}\n\n{body}", one_line(&settings.goal));
        let references = self.cited().into_iter().filter_map(|id| {
            let source = &docs.get(&id)?.excerpt;
            let title = match source.title == source.url {
                true => String::new(),
                false => format!("{} — ", one_line(&source.title)),
            };
            Some(format!("- [{id}] {title}{}\n", one_line(&source.url)))
        });
        let references: String = references.collect();
        if !references.is_empty() {
            let title = settings.report.language.pick("References", "参考资料");
            markdown += &format!("## {title}\n\n{references}");
        }
        Some(markdown.trim_end().to_owned() + "\n")
    }
}

/// A line without the bullets, numbers and heading marks that open it.
pub fn without_marker(line: &str) -> &str {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        let number = "(?:[0-9]{1,2}|[一二三四五六七八九十]{1,3})";
        let dotted = r"[0-9]{1,3}(?:\.[0-9]{1,2})*";
        // A number with no stop after it numbers only a heading, and one that goes on as a title.
        pattern(&format!(
            r"^(?:[-*+>] +)*(?:(?<heading>#+ +(?:\*\*)?|\*\*)(?<dotted>{dotted} +)?)?(?:{dotted}\.(?:\*\*)? +|[(（]?{number}[)）、](?:\*\*)? *|(?:Step|Part|Point) {number}[:.] *|第{number}[步点节章][:：、，]?)?"
        ))
    });
    let line = line.trim_start();
    let Some(found) = MARKER.captures(line) else {
        return line;
    };
    let rest = &line[found.get_match().end()..];
    match found.name("dotted") {
        Some(number) if !is_title(number.as_str(), rest) => &line[number.start()..],
        _ => rest,
    }
}

/// Whether `rest` is a title that `number` numbers, as against the unit of "1.5 GW".
fn is_title(number: &str, rest: &str) -> bool {
    let mut letters = rest.chars();
    let is_capitalised = letters.next().is_some_and(char::is_uppercase)
        && letters.next().is_some_and(|c| c.is_lowercase() || c == ' ');
    let figures = || figures::claimed(&format!("{number}{rest}"));
    (is_capitalised || rest.starts_with(is_han)) && figures().first().is_none_or(Figure::is_bare)
}

/// The sentences of a section, headings and code aside.
pub fn statements(body: &str) -> Vec<&str> {
    let prose = markdown::prose_lines(body).filter(|line| !line.starts_with('#'));
    prose.map(without_marker).flat_map(sentences).collect()
}

/// Citations such as `[1][4]`.
pub fn citation_marks(ids: impl IntoIterator<Item = u32>) -> String {
    ids.into_iter().map(|id| format!("[{id}]")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbering_goes_and_a_figure_stays() {
        for (line, rest) in [
            ("- 12. Gates", "Gates"),
            ("#### 2.3.1 Gates", "Gates"),
            ("### 1.2 装机容量", "装机容量"),
            ("**2.** Gates", "Gates"),
            ("（十三）闸门", "闸门"),
            ("3、闸门", "闸门"),
            ("**Step 4: Gates**", "Gates**"),
            ("### 1.5 GW by now", "1.5 GW by now"),
            ("### 1.5 Billion Spent", "1.5 Billion Spent"),
            ("**12 plants** are open", "12 plants** are open"),
            ("1.5 times as much", "1.5 times as much"),
        ] {
            assert_eq!(without_marker(line), rest);
        }
    }
}
