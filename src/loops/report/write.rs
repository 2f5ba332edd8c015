//! `write`: drafts the sections that are missing, and revises those that have gaps.

use futures::future::join_all;
use serde::Serialize;
use serde_json::Value;

use super::document::{Document, statements};
use super::extractive;
use super::prompts::Brief;
use super::section_reply::section_text;
use super::state::{Change, Revision, State};
use crate::config::Settings;
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task};
use crate::text::format::plural;
use crate::text::{self, citations};
use crate::wire::calls_in;

const MAX_REMOVED_SHOWN: usize = 5;
const MAX_REMOVED_CELLS: usize = 160;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let mut document = Document::parse(state.report.as_deref(), &cx.settings.report.sections);
    let tasks = document
        .sections()
        .filter_map(|(title, draft)| Writing::new(state, cx.settings, title, draft));
    let writings = tasks.map(|task| {
        let (lane, title) = (cx.lane(), task.section.to_owned());
        async move { (task::ask(lane, &title, task).await, title) }
    });
    let answers = join_all(writings.collect::<Vec<_>>()).await;

    let (mut written, mut errors) = (Vec::new(), Vec::new());
    for (answer, title) in answers {
        match answer? {
            Ok(draft) => {
                note_use(state, &title, &draft.text);
                let old = document.replace(&title, &draft.text);
                let change = (!old.is_empty()).then(|| change(&old, &draft.text));
                state.revisions.insert(
                    title.clone(),
                    Revision {
                        cut_off: draft.is_cut_off,
                        change,
                    },
                );
                written.push(title);
            }
            Err(error) => {
                cx.warn(format!("could not write {title}: {error}"));
                errors.push(error);
            }
        }
    }
    state.report = document.to_markdown(cx.settings, &state.docs);
    Ok(match errors.first() {
        _ if !written.is_empty() => Done::ok(format!(
            "{}: {}",
            plural(written.len(), "section"),
            written.join(", ")
        )),
        Some(error) => Done::failed(error),
        None if state.report.is_none() => Done::skipped("no evidence"),
        None => Done::skipped("no section to revise"),
    })
}

fn note_use(state: &mut State, section: &str, text: &str) {
    let cited = citations::cited(text);
    let docs = state.docs.iter_mut().filter(|(id, _)| cited.contains(id));
    for point in docs
        .flat_map(|(_, doc)| &mut doc.points)
        .filter(|point| point.section == section)
    {
        point.used = true;
    }
}

fn change(old: &str, new: &str) -> Change {
    let (old, new) = (statements(old), statements(new));
    let removed = old
        .iter()
        .filter(|sentence| !new.contains(sentence))
        .take(MAX_REMOVED_SHOWN);
    Change {
        added: new
            .iter()
            .filter(|sentence| !old.contains(sentence))
            .count(),
        removed: removed
            .map(|sentence| text::truncate(sentence, MAX_REMOVED_CELLS).into_owned())
            .collect(),
    }
}

#[derive(Serialize)]
pub struct Writing<'a> {
    #[serde(flatten)]
    pub brief: Brief<'a>,
    pub section: &'a str,
    /// The most relevant first.
    pub evidence: Vec<Evidence<'a>>,
    pub draft: &'a str,
    feedback: Vec<&'a str>,
    last_change: Option<&'a Change>,
}

#[derive(Serialize)]
pub struct Evidence<'a> {
    pub id: u32,
    pub title: &'a str,
    pub relevance: u8,
    conclusion: &'a str,
    /// Empty once the section has used the doc.
    pub points: Vec<&'a str>,
}

pub struct Draft {
    text: String,
    is_cut_off: bool,
}

impl<'a> Writing<'a> {
    /// `None` where the section is to be left as it is.
    fn new(
        state: &'a State,
        settings: &'a Settings,
        section: &'a str,
        draft: &'a str,
    ) -> Option<Self> {
        let incremental = settings.report.incremental;
        let gaps = state
            .gaps
            .iter()
            .filter(|gap| gap.section.as_deref().is_none_or(|own| own == section));
        let feedback: Vec<&str> = gaps.map(|gap| gap.problem.as_str()).collect();
        let serving = state
            .docs
            .iter()
            .filter(|(_, doc)| doc.sections.iter().any(|own| own == section));
        let mut evidence: Vec<Evidence> = serving
            .map(|(&id, doc)| {
                let points = doc.points.iter().filter(|point| point.section == section);
                let points = points.filter(|point| !point.used || !incremental || draft.is_empty());
                let points = points.map(|point| point.text.as_str()).collect();
                Evidence {
                    id,
                    title: &doc.excerpt.title,
                    relevance: doc.relevance,
                    conclusion: &doc.conclusion,
                    points,
                }
            })
            .collect();
        evidence.sort_by_key(|doc| std::cmp::Reverse(doc.relevance));
        let is_due = draft.is_empty() || !feedback.is_empty() || !incremental;
        let last_change = state
            .revisions
            .get(section)
            .and_then(|revision| revision.change.as_ref());
        (is_due && !evidence.is_empty()).then_some(Self {
            brief: Brief::of(settings),
            section,
            evidence,
            draft,
            feedback,
            last_change,
        })
    }
}

impl Task for Writing<'_> {
    type Output = Draft;
    const NAME: &'static str = "write";

    fn schema(&self) -> Option<Value> {
        None
    }

    fn parse(&self, reply: &Reply) -> Result<Draft, String> {
        if calls_in(reply.text, &[]).is_some() && citations::marks(reply.text).is_empty() {
            return Err("it calls a tool, and there is none".to_owned());
        }
        let text = section_text(reply.text, self.section, self.brief.sections);
        if text.is_empty() {
            return Err(format!(
                "it has no text for the section \"{}\"",
                self.section
            ));
        }
        Ok(Draft {
            text,
            is_cut_off: reply.is_cut_off,
        })
    }

    fn extract(&self) -> String {
        extractive::write(self)
    }

    fn shrink(&mut self) -> Option<String> {
        let dropped = self.evidence.split_off(self.evidence.len().div_ceil(2));
        let marks: String = dropped.iter().map(|doc| format!("[{}]", doc.id)).collect();
        (!dropped.is_empty()).then(|| format!("the evidence of {marks}"))
    }
}
