//! Whether one group of runs does better than another, or only had more luck.
//!
//! Runs that share a goal or a parent are not independent, so they are averaged into one value.

use indexmap::IndexMap;
use itertools::Itertools;
use statrs::statistics::Statistics;

use super::interval::{Interval, LEAST_VALUES};
use super::yardstick;
use crate::run::{Direction, FieldRole, Run, Scale, best_judged};
use crate::text::format::plural;

/// Most runs a side that it is worth suggesting.
const MOST_SUGGESTED: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    BestScore,
    Accepted,
    Rounds,
    Tokens,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Better,
    Worse,
    CannotTell,
}

/// A finished run, and whether it was accepted where that is known.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub run: &'a Run,
    pub is_accepted: Option<bool>,
    /// The first round that counts for its best score.
    pub since: u32,
}

/// The lowest, the mean and the highest score of one round.
pub type Spread = [f64; 3];

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub runs: usize,
    /// The mean of each [`Measure`], in their order.
    pub means: Vec<Option<f64>>,
    /// The scores of each round that some run has.
    pub curve: IndexMap<u32, Spread>,
}

#[derive(Clone, Debug)]
pub struct Groups {
    pub groups: [Group; 2],
    /// What counts as one independent value: "run", "goal" or "parent".
    pub unit: &'static str,
    pub is_paired: bool,
    pub differences: Vec<(Measure, Interval)>,
    pub verdict: Verdict,
    /// The reason for the verdict, as the rest of a sentence.
    pub reason: String,
    pub warnings: Vec<String>,
    pub scale: Scale,
    pub direction: Direction,
}

impl Measure {
    pub fn name(self) -> &'static str {
        self.into()
    }

    fn of(
        self,
        Member {
            run,
            is_accepted,
            since,
        }: &Member,
    ) -> Option<f64> {
        match self {
            Self::BestScore => {
                let own = &run.rounds[run.rounds.partition_point(|round| round.number < *since)..];
                run.round(best_judged(own, run.policy, run.direction).or(run.best_round)?)?
                    .score()
            }
            Self::Accepted => is_accepted.map(f64::from),
            Self::Rounds => Some((run.earlier.len() + run.rounds.len()) as f64),
            Self::Tokens => Some(run.own_usage()?.tokens() as f64),
        }
    }

    fn mean<'a>(self, members: impl IntoIterator<Item = &'a Member<'a>>) -> Option<f64> {
        Some(members.into_iter().filter_map(|it| self.of(it)).mean()).filter(|mean| !mean.is_nan())
    }
}

/// What the runs of one unit have in common.
type Key = fn(&Run) -> &str;

/// The members of each side, gathered into independent units.
struct Units<'a> {
    name: &'static str,
    sides: [IndexMap<&'a str, Vec<&'a Member<'a>>>; 2],
    is_paired: bool,
}

