//! Records calls of dbt from the artifacts that they have left.

use std::collections::HashSet;

use infill_connectors::{CallResults, OutsideCall};
use infill_core::catalog::AssetSets;
use infill_core::schedule::{Actor, SchedulerState};
use infill_wire::{Error, ImportRequest, ImportResult, OutsideSource, Result, words};

use super::{Service, place, state_after};
use crate::project::LockedMirror;

impl Service {
    /// Records each call that is new to the store. If any is refused, none is recorded.
    pub async fn import(&self, request: ImportRequest, actor: &Actor) -> Result<ImportResult> {
        let ImportRequest { calls: artifacts, allow_target, link, dry_run } = request;
        if artifacts.is_empty() {
            return Err(Error::invalid(
                "`calls` is empty; give the `run_results` and the `manifest` of a call of dbt",
            ));
        }
        let mut calls: Vec<OutsideCall> = Vec::new();
        for artifacts in artifacts {
            calls.push(self.read_dbt_call(artifacts, allow_target.clone()).await?);
        }
        calls.sort_by_key(|call| call.times.began_at);
        let needs = |scheduler: &SchedulerState| {
            Ok(calls.iter().flat_map(|call| call.assets(&scheduler.graph().catalog)).collect())
        };
        let mut locked = if dry_run {
            self.project.read(&needs).await?
        } else {
            self.project.write(&needs).await?
        };
        let LockedMirror { tx, mirror, .. } = &mut locked;
        let scheduler = &mut mirror.scheduler;

        let (mut imported, mut seen) =
            (ImportResult { dry_run, ..ImportResult::default() }, HashSet::new());
        for call in &calls {
            if !seen.insert(&call.identity) || tx.has_recorded_dbt_call(&call.identity).await? {
                imported.skipped += call.model_count();
                continue;
            }
            let CallResults { results, skipped, warnings } =
                call.results(scheduler.graph(), &AssetSets::default());
            imported.runs += u64::from(!results.is_empty());
            imported.partitions +=
                results.iter().map(|result| result.partitions.len()).sum::<u64>();
            imported.skipped += skipped;
            imported.warnings.extend(warnings);
            if dry_run || results.is_empty() {
                continue;
            }
            let mut run = scheduler.new_outside_run(
                OutsideSource::Dbt,
                call.identity.clone(),
                call.command.clone(),
                &actor.name,
            );
            (run.state, run.error) = state_after(results.iter().map(|result| &result.outcome));
            (run.started_at, run.ended_at) = (call.times.began_at, Some(call.times.ended_at));
            run.link = self.read_link(link.as_deref());
            let placed = place(tx, scheduler, &run, results).await?;
            scheduler.record_outside_results(&mut run, placed);
            scheduler.put_outside_run(run);
        }
        if !dry_run && imported.runs > 0 {
            let detail = format!(
                "imported {} of dbt, with {}",
                words::count(imported.runs, "run"),
                words::count(imported.partitions, "partition")
            );
            scheduler.log_event(actor, "import", None, detail);
            self.project.commit(locked).await?;
        }
        Ok(imported)
    }
}
