//! The four panes of a round. Both orientations of the screen are made of them.

use crate::run::{Doc, Fate, Find, Gap, Query, QueryResult, Round, Run};
use crate::text::format::{decimal, plural};
use crate::text::{self, pad, pad_left};
use crate::tui::screens::{Pane, gain, score_role, title};
use crate::tui::target::{Item, Target};
use crate::tui::theme::Role;
use crate::tui::widgets::{Piece, Sheet, bar, piece, width_of};

/// Writes a pane, and returns its title.
type Fill = fn(&mut Sheet, View) -> Vec<Piece>;

pub const ALL: [(Pane, Fill); 4] = [
    (Pane::Queries, queries),
    (Pane::Docs, docs),
    (Pane::Score, score),
    (Pane::Gaps, gaps),
];

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub run: &'a Run,
    pub round: &'a Round,
    pub room: Room,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    /// A tall, narrow pane: rows wrap, and reasons are given.
    Tall,
    /// A short, wide pane: a row for each thing where that will do.
    Short,
    /// Beside other rounds, so what they show already is left out.
    Column,
}

impl<'a> View<'a> {
    fn target(self, item: Item) -> Target {
        Target::Item(self.round.number, item)
    }

    fn previous(self) -> Option<&'a Round> {
        self.run.round_before(self.round)
    }

    /// An unfinished round that has nothing yet for a pane shows the last round's in the meantime.
    fn stand_in(self, sheet: &mut Sheet, name: &str, fill: Fill) -> Vec<Piece> {
        match self
            .previous()
            .filter(|_| self.round.decision.is_none() && self.room != Room::Column)
        {
            Some(round) => {
                fill(sheet, Self { round, ..self });
                sheet
                    .rows
                    .iter_mut()
                    .flatten()
                    .for_each(|piece| piece.role = Role::Muted);
                title(
                    name,
                    [piece(Role::Muted, format!("round {}", round.number))],
                )
            }
            None => {
                self.nothing(sheet, "no report to judge");
                title(name, [])
            }
        }
    }

    fn nothing(self, sheet: &mut Sheet, when_finished: &str) {
        sheet.paragraph(
            Role::Muted,
            if self.round.decision.is_some() {
                when_finished
            } else {
                "not yet"
            },
        );
    }
}

fn queries(sheet: &mut Sheet, view: View) -> Vec<Piece> {
    for (at, query) in view.round.queries.iter().enumerate() {
        sheet.link(view.target(Item::Query(at)), |sheet| {
            let (text, result) = (
                query_text(&query.text, &view.run.goal),
                query_result(view.round, at, query),
            );
            if view.room == Room::Short
                && width_of(&text) + text::width(result.text()) < sheet.width
            {
                return sheet.line(text, [result]);
            }
            sheet.wrapped([], text);
            sheet.line([piece(Role::Text, "  "), result], []);
        });
    }
    if view.round.queries.is_empty() {
        view.nothing(sheet, "nothing new to search for");
    }
    title(
        "Queries",
        [piece(
            Role::Text,
            view.round.sent_queries().count().to_string(),
        )],
    )
}

/// The goal opens most queries, so what follows it is what stands out.
fn query_text(query: &str, goal: &str) -> Vec<Piece> {
    match query
        .strip_prefix(goal)
        .filter(|rest| rest.starts_with(' '))
    {
        Some(rest) => vec![piece(Role::Muted, "…"), piece(Role::Text, rest)],
        None => vec![piece(Role::Text, query)],
    }
}

pub fn query_result(round: &Round, at: usize, query: &Query) -> Piece {
    let purpose = query
        .gap
        .map_or(String::new(), |gap| format!("gap {gap}: "));
    let new = round.finds_of(at).filter(|find| find.fate.is_new()).count();
    match &query.result {
        QueryResult::Planned => piece(Role::Muted, purpose + "planned"),
        QueryResult::Repeats { round } => {
            piece(Role::Warn, format!("repeats round {round}, not sent"))
        }
        QueryResult::Failed { .. } => piece(Role::Bad, purpose + "search failed"),
        QueryResult::Found { hits: 0 } => piece(Role::Warn, purpose + "nothing found"),
        QueryResult::Found { hits } if round.finds.is_empty() => {
            piece(Role::Muted, purpose + &plural(*hits, "hit"))
        }
        QueryResult::Found { hits } => piece(
            if new == 0 { Role::Warn } else { Role::Muted },
            format!("{purpose}{new} new of {hits}"),
        ),
    }
}

