//! Hides the secrets in a source's traces, before anything is made of them.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::infer::trace::{Cause, Trace};
use crate::run::{SharedField, Standing, State};
use crate::text::secrets::{by_shape, hide_secrets, is_name, may_hold_secret};

/// Each thread looks at all of its first state, and then only at what changes.
const LEAST_STATES_PER_THREAD: usize = 64;

/// Hides secrets in one reading of a source after another, looking at each state only once.
#[derive(Default)]
pub struct Redactor {
    /// The states of the reading before, by address: each as it was, and as it is shown.
    earlier: FxHashMap<usize, [State; 2]>,
    seen: FxHashMap<usize, [State; 2]>,
}

impl Redactor {
    /// With `keeps_states`, only the texts around the states are hidden.
    pub fn hide(&mut self, traces: &mut [Trace], keeps_states: bool) {
        traces.iter_mut().for_each(hide_texts);
        if keeps_states {
            return;
        }
        let mut new = Vec::new();
        for frame in traces.iter_mut().flat_map(|trace| &mut trace.frames) {
            let address = frame.state.address();
            self.seen.extend(self.earlier.remove_entry(&address));
            match self.seen.get(&address) {
                Some([_, hidden]) => frame.state = hidden.clone(),
                None => new.push((frame.state.clone(), &mut frame.state)),
            }
        }
        let share = new.len().div_ceil(rayon::current_num_threads());
        (new.par_chunks_mut(share.max(LEAST_STATES_PER_THREAD))).for_each(|states| {
            let mut hider = Hider::default();
            states.iter_mut().for_each(|(_, state)| hider.state(state));
        });
        for (original, hidden) in new {
            (self.seen).insert(original.address(), [original, hidden.clone()]);
        }
    }

    /// Forgets the states that the reading which has just ended no longer had.
    pub fn end_reading(&mut self) {
        self.earlier = std::mem::take(&mut self.seen);
    }
}

fn hide_texts(trace: &mut Trace) {
    let mut texts = vec![&mut trace.key];
    texts.extend(trace.branch.iter_mut().map(|branch| &mut branch.parent));
    texts.extend(trace.details.iter_mut().map(|(_, text)| text));
    texts.extend(&mut trace.warnings);
    if let Standing::Before(text) | Standing::Waiting(text) | Standing::Failed(text) =
        &mut trace.standing
    {
        texts.push(text);
    }
    for frame in &mut trace.frames {
        texts.push(&mut frame.note);
        texts.extend(
            frame
                .node
                .iter_mut()
                .chain(frame.writes.iter_mut().flatten()),
        );
        if let Cause::Failure(error) = &mut frame.cause {
            texts.push(error);
        }
    }
    for text in texts {
        *text = by_shape(text).into_owned();
    }
}

/// Keeps shared what the states share. Its maps go by address, and hold each original so that no
/// address is used twice.
#[derive(Default)]
struct Hider {
    fields: FxHashMap<*const SharedField, [Arc<SharedField>; 2]>,
    items: FxHashMap<*const Value, [Arc<Value>; 2]>,
}

impl Hider {
    fn state(&mut self, state: &mut State) {
        match state {
            // Its source holds it too, so to change it is to copy it.
            State::Whole(value) if may_hold_secret(value) => hide_secrets(Arc::make_mut(value)),
            State::Whole(_) => {}
            State::Shared(fields) => {
                let hide = |(name, field): (&String, _)| {
                    (by_shape(name).into_owned(), self.field(name, field))
                };
                *fields = Arc::new(fields.iter().map(hide).collect());
            }
        }
    }

    fn field(&mut self, name: &str, field: &Arc<SharedField>) -> Arc<SharedField> {
        if let Some([_, hidden]) = self.fields.get(&Arc::as_ptr(field)) {
            return hidden.clone();
        }
        // A short list may be a header's name and its value, which only show together.
        let hidden = match field.items().filter(|items| items.len() > 2) {
            Some(items) => {
                let hidden = Vec::from_iter(items.iter().map(|item| self.item(name, item)));
                (hidden != items).then(|| SharedField::list(hidden))
            }
            None => changed(name, field.value()).map(SharedField::Plain),
        };
        let hidden = hidden.map_or_else(|| field.clone(), Arc::new);
        (self.fields).insert(Arc::as_ptr(field), [field.clone(), hidden.clone()]);
        hidden
    }

    fn item(&mut self, name: &str, item: &Arc<Value>) -> Arc<Value> {
        let [_, hidden] = self.items.entry(Arc::as_ptr(item)).or_insert_with(|| {
            let hidden = changed(name, item).map_or_else(|| item.clone(), Arc::new);
            [item.clone(), hidden]
        });
        hidden.clone()
    }
}

/// `value` as a line of text. Once it is text, the names that mark its secrets no longer show.
pub fn preview(name: &str, value: &Value) -> String {
    crate::text::preview(&hidden(name, value))
}

/// `value` with its secrets hidden, if it has any.
fn changed(name: &str, value: &Value) -> Option<Value> {
    let is_suspect = is_name(name) || may_hold_secret(value);
    (is_suspect.then(|| hidden(name, value))).filter(|hidden| hidden != value)
}

/// The name of its field may be what marks `value` as a secret.
fn hidden(name: &str, value: &Value) -> Value {
    let mut field = Value::from_iter([(name, value.clone())]);
    hide_secrets(&mut field);
    let mut values = field
        .as_object_mut()
        .into_iter()
        .flat_map(|fields| fields.values_mut());
    values.next().map(Value::take).unwrap_or_default()
}
