//! Whether a replay came to what was recorded.

use indexmap::IndexSet;
use serde_json::Value;

use super::Answers;
use crate::compare::diff::{Change, json_changes};
use crate::run::Run;
use crate::text::format::{plural, some_of};

/// The top-level fields in which two states differ, but for how Python happened to write them.
pub fn differing_fields(recorded: &Value, now: &Value) -> Vec<String> {
    let [recorded, now] = &[recorded, now].map(|state| {
        let mut state = state.clone();
        crate::text::secrets::hide_secrets(&mut state);
        state
    });
    let says_nothing = |value: &Option<Value>| match value {
        None | Some(Value::Null) => true,
        // An object that JSON cannot hold, with its address.
        Some(Value::String(text)) => is_placeholder(text),
        Some(Value::Array(items)) => items.is_empty(),
        Some(Value::Object(fields)) => fields.is_empty(),
        Some(_) => false,
    };
    let matters = |Change { path, from, to }: &Change| {
        let numbers = from
            .as_ref()
            .and_then(Value::as_f64)
            .zip(to.as_ref().and_then(Value::as_f64));
        // LangChain gives each message a random id.
        let is_random = path.len() > 1
            && path.last().is_some_and(|key| key == "id")
            && from
                .iter()
                .chain(to)
                .all(|id| id.as_str().is_some_and(|id| id.len() >= 32));
        !(says_nothing(from) && says_nothing(to))
            && numbers.is_none_or(|(a, b)| a != b)
            && !is_random
    };
    let changes = json_changes(recorded, now).into_iter().filter(matters);
    IndexSet::<_>::from_iter(changes.filter_map(|change| change.path.into_iter().next()))
        .into_iter()
        .collect()
}

/// Such as `<IndexFlatL2>` or `<faiss.Index at 0x7f…>`, and not `<p>text</p>`.
fn is_placeholder(text: &str) -> bool {
    let inner = text
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix('>'));
    inner.is_some_and(|own| {
        own.contains(" at 0x") || own.chars().all(|c| c.is_alphanumeric() || c == '_')
    })
}

pub(super) fn against(run: &Run, recorded: &Run, answers: &Answers) -> Vec<String> {
    let (replayed, live): (Vec<_>, Vec<_>) = run.calls().partition(|call| call.inherited);
    let mut notes = vec![format!(
        "{} answered from the recording, {} live",
        plural(replayed.len(), "call"),
        live.len()
    )];
    let unused = answers.unused().count();
    let difference = run.rounds.iter().find_map(|round| {
        let before = recorded.round(round.number)?.state()?;
        let fields = differing_fields(&before.value(), &round.state()?.value());
        (!fields.is_empty()).then(|| {
            format!(
                "round {} differs from the recording in {}",
                round.number,
                some_of(fields.iter())
            )
        })
    });
    let (count, recorded_count) = (run.rounds.len(), recorded.rounds.len());
    notes.extend(match difference {
        Some(difference) if !live.is_empty() => Some(difference),
        Some(difference) => Some(format!("warning: {difference}")),
        None if count != recorded_count => Some(format!(
            "it has {}, and the recording {recorded_count}",
            plural(count, "round")
        )),
        None if run.rounds.iter().any(|round| round.file.is_some()) => Some(format!(
            "the states of {} are as recorded",
            plural(count, "round")
        )),
        None => None,
    });
    notes.extend((unused > 0 && live.is_empty()).then(|| {
        format!(
            "warning: the program did not make {} of the recording",
            plural(unused, "call")
        )
    }));
    notes
}

impl Answers {
    /// What `--ignore` let pass.
    pub fn notes(&self) -> Vec<String> {
        self.ignored
            .iter()
            .map(|(recorded, now)| format!("--ignore took “{now}” for the recorded “{recorded}”"))
            .collect()
    }
}
