//! Carries out a publish or an undo: it records the intent, switches the data, and records the outcome.
//!
//! No lock on the store is held while the data is switched. The process holds a lease instead, like a worker's, so that
//! another can tell when it has died and finish the switch.

use std::time::Duration;

use infill_connectors::{
    LogBuffer, Stage, StageOperator, StagedAsset, SwitchFailure, fingerprints_after_switch,
};
use infill_core::catalog::{AssetSets, Graph};
use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::{self, Actor, OpenSwitch, SchedulerState, Verdict, describe_diff};
use infill_core::status::{ScanFindings, ScanFingerprint};
use infill_process::Lease;
use infill_wire::{BackfillId, DiffRequest, Error, PublishRequest, Result, Switch, Via};
use tokio::time::Instant;

use crate::leases::take_lease;
use crate::project::LockedMirror;
use crate::service::{Service, assets_of};
use crate::stage::stage_for_switch;
use crate::worker::new_row;

/// How long a switch waits for the runs in flight that use its data.
const LONGEST_WAIT_FOR_RUNS: Duration = Duration::from_secs(10);
const LOOK_FOR_RUNS_EVERY: Duration = Duration::from_millis(100);

/// A switch whose intent is in the store under this process's lease.
struct HeldSwitch {
    switch: OpenSwitch,
    stage: Stage,
    is_repeated: bool,
}

impl Service {
    pub(super) async fn switch(
        &self,
        id: BackfillId,
        direction: Switch,
        request: &PublishRequest,
        actor: &Actor,
    ) -> Result<()> {
        let (lease, deadline) =
            (take_lease(self.store()).await?, Instant::now() + LONGEST_WAIT_FOR_RUNS);
        loop {
            let mut locked = self.write_with_backfill(id).await?;
            let LockedMirror { tx, mirror, .. } = &mut locked;
            let (scheduler, backfill) = (&mirror.scheduler, &mirror.scheduler.backfills[&id]);
            let staged = tx.staged_partitions(backfill, false).await?;
            backfill.check_ready_to_switch(direction, scheduler.clock)?;

            let mut refusal =
                backfill.check_targets(scheduler.graph(), &staged).err().map(|error| error.message);
            if direction == Switch::Publishing && refusal.is_none() {
                refusal = refusal_to_publish(scheduler, backfill, &staged, request)?;
            }
            if let (None, Some(run)) =
                (&refusal, scheduler.run_in_the_way_of(&backfill.at(schedule::Phase::Succeeded)))
            {
                if Instant::now() < deadline {
                    self.project.commit(locked).await?;
                    tokio::time::sleep(LOOK_FOR_RUNS_EVERY).await;
                    continue;
                }
                refusal =
                    Some(format!("run {run} is using the same data; try again once it has ended"));
            }
            let stage = stage_for_switch(scheduler.graph(), backfill, &self.config().dir, &staged);
            let scheduler = &mut mirror.scheduler;
            let (None, Some(stage)) = (&refusal, stage) else {
                let refusal = refusal.unwrap_or_default();
                scheduler.note_refusal(id, direction, &refusal, actor)?;
                self.project.commit(locked).await?;
                return Err(refused(id, direction, &refusal));
            };
            let switch = scheduler.begin_switch(id, direction, &lease.name, actor)?;
            if staged.is_empty() {
                record_success(&mut locked, &switch, actor).await?;
                return self.project.commit(locked).await.map(drop);
            }
            scheduler.put_worker(new_row(scheduler, &lease.name));
            self.project.commit(locked).await?;
            return self
                .carry_out(HeldSwitch { switch, stage, is_repeated: false }, &lease, actor)
                .await;
        }
    }

    /// Finishes a switch whose process has died, unless another process has got there first.
    pub(super) async fn take_over(&self, id: BackfillId) -> Result<()> {
        let lease = take_lease(self.store()).await?;
        let mut locked = self.write_with_backfill(id).await?;
        let LockedMirror { tx, mirror, .. } = &mut locked;
        let (scheduler, backfill) = (&mirror.scheduler, &mirror.scheduler.backfills[&id]);
        let Some(mut switch) = scheduler
            .open_switches()
            .find(|switch| switch.backfill == id && is_abandoned(scheduler, switch))
        else {
            return self.project.commit(locked).await.map(drop);
        };
        let staged = tx.staged_partitions(backfill, false).await?;
        backfill
            .check_targets(scheduler.graph(), &staged)
            .map_err(|error| unfinished(&switch, &error.message))?;
        let Some(stage) =
            stage_for_switch(scheduler.graph(), backfill, &self.config().dir, &staged)
        else {
            return Ok(());
        };
        let scheduler = &mut mirror.scheduler;
        scheduler.take_over_switch(&mut switch, &lease.name);
        scheduler.put_worker(new_row(scheduler, &lease.name));
        self.project.commit(locked).await?;
        tracing::warn!(
            "the {} of backfill {id} was cut short, and is being finished",
            switch.direction
        );
        let actor =
            Actor { name: switch.by.clone().into(), via: Via::Engine, address: String::new() };
        self.carry_out(HeldSwitch { switch, stage, is_repeated: true }, &lease, &actor).await
    }

