//! Which server gets a program's request. We have replaced the address that the program would
//! have used, so its key must not go anywhere on a guess.

use anyhow::{Result, bail};

use super::proxy::{Incoming, Variable};
use crate::config::Address;

const OPENAI: &str = "https://api.openai.com/v1";
/// A shorter key is a placeholder for a server that needs none.
const MIN_KEY_BYTES: usize = 16;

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

impl Destinations {
    /// The server that most programs will reach.
    pub fn usual(&self) -> Result<Address> {
        let places = [&self.base_url, &self.api_base, &self.file]
            .into_iter()
            .flatten();
        let named = self
            .flag
            .iter()
            .chain(places.map(|named| &named.server))
            .next();
        named.cloned().map_or_else(openai, Ok)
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
            return Address::try_from(format!("{}/openai", endpoint.for_request()))
                .map_err(anyhow::Error::msg);
        }
        match named {
            Some(server) => Ok(server.clone()),
            None if is_openai_key && !is_unclear => openai(),
            None => bail!(
                "the program's request was not sent, as nothing shows which server its key is for. \
                 Give the address that the program would use as --base-url URL"
            ),
        }
    }
}

fn openai() -> Result<Address> {
    Address::try_from(OPENAI.to_owned()).map_err(anyhow::Error::msg)
}

fn key_of(request: &Incoming) -> Option<&str> {
    let names = ["api-key", "authorization", "x-api-key", "x-goog-api-key"];
    let header = names
        .into_iter()
        .find_map(|name| request.headers.get(name))?;
    header.to_str().ok()?.split_whitespace().next_back()
}
