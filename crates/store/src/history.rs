//! Reads one partition's history of attempts and marks, and writes the marks.

use infill_core::catalog::{Asset, Catalog};
use infill_core::partition::{Partition, StoredSpan, Window};
use infill_core::schedule::RecordedMark;
use infill_core::status::Revision;
use infill_core::time;
use infill_core::time::UnixMillis;
use infill_wire::{HistoryEntry, Mark, Metadata, Result};

use super::{Row, Transaction, corrupt_value, params, to_json};

/// Stands in a partition's history where a person's name would, for a mark that a scan made.
pub const SCAN_AS_AUTHOR: &str = "a scan";

impl Transaction {
    /// The attempts to build a partition, by infill or outside it, and the marks on it, newest first, each with its revision.
    pub async fn partition_history(
        &mut self,
        asset: &Asset,
        partition: Partition,
    ) -> Result<Vec<(Revision, HistoryEntry)>> {
        let partition = asset.space.to_stored(&partition.into());
        let mut history = self.attempts_at(asset, &partition).await?;
        history.extend(self.marks_covering(asset, &partition).await?);
        let mut history: Vec<_> =
            history.into_iter().map(|(revision, entry)| (revision, revision, entry)).collect();
        history.extend(self.outside_results_at(asset, &partition).await?);
        history.sort_by_key(|(position, ..)| *position);
        Ok(history.into_iter().rev().map(|(_, revision, entry)| (revision, entry)).collect())
    }

    async fn attempts_at(
        &mut self,
        asset: &Asset,
        StoredSpan { key, window }: &StoredSpan,
    ) -> Result<Vec<(Revision, HistoryEntry)>> {
        let mut history = Vec::new();
        let sql = "SELECT revision, outcome, results.error, data_version, metadata,
                run_id, backfill_id, attempt, code_version, started_at, millis
            FROM results JOIN runs ON runs.id = run_id
            WHERE results.asset = $1 AND results.key = $2 AND results.window_start = $3 AND results.window_end = $4";
        for row in self.fetch(sql, params![&asset.spec.name, key, window.start, window.end]).await?
        {
            let millis: i64 = row.get(10)?;
            let entry = HistoryEntry {
                at: time::format_utc((row.get::<UnixMillis>(9)? + millis).seconds()),
                what: row.get(1)?,
                error: row.get(2)?,
                data_version: row.get(3)?,
                metadata: metadata_column(&row, 4)?,
                run: row.get(5)?,
                backfill: row.get(6)?,
                attempt: row.get(7)?,
                version: row.get(8)?,
                seconds: Some(millis as f64 / 1000.0),
                ..HistoryEntry::default()
            };
            history.push((row.get(0)?, entry));
        }
        Ok(history)
    }

    /// A mark is stored as one window, however many partitions it covered.
    async fn marks_covering(
        &mut self,
        asset: &Asset,
        StoredSpan { key, window }: &StoredSpan,
    ) -> Result<Vec<(Revision, HistoryEntry)>> {
        let mut history = Vec::new();
        let sql = "SELECT revision, mark, actor, created_at, data_version, metadata, action, reason
            FROM marks JOIN events USING (revision)
            WHERE asset = $1 AND key = $2 AND window_start <= $3 AND window_end >= $4 AND calendar = $5";
        let params =
            params![&asset.spec.name, key, window.start, window.end, stored_calendar(asset)];
        for row in self.fetch(sql, params).await? {
            let is_from_scan = row.get::<String>(6)? == "scan";
            let what: String = row.get(1)?;
            let entry = HistoryEntry {
                at: time::format_utc(row.get::<UnixMillis>(3)?.seconds()),
                what: if what.parse::<Mark>().is_ok() { format!("marked {what}") } else { what },
                reason: row.get(7)?,
                by: Some(if is_from_scan { SCAN_AS_AUTHOR.to_owned() } else { row.get(2)? }),
                data_version: row.get(4)?,
                metadata: metadata_column(&row, 5)?,
                ..HistoryEntry::default()
            };
            history.push((row.get(0)?, entry));
        }
        Ok(history)
    }

    pub(super) async fn save_marks(
        &mut self,
        catalog: &Catalog,
        marks: &[RecordedMark],
    ) -> Result<()> {
        let mut rows = Vec::new();
        for RecordedMark { revision, marking, partitions } in marks {
            let Some(what) = marking.kind.in_history() else { continue };
            let metadata = (!marking.metadata.is_empty()).then(|| to_json(&marking.metadata));
            for (asset, set) in partitions.iter().map(|(id, set)| (&catalog.assets[id], set)) {
                for StoredSpan { key, window: Window { start, end } } in
                    asset.space.to_stored_spans(set)
                {
                    rows.push(params![
                        &asset.spec.name,
                        key,
                        start,
                        end,
                        *revision,
                        stored_calendar(asset),
                        what,
                        marking.data_version.clone(),
                        metadata.clone(),
                        marking.reason.clone()
                    ]);
                }
            }
        }
        self.insert("marks", "", rows).await
    }
}

pub(super) fn metadata_column(row: &Row, column: usize) -> Result<Metadata> {
    let json = row.get::<Option<String>>(column)?;
    json.map_or(Ok(Metadata::new()), |json| serde_json::from_str(&json).map_err(corrupt_value))
}

/// Names the asset's calendar. A mark records it, so that after a change of period its window is
/// not taken to cover partitions that did not exist then.
pub(super) fn stored_calendar(asset: &Asset) -> String {
    asset.spec.time.as_ref().map(|time| time.calendar.stored_kind()).unwrap_or_default()
}
