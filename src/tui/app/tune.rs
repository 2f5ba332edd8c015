//! Tune's part of the workbench: turning knobs, and asking before anything is spent or written.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{App, Effect};
use crate::compare::calibration::{label_for, spot_check};
use crate::render::Role;
use crate::store::notes::{Label, Notes};
use crate::trial::{Rejudging, as_code, judge_call, replacements};
use crate::tui::dialogs::{Dialog, Question};
use crate::tui::keymap::Action;
use crate::tui::screens::tune::knobs;
use crate::tui::screens::{Pane, Screen};
use crate::tui::target::{Blind, Chore, Target};
use crate::tui::tuner::{News, Task};
use crate::tui::widgets::Input;

/// Parts a criterion from its anchors on one line.
const SEPARATOR: &str = " | ";
/// The path under which the judge's prompt goes to the editor.
const PROMPT: &str = "judge prompt";

impl App {
    pub(super) fn request(&mut self, task: Task) -> Option<Effect> {
        if task == Task::Load && std::mem::replace(&mut self.bench.is_loading, true) {
            return None;
        }
        self.bench.is_busy |= matches!(task, Task::Quote(_) | Task::Rejudge(_));
        Some(Effect::Tune(task, self.run.as_ref()?.path.clone()))
    }

    pub(super) fn hear_tuner(&mut self, path: &Path, news: Result<News, String>, notes: Notes) {
        self.bench.notes = notes;
        self.bench.is_busy &= matches!(news, Ok(News::Loaded(_) | News::Done(_)));
        self.bench.is_loading &= !matches!(news, Ok(News::Loaded(_)));
        // A price that was asked for one run must not be confirmed for another.
        let is_stale = self.run.as_ref().is_none_or(|run| run.path != path);
        if is_stale && matches!(news, Ok(News::Proposed(_) | News::Rejudged(_))) {
            return;
        }

        match news {
            Ok(News::Loaded(runs)) => {
                if let Some(open) = &self.run {
                    self.bench.load(open, runs);
                }
            }
            Ok(News::Proposed(proposal)) => {
                // It can be confirmed only here.
                self.screen = Screen::Tune;
                self.push_page(Target::Proposal(Arc::new(proposal)));
            }
            Ok(News::Rejudged(done)) => self.bench.rejudged = Some(done),
            Ok(News::Done(text)) => self.notice = Some((Role::Good, text)),
            Err(error) => self.push_page(Target::Error(error)),
        }
    }

    pub(super) fn perform_in_tune(&mut self, action: Action) -> Option<Effect> {
        match (action, self.pages.last().cloned()) {
            (Action::GoLive, Some(Target::Proposal(proposal))) => {
                self.pages.clear();
                self.lay_out();
                return self.request(proposal.task.clone());
            }
            (Action::Edit, Some(Target::Blind(blind))) => self.ask(Question::Label(blind), ""),
            (Action::Edit | Action::EditInEditor, _) => {
                return self.edit_wording(action == Action::EditInEditor);
            }
            (Action::Remove, _) => drop(self.toggle_dimension()),
            _ => self.turn(if action == Action::Next { 1 } else { -1 }),
        }
        // The sweep scrolls to wherever the threshold now is.
        self.cursors.remove(&Pane::Sweep);
        self.lay_out();
        None
    }

    pub(super) fn selected_knob(&self) -> Option<knobs::Knob> {
        let Some(Target::Knob(key)) = self.target() else {
            return None;
        };
        knobs::all(self.run.as_ref()?, &self.bench)
            .into_iter()
            .find(|knob| knob.key == *key)
    }

    pub(super) fn selected_dimension(&self) -> Option<String> {
        self.selected_knob()
            .filter(|knob| knob.key[0] == "rubric")
            .map(|knob| knob.key[1].clone())
    }

    fn turn(&mut self, by: isize) {
        let Some(knob) = self.selected_knob() else {
            return;
        };
        let value = knob.turned(&self.bench, by);
        match Some(value) == knob.recorded {
            true => self.bench.tuning.unset(&knob.key),
            false => drop(self.bench.tuning.set(knob.key, value.into())),
        }
    }

    /// Removes the selected dimension, or brings it back.
    fn toggle_dimension(&mut self) -> Option<()> {
        let (name, is_added) = (
            self.selected_dimension()?,
            self.selected_knob()?.recorded.is_none(),
        );
        let (is_removed, key) = (
            self.bench.tuning.removes(&name),
            vec!["rubric".to_owned(), name],
        );
        self.bench.tuning.unset(&key);
        (!is_removed && !is_added).then(|| drop(self.bench.tuning.set(key, Value::Null)))
    }

    pub(super) fn ask(&mut self, question: Question, text: &str) {
        self.dialog = Some(Dialog::Ask(question, Input::new(text)));
    }

    fn edit_wording(&mut self, in_editor: bool) -> Option<Effect> {
        let name = self.selected_dimension()?;
        let recorded = self
            .run
            .as_ref()?
            .rounds
            .iter()
            .map(|round| &round.settings["rubric"][&name])
            .rfind(|own| own.is_object());
        let part = |key: &str| {
            self.bench
                .tuning
                .get(&["rubric", &name, key])
                .or(recorded.map(|own| &own[key]))
                .cloned()
                .unwrap_or_default()
        };
        let (criterion, anchors) = (part("criterion"), part("anchors"));
        let lines = Vec::from_iter(
            [&criterion]
                .into_iter()
                .chain(anchors.as_array().into_iter().flatten())
                .filter_map(Value::as_str),
        );
        if in_editor {
            return Some(Effect::Editor {
                path: vec!["rubric".to_owned(), name],
                text: lines.join("\n"),
                extension: "txt",
            });
        }
        self.ask(Question::Wording(name), &lines.join(SEPARATOR));
        None
    }

