//! 95% intervals for a difference of means, by methods that hold for as few as three values.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// Fewest values on a side that give an interval.
pub const LEAST_VALUES: usize = 3;
/// The standard errors that a true difference must span to be found four times in five.
const POWER_ERRORS: f64 = 2.8;

/// B − A.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub mean: f64,
    /// The lowest and the highest plausible difference; absent where the values are too few.
    pub bounds: Option<(f64, f64)>,
    /// The standard error, and the number of values on the smaller side.
    error: f64,
    count: usize,
}

impl Interval {
    /// Student's interval on the differences of pairs.
    pub fn paired(differences: &[f64]) -> Option<Self> {
        let count = differences.len();
        let error = (differences.variance() / count as f64).sqrt();
        (count > 0).then(|| Self::around(differences.mean(), error, count))
    }

    /// Welch's interval, made cautious in two ways: it has the degrees of freedom of the smaller
    /// side, and the pooled error where that is larger. A few runs that all hit the top of the
    /// scale show no spread, and would otherwise pass for certain.
    pub fn unpaired(a: &[f64], b: &[f64]) -> Option<Self> {
        let [m, n] = [a, b].map(|values| values.len() as f64);
        let apart = a.variance() / m + b.variance() / n;
        let pooled = ((m - 1.0) * a.variance() + (n - 1.0) * b.variance()) / (m + n - 2.0);
        let error = apart.max(pooled * (1.0 / m + 1.0 / n)).sqrt();
        let count = a.len().min(b.len());
        (count > 0).then(|| Self::around(b.mean() - a.mean(), error, count))
    }

    fn around(mean: f64, error: f64, count: usize) -> Self {
        let spread = StudentsT::new(0.0, 1.0, count as f64 - 1.0).ok();
        let reach = spread.filter(|_| count >= LEAST_VALUES);
        let reach = reach.map(|spread| spread.inverse_cdf(0.975) * error);
        Self {
            mean,
            bounds: reach.map(|reach| (mean - reach, mean + reach)),
            error,
            count,
        }
    }

    /// This difference of shares, with the bounds of `padded`: the same with a success and a
    /// failure added to each side, after Agresti and Caffo. So "3 of 3" does not pass for certain.
    pub fn of_shares(self, padded: Self) -> Self {
        let within =
            |(low, high): (f64, f64)| (low.clamp(-1.0, self.mean), high.clamp(self.mean, 1.0));
        Self {
            bounds: self.bounds.and(padded.bounds).map(within),
            ..self
        }
    }

    /// Whether "no difference" lies outside it.
    pub fn is_clear(&self) -> bool {
        const ROUNDING: f64 = 1e-9;
        self.bounds
            .is_some_and(|(low, high)| low > ROUNDING || high < -ROUNDING)
    }

    /// About how many more values a side would settle a difference of this size. Absent where
    /// there is no difference to settle.
    pub fn more_needed(&self) -> Option<usize> {
        if self.count < LEAST_VALUES {
            return Some(LEAST_VALUES - self.count);
        }
        let needed = self.count as f64 * (POWER_ERRORS * self.error / self.mean).powi(2);
        needed
            .is_finite()
            .then(|| (needed.ceil() as usize).saturating_sub(self.count).max(2))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use itertools::{Itertools, iproduct};
    use statrs::distribution::Normal;

    use super::*;

    const TRIALS: usize = 4000;

    fn normal(rng: &mut Rng) -> f64 {
        Normal::standard().inverse_cdf(rng.f64().max(1e-12))
    }

    /// Even, skewed, capped at the top of the scale, in whole marks, and pass or fail.
    const SCORES: [fn(&mut Rng) -> f64; 5] = [
        |rng| 70.0 + 5.0 * normal(rng),
        |rng| (95.0 - 8.0 * (0.8 * normal(rng)).exp()).max(0.0),
        |rng| (96.0 + 8.0 * normal(rng)).min(100.0),
        |rng| (7.5 + normal(rng)).round().min(10.0),
        |rng| f64::from(rng.bool()),
    ];

    fn share_called(mut trial: impl FnMut() -> Option<Interval>) -> f64 {
        (0..TRIALS).filter(|_| trial().unwrap().is_clear()).count() as f64 / TRIALS as f64
    }

    fn draw(rng: &mut Rng, score: impl Fn(&mut Rng) -> f64, count: usize) -> Vec<f64> {
        (0..count).map(|_| score(rng)).collect()
    }

    /// With `--nocapture`, it prints the figures of docs/proving.md.
    #[test]
    fn identical_groups_are_told_apart_at_most_6_times_in_100() {
        let (mut rng, mut worst) = (Rng::with_seed(7), [0.0_f64; 2]);
        let sizes = [
            (3, 3),
            (4, 4),
            (5, 5),
            (10, 10),
            (30, 30),
            (3, 30),
            (10, 30),
        ];
        for (score, (m, n)) in iproduct!(SCORES, sizes) {
            let mut sides = || (draw(&mut rng, score, m), draw(&mut rng, score, n));
            worst[0] = worst[0].max(share_called(|| {
                let (a, b) = sides();
                Interval::unpaired(&a, &b)
            }));
            worst[1] = worst[1].max(share_called(|| {
                let (a, b) = sides();
                Interval::paired(&a.iter().zip(b).map(|(a, b)| b - a).collect_vec())
            }));
        }
        println!("falsely called at most, unpaired and paired: {worst:?}");
        assert!(worst.iter().all(|share| *share <= 0.06), "{worst:?}");
    }

    #[test]
    fn a_gain_of_10_under_noise_of_5_is_found_with_10_a_side() {
        let mut rng = Rng::with_seed(7);
        let mut sides = || [0.0, 10.0].map(|gain| draw(&mut rng, |rng| SCORES[0](rng) + gain, 10));
        let unpaired = share_called(|| {
            let [a, b] = sides();
            Interval::unpaired(&a, &b)
        });
        let paired = share_called(|| {
            let [a, b] = sides();
            Interval::paired(&a.iter().zip(b).map(|(a, b)| b - a).collect_vec())
        });
        println!("found, unpaired and paired: {unpaired} {paired}");
        assert!(unpaired >= 0.9 && paired >= 0.9, "{unpaired} {paired}");
    }

    #[test]
    fn two_values_give_a_difference_and_no_interval() {
        let interval = Interval::unpaired(&[1.0, 1.0], &[9.0, 9.0]).unwrap();
        assert_eq!((interval.mean, interval.bounds), (8.0, None));
        assert_eq!(interval.more_needed(), Some(1));
    }
}
