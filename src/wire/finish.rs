//! How a reply ended, by its finish reason. Gateways pass on those of the models behind them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Whole,
    /// It reached the output limit or the end of the context.
    CutOff,
    /// Moderation stopped it, and would do so again.
    Filtered,
    /// The server failed, or gave a reason that is not known to mean anything better.
    Broken,
}

const WHOLE: &str = "stop eos eos_token end_turn stop_sequence complete completed normal \
                     tool_calls tool_call tool_use function_call";
const CUT_OFF: &str = "length max_tokens max_output_tokens model_length error_limit \
                       model_context_window_exceeded";
const FILTERED: &str = "content_filter content_filtered sensitive safety recitation blocklist \
                        prohibited_content spii refusal error_toxic guardrail_intervened";

impl Finish {
    pub fn of(reason: &str) -> Self {
        // Gemini appends its cause, as in `content_filter: RECITATION`.
        let name = reason.split(':').next().unwrap_or_default().trim();
        let is_in = |names: &str| {
            names
                .split(' ')
                .any(|known| known.eq_ignore_ascii_case(name))
        };
        [
            (WHOLE, Self::Whole),
            (CUT_OFF, Self::CutOff),
            (FILTERED, Self::Filtered),
        ]
        .into_iter()
        .find(|(names, _)| is_in(names))
        .map_or(Self::Broken, |(_, finish)| finish)
    }
}
