//! A body without its `Content-Encoding`.

use std::io::Read;

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use super::MAX_BODY_BYTES;

/// Absent where the coding is unknown, or the body is damaged or unpacks to more than the limit.
pub(super) fn unpack(coding: &str, body: &[u8]) -> Option<Vec<u8>> {
    match coding.trim().to_lowercase().as_str() {
        "gzip" | "x-gzip" => read(MultiGzDecoder::new(body)),
        // Some servers leave out the zlib wrapper that the standard asks for.
        "deflate" => read(ZlibDecoder::new(body)).or_else(|| read(DeflateDecoder::new(body))),
        "br" => read(brotli_decompressor::Decompressor::new(body, 1 << 16)),
        "zstd" => read(ruzstd::decoding::StreamingDecoder::new(body).ok()?),
        _ => None,
    }
}

fn read(decoder: impl Read) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    let length = decoder.take(MAX_BODY_BYTES as u64).read_to_end(&mut body);
    (length.ok()? < MAX_BODY_BYTES).then_some(body)
}
