//! `rules`: the report loop's built-in checks of each section, whatever the judge makes of it.
//! The rules that a user writes are in [`crate::loops::checks::rules`].

use std::collections::{BTreeMap, HashSet};

use itertools::{Itertools, chain};

use super::document::{citation_marks, statements, without_marker};
use super::duplicates::canonical;
use super::state::{Criticism, Docs, State};
use crate::config::{RuleName, Settings};
use crate::engine::Done;
use crate::run::{Evaluation, Violation};
use crate::text::figures::{self, Figures};
use crate::text::format::plural;
use crate::text::{self, Language, Script, citations, markdown};

/// Least terms of a fact. A cited fragment with fewer states nothing.
const MIN_FACT_TERMS: usize = 3;
const MAX_QUERY_CELLS: usize = 80;

pub fn step(state: &mut State, settings: &Settings) -> Done {
    state.criticisms.clear();
    state.evaluation = None;
    if state.report.is_none() {
        return Done::skipped("no report");
    }
    let mut violations = Vec::new();
    for (title, body) in state.document(&settings.report.sections).sections() {
        let section = CheckedSection {
            title,
            body,
            is_cut_off: state.revisions.get(title).is_some_and(|last| last.cut_off),
            docs: &state.docs,
            settings,
        };
        for name in RuleName::ALL {
            let rule = settings.rules.named.get(name.as_str());
            if let Some(rule) = rule.filter(|rule| rule.enabled)
                && let Some(Breach { text, query }) = section.check(name)
            {
                state.criticisms.push(Criticism {
                    continues: None,
                    section: Some(title.to_owned()),
                    problem: text.clone(),
                    query,
                    rule: Some(name.as_str().to_owned()),
                });
                violations.push(Violation {
                    rule: name.as_str().to_owned(),
                    section: title.to_owned(),
                    penalty: settings.rules.penalty_of(rule),
                    blocking: rule.blocking,
                    text,
                });
            }
        }
    }
    let note = match violations.len() {
        0 => "none broken".to_owned(),
        count => plural(count, "violation"),
    };
    state.evaluation = Some(Evaluation {
        violations,
        ..Evaluation::default()
    });
    Done::ok(note)
}

/// The cited data points of a section: its distinct sentences that cite a held doc.
pub fn facts<'a>(body: &'a str, docs: &Docs) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    let mut is_new_fact = |terms: Vec<String>| terms.len() >= MIN_FACT_TERMS && seen.insert(terms);
    let is_held = |id: &u32| docs.contains_key(id);
    statements(body)
        .into_iter()
        .filter(|sentence| citations::cited(sentence).iter().any(is_held))
        .filter(|sentence| is_new_fact(text::terms(&citations::strip(sentence))))
        .collect()
}

struct Breach {
    /// What is wrong, in the report's language, since the writer is shown it.
    text: String,
    /// A query that may mend it; absent where any new search for the section will do.
    query: Option<String>,
}

struct CheckedSection<'a> {
    title: &'a str,
    body: &'a str,
    is_cut_off: bool,
    docs: &'a Docs,
    settings: &'a Settings,
}

