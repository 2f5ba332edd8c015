//! Keeps a recording, which may come from anyone, from choosing what this machine reaches.

mod grants;
mod workdir;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use self::grants::Grant;
use crate::config::{Address, DEFAULT_KEY_VARIABLE, Layers, Model, Role, Settings, from_home};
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
    /// The places of a new run, all of whose settings come from the user.
    pub fn as_typed(settings: &Settings) -> Self {
        Self {
            sources: settings.search.folder_path(),
            workdir: settings.workdir.as_deref().map(from_home),
        }
    }

    pub fn connect(&self, settings: &Settings) -> Result<Services> {
        let services = Services::connect(settings, self.sources.clone())?;
        Ok(services.work_in(self.workdir.clone(), settings))
    }
}

/// Trusts all that `settings` name. Returns a warning if that cannot be saved.
pub fn remember(run: &str, settings: &Settings, places: &Places) -> Option<String> {
    let mut all = Vec::from_iter(settings.models.iter().map(|(_, model)| model_grant(model)));
    all.extend(search_grant(settings));
    all.extend(folder_grant(run, settings, places.sources.as_deref()));
    all.extend(workdir::grant(run, settings, places.workdir.as_deref()));
    let error = grants::add(&all).err()?;
    let warning = "`resume` will need the servers and the folder named again";
    Some(format!("{warning}: {error:#}"))
}

/// Lets a fork use the folders that its parent may. If this fails, they are asked for again.
pub fn pass_on_folder(parent: &str, fork: &str) {
    let mut passed_on = grants::granted();
    passed_on.retain_mut(|grant| match grant {
        Grant::Folder { run, .. } | Grant::Workdir { run, .. } if run == parent => {
            fork.clone_into(run);
            true
        }
        _ => false,
    });
    drop(grants::add(&passed_on));
}

/// Refuses unless everything is allowed.
pub fn require(run: &str, settings: &Settings, layers: &Layers) -> Result<Places> {
    let lacking = lacking(run, settings, layers);
    if !lacking.is_empty() {
        let flags = lacking.iter().flat_map(|(_, flags)| flags).join("\n  ");
        bail!("{ADVICE}\n  {flags}");
    }
    Ok(places(run, settings, layers))
}

/// Services whose servers, folders and commands the user has just confirmed on screen. That is
/// remembered.
pub fn confirmed_services(run: &str, settings: &Settings) -> Result<Services> {
    let known = places(run, settings, &Layers::default());
    let typed = Places::as_typed(settings);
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

fn model_grant(model: &Model) -> Grant {
    Grant::Model {
        address: model.base_url.to_string(),
        key_variable: model.api_key_env.clone(),
    }
}

fn search_grant(settings: &Settings) -> Option<Grant> {
    Some(Grant::Search {
        address: settings.search.searxng.as_ref()?.to_string(),
        allow_private: settings.search.allow_private,
    })
}

/// `search.folder`, unless it is a sample that is built in.
fn typed_folder(settings: &Settings) -> Option<&PathBuf> {
    let search = &settings.search;
    search.folder.as_ref().filter(|_| search.sample().is_none())
}

fn folder_grant(run: &str, settings: &Settings, folder: Option<&Path>) -> Option<Grant> {
    Some(Grant::Folder {
        run: run.to_owned(),
        typed: typed_folder(settings)?.clone(),
        absolute: folder?.canonicalize().ok()?,
    })
}

/// The folder of sources: where a flag says, else where it was when the run began, else where
/// loop.toml says.
fn folder(id: &str, settings: &Settings, layers: &Layers) -> Option<PathBuf> {
    let wanted = typed_folder(settings)?;
    let named_in = |layers: &Layers| {
        let is_named = layers.text("search.folder").map(Path::new) == Some(wanted);
        settings.search.folder_path().filter(|_| is_named)
    };
    let mut latest_first = grants::granted().into_iter().rev();
    let remembered = latest_first.find_map(|grant| match grant {
        Grant::Folder {
            run,
            typed,
            absolute,
        } if run == id && typed == *wanted => Some(absolute),
        _ => None,
    });
    let by_flag = named_in(&layers.without_file());
    by_flag.or(remembered).or(named_in(layers))
}

/// The services that are not allowed, each with the flags that would allow it.
fn lacking(run: &str, settings: &Settings, layers: &Layers) -> Vec<(Service, Vec<String>)> {
    let granted = grants::granted();
    let mut lacking = Vec::new();
    for (role, model) in settings.models.iter() {
        if !granted.contains(&model_grant(model)) {
            lacking.push((Service::Model(role), model_flags(role, model, layers)));
        }
    }
    if let Some(address) = &settings.search.searxng
        && search_grant(settings).is_some_and(|grant| !granted.contains(&grant))
    {
        lacking.push((Service::Web, search_flags(address, settings, layers)));
    }
    if let Some(typed) = typed_folder(settings)
        && folder(run, settings, layers).is_none()
    {
        let flag = format!("--sources {}", shell_word(&typed.to_string_lossy()));
        lacking.push((Service::Folder, vec![flag]));
    }
    let flags = workdir::missing_flags(run, settings, layers);
    lacking.push((Service::Workdir, flags));
    lacking.retain(|(_, flags)| !flags.is_empty());
    lacking
}

fn is_named(address: &Address, named: Option<&str>) -> bool {
    let named = named.and_then(|text| Address::try_from(text.to_owned()).ok());
    named.is_some_and(|named| named.to_string() == address.to_string())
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

/// The flags that would name the server of `model` and the variable of its key.
fn model_flags(role: Role, model: &Model, layers: &Layers) -> Vec<String> {
    let (address, key_variable) = (&model.base_url, &model.api_key_env);
    let mut flags = Vec::new();
    // Only as a pair, or a recording could send the key of one server to another.
    let mut pairs = Role::ALL.into_iter().map(|role| named_model(layers, role));
    if pairs.any(|(named, variable)| is_named(address, named) && variable == key_variable) {
        return flags;
    }
    let table = format!("models.{}", role.name());
    let (named, variable) = named_model(layers, role);
    if !is_named(address, named) {
        flags.push(set_flag(&format!("{table}.base_url"), address));
    }
    if variable != key_variable || key_variable != DEFAULT_KEY_VARIABLE {
        flags.push(set_flag(&format!("{table}.api_key_env"), key_variable));
    }
    flags
}

/// The flags that would name the search server at `address`, and allow the pages that it finds.
fn search_flags(address: &Address, settings: &Settings, layers: &Layers) -> Vec<String> {
    let mut flags = Vec::new();
    let named = [layers.text("search.searxng"), layers.env_searxng.as_deref()];
    if !named.into_iter().any(|named| is_named(address, named)) {
        flags.push(format!("--searxng {}", shell_word(&address.to_string())));
    }
    if settings.search.allow_private && layers.value("search.allow_private") != Some(&true.into()) {
        flags.push("--set search.allow_private=true".to_owned());
    }
    flags
}

fn set_flag(key: &str, value: impl Display) -> String {
    format!("--set {}", shell_word(&format!("{key}={value}")))
}
