//! Files as people save them give the same values as clean ones, or an error that says where and why.

mod folders;
mod selectors;

use serde::Deserialize;
use serde_json::{Value, json};
use windlass_input::{self as input, Document, MAX_DEPTH};

const CLEAN: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: café\ndata:\n  script: |\n    one\n    two\n";

fn clean() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "café"}, "data": {"script": "one\ntwo\n"}})
}

fn objects(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    input::objects("f.yaml", bytes.as_ref())
        .unwrap()
        .into_iter()
        .map(Document::into_value)
        .collect()
}

fn value(text: &str) -> Value {
    input::parse("f.yaml", text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
fn assert_refused(result: Result<impl std::fmt::Debug, input::Error>, line: usize, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.line == Some(line) && error.message.contains(words),
        "wanted line {line} and {words:?}, got {error}"
    );
}

#[test]
fn encodings_and_line_ends_do_not_change_the_result() {
    let windows = CLEAN.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    let saved: [Vec<u8>; 7] = [
        windows.clone().into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [b"# caf\xe9, in Latin-1\n", CLEAN.as_bytes()].concat(),
    ];
    for bytes in saved {
        assert_eq!(objects(bytes), [clean()]);
    }
    assert_eq!(objects(format!("{marked}---\n{marked}")), [clean(), clean()]);
    let unmarked = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    assert_refused(input::documents("f", &unmarked), 1, "save the file as UTF-8");
}

#[test]
fn lists_json_and_empty_documents_give_the_same_objects() {
    let one = clean();
    let untyped = json!({"metadata": one["metadata"], "data": one["data"]});
    for text in [
        format!("# top\n---\n---\n{CLEAN}---\n# nothing\n---\n{CLEAN}...\n"),
        format!("{one}\n{one:#}").replace("  ", "\t"),
        json!([one, one]).to_string(),
        input::to_yaml(
            &json!({"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": [one, one]}),
        ),
        json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": [untyped, untyped]})
            .to_string(),
    ] {
        assert_eq!(objects(&text), [clean(), clean()], "{text}");
    }
    assert!(objects("apiVersion: v1\nkind: List\nitems: []\n").is_empty());
    assert_eq!(
        objects("{apiVersion: a/v1, kind: AllowList, metadata: {name: x}, items: [1]}").len(),
        1
    );
}

/// The expected values are what kubectl 1.34 prints for the same text.
#[test]
fn unquoted_scalars_are_read_as_kubectl_reads_them() {
    assert_eq!(
        value("[y, Yes, on, N, off, yEs, ~, NULL, nULL, 'yes']"),
        json!([true, true, true, false, false, "yEs", null, null, "nULL", "yes"])
    );
    assert_eq!(
        value("[010, 08, 0o17, 0X1f, -0x1f, 0b11, 1_000, +1, 1e3, 1.0, .5, 1.10, -0.0]"),
        json!([8, 8, 15, 31, -31, 3, 1000, 1, 1000, 1, 0.5, 1.1, 0])
    );
    assert_eq!(
        value("[_1, 1:30, 2001-01-01, 1e999, 0x, 1.2.3, 500m, -inf, <<, =]"),
        json!(["_1", "1:30", "2001-01-01", "1e999", "0x", "1.2.3", "500m", "-inf", "<<", "="])
    );
    assert_eq!(value("{on: 1, 010: 2, 1.10: 3}"), json!({"true": 1, "8": 2, "1.1": 3}));
    assert_eq!(
        value("[!!str 1, !!int '1', !!binary aGk=, !!bool 'yes']"),
        json!(["1", 1, "hi", true])
    );
}

#[test]
fn a_json_file_may_hold_yaml_and_a_comment_may_touch_a_separator() {
    let one = json!({"a": "http://b"});
    for (file, text) in [
        ("f.json", format!("{{\"a\": \"http://b\",}}\n---\n{one}")),
        ("f.yaml", "---#first\na: http://b\n---#second\na: http://b".into()),
    ] {
        let read = input::documents(file, text.as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(read.iter().map(Document::value)), [&one, &one], "{text}");
    }
    assert_refused(input::documents("f.json", b"{\"a\": 1 // note\n}"), 1, "not valid JSON");
    assert_refused(input::documents("f.json", b"{\"a\": [1,\n"), 2, "cut short");
}

#[test]
fn kubectls_own_syntax_keeps_line_numbers_and_is_bounded() {
    let text = b"a: {x\n  y:, -}\nb: &k c\n*k: 1\nb: 2";
    assert_refused(input::documents("f", text), 5, "first set on line 3");
    let far_in = |places: usize| format!("#{}\n[{}]", "x".repeat(4 << 20), "-,".repeat(places));
    assert_eq!(value(&far_in(1)), json!(["-"]));
    assert_refused(input::documents("f", far_in(4).as_bytes()), 2, "in quotes");
}

#[test]
fn integers_of_64_bits_are_exact_and_larger_ones_are_refused() {
    let expected = json!([i64::MAX, i64::MIN, u64::MAX, 9_007_199_254_740_993_i64]);
    assert_eq!(value(&expected.to_string()), expected);
    assert_eq!(value(&input::to_yaml(&expected)), expected);
    assert_refused(input::documents("f", b"a: 1\nb: 18446744073709551616"), 2, "64 bits");
    assert_refused(input::documents("f", b"[\n-9223372036854775809]"), 2, "64 bits");
}

#[test]
fn anchors_and_merge_keys_are_expanded() {
    let read =
        value("a: &a {x: 1, z: 1}\nb: {<<: *a, x: 2}\nc: {<<: [*a, {x: 3, w: 1}]}\nd: *a\n'<<': 1");
    assert_eq!(
        read,
        json!({"a": {"x": 1, "z": 1}, "b": {"x": 2, "z": 1}, "c": {"x": 1, "z": 1, "w": 1}, "d": {"x": 1, "z": 1}, "<<": 1})
    );
}

#[test]
fn what_is_ambiguous_or_broken_is_refused_with_its_line_and_cause() {
    let cases: [(&[u8], usize, &str); 16] = [
        (b"a: 1\nb: 2\na: 3", 3, "duplicate key `a`, first set on line 1"),
        (b"{\"a\": 1,\n\"a\": 2}", 2, "duplicate key `a`"),
        (b"kind: A\nkind: B", 2, "`---`"),
        (b"a: &a {x: 1}\nb:\n  x: 2\n  <<: *a", 4, "move `<<`"),
        (b"a: &a\n  b: *a", 2, "inside the value"),
        (b"a: 1\nb: *.example.com", 2, "quotes"),
        (b"a:\n\tb: 1", 2, "tabs"),
        ("a:\n\u{a0}\u{a0}b: 1".as_bytes(), 2, "no-break"),
        (b"a: 1\nb: caf\xe9", 2, "UTF-8"),
        (b"a: 1\n\0b: 2", 2, "U+0000"),
        (b"a: 1\nb: {{ .Values.b }}", 2, "template"),
        ("a: 1\nb:\n  c:\u{a0}d".as_bytes(), 3, "no-break"),
        ("a:\u{a0}1\nb: 2".as_bytes(), 1, "no-break"),
        (b"a: !secret x", 1, "tag"),
        (b"a: .inf", 1, "infinity"),
        (b"a: 1\n~: 2", 2, "null"),
    ];
    for (bytes, line, words) in cases {
        assert_refused(input::documents("f.yaml", bytes), line, words);
    }
    assert_refused(input::documents("f.json", b"{\n// note\n\"a\": 1}"), 2, "not valid JSON");
    assert_refused(input::document("f", b"a: 1\n---\nb: 1"), 3, "second document");
}

#[test]
fn an_object_with_a_wrong_header_is_refused_at_that_line() {
    for (from, to, line, words) in [
        ("apiVersion", "apiversion", 1, "did you mean `apiVersion`?"),
        ("kind: ConfigMap\n", "", 1, "missing key `kind`"),
        ("name:", "namespace:", 3, "missing key `name`"),
        ("café", "010", 4, "metadata.name: expected text, found the number 8; put it in quotes"),
        ("café", "x\n  lables: {}", 5, "did you mean `labels`?"),
        (
            "café",
            "x\n  labels:\n    canary: yes",
            6,
            "metadata.labels.canary: expected text, found true",
        ),
    ] {
        assert_refused(input::objects("f", CLEAN.replace(from, to).as_bytes()), line, words);
    }
}

#[test]
fn depth_is_allowed_up_to_the_limit_and_no_further() {
    for wrap in [|depth| "[".repeat(depth) + &"]".repeat(depth), |depth| "- ".repeat(depth) + "x"] {
        let wrap: fn(usize) -> String = wrap;
        assert!(value(&wrap(MAX_DEPTH)).is_array());
        assert_refused(
            input::documents("f", wrap(MAX_DEPTH + 1).as_bytes()),
            1,
            "nested more than",
        );
        assert_refused(input::documents("f", wrap(100_000).as_bytes()), 1, "nested more than");
    }
    let (open, close) = ("[".repeat(100), "]".repeat(100));
    let through_alias = format!("a: &a {open}{close}\nb: {open}*a{close}");
    assert_refused(input::documents("f", through_alias.as_bytes()), 2, "nested more than");
}

#[test]
fn alias_expansion_and_file_size_are_bounded() {
    let levels = |count: usize| {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
        format!("a0: &a0 x\n{}", (1..=count).map(level).collect::<String>())
    };
    assert_eq!(value(&levels(4))["a4"][9][9][9][9], "x");
    assert_refused(input::documents("f", levels(30).as_bytes()), 7, "aliases expand");
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(20));
    assert_refused(input::documents("f", wide.as_bytes()), 2, "aliases expand");
    let error = input::documents("f", &vec![0; input::MAX_BYTES + 1]).unwrap_err();
    assert_eq!(error.to_string(), "f: the file is larger than the limit of 256 MiB; split it");
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    max_changed: u32,
    names: Vec<String>,
    mode: Option<Mode>,
    steps: Vec<Settings>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Mode {
    Object,
    Namespace,
}

#[test]
fn typed_errors_give_the_line_the_path_and_the_nearest_key() {
    let parse = |text: &str| input::parse::<Settings>("f", text.as_bytes());
    assert_eq!(parse("# nothing\n").unwrap(), Settings::default());
    assert_eq!(parse("names:\nmode: object").unwrap().mode, Some(Mode::Object));
    for (text, expected) in [
        (
            "steps:\n- {}\n- names: []\n  max_changed: 1",
            "f:4: steps[1]: unknown key `max_changed`; did you mean `maxChanged`?",
        ),
        (
            "colour: 1",
            "f:1: unknown key `colour`; the valid keys are `maxChanged`, `names`, `mode`, `steps`",
        ),
        ("\nmode: namespce", "f:2: mode: unknown value `namespce`; did you mean `namespace`?"),
        (
            "maxChanged: '3'",
            "f:1: maxChanged: expected a whole number from 0 to 4294967295, found text; remove the quotes",
        ),
        (
            "names:\n- a\n- 1.10",
            "f:3: names[1]: expected text, found the number 1.1; put it in quotes",
        ),
        ("steps: [[1]]", "f:1: steps[0]: expected a map, found a list"),
    ] {
        assert_eq!(parse(text).unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_node_knows_its_line_and_keeps_the_order_of_the_file() {
    let document = input::document("f", b"z:\n  a.b:\n  - x\n  - {q: 1, p: 2}\na: 1\n").unwrap();
    let root = document.root();
    assert_eq!(
        root.entries().map(|(key, node)| (key, node.line())).collect::<Vec<_>>(),
        [("z", 1), ("a", 5)]
    );
    let found = root.closest("z.a.b[1].missing");
    assert_eq!((found.line(), found.path().as_str()), (4, "z.a.b[1]"));
    assert_eq!(found.entries().map(|(key, _)| key).collect::<Vec<_>>(), ["q", "p"]);
    assert_eq!(root.closest("z[a.b][0]").line(), 3);
}

#[test]
fn a_part_of_a_json_file_knows_its_line() {
    let text = br#"{"z": [1,
        {"\u0062":
            "\ud83d\ude00"}],
        "a": 1}
        [2]"#;
    let documents = input::documents("f.json", text).unwrap();
    let root = documents[0].root();
    let lines = Vec::from_iter(root.entries().map(|(key, node)| (key, node.line())));
    assert_eq!(lines, [("z", 1), ("a", 4)]);
    assert_eq!((root.closest("z[1].b").line(), root.closest("z[1].b").value()), (2, &json!("😀")));
    assert_eq!(documents[1].root().line(), 5);
    assert_refused(input::documents("f.json", b"[\n1e999]"), 2, "out of range");
}

#[test]
fn written_yaml_is_laid_out_as_kubectl_lays_it_out() {
    let object = json!({"kind": "X", "apiVersion": "v1", "data": {"a": "one\ntwo\n", "on": "010"}, "list": [{"b": [], "name": "n1"}, [1]]});
    assert_eq!(
        input::to_yaml(&object),
        "apiVersion: v1\nkind: X\ndata:\n  a: |\n    one\n    two\n  \"on\": \"010\"\nlist:\n- name: n1\n  b: []\n- - 1\n"
    );
}

#[test]
fn text_that_another_reader_could_take_for_a_number_or_for_syntax_is_written_in_quotes() {
    for text in ["0x1234567890abcdef1234", "2026-01-01", "12:30", "1.2.3", ".status", "Hi!"] {
        assert_eq!(input::to_yaml(&json!({"a": text})), format!("a: \"{text}\"\n"));
    }
}

#[test]
fn any_text_survives_being_written_and_read_as_a_key_or_a_value() {
    let pieces = [
        "", "a", "y", "0", "1e3", " ", "\n", "\t", "\r", ":", "#", "-", "---", "<<", "'", "\"",
        "\\", "*", "{", "é", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "\0",
    ];
    let mut texts = vec!["k".repeat(2000)];
    for a in pieces {
        texts.extend(pieces.iter().flat_map(|b| pieces.map(|c| format!("{a}{b}{c}"))));
    }
    for text in texts {
        let original = json!({text.as_str(): [text, {"k": text}], "z": text});
        assert_eq!(value(&input::to_yaml(&original)), original);
    }
}

#[test]
fn commenting_out_the_last_namespace_does_not_mean_all_of_them() {
    let text = b"paused: false\nnamespaces:\n# - shop\n";
    let error = input::config::parse("plugin.yaml", text).unwrap_err();
    assert!(
        error.to_string().starts_with("plugin.yaml:2: namespaces: the list is empty"),
        "{error}"
    );
}
