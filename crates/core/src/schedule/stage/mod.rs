//! Staged backfills, which build aside and are then published, discarded or undone.
//!
//! Such a backfill is scheduled like any other, but its runs change no fact. Each partition is compared with the live
//! one instead, and the backfill keeps the verdict as [`Verdict`]s. They are an overlay on the statuses, by which it
//! skips the dependants of what came out the same. `switch` has the publishing and the undoing, and `diff` the review.

mod comparison;
mod diff;
mod switch;

use std::borrow::Cow;

use infill_wire::{
    BackfillId, BackfillState, Error, Result, RunId, StageStatus, Switch, spelled_enum,
};
use serde::{Deserialize, Serialize};

pub use self::comparison::{ColumnFigures, Comparison, SampleRow, Side};
pub use self::diff::describe_diff;
pub use self::switch::{OpenSwitch, Outdated};
use super::{Actor, AssetWork, Backfill, Claim, ENGINE, Phase, RunReport, SchedulerState};
use crate::catalog::{AssetId, AssetSets, WebhookEvent};
use crate::partition::{Partition, PartitionSet, Span, StoredSpan};
use crate::status::{Content, DefinitionId, PartitionOutcome, Revision, Statuses};
use crate::time::{self, UnixMillis, UnixSeconds};

spelled_enum! {
    /// What a staged backfill has found out about a partition. Several can hold at once.
    Verdict {
        /// A run may have left something of it in the stage, so it is never skipped.
        Tried = "tried",
        /// Some run of it has got as far as a comparison.
        Compared = "compared",
        /// Its staged data is not the live data.
        Differs = "differs",
        /// Publishing it is a change to its readers.
        Changes = "changes",
        /// A writer that told infill nothing has changed its live data.
        Overwritten = "overwritten",
        /// It has to be staged again before the backfill can be published.
        Spoiled = "spoiled",
    }
}

/// What has become of a backfill's stage. It is stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StageRecord {
    /// Safe in the name of a schema and of a folder, and different for every backfill of every store.
    pub name: String,
    pub staged_at: Option<UnixMillis>,
    pub publication: Option<Publication>,
    pub undone_at: Option<UnixMillis>,
    pub discarded_at: Option<UnixMillis>,
    /// When its data is to be dropped. That is never while the backfill is open.
    pub kept_until: Option<UnixMillis>,
    pub is_dropped: bool,
    pub switch: Option<Switch>,
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Publication {
    pub at: UnixMillis,
    /// When the switch of the data began.
    pub began: Revision,
    /// When the facts were recorded.
    pub revision: Revision,
}

/// The last successful staged run of one partition. It is stored as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedBuild {
    pub run: RunId,
    pub began: Revision,
    pub began_at: Option<UnixSeconds>,
    pub definition: DefinitionId,
    pub data_version: Option<String>,
    pub is_empty: bool,
    /// The identity of the asset's `writes` at the time.
    pub target: String,
    pub comparison: Comparison,
}

/// A staged build that the store has yet to save.
#[derive(Debug)]
pub struct UnsavedStagedBuild {
    pub backfill: BackfillId,
    pub asset: String,
    pub partition: StoredSpan,
    pub build: StagedBuild,
}

/// A partition that is ready to be published, or has been.
#[derive(Clone, Debug)]
pub struct StagedPartition {
    pub work_index: usize,
    pub partition: Partition,
    pub build: StagedBuild,
}

impl StageRecord {
    pub fn status(&self) -> StageStatus {
        let format = |instant: Option<UnixMillis>| instant.map(|at| time::format_utc(at.seconds()));
        let can_be_undone =
            self.publication.is_some() && self.undone_at.is_none() && !self.is_dropped;
        StageStatus {
            name: self.name.clone(),
            staged_at: format(self.staged_at),
            published_at: format(self.publication.map(|publication| publication.at)),
            undone_at: format(self.undone_at),
            undo_until: format(self.kept_until.filter(|_| can_be_undone)),
            discarded_at: format(self.discarded_at),
            switch: self.switch,
            refusal: self.refusal.clone(),
        }
    }
}

impl AssetWork {
    /// The partitions of which `verdict` holds.
    pub fn judged(&self, verdict: Verdict) -> &PartitionSet {
        &self.verdicts[verdict as usize]
    }