impl<'a> Units<'a> {
    /// Goes by the first of goal, parent and run that varies within a side. Where all runs have one
    /// goal, they are independent samples of that goal, and the result holds for it alone.
    fn of(sides: [&'a [Member<'a>]; 2]) -> Self {
        let keys: [(_, Key); 3] = [
            ("goal", |run| goal(run).or(parent(run)).unwrap_or(&run.name)),
            ("parent", |run| parent(run).unwrap_or(&run.id)),
            ("run", |run| &run.id),
        ];
        let gather = |(name, key): (&'static str, Key)| {
            let sides = sides.map(|members| {
                let mut units = IndexMap::<_, Vec<_>>::new();
                members
                    .iter()
                    .for_each(|it| units.entry(key(it.run)).or_default().push(it));
                units
            });
            let shared = sides[0]
                .keys()
                .filter(|key| sides[1].contains_key(*key))
                .count();
            let fewest = sides[0].len().min(sides[1].len());
            let is_paired = shared >= LEAST_VALUES.min(fewest).max(2) && 2 * shared >= fewest;
            let is_single = sides
                .iter()
                .flat_map(IndexMap::values)
                .all(|unit| unit.len() == 1);
            let name = if is_single && !is_paired { "run" } else { name };
            Self {
                name,
                sides,
                is_paired,
            }
        };
        let is_one_family = sides
            .into_iter()
            .flatten()
            .map(|it| parent(it.run))
            .all_equal_value();
        let skipped = if matches!(is_one_family, Ok(Some(_))) {
            2
        } else {
            0
        };
        let mut gathered = keys.into_iter().skip(skipped).map(gather);
        let varied = gathered.find(|units| units.sides.iter().any(|side| side.len() > 1));
        varied.unwrap_or_else(|| gather(keys[2]))
    }

    fn difference(&self, measure: Measure) -> Option<Interval> {
        let [a, b] = &self.sides;
        let mean = |unit: &Vec<&'a Member>| measure.mean(unit.iter().copied());
        let interval = |padding: &[f64]| match self.is_paired {
            true => {
                let pairs = a
                    .iter()
                    .filter_map(|(key, unit)| Some(mean(b.get(key)?)? - mean(unit)?));
                Interval::paired(
                    &pairs
                        .chain(padding.iter().map(|it| 2.0 * it - 1.0))
                        .collect_vec(),
                )
            }
            false => {
                let [a, b] = [a, b].map(|side| {
                    side.values()
                        .filter_map(mean)
                        .chain(padding.to_vec())
                        .collect_vec()
                });
                Interval::unpaired(&a, &b)
            }
        };
        match measure {
            Measure::Accepted => Some(interval(&[])?.of_shares(interval(&[0.0, 1.0])?)),
            _ => interval(&[]),
        }
    }

    fn warnings(&self) -> Option<String> {
        let [a, b] = &self.sides;
        let unpaired = a.len() + b.len() - 2 * a.keys().filter(|key| b.contains_key(*key)).count();
        (self.is_paired && unpaired > 0).then(|| {
            format!(
                "the differences leave out {} that only one group has",
                plural(unpaired, self.name)
            )
        })
    }
}

fn goal(run: &Run) -> Option<&str> {
    Some(run.goal.as_str()).filter(|_| !run.lacks(FieldRole::Goal))
}

fn parent(run: &Run) -> Option<&str> {
    Some(&run.forked_from()?.id)
}

impl Group {
    fn of(name: &str, members: &[Member]) -> Self {
        let rounds = members.iter().flat_map(|it| &it.run.rounds);
        let scores = rounds
            .filter_map(|round| Some((round.number, round.score()?)))
            .into_group_map();
        let spread = |(round, scores): (u32, Vec<f64>)| {
            let scores = &scores[..];
            (
                round,
                [
                    Statistics::min(scores),
                    scores.mean(),
                    Statistics::max(scores),
                ],
            )
        };
        let measures = <Measure as strum::VariantArray>::VARIANTS.iter();
        Self {
            name: name.to_owned(),
            runs: members.len(),
            means: measures.map(|measure| measure.mean(members)).collect(),
            curve: scores
                .into_iter()
                .sorted_by_key(|(round, _)| *round)
                .map(spread)
                .collect(),
        }
    }
}

impl Groups {
    pub fn of(names: [&str; 2], sides: [&[Member]; 2]) -> Self {
        let units = Units::of(sides);
        let measures = <Measure as strum::VariantArray>::VARIANTS.iter();
        let differences = measures
            .filter_map(|it| Some((*it, units.difference(*it)?)))
            .collect_vec();
        let runs = sides.map(|members| members.iter().map(|it| it.run).collect_vec());
        let first = runs.iter().flatten().find(|run| run.best_round.is_some());
        let mut groups = Self {
            groups: [0, 1].map(|at| Group::of(names[at], sides[at])),
            unit: units.name,
            is_paired: units.is_paired,
            differences,
            verdict: Verdict::CannotTell,
            reason: "the scores are not comparable".to_owned(),
            warnings: yardstick::differences([&runs[0], &runs[1]]),
            scale: first.map(|run| run.scale()).unwrap_or_default(),
            direction: first.map(|run| run.direction).unwrap_or_default(),
        };
        if groups.warnings.is_empty() {
            (groups.verdict, groups.reason) = groups.weigh();
            if let Some(doubt) = yardstick::doubt_of_scale([&runs[0], &runs[1]]) {
                groups.withhold_praise(doubt);
            }
        }
        groups.warnings.extend(units.warnings());
        groups.warnings.extend(caveats(&runs));
        groups
    }

