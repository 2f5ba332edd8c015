//! Which files git tracks, or would track if they were added.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use ignore::WalkBuilder;

/// The paths from `root` of such files, and of the folders that they are in.
///
/// A `.gitignore` holds outside a repository too, and git need not be installed.
pub fn tracked(root: &Path) -> HashSet<String> {
    let root = root.canonicalize().unwrap_or(root.to_owned());
    let walk_with = |is_in_repository: bool| {
        let mut walk = WalkBuilder::new(&root);
        walk.ignore(false)
            .require_git(is_in_repository)
            .parents(is_in_repository);
        walk.current_dir(&root)
            .build()
            .flatten()
            .skip(1)
            .collect::<Vec<_>>()
    };
    let mut entries = walk_with(root.ancestors().any(|folder| folder.join(".git").exists()));
    // A repository above that ignores it all, as one of dotfiles does, is not this project's.
    if entries.is_empty() && !root.join(".git").exists() {
        entries = walk_with(false);
    }
    let relative = |path: &Path| {
        let parts = path.strip_prefix(&root).unwrap_or(path).iter();
        Vec::from_iter(parts.map(|part| part.to_string_lossy())).join("/")
    };
    let mut paths = HashSet::from_iter(entries.iter().map(|entry| relative(entry.path())));
    for forced in added_though_ignored(&root).split('\0') {
        paths.extend(Path::new(forced).ancestors().map(relative));
    }
    paths
}

/// Each path ends in a null character.
fn added_though_ignored(root: &Path) -> String {
    let mut git = Command::new("git");
    // The repository's settings could otherwise have a program started.
    git.args([
        "-c",
        "core.fsmonitor=false",
        "ls-files",
        "-z",
        "--cached",
        "--ignored",
        "--exclude-standard",
    ]);
    let listed = git.current_dir(root).output().map(|output| output.stdout);
    String::from_utf8_lossy(&listed.unwrap_or_default()).into_owned()
}
