//! `read`: picks the files that the model is shown, the likeliest first, until their room is full.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;

use super::state::State;
use crate::engine::{Context, Done, Halt};
use crate::loops::needed;
use crate::text::estimate_tokens;
use crate::text::format::plural;

/// Passes over the tree: for the files that the failure names, those that these name, and the rest.
const PASSES: usize = 3;
const MAX_FILES: usize = 60;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let mut sizes = state.tree.files.clone();
    for (path, changed) in &state.changes {
        sizes.insert(path.clone(), estimate_tokens(&changed.text));
    }
    let asked = state.attempts.last().map_or(&[][..], |last| &last.read);
    let mut clues = format!("{}\n{}", cx.settings.goal, state.test_output());
    let (mut lane, mut files) = (cx.lane(), IndexMap::new());
    let mut room = cx.settings.fix.source_tokens;
    for pass in 1..=PASSES {
        let is_break = |c: char| !c.is_alphanumeric() && c != '_' && c != '-';
        let words: HashSet<&str> = clues.split(is_break).collect();
        let rank = |path: &String| {
            let stem = path.rsplit('/').next()?.split('.').next()?;
            let signs = [
                asked.contains(path),
                state.changes.contains_key(path),
                words.contains(stem) && clues.contains(path),
                words.contains(stem),
                pass == PASSES,
            ];
            signs.iter().position(|sign| *sign)
        };
        let unread = sizes.iter().filter(|(path, _)| !files.contains_key(*path));
        let ranked = unread.filter_map(|(path, size)| Some((rank(path)?, *size, path)));
        for (rank, size, path) in ranked.sorted() {
            if files.len() == MAX_FILES || size > room {
                if rank <= 2 {
                    cx.warn(format!(
                        "{path} is not shown to the model, as it does not fit; raise \
                         fix.source_tokens"
                    ));
                }
                continue;
            }
            let text = match state.changes.get(path) {
                Some(changed) => Some(changed.text.clone()),
                None => needed(lane.file(path, &state.tree.digest).await?)?,
            };
            room -= size;
            clues.extend(text.as_deref());
            files.extend(text.map(|text| (path.clone(), text)));
        }
    }
    let note = format!("{} of {}", files.len(), plural(sizes.len(), "file"));
    state.files = files;
    Ok(Done::ok(note))
}
