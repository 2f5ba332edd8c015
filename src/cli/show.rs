//! `loopscope show`

use std::path::PathBuf;

use anyhow::Result;

use super::mapping::{self, MapFlags};
use super::paths::runs_at;
use super::{Exit, json, output};
use crate::launch;
use crate::run::{FieldRole, Round, Run, Status, StopReason, SuspendReason};
use crate::store::{self, RunFolder};
use crate::text::format::{cost, plural};
use crate::text::one_line;

const OPENING_CELLS: usize = 300;

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot, a run, a folder, a JSONL log or a LangGraph database; PATH@3 names round 3
    #[arg(value_name = "PATH", default_value = store::RUNS_FOLDER)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    map: MapFlags,
    /// Keep what --map says beside the files, so that it need not be given again
    #[arg(long, requires = "map")]
    save_map: bool,
    /// Print the runs as JSON, with their reports and docs
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let reading = args.map.reading()?;
    let (runs, sources) = runs_at(&args.paths, &reading)?;
    for origin in sources.iter().filter(|_| args.save_map) {
        output::note(&format!("saved {}", reading.save_for(origin)?.display()));
    }
    if args.json {
        output::print_json(&json::runs(
            runs.iter().map(|(run, round)| json::run(run, *round)),
        ))?;
        return Ok(Exit::Yes);
    }
    let texts = runs.iter().enumerate().map(|(at, (run, round))| {
        let mut lines = vec![match round.and_then(|number| run.round(number)) {
            Some(round) => format!("{}\n\n{}", heading(run), detail(run, round)),
            None => outline(run),
        }];
        // Runs that share a source share its fields, which are said after the last of them.
        if runs
            .get(at + 1)
            .is_none_or(|(next, _)| next.fields != run.fields)
        {
            lines.extend(mapping::lines(run));
        }
        if round.is_none() || run.provenance.is_external() {
            lines.extend(
                run.all_warnings()
                    .map(|text| format!("warning: {}", one_line(&text))),
            );
            lines.extend(advice(run));
        }
        lines.join("\n")
    });
    output::print(&texts.collect::<Vec<_>>().join("\n\n"))?;
    Ok(Exit::Yes)
}

fn heading(run: &Run) -> String {
    let reason = run
        .status
        .reason()
        .map_or(String::new(), |reason| format!(" ({reason})"));
    let models = match run.models.as_deref() {
        None => String::new(),
        Some([]) => " · no model".to_owned(),
        Some(models) => format!(" · {}", models.join(", ")),
    };
    let parent = run.parent.as_ref().map_or(String::new(), |parent| {
        format!("\n{}", one_line(&parent.to_string()))
    });
    format!(
        "{} · {}{reason}{models}\n{}{parent}",
        one_line(&run.goal),
        run.status.label(run.parent.as_ref()),
        run.path.display()
    )
}

/// What the policy made of a round, or else the steps that it took.
fn outcome(round: &Round) -> String {
    let steps = Vec::from_iter(round.steps.iter().map(|step| step.name.as_str()));
    match (&round.decision, round.is_finished) {
        (Some(decision), _) => decision.text.clone(),
        (None, false) => "unfinished".to_owned(),
        (None, true) if round.is_in_one_piece() => String::new(),
        (None, true) => one_line(&steps.join(" → ")),
    }
}

