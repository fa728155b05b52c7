//! Reads backfills and their runs, and waits for a backfill to end.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use infill_core::partition::PartitionSet;
use infill_core::plan::describe_blockers;
use infill_core::schedule::{AssetWork, Backfill, Phase, failure_cause};
use infill_core::status::Statuses;
use infill_store::Transaction;
use infill_wire as wire;
use infill_wire::{
    AssetProgress, BackfillDetail, BackfillFilter, BackfillId, FailureGroup, Outdated, Result, Run,
    RunId, words,
};

use super::{Service, assets_of};
use crate::Mirror;
use crate::mirror::no_assets;
use crate::project::LockedMirror;

const MAX_FAILURE_GROUPS: usize = 100;

/// The least time between two reports of progress, which lets one read serve a burst of changes.
const SHORTEST_PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

impl Service {
    /// The backfills that match `filter`, newest first.
    pub async fn backfills(&self, filter: &BackfillFilter) -> Result<Vec<wire::Backfill>> {
        self.store().read().await?.list_backfills(filter).await
    }

    /// A backfill's state and counts. This is much cheaper than [`Service::backfill_detail`], since
    /// it does not use the mirror.
    pub async fn backfill_summary(&self, id: BackfillId) -> Result<wire::Backfill> {
        self.store().read().await?.backfill_summary(id).await
    }

    /// At most `limit` runs of a backfill, newest first. `before` is the last run of the previous
    /// page.
    pub async fn runs(
        &self,
        backfill: BackfillId,
        before: Option<RunId>,
        limit: u32,
    ) -> Result<Vec<Run>> {
        let mut tx = self.store().read().await?;
        // This makes an unknown backfill an error rather than an empty list.
        tx.backfill_summary(backfill).await?;
        tx.runs(backfill, before, limit).await
    }

    pub async fn run(&self, id: RunId) -> Result<Run> {
        self.store().read().await?.run(id).await
    }

    /// Calls `inspect` with the mirror and one backfill, which may have ended. Unlike
    /// [`Service::with_mirror`], it loads no facts.
    pub async fn with_backfill<T>(
        &self,
        id: BackfillId,
        inspect: impl FnOnce(&Mirror, &Backfill) -> T,
    ) -> Result<T> {
        let LockedMirror { mut tx, mirror, .. } = self.project.read(&no_assets).await?;
        let backfill = find_backfill(&mut tx, &mirror, id).await?;
        Ok(inspect(&mirror, &backfill))
    }

    /// A backfill with the progress of each asset, its runs in flight, and why any of it has failed
    /// or is held up.
    pub async fn backfill_detail(&self, id: BackfillId) -> Result<BackfillDetail> {
        let needs = assets_of(self.backfill_summary(id).await?);
        let LockedMirror { mut tx, mirror, .. } = self.project.read(&needs).await?;
        let backfill = find_backfill(&mut tx, &mirror, id).await?;
        let progress = |work: &AssetWork| AssetProgress {
            asset: work.name.clone(),
            counts: work.counts(),
            version: work.code.version.clone(),
        };
        let outdated = |work: &AssetWork| {
            // Until it is published, the live partitions are not what it has built.
            backfill
                .progress
                .stage
                .iter()
                .all(|stage| stage.publication.is_some() && stage.undone_at.is_none())
                .then_some(())?;
            let set = work
                .at(Phase::Succeeded)
                .intersection(mirror.scheduler.statuses.built_by_other_code(work.asset?));
            let (partitions, selection) = (set.len(), work.space.selection(&set));
            (partitions > 0).then(|| Outdated { asset: work.name.clone(), partitions, selection })
        };
        let (blocked, options) = (backfill.at(Phase::Blocked), &backfill.launch_record.options);
        let estimate = mirror.scheduler.estimate_pending(&backfill);
        // What has failed in a stage keeps its live status, which is not why its readers are blocked.
        let mut explained = backfill.provided().into_owned();
        if backfill.is_staged() {
            explained.add_all(&backfill.at(Phase::Failed));
        }
        let mut outdated_in_stage = Default::default();
        if backfill.state == wire::BackfillState::Staged
            && backfill.stage_record()?.switch.is_none()
        {
            outdated_in_stage = mirror
                .scheduler
                .outdated_in_stage(&backfill, &tx.staged_partitions(&backfill, false).await?);
        }
        Ok(BackfillDetail {
            backfill: backfill.summary(),
            progress: backfill.asset_work.iter().map(progress).collect(),
            seconds_left: mirror.scheduler.seconds_left(&backfill, &estimate),
            resumes_at: backfill
                .next_opening(mirror.scheduler.graph())
                .filter(|_| {
                    backfill.state == wire::BackfillState::Running && backfill.counts().pending > 0
                })
                .map(infill_core::time::format_utc),
            estimate,
            running: mirror
                .scheduler
                .runs
                .values()
                .filter(|run| run.backfill == id)
                .map(Run::from)
                .collect(),
            waiting: mirror.scheduler.waiting(&backfill),
            failures: failure_groups(&mut tx, &backfill).await?,
            blockers: describe_blockers(
                &mirror.scheduler.statuses,
                &blocked,
                &explained,
                options.keep_downstream,
                options.full_refresh,
            ),
            outdated: backfill.asset_work.iter().filter_map(outdated).collect(),
            outdated_in_stage: outdated_in_stage.all().len(),
            warnings: (backfill.asset_work.iter())
                .flat_map(|work| warnings_about(&mirror.scheduler.statuses, &backfill, work))
                .chain(
                    outdated_in_stage.describe(mirror.scheduler.graph(), id).into_iter().flatten(),
                )
                .collect(),
        })
    }

