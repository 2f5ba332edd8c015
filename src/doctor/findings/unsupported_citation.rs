//! A citation leads to no doc, or to docs that do not hold the sentence's figures.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Finding, LintContext, LintResult, Spot, examples, quote};
use crate::doctor::context::Draft;
use crate::run::{FieldRole, Round};
use crate::text::figures::{self, Figures};
use crate::text::{citations, references, sentences};

/// The figures in each set of docs that has been cited, by their titles and texts.
type Held<'a> = HashMap<Vec<[&'a str; 2]>, Figures>;

pub fn lint(cx: &LintContext) -> LintResult {
    cx.needs(FieldRole::Report)?;
    cx.needs(FieldRole::Docs)?;
    let (reports, given) = (&cx.drafts, Figures::of(&cx.run.goal));
    let nowhere = match cx.run.has_field(FieldRole::Docs) {
        true => "no doc of the run",
        false => "not in the report's list of sources",
    };
    let latest = reports.last().map(|draft| draft.round.number);
    let (mut faults, mut is_serious) = (Vec::new(), false);
    let mut held = Held::new();
    for Draft { round, body, .. } in reports {
        let is_result = [cx.run.best_round, latest].contains(&Some(round.number));
        for sentence in sentences(body)
            .into_iter()
            .filter(|it| it.contains(['[', '【', '［', '〔']))
        {
            let (cited, dangling) = (citations::cited(sentence), dangling(round, sentence));
            for label in &dangling {
                is_serious |= is_result;
                faults.push((round.number, sentence, format!("[{label}] is {nowhere}")));
            }
            if !dangling.is_empty() {
                continue;
            }
            for figure in unsupported_figures(round, sentence, &given, &mut held) {
                // A share may have been worked out from the figures of two docs.
                is_serious |= is_result && !(figure.contains('%') && cited.len() > 1);
                let fault = format!("{figure} is not in [{}]", cited.iter().join("]["));
                faults.push((round.number, sentence, fault));
            }
        }
    }
    let Some(&(last, sentence, _)) = faults.last() else {
        return Ok(Vec::new());
    };
    let in_last = faults.iter().filter(|(round, ..)| *round == last);
    let in_last = examples(in_last.map(|(.., fault)| fault));
    let evidence = format!("In round {last}, {in_last}: {}", quote(sentence));
    let advice = cx.advice(
        "Keep rules.citations and rules.figures blocking, and have prompts.write use only the \
         notes that it is given.",
        "Check in code that each citation is a retrieved doc and holds its figures, and fail the \
         round whatever the judge says.",
    );
    let rounds = faults.iter().map(|(round, ..)| *round);
    let finding = Finding::warning(rounds, evidence, advice).note_if(!is_serious);
    Ok(vec![finding.at(Spot::Sentence(sentence.to_owned()))])
}

/// The numbers and labels that `sentence` cites, and no doc has.
fn dangling(round: &Round, sentence: &str) -> Vec<String> {
    let labels = Vec::from_iter(round.docs.iter().filter_map(|doc| doc.label.as_deref()));
    citations::cited(sentence)
        .into_iter()
        .filter(|id| round.doc(*id).is_none())
        .map(|id| id.to_string())
        .chain(references::labels_like(sentence, &labels))
        .collect()
}

/// The figures of `sentence` that are neither `given` nor in its docs, if all their text is known.
fn unsupported_figures<'a>(
    round: &'a Round,
    sentence: &str,
    given: &Figures,
    held: &mut Held<'a>,
) -> Vec<String> {
    let cited = citations::cited(sentence);
    let docs = cited.iter().filter_map(|id| round.doc(*id)).collect_vec();
    if docs.is_empty() || docs.iter().any(|doc| doc.text.is_empty()) {
        return Vec::new();
    }
    let claimed = figures::claimed(&citations::strip(sentence));
    if claimed.is_empty() {
        return Vec::new();
    }
    let texts = docs.iter().map(|doc| [&*doc.title, &*doc.text]).collect();
    let read = |texts: &Vec<[&str; 2]>| Figures::of(&(texts.concat().join("\n") + "\n"));
    let held = held.entry(texts).or_insert_with_key(read);
    claimed
        .into_iter()
        .filter(|figure| !held.support(figure) && !given.contain(figure))
        .map(|figure| figure.text.to_string())
        .collect()
}
