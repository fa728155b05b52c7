//! What staged backfills have built, and the facts that their publishing has replaced.

use std::collections::BTreeMap;

use infill_core::catalog::Graph;
use infill_core::partition::{Span, StoredSpan, Window};
use infill_core::schedule::{Backfill, Phase, StagedBuild, StagedPartition, UnsavedStagedBuild};
use infill_core::status::{ReplacedFact, Revision, RunAtEdit};
use infill_core::time::UnixMillis;
use infill_wire::{BackfillId, Result};

use super::facts::{FactLine, fact_line, parse_line};
use super::{Transaction, corrupt_value, json_column, params, to_json};

const ON_CONFLICT_REPLACE: &str = "ON CONFLICT (backfill_id, asset, key, window_start) DO UPDATE SET
    run_id = excluded.run_id, began = excluded.began, build = excluded.build, samples = excluded.samples";

impl Transaction {
    pub(super) async fn save_staged_builds(&mut self, builds: &[UnsavedStagedBuild]) -> Result<()> {
        let row = |UnsavedStagedBuild {
                       backfill,
                       asset,
                       partition: StoredSpan { key, window },
                       build,
                   }: &UnsavedStagedBuild| {
            let samples =
                Some(&build.comparison.samples).filter(|samples| !samples.is_empty()).map(to_json);
            params![
                *backfill,
                asset,
                key,
                window.start,
                window.end,
                build.run,
                build.began,
                to_json(build),
                samples
            ]
        };
        self.insert("staged_builds", ON_CONFLICT_REPLACE, builds.iter().map(row).collect()).await
    }

    /// The partitions that a backfill has staged, in the order of its assets and of their partitions.
    pub async fn staged_partitions(
        &mut self,
        backfill: &Backfill,
        with_samples: bool,
    ) -> Result<Vec<StagedPartition>> {
        let samples = if with_samples { "samples" } else { "CAST(NULL AS TEXT)" };
        let sql = format!(
            "SELECT asset, key, window_start, window_end, build, {samples} FROM staged_builds WHERE backfill_id = $1"
        );
        let mut staged = BTreeMap::new();
        self.for_each(&sql, params![backfill.id], |row| {
            let Some(work_index) = backfill.work_index_of(&row.get::<String>(0)?) else {
                return Ok(());
            };
            let work = &backfill.asset_work[work_index];
            let stored = StoredSpan {
                key: row.get(1)?,
                window: Window { start: row.get(2)?, end: row.get(3)? },
            };
            // The row of a partition that is being staged again is that of its earlier run.
            let partition = work.space.restore_nearest(&stored).map(|span| span.first());
            if let Some(partition) =
                partition.filter(|partition| work.at(Phase::Succeeded).contains(*partition))
            {
                let mut build: StagedBuild = json_column(&row, 4)?;
                if let Some(json) = row.get::<Option<String>>(5)? {
                    build.comparison.samples =
                        serde_json::from_str(&json).map_err(corrupt_value)?;
                }
                staged.insert(
                    (work_index, partition),
                    StagedPartition { work_index, partition, build },
                );
            }
            Ok(())
        })
        .await?;
        Ok(staged.into_values().collect())
    }

    /// The staged builds that may yet be published. To an edit, each is a run that is still in flight.
    pub async fn unpublished_builds(&mut self, before: &Graph) -> Result<Vec<RunAtEdit>> {
        let sql = "SELECT asset, key, window_start, window_end, began FROM backfills JOIN staged_builds ON backfill_id = id
            WHERE state <> 'succeeded' AND (state NOT IN ('failed', 'cancelled') OR drop_stage_at IS NOT NULL)";
        let mut runs = Vec::new();
        for row in self.fetch(sql, params![]).await? {
            let stored = StoredSpan {
                key: row.get(1)?,
                window: Window { start: row.get(2)?, end: row.get(3)? },
            };
            let Some(asset) = before.catalog.id_of(&row.get::<String>(0)?) else { continue };
            let began = row.get(4)?;
            runs.extend(before.asset(asset).space.restore(&stored).map(|span| RunAtEdit {
                asset,
                span,
                began,
            }));
        }
        Ok(runs)
    }

    /// Keeps the facts that a publish has `replaced`, and makes the results of its runs those of the live partitions.
    pub async fn save_publication(
        &mut self,
        graph: &Graph,
        id: BackfillId,
        replaced: &[ReplacedFact],
        revision: Revision,
    ) -> Result<()> {
        let row = |ReplacedFact { asset, partition, fact, was_stale }: &ReplacedFact| {
            let asset = graph.asset(*asset);
            let stored = asset.space.to_stored(&Span::from(*partition));
            params![
                id,
                &asset.spec.name,
                &stored.key,
                stored.window.start,
                fact_line(&stored, fact),
                i64::from(*was_stale)
            ]
        };
        self.insert("replaced_facts", "", replaced.iter().map(row).collect()).await?;
        let sql = "UPDATE results SET revision = $2, outcome = CASE outcome WHEN 'staged' THEN 'materialized' ELSE 'empty' END
            WHERE outcome IN ('staged', 'staged empty') AND (asset, key, window_start, window_end, run_id) IN (
                SELECT asset, key, window_start, window_end, run_id FROM staged_builds WHERE backfill_id = $1)";
        self.execute(sql, params![id, revision]).await.map(drop)
    }

    pub async fn replaced_facts(
        &mut self,
        graph: &Graph,
        id: BackfillId,
    ) -> Result<Vec<ReplacedFact>> {
        let mut replaced = Vec::new();
        for row in self
            .fetch(
                "SELECT asset, line, was_stale FROM replaced_facts WHERE backfill_id = $1",
                params![id],
            )
            .await?
        {
            let (line, was_stale) = (row.get::<String>(1)?, row.get::<i64>(2)? != 0);
            let FactLine { key, window, fact } = parse_line(&line)?;
            let Some(asset) = graph.catalog.id_of(&row.get::<String>(0)?) else { continue };
            let span = graph.asset(asset).space.locate(key, window);
            replaced.extend(span.map(|span| ReplacedFact {
                asset,
                partition: span.first(),
                fact,
                was_stale,
            }));
        }
        Ok(replaced)
    }

    /// The backfills whose staged or replaced data is due to be dropped.
    pub async fn expired_stages(&mut self) -> Result<Vec<BackfillId>> {
        let sql = format!(
            "SELECT id FROM backfills WHERE drop_stage_at <= {} ORDER BY id",
            self.dialect().now_millis
        );
        self.fetch(&sql, params![]).await?.iter().map(|row| row.get(0)).collect()
    }

    /// Removes the rows and facts that were kept along with a stage's data. The figures of its diff stay.
    pub async fn forget_stage_data(&mut self, id: BackfillId) -> Result<()> {
        self.execute("UPDATE staged_builds SET samples = NULL WHERE backfill_id = $1", params![id])
            .await?;
        self.execute("DELETE FROM replaced_facts WHERE backfill_id = $1", params![id])
            .await
            .map(drop)
    }

    pub(super) async fn save_drop_time(&mut self, backfill: &Backfill) -> Result<()> {
        let Some(stage) = &backfill.progress.stage else { return Ok(()) };
        let drop_at: Option<UnixMillis> = stage.kept_until.filter(|_| !stage.is_dropped);
        self.execute(
            "UPDATE backfills SET drop_stage_at = $2 WHERE id = $1",
            params![backfill.id, drop_at],
        )
        .await
        .map(drop)
    }
}
