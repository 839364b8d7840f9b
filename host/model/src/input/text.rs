//! Bytes to text, whichever editor or shell saved them.

use std::borrow::Cow;

use super::{MAX_BYTES, Problem};

/// Decodes UTF-8, UTF-16 or UTF-32 into text with `\n` line ends and no byte-order marks.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    if bytes.len() > MAX_BYTES {
        let message =
            format!("the file is larger than the limit of {} MiB; split it", MAX_BYTES >> 20);
        return Err(Problem { line: None, message });
    }
    if let Some(what) = binary_format(bytes) {
        let message = format!("this is {what}, not YAML or JSON text");
        return Err(Problem { line: None, message });
    }
    // Without a mark, the zero bytes of the first character, which is ASCII, tell the encoding.
    let mut text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [1..=0xFF, 0, 0, 0, ..] => {
            utf32(bytes, u32::from_le_bytes)?.into()
        }
        [0, 0, 0xFE, 0xFF, ..] | [0, 0, 0, 1..=0xFF, ..] => {
            utf32(bytes, u32::from_be_bytes)?.into()
        }
        [0xFF, 0xFE, ..] | [1..=0xFF, 0, ..] => utf16(bytes, u16::from_le_bytes)?.into(),
        [0xFE, 0xFF, ..] | [0, 1..=0xFF, ..] => utf16(bytes, u16::from_be_bytes)?.into(),
        _ => Cow::Borrowed(utf8(bytes)?),
    };
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    // Files joined with `cat` carry a mark at the start of each part.
    if text.contains('\u{feff}') {
        text = text.split_inclusive('\n').map(|line| line.trim_start_matches('\u{feff}')).collect();
    }
    if let Some(at) = text.bytes().position(|byte| byte < b' ' && byte != b'\n' && byte != b'\t') {
        let code = text.as_bytes()[at];
        let message = format!(
            "control character U+{code:04X}; remove it, or write it as \\u{code:04X} within \
             double quotes"
        );
        return Err(Problem::at(line_after(&text.as_bytes()[..at]), message));
    }
    Ok(text)
}

fn binary_format(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0, b'a', b's', b'm', ..] => Some("a WebAssembly binary"),
        [0x1F, 0x8B, ..] => Some("a gzip archive"),
        [b'P', b'K', 3, 4, ..] => Some("a zip archive"),
        _ => None,
    }
}

fn line_after(before: &[u8]) -> usize {
    before.iter().filter(|byte| **byte == b'\n').count() + 1
}

fn not_encoded_as(encoding: &str, before: &[u8]) -> Problem {
    Problem::at(
        line_after(before),
        format!("this line is not valid {encoding}; save the file as UTF-8"),
    )
}

fn utf8(bytes: &[u8]) -> Result<&str, Problem> {
    std::str::from_utf8(bytes)
        .map_err(|error| not_encoded_as("UTF-8", &bytes[..error.valid_up_to()]))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Problem> {
    let (units, rest) = bytes.as_chunks();
    let characters = char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok);
    collect("UTF-16", characters, rest)
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<String, Problem> {
    let (units, rest) = bytes.as_chunks();
    collect("UTF-32", units.iter().copied().map(unit).map(char::from_u32), rest)
}

fn collect(
    encoding: &str,
    characters: impl Iterator<Item = Option<char>>,
    rest: &[u8],
) -> Result<String, Problem> {
    let mut text = String::new();
    for character in characters {
        text.push(character.ok_or_else(|| not_encoded_as(encoding, text.as_bytes()))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(not_encoded_as(encoding, text.as_bytes())) }
}
