//! Reads the rows that a scan's query or command gives. The first columns of a row name a partition,
//! and the rest go into that partition's fingerprint.

use infill_core::decode::{NotText, decode};
use infill_core::partition::{Partition, PartitionSpace, TypedTime};
use infill_core::time::UnixSeconds;
use infill_wire::words;

use super::FoundPartitions;

/// Adds up the rows of one asset's scan.
pub struct RowReader<'a> {
    space: &'a PartitionSpace,
    /// How many time partitions the asset has so far.
    step_count: i64,
    found: FoundPartitions,
    /// The first key in a row that the asset does not have.
    unknown_key: Option<String>,
}

/// The columns that name a row's partition. A null is `None`, and an axis that the asset lacks is `""`.
struct PartitionColumns<'a> {
    time: Option<&'a str>,
    key: Option<&'a str>,
    /// How many of the row's columns these took.
    count: usize,
}

impl<'a> RowReader<'a> {
    pub fn new(space: &'a PartitionSpace, now: UnixSeconds) -> Self {
        let step_count = space.step_count(now).into();
        Self { space, step_count, found: FoundPartitions::default(), unknown_key: None }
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
        let step = time.map(|time| self.step_starting_at(time)).transpose()?;
        let step = step.filter(|step| (0..self.step_count).contains(step));
        let lane = key.and_then(|key| {
            if self.space.keys.is_some() { self.space.lane_of(key.trim()) } else { Some(0) }
        });
        if lane.is_none() && self.unknown_key.is_none() {
            self.unknown_key = key.map(str::to_owned);
        }
        let Some((step, lane)) = step.zip(lane) else {
            self.found.unmatched_rows += 1;
            return Ok(());
        };
        let partition = Partition { lane, step: step as u32 };
        let fingerprint = self.found.data.fingerprints.entry(partition).or_default();
        fingerprint.add_row(&serde_json::json!(columns[count..]).to_string());
        Ok(())
    }

    /// If the asset has both axes, the key follows a `|` in the first column or is the second column.
    fn partition_columns<'row>(
        &self,
        columns: &'row [Option<String>],
    ) -> Result<PartitionColumns<'row>, String> {
        let column = |index: usize| {
            let column = columns.get(index).map(Option::as_deref);
            column.ok_or("it has too few columns to name a partition")
        };
        Ok(match (&self.space.time, &self.space.keys) {
            (None, None) => PartitionColumns { time: Some(""), key: Some(""), count: 0 },
            (Some(_), None) => PartitionColumns { time: column(0)?, key: Some(""), count: 1 },
            (None, Some(_)) => PartitionColumns { time: Some(""), key: column(0)?, count: 1 },
            (Some(_), Some(_)) => match column(0)?.and_then(|first| first.split_once('|')) {
                Some((time, key)) => {
                    PartitionColumns { time: Some(time), key: Some(key), count: 1 }
                }
                None => PartitionColumns { time: column(0)?, key: column(1)?, count: 2 },
            },
        })
    }

    /// The step that starts at the time in `text`. It may be outside the asset's range.
    fn step_starting_at(&self, text: &str) -> Result<i64, String> {
        let Some(time) = &self.space.time else { return Ok(0) };
        let instant = TypedTime::parse(text).map_err(|error| error.message)?.instant(time.zone());
        let step = time.step_at(instant);
        // Without this check, days that were cut in another time zone would pass for the asset's own.
        if time.boundary(step) != instant {
            return Err(format!(
                "`{}` is not the start of a partition; they are {} in {}",
                words::shorten(text, 60),
                time.period().describe(),
                time.zone_name()
            ));
        }
        Ok(step)
    }
}

/// Removes the quotes that a CSV writer puts around a column, and the doubling of those inside it.
fn unquote(column: &str) -> String {
    match column.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None => column.to_owned(),
    }
}
