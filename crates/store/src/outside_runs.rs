//! Outside runs, their results, and the edits that decide which code a late one can have had.

use std::collections::{BTreeMap, HashSet};

use infill_core::catalog::{Asset, Catalog};
use infill_core::partition::StoredSpan;
use infill_core::schedule::{AssetEdits, OutsideResult, OutsideRun, RecordedOutsideResult};
use infill_core::status::{PartitionOutcome, Revision};
use infill_core::time::{self, UnixMillis};
use infill_wire::{HistoryEntry, OutsideSource, Result, RunId};

use super::history::{metadata_column, stored_calendar};
use super::{Transaction, json_column, params, to_json};

const ON_CONFLICT_UPDATE_RUN: &str = "ON CONFLICT (id) DO UPDATE SET alias = excluded.alias,
    is_holding = excluded.is_holding, is_listed = excluded.is_listed, heard_at = excluded.heard_at,
    record = excluded.record";

impl Transaction {
    /// The outside runs that are open and hold any partition.
    pub async fn holding_outside_runs(&mut self) -> Result<BTreeMap<RunId, OutsideRun>> {
        let rows = self
            .fetch("SELECT id, record FROM outside_runs WHERE is_holding = 1", params![])
            .await?;
        rows.iter().map(|row| Ok((row.get(0)?, json_column(row, 1)?))).collect()
    }

    pub async fn outside_run(&mut self, id: RunId) -> Result<Option<OutsideRun>> {
        let row =
            self.fetch_first("SELECT record FROM outside_runs WHERE id = $1", params![id]).await?;
        row.map(|row| json_column(&row, 0)).transpose()
    }

    pub async fn outside_run_known_as(&mut self, identity: &str) -> Result<Option<OutsideRun>> {
        let sql =
            "SELECT record FROM outside_runs WHERE identity = $1 OR alias = $1 ORDER BY id DESC";
        self.fetch_first(sql, params![identity]).await?.map(|row| json_column(&row, 0)).transpose()
    }

    /// Whether the call of dbt with this identity has been recorded, even if `gc` has removed it since.
    pub async fn has_recorded_dbt_call(&mut self, identity: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM pruned_imports WHERE identity = $1";
        Ok(self.fetch_first(sql, params![identity]).await?.is_some()
            || self.outside_run_known_as(identity).await?.is_some())
    }

    /// Up to `limit` of those that have touched an asset, with ids below `before`, newest first.
    pub async fn outside_runs(
        &mut self,
        before: Option<RunId>,
        limit: u32,
    ) -> Result<Vec<OutsideRun>> {
        let sql = "SELECT record FROM outside_runs WHERE is_listed = 1 AND id < $1 ORDER BY id DESC LIMIT $2";
        let rows = self.fetch(sql, params![before.unwrap_or(RunId(i64::MAX)), limit]).await?;
        rows.iter().map(|row| json_column(row, 0)).collect()
    }

