//! Prompt templates. Goals and sources only ever enter as values, so they cannot steer one.

use anyhow::{Context, Result, bail, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde::Serialize;

use crate::config::{Settings, nearest};

/// A recording brings its own templates, and one of them might never end.
const MAX_OPERATIONS: u64 = 1_000_000;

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
    let text = environment()?.render_named_str(key, template, Serde(values));
    ensure!(
        !text
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::OutOfFuel),
        "`{key}` takes more than {MAX_OPERATIONS} operations to fill in; make its loops shorter"
    );
    Ok(text
        .with_context(|| format!("cannot fill in `{key}`"))?
        .trim()
        .to_owned())
}

/// Checks the syntax, and that no variable but the `known` ones is used.
pub fn check(key: &str, template: &str, known: &[&str]) -> Result<()> {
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
