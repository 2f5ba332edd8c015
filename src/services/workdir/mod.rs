//! The folder in which a loop runs the user's commands and reads the user's files.

mod command;
mod credentials;
mod git;
mod items;
mod tree;

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use tokio::sync::Semaphore;

pub use command::{Command, Ran};
pub use items::{Fields, Items};
pub use tree::{Changed, Copied, Tree};

use super::documents::SourceText;
use crate::config::{Role, Settings, Use};
use crate::file::{self, Limit};
use crate::text;
use crate::text::secrets::Known;

pub struct Workdir {
    root: PathBuf,
    /// The commands and files that were allowed. Settings can change during a run; these cannot.
    uses: Vec<Use>,
    /// The variables that hold the run's keys, which no command gets.
    key_variables: Vec<String>,
    /// The keys themselves, which no command gets under another name either.
    keys: Known,
    tracked: OnceCell<HashSet<String>>,
    slots: Semaphore,
    /// Each file that has been quoted from, squeezed.
    quoted: RefCell<HashMap<String, String>>,
}

impl Workdir {
    pub fn new(root: PathBuf, settings: &Settings, keys: Known) -> Self {
        let models = settings.models.iter();
        let worker = settings.models.get(Role::Worker);
        Self {
            root,
            uses: settings.uses(),
            key_variables: models.map(|(_, model)| model.api_key_env.clone()).collect(),
            keys,
            tracked: OnceCell::new(),
            slots: Semaphore::new(worker.map_or(1, |worker| worker.concurrency)),
            quoted: RefCell::default(),
        }
    }

    /// Fails unless all that `settings` would use here has been allowed.
    pub fn admit(&self, settings: &Settings) -> Result<()> {
        let mut uses = settings.uses().into_iter();
        if let Some(Use { key, .. }) = uses.find(|wanted| !self.uses.contains(wanted)) {
            bail!(
                "`{key}` has changed since the run was started; resume it with that setting named"
            );
        }
        Ok(())
    }

    /// Fails for what would keep a run from its first call. Returns the items, if there are any.
    pub fn inspect(&self, settings: &Settings) -> Result<Option<Items>> {
        let shown = self.root.display();
        std::fs::read_dir(&self.root)
            .with_context(|| format!("cannot read the folder {shown} (set by workdir)"))?;
        for file in settings.rules.enabled().flat_map(|(_, rule)| &rule.quotes) {
            self.has_quotation(file, "")?;
        }
        let items = Some(&settings.batch.items).filter(|file| !file.is_empty());
        items.map(|file| self.items(file)).transpose()
    }

    pub fn items(&self, name: &str) -> Result<Items> {
        let path = self.root.join(name);
        let read = || items::parse(&file::read(&path, Limit::Source)?, name);
        let hint = "batch.items must name a CSV or JSONL file";
        read().with_context(|| format!("cannot use {} ({hint})", path.display()))
    }

    /// Whether the file has `quotation`, as it is written or as search shows it.
    pub fn has_quotation(&self, name: &str, quotation: &str) -> Result<bool> {
        let mut quoted = self.quoted.borrow_mut();
        if !quoted.contains_key(name) {
            let path = self.root.join(name);
            let cannot = || format!("cannot read {} (set by a rule's quotes)", path.display());
            let bytes = file::read(&path, Limit::Source).with_context(cannot)?;
            let source = SourceText::read(&bytes, name, None).with_context(cannot)?;
            let shown = String::from_iter(source.passages.into_iter().map(|passage| passage.text));
            let written = text::decode(&bytes, None).unwrap_or_default();
            let whole = format!("{}\n{}", squeezed(&shown), squeezed(&written));
            quoted.insert(name.to_owned(), whole);
        }
        let wanted = squeezed(quotation);
        let wanted = wanted.trim_matches(['"', '「', '」']);
        Ok(wanted.contains(char::is_alphanumeric) && quoted[name].contains(wanted))
    }
}

/// Drops what a faithful copy may still change: spacing, and the shape of quotation marks.
fn squeezed(text: &str) -> String {
    let text: String = text.split_whitespace().collect();
    text.replace(['“', '”'], "\"").replace(['‘', '’'], "'")
}
