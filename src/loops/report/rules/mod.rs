//! `rules`: what code can check in a report, whatever the judge makes of it.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::document::{Document, statements, without_marker};
use super::duplicates::canonical;
use super::state::{Criticism, HeldDoc, State};
use crate::config::{RuleName, Settings};
use crate::engine::Done;
use crate::run::{Evaluation, Violation};
use crate::text::figures::{self, Figures};
use crate::text::format::plural;
use crate::text::{self, Language, Script, citations, markdown};

/// A cited fragment with fewer terms states nothing.
const MIN_FACT_TERMS: usize = 3;
const MAX_QUERY_CELLS: usize = 80;

type Docs = BTreeMap<u32, HeldDoc>;

pub fn step(state: &mut State, settings: &Settings) -> Done {
    state.criticisms.clear();
    state.evaluation = None;
    if state.report.is_none() {
        return Done::skipped("no report");
    }
    let mut violations = Vec::new();
    for (title, body) in
        Document::parse(state.report.as_deref(), &settings.report.sections).sections()
    {
        let is_cut_off = state
            .revisions
            .get(title)
            .is_some_and(|revision| revision.cut_off);
        let section = Section {
            title,
            body,
            is_cut_off,
            docs: &state.docs,
            settings,
        };
        for name in RuleName::ALL {
            let Some(rule) = settings
                .rules
                .named
                .get(name.as_str())
                .filter(|rule| rule.enabled)
            else {
                continue;
            };
            let Some(Breach { text, query }) = section.check(name) else {
                continue;
            };
            let rule_name = name.as_str().to_owned();
            let penalty = settings.rules.penalty_of(rule);
            state.criticisms.push(Criticism {
                section: Some(title.to_owned()),
                problem: text.clone(),
                query,
                rule: Some(rule_name.clone()),
            });
            violations.push(Violation {
                rule: rule_name,
                section: title.to_owned(),
                penalty,
                blocking: rule.blocking,
                text,
            });
        }
    }
    let note = if violations.is_empty() {
        "none broken".to_owned()
    } else {
        plural(violations.len(), "violation")
    };
    state.evaluation = Some(Evaluation {
        violations,
        ..Evaluation::default()
    });
    Done::ok(note)
}

/// The cited data points of a section: its distinct sentences that cite a held doc.
pub fn facts<'a>(body: &'a str, docs: &Docs) -> Vec<&'a str> {
    let mut seen = IndexSet::new();
    let mut sentences = statements(body);
    sentences.retain(|sentence| {
        let terms = text::terms(&citations::strip(sentence));
        let is_cited = citations::cited(sentence)
            .iter()
            .any(|id| docs.contains_key(id));
        is_cited && terms.len() >= MIN_FACT_TERMS && seen.insert(terms)
    });
    sentences
}

struct Breach {
    /// In the report's language, since the writer is shown it.
    text: String,
    /// Absent where any new search for the section will do.
    query: Option<String>,
}

struct Section<'a> {
    title: &'a str,
    body: &'a str,
    is_cut_off: bool,
    docs: &'a Docs,
    settings: &'a Settings,
}

