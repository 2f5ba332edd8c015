//! `judge`: scores the report on each dimension of the rubric, with its cited evidence in view.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::document::{Document, statements};
use super::extractive;
use super::prompts::Brief;
use super::state::{Criticism, State};
use crate::config::{Criterion, Feedback, Role};
use crate::engine::{Context, Done, Halt};
use crate::loops::answer;
use crate::loops::checks::{marks, marks_schema};
use crate::loops::task::{self, Reply, Task, object_schema};
use crate::run::{Dimension, Evaluation};
use crate::text::format::decimal;
use crate::text::{self, Likeness, citations};

/// Sentences of the source that are shown for each claim.
const SENTENCES_PER_CLAIM: usize = 2;
const GAPS_PER_SECTION: usize = 2;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let Some(rules) = state.evaluation.clone() else {
        return Ok(Done::skipped("no report"));
    };
    let document = Document::parse(state.report.as_deref(), &cx.settings.report.sections);
    let task = Judging {
        brief: Brief::of(cx.settings),
        report: document.body().trim_end().to_owned(),
        evidence: evidence(&document, state),
        rubric: &cx.settings.rubric,
        actionable: cx.settings.report.feedback == Feedback::Actionable,
        state,
    };
    let evaluation = match task::ask(cx.lane(), "verdict", task).await? {
        Ok(Verdict {
            dimensions,
            criticisms,
        }) => {
            state.criticisms.extend(criticisms);
            Evaluation {
                dimensions,
                not_judged: None,
                ..rules
            }
        }
        Err(error) => Evaluation {
            dimensions: Vec::new(),
            not_judged: Some(error),
            ..rules
        },
    };
    let done = match &evaluation.not_judged {
        Some(error) => Done::failed(format!("not judged: {error}")),
        None => Done::ok(format!(
            "{} before penalties",
            evaluation.judge_score().map(decimal).unwrap_or_default()
        )),
    };
    state.evaluation = Some(evaluation);
    Ok(done)
}

/// From each cited source, its own sentences that come closest to what is claimed of it.
fn evidence<'a>(document: &Document, state: &'a State) -> Vec<Evidence<'a>> {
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
        let closest = claims
            .iter()
            .flat_map(|claim| claim.closest(&sentences, SENTENCES_PER_CLAIM));
        let closest: Vec<&str> = closest
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|at| sentences[at])
            .collect();
        Some(Evidence {
            id,
            title: &source.title,
            excerpt: closest.join(" "),
        })
    };
    claims.into_iter().filter_map(excerpt).collect()
}

#[derive(Serialize)]
pub struct Judging<'a> {
    #[serde(flatten)]
    pub brief: Brief<'a>,
    report: String,
    evidence: Vec<Evidence<'a>>,
    pub rubric: &'a IndexMap<String, Criterion>,
    pub actionable: bool,
    #[serde(skip)]
    pub state: &'a State,
}

#[derive(Serialize)]
struct Evidence<'a> {
    id: u32,
    title: &'a str,
    excerpt: String,
}

pub struct Verdict {
    dimensions: Vec<Dimension>,
    criticisms: Vec<Criticism>,
}

impl Task for Judging<'_> {
    type Output = Verdict;
    const NAME: &'static str = "judge";
    const ROLE: Role = Role::Judge;

    fn schema(&self) -> Option<Value> {
        let text = json!({ "type": "string" });
        let gap = object_schema(match self.actionable {
            true => {
                json!({ "section": self.brief.section_schema(), "problem": text, "query": text })
            }
            false => json!({ "problem": text }),
        });
        let gaps = json!({
            "type": "array",
            "items": gap,
            "maxItems": GAPS_PER_SECTION * self.brief.sections.len(),
        });
        Some(object_schema(
            json!({ "dimensions": marks_schema(self.rubric), "gaps": gaps }),
        ))
    }

    fn parse(&self, reply: &Reply) -> Result<Verdict, String> {
        let dimensions = marks(self.rubric, &reply.json)?;
        // An empty list ends the run, so a gap that cannot be read must not just vanish.
        let criticism = |gap: &Value| {
            let problem = answer::words(&gap["problem"]).or(answer::words(gap));
            Ok(Criticism {
                section: self.brief.section_in(&gap["section"]),
                problem: problem.ok_or("a gap does not say what its `problem` is")?,
                query: answer::words(&gap["query"]),
                rule: None,
            })
        };
        let gaps = reply.json["gaps"]
            .as_array()
            .ok_or("it has no `gaps` list")?;
        Ok(Verdict {
            dimensions,
            criticisms: gaps.iter().map(criticism).collect::<Result<_, String>>()?,
        })
    }

    fn unprompted(&self) -> Value {
        json!([&self.state.docs, &self.state.used_queries])
    }

    fn extract(&self) -> String {
        extractive::judge(self).to_string()
    }

    fn shrink(&mut self) -> Option<String> {
        let dropped = self.evidence.split_off(self.evidence.len() / 2);
        let marks: String = dropped.iter().map(|doc| format!("[{}]", doc.id)).collect();
        (!dropped.is_empty()).then(|| format!("the evidence of {marks}"))
    }
}
