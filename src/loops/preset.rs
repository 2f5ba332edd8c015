//! The default settings and prompts of a kind of loop.

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::template;
use crate::config::{Layer, Settings};
use crate::text::Language;

/// The prompts that a loop gets unless it has one of that name.
static SHARED: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/loops/prompts");
const ORIGIN: &str = "the defaults";
const RETRY: (&str, &[&str]) = ("retry", &["error"]);

pub struct Preset {
    /// The default settings, as TOML.
    pub settings: &'static str,
    /// A folder for each language, with the templates and any `wording.toml`.
    pub files: Dir<'static>,
    /// The name of each prompt, and the variables that it may use.
    pub prompts: &'static [(&'static str, &'static [&'static str])],
    /// The variables that all of `prompts` may use.
    pub common: &'static [&'static str],
}

impl Preset {
    pub fn layers(&self, language: Language) -> Result<Vec<Layer>> {
        let file = |name: &str| {
            let path = format!("{}/{name}", language.pick("en", "zh"));
            let file = self.files.get_file(&path).or(SHARED.get_file(&path))?;
            Some(file.contents_utf8()?.replace("\r\n", "\n"))
        };
        let mut layers = vec![
            Layer::toml(ORIGIN, self.settings)?,
            Layer::toml(ORIGIN, &file("wording.toml").unwrap_or_default())?,
        ];
        for (name, _) in self.prompts.iter().chain([&RETRY]) {
            let text = file(&format!("{name}.jinja"))
                .with_context(|| format!("{name}.jinja is missing from this build"))?;
            layers.push(Layer::new(ORIGIN, &format!("prompts.{name}"), text));
        }
        Ok(layers)
    }

    pub fn has_template(&self, template: &str) -> bool {
        let languages = self.files.dirs().chain(SHARED.dirs());
        let mut files = languages.flat_map(Dir::files);
        files.any(|file| file.contents() == template.as_bytes())
    }

    pub fn check(&self, settings: &Settings) -> Result<()> {
        let check = |name: &str, variables: &[&str]| {
            let source = template::source(settings, name)?;
            template::check(&format!("prompts.{name}"), source, variables)
        };
        for (name, variables) in self.prompts {
            check(name, &[self.common, variables].concat())?;
        }
        check(RETRY.0, RETRY.1)
    }
}
