//! Three ways to tell that a source says nothing new: its address, its words, and its embedding.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::text::Shingles;
use crate::text::figures::{self, Figures};

const SHARED_SHINGLES: f64 = 0.8;
const SIMILAR_EMBEDDINGS: f64 = 0.97;
const TRACKERS: [&str; 7] = [
    "fbclid", "gclid", "msclkid", "spm", "ref", "ref_src", "mc_cid",
];

/// An address without the parts that do not change the page.
pub fn canonical(address: &str) -> String {
    let Some(url) = Url::parse(address).ok().filter(Url::has_host) else {
        return address.to_owned();
    };
    let host = url.host_str().unwrap_or_default();
    let host = host.trim_start_matches("www.");
    let port = url.port().map_or(String::new(), |port| format!(":{port}"));
    let path = url.path().trim_end_matches("index.html");
    let query = url
        .query_pairs()
        .filter(|(key, _)| !key.starts_with("utm_") && !TRACKERS.contains(&&**key))
        .map(|(key, value)| format!("{key}={value}"))
        .sorted()
        .join("&");
    let address = format!("//{host}{port}{}?{query}", path.trim_end_matches('/'));
    address.trim_end_matches('?').to_owned()
}

/// What a text is compared by.
pub struct Fingerprint {
    shingles: Shingles,
    figures: Figures,
    claims: Vec<figures::Figure>,
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        Self {
            shingles: Shingles::of(text),
            figures: Figures::of(text),
            claims: figures::claimed(text),
        }
    }

    pub fn copies(&self, original: &Self) -> bool {
        self.shingles.share_in(&original.shingles) >= SHARED_SHINGLES
            && !self.adds_figures_to(original)
    }

    /// Whether it has new figures, as this year's edition of a page does, which is no duplicate.
    pub fn adds_figures_to(&self, original: &Self) -> bool {
        let mut claims = self.claims.iter();
        claims.any(|claim| !original.figures.contain(claim))
    }
}

/// A vector at one byte a dimension, in hexadecimal, which keeps snapshots small.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Embedding(String);

impl Embedding {
    pub fn new(vector: &[f32]) -> Self {
        let sizes = vector.iter().map(|x| x.abs());
        let largest = sizes.fold(f32::MIN_POSITIVE, f32::max);
        let byte = |x: &f32| format!("{:02x}", (x / largest * 127.0).round() as i8);
        Self(vector.iter().map(byte).collect())
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        let starts = (0..self.0.len()).step_by(2);
        let pairs = starts.filter_map(|at| self.0.get(at..at + 2));
        pairs.map(|pair| f64::from(u8::from_str_radix(pair, 16).unwrap_or(0) as i8))
    }

    pub fn resembles(&self, other: &Self) -> bool {
        let dot = |a: &Self, b: &Self| a.values().zip(b.values()).map(|(x, y)| x * y).sum::<f64>();
        let cosine = dot(self, other) / (dot(self, self) * dot(other, other)).sqrt();
        self.0.len() == other.0.len() && cosine >= SIMILAR_EMBEDDINGS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_of_one_page_are_one() {
        for (other, same) in [
            ("http://www.A.example/p/?utm_source=z#top", true),
            ("https://a.example/p/index.html", true),
            ("https://a.example/p?id=2", false),
            ("https://a.example:8443/p", false),
        ] {
            let is_same = canonical("https://a.example/p") == canonical(other);
            assert_eq!(is_same, same, "{other}");
        }
    }

    #[test]
    fn a_copy_with_another_figure_is_no_copy() {
        let text = "The old barrage across the northern estuary supplies nearby towns, farms, \
                    mills and harbours through long submerged cables, which engineers inspect \
                    every spring and autumn, and it made 540 GWh.";
        let original = Fingerprint::of(text);
        assert!(Fingerprint::of(&format!("Reposted: {text}")).copies(&original));
        assert!(!Fingerprint::of(&text.replace("540", "560")).copies(&original));
    }

    #[test]
    fn embeddings_are_compared_by_direction() {
        let a = Embedding::new(&[0.5, -0.25, 0.1]);
        assert!(a.resembles(&Embedding::new(&[5.0, -2.4, 1.1])));
        assert!(!a.resembles(&Embedding::new(&[0.5, 0.25, 0.1])));
        assert!(!a.resembles(&Embedding::new(&[0.0; 3])));
    }
}
