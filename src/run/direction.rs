//! Which way a score is better. Every comparison of two scores goes through here.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Direction {
    #[default]
    Higher,
    Lower,
}

impl Direction {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// A score, or a change of score, with the sign that makes more of it better.
    pub fn merit(self, score: f64) -> f64 {
        match self {
            Self::Higher => score,
            Self::Lower => -score,
        }
    }

    pub fn is_better(self, score: f64, than: f64) -> bool {
        self.merit(score) > self.merit(than)
    }

    /// Whether `score` is at least as good as `threshold`.
    pub fn reaches(self, score: f64, threshold: f64) -> bool {
        /// Absorbs the error of a weighted mean, so that 85 is never 84.999… and a miss.
        const EPSILON: f64 = 1e-9;
        self.merit(score) + EPSILON >= self.merit(threshold)
    }

    /// The threshold that no score reaches.
    pub fn unreachable(self) -> f64 {
        self.merit(f64::INFINITY)
    }
}
