//! Durations and dates as people write them.

use std::time::Duration;

use windlass_model::time;

#[test]
fn a_duration_is_whatever_kubectl_takes_and_may_have_days() {
    for (text, millis) in [
        ("0", 0),
        ("1.5h", 5_400_000),
        (".5h", 1_800_000),
        ("+90s", 90_000),
        ("1h30m0s", 5_400_000),
        ("30m1h", 5_400_000),
        ("1.5h0.5m", 5_430_000),
        ("2000us", 2),
        ("2000µs", 2),
        ("2d", 172_800_000),
    ] {
        assert_eq!(time::parse_duration(text), Some(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "10", "h", "-1h", "1h-30m", "1mo", "1y", "1h30", "99999999999999999999d"] {
        assert_eq!(time::parse_duration(text), None, "{text}");
    }
}

#[test]
fn a_time_with_no_offset_is_in_utc_and_a_date_is_its_midnight() {
    for (text, expected) in [
        ("2026-03-04", "2026-03-04T00:00:00Z"),
        ("2026-03-04 02:30:00", "2026-03-04T02:30:00Z"),
        ("2026-03-04T02:30", "2026-03-04T02:30:00Z"),
        ("2026-03-04t02:30:00.25z", "2026-03-04T02:30:00Z"),
        ("2026-03-04T02:30:00+02:00", "2026-03-04T00:30:00Z"),
    ] {
        assert_eq!(time::parse_written(text).map(time::format).unwrap(), expected, "{text}");
    }
    for text in ["03/04/2026", "2026-02-30", "1969-12-31", "2026-03-04T02:30[Europe/Paris]"] {
        assert_eq!(time::parse_written(text), None, "{text}");
    }
}

#[test]
fn a_duration_is_shown_as_it_would_be_written() {
    for text in ["0s", "250ms", "1s1ms", "1h30m", "49h5s"] {
        let millis = time::parse_duration(text).unwrap().as_millis().try_into().unwrap();
        assert_eq!(time::format_duration(millis), text);
    }
}
