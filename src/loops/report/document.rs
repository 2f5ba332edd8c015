//! The report as Markdown: a title, a heading for each section, and the references.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::state::HeldDoc;
use crate::config::Settings;
use crate::text::{citations, one_line};

const REFERENCE_TITLES: [&str; 6] = [
    "references",
    "sources",
    "bibliography",
    "参考资料",
    "参考文献",
    "来源",
];

/// The text of each section of the outline; empty where the report lacks it.
pub struct Document<'a>(IndexMap<&'a str, String>);

impl<'a> Document<'a> {
    pub fn parse(markdown: Option<&str>, outline: &'a [String]) -> Self {
        let parts: Vec<_> = markdown
            .unwrap_or_default()
            .split("\n## ")
            .skip(1)
            .collect();
        let body = |title: &str| {
            let mut parts = parts.iter().filter_map(|part| part.split_once('\n'));
            let found = parts.find(|(heading, _)| heading.trim() == title.trim());
            found.map_or(String::new(), |(_, body)| body.trim().to_owned())
        };
        Self(
            outline
                .iter()
                .map(|title| (title.as_str(), body(title)))
                .collect(),
        )
    }

    pub fn sections(&self) -> impl Iterator<Item = (&'a str, &str)> {
        self.0.iter().map(|(title, body)| (*title, body.as_str()))
    }

    /// Returns the text that the section had.
    pub fn replace(&mut self, title: &str, body: &str) -> String {
        self.0
            .get_mut(title)
            .map(|old| std::mem::replace(old, body.to_owned()))
            .unwrap_or_default()
    }

    pub fn cited(&self) -> BTreeSet<u32> {
        self.0
            .values()
            .flat_map(|body| citations::cited(body))
            .collect()
    }

    /// The sections that have text, with their headings.
    pub fn body(&self) -> String {
        let written = self.sections().filter(|(_, body)| !body.is_empty());
        written
            .map(|(title, body)| format!("## {}\n\n{body}\n\n", title.trim()))
            .collect()
    }

    /// The whole report, with a reference for each held doc that it cites; `None` if it has no
    /// text.
    pub fn to_markdown(
        &self,
        settings: &Settings,
        docs: &BTreeMap<u32, HeldDoc>,
    ) -> Option<String> {
        let body = Some(self.body()).filter(|body| !body.is_empty())?;
        let mut markdown = format!("# {}\n\n{body}", one_line(&settings.goal));
        let references = self.cited().into_iter().filter_map(|id| {
            let source = &docs.get(&id)?.excerpt;
            let title = if source.title == source.url {
                String::new()
            } else {
                format!("{} — ", one_line(&source.title))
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

/// The text of section `title` in a writer's reply, which may hold headings, other sections or a
/// reference list of its own.
pub fn section_text(reply: &str, title: &str, outline: &[String]) -> String {
    let fenced = reply
        .strip_prefix("```markdown")
        .or(reply.strip_prefix("```md"));
    let reply = fenced.map_or(reply, |inner| inner.trim_end().trim_end_matches("```"));
    let bare = |line: &str| line.trim_matches(['#', '*', ' ', ':', '：']).to_lowercase();
    // A bold line may be a subheading of the section's own, so only a real heading ends it.
    let ends_section = |line: &str| {
        let names_another = outline.iter().any(|other| bare(other) == bare(line));
        REFERENCE_TITLES.contains(&bare(line).as_str()) || (line.starts_with('#') && names_another)
    };
    let lines: Vec<&str> = reply.lines().collect();
    let is_title =
        |at: usize| bare(lines[at]) == bare(title) && (at == 0 || lines[at].starts_with('#'));
    let start = (0..lines.len())
        .find(|at| is_title(*at))
        .map_or(0, |at| at + 1);
    let own = (start..lines.len())
        .filter(|at| !is_title(*at))
        .map(|at| lines[at])
        .take_while(|line| !ends_section(line));
    let mut in_code = false;
    let demoted = own.map(|line| {
        in_code ^= line.starts_with("```");
        match line
            .strip_prefix("## ")
            .or(line.strip_prefix("# ").filter(|_| !in_code))
        {
            Some(heading) => format!("### {heading}"),
            None => line.trim_end().to_owned(),
        }
    });
    demoted.collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// A line without the bullet, number or heading marks that open it.
pub fn without_marker(line: &str) -> &str {
    let line = line.trim_start();
    let is_marker = |word: &str| {
        let number = word
            .strip_suffix(['.', ')'])
            .filter(|number| (1..=2).contains(&number.len()));
        word.chars().all(|c| "-*+>#".contains(c))
            || number.is_some_and(|number| number.parse::<u8>().is_ok())
    };
    line.split_once(' ')
        .filter(|(word, _)| is_marker(word))
        .map_or(line, |(_, rest)| rest)
}

/// The sentences of a section, headings aside.
pub fn statements(body: &str) -> Vec<&str> {
    let prose = body.lines().filter(|line| !line.starts_with('#'));
    prose
        .flat_map(|line| crate::text::sentences(without_marker(line)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_asked_section_is_taken_from_a_reply() {
        let outline = ["Costs".to_owned(), "Risks".to_owned()];
        for (reply, text) in [
            ("It is dear [1].", "It is dear [1]."),
            (
                "Dear.\n**Risks:**\nSilt.\n**Costs:**\nMud.",
                "Dear.\n**Risks:**\nSilt.\n**Costs:**\nMud.",
            ),
            (
                "Sure!\n## Costs\n\nIt is dear [1].\n\n## Risks\nSilt.",
                "It is dear [1].",
            ),
            (
                "It is dear [1].\n\n**References:**\n[1] Made up",
                "It is dear [1].",
            ),
            (
                "```markdown\n## Capital\nIt is dear.\n```",
                "### Capital\nIt is dear.",
            ),
        ] {
            assert_eq!(section_text(reply, "Costs", &outline), text);
        }
    }
}
