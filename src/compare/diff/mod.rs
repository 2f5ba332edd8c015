//! Everything that differs between two rounds, of one run or of two.

pub mod edit;
mod json;
mod text;

use indexmap::IndexMap;
use itertools::Itertools;

pub use self::json::{Change, json_changes};
pub use self::text::{Row, Stretch, text_rows};
use super::yardstick;
use crate::run::{Doc, Gap, Revision, Round, Run, match_gaps};
use crate::text::facts::{FactChanges, Facts};
use crate::text::markdown::by_heading;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub run: &'a Run,
    pub round: &'a Round,
}

pub struct Diff<'a> {
    pub from: Side<'a>,
    pub to: Side<'a>,
    /// The terms of the score, whose changes add up to its change. Empty unless both have a score.
    pub parts: Vec<Part>,
    pub queries: Sets<'a, str>,
    pub docs: Sets<'a, Doc>,
    pub gaps: Sets<'a, Gap>,
    /// What tells a gap that was mended from one that is only no longer raised.
    pub revision: Revision,
    pub facts: FactChanges,
    pub settings: Vec<Change>,
    pub sections: Vec<Section>,
    /// The changes in those fields of the state that nothing above shows.
    pub state: Vec<Change>,
}

/// The points that one dimension or one penalty gives each side; absent where a side lacks it.
#[derive(Debug, Default)]
pub struct Part {
    pub name: String,
    pub from: Option<f64>,
    pub to: Option<f64>,
}

impl Part {
    pub fn change(&self) -> f64 {
        self.to.unwrap_or(0.0) - self.from.unwrap_or(0.0)
    }
}

pub struct Sets<'a, T: ?Sized> {
    pub added: Vec<&'a T>,
    pub removed: Vec<&'a T>,
    /// The items that both sides have, as each has them.
    pub kept: Vec<(&'a T, &'a T)>,
}

impl<'a, T: ?Sized + PartialEq> Sets<'a, T> {
    /// `partners` has, for each of `new`, the index of the same item in `old`.
    fn new(old: Vec<&'a T>, new: Vec<&'a T>, partners: Vec<Option<usize>>) -> Self {
        let mut unpaired = old.into_iter().map(Some).collect_vec();
        let (mut added, mut kept) = (Vec::new(), Vec::new());
        for (item, partner) in new.into_iter().zip(partners) {
            match partner.and_then(|at| unpaired.get_mut(at)?.take()) {
                Some(partner) => kept.push((partner, item)),
                None => added.push(item),
            }
        }
        Self {
            added,
            removed: unpaired.into_iter().flatten().collect(),
            kept,
        }
    }

    /// Pairs items by each of `tests` in turn, among those that the tests before have left over.
    fn matching([old, new]: [Vec<&'a T>; 2], tests: &[fn(&T, &T) -> bool]) -> Self {
        let (mut unpaired, mut partners) = ((0..old.len()).collect_vec(), vec![None; new.len()]);
        for is_same in tests {
            for (item, partner) in new.iter().zip(&mut partners) {
                if partner.is_none()
                    && let Some(at) = unpaired.iter().position(|at| is_same(old[*at], item))
                {
                    *partner = Some(unpaired.remove(at));
                }
            }
        }
        Self::new(old, new, partners)
    }

    fn is_same(&self) -> bool {
        self.added.is_empty()
            && self.removed.is_empty()
            && self.kept.iter().all(|(old, new)| old == new)
    }
}

pub struct Section {
    pub title: String,
    pub change: SectionChange,
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum SectionChange {
    Added,
    Removed,
    Changed,
    Unchanged,
}

impl SectionChange {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl<'a> Diff<'a> {
    pub fn between(from: Side<'a>, to: Side<'a>) -> Self {
        let (old, new) = (from.round, to.round);
        // What an unfinished round has not got to is unknown, not gone.
        let is_known = |has: fn(&Round) -> bool| {
            (has(old) || old.is_finished) && (has(new) || new.is_finished)
        };
        let sent = |round: &'a Round| round.sent_queries().map(|query| &*query.text).collect();
        let queries = match is_known(|round| !round.queries.is_empty()) {
            true => [old, new].map(sent),
            false => Default::default(),
        };
        let gaps = match is_known(|round| round.gaps.is_some()) {
            true => gap_sets(from, to),
            false => Sets::new(Vec::new(), Vec::new(), Vec::new()),
        };
        let [old_report, new_report] = match is_known(|round| round.report.is_some()) {
            true => [old, new].map(|round| round.report.as_deref().unwrap_or_default()),
            false => ["", ""],
        };
        let docs = [old, new].map(|round| round.docs.iter().collect());
        let same_text = |a: &Doc, b: &Doc| a.url == b.url && a.text == b.text;
        let same_address = |a: &Doc, b: &Doc| a.url == b.url && !a.url.is_empty();
        Self {
            from,
            to,
            parts: parts(old, new).unwrap_or_default(),
            queries: Sets::matching(queries, &[str::eq]),
            docs: Sets::matching(docs, &[same_text, same_address]),
            gaps,
            revision: Revision::between(old, new),
            facts: match old_report == new_report {
                true => FactChanges::default(),
                false => Facts::of(&new.body()).changes_since(&Facts::of(&old.body())),
            },
            settings: json_changes(&old.settings, &new.settings),
            sections: sections(old_report, new_report),
            state: json_changes(&old.other_state, &new.other_state),
        }
    }

