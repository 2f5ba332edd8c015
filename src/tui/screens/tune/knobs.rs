//! The values that can be tuned for a run, and what can be done with them.

use super::Bench;
use crate::compare::calibration::spot_checks_due;
use crate::render::Role;
use crate::run::{Run, Status};
use crate::text::format::{count, rounded};
use crate::text::pad_left;
use crate::trial::judge_call;
use crate::tui::screens::title;
use crate::tui::target::{Chore, Target};
use crate::tui::widgets::{Piece, Sheet, piece};

pub struct Knob {
    pub key: Vec<String>,
    /// The run's own value; absent where that is not known.
    pub recorded: Option<f64>,
    /// Where it starts from then.
    pub first: f64,
    pub step: f64,
    pub least: f64,
}

impl Knob {
    pub fn value(&self, bench: &Bench) -> Option<f64> {
        let key = Vec::from_iter(self.key.iter().map(String::as_str));
        let shared = matches!(key[..], ["rules", _, "penalty"])
            .then(|| bench.tuning.number(&["rules", "penalty"]))
            .flatten();
        bench.tuning.number(&key).or(shared).or(self.recorded)
    }

    pub fn turned(&self, bench: &Bench, by: isize) -> f64 {
        self.value(bench).map_or(self.first, |value| {
            rounded(value + self.step * by as f64, 6).max(self.least)
        })
    }
}

/// Whether its score is a judge's, given in a step that can be taken again.
fn is_judged(run: &Run) -> bool {
    run.has_judge()
        && (!run.provenance.is_built_in() || run.step_names.iter().any(|name| name == "judge"))
}

pub fn all(run: &Run, bench: &Bench) -> Vec<Knob> {
    let knob = |key: &[&str], recorded, first, step, least| Knob {
        key: key.iter().map(|own| own.to_string()).collect(),
        recorded,
        first,
        step,
        least,
    };
    let (policy, unit) = (run.policy, run.scale().most() / 100.0);
    let spent = run.usage().map(|usage| usage.tokens() as f64);
    let token_step = 10f64.powf((spent.unwrap_or(0.0).max(1000.0) / 5.0).log10().floor());
    let mut knobs = vec![
        knob(
            &["stop", "threshold"],
            policy.map(|own| own.threshold),
            rounded(85.0 * unit, 6),
            unit,
            0.0,
        ),
        knob(
            &["stop", "streak"],
            policy.map(|own| own.streak as f64),
            1.0,
            1.0,
            1.0,
        ),
        knob(
            &["stop", "patience"],
            policy.map(|own| own.patience as f64),
            2.0,
            1.0,
            0.0,
        ),
        knob(
            &["stop", "max_rounds"],
            policy.map(|own| own.max_rounds as f64),
            run.rounds.len() as f64,
            1.0,
            1.0,
        ),
    ];
    knobs.extend(spent.map(|spent| {
        knob(
            &["budget", "tokens"],
            run.budget.tokens.map(|own| own as f64),
            (spent / token_step).ceil() * token_step,
            token_step,
            0.0,
        )
    }));

    let dimensions = run.dimensions();
    let step = if dimensions
        .iter()
        .filter_map(|(_, weight)| *weight)
        .sum::<f64>()
        < 1.01
    {
        0.05
    } else {
        1.0
    };
    knobs.extend(
        dimensions
            .iter()
            .filter(|(_, weight)| weight.is_some() && is_judged(run))
            .map(|(name, weight)| knob(&["rubric", name, "weight"], *weight, 0.0, step, 0.0)),
    );
    let added = bench
        .tuning
        .iter()
        .filter(|(key, _)| key[0] == "rubric" && key.len() == 3 && key[2] == "weight");
    let added = Vec::from_iter(added.filter(|(key, _)| knobs.iter().all(|own| own.key != *key)));
    knobs.extend(
        added
            .into_iter()
            .map(|(key, _)| knob(&["rubric", &key[1], "weight"], None, 0.0, step, 0.0)),
    );

    let rules = run
        .rounds
        .iter()
        .map(|round| &round.settings["rules"])
        .rfind(|own| own.is_object())
        .unwrap_or(&serde_json::Value::Null);
    let each = rules
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, rule)| rule["enabled"] == true && rules["penalty"].is_number());
    knobs.extend(each.map(|(name, rule)| {
        knob(
            &["rules", name, "penalty"],
            rule["penalty"].as_f64().or(rules["penalty"].as_f64()),
            0.0,
            1.0,
            0.0,
        )
    }));
    knobs
}

