//! Settings from several places, laid over one another.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::validate::{Problem, require, validate};
use super::{Settings, models, spelling};
use crate::file::{self, Limit};
use crate::text::{self, Language};

/// The file that is read where none is named.
pub const LOOP_TOML: &str = "loop.toml";

/// Settings from one place.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// The file, flag or variable, for errors.
    origin: String,
    /// Where the file is, if the settings are from one on disk.
    path: Option<PathBuf>,
    values: Value,
}

impl Layer {
    fn of(origin: String, values: Value) -> Self {
        Self {
            origin,
            path: None,
            values,
        }
    }

    /// Sets one dotted `key`.
    pub fn new(origin: impl Into<String>, key: &str, value: impl Into<Value>) -> Self {
        let nest = |inner, name: &str| json!({ name.trim().trim_matches('"'): inner });
        Self::of(origin.into(), key.rsplit('.').fold(value.into(), nest))
    }

    /// Reads `key=value`, where the value is TOML or else plain text.
    pub fn assignment(assignment: &str) -> Result<Self> {
        let Some((key, value)) = assignment.split_once('=') else {
            bail!("--set {assignment}: write it as key=value, such as stop.threshold=80");
        };
        let table = toml::from_str::<Value>(&format!("value = {value}")).unwrap_or_default();
        let value = table.get("value").cloned().unwrap_or(value.into());
        Ok(Self::new("--set", key, value))
    }

    pub fn toml(origin: impl Into<String>, source: &str) -> Result<Self> {
        let origin = origin.into();
        let values = toml::from_str(source).context(format!("{origin} is not valid TOML"))?;
        Ok(Self::of(origin, values))
    }

    /// Reads a `loop.toml`. Its `search.folder` and `workdir` are relative to the file.
    pub fn file(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        let bytes = file::read_named(path, Limit::Settings).with_context(|| {
            format!("cannot read {origin} (`loopscope init` writes a loop.toml)")
        })?;
        let source = text::decode_data(&bytes)
            .with_context(|| format!("{origin} is not text; save it as UTF-8"))?;
        let mut layer = Self::toml(origin, &source)?;
        layer.path = Some(path.to_owned());
        let is_report = layer.get("kind").is_none_or(|kind| kind == "report");
        if !is_report && layer.get("workdir").is_none() {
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
        spelling::leaves(&self.values)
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
        let is_set = |value: &String| !value.trim().is_empty();
        let env = |name| std::env::var(name).ok().filter(is_set);
        let file = file.or(Some(Path::new(LOOP_TOML)).filter(|path| path.exists()));
        Ok(Self {
            env_base_url: env("OPENAI_BASE_URL"),
            env_searxng: env("SEARXNG_URL"),
            file: file.map(Layer::file).transpose()?,
            flags: Vec::new(),
        })
    }

    /// These layers without the flags, so that they vouch for a run and change nothing in it.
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
        for layer in self.file.iter_mut().chain(&mut self.flags) {
            if layer.get(key).is_some() {
                json_patch::merge(&mut layer.values, &removal);
            }
        }
    }

    fn layer_of(&self, key: &str) -> Option<&Layer> {
        let mut layers = self.file.iter().chain(&self.flags);
        layers.rfind(|layer| layer.get(key).is_some())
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
        let rubric = self.file.as_ref().and_then(|file| file.get("rubric"));
        if let Some(Value::Object(rubric)) = rubric {
            // A dimension that keeps a default's name keeps its wording, unless it is given one.
            let start = |(name, table): (&String, &Value)| match known["rubric"].get(name) {
                Some(usual) if table.get("criterion").is_none() => (name.clone(), usual.clone()),
                _ => (name.clone(), json!({})),
            };
            merged["rubric"] = rubric.iter().map(start).collect();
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

    /// Lays these over `base`. An error names the file, flag or variable that it comes from.
    fn lay_over(&self, base: Value, known: &Value) -> Result<Settings> {
        let blame = |Problem { key, message }| match self.layer_of(&key) {
            Some(layer) => anyhow!("{}: {message}", layer.origin),
            None if key.ends_with(".base_url") => anyhow!("OPENAI_BASE_URL: {message}"),
            None if key == "search.searxng" => anyhow!("SEARXNG_URL: {message}"),
            None => anyhow!("{message}"),
        };
        self.merge_and_check(base, known).map_err(blame)
    }

    fn merge_and_check(&self, mut merged: Value, known: &Value) -> Result<Settings, Problem> {
        for layer in self.file.iter().chain(&self.flags) {
            // TOML has no null: one here was `nan` or `inf`, and merging would drop the key.
            for (path, value) in layer.leaves() {
                require(!value.is_null(), &path.join("."), "must be a finite number")?;
            }
            json_patch::merge(&mut merged, &layer.values);
        }
        if let Some(models) = merged.get_mut("models").and_then(Value::as_object_mut) {
            models::complete(models, self.env_base_url.as_deref());
        }
        spelling::check_all_are_read(&merged, known)?;
        let settings = serde_path_to_error::deserialize(merged).map_err(|error| {
            spelling::explain(&error.path().to_string(), &error.inner().to_string(), known)
        })?;
        validate(&settings)?;
        Ok(settings)
    }
}