fn docs(sheet: &mut Sheet, view: View) -> Vec<Piece> {
    let round = view.round;
    let mut finds: Vec<_> = round.finds.iter().enumerate().collect();
    finds.retain(|(_, find)| !matches!(find.fate, Fate::Known { .. }));
    finds.sort_by_key(|(_, find)| !find.fate.is_new());
    for (at, find) in &finds {
        sheet.link(view.target(Item::Find(*at)), |sheet| {
            let [mark, title] = find_pieces(find);
            match view.room {
                Room::Tall if find.fate.is_new() => two_lines(sheet, mark, &title),
                _ => sheet.line([mark, title], []),
            }
        });
    }
    let is_listed = |doc: &Doc| {
        finds
            .iter()
            .any(|(_, find)| find.fate.doc() == Some(doc.id))
    };
    for doc in round
        .docs
        .iter()
        .rev()
        .filter(|doc| view.room != Room::Column && !is_listed(doc))
    {
        sheet.link(view.target(Item::Doc(doc.id)), |sheet| {
            sheet.line(
                [piece(Role::Muted, format!("  [{}] {}", doc.id, doc.title))],
                [],
            );
        });
    }
    if sheet.rows.is_empty() {
        view.nothing(sheet, "nothing new");
    }
    let left = round
        .finds
        .iter()
        .filter(|find| find.fate == Fate::Left)
        .count();
    let left = if left > 0 {
        format!("{left} left")
    } else {
        String::new()
    };
    title(
        "Docs",
        [
            piece(Role::Text, round.docs.len().to_string()),
            piece(Role::Good, round.doc_changes()),
            piece(Role::Warn, left),
        ],
    )
}

/// As much of `text` as two rows hold, after `mark`.
fn two_lines(sheet: &mut Sheet, mark: Piece, text: &Piece) {
    let rows = text::wrap(
        text.text(),
        sheet.width.saturating_sub(text::width(mark.text())).max(1),
    );
    sheet.line([mark, text.slice(rows[0].clone())], []);
    if let Some(second) = rows.get(1) {
        sheet.line(
            [
                piece(Role::Text, "  "),
                text.slice(second.start..text.text().len()),
            ],
            [],
        );
    }
}

/// What became of a source, and its title.
pub fn find_pieces(find: &Find) -> [Piece; 2] {
    let (role, mark) = match &find.fate {
        Fate::Added { doc } => (Role::Good, format!("+ [{doc}]")),
        Fate::Extended { doc } => (Role::Good, format!("» [{doc}]")),
        Fate::Known { doc } => (Role::Muted, format!("  [{doc}]")),
        Fate::Duplicate { doc: Some(doc), .. } => (Role::Warn, format!("= copy of [{doc}]:")),
        Fate::Duplicate { .. } => (Role::Warn, "= copy:".to_owned()),
        Fate::Irrelevant => (Role::Warn, "× irrelevant:".to_owned()),
        Fate::Left => (Role::Warn, "… left:".to_owned()),
        Fate::Failed { .. } => (Role::Bad, "✗ failed:".to_owned()),
        Fate::Evicted { doc } => (Role::Bad, format!("- [{doc}] evicted:")),
    };
    let title = piece(
        if find.fate.is_new() {
            Role::Text
        } else {
            Role::Muted
        },
        &find.title,
    );
    [piece(role, mark + " "), title]
}

