//! Follows a job that `infill track` has wrapped: gives it its locks, keeps its log, and records its end.

use infill_connectors::{CallResults, OutsideCall, TrackedOutput};
use infill_core::catalog::{AssetId, AssetSets, Graph};
use infill_core::log::LogChunk;
use infill_core::schedule::{
    Actor, Claim, Hold, Obstacles, OutsideResult, OutsideRun, SchedulerState, unknown_backfill,
};
use infill_core::status::{PartitionOutcome, Timing};
use infill_store::Transaction;
use infill_wire::{
    Error, OutsideSource, OutsideState, Result, ScanRequest, ScanResult, TRACK_TOKEN_PREFIX,
    TrackEnding, TrackExit, TrackReply, TrackRequest, TrackedAssets, TrackedGuest, words,
};

use super::{Service, airflow_of, place, state_after};
use crate::mirror::no_assets;
use crate::project::LockedMirror;

/// A tracked job that has been silent for this long is given up. It speaks every few seconds.
const SILENCE_MILLIS: i64 = 30_000;
/// A request that brings no news is written down only once this much of that time has gone.
const RENEWAL_MILLIS: i64 = 4_000;
/// A log keeps this much of its start, and as much of its end.
const LOG_BYTES_AT_EACH_END: u64 = 5_000_000;
const LONGEST_JOB_SECONDS: f64 = 1e9;

impl Service {
    /// Scans the sources that a job is about to read. A scan after the job could not tell that it had read them.
    pub async fn scan_inputs_of(
        &self,
        writes: &TrackedAssets,
        actor: &Actor,
    ) -> Result<ScanResult> {
        let graph = self.project.read(&no_assets).await?.mirror.scheduler.graph().clone();
        let written = chosen_assets(&graph, writes)?;
        let inputs = written
            .iter()
            .flat_map(|asset| graph.catalog.staling_inputs(*asset))
            .map(|edge| edge.upstream);
        let sources =
            inputs.filter(|input| !written.contains(input)).map(|input| &graph.asset(input).spec);
        let mut names: Vec<&str> = sources
            .filter(|spec| spec.is_source() && spec.scan.is_some())
            .map(|spec| &*spec.name)
            .collect();
        names.sort_unstable();
        names.dedup();
        self.scan_named(&names, &ScanRequest { keep_going: true, ..ScanRequest::default() }, actor)
            .await
    }

    /// Takes in how a tracked job stands, and says whether it may start.
    pub async fn track(&self, mut request: TrackRequest, actor: &Actor) -> Result<TrackReply> {
        let random = request.token.strip_prefix(TRACK_TOKEN_PREFIX).unwrap_or_default();
        if !(1..=64).contains(&random.len())
            || !random.bytes().all(|byte| byte.is_ascii_alphanumeric())
        {
            return Err(Error::invalid(format!(
                "`token` must be {TRACK_TOKEN_PREFIX} and then 1 to 64 letters and digits"
            )));
        }
        let mut reply = TrackReply::default();
        let mut call = None;
        if let Some(artifacts) = request.ending.as_mut().and_then(|ending| ending.dbt.take()) {
            match self.read_dbt_call(artifacts, request.allow_target.clone()).await {
                Ok(read) => call = Some(read),
                Err(refusal) => reply.warnings.push(format!("nothing is recorded of {refusal}")),
            }
        }
        if request.seconds_running.is_none() {
            // With no worker at hand, nothing else would notice that the runs in its way are those of a dead one.
            self.project.record_lost_workers().await?;
        }
        let needs = |scheduler: &SchedulerState| {
            let (graph, mut open) = (scheduler.graph(), scheduler.outside_runs.values());
            let held =
                open.find(|run| run.identity == request.token).map(|run| run.held_assets(graph));
            let mut assets =
                held.unwrap_or_else(|| chosen_assets(graph, &request.writes).unwrap_or_default());
            assets.extend(call.iter().flat_map(|call| call.assets(&graph.catalog)));
            Ok(assets)
        };
        let mut locked = self.project.write(&needs).await?;
        let LockedMirror { tx, mirror, .. } = &mut locked;
        let scheduler = &mut mirror.scheduler;
        // This very write may have given the run up, which the store does not know yet.
        let unsaved = scheduler
            .changes
            .outside_runs
            .values()
            .find(|run| run.identity == request.token)
            .cloned();
        let known = if unsaved.is_some() {
            unsaved
        } else {
            tx.outside_run_known_as(&request.token).await?
        };
        let mut run = match known.clone() {
            Some(run) => run,
            None => match self.register(scheduler, &request, actor, &mut reply.warnings)? {
                Some(run) => run,
                None => return Ok(reply),
            },
        };

        if run.ended_at.is_none() {
            match request.seconds_running {
                Some(seconds) => note_running(tx, scheduler, &mut run, seconds).await?,
                None if request.ending.is_none() => {
                    begin_or_wait(scheduler, &mut run, request.preempt, &mut reply)
                }
                None => {}
            }
            self.append_tracked_log(tx, &mut run, &request).await?;
            if let Some(ending) = &request.ending {
                reply.warnings.extend(
                    self.record_ending(tx, scheduler, &mut run, ending, call.as_ref()).await?,
                );
                scheduler.log_event(
                    actor,
                    "track",
                    None,
                    format!(
                        "the outside run {} {}: {}",
                        run.id,
                        run.state,
                        words::shorten(&run.job, 200)
                    ),
                );
            }
        }
        reply.run = Some((&run).into());
        if known.as_ref() != Some(&run)
            || (run.is_open() && !(0..RENEWAL_MILLIS).contains(&(scheduler.clock - run.heard_at)))
        {
            run.expires_at = scheduler.clock + SILENCE_MILLIS;
            scheduler.put_outside_run(run);
        }
        self.project.commit(locked).await.map(|_| reply)
    }

