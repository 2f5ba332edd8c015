//! What comes of a tuning, in words and bars. The `tune` command prints the same.

use crate::compare::Tuning;
use crate::compare::calibration::{Agreement, label_for};
use crate::compare::what_if::{Ending, SweepPoint, Totals, WhatIf};
use crate::run::{Evaluation, Run, Scale};
use crate::store::notes::Notes;
use crate::text::format::{cost, plural, rounded, rounds};
use crate::text::{pad, pad_left, tail, width};
use crate::trial::{Rejudged, as_code};
use crate::tui::screens::gain;
use crate::tui::theme::Role;
use crate::tui::widgets::{Piece, Sheet, bar, piece};

/// The cells from which a sweep has room to count the accepted runs.
const WITH_ACCEPTED: usize = 115;

fn line(sheet: &mut Sheet, label: &str, text: impl Into<Vec<Piece>>) {
    sheet.wrapped([piece(Role::Muted, pad(label, 8))], text);
}

/// The first of `runs` is the one whose judge and code are spoken of.
pub fn fill(sheet: &mut Sheet, runs: &[Run], all: &[WhatIf], tuning: &Tuning, notes: &Notes) {
    let Some(first) = runs.first() else { return };
    match all {
        [only] => one(sheet, first, only),
        _ => several(sheet, runs, all),
    }
    judge(sheet, first, &all[0], notes);
    for (nth, code) in as_code(tuning, first)
        .into_iter()
        .enumerate()
        .filter(|_| !first.provenance.is_built_in())
    {
        line(
            sheet,
            if nth == 0 { "paste" } else { "" },
            [piece(Role::Code, code)],
        );
    }
    let mut caveats: indexmap::IndexMap<&str, usize> = Default::default();
    for caveat in all.iter().flat_map(|own| &own.caveats) {
        *caveats.entry(caveat).or_default() += 1;
    }
    for (caveat, runs) in caveats {
        match runs == all.len() {
            true => sheet.paragraph(Role::Muted, caveat),
            false => sheet.paragraph(
                Role::Muted,
                format!("For {}: {caveat}", plural(runs, "run")),
            ),
        }
    }
}

fn ending(what_if: &WhatIf) -> Piece {
    let verdict = if what_if.is_accepted {
        "accepted"
    } else {
        "not accepted"
    };
    match (what_if.ending, what_if.stop_round) {
        (Ending::Undecided, _) => piece(Role::Warn, "undecided"),
        (Ending::Budget, None) => piece(Role::Warn, "suspended in its first round (budget)"),
        (Ending::Budget, Some(round)) => piece(
            Role::Warn,
            format!("suspended after round {round} (budget)"),
        ),
        (own, round) => piece(
            if what_if.is_accepted {
                Role::Good
            } else {
                Role::Bad
            },
            format!(
                "after round {}, {verdict} ({})",
                round.unwrap_or_default(),
                own.name()
            ),
        ),
    }
}

fn one(sheet: &mut Sheet, run: &Run, what_if: &WhatIf) {
    let label = |score: Option<f64>| score.map_or("-".to_owned(), |score| run.scale().label(score));
    line(
        sheet,
        "scores",
        [piece(
            Role::Text,
            Vec::from_iter(what_if.scores.iter().map(|(_, score)| label(*score))).join("  "),
        )],
    );
    line(sheet, "stops", [ending(what_if)]);
    if let Some(best) = what_if.best_round {
        let was = run
            .best_round
            .filter(|own| *own != best)
            .map_or(String::new(), |own| format!("  was round {own}"));
        line(
            sheet,
            "report",
            [
                piece(
                    Role::Text,
                    format!("round {best}, at {}", label(what_if.best_score())),
                ),
                piece(Role::Warn, was),
            ],
        );
    }
    let saved = match (what_if.tokens_saved, run.usage()) {
        (Some(saved), Some(all)) => format!(
            "{} of {} tokens{}",
            saved.label(),
            all.label(),
            saved
                .cost
                .map_or(String::new(), |own| format!(", {}", cost(own)))
        ),
        _ if what_if.ending == Ending::Undecided => return,
        _ => format!(
            "{}; cannot tell how many tokens",
            plural(
                what_if
                    .scores
                    .iter()
                    .filter(|(number, _)| Some(*number) > what_if.stop_round)
                    .count(),
                "round"
            )
        ),
    };
    line(sheet, "saves", [piece(Role::Text, saved)]);
}