impl Section<'_> {
    /// A missing section breaks that one rule, not all of them.
    fn check(&self, rule: RuleName) -> Option<Breach> {
        match rule {
            RuleName::Sections => self
                .breach("the section is missing".into(), "缺少本节".into())
                .filter(|_| self.body.is_empty()),
            _ if self.body.is_empty() => None,
            RuleName::Facts => self.facts(),
            RuleName::Citations => self.citations(),
            RuleName::Figures => self.figures(),
            RuleName::Language => self
                .breach(
                    "it is not in the language of the goal".into(),
                    "本节没有用中文撰写".into(),
                )
                .filter(|_| self.is_in_wrong_script()),
            RuleName::Cutoff => self
                .breach(
                    "the text was cut off at max_output_tokens".into(),
                    "正文超出 max_output_tokens，被截断".into(),
                )
                .filter(|_| self.is_cut_off),
        }
    }

    /// `report.language` overrules the goal. Its "en" stands for any language but Chinese.
    fn is_in_wrong_script(&self) -> bool {
        let wanted = match (
            self.settings.report.language,
            Script::of(&self.settings.goal),
        ) {
            (Language::Chinese, _) => Script::Chinese,
            (Language::English, Script::Chinese) => Script::Latin,
            (Language::English, script) => script,
        };
        Script::of(&citations::strip(&text::sentences(self.body).join(" "))) != wanted
    }

    fn breach(&self, english: String, chinese: String) -> Option<Breach> {
        Some(Breach {
            text: self.settings.report.language.pick(english, chinese),
            query: None,
        })
    }

    fn facts(&self) -> Option<Breach> {
        let (have, need) = (
            facts(self.body, self.docs).len(),
            self.settings.report.facts_per_section,
        );
        self.breach(
            format!("{have} of {need} cited data points"),
            format!("有引用的数据点 {have} 个，应有 {need} 个"),
        )
        .filter(|_| have < need)
    }

    fn citations(&self) -> Option<Breach> {
        let is_known = |address: &&str| {
            let mut sources = self.docs.values().map(|doc| &doc.excerpt);
            sources.any(|source| {
                canonical(&source.url) == canonical(address) || source.text().contains(address)
            })
        };
        let numbers = citations::cited(self.body)
            .into_iter()
            .filter(|id| !self.docs.contains_key(id));
        let addresses = markdown::prose_lines(self.body)
            .flat_map(citations::addresses)
            .filter(|address| !is_known(address));
        let dangling: Vec<_> = numbers
            .map(|id| format!("[{id}]"))
            .chain(addresses.map(String::from))
            .collect();
        let list = dangling.join(", ");
        self.breach(
            format!("no such source: {list}"),
            format!("引用了不存在的来源：{list}"),
        )
        .filter(|_| !dangling.is_empty())
    }

    fn figures(&self) -> Option<Breach> {
        let language = self.settings.report.language;
        // A year or a version that the goal names needs no source.
        let given = Figures::of(&format!("{}\n{}", self.settings.goal, self.title));
        let source = |id| {
            self.docs.get(&id).map(|doc| {
                format!(
                    "{}\n{}",
                    doc.excerpt.title,
                    doc.excerpt.text_with_headings()
                )
            })
        };
        let sources: BTreeMap<u32, Figures> = (citations::cited(self.body).into_iter())
            .filter_map(|id| Some((id, Figures::of(&source(id)?))))
            .collect();

        let (mut problems, mut query) = (IndexSet::new(), None);
        for (claim, cited) in self.claims() {
            let holds = |figure| {
                cited
                    .iter()
                    .filter_map(|id| sources.get(id))
                    .any(|source| source.support(figure))
            };
            let marks: String = cited.iter().map(|id| format!("[{id}]")).collect();
            for figure in figures::claimed(&claim)
                .iter()
                .filter(|figure| !(holds(figure) || (figure.is_label() && given.contain(figure))))
            {
                let figure = &figure.text;
                problems.insert(match cited.is_empty() {
                    true => language.pick(
                        format!("{figure} has no citation"),
                        format!("{figure} 没有引用来源"),
                    ),
                    false => language.pick(
                        format!("{figure} is not in {marks}"),
                        format!("{marks} 中没有 {figure}"),
                    ),
                });
                query.get_or_insert_with(|| query_for(&claim.replace(figure, " ")));
            }
        }
        let text = problems
            .into_iter()
            .collect::<Vec<_>>()
            .join(language.pick("; ", "；"));
        query.map(|query| Breach {
            text,
            query: Some(query).filter(|query| !query.is_empty()),
        })
    }

    /// Each sentence, bare, with the docs that answer for it: its own, else those of its paragraph.
    fn claims(&self) -> Vec<(String, Vec<u32>)> {
        let mut claims = Vec::new();
        let mut introduction = "";
        for line in markdown::prose_lines(self.body).filter(|line| !line.is_empty()) {
            // A list or a table goes by the line that introduces it, unless its own line cites.
            let is_item = line.starts_with('|') || without_marker(line) != line;
            if !is_item {
                introduction = if line.trim_end_matches('*').ends_with([':', '：']) {
                    line
                } else {
                    ""
                };
            }
            let around = match citations::cited(line) {
                _ if line.starts_with('#') => citations::cited(self.body),
                none if none.is_empty() && is_item => citations::cited(introduction),
                cited => cited,
            };
            for sentence in text::sentences(without_marker(line)) {
                let own = Some(citations::cited(sentence)).filter(|own| !own.is_empty());
                let addresses = citations::addresses(sentence).into_iter();
                let bare = addresses.fold(citations::strip(sentence), |bare, address| {
                    bare.replace(address, " ")
                });
                claims.push((bare, own.unwrap_or_else(|| around.clone())));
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
