//! Records runs from their OpenLineage events.
//!
//! Each event is added to those that came before it, and the run is then judged afresh from all of them. A result
//! that has been recorded already is left alone, so an event that comes twice changes nothing.

use infill_connectors::openlineage::{
    Ending, MatchedOutput, Output, RunEvent, Story, describe_unmatched, match_output,
};
use infill_core::catalog::{AssetId, AssetSets};
use infill_core::schedule::{Actor, Hold, OutsideResult, OutsideRun, SchedulerState};
use infill_core::status::{Extent, PartitionOutcome};
use infill_core::time;
use infill_store::Transaction;
use infill_wire::{
    LineageResult, OutsideSource, OutsideState, Result, RunId, TRACK_TOKEN_PREFIX, UnmatchedOutput,
};

use super::{Service, airflow_of, is_own_dag_run, place, state_after};
use crate::project::LockedMirror;

/// How long a run may be silent before it is given up, unless its assets have a `timeout`.
const DEFAULT_SILENCE_MILLIS: i64 = 12 * 3_600_000;

impl Service {
    /// Takes in one event, as JSON.
    pub async fn report_lineage(&self, json: &[u8], actor: &Actor) -> Result<LineageResult> {
        let Some(mut event) = RunEvent::parse(json)? else { return Ok(LineageResult::default()) };
        event.story.error = event.story.error.map(|error| self.tidy(&error));
        event.story.link = self.read_link(event.story.link.as_deref());
        let masked = |Output { namespace, name }| Output {
            namespace: self.tidy(&namespace),
            name: self.tidy(&name),
        };
        event.story.outputs = event.story.outputs.into_iter().map(masked).collect();

        // The outputs may have been named by an earlier event, so any asset with a `dataset` may be needed.
        let needs = |scheduler: &SchedulerState| {
            let assets = scheduler.graph().catalog.assets.iter().enumerate();
            Ok(assets.filter(|(_, asset)| asset.spec.dataset.is_some()).map(|(id, _)| id).collect())
        };
        let mut locked = self.project.write(&needs).await?;
        let LockedMirror { tx, mirror, .. } = &mut locked;
        let scheduler = &mut mirror.scheduler;
        let known = tx.outside_run_known_as(&event.identity).await?;
        let earlier: Option<Story> =
            known.as_ref().and_then(|run| serde_json::from_value(run.events.clone()).ok());
        let story =
            earlier.clone().map_or(event.story.clone(), |earlier| earlier.with(event.story));
        let mut run = known.unwrap_or_else(|| {
            scheduler.new_outside_run(
                OutsideSource::OpenLineage,
                event.identity,
                self.tidy(&event.job),
                &actor.name,
            )
        });

        run.alias = event.alias.or(run.alias);
        for task in &event.skipped_tasks {
            take_back_success(tx, scheduler, task).await?;
        }
        let (matched, unmatched) = match_outputs(tx, scheduler, &story, &run.job).await?;
        let catalog = &scheduler.graph().catalog;
        let described = unmatched
            .iter()
            .filter_map(|output| describe_unmatched(catalog, output.clone()))
            .collect();
        let mut answer = LineageResult { run: Some(run.id), partitions: 0, unmatched: described };
        let results = results_of(tx, scheduler, &story, matched).await?;
        let is_repeated = earlier.as_ref() == Some(&story);
        if story.ending.is_some() {
            answer.partitions = record_end(tx, scheduler, &mut run, &story, results).await?;
        } else if !is_repeated {
            hold(tx, scheduler, &mut run, &story, &results).await?;
        }
        if !is_repeated || answer.partitions > 0 {
            tx.save_unmatched_outputs(&unmatched, scheduler.clock).await?;
            (run.link, run.events) = (story.link.clone(), serde_json::json!(story));
            scheduler.put_outside_run(run);
        }
        self.project.commit(locked).await.map(|_| answer)
    }
}

