//! A short fingerprint of a text.

use sha2::{Digest, Sha256};

/// The first 128 bits of the SHA-256, in hexadecimal.
pub fn digest(text: &str) -> String {
    Sha256::digest(text)
        .iter()
        .take(16)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
