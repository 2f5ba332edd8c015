//! The loop goes back and forth: in its text, its score, its dimensions or its gaps.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Exhibit, Finding, LintContext, LintResult, Spot, quote};
use crate::doctor::context::Draft;
use crate::doctor::ledger::{Entry, assessed};
use crate::run::{FieldRole, Round};
use crate::text::lexicon::Stance;
use crate::text::markdown::by_heading;
use crate::text::{Vocabulary, sentences};

/// Least move, as a share of the scale, that is a swing.
const SWING: f64 = 0.05;
/// Least move at which a single dip counts.
const WIDE_SWING: f64 = 0.1;
/// Largest move at which the total stays where it is.
const FLAT: f64 = 0.03;
/// Most sentences in a conclusion. In more, hopeful and wary words are about many things.
const CONCLUSION_SENTENCES: usize = 4;
const CONCLUSION_BYTES: usize = 2000;
/// Most gaps of a round in which one that comes and goes is more than the judge's whim.
const FEW_GAPS: usize = 3;
/// Most rounds of a run in which one wide swing is a pattern.
const FEW_ROUNDS: usize = 12;

pub fn lint(cx: &LintContext) -> LintResult {
    let roles = [FieldRole::Report, FieldRole::Score, FieldRole::Gaps];
    if roles.iter().all(|role| cx.run.lacks(*role)) {
        return Err("report, score or gaps");
    }
    // The first of each kind is enough: the later ones have the same cause.
    let (reports, scored, assessed) = (&cx.drafts, cx.kept(), assessed(cx.run));
    let in_text = reports.array_windows().find_map(|three| text(cx, three));
    let in_dimensions = (scored.array_windows()).find_map(|three| dimensions(cx, three));
    let in_gaps = assessed.array_windows().find_map(|three| gaps(cx, three));
    let kinds = [
        ("text", in_text),
        ("score", score(cx, &scored)),
        ("dimensions", in_dimensions),
        ("gaps", in_gaps),
    ];
    let named = |(kind, found): (&str, Option<Finding>)| {
        Some(
            found?
                .about(kind.to_owned())
                .note_if(cx.is_accepted || cx.is_climbing() && kind != "score" || cx.reverts()),
        )
    };
    Ok(kinds.into_iter().filter_map(named).collect())
}

fn text(cx: &LintContext, three: &[Draft; 3]) -> Option<Finding> {
    let rounds = three.each_ref().map(|draft| draft.round);
    let reports = three.each_ref().map(|draft| by_heading(&draft.body));
    let (title, how, versions) = reports[0].keys().find_map(|title| {
        let sections = reports.each_ref().map(|report| report.get(title));
        let versions = changed_sentences(sections.map(|text| text.map_or("", String::as_str)));
        Some((*title, how_it_returns(&versions)?, versions))
    })?;
    let place = match title {
        "" => "The report".to_owned(),
        _ => format!("§ {title}"),
    };
    let numbers @ [first, _, last] = rounds.map(|round| round.number);
    let evidence = format!(
        "{place} returns in round {last} to what it said in round {first}{how}: {}",
        quote(&versions[2])
    );
    let advice = cx.report_advice(
        "The feedback pulls two ways. Settle the point in rubric.NAME.anchors, and keep \
         report.incremental on so that only the gaps are rewritten.",
        "The feedback pulls two ways. Settle the point in the judge's prompt, show the judge its \
         earlier feedback, and have the writer edit the draft rather than start again.",
    );
    let mut finding = Finding::warning(numbers, evidence, advice).at(Spot::Diff);
    for (round, text) in rounds.into_iter().zip(versions) {
        let before = cx.run.round_before(round);
        let feedback = (before.iter().flat_map(|before| &before.gaps).flatten())
            .filter(|gap| gap.section.as_ref().is_none_or(|section| section == title));
        finding.exhibits.push(Exhibit {
            title: format!("Round {}", round.number),
            text,
            feedback: feedback.map(|gap| gap.problem.clone()).collect(),
        });
    }
    Some(finding)
}

/// Each version without the sentences that all share, so that one can flip in a long section.
fn changed_sentences(versions: [&str; 3]) -> [String; 3] {
    let versions = versions.map(sentences);
    let sets = versions.each_ref().map(HashSet::<_>::from_iter);
    let has_changed = |sentence: &&&str| !sets.iter().all(|set| set.contains(sentence));
    (versions.each_ref()).map(|version| version.iter().filter(has_changed).join(" "))
}

/// A remark on how the third version goes back to the first, if it does.
fn how_it_returns(versions: &[String; 3]) -> Option<String> {
    let texts = versions.each_ref();
    let stance = |text: &String| {
        (text.len() <= CONCLUSION_BYTES && sentences(text).len() <= CONCLUSION_SENTENCES)
            .then(|| Stance::of(text))?
    };
    if let [Some(first), Some(second), Some(third)] = texts.map(stance)
        && first == third
        && first != second
    {
        let stances = [first, second, third].map(|stance| stance.name());
        return Some(format!(" ({})", stances.join(", ")));
    }
    let [first, second, third] = texts.map(|text| Vocabulary::of(text));
    let (lost, regained) = (first.without(&second), third.without(&second));
    let is_undone = second.without(&first).share_in(&third) < 0.4;
    let is_exact = texts[0] == texts[2] && texts[0] != texts[1] && lost.size() > 0;
    let is_close = lost.shared(&regained) >= 3 && lost.similarity(&regained) >= 0.4 && is_undone;
    (is_exact || is_close).then(String::new)
}

