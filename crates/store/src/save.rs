//! Writes what has changed in the scheduler's state, under a new revision.
//!
//! The revision is one counter for the whole store, and moves only under the write lock. A row that
//! other processes keep in memory records the revision at which it was last written. A process
//! catches up by reading the rows above the last revision that it saw, and "after" always means a
//! higher revision, never a later clock.

use infill_core::catalog::AssetSets;
use infill_core::partition::Span;
use infill_core::schedule::{SchedulerState, UnloadedResult};
use infill_core::status::{FactChange, Revision, Statuses};
use infill_core::time::UnixMillis;
use infill_wire::{BackfillId, Result, RunId};

use super::fact_ranges::suits_a_range;
use super::facts::PartitionFact;
use super::{Transaction, corrupt_value, params};

/// The store's latest revision and ids, and the time at which they were read.
pub struct Counters {
    pub revision: Revision,
    pub last_run: RunId,
    pub last_backfill: BackfillId,
    /// The database's clock, so that every process paces runs by the same one.
    pub clock: UnixMillis,
    /// The hash of the outline under which facts were last written.
    pub outline: Option<String>,
    /// The last revision at which rows were moved or rewritten in place.
    pub rewritten: Revision,
    /// The clock at the last write.
    pub written_at: UnixMillis,
}

impl Transaction {
    pub async fn counters(&mut self) -> Result<Counters> {
        let sql = format!(
            "SELECT revision, last_run, last_backfill, {}, outline, rewritten, written_at FROM counters",
            self.dialect().now_millis
        );
        let row = self.fetch_first(&sql, params![]).await?;
        let row = row.ok_or_else(|| corrupt_value("its counters are missing"))?;
        Ok(Counters {
            revision: row.get(0)?,
            last_run: row.get(1)?,
            last_backfill: row.get(2)?,
            clock: row.get(3)?,
            outline: row.get(4)?,
            rewritten: row.get(5)?,
            written_at: row.get(6)?,
        })
    }

    /// Writes the scheduler's unsaved changes, and notifies other processes once the transaction is
    /// committed. It needs a write transaction, in which the scheduler has caught up.
    pub async fn save(&mut self, scheduler: &mut SchedulerState) -> Result<()> {
        scheduler.next_revision();
        let changes = std::mem::take(&mut scheduler.changes);
        let unsaved = scheduler.backfills.values_mut().filter(|backfill| backfill.is_unsaved);
        self.save_backfills(unsaved.collect(), &mut scheduler.revision).await?;
        let (statuses, revision) = (&scheduler.statuses, scheduler.revision);
        self.save_definitions(&changes.definitions).await?;
        self.save_changed_facts(statuses, &changes.facts, revision).await?;
        self.save_stray_results(&changes.unloaded_results, revision).await?;
        self.save_runs(&changes.started, &changes.ended).await?;
        self.save_staged_builds(&changes.staged_builds).await?;
        self.save_files_left(&changes.ended).await?;
        self.save_outside_runs(&changes.outside_runs).await?;
        self.save_outside_results(&statuses.graph.catalog, &changes.outside_results).await?;
        self.save_moment(scheduler).await?;
        self.save_events(&changes.events).await?;
        self.enqueue_webhooks(
            &statuses.graph.catalog.project.subscriptions,
            &changes.notifications,
        )
        .await?;
        self.save_marks(&statuses.graph.catalog, &changes.marks).await?;
        for worker in changes.workers {
            self.save_worker(worker, scheduler.worker(worker)).await?;
        }
        let notify = self.dialect().notify;
        let sql = format!(
            "UPDATE counters SET revision = $1, last_run = $2, last_backfill = $3, written_at = $4 {notify}"
        );
        self.execute(
            &sql,
            params![revision, scheduler.last_run, scheduler.last_backfill, scheduler.clock],
        )
        .await
        .map(drop)
    }

    /// A partition may have changed more than once, and only its final fact is written.
    pub async fn save_changed_facts(
        &mut self,
        statuses: &Statuses,
        changes: &[FactChange],
        revision: Revision,
    ) -> Result<()> {
        let changed: AssetSets =
            changes.iter().map(|change| (change.asset, change.span.clone().into())).collect();
        for (id, set) in changed.iter() {
            let asset = statuses.graph.asset(id);
            let mut ranges = statuses.facts(id, set);
            // Equal facts come apart at the edges of the blocks that memory holds them in.
            ranges.dedup_by(|(next, next_fact), (span, fact)| {
                let follows = (next.lane, next.steps.start) == (span.lane, span.steps.end)
                    && next_fact == fact;
                span.steps.end = if follows { next.steps.end } else { span.steps.end };
                follows
            });
            ranges.retain(|(span, fact)| suits_a_range(span, fact));
            let mut in_rows =
                set.difference(&ranges.iter().map(|(span, _)| span.clone()).collect());
            in_rows.add(&self.save_fact_ranges(asset, &ranges, revision).await?);
            let mut rows = statuses.facts(id, &in_rows).into_iter().flat_map(|(span, fact)| {
                span.partitions().map(move |partition| PartitionFact {
                    asset: &asset.spec.name,
                    partition: asset.space.to_stored(&Span::from(partition)),
                    fact,
                })
            });
            self.upsert_facts(&mut rows, revision).await?;
        }
        Ok(())
    }

    /// Saves the results for partitions that the configuration no longer has. The scheduler holds
    /// no fact for those, so each is applied to the stored one.
    async fn save_stray_results(
        &mut self,
        results: &[UnloadedResult],
        revision: Revision,
    ) -> Result<()> {
        for UnloadedResult { asset, partition, outcome, build } in results {
            let fact =
                self.fact_at(asset, partition).await?.after(outcome, build, partition.window);
            let row = PartitionFact { asset, partition: partition.clone(), fact: &fact };
            self.upsert_facts(&mut std::iter::once(row), revision).await?;
        }
        Ok(())
    }
}
