//! Changes that may cure a finding, as data that `try` can run. `remedies.toml` lists them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::prompts::{Ingredient, Makeup};
use crate::compare::Tuning;
use crate::compare::what_if::WhatIf;
use crate::config::Layer;
use crate::run::{FieldRole, Rewrite, Run, Speaking};
use crate::text::{Language, is_han};

/// Fewest bytes of a sentence by which a prompt is known.
const LEAST_ANCHOR: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    pub id: &'static str,
    /// What to do, in a clause.
    pub brief: String,
    /// That, with the exact change.
    pub text: String,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Settings of a built-in loop, as `--set` takes them.
    Set(Vec<String>),
    /// A change to a recorded program's prompt.
    Rewrite(Rewrite),
    /// A stop rule for an external loop, which `tune --set` can try for free.
    Stop(Vec<String>),
    /// A change to code that has not been recorded, or that only the user can make.
    InCode,
}

#[derive(Deserialize)]
struct Table {
    remedy: Vec<Recipe>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Recipe {
    id: String,
    #[serde(rename = "for")]
    findings: Vec<String>,
    brief: String,
    set: Vec<String>,
    at_least: BTreeMap<String, u64>,
    at_most: BTreeMap<String, u64>,
    tripled: Vec<String>,
    stop: Vec<String>,
    more_rounds: usize,
    to: Option<Speaking>,
    say: [String; 2],
    with_reply_of: Option<Speaking>,
    if_draft_is_sent: Option<bool>,
}

static RECIPES: LazyLock<Vec<Recipe>> = LazyLock::new(|| {
    toml::from_str(include_str!("remedies.toml")).map_or(Vec::new(), |all: Table| all.remedy)
});

/// The remedies for the finding `id` that would change something in `run`.
pub fn of(id: &str, run: &Run, prompts: &[Makeup]) -> Vec<Remedy> {
    let has_draft = |prompt: &Makeup| prompt.tokens[Ingredient::Drafts as usize] > 0;
    // A built-in writer is sent the sections that it is to edit.
    let is_draft_sent =
        run.provenance.is_built_in() || prompts.len() < 2 || prompts.iter().any(has_draft);
    let fitting = RECIPES
        .iter()
        .filter(|recipe| recipe.if_draft_is_sent.is_none_or(|it| it == is_draft_sent))
        .filter(|recipe| recipe.findings.iter().any(|it| it == id));
    let remedy = |recipe: &'static Recipe| {
        let (change, detail) = recipe.change(run)?;
        Some(Remedy {
            id: &recipe.id,
            brief: recipe.brief.clone(),
            text: format!("{}: {detail}", recipe.brief),
            change,
        })
    };
    // A change to the judge makes the scores incomparable, so that it is harder to prove.
    let changes_judge =
        |recipe: &&Recipe| recipe.to == Some(Speaking::Judge) && recipe.findings[0] != id;
    fitting
        .sorted_by_key(changes_judge)
        .filter_map(remedy)
        .collect()
}

impl Recipe {
    /// The change, and the same in words.
    fn change(&self, run: &Run) -> Option<(Change, String)> {
        let settings = run.rounds.last().map(|round| &*round.settings)?;
        let now = |key: &str| {
            key.split('.')
                .try_fold(settings, |table, name| table.get(name))
        };
        if let Some(who) = self.to {
            return self.saying(who, run, now(&format!("prompts.{}", who.step())));
        }
        let bound = |limits: &BTreeMap<String, u64>, is_past: fn(&u64, &u64) -> bool| {
            let unmet = limits.iter().filter(|(key, limit)| {
                now(key)
                    .and_then(Value::as_u64)
                    .is_some_and(|it| is_past(&it, limit))
            });
            unmet
                .map(|(key, limit)| format!("{key}={limit}"))
                .collect_vec()
        };
        let is_new = |assignment: &&String| {
            let leaves = Layer::assignment(assignment)
                .map(|layer| layer.leaves())
                .unwrap_or_default();
            leaves.iter().all(|(key, value)| match now(&key.join(".")) {
                Some(old) => old != value,
                None => key[0] == "stop" && !run.lacks(FieldRole::Score),
            })
        };
        let mut all = [
            bound(&self.at_least, u64::lt),
            bound(&self.at_most, u64::gt),
        ]
        .concat();
        let tripled = |key: &String| Some(format!("{key}={}", now(key)?.as_u64()?.checked_mul(3)?));
        all.extend(self.tripled.iter().filter_map(tripled));
        all.extend(self.set.iter().chain(&self.stop).filter(is_new).cloned());
        all.extend(
            (self.more_rounds > 0)
                .then(|| format!("stop.max_rounds={}", run.rounds.len() + self.more_rounds)),
        );
        // Every kind of loop has these settings, and only the report loop goes by them.
        let is_of_reports = |it: &str| it.starts_with("report.") || it.starts_with("search.");
        all.retain(|it| (run.labels.is_research || !is_of_reports(it)) && !saves_nothing(it, run));
        let detail = Some(all.join(", ")).filter(|it| !it.is_empty())?;
        Some(match run.provenance.is_built_in() {
            true => (Change::Set(all), detail),
            false if self.more_rounds > 0 => (Change::InCode, detail),
            false => (Change::Stop(all), detail),
        })
    }

