//! Finds the sentences of a source that a claim was taken from.

use super::figures::{self, Figure, Figures};
use super::{Terms, citations};

/// A claim to compare sentences with. Its figures count beside its words, since they survive both
/// paraphrase and translation.
pub struct Likeness {
    terms: Terms,
    figures: Vec<Figure>,
}

impl Likeness {
    pub fn to(claim: &str) -> Self {
        let claim = citations::strip(claim);
        Self {
            terms: Terms::of(&claim),
            figures: figures::claimed(&claim),
        }
    }

    fn of(&self, sentence: &str) -> f64 {
        let source = Figures::of(sentence);
        let supported = self.figures.iter().filter(|figure| source.support(figure));
        let figure_share = supported.count() as f64 / self.figures.len().max(1) as f64;
        self.terms.share_in(&Terms::of(sentence)) + figure_share
    }

    /// The indexes of up to `limit` sentences, closest first. None is far behind the first.
    pub fn closest(&self, sentences: &[&str], limit: usize) -> Vec<usize> {
        let scores = sentences.iter().map(|sentence| self.of(sentence));
        let mut ranked: Vec<_> = scores.enumerate().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let best = ranked.first().map_or(0.0, |(_, score)| *score);
        ranked.retain(|(_, score)| *score >= best / 2.0);
        ranked.into_iter().take(limit).map(|(at, _)| at).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_translated_claim_is_traced_by_its_figure() {
        let source = ["Tides are old.", "Sales reached 12 billion.", "Gulls nest."];
        assert_eq!(Likeness::to("销售额达120亿[1]。").closest(&source, 2), [1]);
    }
}
