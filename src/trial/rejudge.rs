//! Judges recorded reports again, and keeps the calls and the verdicts in a fork.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::json;

use super::judges::{self, About};
use crate::compare::{Tuning, what_if};
use crate::config::{Layer, Layers};
use crate::engine::hash;
use crate::record::{CallSink, Servers};
use crate::replay::{self, Stepper};
use crate::run::{Call, Evaluation, Parent, Round, Run, Scale, Usage};
use crate::sources::Followed;
use crate::store::notes::{Noise, Note, Notes};
use crate::store::{self, Ending, Event, Journal, RunFolder, Tail, Verdict};
use crate::text::format::{self, plural};
use crate::text::truncate;

/// What is to be judged, and how differently.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rejudging {
    pub rounds: Vec<u32>,
    /// How often the one round is judged, to measure the noise.
    pub samples: Option<usize>,
    pub tuning: Tuning,
    /// Each text in a recorded request, and what is to stand for it.
    pub replacements: Vec<(String, String)>,
}

/// What the user has named to judge with.
#[derive(Clone)]
pub struct JudgeOptions {
    pub layers: Layers,
    pub stepper: Option<Stepper>,
    /// The servers of the program that is being recorded, where `layers` are not to decide.
    pub servers: Option<Servers>,
    pub out: PathBuf,
    /// Whether the user has seen the servers on screen, which allows those that only the run names.
    pub is_confirmed: bool,
}

#[derive(Clone, Debug)]
pub struct Rejudged {
    /// Whose scores they are.
    pub judge: String,
    /// Each round's old evaluation with its new verdict; for noise, with each sample.
    pub rows: Vec<(Evaluation, Verdict)>,
    pub is_noise: bool,
    /// Whether the new scores are on the scale, and by the rubric, of the old.
    pub is_comparable: bool,
    pub fork: PathBuf,
    pub usage: Usage,
}

impl Rejudging {
    /// Reads `2`, `1,3`, `2-4` or `all`, as some of the rounds that have a report.
    pub fn rounds_in(text: &str, run: &Run) -> Result<Vec<u32>> {
        let with_report = run
            .rounds
            .iter()
            .filter(|round| round.is_finished && round.report.is_some());
        let known = with_report.map(|round| round.number).collect_vec();
        ensure!(
            !known.is_empty(),
            "{} has no report to judge",
            run.path.display()
        );
        let mut rounds = BTreeSet::new();
        for part in text.split([',', '，']).map(str::trim) {
            let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
            let range = first.trim().parse().ok().zip(last.trim().parse().ok());
            let is_named = |number: &u32| {
                part == "all" || range.is_some_and(|(a, b)| (a..=b).contains(number))
            };
            ensure!(
                known.iter().any(is_named),
                "`{part}` names no round with a report; write 2, 1,3, 2-4 or all, from {}",
                format::rounds(&known)
            );
            rounds.extend(known.iter().copied().filter(is_named));
        }
        Ok(rounds.into_iter().collect())
    }

    fn rounds_of<'a>(&self, run: &'a Run) -> Result<Vec<&'a Round>> {
        let round = |number: &u32| {
            run.round(*number)
                .with_context(|| format!("there is no round {number}"))
        };
        self.rounds.iter().map(round).collect()
    }

    /// Each round and each sample of it.
    fn tasks<'a>(&self, run: &'a Run) -> Result<Vec<(&'a Round, Option<u32>)>> {
        let samples =
            (1..=self.samples.unwrap_or(1) as u32).map(|sample| self.samples.map(|_| sample));
        Ok(self
            .rounds_of(run)?
            .into_iter()
            .cartesian_product(samples)
            .collect())
    }

    fn question(&self, run: &Run, about: &About, options: &JudgeOptions) -> String {
        let flags = options
            .layers
            .flags
            .iter()
            .flat_map(Layer::leaves)
            .collect_vec();
        let asked = (
            &self.rounds,
            self.samples,
            self.tuning.patch(),
            &self.replacements,
        );
        hash(&json!([run.id, about.name, about.server, asked, flags]))
    }

    fn changes(&self) -> Vec<String> {
        let mut lines = self.tuning.lines();
        lines.retain(|line| line.starts_with("rubric.") || line.starts_with("rules."));
        for (old, new) in &self.replacements {
            lines.push(format!("“{}” → “{}”", truncate(old, 40), truncate(new, 40)));
        }
        lines
    }
}

/// Who would judge and what it would cost, as labelled lines. Nothing is sent.
pub async fn quote(
    followed: &Followed,
    asked: &Rejudging,
    options: &JudgeOptions,
) -> Result<Vec<(String, String)>> {
    let judge = judges::choose(followed, asked, options)?;
    let (about, mut most) = (judge.about(), Usage::default());
    let done = interrupted(
        &asked.question(followed.run(), &about, options),
        &options.out,
    );
    for (round, _) in asked.tasks(followed.run())?.into_iter().skip(done.len()) {
        most = most + judge.price(round).await?;
    }
    let price = match most.input {
        0 => "nothing, as no model is asked".to_owned(),
        _ => most.as_quote() + about.unpriced,
    };
    let times = asked
        .samples
        .map(|times| format!(", {}", plural(times, "time")));
    let lines = [
        ("judge", about.name),
        ("server", about.server),
        (
            "judges",
            format::rounds(&asked.rounds) + &times.unwrap_or_default(),
        ),
        (
            "kept",
            String::from_iter(
                (!done.is_empty())
                    .then(|| plural(done.len(), "verdict") + " from before it was interrupted"),
            ),
        ),
        ("price", price),
        ("budget", Servers::budget_in(&options.layers)?.label()),
        ("changes", asked.changes().join("; ")),
    ];
    let lines = lines.into_iter().filter(|(_, text)| !text.is_empty());
    Ok(lines
        .map(|(label, text)| (label.to_owned(), text))
        .collect())
}

