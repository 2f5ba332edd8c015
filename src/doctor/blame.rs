//! Where a sentence of the report came from: its round, and the doc, query and gap behind it.

use super::ledger::is_for;
use crate::run::{Doc, Gap, Query, Round, Run};
use crate::text::{Terms, citations, sentences};

/// Of their terms, for a sentence to count as the same one.
const SAME: f64 = 0.8;

pub struct Blame<'a> {
    /// The first of the unbroken run of rounds that have it.
    pub round: u32,
    /// There may be earlier rounds that are not at hand.
    pub may_be_older: bool,
    pub doc: Option<&'a Doc>,
    /// With the round that sent it.
    pub query: Option<(u32, &'a Query)>,
    /// With the round that raised it.
    pub gap: Option<(u32, &'a Gap)>,
    /// Some link was found by likeness, since the run does not record it.
    pub is_inferred: bool,
}

pub fn blame<'a>(run: &'a Run, round: &'a Round, sentence: &str) -> Blame<'a> {
    let own = Terms::of(&citations::strip(sentence));
    let has_its_like = |round: &Round| {
        let body = citations::strip(&round.body());
        // As it is shown, a list item may be several sentences.
        let mut candidates = sentences(&body).into_iter().chain(body.lines());
        candidates.any(|other| Terms::of(other).similarity(&own) >= SAME)
    };
    // A sentence may stand for hundreds of rounds, and most of those need no closer look.
    let one_back = |later: &&'a Round| {
        run.round_before(later).filter(|earlier| {
            let is_verbatim = earlier
                .report
                .as_ref()
                .is_some_and(|own| own.contains(sentence));
            is_verbatim || earlier.report == later.report || has_its_like(earlier)
        })
    };
    let first = std::iter::successors(Some(round), one_back)
        .last()
        .unwrap_or(round);

    let cited = citations::cited(sentence)
        .into_iter()
        .find_map(|id| round.doc(id));
    let likeliest = || {
        let shares = first
            .docs
            .iter()
            .map(|doc| (own.share_in(&Terms::of(&doc.text)), doc));
        shares
            .filter(|(share, _)| *share >= 0.6)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, doc)| doc)
    };
    let doc = cited.or_else(likeliest);
    let found = doc.and_then(|doc| query_behind(run, first, doc));
    let raised_in = run.round_before(found.map_or(first, |(round, ..)| round));
    let mut gaps = raised_in
        .into_iter()
        .flat_map(|round| round.gaps.iter().flatten().map(|gap| (round.number, gap)));
    let gap = gaps.find(|(_, gap)| {
        let wording = gap.wording(&run.goal);
        match found {
            Some((_, query, _)) => is_for(query, &wording, &run.goal),
            None => {
                wording
                    .problem
                    .terms()
                    .share_in(&crate::text::lexicon::Subject::of(sentence, &run.goal).terms())
                    >= 0.6
            }
        }
    });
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

/// The query that last brought something of `doc` by round `until`, and whether that is on record.
fn query_behind<'a>(
    run: &'a Run,
    until: &'a Round,
    doc: &Doc,
) -> Option<(&'a Round, &'a Query, bool)> {
    let mut rounds = std::iter::successors(Some(until), |round| run.round_before(round));
    let (round, find) = rounds.find_map(|round| {
        let is_it = |find: &&crate::run::Find| {
            find.fate.is_new() && find.url == doc.url && find.title == doc.title
        };
        Some((round, round.finds.iter().find(is_it)?))
    })?;
    if let Some(query) = find.queries.first().and_then(|at| round.queries.get(*at)) {
        return Some((round, query, true));
    }
    let text = Terms::of(&format!("{}\n{}", doc.title, doc.text));
    let likeliest = round
        .queries
        .iter()
        .max_by_key(|query| Terms::of(&query.text).shared(&text))?;
    Some((round, likeliest, round.queries.len() == 1))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing;

    #[test]
    fn a_sentence_leads_back_to_its_round_doc_query_and_gap() {
        let (old, new) = (
            "Tides are steady [1].",
            "Turbines wear out in nine years [2].",
        );
        let (docs, report) = (
            ["Tides are steady.", "Turbines wear out."],
            format!("{old} {new}"),
        );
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
