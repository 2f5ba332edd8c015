//! A run in Markdown, to paste into a ticket: its scores, the findings, and what changed.

use std::sync::{Arc, LazyLock};

use itertools::{Itertools, chain};
use regex::{Captures, Regex};

use crate::compare::{Diff, SectionChange, Side};
use crate::doctor::ledger::{Entry, Verdict};
use crate::doctor::{Diagnosis, Finding, diagnose};
use crate::run::{FieldRole, Revision, Round, Run, Status};
use crate::text::format::{cost, plural, rounded, rounds};
use crate::text::{one_line, pattern, preview, truncate};

// A ticket is read, not searched, so a long run shows its last rounds and a long list its first.
const MOST_ROUNDS: usize = 20;
const MOST_LISTED: usize = 5;
const MOST_FINDINGS: usize = 20;
const MOST_GAPS: usize = 20;
const QUOTED_CELLS: usize = 160;

pub fn post_mortem(run: &Run) -> String {
    let diagnosis = diagnose(run, Default::default());
    let shown = &run.rounds[run.rounds.len().saturating_sub(MOST_ROUNDS)..];
    let changes = shown.iter().filter_map(|round| changes(run, round));
    let warnings = run.all_warnings().map(|warning| quote(&warning));
    let sections = [
        ("Scores", scores(run, shown)),
        ("Findings", findings(&diagnosis)),
        ("What changed", changes.collect_vec().join("\n")),
        ("Gaps", open_gaps(&diagnosis)),
        ("Warnings", bullets(warnings, MOST_LISTED)),
    ];
    let mut text = format!(
        "# Post-mortem: {}\n\n{}\n\n{}",
        quote(&run.goal),
        escaped(&diagnosis.answer.summary),
        facts(run)
    );
    for (title, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
        text += &format!("\n\n## {title}\n\n{body}");
    }
    text
}

fn facts(run: &Run) -> String {
    let last = run.rounds.last().map_or(0, |round| round.number);
    let label = run.status.label(run.parent.as_ref());
    let status = match (&run.status, run.status.reason()) {
        (Status::Unknown, _) => format!("not known; this goes up to round {last}"),
        (_, Some(reason)) => format!("{label} ({}) in round {last}", escaped(reason)),
        (_, None) => format!("{label} in round {last}"),
    };
    let best = run.best_round.and_then(|number| {
        let score = run.scale().label(run.round(number)?.score()?);
        let threshold = (run.policy)
            .and_then(|policy| Some(format!("; the threshold is {}", policy.known_threshold()?)));
        Some(format!("round {number}, at {score}") + &threshold.unwrap_or_default())
    });
    let spent = run.usage().map(|usage| {
        let tokens = format!("{} tokens", escaped(&usage.label()));
        chain([tokens], usage.cost.map(cost)).join(", ")
    });
    let models = run.models.as_ref().filter(|models| !models.is_empty());
    let origin = run.parent.as_ref().map(ToString::to_string);
    let facts = [
        ("Run", Some(quote(&run.name))),
        ("Status", Some(status)),
        ("Held up by", run.hold_up().map(quote)),
        ("Best", best),
        ("Spent", spent),
        ("Models", models.map(|models| quote(&models.join(", ")))),
        ("Origin", origin.as_deref().map(quote)),
    ];
    let line = |(name, text): (_, Option<String>)| Some(format!("- **{name}:** {}", text?));
    facts.into_iter().filter_map(line).join("\n")
}

fn score(run: &Run, round: &Round) -> String {
    (round.score()).map_or("–".to_owned(), |score| run.scale().label(score))
}

fn scores(run: &Run, shown: &[Arc<Round>]) -> String {
    let names = Vec::from_iter(run.dimensions().into_iter().map(|(name, _)| name));
    let names = if names.len() > 1 { &names[..] } else { &[] };
    let last_heads = ["broken rules", "gaps", "tokens", "decision"];
    let heads = [&["round", "score"], names, &last_heads].concat();
    let mut rows = vec![table_row(&heads), table_row(&vec!["---"; heads.len()])];
    for round in shown {
        let evaluation = round.evaluation.as_ref();
        let dimensions = names.iter().map(|name| {
            let dimension = (evaluation?.dimensions.iter()).find(|other| other.name == *name)?;
            Some(run.scale().label(dimension.score))
        });
        // Where a rule costs no points, its breaches are among the gaps.
        let penalised = evaluation.filter(|_| round.settings["rules"]["penalty"].is_number());
        let decision = round.decision.as_ref().map(|made| made.text.clone());
        let rest = [
            penalised.map(|evaluation| evaluation.violations.len().to_string()),
            round.gaps.as_ref().map(|gaps| gaps.len().to_string()),
            round.usage.map(|usage| usage.label()),
            decision.or((!round.is_finished).then(|| "unfinished".to_owned())),
        ];
        let mut cells = vec![round.number.to_string(), score(run, round)];
        cells.extend(chain(dimensions, rest).map(|cell| cell.unwrap_or("–".to_owned())));
        rows.push(table_row(&cells));
    }
    if shown.len() < run.rounds.len() {
        let count = plural(shown.len(), "round");
        rows.push(format!("\nThese are the last {count}."));
    }
    rows.join("\n")
}

