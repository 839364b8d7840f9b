use serde_json::json;
use windlass_model::Limits;

#[test]
fn the_manual_gives_each_limits_default_and_ceiling() {
    let manual = include_str!("../../../../docs/limits.md");
    let (defaults, ceilings) = (json!(Limits::default()), json!(Limits::DEFAULT_CEILING));
    for (name, default) in defaults.as_object().unwrap() {
        let row = format!("| `{name}` | {default} | {} |", ceilings[name]);
        assert!(manual.contains(&row), "docs/limits.md lacks the row {row}");
    }
}
