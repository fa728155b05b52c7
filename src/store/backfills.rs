//! Backfills, their assets and their progress.

use std::collections::HashMap;

use super::{Tx, from_json, params, parsed, to_json};
use crate::catalog::{AssetId, Graph};
use crate::plan::Usage;
use crate::schedule::{Backfill, Code, Origin, Part, Standing, unknown_backfill};
use crate::status::Revision;
use crate::wire::{self, BackfillFilter, BackfillState, Result};

const OPEN: &str = "state IN ('running', 'paused', 'cancelling')";

/// An estimate rests on the latest backfills of an asset, as many as it takes to have this many runs.
const RUNS_FOR_AN_ESTIMATE: u64 = 20;

impl Tx {
    pub async fn open_backfills(&mut self) -> Result<Vec<i64>> {
        let rows = self.fetch(&format!("SELECT id FROM backfills WHERE {OPEN}"), params![]).await?;
        rows.iter().map(|row| row.get(0)).collect()
    }

    pub async fn backfills_since(
        &mut self,
        revision: Revision,
    ) -> Result<Vec<(i64, BackfillState, Standing)>> {
        let rows = self
            .fetch(
                "SELECT id, state, standing FROM backfills WHERE revision > $1",
                params![revision],
            )
            .await?;
        rows.iter().map(|row| Ok((row.get(0)?, parsed(row, 1)?, from_json(row, 2)?))).collect()
    }

    pub async fn backfill(&mut self, graph: &Graph, id: i64) -> Result<Backfill> {
        let row = self
            .fetch_first("SELECT state, origin, standing FROM backfills WHERE id = $1", params![id])
            .await?;
        let row = row.ok_or_else(|| unknown_backfill(id))?;
        let sql = "SELECT asset, planned, code_version, lineage_version, usage FROM backfill_assets WHERE backfill_id = $1";
        let mut parts = Vec::new();
        for row in self.fetch(sql, params![id]).await? {
            let name: String = row.get(0)?;
            parts.push(Part::new(
                &graph.catalog,
                &name,
                &from_json(&row, 1)?,
                Code { version: row.get(2)?, lineage: row.get(3)? },
                from_json(&row, 4)?,
            )?);
        }
        let mut backfill = Backfill::new(
            graph,
            id,
            parsed(&row, 0)?,
            from_json(&row, 1)?,
            from_json(&row, 2)?,
            parts,
        );
        self.replay_progress(&mut backfill, 0).await?;
        Ok(backfill)
    }

    /// Brings its parts up to date from how they stood at `since`.
    pub async fn catch_up_parts(&mut self, backfill: &mut Backfill, since: Revision) -> Result<()> {
        let sql = "SELECT asset, code_version, lineage_version, usage FROM backfill_assets WHERE backfill_id = $1 AND revision > $2";
        for row in self.fetch(sql, params![backfill.id, since]).await? {
            if let Some(index) = backfill.part_named(&row.get::<String>(0)?) {
                backfill.parts[index].code = Code { version: row.get(1)?, lineage: row.get(2)? };
                backfill.parts[index].usage = from_json(&row, 3)?;
            }
        }
        self.replay_progress(backfill, since).await
    }

    async fn replay_progress(&mut self, backfill: &mut Backfill, since: Revision) -> Result<()> {
        let sql = "SELECT asset, entry FROM progress WHERE backfill_id = $1 AND revision > $2 ORDER BY revision";
        let params = params![backfill.id, since];
        self.for_each(sql, params, |row| {
            backfill.replay(&row.get::<String>(0)?, &from_json(&row, 1)?)
        })
        .await
    }

