//! Reads and writes backfills, their assets and their progress.
//!
//! A backfill has a row of its own, a row for each of its assets, and a log of progress entries.
//! Loading it replays the log, which gives each partition's place in the backfill. Saving appends
//! to the log, or replaces it when the scheduler has made a summary of it.

use std::collections::HashMap;

use infill_core::catalog::{AssetId, Graph};
use infill_core::plan::Usage;
use infill_core::schedule::{
    AssetWork, Backfill, BackfillProgress, CodeVersions, LaunchRecord, UnsavedLaunch,
    UnsavedProgress, unknown_backfill,
};
use infill_core::status::Revision;
use infill_wire as wire;
use infill_wire::{BackfillFilter, BackfillId, BackfillState, Result};

use super::{Row, Transaction, json_column, params, parse_column, to_json};

/// The condition for a backfill that has not ended.
const IS_OPEN: &str = "state IN ('running', 'paused', 'cancelling', 'staged')";

/// An estimate rests on the latest backfills of an asset, as many as it takes to have this many runs.
const RUNS_FOR_AN_ESTIMATE: u64 = 20;

impl Transaction {
    /// The ids of the backfills that have not ended.
    pub async fn open_backfill_ids(&mut self) -> Result<Vec<BackfillId>> {
        let rows =
            self.fetch(&format!("SELECT id FROM backfills WHERE {IS_OPEN}"), params![]).await?;
        rows.iter().map(|row| row.get(0)).collect()
    }

    /// The id, state and progress of each backfill that was written after `revision`.
    pub async fn backfills_since(
        &mut self,
        revision: Revision,
    ) -> Result<Vec<(BackfillId, BackfillState, BackfillProgress)>> {
        let rows = self
            .fetch(
                "SELECT id, state, standing FROM backfills WHERE revision > $1",
                params![revision],
            )
            .await?;
        rows.iter()
            .map(|row| Ok((row.get(0)?, parse_column(row, 1)?, json_column(row, 2)?)))
            .collect()
    }

    /// Loads a whole backfill, with the place of each of its partitions.
    pub async fn load_backfill(&mut self, graph: &Graph, id: BackfillId) -> Result<Backfill> {
        let row = self
            .fetch_first("SELECT state, origin, standing FROM backfills WHERE id = $1", params![id])
            .await?;
        let row = row.ok_or_else(|| unknown_backfill(id))?;
        let sql = "SELECT asset, planned, code_version, lineage_version, usage
            FROM backfill_assets JOIN planned_work USING (backfill_id, asset) WHERE backfill_id = $1";
        let mut asset_work = Vec::new();
        for row in self.fetch(sql, params![id]).await? {
            let name: String = row.get(0)?;
            asset_work.push(AssetWork::new(
                &graph.catalog,
                &name,
                &json_column(&row, 1)?,
                CodeVersions { version: row.get(2)?, lineage: row.get(3)? },
                json_column(&row, 4)?,
            )?);
        }
        let mut backfill = Backfill::new(
            graph,
            id,
            parse_column(&row, 0)?,
            json_column(&row, 1)?,
            json_column(&row, 2)?,
            asset_work,
        );
        self.replay_progress(&mut backfill, Revision::EMPTY_STORE).await?;
        Ok(backfill)
    }

    /// Applies to the work on each of a backfill's assets what was written after the revision
    /// `since`.
    pub async fn catch_up_asset_work(
        &mut self,
        backfill: &mut Backfill,
        since: Revision,
    ) -> Result<()> {
        let sql = "SELECT asset, code_version, lineage_version, usage FROM backfill_assets WHERE backfill_id = $1 AND revision > $2";
        for row in self.fetch(sql, params![backfill.id, since]).await? {
            if let Some(index) = backfill.work_index_of(&row.get::<String>(0)?) {
                backfill.asset_work[index].code =
                    CodeVersions { version: row.get(1)?, lineage: row.get(2)? };
                backfill.asset_work[index].usage = json_column(&row, 3)?;
            }
        }
        self.replay_progress(backfill, since).await
    }

