//! The API server's rules for names and labels, so that a plugin can refuse a bad spec before its
//! first write rather than halfway through.

/// The longest label value, and the longest DNS label.
pub const MAX_LABEL_LENGTH: usize = 63;

/// The longest name of most kinds.
pub const MAX_NAME_LENGTH: usize = 253;

/// Whether `text` starts and ends with a byte that `outer` accepts, and has only those and
/// `inner` between.
fn is_word(text: &str, outer: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(outer)
        && bytes.last().is_some_and(outer)
        && bytes.iter().all(|byte| outer(byte) || inner.contains(byte))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

/// Whether this is an RFC 1123 label: fit to name a Namespace or a container.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_LENGTH && is_dns_word(text)
}

/// Whether this is an RFC 1035 label, which starts with a letter: fit to name a Service.
pub fn is_service_name(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|first: char| first.is_ascii_lowercase())
}

/// Whether this is an RFC 1123 subdomain: fit to name an object of most kinds.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= MAX_NAME_LENGTH && text.split('.').all(is_dns_word)
}

/// Whether this can be a label's value. The empty string can.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty()
        || text.len() <= MAX_LABEL_LENGTH && is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

/// Whether this can be a label's key: a name, after an optional subdomain and slash.
pub fn is_label_key(text: &str) -> bool {
    let name = match text.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        Some(_) => return false,
        None => text,
    };
    !name.is_empty() && is_label_value(name)
}