/// A line for each round.
pub(super) fn outline(run: &Run) -> String {
    let titles = [run.labels.queries, run.labels.docs].map(str::to_lowercase);
    let changes = run
        .rounds
        .iter()
        .map(|round| crate::text::width(&docs_held(round)));
    let (wide, wider) = (titles[0].len().max(7) + 1, changes.fold(9, usize::max));
    let row = |cells: [&str; 7]| {
        let [round, score, queries, docs, gaps, tokens, decision] = cells;
        let row = format!(
            "{round:>5} {score:>6} {queries:>wide$}  {docs:<wider$} {gaps:>4} {tokens:>7}  \
             {decision}"
        );
        row.trim_end().to_owned()
    };
    let last_column = match run.rounds.iter().all(|round| round.is_in_one_piece()) {
        _ if run.policy.is_some() => "decision",
        true => "",
        false => "steps",
    };
    let unless_lacking = |role, text: String| {
        if run.lacks(role) {
            "-".to_owned()
        } else {
            text
        }
    };
    let mut lines = vec![
        heading(run),
        String::new(),
        row([
            "round",
            "score",
            &titles[0],
            &titles[1],
            "gaps",
            "tokens",
            last_column,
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
            &round
                .score()
                .map_or("-".to_owned(), |score| run.scale().label(score)),
            &unless_lacking(FieldRole::Queries, round.sent_queries().count().to_string()),
            &unless_lacking(FieldRole::Docs, docs_held(round)),
            &round
                .gaps
                .as_ref()
                .map_or("-".to_owned(), |gaps| gaps.len().to_string()),
            &round.usage.map_or("-".to_owned(), |usage| usage.label()),
            &outcome(round),
        ]));
    }
    if let Some(usage) = run.usage() {
        let spent = usage
            .cost
            .map_or(String::new(), |dollars| format!(", {}", cost(dollars)));
        lines.push(format!("\n{} tokens{spent}", usage.label()));
    }
    let report = RunFolder::at(&run.path)
        .map(|folder| folder.path().join(run.labels.result_file))
        .filter(|report| report.exists());
    if let Some((best, report)) = run.best_round.zip(report) {
        let is_empty = report.metadata().is_ok_and(|own| own.len() == 0);
        let remark = if is_empty { " (empty)" } else { "" };
        lines.push(format!("* best round {best}: {}{remark}", report.display()));
    }
    lines.join("\n")
}

fn docs_held(round: &Round) -> String {
    format!("{} {}", round.docs.len(), round.doc_changes())
}

/// One round in full, but for its report.
fn detail(run: &Run, round: &Round) -> String {
    let scale = run.scale();
    let score = match round.score() {
        Some(score) => format!("score {}", scale.label(score)),
        None if run.lacks(FieldRole::Score) => String::new(),
        None => "not judged".to_owned(),
    };
    let evaluation = round.evaluation.clone().unwrap_or_default();
    let dimensions = evaluation.dimensions.iter().map(|d| {
        let weight = d
            .weight
            .map_or("points".to_owned(), |weight| format!("weight {weight}"));
        format!(
            "{} ({weight}): {}. {}",
            d.name,
            scale.label(d.score),
            d.reason
        )
    });
    let report = round.report.iter().map(|report| {
        let words = plural(crate::text::count_words(report), "word");
        match run.labels.is_research {
            true => format!("{words}; {}", round.citation_counts().join("; ")),
            false => crate::text::truncate(&one_line(report), OPENING_CELLS).into_owned(),
        }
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
        format!("{}. {gap}{query}", gap.id)
    });
    let parts: [(&str, Vec<String>); 6] = [
        (
            run.labels.queries,
            round
                .sent_queries()
                .map(|query| query.text.clone())
                .collect(),
        ),
        (
            run.labels.docs,
            round
                .docs
                .iter()
                .map(|doc| match doc.url.is_empty() || doc.url == doc.title {
                    true => format!("[{}] {}", doc.id, doc.title),
                    false => format!("[{}] {} ({})", doc.id, doc.title, doc.url),
                })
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
        (run.labels.report, report.collect()),
    ];
    let tokens = round
        .usage
        .map_or(String::new(), |usage| format!("{} tokens", usage.label()));
    let facts = [
        format!("Round {}", round.number),
        score,
        tokens,
        outcome(round),
    ];
    let mut text = Vec::from_iter(facts.into_iter().filter(|fact| !fact.is_empty())).join(" · ");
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
        _ => return run.hold_up().map(one_line),
    };
    let or_else = match &run.status {
        Status::Suspended(why) if why.reason == SuspendReason::Approval => {
            "\nor refuse with: --reject [REASON]"
        }
        _ => "",
    };
    Some(format!(
        "{why}\ngo on with: {}{or_else}",
        launch::resume_command(run)
    ))
}
