//! `act`: runs the tools of the last turn in order. Their results go back as they are.

use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};

use super::plan;
use super::reason::next_step;
use super::state::{ActionStatus, Observation, State, ToolAction};
use super::tools::{self, Arguments};
use crate::config::{CommandLine, Role, Settings, Tool};
use crate::engine::{Context, Done, Halt};
use crate::loops::retrieve::{self, Extract};
use crate::loops::view::short_line;
use crate::run::Response;
use crate::services::Command;
use crate::text::format::plural;

const NOTE_CELLS: usize = 300;

/// Why an action has no output. The model is told and goes on, unless the step halts.
enum ActionError {
    Failed(String),
    Rejected(String),
    Halt(Halt),
}

impl From<String> for ActionError {
    fn from(error: String) -> Self {
        Self::Failed(error)
    }
}

impl From<Halt> for ActionError {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let turn = state.attempt.turns.last_mut();
    let actions = turn.map_or(&mut [][..], |turn| &mut turn.actions);
    let (mut first_error, mut have_all_failed) = (None, true);
    for action in actions.iter_mut() {
        let (is, text) = match perform(action, cx).await {
            Ok(text) if text.is_empty() => (ActionStatus::Done, "[no output]".to_owned()),
            Ok(text) => (ActionStatus::Done, text),
            Err(ActionError::Failed(text)) => (ActionStatus::Failed, text),
            Err(ActionError::Rejected(text)) => (ActionStatus::Rejected, text),
            Err(ActionError::Halt(halt)) => return Err(halt),
        };
        if is != ActionStatus::Done {
            first_error.get_or_insert_with(|| format!("{}: {text}", action.tool));
        }
        have_all_failed &= is == ActionStatus::Failed;
        action.result = Some(Observation { is, text });
    }
    let done = match &first_error {
        Some(error) if have_all_failed => Done::failed(short_line(error, NOTE_CELLS)),
        Some(error) => Done::ok(short_line(error, NOTE_CELLS)),
        None => Done::ok(plural(actions.len(), "result")),
    };
    if let Some(error) = first_error {
        plan::fail(&mut state.attempt, &error);
    }
    Ok(done.then(next_step(state, cx.settings)?))
}

async fn perform(action: &ToolAction, cx: &Context<'_>) -> Result<String, ActionError> {
    let (name, offered) = (action.tool.as_str(), tools::names(cx.settings));
    if !offered.contains(&name) {
        let offered = offered.join(", ");
        return Err(format!("there is no tool `{name}`; the tools are: {offered}").into());
    }
    let arguments = Arguments::parse(&action.arguments)?;
    match cx.settings.tools.get(name) {
        Some(tool) => run_tool(action, tool, arguments.fill(tool)?, cx).await,
        None if name == Tool::SEARCH => search(&arguments.text("query")?, cx).await,
        None => delegate(arguments.texts("tasks", cx.settings.agent.sub_loops)?, cx).await,
    }
}

/// Runs one of the user's `[tools]`.
async fn run_tool(
    action: &ToolAction,
    tool: &Tool,
    line: CommandLine,
    cx: &Context<'_>,
) -> Result<String, ActionError> {
    let (mut lane, title) = (cx.lane(), action.title());
    let command = Command::new(line.clone(), tool.timeout());
    if tool.approve {
        let shown = line.to_string();
        let shown = if line.is_empty() { &title } else { &shown };
        let question = format!("`{}` needs approval to run: {shown}", action.tool);
        match lane.approval(&question, &command).await? {
            Ok(Response::Approved) => {}
            Ok(Response::Rejected(why)) => {
                let text = format!("A person rejected this call, and it was not run. {why}");
                return Err(ActionError::Rejected(text.trim_end().to_owned()));
            }
            _ => return Err("there is no approval on record".to_owned().into()),
        }
    }
    let mut output = String::new();
    if !line.is_empty() {
        let ran = lane.tool(&title, &command).await?;
        let ran = ran.map_err(|failure| failure.message)?;
        output = ran.transcript();
        if !ran.code.is_some_and(|code| tool.succeeds_with(code)) {
            return Err(output.into());
        }
    }
    if tool.wait {
        output.push('\n');
        match lane.signal(&format!("{title} waits for a signal")).await? {
            Ok(Response::Signal(text)) if text.is_empty() => output += "The signal has come.",
            Ok(Response::Signal(text)) => output += &text,
            _ => return Err("there is no signal on record".to_owned().into()),
        }
    }
    Ok(output.trim_start_matches('\n').to_owned())
}

async fn search(query: &str, cx: &Context<'_>) -> Result<String, ActionError> {
    let found = retrieve::extracts(&mut cx.lane(), query).await??;
    let entry = |Extract { url, title, text }: &Extract| format!("{title} ({url})\n{text}");
    Ok(match found.is_empty() {
        true => "Nothing was found.".to_owned(),
        false => found.iter().map(entry).join("\n\n"),
    })
}

async fn delegate(tasks: Vec<String>, cx: &Context<'_>) -> Result<String, ActionError> {
    let sub_loops = tasks.iter().map(|task| {
        let mut lane = cx.lane();
        let settings = sub_loop_settings(task, cx.settings);
        async move { lane.sub_loop(&settings, &sub_loop_inputs(&settings)).await }
    });
    let (mut entries, mut has_answer) = (Vec::new(), false);
    for (task, reply) in tasks.iter().zip(join_all(sub_loops).await) {
        let end = reply?.map_err(|failure| failure.message)?;
        let label = if end.is_accepted { "Answer" } else { "Failed" };
        entries.push(format!("Task: {task}\n{label}: {}", end.text));
        has_answer |= end.is_accepted;
    }
    match has_answer {
        true => Ok(entries.join("\n\n")),
        false => Err(entries.join("\n\n").into()),
    }
}

/// Settings for one attempt at `task`. The rules and the rubric are about the whole answer, so a
/// part of the work is not held to them.
fn sub_loop_settings(task: &str, parent: &Settings) -> Settings {
    let mut settings = parent.clone();
    settings.goal = task.to_owned();
    settings.agent.sub_loops = 0;
    settings.rubric.clear();
    settings.rules = Default::default();
    settings.stop.threshold = 100.0;
    settings.stop.streak = 1;
    settings.stop.min_rounds = 1;
    settings.stop.max_rounds = 1;
    settings
}

/// The settings that shape a sub-loop's work, without its servers and its limits.
fn sub_loop_inputs(settings: &Settings) -> Value {
    let model = settings.models.get(Role::Worker).map(|model| {
        let (output, context) = (model.max_output_tokens, model.context_tokens);
        json!([model.model, model.temperature, model.extra, output, context])
    });
    let search = &settings.search;
    let search = json!([search.folder, search.searxng.is_some(), search.results]);
    let (agent, tools, prompts) = (&settings.agent, &settings.tools, &settings.prompts);
    json!([agent, tools, prompts, settings.workdir, search, model])
}
