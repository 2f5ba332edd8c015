//! What Tune offers to do, below its knobs.

use super::question::Question;
use super::{Tune, jobs, knobs};
use crate::compare::calibration::{spot_check, spot_checks_due};
use crate::render::Styled;
use crate::run::{FieldRole, Run, Status};
use crate::trial::{as_code, judge_call, replacements};
use crate::tui::app::Update;
use crate::tui::ui::Ui;

#[derive(Clone, Copy, strum::VariantArray)]
pub enum TuneAction {
    NoGaps,
    Scope,
    AddDimension,
    EditPrompt,
    Rejudge,
    Noise,
    SpotCheck,
    Apply,
    Save,
    CopyCode,
    Reset,
}

impl Tune {
    /// The text of an action's row; absent where it does not apply.
    pub(super) fn label(&self, action: TuneAction, run: &Run) -> Option<String> {
        let (is_built_in, is_judged) = (run.provenance.is_built_in(), knobs::is_judged(run));
        let is_reworded = !self.replacements.is_empty();
        Some(match action {
            TuneAction::Scope if self.peers.len() < 2 => return None,
            TuneAction::Scope if self.is_for_all => "Show this run alone".into(),
            TuneAction::Scope => format!("Show all {} runs", self.peers.len()),
            TuneAction::AddDimension if is_judged => "Add a dimension…".into(),
            TuneAction::EditPrompt if is_reworded => "Edit the judge's prompt… ✓".into(),
            TuneAction::EditPrompt if !is_built_in && judge_prompt(run).is_some() => {
                "Edit the judge's prompt…".into()
            }
            TuneAction::Rejudge if is_judged => "Re-judge rounds…".into(),
            TuneAction::Noise if is_judged => "Measure the judge's noise…".into(),
            TuneAction::SpotCheck => {
                let due = spot_checks_due(&self.peers, &self.tuning, &self.notes.labels);
                (due > 0).then(|| format!("Spot check ({due} due)…"))?
            }
            TuneAction::Apply if is_built_in && run.status == Status::Running => {
                "Apply from the next round".into()
            }
            TuneAction::Save if is_built_in => "Save to loop.toml…".into(),
            TuneAction::Save if run.provenance.is_external() => "Save as my loop's rules…".into(),
            TuneAction::NoGaps if run.provenance.is_external() && !run.lacks(FieldRole::Gaps) => {
                let answer = self
                    .tuning
                    .policy(run.policy, run)
                    .no_gaps
                    .map(|stops| if stops { "yes" } else { "no" });
                format!("Stops on no gaps: {}", answer.unwrap_or("not known"))
            }
            TuneAction::CopyCode if !is_built_in => "Copy as code".into(),
            TuneAction::Reset if is_reworded || !self.tuning.is_empty() => "Reset".into(),
            _ => return None,
        })
    }

    pub(super) fn perform(&mut self, action: TuneAction, ui: &mut Ui) -> Option<()> {
        let (run, round) = ui.round()?;
        match action {
            TuneAction::NoGaps => {
                let stops = self.tuning.policy(run.policy, run).no_gaps != Some(true);
                _ = self
                    .tuning
                    .set(vec!["stop".to_owned(), "no_gaps".to_owned()], stops.into());
            }
            TuneAction::Scope => self.is_for_all ^= true,
            TuneAction::Reset => (self.tuning, self.replacements) = Default::default(),
            TuneAction::AddDimension => Question::NewDimension.ask("", ui),
            TuneAction::Rejudge => Question::Rounds.ask("all", ui),
            TuneAction::Noise => {
                let round = ui.selected_round.or(run.best_round).unwrap_or(round.number);
                Question::Samples(round).ask("5", ui);
            }
            TuneAction::Apply => jobs::apply(self.tuning.clone(), ui),
            TuneAction::Save => jobs::preview_saving(self.tuning.clone(), ui),
            TuneAction::CopyCode => match as_code(&self.tuning, run).join("\n") {
                code if code.is_empty() => ui.say("Change a value first.".warn()),
                code => ui.copy(&code),
            },
            TuneAction::EditPrompt => {
                let recorded = judge_prompt(run)?;
                let replace = |text: String, (old, new): &(String, String)| text.replace(old, new);
                let text = self.replacements.iter().fold(recorded.clone(), replace);
                let then = move |edited: String| {
                    let changes = replacements(&recorded, &edited);
                    Update::screen(|tune: &mut Self, _| tune.replacements = changes)
                };
                ui.open_editor(text, "md", Box::new(then));
            }
            TuneAction::SpotCheck => {
                let drawn = spot_check(&self.peers, &self.tuning, &self.notes.labels)?;
                jobs::open_spot_check(drawn.path.clone(), ui);
            }
        }
        Some(())
    }
}

fn judge_prompt(run: &Run) -> Option<String> {
    let call = run
        .rounds
        .iter()
        .rev()
        .find_map(|round| judge_call(round))?;
    Some(call.exchange().prompt_text())
}
