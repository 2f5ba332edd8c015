//! Scores that code gives, and what the stop policy is told of any score.

use crate::run::{Dimension, Evaluation, Outcome};

/// An evaluation with one dimension.
pub fn single(name: &str, score: f64, reason: String) -> Evaluation {
    let dimension = Dimension {
        name: name.to_owned(),
        weight: Some(1.0),
        score,
        reason,
    };
    Evaluation {
        dimensions: vec![dimension],
        ..Evaluation::default()
    }
}

pub fn pass_rate(name: &str, passed: usize, total: usize) -> Evaluation {
    let score = 100.0 * passed as f64 / total.max(1) as f64;
    single(name, score, format!("{passed} of {total} pass."))
}

pub fn outcome(evaluation: Option<&Evaluation>, gaps: usize) -> Outcome {
    Outcome {
        score: evaluation.and_then(Evaluation::score),
        blocked: evaluation.is_some_and(Evaluation::is_blocked),
        gaps,
        ..Outcome::default()
    }
}