fn score(sheet: &mut Sheet, view: View) -> Vec<Piece> {
    let is_judged_yet = |e: &&crate::run::Evaluation| e.score().is_some() || e.not_judged.is_some();
    let Some(evaluation) = view.round.evaluation.as_ref().filter(is_judged_yet) else {
        return view.stand_in(sheet, "Score", score);
    };
    let before = view.previous().and_then(|round| round.evaluation.as_ref());
    let longest = evaluation
        .dimensions
        .iter()
        .map(|dimension| text::width(&dimension.name))
        .max();
    // What a row needs beside its name and its bar: the weight, the score and the change.
    let room = sheet.width.saturating_sub(12);
    let name_cells = longest.unwrap_or(0).min(room.saturating_sub(4));
    let number = |role, value: f64| piece(role, pad_left(&decimal(value), 5));
    let no_change = || piece(Role::Text, "    ");
    for (at, dimension) in evaluation.dimensions.iter().enumerate() {
        let earlier = before.and_then(|e| e.dimensions.iter().find(|d| d.name == dimension.name));
        let change = gain(
            Some(dimension.score.round()),
            earlier.map(|d| d.score.round()),
        );
        let [filled, track] = bar(
            score_role(view.run, dimension.score),
            dimension.score / 100.0,
            room - name_cells,
        );
        let left = [
            piece(Role::Text, pad(&dimension.name, name_cells)),
            piece(Role::Muted, format!("{:>3} ", dimension.weight.round())),
            filled,
            track,
        ];
        let right = [
            piece(Role::Text, format!("{:>3}", dimension.score.round())),
            piece(change.role, pad_left(change.text(), 4)),
        ];
        sheet.link(view.target(Item::Dimension(at)), |sheet| {
            sheet.line(left, right)
        });
    }
    if !evaluation.violations.is_empty() || evaluation.not_judged.is_some() {
        sheet.link(view.target(Item::Score), |sheet| {
            match (evaluation.judge_score(), &evaluation.not_judged) {
                (Some(judged), _) => sheet.line(
                    [piece(Role::Muted, "judge")],
                    [number(Role::Text, judged), no_change()],
                ),
                (None, why) => sheet.wrapped(
                    [piece(Role::Bad, "✗ ")],
                    [piece(Role::Text, why.as_deref().unwrap_or_default())],
                ),
            }
        });
    }
    for (at, violation) in evaluation.violations.iter().enumerate() {
        let left = [
            piece(Role::Bad, "✗ "),
            piece(
                Role::Text,
                format!("{}: {}", violation.section, violation.rule),
            ),
        ];
        let right = [piece(Role::Bad, decimal(-violation.penalty)), no_change()];
        sheet.link(view.target(Item::Violation(at)), |sheet| {
            sheet.line(left, right);
            if view.room == Room::Tall {
                two_lines(
                    sheet,
                    piece(Role::Text, "  "),
                    &piece(Role::Muted, &violation.text),
                );
            }
        });
    }
    let Some(total) = evaluation.score() else {
        return title("Score", [piece(Role::Bad, "not judged")]);
    };
    let (role, blocked) = match evaluation.is_blocked() {
        true => (Role::Bad, "blocked"),
        false => (score_role(view.run, total), ""),
    };
    sheet.link(view.target(Item::Score), |sheet| {
        sheet.line(
            [piece(Role::Heading, "total")],
            [number(role, total), no_change()],
        )
    });
    if view.room == Room::Tall {
        sheet.blank();
        let weakest = evaluation
            .dimensions
            .iter()
            .min_by(|a, b| a.score.total_cmp(&b.score));
        if let Some(weakest) = weakest.filter(|dimension| !dimension.reason.is_empty()) {
            let label = piece(Role::Text, format!("Lowest is {}. ", weakest.name));
            sheet.wrapped([], [label, piece(Role::Muted, &weakest.reason)]);
        }
    }
    title(
        "Score",
        [
            piece(role, decimal(total)),
            gain(Some(total), before.and_then(|e| e.score())),
            piece(role, blocked),
        ],
    )
}

fn gaps(sheet: &mut Sheet, view: View) -> Vec<Piece> {
    let Some(open) = view
        .round
        .gaps
        .as_ref()
        .filter(|_| view.round.evaluation.is_some())
    else {
        return view.stand_in(sheet, "Gaps", gaps);
    };
    for (at, gap) in open.iter().enumerate() {
        sheet.link(view.target(Item::Gap(at)), |sheet| {
            let age = match view.round.number.saturating_sub(gap.since) {
                0 => piece(Role::Accent, "new"),
                rounds => piece(Role::Warn, plural(rounds as usize + 1, "round")),
            };
            sheet.line(
                [
                    piece(Role::Muted, format!("{} ", gap.id)),
                    piece(Role::Heading, place(gap)),
                ],
                [age],
            );
            sheet.wrapped(
                [piece(Role::Text, "  ")],
                [piece(
                    Role::Text,
                    text::truncate(&gap.problem, 3 * sheet.width),
                )],
            );
            if let Some(query) = gap.query.as_ref().filter(|_| view.room != Room::Column) {
                let query = query_text(query, &view.run.goal)
                    .into_iter()
                    .map(|part| piece(Role::Muted, part.text()));
                sheet.line(
                    [piece(Role::Accent, "  > ")]
                        .into_iter()
                        .chain(query)
                        .collect::<Vec<_>>(),
                    [],
                );
            }
        });
    }
    if open.is_empty() {
        sheet.paragraph(Role::Muted, "none");
    }
    let previous = view.previous();
    let closed = previous
        .map(|previous| view.round.closed_gaps(previous))
        .unwrap_or_default();
    for (at, gap) in previous
        .iter()
        .flat_map(|round| round.gaps.iter().flatten().enumerate())
        .filter(|(_, gap)| closed.contains(gap))
    {
        sheet.link(
            Target::Item(view.round.number - 1, Item::Gap(at)),
            |sheet| {
                sheet.line(
                    [
                        piece(Role::Good, "✓ "),
                        piece(
                            Role::Muted,
                            format!("{} {}: {}", gap.id, place(gap), gap.problem),
                        ),
                    ],
                    [],
                );
            },
        );
    }
    let closed = if closed.is_empty() {
        String::new()
    } else {
        format!("closed {}", closed.len())
    };
    title(
        "Gaps",
        [
            piece(Role::Text, open.len().to_string()),
            piece(Role::Good, closed),
        ],
    )
}

pub fn place(gap: &Gap) -> &str {
    gap.section.as_deref().unwrap_or("whole report")
}
