//! Lists an asset's keys by running its `keys_from` command, which prints one on each line.

use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::{AssetSpec, Command};
use infill_core::decode::{NotText, decode};
use infill_core::partition::KeyAxis;
use infill_core::time::UnixSeconds;
use infill_wire::{Error, Result, words};

use super::Capture;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: u64 = 20_000_000;

/// Runs `command`, and checks that the asset would not have too many partitions with its keys.
pub async fn list_keys(
    spec: &AssetSpec,
    command: &Command,
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<KeyAxis> {
    let capture = Capture {
        grace: std::time::Duration::ZERO,
        spec,
        command,
        withheld_variables: &[],
        timeout: TIMEOUT,
        max_bytes: MAX_BYTES,
        limit_in_words: "100,000 keys per axis",
    };
    let keys = parse_keys(&capture.run(secrets).await?, secrets)?;
    spec.check_size(Some(&keys), now)?;
    Ok(keys)
}

fn parse_keys(bytes: &[u8], secrets: &Secrets) -> Result<KeyAxis> {
    let decoded = decode(bytes).checked().map_err(|NotText { line }| {
        Error::invalid(format!("line {line} is not UTF-8; make it print UTF-8"))
    })?;
    let mut keys = KeyAxis::default();
    for (number, line) in decoded.numbered_lines() {
        let key = line.trim();
        if secrets.appear_in(key) {
            return Err(Error::invalid(format!(
                "line {number} holds a secret, and keys are stored and shown"
            )));
        }
        if is_part_of_a_table(key) {
            return Err(Error::invalid(format!(
                "line {number}, `{}`, is part of a table for people to read; print only the keys, one \
                 on each line, as `psql -At` does",
                words::shorten(key, 40)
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

/// Whether `line` is a rule or a count of rows, such as database clients print around a result.
fn is_part_of_a_table(line: &str) -> bool {
    let is_box_drawing = |character: char| ('\u{2500}'..='\u{257F}').contains(&character);
    let is_rule = line.chars().count() >= 3
        && line.chars().all(|character| "-+|= ".contains(character) || is_box_drawing(character));
    let footer = line.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let is_row_count = footer
        .and_then(|footer| footer.split_once(' '))
        .is_some_and(|(count, noun)| count.parse::<u64>().is_ok() && noun.starts_with("row"));
    is_rule || is_row_count
}
