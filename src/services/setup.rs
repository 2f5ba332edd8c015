//! Describes the servers, folders and commands that a run uses.

use super::Service;
use crate::config::{CommandLine, Role, Settings, Use};
use crate::text::format::plural;

/// What a run talks to and may spend, as labelled lines.
pub fn setup(settings: &Settings) -> Vec<(String, String)> {
    let services = described_services(settings)
        .into_iter()
        .map(|(service, text)| (service.name().to_owned(), text));
    let limits = format!(
        "{}, {}",
        settings.budget.label(),
        plural(settings.stop.max_rounds, "round")
    );
    services.chain([("budget".to_owned(), limits)]).collect()
}

pub fn described_services(settings: &Settings) -> Vec<(Service, String)> {
    let models = Role::ALL.map(|role| {
        let text = match settings.models.get(role) {
            Some(model) => Some(format!(
                "{} at {}, key from {}",
                model.model, model.base_url, model.api_key_env
            )),
            None => (role != Role::Embed).then(|| "extractive, no model".to_owned()),
        };
        (
            Service::Model(role),
            text.filter(|_| settings.consults(role)),
        )
    });
    let search = &settings.search;
    let sample = search
        .sample()
        .map(|name| format!("sample:{name}, whose companies and figures are invented"));
    let folder = sample.or(search
        .folder
        .as_ref()
        .map(|folder| folder.display().to_string()));
    let private = if search.allow_private {
        ", fetching pages on private addresses too"
    } else {
        ""
    };
    let web = search
        .searxng
        .as_ref()
        .map(|address| format!("SearXNG at {address}{private}"));
    let all = models.into_iter().chain([
        (Service::Web, web),
        (Service::Folder, folder),
        (Service::Workdir, workdir(settings)),
    ]);
    all.filter_map(|(service, text)| Some((service, text?)))
        .collect()
}

/// Each command and each file, since showing them is what lets them be used.
fn workdir(settings: &Settings) -> Option<String> {
    let describe = |own: Use| {
        let line: CommandLine = serde_json::from_value(own.value).ok()?;
        let tool = own
            .key
            .strip_prefix("tools.")
            .and_then(|key| settings.tools.get(key.strip_suffix(".command")?));
        Some(match own.key.rsplit('.').next()? {
            "items" | "quotes" => format!("reads {line}"),
            "test" => format!("runs `{line}` on a patched copy"),
            _ if tool.is_some_and(|tool| tool.approve) => format!("asks to run `{line}`"),
            _ => format!("runs `{line}`"),
        })
    };
    let uses = Vec::from_iter(settings.uses().into_iter().filter_map(describe));
    let folder = settings.workdir.as_deref().filter(|_| !uses.is_empty())?;
    Some(format!(
        "in {}, {}",
        folder.join("").display(),
        uses.join(", ")
    ))
}
