//! `judge`: scores the report on each dimension of the rubric, with its cited evidence in view.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::document::{Document, citation_marks, statements};
use super::extractive;
use super::prompts::Brief;
use super::state::{Criticism, State};
use crate::config::{Feedback, Role};
use crate::engine::{Context, Done, Halt};
use crate::loops::checks::rubric::{Rubric, marks, marks_schema};
use crate::loops::task::{self, Reply, Task};
use crate::loops::{answer, schema, template};
use crate::run::{Dimension, Gap};
use crate::text::format::decimal;
use crate::text::{self, Likeness, citations};

/// Sentences of the source that are shown for each claim.
const SENTENCES_PER_CLAIM: usize = 2;
const GAPS_PER_SECTION: usize = 2;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let Some(mut evaluation) = state.evaluation.clone() else {
        return Ok(Done::skipped("no report"));
    };
    let document = state.document(&cx.settings.report.sections);
    // A prompt that does not show the open gaps cannot be asked for their numbers.
    let shows_gaps =
        template::source(cx.settings, JudgeTask::NAME).is_ok_and(|it| it.contains("open_gaps"));
    let task = JudgeTask {
        open_gaps: state
            .gaps
            .iter()
            .filter(|gap| shows_gaps && gap.rule.is_none())
            .collect(),
        brief: Brief::of(cx.settings),
        report: document.body().trim_end().to_owned(),
        evidence: evidence(&document, state),
        rubric: &cx.settings.rubric,
        actionable: cx.settings.report.feedback == Feedback::Actionable,
        state,
    };
    let done = match task::ask(cx.lane(), "verdict", task).await? {
        Ok((dimensions, criticisms)) => {
            state.criticisms.extend(criticisms);
            (evaluation.dimensions, evaluation.not_judged) = (dimensions, None);
            let score = evaluation.judge_score().map(decimal).unwrap_or_default();
            Done::ok(format!("{score} before penalties"))
        }
        Err(error) => {
            (evaluation.dimensions, evaluation.not_judged) = (Vec::new(), Some(error.clone()));
            Done::failed(format!("not judged: {error}"))
        }
    };
    state.evaluation = Some(evaluation);
    Ok(done)
}

/// The sentences of each cited source that come closest to what is claimed of it.
fn evidence<'a>(document: &Document, state: &'a State) -> Vec<CitedSource<'a>> {
    let mut claims: BTreeMap<u32, Vec<Likeness>> = BTreeMap::new();
    for sentence in document.sections().flat_map(|(_, body)| statements(body)) {
        for id in citations::cited(sentence) {
            claims.entry(id).or_default().push(Likeness::to(sentence));
        }
    }
    let excerpt = |(id, claims): (u32, Vec<Likeness>)| {
        let source = &state.docs.get(&id)?.excerpt;
        let text = source.text_with_headings();
        let sentences = text::sentences(&text);
        let closest = |claim: &Likeness| claim.closest(&sentences, SENTENCES_PER_CLAIM);
        let closest = claims.iter().flat_map(closest).sorted().dedup();
        Some(CitedSource {
            id,
            title: &source.title,
            excerpt: closest.map(|at| sentences[at]).join(" "),
        })
    };
    claims.into_iter().filter_map(excerpt).collect()
}

#[derive(Serialize)]
pub struct JudgeTask<'a> {
    #[serde(flatten)]
    pub brief: Brief<'a>,
    report: String,
    evidence: Vec<CitedSource<'a>>,
    pub rubric: &'a Rubric,
    pub actionable: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    open_gaps: Vec<&'a Gap>,
    #[serde(skip)]
    pub state: &'a State,
}

#[derive(Serialize)]
struct CitedSource<'a> {
    id: u32,
    title: &'a str,
    excerpt: String,
}

impl Task for JudgeTask<'_> {
    type Output = (Vec<Dimension>, Vec<Criticism>);
    const NAME: &'static str = "judge";
    const ROLE: Role = Role::Judge;

    fn schema(&self) -> Option<Value> {
        let (text, section) = (schema::text(), self.brief.section_schema());
        let mut fields = match self.actionable {
            true => json!({ "section": section, "problem": text, "query": text }),
            false => json!({ "problem": text }),
        };
        if !self.open_gaps.is_empty() {
            let ids = [0]
                .into_iter()
                .chain(self.open_gaps.iter().map(|gap| gap.id));
            fields["id"] = json!({ "type": "integer", "enum": ids.collect_vec() });
        }
        let gap = schema::object(fields);
        let gaps = schema::list(gap, GAPS_PER_SECTION * self.brief.sections.len());
        let marks = marks_schema(self.rubric);
        Some(schema::object(json!({ "dimensions": marks, "gaps": gaps })))
    }

    fn parse(&self, reply: &Reply) -> Result<Self::Output, String> {
        let dimensions = marks(self.rubric, &reply.json)?;
        // An empty list ends the run, so a gap that cannot be read must not just vanish.
        let criticism = |gap: &Value| {
            let problem = answer::words(&gap["problem"]).or(answer::words(gap));
            Ok(Criticism {
                section: self.brief.section_in(&gap["section"]),
                problem: problem.ok_or("a gap does not say what its `problem` is")?,
                query: answer::words(&gap["query"]),
                rule: None,
                continues: self
                    .open_gaps
                    .iter()
                    .map(|open| open.id)
                    .find(|id| gap["id"] == *id),
            })
        };
        let gaps = reply.list("gaps")?.iter().map(criticism);
        Ok((dimensions, gaps.collect::<Result<_, String>>()?))
    }

    fn unprompted(&self) -> Value {
        json!([&self.state.docs, &self.state.used_queries])
    }

    fn extract(&self) -> String {
        extractive::judge(self).to_string()
    }

    fn shrink(&mut self) -> Option<String> {
        let dropped = self.evidence.split_off(self.evidence.len() / 2);
        let marks = citation_marks(dropped.iter().map(|doc| doc.id));
        (!dropped.is_empty()).then(|| format!("the evidence of {marks}"))
    }
}
