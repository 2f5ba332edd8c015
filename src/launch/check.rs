//! Finds out, without spending a token, whether a run could start and would be safe to leave alone.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::trust::Places;
use crate::config::{Kind, Role, Settings};
use crate::loops;
use crate::services::{AttemptError, Items, Service, Services, described_services};
use crate::text::format::plural;

pub struct Check {
    pub subject: String,
    pub verdict: Verdict,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    Warning,
    /// A run will not start.
    Failed,
}

impl Verdict {
    fn on(self, subject: &str, text: impl Into<String>) -> Check {
        Check {
            subject: subject.to_owned(),
            verdict: self,
            text: text.into(),
        }
    }
}

/// Checks the servers and the safeguards of `settings`.
pub async fn check(settings: &Settings) -> Result<Vec<Check>> {
    let services = Places::as_typed(settings).connect(settings)?;
    let mut checks = inspect(settings, &services).await?;
    checks.extend(design_warnings(settings));
    Ok(checks)
}

/// Connects for a run, unless a check fails. Returns the warnings too.
pub(super) async fn connect(
    settings: &Settings,
    places: &Places,
) -> Result<(Services, Vec<String>)> {
    let services = places.connect(settings)?;
    let saved = serde_json::to_string(settings)?;
    ensure!(
        !services.secrets.sure().is_in(&saved),
        "the goal or a setting holds the key itself, and settings are saved with the run; take it \
         out, and leave it in its variable"
    );
    let checks = inspect(settings, &services).await?;
    let texts = |verdict| -> Vec<String> {
        let matching = checks.iter().filter(|check| check.verdict == verdict);
        matching.map(|check| check.text.clone()).unique().collect()
    };
    let failures = texts(Verdict::Failed);
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok((services, texts(Verdict::Warning)))
}

async fn inspect(settings: &Settings, services: &Services) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for (service, described) in described_services(settings) {
        let mut add = |verdict: Verdict, text: &str| {
            checks.push(verdict.on(service.name(), services.secrets.hide_values(text)));
        };
        match probe(service, settings, services).await? {
            Ok((detail, warnings)) => {
                add(Verdict::Ok, &(described + &detail));
                for warning in warnings {
                    add(Verdict::Warning, &warning);
                }
            }
            Err(failed) => add(Verdict::Failed, &failed.error),
        }
    }
    checks.extend(likely_mistakes(settings));
    checks.extend(safeguards(settings));
    Ok(checks)
}

/// What to say after a service's description, and any warnings.
type Probed = (String, Vec<String>);

/// Tries `service` once. The inner error fails one check; the outer one ends them all.
async fn probe(
    service: Service,
    settings: &Settings,
    services: &Services,
) -> Result<Result<Probed, AttemptError>> {
    Ok(match service {
        Service::Model(role) if settings.models.get(role).is_none() => Ok(Probed::default()),
        Service::Model(role) => {
            let warning = services.model(role)?.probe().await;
            warning.map(|warning| (String::new(), Vec::from_iter(warning)))
        }
        Service::Web => (services.searxng()?.search(&settings.goal).await).map(|found| {
            let results = plural(found.hits.len(), "result");
            (format!(": {results} for the goal"), found.warnings)
        }),
        Service::Workdir => match services.workdir()?.inspect(settings)? {
            Some(items) => Ok(describe_items(settings, &items)?),
            None => Ok(Probed::default()),
        },
        Service::Folder => {
            let folder = services.folder()?;
            let files = plural(folder.files, "file");
            let detail = format!(": {files}, {} newly indexed", folder.updated);
            Ok((detail, folder.warnings.clone()))
        }
    })
}

/// Says how a batch's file was read, with a warning where its header was a matter of judgement.
fn describe_items(settings: &Settings, items: &Items) -> Result<Probed> {
    let first = items.all.iter().take(1);
    let fields = first.flat_map(|item| item.keys()).join(", ");
    loops::check_items(settings, &items.all).with_context(|| {
        format!("the items have the fields {fields}, and a template wants another")
    })?;
    let doubtful = items.titles.iter().filter(|row| row.len() > 1).map(|row| {
        format!(
            "took “{}” for a title, and {fields} for the header; if that is wrong, start {} with \
             its header and its first item",
            row.join(", "),
            settings.batch.items
        )
    });
    let count = plural(items.all.len(), "item");
    Ok((format!("; {count} with {fields}"), doubtful.collect()))
}