    async fn carry_out(
        &self,
        HeldSwitch { switch, stage, is_repeated }: HeldSwitch,
        lease: &Lease,
        actor: &Actor,
    ) -> Result<()> {
        let log = LogBuffer::new(self.secrets());
        let switched = StageOperator::new(lease, &log, self.secrets())
            .switch(&stage, switch.direction, is_repeated)
            .await;
        let mut fingerprints = Vec::new();
        for asset in stage.assets.iter().filter(|_| switched.is_ok()) {
            let set = match switch.direction {
                Switch::Publishing => {
                    asset.compared.iter().map(|(partition, _)| (*partition).into()).collect()
                }
                Switch::Undoing => asset.differing.clone(),
            };
            fingerprints.push((asset, fingerprints_after_switch(asset, set).await));
        }

        let mut locked = self.write_with_backfill(switch.backfill).await?;
        let scheduler = &mut locked.mirror.scheduler;
        let worker = scheduler
            .workers
            .iter()
            .find(|worker| worker.lease == lease.name)
            .map(|worker| worker.id);
        let is_still_held = scheduler
            .open_switches()
            .any(|open| open.run == switch.run && open.lease == lease.name);
        let Some(worker) = worker.filter(|_| is_still_held) else {
            return Err(unfinished(&switch, "this process lost its lease meanwhile"));
        };
        scheduler.end_lease(worker);
        let (chunks, dropped) = log.unsaved();
        locked.tx.clear_log(switch.run).await?;
        locked.tx.append_log(switch.run, chunks, dropped).await?;
        let outcome = match switched {
            Ok(()) => {
                record_success(&mut locked, &switch, actor).await?;
                for (asset, seen) in fingerprints {
                    save_fingerprints(&mut locked, asset, seen).await?;
                }
                Ok(())
            }
            Err(SwitchFailure::Unfinished(cause)) => Err(unfinished(&switch, &cause)),
            Err(SwitchFailure::Refused { message, mismatch, in_doubt }) => {
                let scheduler = &mut locked.mirror.scheduler;
                let [overwritten, damaged] = [&mismatch.live, &mismatch.kept]
                    .map(|named| by_asset(scheduler.graph(), named));
                let refusal =
                    describe_refusal(scheduler.graph(), &switch, message, [&overwritten, &damaged]);
                if switch.direction == Switch::Publishing {
                    scheduler.spoil(switch.backfill, &overwritten, true)?;
                    scheduler.spoil(switch.backfill, &damaged, false)?;
                }
                let differing = scheduler.backfills[&switch.backfill].judged(Verdict::Differs);
                let is_in_doubt =
                    |asset| in_doubt.contains(&scheduler.graph().asset(asset).spec.name);
                let in_doubt = differing.map(|asset, set| {
                    if is_in_doubt(asset) { set.clone() } else { PartitionSet::default() }
                });
                scheduler.abandon_switch(&switch, &refusal, &in_doubt, actor)?;
                Err(refused(switch.backfill, switch.direction, &refusal))
            }
        };
        self.project.commit(locked).await?;
        outcome
    }

    /// Begins a write, with a staged backfill and the facts of its assets.
    async fn write_with_backfill(&self, id: BackfillId) -> Result<LockedMirror> {
        let mut locked = self.project.write(&assets_of(self.backfill_summary(id).await?)).await?;
        locked.load_backfill(id).await?;
        Ok(locked)
    }
}

/// Whether the process that recorded the intent is known to be gone.
pub(super) fn is_abandoned(scheduler: &SchedulerState, switch: &OpenSwitch) -> bool {
    !scheduler.workers.iter().any(|worker| worker.lease == switch.lease)
}

/// Ends a switch that cannot be finished, and leaves all that it was switching in doubt.
pub(in crate::service) async fn give_up_switch(
    locked: &mut LockedMirror,
    switch: &OpenSwitch,
    actor: &Actor,
) -> Result<()> {
    if !is_abandoned(&locked.mirror.scheduler, switch) {
        return Err(Error::invalid(format!(
            "a process is {} backfill {} right now; let it finish",
            switch.direction, switch.backfill
        )));
    }
    locked.load_backfill(switch.backfill).await?;
    let scheduler = &mut locked.mirror.scheduler;
    let in_doubt = scheduler.backfills[&switch.backfill].judged(Verdict::Differs);
    scheduler.abandon_switch(
        switch,
        &format!("{} gave it up half way, so its partitions are interrupted", actor.name),
        &in_doubt,
        actor,
    )
}