    /// Lets a backfill that a tracked job waits for run inside the job's locks. The backfill records what it builds.
    pub async fn admit_guest(
        &self,
        TrackedGuest { token, backfill }: &TrackedGuest,
    ) -> Result<TrackReply> {
        let mut locked = self.project.write_no_results(&no_assets).await?;
        let scheduler = &mut locked.mirror.scheduler;
        if *backfill > scheduler.last_backfill {
            return Err(unknown_backfill(*backfill));
        }
        let host = scheduler.outside_runs.values().find(|run| run.identity == *token);
        let Some((host, guest)) = host.zip(scheduler.backfills.get(backfill)) else {
            return Ok(TrackReply::default());
        };
        let reply = TrackReply { run: Some(host.into()), ..TrackReply::default() };
        let planned: AssetSets = guest
            .asset_work
            .iter()
            .filter_map(|work| Some((work.asset?, work.planned.clone())))
            .collect();
        let hosts =
            host.inside.iter().filter_map(|id| scheduler.outside_runs.get(id)).chain([host]);
        for mut host in
            hosts.filter(|host| !host.guests.contains(backfill)).cloned().collect::<Vec<_>>()
        {
            host.guests.push(*backfill);
            host.hand_over(scheduler.graph(), &planned);
            scheduler.put_outside_run(host);
        }
        self.project.commit(locked).await.map(|_| reply)
    }

    /// Returns `None` if all that the job writes belongs to a run of infill's own that it is inside.
    fn register(
        &self,
        scheduler: &mut SchedulerState,
        request: &TrackRequest,
        actor: &Actor,
        warnings: &mut Vec<String>,
    ) -> Result<Option<OutsideRun>> {
        // If the store was out of reach for a while, "yesterday" is still the day before the job began.
        let age = request.seconds_running.unwrap_or(0.0).clamp(0.0, LONGEST_JOB_SECONDS) as i64;
        let graph = Graph::new(scheduler.graph().catalog.clone(), scheduler.graph().now - age);
        let assets = chosen_assets(&graph, &request.writes)?;
        let is_partitioned = |asset: &AssetId| graph.asset(*asset).spec.is_partitioned();
        let partitioned: Vec<AssetId> = assets.iter().copied().filter(is_partitioned).collect();
        let mut named: AssetSets = assets
            .iter()
            .filter(|asset| !is_partitioned(asset))
            .map(|asset| (*asset, graph.all_partitions(*asset)))
            .collect();
        let has_selection = !request.partitions.trim().is_empty();
        if has_selection && !partitioned.is_empty() {
            let selected = graph.select(&partitioned, &request.partitions)?;
            warnings.extend(selected.warnings);
            named.add_all(&selected.sets.into_iter().collect());
        }
        let hold = |asset: AssetId| {
            Hold::new(
                &graph,
                asset,
                Some(named.get(asset)).filter(|_| has_selection || !is_partitioned(&asset)),
            )
        };
        let holds: Vec<Hold> = assets.into_iter().map(hold).collect();

        let last_run = scheduler.last_run;
        let mut run = scheduler.new_outside_run(
            OutsideSource::Track,
            request.token.clone(),
            self.tidy(&request.job),
            &actor.name,
        );
        (run.holds, run.link) = (holds, self.read_link(request.link.as_deref()));
        join_parents(scheduler, &mut run, request);
        if run.holds.is_empty() {
            scheduler.last_run = last_run;
            return Ok(None);
        }
        Ok(Some(run))
    }

