//! The doctor's findings and its gap ledger.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Piece, Role, Sheet, Styled, piece};
use crate::doctor::ledger::{Entry, Verdict};
use crate::doctor::prompts::{Ingredient, Makeup};
use crate::doctor::{Change, Diagnosis, Exhibit, Finding, Health, Remedy};
use crate::run::Run;
use crate::text::format::{count, plural, rounds, shell_word};
use crate::text::{one_line, pad, truncate};
use crate::trial::Claim;

/// Least width at which exhibits stand side by side.
const MIN_EXHIBIT_CELLS: usize = 22;
/// Most findings that are told under their cause, and most gaps of a printed ledger.
const SYMPTOMS: usize = 5;
const PRINTED_GAPS: usize = 20;
const PRINTED_ROUNDS: usize = 20;
const VERDICT_CELLS: usize = 17;
const GAP_CELLS: usize = 70;

/// Writes the whole diagnosis, the answer first.
pub fn write(sheet: &mut Sheet, run: &Run, diagnosis: &Diagnosis) {
    let path = format!("  {}", run.path.display());
    sheet.wrapped([one_line(&run.goal).heading(), path.muted()]);
    sheet.hanging(
        [health_mark(diagnosis.answer.health)],
        [diagnosis.answer.summary.plain()],
    );
    for found in diagnosis
        .findings
        .iter()
        .filter(|it| it.follows_from.is_none())
    {
        let [mark, id] = name(found);
        let facts = format!("  {} · {}", found.severity(), rounds(&found.rounds));
        sheet.blank();
        sheet.wrapped([mark, id, facts.muted()]);
        finding(sheet, found, diagnosis, "  ");
        let commands = found
            .remedies
            .iter()
            .filter(|_| found.is_warning)
            .filter_map(|it| command(run, it));
        commands
            .take(1)
            .for_each(|command| sheet.item("  $ ".muted(), command.accent()));
    }
    unknown(sheet, diagnosis);
    if run.provenance.is_external() {
        prompts(sheet, &diagnosis.prompts);
    }
    if !diagnosis.ledger.is_empty() {
        sheet.blank();
        let grid = Grid::new(run, diagnosis, sheet.width);
        sheet.line(grid.header("Gap ledger"));
        open_first(diagnosis)
            .take(PRINTED_GAPS)
            .for_each(|(_, entry)| sheet.line(grid.row(entry)));
    }
    if let more @ 1.. = diagnosis.ledger.len().saturating_sub(PRINTED_GAPS) {
        sheet.paragraph(format!("and {}; --json has them all", plural(more, "more gap")).muted());
    }
    sheet.blank();
}

pub fn health_mark(health: Health) -> Piece {
    match health {
        Health::NotConverging => "! ".warn(),
        Health::CannotTell => "? ".muted(),
        Health::Converging => "↗ ".accent(),
        Health::Converged => "✓ ".good(),
    }
}

/// The command that tries `remedy`, where one can.
fn command(run: &Run, remedy: &Remedy) -> Option<String> {
    let path = shell_word(&run.path.to_string_lossy());
    let program = run
        .provenance
        .code()
        .map(|code| format!(" -- {}", code.command));
    match &remedy.change {
        Change::Set(_) | Change::Rewrite(_) => Some(format!(
            "loopscope try {path} --remedy {}{}",
            remedy.id,
            program.unwrap_or_default()
        )),
        Change::Stop(rules) => Some(format!(
            "loopscope tune {path} --set {}",
            rules.join(" --set ")
        )),
        Change::InCode => None,
    }
}

