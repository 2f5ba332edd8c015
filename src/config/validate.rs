//! Values that have the right type and still make no sense.

use itertools::Itertools;

use super::{Kind, Model, Role, Settings, agent, batch, fix, rules};

const AT_LEAST_ONE: &str = "must be at least 1";
const NOT_NEGATIVE: &str = "must not be negative";

/// What is wrong with one setting.
pub(super) struct Problem {
    pub key: String,
    /// A sentence that names the key.
    pub message: String,
}

pub(super) type Checked = Result<(), Problem>;

impl Problem {
    pub fn new(key: impl Into<String>, message: String) -> Self {
        let key = key.into();
        Self { key, message }
    }
}

/// Fails unless `holds`. `fault` is the rest of a sentence that starts with the key.
pub(super) fn require(holds: bool, key: &str, fault: &str) -> Checked {
    if holds { Ok(()) } else { fail(key, fault) }
}

pub(super) fn fail(key: &str, fault: &str) -> Checked {
    Err(Problem::new(key, format!("`{key}` {fault}")))
}

pub(super) fn count(count: usize, key: &str) -> Checked {
    require(count >= 1, key, AT_LEAST_ONE)?;
    require(count <= 1_000_000, key, "must be at most 1,000,000")
}

pub(super) fn seconds(limit: f64, key: &str) -> Checked {
    let is_sane = limit > 0.0 && limit <= 86_400.0;
    require(is_sane, key, "must be above 0 and at most 86,400 seconds")
}

/// Fails with the first problem.
pub(super) fn validate(settings: &Settings) -> Checked {
    let fault =
        "is missing; give one, as in `loopscope run \"Tidal power\"`, or set it in loop.toml";
    require(!settings.goal.trim().is_empty(), "goal", fault)?;
    match settings.kind {
        Kind::Report => report(settings)?,
        Kind::Fix => fix::validate(&settings.fix)?,
        Kind::Agent => agent::validate(settings)?,
        Kind::Batch => batch::validate(settings)?,
    }
    if settings.kind != Kind::Report && settings.models.get(Role::Worker).is_none() {
        let fault = format!(
            "is not set, and the {} loop needs a model; name one with --model (and its server \
             with --base-url), or in loop.toml",
            settings.kind.name()
        );
        return fail("models.worker.model", &fault);
    }
    rules::validate(settings)?;
    count(settings.search.results, "search.results")?;
    count(settings.stop.streak, "stop.streak")?;
    count(settings.stop.max_rounds, "stop.max_rounds")?;
    rubric(settings)?;
    limits(settings)
}

fn report(Settings { report, search, .. }: &Settings) -> Checked {
    let fault = "has no source; pass --sources DIR or --searxng URL, or set search.folder or \
                 search.searxng";
    require(search.has_source(), "search", fault)?;
    count(report.summary_words, "report.summary_words")?;
    count(report.max_docs, "report.max_docs")?;
    count(report.queries_per_round, "report.queries_per_round")?;
    count(report.passage_words, "report.passage_words")?;
    if report.facts_per_section > 1000 {
        return fail("report.facts_per_section", "must be at most 1,000");
    }
    let key = "report.sections";
    let titles = || report.sections.iter().map(|title| title.trim());
    require(titles().count() > 0, key, "must name at least one section")?;
    let are_lines = titles().all(|title| !title.is_empty() && !title.contains('\n'));
    require(are_lines, key, "must give each section a one-line title")?;
    let are_distinct = titles().map(str::to_lowercase).all_unique();
    require(are_distinct, key, "names a section twice")
}

fn rubric(Settings { rubric, kind, .. }: &Settings) -> Checked {
    for (name, dimension) in rubric {
        let key = format!("rubric.{name}.weight");
        require(dimension.weight >= 0.0, &key, NOT_NEGATIVE)?;
    }
    let weights: f64 = rubric.values().map(|dimension| dimension.weight).sum();
    if weights == 0.0 && (!rubric.is_empty() || *kind == Kind::Report) {
        return fail("rubric", "needs a dimension with a weight above 0");
    }
    let fault = "has weights too large to add up; use shares such as 30 and 70";
    require(weights < 1e9, "rubric", fault)
}

/// Checks the policy, the budget, and the models whose prices the budget needs.
fn limits(settings: &Settings) -> Checked {
    let (stop, budget) = (&settings.stop, &settings.budget);
    require(stop.min_gain >= 0.0, "stop.min_gain", NOT_NEGATIVE)?;
    if stop.min_rounds > stop.max_rounds {
        return fail("stop.min_rounds", "must not exceed stop.max_rounds");
    }
    let is_sane = |limit: Option<f64>| limit.is_none_or(|limit| limit >= 0.0);
    require(is_sane(budget.cost), "budget.cost", NOT_NEGATIVE)?;
    require(is_sane(budget.seconds), "budget.seconds", NOT_NEGATIVE)?;
    for (role, table) in settings.models.iter() {
        model(role, table, budget.cost.is_some())?;
    }
    let has_model = settings.models.iter().next().is_some();
    let fault = "needs a model with a price, and no model is named; remove it, or name one";
    require(has_model || budget.cost.is_none(), "budget.cost", fault)
}

fn model(role: Role, model: &Model, needs_price: bool) -> Checked {
    let key = |name: &str| format!("models.{}.{name}", role.name());
    let is_stray = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    if model.api_key_env.contains(is_stray) {
        let fault = "must be the name of an environment variable, such as OPENAI_API_KEY, not the \
                     key itself";
        return fail(&key("api_key_env"), fault);
    }
    if !(1..=1000).contains(&model.concurrency) {
        return fail(&key("concurrency"), "must be from 1 to 1,000");
    }
    let output = model.max_output_tokens;
    require(output >= 1, &key("max_output_tokens"), AT_LEAST_ONE)?;
    seconds(model.timeout, &key("timeout"))?;
    let has_room = model.context_tokens.is_none_or(|context| context > output);
    let fault = "must be above max_output_tokens, to leave room for a prompt";
    require(has_room, &key("context_tokens"), fault)?;
    let Some(price) = model.price else {
        let fault = "is needed to enforce budget.cost; set it, as in { input = 2.5, output = 10 }";
        return require(!needs_price, &key("price"), fault);
    };
    let cached = price.cached_input.unwrap_or(0.0);
    let least = price.input.min(price.output).min(cached);
    require(least >= 0.0, &key("price"), NOT_NEGATIVE)
}
