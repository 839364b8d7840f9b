//! Kubernetes quantities. The server shortens a Node's `1000` pods to `1k`.

const SUFFIXES: [(&str, f64); 13] = [
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
    ("Ki", (1_u64 << 10) as f64),
    ("Mi", (1_u64 << 20) as f64),
    ("Gi", (1_u64 << 30) as f64),
    ("Ti", (1_u64 << 40) as f64),
    ("Pi", (1_u64 << 50) as f64),
    ("Ei", (1_u64 << 60) as f64),
];

/// The nearest whole number that a `u32` holds.
pub fn whole(text: &str) -> Option<u32> {
    let suffixed = |&(suffix, scale)| Some((text.strip_suffix::<&str>(suffix)?, scale));
    let (number, scale) = SUFFIXES.iter().find_map(suffixed).unwrap_or((text, 1.0));
    let number = number.parse::<f64>().ok().filter(|number| number.is_finite())?;
    Some((number * scale).round() as u32)
}

#[cfg(test)]
mod tests {
    use super::whole;

    #[test]
    fn every_notation_is_read() {
        for (text, pods) in
            [("110", 110), ("1k", 1000), ("1.5k", 1500), ("1Ki", 1024), ("2e3", 2000), ("3000m", 3)]
        {
            assert_eq!(whole(text), Some(pods), "{text}");
        }
    }

    #[test]
    fn what_is_out_of_range_is_clamped_and_what_is_no_number_is_none() {
        assert_eq!([whole("-4"), whole("1Ei")], [Some(0), Some(u32::MAX)]);
        assert_eq!(["", "k", "many", "inf"].map(whole), [None; 4]);
    }
}
