//! Runs an asset's `keys_from`.

use std::time::Duration;

use super::capture::capture;
use crate::catalog::{AssetSpec, Command, check_size};
use crate::partition::KeyAxis;
use crate::wire::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: u64 = 20_000_000;

pub async fn list_keys(spec: &AssetSpec, command: &Command, now: i64) -> Result<KeyAxis> {
    let keys =
        parse(&capture(spec, command, &[], TIMEOUT, MAX_BYTES, "100,000 keys per axis").await?)?;
    check_size(spec.time.as_ref(), keys.names().len(), now)?;
    Ok(keys)
}

fn parse(bytes: &[u8]) -> Result<KeyAxis> {
    let text = crate::text::decode(bytes)
        .map_err(|line| Error::invalid(format!("line {line} is not UTF-8; make it print UTF-8")))?;
    let mut keys = KeyAxis::default();
    for (number, line) in (1..).zip(text.lines()) {
        let key = line.trim_start_matches('\u{FEFF}').trim();
        if crate::secrets::is_in(key) {
            return Err(Error::invalid(format!(
                "line {number} holds a secret, and keys are stored and shown"
            )));
        }
        if !key.is_empty() {
            keys.push(key).map_err(|error| error.at(format!("line {number}")))?;
        }
    }
    // A query that fails quietly prints nothing, and must not make every partition vanish.
    if keys.names().is_empty() {
        return Err(Error::invalid("it printed no keys"));
    }
    Ok(keys)
}
