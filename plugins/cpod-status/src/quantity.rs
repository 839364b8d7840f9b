//! Reads Kubernetes quantities, such as `500m`, `1.5Gi` and `2e9`, exactly.

/// More digits than any `u64` has.
const SATURATED_DIGITS: usize = 21;

#[derive(Clone, Copy)]
pub enum Unit {
    Ones = 0,
    Thousandths = 3,
}

/// The quantity in whole units, or `u64::MAX` if it is greater. None if it is negative or no quantity.
pub fn round_up(text: &str, unit: Unit) -> Option<u64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = unsigned.strip_suffix(suffix)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = whole.chars().chain(fraction.chars()).rev().map(|digit| digit.to_digit(10));
    let mut digits = digits.collect::<Option<Vec<_>>>().filter(|digits| !digits.is_empty())?;

    let (power_of_1024, power_of_10) = scale(suffix)?;
    for _ in 0..power_of_1024 {
        multiply(&mut digits, 1024);
    }
    let exponent = i64::from(power_of_10) + unit as i64 - i64::try_from(fraction.len()).ok()?;
    let amount = ceiling(&digits, exponent);
    (amount == 0 || !text.starts_with('-')).then_some(amount)
}

/// The powers of 1024 and of 10 that a suffix stands for.
fn scale(suffix: &str) -> Option<(usize, i32)> {
    if let Some(index) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|s| *s == suffix) {
        return Some((index + 1, 0));
    }
    let decimal =
        ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip((-9..).step_by(3));
    match decimal.into_iter().find(|(name, _)| *name == suffix) {
        Some((_, power)) => Some((0, power)),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

/// The digits are decimal, least significant first.
fn multiply(digits: &mut Vec<u32>, factor: u32) {
    let mut carry = 0;
    for digit in digits.iter_mut() {
        carry += *digit * factor;
        (*digit, carry) = (carry % 10, carry / 10);
    }
    while carry > 0 {
        digits.push(carry % 10);
        carry /= 10;
    }
}

/// The digits times ten to the `exponent`, rounded up.
fn ceiling(digits: &[u32], exponent: i64) -> u64 {
    let clamp = |count: i64, most| usize::try_from(count.max(0)).unwrap_or(most).min(most);
    let (fraction, whole) = digits.split_at(clamp(-exponent, digits.len()));
    let zeros = std::iter::repeat_n(&0, clamp(exponent, SATURATED_DIGITS));
    let append = |sum: u64, digit: &u32| sum.saturating_mul(10).saturating_add((*digit).into());
    let floor = whole.iter().rev().chain(zeros).fold(0, append);
    floor.saturating_add(fraction.iter().any(|&digit| digit != 0).into())
}

#[cfg(test)]
mod tests {
    use super::Unit::{Ones, Thousandths};
    use super::round_up;

    #[test]
    fn quantities_are_read_exactly_and_rounded_up() {
        for (text, unit, amount) in [
            ("500m", Thousandths, 500),
            ("1.5", Thousandths, 1500),
            (".0001", Thousandths, 1),
            ("1001u", Thousandths, 2),
            ("+2.", Thousandths, 2000),
            ("-0", Ones, 0),
            ("100m", Ones, 1),
            ("7G", Ones, 7_000_000_000),
            ("7.000000000000000000000000001G", Ones, 7_000_000_001),
            ("1.5Gi", Ones, 1_610_612_736),
            ("0.1Ki", Ones, 103),
            ("12e6", Ones, 12_000_000),
            ("1E", Ones, 1_000_000_000_000_000_000),
            ("1E-2", Thousandths, 10),
            ("16Ei", Ones, u64::MAX),
            ("1e2147483647", Ones, u64::MAX),
            ("0e2147483647", Ones, 0),
            ("1e-2147483648", Ones, 1),
        ] {
            assert_eq!(round_up(text, unit), Some(amount), "{text}");
        }
    }

    #[test]
    fn other_text_and_negative_amounts_are_refused() {
        for text in ["", ".", "Gi", "4GB", "1K", "1 Gi", "1.2.3", "1e", "1e1.5", "--1", "-1m", "٣"]
        {
            assert_eq!(round_up(text, Ones), None, "{text}");
        }
    }
}