fn findings(diagnosis: &Diagnosis) -> String {
    let item = |finding: &Finding| {
        let (id, severity, rounds) = (finding.id, finding.severity(), rounds(&finding.rounds));
        let (evidence, advice) = (escaped(&finding.evidence), escaped(&finding.advice));
        format!("**{id}** ({severity}, {rounds}): {evidence}\n  - {advice}")
    };
    let mut text = match &diagnosis.findings[..] {
        [] => "The doctor found nothing.".to_owned(),
        findings => bullets(findings.iter().map(item), MOST_FINDINGS),
    };
    if !diagnosis.unknown.is_empty() {
        let ids = diagnosis.unknown.iter().map(|(id, _)| id).join(", ");
        text += &format!("\n\nThe run does not say enough to look for: {ids}.");
    }
    text
}

/// What a finished round has changed since the round before.
fn changes(run: &Run, round: &Round) -> Option<String> {
    let before = run.round_before(round).filter(|_| round.is_finished)?;
    let diff = Diff::between(Side { run, round: before }, Side { run, round });
    let points = diff.parts.iter().filter_map(|part| {
        let change = rounded(part.change(), 2);
        (change != 0.0).then(|| format!("{} {change:+}", part.name))
    });
    let settings = diff.settings.iter().map(|change| {
        let value = change.to.as_ref().map_or("none".to_owned(), preview);
        format!("{} = {value}", change.key())
    });
    let queries = diff.queries.added.iter().map(|query| format!("“{query}”"));
    let docs = [(&diff.docs.added, "added"), (&diff.docs.removed, "removed")]
        .into_iter()
        .filter(|(docs, _)| !docs.is_empty() && !run.lacks(FieldRole::Docs))
        .map(|(docs, how)| format!("{} {how}", docs.len()));
    let sections = (diff.sections.iter())
        .filter(|section| section.change != SectionChange::Unchanged)
        .map(|section| format!("{} {}", section.title, section.change.name()));
    let (dropped, revision) = (round.dropped_gaps(before), Revision::between(before, round));
    let (closed, unmentioned): (Vec<_>, Vec<_>) = dropped
        .into_iter()
        .partition(|gap| revision.mends(gap, run));
    let (from, to) = (score(run, before), score(run, round));
    let lines = [
        format!("- **Round {}**: {from} → {to}", round.number),
        sub_item("Points", points),
        sub_item("Settings", settings),
        sub_item(run.labels.queries, queries),
        sub_item(run.labels.docs, docs),
        sub_item(run.labels.report, sections),
        sub_item("Gaps closed", closed),
        sub_item("Gaps not raised again", unmentioned),
        sub_item("Gaps opened", &diff.gaps.added),
    ];
    Some(lines.concat())
}

/// A further line under a bullet; empty where there are no `items`.
fn sub_item(name: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let quoted = items.into_iter().map(|item| quote(&item.to_string()));
    match &first_few(quoted, MOST_LISTED)[..] {
        [] => String::new(),
        shown => format!("\n  - {name}: {}", shown.join("; ")),
    }
}

fn open_gaps(diagnosis: &Diagnosis) -> String {
    let item = |entry: &Entry| {
        let (gap, rounds) = (quote(&entry.latest().to_string()), rounds(&entry.rounds()));
        let (verdict, reason) = (entry.verdict_name(), quote(entry.reason()));
        format!("{gap} ({rounds}). **{verdict}**: {reason}")
    };
    let open = (diagnosis.ledger.iter())
        .filter(|entry| !matches!(entry.verdict, Some(Verdict::Closed | Verdict::Unmentioned)));
    bullets(open.map(item), MOST_GAPS)
}

fn table_row(cells: &[impl AsRef<str>]) -> String {
    let cells = cells.iter().map(|cell| quote(cell.as_ref())).join(" | ");
    format!("| {cells} |")
}

fn bullets(items: impl Iterator<Item = String>, most: usize) -> String {
    let shown = first_few(items, most);
    shown.iter().map(|item| format!("- {item}")).join("\n")
}

fn first_few(mut items: impl Iterator<Item = String>, most: usize) -> Vec<String> {
    let mut shown = items.by_ref().take(most).collect_vec();
    if let more @ 1.. = items.count() {
        shown.push(format!("and {more} more"));
    }
    shown
}

fn quote(text: &str) -> String {
    escaped(&truncate(&one_line(text), QUOTED_CELLS))
}

/// Keeps a model's text from becoming a link, a mention, a heading, a tag or a table cell.
fn escaped(text: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let live = r"(?:https?://|www\.|\B[@#])\w[^\s`|<>]*";
        pattern(&format!(
            r"({live})|^(?:[#>]+|[-+]|\d+[.)]) |[\\`*\[\]|~$]|<[[:alpha:]/!?]|\b_|_\b"
        ))
    });
    let escape = |c: char| match c.is_ascii_punctuation() {
        true => format!("\\{c}"),
        false => c.to_string(),
    };
    let defuse = |found: &Captures| match found.get(1) {
        Some(live) => format!("`{}`", live.as_str()),
        None => found[0].chars().map(escape).collect(),
    };
    MARKUP.replace_all(&one_line(text), defuse).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_defused_and_plain_text_is_left_alone() {
        assert_eq!(escaped("# Ask @ann of #12"), r"\# Ask `@ann` of `#12`");
        let link = escaped("1. See https://a.example/x_y");
        assert_eq!(link, r"1\. See `https://a.example/x_y`");
        let plain = "-16.3 < 85, max_rounds, act#3, a@b";
        assert_eq!(escaped(plain), plain);
    }
}
