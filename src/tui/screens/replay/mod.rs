//! The debugger: the steps with a cursor, the state, and what the last step did.

mod editing;
mod job;
mod last_step;
mod pages;
mod program;
mod tree;
mod view;

use ratatui::layout::Rect;
use tokio::sync::mpsc::UnboundedSender;

use self::job::Order;
pub use self::pages::DivergencePage;
pub use self::program::held;
use self::tree::{Folds, Node};
use super::rounds::Rounds;
use super::{Event, Screen};
use crate::record::HeldCall;
use crate::render::Piece;
use crate::replay::{ReplayView, Stop, Until};
use crate::store::Position;
use crate::tui::app::{Command, shared_command};
use crate::tui::keymap::Action;
use crate::tui::live::Progress;
use crate::tui::pages::{self as shared_pages, CallPage, Item, RoundItem};
use crate::tui::ui::Ui;
use crate::tui::watcher::{Purpose, Request};
use crate::tui::widgets::Panel;

#[derive(Default)]
pub struct Replay {
    /// Absent until a replay has begun.
    pub view: Option<ReplayView>,
    stop: Option<Stop>,
    orders: Option<UnboundedSender<Order>>,
    /// How many orders have not been answered yet.
    pub pending: usize,
    /// How far the last order was to go, and so how far going live will.
    until: Option<Until>,
    folds: Folds,
    /// What was typed for an edit of a node, or of any setting, until the edit is accepted.
    draft: Option<(Option<Node>, String)>,
    /// The call at which the program that is being recorded waits.
    held: Option<HeldCall>,
    has_held: bool,
}

impl Replay {
    /// Begins before the selected step, or else before the selected round.
    pub fn begin_at_selection(&mut self, ui: &mut Ui) -> Option<()> {
        let position = match ui.selected() {
            Some(&RoundItem(round, Item::Step(step) | Item::Call(step, _))) => {
                Position { round, step }
            }
            _ => Position::start_of(ui.round()?.1.number),
        };
        self.begin(position, ui)
    }

    fn begin(&mut self, position: Position, ui: &mut Ui) -> Option<()> {
        self.end(ui);
        ui.show::<Self>();
        if program::is_running(ui) {
            return None;
        }
        self.orders = Some(job::start(ui.run.as_ref()?.path.clone(), ui));
        self.order(Order::Seek(position), ui);
        Some(())
    }

    fn end(&mut self, ui: &mut Ui) {
        *self = Self {
            held: self.held.take(),
            ..Self::default()
        };
        (ui.live_replay, ui.has_replay_edits) = (None, false);
        ui.jobs.cancel(job::REPLAY);
    }

    fn order(&mut self, order: Order, ui: &mut Ui) {
        let Some(orders) = &self.orders else { return };
        if let Order::Run { until, is_live } = order {
            self.until = Some(until);
            ui.live_replay = is_live.then(Progress::default);
        }
        _ = orders.send(order);
        self.pending += 1;
        self.stop = None;
        ui.pages.clear();
    }

    fn show(&mut self, view: ReplayView, ui: &mut Ui) {
        if self.view.as_ref().is_some_and(|old| old.path != view.path) {
            ui.watch(Request::Open(view.path.clone(), Purpose::Fork));
        }
        let tree = ui.panes.panel(view::TREE);
        if let Some(node) = tree.and_then(|tree| ui.panes.selected_in::<Node>(tree)) {
            ui.panes.select(view::TREE, node.clone());
        }
        ui.panes.reset(view::TIMELINE);
        ui.panes.reset(view::LAST_STEP);
        ui.has_replay_edits = !view.unsaved.is_empty();
        self.view = Some(view);
    }

    /// Takes the answer to an order.
    fn conclude(&mut self, result: anyhow::Result<Option<Stop>>, ui: &mut Ui) {
        self.pending = self.pending.saturating_sub(1);
        ui.live_replay.take_if(|_| self.pending == 0);
        match result {
            Err(error) => self.refuse(format!("{error:#}"), ui),
            Ok(stop) => (self.stop, self.draft) = (stop, None),
        }
        match &self.stop {
            Some(Stop::Diverged(divergence)) => {
                ui.pages.clear();
                ui.open_page(DivergencePage(*divergence.clone(), self.until));
            }
            Some(Stop::Raised(traceback)) => ui.fail(format!(
                "{traceback}\n\nThe state is as it was. Mend the code, and step again."
            )),
            _ => {}
        }
    }

    fn refuse(&self, mut error: String, ui: &mut Ui) {
        if self.draft.is_some() {
            error += "\n\nNothing was changed. Editing it again brings back what you typed.";
        }
        ui.fail(error);
    }
}

fn order(order: Order) -> Command {
    Command::screen(|replay: &mut Replay, ui| replay.order(order, ui))
}

impl Screen for Replay {
    fn name(&self, _: &Ui) -> String {
        "Replay".to_owned()
    }

    fn lay_out(&mut self, ui: &Ui, area: Rect) -> Option<Vec<Panel>> {
        if program::is_running(ui) {
            return Some(program::panels(ui.run.as_ref()?, self.held.as_ref(), area));
        }
        Some(view::panels(
            ui,
            ui.run.as_ref()?,
            self.view.as_ref()?,
            &self.folds,
            area,
        ))
    }

    fn command(&self, action: Action, ui: &Ui) -> Option<Command> {
        let run = |until| {
            order(Order::Run {
                until,
                is_live: false,
            })
        };
        let call = ui.selected::<CallPage>().cloned();
        Some(match action {
            _ if ui.has_page() => return None,
            Action::Breakpoints => shared_command(action, ui)?.hint("break"),
            _ if program::is_running(ui) => program::command(action, self.held.as_ref(), ui)?,
            Action::Open if call.is_some() => {
                Command::ui(|ui| call.map(|call| ui.open_page(call))).hint("open")
            }
            Action::Copy if call.is_some() => {
                Command::ui(|ui| call.map(|call| ui.copy(&shared_pages::text_of(&call, ui))))
                    .hint("copy")
            }
            Action::Open | Action::Copy if ui.selected::<Node>().is_some() => {
                editing::read_command(action)
            }
            _ if ui.live_replay.is_some() => return None,
            Action::Open => order(Order::Seek(*ui.selected()?)).hint("open"),
            Action::Next => run(Until::Steps(1)).hint("step"),
            Action::Previous => order(Order::Back),
            Action::Run(Until::Round) => run(Until::Round).hint("round"),
            Action::Run(until) => run(until).hint("continue"),
            _ => editing::edit_command(action, self.view.as_ref(), ui)?,
        })
    }

    fn enter(&mut self, ui: &mut Ui) {
        // A round's snapshot stands where the next round starts.
        if let Some((_, round)) = ui.round().filter(|_| self.view.is_none()) {
            self.begin(Position::start_of(round.number + 1), ui);
        }
    }

    fn handle(&mut self, event: Event, ui: &mut Ui) {
        if matches!(
            event,
            Event::RunOpened | Event::RunClosed | Event::FieldPicked
        ) {
            self.end(ui);
        }
        // A program that has ended, or a replay that has, leaves nothing to show here.
        if ui.is_showing::<Self>() && self.orders.is_none() && !program::is_running(ui) {
            ui.show::<Rounds>();
        }
    }

    fn status(&self, ui: &Ui) -> Option<Vec<Piece>> {
        if program::is_running(ui) {
            return Some(program::standing(self.held.as_ref()?, ui));
        }
        let both = ui.run.as_ref().zip(self.view.as_ref());
        Some(both.map_or(Vec::new(), |(run, view)| view::standing(self, run, view)))
    }
}
