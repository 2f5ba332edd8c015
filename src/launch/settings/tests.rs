use super::*;
use crate::config::Role;
use crate::testing::{layers, settings};

fn with_file(source: &str, flags: &[&str]) -> Layers {
    Layers {
        file: Some(Layer::toml("loop.toml", source).unwrap()),
        ..layers(flags)
    }
}

#[track_caller]
fn refused(flag: &str, expected: &str) {
    let error = format!("{:#}", resolve(&layers(&[flag])).unwrap_err());
    assert!(error.contains(expected), "{flag}: {error}");
}

#[test]
fn a_misspelt_key_is_answered_with_the_nearest() {
    let whole = "--set: unknown setting `stop.treshold`; did you mean `stop.threshold`?";
    refused("stop.treshold=80", whole);
    for (flag, meant) in [
        ("threshold=80", "stop.threshold"),
        ("models.wroker.model=m", "models.worker"),
        ("models.worker.temprature=1", "models.worker.temperature"),
        ("rules.figure.enabled=false", "rules.figures"),
        ("rubric.coverge.weight=5", "rubric.coverage"),
    ] {
        refused(flag, &format!("did you mean `{meant}`?"));
    }
}

#[test]
fn a_bad_value_names_its_key_and_the_remedy() {
    refused("stop.max_rounds=many", "expected a whole number");
    refused("stop.max_rounds=0", "`stop.max_rounds` must be at least 1");
    refused("stop.threshold=nan", "must be a finite number");
    refused("report.sections=[]", "must name at least one section");
    refused("budget.cost=1", "needs a model with a price");
    let no_scheme = "write it like http://localhost:8888";
    refused("search.searxng=localhost", no_scheme);
    let misspelt = "`prompts.write` uses `evidnce`; did you mean `evidence`?";
    refused("prompts.write={{ evidnce }}", misspelt);
    let invalid = "`prompts.plan` is not a valid template";
    refused("prompts.plan={% if %}", invalid);
}

#[test]
fn flags_override_the_file_and_the_file_the_environment() {
    let file = "[models.worker]\nmodel = 'm'\n[search]\nsearxng = 'http://file'\nresults = 9";
    let mut layers = with_file(file, &["search.results=2"]);
    layers.env_searxng = Some("http://env".into());
    layers.env_base_url = Some("http://env/v1".into());
    let settings = resolve(&layers).unwrap();
    assert_eq!(settings.search.results, 2);
    assert_eq!(settings.search.searxng.unwrap().to_string(), "http://file");
    let judge = settings.models.get(Role::Judge).unwrap();
    assert_eq!(judge.base_url.to_string(), "http://env/v1");
}

#[test]
fn a_files_rubric_replaces_the_default_and_a_flag_merges() {
    let names = |settings: Settings| settings.rubric.into_keys().collect::<Vec<_>>();
    let file = with_file("[rubric.tone]\nweight = 1", &[]);
    assert_eq!(names(resolve(&file).unwrap()), ["tone"]);
    assert_eq!(names(settings(&["rubric.tone.weight=1"])).len(), 5);
}

#[test]
fn defaults_follow_the_language_of_the_goal() {
    let settings = settings(&["goal=潮汐发电的成本"]);
    assert_eq!(settings.report.sections[0], "市场概况");
    assert!(settings.prompts["write"].starts_with("报告主题"));
}

#[test]
fn a_judge_on_another_server_does_not_get_the_workers_key_variable() {
    let settings = settings(&[
        "models.worker={model='a',base_url='http://one',api_key_env='ONE'}",
        "models.judge={model='b',base_url='http://two'}",
    ]);
    assert_ne!(settings.models.get(Role::Judge).unwrap().api_key_env, "ONE");
}

#[test]
fn the_starter_states_the_real_defaults_and_its_commented_keys_exist() {
    let starter = starter(Kind::Report);
    assert_eq!(resolve(&with_file(starter, &[])).unwrap(), settings(&[]));

    let is_setting = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let uncommented = starter
        .lines()
        .map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line));
    let all = resolve(&with_file(&uncommented.collect::<Vec<_>>().join("\n"), &[])).unwrap();
    assert_eq!(all.models.iter().count(), 3);
}

#[test]
fn a_judge_that_followed_the_worker_follows_it_when_a_run_is_amended() {
    let before = settings(&["models.worker={model='a',base_url='http://one',price={input=1}}"]);
    let flags = layers(&["models.worker={model='b',base_url='http://two'}"]);
    let after = flags.amend(&before).unwrap();
    for (_, model) in after.models.iter() {
        assert_eq!((&*model.model, model.price), ("b", None));
        assert_eq!(model.base_url.to_string(), "http://two");
    }
    assert_eq!(layers(&[]).amend(&before).unwrap(), before);
}