    /// Each entry takes a revision of its own, so this moves `revision` on.
    pub(super) async fn save_backfill(
        &mut self,
        backfill: &mut Backfill,
        revision: &mut Revision,
    ) -> Result<()> {
        let (id, state) = (backfill.id, backfill.state.as_str());
        let (entries, is_summary) = backfill.take_entries();
        let first = *revision + 1;
        *revision += entries.len() as i64;
        let standing = to_json(&backfill.standing);
        if let Some(launch) = backfill.launch.take() {
            let origin = to_json(&backfill.origin);
            let row = params![
                id,
                state,
                origin,
                standing,
                launch.digest,
                launch.request_hash,
                launch.idempotency_key,
                *revision
            ];
            self.insert("backfills", "", vec![row]).await?;
            let mut rows = Vec::new();
            for (part, planned) in backfill.parts.iter().zip(&launch.planned) {
                rows.push(params![
                    id,
                    &part.name,
                    to_json(planned),
                    &part.code.version,
                    &part.code.lineage,
                    to_json(&part.usage),
                    *revision
                ]);
            }
            self.insert("backfill_assets", "", rows).await?;
        } else {
            let sql = "UPDATE backfills SET state = $2, standing = $3, revision = $4 WHERE id = $1";
            self.execute(sql, params![id, state, standing, *revision]).await?;
        }
        for part in &mut backfill.parts {
            if std::mem::take(&mut part.is_unsaved) {
                let sql = "UPDATE backfill_assets SET code_version = $3, lineage_version = $4, usage = $5, revision = $6
                    WHERE backfill_id = $1 AND asset = $2";
                self.execute(
                    sql,
                    params![
                        id,
                        &part.name,
                        &part.code.version,
                        &part.code.lineage,
                        to_json(&part.usage),
                        *revision
                    ],
                )
                .await?;
            }
        }
        if is_summary {
            self.execute("DELETE FROM progress WHERE backfill_id = $1", params![id]).await?;
        }
        let rows = (first..)
            .zip(&entries)
            .map(|(at, (asset, entry))| params![at, id, asset, to_json(entry)]);
        self.insert("progress", "", rows.collect()).await?;
        backfill.is_unsaved = false;
        Ok(())
    }

    /// Newest first.
    pub async fn list_backfills(&mut self, filter: &BackfillFilter) -> Result<Vec<wire::Backfill>> {
        let states: Vec<&str> = filter.states.iter().map(|state| state.as_str()).collect();
        let sql = "SELECT id, state, origin, standing FROM backfills
            WHERE id < $1 AND ($2 = '' OR ',' || $2 || ',' LIKE '%,' || state || ',%')
              AND ($3 IS NULL OR EXISTS (SELECT 1 FROM backfill_assets WHERE backfill_id = id AND asset = $3))
            ORDER BY id DESC LIMIT $4";
        let (before, limit) = (filter.before.unwrap_or(i64::MAX), filter.limit.unwrap_or(u32::MAX));
        let rows =
            self.fetch(sql, params![before, states.join(","), filter.asset.clone(), limit]).await?;
        let summary = |row: &super::Row| {
            let (origin, standing): (Origin, Standing) = (from_json(row, 2)?, from_json(row, 3)?);
            Ok(standing.summary(Some(row.get(0)?), parsed(row, 1)?, &origin))
        };
        rows.iter().map(summary).collect()
    }

    pub async fn backfill_summary(&mut self, id: i64) -> Result<wire::Backfill> {
        let filter = BackfillFilter {
            before: Some(id.saturating_add(1)),
            limit: Some(1),
            ..Default::default()
        };
        let found =
            self.list_backfills(&filter).await?.pop().filter(|backfill| backfill.id == Some(id));
        found.ok_or_else(|| unknown_backfill(id))
    }

    /// Its id, and the hash of its request.
    pub async fn backfill_with_idempotency_key(
        &mut self,
        key: &str,
    ) -> Result<Option<(i64, String)>> {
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

    /// The latest running or paused backfill of this request, and with this digest if one is given.
    pub async fn open_backfill_of(
        &mut self,
        request_hash: &str,
        digest: Option<String>,
    ) -> Result<Option<i64>> {
        let sql =
            "SELECT id FROM backfills WHERE state IN ('running', 'paused') AND request_hash = $1
            AND ($2 IS NULL OR digest = $2) ORDER BY id DESC LIMIT 1";
        self.fetch_first(sql, params![request_hash, digest])
            .await?
            .map(|row| row.get(0))
            .transpose()
    }

    pub async fn recent_usage(
        &mut self,
        graph: &Graph,
        assets: &[AssetId],
    ) -> Result<HashMap<AssetId, Usage>> {
        let sql =
            "SELECT usage FROM backfill_assets WHERE asset = $1 ORDER BY backfill_id DESC LIMIT 50";
        let mut all = HashMap::new();
        for asset in assets {
            let sum: &mut Usage = all.entry(*asset).or_default();
            for row in self.fetch(sql, params![&graph.asset(*asset).name]).await? {
                if sum.runs < RUNS_FOR_AN_ESTIMATE {
                    sum.add(&from_json(&row, 0)?);
                }
            }
        }
        Ok(all)
    }
}
