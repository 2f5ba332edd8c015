//! What a trial changes, and whether that would change anything in its run.

use anyhow::{Context, Result, bail, ensure};
use itertools::{Itertools, chain};
use serde_json::{Value, json};

use super::Trial;
use crate::compare::diff::edit::{assignment, put};
use crate::config::{Layer, Layers, Settings};
use crate::doctor::{self, Diagnosis};
use crate::replay::Edit;
use crate::run::{Rewrite, Run};
use crate::text::format::{quote, shell_word, some_of};
use crate::text::{one_line, truncate};
use crate::wire::http::Request;

const SHOWN_CELLS: usize = 160;

#[derive(Clone, Debug, Default)]
pub struct Change {
    /// Assignments as for `--set`.
    pub settings: Vec<String>,
    /// Assignments as for `--edit`.
    pub edits: Vec<String>,
    pub rewrites: Vec<Rewrite>,
    /// The round after which the trouble began, where the change is a remedy.
    pub after: Option<u32>,
}

impl Change {
    pub fn add_remedy(&mut self, id: &str, diagnosis: &Diagnosis, run: &Run) -> Result<()> {
        let path = shell_word(&run.path.to_string_lossy());
        let Some((finding, remedy)) = diagnosis.remedy(id) else {
            let ids = diagnosis
                .findings
                .iter()
                .flat_map(|it| &it.remedies)
                .map(|it| it.id);
            let ids = ids.unique().collect_vec();
            ensure!(
                !ids.is_empty(),
                "the doctor has no remedy for {path}; give a change with --set, --edit or --replace"
            );
            let ids = some_of(ids.iter());
            bail!("`{id}` is not a remedy for {path}; choose from {ids}");
        };
        match &remedy.change {
            doctor::Change::Set(settings) => self.settings.extend_from_slice(settings),
            doctor::Change::Rewrite(rewrite) => self.rewrites.push(rewrite.clone()),
            doctor::Change::Stop(rules) => bail!(
                "`{id}` is a stop rule, which needs no new call; see what it does with `loopscope tune {path} --set {}`",
                rules.join(" --set ")
            ),
            doctor::Change::InCode => bail!(
                "`{id}` can only be made in your code. {}. Record a few runs before and after, each side \
                 with its --tag, and `loopscope compare` them",
                remedy.text
            ),
        }
        let first = finding
            .rounds
            .first()
            .map_or(1, |first| first.saturating_sub(1).max(1));
        self.after = Some(self.after.map_or(first, |after| after.min(first)));
        Ok(())
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let assignments = chain(&self.settings, &self.edits);
        let assignments = assignments.map(|it| truncate(&one_line(it), SHOWN_CELLS).into_owned());
        assignments.chain(self.rewrites.iter().map(Rewrite::to_string))
    }

    pub(super) fn identity(&self) -> Value {
        let rewrites = self
            .rewrites
            .iter()
            .map(|it| json!([it.old, it.new, it.adds_reply_to]));
        json!([self.settings, self.edits, Value::from_iter(rewrites)])
    }

    pub(super) fn names_model(&self) -> bool {
        self.settings.iter().any(|it| it.starts_with("models."))
    }

    /// The change to a built-in run that has `settings`, whose prompts are among those.
    pub(super) fn as_edits(&self, settings: &Settings) -> Result<Vec<Edit>> {
        let flags = self
            .settings
            .iter()
            .map(|it| Layer::assignment(it))
            .try_collect()?;
        let layers = Layers {
            flags,
            ..Layers::default()
        };
        let mut prompts = json!(layers.amend(settings)?)["prompts"].take();
        for rewrite in &self.rewrites {
            ensure!(
                rewrite.apply(&mut prompts, None),
                "{}",
                unmatched(rewrite, "prompt template of the run")
            );
        }
        let mut edits = vec![Edit::Flags(layers.flags)];
        edits.extend(
            (!self.rewrites.is_empty())
                .then(|| Edit::Setting(vec!["prompts".to_owned()], Some(prompts))),
        );
        for edit in &self.edits {
            let (path, value) = assignment(edit)?;
            edits.push(Edit::State(path, value));
        }
        Ok(edits)
    }
}

fn unmatched(rewrite: &Rewrite, place: &str) -> String {
    format!(
        "no {place} has {}, so --replace would change nothing; copy the words from one prompt, as \
         they are on the Replay screen",
        quote(&rewrite.old)
    )
}

impl Trial {
    pub(super) fn check(&self) -> Result<()> {
        let change = &self.change;
        ensure!(
            change.lines().next().is_some(),
            "give a change to try: --set, --edit, --replace or --remedy"
        );
        for Rewrite {
            old,
            new,
            adds_reply_to,
        } in &change.rewrites
        {
            ensure!(!old.is_empty(), "--replace needs a text to look for");
            ensure!(
                old != new || adds_reply_to.is_some(),
                "--replace has the same text twice, so it would change nothing"
            );
        }
        if self.setup.program.is_none() {
            let is_changed = !self
                .cursor(Some(change), &self.folder)?
                .view()?
                .unsaved
                .is_empty();
            ensure!(
                is_changed,
                "the run has those values already, so nothing would change"
            );
            return Ok(());
        }
        if let Some(setting) = change.settings.first() {
            bail!(
                "--set {setting} cannot apply to your program; change its prompts with --replace or --edit"
            );
        }
        ensure!(
            self.run
                .rounds
                .iter()
                .any(|round| round.number > self.after),
            "the program ends after round {}, so no call is left to change; name an earlier round",
            self.after
        );
        let later = || {
            self.run
                .calls()
                .filter(|call| call.place.round > self.after)
        };
        for rewrite in &change.rewrites {
            let is_matched = later().any(|call| rewrite.apply(&mut call.asked(), None));
            ensure!(
                is_matched,
                "{}",
                unmatched(rewrite, &format!("request after round {}", self.after))
            );
        }
        let first = later().next().and_then(|call| Request::of(call));
        let mut first = json!({ "request": first.map(|request| request.body) });
        for edit in &change.edits {
            let (path, value) = assignment(edit)?;
            ensure!(
                path.len() > 1 && path[0] == "request",
                "--edit {edit}: name a part of the request, such as request.messages.0.content"
            );
            put(&mut first, &path, value).with_context(|| format!("--edit {edit}"))?;
        }
        Ok(())
    }

    /// The settings of a built-in run's forks that have the change.
    pub(super) fn settings(&self) -> Result<Settings> {
        let followed = self.reopened()?;
        let history = followed.history().context("it is not a built-in run")?;
        let mut layers = self.setup.layers.without_file();
        for setting in &self.change.settings {
            layers.flags.push(Layer::assignment(setting)?);
        }
        layers.amend(&history.settings)
    }
}
