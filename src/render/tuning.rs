//! What comes of a tuning, in words and bars.

use indexmap::IndexMap;
use itertools::Itertools;

use super::marks::bar;
use super::{Piece, Role, Sheet, Styled, piece};
use crate::compare::Tuning;
use crate::compare::calibration::{Agreement, label_for};
use crate::compare::what_if::{Ending, SweepPoint, Totals, WhatIf};
use crate::run::{Run, Scale};
use crate::store::notes::Notes;
use crate::text::format::{cost, plural, rounded, rounds};
use crate::text::{pad, pad_left, tail, width};
use crate::trial::as_code;

/// Least width at which a sweep has room to count the accepted runs.
const ACCEPTED_COUNT_CELLS: usize = 115;

pub(super) fn field(sheet: &mut Sheet, label: &str, text: impl Into<Vec<Piece>>) {
    sheet.hanging([pad(label, 8).muted()], text);
}

fn score_label(scale: Scale, score: Option<f64>) -> String {
    score.map_or("-".to_owned(), |score| scale.label(score))
}

/// Writes what `runs` would have come to. The judge and the code shown are the first run's.
pub fn what_if(sheet: &mut Sheet, runs: &[Run], all: &[WhatIf], tuning: &Tuning, notes: &Notes) {
    let Some(first) = runs.first() else { return };
    match all {
        [only] => one_run(sheet, first, only),
        _ => several_runs(sheet, runs, all),
    }
    fit(sheet, first, all);
    calibration(sheet, first, &all[0], notes);
    if !first.provenance.is_built_in() {
        for (nth, line) in as_code(tuning, first).into_iter().enumerate() {
            field(sheet, if nth == 0 { "paste" } else { "" }, [line.code()]);
        }
    }
    let mut caveats: IndexMap<&str, usize> = IndexMap::new();
    for caveat in all.iter().flat_map(|what_if| &what_if.caveats) {
        *caveats.entry(caveat).or_default() += 1;
    }
    for (caveat, runs) in caveats {
        let scope = format!("For {}: ", plural(runs, "run")).muted();
        sheet.wrapped([scope.only_if(runs != all.len()), caveat.muted()]);
    }
}

/// Says whether the policy that the user has given for their loop stops it where it did stop.
fn fit(sheet: &mut Sheet, first: &Run, all: &[WhatIf]) {
    let known = all
        .iter()
        .filter_map(|what_if| what_if.reproduces)
        .collect_vec();
    let whose = if first.policy.is_some() {
        "the declared policy"
    } else {
        "this policy"
    };
    let text = match (known.iter().filter(|it| **it).count(), known.len()) {
        (_, 0) => return,
        (1, 1) => format!("{whose} reproduces the recorded stop").good(),
        (_, 1) => format!("{whose} does not reproduce the recorded stop").warn(),
        (fitting, all) if fitting == all => {
            format!("{whose} reproduces all {all} recorded stops").good()
        }
        (fitting, all) => format!("{whose} reproduces {fitting} of {all} recorded stops").warn(),
    };
    field(sheet, "fit", [text]);
}

fn ending(what_if: &WhatIf) -> Piece {
    let (round, why) = (what_if.stop_round.unwrap_or(0), what_if.ending.name());
    match what_if.ending {
        Ending::Undecided => "undecided".warn(),
        Ending::Budget if what_if.stop_round.is_none() => {
            "suspended in its first round (budget)".warn()
        }
        Ending::Budget => format!("suspended after round {round} (budget)").warn(),
        _ if what_if.is_accepted => format!("after round {round}, accepted ({why})").good(),
        _ => format!("after round {round}, not accepted ({why})").bad(),
    }
}

/// Most cells for a run's scores, so that a long run leaves room for where it stops.
const SCORES_CELLS: usize = 64;

fn one_run(sheet: &mut Sheet, run: &Run, what_if: &WhatIf) {
    let label = |score| score_label(run.scale(), score);
    let mut scores = what_if.scores.iter().map(|(_, score)| label(*score));
    let scores = crate::text::truncate(&scores.join("  "), SCORES_CELLS).into_owned();
    field(sheet, "scores", [scores.plain()]);
    field(sheet, "stops", [ending(what_if)]);
    if let Some(best) = what_if.best_round {
        let mut report = vec![format!("round {best}, at {}", label(what_if.best_score())).plain()];
        let was = run.best_round.filter(|was| *was != best);
        report.extend(was.map(|was| format!("  was round {was}").warn()));
        field(sheet, "report", report);
    }
    let saved = match (what_if.tokens_saved, run.usage()) {
        (Some(saved), Some(all)) => {
            let tokens = format!("{} of {} tokens", saved.label(), all.label());
            [tokens].into_iter().chain(saved.cost.map(cost)).join(", ")
        }
        _ if what_if.ending == Ending::Undecided => return,
        _ => {
            let numbers = what_if.scores.iter().map(|(number, _)| Some(*number));
            let rounds = numbers
                .filter(|number| *number > what_if.stop_round)
                .count();
            format!("{}; cannot tell how many tokens", plural(rounds, "round"))
        }
    };
    field(sheet, "saves", [saved.plain()]);
}

