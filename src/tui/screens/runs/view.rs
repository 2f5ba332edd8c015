//! The list of runs, with each fork under its parent.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::{Groups, More, RunPath};
use crate::render::marks::{sparkline, status_role};
use crate::render::{Piece, Sheet, Styled, piece};
use crate::run::Run;
use crate::sources::{Listing, Outline};
use crate::text::Language::{Chinese, English};
use crate::text::format::cost;
use crate::text::{pad, pad_left};
use crate::tui::keymap::Action;
use crate::tui::ui::Ui;
use crate::tui::widgets::{Title, title};

const SPARKLINE_ROUNDS: usize = 8;
const WAYS_TO_START: [(Action, &str, &str); 3] = [
    (
        Action::Demo(English),
        "Watch the demo",
        "no key, no network",
    ),
    (Action::Demo(Chinese), "观看中文演示", "无需密钥，不联网"),
    (
        Action::NewRun,
        "Start a new run…",
        "on your own goal and sources",
    ),
];

pub fn list(
    sheet: &mut Sheet,
    listings: &[Arc<Listing>],
    has_more: bool,
    groups: &Groups,
    ui: &Ui,
) -> Title {
    if listings.is_empty() {
        sheet.paragraph("There are no runs here yet.".heading());
        let advice = "If your own loop saves its state here, that opens as soon as it does.";
        sheet.paragraph(advice.muted());
    } else {
        let heads = "status       scores    best  tokens    cost";
        sheet.spread(["goal".muted()], [heads.muted()]);
    }
    for (listing, branch) in family_tree(listings) {
        let is_listed = |run: Option<&Run>| run.is_some_and(|run| run.path == listing.path);
        let marked = ui.marked.as_ref().map(|(run, _)| run);
        let tags = [
            String::from_iter(listing.tags().iter().map(|tag| format!(" #{tag}"))).code(),
            String::from_iter(
                groups
                    .letter_of(&listing.path)
                    .map(|it| format!("  ◆ {it}")),
            )
            .warn(),
            "  ◆ marked".accent().only_if(is_listed(marked)),
            "  ◆ open".accent().only_if(is_listed(ui.run.as_ref())),
        ];
        sheet.link(RunPath(listing.path.clone()), |sheet| {
            entry(sheet, listing, &branch, tags)
        });
    }
    if has_more {
        sheet.link(More, |sheet| {
            sheet.line(["▶ ".accent(), "List more threads".plain()])
        });
    }
    sheet.blank();
    for (action, name, remark) in WAYS_TO_START {
        let row = ["▶ ".accent(), pad(name, 19).plain(), remark.muted()];
        sheet.link(action, |sheet| sheet.line(row));
    }
    title("Runs", [listings.len().to_string().plain()])
}

/// Each fork comes under its parent, with the lines that lead to it from there.
fn family_tree(listings: &[Arc<Listing>]) -> Vec<(&Listing, String)> {
    let (all, outline) = (0..listings.len(), |at: usize| {
        listings[at].outline.as_ref().ok()
    });
    let with_id = |at| Some((&outline(at)?.id, at));
    let by_id: HashMap<_, _> = all.clone().filter_map(with_id).collect();
    // Runs of one source have one time, and there a parent comes first. Either rules out a cycle.
    let age = |at| (outline(at).map(|outline| outline.time), at);
    let parent = |&at: &usize| {
        let parent = *by_id.get(&outline(at)?.parent.as_ref()?.id)?;
        (age(parent) < age(at)).then_some(parent)
    };
    let mut children = all.into_group_map_by(parent);
    let roots = children.remove(&None).unwrap_or_default();
    let mut pending = roots
        .into_iter()
        .rev()
        .map(|at| (at, String::new()))
        .collect_vec();
    let mut tree = Vec::new();
    while let Some((at, branch)) = pending.pop() {
        for (nth, fork) in children.remove(&Some(at)).into_iter().flatten().enumerate() {
            pending.push((fork, below(&branch) + if nth == 0 { "└ " } else { "├ " }));
        }
        tree.push((&*listings[at], branch));
    }
    tree
}

/// The lines of the tree as they go on under a row.
fn below(branch: &str) -> String {
    branch.replace('├', "│").replace('└', " ")
}

fn entry(sheet: &mut Sheet, listing: &Listing, branch: &str, tags: [Piece; 4]) {
    let outline = match &listing.outline {
        Ok(outline) => outline,
        Err(error) => {
            sheet.spread([listing.name.plain()], ["cannot be read".bad()]);
            return sheet.line([format!("  {error}").muted()]);
        }
    };
    let name = match &outline.parent {
        Some(parent) if !branch.is_empty() => parent.to_string().plain(),
        _ => outline.goal.heading(),
    };
    sheet.spread([branch.muted(), name], figures(outline));
    let facts = [&*listing.name, &outline.about]
        .into_iter()
        .chain(outline.status.reason());
    let facts = facts
        .dedup()
        .filter(|fact| *fact != outline.goal)
        .join(" · ");
    sheet.spread([format!("{}  {facts}", below(branch)).muted()], tags);
}

fn figures(
    Outline {
        scale,
        usage,
        scores,
        status,
        parent,
        best,
        ..
    }: &Outline,
) -> [Piece; 5] {
    let latest = &scores[scores.len().saturating_sub(SPARKLINE_ROUNDS)..];
    let shares = latest
        .iter()
        .map(|score| score.map(|score| score / scale.most()));
    let figure =
        |text: Option<String>, cells| pad_left(text.as_deref().unwrap_or("-"), cells).plain();
    [
        piece(status_role(status), pad(status.label(parent.as_ref()), 13)),
        pad(&sparkline(shares), SPARKLINE_ROUNDS + 1).accent(),
        figure(best.map(|best| scale.label(best)), 5),
        figure(usage.map(|usage| usage.label()), 8),
        figure(usage.and_then(|usage| usage.cost).map(cost), 8),
    ]
}
