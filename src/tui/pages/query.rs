//! The pages of a query and of a gap, which lead to one another.

use super::{Item, RoundItem, field, heading, optional_field, section};
use crate::render::{Sheet, Styled};
use crate::run::{QueryResult, Revision, Round, Run};
use crate::tui::screens::rounds::panes::gaps::place;
use crate::tui::screens::rounds::panes::{docs, queries};

pub fn query(sheet: &mut Sheet, run: &Run, round: &Round, at: usize) -> Option<String> {
    let query = round.queries.get(at)?;
    let [name, what, about, results] = match run.labels.is_research {
        true => ["Query", "query", "section", "Found"],
        false => [run.labels.queries, "text", "about", run.labels.docs],
    };
    field(sheet, what, query.text.heading());
    optional_field(sheet, about, query.section.as_ref());
    field(sheet, "result", queries::result(round, at, query));
    if let QueryResult::Failed { error } = &query.result {
        field(sheet, "error", error.plain());
    }
    if let Some(previous) = run.round_before(round)
        && let Some(gaps) = &previous.gaps
        && let Some(at) = gaps.iter().position(|gap| Some(gap.id) == query.gap)
    {
        heading(sheet, "Meant to close");
        let text = format!("{}: {}", place(&gaps[at]), gaps[at].problem).plain();
        sheet.link(RoundItem(previous.number, Item::Gap(at)), |sheet| {
            sheet.paragraph(text)
        });
    }
    let finds = round.finds.iter().enumerate();
    let finds = finds.filter(|(_, find)| find.queries.contains(&at));
    section(sheet, results, finds, |sheet, (at, find)| {
        sheet.link(RoundItem(round.number, Item::Find(at)), |sheet| {
            sheet.line(docs::pieces(find))
        });
    });
    Some(name.to_owned())
}

pub fn gap(sheet: &mut Sheet, run: &Run, round: &Round, at: usize) -> Option<String> {
    let gap = round.gaps.as_ref()?.get(at)?;
    field(sheet, "section", place(gap).heading());
    field(sheet, "problem", gap.problem.plain());
    optional_field(sheet, "query", gap.query.as_ref());
    let by = match &gap.rule {
        Some(rule) => &format!(" by the rule `{rule}`"),
        None if run.provenance.is_built_in() => " by the judge",
        None => "",
    };
    field(
        sheet,
        "raised",
        format!("in round {}{by}", gap.since).plain(),
    );
    let later = run.rounds.iter().filter(|later| later.number > gap.since);
    let ending = later.clone().find_map(|later| {
        let before = run.round_before(later)?;
        let last = (later.dropped_gaps(before).into_iter()).find(|dropped| dropped.id == gap.id)?;
        Some(match Revision::between(before, later).mends(last, run) {
            true => format!("in round {}", later.number).good(),
            false => format!(
                "not raised in round {}, but nothing shows a fix",
                later.number
            )
            .muted(),
        })
    });
    field(sheet, "closed", ending.unwrap_or("not yet".warn()));
    let tried = later.flat_map(|round| (0..round.queries.len()).map(move |at| (round, at)));
    let tried = tried.filter(|(round, at)| round.queries[*at].gap == Some(gap.id));
    let name = if run.labels.is_research {
        "Searched for"
    } else {
        run.labels.queries
    };
    section(sheet, name, tried, |sheet, (round, at)| {
        let query = &round.queries[at];
        let left = [
            format!("round {}  ", round.number).muted(),
            query.text.plain(),
        ];
        let row = |sheet: &mut Sheet| sheet.spread(left, [queries::result(round, at, query)]);
        sheet.link(RoundItem(round.number, Item::Query(at)), row);
    });
    Some(format!("Gap {}", gap.id))
}
