//! Compares a value with a [`Pattern`], field by field.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Map, Value};
use windlass_model::Digest;
use windlass_model::text::member_path;

use super::tree::{Captures, Pattern, Test, quote};

/// One field that is not as the pattern says.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Mismatch {
    pub line: usize,
    /// Such as `spec.ports[0].name`; empty for the value itself.
    pub field: String,
    pub expected: String,
    pub actual: String,
}

impl Pattern {
    /// Every difference between `actual` and this pattern. `$same` reads `known`, and `$capture`
    /// writes to `captured`.
    pub fn check(
        &self,
        actual: &Value,
        known: &Captures,
        captured: &mut Captures,
    ) -> Vec<Mismatch> {
        let mut checker = Checker::new(known);
        checker.check(self, Some(actual), "");
        captured.append(&mut checker.captured);
        checker.mismatches
    }
}

struct Checker<'a> {
    known: &'a Captures,
    captured: Captures,
    mismatches: Vec<Mismatch>,
}

impl<'a> Checker<'a> {
    fn new(known: &'a Captures) -> Self {
        Checker { known, captured: Captures::new(), mismatches: Vec::new() }
    }

    /// How many fields differ, leaving no trace.
    fn distance(&self, pattern: &Pattern, actual: Option<&Value>) -> usize {
        let mut trial = Checker::new(self.known);
        trial.check(pattern, actual, "");
        trial.mismatches.len()
    }

    fn check(&mut self, pattern: &Pattern, actual: Option<&Value>, field: &str) {
        let actual = actual.filter(|value| !value.is_null());
        match (&pattern.test, actual) {
            (Test::All(all), _) => all.iter().for_each(|part| self.check(part, actual, field)),
            (Test::Not(inner), _) if self.distance(inner, actual) > 0 => {}
            (Test::Absent, None) | (Test::Present, Some(_)) => {}
            (Test::Absent, Some(value)) => self.report(pattern, field, "absent", quote(value)),
            // A map that only rules fields out holds of a map that was left out altogether.
            (Test::Fields { fields, .. }, None)
                if !fields.is_empty()
                    && fields.iter().all(|(_, inner)| self.distance(inner, None) == 0) => {}
            (Test::Equal(expected), Some(value)) => self.equal(pattern, expected, value, field),
            (Test::Fields { fields, no_others }, Some(Value::Object(map))) => {
                self.fields(pattern, fields, *no_others, map, field)
            }
            (Test::Items { items, no_others }, Some(Value::Array(list))) => {
                self.items(pattern, items, *no_others, list, field)
            }
            (Test::Ordered(items), Some(Value::Array(list))) if items.len() == list.len() => {
                for (index, (item, value)) in items.iter().zip(list).enumerate() {
                    self.check(item, Some(value), &format!("{field}[{index}]"));
                }
            }
            (Test::Length(length), Some(Value::Array(list))) if list.len() as u64 == *length => {}
            (Test::Length(length), Some(Value::Object(map))) if map.len() as u64 == *length => {}
            (Test::Contains(items), Some(Value::Array(list))) => {
                self.items(pattern, items, false, list, field)
            }
            (Test::Contains(parts), Some(Value::String(text))) => {
                self.substrings(parts, text, field)
            }
            (Test::Matches(expression), Some(Value::String(text))) if expression.is_match(text) => {
            }
            (Test::Base64(inner), Some(Value::String(text))) => {
                self.decoded(inner, from_base64(text), field)
            }
            (Test::Json(inner), Some(Value::String(text))) => {
                let parsed =
                    serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"));
                self.decoded(inner, parsed, field);
            }
            (Test::Sha256(expected), Some(Value::String(text))) => {
                let digest = Digest::of(text).hex();
                if digest != *expected {
                    let actual = format!("SHA-256 {digest}, of {} bytes", text.len());
                    self.report(pattern, field, &format!("SHA-256 {expected}"), actual);
                }
            }
            (Test::Capture(name), Some(value)) => {
                self.captured.insert(name.clone(), value.clone());
            }
            (Test::Same(name), Some(value)) if self.known.get(name) == Some(value) => {}
            (_, Some(value)) => self.report(pattern, field, &quote(&pattern.written), quote(value)),
            (_, None) => self.report(pattern, field, &quote(&pattern.written), "absent".into()),
        }
    }

