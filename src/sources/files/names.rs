//! Reads the round, the score and the series out of a file's name.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|[^0-9a-f])((?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{6,})(?:[T_ :.-][0-9]{2,})*)")
});

#[derive(Debug, PartialEq)]
pub struct Name {
    /// The name with `*` for all that differs within a series, after its folder's if that is
    /// numbered.
    pub pattern: PathBuf,
    pub round: Option<u32>,
    pub score: Option<f64>,
    /// The last number in a name that has no word for "round", or else its folder's round.
    pub number: Option<u32>,
    pub is_markdown: bool,
    /// Plain text and YAML are seldom state, unless they are numbered.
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
            let (pattern, folder_round, _) = masked(&parent.to_string_lossy());
            if number.is_none() && folder_round.is_some() {
                (folder, number) = (pattern, folder_round);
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

    /// The path with its pattern in the place of its name.
    pub fn series_of(path: &Path) -> PathBuf {
        let pattern = Self::of(path).pattern;
        let folder = path.ancestors().nth(pattern.iter().count());
        folder.unwrap_or(Path::new("")).join(pattern)
    }
}

/// The name with `*` for its round and its score, and those two.
fn masked(name: &str) -> (String, Option<u32>, Option<f64>) {
    static ROUND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?:(?:^|[^g])round|iteration|attempt|revision|epoch|轮次|迭代|第",
            r"|(?-i:Round|Iter|Trial|Loop|Cycle|Turn)",
            r"|(?:^|[^a-z])(?:iter|trial|loop|cycle|turn|pass|step|rev|r))[ _=-]?([0-9]{1,9})",
        ))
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
        mask(&mut name, &TIME);
        mask(&mut name, &RANDOM_ID);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(name: &str, pattern: &str, (round, score): (Option<u32>, Option<f64>)) {
        let found = Name::of(Path::new(name));
        assert_eq!(found.pattern, Path::new(pattern));
        assert_eq!((found.round, found.score), (round, score));
    }

    #[test]
    fn names_give_their_round_their_score_and_their_series() {
        let report = |name, expected| check(name, "report_round*_score*.json", expected);
        report("report_round10_score-5.5.json", (Some(10), Some(-5.5)));
        report("report_round3_scorenan.json", (Some(3), None));
        report("report_round3_unscored.json", (Some(3), None));
        let chinese = "报告_第2轮_85分.json";
        check(chinese, "报告_第*轮_*分.json", (Some(2), Some(85.0)));
        let dated = "run2_iter_04_20260101_120000.json";
        check(dated, "run2_iter_*_*.json", (Some(4), None));
        check("out/round_2/state.json", "round_*/state.json", (None, None));
        check("out/state_7.json", "state_*.json", (None, None));
        check("error4.json", "error*.json", (None, None));
    }
}
