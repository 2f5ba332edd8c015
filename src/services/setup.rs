//! Describes the servers, folders and commands that a run uses.

use itertools::Itertools;

use super::Service;
use crate::config::{CommandLine, Role, Settings, Use};
use crate::text::format::plural;

/// What a run talks to and may spend, as labelled lines.
pub fn setup(settings: &Settings) -> Vec<(String, String)> {
    let services = described_services(settings).into_iter();
    let lines = services.map(|(service, text)| (service.name().to_owned(), text));
    let rounds = plural(settings.stop.max_rounds, "round");
    let limits = format!("{}, {rounds}", settings.budget.label());
    lines.chain([("budget".to_owned(), limits)]).collect()
}

pub fn described_services(settings: &Settings) -> Vec<(Service, String)> {
    let mut described = Vec::new();
    for role in Role::ALL {
        let text = match settings.models.get(role) {
            _ if !settings.consults(role) => continue,
            Some(model) => format!(
                "{} at {}, key from {}",
                model.model, model.base_url, model.api_key_env
            ),
            None if role == Role::Embed => continue,
            None => "extractive, no model".to_owned(),
        };
        described.push((Service::Model(role), text));
    }
    let search = &settings.search;
    if let Some(address) = &search.searxng {
        let mut text = format!("SearXNG at {address}");
        if search.allow_private {
            text += ", fetching pages on private addresses too";
        }
        described.push((Service::Web, text));
    }
    if let Some(name) = search.sample() {
        let text = format!("sample:{name}, whose companies and figures are invented");
        described.push((Service::Folder, text));
    } else if let Some(folder) = &search.folder {
        described.push((Service::Folder, folder.display().to_string()));
    }
    described.extend(workdir(settings).map(|text| (Service::Workdir, text)));
    described
}

/// Names each command and each file, since showing them is what lets them be used.
fn workdir(settings: &Settings) -> Option<String> {
    let describe = |Use { key, value }| {
        let line: CommandLine = serde_json::from_value(value).ok()?;
        let (table, name) = key.rsplit_once('.')?;
        let tool = (table.strip_prefix("tools.")).and_then(|tool| settings.tools.get(tool));
        Some(match name {
            "items" | "quotes" => format!("reads {line}"),
            "test" => format!("runs `{line}` on a patched copy"),
            _ if tool.is_some_and(|tool| tool.approve) => format!("asks to run `{line}`"),
            _ => format!("runs `{line}`"),
        })
    };
    let uses = settings.uses().into_iter().filter_map(describe).join(", ");
    let folder = settings.workdir.as_deref().filter(|_| !uses.is_empty())?;
    Some(format!("in {}, {uses}", folder.join("").display()))
}
