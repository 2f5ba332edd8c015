//! The folder in which a loop runs the user's commands and reads the user's files.

mod command;
mod credentials;
mod git;
mod items;
mod tree;

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tokio::sync::Semaphore;

pub use command::{Command, Ran};
pub use items::{Fields, Items};
pub use tree::{Changed, Copied, Tree};

use super::documents::Source;
use crate::config::{Role, Settings, Use};
use crate::file::{self, Limit};
use crate::text;
use crate::text::secrets::Known;

pub struct Workdir {
    root: PathBuf,
    /// As they were allowed. Settings can change while a run goes on, and these cannot.
    uses: Vec<Use>,
    /// The variables that hold our keys, which no command gets.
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
        let models = &settings.models;
        Self {
            root,
            uses: settings.uses(),
            key_variables: models
                .iter()
                .map(|(_, own)| own.api_key_env.clone())
                .collect(),
            keys,
            tracked: OnceCell::new(),
            slots: Semaphore::new(models.get(Role::Worker).map_or(1, |own| own.concurrency)),
            quoted: RefCell::default(),
        }
    }

    /// Fails unless all that `settings` would use here has been allowed.
    pub fn admit(&self, settings: &Settings) -> Result<()> {
        for own in settings.uses() {
            ensure!(
                self.uses.contains(&own),
                "`{}` has changed since the run was started; resume it with that setting named",
                own.key
            );
        }
        Ok(())
    }

    /// Fails for what would keep a run from its first call. Returns the items, if there are any.
    pub fn inspect(&self, settings: &Settings) -> Result<Option<Items>> {
        std::fs::read_dir(&self.root).with_context(|| {
            format!(
                "cannot read the folder {} (set by workdir)",
                self.root.display()
            )
        })?;
        for file in settings
            .rules
            .enabled()
            .filter_map(|(_, rule)| rule.quotes.as_ref())
        {
            self.has_quotation(file, "")?;
        }
        let items = Some(&settings.batch.items).filter(|file| !file.is_empty());
        items.map(|file| self.items(file)).transpose()
    }

    pub fn items(&self, name: &str) -> Result<Items> {
        let path = self.root.join(name);
        let read = || items::parse(&file::read(&path, Limit::Source)?, name);
        read().with_context(|| {
            format!(
                "cannot use {} (batch.items must name a CSV or JSONL file)",
                path.display()
            )
        })
    }

    /// Whether the file has `quotation`, as it is written or as search shows it.
    pub fn has_quotation(&self, name: &str, quotation: &str) -> Result<bool> {
        let mut quoted = self.quoted.borrow_mut();
        if !quoted.contains_key(name) {
            let path = self.root.join(name);
            let read = || {
                let bytes = file::read(&path, Limit::Source)?;
                let passages = Source::read(&bytes, name, None)?.passages.into_iter();
                let shown: String = passages.map(|passage| passage.text).collect();
                anyhow::Ok(format!(
                    "{}\n{}",
                    squeezed(&shown),
                    squeezed(&text::decode(&bytes, None).unwrap_or_default())
                ))
            };
            let whole = read().with_context(|| {
                format!("cannot read {} (set by a rule's quotes)", path.display())
            })?;
            quoted.insert(name.to_owned(), whole);
        }
        let wanted = squeezed(quotation);
        let wanted = wanted.trim_matches(['"', '「', '」']);
        Ok(wanted.contains(char::is_alphanumeric) && quoted[name].contains(wanted))
    }
}

/// Without what a faithful copy may still change: spacing, and the shape of quotation marks.
fn squeezed(text: &str) -> String {
    let plain = |c| match c {
        '“' | '”' => '"',
        '‘' | '’' => '\'',
        other => other,
    };
    text.chars()
        .filter(|c| !c.is_whitespace())
        .map(plain)
        .collect()
}
