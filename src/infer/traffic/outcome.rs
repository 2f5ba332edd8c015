//! What came of a round: its report, and what its judges made of that together.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::Traffic;
use super::calls::Quote;
use super::judges::Judge;
use super::rounds::Role;
use super::verdict::gap_as_field;
use crate::infer::fields::implied_direction;
use crate::infer::values::{self, RawScore};
use crate::run::Direction;
use crate::text::format::rounded;
use crate::text::{content_words, truncate};

/// Decimal places of a mean, which is more than any scale shows.
const PLACES: i32 = 4;
const NAME_CELLS: usize = 24;

/// The judges whose verdicts count in a round, each with its call.
pub struct Panel<'t> {
    traffic: &'t Traffic<'t>,
    judges: Vec<(usize, &'t Judge)>,
    /// How many drafts were judged, of which this panel read the best.
    pub rivals: usize,
    /// Whether a pass or fail is a score in this run.
    counts_rulings: bool,
}

impl<'t> Panel<'t> {
    /// The panel of each round. A word of approval is no score where other rounds have numbers, or
    /// where it only ends a series of critiques.
    pub fn of_each(traffic: &'t Traffic<'t>, rounds: &[&[usize]]) -> Vec<Self> {
        let mut panels = rounds
            .iter()
            .map(|round| Self::of(traffic, round))
            .collect_vec();
        let votes = panels
            .iter()
            .flat_map(Self::votes)
            .map(|(_, vote)| vote)
            .collect_vec();
        let mut judged = panels.iter().filter(|panel| panel.has_verdict());
        let counts_rulings = votes.iter().all(|vote| matches!(vote, RawScore::Passes(_)))
            && (votes.contains(&RawScore::Passes(false)) || judged.all(|it| it.score().is_some()));
        for panel in &mut panels {
            panel.counts_rulings = counts_rulings;
        }
        panels
    }

    fn of(traffic: &'t Traffic<'t>, round: &[usize]) -> Self {
        let judges = round
            .iter()
            .filter_map(|&at| Some((at, traffic.judges[at].as_ref()?)));
        let panel = |judges, rivals| Self {
            traffic,
            judges,
            rivals,
            counts_rulings: true,
        };
        let writers = judges
            .clone()
            .filter_map(|(_, judge)| judge.writer())
            .unique()
            .collect_vec();
        let mut pairs = writers.iter().map(|at| &traffic.calls[*at]).tuple_windows();
        if writers.len() < 2 || !pairs.all(|(a, b)| a.is_rival_of(b)) {
            return panel(judges.collect(), 1);
        }
        let of_draft = |writer: &usize| {
            let its_judges = judges
                .clone()
                .filter(|(_, judge)| judge.writer() == Some(*writer));
            panel(its_judges.collect(), writers.len())
        };
        let height = |panel: &Self| {
            let merit = panel.direction().zip(panel.score());
            merit.map_or(f64::MIN, |(direction, score)| {
                direction.merit(score.value())
            })
        };
        let best = writers
            .iter()
            .map(of_draft)
            .max_by(|a, b| height(a).total_cmp(&height(b)));
        best.unwrap_or(panel(Vec::new(), 1))
    }

    /// The judges that gave a score. Beside numbers, a pass or fail is the ruling on them.
    pub fn votes(&self) -> Vec<(usize, RawScore)> {
        let vote = |(at, judge): &(usize, &Judge)| Some((*at, judge.verdict.score.as_ref()?.value));
        let is_number = |(_, vote): &(usize, RawScore)| matches!(vote, RawScore::Number(..));
        let votes = self.judges.iter().filter_map(vote);
        (votes.filter(|vote| self.counts_rulings || is_number(vote))).max_set_by_key(is_number)
    }

    /// Which way is better, by the first judge with a score: as it was told, or by its field's name.
    pub fn direction(&self) -> Option<Direction> {
        let (at, vote) = *self.votes().first()?;
        let score = self.traffic.judges[at].as_ref()?.verdict.score.as_ref()?;
        let named = || implied_direction(score.field.as_ref()?.name());
        Some(match vote {
            RawScore::Passes(_) => Direction::Higher,
            _ if self.traffic.calls[at].instructions.say_lower_is_better() => Direction::Lower,
            _ => named().unwrap_or_default(),
        })
    }

    /// The mean of the votes, on the scale of the first.
    pub fn score(&self) -> Option<RawScore> {
        let votes = self.votes().into_iter().map(|(_, vote)| vote).collect_vec();
        let first = *votes.first()?;
        let on_scale = |vote: &RawScore| match first.out_of().zip(vote.out_of()) {
            Some((top, its_top)) => vote.value() * top / its_top,
            None => vote.value(),
        };
        let mean = votes.iter().map(on_scale).sum::<f64>() / votes.len() as f64;
        Some(match first {
            RawScore::Passes(_) if votes.iter().all_equal() => first,
            _ => RawScore::Number(rounded(mean, PLACES), first.out_of()),
        })
    }

    pub fn has_verdict(&self) -> bool {
        self.answered().next().is_some()
    }

