//! Detects a model that has fallen into a loop, and writes the same words again and again.

use std::collections::HashSet;

use super::{is_han, markdown};

/// Words in a row that must recur for a text to count as repeated.
const PHRASE_WORDS: usize = 8;
/// Fewest phrases from which a loop can be told.
const WINDOW: usize = 100;
/// Times that the average phrase must occur.
const TIMES: usize = 5;

/// Whether `text`, or a stretch of it, is a few words over and over. Code and tables may be.
pub fn is_looping(text: &str) -> bool {
    let prose = markdown::prose_lines(text).filter(|line| !line.trim_start().starts_with('|'));
    let is_word = |word: &&str| word.contains(|c: char| c.is_alphabetic() || c.is_ascii_digit());
    let words = prose.flat_map(str::split_whitespace);
    let words = words.flat_map(|word| word.split_inclusive(is_han));
    let words: Vec<&str> = words.filter(is_word).collect();
    let phrases = Vec::from_iter(words.windows(PHRASE_WORDS));
    let is_loop = |stretch: &[&[&str]]| {
        stretch.len() >= WINDOW && HashSet::<_>::from_iter(stretch).len() * TIMES <= stretch.len()
    };
    let sizes = std::iter::successors(Some(WINDOW), |size| Some(size * 2));
    let mut stretches = sizes
        .take_while(|size| *size <= phrases.len())
        .flat_map(|size| phrases.windows(size).step_by(size / 2));
    is_loop(&phrases) || stretches.any(is_loop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_told_from_a_list_of_like_lines() {
        let line = |n| format!("- Gate {n} is shut, and its level is normal.\n");
        let list: String = (0..200).map(line).collect();
        for (text, is_loop) in [
            (list.clone(), false),
            (format!("```\n{}```", "x = 0\n".repeat(200)), false),
            ("The tide turns. ".repeat(3), false),
            (list + &"and so ".repeat(120), true),
            ("潮汐推动水轮机，".repeat(30), true),
        ] {
            assert_eq!(is_looping(&text), is_loop, "{text}");
        }
    }
}
