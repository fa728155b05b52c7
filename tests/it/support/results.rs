//! Boils what infill prints down to short values that are easy to compare.

use std::collections::BTreeMap;

use serde_json::Value;

/// A backfill's state and its counts that are not 0, such as `failed: 1 failed, 9 succeeded`. It
/// also checks that the counts add up to the total.
#[track_caller]
pub fn tally(backfill: &Value) -> String {
    let mut counts: BTreeMap<String, u64> =
        serde_json::from_value(backfill["counts"].clone()).unwrap();
    let total = counts.remove("total").unwrap();
    assert_eq!(counts.values().sum::<u64>(), total);
    counts.retain(|_, count| *count > 0);
    let counts: Vec<String> =
        counts.iter().map(|(name, count)| format!("{count} {name}")).collect();
    format!("{}: {}", backfill["state"].as_str().unwrap(), counts.join(", "))
}

/// One field of each item of a JSON array, as text.
pub fn column(items: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    items.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

/// Checks that `expected` occurs somewhere in a text or in a JSON value.
#[track_caller]
pub fn assert_says(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}
