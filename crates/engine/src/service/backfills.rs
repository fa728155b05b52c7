//! Looking at backfills.

use std::borrow::Cow;
use std::collections::BTreeMap;

use infill_core::partition::PartitionSet;
use infill_core::plan::describe_blockers;
use infill_core::schedule::{Backfill, Part, Stage};
use infill_store::Tx;
use infill_wire as wire;
use infill_wire::{
    AssetProgress, BackfillDetail, BackfillFilter, BackfillId, FailureGroup, Outdated, Result, Run,
    RunId,
};

use super::{Service, assets_of, no_assets};
use crate::{Mirror, Session};

const MAX_FAILURE_GROUPS: usize = 100;

impl Service {
    /// Newest first.
    pub async fn backfills(&self, filter: &BackfillFilter) -> Result<Vec<wire::Backfill>> {
        self.store().read().await?.list_backfills(filter).await
    }

    pub async fn summary(&self, id: BackfillId) -> Result<wire::Backfill> {
        self.store().read().await?.backfill_summary(id).await
    }

    /// Newest first.
    pub async fn runs(
        &self,
        backfill: BackfillId,
        before: Option<RunId>,
        limit: u32,
    ) -> Result<Vec<Run>> {
        let mut tx = self.store().read().await?;
        tx.backfill_summary(backfill).await?;
        tx.runs(backfill, before, limit).await
    }

    pub async fn run(&self, id: RunId) -> Result<Run> {
        self.store().read().await?.run(id).await
    }

    /// Like [`Service::read`], with one backfill, which may have ended.
    pub async fn with_backfill<T>(
        &self,
        id: BackfillId,
        look: impl FnOnce(&Mirror, &Backfill) -> T,
    ) -> Result<T> {
        let Session { mut tx, mirror, .. } = self.project.read(&no_assets).await?;
        let backfill = find(&mut tx, &mirror, id).await?;
        Ok(look(&mirror, &backfill))
    }

    pub async fn backfill(&self, id: BackfillId) -> Result<BackfillDetail> {
        let needs = assets_of(self.summary(id).await?);
        let Session { mut tx, mirror, .. } = self.project.read(&needs).await?;
        let backfill = find(&mut tx, &mirror, id).await?;
        let progress = |part: &Part| AssetProgress {
            asset: part.name.clone(),
            counts: part.counts(),
            version: part.code.version.clone(),
        };
        let outdated = |part: &Part| {
            let set = part
                .at(Stage::Succeeded)
                .intersection(mirror.board.statuses.built_by_other_code(part.asset?));
            let (partitions, selection) = (set.len(), part.space.selection(&set));
            (partitions > 0).then(|| Outdated { asset: part.name.clone(), partitions, selection })
        };
        let (blocked, keep_downstream) =
            (backfill.at(Stage::Blocked), backfill.origin.keep_downstream);
        Ok(BackfillDetail {
            backfill: backfill.summary(),
            progress: backfill.parts.iter().map(progress).collect(),
            estimate: backfill.estimate(mirror.board.graph()),
            running: mirror
                .board
                .runs
                .values()
                .filter(|run| run.backfill == id)
                .map(Run::from)
                .collect(),
            waiting: mirror.board.waiting(&backfill),
            failures: failure_groups(&mut tx, &backfill).await?,
            blockers: describe_blockers(
                &mirror.board.statuses,
                &blocked,
                backfill.unfinished(),
                keep_downstream,
            ),
            outdated: backfill.parts.iter().filter_map(outdated).collect(),
        })
    }

    /// Returns once it has ended, or has paused and its runs have ended. Needs [`Service::following`].
    pub async fn wait(&self, id: BackfillId, mut watch: impl FnMut(&wire::Backfill)) -> Result<()> {
        let mut changes = self.changes();
        let mut backfill = self.summary(id).await?;
        loop {
            watch(&backfill);
            if backfill.is_at_rest() {
                return Ok(());
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            changes.changed().await.ok();
            // A store that fails is reported by the follower, and may well come back.
            backfill = self.summary(id).await.unwrap_or(backfill);
        }
    }
}

async fn find<'a>(tx: &mut Tx, mirror: &'a Mirror, id: BackfillId) -> Result<Cow<'a, Backfill>> {
    match mirror.board.backfills.get(&id) {
        Some(open) => Ok(Cow::Borrowed(open)),
        None => tx.backfill(mirror.board.graph(), id).await.map(Cow::Owned),
    }
}

/// Each failed partition counts once, under its latest error. The largest groups come first.
async fn failure_groups(tx: &mut Tx, backfill: &Backfill) -> Result<Vec<FailureGroup>> {
    if backfill.counts().failed == 0 {
        return Ok(Vec::new());
    }
    let mut unexplained: Vec<PartitionSet> =
        backfill.parts.iter().map(|part| part.at(Stage::Failed).clone()).collect();
    let mut groups: BTreeMap<(usize, String), (RunId, PartitionSet)> = BTreeMap::new();
    for failure in tx.failures(backfill.id).await? {
        let Some(index) = backfill.part_named(&failure.asset) else { continue };
        let Some(span) = backfill.parts[index].space.restore(&failure.window) else { continue };
        let failed = unexplained[index].intersection(&span.into());
        if !failed.is_empty() {
            unexplained[index].remove(&failed);
            groups
                .entry((index, failure.error))
                .or_insert((failure.run, PartitionSet::default()))
                .1
                .add(&failed);
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, (_, set))| std::cmp::Reverse(set.len()));
    let group = |((index, error), (run, set)): ((usize, String), (RunId, PartitionSet))| {
        let Part { name, space, .. } = &backfill.parts[index];
        FailureGroup {
            asset: name.clone(),
            error,
            partitions: set.len(),
            selection: space.selection(&set),
            run,
        }
    };
    Ok(groups.into_iter().take(MAX_FAILURE_GROUPS).map(group).collect())
}
