//! Prompt templates. Goals and sources only ever enter as values, so they cannot steer one.
//!
//! The template engine's count of operations misses a list that doubles, and a recording brings
//! its own templates. So only those that are built in run in this process.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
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
struct TemplateRequest {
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
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build()?;
    let mut environment = Environment::new();
    environment.set_syntax(syntax);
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

/// Fills in `template`. Errors name it by `key`, its place in loop.toml.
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
    let request = TemplateRequest {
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

/// Answers requests, in the helper process.
pub fn serve() -> Result<()> {
    isolate::serve(JOB, |request| {
        serde_json::from_slice::<TemplateRequest>(request)?.perform()
    })
}

impl TemplateRequest {
    fn perform(&self) -> Result<String> {
        match &self.work {
            Work::Render { values } => self.fill_in(values),
            Work::Check { known } => self.check_variables(known).map(|()| String::new()),
        }
    }

    fn fill_in(&self, values: &Value) -> Result<String> {
        let key = &self.key;
        match environment()?.render_named_str(key, &self.template, Serde(values)) {
            Ok(text) => Ok(text.trim().to_owned()),
            Err(error) if error.kind() == ErrorKind::OutOfFuel => bail!(
                "`{key}` takes more than {MAX_OPERATIONS} operations to fill in; make it simpler"
            ),
            Err(error) => Err(error).context(format!("cannot fill in `{key}`")),
        }
    }

    fn check_variables(&self, known: &[String]) -> Result<()> {
        let (key, environment) = (&self.key, environment()?);
        let parsed = environment.template_from_named_str(key, &self.template);
        let parsed = parsed.with_context(|| format!("`{key}` is not a valid template"))?;
        let mut unknown = parsed.undeclared_variables(false);
        unknown.retain(|name| !known.contains(name));
        unknown.retain(|name| environment.globals().all(|(global, _)| global != name));
        if let Some(name) = unknown.iter().min() {
            let meant = nearest(name, known.iter().map(String::as_str)).unwrap_or_default();
            let known = known.join(", ");
            bail!("`{key}` uses `{name}`; did you mean `{meant}`? It may use {known}");
        }
        Ok(())
    }
}
