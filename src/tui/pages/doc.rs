//! The page of a source: what became of it, its notes, and its own words.

use super::{field, heading, plain};
use crate::render::Role;
use crate::run::{Doc, Fate, Round, Run};
use crate::text::{citations, one_line, truncate};
use crate::tui::screens::report::{origin, quotation};
use crate::tui::target::{Item, Target};
use crate::tui::widgets::{Sheet, piece};

/// With the sentence that `claim` rests on marked, and made the sheet's anchor.
pub fn doc(sheet: &mut Sheet, run: &Run, doc: &Doc, claim: Option<&str>) -> String {
    if !run.labels.is_research {
        return verbatim(sheet, run, doc);
    }
    field(sheet, "title", piece(Role::Heading, &doc.title));
    field(sheet, "address", plain(&doc.url));
    field(
        sheet,
        "relevance",
        plain(
            doc.relevance
                .map_or(String::new(), |relevance| format!("{relevance} of 100")),
        ),
    );
    field(sheet, "serves", plain(doc.sections.join(", ")));
    match (&doc.caveat, doc.share_read) {
        (Some(why), _) => field(
            sheet,
            "read",
            piece(Role::Warn, format!("only the search snippet: {why}")),
        ),
        (None, Some(share)) => field(
            sheet,
            "read",
            plain(format!(
                "{}% of the source",
                (share * 100.0).ceil().min(100.0)
            )),
        ),
        (None, None) => {}
    }
    if !doc.summary.is_empty() {
        heading(sheet, "Summary");
    }
    for point in doc.summary.lines() {
        sheet.hanging(
            [piece(Role::Muted, "• ")],
            [plain(point.trim_start_matches("- "))],
        );
    }
    heading(sheet, "The source's own words");
    if doc.text.is_empty() {
        sheet.paragraph(piece(Role::Muted, "They were not saved."));
    }
    let mut quoted = claim
        .map(|claim| quotation(&doc.text, claim))
        .filter(|quoted| !quoted.is_empty());
    for paragraph in doc.text.lines() {
        match quoted.and_then(|quoted| paragraph.split_once(quoted)) {
            Some((before, after)) => {
                sheet.anchor.get_or_insert(sheet.rows.len());
                sheet.wrapped([
                    plain(before),
                    piece(Role::Found, quoted.take().unwrap_or_default()),
                    plain(after),
                ]);
            }
            None => sheet.paragraph(piece(Role::Text, paragraph)),
        }
        sheet.blank();
    }
    format!("Doc {}", doc.id)
}

/// A file, a tool's result or an item, line for line.
fn verbatim(sheet: &mut Sheet, run: &Run, doc: &Doc) -> String {
    for line in doc.summary.lines() {
        sheet.paragraph(piece(Role::Bad, line));
    }
    heading(sheet, &truncate(&one_line(&doc.url), sheet.width));
    sheet.paragraph(piece(Role::Text, &doc.text));
    format!("{} [{}]", run.labels.docs, doc.id)
}

pub fn claim(sheet: &mut Sheet, run: &Run, round: &Round, claim: &str) -> String {
    field(sheet, "claim", plain(claim));
    origin(sheet, run, round, claim);
    let cited = citations::cited(claim);
    for id in &cited {
        heading(sheet, &format!("[{id}]"));
        match round.doc(*id) {
            Some(cited) => drop(doc(sheet, run, cited, Some(claim))),
            None => sheet.paragraph(piece(Role::Bad, "✗ The run has no doc with this number.")),
        }
    }
    format!(
        "Source {}",
        cited.iter().map(|id| format!("[{id}]")).collect::<String>()
    )
}

pub fn find(sheet: &mut Sheet, run: &Run, round: &Round, at: usize) -> Option<String> {
    let find = round.finds.get(at)?;
    let fate = match &find.fate {
        Fate::Added { .. } => "read, and held as a new doc".to_owned(),
        Fate::Extended { .. } => "already held; further passages were read".to_owned(),
        Fate::Known { .. } => "already held, with nothing new in it".to_owned(),
        Fate::Duplicate { of, .. } => format!("not read, as it repeats {of}"),
        Fate::Irrelevant => "read, and found to have nothing for the report".to_owned(),
        Fate::Left => "not read, as budget.research_tokens_per_round was spent".to_owned(),
        Fate::Failed { error } => format!("could not be read: {error}"),
        Fate::Trimmed { .. } => {
            "dropped from the prompt, to stay within agent.context_tokens".to_owned()
        }
        Fate::Passed { .. } => "passed".to_owned(),
        Fate::Unmet { causes, .. } => format!("failed: {causes}"),
        Fate::Dropped { .. } => "no longer in the state".to_owned(),
        Fate::Evicted { .. } => "evicted to stay within report.max_docs, being uncited and the \
                                 least relevant"
            .to_owned(),
    };
    field(
        sheet,
        "this round",
        piece(
            if find.fate.is_new() || matches!(find.fate, Fate::Passed { .. }) {
                Role::Good
            } else {
                Role::Warn
            },
            fate,
        ),
    );
    for (index, query) in find
        .queries
        .iter()
        .filter_map(|at| Some((*at, round.queries.get(*at)?)))
    {
        sheet.link(Target::Item(round.number, Item::Query(index)), |sheet| {
            field(sheet, "found by", plain(&query.text))
        });
    }
    let held = |id| run.round_before(round)?.doc(id);
    if let Some(own) = find.fate.doc().and_then(|id| {
        if matches!(find.fate, Fate::Dropped { .. }) {
            held(id)
        } else {
            round.doc(id).or_else(|| held(id))
        }
    }) {
        return Some(doc(sheet, run, own, None));
    }
    field(sheet, "title", piece(Role::Heading, &find.title));
    field(sheet, "address", plain(&find.url));
    if let Fate::Duplicate { doc: Some(id), .. } = find.fate
        && let Some(original) = round.doc(id)
    {
        let name = plain(format!("[{id}] {}", original.title));
        sheet.link(Target::Item(round.number, Item::Doc(id)), |sheet| {
            field(sheet, "original", name)
        });
    }
    Some("Source".to_owned())
}
