//! Keeps a recording, which may come from anyone, from choosing what this machine reaches.

mod grants;
mod workdir;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use self::grants::Grant;
use crate::config::{Address, DEFAULT_KEY_VARIABLE, Layers, Role, Settings, from_home};
use crate::services::{Service, Services};
use crate::text::format::shell_word;

const ADVICE: &str =
    "this run uses a server, a folder or a command that you have not named; if you trust it, add:";

/// Where the folders of a run are on this machine, which its settings may not say.
pub struct Places {
    sources: Option<PathBuf>,
    workdir: Option<PathBuf>,
}

impl Places {
    /// For a new run, all of whose settings are the user's own.
    pub fn as_typed(settings: &Settings) -> Self {
        Self {
            sources: settings.search.folder_path(),
            workdir: settings.workdir.as_deref().map(from_home),
        }
    }

    pub fn connect(&self, settings: &Settings) -> Result<Services> {
        Ok(Services::connect(settings, self.sources.clone())?
            .work_in(self.workdir.clone(), settings))
    }
}

/// Trusts all that `settings` name. It may return a warning.
pub fn remember(run: &str, settings: &Settings, places: &Places) -> Option<String> {
    let servers = servers(settings).into_iter().map(|(_, grant)| grant);
    let folders = [
        folder_grant(run, settings, places.sources.as_deref()),
        workdir::grant(run, settings, places.workdir.as_deref()),
    ];
    let error = grants::grant(&Vec::from_iter(
        servers.chain(folders.into_iter().flatten()),
    ))
    .err()?;
    Some(format!(
        "`resume` will need the servers and the folder named again: {error:#}"
    ))
}

/// A fork may use the folders that its parent may. If this fails, they are asked for again.
pub fn pass_on_folder(parent: &str, fork: &str) {
    let pass_on = |mut grant| match &mut grant {
        Grant::Folder { run, .. } | Grant::Workdir { run, .. } if run == parent => {
            fork.clone_into(run);
            Some(grant)
        }
        _ => None,
    };
    drop(grants::grant(&Vec::from_iter(
        grants::granted().into_iter().filter_map(pass_on),
    )));
}

/// Refuses unless everything is allowed.
pub fn require(run: &str, settings: &Settings, layers: &Layers) -> Result<Places> {
    let flags = Vec::from_iter(
        lacking(run, settings, layers)
            .into_iter()
            .flat_map(|(_, flags)| flags),
    );
    if !flags.is_empty() {
        bail!("{ADVICE}\n  {}", flags.join("\n  "));
    }
    Ok(places(run, settings, layers))
}

/// For a run whose servers, folders and commands the user has just confirmed on screen, which is
/// remembered.
pub fn confirmed_services(run: &str, settings: &Settings) -> Result<Services> {
    let (known, typed) = (
        places(run, settings, &Layers::default()),
        Places::as_typed(settings),
    );
    let places = Places {
        sources: known.sources.or(typed.sources),
        workdir: known.workdir.or(typed.workdir),
    };
    remember(run, settings, &places);
    places.connect(settings)
}

/// Services that refuse what is not allowed only when it is needed.
pub fn named_services(run: &str, settings: &Settings, layers: &Layers) -> Result<Services> {
    let mut services = places(run, settings, layers).connect(settings)?;
    for (service, flags) in lacking(run, settings, layers) {
        services.withhold(service, format!("{ADVICE}\n  {}", flags.join("\n  ")));
    }
    Ok(services)
}

fn places(run: &str, settings: &Settings, layers: &Layers) -> Places {
    Places {
        sources: folder(run, settings, layers),
        workdir: workdir::place(run, layers),
    }
}

fn servers(settings: &Settings) -> Vec<(Service, Grant)> {
    let models = settings.models.iter().map(|(role, model)| {
        (
            Service::Model(role),
            Grant::Model {
                address: model.base_url.to_string(),
                key_variable: model.api_key_env.clone(),
            },
        )
    });
    let allow_private = settings.search.allow_private;
    let search = settings.search.searxng.iter().map(|address| {
        (
            Service::Web,
            Grant::Search {
                address: address.to_string(),
                allow_private,
            },
        )
    });
    models.chain(search).collect()
}

/// `search.folder`, unless it is a sample that is built in.
fn typed_folder(settings: &Settings) -> Option<&PathBuf> {
    settings
        .search
        .folder
        .as_ref()
        .filter(|_| settings.search.sample().is_none())
}

