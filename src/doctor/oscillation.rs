//! A loop that goes back and forth: in its text, its score, its dimensions or its gaps.

use std::collections::HashSet;

use super::ledger::{Entry, assessed};
use super::{Case, Exhibit, Finding, Spot, quote};
use crate::compare::diff::by_heading;
use crate::run::{FieldRole, Round};
use crate::text::lexicon::Stance;
use crate::text::{Terms, citations, sentences};

/// Shares of the scale.
const SWING: f64 = 0.05;
const WIDE_SWING: f64 = 0.1;
const FLAT: f64 = 0.03;
/// In more sentences than this, hopeful and wary words are about many things.
const VERDICT_SENTENCES: usize = 4;

pub(super) fn oscillation(case: &Case) -> Result<Vec<Finding>, &'static str> {
    let roles = [FieldRole::Report, FieldRole::Score, FieldRole::Gaps];
    if roles.iter().all(|role| case.run.lacks(*role)) {
        return Err("report, score or gaps");
    }
    let kinds = [
        ("text", text(case)),
        ("score", score(case)),
        ("dimensions", dimensions(case)),
        ("gaps", gaps(case)),
    ];
    let named = |(about, found): (&str, Option<Finding>)| {
        Some(Finding {
            about: about.to_owned(),
            is_warning: !case.is_accepted(),
            ..found?
        })
    };
    Ok(kinds.into_iter().filter_map(named).collect())
}

/// The first return; the loop's later ones have the same cause.
fn text(case: &Case) -> Option<Finding> {
    case.reports()
        .array_windows()
        .find_map(|three: &[(&Round, String); 3]| {
            let sections = three.each_ref().map(|(_, body)| by_heading(body));
            sections[0].keys().find_map(|title| {
                let [a, b, c] = sections.each_ref().map(|own| {
                    own.get(title)
                        .map(|text| sentences(text))
                        .unwrap_or_default()
                });
                // Only what moved is compared, so that one sentence can flip in a long section.
                let sets = [&a, &b, &c].map(HashSet::<_>::from_iter);
                let has_moved = |sentence: &&str| !sets.iter().all(|all| all.contains(sentence));
                let moved =
                    |own: &[&str]| Vec::from_iter(own.iter().copied().filter(has_moved)).join(" ");
                let versions = [moved(&a), moved(&b), moved(&c)];
                let how = return_among(&versions)?;
                let place = if title.is_empty() {
                    "The report".to_owned()
                } else {
                    format!("§ {title}")
                };
                let [first, _, last] = three.each_ref().map(|(round, _)| round.number);
                let evidence = format!(
                    "{place} returns in round {last} to what it said in round {first}{how}: {}",
                    quote(&versions[2])
                );
                let advice = case.lever(
                    "The feedback pulls two ways. Settle the point in rubric.NAME.anchors, and \
                     keep report.incremental on so that only the gaps are rewritten.",
                    "The feedback pulls two ways. Settle the point in the judge's prompt, show \
                     the judge its earlier feedback, and have the writer edit the draft rather \
                     than start again.",
                );
                let exhibits = three
                    .iter()
                    .zip(versions)
                    .map(|((round, _), text)| exhibit(case, round, title, text))
                    .collect();
                Some(Finding {
                    exhibits,
                    ..Finding::new(
                        true,
                        three.iter().map(|(round, _)| round.number),
                        evidence,
                        advice,
                    )
                    .at(Spot::Diff)
                })
            })
        })
}

/// Whether the third version goes back to the first, and in what way.
fn return_among(versions: &[String; 3]) -> Option<String> {
    let [a, b, c] = versions
        .each_ref()
        .map(|text| Terms::of(&citations::strip(text)));
    let stance =
        |text: &String| Stance::of(text).filter(|_| sentences(text).len() <= VERDICT_SENTENCES);
    if let [Some(first), Some(second), Some(third)] = versions.each_ref().map(stance)
        && first == third
        && first != second
    {
        return Some(format!(
            " ({}, {}, {})",
            first.name(),
            second.name(),
            third.name()
        ));
    }
    // What the second version took out, against what the third put in.
    let (lost, regained) = (a.without(&b), c.without(&b));
    let is_undone = b.without(&a).share_in(&c) < 0.4;
    let is_exact = versions[0] == versions[2] && versions[0] != versions[1] && !lost.is_empty();
    let is_close = lost.shared(&regained) >= 3 && lost.similarity(&regained) >= 0.4 && is_undone;
    (is_exact || is_close).then(String::new)
}

fn exhibit(case: &Case, round: &Round, section: &str, text: String) -> Exhibit {
    let told = case
        .run
        .round_before(round)
        .into_iter()
        .flat_map(|before| before.gaps.iter().flatten());
    let about_it = told.filter(|gap| gap.section.as_ref().is_none_or(|own| own == section));
    Exhibit {
        title: format!("Round {}", round.number),
        text,
        feedback: about_it.map(|gap| gap.problem.clone()).collect(),
    }
}

