//! `namespaceSelector`, in both of its forms.

use windlass_input::{self as input, Error};

use crate::assert_refused;

fn selector(text: &str) -> Result<String, Error> {
    let text = format!("paused: false\nnamespaceSelector:{text}\n");
    let config = input::config::parse("plugin.yaml", text.as_bytes())?;
    Ok(config.namespace_selector.unwrap().to_string())
}

#[test]
fn text_and_a_label_selector_give_the_same() {
    let expected = "team=shop,tier in (a,b),!frozen";
    assert_eq!(selector(" team = shop, tier in (a, b), !frozen").unwrap(), expected);
    let map = "
  matchLabels: {team: shop}
  matchExpressions:
  - {key: tier, operator: In, values: [a, b]}
  - key: frozen
    operator: DoesNotExist
    values:";
    assert_eq!(selector(map).unwrap(), expected);
}

#[test]
fn each_usual_mistake_is_named_at_its_line() {
    let expression =
        |text| format!("\n  matchExpressions:\n  - {{key: a, operator: Exists}}\n  - {text}");
    for (text, line, words) in [
        ("", 2, "it is empty"),
        (" \"\"", 2, "it is empty"),
        (" {}", 2, "it is empty"),
        ("\n  matchLabels:\n  # team: shop", 2, "it is empty"),
        ("\n  team: shop", 3, "labels go under `matchLabels`, as in `matchLabels: {team: VALUE}`"),
        ("\n  matchLabels:\n  team: shop", 4, "indent it under `matchLabels`"),
        ("\n  matchLabel: {team: shop}", 3, "did you mean `matchLabels`?"),
        ("\n  matchLabels:\n    a: b\n    managed: true", 5, "so put it in quotes"),
        ("\n  matchLabels:\n    a: b\n    tier: 1", 5, "the number 1; put it in quotes"),
        ("\n  matchLabels:\n    a: b\n    team:", 5, "it has no value"),
        ("\n  matchLabels:\n    a: b\n    team: shop-*", 5, "patterns are not supported"),
        ("\n  matchLabels: team=shop", 3, "expected a map"),
        (" [team=shop]", 2, "a selector such as team=shop"),
        (" \"team: shop\"", 2, "write key=value"),
        (&expression("{key: b, operator: in, values: [c]}"), 5, "did you mean `In`?"),
        (&expression("{key: b, operator: In}"), 5, "give `values` with In"),
        (&expression("{key: b, operator: In, values: [1]}"), 5, "put it in quotes"),
        (" team=shop\nnamespaces: [shop]", 2, "not both"),
    ] {
        assert_refused(selector(text), line, words);
    }
}

#[test]
fn a_selector_under_namespaces_is_pointed_to_its_own_key() {
    for text in ["namespaces: team=shop", "namespaces:\n  matchLabels: {team: shop}"] {
        let config = input::config::parse("plugin.yaml", text.as_bytes());
        assert_refused(config, 1, "use `namespaceSelector`");
    }
}
