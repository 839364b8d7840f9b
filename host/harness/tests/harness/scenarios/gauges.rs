//! `expect.gauges`.

use windlass_harness::Plugin;
use windlass_model::{Gauge, Step};

use super::support::*;

fn measurer() -> Plugin {
    plugin(|call, _| {
        for (side, value) in [("left", 2.0), ("right", 0.5)] {
            let labels = [("side".into(), side.into())].into();
            call.record(Step::Gauge(Gauge { name: "width".into(), labels, value }))?;
        }
        Ok(())
    })
}

fn expecting(gauges: &str) -> String {
    format!("steps:\n- apply: [WIDGET]\n  expect: {{gauges: {gauges}}}\n")
}

#[test]
fn series_match_in_any_order_by_their_own_labels_and_the_hosts_and_go_with_their_primary() {
    let gauges = "[{name: width, labels: {side: right}, value: 0.5}, {labels: {kind: Widget, namespace: default, name: w}, value: 2}]";
    passes(&measurer(), &(expecting(gauges) + "- delete: Widget/w\n  expect: {gauges: []}"));
    passes(&measurer(), &expecting("{$contains: [{value: 2}]}"));
}

#[test]
fn a_series_that_is_missing_left_over_or_of_another_value_fails_and_is_shown() {
    for gauges in [
        "[]",
        "[{value: 2}]",
        "[{value: 2}, {value: 1}]",
        "[{value: 2}, {value: 0.5}, {name: height}]",
    ] {
        fails(
            &measurer(),
            &expecting(gauges),
            &["the gauges differ", r#"gauge width{side="left"} 2"#],
        );
    }
}
