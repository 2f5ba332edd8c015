//! `work`: takes the next items side by side, each through search, the model and the checks.

use futures::future::join_all;
use indexmap::IndexMap;
use itertools::Itertools;
use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::state::{Item, Shortfall};
use crate::engine::{Context, Done, Halt, Lane};
use crate::loops::checks::{Submission, rubric, rules};
use crate::loops::retrieve::{self, Extract};
use crate::loops::task::{self, Reply, Task};
use crate::loops::{kind, schema, template};
use crate::services::Fields;
use crate::text::format::as_text;

/// Causes that say nothing of an output, and that no instruction can remove.
pub const SERVICE_FAILURES: [&str; 2] = [NO_CONTEXT, NOT_JUDGED];
const NO_CONTEXT: &str = "search failed";
const NOT_JUDGED: &str = "not judged";
const NO_OUTPUT: &str = "no usable reply";

/// The part of the state that one step works on. An item has the same JSON path in both.
#[derive(Serialize, Deserialize)]
struct Share {
    instructions: String,
    items: IndexMap<String, Item>,
}

/// Decodes only the items that it takes, since a batch has as many steps as it has items.
pub async fn step(state: &Value, cx: &Context<'_>) -> Result<(Patch, Done), Halt> {
    let items = state["items"].as_array().into_iter().flatten().enumerate();
    let mut due = items.filter(|(_, item)| Item::is_due(item, cx.round));
    let taken = due.by_ref().take(cx.settings.batch.items_per_step);
    let (indices, taken): (Vec<_>, Map<_, _>) = taken
        .map(|(index, item)| (index, (index.to_string(), item.clone())))
        .unzip();
    let share = json!({ "instructions": state["instructions"], "items": taken });
    let work = async |share: &mut Share| work(share, &indices, cx).await;
    let (changes, done) = kind::changes_by(&share, work).await?;
    match due.next() {
        Some(_) => Ok((changes, done.then("work"))),
        None => Ok((changes, done)),
    }
}

async fn work(share: &mut Share, indices: &[usize], cx: &Context<'_>) -> Result<Done, Halt> {
    let items = indices.iter().zip(share.items.values_mut());
    let jobs = items.map(|(index, item)| work_on(cx.lane(), index + 1, item, &share.instructions));
    let worked: Vec<&Item> = join_all(jobs).await.into_iter().try_collect()?;
    let passed = worked.iter().filter(|item| item.has_passed()).count();
    let unchecked = |item: &&Item| {
        let Shortfall { cause, text } = item.failures.first()?;
        let is_unchecked = cause == NO_OUTPUT || SERVICE_FAILURES.contains(&cause.as_str());
        is_unchecked.then(|| format!("{cause}: {text}"))
    };
    let all_unchecked: Option<Vec<_>> = worked.iter().map(unchecked).collect();
    Ok(match all_unchecked.as_deref() {
        Some([]) => Done::skipped("every item has passed"),
        Some([first, ..]) => Done::failed(first),
        None => Done::ok(format!("{passed} of {} pass", worked.len())),
    })
}

async fn work_on<'a>(
    mut lane: Lane<'_>,
    number: usize,
    item: &'a mut Item,
    instructions: &str,
) -> Result<&'a Item, Halt> {
    let label = format!("item {number}");
    item.failures = match produce(&mut lane, &label, item, instructions).await? {
        Ok(()) => check(&mut lane, &label, item).await?,
        Err(failure) => vec![failure],
    };
    item.round = Some(lane.cx.round);
    item.context.take_if(|_| item.failures.is_empty());
    Ok(item)
}

fn shortfall(cause: &str, text: String) -> Shortfall {
    let cause = cause.to_owned();
    Shortfall { cause, text }
}

/// Gives `item` its context and a new output, or says what stood in the way.
async fn produce(
    lane: &mut Lane<'_>,
    label: &str,
    item: &mut Item,
    instructions: &str,
) -> Result<Result<(), Shortfall>, Halt> {
    let (goal, batch) = (&lane.cx.settings.goal, &lane.cx.settings.batch);
    if let Some(query) = batch.query.as_ref().filter(|_| item.context.is_none()) {
        let values = json!({ "goal": goal, "item": item.fields });
        let found = match template::render("batch.query", query, &values) {
            Ok(query) => retrieve::extracts(lane, &query).await?,
            Err(_) => Err("the item lacks a field that batch.query uses".to_owned()),
        };
        match found {
            Ok(context) => item.context = Some(context),
            Err(error) => return Ok(Err(shortfall(NO_CONTEXT, error))),
        }
    }
    let is_of_output = |failure: &&Shortfall| !SERVICE_FAILURES.contains(&failure.cause.as_str());
    let task = ItemTask {
        goal,
        instructions,
        item: &item.fields,
        context: item.context.as_deref().unwrap_or_default(),
        fields: &batch.fields,
        output: (!item.output.is_null()).then(|| as_text(&item.output)),
        failures: item.failures.iter().filter(is_of_output).collect(),
    };
    let output = task::ask(lane, label, task).await?;
    let stored = output.map(|output| item.output = output);
    Ok(stored.map_err(|error| shortfall(NO_OUTPUT, error)))
}

/// The blocking rules that the item's output breaks, or else its weakest dimension if it fails.
async fn check(lane: &mut Lane<'_>, label: &str, item: &Item) -> Result<Vec<Shortfall>, Halt> {
    let settings = lane.cx.settings;
    let submission = Submission {
        goal: &settings.goal,
        item: Some(&item.fields),
        context: item.context.as_deref().unwrap_or_default(),
        output: &item.output,
    };
    let mut failures = Vec::new();
    for broken in rules::violations(lane, label, &submission).await? {
        match broken.blocking {
            true => failures.push(shortfall(&broken.rule, broken.text)),
            false => lane.warn(format!("{label} breaks `{}`: {}", broken.rule, broken.text)),
        }
    }
    if !failures.is_empty() || settings.rubric.is_empty() {
        return Ok(failures);
    }
    let verdict = rubric::judge(lane, label, &submission).await?;
    let marks = verdict.dimensions.iter();
    let weighed = marks.filter(|mark| mark.weight > Some(0.0));
    let lowest = weighed.min_by(|a, b| a.score.total_cmp(&b.score));
    Ok(match (verdict.score(), lowest) {
        (Some(score), _) if score + 1e-9 >= settings.batch.pass_mark => Vec::new(),
        (_, Some(lowest)) => {
            let text = format!("it scores {}: {}", lowest.score, lowest.reason);
            vec![shortfall(&lowest.name, text)]
        }
        (_, None) => vec![shortfall(
            NOT_JUDGED,
            verdict.not_judged.unwrap_or_default(),
        )],
    })
}

#[derive(Serialize)]
struct ItemTask<'a> {
    goal: &'a str,
    instructions: &'a str,
    item: &'a Fields,
    context: &'a [Extract],
    fields: &'a [String],
    /// The output of the round before.
    output: Option<String>,
    failures: Vec<&'a Shortfall>,
}

impl Task for ItemTask<'_> {
    type Output = Value;
    const NAME: &'static str = "item";

    fn schema(&self) -> Option<Value> {
        let texts = self.fields.iter().map(|name| (name, schema::text()));
        (!self.fields.is_empty()).then(|| schema::object(texts.collect()))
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