    /// The run whose log best explains a backfill's failures. It takes far less time than grouping them all.
    pub async fn latest_failed_run(&self, backfill: &wire::Backfill) -> Result<Option<RunId>> {
        let (id, is_staged) = (backfill.id.unwrap_or_default(), backfill.stage.is_some());
        self.store().read().await?.latest_failed_run(id, is_staged).await
    }

    /// How many of the partitions that a backfill did not build are still not materialized. It is 0
    /// once other work has repaired them all.
    pub async fn unrepaired(&self, backfill: &wire::Backfill) -> Result<u64> {
        let needs = assets_of(backfill.clone());
        let LockedMirror { mut tx, mirror, .. } = self.project.read(&needs).await?;
        let backfill = find_backfill(&mut tx, &mirror, backfill.id.unwrap_or_default()).await?;
        let statuses = &mirror.scheduler.statuses;
        let still_undone = |phase: Phase| {
            backfill.at(phase).map(|asset, set| statuses.not_materialized(asset, set)).len()
        };
        Ok([Phase::Failed, Phase::Blocked, Phase::Cancelled].map(still_undone).iter().sum())
    }

    /// Returns once the backfill has ended, or has paused and its runs have ended. Call it inside
    /// [`Service::while_following_changes`].
    pub async fn wait_for_backfill(
        &self,
        id: BackfillId,
        mut on_progress: impl FnMut(&wire::Backfill),
    ) -> Result<()> {
        let mut changes = self.changes();
        let mut backfill = self.backfill_summary(id).await?;
        loop {
            on_progress(&backfill);
            if backfill.is_at_rest() {
                return Ok(());
            }
            tokio::time::sleep(SHORTEST_PROGRESS_INTERVAL).await;
            tokio::select! {
                _ = changes.changed() => {}
                gone = self.until_store_is_gone() => return Err(gone),
            }
            // If the store is failing, `follow_store` reports it. It may well come back, so the
            // wait goes on.
            backfill = self.backfill_summary(id).await.unwrap_or(backfill);
        }
    }
}

/// Says what a backfill's counts and blockers leave unexplained about its work on one asset.
fn warnings_about(statuses: &Statuses, backfill: &Backfill, work: &AssetWork) -> Vec<String> {
    let Some(asset) = work.asset else { return Vec::new() };
    let (name, mut warnings) = (&work.name, Vec::new());
    let describe = |set: &PartitionSet| {
        let selection = words::shorten(&work.space.selection(set), 80);
        format!("{} of {name} ({selection})", words::count(set.len(), "partition"))
    };
    let without_files = work.at(Phase::Succeeded).intersection(&statuses.of(asset).left_nothing);
    if let Some(scan) =
        statuses.graph.asset(asset).spec.scan.as_ref().filter(|_| !without_files.is_empty())
    {
        warnings.push(format!(
            "{}: the path of `scan` is probably wrong, since {} left nothing there, and no other has \
             any files; correct it, or have the command report \"status\": \"empty\"",
            scan.place,
            describe(&without_files)
        ));
    }
    let too_late = statuses.graph.final_among(asset, work.at(Phase::Blocked));
    if !too_late.is_empty() && !backfill.launch_record.options.reopen {
        warnings.push(format!(
            "{} became final before being built; launch again with --reopen, or mark them",
            describe(&too_late)
        ));
    }
    warnings
}

/// Borrows an open backfill from the mirror, or reads an ended one from the store.
pub(super) async fn find_backfill<'a>(
    tx: &mut Transaction,
    mirror: &'a Mirror,
    id: BackfillId,
) -> Result<Cow<'a, Backfill>> {
    match mirror.scheduler.backfills.get(&id) {
        Some(open) => Ok(Cow::Borrowed(open)),
        None => tx.load_backfill(mirror.scheduler.graph(), id).await.map(Cow::Owned),
    }
}

/// Groups the failed partitions by asset and cause, with the largest group first. Each partition
/// counts once, under its latest error.
async fn failure_groups(tx: &mut Transaction, backfill: &Backfill) -> Result<Vec<FailureGroup>> {
    /// The partitions of one asset that failed from one cause.
    struct Group {
        latest_run: RunId,
        latest_error: String,
        partitions: PartitionSet,
    }

    if backfill.counts().failed == 0 {
        return Ok(Vec::new());
    }
    // Failures come newest first, and each takes its partitions out of these sets, so that an older
    // failure finds only the partitions that no later one has explained.
    let mut unexplained: Vec<PartitionSet> =
        backfill.asset_work.iter().map(|work| work.at(Phase::Failed).clone()).collect();
    let mut groups: BTreeMap<(usize, String), Group> = BTreeMap::new();
    for failure in tx.failed_attempts(backfill).await? {
        let Some(work_index) = backfill.work_index_of(&failure.asset) else { continue };
        let Some(span) = backfill.asset_work[work_index].space.restore(&failure.window) else {
            continue;
        };
        let failed = unexplained[work_index].intersection(&span.into());
        if !failed.is_empty() {
            unexplained[work_index].remove(&failed);
            let cause = failure_cause(&failure.error, &failure.window.key);
            let empty = Group {
                latest_run: failure.run,
                latest_error: failure.error,
                partitions: PartitionSet::default(),
            };
            groups.entry((work_index, cause)).or_insert(empty).partitions.add(&failed);
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| Reverse(group.partitions.len()));
    let largest =
        groups.into_iter().take(MAX_FAILURE_GROUPS).map(|((work_index, cause), group)| {
            let AssetWork { name, space, .. } = &backfill.asset_work[work_index];
            FailureGroup {
                asset: name.clone(),
                error: group.latest_error,
                cause,
                partitions: group.partitions.len(),
                selection: space.selection(&group.partitions),
                spoken: space.spoken(&group.partitions),
                run: group.latest_run,
            }
        });
    Ok(largest.collect())
}