    fn judge(&mut self, set: &PartitionSet, verdict: Verdict, holds: bool) {
        let judged = &mut self.verdicts[verdict as usize];
        if holds {
            judged.add(set)
        } else {
            judged.remove(set)
        }
        self.unsaved.add(set);
    }

    /// The partitions that stand in the stage as they will after publishing.
    fn settled(&self) -> PartitionSet {
        self.at(Phase::Succeeded).union(self.at(Phase::Skipped))
    }
}

impl Backfill {
    pub fn is_staged(&self) -> bool {
        self.progress.stage.is_some()
    }

    /// The inputs whose live status does not hold up a run: those that the backfill will build, or has staged.
    pub fn provided(&self) -> Cow<'_, AssetSets> {
        let mut provided = Cow::Borrowed(&self.unfinished);
        for work in self.asset_work.iter().filter(|_| self.is_staged()) {
            work.asset.into_iter().for_each(|asset| provided.to_mut().add(asset, &work.settled()));
        }
        provided
    }

    /// The partitions of `candidates` that would be fresh if what is staged so far were published.
    pub(super) fn fresh_in_stage(
        &self,
        statuses: &Statuses,
        asset: AssetId,
        candidates: &PartitionSet,
    ) -> PartitionSet {
        let (graph, Some(work)) = (&statuses.graph, self.work_on(asset)) else {
            return PartitionSet::default();
        };
        let untried = candidates.difference(work.judged(Verdict::Tried));
        let mut fresh = statuses.fresh_but_for_stale_inputs(asset, &untried, work.params_hash);
        for edge in graph.catalog.staling_inputs(asset) {
            let inputs = graph.upstream_of(edge, &fresh);
            let mut culprits = statuses.spreading_staleness(edge.upstream, &inputs);
            if let Some(input) = self.work_on(edge.upstream) {
                culprits.remove(&input.settled());
                if !self.launch_record.options.keep_downstream {
                    culprits.add(&inputs.intersection(input.judged(Verdict::Changes)));
                }
            }
            fresh.remove(&graph.readers_among(edge, &fresh, &culprits));
        }
        fresh
    }

    /// The stage, or the error for a command that needs one.
    pub fn stage_record(&self) -> Result<&StageRecord> {
        self.progress.stage.as_ref().ok_or_else(|| {
            Error::invalid(format!("backfill {} built the live data directly; launch one with --stage to review it first", self.id))
        })
    }

    pub(super) fn change_stage(&mut self, change: impl FnOnce(&mut StageRecord)) {
        if let Some(stage) = &mut self.progress.stage {
            change(stage);
            self.is_unsaved = true;
        }
    }
}

impl SchedulerState {
    /// The partitions of an asset that open backfills have staged, or are still to.
    pub fn staged(&self, asset: AssetId) -> PartitionSet {
        let mut staged = PartitionSet::default();
        for backfill in self
            .backfills
            .values()
            .filter(|backfill| backfill.is_staged() && !backfill.state.has_ended())
        {
            backfill
                .work_on(asset)
                .into_iter()
                .for_each(|work| staged.add(work.at(Phase::Succeeded)));
            staged.add(backfill.unfinished.get(asset));
        }
        staged
    }