/// Writes what the writer's prompt is made of, a row for each round.
pub fn prompts(sheet: &mut Sheet, prompts: &[Makeup]) {
    if prompts.len() < 2 {
        return;
    }
    let cell = |name: &str, text: &str| format!("  {text:>0$}", name.len().max(5));
    let names = Ingredient::ALL.map(Ingredient::name);
    sheet.blank();
    sheet.wrapped(["The writer's prompt".accent(), "  estimated tokens".muted()]);
    sheet.line([format!("round{}", names.map(|name| cell(name, name)).concat()).muted()]);
    for prompt in prompts.iter().tail(PRINTED_ROUNDS) {
        let amount = |(name, tokens): (&&str, u64)| {
            cell(
                name,
                &if tokens > 0 {
                    count(tokens)
                } else {
                    "·".to_owned()
                },
            )
        };
        sheet.line([format!(
            "{:>5}{}",
            prompt.round,
            names.iter().zip(prompt.tokens).map(amount).join("")
        )
        .plain()]);
    }
}

pub fn second_opinion(sheet: &mut Sheet, claims: &[Claim]) {
    sheet.wrapped([
        "Second opinion".accent(),
        "  the model's own claims; only their quotations are checked".muted(),
    ]);
    for claim in claims {
        sheet.item("model: ".warn(), claim.text.plain());
        sheet.item(
            "       ".plain(),
            format!("round {}: “{}”", claim.round, claim.quote).muted(),
        );
    }
    if claims.is_empty() {
        sheet.paragraph("It made no claim that it could quote from the run.".plain());
    }
}

/// The entries of the ledger with their indexes: stuck gaps, then new ones, then those that ended.
pub fn open_first(diagnosis: &Diagnosis) -> impl Iterator<Item = (usize, &Entry)> {
    let entries = diagnosis.ledger.iter().enumerate();
    entries.sorted_by_key(|(_, entry)| {
        let standing = match entry.verdict {
            Some(Verdict::Closed) => 3,
            Some(Verdict::Unmentioned) => 2,
            Some(Verdict::Open) => 1,
            _ => 0,
        };
        (standing, std::cmp::Reverse(entry.sightings.len()))
    })
}

/// The ledger as a grid of gaps by rounds, in which a stuck gap is a long line.
pub struct Grid {
    /// The latest rounds that fit.
    rounds: Vec<u32>,
    column_cells: usize,
    gap_cells: usize,
}

impl Grid {
    pub fn new(run: &Run, diagnosis: &Diagnosis, width: usize) -> Self {
        let all = crate::doctor::ledger::assessed(run);
        let digits = all.last().map_or(1, |last| last.number.to_string().len());
        let column_cells = digits + if width < 70 { 1 } else { 2 };
        let rounds = all
            .iter()
            .map(|round| round.number)
            .tail(width.min(150) / 3 / column_cells)
            .collect_vec();
        let longest = diagnosis
            .ledger
            .iter()
            .map(|it| crate::text::width(&it.latest().to_string()))
            .max();
        let room = width.saturating_sub(rounds.len() * column_cells + VERDICT_CELLS + 2);
        Self {
            gap_cells: longest.unwrap_or(0).clamp(10, GAP_CELLS).min(room),
            rounds,
            column_cells,
        }
    }

    pub fn header(&self, name: &str) -> [Piece; 2] {
        let numbers = self
            .rounds
            .iter()
            .map(|number| format!("{number:>0$}", self.column_cells));
        [
            pad(name, self.gap_cells).accent(),
            String::from_iter(numbers).muted(),
        ]
    }

    pub fn row(&self, entry: &Entry) -> Vec<Piece> {
        let mut row = vec![pad(&one_line(&entry.latest().to_string()), self.gap_cells).plain()];
        let last = entry.sightings.last().map_or(0, |seen| seen.round);
        let mut was_raised = false;
        for &number in &self.rounds {
            let is_raised = entry.sighting(number).is_some();
            let is_mended = number > last && entry.verdict == Some(Verdict::Closed);
            let (mark, joins) = match (was_raised, is_raised) {
                (_, true) => (piece(verdict(entry, 0).role, "●"), was_raised),
                (true, false) if is_mended => ("✓".good(), true),
                (true, false) => ("?".muted(), false),
                (false, false) => (" ".plain(), false),
            };
            row.extend([
                piece(
                    mark.role,
                    (if joins { "─" } else { " " }).repeat(self.column_cells - 1),
                ),
                mark,
            ]);
            was_raised = is_raised;
        }
        row.extend(["  ".plain(), verdict(entry, 0)]);
        row
    }
}

