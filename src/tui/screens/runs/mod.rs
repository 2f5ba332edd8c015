//! Every run in the open folders, and the ways to start another.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::{Pane, Panels, status_role, title};
use crate::render::Role;
use crate::sources::{Listing, Outline};
use crate::text::format::cost;
use crate::text::{Language, pad, pad_left};
use crate::tui::target::Target;
use crate::tui::widgets::{Panel, Piece, Sheet, piece, sparkline};

const SPARKLINE_ROUNDS: usize = 8;

/// `listings` are absent until the folders have been read. `tags` say what some runs are to the user.
pub fn panels(listings: Option<&[Arc<Listing>]>, tags: &[(&Path, &str)], area: Rect) -> Panels {
    let fill = |sheet: &mut Sheet| {
        let Some(listings) = listings else {
            return title("Runs", []);
        };
        if listings.is_empty() {
            sheet.paragraph(piece(Role::Heading, "There are no runs here yet."));
            sheet.paragraph(piece(
                Role::Muted,
                "If your own loop saves its state here, that opens as soon as it does.",
            ));
        } else {
            let heads = [
                pad("status", 13),
                pad("scores", SPARKLINE_ROUNDS + 1),
                pad_left("best", 5),
                pad_left("tokens", 8),
                pad_left("cost", 8),
            ];
            sheet.spread(
                [piece(Role::Muted, "goal")],
                [piece(Role::Muted, heads.concat())],
            );
        }
        for (listing, branch) in family_tree(listings) {
            sheet.link(Target::Run(listing.path.clone()), |sheet| {
                let own = tags.iter().filter(|(path, _)| *path == listing.path);
                let tags = String::from_iter(own.map(|(_, tag)| format!("  ◆ {tag}")));
                entry(sheet, listing, &branch, &tags)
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
            sheet.link(target, |sheet| sheet.line(line));
        }
        title("Runs", [piece(Role::Text, listings.len().to_string())])
    };
    vec![(Pane::Runs, Panel::new(area, fill))]
}

/// Each fork comes under its parent, with the lines that lead to it from there.
fn family_tree(listings: &[Arc<Listing>]) -> Vec<(&Listing, String)> {
    let header = |at: usize| listings[at].outline.as_ref().ok();
    let by_id: HashMap<&str, usize> = (0..listings.len())
        .filter_map(|at| Some((header(at)?.id.as_str(), at)))
        .collect();
    // Runs of one source have one time, and there a parent comes first. Either rules out a loop.
    let time = |at: usize| header(at).map(|own| own.time);
    let is_older = |a: usize, b: usize| (time(a), a) < (time(b), b);
    let mut children: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    for at in 0..listings.len() {
        let parent = header(at).and_then(|header| by_id.get(header.parent.as_ref()?.id.as_str()));
        children
            .entry(parent.copied().filter(|parent| is_older(*parent, at)))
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

fn entry(sheet: &mut Sheet, listing: &Listing, branch: &str, tags: &str) {
    match &listing.outline {
        Ok(outline) => {
            let name = match &outline.parent {
                Some(parent) if !branch.is_empty() => piece(Role::Text, parent.to_string()),
                _ => piece(Role::Heading, &outline.goal),
            };
            sheet.spread([piece(Role::Muted, branch), name], figures(outline));
            let facts = [&listing.name, &outline.about].map(String::as_str);
            let mut facts = Vec::from_iter(facts.into_iter().chain(outline.status.reason()));
            facts.dedup();
            facts.retain(|fact| *fact != outline.goal);
            sheet.spread(
                [piece(
                    Role::Muted,
                    format!("{}  {}", below(branch), facts.join(" · ")),
                )],
                [piece(Role::Accent, tags)],
            );
        }
        Err(error) => {
            sheet.spread(
                [piece(Role::Text, &listing.name)],
                [piece(Role::Bad, "cannot be read")],
            );
            sheet.line([piece(Role::Muted, format!("  {error}"))]);
        }
    }
}

fn figures(outline: &Outline) -> [Piece; 5] {
    let (scale, usage) = (outline.scale, outline.usage);
    let latest = outline
        .scores
        .iter()
        .skip(outline.scores.len().saturating_sub(SPARKLINE_ROUNDS));
    let shares = latest.map(|score| score.map(|score| score * 100.0 / scale.most()));
    let figure = |text: Option<String>, cells| {
        piece(Role::Text, pad_left(text.as_deref().unwrap_or("-"), cells))
    };
    [
        piece(
            status_role(&outline.status),
            pad(outline.status.label(outline.parent.as_ref()), 13),
        ),
        piece(Role::Accent, pad(&sparkline(shares), SPARKLINE_ROUNDS + 1)),
        figure(outline.best.map(|best| scale.label(best)), 5),
        figure(usage.map(|usage| usage.label()), 8),
        figure(usage.and_then(|usage| usage.cost).map(cost), 8),
    ]
}
