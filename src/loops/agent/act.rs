//! `act`: runs the tools of the last turn in order. Their results go back as they are.

use futures::future::join_all;

use super::plan;
use super::reason::next_turn;
use super::state::{Action, Ending, Observation, State};
use super::tools::{self, Arguments};
use crate::config::{Agent, CommandLine, Settings, Tool};
use crate::engine::{Context, Done, Halt};
use crate::loops::retrieve::{self, Extract};
use crate::run::{Policy, Response};
use crate::services::Command;
use crate::text::format::plural;
use crate::text::{one_line, truncate};

const NOTE_CELLS: usize = 300;

/// Why an action has no result of its own.
enum Mishap {
    /// The model is told, and goes on.
    Error(String),
    Rejected(String),
    Halt(Halt),
}

impl From<String> for Mishap {
    fn from(error: String) -> Self {
        Self::Error(error)
    }
}

impl From<Halt> for Mishap {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let attempt = &mut state.attempt;
    let actions = attempt
        .turns
        .last_mut()
        .map_or(&mut [][..], |turn| &mut turn.actions);
    for action in actions.iter_mut() {
        let (is, text) = match take(action, cx).await {
            Ok(text) if text.is_empty() => (Ending::Done, "[no output]".to_owned()),
            Ok(text) => (Ending::Done, text),
            Err(Mishap::Error(text)) => (Ending::Failed, text),
            Err(Mishap::Rejected(text)) => (Ending::Rejected, text),
            Err(Mishap::Halt(halt)) => return Err(halt),
        };
        action.result = Some(Observation { is, text });
    }
    let results = || {
        actions
            .iter()
            .filter_map(|own| Some((&own.tool, own.result.as_ref()?)))
    };
    let setback = results()
        .find(|(_, own)| own.is != Ending::Done)
        .map(|(tool, own)| format!("{tool}: {}", own.text));
    let done = match setback
        .as_deref()
        .map(|text| truncate(&one_line(text), NOTE_CELLS).into_owned())
    {
        Some(note) if results().all(|(_, own)| own.is == Ending::Failed) => Done::failed(note),
        Some(note) => Done::ok(note),
        None => Done::ok(plural(actions.len(), "result")),
    };
    if let Some(cause) = setback {
        plan::fail(attempt, &cause);
    }
    Ok(done.then(next_turn(state, cx.settings)?))
}

async fn take(action: &Action, cx: &Context<'_>) -> Result<String, Mishap> {
    let names = Vec::from_iter(tools::offered(cx.settings).iter().map(|own| own.name));
    if !names.contains(&action.tool.as_str()) {
        return Err(format!(
            "there is no tool `{}`; the tools are: {}",
            action.tool,
            names.join(", ")
        )
        .into());
    }
    let arguments = Arguments::parse(&action.arguments)?;
    match cx.settings.tools.get(&action.tool) {
        Some(tool) => declared(action, tool, arguments.fill(tool)?, cx).await,
        None if action.tool == Tool::SEARCH => search(&arguments.text("query")?, cx).await,
        None => delegate(arguments.texts("tasks", cx.settings.agent.sub_loops)?, cx).await,
    }
}

async fn declared(
    action: &Action,
    tool: &Tool,
    line: CommandLine,
    cx: &Context<'_>,
) -> Result<String, Mishap> {
    let (mut lane, title) = (cx.lane(), action.title());
    let command = Command::new(line.clone(), tool.timeout());
    if tool.approve {
        let what = if line.is_empty() {
            title.clone()
        } else {
            line.to_string()
        };
        let question = format!("`{}` needs approval to run: {what}", action.tool);
        match lane.approval(&question, &command).await? {
            Ok(Response::Approved) => {}
            Ok(Response::Rejected(why)) => {
                return Err(Mishap::Rejected(
                    format!("A person rejected this call, and it was not run. {why}")
                        .trim_end()
                        .to_owned(),
                ));
            }
            _ => return Err("there is no approval on record".to_owned().into()),
        }
    }
    let mut said = Vec::new();
    if !line.is_empty() {
        let ran = lane.tool(&title, &command).await?;
        match ran.map_err(|failure| failure.message)? {
            ran if !ran.code.is_some_and(|code| tool.succeeds_with(code)) => {
                return Err(ran.transcript().into());
            }
            ran => said.push(ran.transcript()),
        }
    }
    if tool.wait {
        match lane.signal(&format!("{title} waits for a signal")).await? {
            Ok(Response::Signal(text)) if text.is_empty() => {
                said.push("The signal has come.".to_owned())
            }
            Ok(Response::Signal(text)) => said.push(text),
            _ => return Err("there is no signal on record".to_owned().into()),
        }
    }
    Ok(said.join("\n").trim_start_matches('\n').to_owned())
}

async fn search(query: &str, cx: &Context<'_>) -> Result<String, Mishap> {
    let found = retrieve::extracts(&mut cx.lane(), query).await??;
    let entry = |own: &Extract| format!("{} ({})\n{}", own.title, own.url, own.text);
    Ok(match found.is_empty() {
        true => "Nothing was found.".to_owned(),
        false => Vec::from_iter(found.iter().map(entry)).join("\n\n"),
    })
}

async fn delegate(tasks: Vec<String>, cx: &Context<'_>) -> Result<String, Mishap> {
    let lanes = Vec::from_iter(
        tasks
            .iter()
            .map(|task| (cx.lane(), one_attempt(task, cx.settings))),
    );
    let endings = join_all(
        lanes
            .into_iter()
            .map(async |(mut lane, settings)| lane.sub_loop(settings).await),
    )
    .await;
    let (mut entries, mut has_answer) = (Vec::new(), false);
    for (task, ending) in tasks.iter().zip(endings) {
        let ending = ending?.map_err(|failure| failure.message)?;
        let label = if ending.is_accepted {
            "Answer"
        } else {
            "Failed"
        };
        entries.push(format!("Task: {task}\n{label}: {}", ending.text));
        has_answer |= ending.is_accepted;
    }
    let text = entries.join("\n\n");
    if has_answer {
        Ok(text)
    } else {
        Err(text.into())
    }
}

/// The rules and the rubric are about the whole answer, so a part of the work is not held to them.
fn one_attempt(task: &str, settings: &Settings) -> Settings {
    Settings {
        goal: task.to_owned(),
        agent: Agent {
            sub_loops: 0,
            ..settings.agent.clone()
        },
        rubric: Default::default(),
        rules: Default::default(),
        stop: Policy {
            threshold: 100.0,
            streak: 1,
            min_rounds: 1,
            max_rounds: 1,
            ..settings.stop
        },
        ..settings.clone()
    }
}
