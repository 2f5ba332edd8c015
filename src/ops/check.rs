//! Finds out, without spending a token, whether a run could start and would be safe to leave alone.

use std::path::Path;

use anyhow::Result;

use super::settings::{budget, setup};
use crate::config::{Role, Settings};
use crate::services::Services;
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
    let services = Services::connect(settings, settings.search.folder.as_deref())?;
    inspect(settings, &services).await
}

/// Where the folder of a run is on this machine may differ from what its settings say.
pub(super) async fn connect(
    settings: &Settings,
    folder: Option<&Path>,
) -> Result<(Services, Vec<String>)> {
    let services = Services::connect(settings, folder)?;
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
    for (subject, described) in setup(settings) {
        let role = Role::ALL.into_iter().find(|role| role.name() == subject);
        let found = match (subject.as_str(), role) {
            (_, Some(role)) if settings.models.get(role).is_some() => {
                let warning = services.model(role)?.probe().await;
                warning.map(|warning| (described, Vec::from_iter(warning)))
            }
            (_, Some(_)) => Ok((described, Vec::new())),
            ("search", _) => {
                let results = services.searxng()?.search(&settings.goal).await;
                results.map(|found| {
                    (
                        format!(
                            "{described}: {} for the goal",
                            plural(found.hits.len(), "result")
                        ),
                        found.warnings,
                    )
                })
            }
            ("folder", _) => {
                let folder = services.folder()?;
                let files = format!(
                    "{described}: {}, {} newly indexed",
                    plural(folder.files, "file"),
                    folder.updated
                );
                Ok((files, folder.warnings.clone()))
            }
            _ => continue,
        };
        match found {
            Ok((text, warnings)) => {
                checks.push(Check::new(&subject, Verdict::Ok, text));
                checks.extend(
                    warnings
                        .into_iter()
                        .map(|text| Check::new(&subject, Verdict::Warning, text)),
                );
            }
            Err(setback) => checks.push(Check::new(&subject, Verdict::Failed, setback.error)),
        }
    }
    if settings.search.sample().is_some() && settings.search.searxng.is_some() {
        let text = "invented sample sources will be mixed with real results; remove search.folder";
        checks.push(Check::new("folder", Verdict::Warning, text));
    }
    let [worker, judge] =
        [Role::Worker, Role::Judge].map(|role| settings.models.get(role).map(|m| &m.model));
    if let Some(model) = judge.filter(|_| worker == judge) {
        let text = format!(
            "{model} judges its own writing, which inflates scores; name another with --judge-model"
        );
        checks.push(Check::new("judge", Verdict::Warning, text));
    }
    checks.extend(safeguards(settings));
    Ok(checks)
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
        (
            "budget",
            format!("suspends before it exceeds {}", budget(&settings.budget)),
        ),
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
