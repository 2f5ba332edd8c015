//! Whether one text quotes another.
//!
//! Every prompt of a recording comes through here on each refresh. So words are hashed as they
//! stand, where [`crate::text::Shingles`] stems them to compare texts that were worded apart.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::text::{is_han, pattern};

/// Fewest bytes of a shingle's words: about three English words, or five Chinese characters.
const SHINGLE_BYTES: usize = 14;
/// Most shingles of a text that are looked for in another.
const SAMPLE: usize = 96;
/// Least share of a text that a prompt must have to quote it.
const QUOTED: f64 = 0.6;
/// Shingles of a text's opening that quote it, since programs cut long drafts short.
const OPENING: usize = 60;

pub struct Word {
    pub hash: u64,
    pub bytes: Range<usize>,
}

impl Word {
    /// Whether it is a number, or part of a date or an id, in the `text` that it is from.
    pub fn has_digit(&self, text: &str) -> bool {
        text[self.bytes.clone()].contains(|c: char| c.is_ascii_digit())
    }
}

/// The words of `text`, whatever their case. Each Chinese character is one.
pub fn words(text: &str) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    let mut is_open = false;
    for (at, c) in text.char_indices() {
        let (letter, end) = (u64::from(c.to_ascii_lowercase()), at + c.len_utf8());
        let stands_alone = !c.is_ascii() && is_han(c);
        let is_letter = stands_alone || c.is_alphanumeric();
        match words.last_mut() {
            _ if !is_letter => {}
            Some(word) if is_open && !stands_alone => {
                (word.hash, word.bytes.end) = (FxBuildHasher.hash_one((word.hash, letter)), end);
            }
            _ => words.push(Word {
                hash: letter,
                bytes: at..end,
            }),
        }
        is_open = is_letter && !stands_alone;
    }
    words
}

/// The hash of the shingle that starts at each word, with the words that it spans.
pub fn shingles(words: &[Word]) -> impl Iterator<Item = (u64, Range<usize>)> {
    (0..words.len()).map_while(|start| {
        let (mut hash, mut bytes) = (0, 0);
        for (at, word) in words[start..].iter().enumerate() {
            hash = FxBuildHasher.hash_one((hash, word.hash));
            bytes += word.bytes.len();
            if bytes >= SHINGLE_BYTES && at > 0 {
                return Some((hash, start..start + at + 1));
            }
        }
        None
    })
}

/// `text` without the escapes that a reply gets when it is put in a prompt as JSON or by `repr`.
pub fn unescaped(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(?:[nrt]|u([0-9a-fA-F]{4}))"));
    ESCAPE.replace_all(text, |escape: &Captures| {
        let code = escape
            .get(1)
            .map(|hex| u32::from_str_radix(hex.as_str(), 16));
        let letter = code.and_then(|code| char::from_u32(code.ok()?));
        letter.unwrap_or('\n').to_string()
    })
}

/// A text that later prompts may quote.
#[derive(Default)]
pub struct Passage {
    all: FxHashSet<u64>,
    /// Shingles at even steps through the text.
    sample: Vec<u64>,
    step: usize,
}

/// The shingles of a prompt, each with its last place there.
#[derive(Default)]
pub struct Places(FxHashMap<u64, usize>);

/// How much of a passage a prompt has, and where.
#[derive(Clone, Copy)]
pub struct Overlap {
    pub share: f64,
    pub place: usize,
}

impl Places {
    pub fn of<'a>(texts: impl Iterator<Item = &'a [Word]> + Clone) -> Self {
        let mut places = FxHashMap::default();
        places.reserve(texts.clone().map(<[_]>::len).sum());
        places.extend(texts.flat_map(shingles).map(|(hash, _)| hash).zip(0..));
        Self(places)
    }
}

impl Passage {
    pub fn of(text: &str) -> Self {
        let words = words(&unescaped(text));
        let all = Vec::from_iter(shingles(&words).map(|(hash, _)| hash));
        let step = all.len().div_ceil(SAMPLE).max(1);
        Self {
            sample: all.iter().copied().step_by(step).collect(),
            all: all.into_iter().collect(),
            step,
        }
    }

    /// The number of its shingles, which is about that of its words.
    pub fn size(&self) -> usize {
        self.all.len()
    }

    pub fn has(&self, shingle: u64) -> bool {
        self.all.contains(&shingle)
    }

    /// Absent unless the prompt quotes the passage.
    pub fn quoted_in(&self, Places(prompt): &Places) -> Option<Overlap> {
        let is_there = |shingle: &&u64| prompt.contains_key(shingle);
        // Most passages are not there at all, which a few shingles show.
        let mut probes = self.sample.iter().step_by(self.sample.len() / 8 + 1);
        let place = *probes.find_map(|shingle| prompt.get(shingle))?;
        let share = self.sample.iter().filter(is_there).count() as f64 / self.sample.len() as f64;
        let opening = self.sample.iter().take_while(is_there).count() * self.step;
        (share >= QUOTED || opening >= OPENING).then_some(Overlap { share, place })
    }

    /// The share of the longer of the two that the other has too.
    pub fn likeness(&self, other: &Self) -> f64 {
        let (long, short) = match self.size() > other.size() {
            true => (self, other),
            false => (other, self),
        };
        let shared = long.sample.iter().filter(|shingle| short.has(**shingle));
        shared.count() as f64 / long.sample.len().max(1) as f64
    }
}
