//! `read`: picks the files that the model is shown, the likeliest first, until their room is full.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;

use super::state::State;
use crate::engine::{Context, Done, Halt};
use crate::loops::needed;
use crate::text::estimate_tokens;
use crate::text::format::plural;

/// Those that the failure leads to, then those that these name, then any that still fit.
const PASSES: usize = 3;
const MAX_FILES: usize = 60;

pub async fn step(state: &mut State, cx: &Context<'_>) -> Result<Done, Halt> {
    let own = (state.changes.iter()).map(|(path, own)| (path.clone(), estimate_tokens(&own.text)));
    let sizes = BTreeMap::from_iter(state.tree.files.clone().into_iter().chain(own));
    let asked = state.attempts.last().map_or(&[][..], |own| &own.read);
    let failure = state.results.as_ref().map_or("", |own| &own.output);
    let mut clues = format!("{}\n{failure}", cx.settings.goal);
    let (mut lane, mut files) = (cx.lane(), IndexMap::new());
    let mut room = cx.settings.fix.source_tokens;
    for pass in 1..=PASSES {
        let words = HashSet::<&str>::from_iter(
            clues.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-'),
        );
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
        let mut ranked =
            Vec::from_iter(unread.filter_map(|(path, size)| Some((rank(path)?, *size, path))));
        ranked.sort();
        for (rank, size, path) in ranked {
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
    state.files = files;
    Ok(Done::ok(format!(
        "{} of {}",
        state.files.len(),
        plural(sizes.len(), "file")
    )))
}
