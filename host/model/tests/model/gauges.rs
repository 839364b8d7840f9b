use crate::world::*;
use serde_json::json;
use windlass_model::*;

fn gauge(name: &str, labels: &[(&str, &str)], value: f64) -> Step {
    let labels = labels.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Step::Gauge(Gauge { name: name.into(), labels, value })
}

#[test]
fn the_last_value_of_a_series_counts_and_no_label_shows_a_secret() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret",
        "metadata": {"namespace": "shop", "name": "s"}, "data": {"k": "aHVudGVyMi1odW50ZXIy"}});
    let decision = World::with(&["read"]).and(secret).run(|call| {
        call.get(&ObjectRef::new(Kind::new("v1", "Secret"), Key::new("shop", "s")))?;
        let steps = [
            gauge("b", &[("user", "hunter2-hunter2")], 1.0),
            gauge("a", &[], 1.0),
            gauge("a", &[("empty", "")], 2.5),
        ];
        steps.into_iter().try_for_each(|step| call.record(step))
    });
    let shown = Vec::from_iter(decision.masked_gauges().iter().map(Gauge::to_string));
    assert_eq!((shown.len(), &*shown[0]), (2, "a 2.5"));
    assert!(!shown[1].contains("hunter2"), "{shown:?}");
}

#[test]
fn a_gauge_that_prometheus_could_not_take_refuses_the_plan() {
    let many = (0..=Gauge::MAX_IN_PLAN).map(|it| gauge("a", &[("n", &it.to_string())], 1.0));
    for (steps, fault) in [
        (vec![gauge("a b", &[], 1.0)], "cannot name a metric"),
        (vec![gauge("a", &[("__name__", "up")], 1.0)], "cannot name a metric"),
        (vec![gauge("a", &[("namespace", "x")], 1.0)], "the host sets the label namespace"),
        (vec![gauge("a", &[], f64::NAN)], "not a finite number"),
        (many.collect(), "more than 1000 gauges"),
    ] {
        let refusal = World::with(&["read"]).refusal(steps);
        assert!(refusal.contains(fault), "{refusal}");
    }
}
