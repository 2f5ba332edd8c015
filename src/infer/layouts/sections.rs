//! A log in Markdown or plain text, in which a heading or a line starts each round.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Map, Value};

use super::records::surround;
use super::{Candidate, Document, Input, Standard, name_apart};
use crate::infer::fields::vocabulary::is_one_of;
use crate::infer::prose;
use crate::infer::trace::Trace;
use crate::text::markdown::{self, heading};
use crate::text::pattern;

/// Words that number the rounds of a loop, and little else.
const SURE_WORDS: &str = "round iteration iter attempt trial cycle revision 轮 轮次 迭代 回合";
/// Words that number all sorts of things.
const OTHER_WORDS: &str = "run experiment exp epoch generation gen loop pass step turn version draft \
                           review v r 次 实验 版本";
/// Most bytes before the word, such as a time and a logger's name.
const LONGEST_PREFIX: usize = 80;

/// A line that starts a round.
#[derive(Clone)]
struct Start {
    line: usize,
    /// The level of its heading; absent for any other line.
    level: Option<usize>,
    word: String,
    number: u32,
    /// Where the rest of the line begins.
    rest: usize,
}

pub fn propose(input: Input) -> Vec<Candidate> {
    let Some((document, text)) = input.log() else {
        return Vec::new();
    };
    let lines = markdown::lines(text).collect_vec();
    let starts = (0..)
        .zip(&lines)
        .filter_map(|(at, (line, is_code))| match is_code {
            true => None,
            false => Start::of(at, line),
        });
    let starts = starts.collect_vec();
    let recap = recap(&starts);
    let kinds = (starts.iter().cloned())
        .into_group_map_by(|start| (start.level.is_none(), start.word.clone()));
    let candidate = |((is_line, word), starts): ((bool, String), Vec<Start>)| {
        let log = Log {
            document,
            lines: &lines,
            starts: &starts,
            recap: match recap.first().zip(starts.last()) {
                Some((first, last)) if first.line > last.line => recap,
                _ => &[],
            },
        };
        let is_sure = is_one_of(&word, SURE_WORDS);
        let (name, kind) = match is_line {
            true => (format!("{word}-lines"), "line"),
            false => (word.clone(), "heading"),
        };
        let layout = format!("a round from each `{word}` {kind}");
        let standard = if is_sure {
            Standard::Verdicts
        } else {
            Standard::Scores
        };
        let prior = f64::from(u8::from(is_sure) + u8::from(!is_line)) * 1.5;
        let is_enough = starts.len() > 1 || (is_sure && !is_line);
        is_enough.then(|| Candidate::new(&name, &layout, log.traces(), standard).weighing(prior))
    };
    let in_order = kinds
        .into_iter()
        .sorted_by_key(|(_, starts)| starts[0].line);
    in_order.filter_map(candidate).collect()
}

/// The last list of rounds on a line each, with which a log may close.
fn recap(starts: &[Start]) -> &[Start] {
    let lists = starts
        .chunk_by(|a, b| a.line + 1 == b.line && a.number + 1 == b.number && b.level.is_none());
    lists
        .rev()
        .find(|list| list.len() > 1 && list[0].number <= 1)
        .unwrap_or_default()
}

impl Start {
    fn of(line: usize, text: &str) -> Option<Self> {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            let words = [SURE_WORDS, OTHER_WORDS]
                .map(|words| words.split_whitespace().join("|"))
                .join("|");
            let prefix = concat!(
                r"[^\p{L}]|\[[^\]]*\]|[0-9][TZ]|[\w.]+ [-|] |(?:info|debug|warning)\S*|开始|",
                r"(?:begin|start(?:ing)?|running|review|refinement|optimi[sz]ation|improvement|reflection) ",
            );
            let numbered = format!(r"(?<word>{words})[ _:#：=-]{{0,2}}(?<number>[0-9]{{1,5}})");
            let chinese = r"第\s*(?<han_number>[0-9]{1,5}|[一二三四五六七八九十]{1,3})\s*(?:/\s*[0-9]+\s*)?(?<han>轮|次)";
            pattern(&format!(
                r"(?i)^(?:{prefix})*?(?:{numbered}(?:\s*(?:/|of)\s*[0-9]+)?(?<after>$|[^0-9a-z.%]|\.(?:$|\s))|{chinese})"
            ))
        });
        let opening = &text[..text.floor_char_boundary(2 * LONGEST_PREFIX)];
        let found = START
            .captures(opening)
            .filter(|_| !text.trim_start().starts_with('|'))?;
        let word = found.name("word").or(found.name("han"))?;
        let number = found.name("number").or(found.name("han_number"))?.as_str();
        let rest = found
            .name("after")
            .map_or(found.get_match().end(), |after| after.start());
        // "Rounds 1-3" and "Round 1 → 2" sum rounds up.
        let after = text[rest..]
            .strip_prefix(['-', '–', '~'])
            .or(text[rest..].trim_start().strip_prefix('→'));
        let is_range =
            after.is_some_and(|after| after.trim_start().starts_with(|c: char| c.is_ascii_digit()));
        (word.start() <= LONGEST_PREFIX && !is_range).then_some(Self {
            line,
            level: heading(text).map(|(level, _)| level),
            word: word.as_str().to_lowercase(),
            number: number.parse().ok().or_else(|| chinese_number(number))?,
            rest,
        })
    }
}

