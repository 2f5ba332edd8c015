//! `loopscope diff`

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::mapping::{self, MapFlags};
use super::{Exit, json, output};
use crate::compare::diff::Change;
use crate::compare::{Diff, Side};
use crate::render::Printer;
use crate::run::{Gap, Run};
use crate::sources;

#[derive(clap::Args)]
#[command(
    after_help = "Two whole runs are compared round by round, and the last round that differs is \
                  shown. A whole run against one round is taken at that round."
)]
pub struct Args {
    /// A snapshot, a run, or RUN@3
    from: PathBuf,
    to: PathBuf,
    #[command(flatten)]
    map: MapFlags,
    /// Put the two versions of the text next to each other
    #[arg(short = 'y', long)]
    side_by_side: bool,
    /// Fold nothing away
    #[arg(long)]
    all: bool,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let reading = args.map.reading()?;
    let (from, from_round) = sources::open_run(&args.from, &reading)?;
    let (to, to_round) = sources::open_run(&args.to, &reading)?;
    let (from, to) = (from.run(), to.run());
    mapping::check_found(&[from, to])?;
    let pairs: Vec<(u32, u32)> = match from_round.or(to_round) {
        Some(named) => vec![(from_round.unwrap_or(named), to_round.unwrap_or(named))],
        None => {
            let common = to
                .rounds
                .iter()
                .map(|round| round.number)
                .filter(|n| from.round(*n).is_some());
            common.map(|number| (number, number)).collect()
        }
    };
    let diffs = pairs
        .iter()
        .map(|&(a, b)| Ok(Diff::between(side(from, a)?, side(to, b)?)));
    let diffs: Vec<Diff> = diffs.collect::<Result<_>>()?;
    let is_finished = |diff: &&Diff| diff.from.round.is_finished && diff.to.round.is_finished;
    let differing = diffs.iter().filter(|diff| !diff.is_same());
    let shown = differing
        .clone()
        .rfind(is_finished)
        .or(differing.clone().next_back())
        .or(diffs.last());
    let shown =
        shown.context("the two runs have no round in common; name one of each, as in RUN@3")?;
    let is_whole = from_round.or(to_round).is_none();
    let is_same =
        diffs.iter().all(Diff::is_same) && (!is_whole || from.rounds.len() == to.rounds.len());

    if args.json {
        let mut object = as_json(shown);
        object["same"] = is_same.into();
        object["rounds"] = if is_whole {
            by_round(from, to, &diffs).map(|row| json!(row)).collect()
        } else {
            Value::Null
        };
        output::print_json(&object)?;
    } else {
        if is_whole {
            let score = |run: &Run, score: Option<f64>| {
                score.map_or("-".to_owned(), |score| run.scale().label(score))
            };
            let rows = by_round(from, to, &diffs).map(|row| {
                let verdict = match (from.round(row.round), to.round(row.round)) {
                    (None, _) | (_, None) => "in one run only",
                    _ if row.same => "same",
                    _ => "different",
                };
                format!(
                    "{:>5} {:>6} {:>6}  {verdict}\n",
                    row.round,
                    score(from, row.from),
                    score(to, row.to)
                )
            });
            output::print(&format!(
                "round   from     to\n{}",
                rows.collect::<String>()
            ))?;
        }
        output::print_styled(&Printer::new()?.diff(shown, args.side_by_side, args.all))?;
        output::note_all(&mapping::lines(to));
    }
    Ok(if is_same { Exit::Yes } else { Exit::No })
}

fn side(run: &Run, number: u32) -> Result<Side<'_>> {
    let round = run.round(number);
    let round = round.with_context(|| {
        format!(
            "{0} has no round {number}; name one, as in {0}@1",
            run.path.display()
        )
    })?;
    Ok(Side { run, round })
}

#[derive(serde::Serialize)]
struct Aligned {
    round: u32,
    from: Option<f64>,
    to: Option<f64>,
    same: bool,
}

fn by_round(from: &Run, to: &Run, diffs: &[Diff]) -> impl Iterator<Item = Aligned> {
    let numbers = from
        .rounds
        .iter()
        .chain(&to.rounds)
        .map(|round| round.number);
    std::collections::BTreeSet::from_iter(numbers)
        .into_iter()
        .map(|round| Aligned {
            round,
            from: from.round(round).and_then(|round| round.score()),
            to: to.round(round).and_then(|round| round.score()),
            same: diffs
                .iter()
                .any(|diff| diff.to.round.number == round && diff.is_same()),
        })
}

fn as_json(diff: &Diff) -> Value {
    let place =
        |side: Side| json!({ "path": side.run.path.to_string_lossy(), "round": side.round.number });
    let parts = diff.parts.iter().map(|part| {
        json!({
            "name": part.name,
            "from": part.from,
            "to": part.to,
            "change": part.change(),
        })
    });
    let changes = |changes: &[Change]| {
        Value::from_iter(
            changes
                .iter()
                .map(|c| json!({ "key": c.key(), "from": c.from, "to": c.to })),
        )
    };
    let sections = diff
        .sections
        .iter()
        .map(|section| json!({ "title": section.title, "change": section.change.name() }));
    json!({
        "from": place(diff.from),
        "to": place(diff.to),
        "score": {
            "from": diff.from.round.score(),
            "to": diff.to.round.score(),
            "parts": Value::from_iter(parts),
        },
        "queries": { "added": diff.queries.added, "removed": diff.queries.removed },
        "docs": {
            "added": Value::from_iter(diff.docs.added.iter().copied().map(json::doc)),
            "removed": Value::from_iter(diff.docs.removed.iter().copied().map(json::doc)),
        },
        "gaps": {
            "opened": Value::from_iter(diff.gaps.added.iter().copied().map(json::gap)),
            "closed": Value::from_iter(diff.gaps.removed.iter().copied().map(json::gap)),
            "kept": Value::from_iter(diff.gaps.kept.iter().map(kept_gap)),
        },
        "sections": Value::from_iter(sections),
        "settings": changes(&diff.settings),
        "state": changes(&diff.state),
    })
}

fn kept_gap((old, new): &(&Gap, &Gap)) -> Value {
    let mut gap = json::gap(new);
    gap["was"] = if json::gap(old) == gap {
        Value::Null
    } else {
        json::gap(old)
    };
    gap
}
