//! What the name of a number says: whether it measures a round, and which way it is better.

use super::vocabulary::{has_word, is_one_of, words};
use crate::run::Direction;

/// How likely a number is to be what a loop works on; likeliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    /// It is called the metric, whatever that is.
    Primary,
    /// It says how good something is, as a loss or an accuracy does.
    Quality,
    Unknown,
    /// It is another round's, such as the best so far.
    Borrowed,
}

const PRIMARY: &str = "metric objective result value 指标 指标值 结果 主指标";
/// Words that may stand beside a primary name.
const OWN: &str = "primary main target proposed new current candidate after measured eval val";
const BETTER_HIGHER: &str = "score accuracy acc f1 auc auroc precision recall r2 r² bleu rouge \
    reward fitness sharpe correct passed passing pass success successes solved win winrate \
    coverage quality rating composite overall elo map ndcg mrr iou miou dice psnr ssim em speedup \
    throughput 得分 评分 分数 总分 准确率 正确率 通过率 成功率 胜率 召回率 覆盖率 吞吐";
const BETTER_LOWER: &str = "loss bpb bpc perplexity ppl rmse mse mae mape rmsle wer cer nll \
    logloss brier regret fid toxicity risk severity hallucination 损失 误差 困惑度 错误率";
const RATES: &str = "tps qps rps fps ops gflops tflops mfu";
/// These are better lower too, but a loop that logs one seldom works on it.
const COSTS: &str = "error errors latency time duration runtime elapsed ms us µs μs ns s sec secs \
    seconds cost size bytes kb mb gb memory allocs allocations failures failed violations \
    warnings issues bugs penalty distance drawdown cycles tokens p50 p95 p99 耗时 延迟 成本";
const BORROWED: &str = "best prev previous prior before old baseline base parent initial max min \
    incumbent cumulative 最佳 最高 上一 基线";
const NO_MEASURE: &str = "id idx index no commit hash sha seed timestamp ts date at delta δ diff \
    change improvement gain threshold limit budget segment version rank std stdev stddev 变化 提升";

impl Measure {
    /// Absent for a number that is an id, a time of day or a change.
    pub fn of(name: &str) -> Option<Self> {
        let has = |list| has_word(name, list);
        let is_plain = |word: &String| is_one_of(word, PRIMARY) || is_one_of(word, OWN);
        Some(match () {
            () if has(NO_MEASURE) || name.contains(" vs") || name.contains("_vs") => return None,
            () if has(BORROWED) => Self::Borrowed,
            () if has(PRIMARY) && words(name).iter().all(is_plain) => Self::Primary,
            () if has(BETTER_HIGHER) || has(BETTER_LOWER) => Self::Quality,
            () => Self::Unknown,
        })
    }
}

/// The direction that a name such as `val_loss` or `tokens_per_sec` implies.
pub fn implied_direction(name: &str) -> Option<Direction> {
    let is_rate = match &words(name)[..] {
        [.., per, unit] if per == "per" || name.contains('/') || per.starts_with("tok") => {
            is_one_of(unit, "s sec second min minute hour")
        }
        _ => false,
    };
    let has = |list| has_word(name, list);
    match () {
        () if has("free saved savings reduction") => Some(Direction::Higher),
        () if has(BETTER_LOWER) || name.contains('↓') => Some(Direction::Lower),
        () if has(BETTER_HIGHER) || has(RATES) || is_rate || name.contains('↑') => {
            Some(Direction::Higher)
        }
        () => has(COSTS).then_some(Direction::Lower),
    }
}

/// Whether a yes under this name is a fail, as under `needs_revision`.
pub fn affirms_fault(name: &str) -> bool {
    const ASKING: &str = "need needs require requires";
    const FAULTS: &str = "needed required continue retry revise reject rejected fail failed hallucinated \
        hallucination hallucinations insufficient issues errors problems gaps 需要 需修 需改 需重 需补";
    let words = words(name);
    let asks = words.first().is_some_and(|first| is_one_of(first, ASKING))
        && !has_word(name, "met satisfied");
    (asks || has_word(name, FAULTS))
        && !has_word(name, "no not free without fixed resolved met 无需 不需")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yes_is_a_fail_only_under_the_name_of_a_fault() {
        for name in "needs_revision revisionRequired has_errors should_continue 需要修改".split(' ')
        {
            assert!(affirms_fault(name), "{name}");
        }
        for name in "meets_requirements has_passed no_changes_needed needs_met 满足需求".split(' ')
        {
            assert!(!affirms_fault(name), "{name}");
        }
    }

    #[test]
    fn a_name_implies_its_direction() {
        for (names, expected) in [
            (
                "val_loss RMSE p99_ms buildTime 验证损失",
                Some(Direction::Lower),
            ),
            (
                "testAcc tokens_per_sec req/s 通过率",
                Some(Direction::Higher),
            ),
            ("metric drift glossary", None),
        ] {
            for name in names.split(' ') {
                assert_eq!(implied_direction(name), expected, "{name}");
            }
        }
    }
}
