//! Reads and writes files that may be huge, may have come from anyone, or may not fit the disk.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use itertools::Itertools;
use tempfile::{TempDir, TempPath};

/// The most that is read of one file, in megabytes.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// Settings, themes and the like.
    Settings = 10,
    /// A file in a folder of sources.
    Source = 100,
    /// A snapshot, a state file or a log.
    State = 1024,
}

/// Refuses a pipe or a device, on which opening or reading might never end.
pub fn open(path: &Path) -> io::Result<File> {
    match fs::metadata(path)?.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// Reads a regular file, such as one that was found in a folder.
pub fn read(path: &Path, limit: Limit) -> io::Result<Vec<u8>> {
    read_within(open(path)?, limit)
}

/// The first bytes of a file; none where it cannot be read.
pub fn head(path: &Path, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    drop(open(path).and_then(|file| file.take(length).read_to_end(&mut bytes)));
    bytes
}

/// Reads a file that the user named, which may be a pipe such as `<(…)`.
pub fn read_named(path: &Path, limit: Limit) -> io::Result<Vec<u8>> {
    read_within(File::open(path)?, limit)
}

/// Opens a regular file that is to be read in parts.
pub fn open_within(path: &Path, limit: Limit) -> io::Result<File> {
    let file = open(path)?;
    match file.metadata()?.len() <= (limit as u64) << 20 {
        true => Ok(file),
        false => Err(too_large(limit)),
    }
}

fn read_within(file: File, limit: Limit) -> io::Result<Vec<u8>> {
    let (most, length) = ((limit as u64) << 20, file.metadata()?.len());
    if length <= most {
        let mut bytes = Vec::with_capacity(length as usize);
        if file.take(most + 1).read_to_end(&mut bytes)? as u64 <= most {
            return Ok(bytes);
        }
    }
    Err(too_large(limit))
}

fn too_large(limit: Limit) -> io::Error {
    let megabytes = limit as u64;
    let message = format!(
        "it is larger than {megabytes} MB, the most that loopscope reads of such a file; split or \
         trim it"
    );
    io::Error::new(ErrorKind::FileTooLarge, message)
}

/// Opens one of loopscope's files to change it. A link could lead to any file, and is refused.
pub fn open_own(path: &Path) -> io::Result<File> {
    if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
        let message = "it is a link or not a regular file; remove it, or put the real file there";
        return Err(io::Error::other(message));
    }
    private().read(true).create(true).truncate(false).open(path)
}

/// Options for writing a file that, if it is new, only its owner can read.
fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Makes `path` a folder that only its owner can enter. Those above it get the usual mode.
pub fn private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

/// A temporary folder that only its owner can enter.
pub fn private_scratch() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("loopscope-").tempdir()
}

/// Leaves either the old contents or the new, whenever the process ends or the disk fills.
///
/// The file keeps its mode and owner. A new one is private.
pub fn replace(path: &Path, contents: &str) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // The name is fixed, so that the next write clears away what a killed process left.
    let draft = path.with_file_name(format!(".{}.draft", name.trim_start_matches('.')));
    drop(fs::remove_file(&draft));
    let mut file = private().create_new(true).open(&draft)?;
    let draft = TempPath::try_from_path(draft)?;
    if let Ok(old) = fs::symlink_metadata(path)
        && old.is_file()
    {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, but its owner may keep its group.
            drop(fchown(&file, None, Some(old.gid())));
            drop(fchown(&file, Some(old.uid()), None));
        }
        file.set_permissions(old.permissions())?;
    }
    file.write_all(contents.as_bytes())?;
    file.sync_data()?;
    Ok(draft.persist(path)?)
}

/// Adds to a log that several processes share. A line that a crash has torn stays on its own.
pub fn append_lines(path: &Path, lines: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = open_own(path)?;
    file.lock()?;
    let mut last = [b'\n'];
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    let opening = if last == [b'\n'] { "" } else { "\n" };
    file.write_all([opening, lines].concat().as_bytes())
}

/// `path` in its one spelling, unless it could lead out of the folder that it starts from.
pub fn inner_path(path: &str) -> Option<String> {
    let parts = Vec::from_iter(path.split('/').filter(|part| !["", "."].contains(part)));
    let is_plain = |part: &&str| {
        // Windows drops a dot or a space at the end of a name.
        !part.ends_with(['.', ' ']) && !part.contains(|c: char| c.is_control() || "\\:".contains(c))
    };
    (!path.starts_with('/') && !parts.is_empty() && parts.iter().all(is_plain))
        .then(|| parts.join("/"))
}

/// `path` from `root`, with `/` between its parts on every system.
pub fn relative_name(path: &Path, root: &Path) -> String {
    let parts = path.strip_prefix(root).unwrap_or(path).iter();
    parts.map(|part| part.to_string_lossy()).join("/")
}

/// Links `at` to `target`. On Windows, where a link takes a privilege, it copies the file.
pub fn link(target: &Path, at: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, at);
    #[cfg(not(unix))]
    return fs::copy(target, at).map(drop);
}

/// Names the file, the cause and, where the cause tells it, the remedy.
pub fn cannot_write(path: &Path, error: io::Error) -> anyhow::Error {
    use ErrorKind::*;
    let remedy = match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "; make room on that disk",
        PermissionDenied | ReadOnlyFilesystem => {
            "; make the folder writable, or work on a copy of it"
        }
        _ => "",
    };
    anyhow::anyhow!("cannot write {}: {error}{remedy}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_after_a_torn_one_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        for lines in ["one\ntw", "three\n", "four\n"] {
            append_lines(&log, lines).unwrap();
        }
        assert_eq!(fs::read_to_string(log).unwrap(), "one\ntw\nthree\nfour\n");
    }
}