    /// Warns of something that may flatter B, which is then not called better.
    pub fn withhold_praise(&mut self, warning: String) {
        if self.verdict == Verdict::Better {
            (self.verdict, self.reason) = (
                Verdict::CannotTell,
                "B scores better, but that may be for another reason".to_owned(),
            );
        }
        self.warnings.push(warning);
    }

    pub fn difference(&self, measure: Measure) -> Option<&Interval> {
        self.differences
            .iter()
            .find_map(|(of, interval)| (*of == measure).then_some(interval))
    }

    /// The verdict rests on one measure, since to pick the best of four would find luck.
    fn weigh(&self) -> (Verdict, String) {
        let by_score = self
            .difference(Measure::BestScore)
            .map(|it| (it, "best score", self.direction));
        let by_share = self
            .difference(Measure::Accepted)
            .map(|it| (it, "share accepted", Direction::Higher));
        let Some((interval, name, direction)) = by_score.or(by_share) else {
            return (
                Verdict::CannotTell,
                "a group has no score; name its field with --map score=FIELD".to_owned(),
            );
        };
        if interval.is_clear() {
            let way = if interval.mean > 0.0 {
                "higher"
            } else {
                "lower"
            };
            let verdict = if direction.merit(interval.mean) > 0.0 {
                Verdict::Better
            } else {
                Verdict::Worse
            };
            return (
                verdict,
                format!("its {name} is {way}, by more than chance explains"),
            );
        }
        let reason = match interval
            .more_needed()
            .filter(|more| *more <= MOST_SUGGESTED)
        {
            Some(more) => {
                let more = plural(more, &format!("more {}", self.unit));
                match interval.bounds {
                    Some(_) => {
                        format!("the difference may be chance; about {more} a side might settle it")
                    }
                    None => {
                        format!("there is too little to go by; it takes at least {more} a side")
                    }
                }
            }
            None if interval.bounds == Some((0.0, 0.0)) => {
                format!("the {name} is the same in both")
            }
            None => format!(
                "the difference is small beside the noise, and {MOST_SUGGESTED} more a side would not settle it"
            ),
        };
        (Verdict::CannotTell, reason)
    }
}

/// What limits the verdict without ruling it out.
fn caveats(sides: &[Vec<&Run>; 2]) -> Vec<String> {
    let [a, b] = sides
        .each_ref()
        .map(|runs| runs.iter().filter_map(|run| goal(run)).collect_vec());
    let are_related = sides.iter().flatten().all(|run| parent(run).is_some());
    let is_apart =
        !a.is_empty() && !b.is_empty() && !a.iter().any(|goal| b.contains(goal)) && !are_related;
    let unscored = sides
        .iter()
        .flatten()
        .filter(|run| run.best_round.is_none())
        .count();
    let is_fixed = |runs: &Vec<&Run>| {
        let drafts = runs
            .iter()
            .filter(|run| !run.is_outline)
            .map(|run| run.rounds.iter().flat_map(|it| &it.report).collect_vec());
        // An outline has no drafts, and only its scores can show that they were others.
        let scores = runs
            .iter()
            .map(|run| run.rounds.iter().map(|it| it.score()).collect_vec());
        runs.len() > 1
            && (runs.iter().all(|run| !run.is_outline) || scores.into_iter().all_equal())
            && drafts
                .into_iter()
                .all_equal_value()
                .is_ok_and(|drafts| !drafts.is_empty())
    };
    let caveats = [
        is_apart.then(|| "the groups share no goal, so one may only have had easier goals".to_owned()),
        (unscored > 0).then(|| format!("the best score leaves out {} with no score", plural(unscored, "run"))),
        sides.iter().all(is_fixed).then(|| {
            "each group's runs wrote the same drafts, so the intervals say nothing of other inputs".to_owned()
        }),
    ];
    caveats.into_iter().flatten().collect()
}
