//! `work`: takes the next items side by side, each through search, the model and the checks.

use futures::future::join_all;
use serde::Serialize;
use serde_json::{Value, json};

use super::state::{Item, Shortfall, State};
use crate::engine::{Context, Done, Halt, Lane};
use crate::loops::checks::{self, Output};
use crate::loops::retrieve::{self, Extract};
use crate::loops::task::{self, Reply, Task, object_schema};
use crate::loops::template;
use crate::services::Fields;
use crate::text::format::as_text;

/// Causes that say nothing of an output, and that no instruction can remove.
pub const MISHAPS: [&str; 2] = [NO_CONTEXT, NOT_JUDGED];
const NO_CONTEXT: &str = "search failed";
const NOT_JUDGED: &str = "not judged";
const NO_OUTPUT: &str = "no usable reply";

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let is_due = |item: &Item| !item.has_passed() && item.round != Some(cx.round);
    let due = (1..).zip(&mut state.items).filter(|(_, item)| is_due(item));
    let taken = due
        .take(cx.settings.batch.items_per_step)
        .map(|(number, item)| one(cx.lane(), number, item, &state.instructions));
    let outcomes = join_all(Vec::from_iter(taken)).await;
    let worked: Vec<&Item> = outcomes.into_iter().collect::<Result<_, _>>()?;
    let passed = worked.iter().filter(|item| item.has_passed()).count();
    let unchecked = |item: &&Item| {
        item.failures
            .first()
            .filter(|own| own.cause == NO_OUTPUT || MISHAPS.contains(&&*own.cause))
            .map(|own| format!("{}: {}", own.cause, own.text))
    };
    let done = match worked
        .iter()
        .map(unchecked)
        .collect::<Option<Vec<_>>>()
        .as_deref()
    {
        Some([]) => Done::skipped("every item has passed"),
        Some([first, ..]) => Done::failed(first),
        None => Done::ok(format!("{passed} of {} pass", worked.len())),
    };
    Ok(match state.items.iter().any(is_due) {
        true => done.then("work"),
        false => done,
    })
}

async fn one<'a>(
    mut lane: Lane<'_>,
    number: usize,
    item: &'a mut Item,
    instructions: &str,
) -> Result<&'a Item, Halt> {
    item.failures = failures(&mut lane, &format!("item {number}"), item, instructions).await?;
    item.round = Some(lane.cx.round);
    item.context.take_if(|_| item.failures.is_empty());
    Ok(item)
}

/// Gives `item` its context and a new output, and says what is wrong with that.
async fn failures(
    lane: &mut Lane<'_>,
    label: &str,
    item: &mut Item,
    instructions: &str,
) -> Result<Vec<Shortfall>, Halt> {
    let settings = lane.cx.settings;
    let (goal, batch) = (&settings.goal, &settings.batch);
    let only = |cause: &str, text: String| {
        Ok(vec![Shortfall {
            cause: cause.to_owned(),
            text,
        }])
    };
    if let Some(query) = batch.query.as_ref().filter(|_| item.context.is_none()) {
        let found = match template::render(
            "batch.query",
            query,
            &json!({ "goal": goal, "item": item.fields }),
        ) {
            Ok(query) => retrieve::extracts(lane, &query).await?,
            Err(_) => Err("the item lacks a field that batch.query uses".to_owned()),
        };
        match found {
            Ok(context) => item.context = Some(context),
            Err(error) => return only(NO_CONTEXT, error),
        }
    }
    let context = item.context.as_deref().unwrap_or_default();
    let producing = Producing {
        goal,
        instructions,
        item: &item.fields,
        context,
        fields: &batch.fields,
        output: (!item.output.is_null()).then(|| as_text(&item.output)),
        failures: item
            .failures
            .iter()
            .filter(|own| !MISHAPS.contains(&&*own.cause))
            .collect(),
    };
    match task::ask(&mut *lane, label, producing).await? {
        Ok(output) => item.output = output,
        Err(error) => return only(NO_OUTPUT, error),
    }
    let output = Output {
        goal,
        item: Some(&item.fields),
        context,
        output: &item.output,
    };
    let (blocking, minor): (Vec<_>, Vec<_>) = checks::violations(lane, label, &output)
        .await?
        .into_iter()
        .partition(|own| own.blocking);
    for own in minor {
        lane.warn(format!("{label} breaks `{}`: {}", own.rule, own.text));
    }
    if !blocking.is_empty() || settings.rubric.is_empty() {
        return Ok(blocking
            .into_iter()
            .map(|own| Shortfall {
                cause: own.rule,
                text: own.text,
            })
            .collect());
    }
    let verdict = checks::verdict(lane, label, &output).await?;
    let weighed = verdict
        .dimensions
        .iter()
        .filter(|own| own.weight > Some(0.0));
    match (
        verdict.score(),
        weighed.min_by(|a, b| a.score.total_cmp(&b.score)),
    ) {
        (Some(score), _) if score + 1e-9 >= batch.pass_mark => Ok(Vec::new()),
        (_, Some(lowest)) => only(
            &lowest.name,
            format!("it scores {}: {}", lowest.score, lowest.reason),
        ),
        (_, None) => only(NOT_JUDGED, verdict.not_judged.clone().unwrap_or_default()),
    }
}

#[derive(Serialize)]
struct Producing<'a> {
    goal: &'a str,
    instructions: &'a str,
    item: &'a Fields,
    context: &'a [Extract],
    fields: &'a [String],
    /// From the round before.
    output: Option<String>,
    failures: Vec<&'a Shortfall>,
}

impl Task for Producing<'_> {
    type Output = Value;
    const NAME: &'static str = "item";

    fn schema(&self) -> Option<Value> {
        let texts = self
            .fields
            .iter()
            .map(|name| (name.clone(), json!({ "type": "string" })));
        (!self.fields.is_empty()).then(|| object_schema(texts.collect()))
    }

    fn parse(&self, reply: &Reply) -> Result<Value, String> {
        if self.fields.is_empty() {
            return reply.whole_text().map(Value::from);
        }
        let field = |name: &String| match &reply.json[name] {
            Value::Null => Err(format!("`{name}` is missing")),
            value if *value == format!("<{name}>") => Err(format!("`{name}` is not filled in")),
            value => Ok((name.clone(), as_text(value))),
        };
        self.fields.iter().map(field).collect()
    }

    fn shrink(&mut self) -> Option<String> {
        let (last, rest) = self.context.split_last()?;
        self.context = rest;
        Some(last.url.clone())
    }
}
