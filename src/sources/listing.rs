//! A run in outline, for lists.

use std::path::PathBuf;

use jiff::Timestamp;

use super::{Loaded, journal};
use crate::run::{Direction, Parent, Run, Scale, Status, Usage};
use crate::store::{RunFolder, Summary};

const NO_MODEL: &str = "no model";

#[derive(Debug, PartialEq)]
pub struct Listing {
    pub path: PathBuf,
    pub name: String,
    /// The outline, or why the run cannot be read.
    pub outline: Result<Outline, String>,
}

#[derive(Debug, PartialEq)]
pub struct Outline {
    pub id: String,
    pub parent: Option<Parent>,
    /// When a built-in or traced run began, or when another's files last changed.
    pub time: Option<Timestamp>,
    pub goal: String,
    pub tags: Vec<String>,
    pub status: Status,
    pub scale: Scale,
    pub direction: Direction,
    pub scores: Vec<Option<f64>>,
    pub best: Option<f64>,
    pub usage: Option<Usage>,
    /// The run's model, or where it was read from.
    pub about: String,
}

impl Listing {
    pub fn tags(&self) -> &[String] {
        self.outline.as_ref().map_or(&[], |outline| &outline.tags)
    }

    pub(super) fn of_summary(folder: &RunFolder, summary: Summary) -> Self {
        let scores = summary
            .rounds
            .iter()
            .map(|round| round.decision.outcome.score);
        let best = (summary.rounds.iter()).find(|round| Some(round.round) == summary.best_round);
        let model = summary.settings.models.iter().next();
        let outline = Outline {
            id: summary.header.id,
            parent: summary.header.parent,
            time: Some(summary.header.started),
            goal: summary.goal,
            tags: summary.header.tags,
            status: summary.status,
            scale: Scale::default(),
            direction: Direction::Higher,
            scores: scores.collect(),
            best: best.and_then(|round| round.decision.outcome.score),
            usage: Some(summary.usage),
            about: model.map_or(NO_MODEL, |(_, model)| &model.model).to_owned(),
        };
        Self {
            path: folder.path().to_owned(),
            name: journal::name(folder.path()),
            outline: Ok(outline),
        }
    }

    /// A listing for each run of `source`, after one that says why it has none or why its server
    /// gives no more.
    pub(super) fn of_source(source: &Loaded) -> Vec<Self> {
        let listing = |run: &Run| Self {
            path: run.path.clone(),
            name: run.name.clone(),
            outline: Ok(outline(run, source)),
        };
        let failure = |error: &String| Self {
            path: source.location().path(),
            name: source.location().place().1,
            outline: Err(error.clone()),
        };
        let is_told = source.runs().is_empty() || source.location().address().is_some();
        let failure = source.errors().first().filter(|_| is_told).map(failure);
        (failure.into_iter().chain(source.runs().iter().map(listing))).collect()
    }
}

fn outline(run: &Run, source: &Loaded) -> Outline {
    let finished = run.rounds.iter().filter(|round| round.is_finished);
    let outcomes = (run.earlier.iter().copied()).chain(finished.map(|round| round.outcome()));
    let has_no_start = run.provenance.is_external() && !source.is_bulky();
    let changed_at = source.changed_at().filter(|_| has_no_start);
    let changed_at = changed_at.and_then(|time| time.try_into().ok());
    Outline {
        id: run.id.clone(),
        parent: run.parent.clone(),
        time: changed_at.or(run.started),
        goal: run.goal.clone(),
        tags: run.tags.clone(),
        status: run.status.clone(),
        scale: run.scale(),
        direction: run.direction,
        scores: outcomes.map(|outcome| outcome.score).collect(),
        best: run.best_round.and_then(|best| run.round(best)?.score()),
        usage: run.usage(),
        about: match run.models.as_deref() {
            None => source.location().place().1,
            Some([]) => NO_MODEL.to_owned(),
            Some(models) => models.join(" + "),
        },
    }
}
