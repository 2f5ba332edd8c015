//! The code that Python and Node load as they start, and the lines on which it talks to the relay.

mod line;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpListener;

pub use line::{GraphState, Line, Message};

use super::Environment;

/// Each file with its text.
macro_rules! embedded {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!($path))),*] };
}

const FILES: [(&str, &str); 15] = embedded![
    "node.cjs",
    "python/sitecustomize.py",
    "python/loopscope_hook/__init__.py",
    "python/loopscope_hook/aiohttp.py",
    "python/loopscope_hook/call.py",
    "python/loopscope_hook/chance.py",
    "python/loopscope_hook/children.py",
    "python/loopscope_hook/guard.py",
    "python/loopscope_hook/http1.py",
    "python/loopscope_hook/http_client.py",
    "python/loopscope_hook/httpx.py",
    "python/loopscope_hook/langgraph.py",
    "python/loopscope_hook/line.py",
    "python/loopscope_hook/plain.py",
    "python/loopscope_hook/start.py",
];

pub struct Hooks {
    /// Holds the files, and in `processes` an entry for each process that has loaded them.
    folder: TempDir,
    listener: TcpListener,
}

impl Hooks {
    pub async fn install() -> Result<Self> {
        let folder = crate::file::private_scratch().and_then(|folder| {
            for part in ["processes", "python/loopscope_hook"] {
                fs::create_dir_all(folder.path().join(part))?;
            }
            for (name, text) in FILES {
                fs::write(folder.path().join(name), text)?;
            }
            Ok(folder)
        });
        let listener = TcpListener::bind("127.0.0.1:0").await;
        Ok(Self {
            folder: folder.context("cannot write to the temporary folder")?,
            listener: listener.context("cannot listen on 127.0.0.1")?,
        })
    }

    /// The variables that load the hooks ahead of the user's own, and give them `settings`.
    pub fn variables(&self, mut settings: Value) -> Result<Environment> {
        let folder = self.folder.path();
        settings["port"] = self.listener.local_addr()?.port().into();
        settings["parent"] = std::process::id().into();
        settings["folder"] = folder.to_string_lossy().into();
        let users = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
        let python = [folder.join("python")].into_iter();
        let python =
            std::env::join_paths(python.chain(users.iter().flat_map(std::env::split_paths)))?;
        let users = std::env::var("NODE_OPTIONS").unwrap_or_default();
        let node = format!("--require {} {users}", quoted(&folder.join("node.cjs")));
        Ok(Environment::from([
            ("LOOPSCOPE_HOOK".to_owned(), settings.to_string()),
            (
                "PYTHONPATH".to_owned(),
                python.to_string_lossy().into_owned(),
            ),
            ("NODE_OPTIONS".to_owned(), node.trim_end().to_owned()),
        ]))
    }

    pub async fn accept(&self) -> Option<Line> {
        Line::new(self.listener.accept().await.ok()?.0)
    }

    /// Tells the hooks that the next SIGTERM is loopscope's.
    pub fn announce_stop(&self) {
        drop(fs::write(self.folder.path().join("stopping"), ""));
    }
}

/// `path` as `NODE_OPTIONS` reads it.
fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\""))
}
