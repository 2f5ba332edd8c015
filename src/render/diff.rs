//! All that differs between two rounds.

use itertools::Itertools;

use super::changes::{self, Context, Hunk, Look};
use super::marks::gain;
use super::{Piece, Role, Sheet, Styled, piece};
use crate::compare::{Diff, Section, SectionChange, Side};
use crate::run::{Doc, FieldRole, Gap};
use crate::text::format::plural;
use crate::text::{self, pad};

/// Most changes shown in a field of a built-in loop's state, which is mostly bookkeeping.
const BUILT_IN_STATE_CHANGES: usize = 2;
/// Most changes shown in a field that has no role, which may be what the user has come to see.
const EXTERNAL_STATE_CHANGES: usize = 8;

/// Most sentences of each kind of change whose facts are shown while the diff is folded.
const SHOWN_FACTS: usize = 4;

pub fn write(sheet: &mut Sheet, diff: &Diff, look: Look) {
    for (sign, Side { run, round }) in [("- ".bad(), diff.from), ("+ ".good(), diff.to)] {
        let name = [
            format!("round {}", round.number).heading(),
            " (unfinished)".heading().only_if(!round.is_finished),
            format!(" of {}", run.name).muted(),
        ];
        sheet.hanging([sign], name);
        if let Some(parent) = &run.parent
            && diff.from.run.id != diff.to.run.id
        {
            sheet.item("  ".plain(), parent.to_string().warn());
        }
    }
    for warning in diff.warnings() {
        sheet.item("! ".warn(), warning.warn());
    }
    if diff.is_same() {
        sheet.blank();
        return sheet.paragraph("No difference in these rounds.".good());
    }
    score(sheet, diff);
    if !diff.settings.is_empty() {
        heading(sheet, "Settings and prompts", "");
        changes::structure(sheet, &diff.settings, usize::MAX, look);
    }
    facts(sheet, diff, look);
    sections(sheet, diff, look);
    gaps(sheet, diff);
    points(sheet, diff);
    queries(sheet, diff);
    docs(sheet, diff, look);
    if !diff.state.is_empty() {
        heading(sheet, "Other state", "");
        let shown = match diff.to.run.provenance.is_external() {
            true => EXTERNAL_STATE_CHANGES,
            false => BUILT_IN_STATE_CHANGES,
        };
        changes::structure(sheet, &diff.state, shown, look);
    }
}

fn heading(sheet: &mut Sheet, name: &str, remark: &str) {
    sheet.blank();
    sheet.wrapped([name.accent(), format!("  {remark}").muted()]);
}

fn score(sheet: &mut Sheet, diff: &Diff) {
    let (from, to) = (diff.from, diff.to);
    if from.run.lacks(FieldRole::Score) && to.run.lacks(FieldRole::Score) {
        return;
    }
    let [old, new] = [from, to].map(|side| match side.round.score() {
        Some(score) => side.run.scale().label(score),
        None => "not judged".to_owned(),
    });
    sheet.blank();
    sheet.wrapped([
        "Score".accent(),
        format!("  {old} → {new}  ").heading(),
        gain(to.run, to.round.score(), from.round.score()),
    ]);
}

fn points(sheet: &mut Sheet, diff: &Diff) {
    if !diff.parts.is_empty() {
        heading(sheet, "Points", "that make up the score");
    }
    let widths = diff.parts.iter().map(|part| text::width(&part.name));
    let cells = widths.max().unwrap_or(0).min(40);
    for part in &diff.parts {
        let [old, new] = [part.from, part.to]
            .map(|points| points.map_or("·".to_owned(), |points| format!("{points:.2}")));
        let change = part.change();
        let role = if diff.to.run.direction.merit(change) < 0.0 {
            Role::Bad
        } else {
            Role::Good
        };
        let row = [
            pad(&part.name, cells).plain(),
            format!(" {} → {}", text::pad_left(&old, 7), text::pad_left(&new, 6)).muted(),
            piece(role, format!("{change:+8.2}")).only_if(change.abs() >= 0.005),
        ];
        sheet.hanging(["  ".plain()], row);
    }
}

fn facts(sheet: &mut Sheet, Diff { facts, to, .. }: &Diff, look: Look) {
    if facts.is_empty() || to.run.labels.is_diff {
        return;
    }
    let (added, lost, changed) = (facts.added.len(), facts.lost.len(), facts.changed.len());
    heading(
        sheet,
        "Facts",
        &format!(
            "{added} added, {lost} lost, {changed} changed, {} kept",
            facts.kept
        ),
    );
    let shown = if look.is_unfolded() {
        usize::MAX
    } else {
        SHOWN_FACTS
    };
    sheet.link(Hunk, |sheet| {
        for (old, new) in facts.changed.iter().take(shown) {
            let change = format!("{} → {}  ", old.text, new.text);
            sheet.line([
                "~ ".warn(),
                change.warn(),
                changes::bulleted(&new.sentence).muted(),
            ]);
        }
        for (sign, all) in [("- ".bad(), &facts.lost), ("+ ".good(), &facts.added)] {
            let by_sentence = all.chunk_by(|a, b| a.sentence == b.sentence);
            for facts in by_sentence.clone().take(shown) {
                let texts = facts.iter().map(|fact| &fact.text).join(", ") + "  ";
                sheet.line([
                    sign.clone(),
                    piece(sign.role, texts),
                    changes::bulleted(&facts[0].sentence).muted(),
                ]);
            }
            if let more @ 1.. = by_sentence.count().saturating_sub(shown) {
                sheet.line([
                    sign.clone(),
                    format!("and those of {}", plural(more, "more sentence")).muted(),
                ]);
            }
        }
    });
}

