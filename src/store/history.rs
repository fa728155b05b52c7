//! What has happened to one partition, and who did it.

use super::{Tx, damaged, params, parsed};
use crate::catalog::{Asset, AssetSets, Catalog};
use crate::partition::{Partition, StoredSpan, clock};
use crate::schedule::Event;
use crate::status::Revision;
use crate::wire::{HistoryEntry, Mark, Result};

impl Tx {
    /// Attempts and marks, newest first.
    pub async fn history(
        &mut self,
        asset: &Asset,
        partition: Partition,
    ) -> Result<Vec<(Revision, HistoryEntry)>> {
        let StoredSpan(key, start, end) = asset.space.store(&partition.into());
        let mut history = Vec::new();
        let sql = "SELECT revision, outcome, results.error, data_version, metadata,
                run_id, backfill_id, attempt, code_version, started_at, millis
            FROM results JOIN runs ON runs.id = run_id
            WHERE results.asset = $1 AND results.key = $2 AND results.window_start = $3 AND results.window_end = $4";
        for row in self.fetch(sql, params![&asset.name, &key, start, end]).await? {
            let metadata = row.get::<Option<String>>(4)?.map(|json| serde_json::from_str(&json));
            let millis: i64 = row.get(10)?;
            let entry = HistoryEntry {
                at: clock::utc((row.get::<i64>(9)? + millis) / 1000),
                what: row.get(1)?,
                by: None,
                error: row.get(2)?,
                data_version: row.get(3)?,
                metadata: metadata.transpose().map_err(damaged)?.unwrap_or_default(),
                run: row.get(5)?,
                backfill: row.get(6)?,
                attempt: row.get(7)?,
                version: row.get(8)?,
                seconds: Some(millis as f64 / 1000.0),
            };
            history.push((row.get(0)?, entry));
        }
        let sql = "SELECT revision, mark, actor, created_at FROM marks JOIN events USING (revision)
            WHERE asset = $1 AND key = $2 AND window_start <= $3 AND window_end >= $4 AND calendar = $5";
        for row in self.fetch(sql, params![&asset.name, key, start, end, calendar(asset)]).await? {
            let (at, what) = (
                clock::utc(row.get::<i64>(3)? / 1000),
                format!("marked {}", parsed::<Mark>(&row, 1)?),
            );
            history.push((
                row.get(0)?,
                HistoryEntry { at, what, by: row.get(2)?, ..HistoryEntry::default() },
            ));
        }
        history.sort_by_key(|(revision, _): &(Revision, _)| -revision);
        Ok(history)
    }

    pub(super) async fn save_events(&mut self, events: &[Event]) -> Result<()> {
        let row =
            |it: &Event| params![it.revision, it.at, &it.actor, it.action, it.backfill, &it.detail];
        self.insert("events", "", events.iter().map(row).collect()).await
    }

    pub(super) async fn save_marks(
        &mut self,
        catalog: &Catalog,
        marks: &[(Revision, Mark, AssetSets)],
    ) -> Result<()> {
        let mut rows = Vec::new();
        for (revision, mark, sets) in marks {
            for (asset, set) in sets.iter().map(|(id, set)| (&catalog.assets[id], set)) {
                for StoredSpan(key, start, end) in asset.space.store_all(set) {
                    rows.push(params![
                        &asset.name,
                        key,
                        start,
                        end,
                        *revision,
                        calendar(asset),
                        mark.as_str()
                    ]);
                }
            }
        }
        self.insert("marks", "", rows).await
    }
}

fn calendar(asset: &Asset) -> String {
    asset.time.as_ref().map(|time| time.calendar.stored()).unwrap_or_default()
}
