//! `loopscope show`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Exit, json, output};
use crate::ops::{self, Followed, Opened};
use crate::run::{Round, Run, Status, StopReason};
use crate::store::RunFolder;
use crate::text::format::{cost, decimal};
use crate::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot, a run or a folder of runs; PATH@3 names round 3
    #[arg(value_name = "PATH", default_value = ops::RUNS_FOLDER)]
    paths: Vec<PathBuf>,
    /// Print the runs as JSON, with their reports and docs
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut runs: Vec<(Followed, Option<u32>)> = Vec::new();
    for path in &args.paths {
        match ops::open(path)? {
            Opened::Run(followed, round) => runs.push((*followed, round)),
            Opened::Runs(folder) => {
                runs.extend(all_in(&folder)?.into_iter().map(|run| (run, None)))
            }
        }
    }
    let runs = runs
        .iter()
        .map(|(followed, round)| (followed.run(), *round));
    if args.json {
        output::print_json(&json::runs(runs.map(|(run, round)| json::run(run, round))))?;
        return Ok(Exit::Yes);
    }
    let texts = runs.map(
        |(run, round)| match round.and_then(|number| run.round(number)) {
            Some(round) => format!("{}\n\n{}", heading(run), detail(round)),
            None => {
                let notes = run
                    .all_warnings()
                    .map(|text| format!("warning: {}", one_line(&text)))
                    .chain(advice(run));
                [outline(run)]
                    .into_iter()
                    .chain(notes)
                    .collect::<Vec<_>>()
                    .join("\n")
            }
        },
    );
    output::print(&texts.collect::<Vec<_>>().join("\n\n"))?;
    Ok(Exit::Yes)
}

/// One damaged run does not hide the others.
fn all_in(folder: &Path) -> Result<Vec<Followed>> {
    let opened = RunFolder::all_in(folder)
        .into_iter()
        .map(|run| Followed::folder(&run));
    let readable = opened.filter_map(|run| {
        run.inspect_err(|error| output::note(&format!("warning: {error:#}")))
            .ok()
    });
    let runs: Vec<Followed> = readable.collect();
    ensure!(
        !runs.is_empty(),
        "{} holds no run that can be read; give a snapshot file, or make a run with \
         `loopscope demo`",
        folder.display()
    );
    Ok(runs)
}

fn heading(run: &Run) -> String {
    let reason = run
        .status
        .reason()
        .map_or(String::new(), |reason| format!(" ({reason})"));
    let models = if run.models.is_empty() {
        "no model".to_owned()
    } else {
        run.models.join(", ")
    };
    let parent = run.parent.as_ref().map_or(String::new(), |parent| {
        format!("\n{}", one_line(&parent.to_string()))
    });
    format!(
        "{} · {}{reason} · {models}\n{}{parent}",
        one_line(&run.goal),
        run.status.label(run.parent.as_ref()),
        run.path.display()
    )
}

/// A line for each round.
pub(super) fn outline(run: &Run) -> String {
    let row = |cells: [&str; 7]| {
        let [round, score, queries, docs, gaps, tokens, decision] = cells;
        format!("{round:>5} {score:>6} {queries:>8}  {docs:<9} {gaps:>4} {tokens:>7}  {decision}")
    };
    let mut lines = vec![
        heading(run),
        String::new(),
        row([
            "round", "score", "queries", "docs", "gaps", "tokens", "decision",
        ]),
    ];
    for round in &run.rounds {
        let best = if run.best_round == Some(round.number) {
            "*"
        } else {
            ""
        };
        lines.push(row([
            &format!("{best}{}", round.number),
            &round.score().map_or("-".to_owned(), decimal),
            &round.sent_queries().count().to_string(),
            &format!("{} {}", round.docs.len(), round.doc_changes()),
            &round
                .gaps
                .as_ref()
                .map_or("-".to_owned(), |gaps| gaps.len().to_string()),
            &round.usage().label(),
            round
                .decision
                .as_ref()
                .map_or("unfinished", |decision| &decision.text),
        ]));
    }
    let usage = run.usage();
    let spent = usage
        .cost
        .map_or(String::new(), |dollars| format!(", {}", cost(dollars)));
    lines.push(format!("\n{} tokens{spent}", usage.label()));
    let report = RunFolder::at(&run.path)
        .map(|folder| folder.report_path())
        .filter(|report| report.exists());
    if let Some((best, report)) = run.best_round.zip(report) {
        lines.push(format!("* best round {best}: {}", report.display()));
    }
    lines.join("\n")
}

/// One round in full, but for its report.
fn detail(round: &Round) -> String {
    let score = round.score().map_or("not judged".to_owned(), |score| {
        format!("score {}", decimal(score))
    });
    let decision = round
        .decision
        .as_ref()
        .map_or("unfinished", |decision| &decision.text);
    let evaluation = round.evaluation.clone().unwrap_or_default();
    let dimensions = evaluation.dimensions.iter().map(|d| {
        format!(
            "{} (weight {}): {}. {}",
            d.name,
            d.weight,
            decimal(d.score),
            d.reason
        )
    });
    let violations = evaluation
        .violations
        .iter()
        .map(|v| format!("{} in {}: -{}. {}", v.rule, v.section, v.penalty, v.text));
    let gaps = round.gaps.iter().flatten().map(|gap| {
        let query = gap
            .query
            .as_ref()
            .map_or(String::new(), |query| format!(" > {query}"));
        format!(
            "{}. {}: {}{query}",
            gap.id,
            gap.section.as_deref().unwrap_or("whole report"),
            gap.problem
        )
    });
    let parts: [(&str, Vec<String>); 5] = [
        (
            "Queries",
            round
                .sent_queries()
                .map(|query| query.text.clone())
                .collect(),
        ),
        (
            "Docs",
            round
                .docs
                .iter()
                .map(|doc| format!("[{}] {} ({})", doc.id, doc.title, doc.url))
                .collect(),
        ),
        (
            "Not kept",
            round
                .finds
                .iter()
                .filter(|find| find.fate.doc().is_none())
                .map(|find| format!("{}: {}", find.fate.name(), find.url))
                .collect(),
        ),
        (
            "Score",
            dimensions
                .chain(evaluation.not_judged.clone())
                .chain(violations)
                .collect(),
        ),
        ("Gaps", gaps.collect()),
    ];
    let mut text = format!(
        "Round {} · {score} · {} tokens · {decision}",
        round.number,
        round.usage().label()
    );
    for (title, lines) in parts.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        text += &format!("\n\n{title}");
        text.extend(lines.iter().map(|line| format!("\n  {}", one_line(line))));
    }
    text
}

/// What to do about a run that stopped short.
pub(super) fn advice(run: &Run) -> Option<String> {
    let why = match &run.status {
        Status::Interrupted => run.status.label(run.parent.as_ref()).to_owned(),
        Status::Suspended(suspension) => format!("suspended: {}", suspension.message),
        Status::Finished {
            reason: StopReason::NoEvidence,
            ..
        } => {
            let next = "try a goal and report.sections in the sources' own words";
            return Some(format!(
                "nothing relevant was found; {next}. `loopscope show {}@1` lists what was tried",
                run.path.display()
            ));
        }
        _ => return None,
    };
    Some(format!("{why}\ngo on with: {}", ops::resume_command(run)))
}
