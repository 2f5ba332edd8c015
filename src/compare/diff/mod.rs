//! Everything that differs between two rounds, of one run or of two.

mod json;
mod text;

use std::ptr;

use indexmap::IndexMap;

pub use self::json::{Change, json_changes};
pub use self::text::{Row, Stretch, text_rows};
use crate::run::{Doc, Gap, Round, Run, match_gaps};

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub run: &'a Run,
    pub round: &'a Round,
}

pub struct Diff<'a> {
    pub from: Side<'a>,
    pub to: Side<'a>,
    /// Their changes add up to that of the score. Empty unless both sides have a score.
    pub parts: Vec<Part>,
    pub queries: Sets<'a, str>,
    pub docs: Sets<'a, Doc>,
    pub gaps: Sets<'a, Gap>,
    pub settings: Vec<Change>,
    pub sections: Vec<Section>,
    /// In the fields of the state that nothing above shows.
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

type Likeness<'a, T> = &'a dyn Fn(&T, &T) -> bool;

pub struct Sets<'a, T: ?Sized> {
    pub added: Vec<&'a T>,
    pub removed: Vec<&'a T>,
    /// As each side has it.
    pub kept: Vec<(&'a T, &'a T)>,
}

impl<'a, T: ?Sized> Sets<'a, T> {
    /// Each of `likenesses` is tried on what those before it have left over.
    fn new(
        from: impl Iterator<Item = &'a T>,
        to: impl Iterator<Item = &'a T>,
        likenesses: &[Likeness<T>],
    ) -> Self {
        let mut removed = Vec::from_iter(from);
        let mut pairs = Vec::from_iter(to.map(|new| (None, new)));
        for is_same in likenesses {
            for (old, new) in pairs.iter_mut().filter(|(old, _)| old.is_none()) {
                *old = removed
                    .iter()
                    .position(|old| is_same(old, new))
                    .map(|at| removed.remove(at));
            }
        }
        Self {
            added: pairs
                .iter()
                .filter(|(old, _)| old.is_none())
                .map(|(_, new)| *new)
                .collect(),
            kept: pairs
                .into_iter()
                .filter_map(|(old, new)| Some((old?, new)))
                .collect(),
            removed,
        }
    }

    fn is_same(&self) -> bool
    where
        T: PartialEq,
    {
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SectionChange {
    Added,
    Removed,
    Changed,
    Unchanged,
}

impl SectionChange {
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
        }
    }
}

impl<'a> Diff<'a> {
    pub fn between(from: Side<'a>, to: Side<'a>) -> Self {
        let (old, new) = (from.round, to.round);
        let partners = gap_partners(from, to);
        let is_same_gap = |a: &Gap, b: &Gap| {
            (partners.iter()).any(|pair| ptr::eq(pair.0, a) && ptr::eq(pair.1, b))
        };
        let same_text = |a: &Doc, b: &Doc| a.url == b.url && a.text == b.text;
        let same_address = |a: &Doc, b: &Doc| a.url == b.url && !a.url.is_empty();
        // What an unfinished round has not got to is unknown, not gone.
        let both = |has: fn(&Round) -> bool| {
            [old, new]
                .into_iter()
                .all(|round| has(round) || round.is_finished)
        };
        let has_queries = both(|round| !round.queries.is_empty());
        let has_gaps = both(|round| round.gaps.is_some());
        let has_report = both(|round| round.report.is_some());
        let queries = |round: &'a Round| {
            round
                .sent_queries()
                .filter(move |_| has_queries)
                .map(|query| query.text.as_str())
        };
        let gaps = |round: &'a Round| round.gaps.iter().flatten().filter(move |_| has_gaps);
        let report = |round: &'a Round| {
            round
                .report
                .as_deref()
                .filter(|_| has_report)
                .unwrap_or_default()
        };
        Self {
            from,
            to,
            parts: parts(old, new),
            queries: Sets::new(queries(old), queries(new), &[&str::eq]),
            docs: Sets::new(
                old.docs.iter(),
                new.docs.iter(),
                &[&same_text, &same_address],
            ),
            gaps: Sets::new(gaps(old), gaps(new), &[&is_same_gap]),
            settings: json_changes(&old.settings, &new.settings),
            sections: sections(report(old), report(new)),
            state: json_changes(&old.other_state, &new.other_state),
        }
    }

    /// Time and tokens do not count.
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

