//! Bytes of unknown encoding, as text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use dom_query::Document;
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;

/// The start of a page, in which a `<meta>` tag may declare its charset.
const HEAD_BYTES: usize = 2048;
/// Most bytes that the detector is shown after the leading ASCII. It reads under 20 MB a second.
const SAMPLE_BYTES: usize = 1 << 20;
/// How many of the first bytes tell text from anything else.
const BINARY_CHECK_BYTES: usize = 1 << 16;

/// Decodes by byte order mark, then `content_type`, then a `<meta>` charset, then detection.
///
/// Gives `None` for bytes that are not text.
pub fn decode(bytes: &[u8], content_type: Option<&str>) -> Option<String> {
    let declared = content_type.and_then(charset);
    decode_as(declared.or_else(|| meta_charset(bytes)), bytes)
}

/// Decodes JSON, TOML and the like, in which a `<meta>` tag is only something quoted.
pub fn decode_data(bytes: &[u8]) -> Option<String> {
    decode_as(None, bytes)
}

fn decode_as(declared: Option<&'static Encoding>, bytes: &[u8]) -> Option<String> {
    let encoding = declared.unwrap_or_else(|| detect(bytes, sys_locale::get_locales()));
    // `decode` lets a byte order mark overrule the encoding.
    let (text, _, _) = encoding.decode(bytes);
    let is_noise =
        |c: &char| *c == '\u{fffd}' || (c.is_control() && !c.is_whitespace() && *c != '\x1b');
    let start = &text[..text.floor_char_boundary(BINARY_CHECK_BYTES)];
    let noise = start.chars().filter(is_noise).count();
    (noise <= 2 + start.len() / 25).then(|| text.replace("\r\n", "\n"))
}

fn charset(content_type: &str) -> Option<&'static Encoding> {
    let content_type: Mime = content_type.parse().ok()?;
    Encoding::for_label(content_type.get_param(mime::CHARSET)?.as_str().as_bytes())
}

fn meta_charset(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]);
    let head = Document::from(&*head);
    let declared = match head.select("meta[charset]").attr("charset") {
        Some(label) => Encoding::for_label(label.as_bytes()),
        None => charset(&head.select("meta[content*=charset i]").attr("content")?),
    };
    // A declaration that could be read as ASCII cannot be right about UTF-16.
    declared.map(Encoding::output_encoding)
}

/// Guesses the encoding, with the region of the first of `locales` that has one as a hint.
///
/// With no region there is no hint. `cn` would suit a few words of GBK, but would turn most short
/// Windows-1252 files into Chinese.
fn detect(bytes: &[u8], mut locales: impl Iterator<Item = String>) -> &'static Encoding {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return UTF_8;
    }
    let is_region = |tag: &&str| tag.len() == 2 && tag.bytes().all(|c| c.is_ascii_alphabetic());
    let region = locales.find_map(|locale| {
        let region = locale.split('-').skip(1).find(is_region)?;
        Some(region.to_ascii_lowercase().into_bytes())
    });
    let sample_end = Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // More may follow: a sample, or a file that is being written, can end inside a character.
    detector.feed(&bytes[..sample_end.min(bytes.len())], false);
    detector.guess(region.as_deref(), Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, ISO_8859_15, WINDOWS_1252};

    use super::*;

    #[test]
    fn a_charset_is_read_from_a_header_or_a_meta_tag() {
        // The detector never guesses this encoding.
        for (head, content_type) in [
            ("", "text/plain; charset=ISO-8859-15"),
            ("<meta charset=\"l9\">", "text/html"),
            ("<META content='text/html; Charset=l9'>", "text/html"),
        ] {
            let page = format!("{head}5 €");
            let decoded = decode(&ISO_8859_15.encode(&page).0, Some(content_type));
            assert_eq!(decoded.unwrap(), page);
        }
    }

    #[test]
    fn a_long_text_is_detected_anywhere_and_a_short_one_by_the_locale() {
        for (text, encoding, locale) in [
            ("固态电池的能量密度正在提高，成本也在下降。", GBK, "C"),
            ("固态电池的能量密度正在提高，成本也在下降。", GBK, "en-US"),
            ("goal = \"潮汐\"", GBK, "zh-Hans-CN"),
            ("name\nMüller\n", WINDOWS_1252, "de-DE"),
            ("name\nMüller\n", WINDOWS_1252, "C"),
        ] {
            let detected = detect(&encoding.encode(text).0, [locale.into()].into_iter());
            assert_eq!(detected, encoding, "{text} in {locale}");
        }
    }

    #[test]
    fn utf_8_that_is_cut_inside_a_character_stays_utf_8() {
        assert_eq!(decode_data(&"潮汐".as_bytes()[..5]).unwrap(), "潮\u{fffd}");
    }

    #[test]
    fn a_byte_order_mark_overrules_the_header() {
        let units = "\u{feff}中文\r\n".encode_utf16();
        let bytes: Vec<u8> = units.flat_map(u16::to_le_bytes).collect();
        let decoded = decode(&bytes, Some("text/plain; charset=gbk"));
        assert_eq!(decoded.unwrap(), "中文\n");
    }

    #[test]
    fn random_bytes_are_not_text() {
        let mut bytes = vec![0; 500];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        assert_eq!(decode(&bytes, None), None);
    }
}
