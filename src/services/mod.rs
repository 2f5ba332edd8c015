//! The outside world: model servers, search, pages, folders and commands.
//!
//! Each method makes one attempt. Retrying, budgeting and recording are the engine's.

mod documents;
mod folder;
pub mod http;
mod index;
mod model;
mod page;
pub mod process;
mod searxng;
mod setup;
mod workdir;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub use crate::wire::Chat;
pub use documents::{BULLET, Passage, is_containing_panics, pdf};
pub use folder::Folder;
pub use index::{Excerpt, Wanted};
pub use model::ModelClient;
pub use page::Pages;
pub use searxng::{Results, Searxng};
pub use setup::{described_services, setup};
pub use workdir::{Changed, Command, Copied, Fields, Items, Ran, Tree, Workdir};

use crate::config::{Role, Settings};
use crate::run::{FailureKind, Response, Usage};
use crate::text::secrets::Known;

/// One of the things that a run talks to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    Model(Role),
    /// SearXNG, and the pages that it finds.
    Web,
    Folder,
    /// The commands and files of the working folder.
    Workdir,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Model(role) => role.name(),
            Self::Web => "search",
            Self::Folder => "folder",
            Self::Workdir => "workdir",
        }
    }
}

/// Everything that one run talks to.
#[derive(Default)]
pub struct Services {
    models: HashMap<Role, ModelClient>,
    web: Option<(Searxng, Pages)>,
    folder_path: Option<PathBuf>,
    /// The folder is opened on first use, which brings its index up to date.
    folder: OnceCell<Folder>,
    workdir: Option<Workdir>,
    /// What a person has said, and the hash of the request that they said it to.
    pub response: RefCell<Option<(String, Response)>>,
    /// The services that must not be used, each with the reason.
    withheld: HashMap<Service, String>,
    /// The keys and passwords that go to the services, and that must not come back into a file.
    pub secrets: Known,
}

impl Services {
    /// Makes the clients, and sends and reads nothing. `folder` is where `search.folder` is here.
    pub fn connect(settings: &Settings, folder: Option<PathBuf>) -> Result<Self> {
        let mut services = Self {
            folder_path: folder,
            ..Self::default()
        };
        for (role, model) in settings.models.iter() {
            let mut client = ModelClient::new(role, model)?;
            for other in services.models.values() {
                client.learn_with(other);
            }
            services.secrets.add(client.credentials());
            services.models.insert(role, client);
        }
        if let Some(address) = &settings.search.searxng {
            services.secrets.add(address.password().into_iter());
            let pages = Pages::new(settings.search.allow_private)?;
            services.web = Some((Searxng::new(address)?, pages));
        }
        if let Some(name) = settings.search.sample() {
            services.folder = Folder::sample(name)?.into();
        }
        Ok(services)
    }

    /// Lets the commands and files of `settings` be used in `path`, which no others are.
    pub fn work_in(mut self, path: Option<PathBuf>, settings: &Settings) -> Self {
        self.workdir = path.map(|path| Workdir::new(path, settings, self.secrets.sure()));
        self
    }

    pub fn workdir(&self) -> Result<&Workdir> {
        self.allow(Service::Workdir)?;
        self.workdir.as_ref().context(
            "no command is run and no file is read here; fork the run with `loopscope replay \
             --live`",
        )
    }

    pub fn withhold(&mut self, service: Service, reason: String) {
        self.withheld.insert(service, reason);
    }

    /// Fails if `service` cannot be used, before anything is sent to it.
    pub fn require(&self, service: Service) -> Result<()> {
        match service {
            Service::Model(role) => self.model(role).map(drop),
            Service::Web => self.web().map(drop),
            Service::Folder => self.folder().map(drop),
            Service::Workdir => self.workdir().map(drop),
        }
    }

    fn allow(&self, service: Service) -> Result<()> {
        let reason = self.withheld.get(&service);
        reason.map_or(Ok(()), |reason| bail!("{reason}"))
    }

    pub fn model(&self, role: Role) -> Result<&ModelClient> {
        self.allow(Service::Model(role))?;
        let client = self.models.get(&role);
        client.with_context(|| format!("models.{} names no model", role.name()))
    }

    fn web(&self) -> Result<&(Searxng, Pages)> {
        self.allow(Service::Web)?;
        self.web.as_ref().context("search.searxng is not set")
    }

    pub fn searxng(&self) -> Result<&Searxng> {
        Ok(&self.web()?.0)
    }

    pub fn pages(&self) -> Result<&Pages> {
        Ok(&self.web()?.1)
    }

    pub fn folder(&self) -> Result<&Folder> {
        self.allow(Service::Folder)?;
        if let Some(folder) = self.folder.get() {
            return Ok(folder);
        }
        let path = self.folder_path.as_ref();
        let opened = Folder::open(path.context("search.folder is not set")?)?;
        Ok(self.folder.get_or_init(|| opened))
    }
}

/// An attempt that came to nothing.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct AttemptError {
    /// Names the server, the cause and, where there is one, the remedy.
    pub error: String,
    pub next: Next,
    /// What the attempt may have cost all the same.
    pub usage: Usage,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    /// The same request may work later; the server may have said when.
    Wait(Option<Duration>),
    /// The client has changed how it asks, as described, and can try again at once.
    Adjusted(String),
    GiveUp(FailureKind),
}

impl AttemptError {
    pub fn new(next: Next, error: impl Into<String>) -> Self {
        Self {
            error: error.into(),
            next,
            usage: Usage::default(),
        }
    }

    pub fn refused(error: impl Into<String>) -> Self {
        Self::new(Next::GiveUp(FailureKind::Refused), error)
    }
}

impl From<anyhow::Error> for AttemptError {
    fn from(error: anyhow::Error) -> Self {
        Self::refused(format!("{error:#}"))
    }
}
