//! What the name of a file says, and which files belong together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

const EXTENSIONS: [&str; 12] = [
    "json", "jsonl", "ndjson", "md", "sqlite", "sqlite3", "db", "pkl", "pickle", "yaml", "yml",
    "txt",
];

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|[^0-9a-f])((?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{6,})(?:[T_ :.-][0-9]{2,})*)")
});

#[derive(Debug, PartialEq)]
pub struct Name {
    /// With `*` for all that differs within a series. It has two parts where the
    /// folder is numbered.
    pub pattern: PathBuf,
    pub round: Option<u32>,
    pub score: Option<f64>,
    /// The last number in a name that has no word for "round", or else its folder's round.
    pub number: Option<u32>,
    pub is_markdown: bool,
    /// Such a file is seldom state, unless it is numbered.
    pub is_plain_text: bool,
}

impl Name {
    pub fn of(path: &Path) -> Self {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]{1,9})[^0-9]*$"));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let (mut stem, round, score) = masked(&stem);
        let (mut folder, mut number) = (String::new(), None);
        if round.is_none() && mask(&mut stem, &TIME).is_none() {
            number = mask(&mut stem, &NUMBER).and_then(|number| number.parse().ok());
            let parent = path.parent().and_then(Path::file_name).unwrap_or_default();
            if let (None, (pattern, Some(own), _)) = (number, masked(&parent.to_string_lossy())) {
                (folder, number) = (pattern, Some(own));
            }
        }
        let dot = if extension.is_empty() { "" } else { "." };
        Self {
            pattern: Path::new(&folder).join(format!("{stem}{dot}{extension}")),
            round,
            score,
            number,
            is_markdown: extension.eq_ignore_ascii_case("md"),
            is_plain_text: ["txt", "yaml", "yml"].contains(&&*extension),
        }
    }

    /// The pattern of `path` in the place of its name.
    pub fn series_of(path: &Path) -> PathBuf {
        let pattern = Self::of(path).pattern;
        path.ancestors()
            .nth(pattern.iter().count())
            .unwrap_or(Path::new(""))
            .join(pattern)
    }
}

fn masked(name: &str) -> (String, Option<u32>, Option<f64>) {
    static ROUND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:(?:^|[^g])round|iteration|attempt|revision|epoch|轮次|迭代|第|(?-i:Round|Iter|Trial|Loop|Cycle|Turn)|(?:^|[^a-z])(?:iter|trial|loop|cycle|turn|pass|step|rev|r))[ _=-]?([0-9]{1,9})",
        )
    });
    static SCORE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:score|得分|分数|评分)[ _=]?(-?[0-9]+(?:\.[0-9]+)?|nan|-?inf|none|null)")
    });
    static POINTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]+(?:\.[0-9]+)?)分"));
    static RANDOM_ID: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([0-9a-f]{8}(?:-?[0-9a-f]{4,})*)"));
    let mut name = name.replace("unscored", "scorenan");
    let round = mask(&mut name, &ROUND).and_then(|round| round.parse().ok());
    let score = mask(&mut name, &SCORE).or_else(|| mask(&mut name, &POINTS));
    if round.is_some() {
        for volatile in [&TIME, &RANDOM_ID] {
            mask(&mut name, volatile);
        }
    }
    let score = score.and_then(|score| score.parse().ok());
    (name, round, score.filter(|score: &f64| score.is_finite()))
}

/// Puts `*` for the first group of `pattern`, and returns what stood there.
fn mask(name: &mut String, pattern: &Regex) -> Option<String> {
    let range = pattern.captures(name)?.get(1)?.range();
    let found = name[range.clone()].to_owned();
    name.replace_range(range, "*");
    Some(found)
}

/// The files in `folder`, and `depth` levels below it, that may hold state: by their series.
pub fn series_in(folder: &Path, depth: usize) -> BTreeMap<PathBuf, Vec<PathBuf>> {
    const SKIPPED: [&str; 5] = [
        "node_modules",
        "target",
        "venv",
        "site-packages",
        "__pycache__",
    ];
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_skipped = name.starts_with('.') || SKIPPED.contains(&&*name);
        let is_own =
            entry.file_type().is_dir() && crate::store::RunFolder::at(entry.path()).is_some();
        entry.depth() == 0 || !(is_skipped || is_own)
    };
    let root = Some(folder)
        .filter(|folder| *folder != Path::new(""))
        .unwrap_or(Path::new("."));
    let entries = walkdir::WalkDir::new(root).max_depth(depth + 1).into_iter();
    let mut series: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for entry in entries.filter_entry(is_wanted).flatten() {
        let path = folder.join(entry.path().strip_prefix(root).unwrap_or(entry.path()));
        let extension = path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        if EXTENSIONS.contains(&extension.as_str()) && path.is_file() {
            // A series never reaches out of the folder that was asked for.
            let own = Some(Name::series_of(&path)).filter(|own| own.starts_with(folder));
            series
                .entry(own.unwrap_or(path.clone()))
                .or_default()
                .push(path);
        }
    }
    series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_their_round_their_score_and_their_series() {
        for (name, pattern, round, score) in [
            (
                "report_round10_score-5.5.json",
                "report_round*_score*.json",
                Some(10),
                Some(-5.5),
            ),
            (
                "report_round3_scorenan.json",
                "report_round*_score*.json",
                Some(3),
                None,
            ),
            (
                "report_round3_unscored.json",
                "report_round*_score*.json",
                Some(3),
                None,
            ),
            (
                "报告_第2轮_85分.json",
                "报告_第*轮_*分.json",
                Some(2),
                Some(85.0),
            ),
            (
                "run2_iter_04_20260101_120000.json",
                "run2_iter_*_*.json",
                Some(4),
                None,
            ),
            ("out/round_2/state.json", "round_*/state.json", None, None),
            ("out/state_7.json", "state_*.json", None, None),
            ("error4.json", "error*.json", None, None),
        ] {
            let found = Name::of(Path::new(name));
            assert_eq!(
                (found.pattern, found.round, found.score),
                (pattern.into(), round, score)
            );
        }
    }
}