    async fn append_tracked_log(
        &self,
        tx: &mut Transaction,
        run: &mut OutsideRun,
        request: &TrackRequest,
    ) -> Result<()> {
        if request.log.is_empty() || request.log_position < run.log_received {
            return Ok(());
        }
        let chunk = LogChunk {
            position: run.log_stored,
            bytes: self.secrets().mask(&request.log).as_bytes().to_vec(),
        };
        (run.log_received, run.log_stored) =
            (request.log_position.saturating_add(request.log.len() as u64), chunk.end());
        tx.append_log(
            run.id,
            vec![chunk],
            LOG_BYTES_AT_EACH_END..run.log_stored.saturating_sub(LOG_BYTES_AT_EACH_END),
        )
        .await
    }

    /// Returns warnings.
    async fn record_ending(
        &self,
        tx: &mut Transaction,
        scheduler: &mut SchedulerState,
        run: &mut OutsideRun,
        ending: &TrackEnding,
        call: Option<&OutsideCall>,
    ) -> Result<Vec<String>> {
        let error = ending.error.as_deref().map(|error| self.tidy(error));
        let exit = match ending.exit {
            TrackExit::Succeeded => PartitionOutcome::with_data(None),
            TrackExit::Failed => PartitionOutcome::Failed {
                error: error.clone().unwrap_or_else(|| "it failed".to_owned()),
            },
            TrackExit::Killed | TrackExit::NotStarted => PartitionOutcome::Interrupted,
        };
        let (mut results, mut warnings) = (Vec::new(), Vec::new());
        if ending.exit != TrackExit::NotStarted && run.was_seen_running {
            // Results that were imported while the job was still going on are not recorded twice.
            let mut call = call;
            if let Some(identity) = call.map(|call| &call.identity) {
                if tx.outside_run_known_as(identity).await?.is_some() {
                    call = None;
                } else {
                    run.alias = Some(identity.clone());
                }
            }
            (results, warnings) = self.results_of_job(scheduler, run, ending, &exit, call);
        }
        let (state, first_error) =
            state_after(results.iter().map(|result| &result.outcome).chain([&exit]));
        (run.state, run.error, run.ended_at) =
            (state, first_error.or(error), Some(scheduler.clock));
        let placed = place(tx, scheduler, run, results).await?;
        scheduler.record_outside_results(run, placed);
        Ok(warnings)
    }

    fn results_of_job(
        &self,
        scheduler: &SchedulerState,
        run: &OutsideRun,
        ending: &TrackEnding,
        exit: &PartitionOutcome,
        call: Option<&OutsideCall>,
    ) -> (Vec<OutsideResult>, Vec<String>) {
        let graph = scheduler.graph();
        let (assets, mut named) = (run.held_assets(graph), run.named(graph));
        let CallResults { mut results, mut warnings, .. } =
            call.map(|call| call.results(graph, &named)).unwrap_or_default();
        // The job's locks order it among other writes, and more exactly than dbt's times could.
        results.iter_mut().for_each(|result| result.times = None);
        // Only dbt's results say which of its models it built. A call that was killed may have been at any of them.
        if run.events["dbt"] == true && (call.is_some() || *exit != PartitionOutcome::Interrupted) {
            named = named.map(|asset, set| {
                if graph.asset(asset).spec.dbt_model().is_some() {
                    Default::default()
                } else {
                    set.clone()
                }
            });
        }
        let (reported, problem) =
            TrackedOutput { graph, assets: &assets, named: &named, secrets: self.secrets() }
                .results(&ending.output, exit);
        results.extend(reported);
        warnings.extend(problem);
        for parent in run.inside.iter().filter_map(|id| scheduler.runs.get(id)) {
            let its_own = parent.written(graph);
            results
                .iter_mut()
                .for_each(|result| result.partitions.remove(its_own.get(result.asset)));
        }
        if results.is_empty() && run.guests.is_empty() && run.events["dbt"] != true {
            warnings.push("the job named no partition, so no status changes; pass -p, or report each in $INFILL_OUTPUT".to_owned());
        }
        (results, warnings)
    }
}

