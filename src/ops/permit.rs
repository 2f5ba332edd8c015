//! Keeps a recording, which may come from anyone, from choosing what this machine reaches.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::config::{Address, Layers, Role, Settings};
use crate::store::trust::{self, Grant};

fn servers(settings: &Settings) -> Vec<(Option<Role>, Grant)> {
    let models = settings.models.iter().map(|(role, model)| {
        let (address, key_variable) = (model.base_url.to_string(), model.api_key_env.clone());
        (
            Some(role),
            Grant::Model {
                address,
                key_variable,
            },
        )
    });
    let allow_private = settings.search.allow_private;
    let search = settings.search.searxng.iter().map(|address| {
        (
            None,
            Grant::Search {
                address: address.to_string(),
                allow_private,
            },
        )
    });
    models.chain(search).collect()
}

/// Notes that the user has chosen these servers and this folder. It may return a warning.
pub(super) fn remember(run: &str, settings: &Settings, folder: Option<&Path>) -> Option<String> {
    let mut grants: Vec<Grant> = servers(settings)
        .into_iter()
        .map(|(_, grant)| grant)
        .collect();
    let typed = settings
        .search
        .folder
        .clone()
        .filter(|_| settings.search.sample().is_none());
    if let Some((typed, absolute)) = typed.zip(folder.and_then(|folder| folder.canonicalize().ok()))
    {
        grants.push(Grant::Folder {
            run: run.to_owned(),
            typed,
            absolute,
        });
    }
    let error = if grants.is_empty() {
        None
    } else {
        trust::grant(&grants).err()
    }?;
    Some(format!(
        "`resume` will need the servers and the folder named again: {error:#}"
    ))
}

/// Refuses whatever the user has not named. Returns where the run's folder of sources is.
pub(super) fn require(run: &str, settings: &Settings, layers: &Layers) -> Result<Option<PathBuf>> {
    let granted = trust::granted();
    let mut flags = Vec::new();
    for (role, grant) in servers(settings)
        .into_iter()
        .filter(|(_, grant)| !granted.contains(grant))
    {
        flags.extend(missing_flags(role, &grant, layers));
    }
    let mut folder = None;
    if let Some(typed) = settings
        .search
        .folder
        .as_ref()
        .filter(|_| settings.search.sample().is_none())
    {
        let is_typed = |text: &str| Path::new(text) == typed;
        let is_flag = layers
            .flags
            .iter()
            .filter_map(|flag| flag.get("search.folder")?.as_str())
            .any(is_typed);
        let remembered = granted.iter().rev().find_map(|grant| match grant {
            Grant::Folder {
                run: id,
                typed: own,
                absolute,
            } if id == run && own == typed => Some(absolute.clone()),
            _ => None,
        });
        let named = layers
            .text("search.folder")
            .is_some_and(is_typed)
            .then(|| settings.search.folder_path())
            .flatten();
        folder = if is_flag { named } else { remembered.or(named) };
        flags.extend(
            folder
                .is_none()
                .then(|| format!("--sources {}", typed.display())),
        );
    }
    if !flags.is_empty() {
        bail!(
            "this run uses servers or folders that you have not named; if you trust them, add:\n  {}",
            flags.join("\n  ")
        );
    }
    Ok(folder)
}

fn missing_flags(role: Option<Role>, grant: &Grant, layers: &Layers) -> Vec<String> {
    let is_among = |address: &str, named: Vec<Option<&str>>| {
        let mut named = named
            .into_iter()
            .flatten()
            .filter_map(|text| Address::try_from(text.to_owned()).ok());
        named.any(|named| named.to_string() == address)
    };
    let of_models = |key: &str| {
        Role::ALL
            .map(|role| layers.text(&format!("models.{}.{key}", role.name())))
            .to_vec()
    };
    let mut flags = Vec::new();
    match grant {
        Grant::Model {
            address,
            key_variable,
        } => {
            let table = format!("models.{}", role.unwrap_or(Role::Worker).name());
            if !is_among(
                address,
                [of_models("base_url"), vec![layers.env_base_url.as_deref()]].concat(),
            ) {
                flags.push(format!("--set {table}.base_url={address}"));
            }
            if key_variable != "OPENAI_API_KEY"
                && !of_models("api_key_env").contains(&Some(key_variable))
            {
                flags.push(format!("--set {table}.api_key_env={key_variable}"));
            }
        }
        Grant::Search {
            address,
            allow_private,
        } => {
            if !is_among(
                address,
                vec![layers.text("search.searxng"), layers.env_searxng.as_deref()],
            ) {
                flags.push(format!("--searxng {address}"));
            }
            if *allow_private && layers.value("search.allow_private") != Some(&true.into()) {
                flags.push("--set search.allow_private=true".to_owned());
            }
        }
        Grant::Folder { .. } => {}
    }
    flags
}
