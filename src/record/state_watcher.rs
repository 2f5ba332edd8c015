//! Notices the states that a running program saves, and none that were there before it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jiff::Timestamp;

use crate::infer::trace::{Cause, Frame, Trace};
use crate::run::State;
use crate::sources::{FileSet, Loaded, Location, Reading};
use crate::store::StateFacts;

/// The source, the key of the trace, and the file.
type Group = (FileSet, String, Option<PathBuf>);

pub struct StateWatcher {
    root: PathBuf,
    reading: Reading,
    sources: BTreeMap<FileSet, Loaded>,
    /// The frames that each group had when it was last looked at, and whether the
    /// program wrote them.
    known: HashMap<Group, (Vec<Frame>, bool)>,
}

impl StateWatcher {
    /// `root` is a folder, a file or a series, and need not exist yet.
    pub fn new(root: &Path, reading: &Reading) -> Self {
        let reading = Reading {
            is_live: true,
            ..reading.clone()
        };
        let mut tracker = Self {
            root: root.to_owned(),
            reading,
            sources: BTreeMap::new(),
            known: HashMap::new(),
        };
        tracker.news();
        tracker
            .known
            .values_mut()
            .for_each(|(_, is_own)| *is_own = false);
        tracker
    }

    /// What has been saved since the last call.
    pub fn news(&mut self) -> Vec<(StateFacts, State)> {
        let mut news = Vec::new();
        for (origin, files) in FileSet::all_at(&self.root) {
            let source = self
                .sources
                .entry(origin.clone())
                .or_insert_with(|| Loaded::new(Location::Files(origin.clone())));
            let has_changed = source.refresh(&files, &self.reading);
            if !has_changed
                || !(source.may_be_a_loop() || origin.is_series() || !self.root.is_dir())
            {
                continue;
            }
            for trace in source.traces() {
                let mut by_file: IndexMap<_, Vec<Frame>> = IndexMap::new();
                for frame in trace
                    .frames
                    .iter()
                    .filter(|frame| frame.cause != Cause::Pending)
                {
                    by_file
                        .entry(frame.file.as_ref().map(|file| file.path.clone()))
                        .or_default()
                        .push(frame.clone());
                }
                for (file, frames) in by_file {
                    let (old, is_own) = self
                        .known
                        .entry((origin.clone(), trace.key.clone(), file))
                        .or_default();
                    let (first, corrects) = first_new(old, &frames, *is_own);
                    let facts = |(at, frame): (usize, &Frame)| {
                        let facts = StateFacts {
                            corrects: corrects && at == first,
                            ..facts(source, trace, frame)
                        };
                        (facts, frame.state.clone())
                    };
                    news.extend(frames.iter().enumerate().skip(first).map(facts));
                    *is_own |= first < frames.len();
                    *old = frames;
                }
            }
        }
        news
    }
}

/// The index of the first frame that is news, and whether that one corrects the last of `old`.
fn first_new(old: &[Frame], new: &[Frame], is_own: bool) -> (usize, bool) {
    let is_same =
        |(a, b): &(&Frame, &Frame)| (&a.state, &a.node, a.at) == (&b.state, &b.node, b.at);
    let shared = old.iter().zip(new).take_while(is_same).count();
    let files = old
        .first()
        .and_then(|a| a.file.as_ref().zip(new.first()?.file.as_ref()));
    // A program that is run again may write a file just as it was.
    let is_rewritten = files.is_some_and(|(a, b)| a.modified != b.modified && a.length == b.length);
    match (old.get(shared), new.get(shared)) {
        (None, None) if is_rewritten && !is_own => (0, false),
        (None, _) => (shared, false),
        (Some(a), Some(b))
            if is_own && shared + 1 == old.len() && a.writes.is_some() && a.node == b.node =>
        {
            (shared, true)
        }
        _ => (0, false),
    }
}

fn facts(source: &Loaded, trace: &Trace, frame: &Frame) -> StateFacts {
    StateFacts {
        // LangGraph saves a checkpoint while the next node runs, so only its own time is right.
        at: frame
            .at
            .filter(|_| source.is_database())
            .unwrap_or_else(Timestamp::now),
        source: source
            .location()
            .path()
            .to_string_lossy()
            .trim_start_matches("./")
            .to_owned(),
        trace: trace.key.clone(),
        cause: frame.cause.clone(),
        node: frame.node.clone(),
        writes: frame.writes.clone(),
        is_event: trace.is_events,
        round: frame.file.as_ref().and_then(|file| file.round),
        score: frame.file.as_ref().and_then(|file| file.score),
        ..StateFacts::default()
    }
}
