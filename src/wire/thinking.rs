//! Takes a model's thinking and control tokens out of its text, where its server left them in.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{markdown, pattern};

/// What opens and what closes a stretch that is not meant for the reader.
const THOUGHTS: [(&str, &str); 15] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<seed:think>", "</seed:think>"),
    ("◁think▷", "◁/think▷"),
    ("[think]", "[/think]"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|start_thinking|>", "<|end_thinking|>"),
    ("<|channel>thought", "<channel|>"),
    // gpt-oss: all before its final channel, with its marks or as it reads without them.
    ("<|channel|>analysis", "<|channel|>final"),
    ("<|start|>assistant<|channel|>analysis", "<|channel|>final"),
    ("analysis", "assistantfinal"),
    ("<details type=\"reasoning\"", "</details>"),
];

/// The text that is meant for the reader; none, if the thinking never ends.
pub fn without_thinking(content: &str) -> String {
    let mut text = content.trim().to_owned();
    for (open, close) in THOUGHTS {
        text = without_stretches(&text, open, close).trim().to_owned();
    }
    // Some models follow their thinking with a tag for the answer.
    let tagged = text.strip_prefix("<answer>");
    let tagged = tagged.and_then(|rest| rest.strip_suffix("</answer>"));
    without_control_tokens(tagged.filter(|_| text != content.trim()).unwrap_or(&text))
}

/// Whether the tag at `at` stands in a sentence, as a word does.
fn is_mentioned(text: &str, at: usize, length: usize) -> bool {
    let before = text[..at].strip_suffix(' ');
    let follows_word = before.is_some_and(|before| before.ends_with(char::is_alphabetic));
    follows_word && text[at + length..].starts_with([' ', ',', '.', '，', '。'])
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Removes each stretch from `open` to `close`. A template may have opened the first one in the
/// prompt, so that only its end shows.
fn without_stretches(text: &str, open: &str, close: &str) -> String {
    let lower = text.to_ascii_lowercase();
    // A plain word opens nothing by itself.
    let is_tag = !open.starts_with(|c: char| c.is_ascii_alphabetic());
    if !(lower.contains(close) || (is_tag && lower.contains(open))) {
        return text.to_owned();
    }
    let mut code = markdown::code(text);
    // Thinking may open a fence and never close it.
    code.pop_if(|last| last.end == text.len() && !text.ends_with(['`', '~']));
    let find = |tag: &str, from: usize| {
        let mut places = lower[from..].match_indices(tag).map(|(at, _)| from + at);
        places
            .find(|at| !markdown::is_within(&code, *at) && !is_mentioned(text, *at, tag.len()))
            .filter(|_| !is_json(&text[from..]))
    };
    let opening = |from| find(open, from).filter(|_| is_tag);
    let mut from = match (opening(0), find(close, 0)) {
        (first, Some(end)) if close != "</details>" && first.is_none_or(|first| end < first) => {
            end + close.len()
        }
        _ => 0,
    };
    let mut kept = String::new();
    while let Some(start) = opening(from) {
        let end = lower[start..].find(close);
        // In the middle of a line and never closed, it is only mentioned.
        if end.is_none() && !(start == from || text[..start].ends_with('\n')) {
            break;
        }
        kept += &text[from..start];
        from = end.map_or(text.len(), |at| start + at + close.len());
    }
    kept + &text[from..]
}

/// Removes the tokens that frame a turn, and any turn that the model went on to make up.
fn without_control_tokens(text: &str) -> String {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)
            (?<end> <\|(?:im_end|eot_id|end_of_text|endoftext|end|return|END_RESPONSE|end_of_solution)\|>
                | <end_of_turn> | <turn\|> | <｜end▁of▁sentence｜> | </s>\s*$ )
            | <\|(?:im_start|start)\|>assistant | <\|constrain\|>\w*
            | <\|(?:message|assistant|START_RESPONSE|begin_of_solution|begin_of_box|end_of_box)\|>",
        )
    });
    if !text.contains('<') || is_json(text) {
        return text.trim().to_owned();
    }
    let code = markdown::code(text);
    let (mut kept, mut from) = (String::new(), 0);
    for token in FRAME.captures_iter(text) {
        let range = token.get_match().range();
        if !markdown::is_within(&code, range.start) && !is_mentioned(text, range.start, range.len())
        {
            kept += &text[from..range.start];
            from = range.end;
            if token.name("end").is_some() && !kept.trim().is_empty() {
                return kept.trim().to_owned();
            }
        }
    }
    (kept + &text[from..]).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_is_never_the_answer() {
        let verdict = r#"<think>maybe {"score":95}? no.</think>{"score":61}"#;
        let gpt_oss = "analysisWe need a fact.assistantfinalTides turn.";
        let made_up_turn = "Tides turn.<|im_end|>\n<|im_start|>user\nAnd?";
        for (content, answer) in [
            (verdict, r#"{"score":61}"#),
            (gpt_oss, "Tides turn."),
            (made_up_turn, "Tides turn."),
            ("Start with costs.</think># Tidal power", "# Tidal power"),
            (r#"<think>weighing {"score":90"#, ""),
            ("<think>a stray ` mark</think>Use `x`.", "Use `x`."),
            ("Ebb.\n<thinking>More?</thinking>\nFlow.", "Ebb.\n\nFlow."),
            ("<|channel|>analysis<|message|>Hm", ""),
            ("Try\n```py\nx\nNo.</think>Tides turn.", "Tides turn."),
            ("<think></think><answer>Tides turn.</answer>", "Tides turn."),
        ] {
            assert_eq!(without_thinking(content), answer);
        }
    }

    #[test]
    fn a_tag_that_is_only_quoted_stays() {
        for content in [
            r#"{"note":"a </think> tag, and <|im_end|>"}"#,
            "```json\n{\"note\":\"a </think> tag\"}\n```",
            "Use `</think>` or `<|im_end|>` here.",
            "The <think> tag opens it, and </think> ends it. A turn ends in <|im_end|> there.",
            "<details>A</details> B",
            "analysis of tides",
        ] {
            assert_eq!(without_thinking(content), content);
        }
    }
}
