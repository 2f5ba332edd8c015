//! `write`: drafts the sections that are missing, and revises those that have gaps.

use futures::future::join_all;
use itertools::Itertools;
use serde::Serialize;

use super::document::{citation_marks, statements};
use super::extractive;
use super::gaps::applies_to;
use super::prompts::Brief;
use super::section_reply::section_text;
use super::state::{DraftChange, Revision, State};
use crate::config::Settings;
use crate::engine::{Context, Done, Halt};
use crate::loops::task::{self, Reply, Task};
use crate::text::format::plural;
use crate::text::{self, citations};
use crate::wire::calls_in;

const MAX_REMOVED_SHOWN: usize = 5;
const MAX_REMOVED_CELLS: usize = 160;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let mut document = state.document(&cx.settings.report.sections);
    let writings = document.sections().filter_map(|(title, draft)| {
        let task = WriteTask::new(state, cx.settings, title, draft)?;
        let answer = task::ask(cx.lane(), title, task);
        Some(async move { (title, answer.await) })
    });
    let answers = join_all(writings).await;

    let (mut written, mut errors) = (Vec::new(), Vec::new());
    for (title, answer) in answers {
        match answer? {
            Ok(Draft { text, cut_off }) => {
                note_use(state, title, &text);
                let old = document.replace(title, &text);
                let change = (!old.is_empty()).then(|| change(&old, &text));
                let revision = Revision { cut_off, change };
                state.revisions.insert(title.to_owned(), revision);
                written.push(title);
            }
            Err(error) => {
                cx.warn(format!("could not write {title}: {error}"));
                errors.push(error);
            }
        }
    }
    state.report = document.to_markdown(cx.settings, &state.docs);
    let count = plural(written.len(), "section");
    Ok(match errors.first() {
        _ if !written.is_empty() => Done::ok(format!("{count}: {}", written.join(", "))),
        Some(error) => Done::failed(error),
        None if state.report.is_none() => Done::skipped("no evidence"),
        None => Done::skipped("no section to revise"),
    })
}

/// Marks the points for `section` as used, in each doc that its `text` cites.
fn note_use(state: &mut State, section: &str, text: &str) {
    let cited = citations::cited(text);
    let docs = state.docs.iter_mut().filter(|(id, _)| cited.contains(id));
    for point in docs.flat_map(|(_, doc)| &mut doc.points) {
        point.used |= point.section == section;
    }
}

fn change(old: &str, new: &str) -> DraftChange {
    let (old, new) = (statements(old), statements(new));
    let added = new.iter().filter(|sentence| !old.contains(sentence));
    let removed = old.iter().filter(|sentence| !new.contains(sentence));
    let shorten = |sentence: &&str| text::truncate(sentence, MAX_REMOVED_CELLS).into_owned();
    DraftChange {
        added: added.count(),
        removed: removed.take(MAX_REMOVED_SHOWN).map(shorten).collect(),
    }
}

#[derive(Serialize)]
pub struct WriteTask<'a> {
    #[serde(flatten)]
    pub brief: Brief<'a>,
    pub section: &'a str,
    /// The docs that serve the section, the most relevant first.
    pub evidence: Vec<Evidence<'a>>,
    pub draft: &'a str,
    feedback: Vec<&'a str>,
    last_change: Option<&'a DraftChange>,
}

#[derive(Serialize)]
pub struct Evidence<'a> {
    pub id: u32,
    pub title: &'a str,
    pub relevance: u8,
    conclusion: &'a str,
    /// The points that the section has not used yet.
    pub points: Vec<&'a str>,
}

pub struct Draft {
    text: String,
    cut_off: bool,
}

impl<'a> WriteTask<'a> {
    /// The task for a section; `None` where that is to be left as it is.
    fn new(
        state: &'a State,
        settings: &'a Settings,
        section: &'a str,
        draft: &'a str,
    ) -> Option<Self> {
        let incremental = settings.report.incremental;
        let gaps = state.gaps.iter().filter(|gap| applies_to(gap, section));
        let feedback = gaps.map(|gap| gap.problem.as_str()).collect_vec();
        let mut evidence = Vec::new();
        for (&id, doc) in state.docs.iter().filter(|(_, doc)| doc.serves(section)) {
            let points = doc.points.iter().filter(|point| point.section == section);
            let points = points.filter(|point| !point.used || !incremental || draft.is_empty());
            evidence.push(Evidence {
                id,
                title: &doc.excerpt.title,
                relevance: doc.relevance,
                conclusion: &doc.conclusion,
                points: points.map(|point| point.text.as_str()).collect(),
            });
        }
        evidence.sort_by_key(|doc| std::cmp::Reverse(doc.relevance));
        let is_due = draft.is_empty() || !feedback.is_empty() || !incremental;
        let revision = state.revisions.get(section);
        (is_due && !evidence.is_empty()).then_some(Self {
            brief: Brief::of(settings),
            section,
            evidence,
            draft,
            feedback,
            last_change: revision.and_then(|revision| revision.change.as_ref()),
        })
    }
}

impl Task for WriteTask<'_> {
    type Output = Draft;
    const NAME: &'static str = "write";

    fn parse(&self, reply: &Reply) -> Result<Draft, String> {
        if calls_in(reply.text, &[]).is_some() && citations::marks(reply.text).is_empty() {
            return Err("it calls a tool, and there is none".to_owned());
        }
        let (title, cut_off) = (self.section, reply.is_cut_off);
        match section_text(reply.text, title, self.brief.sections) {
            text if text.is_empty() => Err(format!("it has no text for the section \"{title}\"")),
            text => Ok(Draft { text, cut_off }),
        }
    }

    fn extract(&self) -> String {
        extractive::write(self)
    }

    fn shrink(&mut self) -> Option<String> {
        let dropped = self.evidence.split_off(self.evidence.len().div_ceil(2));
        let marks = citation_marks(dropped.iter().map(|doc| doc.id));
        (!dropped.is_empty()).then(|| format!("the evidence of {marks}"))
    }
}
