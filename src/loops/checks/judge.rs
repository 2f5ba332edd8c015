//! A judge's score for each dimension of the rubric.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::Output;
use crate::config::{Criterion, Role};
use crate::loops::answer;
use crate::loops::task::{Reply, Task, object_schema};
use crate::run::Dimension;

type Rubric = IndexMap<String, Criterion>;

pub fn marks_schema(rubric: &Rubric) -> Value {
    // The reason comes first, so that the score follows from it and not the other way round.
    let mark = object_schema(json!({
        "reason": { "type": "string" },
        "score": { "type": "integer", "minimum": 0, "maximum": 100 },
    }));
    object_schema(
        rubric
            .keys()
            .map(|name| (name.clone(), mark.clone()))
            .collect(),
    )
}

pub fn marks(rubric: &Rubric, verdict: &Value) -> Result<Vec<Dimension>, String> {
    let marks = verdict["dimensions"]
        .as_object()
        .ok_or("it has no `dimensions` object")?;
    let dimension = |(name, criterion): (&String, &Criterion)| {
        let mark = marks
            .iter()
            .find(|(given, _)| given.to_lowercase() == name.to_lowercase());
        let (_, mark) = mark.ok_or_else(|| format!("the dimension `{name}` is missing"))?;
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
pub(super) struct Judging<'a> {
    #[serde(flatten)]
    pub output: &'a Output<'a>,
    pub rubric: &'a Rubric,
}

impl Task for Judging<'_> {
    type Output = Vec<Dimension>;
    const NAME: &'static str = "judge";
    const ROLE: Role = Role::Judge;

    fn schema(&self) -> Option<Value> {
        Some(object_schema(
            json!({ "dimensions": marks_schema(self.rubric) }),
        ))
    }

    fn parse(&self, reply: &Reply) -> Result<Vec<Dimension>, String> {
        marks(self.rubric, &reply.json)
    }
}
