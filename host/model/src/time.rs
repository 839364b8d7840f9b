//! Times are milliseconds since the Unix epoch; Kubernetes writes them as RFC 3339.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::fmt::friendly::{Spacing, SpanPrinter};
use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, Timestamp};

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

fn timestamp(millis: Millis) -> Timestamp {
    i64::try_from(millis)
        .ok()
        .and_then(|millis| Timestamp::from_millisecond(millis).ok())
        .unwrap_or(Timestamp::MAX)
}

/// Whole seconds, as in `creationTimestamp`.
pub fn format(millis: Millis) -> String {
    format!("{:.0}", timestamp(millis))
}

/// Six decimals, as Events and Leases need.
pub fn format_micro(millis: Millis) -> String {
    format!("{:.6}", timestamp(millis))
}

pub fn parse(text: &str) -> Option<Millis> {
    text.parse::<Timestamp>().ok()?.as_millisecond().try_into().ok()
}

/// A time as people write one. As in YAML, one with no offset is in UTC, and a date is its midnight.
pub fn parse_written(text: &str) -> Option<Millis> {
    let in_utc = || {
        // jiff would drop a zone's name, such as `[Europe/Paris]`.
        let local = text.parse::<DateTime>().ok().filter(|_| !text.contains('['))?;
        Offset::UTC.to_timestamp(local).ok()
    };
    text.parse().ok().or_else(in_utc)?.as_millisecond().try_into().ok()
}

/// Such as `1h30m` or `250ms`.
pub fn format_duration(millis: Millis) -> String {
    let printer = SpanPrinter::new().spacing(Spacing::None);
    printer.unsigned_duration_to_string(&Duration::from_millis(millis))
}

/// A duration as kubectl takes one, such as `1h30m` or `1.5h`, or with days, as in `2d`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let of = |text: &str| -> Option<Duration> {
        let span: Span = text.parse().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    // kubectl adds up terms in any order, and each may have a fraction, even as `.5h`.
    let by_terms = || {
        let characters = Vec::from_iter(text.strip_prefix('+').unwrap_or(text).chars());
        let terms = characters.chunk_by(|one, next| !one.is_alphabetic() || next.is_alphabetic());
        let terms = terms.map(|term| {
            let zero = if term.starts_with(&['.']) { "0" } else { "" };
            of(&format!("{zero}{}", String::from_iter(term)))
        });
        terms.reduce(|sum, term| sum?.checked_add(term?))?
    };
    if text == "0" { Some(Duration::ZERO) } else { of(text).or_else(by_terms) }
}
