//! Bytes to text, as kubectl decodes them.

use std::borrow::Cow;

use crate::Error;

/// The largest file. Every object of a big cluster, as YAML, comes to about half of this.
pub const MAX_BYTES: usize = 256 << 20;

/// Decodes UTF-8, or UTF-16 that starts with a byte-order mark, to text with `\n` line ends and no
/// marks. Also says whether some bytes were no text, and have become U+FFFD.
pub(super) fn decode(bytes: &[u8]) -> Result<(Cow<'_, str>, bool), Error> {
    if bytes.len() > MAX_BYTES {
        let message =
            format!("the file is larger than the limit of {} MiB; split it", MAX_BYTES >> 20);
        return Err(Error::new("", message));
    }
    if let Some(what) = binary_format(bytes) {
        return Err(Error::new("", format!("this is {what}, not YAML or JSON text")));
    }
    let (mut text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    // Files joined with `cat` carry a mark at the start of each part.
    if text.contains('\u{feff}') {
        text = text.split_inclusive('\n').map(|line| line.trim_start_matches('\u{feff}')).collect();
    }
    if let Some(at) = text.bytes().position(|byte| byte < b' ' && byte != b'\n' && byte != b'\t') {
        let message = match text.as_bytes()[at] {
            0 => "control character U+0000; remove it, or save the file as UTF-8".into(),
            code => format!(
                "control character U+{code:04X}; remove it, or write it as \\u{code:04X} within \
                 double quotes"
            ),
        };
        return Err(Error::at(text[..at].matches('\n').count() + 1, message));
    }
    Ok((text, is_damaged))
}

fn binary_format(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0, b'a', b's', b'm', ..] => Some("a WebAssembly binary"),
        [0x1F, 0x8B, ..] => Some("a gzip archive"),
        [b'P', b'K', 3, 4, ..] => Some("a zip archive"),
        _ => None,
    }
}
