//! A short fingerprint of a text.

use itertools::Itertools;
use sha2::{Digest, Sha256};

/// The first 128 bits of the SHA-256, in hexadecimal.
pub fn digest(text: &str) -> String {
    let hash = Sha256::digest(text);
    hash[..16].iter().map(|byte| format!("{byte:02x}")).join("")
}
