//! The `[fix]` table.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::CommandLine;
use super::validate::{Checked, count, fail, require, seconds};
use crate::file;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Fix {
    /// A text for the shell, or a list of arguments. It runs in a copy of `workdir`.
    pub test: CommandLine,
    /// The JUnit XML file that `test` writes.
    pub junit: Option<String>,
    /// Seconds for one run of the tests.
    pub timeout: f64,
    /// The most lines that one round may change, added and removed together.
    pub max_changed_lines: usize,
    /// What a patch may not touch, as patterns of `.gitignore` in either case.
    pub protected: Vec<String>,
    /// What is not copied; nor are run folders.
    pub exclude: Vec<String>,
    /// How much of the files a prompt holds.
    pub source_tokens: u64,
}

/// Reads patterns as `.gitignore` does: each covers all below a folder, and one with no `/` holds
/// at any depth. Case is ignored, as some file systems ignore it.
pub fn globs(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.trim_end_matches('/');
        let depth = if pattern.contains('/') { "" } else { "**/" };
        let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
        for below in ["", "/**"] {
            let glob = format!("{depth}{pattern}{below}");
            let mut glob = GlobBuilder::new(&glob);
            glob.literal_separator(true).case_insensitive(true);
            set.add(glob.build()?);
        }
    }
    set.build()
}

pub(super) fn validate(fix: &Fix) -> Checked {
    let fault = "is missing; give the command that runs your tests, such as \"pytest -q\"";
    require(!fix.test.is_empty(), "fix.test", fault)?;
    if let Some(junit) = &fix.junit {
        let fault = "must be a path inside workdir, such as \"junit.xml\"";
        require(file::inner_path(junit).is_some(), "fix.junit", fault)?;
    }
    seconds(fix.timeout, "fix.timeout")?;
    count(fix.max_changed_lines, "fix.max_changed_lines")?;
    let readable = |patterns, key| match globs(patterns) {
        Ok(_) => Ok(()),
        Err(error) => fail(key, &format!("has a pattern that cannot be read: {error}")),
    };
    readable(&fix.protected, "fix.protected")?;
    readable(&fix.exclude, "fix.exclude")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_read_as_in_gitignore() {
        for (pattern, path, is_match) in [
            ("tests", "pkg/tests/a/b.py", true),
            ("tests/", "Tests/b.py", true),
            ("tests/**", "tests/a/b.py", true),
            ("tests", "contests/b.py", false),
            ("test_*", "pkg/test_a.py", true),
            ("./src/*.py", "src/a.py", true),
            ("src/*.py", "lib/src/a.py", false),
        ] {
            let set = globs(&[pattern.to_owned()]).unwrap();
            assert_eq!(set.is_match(path), is_match, "{pattern} {path}");
        }
    }
}
