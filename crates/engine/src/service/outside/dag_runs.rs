//! Records the runs that a scan has found of an asset's Airflow DAG.

use infill_connectors::{FoundPartitions, ListedDagRun};
use infill_core::catalog::{Asset, AssetId, Builder};
use infill_core::partition::{PartitionSet, TimeAxis};
use infill_core::schedule::{Actor, Hold, OutsideResult, OutsideRun, PlacedResult, SchedulerState};
use infill_core::status::{ClockTimes, PartitionOutcome, Timing};
use infill_core::text::StableHasher;
use infill_store::Transaction;
use infill_wire::{OutsideSource, OutsideState, Result};

use super::{is_own_dag_run, state_after};

/// A DAG run that no scan has seen for this long no longer shows as running.
const SILENCE_MILLIS: i64 = 3_600_000;

/// What is new about one DAG run.
pub struct DagRunNews {
    dag_run: ListedDagRun,
    known: Option<OutsideRun>,
    asset: AssetId,
    timing: Timing,
    /// Absent while it runs, and if it leaves nothing to record.
    pub result: Option<PlacedResult>,
    is_running: bool,
}

/// Identifies a scan of the DAG's runs. When this changes, runs that matched no partition may come to, so the
/// next scan lists them all again.
pub fn scan_identity(asset: &Asset) -> String {
    let mut hasher = StableHasher::default();
    if let Some(Builder::Airflow(airflow)) = &asset.spec.builder {
        hasher.add(&airflow.url).add(&airflow.dag).add([u8::from(airflow.is_dated_by_end)]);
    }
    let keys = asset.space.keys.as_ref().map(|keys| &keys.as_text().hash);
    hasher
        .add(
            serde_json::json!([asset.space.time.as_ref().map(TimeAxis::to_stored), keys])
                .to_string(),
        )
        .finish_hex(8)
}

/// Several assets may have one DAG, and each has an outside run of its own. A DAG run that is cleared starts anew.
fn identity_of(dag_run: &ListedDagRun, asset: &str) -> String {
    let (ListedDagRun { dag, id, times, .. }, mut hasher) = (dag_run, StableHasher::default());
    format!(
        "airflow {}",
        hasher.add(dag).add(id).add(times.began_at.0.to_be_bytes()).add(asset).finish_hex(16)
    )
}

pub async fn find_news(
    tx: &mut Transaction,
    scheduler: &SchedulerState,
    id: AssetId,
    found: &FoundPartitions,
) -> Result<Vec<DagRunNews>> {
    let asset = scheduler.graph().asset(id);
    let (mut news, edits) = (Vec::new(), tx.asset_edits(&asset.spec.name).await?);
    for dag_run in
        found.dag_runs.iter().filter(|dag_run| found.data.was_looked_at(dag_run.partition))
    {
        let known = tx.outside_run_known_as(&identity_of(dag_run, &asset.spec.name)).await?;
        let ended_at = if dag_run.is_running {
            scheduler.clock.max(dag_run.times.began_at)
        } else {
            dag_run.times.ended_at
        };
        let times = ClockTimes { ended_at, ..dag_run.times };
        let outcome = dag_run.outcome.clone().unwrap_or(PartitionOutcome::Interrupted);
        let result = OutsideResult {
            times: Some(times),
            ..OutsideResult::new(id, dag_run.partition.into(), outcome)
        };
        let is_recorded = match &known {
            Some(run) if run.ended_at.is_some() => {
                dag_run.outcome.is_none() || tx.has_outside_result(run.id, asset, &result).await?
            }
            _ => false,
        };
        let is_own = !is_recorded && is_own_dag_run(tx, scheduler, &dag_run.dag, &result).await?;
        let has_no_effect = is_own || (dag_run.outcome.is_none() && !dag_run.is_running);
        if is_recorded || (has_no_effect && !known.as_ref().is_some_and(OutsideRun::is_open)) {
            continue;
        }
        let timing = tx.timing_of(times, scheduler.clock).await?;
        let result = (!has_no_effect && !dag_run.is_running).then_some(PlacedResult {
            result,
            timing,
            edits,
        });
        news.push(DagRunNews {
            dag_run: dag_run.clone(),
            known,
            asset: id,
            timing,
            result,
            is_running: dag_run.is_running && !is_own,
        });
    }
    Ok(news)
}

pub fn record_news(scheduler: &mut SchedulerState, news: &[DagRunNews], actor: &Actor) {
    for DagRunNews { dag_run, known, asset, timing, result, is_running } in news {
        let graph = scheduler.graph().clone();
        let mut run = known.clone().unwrap_or_else(|| {
            let (identity, job) = (
                identity_of(dag_run, &graph.asset(*asset).spec.name),
                format!("{} {}", dag_run.dag, dag_run.id),
            );
            scheduler.new_outside_run(
                OutsideSource::Airflow,
                identity,
                infill_core::text::plain(&job),
                &actor.name,
            )
        });
        run.family = OutsideRun::family_of_dag_run(&dag_run.dag, &dag_run.id);
        (run.link, run.started_at, run.timing) =
            (Some(dag_run.link.clone()), dag_run.times.began_at, *timing);
        if *is_running {
            run.holds =
                vec![Hold::new(&graph, *asset, Some(&PartitionSet::from(dag_run.partition)))];
            (run.state, run.error, run.ended_at) = (OutsideState::Running, None, None);
            (run.was_seen_running, run.expires_at) = (true, scheduler.clock + SILENCE_MILLIS);
        } else {
            run.holds.clear();
            (run.state, run.error) = state_after(&dag_run.outcome);
            run.ended_at = Some(dag_run.times.ended_at);
            scheduler.record_outside_results(&mut run, Vec::from_iter(result.clone()));
        }
        scheduler.put_outside_run(run);
    }
}
