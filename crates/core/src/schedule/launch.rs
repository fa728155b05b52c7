//! Turns a plan into a backfill.

use std::collections::HashMap;

use infill_wire::{BackfillId, BackfillState, LaunchOptions, Result, words};

use super::{
    Actor, AssetWork, Backfill, BackfillProgress, CodeVersions, LaunchRecord, Phase,
    SchedulerState, StageRecord, StoredAssetPlan, UnsavedLaunch,
};
use crate::catalog::{AssetId, Graph};
use crate::plan::{Plan, Usage};
use crate::text::StableHasher;

impl SchedulerState {
    /// Opens a backfill for `plan`. No run starts until a worker asks for one.
    ///
    /// `usage` is what each asset's earlier runs took. `request_hash` is stored with the backfill,
    /// so that a repeat of the same request can be recognised.
    pub fn launch(
        &mut self,
        plan: &Plan,
        usage: &HashMap<AssetId, Usage>,
        request_hash: String,
        by: &Actor,
    ) -> Result<BackfillId> {
        let id = self.last_backfill.next();
        let backfill = self.new_backfill(id, plan, usage, request_hash, by)?;
        let detail = describe_launch(&backfill, plan);
        self.last_backfill = id;
        self.backfills.insert(id, backfill);
        self.log_event(by, "launch", Some(id), detail);
        // If all of it is blocked, it ends at once.
        self.end_or_pause_if_due(id);
        Ok(id)
    }

    /// A running backfill with the plan's work pending, and its blocked partitions blocked.
    fn new_backfill(
        &self,
        id: BackfillId,
        plan: &Plan,
        usage: &HashMap<AssetId, Usage>,
        request_hash: String,
        by: &Actor,
    ) -> Result<Backfill> {
        let graph = self.graph();
        let (mut planned, mut asset_work) = (Vec::new(), Vec::new());
        for (asset_id, _) in plan.scope.planned.iter() {
            let asset = graph.asset(asset_id);
            let earlier_usage = usage.get(&asset_id).copied().unwrap_or_default();
            let stored = stored_plan(graph, plan, asset_id, earlier_usage);
            let (name, code) = (&asset.spec.name, CodeVersions::of(asset));
            asset_work.push(AssetWork::new(&graph.catalog, name, &stored, code, Usage::default())?);
            planned.push(stored);
        }
        let record = self.launch_record(plan, &asset_work, by);
        let progress = BackfillProgress {
            settings: plan.settings.clone(),
            in_trial: plan.trial.is_some(),
            last_turn: self.revision,
            stage: plan.request.stage.then(|| {
                // Several projects, or a store and its restored backup, may stage in one database.
                let salt = StableHasher::default()
                    .add(&plan.digest)
                    .add(self.clock.0.to_be_bytes())
                    .finish_hex(3);
                StageRecord { name: format!("infill_stage_{id}_{salt}"), ..StageRecord::default() }
            }),
            ..BackfillProgress::default()
        };
        let mut backfill =
            Backfill::new(graph, id, BackfillState::Running, record, progress, asset_work);
        backfill.assign_all(&plan.work, Phase::Pending);
        backfill.assign_all(&plan.blocked, Phase::Blocked);
        let (digest, idempotency_key) = (plan.digest.clone(), plan.request.idempotency_key.clone());
        backfill.unsaved_launch =
            Some(UnsavedLaunch { planned, digest, request_hash, idempotency_key });
        Ok(backfill)
    }

    fn launch_record(&self, plan: &Plan, asset_work: &[AssetWork], by: &Actor) -> LaunchRecord {
        let left_out = plan.trial.iter().flat_map(|trial| &trial.left_out);
        let request = &plan.request;
        let options = LaunchOptions {
            only: request.only.clone(),
            all: request.all,
            upstream: plan.chosen.upstream,
            downstream: plan.chosen.downstream,
            ignore_upstream: request.ignore_upstream,
            keep_downstream: request.keep_downstream,
            full_refresh: request.full_refresh,
            reopen: request.reopen,
            stage: request.stage,
            publish: request.publish,
            batch: request.batch,
            trial: request.trial,
        };
        LaunchRecord {
            assets: asset_work.iter().map(|work| work.name.clone()).collect(),
            partitions: plan.request.partitions.trim().to_owned(),
            params: plan.request.params.clone(),
            options,
            left_out_of_trial: left_out
                .map(|asset| self.graph().asset(*asset).spec.name.clone())
                .collect(),
            created_by: by.name.to_string(),
            created_at: self.clock,
        }
    }
}

/// One asset's share of the plan, in the form that the store keeps.
fn stored_plan(graph: &Graph, plan: &Plan, id: AssetId, earlier_usage: Usage) -> StoredAssetPlan {
    let asset = graph.asset(id);
    let trial = plan.trial.as_ref().map(|trial| asset.space.to_stored_spans(trial.work.get(id)));
    StoredAssetPlan {
        calendar: asset.spec.time.as_ref().map(|time| time.calendar.stored()),
        has_keys: asset.space.keys.is_some(),
        partitions: asset.space.to_stored_spans(plan.scope.planned.get(id)),
        forced: asset.space.to_stored_spans(plan.scope.forced.get(id)),
        trial: trial.unwrap_or_default(),
        batch: plan.batching[&id].size,
        params: plan.params(graph, id),
        earlier_usage,
    }
}

/// The launch in words, for the audit trail.
fn describe_launch(backfill: &Backfill, plan: &Plan) -> String {
    let total = words::count(backfill.counts().total, "partition");
    let names = backfill.launch_record.assets.join(", ");
    let options = plan.request.command_line_options().join(" ");
    let options = if options.is_empty() { options } else { format!(" with {options}") };
    format!("launched {total} of {names}{options}")
}
