//! Federation's cluster selectors: a JSON list of requirements on a cluster's labels.

use windlass_sdk::validate::{is_label_key, is_label_value};
use windlass_sdk::{StringMap, Value};

pub struct Selector(Vec<Requirement>);

struct Requirement {
    key: String,
    test: Test,
}

enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
    GreaterThan(i64),
    LessThan(i64),
}

impl Selector {
    pub const ALL: Self = Self(Vec::new());

    pub fn parse(text: &str) -> Result<Self, String> {
        let items: Option<Vec<Value>> = serde_json::from_str(text).map_err(|error| {
            format!("expected a JSON list of key, operator and values: {error}")
        })?;
        let requirements = items.iter().flatten().enumerate().map(|(index, item)| {
            Requirement::parse(item).map_err(|flaw| format!("[{index}].{flaw}"))
        });
        requirements.collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, labels: &StringMap) -> bool {
        self.0.iter().all(|Requirement { key, test }| test.passes(labels.get(key)))
    }
}

impl Requirement {
    fn parse(item: &Value) -> Result<Self, String> {
        let key = field(item, "key").as_str().filter(|key| is_label_key(key));
        let key = key.ok_or("key must be a label's key")?.into();
        let values =
            label_values(field(item, "values")).ok_or("values must be a list of label values")?;
        let operator = field(item, "operator").as_str().unwrap_or_default();
        Ok(Self { key, test: Test::parse(operator, values)? })
    }
}

/// In any letter case, as Go's decoder takes it. Of several spellings, the lowercase one counts.
fn field<'a>(item: &'a Value, name: &str) -> &'a Value {
    let mut fields = item.as_object().into_iter().flatten();
    let any_case = || fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, it)| it);
    item.get(name).or_else(any_case).unwrap_or(&Value::Null)
}

fn label_values(list: &Value) -> Option<Vec<String>> {
    if list.is_null() {
        return Some(Vec::new());
    }
    let text = |value: &Value| value.as_str().filter(|text| is_label_value(text)).map(String::from);
    list.as_array()?.iter().map(text).collect()
}

impl Test {
    fn parse(operator: &str, values: Vec<String>) -> Result<Self, String> {
        let count = values.len();
        let integer = values.first().and_then(|value| value.parse().ok()).filter(|_| count == 1);
        let (test, needs) = match operator {
            "=" | "==" => ((count == 1).then_some(Self::In(values)), "exactly one value"),
            "!=" => ((count == 1).then_some(Self::NotIn(values)), "exactly one value"),
            "in" | "In" => ((count > 0).then_some(Self::In(values)), "at least one value"),
            "notin" | "NotIn" => ((count > 0).then_some(Self::NotIn(values)), "at least one value"),
            "exists" | "Exists" => ((count == 0).then_some(Self::Exists), "no values"),
            "!" | "DoesNotExist" => ((count == 0).then_some(Self::DoesNotExist), "no values"),
            "gt" | "Gt" | ">" => (integer.map(Self::GreaterThan), "one integer"),
            "lt" | "Lt" | "<" => (integer.map(Self::LessThan), "one integer"),
            _ => return Err("operator must be In, NotIn, Exists, DoesNotExist, Gt or Lt".into()),
        };
        test.ok_or_else(|| format!("values must have {needs} for the operator {operator}"))
    }

    fn passes(&self, label: Option<&String>) -> bool {
        let integer = || label.and_then(|text| text.parse::<i64>().ok());
        match self {
            Self::In(values) => label.is_some_and(|label| values.contains(label)),
            Self::NotIn(values) => label.is_none_or(|label| !values.contains(label)),
            Self::Exists => label.is_some(),
            Self::DoesNotExist => label.is_none(),
            Self::GreaterThan(bound) => integer().is_some_and(|value| value > *bound),
            Self::LessThan(bound) => integer().is_some_and(|value| value < *bound),
        }
    }
}

#[cfg(test)]
mod tests {
    use windlass_sdk::json;

    use super::Selector;

    fn matches(key: &str, operator: &str, values: &[&str]) -> Result<bool, String> {
        let text = json!([{"key": key, "operator": operator, "values": values}]).to_string();
        let labels = [("zone".into(), "eu".into()), ("version".into(), "15".into())].into();
        Selector::parse(&text).map(|selector| selector.matches(&labels))
    }

    #[test]
    fn every_spelling_of_every_operator_has_its_meaning() {
        for (operators, key, values, expected) in [
            (&["=", "==", "in", "In"][..], "zone", &["eu"][..], true),
            (&["=", "==", "in", "In"], "zone", &["us"], false),
            (&["=", "==", "in", "In"], "absent", &[""], false),
            (&["!=", "notin", "NotIn"], "zone", &["eu"], false),
            (&["!=", "notin", "NotIn"], "absent", &["eu"], true),
            (&["in", "In"], "zone", &["us", "eu"], true),
            (&["exists", "Exists"], "zone", &[], true),
            (&["exists", "Exists"], "absent", &[], false),
            (&["!", "DoesNotExist"], "zone", &[], false),
            (&["!", "DoesNotExist"], "absent", &[], true),
            (&["gt", "Gt", ">"], "version", &["9"], true),
            (&["lt", "Lt", "<"], "version", &["100"], true),
            (&["gt", "lt"], "version", &["15"], false),
            (&["gt", "lt"], "zone", &["15"], false),
        ] {
            for operator in operators {
                assert_eq!(
                    matches(key, operator, values),
                    Ok(expected),
                    "{key} {operator} {values:?}"
                );
            }
        }
    }

    #[test]
    fn the_fields_names_may_have_any_case_but_a_labels_may_not() {
        let selector = Selector::parse(r#"[{"Key": "zone", "OPERATOR": "In", "vaLues": ["eu"]}]"#);
        let selector = selector.unwrap();
        assert!(selector.matches(&[("zone".into(), "eu".into())].into()));
        assert!(!selector.matches(&[("Zone".into(), "eu".into())].into()));
    }

    #[test]
    fn a_flaw_names_its_field() {
        for (key, operator, values, field) in [
            ("zone", "IN", &["eu"][..], "[0].operator"),
            ("zone", "=", &["eu", "us"], "[0].values"),
            ("zone", "in", &[], "[0].values"),
            ("zone", "in", &["e u"], "[0].values"),
            ("zone", "exists", &["eu"], "[0].values"),
            ("version", ">", &["9223372036854775808"], "[0].values"),
            ("", "exists", &[], "[0].key"),
        ] {
            let flaw = matches(key, operator, values).unwrap_err();
            assert!(flaw.starts_with(field), "{flaw}");
        }
    }

    #[test]
    fn only_an_empty_list_or_null_selects_everything() {
        for text in ["[]", "null"] {
            assert!(Selector::parse(text).unwrap().matches(&[].into()));
        }
        for text in ["", "{}", "[null]", "[[]]", "zone=eu"] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
