//! Tells the user how a run was read: the field of each role, and warnings.

use std::sync::Arc;

use itertools::Itertools;

use super::{Assembler, lists};
use crate::infer::cut::{CutTrace, RoundSpan};
use crate::infer::fields::{Choice, FieldPath, Measure, implied_direction};
use crate::infer::names::Name;
use crate::infer::trace::Frame;
use crate::infer::values::{self, RawScore};
use crate::run::FieldRole::{self, Dimensions, Docs, Gaps, Report, Score, Tokens};
use crate::run::{ChosenBy, Direction, Doubt, Field, Possibility, Round};
use crate::text::format::{rounds, some_of};

const MOST_POSSIBILITIES: usize = 8;

impl Assembler {
    /// The line that says what the rounds and their main roles were taken from.
    pub fn reading(&self, cut: &CutTrace, fields: &[Field]) -> String {
        let has_nodes = cut.trace.frames.iter().any(|frame| frame.node.is_some());
        let rounds = match cut.trace.layout.as_str() {
            "" if has_nodes => "rounds from the order of its nodes",
            "" => "rounds from its saved states",
            layout => layout,
        };
        let files = cut
            .trace
            .frames
            .iter()
            .take(1)
            .flat_map(|frame| &frame.file);
        let is_text = files.clone().any(|file| Name::of(&file.path).is_text);
        let role = |role: FieldRole| {
            let field = fields.iter().find(|field| field.role == role)?;
            let source = match field.stand_in {
                Some(stand_in) => stand_in.to_owned(),
                None if is_text && field.source()? == role.name() => "the text".to_owned(),
                None => format!("`{}`", field.source()?),
            };
            let direction = match self.direction_of(cut) {
                _ if role != Score => String::new(),
                None => " (taken to be better higher)".to_owned(),
                Some((Direction::Higher, _)) if cut.fields.is_rating() => String::new(),
                Some((way, ground)) => format!(" ({} is better, {ground})", way.name()),
            };
            Some(format!("{} from {source}{direction}", role.name()))
        };
        let roles = [Score, Report, Gaps].into_iter().filter_map(role);
        [rounds.to_owned()].into_iter().chain(roles).join("; ")
    }

    /// A file of nothing but numbers is of no use until it is known which counts, and which way.
    pub fn doubt(&self, cut: &CutTrace) -> Option<Doubt> {
        let fields = cut.fields;
        let values = |path: &FieldPath| {
            let number = |frame: &Frame| Some(RawScore::of(&*path.get(&frame.state)?)?.value());
            Possibility::glimpse(cut.trace.frames.iter().map(number))
        };
        let possibility = |path: &FieldPath, direction: Option<Direction>| Possibility {
            map: format!(
                "score={path}{}",
                direction
                    .map(|it| format!(":{}", it.name()))
                    .unwrap_or_default()
            ),
            preview: values(path),
        };
        let both_ways =
            |path| [Direction::Higher, Direction::Lower].map(|way| possibility(path, Some(way)));
        let (question, possibilities) = match fields.path(Score) {
            _ if cut.trace.layout.is_empty() || cut.spans.len() < 2 => return None,
            Some(path) if self.direction.is_none() => (
                format!("Which way is `{path}` better?"),
                both_ways(path).into(),
            ),
            None if !fields.has(Report)
                && !fields.has(Gaps)
                && !fields.possible_scores.is_empty() =>
            {
                let each = fields
                    .possible_scores
                    .iter()
                    .take(MOST_POSSIBILITIES)
                    .flat_map(|path| match implied_direction(path.name()) {
                        Some(_) => vec![possibility(path, None)],
                        None => both_ways(path).into(),
                    });
                ("Which number is the score?".to_owned(), each.collect())
            }
            _ => return None,
        };
        Some(Doubt {
            question,
            possibilities,
        })
    }

