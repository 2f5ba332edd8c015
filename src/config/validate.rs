//! Values that have the right type and still make no sense.

use std::collections::HashSet;

use super::{Kind, Role, Settings, agent, batch, fix, rules};

const AT_LEAST_ONE: &str = "must be at least 1";
const NOT_NEGATIVE: &str = "must not be negative";
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
const MAX_COUNT: usize = 1_000_000;

/// Keeps the first: a key, and the rest of a sentence that says what is wrong with it.
#[derive(Default)]
pub(super) struct Problems(Option<(String, String)>);

impl Problems {
    pub fn add(&mut self, key: &str, problem: &str) {
        self.0
            .get_or_insert_with(|| (key.to_owned(), problem.to_owned()));
    }

    pub fn require(&mut self, holds: bool, key: &str, problem: &str) {
        if !holds {
            self.add(key, problem);
        }
    }

    pub fn count(&mut self, count: usize, key: &str) {
        self.require(count >= 1, key, AT_LEAST_ONE);
        self.require(count <= MAX_COUNT, key, "must be at most 1,000,000");
    }

    pub fn seconds(&mut self, limit: f64, key: &str) {
        self.require(
            limit > 0.0 && limit <= MAX_TIMEOUT_SECONDS,
            key,
            "must be above 0 and at most 86,400 seconds",
        );
    }
}

pub(super) fn first_problem(settings: &Settings) -> Option<(String, String)> {
    let mut problems = Problems::default();
    problems.require(
        !settings.goal.trim().is_empty(),
        "goal",
        "is missing; give one, as in `loopscope run \"Tidal power\"`, or set it in loop.toml",
    );
    match settings.kind {
        Kind::Report => report(settings, &mut problems),
        Kind::Fix => fix::validate(&settings.fix, &mut problems),
        Kind::Agent => agent::validate(settings, &mut problems),
        Kind::Batch => batch::validate(settings, &mut problems),
    }
    problems.require(
        settings.kind == Kind::Report || settings.models.get(Role::Worker).is_some(),
        "models.worker.model",
        &format!(
            "is not set, and the {} loop needs a model; name one with --model (and its server \
             with --base-url), or in loop.toml",
            settings.kind.name()
        ),
    );
    rules::validate(settings, &mut problems);
    shared(settings, &mut problems);
    problems.0
}

fn report(settings: &Settings, problems: &mut Problems) {
    let report = &settings.report;
    problems.require(
        settings.search.has_source(),
        "search",
        "has no source; pass --sources DIR or --searxng URL, or set search.folder or \
         search.searxng",
    );
    problems.count(report.summary_words, "report.summary_words");
    problems.count(report.max_docs, "report.max_docs");
    problems.count(report.queries_per_round, "report.queries_per_round");
    problems.count(report.passage_words, "report.passage_words");
    problems.require(
        report.facts_per_section <= 1000,
        "report.facts_per_section",
        "must be at most 1,000",
    );
    let titles =
        HashSet::<String>::from_iter(report.sections.iter().map(|s| s.trim().to_lowercase()));
    let is_title = |title: &String| !title.is_empty() && !title.contains('\n');
    for (holds, problem) in [
        (!titles.is_empty(), "must name at least one section"),
        (
            titles.iter().all(is_title),
            "must give each section a one-line title",
        ),
        (
            titles.len() == report.sections.len(),
            "names a section twice",
        ),
    ] {
        problems.require(holds, "report.sections", problem);
    }
}

fn shared(settings: &Settings, problems: &mut Problems) {
    let Settings {
        models,
        search,
        rubric,
        stop,
        budget,
        ..
    } = settings;
    problems.count(search.results, "search.results");
    problems.count(stop.streak, "stop.streak");
    problems.count(stop.max_rounds, "stop.max_rounds");
    for (name, dimension) in rubric {
        problems.require(
            dimension.weight >= 0.0,
            &format!("rubric.{name}.weight"),
            NOT_NEGATIVE,
        );
    }
    let weights: f64 = rubric.values().map(|dimension| dimension.weight).sum();
    problems.require(
        weights > 0.0 || (rubric.is_empty() && settings.kind != Kind::Report),
        "rubric",
        "needs a dimension with a weight above 0",
    );
    problems.require(
        weights < 1e9,
        "rubric",
        "has weights too large to add up; use shares such as 30 and 70",
    );
    problems.require(stop.min_gain >= 0.0, "stop.min_gain", NOT_NEGATIVE);
    problems.require(
        stop.min_rounds <= stop.max_rounds,
        "stop.min_rounds",
        "must not exceed stop.max_rounds",
    );
    for (key, limit) in [
        ("budget.cost", budget.cost),
        ("budget.seconds", budget.seconds),
    ] {
        problems.require(limit.is_none_or(|limit| limit >= 0.0), key, NOT_NEGATIVE);
    }

    for (role, model) in models.iter() {
        let key = |name: &str| format!("models.{}.{name}", role.name());
        let is_variable = model
            .api_key_env
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_');
        problems.require(
            is_variable,
            &key("api_key_env"),
            "must be the name of an environment variable, such as OPENAI_API_KEY, not the key \
             itself",
        );
        problems.require(
            (1..=1000).contains(&model.concurrency),
            &key("concurrency"),
            "must be from 1 to 1,000",
        );
        problems.require(
            model.max_output_tokens >= 1,
            &key("max_output_tokens"),
            AT_LEAST_ONE,
        );
        problems.seconds(model.timeout, &key("timeout"));
        problems.require(
            model
                .context_tokens
                .is_none_or(|context| context > model.max_output_tokens),
            &key("context_tokens"),
            "must be above max_output_tokens, to leave room for a prompt",
        );
        let is_price = model.price.is_none_or(|price| {
            [price.input, price.output, price.cached_input.unwrap_or(0.0)]
                .iter()
                .all(|part| *part >= 0.0)
        });
        problems.require(is_price, &key("price"), NOT_NEGATIVE);
        problems.require(
            budget.cost.is_none() || model.price.is_some(),
            &key("price"),
            "is needed to enforce budget.cost; set it, as in { input = 2.5, output = 10 }",
        );
    }
    problems.require(
        budget.cost.is_none() || models.iter().next().is_some(),
        "budget.cost",
        "needs a model with a price, and no model is named; remove it, or name one",
    );
}
