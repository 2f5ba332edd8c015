//! Every run in the open folders, and the ways to start another.

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::{Pane, Panels, status_role, title};
use crate::ops::Listing;
use crate::store::Summary;
use crate::text::format::{cost, decimal};
use crate::text::{Language, pad, pad_left};
use crate::tui::target::Target;
use crate::tui::theme::Role;
use crate::tui::widgets::{Panel, Piece, Sheet, piece, sparkline};

const SPARKLINE_ROUNDS: usize = 8;

/// `listings` are absent until the folders have been read.
pub fn panels(listings: Option<&[Arc<Listing>]>, area: Rect) -> Panels {
    let fill = |sheet: &mut Sheet| {
        let Some(listings) = listings else {
            return title("Runs", []);
        };
        if listings.is_empty() {
            sheet.paragraph(Role::Heading, "There are no runs here yet.");
        } else {
            let heads = [
                pad("status", 13),
                pad("scores", SPARKLINE_ROUNDS + 1),
                pad_left("best", 5),
                pad_left("tokens", 8),
                pad_left("cost", 8),
            ];
            sheet.line(
                [piece(Role::Muted, "goal")],
                [piece(Role::Muted, heads.concat())],
            );
        }
        for (listing, branch) in family_tree(listings) {
            sheet.link(Target::Run(listing.path.clone()), |sheet| {
                entry(sheet, listing, &branch)
            });
        }
        sheet.blank();
        for (target, name, remark) in [
            (
                Target::Demo(Language::English),
                "Watch the demo",
                "no key, no network",
            ),
            (
                Target::Demo(Language::Chinese),
                "观看中文演示",
                "无需密钥，不联网",
            ),
            (
                Target::NewRun,
                "Start a new run…",
                "on your own goal and sources",
            ),
        ] {
            let line = [
                piece(Role::Accent, "▶ "),
                piece(Role::Text, pad(name, 19)),
                piece(Role::Muted, remark),
            ];
            sheet.link(target, |sheet| sheet.line(line, []));
        }
        title("Runs", [piece(Role::Text, listings.len().to_string())])
    };
    vec![(Pane::Runs, Panel::new(area, fill))]
}

/// Each fork comes under its parent, with the lines that lead to it from there.
fn family_tree(listings: &[Arc<Listing>]) -> Vec<(&Listing, String)> {
    let header = |at: usize| {
        listings[at]
            .summary
            .as_ref()
            .ok()
            .map(|summary| &summary.header)
    };
    let by_id: HashMap<&str, usize> = (0..listings.len())
        .filter_map(|at| Some((header(at)?.id.as_str(), at)))
        .collect();
    let mut children: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    for at in 0..listings.len() {
        // A parent is older, and so further down. That also rules out a loop.
        let parent = header(at).and_then(|header| by_id.get(header.parent.as_ref()?.id.as_str()));
        children
            .entry(parent.copied().filter(|parent| *parent > at))
            .or_default()
            .push(at);
    }
    let roots = children.remove(&None).unwrap_or_default();
    let mut pending: Vec<_> = roots
        .into_iter()
        .rev()
        .map(|at| (at, String::new()))
        .collect();
    let mut tree = Vec::new();
    while let Some((at, branch)) = pending.pop() {
        let forks = children
            .remove(&Some(at))
            .unwrap_or_default()
            .into_iter()
            .enumerate();
        pending.extend(
            forks.map(|(nth, fork)| (fork, below(&branch) + if nth == 0 { "└ " } else { "├ " })),
        );
        tree.push((&*listings[at], branch));
    }
    tree
}

/// The lines of the tree as they go on under a row.
fn below(branch: &str) -> String {
    branch.replace('├', "│").replace('└', " ")
}

fn entry(sheet: &mut Sheet, listing: &Listing, branch: &str) {
    match &listing.summary {
        Ok(summary) => {
            let name = match &summary.header.parent {
                Some(parent) if !branch.is_empty() => piece(Role::Text, parent.to_string()),
                _ => piece(Role::Heading, &summary.goal),
            };
            sheet.line([piece(Role::Muted, branch), name], figures(summary));
            let models = summary
                .settings
                .models
                .iter()
                .next()
                .map_or("no model", |(_, model)| &model.model);
            let reason = summary
                .status
                .reason()
                .map_or(String::new(), |reason| format!(" · {reason}"));
            sheet.line(
                [piece(
                    Role::Muted,
                    format!("{}  {} · {models}{reason}", below(branch), listing.name),
                )],
                [],
            );
        }
        Err(error) => {
            sheet.line(
                [piece(Role::Text, &listing.name)],
                [piece(Role::Bad, "cannot be read")],
            );
            sheet.line([piece(Role::Muted, format!("  {error}"))], []);
        }
    }
}

fn figures(summary: &Summary) -> [Piece; 5] {
    let scores = || {
        summary
            .rounds
            .iter()
            .map(|round| round.decision.outcome.score)
    };
    let latest = scores().skip(summary.rounds.len().saturating_sub(SPARKLINE_ROUNDS));
    let best = summary
        .rounds
        .iter()
        .find(|round| Some(round.round) == summary.best_round);
    let best = best.and_then(|round| round.decision.outcome.score);
    [
        piece(
            status_role(&summary.status),
            pad(summary.status.label(summary.header.parent.as_ref()), 13),
        ),
        piece(Role::Accent, pad(&sparkline(latest), SPARKLINE_ROUNDS + 1)),
        piece(
            Role::Text,
            pad_left(&best.map_or("-".to_owned(), decimal), 5),
        ),
        piece(Role::Text, pad_left(&summary.usage.label(), 8)),
        piece(
            Role::Text,
            pad_left(&summary.usage.cost.map_or("-".to_owned(), cost), 8),
        ),
    ]
}
