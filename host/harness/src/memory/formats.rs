//! The `format`s and `pattern`s of strings in a CRD's schema, as Kubernetes 1.34 checks them.
//!
//! The server's checks are Go's, which differ from the standards at the edges, so a parser is used
//! only where it draws the same line.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(AsRef::<str>::as_ref(&$pattern)).expect("the pattern is valid")
        });
        &*REGEX
    }};
}

/// Any other format passes. The server also ignores those of numbers, `int32` included.
pub(super) fn has_format(text: &str, format: &str) -> bool {
    match format.replace('-', "").as_str() {
        "bsonobjectid" => regex!("^[[:xdigit:]]{24}$").is_match(text),
        "byte" => is_base64(text),
        "cidr" => is_cidr(text),
        "creditcard" => is_card_number(text),
        "date" => is_date(text),
        "datetime" => is_date_time(text),
        "duration" => is_duration(text),
        "email" => regex!(mailbox_pattern()).is_match(text),
        "hexcolor" => regex!("^#?([[:xdigit:]]{3}){1,2}$").is_match(text),
        "hostname" => is_hostname(text),
        "ipv4" => text.contains('.') && padded_address(text).is_some(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "isbn" => is_isbn10(text) || is_isbn13(text),
        "isbn10" => is_isbn10(text),
        "isbn13" => is_isbn13(text),
        "mac" => is_mac(text),
        "rgbcolor" => is_rgb(text),
        "ssn" => regex!("^[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}$").is_match(text),
        "uri" => is_request_uri(text),
        "uuid" => uuid_marks(text).is_some(),
        "uuid3" => matches!(uuid_marks(text), Some((3, _))),
        "uuid4" => matches!(uuid_marks(text), Some((4, 8..=11))),
        "uuid5" => matches!(uuid_marks(text), Some((5, 8..=11))),
        _ => true,
    }
}

/// In Go, `\d`, `\w`, `\s` and `\b` know only ASCII.
pub(super) fn compile_pattern(pattern: &str) -> Result<Regex, regex::Error> {
    Regex::new(&regex!(r"\\.").replace_all(pattern, |escape: &Captures| {
        match &escape[0] {
            r"\d" => "[0-9]",
            r"\D" => "[^0-9]",
            r"\w" => "[[:word:]]",
            r"\W" => "[[:^word:]]",
            r"\s" => r"[\t\n\f\r ]",
            r"\S" => r"[^\t\n\f\r ]",
            r"\b" => r"(?-u:\b)",
            r"\B" => r"(?-u:\B)",
            r"\<" => "<",
            r"\>" => ">",
            other => other,
        }
        .to_owned()
    }))
}

fn is_base64(text: &str) -> bool {
    text.len().is_multiple_of(4) && regex!("^[[:alnum:]+/]+={0,2}$").is_match(text)
}

/// The server lets the numbers of an address start with zeros.
fn padded_address(text: &str) -> Option<IpAddr> {
    regex!(r"(^|[.:])0+([[:xdigit:]])").replace_all(text, "$1$2").parse().ok()
}

fn is_cidr(text: &str) -> bool {
    regex!("^(.+)/([0-9]+)$").captures(text).is_some_and(|parts| {
        let bits = |address: IpAddr| if address.is_ipv4() { 32 } else { 128 };
        let most = padded_address(&parts[1]).map(bits);
        parts[2].parse::<u8>().ok().zip(most).is_some_and(|(length, most)| length <= most)
    })
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        let is_group = |group: &str| {
            group.len() == width && group.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        let bytes = text.split(separator).count() * width / 2;
        text.split(separator).all(is_group) && [6, 8, 20].contains(&bytes)
    })
}

/// A name of one label may have a dash only as its second character.
fn is_hostname(text: &str) -> bool {
    let shape = regex!(r"^(C-?C*|(C([C-]*C)?\.)+\pL{2,})$".replace('C', r"[0-9\pS\pL]"));
    text.len() <= 255 && text.split('.').all(|label| label.len() <= 63) && shape.is_match(text)
}

/// An absolute URI or an absolute path. Neither its query nor an opaque part is looked into.
fn is_request_uri(text: &str) -> bool {
    let shape = regex!({
        let scheme = "[[:alpha:]][[:alnum:]+.-]*:";
        let user = "(?:[[:alnum:]._:~!$&'()*+,;=@-]|%[[:xdigit:]]{2})*@";
        let host_character =
            r#"[[:alnum:][:^ascii:]._~!$&'()*+,;=<>"\]:-]|%(?:25|[89a-fA-F][[:xdigit:]])"#;
        let host = format!(r"\[(?<literal>[^/?]*)\](?::[0-9]*)?|(?<name>(?:{host_character})*)");
        let segment = "(?:[^/?%]|%[[:xdigit:]]{2})";
        let path = format!("(?:/{segment}*)");
        format!(
            r"^(?:{scheme}(?://(?:{user})?(?:{host}){path}*|/(?:{segment}+{path}*)?|[^/?][^?]*|)|{path}+)(?:\?.*)?$"
        )
    });
    let has_valid_host = |parts: Captures| {
        let port = parts.name("name").and_then(|name| name.as_str().rsplit_once(':'));
        let address = parts.name("literal").and_then(|host| host.as_str().split("%25").next());
        port.is_none_or(|(_, port)| port.bytes().all(|digit| digit.is_ascii_digit()))
            && address.is_none_or(|address| address.parse::<Ipv6Addr>().is_ok())
    };
    text == "*"
        || (!text.contains(|character: char| character.is_ascii_control())
            && shape.captures(text).is_some_and(has_valid_host))
}

