//! Settings from several places, laid over one another.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::{Kind, Settings, models, spelling, validate};
use crate::file::{self, Limit};
use crate::text::{self, Language};

/// The file that is read where none is named.
pub const LOOP_TOML: &str = "loop.toml";

/// Settings from one place.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// The file, flag or variable, for errors.
    origin: String,
    /// Of a file on disk.
    path: Option<PathBuf>,
    values: Value,
}

impl Layer {
    /// Sets one dotted `key`.
    pub fn new(origin: impl Into<String>, key: &str, value: impl Into<Value>) -> Self {
        let nest = |inner, name: &str| json!({ name.trim().trim_matches('"'): inner });
        Self {
            origin: origin.into(),
            path: None,
            values: key.rsplit('.').fold(value.into(), nest),
        }
    }

    /// From `key=value`, where the value is TOML or else plain text.
    pub fn assignment(assignment: &str) -> Result<Self> {
        let Some((key, value)) = assignment.split_once('=') else {
            bail!("--set {assignment}: write it as key=value, such as stop.threshold=80");
        };
        let parsed = toml::from_str::<Value>(&format!("value = {value}")).ok();
        let value = parsed
            .and_then(|table| table.get("value").cloned())
            .unwrap_or(value.into());
        Ok(Self::new("--set", key, value))
    }

    pub fn toml(origin: impl Into<String>, source: &str) -> Result<Self> {
        let origin = origin.into();
        let values =
            toml::from_str(source).with_context(|| format!("{origin} is not valid TOML"))?;
        Ok(Self {
            origin,
            path: None,
            values,
        })
    }

    /// A `loop.toml`. Its `search.folder` and `workdir` are relative to the file.
    pub fn file(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        let bytes = file::read_named(path, Limit::Settings).with_context(|| {
            format!("cannot read {origin} (`loopscope init` writes a loop.toml)")
        })?;
        let source = text::decode_data(&bytes)
            .with_context(|| format!("{origin} is not text; save it as UTF-8"))?;
        let mut layer = Self::toml(origin, &source)?;
        layer.path = Some(path.to_owned());
        if layer
            .get("kind")
            .is_some_and(|kind| kind != Kind::Report.name())
            && layer.get("workdir").is_none()
        {
            layer.values["workdir"] = ".".into();
        }
        for pointer in ["/search/folder", "/workdir"] {
            if let Some(Value::String(folder)) = layer.values.pointer_mut(pointer)
                && !folder.starts_with("sample:")
                && !folder.starts_with("~/")
            {
                let beside = path.parent().unwrap_or(path).join(&*folder);
                *folder = beside.to_string_lossy().trim_end_matches("/.").to_owned();
            }
        }
        Ok(layer)
    }

    /// Each value that is no table, with the keys that lead to it.
    pub fn leaves(&self) -> Vec<(Vec<String>, Value)> {
        let (mut found, mut pending) = (Vec::new(), vec![(Vec::new(), &self.values)]);
        while let Some((key, value)) = pending.pop() {
            match value.as_object() {
                Some(table) => pending.extend(
                    table
                        .iter()
                        .rev()
                        .map(|(name, own)| ([&key[..], std::slice::from_ref(name)].concat(), own)),
                ),
                None => found.push((key, value.clone())),
            }
        }
        found
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        key.split('.')
            .try_fold(&self.values, |table, name| table.get(name))
    }
}

/// Every place that sets something. Later flags override earlier ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layers {
    pub env_base_url: Option<String>,
    pub env_searxng: Option<String>,
    pub file: Option<Layer>,
    pub flags: Vec<Layer>,
}

impl Layers {
    /// The environment, and `file` or else the `loop.toml` of the current folder if there is one.
    pub fn discover(file: Option<&Path>) -> Result<Self> {
        let env = |name| {
            std::env::var(name)
                .ok()
                .filter(|value| !value.trim().is_empty())
        };
        let file = file.or(Some(Path::new(LOOP_TOML)).filter(|path| path.exists()));
        Ok(Self {
            env_base_url: env("OPENAI_BASE_URL"),
            env_searxng: env("SEARXNG_URL"),
            file: file.map(Layer::file).transpose()?,
            flags: Vec::new(),
        })
    }

    /// The same without the flags, so that they vouch for a run and change nothing in it.
    pub fn vouching(&self) -> Self {
        Self {
            flags: Vec::new(),
            ..self.clone()
        }
    }

    pub fn without_file(&self) -> Self {
        Self {
            file: None,
            ..self.clone()
        }
    }

