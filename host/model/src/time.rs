//! Times are milliseconds since the Unix epoch; Kubernetes writes them as RFC 3339.

use jiff::Timestamp;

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