/// One mailbox of RFC 5322, with or without a display name, or a group of one.
fn mailbox_pattern() -> String {
    let letter = "[[:alnum:][:^ascii:]!#$%&'*+/=?^_`{|}~-]";
    let dotted = format!(r"{letter}+(?:\.{letter}+)*");
    let quoted = r#"(?:[^"\\[:cntrl:]]|\t|\\[^[:cntrl:]])"#;
    let domain =
        format!(r"(?:{dotted}|\[(?:[0-9]+(?:\.[0-9]+){{3}}|[[:xdigit:].]*:[[:xdigit:]:.]+)\])");
    let address = format!(r#"[ \t]*(?:{dotted}|"{quoted}+")@[ \t]*{domain}"#);
    let comments = r"(?:[ \t]*\([^()]*\))*[ \t]*";
    let name = format!(r#"(?:[ \t]*(?:{letter}|\.|"{quoted}*"))+{comments}"#);
    let mailbox = format!(r"(?:{address}|(?:{name}|[ \t]*)<{address}>){comments}");
    format!("^(?:{mailbox}|{name}:{mailbox};{comments})$")
}

fn is_date(text: &str) -> bool {
    regex!("^[0-9]{4}-[0-9]{2}-[0-9]{2}$").is_match(text)
        && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_date_time(text: &str) -> bool {
    let time = regex!("^([01][0-9]|2[0-3])(:[0-5][0-9]){2}(.[0-9]+)?([zZ]|[+-][0-9]{2}:[0-9]{2})$");
    let mut parts = text.split(['T', 't']);
    parts.next().is_some_and(is_date) && parts.next().is_some_and(|part| time.is_match(part))
}

/// Go's form, or any text in which a whole number is followed by a unit, as in `3 weeks`.
fn is_duration(text: &str) -> bool {
    let go = regex!(r"^[+-]?(0|(([0-9]{1,18}(\.[0-9]*)?|\.[0-9]+)([nuµμm]?s|m|h))+)$");
    let unit = regex!("(?i)^(([nuµm]?s|[mhdw]|hr|wk)$|nano|micro|milli|sec|min|hour|day|week)");
    let terms = || regex!(r"([0-9]+)[\t\n\f\r ]*([[:alpha:]µ]+)").captures_iter(text);
    go.is_match(text)
        || (terms().all(|term| term[1].parse::<i64>().is_ok())
            && terms().any(|term| unit.is_match(&term[2])))
}

fn is_rgb(text: &str) -> bool {
    let is_level = |level: &str| {
        let level = level.trim_ascii();
        level.parse::<u8>().is_ok_and(|number| number.to_string() == level)
    };
    let levels = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')'));
    levels.is_some_and(|levels| levels.split(',').count() == 3 && levels.split(',').all(is_level))
}

/// The digits that give a UUID's version and variant. Each of its dashes is optional.
fn uuid_marks(text: &str) -> Option<(u8, u8)> {
    let shape = regex!("^H{8}-?H{4}-?(H)H{3}-?(H)H{3}-?H{12}$".replace('H', "[[:xdigit:]]"));
    let parts = shape.captures(text)?;
    let digit = |index: usize| u8::from_str_radix(&parts[index], 16).ok();
    digit(1).zip(digit(2))
}

/// Whether the digits, each weighed by its place from the right, add up to a multiple of `modulus`.
/// `X` is ten.
fn has_checksum(digits: &str, modulus: u32, weigh: fn(u32, u32) -> u32) -> bool {
    let values = digits.chars().rev().map(|digit| digit.to_digit(10).unwrap_or(10));
    (1..).zip(values).map(|(place, value)| weigh(place, value)).sum::<u32>().is_multiple_of(modulus)
}

fn isbn_digits(text: &str) -> String {
    text.replace(|character: char| character == '-' || character.is_ascii_whitespace(), "")
}

fn is_isbn10(text: &str) -> bool {
    let digits = isbn_digits(text);
    regex!("^[0-9]{9}[0-9X]$").is_match(&digits)
        && has_checksum(&digits, 11, |place, value| place * value)
}

fn is_isbn13(text: &str) -> bool {
    let digits = isbn_digits(text);
    regex!("^[0-9]{13}$").is_match(&digits)
        && has_checksum(&digits, 10, |place, value| if place % 2 == 1 { value } else { 3 * value })
}

/// A known issuer's prefix and length, and Luhn's checksum. All but the digits is ignored.
fn is_card_number(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let prefix = match digits.len() {
        13 => regex!("^4"),
        14 => regex!("^3(0[0-5]|[68])"),
        15 => regex!("^(3[47]|2131|1800)"),
        16 => regex!("^(4|5[1-5]|6011|65|35)"),
        _ => return false,
    };
    let luhn = |place, value| if place % 2 == 1 { value } else { 2 * value % 10 + value / 5 };
    prefix.is_match(&digits) && has_checksum(&digits, 10, luhn)
}
