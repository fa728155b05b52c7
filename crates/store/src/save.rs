//! Writes what has changed on a board.

use infill_core::catalog::AssetSets;
use infill_core::partition::Span;
use infill_core::schedule::{Board, StrayResult};
use infill_core::status::Revision;
use infill_core::time::UnixMillis;
use infill_wire::{BackfillId, Result, RunId};

use super::{Tx, damaged, params};

pub struct Counters {
    pub revision: Revision,
    pub last_run: RunId,
    pub last_backfill: BackfillId,
    /// The database's, so that every process paces runs by the same one.
    pub clock: UnixMillis,
}

impl Tx {
    pub async fn counters(&mut self) -> Result<Counters> {
        let sql = format!(
            "SELECT revision, last_run, last_backfill, {} FROM counters",
            self.dialect().now_millis
        );
        let row = self.fetch_first(&sql, params![]).await?;
        let row = row.ok_or_else(|| damaged("its counters are missing"))?;
        Ok(Counters {
            revision: row.get(0)?,
            last_run: row.get(1)?,
            last_backfill: row.get(2)?,
            clock: row.get(3)?,
        })
    }

    pub async fn save(&mut self, board: &mut Board) -> Result<()> {
        board.next_revision();
        let changes = std::mem::take(&mut board.changes);
        let moved = board.backfills.values_mut().filter(|backfill| backfill.is_unsaved);
        self.save_backfills(moved.collect(), &mut board.revision).await?;
        let (statuses, revision) = (&board.statuses, board.revision);

        // A partition may have changed more than once; only how it ended up is written.
        let changed: AssetSets =
            changes.facts.iter().map(|it| (it.asset, it.span.clone().into())).collect();
        for (id, set) in changed.iter() {
            let asset = statuses.graph.asset(id);
            let mut rows = statuses.facts(id, set).into_iter().flat_map(|(span, fact)| {
                span.partitions()
                    .map(move |it| (&*asset.spec.name, asset.space.store(&Span::from(it)), fact))
            });
            self.put_facts(&mut rows, revision).await?;
        }
        for StrayResult { asset, partition, outcome, build } in &changes.stray_results {
            let fact = self.fact_at(asset, partition).await?.after(outcome, build);
            self.put_facts(&mut std::iter::once((&**asset, partition.clone(), &fact)), revision)
                .await?;
        }
        self.save_runs(&changes.started, &changes.ended).await?;
        self.save_events(&changes.events).await?;
        self.owe(&statuses.graph.catalog.project.subscriptions, &changes.news).await?;
        self.save_marks(&statuses.graph.catalog, &changes.marks).await?;
        for worker in changes.workers {
            self.save_worker(worker, board.worker(worker)).await?;
        }
        let notify = self.dialect().notify;
        let sql = format!(
            "UPDATE counters SET revision = $1, last_run = $2, last_backfill = $3 {notify}"
        );
        self.execute(&sql, params![revision, board.last_run, board.last_backfill]).await.map(drop)
    }
}
