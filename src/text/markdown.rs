//! Where the code of a Markdown text is, and how to keep the rest from being more than text.

use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag};

use super::inert;

/// Escaping a tag can uncover another. This many rounds are enough for any honest text.
const ESCAPE_ROUNDS: usize = 8;
const SAFE_SCHEMES: [&str; 3] = ["http", "https", "mailto"];

/// The code spans and fenced blocks of `text`, in order. Programs often save a whole report
/// indented, or fenced as `markdown`, so neither of those makes code.
pub fn code(text: &str) -> Vec<Range<usize>> {
    code_of_kind(text, true)
}

fn code_of_kind(text: &str, with_spans: bool) -> Vec<Range<usize>> {
    let may_have_block = text.contains('\n') && (text.contains("```") || text.contains("~~~"));
    if !(may_have_block || (with_spans && text.contains('`'))) {
        return Vec::new();
    }
    let is_code = |event: &Event| match event {
        Event::Code(_) => with_spans,
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
            !["markdown", "md"].contains(&&**language)
        }
        _ => false,
    };
    let events = Parser::new(text).into_offset_iter();
    let code = events.filter(|(event, _)| is_code(event));
    code.map(|(_, range)| range).collect()
}

/// Whether one of `ranges`, which are in order, holds `at`.
pub fn is_within(ranges: &[Range<usize>], at: usize) -> bool {
    let next = ranges.get(ranges.partition_point(|range| range.end <= at));
    next.is_some_and(|range| range.contains(&at))
}

/// The lines of `text` that are not part of a fenced block.
pub fn prose_lines(text: &str) -> impl Iterator<Item = &str> {
    lines(text).filter_map(|(line, is_code)| (!is_code).then_some(line))
}

/// Each line of `text`, and whether it is part of a fenced block.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let (blocks, mut at) = (code_of_kind(text, false), 0);
    text.split_inclusive('\n').map(move |line| {
        let last = at + line.trim_end().len().saturating_sub(1);
        at += line.len();
        let is_code = is_within(&blocks, last);
        (line.trim_end_matches(['\r', '\n']), is_code)
    })
}

/// The level and the text of a line that is a heading.
pub fn heading(line: &str) -> Option<(usize, &str)> {
    let text = line.trim_start_matches('#');
    let level = line.len() - text.len();
    ((1..=6).contains(&level) && text.starts_with(' ')).then(|| (level, text.trim()))
}

/// The text under each heading of the first two levels. One with no text is no section.
pub fn by_heading(report: &str) -> IndexMap<&str, String> {
    let mut sections: IndexMap<&str, String> = IndexMap::new();
    let mut title = "";
    for (line, in_code) in lines(report).filter(|(line, _)| !line.trim().is_empty()) {
        let heading = line.strip_prefix("## ").or(line.strip_prefix("# "));
        match heading.filter(|_| !in_code) {
            Some(heading) => title = heading.trim(),
            None => sections.entry(title).or_default().extend([line, "\n"]),
        }
    }
    sections
}

pub struct Table<'a> {
    /// The heading above it.
    pub heading: &'a str,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

/// The tables of `text`, with their cells as plain text. Logs often indent them, or leave no line
/// free above them, which a strict parser would not allow.
pub fn tables(text: &str) -> Vec<Table<'_>> {
    let cells = |line: &str| {
        let inner = line
            .trim()
            .trim_start_matches('|')
            .trim_end_matches('|')
            .replace("\\|", "¦");
        inner
            .split('|')
            .map(|cell| cell.replace("**", "").replace('`', "").trim().to_owned())
            .collect_vec()
    };
    let is_rule = |line: &str| {
        line.contains("--") && line.contains('|') && line.chars().all(|c| "|-: ".contains(c))
    };
    let (mut tables, mut title, mut last) = (Vec::new(), "", "");
    let mut lines = prose_lines(text).peekable();
    while let Some(line) = lines.next() {
        if is_rule(line) && last.contains('|') {
            let rows = lines
                .peeking_take_while(|line| line.contains('|'))
                .map(cells)
                .collect();
            tables.push(Table {
                heading: title,
                header: cells(last),
                rows,
            });
        }
        (title, last) = (heading(line).map_or(title, |(_, text)| text), line);
    }
    tables
}

/// `text` with its formatting, but with no HTML, no image that a viewer would fetch, no link that
/// could run a script, and no control character.
pub fn defuse(text: &str) -> String {
    let mut text = text.split('\t').map(inert).join("\t");
    for _ in 0..ESCAPE_ROUNDS {
        // A viewer that knows tables cuts their cells before it looks for code.
        let mut live = live_places(&text, Options::empty());
        live.extend(live_places(&text, Options::ENABLE_TABLES));
        live.sort_unstable();
        if live.is_empty() {
            return text;
        }
        text = escape(&text, |at| live.binary_search(&at).is_ok());
    }
    escape(&text, |_| true)
}

/// Where each `<` or `[` stands that opens something live.
fn live_places(text: &str, options: Options) -> Vec<usize> {
    let (mut harmless, mut live) = (Vec::new(), Vec::new());
    let is_safe = |address: &str| {
        let head = address.split(['/', '?', '#']).next().unwrap_or_default();
        let scheme = head.split_once(':');
        scheme.is_none_or(|(scheme, _)| SAFE_SCHEMES.contains(&&*scheme.to_lowercase()))
    };
    let is_bare = |link| matches!(link, LinkType::Autolink | LinkType::Email);
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => harmless.push(range),
            Event::Start(Tag::Image { .. }) => live.push(range.start + 1),
            Event::Start(Tag::Link { dest_url, .. }) if !is_safe(&dest_url) => {
                live.push(range.start)
            }
            Event::Start(Tag::Link { link_type, .. }) if is_bare(link_type) => harmless.push(range),
            _ => {}
        }
    }
    // Viewers differ in what they take for a tag, so anything that begins like one counts.
    let opens_tag = |at: &usize| {
        text[at + 1..].starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c))
            && !is_within(&harmless, *at)
    };
    live.extend(text.match_indices('<').map(|(at, _)| at).filter(opens_tag));
    live
}

/// Escapes each live `<` and `[` as a character reference, which every viewer knows.
fn escape(text: &str, is_live: impl Fn(usize) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        match c {
            '<' if is_live(at) => escaped += "&lt;",
            '[' if is_live(at) => escaped += "&#91;",
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::jumble;

    #[test]
    fn formatting_code_and_plain_links_are_left_alone() {
        let text = "# A\n\n**1 < 2** [1] [b](https://b.example/c:d) <https://a.example> `<b>`\n\n\
                    ```html\n<script>\n```\n";
        assert_eq!(defuse(text), text);
    }

    #[test]
    fn a_table_hides_no_tag_in_code() {
        let safe = defuse("| a | b | c |\n| - | - | - |\n| `x | <img src=x> | y` |");
        assert!(safe.contains("&lt;img"), "{safe}");
    }

    const PIECES: &str = "<b>|<a x=\"|\">|<div>\n|`|```\n|\n|\n\n|![a](u)|![a]|[a]: u\n\
                          |[a](javascript:x)|<javascript:x>|[|]|\\|    |潮";

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn fuzz_nothing_live_is_left(text in jumble(PIECES)) {
            let safe = defuse(&text);
            for event in Parser::new(&safe) {
                let is_live = match event {
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => true,
                    Event::Start(Tag::Link { dest_url, .. }) => dest_url.starts_with("javascript:"),
                    _ => false,
                };
                prop_assert!(!is_live, "{safe}");
            }
        }
    }
}