    async fn replay_progress(&mut self, backfill: &mut Backfill, since: Revision) -> Result<()> {
        let sql = "SELECT asset, entry FROM progress WHERE backfill_id = $1 AND revision > $2 ORDER BY revision";
        let params = params![backfill.id, since];
        self.for_each(sql, params, |row| {
            backfill.replay(&row.get::<String>(0)?, &json_column(&row, 1)?)
        })
        .await
    }

    /// Saves the backfills that have changed, with the updates to each table batched together.
    /// Progress entries are ordered by revision, so each takes one of its own, and `revision` moves
    /// on.
    pub(super) async fn save_backfills(
        &mut self,
        backfills: Vec<&mut Backfill>,
        revision: &mut Revision,
    ) -> Result<()> {
        let (mut backfill_rows, mut asset_rows, mut progress_rows) =
            (Vec::new(), Vec::new(), Vec::new());
        for backfill in backfills {
            let id = backfill.id;
            let UnsavedProgress { entries, is_summary } = backfill.take_unsaved_progress();
            for (asset, entry) in entries {
                *revision = revision.next();
                progress_rows.push(params![*revision, id, asset, to_json(&entry)]);
            }
            match backfill.unsaved_launch.take() {
                Some(launch) => self.add_backfill(backfill, launch, *revision).await?,
                None => backfill_rows.push(params![
                    id,
                    backfill.state.as_str(),
                    to_json(&backfill.progress),
                    *revision
                ]),
            }
            for work in backfill.asset_work.iter_mut().filter(|work| work.is_unsaved) {
                asset_rows.push(params![
                    id,
                    &work.name,
                    &work.code.version,
                    &work.code.lineage,
                    to_json(&work.usage),
                    *revision
                ]);
                work.is_unsaved = false;
            }
            self.save_drop_time(backfill).await?;
            if is_summary {
                self.execute("DELETE FROM progress WHERE backfill_id = $1", params![id]).await?;
            }
            backfill.is_unsaved = false;
        }
        let sql =
            "UPDATE backfills SET state = column2, standing = column3, revision = column4 FROM (";
        self.execute_with_values(sql, backfill_rows, ") AS moved WHERE id = column1").await?;
        let sql = "UPDATE backfill_assets
            SET code_version = column3, lineage_version = column4, usage = column5, revision = column6 FROM (";
        self.execute_with_values(
            sql,
            asset_rows,
            ") AS moved WHERE backfill_id = column1 AND asset = column2",
        )
        .await?;
        self.insert("progress", "", progress_rows).await
    }

    /// Inserts a backfill that has just been launched, with its assets.
    async fn add_backfill(
        &mut self,
        backfill: &Backfill,
        launch: UnsavedLaunch,
        revision: Revision,
    ) -> Result<()> {
        let Backfill { id, state, launch_record, progress, asset_work, .. } = backfill;
        let UnsavedLaunch { planned, digest, request_hash, idempotency_key } = launch;
        let row = params![
            *id,
            state.as_str(),
            to_json(launch_record),
            to_json(progress),
            digest,
            request_hash,
            idempotency_key,
            revision
        ];
        self.insert("backfills (id, state, origin, standing, digest, request_hash, idempotency_key, revision)", "", vec![row]).await?;
        let plans = asset_work
            .iter()
            .zip(&planned)
            .map(|(work, planned)| params![*id, &work.name, to_json(planned)]);
        self.insert("planned_work", "", plans.collect()).await?;
        let rows = asset_work.iter().map(|work| {
            params![
                *id,
                &work.name,
                &work.code.version,
                &work.code.lineage,
                to_json(&work.usage),
                revision
            ]
        });
        self.insert("backfill_assets", "", rows.collect()).await
    }

    /// Gives `code` to the open backfills whose work on `asset` has the lineage version `old`.
    pub async fn replace_planned_code(
        &mut self,
        asset: &str,
        old_lineage: &str,
        code: &CodeVersions,
    ) -> Result<()> {
        let sql = format!(
            "UPDATE backfill_assets SET code_version = $1, lineage_version = $2
             WHERE asset = $3 AND lineage_version = $4
               AND backfill_id IN (SELECT id FROM backfills WHERE {IS_OPEN})"
        );
        self.execute(&sql, params![&code.version, &code.lineage, asset, old_lineage])
            .await
            .map(drop)
    }

    /// Summaries of the backfills that pass `filter`, newest first.
    pub async fn list_backfills(&mut self, filter: &BackfillFilter) -> Result<Vec<wire::Backfill>> {
        let states: Vec<&str> = filter.states.iter().map(|state| state.as_str()).collect();
        let sql = "SELECT id, state, origin, standing FROM backfills
            WHERE id < $1 AND ($2 = '' OR ',' || $2 || ',' LIKE '%,' || state || ',%')
              AND ($3 IS NULL OR EXISTS (SELECT 1 FROM backfill_assets WHERE backfill_id = id AND asset = $3))
            ORDER BY id DESC LIMIT $4";
        let (before, limit) =
            (filter.before.unwrap_or(BackfillId(i64::MAX)), filter.limit.unwrap_or(u32::MAX));
        let rows =
            self.fetch(sql, params![before, states.join(","), filter.asset.clone(), limit]).await?;
        let summary = |row: &Row| {
            let (launch_record, progress): (LaunchRecord, BackfillProgress) =
                (json_column(row, 2)?, json_column(row, 3)?);
            Ok(progress.summary(Some(row.get(0)?), parse_column(row, 1)?, &launch_record))
        };
        rows.iter().map(summary).collect()
    }

    pub async fn backfill_summary(&mut self, id: BackfillId) -> Result<wire::Backfill> {
        let filter =
            BackfillFilter { before: Some(id.next()), limit: Some(1), ..Default::default() };
        let found =
            self.list_backfills(&filter).await?.pop().filter(|backfill| backfill.id == Some(id));
        found.ok_or_else(|| unknown_backfill(id))
    }

    /// The id of the backfill that was launched with this key, and the hash of its request.
    pub async fn backfill_with_idempotency_key(
        &mut self,
        key: &str,
    ) -> Result<Option<(BackfillId, String)>> {
        let sql = "SELECT id, request_hash FROM backfills WHERE idempotency_key = $1";
        self.fetch_first(sql, params![key])
            .await?
            .map(|row| Ok((row.get(0)?, row.get(1)?)))
            .transpose()
    }

    pub async fn count_backfills(&mut self, state: BackfillState) -> Result<u64> {
        let sql = "SELECT count(*) FROM backfills WHERE state = $1";
        self.fetch_first(sql, params![state.as_str()]).await?.map_or(Ok(0), |row| row.get(0))
    }

    /// The latest running or paused backfill that was launched by the same request. If `digest` is
    /// given, its plan must have that digest too.
    pub async fn open_backfill_with_request(
        &mut self,
        request_hash: &str,
        digest: Option<String>,
    ) -> Result<Option<BackfillId>> {
        let sql =
            "SELECT id FROM backfills WHERE state IN ('running', 'paused') AND request_hash = $1
            AND ($2 IS NULL OR digest = $2) ORDER BY id DESC LIMIT 1";
        self.fetch_first(sql, params![request_hash, digest])
            .await?
            .map(|row| row.get(0))
            .transpose()
    }

    /// What each asset's latest runs took in all, from which a plan's time and cost are estimated.
    pub async fn recent_usage(
        &mut self,
        graph: &Graph,
        assets: &[AssetId],
    ) -> Result<HashMap<AssetId, Usage>> {
        let sql =
            "SELECT usage FROM backfill_assets WHERE asset = $1 ORDER BY backfill_id DESC LIMIT 50";
        let mut usage_by_asset = HashMap::new();
        for asset in assets {
            let sum: &mut Usage = usage_by_asset.entry(*asset).or_default();
            for row in self.fetch(sql, params![&graph.asset(*asset).spec.name]).await? {
                if sum.runs < RUNS_FOR_AN_ESTIMATE {
                    sum.add(&json_column(&row, 0)?);
                }
            }
        }
        Ok(usage_by_asset)
    }
}
