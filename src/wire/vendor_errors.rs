//! What each vendor's errors mean. A status alone misleads: a 429 may mean an empty account, and a
//! 400 a bad key.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// Waiting may help.
    Busy,
    Key,
    Credit,
    /// An allowance for hours, a day or longer is used up.
    Quota,
    Region,
    /// No such path or model.
    Route,
    TooLong,
    /// The model cannot write as much as the request allows it to.
    OutputLimit,
    Moderation,
    /// Something else in this request, such as a field.
    Request,
}

/// What gives a kind of error away.
enum Sign {
    /// Any of these lower-case phrases, parted by `|`, in the body.
    Says(&'static str),
    /// Any of these codes, parted by spaces.
    Code(&'static str),
    /// The same as `Says`, but only in an error about `max_tokens`.
    SaysOfLimit(&'static str),
    /// The status alone.
    Status,
}

use ErrorKind::*;
use Sign::*;

const ANY: RangeInclusive<u16> = 0..=999;
const BAD_REQUEST: RangeInclusive<u16> = 400..=400;
const CLIENT: RangeInclusive<u16> = 400..=499;

/// The known errors, by status and sign. The first row that fits decides.
#[rustfmt::skip]
const TABLE: &[(ErrorKind, RangeInclusive<u16>, Sign)] = &[
    // DashScope gives a per-minute throttle OpenAI's code for an empty account.
    (Credit, ANY, Says("free allocated quota")),
    (Busy, 429..=429, Says("#token-limit|throttling.allocationquota|increase your quota limit|concurrency allocated quota")),
    // OpenRouter holds credit back for the requests that are out.
    (Busy, 402..=402, Says("in_flight_budget|in-flight requests")),

    (Credit, 402..=402, Status),
    (Credit, ANY, Says("insufficient_quota|credit_balance|spend_limit|billing_hard_limit")), // OpenAI
    (Credit, ANY, Says("arrearage|billoverdue|accountoverdue|account_overdue|serviceoverdue|freetieronly|commoditynotpurchased|unpurchased")), // DashScope, Ark, Qianfan
    (Credit, ANY, Says("exceeded_current_quota_error")), // Moonshot
    (Credit, ANY, Code("1113 1309 1314 1008 30001")), // Zhipu, MiniMax, SiliconFlow
    (Credit, ANY, Says("credits are depleted|key limit exceeded|all available credits")), // Gemini, OpenRouter, xAI
    (Credit, ANY, Says("credit balance|insufficient balance|insufficient_balance|balance is insufficient|free trial quota|余额不足|欠费")),

    (TooLong, 413..=413, Status),
    (TooLong, 429..=500, Says("request too large|input is too large")), // Groq, llama.cpp
    (Quota, 403..=429, Says("perday|per day|per-day|tpd rate limit")), // Gemini, Groq, OpenRouter, Moonshot
    (Quota, ANY, Says("usage_limit|usage limit|usage quota|setlimitexceeded")), // Anthropic, Ark
    (Quota, ANY, Says("hour allocated quota|week allocated quota|month allocated quota")), // DashScope
    (Quota, ANY, Code("1304 1308 1310 1313 1316 1317 1318 1319 1320 1321 2056")), // Zhipu, MiniMax

    (Moderation, ANY, Says("data_inspection_failed|datainspectionfailed")), // DashScope
    (Moderation, ANY, Code("1301 1026 1027")), // Zhipu, MiniMax
    (Moderation, ANY, Says("requires moderation|was flagged|flagged_input|request blocked:")), // OpenRouter
    (Moderation, ANY, Says("content_filter|content_policy|content exists risk")), // Azure, Moonshot, DeepSeek
    (Moderation, ANY, Says("sensitivecontentdetected|textriskdetection|new_sensitive")), // Ark, MiniMax

    (Region, CLIENT, Says("location is not supported|region_restricted|unsupported_country")), // Gemini, OpenRouter, OpenAI
    (Route, CLIENT, Says("invalid_model|not a valid model|model_not_found")), // Qianfan, Mistral, OpenRouter
    (Route, ANY, Code("1211")), // Zhipu
    (Key, 401..=403, Status),
    (Key, BAD_REQUEST, Says("api_key_invalid|valid api key|api key expired|incorrect api key")), // Gemini, xAI
    (Key, ANY, Code("1004 2049")), // MiniMax

    (TooLong, 400..=500, Says("context_length|context length|context_size|context size|context window|maximum model length")),
    (TooLong, CLIENT, Says("exceeded model token limit|input token count|maximum prompt length")), // Moonshot, Gemini, xAI
    (TooLong, CLIENT, Says("_too_long|outofcontext|reduce the length of the messages")), // Qianfan, Ark, Groq
    (TooLong, ANY, Code("1261")), // Zhipu
    (OutputLimit, 400..=422, SaysOfLimit("too large|range|at most|less than|maximum|<=|范围")),
    (TooLong, 400..=422, Says("too long|too large|input length|超长")),

    (Route, 300..=399, Status),
    (Route, 404..=405, Status),
    (Busy, 408..=409, Status),
    (Busy, 429..=429, Status),
    (Busy, 500..=999, Status),
];

/// Classifies an error by [`TABLE`]. `body` is in lower case.
pub fn kind_of(status: u16, code: &str, body: &str, is_about_limit: bool) -> ErrorKind {
    let says = |phrases: &str| phrases.split('|').any(|phrase| body.contains(phrase));
    let fits = |sign: &Sign| match sign {
        Says(phrases) => says(phrases),
        Code(codes) => codes.split(' ').any(|known| known == code),
        SaysOfLimit(phrases) => is_about_limit && says(phrases),
        Status => true,
    };
    let mut rows = TABLE.iter();
    let row = rows.find(|(_, statuses, sign)| statuses.contains(&status) && fits(sign));
    row.map_or(Request, |(kind, ..)| *kind)
}
