//! Reads one source that a program may be saving states in, and tells which of them are new.

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;

use crate::infer::fields::OUTER;
use crate::infer::trace::{Cause, Frame, Trace};
use crate::run::State;
use crate::sources::{FileSet, Loaded, Location, Reading};
use crate::store::StateFacts;

pub type Saved = (StateFacts, State);

pub struct StateReader {
    source: Loaded,
    /// Whether it counts even if it does not look like a loop's.
    is_wanted: bool,
    /// By the key of a trace and by file: the frames at the last look, and whether this run of the
    /// program wrote them.
    known: HashMap<(String, Option<PathBuf>), (Vec<Frame>, bool)>,
    latest: Timestamp,
}

impl StateReader {
    pub fn new(files: &FileSet, is_named: bool) -> Self {
        Self {
            source: Loaded::new(Location::Files(files.clone())),
            is_wanted: is_named || files.is_series(),
            known: HashMap::new(),
            latest: Timestamp::MIN,
        }
    }

    /// Takes all that has been read for the work of an earlier run.
    pub fn disown(&mut self) {
        self.known
            .values_mut()
            .for_each(|(_, is_fresh)| *is_fresh = false);
    }

    /// With `is_prompt`, no call has begun since the new states were saved.
    pub fn news(&mut self, files: &[PathBuf], reading: &Reading, is_prompt: bool) -> Vec<Saved> {
        let (mut news, now) = (Vec::new(), Timestamp::now());
        if !self.source.refresh(files, reading) || !(self.is_wanted || self.source.may_be_a_loop())
        {
            return news;
        }
        for trace in self.source.traces() {
            let mut by_file: IndexMap<_, Vec<Frame>> = IndexMap::new();
            for frame in trace
                .frames
                .iter()
                .filter(|frame| frame.cause != Cause::Pending)
            {
                let file = frame.file.as_ref().map(|file| file.path.clone());
                by_file.entry(file).or_default().push(frame.clone());
            }
            for (file, frames) in by_file {
                let (old, is_fresh) = self.known.entry((trace.key.clone(), file)).or_default();
                let (first, corrects) = first_new(old, &frames, *is_fresh);
                for (index, frame) in frames.iter().enumerate().skip(first) {
                    let written = frame.file.as_ref().filter(|_| !is_prompt);
                    let written = written.and_then(|file| file.modified.try_into().ok());
                    self.latest = self.latest.max(written.unwrap_or(now).min(now));
                    let facts = StateFacts {
                        // LangGraph saves a checkpoint while the next node runs, so only its own
                        // time is right.
                        at: frame
                            .at
                            .filter(|_| self.source.is_database())
                            .unwrap_or(self.latest),
                        corrects: corrects && index == first,
                        ..facts(&self.source, trace, frame)
                    };
                    news.push((facts, frame.state.clone()));
                }
                *is_fresh |= first < frames.len();
                *old = frames;
            }
        }
        news
    }
}

/// The index of the first frame that is news, and whether that one corrects the last of `old`.
fn first_new(old: &[Frame], new: &[Frame], is_fresh: bool) -> (usize, bool) {
    // What a file says of the whole run moves on to each new last round.
    let own = |frame: &Frame| frame.state.without(|name| name == OUTER);
    let is_same = |(a, b): &(&Frame, &Frame)| {
        (&a.node, a.at) == (&b.node, b.at)
            && (a.state == b.state || (new.len() > old.len() && own(a) == own(b)))
    };
    let shared = old.iter().zip(new).take_while(is_same).count();
    let files = old
        .first()
        .and_then(|a| a.file.as_ref().zip(new.first()?.file.as_ref()));
    // A program that is run again may write a file just as it was.
    let is_rewritten = files.is_some_and(|(a, b)| a.modified != b.modified && a.length == b.length);
    let is_last = is_fresh && shared + 1 == old.len();
    match (old.get(shared), new.get(shared)) {
        (None, None) if is_rewritten && !is_fresh => (0, false),
        (None, _) => (shared, false),
        (Some(a), Some(b)) if is_last && a.writes.is_some() && a.node == b.node => (shared, true),
        _ => (0, false),
    }
}

fn facts(source: &Loaded, trace: &Trace, frame: &Frame) -> StateFacts {
    let path = source.location().path();
    StateFacts {
        source: path.to_string_lossy().trim_start_matches("./").to_owned(),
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
