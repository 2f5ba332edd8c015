//! Cuts a passage into quotations that can be understood out of their context.

use crate::services::BULLET;
use crate::text::{self, Terms, citations, width};

const MIN_CELLS: usize = 30;
const MAX_CELLS: usize = 420;
/// Bytes within which a colon shows that a paragraph defines a term.
const MAX_TERM_BYTES: usize = 70;
/// Opening words that make a sentence lean on the one before it.
const CONNECTIVES: &str = "it its they their however but also and or so thus hence therefore \
                           otherwise instead then here both similarly furthermore moreover 这 该 \
                           它 其 但 因此 所以 然后 最后 否则 此 例如 同样 类似 默认";
/// Words that make a sentence lean on the one before it, among its `FIRST_WORDS`.
const DEMONSTRATIVES: [&str; 5] = ["this", "these", "those", "such", "same"];
const FIRST_WORDS: usize = 10;
/// Phrases that point at something that the report will not have.
const POINTERS: &str = "see ,refer to,the following,as follows, below, above,section ,chapter \
                        ,figure ,in table ,如下,下列,下面,以下,上面,上述,节 “,参见";

pub struct Quote {
    pub text: String,
    /// The terms that it is about. The items of a list do not count, as they are about many things.
    pub terms: Terms,
    /// Whether it opens a paragraph, which usually states its point first.
    pub is_lead: bool,
}

pub fn quotes(passage: &str) -> Vec<Quote> {
    let lines: Vec<&str> = passage.lines().collect();
    let mut quotes = Vec::new();
    for group in lines.chunk_by(|_, next| next.starts_with(BULLET)) {
        let list = introduced_list(group);
        let paragraphs = if list.is_some() { &group[..1] } else { group };
        quotes.extend(paragraphs.iter().flat_map(|line| of_line(line)));
        quotes.extend(list);
    }
    quotes.retain(|quote| width(&quote.text) >= MIN_CELLS);
    quotes
}

/// A short list, in one with the sentence that introduces it.
fn introduced_list(group: &[&str]) -> Option<Quote> {
    let (first, items) = group.split_first().filter(|(_, items)| !items.is_empty())?;
    let opening = text::sentences(first).pop();
    let opening = opening.filter(|last| last.ends_with([':', '：']) && !leans_back(last))?;
    let text = format!("{opening} {}", items.join(" "));
    (width(&text) <= MAX_CELLS && !first.starts_with(BULLET)).then(|| Quote {
        text,
        terms: Terms::of(opening),
        is_lead: true,
    })
}

/// Each sentence that stands alone, with those after it that lean on it.
fn of_line(line: &str) -> Vec<Quote> {
    let paragraph = line.trim_start_matches(BULLET);
    // The item of a list often goes without its full stop.
    let is_note = line.starts_with(BULLET) && !line.ends_with([':', '：']);
    // In a definition, only the first sentence and the default make sense without the term.
    let is_definition = paragraph.find(": ").is_some_and(|at| at < MAX_TERM_BYTES);
    let mut quotes: Vec<Quote> = Vec::new();
    let mut last_quoted = None;
    for (at, sentence) in text::sentences(paragraph).into_iter().enumerate() {
        let is_default = sentence.starts_with("The default");
        let needs_term = is_definition && at > 0 && !is_default;
        if !is_prose(sentence) || !(is_note || is_whole(sentence)) || needs_term {
            continue;
        }
        if !is_default && !leans_back(sentence) {
            quotes.push(Quote {
                text: sentence.to_owned(),
                terms: Terms::of(sentence),
                is_lead: at == 0,
            });
            last_quoted = Some(at);
        } else if let Some(last) = quotes.last_mut()
            && (last_quoted == at.checked_sub(1) || (is_default && last.is_lead))
            && width(&last.text) + width(sentence) <= MAX_CELLS
        {
            last.text += if last.text.ends_with('。') { "" } else { " " };
            last.text += sentence;
            last.terms = Terms::of(&last.text);
            last_quoted = Some(at);
        }
    }
    quotes
}

fn is_whole(sentence: &str) -> bool {
    let bare = citations::strip(sentence);
    bare.trim_end_matches(['"', '”']).ends_with(['.', '。'])
}

fn leans_back(sentence: &str) -> bool {
    let lower = sentence.to_lowercase();
    let words = lower.split([' ', ',']).filter(|word| !word.is_empty());
    let words: Vec<&str> = words.take(FIRST_WORDS).collect();
    let opens = |word: &str| match word.is_ascii() {
        true => words.first() == Some(&word),
        false => lower.starts_with(word),
    };
    CONNECTIVES.split_whitespace().any(opens)
        || lower.starts_with("for example")
        || words.iter().take(3).any(|word| *word == "it")
        || words.iter().any(|word| DEMONSTRATIVES.contains(word))
}

/// Whether a sentence is prose, and not a table row, code or a cross-reference.
fn is_prose(sentence: &str) -> bool {
    let lower = sentence.to_lowercase();
    let count = |c: char| sentence.matches(c).count();
    let brackets = [('(', ')'), ('（', '）'), ('“', '”')];
    width(sentence) <= MAX_CELLS
        && !sentence.contains(" | ")
        && !sentence.starts_with(['`', '(', '（'])
        && brackets.iter().all(|pair| count(pair.0) == count(pair.1))
        && !POINTERS.split(',').any(|pointer| lower.contains(pointer))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(passage: &str) -> Vec<String> {
        let quotes = quotes(passage).into_iter();
        quotes.map(|quote| quote.text).collect()
    }

    #[test]
    fn a_quotation_carries_the_context_that_it_needs() {
        for whole in [
            "Silt settles behind the barrage. This lowers its output.",
            "泥沙会在大坝后面不断淤积下来。因此发电量逐年下降。",
        ] {
            assert_eq!(texts(whole), [whole]);
        }
        let note = "Corrosion damaged 4 turbines in 2019";
        assert_eq!(texts(&format!("• {note}")), [note]);
        let list = "Turbines are lifted for two reasons:\n• To clean them.\n• To paint them.";
        assert_eq!(texts(list), [list.replace('\n', " ")]);
        for unquotable in [
            "In this case the turbines must be lifted out.",
            "`ERROR: the sluice gate would not close.`\nSee Section 4 for the causes of such \
             errors.",
        ] {
            assert!(texts(unquotable).is_empty(), "{unquotable}");
        }
    }
}
