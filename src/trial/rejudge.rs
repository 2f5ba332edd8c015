//! Judges recorded reports again, and keeps the calls and the scores as a fork.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::judges::Judge;
use crate::compare::Tuning;
use crate::config::Layers;
use crate::record::Servers;
use crate::replay::Stepper;
use crate::run::{Evaluation, Parent, Round, Run, Usage};
use crate::sources::Followed;
use crate::store::notes::{Noise, Note, Notes};
use crate::store::{
    Ending, Naming, ProgramEvent, ProgramHeader, ProgramJournal, SeenCall, StateFacts,
};
use crate::text::format::{self, plural};

/// What is to be judged, and how differently.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rejudging {
    pub rounds: Vec<u32>,
    /// With a number, the one round is judged that often, to measure the noise.
    pub samples: Option<usize>,
    pub tuning: Tuning,
    /// In the prompt of a recorded request: each text, and what is to stand for it.
    pub replacements: Vec<(String, String)>,
}

/// What the user has named for it to be done with.
#[derive(Clone)]
pub struct JudgeOptions {
    pub layers: Layers,
    pub stepper: Option<Stepper>,
    /// Those of the program that is being recorded, where `layers` are not to decide.
    pub servers: Option<Servers>,
    pub out: PathBuf,
    /// The user has seen the servers on screen, which allows even those that only the run names.
    pub is_confirmed: bool,
}

#[derive(Clone, Debug)]
pub struct Rejudged {
    /// Whose scores they are.
    pub judge: String,
    /// Each round with its old evaluation and its new one; for noise, each sample.
    pub rows: Vec<(u32, Evaluation, Evaluation)>,
    pub is_noise: bool,
    /// Whether the new scores are on the scale, and by the rubric, of the old.
    pub is_comparable: bool,
    pub fork: PathBuf,
    pub usage: Usage,
}

impl Rejudging {
    /// `2`, `1,3`, `2-4` or `all`, of the rounds that have a report.
    pub fn rounds_in(text: &str, run: &Run) -> Result<Vec<u32>> {
        let known = Vec::from_iter(
            run.rounds
                .iter()
                .filter(|round| round.is_finished && round.report.is_some())
                .map(|round| round.number),
        );
        ensure!(
            !known.is_empty(),
            "{} has no report to judge",
            run.path.display()
        );
        let mut rounds = std::collections::BTreeSet::new();
        for part in text.split([',', '，']).map(str::trim) {
            let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
            let range = if part == "all" {
                Some((0, u32::MAX))
            } else {
                first.trim().parse().ok().zip(last.trim().parse().ok())
            };
            let own = Vec::from_iter(known.iter().filter(|number| {
                range.is_some_and(|(first, last)| (first..=last).contains(*number))
            }));
            ensure!(
                !own.is_empty(),
                "`{part}` names no round with a report; write 2, 1,3, 2-4 or all, from {}",
                format::rounds(&known)
            );
            rounds.extend(own);
        }
        Ok(rounds.into_iter().collect())
    }

    fn each<'a>(&self, run: &'a Run) -> Result<Vec<&'a Round>> {
        let numbers = self
            .rounds
            .iter()
            .flat_map(|number| std::iter::repeat_n(number, self.samples.unwrap_or(1)));
        numbers
            .map(|number| {
                run.round(*number)
                    .with_context(|| format!("there is no round {number}"))
            })
            .collect()
    }
}

/// Who would judge and what it would cost, as labelled lines. Nothing is sent.
pub async fn quote(
    followed: &Followed,
    asked: &Rejudging,
    means: &JudgeOptions,
) -> Result<Vec<(String, String)>> {
    let judge = Judge::choose(followed, asked, means)?;
    let mut most = Usage::default();
    for round in asked
        .each(followed.run())?
        .chunk_by(|a, b| a.number == b.number)
    {
        let each = judge.most(round[0]).await?;
        most = most + round.iter().map(|_| each).sum();
    }
    let price = match most.input {
        0 => "nothing, as no model is asked".to_owned(),
        _ => most.as_quote() + judge.unpriced(),
    };
    let what = format::rounds(&asked.rounds)
        + &asked.samples.map_or(String::new(), |times| {
            format!(", {}", plural(times, "time"))
        });
    let lines = [
        ("judge", judge.name()),
        ("server", judge.server()),
        ("judges", what),
        ("price", price),
        ("changes", changes(asked).join("; ")),
    ];
    Ok(lines
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(label, text)| (label.to_owned(), text))
        .collect())
}

