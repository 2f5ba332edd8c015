//! Themes give each role a style. A user's file is a patch on a built-in theme.

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;
use ratatui::style::{Color, Modifier, Style};
use strum::VariantNames;

use crate::config::nearest;
use crate::file::{self, Limit};

const HIGH_CONTRAST: &str = include_str!("../../themes/high-contrast.toml");
const BUILT_IN: [(&str, &str); 4] = [
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", HIGH_CONTRAST),
    ("terminal", include_str!("../../themes/terminal.toml")),
];
const COLOURLESS: &str = "
    muted = 'dim'
    accent = 'bold'
    heading = 'bold'
    added = 'bold underlined'
    removed = 'bold crossed_out'
    selection = 'reversed'
    found = 'bold underlined'";

/// What a piece of text is, which is all that screens say about its looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    #[default]
    Text,
    Muted,
    Border,
    Accent,
    Heading,
    Good,
    Warn,
    Bad,
    Code,
    /// The words that differ between two versions of a line.
    Added,
    Removed,
    Selection,
    Found,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Theme([Style; Role::VARIANTS.len()]);

impl Theme {
    /// Loads a built-in theme or a file. `NO_COLOR` overrules it, but a mistake is still reported.
    pub fn load(name: &str) -> Result<Self> {
        let theme = Self::built_in(name).unwrap_or_else(|| Self::read(name))?;
        match std::env::var_os("NO_COLOR") {
            Some(value) if !value.is_empty() => Self::whole(COLOURLESS),
            _ => Ok(theme),
        }
    }

    fn built_in(name: &str) -> Option<Result<Self>> {
        let (_, source) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
        Some(Self::whole(source))
    }

    fn read(path: &str) -> Result<Self> {
        let names = BUILT_IN.map(|(name, _)| name).join(", ");
        let source = file::read_named(path.as_ref(), Limit::Settings).with_context(|| {
            format!("--theme {path} is none of {names}, nor a file that can be read")
        })?;
        Self::parse(&String::from_utf8_lossy(&source))
            .with_context(|| format!("cannot use the theme {path}"))
    }

    /// Parses a theme that has no base.
    fn whole(source: &str) -> Result<Self> {
        Self::default().patched(toml::from_str(source)?)
    }

    fn parse(source: &str) -> Result<Self> {
        let mut roles: IndexMap<String, String> = toml::from_str(source)?;
        let base = roles.shift_remove("base").unwrap_or("dark".to_owned());
        Self::built_in(&base)
            .with_context(|| format!("`base`: {base} is not a built-in theme"))??
            .patched(roles)
    }

    fn patched(mut self, roles: IndexMap<String, String>) -> Result<Self> {
        for (role, words) in roles {
            let Some(at) = Role::VARIANTS.iter().position(|known| *known == role) else {
                let meant = nearest(&role, Role::VARIANTS.iter().copied()).unwrap_or_default();
                bail!("unknown role `{role}`; did you mean `{meant}`?");
            };
            self.0[at] = style(&words).with_context(|| format!("`{role}`"))?;
        }
        Ok(self)
    }

    pub fn style(&self, role: Role) -> Style {
        self.0[role as usize]
    }
}

fn style(words: &str) -> Result<Style> {
    let colour = |word: &str| {
        word.parse::<Color>()
            .map_err(|_| anyhow!("{word:?} is not a colour; use a name, 0 to 255, or #rrggbb"))
    };
    let mut style = Style::new();
    let mut words = words.split_whitespace();
    while let Some(word) = words.next() {
        style = match Modifier::from_name(&word.to_uppercase()) {
            Some(modifier) => style.add_modifier(modifier),
            None if word == "on" => style.bg(colour(words.next().unwrap_or_default())?),
            None => style.fg(colour(word)?),
        };
    }
    Ok(style)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_theme_styles_every_role() {
        for (name, _) in BUILT_IN {
            let theme = Theme::built_in(name).unwrap().unwrap();
            assert!(theme.0.iter().all(|style| *style != Style::new()), "{name}");
        }
    }

    #[test]
    fn a_file_patches_its_base() {
        let theme = Theme::parse("base = 'light'\nfound = 'red on #010203 bold'").unwrap();
        let found = Style::new().red().bg(Color::Rgb(1, 2, 3)).bold();
        assert_eq!(theme.style(Role::Found), found);
        assert_eq!(theme.style(Role::Text).bg, Some(Color::Indexed(231)));
        let misspelt = Theme::parse("acent = 'red'").unwrap_err();
        assert!(misspelt.to_string().contains("`accent`"));
    }
}