fn several_runs(sheet: &mut Sheet, runs: &[Run], all: &[WhatIf]) {
    let totals = Totals::of(runs, all);
    let (accepted, undecided, count) = (totals.accepted, totals.undecided, totals.runs);
    let counts = format!("{accepted} accepted and {undecided} undecided, of {count}");
    field(sheet, "runs", [counts.plain()]);
    let saved = match totals.tokens_saved {
        Some(saved) => format!("{} tokens", saved.label()).plain(),
        None => "cannot tell".plain(),
    };
    field(sheet, "saves", [saved]);
    if all.iter().any(|what_if| what_if.policy != all[0].policy) {
        field(sheet, "policy", ["each run's own, unless changed".muted()]);
    }
    let widest = runs.iter().map(|run| width(&run.name)).max().unwrap_or(0);
    let cells = widest.min(sheet.width / 2);
    for (run, what_if) in runs.iter().zip(all) {
        // Names that begin with a date differ at their end.
        let name = pad(tail(&run.name, cells), cells);
        let best = pad_left(&score_label(run.scale(), what_if.best_score()), 6) + "  ";
        sheet.line([name.muted(), best.plain(), ending(what_if)]);
    }
}

/// Writes what is known of the judge: its noise, and how far it agrees with spot checks.
pub fn calibration(sheet: &mut Sheet, run: &Run, what_if: &WhatIf, notes: &Notes) {
    let scale = run.scale();
    if let Some(noise) = notes.noise_of(&run.id)
        && let Some((low, high)) = noise.range()
    {
        let within = match &noise.covers(&what_if.scores)[..] {
            [] => "every change is larger".to_owned(),
            covered => format!("the change is within that (≈) in {}", rounds(covered)),
        };
        let (round, low, high) = (noise.round, scale.label(low), scale.label(high));
        let tries = plural(noise.scores.len(), "try");
        let text = format!("round {round} scored {low} to {high} in {tries}; {within}");
        field(sheet, "noise", [text.plain()]);
    }
    let (threshold, unit) = (what_if.policy.threshold, scale.most() / 100.0);
    if let Some(label) = label_for(run)
        && let Some(agreement) =
            Agreement::of(&notes.labels, &label.rubric, threshold, unit, run.direction)
    {
        let Agreement { labels, agreed, .. } = agreement;
        let (best, matches) = agreement.best_threshold;
        let bias = rounded(agreement.bias, scale.places());
        let mut text = format!(
            "the judge's bias is {bias:+}, on {}",
            plural(labels, "label")
        );
        if threshold.is_finite() {
            text += &format!(
                ". You agree on pass or fail in {agreed} of {labels}, and would in {matches} at a \
                 threshold of {}",
                scale.label(best)
            );
        }
        field(sheet, "checks", [text.plain()]);
    }
}

/// Writes a row for each stretch of values that come to the same, and marks that of `current`.
pub fn sweep(
    sheet: &mut Sheet,
    name: &str,
    scale: Scale,
    points: &[SweepPoint],
    current: Option<f64>,
) {
    let cost = |totals: &Totals| match totals.tokens {
        Some(usage) => usage.tokens() as f64,
        None => totals.rounds as f64,
    };
    let all = || points.iter().map(|point| &point.totals);
    let dearest = all().map(cost).fold(1.0, f64::max);
    let value_cells = name.len().max(9) + 2;
    let bar_cells = (sheet.width.min(100).saturating_sub(value_cells + 20) / 2).max(1);
    let has_tokens = all().any(|totals| totals.tokens.is_some());
    let unit = if has_tokens { "tokens" } else { "rounds" };
    let heads = pad(name, value_cells) + &pad("score", bar_cells + 7);
    sheet.line([format!("  {heads}{unit}").muted()]);

    let counts_accepted = sheet.width >= ACCEPTED_COUNT_CELLS;
    let shown = |SweepPoint { totals, .. }: &SweepPoint| {
        let (is_open, accepted) = (totals.undecided > 0, totals.accepted);
        let accepted = counts_accepted.then_some(accepted);
        (totals.mean_score, cost(totals), is_open, accepted)
    };
    let mut stretches = points.chunk_by(|a, b| shown(a) == shown(b)).peekable();
    while let Some(stretch) = stretches.next() {
        let (from, last) = (stretch[0].value, &stretch[stretch.len() - 1]);
        let next = stretches.peek().map_or(f64::MAX, |next| next[0].value);
        let values = [from, last.value].iter().dedup().join("–");
        let mut row = if current.is_some_and(|current| (from..next).contains(&current)) {
            sheet.anchor = Some(sheet.rows.len());
            vec![pad(&format!("▶ {values}"), value_cells + 2).accent()]
        } else {
            vec![pad(&format!("  {values}"), value_cells + 2).plain()]
        };
        let (totals, score) = (&last.totals, last.totals.mean_score);
        let spent = totals.tokens.map(|usage| usage.label());
        row.extend(bar(
            Role::Good,
            score.unwrap_or(0.0) / scale.most(),
            bar_cells,
        ));
        row.push(pad(&format!(" {}", score_label(scale, score)), 7).plain());
        row.extend(bar(Role::Warn, cost(totals) / dearest, bar_cells));
        row.extend([
            format!(" {}", spent.unwrap_or(totals.rounds.to_string())).plain(),
            "+?".plain().only_if(totals.undecided > 0),
            piece(Role::Muted, format!("  {} accepted", totals.accepted)).only_if(counts_accepted),
        ]);
        sheet.line(row);
    }
    if all().any(|totals| totals.undecided > 0) {
        sheet.paragraph("+? would run past the recording".muted());
    }
}