    /// Whether `run` has been recorded with this very result, which has reported times.
    pub async fn has_outside_result(
        &mut self,
        run: RunId,
        asset: &Asset,
        result: &OutsideResult,
    ) -> Result<bool> {
        let sql = "SELECT key, window_start, window_end FROM outside_results
            WHERE run_id = $1 AND asset = $2 AND outcome = $3 AND began_at = $4";
        let began_at = result.times.map(|times| times.began_at);
        let rows =
            self.fetch(sql, params![run, &asset.spec.name, result.in_history(), began_at]).await?;
        let recorded = rows
            .iter()
            .map(|row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
            .collect::<Result<HashSet<_>>>()?;
        let mut spans = asset.space.to_stored_spans(&result.partitions).into_iter();
        Ok(spans
            .all(|StoredSpan { key, window }| recorded.contains(&(key, window.start, window.end))))
    }

    pub(super) async fn save_outside_runs(
        &mut self,
        runs: &BTreeMap<RunId, OutsideRun>,
    ) -> Result<()> {
        let row = |run: &OutsideRun| {
            let is_holding = run.is_open() && !run.holds.is_empty();
            let is_listed = (!run.holds.is_empty() || !run.written.is_empty())
                && run.source != OutsideSource::Stage;
            params![
                run.id,
                &run.identity,
                run.alias.clone(),
                i64::from(is_holding),
                i64::from(is_listed),
                run.heard_at,
                to_json(run)
            ]
        };
        self.insert("outside_runs", ON_CONFLICT_UPDATE_RUN, runs.values().map(row).collect()).await
    }

    pub(super) async fn save_outside_results(
        &mut self,
        catalog: &Catalog,
        results: &[RecordedOutsideResult],
    ) -> Result<()> {
        let mut rows = Vec::new();
        for RecordedOutsideResult { run, revision, position, began_at, ended_at, result } in results
        {
            let asset = &catalog.assets[result.asset];
            let (error, data_version) = match &result.outcome {
                PartitionOutcome::Materialized { data_version, .. } => (None, data_version.clone()),
                PartitionOutcome::Failed { error } => (Some(error.clone()), None),
                PartitionOutcome::Interrupted => (None, None),
            };
            let metadata = (!result.metadata.is_empty()).then(|| to_json(&result.metadata));
            for StoredSpan { key, window } in asset.space.to_stored_spans(&result.partitions) {
                rows.push(params![
                    &asset.spec.name,
                    key,
                    window.start,
                    window.end,
                    *revision,
                    stored_calendar(asset),
                    *run,
                    *position,
                    *began_at,
                    *ended_at,
                    result.in_history(),
                    error.clone(),
                    data_version.clone(),
                    metadata.clone()
                ]);
            }
        }
        self.insert("outside_results", "ON CONFLICT DO NOTHING", rows).await
    }

    /// The results of outside runs for one partition, oldest first. Each has its position in the history, and
    /// its revision.
    pub(super) async fn outside_results_at(
        &mut self,
        asset: &Asset,
        StoredSpan { key, window }: &StoredSpan,
    ) -> Result<Vec<(Revision, Revision, HistoryEntry)>> {
        let sql = "SELECT position, revision, began_at, ended_at, outcome, error, data_version, metadata, record
            FROM outside_results JOIN outside_runs ON id = run_id
            WHERE asset = $1 AND key = $2 AND window_start <= $3 AND window_end >= $4 AND calendar = $5
            ORDER BY ended_at, revision";
        let params =
            params![&asset.spec.name, key, window.start, window.end, stored_calendar(asset)];
        let mut history: Vec<(Revision, Revision, HistoryEntry)> = Vec::new();
        for row in self.fetch(sql, params).await? {
            let (run, ended_at): (OutsideRun, UnixMillis) = (json_column(&row, 8)?, row.get(3)?);
            let what: String = row.get(4)?;
            // A run is recorded again when more is heard of it, such as its beginning after its end.
            history.retain(|(.., earlier)| earlier.run != Some(run.id) || earlier.what != what);
            let entry = HistoryEntry {
                at: time::format_utc(ended_at.seconds()),
                seconds: Some((ended_at - row.get::<UnixMillis>(2)?).max(0) as f64 / 1000.0),
                error: row
                    .get::<Option<String>>(5)?
                    .or(run.error.filter(|_| what == "interrupted")),
                what,
                data_version: row.get(6)?,
                metadata: metadata_column(&row, 7)?,
                run: Some(run.id),
                source: Some(run.source),
                link: run.link,
                ..HistoryEntry::default()
            };
            history.push((row.get(0)?, row.get(1)?, entry));
        }
        Ok(history)
    }

    pub async fn asset_edits(&mut self, asset: &str) -> Result<AssetEdits> {
        let row = self
            .fetch_first("SELECT code, reads FROM asset_edits WHERE asset = $1", params![asset])
            .await?;
        row.map_or(Ok(AssetEdits::default()), |row| {
            Ok(AssetEdits { code: row.get(0)?, reads: row.get(1)? })
        })
    }

    /// Notes the assets whose code, and those whose inputs' axes, were edited at `revision`. An asset that nothing has
    /// built yet is still being set up, and its past runs are adopted as a scan adopts data.
    pub async fn save_asset_edits(
        &mut self,
        [code, reads]: [Vec<&str>; 2],
        revision: Revision,
    ) -> Result<()> {
        for (column, assets) in [("code", code), ("reads", reads)] {
            let sql = format!(
                "INSERT INTO asset_edits (asset, {column}) SELECT asset, $2 FROM definitions WHERE asset = $1 LIMIT 1
                 ON CONFLICT (asset) DO UPDATE SET {column} = excluded.{column}"
            );
            for asset in assets {
                self.execute(&sql, params![asset, revision]).await?;
            }
        }
        Ok(())
    }
}
