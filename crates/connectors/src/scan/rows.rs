//! Reads the rows that a scan's query or command gives. The first columns of a row name a partition,
//! and the rest go into that partition's fingerprint.

use std::ops::Range;

use infill_core::decode::{NotText, decode};
use infill_core::partition::{Partition, PartitionSpace, TypedTime};
use infill_core::time::UnixSeconds;
use infill_wire::words;

use super::FoundPartitions;

/// Adds up the rows of one asset's scan.
pub struct RowReader<'a> {
    space: &'a PartitionSpace,
    existing_steps: Range<u32>,
    found: FoundPartitions,
    /// The first key in a row that the asset does not have.
    unknown_key: Option<String>,
}

/// The columns that name a row's partition. A null is `None`, and an axis that the asset lacks is `""`.
struct PartitionColumns<'a> {
    time: Option<&'a str>,
    key: Option<String>,
    /// How many of the row's columns these took.
    count: usize,
}

impl<'a> RowReader<'a> {
    pub fn new(space: &'a PartitionSpace, now: UnixSeconds) -> Self {
        let existing_steps = space.existing_steps(now);
        Self { space, existing_steps, found: FoundPartitions::default(), unknown_key: None }
    }

    /// Fails if the rows name only keys that the asset does not have. That is far more often a mistake
    /// in the rows than the loss of all its data.
    pub fn finish(self) -> Result<FoundPartitions, String> {
        let Some(key) = self.unknown_key.filter(|_| self.found.data.fingerprints.is_empty()) else {
            return Ok(self.found);
        };
        let first_word = key.split([',', ';', '|', ' ']).next().unwrap_or_default();
        let fix = if self.space.lane_of(first_word.trim_matches('"')).is_some() {
            "put tabs between the columns"
        } else {
            "each row must start with its partition, so compare them with `infill keys`"
        };
        let key = words::shorten(&key, 60);
        Err(format!("none of its rows names a partition, as `{key}` is not a key; {fix}"))
    }

    /// Reads what a command printed: a row on each line, with tabs between its columns.
    pub fn add_lines(&mut self, printed: &[u8]) -> Result<(), String> {
        let decoded = decode(printed)
            .checked()
            .map_err(|NotText { line }| format!("line {line} is not UTF-8"))?;
        for (number, line) in decoded.numbered_lines().filter(|(_, line)| !line.trim().is_empty()) {
            let columns: Vec<_> =
                line.trim_end().split('\t').map(|column| Some(unquote(column.trim()))).collect();
            let has_other_separator = columns.len() == 1 && line.contains([',', ';']);
            let hint = if has_other_separator { "; put tabs between the columns" } else { "" };
            self.add_row(&columns).map_err(|cause| format!("line {number}: {cause}{hint}"))?;
        }
        Ok(())
    }

    /// Adds a row to its partition's fingerprint, or only counts it if the asset has no such partition.
    pub fn add_row(&mut self, columns: &[Option<String>]) -> Result<(), String> {
        let PartitionColumns { time, key, count } = self.partition_columns(columns)?;
        let step = time.map(|time| self.step_starting_at(time)).transpose()?.flatten();
        let lane = key.as_ref().and_then(|key| self.space.lane_of(key));
        if lane.is_none() && self.unknown_key.is_none() {
            self.unknown_key = key;
        }
        let exists = |(step, lane): &(u32, u32)| {
            self.space.span_in(*lane, &self.existing_steps).steps.contains(step)
        };
        let Some((step, lane)) = step.zip(lane).filter(exists) else {
            self.found.unmatched_rows += 1;
            return Ok(());
        };
        let partition = Partition { lane, step };
        let fingerprint = self.found.data.fingerprints.entry(partition).or_default();
        fingerprint.add_row(&serde_json::json!(columns[count..]).to_string());
        Ok(())
    }

    /// The time and the value on each key axis have a column each, or share the first with bars between them.
    fn partition_columns<'row>(
        &self,
        columns: &'row [Option<String>],
    ) -> Result<PartitionColumns<'row>, String> {
        let column = |index: usize| {
            let column = columns.get(index).map(Option::as_deref);
            column.ok_or("it has too few columns to name a partition")
        };
        let has_time = self.space.time.is_some();
        if self.space.keys.is_none() {
            let time = if has_time { column(0)? } else { Some("") };
            return Ok(PartitionColumns { time, key: Some(String::new()), count: has_time.into() });
        }
        let (time, mut values, mut count) = match column(0)?.and_then(|first| first.split_once('|'))
        {
            Some((time, key)) if has_time => (Some(time), vec![Some(key)], 1),
            _ if has_time => (column(0)?, vec![column(1)?], 2),
            _ => (Some(""), vec![column(0)?], 1),
        };
        if !values[0].is_some_and(|key| key.contains('|')) {
            for _ in 1..self.space.named_axes().len() {
                values.push(column(count)?);
                count += 1;
            }
        }
        let values: Option<Vec<&str>> =
            values.into_iter().map(|value| value.map(str::trim)).collect();
        Ok(PartitionColumns { time, key: values.map(|values| values.join("|")), count })
    }

    /// The step that starts at the time in `text`, if the axis has one there. It need not exist yet.
    fn step_starting_at(&self, text: &str) -> Result<Option<u32>, String> {
        let Some(time) = &self.space.time else { return Ok(Some(0)) };
        let instant = TypedTime::parse(text).map_err(|error| error.message)?.instant(time.zone());
        let Some(step) = time.step_holding(instant) else { return Ok(None) };
        // Without this check, days that were cut in another time zone would pass for the asset's own.
        if time.boundary(step) != instant {
            return Err(format!(
                "`{}` is not the start of a partition; they are {} in {}",
                words::shorten(text, 60),
                time.period().describe(),
                time.zone_name()
            ));
        }
        Ok(step.try_into().ok())
    }
}

/// Removes the quotes that a CSV writer puts around a column, and the doubling of those inside it.
fn unquote(column: &str) -> String {
    match column.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None => column.to_owned(),
    }
}
