//! What stages need although nobody asks: a switch that was cut short is finished, a backfill with `--publish` is
//! published, and data that has been kept for long enough is dropped.

use std::time::Duration;

use infill_connectors::{LogBuffer, StageOperator};
use infill_core::schedule::{Actor, ENGINE};
use infill_wire::{BackfillId, Error, ErrorKind, PublishRequest, Result};
use tokio::sync::watch;
use tokio::time::Instant;

use super::switch::is_abandoned;
use crate::leases::take_lease;
use crate::mirror::no_assets;
use crate::service::Service;
use crate::stage::stage_of;
use crate::{FaultLog, Mirror};

/// How often to look for data to drop, and how long to wait before trying again what has failed.
const SLOW_INTERVAL: Duration = Duration::from_secs(30);
/// One look serves a burst of changes.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

impl Service {
    /// Finishes each publish or undo whose process has died. Every command does this first.
    pub async fn finish_abandoned_switches(&self) -> Result<()> {
        let holding = self.store().read().await?.holding_outside_runs().await?;
        if !holding.values().any(|run| run.as_switch().is_some()) {
            return Ok(());
        }
        drop(self.project.read(&no_assets).await?);
        self.project.record_lost_workers().await?;
        for id in self.project.peek_mirror(abandoned_switches).await {
            unless_refused(Box::pin(self.take_over(id)).await)?;
        }
        Ok(())
    }

    /// Runs `task`, and meanwhile tends the stages: all of them, or only the one that it is to publish. Call it inside
    /// [`Service::while_following_changes`].
    pub async fn while_tending_stages<T>(
        &self,
        only_backfill: Option<BackfillId>,
        task: impl Future<Output = T>,
    ) -> T {
        let ((end, is_ending), service) = (watch::channel(false), self.clone());
        let tender =
            tokio::spawn(async move { service.tend_stages(only_backfill, is_ending).await });
        let result = task.await;
        end.send_replace(true);
        tender.await.ok();
        result
    }

    async fn tend_stages(
        &self,
        only_backfill: Option<BackfillId>,
        mut is_ending: watch::Receiver<bool>,
    ) {
        let (mut changes, mut faults, mut next_drop) =
            (self.changes(), FaultLog::default(), Instant::now());
        loop {
            // The last of the work may have left a backfill to publish, so there is one more round after the end.
            let is_last = *is_ending.borrow_and_update();
            let mut tended = Box::pin(self.switch_what_is_due(only_backfill)).await;
            if only_backfill.is_none() && !is_last && next_drop <= Instant::now() {
                next_drop = Instant::now() + SLOW_INTERVAL;
                tended = tended.and(Box::pin(self.drop_expired_stages(ENGINE)).await.map(drop));
            }
            let pause =
                if faults.record(tended).is_some() { SHORTEST_INTERVAL } else { SLOW_INTERVAL };
            if is_last {
                return;
            }
            let next_change = async {
                tokio::time::sleep(pause).await;
                tokio::time::timeout(SLOW_INTERVAL, changes.changed()).await.ok();
            };
            tokio::select! {
                () = next_change => {}
                _ = is_ending.changed() => {}
            }
        }
    }

    async fn switch_what_is_due(&self, only_backfill: Option<BackfillId>) -> Result<()> {
        let due_to_publish = |mirror: &Mirror| {
            let staged = mirror.scheduler.backfills.values().filter(|backfill| {
                backfill.progress.stage.as_ref().is_some_and(|stage| stage.switch.is_none())
            });
            let served =
                staged.filter(|backfill| only_backfill.is_none_or(|only| only == backfill.id));
            served
                .filter(|backfill| backfill.summary().is_due_to_publish())
                .map(|backfill| backfill.id)
                .collect::<Vec<_>>()
        };
        for id in self.project.peek_mirror(abandoned_switches).await {
            unless_refused(self.take_over(id).await)?;
        }
        for id in self.project.peek_mirror(due_to_publish).await {
            unless_refused(self.publish(id, &PublishRequest::default(), ENGINE).await.map(drop))?;
        }
        Ok(())
    }

    /// Returns how many stages it has dropped. One that cannot be is left for the next time, with a warning.
    pub(in crate::service) async fn drop_expired_stages(&self, actor: &Actor) -> Result<u64> {
        let (expired, mut dropped) = (self.store().read().await?.expired_stages().await?, 0);
        for id in expired {
            match Box::pin(self.drop_stage_if_due(id, actor)).await {
                Ok(has_dropped) => dropped += u64::from(has_dropped),
                Err(error) => tracing::warn!("{error}"),
            }
        }
        Ok(dropped)
    }

    /// Returns whether it was due.
    pub(super) async fn drop_stage_if_due(&self, id: BackfillId, actor: &Actor) -> Result<bool> {
        let mut locked = self.project.write(&no_assets).await?;
        locked.load_backfill(id).await?;
        let scheduler = &mut locked.mirror.scheduler;
        let is_due = scheduler.release_stage_if_due(id)?;
        let (backfill, graph) = (&scheduler.backfills[&id], scheduler.graph());
        let stage = stage_of(graph, backfill, &self.config().dir).filter(|_| is_due);
        let is_unknown = |work: &&infill_core::schedule::AssetWork| {
            work.asset.is_none_or(|asset| graph.asset(asset).spec.writes.is_none())
        };
        let unknown = backfill.asset_work.iter().find(is_unknown).map(|work| work.name.clone());
        self.project.commit(locked).await?;
        let Some(stage) = stage else { return Ok(false) };

        let (lease, log) = (take_lease(self.store()).await?, LogBuffer::new(self.secrets()));
        let dropped = StageOperator::new(&lease, &log, self.secrets()).drop_stage(&stage).await;
        dropped.map_err(|cause| {
            Error::system(format!(
                "the stage of backfill {id} could not be dropped: {cause}; `infill gc` tries again"
            ))
        })?;
        if let Some(asset) = unknown {
            tracing::warn!(
                "the configuration no longer says where {asset} is written; if a schema {} is left there, drop it",
                stage.name
            );
        }
        let mut locked = self.project.write(&no_assets).await?;
        locked.load_backfill(id).await?;
        locked.mirror.scheduler.note_stage_dropped(id, actor)?;
        locked.tx.forget_stage_data(id).await?;
        self.project.commit(locked).await.map(|_| true)
    }
}

fn abandoned_switches(Mirror { scheduler, .. }: &Mirror) -> Vec<BackfillId> {
    scheduler
        .open_switches()
        .filter(|switch| is_abandoned(scheduler, switch))
        .map(|switch| switch.backfill)
        .collect()
}

/// A refusal is kept with the backfill, where people see it, and is no fault of this process.
fn unless_refused(switched: Result<()>) -> Result<()> {
    switched.or_else(|error| if error.kind == ErrorKind::Invalid { Ok(()) } else { Err(error) })
}
