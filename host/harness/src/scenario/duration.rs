//! Durations as scenarios write them, such as `500ms` and `1h30m`.

use windlass_model::input::{Error, Node};
use windlass_model::time::Millis;

const DAY: Millis = 86_400_000;
const UNITS: [(&str, Millis); 5] =
    [("d", DAY), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
/// A century outlasts any certificate, and keeps every time printable.
const LONGEST: Millis = 36_500 * DAY;

pub fn read(node: Node) -> Result<Millis, Error> {
    let millis = node.value().as_str().and_then(parse);
    millis.ok_or_else(|| {
        node.error(format!(
            "{} is not a duration of at most 100 years, such as 500ms, 5s, 10m, 1h30m or 2d",
            node.value()
        ))
    })
}

fn parse(mut text: &str) -> Option<Millis> {
    let mut total: Millis = 0;
    loop {
        let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let (unit, rest) =
            rest.split_at(rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len()));
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(number.parse::<Millis>().ok()?.checked_mul(*size)?)?;
        if rest.is_empty() {
            return Some(total).filter(|total| *total <= LONGEST);
        }
        text = rest;
    }
}

pub fn show(mut millis: Millis) -> String {
    let mut text = String::new();
    for (unit, size) in UNITS {
        if millis >= size {
            text += &format!("{}{unit}", millis / size);
            millis %= size;
        }
    }
    if text.is_empty() { "0s".into() } else { text }
}
