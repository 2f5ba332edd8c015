//! Has a judge score each dimension of the user's `[rubric]`.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::Submission;
use crate::config::{Criterion, Role};
use crate::engine::{Halt, Lane};
use crate::loops::task::{self, Reply, Task};
use crate::loops::{answer, schema};
use crate::run::{Dimension, Evaluation};

pub type Rubric = IndexMap<String, Criterion>;

pub const JUDGE_PROMPT: (&str, &[&str]) = ("judge", &["item", "context", "output", "rubric"]);

pub async fn judge(
    lane: &mut Lane<'_>,
    label: &str,
    submission: &Submission<'_>,
) -> Result<Evaluation, Halt> {
    let rubric = &lane.cx.settings.rubric;
    let marks = task::ask(lane, label, RubricTask { submission, rubric }).await?;
    Ok(evaluation(marks))
}

/// An evaluation with the judge's marks, or with the reason why there are none.
pub fn evaluation(marks: Result<Vec<Dimension>, String>) -> Evaluation {
    Evaluation {
        not_judged: marks.as_ref().err().cloned(),
        dimensions: marks.unwrap_or_default(),
        ..Evaluation::default()
    }
}

pub fn marks_schema(rubric: &Rubric) -> Value {
    // The reason comes first, so that the score follows from it and not the other way round.
    let mark = schema::object(json!({ "reason": schema::text(), "score": schema::mark() }));
    schema::object(rubric.keys().map(|name| (name, mark.clone())).collect())
}

pub fn marks(rubric: &Rubric, verdict: &Value) -> Result<Vec<Dimension>, String> {
    let marks = verdict["dimensions"].as_object();
    let marks = marks.ok_or("it has no `dimensions` object")?;
    let dimension = |(name, criterion): (&String, &Criterion)| {
        let (_, mark) = marks
            .iter()
            .find(|(given, _)| given.to_lowercase() == name.to_lowercase())
            .ok_or_else(|| format!("the dimension `{name}` is missing"))?;
        let score = answer::mark(mark.get("score").unwrap_or(mark));
        Ok(Dimension {
            name: name.clone(),
            weight: Some(criterion.weight),
            score: score.map_err(|rule| format!("the score of `{name}` {rule}"))?,
            reason: answer::words(&mark["reason"]).unwrap_or_default(),
        })
    };
    rubric.iter().map(dimension).collect()
}

#[derive(Serialize)]
struct RubricTask<'a> {
    #[serde(flatten)]
    submission: &'a Submission<'a>,
    rubric: &'a Rubric,
}

impl Task for RubricTask<'_> {
    type Output = Vec<Dimension>;
    const NAME: &'static str = "judge";
    const ROLE: Role = Role::Judge;

    fn schema(&self) -> Option<Value> {
        let marks = marks_schema(self.rubric);
        Some(schema::object(json!({ "dimensions": marks })))
    }

    fn parse(&self, reply: &Reply) -> Result<Vec<Dimension>, String> {
        marks(self.rubric, &reply.json)
    }
}
