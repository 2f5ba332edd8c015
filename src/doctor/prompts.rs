//! What the writer's prompt is made of, round by round.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::Spot;
use crate::run::{Call, Round, Run, Speaking};
use crate::text::{Vocabulary, estimate_tokens, pattern, sentences};

/// Least share of a gap's words that a prompt must have to pass it on.
const PASSED_ON: f64 = 0.7;
/// How many earlier rounds' drafts and feedback are looked for.
const REMEMBERED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Ingredient {
    Goal,
    Docs,
    Drafts,
    Feedback,
    /// Earlier turns of a conversation that are none of the above.
    History,
    Instructions,
}

impl Ingredient {
    pub const ALL: [Self; 6] = [
        Self::Goal,
        Self::Docs,
        Self::Drafts,
        Self::Feedback,
        Self::History,
        Self::Instructions,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The largest prompt that a round's writer was sent.
#[derive(Clone, Debug)]
pub struct Makeup {
    pub round: u32,
    pub spot: Spot,
    /// Estimated tokens, for each of [`Ingredient::ALL`].
    pub tokens: [u64; 6],
    pub has_goal: bool,
    /// Whether any prompt of the round, but the judge's, has any of the last round's feedback.
    /// Absent where there was none to pass on.
    pub has_feedback: Option<bool>,
}

impl Makeup {
    pub fn total(&self) -> u64 {
        self.tokens.iter().sum()
    }
}

pub fn makeups(run: &Run) -> Vec<Makeup> {
    (0..run.rounds.len())
        .filter_map(|at| makeup(run, at))
        .collect()
}

fn makeup(run: &Run, at: usize) -> Option<Makeup> {
    let (round, earlier) = (
        &*run.rounds[at],
        &run.rounds[at.saturating_sub(REMEMBERED)..at],
    );
    let writers =
        super::findings::calls(round).filter(|(_, call)| call.speaks_as(Speaking::Writer));
    let (spot, call) = writers.max_by_key(|(_, call)| call.usage.input)?;
    let known = |texts: Vec<&str>| -> HashSet<String> {
        texts.into_iter().flat_map(sentences).map(essence).collect()
    };
    let docs = known(
        round
            .docs
            .iter()
            .flat_map(|doc| [&*doc.text, &doc.summary, &doc.title])
            .collect(),
    );
    let drafts = known(
        earlier
            .iter()
            .filter_map(|it| it.report.as_deref())
            .collect(),
    );
    let feedback = known(earlier.iter().flat_map(|it| feedback_of(it)).collect());
    let gaps = earlier
        .last()
        .iter()
        .flat_map(|it| it.gaps.iter().flatten())
        .map(|gap| &gap.problem)
        .collect_vec();
    let goal = run.goal.trim_end_matches('…');
    let is_of = |known: &HashSet<String>, sentence: &str| {
        // A label such as "Draft:" often stands before the first sentence.
        let unlabelled = sentence.split_once([':', '：']).map(|(_, rest)| rest);
        [sentence]
            .into_iter()
            .chain(unlabelled)
            .any(|text| known.contains(&essence(text)))
    };

    let (turns, mut tokens) = (call.exchange().prompt.iter().collect_vec(), [0; 6]);
    for (nth, turn) in (1..).zip(&turns) {
        for sentence in sentences(&turn.text) {
            let ingredient = match () {
                () if is_of(&drafts, sentence) => Ingredient::Drafts,
                () if is_of(&feedback, sentence)
                    || gaps.iter().any(|gap| sentence.contains(*gap)) =>
                {
                    Ingredient::Feedback
                }
                () if is_of(&docs, sentence) => Ingredient::Docs,
                () if sentence.contains(goal) || goal.contains(sentence) => Ingredient::Goal,
                () if nth < turns.len() && turn.role != "system" => Ingredient::History,
                () => Ingredient::Instructions,
            };
            tokens[ingredient as usize] += estimate_tokens(sentence);
        }
    }
    let words_of = |call: &Call| Vocabulary::of(&call.exchange().prompt_text());
    let others = round
        .steps
        .iter()
        .flat_map(|step| &step.calls)
        .filter(|call| !call.speaks_as(Speaking::Judge));
    let sent = others
        .map(|call| (call.exchange().prompt_text(), words_of(call)))
        .collect_vec();
    let draft = Vocabulary::from_iter(earlier.last().and_then(|it| it.report.as_deref()));
    // Python's `json.dumps` escapes Chinese, which may then be the feedback for all we can tell.
    static ESCAPED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\u[0-9a-fA-F]{4}"));
    let is_sent = |gap: &&String| {
        let own = Vocabulary::of(gap).without(&draft);
        sent.iter().any(|(text, words)| {
            text.contains(*gap) || ESCAPED.is_match(text) || own.share_in(words) >= PASSED_ON
        })
    };
    Some(Makeup {
        round: round.number,
        spot,
        tokens,
        has_goal: tokens[Ingredient::Goal as usize] > 0
            || Vocabulary::of(goal).share_in(&words_of(call)) >= 0.5,
        has_feedback: (!gaps.is_empty()).then(|| gaps.iter().any(is_sent)),
    })
}

fn feedback_of(round: &Round) -> impl Iterator<Item = &str> {
    let judges = round
        .steps
        .iter()
        .flat_map(|step| &step.calls)
        .filter(|call| call.speaks_as(Speaking::Judge));
    let gaps = round.gaps.iter().flatten().map(|gap| gap.problem.as_str());
    judges.map(|call| call.exchange().answer()).chain(gaps)
}

/// A sentence without the marks of a list or a quotation around it.
fn essence(sentence: &str) -> String {
    let from_letter = sentence.trim_start_matches(|c: char| !c.is_alphabetic());
    from_letter
        .trim_end_matches(|c: char| !c.is_alphanumeric())
        .to_owned()
}
