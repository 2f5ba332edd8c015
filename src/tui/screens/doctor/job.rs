//! Keeps the diagnosis of the open run up to date, without holding up the run itself.

use super::Doctor;
use crate::doctor::{Diagnosis, Given, Health, diagnose};
use crate::render::Styled;
use crate::store::notes::Notes;
use crate::tui::app::Update;
use crate::tui::jobs::{Context, Slot};
use crate::tui::ui::Ui;

pub const DIAGNOSIS: Slot = Slot::Quiet("diagnosis");

pub fn start(ui: &mut Ui) -> Option<()> {
    let run = ui.run.clone()?;
    ui.spawn(DIAGNOSIS, async move |context: Context| {
        let given = Given::by(&Notes::read(&context.out), &run);
        // A pool of its own, and a core to spare, so that the next round is read meanwhile.
        let threads = rayon::current_num_threads().saturating_sub(1).max(1);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()?;
        Ok(diagnosed(pool.install(|| diagnose(&run, given))))
    });
    Some(())
}

pub fn diagnosed(diagnosis: Diagnosis) -> Update {
    Update::screen(|doctor: &mut Doctor, ui| {
        ui.diagnosis = diagnosis;
        if !doctor.is_stale && std::mem::take(&mut doctor.has_loop_ended) {
            announce_stall(ui);
        }
    })
}

fn announce_stall(ui: &mut Ui) {
    if ui.diagnosis.answer.health == Health::NotConverging && ui.notice.is_none() {
        let offer = ui
            .diagnosis
            .remedy_to_try()
            .map(|_| ", and t tries the doctor's remedy");
        let offer = offer.unwrap_or_default();
        ui.say(format!("The loop has stalled. 6 shows why{offer}.").accent());
    }
}