    fn equal(&mut self, pattern: &Pattern, expected: &Value, actual: &Value, field: &str) {
        match (expected, actual) {
            _ if expected == actual => {}
            (Value::Number(a), Value::Number(b))
                if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() => {}
            (Value::String(a), Value::String(b)) if a.contains('\n') && b.contains('\n') => {
                let (mut wanted, mut found) = (a.split_inclusive('\n'), b.split_inclusive('\n'));
                let pairs = std::iter::repeat_with(|| (wanted.next(), found.next()));
                if let Some((index, (wanted, found))) = pairs.enumerate().find(|(_, (a, b))| a != b)
                {
                    let show = |line: Option<&str>| {
                        line.map_or("the end of the text".into(), |line| quote(&line.into()))
                    };
                    let field = format!("{field}, line {}", index + 1);
                    self.report(pattern, &field, &show(wanted), show(found));
                }
            }
            _ => self.report(pattern, field, &quote(expected), quote(actual)),
        }
    }

    fn fields(
        &mut self,
        pattern: &Pattern,
        fields: &[(String, Pattern)],
        no_others: bool,
        map: &Map<String, Value>,
        field: &str,
    ) {
        for (key, inner) in fields {
            self.check(inner, map.get(key), &member_path(field, key));
        }
        for (key, value) in map {
            if no_others && !value.is_null() && fields.iter().all(|(name, _)| name != key) {
                self.report(pattern, &member_path(field, key), "absent", quote(value));
            }
        }
    }

    fn items(
        &mut self,
        pattern: &Pattern,
        items: &[Pattern],
        no_others: bool,
        list: &[Value],
        field: &str,
    ) {
        let distances: Vec<Vec<usize>> = items
            .iter()
            .map(|item| list.iter().map(|value| self.distance(item, Some(value))).collect())
            .collect();
        let mut holder = vec![None; list.len()];
        let unplaced: Vec<usize> = (0..items.len())
            .filter(|&item| !place(item, &distances, &mut holder, &mut vec![false; list.len()]))
            .collect();
        for item in unplaced {
            // Comparing with the nearest free item names the field that is wrong.
            let free = (0..list.len()).filter(|&index| holder[index].is_none());
            match free.min_by_key(|&index| distances[item][index]) {
                Some(nearest) => holder[nearest] = Some(item),
                None => {
                    let expected = format!("an item {}", quote(&items[item].written));
                    self.report(&items[item], field, &expected, quote(&list.into()));
                }
            }
        }
        for (index, value) in list.iter().enumerate() {
            let field = format!("{field}[{index}]");
            match holder[index] {
                Some(item) => self.check(&items[item], Some(value), &field),
                None if no_others => self.report(pattern, &field, "no such item", quote(value)),
                None => {}
            }
        }
    }

    fn substrings(&mut self, parts: &[Pattern], text: &str, field: &str) {
        for part in parts {
            let found = match &part.test {
                Test::Equal(Value::String(wanted)) => text.contains(wanted),
                Test::Equal(scalar) => text.contains(&scalar.to_string()),
                _ => false,
            };
            if !found {
                let expected = format!("text containing {}", quote(&part.written));
                // In full: the reader has to search it.
                self.report(part, field, &expected, Value::from(text).to_string());
            }
        }
    }

    fn decoded(&mut self, inner: &Pattern, decoded: Result<Value, String>, field: &str) {
        match decoded {
            Ok(value) => self.check(inner, Some(&value), field),
            Err(why) => self.report(inner, field, &quote(&inner.written), why),
        }
    }

    fn report(&mut self, pattern: &Pattern, field: &str, expected: &str, actual: String) {
        let (field, expected) = (field.to_owned(), expected.to_owned());
        self.mismatches.push(Mismatch { line: pattern.line, field, expected, actual });
    }
}

/// Gives `item` a list entry that it matches, moving earlier items to other entries if need be, so
/// that a loose pattern never takes the only entry that a strict one could have.
fn place(
    item: usize,
    distances: &[Vec<usize>],
    holder: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    for index in 0..holder.len() {
        if distances[item][index] == 0 && !std::mem::replace(&mut tried[index], true) {
            let free = holder[index].is_none_or(|other| place(other, distances, holder, tried));
            if free {
                holder[index] = Some(item);
                return true;
            }
        }
    }
    false
}

fn from_base64(text: &str) -> Result<Value, String> {
    let bytes = BASE64.decode(text).map_err(|_| "not base64")?;
    let text = String::from_utf8(bytes).map_err(|_| "base64 of bytes that are not UTF-8")?;
    Ok(text.into())
}
