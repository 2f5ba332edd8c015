//! Reads the round, the score and the series out of a file's name.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::fields::vocabulary::{has_word, is_one_of};
use crate::text::pattern;

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|[^0-9a-f])((?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{6,})(?:[T_ :.-][0-9]{2,})*)")
});

/// Words that say what part of a round a file holds. The first list to have one counts.
const PARTS: [(Part, &str); 3] = [
    (
        Part::Aside,
        "prompt prompts plan diff patch config transcript changelog 提示词 计划",
    ),
    (
        Part::Review,
        "review reviews reviewer feedback critique critic eval evaluation judge judgment judgement verdict \
         assessment grade score scores metrics reflection 评审 审核 审查 反馈 评估 评分 意见",
    ),
    (
        Part::Draft,
        "draft candidate proposal refinement refined revised report output answer essay article solution \
         草稿 初稿 报告 文章 修订 修改稿",
    ),
];

/// What a file holds of its round, going by its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Draft,
    Review,
    /// Something that is neither, such as a prompt.
    Aside,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    /// The name with `*` for all that differs within a series, after its folder's if that is
    /// numbered.
    pub pattern: PathBuf,
    pub round: Option<u32>,
    pub score: Option<f64>,
    /// The last number in a name that has no word for "round", or else its folder's round.
    pub number: Option<u32>,
    pub part: Part,
    pub is_markdown: bool,
    /// Whether it is Markdown, plain text or a log.
    pub is_text: bool,
    pub is_log: bool,
    pub is_table: bool,
    pub is_yaml: bool,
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
        // `score82` is the round's score, and does not say what the file is.
        let unscored = match stem.to_lowercase() {
            alone if ["score*", "score_*"].contains(&&*alone) => alone,
            stem => stem.replace("score*", "").replace("score_*", ""),
        };
        let dot = if extension.is_empty() { "" } else { "." };
        Self {
            pattern: Path::new(&folder).join(format!("{stem}{dot}{extension}")),
            round,
            score,
            number,
            part: PARTS
                .iter()
                .find(|(_, words)| has_word(&unscored, words))
                .map_or(Part::Unknown, |(part, _)| *part),
            is_markdown: is_one_of(&extension, "md markdown"),
            is_text: is_one_of(&extension, "md markdown txt log out"),
            is_log: is_one_of(&extension, "log out"),
            is_table: is_one_of(&extension, "csv tsv"),
            is_yaml: is_one_of(&extension, "yaml yml"),
        }
    }

    /// Its place in its series.
    pub fn place(&self) -> Option<u32> {
        self.round.or(self.number)
    }

    pub fn is_in_numbered_folder(&self) -> bool {
        self.pattern.iter().count() > 1
    }

    /// The path with its pattern in the place of its name.
    pub fn series_of(path: &Path) -> PathBuf {
        let pattern = Self::of(path).pattern;
        let folder = path.ancestors().nth(pattern.iter().count());
        folder.unwrap_or(Path::new("")).join(pattern)
    }
}

/// The round that a name or a key such as `round_2` gives.
pub fn round_in(name: &str) -> Option<u32> {
    masked(name).1
}

/// The name with `*` for its round and its score, and those two.
fn masked(name: &str) -> (String, Option<u32>, Option<f64>) {
    static ROUND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?:(?:^|[^g])round|iteration|attempt|revision|epoch|generation|轮次|迭代|第",
            r"|(?-i:Round|Iter|Trial|Loop|Cycle|Turn)",
            r"|(?:^|[^a-z])(?:iter|trial|loop|cycle|turn|pass|step|gen|rev|r))[ _=-]?([0-9]{1,9})",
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
    // `score_2` alone is the file with the score of round 2.
    let is_alone = round.is_none() && SCORE.find(&name).is_some_and(|it| it.len() == name.len());
    let score = (!is_alone)
        .then(|| mask(&mut name, &SCORE).or_else(|| mask(&mut name, &POINTS)))
        .flatten();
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
