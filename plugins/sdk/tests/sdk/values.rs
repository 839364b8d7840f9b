use std::time::Duration;

use windlass_sdk::Timestamp;
use windlass_sdk::validate::*;

#[test]
fn times_are_read_in_any_zone_and_precision() {
    let cases = [
        ("1970-01-01T00:00:00Z", 0),
        ("1969-12-31T23:59:59.5Z", -500),
        ("2000-02-29T12:00:00Z", 951_825_600_000),
        ("2026-01-01T05:30:00+05:30", 1_767_225_600_000),
        ("2025-12-31t16:00:00.123456789-08:00", 1_767_225_600_123),
        ("0001-01-01T00:00:00Z", -62_135_596_800_000),
    ];
    for (text, millis) in cases {
        assert_eq!(text.parse(), Ok(Timestamp::from_millis(millis)), "{text}");
    }
}

#[test]
fn what_is_not_a_time_is_refused() {
    let dates = ["", "2026-01-01", "2100-02-29T00:00:00Z", "2026-04-31T00:00:00Z", "ééééééééééé"];
    let ends = ["24:00:00Z", "00:00:00", "00:00:00.Z", "00:00:00+1", "00:00:00Z ", "+1:00:00Z"];
    let ends = ends.map(|end| format!("2026-01-01T{end}"));
    for text in dates.into_iter().chain(ends.iter().map(String::as_str)) {
        assert!(text.parse::<Timestamp>().is_err(), "{text}");
    }
}

#[test]
fn every_day_of_four_centuries_is_written_as_the_calendar_has_it() {
    let mut time: Timestamp = "1900-01-01T23:59:58Z".parse().unwrap();
    for year in 1900..2300 {
        let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let lengths = [31, 28 + i32::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        for (month, length) in (1..).zip(lengths) {
            for day in 1..=length {
                let text = format!("{year}-{month:02}-{day:02}T23:59:58Z");
                assert_eq!((time.to_string(), Ok(time)), (text.clone(), text.parse()));
                time = time + Duration::from_secs(86_400);
            }
        }
    }
}

#[test]
fn time_arithmetic_saturates() {
    let (start, second) = (Timestamp::from_millis(5000), Duration::from_secs(1));
    assert_eq!(start.since(start - second), second);
    assert_eq!(start.since(start + second), Duration::ZERO);
    assert_eq!((start + Duration::MAX).millis(), i64::MAX);
}

#[test]
fn names_and_labels_are_judged_as_the_api_server_does() {
    let check = |is_valid: fn(&str) -> bool, valid: &[&str], invalid: &[&str]| {
        valid.iter().for_each(|text| assert!(is_valid(text), "{text:?} is valid"));
        invalid.iter().for_each(|text| assert!(!is_valid(text), "{text:?} is invalid"));
    };
    let long = |length| "a".repeat(length);
    check(
        is_dns_label,
        &["a", "0-a", &long(63)],
        &["", "-a", "a-", "A", "a.b", "é", "a\n", &long(64)],
    );
    check(is_service_name, &["a0"], &["0a", ""]);
    check(is_dns_subdomain, &["a.b-c", &long(253)], &["", "a..b", "a.-b", "a.", "a_b", &long(254)]);
    check(is_label_value, &["", "A_b.c-9", &long(63)], &["_a", "a-", "a b", "a/b", &long(64)]);
    check(is_label_key, &["A", "example.com/B_1"], &["", "/a", "a/", "a/b/c", "Example.com/a"]);
}
