//! A text file or two for each round: a draft, a review, or both.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::{Itertools, chain};
use serde_json::{Map, Value};

use super::{Candidate, Document, Input, Standard};
use crate::infer::fields::vocabulary::has_word;
use crate::infer::names::Part;
use crate::infer::prose;
use crate::infer::trace::{Frame, Trace};
use crate::infer::values::RawScore;
use crate::text::format::rounded;

/// Words in the name of a draft that was written in answer to the review of the same number.
const ANSWERS: &str = "refinement refined revised rewrite improved 修订 修改稿";

pub fn propose(input: Input) -> Vec<Candidate> {
    if let Some((document, text)) = input.log() {
        let frames = vec![document.frame(Value::from_iter([("report", text)]))];
        let report = Candidate::new(
            "file",
            "one report",
            vec![Trace::new("", frames)],
            Standard::Declared,
        );
        return Vec::from_iter(document.name.is_markdown.then(|| report.weighing(-1.5)));
    } else if input.documents.iter().all(|it| it.text().is_none()) {
        return Vec::new();
    }
    let frames = frames(chain(input.documents, input.companions));
    let is_named = input
        .documents
        .iter()
        .any(|it| it.name.round.is_some() || it.name.is_in_numbered_folder());
    let standard = if is_named || frames.len() == 1 {
        Standard::Declared
    } else {
        Standard::Verdicts
    };
    let candidate = |frames| {
        Candidate::new(
            "files",
            "a round for each numbered file",
            vec![Trace::new("", frames)],
            standard,
        )
    };
    Vec::from_iter((!frames.is_empty()).then(|| candidate(frames)))
}

/// A frame for each round of the numbered texts among `documents`.
pub fn frames<'a>(documents: impl Iterator<Item = &'a Document>) -> Vec<Frame> {
    let numbered = documents.filter(|it| it.text().is_some() && it.file.round.is_some());
    let all = numbered.collect_vec();
    let named = |part| {
        all.iter()
            .copied()
            .filter(|it| it.name.part == part)
            .collect_vec()
    };
    let (mut drafts, mut reviews) = (named(Part::Draft), named(Part::Review));
    // A name that says nothing leaves it to the contents.
    let unnamed = named(Part::Unknown)
        .into_iter()
        .into_group_map_by(|it| &it.name.pattern);
    let likeliest = unnamed.into_iter().sorted_by_key(|(pattern, series)| {
        (
            series[0].name.round.is_none(),
            Reverse(series.len()),
            *pattern,
        )
    });
    for (_, series) in likeliest {
        let scored = series
            .iter()
            .filter(|it| it.text().is_some_and(prose::states_total));
        match scored.count() * 2 > series.len() {
            true if named(Part::Review).is_empty() => reviews.extend(series),
            false if drafts.is_empty() && !series[0].name.is_log => drafts = series,
            _ => {}
        }
    }
    if drafts.is_empty() && reviews.is_empty() {
        drafts = all;
    }

    let lead = u32::from(drafts_lead(&drafts, &reviews));
    let mut rounds: BTreeMap<u32, (Option<&Document>, Vec<&Document>)> = BTreeMap::new();
    for draft in drafts {
        rounds.entry(number(draft) + lead).or_default().0 = Some(draft);
    }
    for review in reviews {
        rounds.entry(number(review)).or_default().1.push(review);
    }
    let mut last_score = Value::Null;
    let frame = |(number, (draft, reviews)): (u32, (Option<&Document>, Vec<&Document>))| {
        let mut state = Map::from_iter([("round".to_owned(), number.into())]);
        state.extend(
            draft
                .and_then(Document::text)
                .map(|text| ("report".to_owned(), text.into())),
        );
        state.extend(verdict(&reviews, &last_score));
        last_score = state.get("score").cloned().unwrap_or(last_score.take());
        Some(
            reviews
                .first()
                .or(draft.as_ref())?
                .frame(Value::from(state)),
        )
    };
    rounds.into_iter().filter_map(frame).collect()
}

fn number(document: &Document) -> u32 {
    document.file.round.unwrap_or_default()
}

/// Whether each review judges the draft with the number before its own.
fn drafts_lead(drafts: &[&Document], reviews: &[&Document]) -> bool {
    let span =
        |documents: &[&Document]| documents.iter().map(|it| number(it)).minmax().into_option();
    let Some(((first, last), (first_review, last_review))) = span(drafts).zip(span(reviews)) else {
        return false;
    };
    let answers = |draft: &&Document| has_word(&draft.name.pattern.to_string_lossy(), ANSWERS);
    (first + 1 == first_review && last < last_review)
        || (first <= first_review && drafts.iter().any(answers))
}

/// What the reviews of one round say together.
fn verdict(reviews: &[&Document], last_score: &Value) -> Map<String, Value> {
    let read = |text: &str| {
        let mut fields = prose::review(text);
        // A transcript that has the judge's prompt has the last review in it, as a quotation.
        if prose::has_blank_for_score(text) && fields.get("score") == Some(last_score) {
            fields.retain(|name, _| name == prose::PASSAGE);
        }
        fields
    };
    // Where a review was saved both with the judge's prompt and without, the latter is enough.
    let texts = reviews.iter().filter_map(|it| it.text());
    let texts = texts.min_set_by_key(|text| prose::has_blank_for_score(text));
    let all = texts.into_iter().map(read).collect_vec();
    let mut fields = all.first().cloned().unwrap_or_default();
    if all.len() > 1 {
        let scores = all
            .iter()
            .filter_map(|it| RawScore::of(it.get("score")?))
            .collect_vec();
        let mean = rounded(
            scores.iter().map(|it| it.value()).sum::<f64>() / scores.len() as f64,
            4,
        );
        if let Ok(top) = scores.iter().map(|it| it.out_of()).all_equal_value() {
            fields.insert("score".to_owned(), RawScore::Number(mean, top).as_field());
        }
        let gaps = all
            .iter()
            .filter_map(|it| it.get("gaps")?.as_array())
            .flatten();
        fields.insert("gaps".to_owned(), gaps.cloned().collect());
        fields.shift_remove("dimensions");
    }
    fields
}