/// From 一 to 九十九.
fn chinese_number(text: &str) -> Option<u32> {
    let digit = |text: &str| {
        (1..)
            .zip("一二三四五六七八九".matches(|_| true))
            .find(|(_, it)| *it == text)
            .map(|(n, _)| n)
    };
    match text.split_once('十') {
        Some((tens, ones)) => Some(digit(tens).unwrap_or(1) * 10 + digit(ones).unwrap_or(0)),
        None => digit(text),
    }
}

struct Log<'a> {
    document: &'a Document,
    /// Each line, and whether it is code.
    lines: &'a [(&'a str, bool)],
    starts: &'a [Start],
    /// The lines that sum up the last run's rounds, after them.
    recap: &'a [Start],
}

impl Log<'_> {
    fn traces(&self) -> Vec<Trace> {
        let has_own_subheadings = self.starts.iter().tuple_windows().any(|(a, b)| {
            b.number > a.number
                && self
                    .headings(a.line + 1..b.line)
                    .any(|(_, level, _)| Some(level) == a.level)
        });
        let ends = self
            .starts
            .iter()
            .skip(1)
            .map(|next| next.line)
            .chain([self.recap.first().map_or(self.lines.len(), |it| it.line)]);
        let passages = self.starts.iter().zip(ends).map(|(start, end)| {
            let closes = |(_, level, _): &(_, usize, _)| match has_own_subheadings {
                true => Some(*level) < start.level,
                false => Some(*level) <= start.level,
            };
            let end = self
                .headings(start.line + 1..end)
                .find(closes)
                .map_or(end, |(line, ..)| line);
            (start, self.text(start.line + 1..end))
        });
        let passages = passages.collect_vec();
        let runs = passages.chunk_by(|(a, _), (b, _)| {
            let is_retitled = || {
                self.headings(a.line..b.line)
                    .any(|(_, level, _)| level == 1 && a.level != Some(1))
            };
            b.number > a.number || (b.number == a.number && !is_retitled()) || b.number > 1
        });
        let mut traces = runs.map(|run| self.trace(run)).collect_vec();
        name_apart(&mut traces);
        traces
    }

    /// A number that comes again goes on with its round.
    fn trace(&self, passages: &[(&Start, String)]) -> Trace {
        let is_last_run =
            passages.last().map(|(it, _)| it.line) == self.starts.last().map(|it| it.line);
        let rounds = passages.iter().into_group_map_by(|(start, _)| start.number);
        let frame = |(number, parts): (u32, Vec<&(&Start, String)>)| {
            let rest = |start: &Start| &self.lines[start.line].0[start.rest..];
            let whole = parts
                .iter()
                .map(|(start, body)| format!("{}\n{body}", rest(start)))
                .join("\n");
            let mut state = Map::from_iter([("round".to_owned(), number.into())]);
            let summed_up = self
                .recap
                .iter()
                .filter(|it| is_last_run && it.number == number);
            state.extend(summed_up.flat_map(|line| prose::log_entry(rest(line))));
            state.extend(prose::log_entry(&whole));
            self.document.frame(Value::from(state))
        };
        let frames = rounds
            .into_iter()
            .sorted_by_key(|(number, _)| *number)
            .map(frame);
        let first = passages[0].0;
        let is_above = |(_, level, _): &(_, usize, _)| first.level.is_none_or(|own| *level < own);
        let above = self.headings(0..first.line).rev().filter(is_above);
        let since = self
            .starts
            .iter()
            .rfind(|start| start.line < first.line)
            .map_or(0, |it| it.line);
        let title = above
            .take_while(|(line, ..)| *line >= since)
            .min_by_key(|(_, level, _)| *level);
        let title = title.map_or("", |(.., title)| title);
        let mut trace = Trace::new(title, frames.collect());
        let preface = self.text(0..self.starts[0].line);
        surround(
            &mut trace,
            Map::from_iter([
                ("goal".into(), title.into()),
                ("preface".into(), preface.into()),
            ]),
        );
        trace
    }

    /// The line, the level and the text of each heading among `lines`.
    fn headings(
        &self,
        lines: std::ops::Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (usize, usize, &str)> {
        lines.filter_map(|at| {
            let (line, is_code) = self.lines[at];
            let (level, text) = heading(line).filter(|_| !is_code)?;
            Some((at, level, text))
        })
    }

    fn text(&self, lines: std::ops::Range<usize>) -> String {
        self.lines[lines].iter().map(|(line, _)| line).join("\n")
    }
}
