//! What Tune needs typed, and what it does with the answers.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::Value;

use super::{Tune, jobs};
use crate::render::Styled;
use crate::store::notes::Label;
use crate::text::one_line;
use crate::trial::Rejudging;
use crate::tui::app::Update;
use crate::tui::dialogs::Prompt;
use crate::tui::ui::Ui;

/// Parts a criterion from its anchors on one line.
const SEPARATOR: &str = " | ";
const WORDING: &str = "what it asks | an anchor | another anchor";
const PRICE_FIRST: &str = "The price is shown before anything is sent.";

pub enum Question {
    /// The number for a key.
    Value(Vec<String>),
    /// The wording of the dimension with that name.
    Wording(String),
    NewDimension,
    /// The rounds to judge again.
    Rounds,
    /// How often to judge that round.
    Samples(u32),
    /// A person's score for a report, and the most that it may be.
    Label(Label, f64),
}

impl Question {
    pub fn ask(self, text: &str, ui: &mut Ui) {
        let (title, advice) = match &self {
            Self::Value(key) => (key.join("."), "Type a number.".into()),
            Self::Wording(name) => (format!("Wording of {name}"), WORDING.into()),
            Self::NewDimension => ("New dimension".into(), format!("name: {WORDING}")),
            Self::Rounds => (
                "Rounds to re-judge".into(),
                format!("2, 1,3, 2-4 or all. {PRICE_FIRST}"),
            ),
            Self::Samples(round) => (format!("Times to judge round {round}"), PRICE_FIRST.into()),
            Self::Label(_, most) => ("Your score".into(), format!("From 0 to {most}.")),
        };
        let then = Box::new(|text| self.answer(text));
        ui.open_dialog(Prompt::new(title, advice, text, then));
    }

    /// A bad answer leaves the question open, with what was typed.
    fn answer(self, text: String) -> Update {
        Update::screen(move |tune: &mut Tune, ui| {
            if let Err(error) = tune.take_answer(&self, text.trim(), ui) {
                ui.say(format!("{error:#}").warn());
                self.ask(&text, ui);
            }
        })
    }
}

fn number(text: &str) -> Result<f64> {
    let is_thousands = |group: &str| group.chars().take_while(char::is_ascii_digit).count() == 3;
    ensure!(
        text.split(',').skip(1).all(is_thousands) && !text.starts_with("0,"),
        "write decimals with a point, as in 0.85"
    );
    let number = text
        .replace([',', '_'], "")
        .replace(['k', 'K'], "e3")
        .parse()
        .ok();
    number
        .filter(|number: &f64| number.is_finite())
        .context("type a number")
}

impl Tune {
    /// Asks for the criterion and the anchors of a dimension.
    pub(super) fn reword(&mut self, name: &str, in_editor: bool, ui: &mut Ui) -> Option<()> {
        let rounds = ui.run.as_ref()?.rounds.iter();
        let mut recorded = rounds.map(|round| &round.settings["rubric"][name]);
        let recorded = recorded
            .rfind(|table| table.is_object())
            .unwrap_or(&Value::Null);
        let part = |key| {
            self.tuning
                .get(&["rubric", name, key])
                .unwrap_or(&recorded[key])
        };
        let anchors = part("anchors").as_array().into_iter().flatten();
        let lines = [part("criterion")]
            .into_iter()
            .chain(anchors)
            .filter_map(Value::as_str);
        let lines = lines.map(one_line).collect_vec();
        let question = Question::Wording(name.to_owned());
        if in_editor {
            let then = |text: String| question.answer(text.lines().join(SEPARATOR));
            ui.open_editor(lines.join("\n"), "txt", Box::new(then));
        } else {
            question.ask(&lines.join(SEPARATOR), ui);
        }
        Some(())
    }

    fn take_answer(&mut self, question: &Question, text: &str, ui: &mut Ui) -> Result<()> {
        let run = ui.run.as_ref().context("no run is open")?;
        let rejudging = |rounds: &str, samples| {
            anyhow::Ok(Rejudging {
                rounds: Rejudging::rounds_in(rounds, run)?,
                samples,
                tuning: self.tuning.clone(),
                replacements: self.replacements.clone(),
            })
        };
        match question {
            Question::Value(key) => self.tuning.set(key.clone(), number(text)?.into())?,
            Question::Wording(name) => self.set_wording(name, text)?,
            Question::NewDimension => {
                let parts = text.split_once([':', '：']);
                let (name, wording) = parts.context("write it as name: what it asks")?;
                self.set_wording(name.trim(), wording)?;
                self.tuning.weigh_new_dimensions(run);
            }
            Question::Rounds => jobs::quote(rejudging(text, None)?, ui),
            Question::Samples(round) => {
                let times = text.parse().ok().filter(|times| (2..=100).contains(times));
                let times = times.context("type a number from 2 to 100")?;
                jobs::quote(rejudging(&round.to_string(), Some(times))?, ui);
            }
            Question::Label(label, most) => {
                let person = number(text)?;
                ensure!(
                    (0.0..=*most).contains(&person),
                    "give a score from 0 to {most}"
                );
                ui.pages.clear();
                jobs::add_label(
                    Label {
                        person,
                        ..label.clone()
                    },
                    ui,
                );
            }
        }
        Ok(())
    }

    fn set_wording(&mut self, name: &str, text: &str) -> Result<()> {
        let parts = text.split(SEPARATOR).map(str::trim);
        let mut parts = parts.filter(|part| !part.is_empty());
        let criterion = parts.next().filter(|_| !name.is_empty());
        let criterion = criterion.context("give it a name, and say what it asks")?;
        let key = |field| ["rubric", name, field].map(String::from).to_vec();
        self.tuning.set(key("criterion"), criterion.into())?;
        self.tuning.set(key("anchors"), parts.collect())
    }
}
