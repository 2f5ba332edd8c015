//! Where a sentence of the report came from: its round, and the doc, query and gap behind it.

use std::iter::successors;

use super::ledger::is_for;
use crate::run::{Doc, Find, Gap, Query, Round, Run};
use crate::text::lexicon::Subject;
use crate::text::{Terms, citations, sentences};

/// Least similarity of their terms at which two sentences count as one.
const SAME: f64 = 0.8;
/// Least share of terms at which a doc or a gap is taken to be behind a sentence.
const RELATED: f64 = 0.6;

pub struct Blame<'a> {
    /// The first of the unbroken run of rounds that have the sentence.
    pub round: u32,
    /// Whether there are earlier rounds that are not at hand.
    pub may_be_older: bool,
    pub doc: Option<&'a Doc>,
    /// The query, with the round that sent it.
    pub query: Option<(u32, &'a Query)>,
    /// The gap, with the round that raised it.
    pub gap: Option<(u32, &'a Gap)>,
    /// Whether some link was found by likeness, since the run does not record it.
    pub is_inferred: bool,
}

pub fn blame<'a>(run: &'a Run, round: &'a Round, sentence: &str) -> Blame<'a> {
    let terms = Terms::of(&citations::strip(sentence));
    let first = first_round_with(run, round, sentence, &terms);
    let cited = (citations::cited(sentence).iter()).find_map(|id| round.doc(*id));
    let doc = cited.or_else(|| {
        let share = |doc: &'a Doc| (terms.share_in(&Terms::of(&doc.text)), doc);
        let shares = first.docs.iter().map(share);
        let (share, likeliest) = shares.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (share >= RELATED).then_some(likeliest)
    });
    let found = doc.and_then(|doc| query_behind(run, first, doc));
    let subject = Subject::of(sentence, &run.goal).terms();
    let led_to_it = |gap: &&Gap| match found {
        Some((_, query, _)) => is_for(query, &gap.wording(&run.goal), &run.goal),
        None => gap.wording(&run.goal).problem.terms().share_in(&subject) >= RELATED,
    };
    let raised_in = run.round_before(found.map_or(first, |(round, ..)| round));
    let gap = raised_in
        .and_then(|round| Some((round.number, round.gaps.iter().flatten().find(led_to_it)?)));
    Blame {
        round: first.number,
        may_be_older: first.number > 1 && run.round_before(first).is_none(),
        is_inferred: (doc.is_some() && cited.is_none())
            || found.is_some_and(|(.., is_recorded)| !is_recorded)
            || (gap.is_some() && found.is_none_or(|(_, query, _)| query.gap.is_none())),
        doc,
        query: found.map(|(round, query, _)| (round.number, query)),
        gap,
    }
}

fn first_round_with<'a>(
    run: &'a Run,
    mut round: &'a Round,
    text: &str,
    terms: &Terms,
) -> &'a Round {
    let has_reworded = |round: &Round| {
        let body = citations::strip(&round.body());
        // A list item is shown as one sentence, though it may be several.
        let mut candidates = sentences(&body).into_iter().chain(body.lines());
        candidates.any(|other| Terms::of(other).similarity(terms) >= SAME)
    };
    // A sentence may stand for hundreds of rounds, and most of those need no closer look.
    let has_verbatim = |round: &Round| round.report.iter().any(|report| report.contains(text));
    while let Some(before) = run.round_before(round)
        && (has_verbatim(before) || before.report == round.report || has_reworded(before))
    {
        round = before;
    }
    round
}

/// The query that last brought something of `doc` by round `until`, and whether that is on record.
fn query_behind<'a>(
    run: &'a Run,
    until: &'a Round,
    doc: &Doc,
) -> Option<(&'a Round, &'a Query, bool)> {
    let is_doc =
        |find: &&Find| find.fate.is_new() && find.url == doc.url && find.title == doc.title;
    let (round, find) = successors(Some(until), |round| run.round_before(round))
        .find_map(|round| Some((round, round.finds.iter().find(is_doc)?)))?;
    if let Some(query) = find.queries.first().and_then(|at| round.queries.get(*at)) {
        return Some((round, query, true));
    }
    let text = Terms::of(&format!("{}\n{}", doc.title, doc.text));
    let likeliest = (round.queries.iter()).max_by_key(|query| Terms::of(&query.text).shared(&text));
    Some((round, likeliest?, round.queries.len() == 1))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing;

    #[test]
    fn a_sentence_leads_back_to_its_round_doc_query_and_gap() {
        let old = "Tides are steady [1].";
        let new = "Turbines wear out in nine years [2].";
        let docs = ["Tides are steady.", "Turbines wear out."];
        let report = format!("{old} {new}");
        let states = [
            json!({ "round": 1, "report": old, "docs": docs[..1], "gaps": ["No turbine wear"] }),
            json!({ "round": 2, "report": report, "docs": docs, "queries": ["turbine wear"] }),
            json!({ "round": 3, "report": report, "docs": docs, "queries": ["silt"] }),
        ];
        let run = testing::import(&states, &[]).remove(0);
        let found = blame(&run, &run.rounds[2], new);
        assert_eq!((found.round, found.doc.unwrap().id), (2, 2));
        assert_eq!(found.query.unwrap().1.text, "turbine wear");
        assert_eq!(found.gap.unwrap().1.problem, "No turbine wear");

        let first = blame(&run, &run.rounds[2], old);
        assert!(first.round == 1 && first.gap.is_none());
    }
}