fn score(case: &Case) -> Option<Finding> {
    let scored = case.scored();
    let moves = Vec::from_iter(scored.array_windows().map(|[a, b]| b.1 - a.1));
    let reverses = |a: &f64, b: &f64| a * b < 0.0 && a.abs().min(b.abs()) >= SWING - 1e-9;
    let mut start = 0;
    moves.chunk_by(reverses).find_map(|swings| {
        let rounds = &scored[start..=start + swings.len()];
        start += swings.len();
        // One dip is ordinary, unless it is wide and ends about where it began.
        let is_round_trip = |a: f64, b: f64| {
            a.abs().min(b.abs()) >= WIDE_SWING && (a + b).abs() <= a.abs().min(b.abs()) / 2.0
        };
        let counts = swings.len() > 2 || matches!(swings, [a, b] if is_round_trip(*a, *b));
        let path = Vec::from_iter(rounds.iter().map(|(round, _)| case.score(round))).join(" → ");
        let advice = case.lever(
            "Measure the judge's noise in Tune. If it is as wide as the swing, set \
             models.judge.temperature to 0 and add rubric.NAME.anchors; if not, read the diffs.",
            "Measure the judge's noise in Tune. If it is as wide as the swing, set its \
             temperature to 0 and anchor its prompt with examples; if not, revise from the best \
             draft, not the last.",
        );
        counts.then(|| {
            Finding::new(
                true,
                rounds.iter().map(|(round, _)| round.number),
                format!("The score swings: {path}"),
                advice,
            )
            .at(Spot::Score)
        })
    })
}

fn dimensions(case: &Case) -> Option<Finding> {
    case.scored()
        .array_windows()
        .find_map(|three: &[(&Round, f64); 3]| {
            three
                .array_windows()
                .all(|[a, b]| (a.1 - b.1).abs() <= FLAT + 1e-9)
                .then_some(())?;
            let course = |name: &str| {
                let [a, b, c] = three.map(|(round, _)| {
                    Some(
                        round
                            .evaluation
                            .as_ref()?
                            .dimensions
                            .iter()
                            .find(|own| own.name == name)?
                            .score,
                    )
                });
                Some([a?, b?, c?])
            };
            let least = SWING * case.run.scale().most();
            let turning = |sign: f64| {
                let mut names = three[0]
                    .0
                    .evaluation
                    .iter()
                    .flat_map(|own| &own.dimensions)
                    .map(|own| &own.name);
                names.find_map(|name| {
                    let [a, b, c] = course(name)?;
                    let shown = [a, b, c]
                        .map(|score| case.run.scale().label(score))
                        .join(" → ");
                    (sign * (b - a) >= least && sign * (b - c) >= least)
                        .then(|| format!("{name} {shown}"))
                })
            };
            let evidence = format!(
                "The total stays near {} while {} and {} trade places",
                case.score(three[2].0),
                turning(1.0)?,
                turning(-1.0)?
            );
            let advice = case.lever(
                "Each fix undoes another. Say in the two rubric.NAME.criterion which comes first, \
                 or change their weights.",
                "Each fix undoes another. Tell the writer what to keep as well as what to change, \
                 and say in the judge's prompt which comes first.",
            );
            Some(
                Finding::new(true, three.map(|(round, _)| round.number), evidence, advice)
                    .at(Spot::Score),
            )
        })
}

fn gaps(case: &Case) -> Option<Finding> {
    let rounds = assessed(case.run);
    rounds.array_windows().find_map(|three: &[&Round; 3]| {
        let numbers = three.map(|round| round.number);
        let presence = |entry: &&Entry| {
            numbers.map(|number| entry.sightings.iter().any(|own| own.round == number))
        };
        let back = case
            .ledger
            .iter()
            .find(|entry| presence(entry) == [true, false, true])?;
        let between = case
            .ledger
            .iter()
            .find(|entry| presence(entry) == [false, true, false])?;
        let evidence = format!(
            "Closing {} opens {}, and closing that opens the first again",
            quote(&back.gap().problem),
            quote(&between.gap().problem)
        );
        let advice = case.lever(
            "The two pull against each other. Settle which comes first in rubric.NAME.criterion, \
             or make room with models.worker.max_output_tokens.",
            "The two pull against each other. Give the writer the closed gaps as well as the open \
             ones, or settle which comes first in the judge's prompt.",
        );
        let at = back
            .sightings
            .iter()
            .find(|own| own.round == numbers[2])?
            .index;
        Some(Finding::new(true, numbers, evidence, advice).at(Spot::Gap(at)))
    })
}
