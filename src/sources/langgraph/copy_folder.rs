//! Folders for copies of a database, which hold its secrets in clear and must not outlive the
//! process.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

/// An exit runs no other thread's destructors, so it has to know of these.
static IN_USE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that only this user can read, and that is removed when it is dropped.
pub struct CopyFolder(TempDir);

impl CopyFolder {
    pub fn new() -> io::Result<Self> {
        let mut in_use = in_use();
        let folder = crate::file::private_scratch()?;
        in_use.push(folder.path().to_owned());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for CopyFolder {
    fn drop(&mut self) {
        drop(std::fs::remove_dir_all(self.path()));
        in_use().retain(|folder| folder != self.path());
    }
}

/// Ends the process, once the copies that any thread is using have been removed.
pub fn exit_without_copies(code: i32) -> ! {
    let in_use = in_use();
    for folder in in_use.iter() {
        drop(std::fs::remove_dir_all(folder));
    }
    std::process::exit(code)
}

fn in_use() -> MutexGuard<'static, Vec<PathBuf>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}
