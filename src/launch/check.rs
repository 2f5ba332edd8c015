//! Finds out, without spending a token, whether a run could start and would be safe to leave alone.

use anyhow::{Context, Result};

use super::trust::Places;
use crate::config::{Kind, Role, Settings};
use crate::loops;
use crate::services::{Items, Service, Services, described_services};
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

impl Check {
    fn new(subject: &str, verdict: Verdict, text: impl Into<String>) -> Self {
        Self {
            subject: subject.to_owned(),
            verdict,
            text: text.into(),
        }
    }
}

/// Checks the servers and the safeguards of `settings`.
pub async fn check(settings: &Settings) -> Result<Vec<Check>> {
    let services = Places::as_typed(settings).connect(settings)?;
    let mut checks = inspect(settings, &services).await?;
    checks.extend(design(settings));
    Ok(checks)
}

/// What lets a run start, and makes it hard to steer.
fn design(settings: &Settings) -> Vec<Check> {
    const MOST_STEPS: usize = 20;
    const MOST_ROUNDS: usize = 20;
    let unanchored = settings
        .rubric
        .iter()
        .filter(|(_, own)| own.weight > 0.0 && own.anchors.is_empty());
    let unanchored = unanchored.map(|(name, _)| {
        (
            "rubric",
            format!(
                "`{name}` has no anchors, so its score will wander; say in rubric.{name}.anchors \
                 what earns 90 and what 50"
            ),
        )
    });
    let (report, search) = (&settings.report, &settings.search);
    let sources = usize::from(search.searxng.is_some()) + usize::from(search.folder.is_some());
    // Reading is one step for each query, whatever the number of its results.
    let steps = report.queries_per_round * sources + report.sections.len() + 2;
    let long = (steps > MOST_STEPS).then(|| {
        (
            "length",
            format!(
                "a round takes {steps} steps to plan, search, write and judge, and over \
                 {MOST_STEPS} errors pile up; split report.sections between two loops, or lower \
                 report.queries_per_round"
            ),
        )
    });
    let endless =
        (settings.stop.patience == 0 && settings.stop.max_rounds > MOST_ROUNDS).then(|| {
            (
                "stop",
                format!(
                    "a run that stalls goes on for {} rounds; set stop.patience",
                    settings.stop.max_rounds
                ),
            )
        });
    unanchored
        .chain(long)
        .chain(endless)
        .map(|(subject, text)| Check::new(subject, Verdict::Warning, text))
        .collect()
}

pub(super) async fn connect(
    settings: &Settings,
    places: &Places,
) -> Result<(Services, Vec<String>)> {
    let services = places.connect(settings)?;
    let saved = serde_json::to_string(settings)?;
    anyhow::ensure!(
        !services.secrets.sure().is_in(&saved),
        "the goal or a setting holds the key itself, and settings are saved with the run; take it \
         out, and leave it in its variable"
    );
    let checks = inspect(settings, &services).await?;
    let texts = |verdict| {
        let matching = checks.iter().filter(|check| check.verdict == verdict);
        let distinct: indexmap::IndexSet<_> = matching.map(|check| check.text.clone()).collect();
        Vec::from_iter(distinct)
    };
    let failures = texts(Verdict::Failed);
    anyhow::ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok((services, texts(Verdict::Warning)))
}

