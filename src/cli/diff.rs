//! `loopscope diff`

use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::{Itertools, chain};
use serde_json::{Value, json};

use super::mapping::{self, MapFlags};
use super::{Exit, json, output, show};
use crate::compare::diff::Change;
use crate::compare::{Diff, Side};
use crate::render::Printer;
use crate::run::{Doc, Gap, Round, Run};
use crate::sources;
use crate::text::facts::Fact;

#[derive(clap::Args)]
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
    let [(from, from_round), (to, to_round)] =
        sources::open_pair([&args.from, &args.to], &reading)?;
    let (from, to) = (&from, &to);
    mapping::check_found(&[from, to])?;
    let named = from_round.or(to_round);
    let mut diffs = Vec::new();
    if let Some(named) = named {
        let (old, new) = (from_round.unwrap_or(named), to_round.unwrap_or(named));
        diffs.push(Diff::between(side(from, old)?, side(to, new)?));
    } else {
        let numbers = to.rounds.iter().map(|round| round.number);
        for number in numbers.filter(|number| from.round(*number).is_some()) {
            diffs.push(Diff::between(side(from, number)?, side(to, number)?));
        }
    }
    let is_finished = |diff: &&Diff| diff.from.round.is_finished && diff.to.round.is_finished;
    let differing = diffs.iter().filter(|diff| !diff.is_same());
    // The last round that differs, and a finished one if there is any.
    let shown = (differing.max_by_key(is_finished).or(diffs.last()))
        .context("the two runs have no round in common; name one of each, as in RUN@3")?;
    let rows = named.is_none().then(|| by_round(from, to, &diffs));
    let is_same = diffs.iter().all(Diff::is_same)
        && (named.is_some() || from.rounds.len() == to.rounds.len());

    if args.json {
        let mut object = as_json(shown);
        object["same"] = is_same.into();
        object["rounds"] = json!(rows);
        output::print_json(&object)?;
    } else {
        if let Some(rows) = rows {
            output::print(&table(from, to, &rows))?;
        }
        output::print_styled(&Printer::new()?.diff(shown, args.side_by_side, args.all))?;
        output::note_all(mapping::lines(to));
    }
    Ok(if is_same { Exit::Yes } else { Exit::No })
}

fn side(run: &Run, number: u32) -> Result<Side<'_>> {
    let path = run.path.display();
    let round = (run.round(number))
        .with_context(|| format!("{path} has no round {number}; name one, as in {path}@1"))?;
    Ok(Side { run, round })
}

/// The scores that two runs have in one round.
#[derive(serde::Serialize)]
struct RoundPair {
    round: u32,
    from: Option<f64>,
    to: Option<f64>,
    same: bool,
}

fn by_round(from: &Run, to: &Run, diffs: &[Diff]) -> Vec<RoundPair> {
    let pair = |round| RoundPair {
        round,
        from: from.round(round).and_then(Round::score),
        to: to.round(round).and_then(Round::score),
        same: (diffs.iter()).any(|diff| diff.to.round.number == round && diff.is_same()),
    };
    let numbers = chain(&from.rounds, &to.rounds).map(|round| round.number);
    numbers.sorted().dedup().map(pair).collect()
}

fn table(from: &Run, to: &Run, rows: &[RoundPair]) -> String {
    let mut text = "round   from     to\n".to_owned();
    for row in rows {
        let verdict = match from.round(row.round).and(to.round(row.round)) {
            None => "in one run only",
            _ if row.same => "same",
            _ => "different",
        };
        let (old, new) = (show::score(from, row.from), show::score(to, row.to));
        text += &format!("{:>5} {old:>6} {new:>6}  {verdict}\n", row.round);
    }
    text
}

fn as_json(diff: &Diff) -> Value {
    let place =
        |side: Side| json!({ "path": side.run.path.to_string_lossy(), "round": side.round.number });
    let spent = |side: Side| side.run.own_usage().map(|usage| usage.tokens());
    let parts = diff.parts.iter().map(|part| {
        json!({ "name": part.name, "from": part.from, "to": part.to, "change": part.change() })
    });
    let docs = |docs: &[&Doc]| Value::from_iter(docs.iter().copied().map(json::doc));
    let gaps = |gaps: &[&Gap]| Value::from_iter(gaps.iter().copied().map(json::gap));
    let kept_gaps = diff.gaps.kept.iter().map(|(old, new)| {
        let (old, mut gap) = (json::gap(old), json::gap(new));
        gap["was"] = if old == gap { Value::Null } else { old };
        gap
    });
    let change =
        |change: &Change| json!({ "key": change.key(), "from": change.from, "to": change.to });
    let sections = (diff.sections.iter())
        .map(|section| json!({ "title": section.title, "change": section.change.name() }));
    let unmentioned = diff
        .gaps
        .removed
        .iter()
        .copied()
        .filter(|gap| !diff.revision.mends(gap, diff.to.run));
    let fact =
        |it: &Fact| json!({ "kind": it.kind.name(), "text": it.text, "sentence": it.sentence });
    let changed = diff.facts.changed.iter();
    json!({
        "from": place(diff.from),
        "to": place(diff.to),
        "warnings": diff.warnings(),
        "tokens": { "from": spent(diff.from), "to": spent(diff.to) },
        "score": {
            "from": diff.from.round.score(),
            "to": diff.to.round.score(),
            "parts": Value::from_iter(parts),
        },
        "queries": { "added": diff.queries.added, "removed": diff.queries.removed },
        "docs": { "added": docs(&diff.docs.added), "removed": docs(&diff.docs.removed) },
        "gaps": {
            "opened": gaps(&diff.gaps.added),
            "closed": gaps(&diff.gaps.removed),
            "unmentioned": gaps(&unmentioned.collect_vec()),
            "kept": Value::from_iter(kept_gaps),
        },
        "facts": {
            "added": Value::from_iter(diff.facts.added.iter().map(fact)),
            "lost": Value::from_iter(diff.facts.lost.iter().map(fact)),
            "changed": Value::from_iter(changed.map(|(old, new)| json!({ "from": fact(old), "to": fact(new) }))),
        },
        "sections": Value::from_iter(sections),
        "settings": Value::from_iter(diff.settings.iter().map(change)),
        "state": Value::from_iter(diff.state.iter().map(change)),
    })
}
