//! Outside runs. Each way to hear of one has a file, and this one has what they share.

pub(super) mod dag_runs;
mod import;
mod lineage;
mod track;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use infill_connectors::OutsideCall;
use infill_connectors::openlineage::describe_unmatched;
use infill_core::catalog::{Airflow, AssetId, Builder, Catalog, Graph};
use infill_core::schedule::{Actor, OutsideResult, OutsideRun, PlacedResult, SchedulerState};
use infill_core::status::{CLOCK_MARGIN_MILLIS, PartitionOutcome};
use infill_core::text::plain;
use infill_store::Transaction;
use infill_wire::{
    self as wire, DbtArtifacts, Error, OutsideState, Result, RunId, UnmatchedOutput, words,
};

use super::Service;

/// How long a report waits for an edit of the dbt project to be read, so that it is compared with the new code.
const LONGEST_RELOAD: Duration = Duration::from_secs(20);

impl Service {
    /// Up to `limit` outside runs with ids below `before`, in the reverse of the order in which infill heard of them.
    pub async fn outside_runs(
        &self,
        before: Option<RunId>,
        limit: u32,
    ) -> Result<Vec<wire::OutsideRun>> {
        Ok(self
            .store()
            .read()
            .await?
            .outside_runs(before, limit)
            .await?
            .iter()
            .map(Into::into)
            .collect())
    }

    pub async fn outside_run(&self, id: RunId) -> Result<wire::OutsideRun> {
        Ok((&find_outside_run(&mut self.store().read().await?, id).await?).into())
    }

    /// Gives up an open outside run whose end will never be reported, so that it holds nothing any more.
    pub async fn end_outside_run(&self, id: RunId, actor: &Actor) -> Result<wire::OutsideRun> {
        let needs = |scheduler: &SchedulerState| {
            Ok(scheduler
                .outside_runs
                .get(&id)
                .map(|run| run.held_assets(scheduler.graph()))
                .unwrap_or_default())
        };
        let mut locked = self.project.write(&needs).await?;
        let switch = locked.mirror.scheduler.open_switches().find(|switch| switch.run == id);
        if let Some(switch) = switch {
            super::stage::give_up_switch(&mut locked, &switch, actor).await?;
        }
        let scheduler = &mut locked.mirror.scheduler;
        if let Some(run) = scheduler.outside_runs.get(&id).cloned() {
            scheduler.log_event(actor, "end", None, format!("gave up the outside run {id}"));
            scheduler.give_up_outside_run(run, format!("{} gave it up", actor.name));
        }
        self.project.commit(locked).await?;
        self.outside_run(id).await
    }

    /// The outputs in OpenLineage events that matched no asset or no whole partition, the latest first.
    pub async fn unmatched_outputs(&self) -> Result<Vec<UnmatchedOutput>> {
        let catalog = self.catalog().await?;
        let outputs = self.store().read().await?.unmatched_outputs().await?;
        Ok(outputs.into_iter().filter_map(|output| describe_unmatched(&catalog, output)).collect())
    }

    /// Text from another system as it is stored: on one line, short, and with secrets masked.
    fn tidy(&self, text: &str) -> String {
        words::shorten(&plain(&self.secrets().mask(text.trim())), 1000)
    }

    /// A link becomes one on a page, so it has to be a web address.
    fn read_link(&self, link: Option<&str>) -> Option<String> {
        link.map(|link| self.tidy(link)).filter(|link| infill_config::parse_url(link).is_some())
    }

    async fn read_dbt_call(
        &self,
        artifacts: DbtArtifacts,
        allowed_target: Option<String>,
    ) -> Result<OutsideCall> {
        let began = tokio::time::Instant::now();
        let mut catalog: Arc<Catalog> = self.catalog().await?;
        while self.project.is_reloading() && began.elapsed() < LONGEST_RELOAD {
            tokio::time::sleep(Duration::from_millis(100)).await;
            catalog = self.catalog().await?;
        }
        let secrets = self.secrets().clone();
        let read = tokio::task::spawn_blocking(move || {
            OutsideCall::read(artifacts, allowed_target.as_deref(), &catalog, &secrets)
        });
        read.await.map_err(|error| Error::system(error.to_string()))?
    }
}

pub(super) async fn find_outside_run(tx: &mut Transaction, id: RunId) -> Result<OutsideRun> {
    let run = tx.outside_run(id).await?;
    run.ok_or_else(|| {
        Error::not_found(format!(
            "there is no outside run {id}; `infill outside` lists those that gc has left"
        ))
    })
}

/// Places each result among the store's revisions. One without times of its own has those of `run`.
async fn place(
    tx: &mut Transaction,
    scheduler: &SchedulerState,
    run: &OutsideRun,
    results: Vec<OutsideResult>,
) -> Result<Vec<PlacedResult>> {
    let (mut placed, mut edits_by_asset) = (Vec::new(), HashMap::new());
    for result in results.into_iter().filter(|result| scheduler.statuses.is_loaded(result.asset)) {
        let timing = match result.times {
            Some(times) => tx.timing_of(times, scheduler.clock).await?,
            None => run.timing,
        };
        let edits = match edits_by_asset.get(&result.asset) {
            Some(edits) => *edits,
            None => tx.asset_edits(&scheduler.graph().asset(result.asset).spec.name).await?,
        };
        edits_by_asset.insert(result.asset, edits);
        placed.push(PlacedResult { result, timing, edits });
    }
    Ok(placed)
}

/// Whether `result`, from a run of the Airflow DAG `dag`, is the work of a run of infill's own, which records it.
///
/// A DAG run that infill has cleared keeps its old id, so this goes by time. It also holds for a DAG run that infill
/// was waiting for, and whose work infill's own then replaced.
async fn is_own_dag_run(
    tx: &mut Transaction,
    scheduler: &SchedulerState,
    dag: &str,
    result: &OutsideResult,
) -> Result<bool> {
    let (graph, asset) = (scheduler.graph(), scheduler.graph().asset(result.asset));
    let has_dag = airflow_of(graph, result.asset).is_some_and(|airflow| airflow.dag == dag);
    let Some((times, partition)) = result.times.zip(result.partitions.oldest()).filter(|_| has_dag)
    else {
        return Ok(false);
    };
    let around_its_end = times.ended_at - CLOCK_MARGIN_MILLIS..times.ended_at + CLOCK_MARGIN_MILLIS;
    let mut in_flight =
        scheduler.runs.values().filter(|claim| claim.started_at <= around_its_end.end);
    Ok(in_flight.any(|claim| claim.written(graph).get(result.asset).contains(partition))
        || tx
            .had_run_on(&asset.spec.name, asset.space.to_stored(&partition.into()), around_its_end)
            .await?)
}

fn airflow_of(graph: &Graph, asset: AssetId) -> Option<&Airflow> {
    match &graph.asset(asset).spec.builder {
        Some(Builder::Airflow(airflow)) => Some(airflow),
        _ => None,
    }
}

/// The state and the error of a run that has ended with these outcomes.
fn state_after<'a>(
    outcomes: impl IntoIterator<Item = &'a PartitionOutcome>,
) -> (OutsideState, Option<String>) {
    let mut state = OutsideState::Succeeded;
    for outcome in outcomes {
        match outcome {
            PartitionOutcome::Failed { error } => {
                return (OutsideState::Failed, Some(error.clone()));
            }
            PartitionOutcome::Interrupted => state = OutsideState::Interrupted,
            PartitionOutcome::Materialized { .. } => {}
        }
    }
    (state, None)
}
