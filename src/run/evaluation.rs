//! How a report is scored.

use serde::{Deserialize, Serialize};

/// The judge's scores and the broken rules of one round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// Empty where the round was not judged.
    pub dimensions: Vec<Dimension>,
    pub violations: Vec<Violation>,
    /// Why the judge gave no verdict.
    pub not_judged: Option<String>,
    /// The score as an external program worked it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<f64>,
    /// Whether the round was saved with a score below 0, which it keeps.
    #[serde(skip)]
    pub is_unbounded: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dimension {
    pub name: String,
    /// Absent where `score` is points, out of a number that is not known.
    pub weight: Option<f64>,
    /// The score on the run's scale.
    pub score: f64,
    pub reason: String,
}

/// A rule broken in one section, however often.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    pub rule: String,
    pub section: String,
    pub penalty: f64,
    pub blocking: bool,
    pub text: String,
}

impl Evaluation {
    /// The weighted mean of the dimensions.
    pub fn judge_score(&self) -> Option<f64> {
        let weighted = |dimension: &Dimension| Some(dimension.weight? * dimension.score);
        let sum: f64 = self.dimensions.iter().filter_map(weighted).sum();
        (self.weights() > 0.0).then(|| sum / self.weights())
    }

    pub fn weights(&self) -> f64 {
        self.dimensions.iter().filter_map(|d| d.weight).sum()
    }

    /// What `dimension` adds to the judge's score.
    pub fn points(&self, dimension: &Dimension) -> f64 {
        dimension.weight.map_or(dimension.score, |weight| {
            weight * dimension.score / self.weights()
        })
    }

    /// What the dimensions and the penalties leave of the score unexplained, and its label.
    pub fn remainder(&self) -> Option<(&'static str, f64)> {
        let points: f64 = self.dimensions.iter().map(|d| self.points(d)).sum();
        let score = self.score().filter(|_| !self.dimensions.is_empty())?;
        let label = match self.total {
            Some(_) => "not in the breakdown",
            None => "a score stops at 0",
        };
        let remainder = score - (points - self.penalties());
        (remainder.abs() > 1e-9).then_some((label, remainder))
    }

    fn penalties(&self) -> f64 {
        self.violations.iter().map(|v| v.penalty).sum()
    }

    /// The judge's score less the penalties, and at least 0.
    pub fn score(&self) -> Option<f64> {
        let least = if self.is_unbounded { f64::MIN } else { 0.0 };
        let computed = || Some((self.judge_score()? - self.penalties()).max(least));
        self.total.or_else(computed)
    }

    pub fn is_blocked(&self) -> bool {
        self.violations.iter().any(|violation| violation.blocking)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(dimensions: &[(f64, f64)], penalties: &[f64]) -> Option<f64> {
        let dimension = |&(weight, score): &(f64, f64)| Dimension {
            weight: Some(weight),
            score,
            ..Dimension::default()
        };
        let violation = |&penalty: &f64| Violation {
            penalty,
            ..Violation::default()
        };
        let evaluation = Evaluation {
            dimensions: dimensions.iter().map(dimension).collect(),
            violations: penalties.iter().map(violation).collect(),
            ..Evaluation::default()
        };
        evaluation.score()
    }

    #[test]
    fn score_is_the_weighted_mean_less_penalties() {
        let rubric = [(30.0, 95.0), (25.0, 90.0), (25.0, 92.0), (20.0, 90.0)];
        assert_eq!(score(&rubric, &[10.0]), Some(82.0));
        assert_eq!(score(&[(1.0, 80.0), (3.0, 40.0)], &[]), Some(50.0));
        assert_eq!(score(&[(1.0, 5.0)], &[10.0, 2.5]), Some(0.0));
    }

    #[test]
    fn a_round_that_was_not_judged_has_no_score() {
        assert_eq!(score(&[], &[10.0]), None);
    }
}
