//! Which server gets a program's request. We have replaced the address that the program would
//! have used, so its key must not go anywhere on a guess.

use anyhow::{Result, bail};

use crate::config::Address;
use crate::services::proxy::{Incoming, Variable};

const OPENAI: &str = "https://api.openai.com/v1";
/// A shorter key is a placeholder for a server that needs none.
const MIN_KEY_BYTES: usize = 16;

/// The model servers that the user has named, by where they named them.
#[derive(Clone)]
pub struct Destinations {
    /// From `--base-url` or `--set`.
    pub flag: Option<Address>,
    /// From `OPENAI_BASE_URL`, in the environment or in `.env`.
    pub base_url: Option<Address>,
    /// From `OPENAI_API_BASE`, likewise.
    pub api_base: Option<Address>,
    /// From loop.toml, with the key that it names.
    pub file: Option<(Address, Option<String>)>,
    /// From `AZURE_OPENAI_ENDPOINT`.
    pub azure: Option<Address>,
}

impl Destinations {
    /// The server that most programs will reach.
    pub fn usual(&self) -> Result<Address> {
        let file = self.file.as_ref().map(|(server, _)| server);
        let named = self
            .flag
            .as_ref()
            .or(self.base_url.as_ref())
            .or(self.api_base.as_ref())
            .or(file);
        named.cloned().map_or_else(openai, Ok)
    }

    /// `variable` is the one that the program took our address from.
    pub fn of(&self, request: &Incoming, variable: Variable) -> Result<Address> {
        let key = key_of(request);
        let is_openai_key = key.is_some_and(|key| {
            // Every key of OpenAI's has its name in Base64.
            key.starts_with("sk-proj-") || key.contains("T3BlbkFJ")
        });
        let from_variable = match variable {
            Variable::ApiBase => self.api_base.as_ref().or(self.base_url.as_ref()),
            // OpenAI's own client does not read the other variable, but LiteLLM does.
            Variable::BaseUrl => {
                (self.base_url.as_ref()).or(self.api_base.as_ref().filter(|_| !is_openai_key))
            }
        };
        let named = self.flag.as_ref().or(from_variable);
        // Node's client for Azure prefers our variable to its own, unless the user had set that too.
        if let Some(endpoint) = &self.azure
            && request.target.contains("api-version=")
            && std::env::var_os("OPENAI_BASE_URL").is_none_or(|set| set.is_empty())
            && named.is_none_or(|server| !server.shares_origin_with(endpoint))
        {
            return Address::try_from(format!("{}/openai", endpoint.for_request()))
                .map_err(anyhow::Error::msg);
        }
        let from_file = self.file.as_ref().filter(|(_, its_key)| {
            key == its_key.as_deref() || key.is_none_or(|key| key.len() < MIN_KEY_BYTES)
        });
        match named.or(from_file.map(|(server, _)| server)) {
            Some(server) => Ok(server.clone()),
            None if is_openai_key => openai(),
            None => bail!(
                "the program's request was not sent: nothing names its server, and it has no key \
                 of OpenAI's. Give the address that the program would use as --base-url URL"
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
