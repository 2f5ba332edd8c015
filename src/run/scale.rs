//! What a score is out of, and so how it is written.

use crate::text::format::rounded;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    OutOf(f64),
    /// A pass is 1 and a fail is 0.
    PassFail,
    /// A measurement with no highest value, such as a loss or a time. It holds the largest seen.
    Open(f64),
}

impl Default for Scale {
    fn default() -> Self {
        Self::OutOf(100.0)
    }
}

impl Scale {
    pub fn most(self) -> f64 {
        match self {
            Self::OutOf(most) | Self::Open(most) => most,
            Self::PassFail => 1.0,
        }
    }

    /// The highest possible score, if there is one.
    pub fn limit(self) -> Option<f64> {
        (!matches!(self, Self::Open(_))).then(|| self.most())
    }

    /// The least range of scores that fills a chart, so that noise does not look like a trend.
    pub fn least_span(self) -> f64 {
        // A measurement may move only in its third figure.
        self.limit().map_or(self.most() / 1000.0, |most| most / 5.0)
    }

    /// The score as it is shown, to a thousandth of the scale.
    pub fn label(self, score: f64) -> String {
        match self {
            Self::PassFail if score == 1.0 => "pass".to_owned(),
            Self::PassFail if score == 0.0 => "fail".to_owned(),
            _ => rounded(score, self.places()).to_string(),
        }
    }

    /// The score to a hundredth of the scale, for where there is little room.
    pub fn coarse(self, score: f64) -> f64 {
        rounded(score, self.places() - 1)
    }

    /// The difference between two scores as they are labelled.
    pub fn gain(self, now: f64, before: f64) -> f64 {
        let shown = |score| rounded(score, self.places());
        shown(shown(now) - shown(before))
    }

    /// The decimal places of a label.
    pub fn places(self) -> i32 {
        match self.most() {
            // Measurements often differ only in their fifth figure.
            most if self.limit().is_none() => (4 - most.log10().floor() as i32).clamp(1, 12),
            ..=1.0 => 3,
            ..=10.0 => 2,
            _ => 1,
        }
    }
}
