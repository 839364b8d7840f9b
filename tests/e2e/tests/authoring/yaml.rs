//! The reader and the writer of YAML, beside the real kubectl.

use windlass_e2e::{Run, Value, json, scratch_file, tool};
use windlass_input as input;

use crate::parity::compare;

const FIELDS: [&[u8]; 17] = [
    b"command: [kubectl, apply, -f, -]",
    b"v: {a: -, -: [-, -]}",
    b"name: &k app\n*k: web",
    b"name: &k app\nv: {*k: web}\nw:\n  *k:\n    x: 1",
    b"value: [a:, b]",
    "v: [é:, --label=b:, c :]".as_bytes(),
    b"v: {a:, b:}",
    b"v: {a\n  b:, c}",
    b"v: [?a]\nw: ?a",
    b"v: [a:b, http://c:80/d, 'e:', {f: }]",
    br#"v: "it\'s \\'""#,
    b"v: 'a'# note\nw: [b]# note",
    b"v:\n  w: {\n\t\"a\": 1\n}",
    b"v:\n  w: \"a\nb\"",
    b"v: |\n  [-f, -]\n  *k: [a:, b]",
    b"v: [yes, 010, 1e3, 2026-03-04, 1:30, ~]",
    b"# caf\xe9\nv: 1",
];

#[test]
fn yaml_means_what_it_means_to_kubectl() {
    let header = b"---\napiVersion: a/v1\nkind: A\nmetadata: {name: a}\n";
    let objects = FIELDS.map(|fields| [header, fields, b"\n"].concat());
    let file = scratch_file("objects.yaml", objects.concat());
    let label = ["label", "--local", "-o", "json", "a=b", "-f"];
    let printed = tool("kubectl").args(label).arg(&file).run().success().stdout;
    let expected =
        Vec::from_iter(serde_json::Deserializer::from_str(&printed).into_iter::<Value>());
    assert_eq!(expected.len(), objects.len());
    for (object, expected) in objects.iter().zip(expected) {
        let mut read = input::document("f", object).unwrap().into_value();
        read["metadata"]["labels"]["a"] = "b".into();
        assert_eq!(read, expected.unwrap(), "{}", object.escape_ascii());
    }
}

#[test]
fn kubectl_reads_yaml_as_we_do_and_reads_back_what_we_write() {
    let pieces = [
        "", "a", "y", "On", "0", "1", "8", "0x", "e3", ".", "_", "-", "+", " ", "\n", "\t", ":",
        "#", "'", "é", "\u{85}", "\u{2028}",
    ];
    let texts: Vec<String> = pieces
        .iter()
        .flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| format!("{a}{b}{c}"))))
        .collect();
    let is_word = |text: &&String| {
        text.len() > 1
            && !text.starts_with("--")
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte))
    };
    let unquoted: String = texts.iter().filter(is_word).map(|text| format!("- {text}\n")).collect();
    let written = json!({"apiVersion": "parity.test/v1", "kind": "Raft", "metadata": {"name": "a"}, "spec": texts.iter().map(|text| json!({text: text})).collect::<Value>()});
    let text = format!("{}status:\n{unquoted}", input::to_yaml(&written));
    let file = scratch_file("raft.yaml", &text);
    let theirs = tool("kubectl")
        .args(["annotate", "--local", "a=b", "-o", "json", "-f"])
        .arg(&file)
        .run()
        .success()
        .json();
    let ours: Value = input::parse("raft.yaml", text.as_bytes()).unwrap();
    compare(&theirs["spec"], &written["spec"], "kubectl read back something else").unwrap();
    compare(&theirs["status"], &ours["status"], "unquoted values were read differently").unwrap();
}