/// Airflow's provider reports a task that skips itself as complete, with all its outputs.
async fn take_back_success(
    tx: &mut Transaction,
    scheduler: &mut SchedulerState,
    task: &str,
) -> Result<()> {
    let Some(mut run) = tx.outside_run_known_as(task).await? else { return Ok(()) };
    let Ok(mut story @ Story { ending: Some((Ending::Completed, ended_at)), .. }) =
        serde_json::from_value(run.events.clone())
    else {
        return Ok(());
    };
    story.ending = Some((Ending::Skipped, ended_at));
    let (mut matched, _) = match_outputs(tx, scheduler, &story, &run.job).await?;
    matched.retain(|matched| {
        !airflow_of(scheduler.graph(), matched.asset)
            .is_some_and(|airflow| airflow.skipped_is_empty)
    });
    let results = results_of(tx, scheduler, &story, matched).await?;
    if record_end(tx, scheduler, &mut run, &story, results).await? > 0 {
        scheduler.put_outside_run(OutsideRun { events: serde_json::json!(story), ..run });
    }
    Ok(())
}

async fn match_outputs(
    tx: &mut Transaction,
    scheduler: &SchedulerState,
    story: &Story,
    job: &str,
) -> Result<(Vec<MatchedOutput>, Vec<UnmatchedOutput>)> {
    let (mut all_matched, mut unmatched) = (Vec::new(), Vec::new());
    for output @ Output { namespace, name } in &story.outputs {
        let matched = match_output(scheduler.graph(), output, story.nominal_time);
        let problem = matched.iter().find_map(|matched| matched.problem.clone());
        if matched.is_empty() || problem.is_some() {
            let ([reason, fix], last_seen) =
                (problem.unwrap_or_default(), time::format_utc(scheduler.clock.seconds()));
            unmatched.push(UnmatchedOutput {
                namespace: namespace.clone(),
                name: name.clone(),
                job: job.to_owned(),
                reason,
                fix,
                last_seen,
            });
        } else {
            tx.forget_unmatched_output(namespace, name).await?;
        }
        all_matched.extend(matched);
    }
    Ok((all_matched, unmatched))
}

/// What the run writes, apart from what a run that it is part of records. Until it has ended, the outcome is
/// that of a run that never does.
async fn results_of(
    tx: &mut Transaction,
    scheduler: &SchedulerState,
    story: &Story,
    matched: Vec<MatchedOutput>,
) -> Result<Vec<OutsideResult>> {
    let of_parents = assets_of_parents(tx, scheduler, story).await?;
    let outcome = story.outcome().unwrap_or(PartitionOutcome::Interrupted);
    let matched = || matched.iter().filter(|matched| !of_parents.contains(&matched.asset));
    let whole: AssetSets =
        matched().map(|matched| (matched.asset, matched.whole.clone())).collect();
    let touched: AssetSets =
        matched().map(|matched| (matched.asset, matched.touched.clone())).collect();
    let mut results = Vec::new();
    for (sets, extent) in [(touched.difference(&whole), Extent::Part), (whole, Extent::Whole)] {
        for (asset, set) in sets.iter() {
            let result = OutsideResult {
                extent,
                times: Some(story.times()),
                ..OutsideResult::new(asset, set.clone(), outcome.clone())
            };
            match &story.dag {
                Some(dag) if is_own_dag_run(tx, scheduler, dag, &result).await? => {}
                _ => results.push(result),
            }
        }
    }
    Ok(results)
}

