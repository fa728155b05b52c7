//! Asks the warehouse, in one call of dbt, which tables exist and what rows each of their windows has.
//!
//! dbt compiles `scan.jinja`, which runs the queries and prints the answers.

use std::collections::HashMap;

use infill_config::Secrets;
use infill_core::catalog::dbt::DbtTable;
use infill_core::partition::{Partition, TypedTime};
use infill_core::status::ScanFingerprint;
use infill_core::time::{self, SECONDS_PER_DAY, UnixSeconds};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};

use super::inline::compile_inline;
use crate::{FoundPartitions, ScanTarget};

const SCRIPT: &str = include_str!("scan.jinja");
/// Starts each of the script's answers, to tell them from whatever else dbt prints.
const ANSWER_PREFIX: &str = "infill ";
/// After that prefix, this starts a line that names a source whose rows were only counted.
const COUNTED_PREFIX: &str = "counted ";
/// The script prints this once it has answered for every table.
const LAST_LINE: &str = "infill: done";
/// The tables are described in one argument, and an argument may hold 128 KB.
pub const MAX_TABLES_PER_SCAN: usize = 200;
/// A source without time is fingerprinted by its content only up to this many rows.
pub const MAX_HASHED_ROWS: u64 = 1_000_000;

/// An asset, with the table that dbt knows it by.
pub struct ScannedTable<'a> {
    pub target: &'a ScanTarget,
    pub table: &'a DbtTable,
}

/// One line from the script, which prints the fields of this and of [`Batch`] as JSON arrays.
#[derive(Deserialize)]
struct Answer {
    table_id: String,
    /// Without a batch, the line says that the table or view exists.
    batch: Option<Batch>,
}

/// The rows of one unit of time, or those that have no time.
#[derive(Deserialize)]
struct Batch {
    start: Option<String>,
    /// Their count and, for a source, the sums of their hashes or the last time that one was loaded.
    summary: String,
}

