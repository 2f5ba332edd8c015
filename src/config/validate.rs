//! Values that have the right type and still make no sense.

use std::collections::HashSet;

use super::Settings;

const AT_LEAST_ONE: &str = "must be at least 1";
const NOT_NEGATIVE: &str = "must not be negative";
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
const MAX_COUNT: usize = 1_000_000;

/// A key, and the rest of a sentence that says what is wrong with it.
pub(super) fn first_problem(settings: &Settings) -> Option<(String, &'static str)> {
    let Settings {
        goal,
        models,
        search,
        report,
        rubric,
        rules,
        stop,
        budget,
        ..
    } = settings;
    let mut first = None;
    let mut require = |holds: bool, key: &str, problem: &'static str| {
        if !holds && first.is_none() {
            first = Some((key.to_owned(), problem));
        }
    };

    require(
        !goal.trim().is_empty(),
        "goal",
        "is missing; give one, as in `loopscope run \"Tidal power\"`, or set it in loop.toml",
    );
    require(
        search.searxng.is_some() || search.folder.is_some(),
        "search",
        "has no source; pass --sources DIR or --searxng URL, or set search.folder or \
         search.searxng",
    );
    for (key, count) in [
        ("search.results", search.results),
        ("report.summary_words", report.summary_words),
        ("report.max_docs", report.max_docs),
        ("report.queries_per_round", report.queries_per_round),
        ("report.passage_words", report.passage_words),
        ("stop.streak", stop.streak),
        ("stop.max_rounds", stop.max_rounds),
    ] {
        require(count >= 1, key, AT_LEAST_ONE);
        require(count <= MAX_COUNT, key, "must be at most 1,000,000");
    }
    require(
        report.facts_per_section <= 1000,
        "report.facts_per_section",
        "must be at most 1,000",
    );

    let titles: HashSet<String> = report
        .sections
        .iter()
        .map(|s| s.trim().to_lowercase())
        .collect();
    let is_title = |title: &String| !title.is_empty() && !title.contains('\n');
    require(
        !titles.is_empty(),
        "report.sections",
        "must name at least one section",
    );
    require(
        titles.iter().all(is_title),
        "report.sections",
        "must give each section a one-line title",
    );
    require(
        titles.len() == report.sections.len(),
        "report.sections",
        "names a section twice",
    );

    for (name, dimension) in rubric {
        require(
            dimension.weight >= 0.0,
            &format!("rubric.{name}.weight"),
            NOT_NEGATIVE,
        );
    }
    let weights: f64 = rubric.values().map(|dimension| dimension.weight).sum();
    require(
        weights > 0.0,
        "rubric",
        "needs a dimension with a weight above 0",
    );
    require(
        weights < 1e9,
        "rubric",
        "has weights too large to add up; use shares such as 30 and 70",
    );
    let is_penalty = |penalty: f64| (0.0..=1000.0).contains(&penalty);
    require(
        is_penalty(rules.penalty),
        "rules.penalty",
        "must be from 0 to 1,000",
    );
    for (name, rule) in rules.all() {
        require(
            rule.penalty.is_none_or(is_penalty),
            &format!("rules.{}.penalty", name.as_str()),
            "must be from 0 to 1,000",
        );
    }

    require(stop.min_gain >= 0.0, "stop.min_gain", NOT_NEGATIVE);
    require(
        stop.min_rounds <= stop.max_rounds,
        "stop.min_rounds",
        "must not exceed stop.max_rounds",
    );
    for (key, limit) in [
        ("budget.cost", budget.cost),
        ("budget.seconds", budget.seconds),
    ] {
        require(limit.is_none_or(|limit| limit >= 0.0), key, NOT_NEGATIVE);
    }

    for (role, model) in models.iter() {
        let key = |name: &str| format!("models.{}.{name}", role.name());
        let is_variable = model
            .api_key_env
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_');
        require(
            is_variable,
            &key("api_key_env"),
            "must be the name of an environment variable, such as OPENAI_API_KEY, not the key \
             itself",
        );
        require(
            (1..=1000).contains(&model.concurrency),
            &key("concurrency"),
            "must be from 1 to 1,000",
        );
        require(
            model.max_output_tokens >= 1,
            &key("max_output_tokens"),
            AT_LEAST_ONE,
        );
        require(
            model.timeout > 0.0 && model.timeout <= MAX_TIMEOUT_SECONDS,
            &key("timeout"),
            "must be above 0 and at most 86,400 seconds",
        );
        require(
            model
                .context_tokens
                .is_none_or(|context| context > model.max_output_tokens),
            &key("context_tokens"),
            "must be above max_output_tokens, to leave room for a prompt",
        );
        let is_price = model
            .price
            .is_none_or(|price| price.input >= 0.0 && price.output >= 0.0);
        require(is_price, &key("price"), NOT_NEGATIVE);
        require(
            budget.cost.is_none() || model.price.is_some(),
            &key("price"),
            "is needed to enforce budget.cost; set it, as in { input = 2.5, output = 10 }",
        );
    }
    require(
        budget.cost.is_none() || models.iter().next().is_some(),
        "budget.cost",
        "needs a model with a price, and no model is named; remove it, or name one",
    );
    first
}