async fn inspect(settings: &Settings, services: &Services) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for (service, described) in described_services(settings) {
        let found = match service {
            Service::Model(role) if settings.models.get(role).is_none() => {
                Ok((described, Vec::new()))
            }
            Service::Model(role) => {
                let warning = services.model(role)?.probe().await;
                warning.map(|warning| (described, Vec::from_iter(warning)))
            }
            Service::Web => services
                .searxng()?
                .search(&settings.goal)
                .await
                .map(|found| {
                    (
                        format!(
                            "{described}: {} for the goal",
                            plural(found.hits.len(), "result")
                        ),
                        found.warnings,
                    )
                }),
            Service::Workdir => match services.workdir()?.inspect(settings)? {
                Some(items) => Ok(with_items(described, settings, &items)?),
                None => Ok((described, Vec::new())),
            },
            Service::Folder => {
                let folder = services.folder()?;
                let files = plural(folder.files, "file");
                Ok((
                    format!("{described}: {files}, {} newly indexed", folder.updated),
                    folder.warnings.clone(),
                ))
            }
        };
        let check = |verdict, text: String| {
            Check::new(service.name(), verdict, services.secrets.hide_values(&text))
        };
        match found {
            Ok((text, warnings)) => {
                checks.push(check(Verdict::Ok, text));
                checks.extend(
                    warnings
                        .into_iter()
                        .map(|text| check(Verdict::Warning, text)),
                );
            }
            Err(setback) => checks.push(check(Verdict::Failed, setback.error)),
        }
    }
    checks.extend(doubts(settings));
    checks.extend(safeguards(settings));
    Ok(checks)
}

/// Says how the file was read, with a warning where its header was a matter of judgement.
fn with_items(
    described: String,
    settings: &Settings,
    items: &Items,
) -> Result<(String, Vec<String>)> {
    let fields = items.all.iter().take(1).flat_map(|item| item.keys());
    let fields = Vec::from_iter(fields.map(String::as_str)).join(", ");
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
    Ok((
        format!(
            "{described}; {} with {fields}",
            plural(items.all.len(), "item")
        ),
        doubtful.collect(),
    ))
}

/// Settings that are valid, and unlikely to be what was meant.
fn doubts(settings: &Settings) -> impl Iterator<Item = Check> {
    let [worker, judge] =
        [Role::Worker, Role::Judge].map(|role| settings.models.get(role).map(|m| &m.model));
    let self_judging = judge
        .filter(|_| worker == judge && settings.consults(Role::Judge))
        .map(|model| {
            format!(
                "{model} judges its own writing, which inflates scores; name another with \
                 --judge-model"
            )
        });
    let mixed =
        (settings.search.sample().is_some() && settings.search.searxng.is_some()).then(|| {
            "invented sample sources will be mixed with real results; remove search.folder"
                .to_owned()
        });
    let unreachable = (settings.stop.threshold > 100.0)
        .then(|| "no round can pass, as stop.threshold is above the highest score, 100".to_owned());
    let starved = (settings.budget.tokens == Some(0))
        .then(|| "budget.tokens is 0, so the first call suspends the run".to_owned());
    let is_checked = settings.rules.enabled().next().is_some() || !settings.rubric.is_empty();
    let unchecked = (!is_checked && settings.kind != Kind::Fix).then(|| {
        "nothing checks the model's output, so any will pass; add [rules.NAME] or [rubric.NAME]"
            .to_owned()
    });
    let doubts = [
        ("rules", unchecked),
        ("judge", self_judging),
        ("folder", mixed),
        ("stop", unreachable),
        ("budget", starved),
    ];
    doubts
        .into_iter()
        .filter_map(|(subject, text)| Some(Check::new(subject, Verdict::Warning, text?)))
}

/// The four things that make a loop safe to leave alone.
fn safeguards(settings: &Settings) -> [Check; 4] {
    let policy = settings.stop;
    let plateau = match policy.patience {
        0 => String::new(),
        rounds => format!(", after {} without a gain", plural(rounds, "round")),
    };
    let (passes, most) = (
        plural(policy.streak, "round"),
        plural(policy.max_rounds, "round"),
    );
    [
        (
            "stop",
            format!(
                "after {passes} at {} or more{plateau}, or after {most}",
                policy.threshold
            ),
        ),
        ("budget", format!("suspends at {}", settings.budget.label())),
        (
            "recovery",
            "retries a failed call, and suspends after three failures in a row".to_owned(),
        ),
        (
            "state",
            "each call goes to the journal as it ends, so `resume` pays for none twice".to_owned(),
        ),
    ]
    .map(|(subject, text)| Check::new(subject, Verdict::Ok, text))
}
