//! `loopscope show`

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::mapping::{self, MapFlags};
use super::paths::runs_at;
use super::{Exit, json, output};
use crate::launch;
use crate::run::{FieldRole, Mark, Round, Run, Status, StopReason, SuspendReason};
use crate::store::{self, RunFolder};
use crate::text::format::{cost, plural};
use crate::text::{count_words, one_line, truncate, width};

/// Most calls that are listed for a program that is no loop.
const LISTED_CALLS: usize = 40;
const OPENING_CELLS: usize = 300;

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot, a run, a folder, a log, a table or a LangGraph database; PATH@3 names round 3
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
        let runs = runs.iter().map(|(run, round)| json::run(run, *round));
        output::print_json(&json::runs(runs))?;
        return Ok(Exit::Yes);
    }
    let mut texts = Vec::new();
    for (at, (run, round)) in runs.iter().enumerate() {
        let mut lines = vec![match round.and_then(|number| run.round(number)) {
            Some(round) => format!("{}\n\n{}", heading(run), detail(run, round)),
            None => outline(run),
        }];
        // Runs that share a source share its fields, which are said after the last of them.
        if runs.get(at + 1).map(|(next, _)| &next.fields) != Some(&run.fields) {
            lines.extend(mapping::lines(run));
        }
        if round.is_none() || run.provenance.is_external() {
            let warnings = run.all_warnings().map(|text| one_line(&text));
            lines.extend(warnings.map(|text| format!("warning: {text}")));
            lines.extend(advice(run));
        }
        texts.push(lines.join("\n"));
    }
    output::print(&texts.join("\n\n"))?;
    Ok(Exit::Yes)
}

fn heading(run: &Run) -> String {
    let status = run.status.label(run.parent.as_ref());
    let mut text = format!("{} · {status}", one_line(&run.goal));
    text.extend(run.status.reason().map(|reason| format!(" ({reason})")));
    match run.models.as_deref() {
        None => {}
        Some([]) => text += " · no model",
        Some(models) => text += &format!(" · {}", models.join(", ")),
    }
    text.extend(run.tags.iter().map(|tag| format!(" #{tag}")));
    text += &format!("\n{}", run.path.display());
    if let Some(reading) = &run.reading {
        text += &format!("\n{}", one_line(reading));
    }
    if let Some(parent) = &run.parent {
        text += &format!("\n{}", one_line(&parent.to_string()));
    }
    text
}

/// What the policy made of a round, or else the steps that it took.
fn outcome(round: &Round) -> String {
    match &round.decision {
        Some(decision) => decision.text.clone(),
        None if !round.is_finished => "unfinished".to_owned(),
        None if round.is_in_one_piece() => round.mark.map_or("", Mark::name).to_owned(),
        None => one_line(&round.steps.iter().map(|step| &step.name).join(" → ")),
    }
}

/// A score as a cell of a table.
pub fn score(run: &Run, score: Option<f64>) -> String {
    or_dash(score.map(|score| run.scale().label(score)))
}

fn or_dash(cell: Option<impl ToString>) -> String {
    cell.map_or("-".to_owned(), |cell| cell.to_string())
}

/// A run as a table, with a line for each round.
pub fn outline(run: &Run) -> String {
    let [queries, docs] = [run.labels.queries, run.labels.docs].map(str::to_lowercase);
    let docs_held = |round: &Round| format!("{} {}", round.docs.len(), round.doc_changes());
    let widths = run.rounds.iter().map(|round| width(&docs_held(round)));
    let (queries_width, docs_width) = (queries.len().max(7) + 1, widths.fold(9, usize::max));
    let row = |[round, score, queries, docs, gaps, tokens, outcome]: [&str; 7]| {
        let row = format!(
            "{round:>5} {score:>6} {queries:>queries_width$}  {docs:<docs_width$} {gaps:>4} \
             {tokens:>7}  {outcome}"
        );
        row.trim_end().to_owned()
    };
    let last = match run.policy {
        Some(_) if !run.provenance.is_external() => "decision",
        _ if run.rounds.iter().all(|round| round.is_in_one_piece()) => "",
        _ => "steps",
    };
    let titles = row(["round", "score", &queries, &docs, "gaps", "tokens", last]);
    let mut lines = vec![heading(run), String::new(), titles];
    for round in &run.rounds {
        let is_best = run.best_round == Some(round.number);
        lines.push(row([
            &format!("{}{}", if is_best { "*" } else { "" }, round.number),
            &score(run, round.score()),
            &or_dash((!run.lacks(FieldRole::Queries)).then(|| round.sent_queries().count())),
            &or_dash((!run.lacks(FieldRole::Docs)).then(|| docs_held(round))),
            &or_dash(round.gaps.as_ref().map(Vec::len)),
            &or_dash(round.usage.map(|usage| usage.label())),
            &outcome(round),
        ]));
    }
    if run.is_only_calls() {
        let calls = run.calls().map(|call| call.label.clone()).collect_vec();
        let more = calls
            .len()
            .checked_sub(LISTED_CALLS)
            .filter(|more| *more > 0);
        let listed = calls
            .into_iter()
            .take(LISTED_CALLS)
            .chain(more.map(|more| format!("and {more} more")));
        lines.splice(2.., [list("Calls", listed)]);
    }
    if let Some(usage) = run.usage() {
        let dollars = usage.cost.map(|dollars| format!(", {}", cost(dollars)));
        lines.push(format!("\n{} tokens", usage.label()) + &dollars.unwrap_or_default());
    }
    if let Some((best, folder)) = run.best_round.zip(RunFolder::at(&run.path))
        && let report = folder.path().join(run.labels.result_file)
        && let Ok(file) = report.metadata()
    {
        let remark = if file.len() == 0 { " (empty)" } else { "" };
        lines.push(format!("* best round {best}: {}{remark}", report.display()));
    }
    lines.join("\n")
}