    fn saying(
        &self,
        who: Speaking,
        run: &Run,
        template: Option<&Value>,
    ) -> Option<(Change, String)> {
        let anchor = anchor(run, who, 1);
        let is_chinese = anchor
            .as_ref()
            .map_or(Language::of(&run.goal) == Language::Chinese, |it| {
                it.contains(is_han)
            });
        let sentence = &self.say[usize::from(is_chinese)];
        let spoken = sentence.replace("{goal}", &run.goal);
        let detail = format!("add “{spoken}” to the {who}'s prompt");
        if run.provenance.is_built_in() {
            let template = template?
                .as_str()
                .filter(|_| run.calls().any(|call| call.speaks_as(who)))?;
            let longer = Value::from(format!(
                "{}\n\n{template}",
                sentence.replace("{goal}", "{{ goal }}")
            ));
            return Some((
                Change::Set(vec![format!("prompts.{}={longer}", who.step())]),
                detail,
            ));
        }
        let replier = self.with_reply_of.map(|who| self::anchor(run, who, 0));
        let change = match anchor.filter(|_| replier != Some(None)) {
            Some(old) => Change::Rewrite(Rewrite {
                adds_reply_to: replier.flatten(),
                ..Rewrite::new(&old, format!("{old}\n{spoken}\n"))
            }),
            // Scores alone may come from a loop that has no prompts at all.
            None if run.lacks(FieldRole::Report) && run.lacks(FieldRole::Gaps) => return None,
            None => Change::InCode,
        };
        Some((change, detail))
    }
}

/// Whether a stop rule that waits for a gain would have let `run` go on to its end all the same.
fn saves_nothing(assignment: &str, run: &Run) -> bool {
    let mut tuning = Tuning::default();
    let last = run.rounds.last().map(|round| round.number);
    assignment.starts_with("stop.patience")
        && tuning.assign(assignment).is_ok()
        && WhatIf::of(run, &tuning)
            .stop_round
            .is_none_or(|stop| Some(stop) == last)
}

/// A sentence that each prompt to `who` has from round `after` on, and that no other prompt has.
fn anchor(run: &Run, who: Speaking, after: u32) -> Option<String> {
    let others = run.calls().filter(|call| !call.speaks_as(who)).take(24);
    let others = others
        .map(|call| call.exchange().prompt_text())
        .collect_vec();
    let own = Some(run.instructions(who, after)).filter(|own| !own.is_empty());
    let mut own = own.unwrap_or_else(|| run.instructions(who, 0));
    own.retain(|it| it.len() >= LEAST_ANCHOR && !others.iter().any(|prompt| prompt.contains(it)));
    // A label such as "Draft:" is followed by what it names, and must stay so.
    let is_label = |sentence: &String| sentence.ends_with([':', '：', '>']);
    let last_call = run.calls().filter(|call| call.speaks_as(who)).last()?;
    let last_turn = last_call.exchange().prompt.backwards().next()?;
    own.into_iter()
        .min_by_key(|it| (is_label(it), !last_turn.text.contains(it)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::findings::LINTS;

    fn offered(finding: &str, run: &Run) -> Vec<&'static str> {
        of(finding, run, &[]).iter().map(|it| it.id).collect()
    }

    #[test]
    fn an_earlier_stop_is_offered_only_where_it_would_save_a_round() {
        let stops_early = |scores: [u32; 5]| {
            let state = |(round, score)| serde_json::json!({ "round": round, "score": score });
            let run = crate::testing::import(&(1..).zip(scores).map(state).collect_vec(), &[]);
            offered("plateau", &run[0]).contains(&"stop-when-flat")
        };
        assert!(stops_early([50, 50, 50, 50, 50]));
        assert!(!stops_early([30, 40, 50, 50, 50]));
    }

    #[tokio::test]
    async fn search_settings_are_offered_only_to_a_loop_that_searches() {
        let mut run = crate::testing::demo(Language::English).await;
        assert!(offered("no-new-docs", &run).contains(&"more-results"));
        run.labels.is_research = false;
        assert!(!offered("no-new-docs", &run).contains(&"more-results"));
    }

    #[test]
    fn every_finding_has_a_remedy_and_every_remedy_a_finding() {
        let listed = RECIPES
            .iter()
            .flat_map(|recipe| &recipe.findings)
            .map(String::as_str);
        let ids = LINTS.iter().map(|lint| lint.id).sorted().collect_vec();
        assert_eq!(listed.sorted().dedup().collect_vec(), ids);
    }
}
