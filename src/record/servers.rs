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
    /// The one that is announced.
    pub usual: Address,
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
        let variable = |name: &str| {
            let in_file = dotenv
                .iter()
                .rfind(|(own, _)| own == name)
                .map(|(_, value)| value.clone());
            std::env::var(name)
                .ok()
                .or(in_file)
                .filter(|value| !value.trim().is_empty())
        };
        let parse = |name: &str, text: Option<String>| {
            let address = text.map(Address::try_from).transpose();
            address.map_err(|why| anyhow::anyhow!("{name}: {why}"))
        };
        let in_layers = |layers: &Layers, key| parse(key, layers.text(key).map(String::from));
        let in_variable = |name| parse(name, variable(name));
        let key_variable = layers
            .text("models.worker.api_key_env")
            .unwrap_or(DEFAULT_KEY_VARIABLE);
        let in_environment_or_dotenv = |name| {
            let values = dotenv.iter().map(|(_, value)| value.clone());
            let keys = values.chain(variable(DEFAULT_KEY_VARIABLE)).collect();
            let keys = std::env::var_os(name).is_none().then_some(keys);
            anyhow::Ok(in_variable(name)?.map(|server| Named { server, keys }))
        };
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
        let budget = Budget {
            tokens: setting(layers, "budget.tokens")?,
            cost: setting(layers, "budget.cost")?,
            seconds: setting(layers, "budget.seconds")?,
            research_tokens_per_round: None,
        };
        let servers = Self {
            model: in_layers(layers, BASE_URL)?.map_or_else(|| destinations.usual(), Ok)?,
            usual: destinations.usual()?,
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
        let in_file = self
            .dotenv
            .iter()
            .rfind(|(name, _)| *name == self.key_variable);
        std::env::var(&self.key_variable)
            .ok()
            .or(in_file.map(|(_, key)| key.clone()))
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

    pub fn lines(&self) -> Vec<(String, String)> {
        let limits = self.budget.label();
        let lines = [
            ("model", Some(self.usual.to_string())),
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