/// The assets of the runs whose `$INFILL_PARENT_RUN` the events mention.
async fn assets_of_parents(
    tx: &mut Transaction,
    scheduler: &SchedulerState,
    story: &Story,
) -> Result<Vec<AssetId>> {
    let mut names = Vec::new();
    for mention in &story.mentions {
        if mention.starts_with(TRACK_TOKEN_PREFIX) {
            names.extend(
                tx.outside_run_known_as(mention).await?.iter().flat_map(OutsideRun::asset_names),
            );
        } else if let Some(id) = mention.split('-').nth(1).and_then(|id| id.parse::<RunId>().ok()) {
            let claim = tx.claim_of(id).await?.filter(|claim| claim.remote_name() == *mention);
            // A DAG run keeps its name when a person clears it later, so only its time says whose work it is.
            let is_a_dag_run = |name: &String| {
                let asset = scheduler.graph().catalog.id_of(name).filter(|_| story.dag.is_some());
                asset.is_some_and(|asset| airflow_of(scheduler.graph(), asset).is_some())
            };
            names.extend(claim.map(|claim| claim.asset).filter(|name| !is_a_dag_run(name)));
        }
    }
    Ok(names.iter().filter_map(|name| scheduler.graph().catalog.id_of(name)).collect())
}

/// Makes a run that is going on hold what it writes.
async fn hold(
    tx: &mut Transaction,
    scheduler: &mut SchedulerState,
    run: &mut OutsideRun,
    story: &Story,
    results: &[OutsideResult],
) -> Result<()> {
    let graph = scheduler.graph().clone();
    let written: AssetSets =
        results.iter().map(|result| (result.asset, result.partitions.clone())).collect();
    run.holds = written.iter().map(|(asset, set)| Hold::new(&graph, asset, Some(set))).collect();
    run.timing = tx.timing_of(story.times(), scheduler.clock).await?;
    (run.state, run.error, run.family) = (OutsideState::Running, None, story.family);
    (run.started_at, run.was_seen_running) = (story.first_at, true);
    let timeouts = written.assets().into_iter().map(|asset| graph.asset(asset).spec.timeout);
    let silences = timeouts.map(|timeout| {
        timeout.map_or(DEFAULT_SILENCE_MILLIS, |timeout| timeout.as_millis() as i64)
    });
    run.expires_at = scheduler.clock + silences.max().unwrap_or(DEFAULT_SILENCE_MILLIS);
    give_up_earlier_tries(scheduler, run, &written);
    Ok(())
}

/// A job that is killed reports no end, and its next try has another id.
fn give_up_earlier_tries(scheduler: &mut SchedulerState, run: &OutsideRun, written: &AssetSets) {
    let is_earlier_try = |other: &&OutsideRun| {
        (other.source, &other.job) == (run.source, &run.job)
            && other.id != run.id
            && other.started_at < run.started_at
            && other.named(scheduler.graph()).difference(written).is_empty()
    };
    for earlier in
        scheduler.outside_runs.values().filter(is_earlier_try).cloned().collect::<Vec<_>>()
    {
        scheduler.give_up_outside_run(
            earlier,
            format!("it reported no end before the outside run {} of the same job began", run.id),
        );
    }
}

/// Returns how many partitions have a new result.
async fn record_end(
    tx: &mut Transaction,
    scheduler: &mut SchedulerState,
    run: &mut OutsideRun,
    story: &Story,
    results: Vec<OutsideResult>,
) -> Result<u64> {
    let written: AssetSets =
        results.iter().map(|result| (result.asset, result.partitions.clone())).collect();
    let mut news = Vec::new();
    for result in results {
        if !tx.has_outside_result(run.id, scheduler.graph().asset(result.asset), &result).await? {
            news.push(result);
        }
    }
    let times = story.times();
    (run.state, run.error) = state_after(&story.outcome());
    (run.started_at, run.ended_at) = (times.began_at, Some(times.ended_at));
    (run.family, run.lacks_beginning) = (story.family, !story.has_start);
    run.holds.clear();
    give_up_earlier_tries(scheduler, run, &written);
    let count = news.iter().map(|result| result.partitions.len()).sum();
    if count > 0 {
        let placed = place(tx, scheduler, run, news).await?;
        scheduler.record_outside_results(run, placed);
    }
    Ok(count)
}
