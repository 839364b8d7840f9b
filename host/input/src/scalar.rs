//! What an unquoted YAML scalar means to kubectl: YAML 1.1, less its dates and base 60.
//!
//! No message here quotes the scalar, which may be Secret data.

use base64::Engine as _;
use serde_json::{Number, Value};

const TOO_LARGE: &str =
    "this whole number does not fit in 64 bits and would be rounded; put it in quotes";
const NOT_FINITE: &str = "JSON has no infinity or NaN; put this value in quotes if it is text";

/// The value of an unquoted scalar with no tag.
pub(super) fn plain(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            false.into()
        }
        ".nan" | ".NaN" | ".NAN" => return Err(NOT_FINITE.into()),
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => return Err(NOT_FINITE.into()),
        _ => number(text)?.map_or_else(|| text.into(), Value::Number),
    })
}

/// A no-break space looks like indentation, or like the space after `:` or `-`, but is text.
pub(super) fn hides_syntax(unquoted: &str) -> bool {
    unquoted.strip_prefix('-').unwrap_or(unquoted).starts_with('\u{a0}')
        || unquoted.contains(":\u{a0}")
}

/// The value of a scalar with one of YAML's own tags, such as `!!str`.
pub(super) fn tagged(tag: &str, text: &str) -> Result<Value, String> {
    let fits: fn(&Value) -> bool = match tag {
        "str" | "timestamp" => return Ok(text.into()),
        "binary" => return binary(text),
        "null" => Value::is_null,
        "bool" => Value::is_boolean,
        "int" => |value| value.is_i64() || value.is_u64(),
        "float" => Value::is_number,
        _ => {
            return Err(format!("the tag `!!{tag}` does not apply to a single value"));
        }
    };
    Some(plain(text)?).filter(fits).ok_or_else(|| format!("this value is not a valid `!!{tag}`"))
}

/// The text that a scalar becomes when it is a map's key.
pub(super) fn key(value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Number(number) => Ok(match number.as_f64() {
            // kubectl keeps only single precision here.
            Some(float) if number.is_f64() => (float as f32).to_string(),
            _ => number.to_string(),
        }),
        Value::Null => Err("a key is empty or null; put it in quotes if it is text".into()),
        Value::Array(_) | Value::Object(_) => {
            Err("a key must be text, not a map or list; if this is a template such as `{{ name \
                 }}`, render it first or put it in quotes"
                .into())
        }
    }
}

fn binary(text: &str) -> Result<Value, String> {
    let packed: String = text.split_whitespace().collect();
    let bytes = base64::engine::general_purpose::STANDARD.decode(packed).ok();
    let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(Value::from).ok_or_else(|| "a `!!binary` value must be UTF-8 text in base64".into())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

/// The number that `text` spells, if it spells one.
fn number(text: &str) -> Result<Option<Number>, String> {
    // After a leading dot, an underscore counts only between two digits.
    let is_between_digits = |(at, _): (usize, _)| {
        text[..at].ends_with(|c: char| c.is_ascii_digit())
            && text[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    let may_be_number = match text.as_bytes().first() {
        Some(b'0'..=b'9' | b'+' | b'-') => true,
        Some(b'.') => text.match_indices('_').all(is_between_digits),
        _ => false,
    };
    if !may_be_number {
        return Ok(None);
    }
    let text = text.replace('_', "");
    if let Some(whole) = integer(&text) {
        return Ok(Some(whole));
    }
    let digits = unsigned(&text);
    if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        // A leading zero with an 8 or 9 after it is not octal, so it is decimal.
        return text.parse::<i64>().map(|whole| Some(whole.into())).map_err(|_| TOO_LARGE.into());
    }
    if !digits.bytes().all(|byte| byte.is_ascii_digit() || b".eE+-".contains(&byte)) {
        return Ok(None);
    }
    Ok(text.parse().ok().and_then(float))
}

fn integer(text: &str) -> Option<Number> {
    let body = unsigned(text);
    let (radix, digits) = match body.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &body[2..]),
        [b'0', b'o' | b'O', ..] => (8, &body[2..]),
        [b'0', b'b' | b'B', ..] => (2, &body[2..]),
        [b'0', _, ..] => (8, &body[1..]),
        _ => (10, body),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// kubectl passes numbers through JSON, where `1.0` and `1e3` come out whole.
fn float(value: f64) -> Option<Number> {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        Some((value as i64).into())
    } else {
        Number::from_f64(value)
    }
}
