//! The ways in which files lay out their rounds.
//!
//! Each layout proposes the readings that it can make of a source, and `ranking` weighs them by
//! their values. A new layout is a file here and a line in [`LAYOUTS`].

mod columns;
mod evidence;
mod joined;
mod nested;
mod ranking;
mod records;
mod sections;
mod text_files;
mod text_table;

use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::Mapping;
use super::decode::Content;
use super::fields::vocabulary::is_counter;
use super::names::{Name, Part};
use super::trace::{FileFacts, Frame, Trace};
use crate::run::Doubt;

const LAYOUTS: [fn(Input) -> Vec<Candidate>; 7] = [
    records::propose,
    nested::propose,
    columns::propose,
    sections::propose,
    text_table::propose,
    text_files::propose,
    joined::propose,
];

/// One file, decoded.
#[derive(Clone)]
pub struct Document {
    pub file: Arc<FileFacts>,
    pub name: Name,
    pub content: Arc<Content>,
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// One file, or the files of a series in order.
    pub documents: &'a [Document],
    /// The files beside a series that may hold other parts of its rounds.
    pub companions: &'a [Document],
    pub mapping: &'a Mapping,
}

/// What was made of a source.
#[derive(Default)]
pub struct Chosen {
    /// The traces of a group have the same fields.
    pub groups: Vec<Vec<Trace>>,
    /// The other readings that fit about as well.
    pub doubt: Option<Doubt>,
    /// Why it is no loop, as the rest of a sentence that starts with its name.
    pub refusal: Option<String>,
    /// The most rounds of any run.
    rounds: usize,
}

impl Chosen {
    pub fn of(groups: Vec<Vec<Trace>>) -> Self {
        Self {
            groups,
            ..Self::default()
        }
    }
}

/// One way to read a source.
struct Candidate {
    /// What `--map rounds=` calls it.
    name: String,
    traces: Vec<Trace>,
    /// What the layout itself adds to the weight of the values.
    prior: f64,
    standard: Standard,
}

/// What a candidate must show before it is taken for a loop.
#[derive(Clone, Copy, PartialEq)]
enum Standard {
    /// Nothing more: its names say that these are rounds.
    Declared,
    /// That each item follows from the one before.
    Order,
    /// That most items were scored, criticised or revised.
    Verdicts,
    OrderAndVerdicts,
    /// That most items were scored.
    Scores,
    /// That most were scored, and that something counts them.
    CountedScores,
}

impl Candidate {
    /// `layout` is for the user, as in "a round for each row".
    fn new(name: &str, layout: &str, mut traces: Vec<Trace>, standard: Standard) -> Self {
        for trace in &mut traces {
            layout.clone_into(&mut trace.layout);
        }
        Self {
            name: name.to_owned(),
            traces,
            prior: 0.0,
            standard,
        }
    }

    fn weighing(self, prior: f64) -> Self {
        Self { prior, ..self }
    }
}

impl Document {
    fn records(&self) -> &[Arc<Value>] {
        self.content.records()
    }

    fn text(&self) -> Option<&str> {
        self.content.text()
    }

    fn frame(&self, state: impl Into<Arc<Value>>) -> Frame {
        Frame {
            file: Some(self.file.clone()),
            state: crate::run::State::Whole(state.into()),
            ..Frame::default()
        }
    }

    /// The file as the round that the bare number in its name gives.
    fn numbered(&self) -> Self {
        let mut document = self.clone();
        Arc::make_mut(&mut document.file).round = self.name.place();
        document
    }

    /// The name of a run that has this file to itself, or its folder's if that is numbered.
    pub fn run_name(&self) -> String {
        let path = &self.file.path;
        let named = path.parent().filter(|_| self.name.is_in_numbered_folder());
        let name = named.unwrap_or(path).file_stem().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }
}

impl Input<'_> {
    /// The text of the source, if it is one text file that is not named as one round.
    fn log(&self) -> Option<(&Document, &str)> {
        let only = self.documents.iter().exactly_one().ok()?;
        Some((only, only.text().filter(|_| only.file.round.is_none())?))
    }
}

pub fn choose(input: Input) -> Chosen {
    let is_round = |document: &Document| {
        let is_named_part = matches!(document.name.part, Part::Draft | Part::Review);
        document.name.round.is_some() || (is_named_part && document.text().is_some())
    };
    if input.documents.len() < 2 && input.companions.is_empty() {
        return ranked(input);
    }
    // `state_1.json` may be a round, and `run_1.json` a whole run. Only their contents tell.
    if !input.documents.iter().any(is_round)
        && !count_on(input.documents)
        && let Some(runs) = as_whole_runs(input)
    {
        return runs;
    }
    let [documents, companions] = [input.documents, input.companions]
        .map(|documents| documents.iter().map(Document::numbered).collect_vec());
    ranked(Input {
        documents: &documents,
        companions: &companions,
        ..input
    })
}

fn ranked(input: Input) -> Chosen {
    let candidates = LAYOUTS.iter().flat_map(|propose| propose(input));
    ranking::best(candidates.collect(), input.mapping)
}

fn alone(document: &Document, mapping: &Mapping) -> Chosen {
    ranked(Input {
        documents: std::slice::from_ref(document),
        companions: &[],
        mapping,
    })
}

/// Whether each file is one state, whose counter is one more than the last file's.
fn count_on(documents: &[Document]) -> bool {
    let counter = |document: &Document| {
        let mut fields = document
            .records()
            .iter()
            .exactly_one()
            .ok()?
            .as_object()?
            .iter();
        fields.find_map(|(name, value)| value.as_u64().filter(|_| is_counter(name)))
    };
    let mut pairs = documents.iter().map(counter).tuple_windows();
    documents.len() > 1
        && pairs.all(|(a, b)| a.zip(b).is_some_and(|(a, b)| b.checked_sub(a) == Some(1)))
}

/// Absent unless some file has several rounds by itself.
fn as_whole_runs(input: Input) -> Option<Chosen> {
    let mut all = Chosen::default();
    for document in input.documents {
        let mut chosen = alone(document, input.mapping);
        if chosen.refusal.is_none() {
            let name = document.run_name();
            (chosen.groups.iter_mut().flatten()).for_each(|trace| trace.nest_under(&name));
            all.groups.extend(chosen.groups);
            all.doubt = all.doubt.or(chosen.doubt);
            all.rounds = all.rounds.max(chosen.rounds);
        }
    }
    (all.rounds > 1).then_some(all)
}

/// Gives each trace a key of its own: its name if they all differ, and else its place.
fn name_apart(traces: &mut [Trace]) {
    let is_single = traces.len() == 1;
    let names = || traces.iter().map(|trace| &trace.key);
    if is_single || !names().all_unique() || names().any(String::is_empty) {
        for (nth, trace) in (1..).zip(traces) {
            trace.key = if is_single {
                String::new()
            } else {
                format!("run-{nth}")
            };
        }
    }
}
