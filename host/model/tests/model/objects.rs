use serde_json::json;
use windlass_model::*;

fn parse(json: &str) -> Result<Object, ObjectError> {
    Object::parse(json, &Kind::new("v1", "Secret"))
}

#[test]
fn a_list_item_gains_its_kind_and_loses_only_its_managed_fields() {
    let item = r#"{"metadata": {"name":"a","resourceVersion":"7","labels":{"x":"","y":"\u0031"},"managedFields":[{}]}, "q\"k": [9007199254740993]}"#;
    let object = parse(item).unwrap();
    let metadata = json!({"name": "a", "resourceVersion": "7", "labels": {"x": "", "y": "1"}});
    assert_eq!(
        object.value(),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "q\"k": [9_007_199_254_740_993_u64]})
    );
    assert_eq!(
        (object.resource_version, object.labels().collect::<Vec<_>>()),
        (7, vec![("x", ""), ("y", "1")])
    );
}

#[test]
fn a_quote_in_a_label_cannot_pose_as_another_label() {
    let labels = json!({"a\"": "\",\"admin\":\"true\\", "b": "é\n", "c": "3"});
    let object = parse(&json!({"metadata": {"name": "a", "labels": labels}}).to_string()).unwrap();
    assert_eq!(object.value()["metadata"]["labels"], labels);
    assert_eq!((object.labels().count(), object.label("admin")), (3, None));
    assert_eq!(object.label("c"), Some("3"));
}

#[test]
fn an_error_names_the_field_and_never_quotes_it() {
    for (metadata, field) in [
        (r#"{"name":"a","labels":{"x":31337}}"#, "metadata.labels"),
        (r#""31337""#, "metadata"),
        ("{}", "metadata.name"),
    ] {
        let error = parse(&format!(r#"{{"metadata":{metadata}}}"#)).unwrap_err().to_string();
        assert!(error.contains(field) && !error.contains("31337"), "{error}");
    }
}

#[test]
fn text_is_cut_between_characters_and_kept_to_one_line() {
    assert_eq!(text::clip("ééééé", 8), "éé…");
    assert_eq!(text::one_line("a\nb\x1b[2J"), r"a\nb\u{1b}[2J");
}

#[test]
fn a_shortened_message_keeps_each_field_and_cause() {
    let long = r#"a \"b\": {c, "#.repeat(100);
    let message = format!(
        r#"Job "j" is invalid: [spec.selector: Invalid value: v1.Selector{{A:"{long}"}}: is fixed, spec.template: Invalid value: {{"a":["{long}"]}}: field is immutable]"#
    );
    let clipped = text::clip_quoted_values(&message);
    assert!(clipped.len() < 400 && clipped.contains("…: is fixed, spec.template: "), "{clipped}");
    assert!(text::clip(&message, 600).ends_with(": field is immutable]"));
    let unclosed = r#"a: Invalid value: {"b": "c"#;
    assert_eq!(text::clip_quoted_values(unclosed), unclosed);
}

#[test]
fn an_adopted_child_belongs_to_the_plugin_that_holds_its_label_in_any_order() {
    let labelled = json!({"f:metadata": {"f:labels": {"f:windlass.dev/managed-by": {}}}});
    let mut entries = [
        json!({"manager": "windlass/new", "operation": "Apply", "fieldsV1": labelled}),
        json!({"manager": "windlass/old", "operation": "Update", "fieldsV1": {"f:data": {}}}),
        json!({"manager": "windlass/new", "operation": "Update", "fieldsV1": {"f:type": {}}}),
    ];
    for _ in 0..entries.len() {
        entries.rotate_left(1);
        let object =
            parse(&json!({"metadata": {"name": "a", "managedFields": entries}}).to_string())
                .unwrap();
        let held = object.held_fields.unwrap();
        assert_eq!((&*held.plugin, held.updated.as_deref()), ("new", Some(r#"{"f:type":{}}"#)));
        assert!(held.applied.is_some());
    }
}
