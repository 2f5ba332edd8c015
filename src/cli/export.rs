//! `loopscope export`

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use serde_json::json;

use super::mapping::MapFlags;
use super::{Exit, output, paths};
use crate::config::Address;
use crate::export::collector::Collector;
use crate::export::otlp;
use crate::export::post_mortem::post_mortem;
use crate::wire::otlp::Traces;

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot, a run, a folder, a JSONL log or a LangGraph database; PATH@3 stops at round 3
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t = Format::Md)]
    format: Format,
    /// Send the traces to this OTLP/HTTP collector, with OTEL_EXPORTER_OTLP_HEADERS
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Leave prompts, replies, queries, reports and messages out of the traces
    #[arg(long)]
    no_content: bool,
    #[command(flatten)]
    map: MapFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A post-mortem to paste into a ticket
    Md,
    /// OpenTelemetry traces, as OTLP/JSON
    Otlp,
}

pub async fn run(args: Args) -> Result<Exit> {
    ensure!(
        args.format == Format::Otlp || (args.endpoint.is_none() && !args.no_content),
        "--endpoint and --no-content are for traces; add --format otlp"
    );
    let endpoint = (args.endpoint.map(Address::try_from).transpose()).map_err(|_| {
        anyhow!("--endpoint is not an address; write it like http://localhost:4318")
    })?;
    let runs = paths::runs_to_analyse(&args.paths, &args.map.reading()?)?;
    let trace = |run| otlp::trace(run, jiff::Timestamp::now(), !args.no_content);
    match (args.format, endpoint) {
        (Format::Md, _) => output::print(&runs.iter().map(post_mortem).join("\n\n"))?,
        (Format::Otlp, None) => {
            let resource_spans = runs.iter().map(trace).collect();
            output::print_json_line(&json!(Traces { resource_spans }))?;
        }
        (Format::Otlp, Some(address)) => {
            let mut collector = Collector::at(address.clone())?;
            for run in &runs {
                let resource_spans = vec![trace(run)];
                collector
                    .send(Traces { resource_spans }, output::note)
                    .await?;
                output::note(&format!("sent {} to {address}", run.name));
            }
        }
    }
    Ok(Exit::Yes)
}