fn changes(asked: &Rejudging) -> Vec<String> {
    let replaced = asked.replacements.iter().map(|(old, new)| {
        format!(
            "“{}” → “{}”",
            crate::text::truncate(old, 40),
            crate::text::truncate(new, 40)
        )
    });
    asked
        .tuning
        .lines()
        .into_iter()
        .filter(|line| line.starts_with("rubric.") || line.starts_with("rules."))
        .chain(replaced)
        .collect()
}

/// Each verdict is on disk before the next is asked for.
pub async fn rejudge(
    followed: &Followed,
    asked: &Rejudging,
    means: &JudgeOptions,
) -> Result<Rejudged> {
    let (run, judge) = (followed.run(), Judge::choose(followed, asked, means)?);
    let (rounds, services) = (asked.each(run)?, judge.connect()?);
    let naming = Naming {
        parent: &means.out,
        subject: &format!("fork judge {}", run.goal),
    };
    let header = ProgramHeader {
        is_stepped: true,
        setup: vec![(Run::REJUDGED_BY.to_owned(), judge.name())],
        ..ProgramHeader::new("tune".to_owned())
    };
    let mut journal = ProgramJournal::create(naming, header)?;
    let folder = journal.folder().clone();
    let what = if asked.samples.is_some() {
        "one report judged again and again by"
    } else {
        "re-judged by"
    };
    let changes = [vec![format!("{what} {}", judge.name())], changes(asked)].concat();
    let round = asked.rounds.first().copied().unwrap_or(1);
    journal.append(&ProgramEvent::Forked(Parent {
        task: None,
        id: run.id.clone(),
        round,
        step: "judge".to_owned(),
        changes,
    }))?;

    let mut done = Rejudged {
        judge: judge.name(),
        rows: Vec::new(),
        is_noise: asked.samples.is_some(),
        is_comparable: judge.is_the_run_s(),
        fork: folder.path().to_owned(),
        usage: Usage::default(),
    };
    let work = async {
        for (sample, round) in (1..).zip(rounds) {
            let mut calls = Vec::new();
            let new = judge.judge(round, &services, &mut calls).await;
            for call in calls {
                done.usage = done.usage + call.usage;
                journal.append(&ProgramEvent::Call(Arc::new(SeenCall {
                    started: Timestamp::now(),
                    ..call
                })))?;
            }
            let (new, number) = (new?, if done.is_noise { sample } else { round.number });
            let facts = StateFacts {
                at: Timestamp::now(),
                node: Some("judge".to_owned()),
                round: Some(number),
                closes_round: Some(true),
                ..StateFacts::default()
            };
            journal.append_state(facts, Arc::new(state(run, round, &new, judge.scale())))?;
            done.rows.push((round.number, judge.recorded(round), new));
        }
        anyhow::Ok(())
    };
    let outcome = work.await;
    journal.append(&ProgramEvent::Ended(Ending::Exit {
        code: Some(outcome.is_err().into()),
    }))?;
    outcome.with_context(|| format!("what was judged so far is in {}", folder.path().display()))?;
    let scores = Vec::from_iter(done.rows.iter().filter_map(|(.., new)| new.score()));
    let why = done
        .rows
        .iter()
        .find_map(|(.., new)| new.not_judged.as_deref());
    ensure!(
        !scores.is_empty(),
        "no round was judged: {}. The replies are in {}",
        why.unwrap_or("no score was found; name its field with --map score=reply.FIELD"),
        folder.path().display()
    );
    // Another judge's noise says nothing about this run's curve.
    if done.is_noise && judge.is_unchanged() && scores.len() > 1 {
        Notes::add(
            &means.out,
            &Note::Noise(Noise {
                run: run.id.clone(),
                round,
                scores,
            }),
        )?;
    }
    Ok(done)
}

fn state(run: &Run, round: &Round, new: &Evaluation, scale: f64) -> Value {
    let dimensions = new.dimensions.iter().map(|own| {
        json!({
            "name": own.name,
            "score": own.score,
            "max": own.weight.map(|_| scale),
            "weight": own.weight,
            "reason": own.reason,
        })
    });
    json!({
        "topic": run.goal,
        "report": round.report,
        "score": new.score().map_or(json!(new.not_judged), Value::from),
        "scale": scale,
        "dimensions": Value::from_iter(dimensions),
        "score_before": round.score(),
    })
}