    pub fn file_path(&self) -> Option<PathBuf> {
        self.file.as_ref()?.path.clone()
    }

    /// What the topmost layer gives `key`.
    pub fn value(&self, key: &str) -> Option<&Value> {
        self.layer_of(key)?.get(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.value(key)?.as_str()
    }

    /// Takes `key` out of the file and the flags.
    pub fn remove(&mut self, key: &str) {
        let removal = Layer::new("", key, Value::Null).values;
        for layer in self
            .file
            .iter_mut()
            .chain(&mut self.flags)
            .filter(|layer| layer.get(key).is_some())
        {
            json_patch::merge(&mut layer.values, &removal);
        }
    }

    fn layer_of(&self, key: &str) -> Option<&Layer> {
        self.file
            .iter()
            .chain(&self.flags)
            .rfind(|layer| layer.get(key).is_some())
    }

    /// Lays these over the defaults for the goal's language.
    pub fn resolve(&self, defaults: impl Fn(Language) -> Result<Vec<Layer>>) -> Result<Settings> {
        let language = match self.text("report.language") {
            Some(name) => serde_json::from_value(name.into()).unwrap_or_default(),
            None => Language::of(self.text("goal").unwrap_or_default()),
        };
        let mut merged = json!({});
        for layer in defaults(language)? {
            json_patch::merge(&mut merged, &layer.values);
        }
        let known = merged.clone();
        if let Some(address) = &self.env_searxng {
            json_patch::merge(&mut merged, &json!({ "search": { "searxng": address } }));
        }
        if let Some(Value::Object(own)) = self.file.as_ref().and_then(|file| file.get("rubric")) {
            // A dimension that keeps a default's name keeps its wording, unless it has its own.
            let start = |(name, table): (&String, &Value)| {
                let default = known["rubric"]
                    .get(name)
                    .filter(|_| table.get("criterion").is_none());
                (name.clone(), default.cloned().unwrap_or(json!({})))
            };
            merged["rubric"] = own.iter().map(start).collect();
        }
        self.lay_over(merged, &known)
    }

    /// Lays these over the settings of a run.
    pub fn amend(&self, settings: &Settings) -> Result<Settings> {
        let known = serde_json::to_value(settings)?;
        let mut base = json!({});
        // Merging drops the nulls, which would otherwise keep a new table from inheriting.
        json_patch::merge(&mut base, &known);
        if let Some(models) = base.get_mut("models").and_then(Value::as_object_mut) {
            models::loosen(models, |role| self.text(&format!("models.{role}.model")));
        }
        self.lay_over(base, &known)
    }

    /// Checks settings that were edited as a whole, starting from `original`.
    pub fn reread(edited: Value, original: &Settings) -> Result<Settings> {
        let mut merged = json!({});
        json_patch::merge(&mut merged, &edited);
        Self::default().lay_over(merged, &serde_json::to_value(original)?)
    }

    fn lay_over(&self, mut merged: Value, known: &Value) -> Result<Settings> {
        for layer in self.file.iter().chain(&self.flags) {
            // TOML has no null: one here was `nan` or `inf`, and merging would drop the key.
            if let Some((key, _)) = spelling::leaves(&layer.values)
                .iter()
                .find(|(_, v)| v.is_null())
            {
                return Err(self.error(key, &format!("`{key}` must be a finite number")));
            }
            json_patch::merge(&mut merged, &layer.values);
        }
        if let Some(models) = merged.get_mut("models").and_then(Value::as_object_mut) {
            models::complete(models, self.env_base_url.as_deref());
        }
        if let Some((key, message)) = spelling::misplaced(&merged, known) {
            return Err(self.error(&key, &message));
        }
        let settings = serde_path_to_error::deserialize(merged).map_err(|error| {
            let key = error.path().to_string();
            self.error(
                &key,
                &spelling::explain(&key, &error.inner().to_string(), known),
            )
        })?;
        match validate::first_problem(&settings) {
            Some((key, problem)) => Err(self.error(&key, &format!("`{key}` {problem}"))),
            None => Ok(settings),
        }
    }

    fn error(&self, key: &str, message: &str) -> anyhow::Error {
        match self.layer_of(key) {
            Some(layer) => anyhow!("{}: {message}", layer.origin),
            None if key.ends_with(".base_url") => anyhow!("OPENAI_BASE_URL: {message}"),
            None if key == "search.searxng" => anyhow!("SEARXNG_URL: {message}"),
            None => anyhow!("{message}"),
        }
    }
}
