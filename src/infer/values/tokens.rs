//! Token counts: a number, a provider's usage object, or messages that carry one.

use serde_json::Value;

use super::field;
use crate::run::Usage;
use crate::wire::Counts;

const NESTED: &str = "usagemetadata usage tokenusage responsemetadata";

/// A bare total counts as input, since nothing says how it divides.
pub fn usage(value: &Value) -> Option<Usage> {
    if let Value::Array(items) = value {
        return items.iter().filter_map(usage).reduce(|a, b| a + b);
    }
    let count = |value: &Value| {
        let number = (value.as_f64()).or_else(|| value.as_str()?.trim().parse().ok());
        number.filter(|n| *n >= 0.0).map(|n| n as u64)
    };
    let named = |names| field(value, names).and_then(count);
    let vendors = Counts::of(value);
    let input = (vendors.input).or_else(|| named("inputtokens prompttokens input prompt 输入"));
    let output =
        (vendors.output).or_else(|| named("outputtokens completiontokens output completion 输出"));
    let sum = input.into_iter().chain(output).reduce(u64::saturating_add);
    let Some(total) = count(value).or(named("totaltokens total 总计")).or(sum) else {
        return usage(field(value, NESTED)?);
    };
    let output = output.unwrap_or(0).min(total);
    Some(Usage {
        input: total - output,
        output,
        ..Usage::default()
    })
}