/// Why what the store knows forbids publishing, if it does. The data itself is checked later.
fn refusal_to_publish(
    scheduler: &SchedulerState,
    backfill: &schedule::Backfill,
    staged: &[schedule::StagedPartition],
    request: &PublishRequest,
) -> Result<Option<String>> {
    let (graph, id, outdated) =
        (scheduler.graph(), backfill.id, scheduler.outdated_in_stage(backfill, staged));
    let digest = describe_diff(graph, backfill, staged, &DiffRequest::default())?.digest;
    let is_other = request.expect.as_ref().is_some_and(|expected| expected.trim() != digest);
    let unreviewed = is_other.then(|| format!("what is staged is no longer what was reviewed; look at `infill diff {id}` again, whose digest is now {digest}"));
    let [overwritten, with_changed_inputs, _] = outdated.describe(graph, id);
    Ok(unreviewed.or(overwritten).or(with_changed_inputs.filter(|_| !request.allow_stale)))
}

async fn record_success(
    LockedMirror { tx, mirror, .. }: &mut LockedMirror,
    switch: &OpenSwitch,
    actor: &Actor,
) -> Result<()> {
    let (scheduler, id) = (&mut mirror.scheduler, switch.backfill);
    let mut edits = Vec::new();
    for asset in scheduler.backfills[&id].assets().collect::<Vec<_>>() {
        edits.push((asset, tx.asset_edits(&scheduler.graph().asset(asset).spec.name).await?));
    }
    if switch.direction == Switch::Publishing {
        let staged = tx.staged_partitions(&scheduler.backfills[&id], false).await?;
        let edits: Vec<_> = edits.iter().map(|(asset, edits)| (*asset, edits.code)).collect();
        let (replaced, revision) = scheduler.finish_publishing(switch, &staged, &edits, actor)?;
        return tx.save_publication(scheduler.graph(), id, &replaced, revision).await;
    }
    let published = scheduler.backfills[&id]
        .stage_record()?
        .publication
        .map(|publication| publication.revision);
    edits.retain(|(_, edits)| Some(edits.code.max(edits.reads)) > published);
    let edited: Vec<_> = edits.iter().map(|(asset, _)| *asset).collect();
    let replaced = tx.replaced_facts(scheduler.graph(), id).await?;
    scheduler.finish_undoing(switch, &replaced, &edited, actor)
}

/// Keeps what a switch has left at a scanned path, so that the next scan takes any other fingerprint for a change.
async fn save_fingerprints(
    LockedMirror { tx, mirror, .. }: &mut LockedMirror,
    staged: &StagedAsset,
    mut seen: Vec<(Partition, ScanFingerprint)>,
) -> Result<()> {
    let graph = mirror.scheduler.graph();
    let (Some(asset), Some(scan)) = (graph.catalog.id_of(&staged.spec.name), &staged.spec.scan)
    else {
        return Ok(());
    };
    // A file that was not replaced keeps its last fingerprint, since it may hold a change that no scan has seen yet.
    let earlier = tx.sightings(graph.asset(asset), &scan.identity).await?;
    for (partition, fingerprint) in
        seen.iter_mut().filter(|(partition, _)| !staged.differing.contains(*partition))
    {
        *fingerprint = earlier.get(partition).map_or(*fingerprint, |record| record.fingerprint);
    }
    let findings = ScanFindings { fingerprints_to_store: seen, ..ScanFindings::default() };
    tx.save_sightings(graph.asset(asset), &scan.identity, &findings, mirror.scheduler.revision)
        .await
}

fn by_asset(graph: &Graph, named: &[(String, PartitionSet)]) -> AssetSets {
    named.iter().filter_map(|(name, set)| Some((graph.catalog.id_of(name)?, set.clone()))).collect()
}

fn describe_refusal(
    graph: &Graph,
    switch: &OpenSwitch,
    message: String,
    [overwritten, damaged]: [&AssetSets; 2],
) -> String {
    let (id, live, kept) = (
        switch.backfill,
        graph.describe_partitions(overwritten),
        graph.describe_partitions(damaged),
    );
    match switch.direction {
        _ if !message.is_empty() => message,
        Switch::Publishing if !overwritten.is_empty() => {
            format!(
                "the live data of {live} changed after being staged; `infill retry {id}` stages that again, with what depends on it"
            )
        }
        Switch::Publishing => format!(
            "the staged data of {kept} has been changed or removed; `infill retry {id}` stages it again"
        ),
        Switch::Undoing if !overwritten.is_empty() => {
            format!(
                "the live data of {live} is no longer what was published, and undoing would lose that change; restate it with a new backfill"
            )
        }
        Switch::Undoing => format!(
            "the replaced data of {kept} has been changed or removed; restate it with a new backfill"
        ),
    }
}

fn refused(id: BackfillId, direction: Switch, refusal: &str) -> Error {
    let verb = if direction == Switch::Publishing { "published" } else { "undone" };
    Error::invalid(format!("backfill {id} was not {verb}: {refusal}"))
}

fn unfinished(OpenSwitch { direction, backfill, run, .. }: &OpenSwitch, cause: &str) -> Error {
    Error::system(format!(
        "the {direction} of backfill {backfill} is unfinished: {cause}. Its partitions count as interrupted, and each infill command \
         tries to finish it; `infill outside {run} --end` gives it up"
    ))
}
