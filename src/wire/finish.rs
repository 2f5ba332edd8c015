//! How a reply ended, by its finish reason. Gateways pass on those of the models behind them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Whole,
    /// The reply reached the output limit or the end of the context.
    CutOff,
    /// Moderation stopped the reply, and would do so again.
    Filtered,
    /// The server failed, or gave a reason that is not known to mean anything better.
    Broken,
}

impl Finish {
    pub fn of(reason: &str) -> Self {
        // Gemini appends its cause, as in `content_filter: RECITATION`.
        let name = reason.split(':').next().unwrap_or_default().trim();
        match name.to_ascii_lowercase().as_str() {
            "stop" | "eos" | "eos_token" | "end_turn" | "stop_sequence" => Self::Whole,
            "complete" | "completed" | "normal" => Self::Whole,
            "tool_calls" | "tool_call" | "tool_use" | "function_call" => Self::Whole,
            "length" | "max_tokens" | "max_output_tokens" | "error_limit" => Self::CutOff,
            "model_length" | "model_context_window_exceeded" => Self::CutOff,
            "content_filter" | "content_filtered" | "sensitive" | "refusal" => Self::Filtered,
            "safety" | "recitation" | "blocklist" | "prohibited_content" | "spii" => Self::Filtered,
            "error_toxic" | "guardrail_intervened" => Self::Filtered,
            _ => Self::Broken,
        }
    }
}