fn several(sheet: &mut Sheet, runs: &[Run], all: &[WhatIf]) {
    let totals = Totals::of(runs, all);
    line(
        sheet,
        "runs",
        [piece(
            Role::Text,
            format!(
                "{} accepted and {} undecided, of {}",
                totals.accepted, totals.undecided, totals.runs
            ),
        )],
    );
    line(
        sheet,
        "saves",
        [piece(
            Role::Text,
            totals.tokens_saved.map_or("cannot tell".to_owned(), |own| {
                format!("{} tokens", own.label())
            }),
        )],
    );
    if all.iter().any(|own| own.policy != all[0].policy) {
        line(
            sheet,
            "policy",
            [piece(Role::Muted, "each run's own, unless changed")],
        );
    }
    let widest = runs.iter().map(|run| width(&run.name)).max().unwrap_or(0);
    let cells = widest.min(sheet.width / 2);
    for (run, own) in runs.iter().zip(all) {
        let best = own
            .best_score()
            .map_or("-".to_owned(), |score| run.scale().label(score));
        let left = [
            // Names that begin with a date differ at their end.
            piece(Role::Muted, pad(tail(&run.name, cells), cells)),
            piece(Role::Text, pad_left(&best, 6) + "  "),
            ending(own),
        ];
        sheet.line(left, []);
    }
}

pub fn judge(sheet: &mut Sheet, run: &Run, what_if: &WhatIf, notes: &Notes) {
    let scale = run.scale();
    if let Some((noise, (low, high))) = notes
        .noise_of(&run.id)
        .and_then(|own| Some((own, own.range()?)))
    {
        let covered = noise.covers(&what_if.scores);
        let within = if covered.is_empty() {
            "every change is larger".to_owned()
        } else {
            format!("the change is within that (≈) in {}", rounds(&covered))
        };
        let text = format!(
            "round {} scored {} to {} in {}; {within}",
            noise.round,
            scale.label(low),
            scale.label(high),
            plural(noise.scores.len(), "try")
        );
        line(sheet, "noise", [piece(Role::Text, text)]);
    }
    let threshold = what_if.policy.threshold;
    let agreement = label_for(run)
        .and_then(|own| Agreement::of(&notes.labels, &own.rubric, threshold, scale.most() / 100.0));
    if let Some(Agreement {
        labels,
        bias,
        agreed,
        best_threshold: (best, matches),
    }) = agreement
    {
        let bias = format!(
            "the judge's bias is {:+}, on {}",
            rounded(bias, scale.places()),
            plural(labels, "label")
        );
        let rest = format!(
            ". You agree on pass or fail in {agreed} of {labels}, and would in {matches} at a \
             threshold of {}",
            scale.label(best)
        );
        line(
            sheet,
            "checks",
            [
                piece(Role::Text, bias),
                piece(Role::Text, if threshold.is_finite() { &rest } else { "" }),
            ],
        );
    }
}

