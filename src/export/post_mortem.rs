//! A run in Markdown, to paste into a ticket: its scores, the findings, and what changed.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::compare::{Diff, SectionChange, Side};
use crate::doctor::{Diagnosis, diagnose};
use crate::run::{FieldRole, Round, Run, Status};
use crate::text::format::{cost, plural, rounded, rounds};
use crate::text::{one_line, pattern, preview, truncate};

/// A ticket is read, not searched, so a long run shows its last rounds and a long list its first.
const MOST_ROUNDS: usize = 20;
const MOST_LISTED: usize = 5;
const MOST_GAPS: usize = 20;
const QUOTED_CELLS: usize = 160;

pub fn post_mortem(run: &Run) -> String {
    let diagnosis = diagnose(run, None);
    let shown = &run.rounds[run.rounds.len().saturating_sub(MOST_ROUNDS)..];
    let shown = Vec::from_iter(shown.iter().map(|round| &**round));
    let sections = [
        ("Scores", scores(run, &shown)),
        ("Findings", findings(&diagnosis)),
        (
            "What changed",
            shown.iter().flat_map(|round| changes(run, round)).collect(),
        ),
        ("Gaps", gaps(&diagnosis)),
        (
            "Warnings",
            bullets(run.all_warnings().map(|own| quote(&own)), MOST_LISTED),
        ),
    ];
    let mut lines = vec![
        format!("# Post-mortem: {}", quote(&run.goal)),
        String::new(),
    ];
    lines.extend(facts(run).into_iter().map(|fact| format!("- {fact}")));
    for (title, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        lines.extend([String::new(), format!("## {title}"), String::new()]);
        lines.extend(body);
    }
    lines.join("\n")
}

fn facts(run: &Run) -> Vec<String> {
    let reason = run
        .status
        .reason()
        .map(|own| format!(" ({})", escaped(own)));
    let best = run.best_round.and_then(|number| run.round(number));
    let threshold = run
        .policy
        .map(|own| format!("; the threshold is {}", own.threshold));
    let spent = run.usage().map(|usage| {
        let dollars = usage.cost.map(|own| format!(", {}", cost(own)));
        format!(
            "{} tokens{}",
            escaped(&usage.label()),
            dollars.unwrap_or_default()
        )
    });
    let last = run.rounds.last().map_or(0, |own| own.number);
    let ending = match run.status {
        Status::Unknown => format!("not known; this goes up to round {last}"),
        _ => format!(
            "{}{} in round {last}",
            run.status.label(run.parent.as_ref()),
            reason.unwrap_or_default()
        ),
    };
    let facts = [
        ("Run", Some(quote(&run.name))),
        ("Status", Some(ending)),
        ("Held up by", run.hold_up().map(quote)),
        (
            "Best",
            best.filter(|own| own.score().is_some()).map(|own| {
                format!(
                    "round {}, at {}{}",
                    own.number,
                    score(run, own),
                    threshold.unwrap_or_default()
                )
            }),
        ),
        ("Spent", spent),
        (
            "Models",
            (run.models.as_ref())
                .filter(|own| !own.is_empty())
                .map(|own| quote(&own.join(", "))),
        ),
        (
            "Origin",
            run.parent.as_ref().map(|own| quote(&own.to_string())),
        ),
    ];
    facts
        .into_iter()
        .filter_map(|(name, text)| Some(format!("**{name}:** {}", text?)))
        .collect()
}

fn score(run: &Run, round: &Round) -> String {
    round
        .score()
        .map_or("–".to_owned(), |own| run.scale().label(own))
}

fn scores(run: &Run, shown: &[&Round]) -> Vec<String> {
    let names = Vec::from_iter(run.dimensions().into_iter().map(|(name, _)| name));
    let names = if names.len() > 1 { &names[..] } else { &[] };
    let heads = [
        &["round", "score"],
        names,
        &["broken rules", "gaps", "tokens", "decision"],
    ]
    .concat();
    let cells = |round: &&Round| {
        let evaluation = round.evaluation.as_ref();
        let dimension = |name: &&str| {
            let own = evaluation?
                .dimensions
                .iter()
                .find(|own| own.name == *name)?;
            Some(run.scale().label(own.score))
        };
        let rest = [
            evaluation
                // Where a rule costs no points, its breaches are among the gaps.
                .filter(|_| round.settings["rules"]["penalty"].is_number())
                .map(|own| own.violations.len().to_string()),
            round.gaps.as_ref().map(|own| own.len().to_string()),
            round.usage.map(|own| own.label()),
            (round.decision.as_ref().map(|own| own.text.clone()))
                .or((!round.is_finished).then(|| "unfinished".to_owned())),
        ];
        let known = names
            .iter()
            .map(dimension)
            .chain(rest)
            .map(|own| own.unwrap_or("–".to_owned()));
        Vec::from_iter(
            [round.number.to_string(), score(run, round)]
                .into_iter()
                .chain(known),
        )
    };
    let mut lines = table(&heads, shown.iter().map(cells));
    if shown.len() < run.rounds.len() {
        lines.extend([
            String::new(),
            format!("These are the last {}.", plural(shown.len(), "round")),
        ]);
    }
    lines
}

