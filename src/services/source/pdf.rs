//! The text of a PDF.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use flate2::bufread::ZlibDecoder;

use super::{Block, contained, plain};

/// A page of A3, scanned in colour at 600 dpi, is a little less.
const MAX_STREAM_BYTES: u64 = 256 << 20;
/// A stream may be compressed more than once.
const MAX_LAYERS: usize = 8;

pub fn blocks(bytes: &[u8]) -> Result<Vec<Block>> {
    ensure!(
        !unpacks_beyond(bytes, MAX_STREAM_BYTES),
        "a part of this PDF unpacks to more than {} MB",
        MAX_STREAM_BYTES >> 20
    );
    let text = contained(|| pdf_extract::extract_text_from_mem(bytes))?;
    let blocks = plain::blocks(&text.context("cannot read this PDF")?);
    ensure!(
        !blocks.is_empty(),
        "this PDF holds no text; if it is a scan, run OCR on it"
    );
    Ok(blocks)
}

/// The parser unpacks streams into memory with no limit, so each is first unpacked into nothing.
fn unpacks_beyond(mut rest: &[u8], limit: u64) -> bool {
    const KEYWORD: &[u8] = b"stream";
    while let Some(at) = rest.windows(KEYWORD.len()).position(|own| own == KEYWORD) {
        rest = rest[at + KEYWORD.len()..].trim_ascii_start();
        if is_zlib(rest) && overflows(&mut rest, limit, MAX_LAYERS) {
            return true;
        }
    }
    false
}

/// Whether `packed`, or a layer within it, unpacks to more than `limit`. Damage ends a layer.
fn overflows(packed: &mut dyn BufRead, limit: u64, layers: usize) -> bool {
    let mut unpacked = BufReader::new(ZlibDecoder::new(packed).take(limit + 1));
    let is_packed_again = unpacked.fill_buf().is_ok_and(is_zlib);
    if is_packed_again && (layers == 0 || overflows(&mut unpacked, limit, layers - 1)) {
        return true;
    }
    drop(io::copy(&mut unpacked, &mut io::sink()));
    unpacked.get_ref().limit() == 0
}

/// By the method and the check bits of its header (RFC 1950).
fn is_zlib(bytes: &[u8]) -> bool {
    matches!(bytes, &[a, b, ..] if a & 0x0f == 8 && u16::from_be_bytes([a, b]) % 31 == 0)
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::bufread::ZlibEncoder;

    use super::*;

    #[test]
    fn a_stream_past_the_limit_is_found_under_any_number_of_layers() {
        let packed = |bytes: Vec<u8>, _| {
            let (mut encoder, mut out) =
                (ZlibEncoder::new(&bytes[..], Compression::fast()), vec![]);
            encoder.read_to_end(&mut out).unwrap();
            out
        };
        for layers in 1..=3 {
            let stream = (0..layers).fold(vec![b' '; 50_000], packed);
            let pdf = [
                b"%PDF-1.7 stream\nBT\nendstream stream\r\n",
                &stream[..],
                b"\nendstream",
            ]
            .concat();
            assert!(unpacks_beyond(&pdf, 49_999));
            assert!(!unpacks_beyond(&pdf, 50_000));
        }
    }
}
