//! Conversion between a file's bytes and normalized text: UTF-8 with LF and no BOM, as in an editor buffer.

use std::{borrow::Cow, fmt::Display};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use sha2::{Digest, Sha256};

use crate::{
    error::{Result, bail},
    text::{
        diff::LineDiff,
        stray_bytes::{is_mostly_utf8, restore_stray_bytes},
    },
};

/// The number of bytes used to detect an encoding, counted from the first byte that is not ASCII.
const DETECTION_BYTES: usize = 64 * 1024;

pub(crate) fn compute_sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub(crate) fn check_hash(file: impl Display, actual: &str, expected: &str) -> Result<()> {
    let expected = expected.trim().to_ascii_lowercase();
    if expected == actual {
        return Ok(());
    }
    let prefix = expected.trim_end_matches(['.', '…']);
    if !prefix.is_empty() && actual.starts_with(prefix) {
        bail!("expectedSha256 for {file} is shortened, so nothing was done. Pass all 64 digits, or omit it.");
    }
    bail!("{file} has changed: expectedSha256 does not match, so nothing was done. Read it again.");
}

/// Returns the normalized text, or `None` for a binary file.
pub fn decode_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    as_normalized_text(bytes).map(Cow::from).or_else(|| Some(normalize_line_endings(DecodedText::new(bytes)?.text)))
}

/// Decodes a program's output, and keeps its line endings. Several programs may have written it, so the lines that are
/// not UTF-8 are decoded by themselves.
pub(crate) fn decode_output(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return text.into();
    }
    let list_lines = || bytes.split_inclusive(|byte| *byte == b'\n');
    let other_lines: Vec<_> = list_lines().filter(|line| str::from_utf8(line).is_err()).collect();
    let encoding = detect_encoding(&other_lines.concat());
    let decode_line =
        |line| str::from_utf8(line).map_or_else(|_| encoding.decode_without_bom_handling(line).0, Cow::from);
    list_lines().map(decode_line).collect::<String>().into()
}

/// Returns `bytes` as text if they are already normalized. Most files are, and this is the inner loop of a search.
pub(crate) fn as_normalized_text(bytes: &[u8]) -> Option<&str> {
    let is_plain = memchr::memchr2(0, b'\r', bytes).is_none() && Encoding::for_bom(bytes).is_none();
    is_plain.then(|| simdutf8::basic::from_utf8(bytes).ok())?
}

pub fn normalize_line_endings(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// Encodes `new` with the encoding and the line endings of `bytes`. Every unchanged line keeps its bytes.
pub(crate) fn encode_edited_text(bytes: &[u8], new: &str) -> Result<Vec<u8>> {
    if as_normalized_text(bytes).and(as_normalized_text(new.as_bytes())).is_some() {
        return Ok(new.into());
    }
    let Some(old) = DecodedText::new(bytes) else { bail!("It is a binary file.") };
    let encoding = old.encoding.name();
    let new_with_endings = restore_line_endings(&old.text, new);
    let bytes = if old.encode_text(&old.text).as_deref() == Some(bytes) {
        let Some(bytes) = old.encode_text(&new_with_endings) else {
            bail!("Its encoding, {encoding}, cannot hold the new text. Use characters that it has.");
        };
        bytes
    } else if old.encoding == UTF_8 {
        [old.bom, &restore_stray_bytes(&bytes[old.bom.len()..], &new_with_endings)?].concat()
    } else {
        bail!("It holds bytes that are not valid {encoding}, which an edit would damage.");
    };
    if decode_text(&bytes).as_deref() != Some(new) {
        bail!(
            "Its encoding seems to be {encoding}, but with the new text it would be taken for another. Ask the user to \
             save it as UTF-8."
        );
    }
    Ok(bytes)
}

/// Encodes `text` like `bytes`, if those have no BOM. Returns `None` otherwise, or if that encoding cannot hold `text`.
pub(crate) fn encode_with_encoding_of(bytes: &[u8], text: &str) -> Option<Vec<u8>> {
    DecodedText::new(bytes).filter(|old| old.bom.is_empty())?.encode_text(text)
}

struct DecodedText<'a> {
    text: Cow<'a, str>,
    encoding: &'static Encoding,
    bom: &'a [u8],
}

impl<'a> DecodedText<'a> {
    fn new(bytes: &'a [u8]) -> Option<Self> {
        let (encoding, bom_length) = match Encoding::for_bom(bytes) {
            Some(declared) => declared,
            None if memchr::memchr(0, bytes).is_some() => return None,
            None => (detect_encoding(bytes), 0),
        };
        let (bom, body) = bytes.split_at(bom_length);
        let text = encoding.decode_without_bom_handling(body).0;
        (!text.contains('\0')).then_some(Self { text, encoding, bom })
    }

    fn encode_text(&self, text: &str) -> Option<Vec<u8>> {
        // encoding_rs follows the WHATWG standard, which has no UTF-16 encoder.
        let body: Cow<[u8]> = if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            let (body, _, lossy) = self.encoding.encode(text);
            (!lossy).then_some(body)?
        };
        Some([self.bom, &body].concat())
    }
}

fn detect_encoding(bytes: &[u8]) -> &'static Encoding {
    if simdutf8::basic::from_utf8(bytes).is_ok() || is_mostly_utf8(bytes) {
        return UTF_8;
    }
    let sample_length = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + DETECTION_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..sample_length], sample_length == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

/// Gives each line of `new` the ending of the line of `old` that it continues or replaces.
fn restore_line_endings(old: &str, new: &str) -> String {
    if !old.contains('\r') {
        return new.to_owned();
    }
    let endings = detect_line_endings(old);
    let normalized_text = normalize_line_endings(old.into());
    let lines = LineDiff::new(&normalized_text, new);
    let mut restored = String::with_capacity(new.len() + endings.len());
    for operation in lines.get_operations() {
        let replaced = operation.old_range();
        for (line, old_line) in lines.get_new_lines()[operation.new_range()].iter().zip(replaced.start..) {
            let Some(content) = line.strip_suffix('\n') else {
                restored.push_str(line);
                continue;
            };
            let ending = endings[old_line.min(replaced.end.saturating_sub(1)).min(endings.len() - 1)];
            restored.push_str(content);
            // A CR directly before an LF would read as one ending.
            restored.push_str(if ending == "\n" && restored.ends_with('\r') { "\r\n" } else { ending });
        }
    }
    restored
}

fn detect_line_endings(text: &str) -> Vec<&'static str> {
    let bytes = text.as_bytes();
    let ending_at = |offset: usize| match (bytes[offset], bytes.get(offset + 1)) {
        (b'\r', Some(b'\n')) => Some("\r\n"),
        (b'\r', _) => Some("\r"),
        _ => (!bytes[..offset].ends_with(b"\r")).then_some("\n"),
    };
    memchr::memchr2_iter(b'\r', b'\n', bytes).filter_map(ending_at).collect()
}