fn folder_grant(run: &str, settings: &Settings, folder: Option<&Path>) -> Option<Grant> {
    let (typed, absolute) = (
        typed_folder(settings)?.clone(),
        folder?.canonicalize().ok()?,
    );
    Some(Grant::Folder {
        run: run.to_owned(),
        typed,
        absolute,
    })
}

/// Where a flag says, else where it was when the run began, else where loop.toml says.
fn folder(run: &str, settings: &Settings, layers: &Layers) -> Option<PathBuf> {
    let typed = typed_folder(settings)?;
    let named_in = |layers: &Layers| {
        settings
            .search
            .folder_path()
            .filter(|_| layers.text("search.folder").map(Path::new) == Some(typed))
    };
    let remembered = grants::granted()
        .into_iter()
        .rev()
        .find_map(|grant| match grant {
            Grant::Folder {
                run: id,
                typed: own,
                absolute,
            } if id == run && own == *typed => Some(absolute),
            _ => None,
        });
    named_in(&layers.without_file())
        .or(remembered)
        .or(named_in(layers))
}

/// What is not allowed, each with the flags that would allow it.
fn lacking(run: &str, settings: &Settings, layers: &Layers) -> Vec<(Service, Vec<String>)> {
    let granted = grants::granted();
    let untrusted = servers(settings)
        .into_iter()
        .filter(|(_, grant)| !granted.contains(grant));
    let mut lacking: Vec<_> = untrusted
        .map(|(service, grant)| (service, missing_flags(service, &grant, layers)))
        .collect();
    if let Some(typed) = typed_folder(settings).filter(|_| folder(run, settings, layers).is_none())
    {
        lacking.push((
            Service::Folder,
            vec![format!(
                "--sources {}",
                shell_word(&typed.to_string_lossy())
            )],
        ));
    }
    lacking.push((
        Service::Workdir,
        workdir::missing_flags(run, settings, layers),
    ));
    lacking.retain(|(_, flags)| !flags.is_empty());
    lacking
}

fn is_named(address: &str, named: Option<&str>) -> bool {
    let named = named.and_then(|text| Address::try_from(text.to_owned()).ok());
    named.is_some_and(|named| named.to_string() == address)
}

/// The server that the user names for `role`, and the variable of the key that they send to it.
fn named_model(layers: &Layers, role: Role) -> (Option<&str>, &str) {
    let of = |role: Role, key| layers.text(&format!("models.{}.{key}", role.name()));
    let worker = of(Role::Worker, "base_url").or(layers.env_base_url.as_deref());
    let address = of(role, "base_url").or(worker);
    let inherited = of(Role::Worker, "api_key_env").filter(|_| address == worker);
    let variable = of(role, "api_key_env").or(inherited);
    (address, variable.unwrap_or(DEFAULT_KEY_VARIABLE))
}

fn missing_flags(service: Service, grant: &Grant, layers: &Layers) -> Vec<String> {
    let mut flags = Vec::new();
    match (service, grant) {
        (
            Service::Model(role),
            Grant::Model {
                address,
                key_variable,
            },
        ) => {
            // Only as a pair, or a recording could send the key of one server to another.
            let is_pair = |(named, variable)| is_named(address, named) && variable == key_variable;
            if Role::ALL
                .map(|own| named_model(layers, own))
                .into_iter()
                .any(is_pair)
            {
                return flags;
            }
            let set = |key: &str, value: &str| {
                format!(
                    "--set {}",
                    shell_word(&format!("models.{}.{key}={value}", role.name()))
                )
            };
            let (named, variable) = named_model(layers, role);
            if !is_named(address, named) {
                flags.push(set("base_url", address));
            }
            if variable != key_variable || key_variable != DEFAULT_KEY_VARIABLE {
                flags.push(set("api_key_env", key_variable));
            }
        }
        (
            _,
            Grant::Search {
                address,
                allow_private,
            },
        ) => {
            let named = [layers.text("search.searxng"), layers.env_searxng.as_deref()];
            if !named.into_iter().any(|named| is_named(address, named)) {
                flags.push(format!("--searxng {}", shell_word(address)));
            }
            if *allow_private && layers.value("search.allow_private") != Some(&true.into()) {
                flags.push("--set search.allow_private=true".to_owned());
            }
        }
        _ => {}
    }
    flags
}
