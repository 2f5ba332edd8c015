//! Which server gets a program's request. We have replaced the address that the program would
//! have used, so its key must not go anywhere on a guess.

use anyhow::{Context, Result, anyhow, bail};

use super::Servers;
use super::caller::Incoming;
use super::proxy::{Route, Variable};
use crate::config::Address;

const OPENAI: &str = "https://api.openai.com/v1";
/// A shorter key is a placeholder for a server that needs none.
const MIN_KEY_BYTES: usize = 16;

/// A variable by which the clients of another vendor find their server.
#[derive(Debug, PartialEq)]
pub struct Vendor {
    pub variable: &'static str,
    /// The vendor's own server, and what its keys begin with. Without these, the variable is
    /// replaced only where the user has set it.
    pub server: Option<(&'static str, &'static str)>,
}

const fn vendor(variable: &'static str, server: Option<(&'static str, &'static str)>) -> Vendor {
    Vendor { variable, server }
}

pub static VENDORS: [Vendor; 8] = [
    vendor(
        "ANTHROPIC_BASE_URL",
        Some(("https://api.anthropic.com", "sk-ant-")),
    ),
    vendor(
        "GOOGLE_GEMINI_BASE_URL",
        Some(("https://generativelanguage.googleapis.com", "AIza")),
    ),
    vendor("OLLAMA_HOST", Some(("http://127.0.0.1:11434", ""))),
    vendor("AZURE_OPENAI_ENDPOINT", None),
    vendor("ANTHROPIC_API_URL", None),
    vendor("ANTHROPIC_API_BASE", None),
    vendor("GEMINI_API_BASE", None),
    vendor("DEEPSEEK_API_BASE", None),
];

/// The model servers that the user has named, by where they named them.
#[derive(Clone)]
pub struct Destinations {
    /// From `--base-url` or `--set`.
    pub flag: Option<Address>,
    /// From `OPENAI_BASE_URL`, in the environment or in `.env`.
    pub base_url: Option<Named>,
    /// From `OPENAI_API_BASE`, likewise.
    pub api_base: Option<Named>,
    /// From loop.toml.
    pub file: Option<Named>,
    /// From `AZURE_OPENAI_ENDPOINT`.
    pub azure: Option<Address>,
}

#[derive(Clone)]
pub struct Named {
    pub server: Address,
    /// The keys that go with it, where it comes from a file that the program may never read.
    pub keys: Option<Vec<String>>,
}

impl Named {
    fn takes(&self, key: Option<&str>) -> bool {
        let real_key = key.filter(|key| key.len() >= MIN_KEY_BYTES);
        let pair = self.keys.as_ref().zip(real_key);
        pair.is_none_or(|(keys, key)| keys.iter().any(|known| known == key))
    }
}

impl Servers {
    /// Where a request that came by `route` goes. Absent where it has its whole address.
    pub(super) fn server_for(
        &self,
        route: Route,
        request: &Incoming,
    ) -> Result<Option<Address>, String> {
        let server = match route {
            Route::Model(variable) => self.destinations.of(request, variable),
            Route::Vendor(vendor) => self.server_of(vendor, request),
            Route::Search => {
                (self.search.clone()).context("no search server is named; set SEARXNG_URL")
            }
            Route::Page | Route::Stray => return Ok(None),
        };
        server.map(Some).map_err(|error| format!("{error:#}"))
    }

    fn server_of(
        &self,
        Vendor { variable, server }: &Vendor,
        request: &Incoming,
    ) -> Result<Address> {
        let key = key_of(request);
        let named = self
            .variable(variable)
            .map(|host| match host.contains("://") {
                true => host,
                // Ollama takes a bare host.
                false if host.contains(':') => format!("http://{host}"),
                false => format!("http://{host}:11434"),
            });
        let named = named.map(Address::try_from).transpose();
        let named = named
            .map_err(|why| anyhow!("{variable}: {why}"))?
            .map(|server| self.named(variable, server));
        match (named, server) {
            (Some(named), _) if named.takes(key) => Ok(named.server),
            (None, Some((server, prefix))) if key.is_none_or(|key| key.starts_with(prefix)) => {
                address(server)
            }
            _ => bail!(
                "the program's request was not sent, as nothing shows which server its key is for. \
                 Set {variable} to the address that the program would use"
            ),
        }
    }
}

impl Destinations {
    pub fn is_only_in_file(&self) -> bool {
        self.file.is_some()
            && self.flag.is_none()
            && self.base_url.is_none()
            && self.api_base.is_none()
    }

    /// The server that most programs will reach, if the user has named any.
    pub fn named(&self) -> Option<&Address> {
        let places = [&self.base_url, &self.api_base, &self.file];
        let named = places.into_iter().flatten().map(|named| &named.server);
        self.flag.iter().chain(named).next()
    }

    pub fn usual(&self) -> Result<Address> {
        self.named().cloned().map_or_else(|| address(OPENAI), Ok)
    }

    /// `variable` is the one that the program took our address from.
    pub fn of(&self, request: &Incoming, variable: Variable) -> Result<Address> {
        let key = key_of(request);
        let is_openai_key = key.is_some_and(|key| {
            // Every key of OpenAI's has its name in Base64.
            key.starts_with("sk-proj-") || key.contains("T3BlbkFJ")
        });
        let [read, other] = match variable {
            Variable::BaseUrl => [&self.base_url, &self.api_base],
            Variable::ApiBase => [&self.api_base, &self.base_url],
        };
        // OpenAI's own client does not fall back on `OPENAI_API_BASE`, but LiteLLM does.
        let is_unclear =
            variable == Variable::BaseUrl && read.is_none() && other.is_some() && is_openai_key;
        let place = read.as_ref().or(other.as_ref()).or(self.file.as_ref());
        let fitting = place.filter(|named| named.takes(key) && !is_unclear);
        let named = self.flag.as_ref().or(fitting.map(|named| &named.server));
        // Node's client for Azure prefers our variable to its own, unless the user had set that too.
        if let Some(endpoint) = &self.azure
            && request.target.contains("api-version=")
            && std::env::var_os("OPENAI_BASE_URL").is_none_or(|set| set.is_empty())
            && named.is_none_or(|server| !server.shares_origin_with(endpoint))
        {
            return address(&format!("{}/openai", endpoint.for_request()));
        }
        match named {
            Some(server) => Ok(server.clone()),
            None if is_openai_key && !is_unclear => address(OPENAI),
            None => bail!(
                "the program's request was not sent, as nothing shows which server its key is for. \
                 Give the address that the program would use as --base-url URL"
            ),
        }
    }
}

fn address(text: &str) -> Result<Address> {
    Address::try_from(text.to_owned()).map_err(anyhow::Error::msg)
}

fn key_of(request: &Incoming) -> Option<&str> {
    let names = ["api-key", "authorization", "x-api-key", "x-goog-api-key"];
    let header = names
        .into_iter()
        .find_map(|name| request.headers.get(name))?;
    header.to_str().ok()?.split_whitespace().next_back()
}
