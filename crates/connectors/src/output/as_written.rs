//! Takes a part out of a JSON text without reading its numbers.
//!
//! A parsed number has about 16 digits, so two data versions that are long numbers could come out
//! equal, and changed data would pass for unchanged.

use std::collections::HashMap;

use serde_json::value::RawValue;

/// The text at a JSON pointer, on one line.
pub fn json_as_written(json: &[u8], pointer: &str) -> Option<String> {
    let mut value: &RawValue = serde_json::from_slice(json).ok()?;
    for segment in pointer.split('/').skip(1) {
        let segment = segment.replace("~1", "/").replace("~0", "~");
        value = match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
            Ok(items) => *items.get(segment.parse::<usize>().ok()?)?,
            Err(_) => fields_as_written(value.get())?.remove(&segment)?,
        };
    }
    // JSON allows a line break only between tokens.
    Some(value.get().replace(['\n', '\r'], " "))
}

pub(super) fn fields_as_written(object: &str) -> Option<HashMap<String, &RawValue>> {
    serde_json::from_str(object).ok()
}
