//! Figures and version numbers, and whether a source bears one out.

mod digits;
mod scale;
mod scan;
mod spelled;

/// How far a figure may be from its source when it is rounded to the digits it shows.
const MAX_ROUNDING: f64 = 0.2;
/// How far when trailing zeros stand for dropped digits: 1,900 for 1,930, but not 100 for 140.
const MAX_ZEROING: f64 = 0.05;
/// How far such zeros may take it after a word such as "about".
const MAX_HEDGED_ZEROING: f64 = 0.1;

#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    /// The figure as written, with its scale.
    pub text: String,
    /// The digits alone, with their decimal points.
    digits: String,
    /// The value of the digits; absent for a version of three parts or more.
    number: Option<f64>,
    scale: f64,
    percent: bool,
    /// A unit that takes a prefix, and what its prefix multiplies by.
    unit: Option<(&'static str, f64)>,
    kind: FigureKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FigureKind {
    /// A quantity, which may be rounded: further if a word such as "about" hedges it.
    Amount { hedged: bool },
    /// A year or a version, which is never rounded.
    Label,
    /// A number such as "one" or the 2 of CO2. It can bear out a figure, but claims nothing itself.
    Incidental,
}

/// The figures that `text` asserts.
pub fn claimed(text: &str) -> Vec<Figure> {
    let mut figures = scan::figures(text);
    figures.retain(|figure| figure.kind != FigureKind::Incidental);
    figures
}

/// The figures that a source holds.
#[derive(Debug, Default)]
pub struct Figures(Vec<Figure>);

impl Figures {
    pub fn of(source: &str) -> Self {
        Self(scan::figures(source))
    }

    /// Whether `claim` is one of these, in any notation, or an honest rounding of one.
    pub fn support(&self, claim: &Figure) -> bool {
        self.0.iter().any(|source| claim.follows_from(source))
    }

    /// Whether `claim` is one of these, with no rounding.
    pub fn contain(&self, claim: &Figure) -> bool {
        let same = |source: &Figure| {
            source.digits == claim.digits && claim.scales_with(source).is_some_and(|[a, b]| a == b)
        };
        self.0.iter().any(same)
    }
}

impl Figure {
    pub fn unit(&self) -> Option<(&'static str, f64)> {
        self.unit
    }

    /// Whether it is a year or a version.
    pub fn is_label(&self) -> bool {
        self.kind == FigureKind::Label
    }

    /// Whether it is a number alone, with no scale, percent sign or known unit.
    pub fn is_bare(&self) -> bool {
        self.scale == 1.0 && !self.percent && self.unit.is_none()
    }

    /// What its digits and those of `other` are to be multiplied by, to be compared. `None` where
    /// they measure different things.
    fn scales_with(&self, other: &Self) -> Option<[f64; 2]> {
        match self.unit.zip(other.unit) {
            _ if self.percent != other.percent => None,
            Some(((a, _), (b, _))) if a != b => None,
            Some(((_, a), (_, b))) => Some([self.scale * a, other.scale * b]),
            None => Some([self.scale, other.scale]),
        }
    }

    /// Its size in the plain unit; 0 for a version of three parts or more.
    pub fn value(&self) -> f64 {
        self.number.unwrap_or_default() * self.scale * self.unit.map_or(1.0, |(_, prefix)| prefix)
    }

    pub fn follows_from(&self, source: &Self) -> bool {
        let Some([scale, source_scale]) = self.scales_with(source) else {
            return false;
        };
        // A copy is right, even if a sentence is too short to show how its commas are meant.
        if self.text == source.text && scale == source_scale {
            return true;
        }
        let (FigureKind::Amount { hedged }, Some(claimed), Some(actual)) =
            (self.kind, self.number, source.number)
        else {
            // Version 15.2 is borne out by 15.2.1, but 3.1 is not by 3.12.
            let is_version = source.kind == FigureKind::Label;
            let goes_on = is_version && source.digits.starts_with(&format!("{}.", self.digits));
            return scale == source_scale && (source.digits == self.digits || goes_on);
        };
        let actual = actual * source_scale;
        let error = (claimed * scale - actual).abs();
        let within = |place: i32, share: f64| {
            error <= (10f64.powi(place) * scale * 0.500_001).min(actual * share)
        };
        if source.kind == FigureKind::Label {
            return error == 0.0;
        }
        if let Some((_, decimals)) = self.digits.split_once('.') {
            return within(-(decimals.len() as i32), MAX_ROUNDING);
        }
        let zeros = (self.digits.len() - self.digits.trim_end_matches('0').len()) as i32;
        within(0, MAX_ROUNDING)
            || within(zeros, MAX_ZEROING)
            || (hedged && within(zeros, MAX_HEDGED_ZEROING))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn check(expected: bool, cases: &[(&str, &str)]) {
        for (claim, source) in cases {
            let (claims, held) = (claimed(claim), Figures::of(source));
            assert!(!claims.is_empty(), "{claim} has no figure");
            let supported = claims.iter().all(|claim| held.support(claim));
            assert_eq!(supported, expected, "{claim} from {source}");
        }
    }

    #[test]
    fn notation_does_not_matter() {
        let german =
            "Im vergangenen Jahr wurden an der Küste 1.200 neue Anlagen gebaut und geprüft.";
        let cases = [
            ("120亿元", "12 billion yuan"),
            ("$12bn", "一百二十亿美元"),
            ("USD 1.2M", "120 万"),
            ("1.2亿", "1亿2000万"),
            ("3万亿", "3 trillion"),
            ("1930 GWh", "1,930 GWh"),
            ("12000", "12 000"),
            ("１２．５％", "12.5 percent"),
            ("１，９３０", "1930"),
            ("12.5%", "12,5 %"),
            ("20%", "百分之二十"),
            ("1 minute", "one minute"),
            ("2 billion", "two billion"),
            ("25%", "twenty-five per cent"),
            ("5 kW", "5千瓦"),
            ("10%", "10-15%"),
            ("3 billion", "between 3 and 5 billion"),
            ("in 2024", "FY2024"),
            ("2024年3月5日", "2024-03-05"),
            ("version 15.2", "15.2.1"),
            ("1,200 of 3.5", "1.200 von 3,5"),
            ("1,200 plants", german),
            ("1.2 billion", "1,2 Milliarden"),
            ("3 million", "3 млн"),
            ("12,000", "1万2000"),
            ("120 million", "1억 2000만"),
            ("2 trillion yen", "2兆円"),
            ("120,000", "1,20,000"),
            ("20 million", "2 crore"),
            ("1.2 million", "1.2×10^6"),
            ("0.003", "3e-3"),
            ("254", "٢٥٤"),
            ("0.75", "just .75"),
            ("**$1.2** million", "1.2×10⁶"),
            ("500,000", "half a million"),
            ("12,700 m", "12.7 km"),
            ("2019–21", "2019 to 2021"),
            ("2011-08-04", "August 4, 2011"),
            ("1.2 GW", "1,200 MW"),
            ("254 megawatts", "25.4万千瓦"),
        ];
        check(true, &cases);
    }

    #[test]
    fn honest_rounding_is_supported() {
        let cases = [
            ("12 billion", "124.3亿"),
            ("96.5%", "96.47%"),
            ("1,900", "1,930"),
            ("2%", "2.4%"),
            ("About 40%", "38%"),
            ("1.9 million", "1,930,000"),
            ("In Europe 1,900 cars", "1,930"),
        ];
        check(true, &cases);
    }

    #[test]
    fn other_figures_are_not() {
        let cases = [
            ("12 million", "12 billion"),
            ("120亿", "120 billion"),
            ("13 billion", "12.4 billion"),
            ("1 billion", "600 million"),
            ("100", "140"),
            ("40%", "38%"),
            ("12%", "12 plants"),
            ("45", "450"),
            ("in 2020", "in 2024"),
            ("about 2,000", "in 2024"),
            ("PostgreSQL 10", "PostgreSQL 9.6"),
            ("uses Python 3.1", "Python 3.12"),
            ("v1.2.3", "v1.2.4"),
            ("three billion", "two billion"),
            ("三十亿", "20亿"),
            ("1,2 Milliarden", "1,2 Millionen"),
            ("120억", "120만"),
            ("1.2", "1.200.000"),
            ("254 GW", "254 MW"),
            ("254 MWh", "254 MW"),
            ("5 kg", "5 mg"),
            ("125 euro", ".125 euro"),
            ("400 km", "400 m"),
            ("30 Mt", "30 kt"),
            ("254 GWp", "254 MWp"),
            ("1,234 GW", "As before [1,2], it is 1.234 GW."),
            ("10 GW", "10-15 MW"),
        ];
        check(false, &cases);
    }

    #[test]
    fn names_and_small_words_claim_nothing() {
        let text = "One of the CO2 and IPv6 rules, x[0], grid[3][14], 一个十分重要的问题，万一";
        assert_eq!(claimed(text), []);
    }

    const PIECES: &str = "0|1|9|2024|99999999999999999999|１|.|,|%| \
                          |-|–|万|亿|千|一|十|两|零|点|百分之|v|k|A|$|about |twenty|-one| \
                          hundred| million|e";

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn fuzz_a_text_supports_its_own_figures(text in crate::testing::jumble(PIECES)) {
            let held = Figures::of(&text);
            prop_assert!(claimed(&text).iter().all(|claim| held.support(claim)));
        }
    }
}