pub fn name(finding: &Finding) -> [Piece; 2] {
    match finding.is_warning {
        true => ["! ".warn(), finding.id.heading()],
        false => ["· ".muted(), finding.id.plain()],
    }
}

pub fn verdict(entry: &Entry, cells: usize) -> Piece {
    let role = match entry.verdict {
        Some(Verdict::Closed) => Role::Good,
        Some(Verdict::Open) => Role::Accent,
        Some(Verdict::Unmentioned) => Role::Muted,
        Some(_) | None => Role::Warn,
    };
    piece(role, format!("{:cells$}", entry.verdict_name()))
}

/// Writes the evidence of a finding, the advice, the remedies, what it accounts for and the exhibits.
pub fn finding(sheet: &mut Sheet, finding: &Finding, diagnosis: &Diagnosis, indent: &str) {
    sheet.item(indent.plain(), finding.evidence.plain());
    sheet.item(format!("{indent}→ ").accent(), finding.advice.plain());
    for remedy in finding.remedies.iter().filter(|_| finding.is_warning) {
        sheet.hanging(
            [format!("{indent}  ").plain()],
            [format!("{}  ", remedy.id).accent(), remedy.text.muted()],
        );
    }
    let is_cause = finding.is_warning && finding.follows_from.is_none();
    let symptoms = diagnosis
        .findings
        .iter()
        .filter(|it| is_cause && it.follows_from == Some(finding.id));
    for symptom in symptoms.clone().take(SYMPTOMS) {
        let lead = if symptom.id == finding.id {
            "also".to_owned()
        } else {
            format!("hence {}", symptom.id)
        };
        sheet.hanging(
            [indent.plain()],
            [format!("{lead}: ").warn(), symptom.evidence.muted()],
        );
    }
    if let more @ 1.. = symptoms.count().saturating_sub(SYMPTOMS) {
        sheet.item(indent.plain(), format!("and {more} more").muted());
    }
    let exhibits = &finding.exhibits;
    if exhibits.is_empty() {
        return;
    }
    sheet.blank();
    let width = sheet
        .width
        .min(160)
        .saturating_sub(3 * (exhibits.len() - 1))
        / exhibits.len();
    if width >= MIN_EXHIBIT_CELLS {
        let columns = exhibits.iter().map(|exhibit| column(exhibit, width));
        return sheet.beside(columns.collect(), " │ ");
    }
    for exhibit in exhibits {
        sheet.beside(vec![column(exhibit, sheet.width)], "");
    }
}

fn column(exhibit: &Exhibit, width: usize) -> Sheet {
    let mut column = Sheet::new(width);
    column.paragraph(exhibit.title.accent());
    for told in &exhibit.feedback {
        column.item("told: ".warn(), truncate(told, 4 * width).muted());
    }
    column.paragraph(match exhibit.text.as_str() {
        "" => "(left out)".plain(),
        text => truncate(text, 12 * width).plain(),
    });
    column
}

/// Lists the checks that could not be made, by what the run lacks for them.
pub fn unknown(sheet: &mut Sheet, diagnosis: &Diagnosis) {
    let mut by_lack: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for (id, lack) in &diagnosis.unknown {
        by_lack.entry(lack).or_default().push(id);
    }
    let describe = |(lack, ids): (&str, Vec<&str>)| format!("{} (no {lack})", ids.join(", "));
    let checks = by_lack.into_iter().map(describe).join("; ");
    if !checks.is_empty() {
        sheet.blank();
        sheet.paragraph(format!("Not checked: {checks}.").muted());
    }
}
