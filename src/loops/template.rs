//! Prompt templates. Goals and sources only ever enter as values, so they cannot steer one.
//!
//! The template engine's count of operations misses a list that doubles, and a recording brings
//! its own templates. So only those that are built in run in this process.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Settings, nearest};
use crate::isolate::{self, Isolated, Job};

pub const JOB: Job = Job {
    name: "template",
    megabytes: 256,
    seconds: 5,
};
const MAX_OPERATIONS: u64 = 1_000_000;

#[derive(Serialize, Deserialize)]
struct Request {
    /// The template's key in loop.toml.
    key: String,
    template: String,
    work: Work,
}

#[derive(Serialize, Deserialize)]
enum Work {
    Render { values: Value },
    Check { known: Vec<String> },
}

fn environment<'a>() -> Result<Environment<'a>> {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?,
    );
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(MAX_OPERATIONS));
    Ok(environment)
}

pub fn source<'a>(settings: &'a Settings, name: &str) -> Result<&'a str> {
    let source = settings.prompts.get(name).map(String::as_str);
    source.with_context(|| format!("`prompts.{name}` is missing"))
}

pub fn prompt(settings: &Settings, name: &str, values: &impl Serialize) -> Result<String> {
    render(&format!("prompts.{name}"), source(settings, name)?, values)
}

/// `key` is the template's in loop.toml.
pub fn render(key: &str, template: &str, values: &impl Serialize) -> Result<String> {
    let values = serde_json::to_value(values)?;
    submit(key, template, Work::Render { values })
}

/// Checks the syntax, and that no variable but the `known` ones is used.
pub fn check(key: &str, template: &str, known: &[&str]) -> Result<()> {
    let known = known.iter().map(ToString::to_string).collect();
    submit(key, template, Work::Check { known }).map(drop)
}

fn submit(key: &str, template: &str, work: Work) -> Result<String> {
    static HELPER: Mutex<Option<Isolated>> = Mutex::new(None);
    let request = Request {
        key: key.to_owned(),
        template: template.to_owned(),
        work,
    };
    // The executable of the unit tests has no helper in it.
    if !template.contains('{') || super::is_built_in(template) || cfg!(test) {
        return request.perform();
    }
    let mut idle = HELPER.lock().unwrap_or_else(PoisonError::into_inner);
    let mut helper = idle.take().map_or_else(|| Isolated::start(JOB), Ok)?;
    let answer = helper.ask(&serde_json::to_vec(&request)?);
    let answer = answer.map_err(|why| anyhow!("cannot fill in `{key}`: {why}; make it simpler"))?;
    *idle = Some(helper);
    answer.map_err(anyhow::Error::msg)
}

/// The helper process's side.
pub fn serve() -> Result<()> {
    isolate::serve(JOB, |request| {
        serde_json::from_slice::<Request>(request)?.perform()
    })
}

impl Request {
    fn perform(&self) -> Result<String> {
        match &self.work {
            Work::Render { values } => fill_in(&self.key, &self.template, values),
            Work::Check { known } => {
                let known = Vec::from_iter(known.iter().map(String::as_str));
                check_variables(&self.key, &self.template, &known).map(|()| String::new())
            }
        }
    }
}

fn fill_in(key: &str, template: &str, values: &Value) -> Result<String> {
    let text = environment()?.render_named_str(key, template, Serde(values));
    ensure!(
        !text
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::OutOfFuel),
        "`{key}` takes more than {MAX_OPERATIONS} operations to fill in; make it simpler"
    );
    Ok(text
        .with_context(|| format!("cannot fill in `{key}`"))?
        .trim()
        .to_owned())
}

fn check_variables(key: &str, template: &str, known: &[&str]) -> Result<()> {
    let environment = environment()?;
    let parsed = environment.template_from_named_str(key, template);
    let used = parsed.with_context(|| format!("`{key}` is not a valid template"))?;
    let is_known = |variable: &String| {
        known.contains(&variable.as_str())
            || environment.globals().any(|(name, _)| name == variable)
    };
    if let Some(unknown) = used
        .undeclared_variables(false)
        .into_iter()
        .filter(|v| !is_known(v))
        .min()
    {
        let meant = nearest(&unknown, known.iter().copied()).unwrap_or_default();
        bail!(
            "`{key}` uses `{unknown}`; did you mean `{meant}`? It may use {}",
            known.join(", ")
        );
    }
    Ok(())
}
