//! The pages of a query and of a gap, which lead to one another.

use super::{field, heading, plain};
use crate::render::Role;
use crate::run::{QueryResult, Round, Run};
use crate::tui::screens::rounds::panes::{find_pieces, place, query_result};
use crate::tui::target::{Item, Target};
use crate::tui::widgets::{Sheet, piece};

pub fn query(sheet: &mut Sheet, run: &Run, round: &Round, at: usize) -> Option<String> {
    let query = round.queries.get(at)?;
    let [name, what, place_label, results] = match run.labels.is_research {
        true => ["Query", "query", "section", "Found"],
        false => [run.labels.queries, "text", "about", run.labels.docs],
    };
    field(sheet, what, piece(Role::Heading, &query.text));
    field(
        sheet,
        place_label,
        plain(query.section.as_deref().unwrap_or_default()),
    );
    field(sheet, "result", query_result(round, at, query));
    if let QueryResult::Failed { error } = &query.result {
        field(sheet, "error", plain(error));
    }
    let previous = run.round_before(round);
    let gaps = previous
        .and_then(|previous| previous.gaps.as_deref())
        .unwrap_or_default();
    if let Some(index) = gaps.iter().position(|gap| Some(gap.id) == query.gap) {
        heading(sheet, "Meant to close");
        let text = format!("{}: {}", place(&gaps[index]), gaps[index].problem);
        sheet.link(Target::Item(previous?.number, Item::Gap(index)), |sheet| {
            sheet.paragraph(piece(Role::Text, text))
        });
    }
    let finds = round
        .finds
        .iter()
        .enumerate()
        .filter(|(_, find)| find.queries.contains(&at));
    for (count, (index, find)) in finds.enumerate() {
        if count == 0 {
            heading(sheet, results);
        }
        sheet.link(Target::Item(round.number, Item::Find(index)), |sheet| {
            sheet.line(find_pieces(find))
        });
    }
    Some(name.to_owned())
}

pub fn gap(sheet: &mut Sheet, run: &Run, round: &Round, at: usize) -> Option<String> {
    let gap = round.gaps.as_ref()?.get(at)?;
    field(sheet, "section", piece(Role::Heading, place(gap)));
    field(sheet, "problem", plain(&gap.problem));
    field(
        sheet,
        "query",
        plain(gap.query.as_deref().unwrap_or_default()),
    );
    let by = gap.rule.as_ref().map_or(
        if run.provenance.is_built_in() {
            " by the judge"
        } else {
            ""
        }
        .to_owned(),
        |rule| format!(" by the rule `{rule}`"),
    );
    field(
        sheet,
        "raised",
        plain(format!("in round {}{by}", gap.since)),
    );
    let closes = |later: &&Round| {
        run.round_before(later)
            .is_some_and(|before| later.closed_gaps(before).iter().any(|g| g.id == gap.id))
    };
    let later = || {
        run.rounds
            .iter()
            .map(|round| &**round)
            .filter(|later| later.number > gap.since)
    };
    match later().find(closes) {
        Some(closer) => field(
            sheet,
            "closed",
            piece(Role::Good, format!("in round {}", closer.number)),
        ),
        None => field(sheet, "closed", piece(Role::Warn, "not yet")),
    }
    let queries = later().flat_map(|round| {
        round
            .queries
            .iter()
            .enumerate()
            .map(move |(at, query)| (round, at, query))
    });
    for (count, (round, at, query)) in queries
        .filter(|(.., query)| query.gap == Some(gap.id))
        .enumerate()
    {
        if count == 0 {
            heading(
                sheet,
                if run.labels.is_research {
                    "Searched for"
                } else {
                    run.labels.queries
                },
            );
        }
        let left = [
            piece(Role::Muted, format!("round {}  ", round.number)),
            plain(&query.text),
        ];
        sheet.link(Target::Item(round.number, Item::Query(at)), |sheet| {
            sheet.spread(left, [query_result(round, at, query)])
        });
    }
    Some(format!("Gap {}", gap.id))
}
