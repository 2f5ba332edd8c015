//! The rounds of the last reading of a source, so that only those with new frames are made again.

use std::collections::HashMap;
use std::iter::zip;
use std::sync::Arc;

use super::Assembler;
use crate::infer::cut::{CutTrace, RoundSpan};
use crate::infer::trace::Frame;
use crate::run::{Round, Run};

#[derive(Default)]
pub struct KnownRounds {
    earlier: HashMap<Key, Known>,
    seen: HashMap<Key, Known>,
}

/// A trace's key, and the address of its first state.
type Key = (String, Option<usize>);

/// A run, with all that its rounds were made from.
struct Known {
    assembler: Arc<Assembler>,
    is_events: bool,
    frames: Vec<Frame>,
    spans: Vec<RoundSpan>,
    goal: String,
    rounds: Vec<Arc<Round>>,
}

impl KnownRounds {
    /// The first rounds of `cut`, as far as they would be made just as they were, and the goal by
    /// which their gaps were numbered. No round depends on a frame after its own.
    pub(super) fn take(&mut self, cut: &CutTrace, by: &Assembler) -> (Vec<Arc<Round>>, String) {
        let is_alike = |it: &Known| *it.assembler == *by && it.is_events == cut.trace.is_events;
        let Some(mut known) = self.earlier.remove(&key(cut)).filter(is_alike) else {
            return Default::default();
        };
        let frames = zip(&known.frames, &cut.trace.frames);
        let same_frames = frames.take_while(|(old, new)| old.is_same(new)).count();
        let spans = zip(&known.spans, &cut.spans);
        let same = spans.take_while(|(old, new)| old == new && new.frames.end <= same_frames);
        known.rounds.truncate(same.count());
        (known.rounds, known.goal)
    }

    pub(super) fn keep(&mut self, cut: &CutTrace, by: &Arc<Assembler>, run: &Run) {
        let known = Known {
            assembler: by.clone(),
            is_events: cut.trace.is_events,
            frames: cut.trace.frames.clone(),
            spans: cut.spans.clone(),
            goal: run.goal.clone(),
            rounds: run.rounds.clone(),
        };
        self.seen.insert(key(cut), known);
    }

    /// Forgets the runs that the reading which has just ended no longer had.
    pub fn end_reading(&mut self) {
        self.earlier = std::mem::take(&mut self.seen);
    }
}

fn key(cut: &CutTrace) -> Key {
    let first = cut.trace.frames.first();
    (cut.trace.key.clone(), first.map(|it| it.state.address()))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};
    use serde_json::json;

    use super::*;
    use crate::infer::trace::Trace;
    use crate::infer::{Mapping, runs, runs_after};

    fn read(frames: &[Frame], known: &mut KnownRounds) -> Vec<Run> {
        let traces = vec![Trace::new("", frames.to_vec())];
        let runs = runs_after(traces, &Mapping::default(), known);
        known.end_reading();
        runs
    }

    #[test]
    fn only_the_new_round_is_made() {
        let state = |round| json!({ "round": round, "score": 50 + round, "gaps": ["No costs"] });
        let frames = [1, 2, 3, 4].map(state).map(Frame::of);
        let mut known = KnownRounds::default();
        let [before, after] = [3, 4].map(|count| read(&frames[..count], &mut known).remove(0));
        assert!(Arc::ptr_eq(&before.rounds[2], &after.rounds[2]));
        let gap = &after.rounds[3].gaps.as_ref().unwrap()[0];
        assert_eq!((gap.id, gap.since), (1, 1));
    }

    /// Logs in which the scale, the goal and the fields may all turn out otherwise than they began.
    fn any_frames() -> impl Strategy<Value = Vec<Frame>> {
        let gaps = vec![
            "No cost of turbines",
            "Turbine costs are missing",
            "缺少淤积数据",
        ];
        let fields = (
            select(vec![0.5, 7.0, 60.0, 70.0, 80.0]),
            subsequence(gaps, 0..=3),
            subsequence(vec!["https://a.example", "https://b.example"], 0..=2),
            select(vec!["Tides", "Tides", "Tides", "Turbine costs"]),
            select(vec![None, None, Some("write"), Some("judge")]),
        );
        let frame = |(at, (score, gaps, docs, topic, node)): (_, (_, _, _, _, Option<&str>))| {
            let state = json!({
                "round": at, "score": score, "gaps": gaps, "queries": gaps, "docs": docs,
                "report": format!("# {topic}\nDraft {at}"), "tokens": at * 100,
            });
            Frame {
                node: node.map(String::from),
                ..Frame::of(state)
            }
        };
        vec(fields, 2..9).prop_map(move |all| (1..).zip(all).map(frame).collect())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_growing_source_reads_as_it_would_afresh(frames in any_frames()) {
            let mut known = KnownRounds::default();
            for count in 1..=frames.len() {
                let traces = vec![Trace::new("", frames[..count].to_vec())];
                let fresh = runs(traces, &Mapping::default());
                let grown = read(&frames[..count], &mut known);
                prop_assert_eq!(format!("{grown:?}"), format!("{fresh:?}"));
            }
        }
    }
}
