//! The job that holds a replay's cursor, and carries out one order at a time.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::Replay;
use crate::engine::Controls;
use crate::replay::{Consent, Cursor, Edit, Stop, Until};
use crate::sources;
use crate::store::Position;
use crate::tui::app::Update;
use crate::tui::jobs::{Context, Slot};
use crate::tui::ui::Ui;
use crate::tui::watcher::Request;

pub const REPLAY: Slot = Slot::Quiet("replay");

pub enum Order {
    Seek(Position),
    Back,
    Run { until: Until, is_live: bool },
    Edit(Edit),
    Fork,
}

/// Starts a replay of the run at `path`, which lasts for as long as the sender is kept.
pub fn start(path: PathBuf, ui: &mut Ui) -> UnboundedSender<Order> {
    let (orders, mut inbox) = unbounded_channel();
    ui.spawn(REPLAY, async move |context: Context| {
        let controls = context.controls(REPLAY);
        let mut cursor = match open(&path, &context) {
            Ok(cursor) => cursor,
            Err(error) => {
                return Ok(Update::screen(|replay: &mut Replay, ui| {
                    replay.end(ui);
                    ui.fail(error);
                }));
            }
        };
        while let Some(order) = inbox.recv().await {
            context.go_on();
            let result = obey(order, &mut cursor, &context, &controls).await;
            let result = show(&cursor, &context).and(result);
            context.send(Update::screen(|replay: &mut Replay, ui| {
                replay.conclude(result, ui)
            }));
        }
        Ok(Update::none())
    });
    orders
}

fn open(path: &Path, context: &Context) -> Result<Cursor> {
    let (followed, _) = sources::open_run(path, &context.reading())?;
    let stepper = context
        .stepper
        .clone()
        .filter(|_| followed.run().provenance.is_external());
    Cursor::new(followed, stepper, context.out.clone())
}

async fn obey(
    order: Order,
    cursor: &mut Cursor,
    context: &Context,
    controls: &Controls,
) -> Result<Option<Stop>> {
    match order {
        Order::Seek(position) => cursor.seek(position)?,
        Order::Back => cursor.back()?,
        Order::Edit(edit) => cursor.edit(edit)?,
        Order::Fork => cursor.fork()?,
        Order::Run { until, is_live } => {
            let consent = if is_live {
                Consent::Screen
            } else {
                Consent::Nobody
            };
            let on_step = |cursor: &Cursor, _| _ = show(cursor, context);
            return cursor
                .run(until, consent, true, controls, on_step)
                .await
                .map(Some);
        }
    }
    Ok(None)
}

fn show(cursor: &Cursor, context: &Context) -> Result<()> {
    let view = cursor.view()?;
    context.watch(Request::Refresh);
    context.send(Update::screen(|replay: &mut Replay, ui| {
        replay.show(view, ui)
    }));
    Ok(())
}
