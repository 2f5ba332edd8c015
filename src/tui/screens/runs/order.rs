//! Which runs are listed, and in what order.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::answers::Answers;
use crate::run::Direction;
use crate::sources::{Listing, Outline};

#[derive(Default)]
pub struct Order {
    pub sort: Sort,
    /// Words, each of which a listed run must have.
    pub filter: String,
}

#[derive(Clone, Copy, Default, PartialEq, strum::Display)]
pub enum Sort {
    #[default]
    #[strum(to_string = "newest first")]
    Date,
    #[strum(to_string = "best first")]
    Score,
    #[strum(to_string = "least healthy first")]
    Health,
    #[strum(to_string = "most tokens first")]
    Tokens,
    #[strum(to_string = "by goal")]
    Goal,
}

impl Sort {
    pub fn next(self) -> Self {
        match self {
            Self::Date => Self::Score,
            Self::Score => Self::Health,
            Self::Health => Self::Tokens,
            Self::Tokens => Self::Goal,
            Self::Goal => Self::Date,
        }
    }
}

/// A run, with the lines of the tree that lead to it from its parent.
pub type Row<'a> = (&'a Arc<Listing>, String);

impl Order {
    /// Whether the health of a run that is not on screen could bring it there.
    pub fn needs_every_verdict(&self) -> bool {
        self.sort == Sort::Health || !self.filter.is_empty()
    }

    /// `listings` come newest first, and runs that rank equally stay so.
    pub fn rows<'a>(&self, listings: &'a [Arc<Listing>], answers: &Answers) -> Vec<Row<'a>> {
        let filter = self.filter.to_lowercase().replace("not ", "not-");
        let is_wanted = |listing: &&Arc<Listing>| {
            let (text, states) = (searchable(listing), states(listing, answers));
            // A state counts only from its start, or `accepted` would find `not-accepted`.
            let has = |word| text.contains(word) || states.iter().any(|it| it.starts_with(word));
            filter.split_whitespace().all(has)
        };
        let listings = listings.iter();
        let mut wanted = listings
            .filter(|it| filter.is_empty() || is_wanted(it))
            .collect_vec();
        match self.sort {
            Sort::Date => return family_tree(&wanted),
            Sort::Score => wanted.sort_by(|a, b| merit(b).total_cmp(&merit(a))),
            Sort::Health => wanted.sort_by_cached_key(|listing| {
                let health = answers.of(listing).map(|answer| answer.health);
                (health.is_none(), health)
            }),
            Sort::Tokens => wanted
                .sort_by_key(|it| Reverse(outline(it).and_then(|it| Some(it.usage?.tokens())))),
            Sort::Goal => {
                wanted.sort_by_cached_key(|it| outline(it).map(|it| it.goal.to_lowercase()))
            }
        }
        wanted.into_iter().map(|it| (it, String::new())).collect()
    }
}

fn outline(listing: &Listing) -> Option<&Outline> {
    listing.outline.as_ref().ok()
}

/// The best score, as a share of its scale where that has a limit. Higher is better.
fn merit(listing: &Listing) -> f64 {
    let merit = |run: &Outline| {
        let merit = run.direction.merit(run.best?);
        Some(match (run.scale.limit(), run.direction) {
            (Some(most), Direction::Higher) => merit / most,
            (Some(most), Direction::Lower) => 1.0 + merit / most,
            (None, _) => merit,
        })
    };
    outline(listing).and_then(merit).unwrap_or(f64::MIN)
}

/// The name, the tags, the goal and the model, in lower case.
fn searchable(listing: &Listing) -> String {
    let mut words = vec![listing.name.clone()];
    words.extend(listing.tags().iter().map(|tag| format!("#{tag}")));
    words.extend(
        outline(listing)
            .into_iter()
            .flat_map(|run| [run.goal.clone(), run.about.clone()]),
    );
    words.join("\n").to_lowercase().replace("not ", "not-")
}

/// The health and the status, each as one word.
fn states(listing: &Listing, answers: &Answers) -> Vec<String> {
    let health = answers.of(listing).map(|answer| answer.health.name());
    let status = outline(listing).map(|run| run.status.label(run.parent.as_ref()));
    Vec::from_iter(
        health
            .into_iter()
            .chain(status)
            .map(|it| it.replace(' ', "-")),
    )
}

/// Puts each fork under its parent.
fn family_tree<'a>(listings: &[&'a Arc<Listing>]) -> Vec<Row<'a>> {
    let (all, outline) = (0..listings.len(), |at: usize| outline(listings[at]));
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
    let mut pending = Vec::from_iter(roots.into_iter().rev().map(|at| (at, String::new())));
    let mut tree = Vec::new();
    while let Some((at, branch)) = pending.pop() {
        let below = branch.replace('├', "│").replace('└', " ");
        for (nth, fork) in children.remove(&Some(at)).into_iter().flatten().enumerate() {
            pending.push((fork, below.clone() + if nth == 0 { "└ " } else { "├ " }));
        }
        tree.push((listings[at], branch));
    }
    tree
}
