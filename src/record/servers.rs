//! Where the proxy sends requests on to, and what they may cost. Only the user names these.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;
use serde::de::DeserializeOwned;

use super::destination::{Destinations, Named};
use crate::config::{Address, DEFAULT_KEY_VARIABLE, Layer, Layers, Price, dotenv};
use crate::run::{Budget, Usage};
use crate::store::Program;
use crate::text::secrets::Known;

const BASE_URL: &str = "models.worker.base_url";

#[derive(Clone)]
pub struct Servers {
    /// For requests that are sent with no program behind them.
    pub model: Address,
    /// For those of a program.
    pub destinations: Destinations,
    pub search: Option<Address>,
    /// Holds the key for `model`.
    pub key_variable: String,
    pub budget: Budget,
    /// Volatile text, which does not count when requests are matched.
    pub ignore: Vec<Regex>,
    dotenv: Vec<(String, String)>,
    worker_price: Option<Price>,
    /// With the judge's name.
    judge_price: Option<(String, Price)>,
}

impl Servers {
    pub fn new(layers: &Layers, ignore: Vec<Regex>, script: Option<&Path>) -> Result<Self> {
        // Our own variables hide those of `.env` from the program, and its key would go to the
        // wrong server if we did not read that file too.
        let dotenv = dotenv(script);
        let variable = |name: &str| variable(&dotenv, name);
        let parse = |name: &str, text: Option<String>| {
            let address = text.map(Address::try_from).transpose();
            address.map_err(|why| anyhow::anyhow!("{name}: {why}"))
        };
        let in_layers = |layers: &Layers, key| parse(key, layers.text(key).map(String::from));
        let in_variable = |name| parse(name, variable(name));
        let key_variable = layers
            .text("models.worker.api_key_env")
            .unwrap_or(DEFAULT_KEY_VARIABLE);
        let in_environment_or_dotenv =
            |name| anyhow::Ok(in_variable(name)?.map(|server| named(&dotenv, name, server)));
        let destinations = Destinations {
            flag: in_layers(&layers.without_file(), BASE_URL)?,
            base_url: in_environment_or_dotenv("OPENAI_BASE_URL")?,
            api_base: in_environment_or_dotenv("OPENAI_API_BASE")?,
            file: in_layers(&layers.vouching(), BASE_URL)?.map(|server| Named {
                server,
                keys: Some(Vec::from_iter(variable(key_variable))),
            }),
            azure: in_variable("AZURE_OPENAI_ENDPOINT").ok().flatten(),
        };
        let budget = Self::budget_in(layers)?;
        let servers = Self {
            model: in_layers(layers, BASE_URL)?.map_or_else(|| destinations.usual(), Ok)?,
            destinations,
            search: in_layers(layers, "search.searxng")?
                .map_or_else(|| in_variable("SEARXNG_URL"), |named| Ok(Some(named)))?,
            key_variable: key_variable.to_owned(),
            budget,
            ignore,
            dotenv,
            worker_price: price(layers, "worker")?,
            judge_price: setting(layers, "models.judge.model")?.zip(price(layers, "judge")?),
        };
        ensure!(
            budget.cost.is_none() || servers.worker_price.is_some(),
            "budget.cost needs a price per million tokens: --set \
             'models.worker.price={{input=2.5, output=10}}'"
        );
        Ok(servers)
    }

    pub fn budget_in(layers: &Layers) -> Result<Budget> {
        Ok(Budget {
            tokens: setting(layers, "budget.tokens")?,
            cost: setting(layers, "budget.cost")?,
            seconds: setting(layers, "budget.seconds")?,
            research_tokens_per_round: None,
        })
    }

    /// The servers for a user's code. Refuses a flag that would change anything else about it.
    pub fn for_code(layers: &Layers, ignore: Vec<Regex>, script: Option<&Path>) -> Result<Self> {
        let servers = Self::new(layers, ignore, script)?;
        for (key, _) in layers.flags.iter().flat_map(Layer::leaves) {
            match key.iter().map(String::as_str).collect_vec()[..] {
                ["budget", "tokens" | "cost" | "seconds"] | ["search", "searxng"] => {}
                ["models", "worker", "base_url" | "api_key_env"] => {}
                ["models", "worker" | "judge", "price", _] => {}
                // The judge's price is for the calls that name its model.
                ["models", "judge", "model"] if servers.judge_price.is_some() => {}
                ["budget", name] => {
                    bail!("budget.{name} is not a limit; use tokens, cost or seconds")
                }
                _ => bail!(
                    "`{}` cannot apply to your code, which chooses its own models, sources and \
                     rubric; change it there. Only servers, prices and budgets can be set",
                    key.join(".")
                ),
            }
        }
        Ok(servers)
    }

