//! Shows a person in full what a run is waiting for, before they approve, reject or signal.

use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use tui_input::Input;

use super::popup::{Popup, WIDTH};
use super::{Dialog, input};
use crate::launch::{self, Answering};
use crate::render::{Piece, Sheet, Styled};
use crate::run::{Response, Status, Suspension};
use crate::tui::app::{App, Command};
use crate::tui::live;
use crate::tui::ui::Ui;
use crate::tui::widgets::title;

pub struct Respond {
    to: Suspension,
    /// The kind of response; its text is in `input`.
    response: Response,
    input: Input,
}

impl Respond {
    /// The command that opens the dialog, if `response` is what the run waits for.
    pub fn command(ui: &Ui, response: Response) -> Option<Command> {
        let run = ui.run.as_ref().filter(|run| !run.is_sub_loop())?;
        let is_idle = ui.live_run.is_none() && ui.live_replay.is_none();
        let to = match &run.status {
            Status::Suspended(why) if is_idle && why.reason == response.answers() => why.clone(),
            _ => return None,
        };
        let input = Input::default();
        let dialog = Self {
            to,
            response,
            input,
        };
        Some(Command::ui(|ui| ui.open_dialog(dialog)))
    }

    fn write(&self, sheet: &mut Sheet, advice: Piece) -> Position {
        let caret = match self.response {
            Response::Approved => Position::ORIGIN,
            Response::Rejected(_) => input::write(sheet, "reason ", &self.input),
            Response::Signal(_) => input::write(sheet, "text ", &self.input),
        };
        sheet.paragraph(advice);
        sheet.blank();
        sheet.paragraph(self.to.message.plain());
        caret
    }
}

impl Dialog for Respond {
    fn input(&mut self) -> &mut Input {
        &mut self.input
    }

    fn has_choices(&self) -> bool {
        false
    }

    fn submit(self: Box<Self>, App { ui, .. }: &mut App) {
        let path = ui.run.as_ref().map(|run| run.path.clone());
        let Some((path, layers)) = path.zip(ui.usable_layers()) else {
            return;
        };
        // The flags that a run began with must not undo what has been tuned since.
        let layers = layers.vouching();
        let (mut response, shown) = (self.response, self.to.awaits);
        if let Response::Rejected(text) | Response::Signal(text) = &mut response {
            *text = self.input.value().trim().to_owned();
        }
        live::launch(ui, None, async move |_| {
            launch::resume(&path, &layers, Some(Answering { response, shown })).await
        });
    }

    fn draw(&self, ui: &Ui, buffer: &mut Buffer) -> Position {
        let (name, effect) = match self.response {
            Response::Approved => ("Approve", "runs it"),
            Response::Rejected(_) => ("Reject", "tells the model"),
            Response::Signal(_) => ("Signal", "gives this to the model"),
        };
        let mut advice = format!("Enter {effect}, and the run goes on.").muted();
        let rows = Popup::measure(ui, |sheet| self.write(sheet, advice.clone()));
        let popup = Popup::new(ui, WIDTH, rows);
        if popup.rows() < rows {
            advice = "This does not fit here. Esc and then i shows all of it.".warn();
        }
        let write = |sheet: &mut Sheet| self.write(sheet, advice);
        popup.draw(title(name, []), ui, buffer, write)
    }
}