    fn answered(&self) -> impl DoubleEndedIterator<Item = &'t Judge> {
        let answered = self
            .judges
            .iter()
            .filter(|(at, _)| self.traffic.calls[*at].is_answered());
        answered.map(|(_, judge)| *judge)
    }

    /// The fields that the verdicts add to the state.
    pub fn fields(&self) -> Map<String, Value> {
        let Some(last) = self
            .answered()
            .max_by_key(|judge| judge.verdict.score.is_some())
        else {
            return Map::new();
        };
        let gaps = self.answered().flat_map(|judge| judge.verdict.gaps());
        let gaps = gaps.unique_by(|gap| gap.problem.clone()).map(gap_as_field);
        let dimensions = match &self.votes()[..] {
            [] | [_] => last.verdict.dimensions.clone(),
            votes => Some(self.as_dimensions(votes)),
        };
        let replies = self
            .answered()
            .map(|judge| &judge.verdict.fields)
            .collect_vec();
        let fields = [
            ("score", self.score().map(RawScore::as_field)),
            ("dimensions", dimensions),
            ("gaps", Some(gaps.collect())),
            ("reply", Some(last.verdict.fields.clone())),
            ("replies", (replies.len() > 1).then(|| json!(replies))),
        ];
        let given = |(name, value): (&str, Option<_>)| Some((name.to_owned(), value?));
        fields.into_iter().filter_map(given).collect()
    }

    /// Each judge is named by the first word that only its instructions have, or by its model.
    fn as_dimensions(&self, votes: &[(usize, RawScore)]) -> Value {
        let wording = |(at, _): &(usize, _)| {
            let call = &self.traffic.calls[*at];
            let mut words = call.instructions.words();
            words.extend(call.call.exchange().model.clone());
            words
        };
        let wordings = votes.iter().map(wording).collect_vec();
        let uses = wordings
            .iter()
            .flat_map(|words| words.iter().unique())
            .counts();
        let dimension = |(nth, (words, (_, vote))): (usize, (&Vec<String>, &(_, RawScore)))| {
            let name = words.iter().find(|word| uses[word] == 1);
            let name = name.map(|name| truncate(name, NAME_CELLS).into_owned());
            let score = match vote {
                RawScore::Passes(_) => RawScore::Number(vote.value(), vote.out_of()),
                number => *number,
            };
            json!({ "name": name.unwrap_or(format!("judge {nth}")), "score": score.as_field() })
        };
        let mut all = (1..)
            .zip(wordings.iter().zip(votes))
            .map(dimension)
            .collect_vec();
        all.sort_by_key(|dimension| dimension["name"].to_string());
        all.into()
    }

    /// The report, and the call with which it was complete.
    pub fn report(&self, round: &[usize]) -> Option<(usize, Value)> {
        let calls = &self.traffic.calls;
        let drafts = self.judges.iter().flat_map(|(_, judge)| &judge.drafts);
        let drafts = drafts.unique_by(|draft| draft.call).collect_vec();
        let text = |draft: &Quote| calls[draft.call].quoted_part(draft);
        let writer = drafts.iter().map(|draft| draft.call).max();
        match (
            writer.filter(|at| round.contains(at)),
            &drafts[..],
            self.judges.first(),
        ) {
            (Some(writer), [draft], _) => Some((writer, text(draft))),
            (Some(writer), sections, _) => {
                let texts = sections
                    .iter()
                    .filter_map(|section| values::report(&text(section)));
                Some((writer, texts.format("\n\n").to_string().into()))
            }
            (None, _, Some((judge, _))) => Some((*judge, self.shown_to(*judge)?.into())),
            (None, _, None) => {
                let writes = |at: &&usize| self.traffic.roles[**at] == Role::Write;
                let mut writers = round.iter().filter(writes);
                let writer = *writers.rfind(|at| calls[**at].is_answered())?;
                Some((writer, calls[writer].answer().into()))
            }
        }
    }

    /// The draft in a judge's prompt where no reply is that draft: the lines that are no part of
    /// the instructions, which are known from a judge that did read a reply.
    fn shown_to(&self, judge: usize) -> Option<String> {
        let Traffic { calls, judges, .. } = self.traffic;
        let reads_reply = |judge: &Option<Judge>| judge.as_ref().and_then(Judge::writer).is_some();
        let instructions = &calls[judges.iter().position(reads_reply)?]
            .instructions
            .request
            .text;
        let known = instructions.lines().map(str::trim);
        let known = known
            .filter(|line| !content_words(line).is_empty())
            .collect_vec();
        let request = calls[judge].call.exchange().prompt.backwards().next()?;
        let is_known = |line: &&str| known.contains(&line.trim());
        let draft = request
            .text
            .lines()
            .filter(|line| !is_known(line))
            .join("\n");
        let label = known
            .iter()
            .find_map(|label| draft.trim().strip_prefix(label));
        Some(label.unwrap_or(&draft).trim().to_owned()).filter(|draft| !draft.is_empty())
    }
}