    /// Keeps the results of a staged run with its backfill, in place of changing any fact.
    pub(super) fn record_staged_run(
        &mut self,
        claim: &Claim,
        work_index: usize,
        span: &Span,
        report: &mut RunReport,
    ) {
        let Some(backfill) = self.backfills.get_mut(&claim.backfill) else { return };
        let (statuses, work) = (&self.statuses, &mut backfill.asset_work[work_index]);
        let writes = work.asset.and_then(|asset| statuses.graph.asset(asset).spec.writes.as_ref());
        for (partition, result) in span.partitions().zip(&mut report.partitions) {
            let set = PartitionSet::from(Span::from(partition));
            work.judge(&set, Verdict::Tried, true);
            let (mut differs, mut changes) = (false, false);
            if let PartitionOutcome::Materialized { data_version, content } = &result.outcome
                && let Some(comparison) = result.comparison.take()
            {
                let is_as_read = work.asset.is_some_and(|asset| {
                    statuses.fact(asset, partition).is_as_its_readers_saw_it()
                });
                differs = comparison.differs;
                changes =
                    differs || !is_as_read || work.judged(Verdict::Overwritten).contains(partition);
                work.judge(&set, Verdict::Compared, true);
                work.judge(&set, Verdict::Spoiled, false);
                let build = StagedBuild {
                    run: claim.id,
                    began: claim.began,
                    began_at: claim.began_at,
                    definition: claim.definition,
                    data_version: data_version.clone(),
                    is_empty: *content == Content::Empty,
                    target: writes.map(|writes| writes.identity.clone()).unwrap_or_default(),
                    comparison: *comparison,
                };
                let (asset, partition) =
                    (claim.asset.clone(), work.space.to_stored(&partition.into()));
                self.changes.staged_builds.push(UnsavedStagedBuild {
                    backfill: claim.backfill,
                    asset,
                    partition,
                    build,
                });
            }
            work.judge(&set, Verdict::Differs, differs);
            work.judge(&set, Verdict::Changes, changes);
        }
    }

    /// Leaves a staged backfill that has built everything waiting for its review.
    pub(super) fn await_review(&mut self, id: BackfillId) {
        let clock = self.clock;
        let Some(backfill) = self.backfills.get_mut(&id) else { return };
        backfill.set_state(BackfillState::Staged);
        backfill.change_stage(|stage| (stage.staged_at, stage.refusal) = (Some(clock), None));
        self.log_event(ENGINE, "stage", Some(id), "it is staged".to_owned());
        self.notify_webhooks(id, WebhookEvent::Staged);
    }

    /// The instant until which the data of a stage that ends now is kept.
    pub(super) fn end_of_keeping(&self) -> UnixMillis {
        self.clock + self.graph().catalog.project.keep_undo.as_millis().min(1 << 47) as i64
    }

    /// Gives up what a backfill has staged. The caller then drops the data, and calls [`Self::note_stage_dropped`].
    pub fn discard(&mut self, id: BackfillId, by: &Actor) -> Result<()> {
        let clock = self.clock;
        let backfill = self.backfill_mut(id)?;
        let stage = backfill.stage_record()?;
        let problem = if stage.discarded_at.is_some() {
            return Ok(());
        } else if stage.publication.is_some() {
            format!("has been published; `infill undo {id}` puts the replaced data back")
        } else if stage.switch.is_some() {
            "is being published; wait for that, and then undo it".to_owned()
        } else if backfill.counts().running > 0 {
            format!("has runs in flight; stop them first with `infill cancel {id}`")
        } else {
            let was_open = !backfill.state.has_ended();
            backfill.cancel_queued_work();
            backfill.set_state(BackfillState::Cancelled);
            backfill.progress.ended_at.get_or_insert(clock);
            backfill.change_stage(|stage| {
                (stage.discarded_at, stage.kept_until, stage.refusal) =
                    (Some(clock), Some(clock), None)
            });
            self.log_event(by, "discard", Some(id), "discarded what it had staged".to_owned());
            if was_open {
                self.notify_webhooks(id, WebhookEvent::Cancelled);
            }
            return Ok(());
        };
        Err(Error::invalid(format!("backfill {id} {problem}")))
    }

    /// Whether the data of a stage is due to be dropped. If so, nothing can use it once this has been saved.
    pub fn release_stage_if_due(&mut self, id: BackfillId) -> Result<bool> {
        let clock = self.clock;
        let backfill = self.backfill_mut(id)?;
        let stage = backfill.stage_record()?;
        if stage.is_dropped
            || stage.switch.is_some()
            || stage.kept_until.is_none_or(|until| until > clock)
        {
            return Ok(false);
        }
        if stage.publication.is_none() && stage.discarded_at.is_none() {
            self.discard(id, ENGINE)?;
        }
        Ok(true)
    }

    pub fn note_stage_dropped(&mut self, id: BackfillId, by: &Actor) -> Result<()> {
        self.backfill_mut(id)?.change_stage(|stage| stage.is_dropped = true);
        self.log_event(by, "gc", Some(id), "dropped the data that its stage held".to_owned());
        Ok(())
    }
}
