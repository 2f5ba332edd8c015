//! `loopscope check`

use anyhow::Result;
use serde_json::json;

use super::flags::SettingFlags;
use super::{Exit, output};
use crate::config::Layer;
use crate::launch::{self, Check, Verdict};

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
        let as_json = |check: &Check| {
            json!({
                "subject": check.subject,
                "verdict": check.verdict,
                "text": check.text,
            })
        };
        output::print_json(&json!({ "checks": checks.iter().map(as_json).collect::<Vec<_>>() }))?;
    } else {
        for Check {
            subject,
            verdict,
            text,
        } in &checks
        {
            let mark = match verdict {
                Verdict::Ok => '✓',
                Verdict::Warning => '!',
                Verdict::Failed => '✗',
            };
            output::print(&format!("{mark} {subject:<9}{text}"))?;
        }
    }
    Ok(match checks.iter().map(|check| check.verdict).max() {
        Some(Verdict::Failed) => Exit::BadInput,
        Some(Verdict::Warning) => Exit::No,
        _ => Exit::Yes,
    })
}
