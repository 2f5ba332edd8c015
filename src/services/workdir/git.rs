//! Which files git tracks, or would track if they were added.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use ignore::WalkBuilder;

use crate::file::relative_name;

/// The paths from `root` of such files, and of the folders that they are in.
///
/// A `.gitignore` holds outside a repository too, and git need not be installed.
pub fn tracked(root: &Path) -> HashSet<String> {
    let root = root.canonicalize().unwrap_or(root.to_owned());
    let relative = |path: &Path| relative_name(path, &root);
    let walk_with = |in_repository: bool| -> HashSet<String> {
        let mut walk = WalkBuilder::new(&root);
        walk.ignore(false).current_dir(&root);
        walk.require_git(in_repository).parents(in_repository);
        let entries = walk.build().flatten().skip(1);
        entries.map(|entry| relative(entry.path())).collect()
    };
    let mut paths = walk_with(root.ancestors().any(|folder| folder.join(".git").exists()));
    // A repository above that ignores it all, as one of dotfiles does, is not this project's.
    if paths.is_empty() && !root.join(".git").exists() {
        paths = walk_with(false);
    }
    for forced in added_though_ignored(&root).split('\0') {
        paths.extend(Path::new(forced).ancestors().map(relative));
    }
    paths
}

/// The files that git tracks although they are ignored, each ending in a null character.
fn added_though_ignored(root: &Path) -> String {
    let mut git = Command::new("git");
    // The repository's settings could otherwise have a program started.
    git.args(["-c", "core.fsmonitor=false", "ls-files", "-z"]);
    git.args(["--cached", "--ignored", "--exclude-standard"]);
    let listed = git.current_dir(root).output().map(|output| output.stdout);
    String::from_utf8_lossy(&listed.unwrap_or_default()).into_owned()
}