    pub(super) fn do_chore(&mut self, chore: Chore) -> Option<Effect> {
        let (run, round) = (self.run.as_ref()?, self.round()?.number);
        match chore {
            Chore::Scope => self.bench.is_for_all ^= true,
            Chore::Reset => (self.bench.tuning, self.bench.replacements) = Default::default(),
            Chore::AddDimension => self.ask(Question::NewDimension, ""),
            Chore::Rejudge => self.ask(Question::Rounds, "all"),
            Chore::Noise => self.ask(
                Question::Samples(self.selected.or(run.best_round).unwrap_or(round)),
                "5",
            ),
            Chore::Apply => return self.request(Task::Apply(self.bench.tuning.clone())),
            Chore::Save => return self.request(Task::Preview(self.bench.tuning.clone())),
            Chore::CopyCode => {
                let code = as_code(&self.bench.tuning, run).join("\n");
                self.notice = Some((
                    Role::Good,
                    if code.is_empty() {
                        "Change a value first."
                    } else {
                        "Copied."
                    }
                    .to_owned(),
                ));
                return Some(Effect::Copy(crate::text::inert(&code).into_owned()));
            }
            Chore::EditRequest => {
                let text = self
                    .bench
                    .replacements
                    .iter()
                    .fold(self.judge_prompt()?, |text, (old, new)| {
                        text.replace(old, new)
                    });
                return Some(Effect::Editor {
                    path: vec![PROMPT.to_owned()],
                    text,
                    extension: "md",
                });
            }
            Chore::SpotCheck => {
                let bench = &self.bench;
                let offered = spot_check(&bench.peers.0, &bench.tuning, &bench.notes.labels)?;
                let label = label_for(offered)?;
                let report = offered.round(label.round)?.numbered_report()?;
                self.push_page(Target::Blind(Arc::new(Blind {
                    name: offered.name.clone(),
                    goal: offered.goal.clone(),
                    report,
                    label,
                    most: offered.scale().most(),
                })));
            }
        }
        self.lay_out();
        None
    }

    fn judge_prompt(&self) -> Option<String> {
        let call = self
            .run
            .as_ref()?
            .rounds
            .iter()
            .rev()
            .find_map(|round| judge_call(round))?;
        Some(call.exchange().prompt_text())
    }

    /// What came back from the user's editor.
    pub(super) fn finish_tune_edit(&mut self, path: &[String], text: &str) -> Option<Effect> {
        match path {
            [_, name] => {
                return self.answer(
                    Question::Wording(name.clone()),
                    &Vec::from_iter(text.lines()).join(SEPARATOR),
                );
            }
            _ => self.bench.replacements = replacements(&self.judge_prompt()?, text),
        }
        self.lay_out();
        None
    }

    /// A bad answer leaves the question open, with what was typed.
    pub(super) fn answer(&mut self, question: Question, text: &str) -> Option<Effect> {
        let task = self
            .take_answer(&question, text.trim())
            .unwrap_or_else(|error| {
                self.notice = Some((Role::Warn, format!("{error:#}")));
                self.ask(question, text);
                None
            });
        self.lay_out();
        self.request(task?)
    }

    fn take_answer(&mut self, question: &Question, text: &str) -> Result<Option<Task>> {
        let (run, bench) = (
            self.run.as_ref().context("no run is open")?,
            &mut self.bench,
        );
        let number = || {
            text.replace([',', '_'], "")
                .replace(['k', 'K'], "e3")
                .parse::<f64>()
                .ok()
                .filter(|own| own.is_finite())
                .context("type a number")
        };
        let asked = |rounds, samples| Rejudging {
            rounds,
            samples,
            tuning: bench.tuning.clone(),
            replacements: bench.replacements.clone(),
        };
        match question {
            Question::Value(key) => bench.tuning.set(key.clone(), number()?.into())?,
            Question::Wording(name) => set_wording(&mut bench.tuning, name, text)?,
            Question::NewDimension => {
                let (name, wording) = text
                    .split_once([':', '：'])
                    .context("write it as name: what it asks")?;
                set_wording(&mut bench.tuning, name.trim(), wording)?;
                bench.tuning.weigh_new_dimensions(run);
            }
            Question::Rounds => {
                return Ok(Some(Task::Quote(asked(
                    Rejudging::rounds_in(text, run)?,
                    None,
                ))));
            }
            Question::Samples(round) => {
                let times = text
                    .parse()
                    .ok()
                    .filter(|own| (2..=100).contains(own))
                    .context("type a number from 2 to 100")?;
                return Ok(Some(Task::Quote(asked(
                    Rejudging::rounds_in(&round.to_string(), run)?,
                    Some(times),
                ))));
            }
            Question::Label(blind) => {
                let person = number()?;
                ensure!(
                    (0.0..=blind.most).contains(&person),
                    "give a score from 0 to {}",
                    blind.most
                );
                self.pages.clear();
                return Ok(Some(Task::Label(Label {
                    person,
                    ..blind.label.clone()
                })));
            }
        }
        Ok(None)
    }
}

fn set_wording(tuning: &mut crate::compare::Tuning, name: &str, text: &str) -> Result<()> {
    let mut parts = text
        .split(SEPARATOR.trim())
        .map(str::trim)
        .filter(|part| !part.is_empty());
    let criterion = parts
        .next()
        .filter(|_| !name.is_empty())
        .context("give it a name, and say what it asks")?;
    tuning.set(
        ["rubric", name, "criterion"].map(String::from).into(),
        criterion.into(),
    )?;
    tuning.set(
        ["rubric", name, "anchors"].map(String::from).into(),
        parts.collect(),
    )
}