    pub fn explain(&self, role: FieldRole, cut: &CutTrace, rounds: &[Arc<Round>]) -> Field {
        let choice = cut.fields.choice(role);
        let has_field = cut.fields.has(role);
        let is_unfound = cut.fields.unfound.contains(&role);
        let file = (cut.trace.frames.iter()).find_map(|frame| frame.file.as_deref());
        let has_docs = rounds.iter().any(|round| !round.docs.is_empty());
        let stand_in = match role {
            _ if has_field => None,
            FieldRole::Round => file.and_then(|file| file.round).map(|_| "the file's name"),
            Score => self.scoring.stand_in,
            Docs if has_docs => Some("the report's references"),
            _ => None,
        };
        let note = match role {
            _ if is_unfound || !(has_field || stand_in.is_some()) => String::new(),
            Score => self.scoring.note.clone(),
            Dimensions => self.scoring.breakdown.to_string(),
            _ if self.accumulating.contains(&role) => {
                "it accumulates, so each round has what it added".to_owned()
            }
            Tokens => "each round's own, in and out; add :running if it is a total".to_owned(),
            _ => String::new(),
        };
        Field {
            role,
            note,
            path: choice.filter(|_| has_field).map(Choice::field),
            choice: choice.map(Choice::to_string).unwrap_or_default(),
            stand_in,
            by: choice.map_or(ChosenBy::Name, |choice| choice.by),
            is_unfound,
        }
    }

    pub fn warnings(&self, cut: &CutTrace) -> Vec<String> {
        let field_of = |role| (cut.fields.choice(role).map(Choice::field)).unwrap_or_default();
        let mut warnings = cut.trace.warnings.clone();
        warnings.extend(self.scoring.warning.clone());
        if let [first, ..] = &cut.fields.possible_scores[..]
            && Measure::of(first.name()) == Some(Measure::Quality)
        {
            let names = some_of(cut.fields.possible_scores.iter());
            warnings.push(format!(
                "no score is shown, since it may be any of {names}; choose with --map score=FIELD"
            ));
        }
        for &role in &cut.fields.unfound {
            let (field, role) = (field_of(role), role.name());
            warnings.push(format!(
                "no state has the field `{field}`, which is mapped to {role}"
            ));
        }
        let scores = || cut.spans.iter().filter_map(|span| cut.value(Score, span));
        if let Some(choice) = cut.fields.choice(Score)
            && choice.by != ChosenBy::Name
            && scores().next().is_some()
            && scores().all(|score| RawScore::of(&score).is_none())
        {
            warnings.push(format!(
                "`{}` holds no number and no pass or fail, so it gives no score",
                choice.field()
            ));
        }
        for &role in &self.accumulating {
            if cut.starts_midway() && !lists::is_by_round(cut, role, &cut.spans[0]) {
                let (field, role, round) = (field_of(role), role.name(), cut.spans[0].number);
                warnings.push(format!(
                    "`{field}` accumulates and no earlier round is here, so the {role} of round \
                     {round} include those before it"
                ));
            }
        }
        let has_several_scores = |span: &&RoundSpan| {
            let (before, is_row) = (cut.value_before(Score, span), |it: &Frame| {
                it.node.is_none() && it.file_round().is_none()
            });
            let own = cut
                .values(Score, span)
                .filter(|it| Some(it) != before.as_ref() && !values::is_blank(it) && **it != 0);
            !cut.trace.is_events && cut.frames(span).iter().all(is_row) && own.dedup().count() > 1
        };
        let crowded = cut
            .spans
            .iter()
            .filter(has_several_scores)
            .map(|span| span.number)
            .collect_vec();
        warnings.extend((!crowded.is_empty()).then(|| {
            format!("there are several scores in {}, and the last is shown; --map round=none makes a round of each", rounds(&crowded))
        }));
        for span in &cut.spans {
            let files = cut.frames(span).iter().flat_map(|frame| &frame.file);
            let mut paths = files.map(|file| &file.path);
            let count = paths.clone().unique().count();
            if count > 1
                && cut.trace.frames[span.close].node.is_none()
                && let Some(shown) = paths.next_back()
            {
                let (round, shown) = (span.number, shown.display());
                warnings.push(format!(
                    "round {round} is in {count} files; the newest is shown, {shown}"
                ));
            }
        }
        warnings
    }
}
