//! What patterns match, and what they say when they do not.

use serde_json::json;
use windlass_harness::pattern::{Captures, Mismatch, Pattern};
use windlass_input as input;

fn pattern(yaml: &str) -> Pattern {
    let document = input::document("p.yaml", format!("p: {yaml}").as_bytes()).unwrap();
    Pattern::parse(document.root().get("p").unwrap()).unwrap()
}

fn mismatches(yaml: &str, actual: &str) -> Vec<Mismatch> {
    let actual = input::document("v.yaml", format!("v: {actual}").as_bytes()).unwrap().into_value();
    pattern(yaml).check(&actual["v"], &Captures::new(), &mut Captures::new())
}

#[test]
fn each_pattern_accepts_one_value_and_refuses_its_neighbour() {
    let abc = "{$sha256: ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad}";
    for (pattern, good, bad) in [
        ("{a: 1}", "{a: 1, b: 2}", "{a: 2}"),
        ("{a: 1}", "{a: 1.0}", "{a: '1'}"),
        ("{a: 9007199254740993}", "{a: 9007199254740993}", "{a: 9007199254740992}"),
        ("{a: null}", "{b: 1}", "{a: false}"),
        ("{a: {b: null}}", "{}", "{a: {b: 1}}"),
        ("{a: {}}", "{a: {b: 1}}", "{}"),
        ("[{a: 1}]", "[{a: 2}, {a: 1, b: 1}]", "[{a: 2}]"),
        ("[{a: 1}, {a: 1}]", "[{a: 1}, {a: 1}]", "[{a: 1}]"),
        ("[{a: 1}, {a: 1, b: 2}]", "[{a: 1, b: 2}, {a: 1}]", "[{a: 1, b: 2}, {b: 2}]"),
        ("[1, 2]", "[1, 2]", "[2, 1]"),
        ("[1]", "[1]", "[1, 2]"),
        ("[]", "[]", "[{a: 1}]"),
        ("{$exact: {a: {b: 1}}}", "{a: {b: 1}}", "{a: {b: 1, c: 2}}"),
        ("{$exact: [{a: 1}, {a: 2}]}", "[{a: 1}, {a: 2}]", "[{a: 2}, {a: 1}]"),
        ("{$exact: {a: {$any: true}}}", "{a: 5}", "{}"),
        ("{$ordered: [{a: 1}, {a: 2}]}", "[{a: 1, b: 1}, {a: 2}]", "[{a: 2}, {a: 1}]"),
        ("{$unordered: [x, z]}", "[z, x]", "[z, x, x]"),
        ("{$length: 2}", "{a: 1, b: 2}", "[1]"),
        ("{a: {$not: 1}}", "{}", "{a: 1}"),
        ("{$contains: [b, 80]}", "'ab:80'", "'ab:81'"),
        ("{$contains: 2}", "[1, 2]", "[1, 3]"),
        ("{$matches: '^v[0-9]+$'}", "v12", "v12b"),
        ("{$base64: {$contains: ell}}", "aGVsbG8=", "hello"),
        ("{$json: {a: 1}}", "'{\"a\": 1}'", "'{\"a\": '"),
        (abc, "abc", "abd"),
        ("{$contains: a, $not: {$contains: b}}", "ac", "ab"),
        ("{$$ref: 1}", "{$ref: 1}", "{$$ref: 1}"),
    ] {
        assert_eq!(mismatches(pattern, good), [], "{pattern} on {good}");
        assert_ne!(mismatches(pattern, bad), [], "{pattern} on {bad}");
    }
}

#[test]
fn a_mismatch_names_the_line_and_the_field_of_the_nearest_item() {
    let found = mismatches(
        "\n  conditions:\n  - type: Ready\n    status: 'True'",
        "{conditions: [{type: Other, status: x}, {type: Ready, status: 'False'}]}",
    );
    let expected = Mismatch {
        line: 4,
        field: "conditions[1].status".into(),
        expected: "\"True\"".into(),
        actual: "\"False\"".into(),
    };
    assert_eq!(found, [expected]);
}

#[test]
fn long_text_is_compared_at_its_first_differing_line() {
    let found = mismatches(r#"{a.cfg: "x\ny\nz\n"}"#, r#"{a.cfg: "x\nq\nz\n"}"#);
    assert_eq!(
        (found[0].field.as_str(), found[0].actual.as_str()),
        (r#"["a.cfg"], line 2"#, r#""q\n""#)
    );
}

#[test]
fn a_capture_comes_from_the_item_that_matched_and_same_compares_with_it() {
    let mut captured = Captures::new();
    let items = json!([{"name": "a", "id": 1}, {"name": "b", "id": 2}, {"name": "c", "id": 3}]);
    assert_eq!(
        pattern("[{name: b, id: {$capture: id}}]").check(&items, &Captures::new(), &mut captured),
        []
    );
    let same = |value| {
        pattern("{$same: id}").check(&json!(value), &captured, &mut Captures::new()).is_empty()
    };
    assert_eq!((same(1), same(2), same(3)), (false, true, false));
}