fn queries(sheet: &mut Sheet, Diff { queries, to, .. }: &Diff) {
    let (removed, added) = (queries.removed.len(), queries.added.len());
    if removed + added > 0 {
        let kept = queries.kept.len();
        let counts = format!("{removed} removed, {added} added, {kept} kept");
        heading(sheet, to.run.labels.queries, &counts);
    }
    let lists = [
        ("- ".bad(), &queries.removed),
        ("+ ".good(), &queries.added),
    ];
    signed_lists(sheet, lists, ToString::to_string);
}

fn docs(sheet: &mut Sheet, Diff { docs, to, .. }: &Diff, look: Look) {
    let name = |doc: &Doc| format!("[{}] {}", doc.id, doc.title);
    let (added, removed, kept) = (docs.added.len(), docs.removed.len(), docs.kept.len());
    let changed = Vec::from_iter(docs.kept.iter().filter(|(old, new)| old != new));
    if added + removed + changed.len() > 0 {
        let counts = format!("{added} added, {removed} removed, {kept} kept");
        heading(sheet, to.run.labels.docs, &counts);
    }
    let lists = [("- ".bad(), &docs.removed), ("+ ".good(), &docs.added)];
    signed_lists(sheet, lists, name);
    for (old, new) in changed {
        let more = text::count_words(&new.text).saturating_sub(text::count_words(&old.text));
        let remark = if more > 0 && to.run.labels.is_research {
            format!("  {} read", plural(more, "more word"))
        } else if old.id != new.id {
            format!("  was [{}]", old.id)
        } else {
            "  other text or notes".to_owned()
        };
        let body = [name(new).plain(), remark.muted()];
        sheet.link(Hunk, |sheet| sheet.hanging(["~ ".warn()], body));
        if look.is_unfolded() {
            let [old, new] = [old, new].map(|doc| format!("{}\n{}", doc.summary, doc.text));
            let folded = Look::new(look.side_by_side, Context::Near);
            changes::texts(sheet, &old, &new, folded);
        }
    }
}

fn gaps(
    sheet: &mut Sheet,
    Diff {
        gaps, revision, to, ..
    }: &Diff,
) {
    let describe = |gap: &Gap| match &gap.query {
        Some(query) => text::one_line(&format!("{gap} > {query}")),
        None => text::one_line(&gap.to_string()),
    };
    let (closed, opened, kept) = (gaps.removed.len(), gaps.added.len(), gaps.kept.len());
    let (mended, silent): (Vec<&Gap>, _) = gaps
        .removed
        .iter()
        .partition(|gap| revision.mends(gap, to.run));
    if closed + opened + kept > 0 {
        let silent = Some(format!(", {} unmentioned", silent.len())).filter(|_| !silent.is_empty());
        let counts = format!(
            "{} closed{}, {opened} opened, {kept} kept",
            mended.len(),
            silent.unwrap_or_default()
        );
        heading(sheet, "Gaps", &counts);
    }
    let lists = [
        ("✓ ".good(), &mended),
        ("? ".muted(), &silent),
        ("+ ".warn(), &gaps.added),
    ];
    signed_lists(sheet, lists, describe);
    for (old, new) in &gaps.kept {
        let (old, new) = (describe(old), describe(new));
        if old == new {
            sheet.item("= ".muted(), new.muted());
            continue;
        }
        sheet.link(Hunk, |sheet| {
            sheet.item("~ ".warn(), new.plain());
            sheet.item("  was ".muted(), old.muted());
        });
    }
}

fn sections(sheet: &mut Sheet, diff: &Diff, look: Look) {
    let is_folded =
        |section: &Section| section.change == SectionChange::Unchanged && !look.is_unfolded();
    for sections in diff.sections.chunk_by(|a, b| is_folded(a) && is_folded(b)) {
        let mut titles = sections.iter().map(|section| &section.title).join(", ");
        if titles.is_empty() {
            titles += diff.to.run.labels.report;
        }
        heading(sheet, &format!("§ {titles}"), sections[0].change.name());
        if !is_folded(&sections[0]) {
            changes::rows(sheet, &sections[0].rows, look);
        }
    }
}

/// Writes the items of the lists as one hunk, each after the sign of its list.
fn signed_lists<T: ?Sized, const N: usize>(
    sheet: &mut Sheet,
    lists: [(Piece, &Vec<&T>); N],
    describe: impl Fn(&T) -> String,
) {
    if lists.iter().all(|(_, items)| items.is_empty()) {
        return;
    }
    sheet.link(Hunk, |sheet| {
        for (sign, items) in lists {
            for item in items {
                sheet.item(sign.clone(), piece(sign.role, describe(item)));
            }
        }
    });
}