    /// Why the two scores cannot be compared, where they are of different runs.
    pub fn warnings(&self) -> Vec<String> {
        match self.from.run.id == self.to.run.id {
            true => Vec::new(),
            false => {
                let sides: [&[_]; 2] = [&[self.from.run], &[self.to.run]];
                let reasons = Some(yardstick::differences(sides)).filter(|it| !it.is_empty());
                reasons.unwrap_or_else(|| Vec::from_iter(yardstick::doubt_of_scale(sides)))
            }
        }
    }

    /// Whether nothing differs but time and tokens.
    pub fn is_same(&self) -> bool {
        let (old, new) = (self.from.round, self.to.round);
        (&old.report, &old.evaluation) == (&new.report, &new.evaluation)
            && self.queries.is_same()
            && self.docs.is_same()
            && self.gaps.is_same()
            && self.settings.is_empty()
            && self.state.is_empty()
    }
}

/// Pairs gaps by their threads. Those mean nothing across runs, where the matcher is asked anew.
fn gap_sets<'a>(from: Side<'a>, to: Side<'a>) -> Sets<'a, Gap> {
    let [old, new] = [from, to].map(|side| side.round.gaps.as_deref().unwrap_or_default());
    let partners = if from.run.id == to.run.id {
        let [before, now] = [from, to].map(|side| side.run.gap_threads().of(side.round));
        let partner = |at| before.iter().position(|thread| now.get(at) == Some(thread));
        (0..new.len()).map(partner).collect()
    } else {
        match_gaps(old, new, &to.run.goal)
    };
    Sets::new(old.iter().collect(), new.iter().collect(), partners)
}

fn parts(old: &Round, new: &Round) -> Option<Vec<Part>> {
    let (old, new) = (points(old)?, points(new)?);
    let part = |name: &String| Part {
        name: name.clone(),
        from: old.get(name).copied(),
        to: new.get(name).copied(),
    };
    Some(old.keys().chain(new.keys()).unique().map(part).collect())
}

/// The terms of a round's score, if it has any.
fn points(round: &Round) -> Option<IndexMap<String, f64>> {
    let evaluation = round.score().and(round.evaluation.as_ref())?;
    let mut terms = IndexMap::new();
    let mut add = |name: String, points: f64| *terms.entry(name).or_default() += points;
    for dimension in &evaluation.dimensions {
        add(dimension.name.clone(), evaluation.points(dimension));
    }
    for violation in &evaluation.violations {
        let name = format!("{} in {}", violation.rule, violation.section);
        add(name, -violation.penalty);
    }
    if let Some((label, points)) = evaluation.remainder() {
        add(label.to_owned(), points);
    }
    (!terms.is_empty()).then_some(terms)
}

/// The sections of the new report in its order, and then those that it has lost.
fn sections(old: &str, new: &str) -> Vec<Section> {
    let (old, new) = (by_heading(old), by_heading(new));
    let section = |title: &&str| {
        let (before, after) = (old.get(title), new.get(title));
        let [old_text, new_text] = [before, after].map(|text| text.map_or("", String::as_str));
        let rows = text_rows(old_text, new_text);
        let change = match (before, after) {
            (None, _) => SectionChange::Added,
            (_, None) => SectionChange::Removed,
            _ if rows.iter().all(|row| matches!(row, Row::Same(_))) => SectionChange::Unchanged,
            _ => SectionChange::Changed,
        };
        Section {
            title: title.to_string(),
            change,
            rows,
        }
    };
    new.keys().chain(old.keys()).unique().map(section).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    fn sides(run: &Run) -> impl Iterator<Item = Side<'_>> {
        run.rounds.iter().map(move |round| Side { run, round })
    }

    #[tokio::test]
    async fn the_parts_add_up_to_the_change_of_score_even_across_rubrics() {
        let one = testing::demo(crate::text::Language::English).await;
        let settings = testing::settings(&["rubric.tone.weight=7", "rules.penalty=3.3"]);
        let other = testing::run(settings).await;
        for from in sides(&one) {
            for to in sides(&one).chain(sides(&other)) {
                let diff = Diff::between(from, to);
                let sum: f64 = diff.parts.iter().map(Part::change).sum();
                let change = to.round.score().unwrap() - from.round.score().unwrap();
                assert!((sum - change).abs() < 1e-9);
                assert_eq!(diff.is_same(), std::ptr::eq(from.round, to.round));
            }
        }
    }

    #[test]
    fn sections_are_matched_by_title_wherever_they_stand() {
        let old = "# T\n## A\na\n## B\nb\n## C\nc";
        let new = "# T\n## B\nb\n## A\naa\n## D\nd";
        let label = |section: &Section| format!("{} {}", section.title, section.change.name());
        let found = sections(old, new).iter().map(label).collect_vec();
        assert_eq!(found, ["B unchanged", "A changed", "D added", "C removed"]);
    }
}