fn score(cx: &LintContext, scored: &[(&Round, f64)]) -> Option<Finding> {
    let moves = Vec::from_iter(scored.array_windows().map(|[(_, old), (_, new)]| new - old));
    let smaller = |a: &f64, b: &f64| a.abs().min(b.abs());
    let reverses = |a: &f64, b: &f64| a * b < 0.0 && smaller(a, b) >= cx.margin(SWING);
    let mut start = 0;
    let swinging = moves.chunk_by(reverses).find_map(|swings| {
        let rounds = &scored[start..=start + swings.len()];
        start += swings.len();
        let counts = match swings {
            // One dip is ordinary, unless it is wide, ends about where it began, and is a large
            // part of the run.
            [_, _] if scored.len() > FEW_ROUNDS => false,
            [a, b] => {
                smaller(a, b) >= cx.margin(WIDE_SWING) && (a + b).abs() <= smaller(a, b) / 2.0
            }
            _ => swings.len() > 2,
        };
        counts.then(|| rounds.iter().map(|(round, _)| *round).collect_vec())
    })?;
    let mut scores = swinging.iter().map(|round| cx.score_label(round));
    let evidence = format!("The score swings: {}", scores.join(" → "));
    let advice = cx.report_advice(
        "Measure the judge's noise in Tune. If it is as wide as the swing, set \
         models.judge.temperature to 0 and add rubric.NAME.anchors; if not, read the diffs.",
        "Measure the judge's noise in Tune. If it is as wide as the swing, set its temperature to \
         0 and anchor its prompt with examples; if not, revise from the best draft, not the last.",
    );
    let rounds = swinging.iter().map(|round| round.number);
    Some(Finding::warning(rounds, evidence, advice).at(Spot::Score))
}

fn dimensions(cx: &LintContext, three: &[(&Round, f64); 3]) -> Option<Finding> {
    let (rounds, scale) = (three.map(|(round, _)| round), cx.run.scale());
    let mut moves = three.array_windows().map(|[(_, old), (_, new)]| new - old);
    if moves.any(|change| change.abs() > FLAT + 1e-9) {
        return None;
    }
    let score_of = |round: &Round, name: &str| {
        let mut dimensions = round.evaluation.as_ref()?.dimensions.iter();
        Some(dimensions.find(|dimension| dimension.name == name)?.score)
    };
    // Finds a dimension that peaks in the middle round, or with a `sign` of -1 one that dips.
    let turning = |sign: f64| {
        let dimensions = &rounds[0].evaluation.as_ref()?.dimensions;
        dimensions.iter().find_map(|dimension| {
            let [a, b, c] = rounds.map(|round| score_of(round, &dimension.name));
            let scores @ [a, b, c] = [a?, b?, c?];
            let turns = (sign * (b - a)).min(sign * (b - c)) >= SWING * scale.most();
            let shown = scores.map(|score| scale.label(score)).join(" → ");
            turns.then(|| format!("{} {shown}", dimension.name))
        })
    };
    let (total, peak, dip) = (cx.score_label(rounds[2]), turning(1.0)?, turning(-1.0)?);
    let evidence = format!("The total stays near {total} while {peak} and {dip} trade places");
    let advice = cx.report_advice(
        "Each fix undoes another. Say in the two rubric.NAME.criterion which comes first, or \
         change their weights.",
        "Each fix undoes another. Tell the writer what to keep as well as what to change, and say \
         in the judge's prompt which comes first.",
    );
    Some(Finding::warning(rounds.map(|round| round.number), evidence, advice).at(Spot::Score))
}

fn gaps(cx: &LintContext, three: &[&Round; 3]) -> Option<Finding> {
    if three
        .iter()
        .any(|round| round.gaps.iter().flatten().count() > FEW_GAPS)
    {
        return None;
    }
    let numbers = three.map(|round| round.number);
    let presence = |entry: &Entry| numbers.map(|number| entry.sighting(number).is_some());
    let find = |pattern| cx.ledger.iter().find(|entry| presence(entry) == pattern);
    let (back, between) = (find([true, false, true])?, find([false, true, false])?);
    let evidence = format!(
        "Closing {} opens {}, and closing that opens the first again",
        quote(&back.gap().problem),
        quote(&between.gap().problem)
    );
    let advice = cx.report_advice(
        "The two pull against each other. Settle which comes first in rubric.NAME.criterion, or \
         make room with models.worker.max_output_tokens.",
        "The two pull against each other. Give the writer the closed gaps as well as the open \
         ones, or settle which comes first in the judge's prompt.",
    );
    let spot = Spot::Gap(back.sighting(numbers[2])?.index);
    Some(Finding::warning(numbers, evidence, advice).at(spot))
}
