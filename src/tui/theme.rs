//! Themes give each role a style. A user's file is a patch on a built-in theme.

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;
use ratatui::style::{Color, Modifier, Style};

use crate::config::nearest;
use crate::file::{self, Limit};

const BUILT_IN: [(&str, &str); 4] = [
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    (
        "high-contrast",
        include_str!("../../themes/high-contrast.toml"),
    ),
    ("terminal", include_str!("../../themes/terminal.toml")),
];

/// What a piece of text is, which is all that screens say about its looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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

/// In the order of [`Role`].
const ROLES: [&str; 13] = [
    "text",
    "muted",
    "border",
    "accent",
    "heading",
    "good",
    "warn",
    "bad",
    "code",
    "added",
    "removed",
    "selection",
    "found",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Theme([Style; ROLES.len()]);

impl Theme {
    /// A built-in theme or a file. `NO_COLOR` overrules it, though a mistake is still reported.
    pub fn load(name: &str) -> Result<Self> {
        let theme = match Self::built_in(name) {
            Some(theme) => theme?,
            None => {
                let names = BUILT_IN.map(|(name, _)| name).join(", ");
                let source =
                    file::read_named(name.as_ref(), Limit::Settings).with_context(|| {
                        format!("--theme {name} is none of {names}, nor a file that can be read")
                    })?;
                Self::parse(&String::from_utf8_lossy(&source))
                    .with_context(|| format!("cannot use the theme {name}"))?
            }
        };
        let no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        if no_color {
            Self::colourless()
        } else {
            Ok(theme)
        }
    }

    fn built_in(name: &str) -> Option<Result<Self>> {
        let (_, source) = BUILT_IN.iter().find(|(own, _)| *own == name)?;
        Some(
            toml::from_str(source)
                .map_err(Into::into)
                .and_then(|roles| Self::default().patched(roles)),
        )
    }

    fn colourless() -> Result<Self> {
        let styles = [
            ("muted", "dim"),
            ("accent", "bold"),
            ("heading", "bold"),
            ("added", "bold underlined"),
            ("removed", "bold crossed_out"),
            ("selection", "reversed"),
            ("found", "bold underlined"),
        ];
        Self::default().patched(
            styles
                .map(|(role, style)| (role.to_owned(), style.to_owned()))
                .into(),
        )
    }

    fn parse(source: &str) -> Result<Self> {
        let mut roles: IndexMap<String, String> = toml::from_str(source)?;
        let base = roles
            .shift_remove("base")
            .unwrap_or_else(|| "dark".to_owned());
        Self::built_in(&base)
            .with_context(|| format!("`base`: {base} is not a built-in theme"))??
            .patched(roles)
    }

    fn patched(mut self, roles: IndexMap<String, String>) -> Result<Self> {
        for (role, words) in roles {
            let Some(at) = ROLES.iter().position(|known| *known == role) else {
                bail!(
                    "unknown role `{role}`; did you mean `{}`?",
                    nearest(&role, ROLES).unwrap_or_default()
                );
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
        assert_eq!(
            theme.style(Role::Found),
            Style::new().red().bg(Color::Rgb(1, 2, 3)).bold()
        );
        assert_eq!(theme.style(Role::Text).bg, Some(Color::Indexed(231)));
        assert!(
            Theme::parse("acent = 'red'")
                .unwrap_err()
                .to_string()
                .contains("`accent`")
        );
    }
}