    /// How `command` is run with these servers, without any key that was typed in it.
    pub fn program(&self, command: &str) -> Program {
        Program {
            command: self.secrets().hide(command),
            setup: self.lines(),
            budget: self.budget,
            ..Program::default()
        }
    }

    pub fn key(&self) -> Option<String> {
        self.variable(&self.key_variable)
    }

    /// The value that the program would find, in the environment or else in `.env`.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        variable(&self.dotenv, name)
    }

    pub(super) fn variable_names(&self) -> impl Iterator<Item = String> {
        let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        inherited
            .chain(self.dotenv.iter().map(|(name, _)| name.clone()))
            .unique()
    }

    pub(super) fn named(&self, variable: &str, server: Address) -> Named {
        named(&self.dotenv, variable, server)
    }

    pub fn secrets(&self) -> Known {
        Known::in_environment(&self.dotenv)
    }

    pub fn priced(&self, model: Option<&str>, usage: Usage) -> Usage {
        let of_judge = self
            .judge_price
            .as_ref()
            .filter(|(name, _)| Some(name.as_str()) == model);
        let price = of_judge
            .map(|(_, price)| price)
            .or(self.worker_price.as_ref());
        Usage {
            cost: price
                .filter(|_| usage.tokens() > 0)
                .map(|price| price.of(usage)),
            ..usage
        }
    }

    /// Where the program's model calls are expected to go.
    pub fn usual(&self) -> String {
        let named = self.destinations.named().map(Address::to_string);
        named.unwrap_or("the program's own server".to_owned())
    }

    pub fn lines(&self) -> Vec<(String, String)> {
        let limits = self.budget.label();
        let lines = [
            ("model", Some(self.usual())),
            ("search", self.search.as_ref().map(ToString::to_string)),
            (
                "budget",
                Some(if limits.is_empty() {
                    "none".to_owned()
                } else {
                    limits
                }),
            ),
        ];
        let ignored = self
            .ignore
            .iter()
            .map(|pattern| ("ignore", Some(pattern.to_string())));
        lines
            .into_iter()
            .chain(ignored)
            .filter_map(|(label, text)| Some((label.to_owned(), text?)))
            .collect()
    }
}

fn variable(dotenv: &[(String, String)], name: &str) -> Option<String> {
    let in_file = || Some(dotenv.iter().rfind(|(key, _)| key == name)?.1.clone());
    let value = std::env::var(name).ok().or_else(in_file);
    value.filter(|value| !value.trim().is_empty())
}

/// The `server` of a variable. If that is only in `.env`, it takes only the keys that go with it.
fn named(dotenv: &[(String, String)], name: &str, server: Address) -> Named {
    let values = dotenv.iter().map(|(_, value)| value.clone());
    let usual_key = variable(dotenv, DEFAULT_KEY_VARIABLE).filter(|_| name.starts_with("OPENAI_"));
    let keys = std::env::var_os(name)
        .is_none()
        .then(|| values.chain(usual_key).collect());
    Named { server, keys }
}

fn setting<T: DeserializeOwned>(layers: &Layers, key: &str) -> Result<Option<T>> {
    let read = layers
        .value(key)
        .map(|value| serde_json::from_value(value.clone()));
    read.transpose()
        .with_context(|| format!("`{key}` has a value of the wrong kind"))
}

fn price(layers: &Layers, role: &str) -> Result<Option<Price>> {
    let part = |name| setting(layers, &format!("models.{role}.price.{name}"));
    let output = part("output")?.unwrap_or_default();
    let cached_input = part("cached_input")?;
    Ok(part("input")?.map(|input| Price {
        input,
        output,
        cached_input,
    }))
}
