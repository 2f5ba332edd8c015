//! The variables that a user's code is run with.

use std::env::var;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::json;

use super::Servers;
use super::destination::VENDORS;
use super::hooks::Hooks;
use super::proxy::{Proxy, Route, Variable};
use crate::config::{Address, DEFAULT_KEY_VARIABLE};
use crate::run::Conditions;
use crate::text::secrets::STAND_IN;
use crate::wire::http::MAX_BODY_BYTES;

pub type Environment = IndexMap<String, String>;

const OPENAI: [(&str, Variable); 2] = [
    ("OPENAI_BASE_URL", Variable::BaseUrl),
    ("OPENAI_API_BASE", Variable::ApiBase),
];
const SEARXNG: &str = "SEARXNG_URL";
const KEY_ENDING: &str = "_API_KEY";

/// How the code is being run.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    /// Whether it has run before, so that its tracing exporters must send nothing.
    pub is_replay: bool,
    /// Whether nothing at all may go out.
    pub is_sealed: bool,
    /// Whether a graph's states are wanted from the hook.
    pub wants_states: bool,
}

/// A variable that points the program at the proxy.
struct Redirect {
    name: &'static str,
    route: Route,
    /// The address that a hooked program should get, in place of the user's variable.
    named: Option<String>,
    /// Whether only the proxy can tell where the request is to go.
    needs_proxy: bool,
    is_wanted: bool,
}

impl Servers {
    /// New seeds, and the names of the addresses and keys that a program would now find set.
    pub fn conditions(&self) -> Conditions {
        let is_seen = |redirect: &Redirect| {
            redirect.named.is_some()
                || redirect.needs_proxy
                || self.variable(redirect.name).is_some()
        };
        let addresses = self.redirects().into_iter().filter(is_seen);
        let keys = self
            .variable_names()
            .filter(|name| name.ends_with(KEY_ENDING));
        Conditions {
            seed: fastrand::u32(..),
            hash_seed: fastrand::u32(1..),
            variables: addresses
                .map(|redirect| redirect.name.to_owned())
                .chain(keys)
                .collect(),
        }
    }

    fn redirects(&self) -> Vec<Redirect> {
        let named = |address: &Option<Address>| Some(address.as_ref()?.for_request().to_owned());
        // A client for Azure would send its key to the address of `--base-url`, if it were given that.
        let could_misdirect = self.destinations.azure.is_some() && self.destinations.flag.is_some();
        let openai = OPENAI.map(|(name, variable)| Redirect {
            name,
            route: Route::Model(variable),
            named: named(&self.destinations.flag).filter(|_| !could_misdirect),
            needs_proxy: self.destinations.is_only_in_file() || could_misdirect,
            is_wanted: true,
        });
        let search = Redirect {
            name: SEARXNG,
            route: Route::Search,
            named: named(&self.search),
            needs_proxy: false,
            is_wanted: self.search.is_some(),
        };
        let vendors = VENDORS.iter().map(|vendor| Redirect {
            name: vendor.variable,
            route: Route::Vendor(vendor),
            named: None,
            needs_proxy: false,
            is_wanted: vendor.server.is_some() || self.variable(vendor.variable).is_some(),
        });
        openai.into_iter().chain([search]).chain(vendors).collect()
    }
}

/// Points any program at the proxy. A hook gives its program the real addresses back.
pub(super) fn environment(
    servers: &Servers,
    proxy: &Proxy,
    hooks: &Hooks,
    conditions: &Conditions,
    mode: Mode,
) -> Result<Environment> {
    // A client will not start without its address and its key, though a replay needs neither.
    let is_missed = |name: &str| {
        // Format 1, and a plain state, do not say which variables were set.
        let is_unknown = mode.is_sealed && conditions.hash_seed == 0;
        let usual = [OPENAI[0].0, OPENAI[1].0, SEARXNG].contains(&name) && is_unknown;
        let was_set = usual || conditions.variables.iter().any(|set| set == name);
        mode.is_replay && was_set && servers.variable(name).is_none()
    };
    let (mut variables, mut restored) = (Environment::new(), IndexMap::new());
    let mut set = |name: &str, ours: String, real: Option<Option<String>>| {
        restored.extend(real.map(|real| (name.to_owned(), json!([ours, real]))));
        variables.insert(name.to_owned(), ours);
    };

    let mut hooks_need_proxy = false;
    for redirect in servers.redirects() {
        let is_missed = is_missed(redirect.name);
        let keeps_proxy = redirect.named.is_none() && (redirect.needs_proxy || is_missed);
        hooks_need_proxy |= keeps_proxy;
        if redirect.is_wanted || is_missed {
            let real = (!keeps_proxy).then(|| redirect.named.or(var(redirect.name).ok()));
            set(redirect.name, proxy.address(redirect.route), real);
        }
    }
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
        .into_iter()
        .filter(|_| mode.is_sealed)
    {
        for name in [name, &name.to_lowercase()] {
            set(name, proxy.origin(), Some(var(name).ok()));
        }
    }
    for name in ["NO_PROXY", "no_proxy"] {
        let real = (!hooks_need_proxy).then(|| var(name).ok());
        set(name, exemptions(mode), real);
    }

    let keys = conditions
        .variables
        .iter()
        .map(String::as_str)
        .chain([DEFAULT_KEY_VARIABLE]);
    for name in keys.filter(|name| mode.is_sealed && name.ends_with(KEY_ENDING)) {
        if servers.variable(name).is_none() {
            set(name, STAND_IN.to_owned(), None);
        }
    }
    if var("PYTHONHASHSEED").is_err() {
        set("PYTHONHASHSEED", conditions.hash_seed.to_string(), None);
    }
    set("PYTHONUNBUFFERED", "1".to_owned(), None);
    set("LOOPSCOPE_PAGE_URL", proxy.address(Route::Page), None);

    variables.extend(hooks.variables(json!({
        "secret": proxy.secret(),
        "proxy": proxy.origin() + "/",
        "variables": restored,
        "seed": conditions.seed,
        "max_bytes": MAX_BODY_BYTES,
        "is_replay": mode.is_replay,
        "is_sealed": mode.is_sealed,
        "wants_states": mode.wants_states,
    }))?);
    Ok(variables)
}

/// The servers that a client reaches without the proxy in its environment.
fn exemptions(mode: Mode) -> String {
    let users = Vec::from_iter(["NO_PROXY", "no_proxy"].into_iter().flat_map(var));
    match mode.is_sealed {
        true => "127.0.0.1,localhost,::1".to_owned(),
        // It means "all" only where it stands alone.
        false if users.iter().any(|list| list.trim() == "*") => "*".to_owned(),
        false => [users, vec!["127.0.0.1".to_owned()]].concat().join(","),
    }
}
