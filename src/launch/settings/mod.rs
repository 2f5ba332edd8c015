//! The settings of a new run.

use anyhow::Result;

use crate::config::{Kind, Layer, Layers, Settings};
use crate::loops;
use crate::text::Language;

pub fn resolve(layers: &Layers) -> Result<Settings> {
    // A kind that does not exist is reported, with the others, when the settings are parsed.
    let named = layers.text("kind").unwrap_or_default();
    let kind = serde_json::from_value(named.into()).unwrap_or_default();
    let settings = layers.resolve(|language| loops::defaults(kind, language))?;
    loops::check_prompts(&settings)?;
    Ok(settings)
}

/// The demo's layers. It heeds neither the environment nor a loop.toml, so it can never spend.
pub fn demo(language: Language) -> Result<Layers> {
    let source = language.pick(
        include_str!("../../../examples/demo.toml"),
        include_str!("../../../examples/demo.zh.toml"),
    );
    Ok(Layers {
        file: Some(Layer::toml("the demo", source)?),
        ..Layers::default()
    })
}

/// The demo as the workbench shows it, with a fault for the doctor to find.
pub fn stalling_demo(language: Language) -> Result<Layers> {
    let fault = include_str!("../../../examples/demo-stall.toml");
    Ok(Layers {
        flags: vec![Layer::toml("the demo", fault)?],
        ..demo(language)?
    })
}

/// A commented loop.toml to start from.
pub fn starter(kind: Kind) -> &'static str {
    match kind {
        Kind::Report => include_str!("../../../examples/loop.toml"),
        Kind::Fix => include_str!("../../../examples/fix/loop.toml"),
        Kind::Agent => include_str!("../../../examples/agent/loop.toml"),
        Kind::Batch => include_str!("../../../examples/image-prompts/loop.toml"),
    }
}

#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;
