//! Durations as scenarios write them, such as `500ms` and `1h30m`.

use windlass_input::{Error, Node};
use windlass_model::time::{self, Millis};

const DAY: Millis = 86_400_000;
/// A century outlasts any certificate, and keeps every time printable.
const LONGEST: Millis = 36_500 * DAY;

pub fn read(node: Node) -> Result<Millis, Error> {
    let duration = node.value().as_str().and_then(time::parse_duration);
    // The clock has milliseconds, and any duration but zero must move it.
    let millis = duration.and_then(|it| it.as_nanos().div_ceil(1_000_000).try_into().ok());
    millis.filter(|millis| *millis <= LONGEST).ok_or_else(|| {
        node.error(format!(
            "{} is not a duration of at most 100 years, such as 500ms, 5s, 1.5h, 1h30m or 2d",
            node.value()
        ))
    })
}

pub fn show(millis: Millis) -> String {
    match (millis / DAY, millis % DAY) {
        (0, rest) => time::format_duration(rest),
        (days, 0) => format!("{days}d"),
        (days, rest) => format!("{days}d{}", time::format_duration(rest)),
    }
}
