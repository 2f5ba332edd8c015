//! The token counts of a reply, in any vendor's spelling.

use serde_json::Value;

const INPUT: [&str; 2] = ["/prompt_tokens", "/input_tokens"];
const OUTPUT: [&str; 2] = ["/completion_tokens", "/output_tokens"];
const REASONING: [&str; 3] = [
    "/completion_tokens_details/reasoning_tokens",
    "/output_tokens_details/reasoning_tokens",
    "/reasoning_tokens",
];
const CACHED: [&str; 6] = [
    "/prompt_tokens_details/cached_tokens",
    "/input_tokens_details/cached_tokens",
    "/prompt_cache_hit_tokens",
    "/cached_tokens",
    "/num_cached_tokens",
    "/cache_read_input_tokens",
];
/// Anthropic's `input_tokens` leaves these out.
const INPUT_APART: [&str; 2] = ["/cache_read_input_tokens", "/cache_creation_input_tokens"];

/// A count that the server left out or set to zero is absent.
pub struct Counts {
    pub input: Option<u64>,
    /// Reasoning included.
    pub output: Option<u64>,
    /// The part of `input` that came from the server's cache.
    pub cached: u64,
}

impl Counts {
    pub fn of(usage: &Value) -> Self {
        let first = |places: &[&str]| {
            let mut counts = places
                .iter()
                .filter_map(|place| usage.pointer(place)?.as_u64());
            counts.find(|tokens| *tokens > 0)
        };
        let apart = INPUT_APART
            .iter()
            .filter(|_| usage["prompt_tokens"].is_null());
        let apart = apart.filter_map(|place| first(&[place]));
        let input = apart.chain(first(&INPUT)).reduce(u64::saturating_add);
        // Reasoning is usually part of the output's count. Some vendors count it beside that, and
        // some in the total alone. A gateway's own count of it may be a little over the output.
        let written = match (first(&OUTPUT), first(&REASONING)) {
            (Some(output), Some(reasoning)) if reasoning > output.saturating_add(output / 4) => {
                Some(output.saturating_add(reasoning))
            }
            (output, reasoning) => output.or(reasoning),
        };
        let rest_of_total = first(&["/total_tokens"])
            .zip(input)
            .map(|(total, input)| total.saturating_sub(input))
            .filter(|tokens| *tokens > 0);
        Self {
            input,
            output: written.max(rest_of_total),
            cached: first(&CACHED).min(input).unwrap_or(0),
        }
    }
}