/// Returns what was found, by the asset's name. `tables` must not be empty.
pub async fn scan_tables(
    tables: &[ScannedTable<'_>],
    now: UnixSeconds,
    secrets: &Secrets,
) -> Result<HashMap<String, FoundPartitions>, String> {
    let printed = run_script(tables, secrets).await?;
    let by_id: HashMap<&str, &ScannedTable> =
        tables.iter().map(|scanned| (&*scanned.table.unique_id, scanned)).collect();
    let mut found_by_name = HashMap::<String, FoundPartitions>::new();
    for line in printed.lines().filter_map(|line| line.strip_prefix(ANSWER_PREFIX)) {
        let counted = line.strip_prefix(COUNTED_PREFIX);
        let Answer { table_id, batch } = match counted {
            Some(id) => Answer { table_id: id.to_owned(), batch: None },
            None => serde_json::from_str(line)
                .map_err(|error| format!("dbt's answer cannot be read ({error})"))?,
        };
        let Some(scanned) = by_id.get(&*table_id) else { continue };
        let spec = &scanned.target.asset.spec;
        let found = found_by_name.entry(spec.name.clone()).or_default();
        found.was_only_counted |= counted.is_some();
        match batch {
            Some(batch) => scanned.add_batch(found, &batch, now)?,
            None if spec.is_partitioned() => found.data.omits_empty_partitions = true,
            None => {
                let only_partition = Partition { lane: 0, step: 0 };
                found.data.fingerprints.insert(only_partition, ScanFingerprint::default());
            }
        }
    }
    Ok(found_by_name)
}

/// Returns all that dbt printed.
async fn run_script(tables: &[ScannedTable<'_>], secrets: &Secrets) -> Result<String, String> {
    let (ScanTarget { asset, scan, .. }, project) = (tables[0].target, &tables[0].table.project);
    let questions: Value = tables.iter().map(ScannedTable::question).collect();
    let script = format!(
        "{{% set tables = {questions} %}}{{% set most_hashed_rows = {MAX_HASHED_ROWS} %}}{SCRIPT}"
    );
    let printed = compile_inline(&asset.spec, project, script, scan.timeout, secrets).await?;
    // Without this check, a dbt that printed nothing would read as a warehouse that lost every table.
    if !printed.lines().any(|line| line == LAST_LINE) {
        return Err("dbt exited 0 without an answer".to_owned());
    }
    Ok(printed)
}

impl ScannedTable<'_> {
    /// What the script needs to know of the table. An empty string stands for what it lacks.
    fn question(&self) -> Value {
        let DbtTable {
            unique_id, source_relation, loaded_at_field, time_column, time_unit, ..
        } = self.table;
        let [from_date, until_date] = self.dates_to_read().unwrap_or_default();
        json!({
            "id": unique_id,
            "relation": source_relation.as_deref().unwrap_or_default(),
            "loaded_at_field": loaded_at_field.as_deref().unwrap_or_default(),
            "time_column": time_column.as_deref().unwrap_or_default(),
            "time_unit": time_unit,
            "from_date": from_date,
            "until_date": until_date,
        })
    }

    /// The whole days that cover the partitions to look at, the last excluded. They are dates because
    /// every warehouse can compare a date's text with a date and with a time.
    fn dates_to_read(&self) -> Option<[String; 2]> {
        let ScanTarget { asset, within, .. } = self.target;
        asset.space.time.as_ref()?;
        let (first, last) = (within.as_ref()?.oldest()?, within.as_ref()?.newest()?);
        let date =
            |instant: UnixSeconds| time::wall_clock(&TimeZone::UTC, instant).date().to_string();
        let has_earlier_rows = first.step == 0 && self.table.source_relation.is_some();
        let from =
            if has_earlier_rows { String::new() } else { date(asset.space.window(first).start) };
        Some([from, date(asset.space.window(last).end + (SECONDS_PER_DAY - 1))])
    }

    /// Adds `batch` to the fingerprint of the partition that it falls in.
    fn add_batch(
        &self,
        found: &mut FoundPartitions,
        batch: &Batch,
        now: UnixSeconds,
    ) -> Result<(), String> {
        let space = &self.target.asset.space;
        let start = batch.start.as_deref().map(|start| self.read_start(start)).transpose()?;
        let step = start
            .zip(space.time.as_ref())
            .map_or(Some(-1), |(start, axis)| axis.step_holding(start));
        let Some(step) = step else { return Ok(()) };
        // A source's rows from before its first partition, or without a time, are read by the tables
        // over it, and so count towards that partition. A model may well start later than its table.
        let step = if self.table.source_relation.is_some() { step.max(0) } else { step };
        if let Ok(step) = u32::try_from(step)
            && space.exists(Partition { lane: 0, step }, now)
        {
            let fingerprint =
                found.data.fingerprints.entry(Partition { lane: 0, step }).or_default();
            fingerprint.add_row(&format!("{} {}", start.map_or(0, |start| start.0), batch.summary));
        }
        Ok(())
    }

    fn read_start(&self, text: &str) -> Result<UnixSeconds, String> {
        let start = match TypedTime::parse(text) {
            Ok(typed) => typed.instant(&TimeZone::UTC),
            // Sources hold such dates as 0001-01-01 and 9999-12-31 in place of none.
            Err(_)
                if self.table.source_relation.is_some()
                    && text.parse::<jiff::civil::Date>().is_ok() =>
            {
                return Ok(UnixSeconds(0));
            }
            Err(error) => return Err(error.message),
        };
        let unit_seconds = match &*self.table.time_unit {
            "minute" => 60,
            "hour" => 3600,
            _ => SECONDS_PER_DAY,
        };
        if start.0 % unit_seconds != 0 {
            return Err(format!(
                "the warehouse starts a batch of {} at {text}, and dbt's are in UTC; set the profile's time zone to UTC",
                self.target.asset.spec.name
            ));
        }
        Ok(start)
    }
}