fn chosen_assets(
    graph: &Graph,
    TrackedAssets { assets, exclude, dbt }: &TrackedAssets,
) -> Result<Vec<AssetId>> {
    if !dbt {
        // No pattern would mean every asset.
        graph.catalog.choose(assets)?;
    }
    let mut chosen =
        graph.catalog.choose_whole_assets(&infill_wire::asset_patterns(assets, exclude))?;
    chosen.retain(|asset| !assets.is_empty() || graph.asset(*asset).spec.dbt_model().is_some());
    if chosen.is_empty() {
        return Err(Error::invalid(
            "--dbt: infill.toml has no [dbt] with models; `infill init --dbt DIR` shows one",
        ));
    }
    Ok(chosen)
}

/// Notes the runs that the job is part of, and leaves to those of infill's own what they are building.
fn join_parents(scheduler: &SchedulerState, run: &mut OutsideRun, request: &TrackRequest) {
    let graph = scheduler.graph();
    run.events = serde_json::json!({ "dbt": request.writes.dbt });
    if let Some([dag, dag_run]) = &request.dag_run {
        run.family = OutsideRun::family_of_dag_run(dag, dag_run);
    }
    if let Some(parent) = scheduler
        .outside_runs
        .values()
        .find(|parent| Some(&parent.identity) == request.parent.as_ref())
    {
        run.inside.extend(parent.inside.iter().chain([&parent.id]));
        run.family = parent.family;
    }
    let held = run.held(graph);
    let is_parent = |claim: &&Claim| {
        // A DAG run that infill has cleared keeps its old id, and is known by its DAG and its partition.
        let is_its_dag_run = |[dag, dag_run]: &[String; 2]| {
            let airflow =
                graph.catalog.id_of(&claim.asset).and_then(|asset| airflow_of(graph, asset));
            let has_dag = airflow.is_some_and(|airflow| airflow.dag == *dag);
            *dag_run == claim.remote_name()
                || (has_dag && !held.intersection(&claim.written(graph)).is_empty())
        };
        request.parent == Some(claim.remote_name())
            || request.dag_run.as_ref().is_some_and(is_its_dag_run)
    };
    for claim in scheduler.runs.values().filter(is_parent) {
        let hosts =
            scheduler.outside_runs.values().filter(|host| host.guests.contains(&claim.backfill));
        run.inside.extend(hosts.map(|host| host.id).chain([claim.id]));
        run.holds.retain(|hold| hold.spans.is_some() || hold.asset != claim.asset);
        run.hand_over(graph, &claim.written(graph));
    }
}

fn begin_or_wait(
    scheduler: &mut SchedulerState,
    run: &mut OutsideRun,
    preempt: bool,
    reply: &mut TrackReply,
) {
    if run.state == OutsideState::Running {
        return;
    }
    (run.state, run.error) = (OutsideState::Waiting, None);
    let Obstacles { own, outside } = scheduler.obstacles_to(run);
    let describe_own = |claim: &Claim| {
        format!(
            "run {} of backfill {} ({})",
            claim.id,
            claim.backfill,
            format!("{} {}", claim.asset, claim.first_key).trim_end()
        )
    };
    reply.waits_for.extend(own.iter().map(|id| describe_own(&scheduler.runs[id])));
    reply.waits_for.extend(outside.iter().map(|id| {
        format!("the outside run {id} ({})", words::shorten(&scheduler.outside_runs[id].job, 60))
    }));
    reply.can_preempt = !own.is_empty();
    if reply.waits_for.is_empty() {
        scheduler.begin_outside_run(run);
    } else if preempt {
        run.preempts = own;
    }
}

/// A job may be running without leave, because the store was out of reach or it would wait no longer. One that was
/// given up for its silence holds its locks again.
async fn note_running(
    tx: &mut Transaction,
    scheduler: &SchedulerState,
    run: &mut OutsideRun,
    seconds: f64,
) -> Result<()> {
    if !run.was_seen_running {
        let millis = (seconds.clamp(0.0, LONGEST_JOB_SECONDS) * 1000.0) as i64;
        (run.started_at, run.began_at) =
            (scheduler.clock - millis, Some(scheduler.graph().now - millis / 1000));
        run.timing = Timing { began: tx.revision_before(run.started_at).await?, reported: None };
        run.was_seen_running = true;
    }
    (run.state, run.error) = (OutsideState::Running, None);
    Ok(())
}