/// One round in full, but for its report.
fn detail(run: &Run, round: &Round) -> String {
    let mut facts = vec![format!("Round {}", round.number)];
    match round.score() {
        Some(score) => facts.push(format!("score {}", run.scale().label(score))),
        None if run.lacks(FieldRole::Score) => {}
        None => facts.push("not judged".to_owned()),
    }
    facts.extend(round.usage.map(|usage| format!("{} tokens", usage.label())));
    facts.extend(Some(outcome(round)).filter(|text| !text.is_empty()));

    let queries = round.sent_queries().map(|query| query.text.clone());
    let docs = round.docs.iter().map(|doc| match &doc.url {
        url if url.is_empty() || *url == doc.title => format!("[{}] {}", doc.id, doc.title),
        url => format!("[{}] {} ({url})", doc.id, doc.title),
    });
    let not_kept = (round.finds.iter().filter(|find| find.fate.doc().is_none()))
        .map(|find| format!("{}: {}", find.fate.name(), find.url));
    let gaps = round.gaps.iter().flatten().map(|gap| match &gap.query {
        Some(query) => format!("{}. {gap} > {query}", gap.id),
        None => format!("{}. {gap}", gap.id),
    });
    let report = round.report.iter().map(|report| {
        let words = plural(count_words(report), "word");
        match run.labels.is_research {
            true => format!("{words}; {}", round.citation_counts().join("; ")),
            false => truncate(&one_line(report), OPENING_CELLS).into_owned(),
        }
    });
    let paragraphs = [
        facts.join(" · "),
        list(run.labels.queries, queries),
        list(run.labels.docs, docs),
        list("Not kept", not_kept),
        list("Score", score_parts(run, round)),
        list("Gaps", gaps),
        list(run.labels.report, report),
    ];
    (paragraphs.iter().filter(|text| !text.is_empty())).join("\n\n")
}

fn score_parts(run: &Run, round: &Round) -> Vec<String> {
    let evaluation = round.evaluation.clone().unwrap_or_default();
    let mut lines = Vec::new();
    for dimension in evaluation.dimensions {
        let weight = (dimension.weight).map_or("points".to_owned(), |n| format!("weight {n}"));
        let (name, score) = (dimension.name, run.scale().label(dimension.score));
        lines.push(format!("{name} ({weight}): {score}. {}", dimension.reason));
    }
    lines.extend(evaluation.not_judged);
    for violation in evaluation.violations {
        let place = format!("{} in {}", violation.rule, violation.section);
        lines.push(format!(
            "{place}: -{}. {}",
            violation.penalty, violation.text
        ));
    }
    lines
}

/// A title with `items` under it; empty where there are none.
fn list(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let lines = (items.into_iter()).map(|item| format!("\n  {}", one_line(&item)));
    match lines.collect::<String>() {
        lines if lines.is_empty() => lines,
        lines => format!("{title}{lines}"),
    }
}

/// What to do about a run that stopped short.
pub fn advice(run: &Run) -> Option<String> {
    let go_on = || format!("go on with: {}", launch::resume_command(run));
    Some(match &run.status {
        Status::Interrupted => format!("{}\n{}", run.status.label(run.parent.as_ref()), go_on()),
        Status::Suspended(why) => {
            let or_else = match why.reason {
                SuspendReason::Approval => "\nor refuse with: --reject [REASON]",
                _ => "",
            };
            format!("suspended: {}\n{}{or_else}", why.message, go_on())
        }
        Status::Finished { reason, .. } if *reason == StopReason::NoEvidence => format!(
            "nothing relevant was found; try a goal and report.sections in the sources' own \
             words. `loopscope show {}@1` lists what was tried",
            run.path.display()
        ),
        _ => one_line(run.hold_up()?),
    })
}