pub fn fill(sheet: &mut Sheet, run: &Run, bench: &Bench) -> Vec<Piece> {
    let knobs = all(run, bench);
    for (tables, heading) in [
        (&["stop", "budget"][..], "Policy"),
        (&["rubric"], "Weights"),
        (&["rules"], "Penalties"),
    ] {
        let own = Vec::from_iter(
            knobs
                .iter()
                .filter(|knob| tables.contains(&knob.key[0].as_str())),
        );
        if !own.is_empty() {
            sheet.paragraph(piece(Role::Accent, heading));
        }
        own.into_iter().for_each(|knob| row(sheet, knob, bench));
    }
    let peers = &bench.peers.0;
    let due = spot_checks_due(peers, &bench.tuning, &bench.notes.labels);
    let is_ours = run.provenance.is_built_in();
    let has_request = !is_ours && run.rounds.iter().any(|round| judge_call(round).is_some());
    let chores = [
        (
            Chore::Scope,
            peers.len() > 1,
            if bench.is_for_all {
                "Show this run alone".to_owned()
            } else {
                format!("Show all {} runs", peers.len())
            },
        ),
        (
            Chore::AddDimension,
            is_judged(run),
            "Add a dimension…".to_owned(),
        ),
        (
            Chore::EditRequest,
            has_request,
            format!(
                "Edit the judge's prompt…{}",
                if bench.replacements.is_empty() {
                    ""
                } else {
                    " ✓"
                }
            ),
        ),
        (
            Chore::Rejudge,
            is_judged(run),
            "Re-judge rounds…".to_owned(),
        ),
        (
            Chore::Noise,
            is_judged(run),
            "Measure the judge's noise…".to_owned(),
        ),
        (
            Chore::SpotCheck,
            due > 0,
            format!("Spot check ({due} due)…"),
        ),
        (
            Chore::Apply,
            is_ours && run.status == Status::Running,
            "Apply from the next round".to_owned(),
        ),
        (Chore::Save, is_ours, "Save to loop.toml…".to_owned()),
        (Chore::CopyCode, !is_ours, "Copy as code".to_owned()),
        (
            Chore::Reset,
            !bench.tuning.is_empty() || !bench.replacements.is_empty(),
            "Reset".to_owned(),
        ),
    ];
    sheet.blank();
    for (chore, _, name) in chores.into_iter().filter(|(_, applies, _)| *applies) {
        sheet.link(Target::Chore(chore), |sheet| {
            sheet.line([piece(Role::Accent, "▶ "), piece(Role::Text, name)])
        });
    }
    title("Tune", [piece(Role::Muted, "←→ change")])
}

fn row(sheet: &mut Sheet, knob: &Knob, bench: &Bench) {
    let label = |value: f64| {
        if knob.key[0] == "budget" {
            count(value as u64)
        } else {
            value.to_string()
        }
    };
    let (name, value) = (&knob.key[1], knob.value(bench));
    let is_dimension = knob.key[0] == "rubric";
    let is_reworded = is_dimension && bench.tuning.get(&["rubric", name, "criterion"]).is_some();
    let right = match (value, knob.recorded) {
        _ if is_dimension && bench.tuning.removes(name) => vec![piece(Role::Bad, "removed")],
        (None, _) => vec![piece(Role::Muted, "not known")],
        (Some(now), Some(old)) if now != old => vec![
            piece(Role::Muted, format!("{} →", label(old))),
            piece(Role::Warn, pad_left(&label(now), 6)),
        ],
        (Some(now), old) => vec![piece(
            if old.is_some() {
                Role::Text
            } else {
                Role::Warn
            },
            label(now),
        )],
    };
    let left = [
        piece(Role::Text, format!("  {name}")),
        piece(Role::Warn, if is_reworded { " *" } else { "" }),
    ];
    sheet.link(Target::Knob(knob.key.clone()), |sheet| {
        sheet.spread(left, right)
    });
}
