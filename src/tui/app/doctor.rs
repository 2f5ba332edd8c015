//! From a finding, or a gap of the ledger, to its evidence.

use super::App;
use crate::doctor::Spot;
use crate::tui::screens::Screen;
use crate::tui::target::{Item, Target};

impl App {
    pub(super) fn go_to_evidence(&mut self, target: &Target) -> Option<()> {
        let (round, spot) = match target {
            Target::Finding(at) => {
                let finding = self.diagnosis.findings.get(*at)?;
                (*finding.rounds.last()?, finding.spot.clone())
            }
            Target::Entry(at) => self
                .diagnosis
                .ledger
                .get(*at)?
                .sightings
                .last()
                .map(|seen| (seen.round, Spot::Gap(seen.index)))?,
            _ => return None,
        };
        self.select_round(round);
        // A page opens over the Doctor, so that Esc leads back to the finding.
        let page = |item| Target::Item(round, item);
        match spot {
            Spot::Round => self.screen = Screen::Rounds,
            Spot::Diff => (self.screen, self.comparison.marked) = (Screen::Diff, None),
            Spot::Score => self.push_page(page(Item::Score)),
            Spot::Gap(at) => self.push_page(page(Item::Gap(at))),
            Spot::Query(at) => self.push_page(page(Item::Query(at))),
            Spot::Call(step, at) => self.push_page(page(Item::Call(step, at))),
            Spot::Sentence(sentence) => self.push_page(page(Item::Claim(sentence))),
        }
        Some(())
    }
}
