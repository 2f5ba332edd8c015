//! The pages of a source and of a claim: what became of it, its notes, and its very words.

use super::{Item, RoundItem, field, heading, optional_field, section};
use crate::doctor::blame::blame;
use crate::render::{Role, Sheet, Styled, piece};
use crate::run::{Doc, Fate, Round, Run};
use crate::text::{self, Likeness, citations, one_line, pad, truncate};

/// Writes a doc. The sentence that `claim` rests on is marked, and made the sheet's anchor.
pub fn doc(sheet: &mut Sheet, run: &Run, doc: &Doc, claim: Option<&str>) -> String {
    if !run.labels.is_research {
        return verbatim(sheet, run, doc);
    }
    field(sheet, "title", doc.title.heading());
    field(sheet, "address", doc.url.plain());
    optional_field(
        sheet,
        "relevance",
        doc.relevance.map(|score| format!("{score} of 100")),
    );
    field(sheet, "serves", doc.sections.join(", ").plain());
    if let Some(why) = &doc.caveat {
        field(
            sheet,
            "read",
            format!("only the search snippet: {why}").warn(),
        );
    } else if let Some(share) = doc.share_read {
        let percent = (share * 100.0).ceil().min(100.0);
        field(sheet, "read", format!("{percent}% of the source").plain());
    }
    section(sheet, "Summary", doc.summary.lines(), |sheet, point| {
        sheet.item("• ".muted(), point.trim_start_matches("- ").plain());
    });
    heading(sheet, "The source's own words");
    if doc.text.is_empty() {
        sheet.paragraph("They were not saved.".muted());
    }
    let mut quoted = claim.map_or("", |claim| quotation(&doc.text, claim));
    for paragraph in doc.text.lines() {
        match paragraph.split_once(quoted).filter(|_| !quoted.is_empty()) {
            Some((before, after)) => {
                sheet.anchor.get_or_insert(sheet.rows.len());
                let found = piece(Role::Found, std::mem::take(&mut quoted));
                sheet.wrapped([before.plain(), found, after.plain()]);
            }
            None => sheet.paragraph(paragraph.plain()),
        }
        sheet.blank();
    }
    format!("Doc {}", doc.id)
}

/// Writes a file, a tool's result or an item, line for line.
fn verbatim(sheet: &mut Sheet, run: &Run, doc: &Doc) -> String {
    for line in doc.summary.lines() {
        sheet.paragraph(line.bad());
    }
    heading(sheet, &truncate(&one_line(&doc.url), sheet.width));
    sheet.paragraph(doc.text.plain());
    format!("{} [{}]", run.labels.docs, doc.id)
}

/// The sentence of `source` that `claim` most likely rests on.
pub fn quotation<'a>(source: &'a str, claim: &str) -> &'a str {
    let sentences = text::sentences(source);
    let closest = Likeness::to(claim).closest(&sentences, 1);
    closest.first().map_or("", |at| sentences[*at])
}

pub fn claim(sheet: &mut Sheet, run: &Run, round: &Round, claim: &str) -> String {
    field(sheet, "claim", claim.plain());
    origin(sheet, run, round, claim);
    let mut name = "Source ".to_owned();
    for id in citations::cited(claim) {
        name += &format!("[{id}]");
        heading(sheet, &format!("[{id}]"));
        match round.doc(id) {
            Some(cited) => _ = doc(sheet, run, cited, Some(claim)),
            None => sheet.paragraph("✗ The run has no doc with this number.".bad()),
        }
    }
    name
}

/// Writes the round, gap, query and doc behind a sentence. Returns the round that wrote it.
pub fn origin(sheet: &mut Sheet, run: &Run, round: &Round, sentence: &str) -> u32 {
    let found = blame(run, round, sentence);
    let older = if found.may_be_older {
        ", or earlier"
    } else {
        ""
    };
    let doc = found.doc.map(|doc| format!("[{}] {}", doc.id, doc.title));
    for (label, text) in [
        ("round", Some(format!("{}{older}", found.round))),
        (
            "gap",
            found
                .gap
                .map(|(round, gap)| format!("{gap} (round {round})")),
        ),
        (
            "query",
            found
                .query
                .map(|(round, query)| format!("{} (round {round})", query.text)),
        ),
        ("doc", doc.or(Some("cannot tell".to_owned()))),
    ] {
        if let Some(text) = text {
            sheet.item(pad(label, 7).muted(), text.plain());
        }
    }
    if found.is_inferred {
        sheet.paragraph("Linked by their words; the run does not record it.".muted());
    }
    found.round
}

pub fn find(sheet: &mut Sheet, run: &Run, round: &Round, at: usize) -> Option<String> {
    let find = round.finds.get(at)?;
    let is_good = find.fate.is_new() || matches!(find.fate, Fate::Passed { .. });
    let role = if is_good { Role::Good } else { Role::Warn };
    field(sheet, "this round", piece(role, in_words(&find.fate)));
    for &at in &find.queries {
        if let Some(query) = round.queries.get(at) {
            let row = |sheet: &mut Sheet| field(sheet, "found by", query.text.plain());
            sheet.link(RoundItem(round.number, Item::Query(at)), row);
        }
    }
    let held = |id| {
        let now = round
            .doc(id)
            .filter(|_| !matches!(find.fate, Fate::Dropped { .. }));
        now.or_else(|| run.round_before(round)?.doc(id))
    };
    if let Some(held) = find.fate.doc().and_then(held) {
        return Some(doc(sheet, run, held, None));
    }
    field(sheet, "title", find.title.heading());
    field(sheet, "address", find.url.plain());
    if let Fate::Duplicate { doc: Some(id), .. } = find.fate
        && let Some(original) = round.doc(id)
    {
        let name = format!("[{id}] {}", original.title).plain();
        sheet.link(RoundItem(round.number, Item::Doc(id)), |sheet| {
            field(sheet, "original", name)
        });
    }
    Some("Source".to_owned())
}

fn in_words(fate: &Fate) -> String {
    let words = match fate {
        Fate::Added { .. } => "read, and held as a new doc",
        Fate::Extended { .. } => "already held; further passages were read",
        Fate::Known { .. } => "already held, with nothing new in it",
        Fate::Duplicate { of, .. } => &format!("not read, as it repeats {of}"),
        Fate::Irrelevant => "read, and found to have nothing for the report",
        Fate::Left => "not read, as budget.research_tokens_per_round was spent",
        Fate::Failed { error } => &format!("could not be read: {error}"),
        Fate::Trimmed { .. } => "dropped from the prompt, to stay within agent.context_tokens",
        Fate::Passed { .. } => "passed",
        Fate::Unmet { causes, .. } => &format!("failed: {causes}"),
        Fate::Dropped { .. } => "no longer in the state",
        Fate::Evicted { .. } => {
            "evicted to stay within report.max_docs, being uncited and the least relevant"
        }
    };
    words.to_owned()
}