/// The verdicts so far, if the last judging of this `question` did not come to its end.
fn interrupted(question: &str, out: &Path) -> Vec<Verdict> {
    let is_judging = |folder: &RunFolder| folder.path().to_string_lossy().contains("-fork-judge");
    let forks = RunFolder::all_in(out).into_iter().filter(is_judging);
    let judgings = forks.filter_map(|folder| {
        let judging = Tail::open(&folder)
            .ok()?
            .1
            .judging
            .filter(|it| it.question == question)?;
        Some((
            folder.journal_path().metadata().ok()?.modified().ok()?,
            judging,
        ))
    });
    let last = judgings
        .max_by_key(|(time, _)| *time)
        .map(|(_, judging)| judging);
    let unfinished = last.filter(|it| !it.ending.as_ref().is_some_and(Ending::is_well));
    unfinished
        .into_iter()
        .flat_map(|it| it.verdicts)
        .map(|(verdict, _)| verdict)
        .collect()
}

/// The fork that a judge's calls go to.
struct Fork {
    journal: RefCell<Journal>,
    usage: Cell<Usage>,
}

impl Fork {
    fn new(
        followed: &Followed,
        asked: &Rejudging,
        about: &About,
        options: &JudgeOptions,
    ) -> Result<Self> {
        let (run, judge) = (followed.run(), about.name.clone());
        let what = match asked.samples {
            Some(_) => format!("one report judged again and again by {judge}"),
            None => format!("re-judged by {judge}"),
        };
        let round = asked.rounds.first().copied().unwrap_or(1);
        let parent = Parent::of_fork(
            &run.id,
            round,
            "judge",
            [vec![what], asked.changes()].concat(),
        );
        let mut past = followed
            .history()
            .map_or_else(|| replay::events_of(run), |history| history.events());
        past.push(Event::Judging {
            judge,
            question: asked.question(run, about, options),
        });
        let (journal, _) = store::fork(&options.out, &format!("judge {}", run.goal), parent, past)?;
        Ok(Self {
            journal: journal.into(),
            usage: Cell::default(),
        })
    }

    fn append(&self, event: Event) -> Result<()> {
        self.journal.borrow_mut().append(&event)
    }
}

impl CallSink for Fork {
    fn call(&self, call: Call) -> Result<()> {
        self.usage.update(|usage| usage + call.spent());
        self.append(Event::Call(Arc::new(call)))
    }
}

/// Each verdict is on disk before the next is asked for.
pub async fn rejudge(
    followed: &Followed,
    asked: &Rejudging,
    options: &JudgeOptions,
) -> Result<Rejudged> {
    let (run, mut judge) = (followed.run(), judges::choose(followed, asked, options)?);
    let (tasks, about) = (asked.tasks(run)?, judge.about());
    judge.connect()?;
    let budget = Servers::budget_in(&options.layers)?;
    let mut done = interrupted(&asked.question(run, &about, options), &options.out).into_iter();
    let fork = Fork::new(followed, asked, &about, options)?;
    let folder = fork.journal.borrow().folder().path().to_owned();
    let scale = if about.is_stand_in {
        Scale::default()
    } else {
        run.scale()
    }
    .most();

    let mut rows = Vec::new();
    let work = async {
        for (round, sample) in tasks {
            let verdict = match done.next() {
                Some(verdict) => verdict,
                None => {
                    let most = fork.usage.get() + judge.price(round).await?;
                    ensure!(
                        budget.allows(most),
                        "the next verdict could pass the budget of {}; with a larger [budget] in loop.toml, the same command goes on",
                        budget.label()
                    );
                    let (evaluation, gaps) = judge.judge(round, &fork).await?;
                    let evaluation = what_if::evaluation(&evaluation, round, &asked.tuning);
                    Verdict {
                        round: round.number,
                        sample,
                        scale,
                        evaluation,
                        gaps,
                    }
                }
            };
            fork.append(Event::Verdict(verdict.clone()))?;
            rows.push((judge.recorded(round), verdict));
        }
        anyhow::Ok(())
    };
    let outcome = work.await;
    let code = Some(outcome.is_err().into());
    fork.append(Event::Ended(Ending::Exit { code }))?;
    outcome.with_context(|| format!("what was judged so far is in {}", folder.display()))?;

    let scores = rows
        .iter()
        .filter_map(|(_, new)| new.evaluation.score())
        .collect_vec();
    let why = rows
        .iter()
        .find_map(|(_, new)| new.evaluation.not_judged.as_deref());
    ensure!(
        !scores.is_empty(),
        "no round was judged: {}. The replies are in {}",
        why.unwrap_or("no score was found; name its field with --map score=reply.FIELD"),
        folder.display()
    );
    // Another judge's noise says nothing about this run's curve.
    let is_same_judge =
        asked.changes().is_empty() && !about.is_stand_in && !about.has_another_model;
    if asked.samples.is_some() && is_same_judge && scores.len() > 1 {
        let (run, round) = (run.id.clone(), rows[0].1.round);
        Notes::add(&options.out, &Note::Noise(Noise { run, round, scores }))?;
    }
    Ok(Rejudged {
        judge: about.name,
        rows,
        is_noise: asked.samples.is_some(),
        is_comparable: !about.is_stand_in,
        fork: folder,
        usage: fork.usage.get(),
    })
}