fn findings(diagnosis: &Diagnosis) -> Vec<String> {
    let found = diagnosis.findings.iter().map(|own| {
        let (evidence, advice) = (escaped(&own.evidence), escaped(&own.advice));
        format!(
            "**{}** ({}, {}): {evidence}\n  - {advice}",
            own.id,
            own.severity(),
            rounds(&own.rounds)
        )
    });
    let mut lines = bullets(found, MOST_GAPS);
    if lines.is_empty() {
        lines.push("The doctor found nothing.".to_owned());
    }
    if !diagnosis.unknown.is_empty() {
        let ids = Vec::from_iter(diagnosis.unknown.iter().map(|(id, _)| *id)).join(", ");
        lines.extend([
            String::new(),
            format!("The run does not say enough to look for: {ids}."),
        ]);
    }
    lines
}

/// Since the round before.
fn changes(run: &Run, round: &Round) -> Vec<String> {
    let Some(before) = run.round_before(round).filter(|_| round.is_finished) else {
        return Vec::new();
    };
    let diff = Diff::between(Side { run, round: before }, Side { run, round });
    let parts = diff
        .parts
        .iter()
        .map(|own| (&own.name, rounded(own.change(), 2)));
    let parts = parts
        .filter(|(_, change)| *change != 0.0)
        .map(|(name, change)| format!("{name} {change:+}"));
    let settings = diff.settings.iter().map(|own| {
        format!(
            "{} = {}",
            own.key(),
            own.to.as_ref().map_or("none".to_owned(), preview)
        )
    });
    let docs = [
        (diff.docs.added.len(), "added"),
        (diff.docs.removed.len(), "removed"),
    ];
    let docs = docs
        .into_iter()
        .filter(|(count, _)| *count > 0 && !run.lacks(FieldRole::Docs));
    let sections = diff
        .sections
        .iter()
        .filter(|own| own.change != SectionChange::Unchanged);
    let sections = sections.map(|own| {
        format!("{} {}", own.title, own.change.name())
            .trim_start()
            .to_owned()
    });
    let lists: [(&str, Vec<String>); 7] = [
        ("Points", parts.collect()),
        ("Settings", settings.collect()),
        (
            run.labels.queries,
            diff.queries
                .added
                .iter()
                .map(|own| format!("“{own}”"))
                .collect(),
        ),
        (
            run.labels.docs,
            docs.map(|(count, how)| format!("{count} {how}")).collect(),
        ),
        (run.labels.report, sections.collect()),
        (
            "Gaps closed",
            round
                .closed_gaps(before)
                .iter()
                .map(ToString::to_string)
                .collect(),
        ),
        (
            "Gaps opened",
            diff.gaps.added.iter().map(ToString::to_string).collect(),
        ),
    ];
    let lists = lists.into_iter().filter(|(_, all)| !all.is_empty());
    let lines = lists.map(|(name, all)| {
        format!(
            "  - {name}: {}",
            first(all.iter().map(|own| quote(own)), MOST_LISTED).join("; ")
        )
    });
    let head = format!(
        "- **Round {}**: {} → {}",
        round.number,
        score(run, before),
        score(run, round)
    );
    [head].into_iter().chain(lines).collect()
}

/// Those that were never closed.
fn gaps(diagnosis: &Diagnosis) -> Vec<String> {
    let open = diagnosis
        .ledger
        .iter()
        .filter(|own| own.verdict != Some(crate::doctor::ledger::Verdict::Closed));
    let lines = open.map(|own| {
        format!(
            "{} ({}). **{}**: {}",
            quote(
                &own.sightings
                    .last()
                    .map_or(own.gap(), |seen| &seen.gap)
                    .to_string()
            ),
            rounds(&own.rounds()),
            own.verdict_name(),
            quote(own.reason())
        )
    });
    bullets(lines, MOST_GAPS)
}

fn table(heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let line = |cells: Vec<String>| {
        format!(
            "| {} |",
            Vec::from_iter(cells.iter().map(|own| quote(own))).join(" | ")
        )
    };
    let head = heads.iter().map(ToString::to_string).collect();
    [head, vec!["---".to_owned(); heads.len()]]
        .into_iter()
        .chain(rows)
        .map(line)
        .collect()
}

fn bullets(all: impl Iterator<Item = String>, most: usize) -> Vec<String> {
    first(all, most)
        .iter()
        .map(|own| format!("- {own}"))
        .collect()
}

fn first(mut all: impl Iterator<Item = String>, most: usize) -> Vec<String> {
    let mut shown = Vec::from_iter(all.by_ref().take(most));
    shown.extend(
        Some(all.count())
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more")),
    );
    shown
}

fn quote(text: &str) -> String {
    escaped(&truncate(&one_line(text), QUOTED_CELLS))
}

/// A model's text must not become a link, a mention, a heading, a tag or a table cell of the
/// ticket.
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
        for (text, safe) in [
            ("# Ask @ann of #12", r"\# Ask `@ann` of `#12`"),
            (
                "1. See https://a.example/x_y",
                r"1\. See `https://a.example/x_y`",
            ),
            (
                "-16.3 < 85, max_rounds, act#3, a@b",
                "-16.3 < 85, max_rounds, act#3, a@b",
            ),
        ] {
            assert_eq!(escaped(text), safe);
        }
    }
}