/// Warns of settings that are valid, and unlikely to be what was meant.
fn likely_mistakes(settings: &Settings) -> Vec<Check> {
    let mut checks = Vec::new();
    let mut warn = |subject, text: &str| checks.push(Verdict::Warning.on(subject, text));
    let is_checked = settings.rules.enabled().next().is_some() || !settings.rubric.is_empty();
    if !is_checked && settings.kind != Kind::Fix {
        let text = "nothing checks the model's output, so any will pass; add [rules.NAME] or \
                    [rubric.NAME]";
        warn("rules", text);
    }
    let model_of = |role| settings.models.get(role).map(|model| &model.model);
    if let Some(judge) = model_of(Role::Judge)
        && model_of(Role::Worker) == Some(judge)
        && settings.consults(Role::Judge)
    {
        let text = format!(
            "{judge} judges its own writing, which inflates scores; name another with --judge-model"
        );
        warn("judge", &text);
    }
    if settings.search.sample().is_some() && settings.search.searxng.is_some() {
        let text = "invented sample sources will be mixed with real results; remove search.folder";
        warn("folder", text);
    }
    if settings.stop.threshold > 100.0 {
        let text = "no round can pass, as stop.threshold is above the highest score, 100";
        warn("stop", text);
    }
    if settings.budget.tokens == Some(0) {
        let text = "budget.tokens is 0, so the first call suspends the run";
        warn("budget", text);
    }
    checks
}

/// Warns of settings that let a run start, and make it hard to steer.
fn design_warnings(settings: &Settings) -> Vec<Check> {
    const MOST_STEPS: usize = 20;
    const MOST_ROUNDS: usize = 20;
    let mut checks = Vec::new();
    for (name, dimension) in &settings.rubric {
        if dimension.weight > 0.0 && dimension.anchors.is_empty() {
            let text = format!(
                "`{name}` has no anchors, so its score will wander; say in rubric.{name}.anchors \
                 what earns 90 and what 50"
            );
            checks.push(Verdict::Warning.on("rubric", text));
        }
    }
    let (report, search) = (&settings.report, &settings.search);
    let sources = usize::from(search.searxng.is_some()) + usize::from(search.folder.is_some());
    // Reading is one step for each query, whatever the number of its results.
    let steps = report.queries_per_round * sources + report.sections.len() + 2;
    if steps > MOST_STEPS {
        let text = format!(
            "a round takes {steps} steps to plan, search, write and judge, and over {MOST_STEPS} \
             errors pile up; split report.sections between two loops, or lower \
             report.queries_per_round"
        );
        checks.push(Verdict::Warning.on("length", text));
    }
    let rounds = settings.stop.max_rounds;
    if settings.stop.patience == 0 && rounds > MOST_ROUNDS {
        let text = format!("a run that stalls goes on for {rounds} rounds; set stop.patience");
        checks.push(Verdict::Warning.on("stop", text));
    }
    checks
}

/// The four things that make a loop safe to leave alone.
fn safeguards(settings: &Settings) -> [Check; 4] {
    let policy = settings.stop;
    let plateau = match policy.patience {
        0 => String::new(),
        rounds => format!(", after {} without a gain", plural(rounds, "round")),
    };
    let [passes, most] = [policy.streak, policy.max_rounds].map(|count| plural(count, "round"));
    let threshold = policy.threshold;
    let stop = format!("after {passes} at {threshold} or more{plateau}, or after {most}");
    let recovery = "retries a failed call, and suspends after three failures in a row";
    let state = "each call goes to the journal as it ends, so `resume` pays for none twice";
    [
        Verdict::Ok.on("stop", stop),
        Verdict::Ok.on("budget", format!("suspends at {}", settings.budget.label())),
        Verdict::Ok.on("recovery", recovery),
        Verdict::Ok.on("state", state),
    ]
}
