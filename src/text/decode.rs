//! Bytes of unknown encoding, as text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, GB18030, UTF_8, UTF_16BE, UTF_16LE};

const SNIFFED_BYTES: usize = 2048;

/// Decodes by byte order mark, then `content_type`, then a `<meta>` charset, then detection.
///
/// Gives `None` for bytes that are not text.
pub fn decode(bytes: &[u8], content_type: Option<&str>) -> Option<String> {
    let encoding = content_type
        .and_then(charset)
        .or_else(|| meta_charset(bytes))
        .unwrap_or_else(|| detect(bytes));
    decode_as(encoding, bytes)
}

/// For JSON, TOML and the like, in which a `<meta>` tag is only something quoted.
pub fn decode_data(bytes: &[u8]) -> Option<String> {
    // They begin with ASCII, which gives away UTF-16 that has no byte order mark.
    let encoding = match bytes {
        [1..0x80, 0, _, 0, ..] => UTF_16LE,
        [0, 1..0x80, 0, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_err_and(|error| error.error_len().is_none()) => UTF_8,
        _ if is_common_chinese(bytes) => GB18030,
        _ => detect(bytes),
    };
    decode_as(encoding, bytes)
}

/// A detector needs more than the two or three words that a settings file may have.
fn is_common_chinese(bytes: &[u8]) -> bool {
    let is_common = |pair: &[u8]| matches!(pair, [0xa1..=0xa3 | 0xb0..=0xd7, 0xa1..=0xfe]);
    str::from_utf8(bytes).is_err()
        && bytes
            .split(u8::is_ascii)
            .all(|run| run.chunks(2).all(is_common))
        && bytes.split(u8::is_ascii).any(|run| run.len() >= 4)
}

fn decode_as(encoding: &'static Encoding, bytes: &[u8]) -> Option<String> {
    // `decode` lets a byte order mark overrule the encoding.
    let (text, _, _) = encoding.decode(bytes);
    let is_noise = |c: &char| *c == '\u{fffd}' || (c.is_control() && !c.is_whitespace());
    let noise = text.chars().filter(is_noise).count();
    (noise <= 2 + text.len() / 25).then(|| text.replace("\r\n", "\n"))
}

fn charset(declaration: &str) -> Option<&'static Encoding> {
    let declaration = declaration.to_ascii_lowercase();
    let (_, rest) = declaration.split_once("charset=")?;
    let mut labels = rest.split(['"', '\'', ' ', ';', '>', '/']);
    Encoding::for_label(labels.find(|label| !label.is_empty())?.as_bytes())
}

fn meta_charset(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(SNIFFED_BYTES)]).to_lowercase();
    let mut tags = head.split("<meta").skip(1);
    // A declaration that could be read as ASCII cannot be right about UTF-16.
    tags.find_map(|tag| charset(tag.split('>').next()?))
        .map(Encoding::output_encoding)
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHINESE: &str = "固态电池的能量密度正在提高，成本也在下降。";

    #[test]
    fn gbk_is_read_from_a_header_a_meta_tag_or_by_detection() {
        let page = b"<meta charset=\"gb2312\"><p>\xd6\xd0\xce\xc4";
        assert!(decode(page, Some("text/html")).unwrap().ends_with("中文"));
        let declared = decode(b"\xd6\xd0\xce\xc4", Some("text/plain; charset=GBK"));
        assert_eq!(declared.unwrap(), "中文");
        let (bytes, _, _) = encoding_rs::GBK.encode(CHINESE);
        assert_eq!(decode(&bytes, None).unwrap(), CHINESE);
    }

    #[test]
    fn a_byte_order_mark_overrules_the_header() {
        let units = "\u{feff}中文\r\n".encode_utf16();
        let bytes: Vec<u8> = units.flat_map(u16::to_le_bytes).collect();
        assert_eq!(decode(&bytes, Some("charset=gbk")).unwrap(), "中文\n");
    }

    #[test]
    fn random_bytes_are_not_text() {
        let mut bytes = vec![0; 500];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        assert_eq!(decode(&bytes, None), None);
    }
}
