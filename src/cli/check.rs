//! `loopscope check`

use anyhow::Result;
use serde_json::{Value, json};

use super::flags::SettingFlags;
use super::{Exit, output};
use crate::config::Layer;
use crate::launch::{self, Verdict};

#[derive(clap::Args)]
pub struct Args {
    /// [default: the goal in loop.toml]
    goal: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut layers = args.settings.layers(args.goal)?;
    if layers.value("goal").is_none() {
        // Servers can be checked before there is a goal to search for.
        layers.flags.push(Layer::new("check", "goal", "test"));
    }
    let checks = launch::check(&launch::resolve(&layers)?).await?;
    if args.json {
        let checks = checks.iter().map(|check| {
            json!({ "subject": check.subject, "verdict": check.verdict, "text": check.text })
        });
        output::print_json(&json!({ "checks": Value::from_iter(checks) }))?;
    } else {
        for check in &checks {
            let mark = match check.verdict {
                Verdict::Ok => '✓',
                Verdict::Warning => '!',
                Verdict::Failed => '✗',
            };
            output::print(&format!("{mark} {:<9}{}", check.subject, check.text))?;
        }
    }
    Ok(match checks.iter().map(|check| check.verdict).max() {
        Some(Verdict::Failed) => Exit::BadInput,
        Some(Verdict::Warning) => Exit::No,
        _ => Exit::Yes,
    })
}