/// Old scores beside new.
pub fn rejudged(sheet: &mut Sheet, run: &Run, done: &Rejudged) {
    let scale = run.scale();
    let new_scale = if done.is_comparable {
        scale
    } else {
        Scale::default()
    };
    let label = |scale: Scale, own: &Evaluation| {
        own.score()
            .map_or("not judged".to_owned(), |score| scale.label(score))
    };
    line(
        sheet,
        "judge",
        [
            piece(Role::Heading, &done.judge),
            piece(Role::Muted, format!(", {} tokens", done.usage.label())),
        ],
    );
    for samples in done.rows.chunk_by(|a, b| a.0 == b.0) {
        let (round, old, new) = &samples[0];
        let before = |name: &str| {
            old.dimensions
                .iter()
                .find(|own| own.name == name)
                .map_or("·".to_owned(), |own| scale.label(own.score))
        };
        let parts = new.dimensions.iter().filter(|_| !done.is_noise).map(|own| {
            format!(
                "  {} {}→{}",
                own.name,
                before(&own.name),
                new_scale.label(own.score)
            )
        });
        let scores =
            Vec::from_iter(samples.iter().map(|(.., new)| label(new_scale, new))).join(", ");
        let is_a_change = done.is_comparable && !done.is_noise;
        let change = gain(scale, new.score().filter(|_| is_a_change), old.score());
        let why = piece(Role::Bad, new.not_judged.as_deref().unwrap_or_default());
        line(
            sheet,
            &format!("round {round}"),
            [
                piece(Role::Text, format!("{} → {scores} ", label(scale, old))),
                change,
                why,
                piece(Role::Muted, parts.collect::<String>()),
            ],
        );
    }
    line(
        sheet,
        "fork",
        [piece(Role::Muted, done.fork.to_string_lossy())],
    );
    sheet.blank();
}

/// A row for each stretch of values that come to the same. `current` is marked.
pub fn sweep(
    sheet: &mut Sheet,
    name: &str,
    scale: Scale,
    points: &[SweepPoint],
    current: Option<f64>,
) {
    let cost = |totals: &Totals| {
        totals
            .tokens
            .map_or(totals.rounds as f64, |usage| usage.tokens() as f64)
    };
    let dearest = points
        .iter()
        .map(|point| cost(&point.totals))
        .fold(1.0, f64::max);
    let (first, cells) = (
        name.len().max(9) + 4,
        (sheet.width.min(100).saturating_sub(name.len().max(9) + 22) / 2).max(1),
    );
    let unit = if points.iter().any(|point| point.totals.tokens.is_some()) {
        "tokens"
    } else {
        "rounds"
    };
    sheet.line(
        [piece(
            Role::Muted,
            format!(
                "  {}{}{unit}",
                pad(name, first - 2),
                pad("score", cells + 7)
            ),
        )],
        [],
    );
    let counts_accepted = sheet.width >= WITH_ACCEPTED;
    let shown = |SweepPoint { totals, .. }: &SweepPoint| {
        let accepted = counts_accepted.then_some(totals.accepted);
        (
            totals.mean_score,
            cost(totals),
            totals.undecided > 0,
            accepted,
        )
    };
    let stretches = Vec::from_iter(points.chunk_by(|a, b| shown(a) == shown(b)));
    for (nth, stretch) in stretches.iter().enumerate() {
        let (
            from,
            SweepPoint {
                value: to, totals, ..
            },
        ) = (stretch[0].value, &stretch[stretch.len() - 1]);
        let next = stretches.get(nth + 1).map_or(f64::MAX, |own| own[0].value);
        let is_current = current.is_some_and(|own| (from..next).contains(&own));
        if is_current {
            sheet.anchor = Some(sheet.rows.len());
        }
        let values = if from == *to {
            from.to_string()
        } else {
            format!("{from}–{to}")
        };
        let spent = totals
            .tokens
            .map_or(totals.rounds.to_string(), |usage| usage.label());
        let score = totals
            .mean_score
            .map_or("-".to_owned(), |own| scale.label(own));
        let row = [
            &[piece(
                if is_current { Role::Accent } else { Role::Text },
                pad(
                    &format!("{} {values}", if is_current { "▶" } else { " " }),
                    first,
                ),
            )][..],
            &bar(
                Role::Good,
                totals.mean_score.unwrap_or(0.0) / scale.most(),
                cells,
            ),
            &[piece(Role::Text, pad(&format!(" {score}"), 7))],
            &bar(Role::Warn, cost(totals) / dearest, cells),
            &[piece(
                Role::Text,
                format!(" {spent}{}", if totals.undecided > 0 { "+?" } else { "" }),
            )],
        ];
        let mut row = row.concat();
        if counts_accepted {
            row.push(piece(
                Role::Muted,
                format!("  {} accepted", totals.accepted),
            ));
        }
        sheet.line(row, []);
    }
    if points.iter().any(|point| point.totals.undecided > 0) {
        sheet.paragraph(Role::Muted, "+? would run past the recording");
    }
}