impl CheckedSection<'_> {
    /// Checks one rule. A missing section breaks only the rule against that.
    fn check(&self, rule: RuleName) -> Option<Breach> {
        let text = match rule {
            RuleName::Sections if self.body.is_empty() => {
                self.pick("the section is missing", "缺少本节").to_owned()
            }
            _ if self.body.is_empty() => return None,
            RuleName::Facts => self.too_few_facts()?,
            RuleName::Citations => self.dangling_citations()?,
            RuleName::Figures => return self.unsupported_figures(),
            RuleName::Language if self.is_in_wrong_script() => self.pick(
                "it is not in the language of the goal".into(),
                "本节没有用中文撰写".into(),
            ),
            RuleName::Cutoff if self.is_cut_off => self.pick(
                "the text was cut off at max_output_tokens".into(),
                "正文超出 max_output_tokens，被截断".into(),
            ),
            RuleName::Sections | RuleName::Language | RuleName::Cutoff => return None,
        };
        Some(Breach { text, query: None })
    }

    fn pick<T>(&self, english: T, chinese: T) -> T {
        self.settings.report.language.pick(english, chinese)
    }

    fn is_in_wrong_script(&self) -> bool {
        // `report.language` overrules the goal. Its "en" stands for any language but Chinese.
        let unless_chinese = match Script::of(&self.settings.goal) {
            Script::Chinese => Script::Latin,
            script => script,
        };
        let prose = citations::strip(&text::sentences(self.body).join(" "));
        Script::of(&prose) != self.pick(unless_chinese, Script::Chinese)
    }

    fn too_few_facts(&self) -> Option<String> {
        let have = facts(self.body, self.docs).len();
        let need = self.settings.report.facts_per_section;
        let english = format!("{have} of {need} cited data points");
        let chinese = format!("有引用的数据点 {have} 个，应有 {need} 个");
        (have < need).then(|| self.pick(english, chinese))
    }

    fn dangling_citations(&self) -> Option<String> {
        let is_unknown = |address: &&str| {
            let mut sources = self.docs.values().map(|doc| &doc.excerpt);
            !sources.any(|source| {
                canonical(&source.url) == canonical(address) || source.text().contains(address)
            })
        };
        let mut numbers = citations::cited(self.body);
        numbers.retain(|id| !self.docs.contains_key(id));
        let numbers = numbers.iter().map(|id| format!("[{id}]"));
        let addresses = markdown::prose_lines(self.body).flat_map(citations::addresses);
        let list = chain(numbers, addresses.filter(is_unknown).map(String::from)).join(", ");
        let label = self.pick("no such source: ", "引用了不存在的来源：");
        (!list.is_empty()).then(|| format!("{label}{list}"))
    }

    fn unsupported_figures(&self) -> Option<Breach> {
        // A year or a version that the goal names needs no source.
        let given = Figures::of(&format!("{}\n{}", self.settings.goal, self.title));
        let source = |id: &u32| {
            let excerpt = &self.docs.get(id)?.excerpt;
            let text = format!("{}\n{}", excerpt.title, excerpt.text_with_headings());
            Some((*id, Figures::of(&text)))
        };
        let cited = citations::cited(self.body);
        let sources: BTreeMap<u32, Figures> = cited.iter().filter_map(source).collect();

        let (mut problems, mut query) = (Vec::new(), None);
        for (claim, cited) in self.claims() {
            let marks = citation_marks(cited.iter().copied());
            for figure in figures::claimed(&claim) {
                let mut sources = cited.iter().filter_map(|id| sources.get(id));
                let is_given = figure.is_label() && given.contain(&figure);
                if is_given || sources.any(|source| source.support(&figure)) {
                    continue;
                }
                let figure = &figure.text;
                problems.push(match (self.settings.report.language, cited.is_empty()) {
                    (Language::English, true) => format!("{figure} has no citation"),
                    (Language::Chinese, true) => format!("{figure} 没有引用来源"),
                    (Language::English, false) => format!("{figure} is not in {marks}"),
                    (Language::Chinese, false) => format!("{marks} 中没有 {figure}"),
                });
                query.get_or_insert_with(|| query_for(&claim.replace(figure, " ")));
            }
        }
        Some(Breach {
            query: Some(query?).filter(|query| !query.is_empty()),
            text: problems.iter().unique().join(self.pick("; ", "；")),
        })
    }

    /// Each sentence, bare, with the docs that answer for it: those it cites, else its paragraph's.
    fn claims(&self) -> Vec<(String, Vec<u32>)> {
        let mut claims = Vec::new();
        let mut introduction = "";
        for line in markdown::prose_lines(self.body).filter(|line| !line.is_empty()) {
            // A list or a table goes by the line that introduces it, unless its own line cites.
            let is_item = line.starts_with('|') || without_marker(line) != line;
            if !is_item {
                let introduces = line.trim_end_matches('*').ends_with([':', '：']);
                introduction = if introduces { line } else { "" };
            }
            let around = match citations::cited(line) {
                _ if line.starts_with('#') => citations::cited(self.body),
                none if none.is_empty() && is_item => citations::cited(introduction),
                cited => cited,
            };
            for sentence in text::sentences(without_marker(line)) {
                let mut bare = citations::strip(sentence);
                for address in citations::addresses(sentence) {
                    bare = bare.replace(address, " ");
                }
                let cited = Some(citations::cited(sentence)).filter(|ids| !ids.is_empty());
                claims.push((bare, cited.unwrap_or_else(|| around.clone())));
            }
        }
        claims
    }
}

/// The words of a claim, to find out what its figure really is.
fn query_for(claim: &str) -> String {
    let words = text::content_words(claim).join(" ");
    let first_row = text::wrap(&words, MAX_QUERY_CELLS).swap_remove(0);
    words[first_row].to_owned()
}

#[cfg(test)]
mod tests;
