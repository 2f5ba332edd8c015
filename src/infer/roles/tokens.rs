//! Token counts: a number, a provider's usage object, or messages that carry one.

use serde_json::Value;

use super::field;
use crate::run::Usage;

/// A bare total counts as input, since nothing says how it divides.
pub fn usage(value: &Value) -> Option<Usage> {
    let count = |value: &Value| value.as_f64().filter(|n| *n >= 0.0).map(|n| n as u64);
    let named = |names| field(value, names).and_then(count);
    let counted = |input, output| Usage {
        input,
        output,
        ..Usage::default()
    };
    match value {
        Value::Array(items) => items.iter().filter_map(usage).reduce(|a, b| a + b),
        Value::Object(_) => {
            let input = named("inputtokens prompttokens input prompt 输入");
            let output = named("outputtokens completiontokens output completion 输出");
            let sides = input
                .or(output)
                .map(|_| input.unwrap_or(0).saturating_add(output.unwrap_or(0)));
            let Some(total) = named("totaltokens total 总计").or(sides) else {
                return usage(field(
                    value,
                    "usagemetadata usage tokenusage responsemetadata",
                )?);
            };
            let output = output.unwrap_or(0).min(total);
            Some(counted(total - output, output))
        }
        number => Some(counted(count(number)?, 0)),
    }
}
