//! The two groups into which runs are put, to be compared.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use crate::render::Styled;
use crate::sources::{self, Listing};
use crate::text::format::some_of;
use crate::trial::Comparison;
use crate::tui::app::Update;
use crate::tui::jobs::{Context, Slot};
use crate::tui::pages::ComparisonPage;
use crate::tui::ui::Ui;

const COMPARING: Slot = Slot::Announced("Comparing…");
const LETTERS: [&str; 2] = ["A", "B"];

/// The index of each run's group.
#[derive(Default)]
pub struct Groups(HashMap<PathBuf, usize>);

impl Groups {
    pub fn letter_of(&self, path: &Path) -> Option<&'static str> {
        Some(LETTERS[*self.0.get(path)?])
    }

    pub fn are_both_filled(&self) -> bool {
        self.0.values().unique().count() == LETTERS.len()
    }

    /// Moves `first` on from no group to A, to B and to none again, and `others` along with it.
    pub fn move_on<'a>(
        &mut self,
        first: &'a Listing,
        others: impl Iterator<Item = &'a Listing>,
        ui: &mut Ui,
    ) {
        let next = self.0.get(&first.path).map_or(0, |at| at + 1);
        for listing in others.chain([first]) {
            self.0.insert(listing.path.clone(), next);
        }
        self.0.retain(|_, at| *at < LETTERS.len());
        let counts = self.0.values().counts();
        let [a, b] = [0, 1].map(|at| counts.get(&at).copied().unwrap_or(0));
        let advice = if self.are_both_filled() {
            "c compares them."
        } else {
            "Press it again for the other group."
        };
        ui.say(format!("A has {a}, and B has {b}. {advice}").accent());
    }

    pub fn compare(&self, ui: &mut Ui) {
        let sides = [0, 1].map(|side| {
            let members = self.0.iter().filter(|(_, at)| **at == side);
            members.map(|(path, _)| path.clone()).sorted().collect_vec()
        });
        ui.spawn(COMPARING, async move |context: Context| {
            let reading = context.reading().of_figures();
            let open = |path: &PathBuf| Ok(sources::open_run(path, &reading)?.0.run().clone());
            let [a, b] = sides.map(|paths| paths.par_iter().map(open).collect::<Result<Vec<_>>>());
            let sides = [a?, b?];
            let names = sides.each_ref().map(|runs| {
                let is_common = |tag: &&String| runs.iter().all(|run| run.tags.contains(tag));
                let tag = runs.iter().flat_map(|run| &run.tags).find(is_common);
                tag.map_or_else(
                    || some_of(runs.iter().map(|run| &run.name)),
                    |tag| format!("#{tag}"),
                )
            });
            let comparison = Comparison::of([&names[0], &names[1]], sides)?;
            Ok(Update::ui(|ui| {
                ui.open_page(ComparisonPage {
                    comparison,
                    notes: Vec::new(),
                })
            }))
        });
    }
}