/// The gaps that are in both rounds. Threads mean the same only within one run.
fn gap_partners<'a>(from: Side<'a>, to: Side<'a>) -> Vec<(&'a Gap, &'a Gap)> {
    let [old, new] = [from, to].map(|side| side.round.gaps.as_deref().unwrap_or_default());
    let partners = if from.run.id == to.run.id {
        let [before, now] = [from, to].map(|side| side.run.gap_threads().of(side.round));
        (now.iter()
            .map(|thread| before.iter().position(|earlier| earlier == thread)))
        .collect()
    } else {
        match_gaps(old, new, &to.run.goal)
    };
    let pairs = partners.into_iter().zip(new);
    pairs
        .filter_map(|(partner, gap)| Some((old.get(partner?)?, gap)))
        .collect()
}

fn parts(old: &Round, new: &Round) -> Vec<Part> {
    let mut parts: IndexMap<String, Part> = IndexMap::new();
    let Some((old, new)) = points(old).zip(points(new)) else {
        return Vec::new();
    };
    for (name, points) in old {
        *parts.entry(name).or_default().from.get_or_insert(0.0) += points;
    }
    for (name, points) in new {
        *parts.entry(name).or_default().to.get_or_insert(0.0) += points;
    }
    parts
        .into_iter()
        .map(|(name, part)| Part { name, ..part })
        .collect()
}

/// The terms of a round's score.
fn points(round: &Round) -> Option<Vec<(String, f64)>> {
    let evaluation = round
        .evaluation
        .as_ref()
        .filter(|evaluation| evaluation.score().is_some())?;
    let dimensions = evaluation
        .dimensions
        .iter()
        .map(|d| (d.name.clone(), evaluation.points(d)));
    let penalties = evaluation
        .violations
        .iter()
        .map(|v| (format!("{} in {}", v.rule, v.section), -v.penalty));
    let rest = evaluation
        .remainder()
        .map(|(label, points)| (label.to_owned(), points));
    Some(dimensions.chain(penalties).chain(rest).collect()).filter(|all: &Vec<_>| !all.is_empty())
}

/// In the new report's order, and then those that it has lost.
fn sections(old: &str, new: &str) -> Vec<Section> {
    let (old, new) = (by_heading(old), by_heading(new));
    let titles = new
        .keys()
        .chain(old.keys().filter(|title| !new.contains_key(*title)));
    let section = |title: &&str| {
        let (before, after) = (old.get(title), new.get(title));
        let rows = text_rows(
            before.map_or("", String::as_str),
            after.map_or("", String::as_str),
        );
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
    titles.map(section).collect()
}

/// The text under each heading of the first two levels. One with no text is no section.
pub fn by_heading(report: &str) -> IndexMap<&str, String> {
    let mut sections: IndexMap<&str, String> = IndexMap::new();
    let (mut title, mut in_code) = ("", false);
    for line in report.lines().filter(|line| !line.trim().is_empty()) {
        in_code ^= line.starts_with("```");
        match line
            .strip_prefix("## ")
            .or(line.strip_prefix("# "))
            .filter(|_| !in_code)
        {
            Some(heading) => title = heading.trim(),
            None => sections.entry(title).or_default().extend([line, "\n"]),
        }
    }
    sections
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[tokio::test]
    async fn the_parts_add_up_to_the_change_of_score_even_across_rubrics() {
        let one = testing::demo(crate::text::Language::English).await;
        let other = testing::run(testing::settings(&[
            "rubric.tone.weight=7",
            "rules.penalty=3.3",
        ]))
        .await;
        for from in one.rounds.iter().map(|round| Side { run: &one, round }) {
            for to in [&one, &other]
                .into_iter()
                .flat_map(|run| run.rounds.iter().map(move |round| Side { run, round }))
            {
                let diff = Diff::between(from, to);
                let sum: f64 = diff.parts.iter().map(Part::change).sum();
                assert!(
                    (from.round.score().unwrap() + sum - to.round.score().unwrap()).abs() < 1e-9
                );
                assert_eq!(diff.is_same(), std::ptr::eq(from.round, to.round));
            }
        }
    }

    #[test]
    fn sections_are_matched_by_title_wherever_they_stand() {
        let found = sections(
            "# T\n## A\na\n## B\nb\n## C\nc",
            "# T\n## B\nb\n## A\naa\n## D\nd",
        );
        let found: Vec<_> = found
            .iter()
            .map(|section| format!("{} {}", section.title, section.change.name()))
            .collect();
        assert_eq!(found, ["B unchanged", "A changed", "D added", "C removed"]);
    }
}
