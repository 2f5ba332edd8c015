//! Tells a loop's files from the other files in a folder.

use std::path::PathBuf;

use itertools::Itertools;

use super::copies::are_copies;
use super::{FileSet, Loaded};
use crate::infer::names::Name;
use crate::run::{ChosenBy, FieldRole, Run};

/// Whether the user named each source or it may be a loop's, since a folder has other files too.
pub(super) fn wanted(roots: &[PathBuf], sources: &[&Loaded], has_journals: bool) -> Vec<bool> {
    let is_named = |source: &Loaded| roots.contains(&source.location().path());
    let mut wanted = sources
        .iter()
        .map(|it| is_named(it) || it.may_be_a_loop())
        .collect_vec();
    let loops = wanted
        .iter()
        .positions(|is_wanted| *is_wanted)
        .collect_vec();
    let has_states = has_journals || loops.iter().any(|at| !sources[*at].is_bare_markdown());
    let copies = are_copies(&loops.iter().map(|at| sources[*at]).collect_vec());
    for (at, is_copy) in loops.into_iter().zip(copies) {
        let is_report = has_states && sources[at].is_bare_markdown();
        wanted[at] = is_named(sources[at]) || !(is_copy || is_report);
    }
    wanted
}

impl Loaded {
    /// Whether a source that was come across in a folder is worth showing.
    pub fn may_be_a_loop(&self) -> bool {
        let name = Name::of(&self.location().path());
        let is_unreadable_text = self.traces().is_empty() && (name.is_text || name.is_table);
        let is_damaged = self.runs().is_empty()
            && !self.errors().is_empty()
            && !self.is_refused
            && !is_unreadable_text;
        !self.is_plain_data()
            || is_damaged
            || self.runs().iter().any(|run| self.looks_like_a_loop(run))
    }

    fn looks_like_a_loop(&self, run: &Run) -> bool {
        let member = self.location().path().to_string_lossy().replace('*', "1");
        let is_numbered_series = Name::of(member.as_ref()).round.is_some()
            && self.location().file_set().is_some_and(FileSet::is_series);
        let mut docs = run.rounds.iter().flat_map(|round| &round.docs);
        let is_cited_report = self.is_markdown() && docs.any(|doc| doc.label.is_some());
        let found = || run.fields.iter().filter(|field| field.source().is_some());
        let verdict = [FieldRole::Round, FieldRole::Score, FieldRole::Gaps];
        let is_judged = verdict.into_iter().any(|role| !run.lacks(role))
            && found().any(|field| field.path.is_some())
            && found().count() > 1;
        is_numbered_series
            || (run.rounds.len() > 1
                && (self.is_markdown()
                    || !run.lacks(FieldRole::Score)
                    || run.doubt.is_some()
                    || run.rounds[0].mark.is_some()))
            || is_cited_report
            || is_judged
            || found().any(|field| field.by != ChosenBy::Name)
    }
}
