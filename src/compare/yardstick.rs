//! Whether the scores of different runs were measured in the same way.

use std::collections::BTreeSet;

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::run::{Run, Scale, Speaking};
use crate::text::format::{quote, some_of};

const PARTS: usize = 5;

/// All that is known of how a run was scored. What is not known is absent.
struct Yardstick {
    /// Each part under its name.
    parts: [(&'static str, Option<String>); PARTS],
    /// The sentences of an external judge's prompt.
    instructions: BTreeSet<String>,
}

impl Yardstick {
    fn of(run: &Run) -> Self {
        let settings = run
            .rounds
            .last()
            .map_or(&Value::Null, |round| &round.settings);
        let dimensions = run
            .dimensions()
            .into_iter()
            .sorted_by_key(|(name, _)| *name)
            .collect_vec();
        let scale = run
            .scale
            .filter(|_| !run.is_scale_guessed)
            .map(|scale| match scale {
                Scale::PassFail => "pass or fail".to_owned(),
                Scale::OutOf(most) => format!("out of {most}"),
                Scale::Open(_) => "no highest score".to_owned(),
            });
        let direction = run
            .scale
            .map(|_| format!("{} is better", run.direction.name()));
        let (model, rubric, prompt, instructions) = match run.provenance.is_built_in() {
            true => (
                Some(
                    built_in_judge(run, settings)
                        .unwrap_or("no model")
                        .to_owned(),
                ),
                Some(json!([settings["rubric"], settings["rules"]])),
                Some(settings["prompts"]["judge"].to_string()),
                Vec::new(),
            ),
            false => {
                let inherited = run.forked_from().map_or(0, |parent| parent.round - 1);
                let rubric = (!dimensions.is_empty()).then(|| json!(dimensions));
                let judge = run.calls().filter(|call| call.speaks_as(Speaking::Judge));
                (
                    judge.last().and_then(|call| call.exchange().model.clone()),
                    rubric,
                    None,
                    run.instructions(Speaking::Judge, inherited),
                )
            }
        };
        let names_goal =
            |sentence: &String| sentence.contains(run.goal.trim_end_matches(['.', '。']));
        Self {
            parts: [
                ("judge", model),
                ("scale", scale),
                ("direction", direction),
                ("rubric", rubric.map(|rubric| rubric.to_string())),
                ("judge's prompt", prompt),
            ],
            instructions: instructions
                .into_iter()
                .filter(|it| !names_goal(it))
                .collect(),
        }
    }
}

fn built_in_judge<'a>(run: &Run, settings: &'a Value) -> Option<&'a str> {
    let model = settings["models"]["judge"]["model"].as_str();
    model.filter(|model| run.has_judge() && !model.is_empty())
}

/// Why the scores of the two sides cannot be compared, in a sentence for each reason.
pub fn differences(sides: [&[&Run]; 2]) -> Vec<String> {
    /// Longest value that is worth showing.
    const SHOWN_BYTES: usize = 40;
    let [a, b] = sides.map(|runs| Vec::from_par_iter(runs.par_iter().copied().map(Yardstick::of)));
    let differing = |at: usize| {
        let parts = a.iter().chain(&b).map(|it| &it.parts[at]);
        let name = parts.clone().next()?.0;
        let values = parts
            .filter_map(|(_, value)| value.as_deref())
            .unique()
            .collect_vec();
        let is_shown = values
            .iter()
            .all(|it| it.len() <= SHOWN_BYTES && !it.starts_with('['));
        let shown = is_shown.then(|| format!(" ({})", some_of(values.iter())));
        (values.len() > 1).then(|| format!("the {name} differs{}", shown.unwrap_or_default()))
    };
    let reworded = only_in(&b, &a).or_else(|| only_in(&a, &b));
    let reworded =
        reworded.map(|sentence| format!("the judge's prompt differs ({})", quote(sentence)));
    let reasons = (0..PARTS).filter_map(differing).chain(reworded);
    reasons
        .map(|reason| format!("{reason}, so the scores are not comparable"))
        .collect()
}

/// Scores of 7 and of 54 may be on two scales, or one of them may have collapsed.
pub fn doubt_of_scale(sides: [&[&Run]; 2]) -> Option<String> {
    let tops = sides.map(|runs| {
        runs.iter()
            .filter_map(|run| run.scale?.limit())
            .reduce(f64::max)
    });
    let (a, b) = tops[0].zip(tops[1]).filter(|(a, b)| a != b)?;
    Some(format!(
        "the scale may differ, as the scores look to be out of {a} and of {b}; state it with --map score=FIELD/100"
    ))
}

/// A sentence that the judge was given in all of `these` runs, and in none of `those`.
fn only_in<'a>(these: &'a [Yardstick], those: &[Yardstick]) -> Option<&'a String> {
    let has = |it: &Yardstick, sentence| it.instructions.contains(sentence);
    let is_known = those.iter().any(|it| !it.instructions.is_empty());
    let mut sentences = these.first().filter(|_| is_known)?.instructions.iter();
    sentences.find(|sentence| {
        these.iter().all(|it| has(it, *sentence)) && !those.iter().any(|it| has(it, *sentence))
    })
}
