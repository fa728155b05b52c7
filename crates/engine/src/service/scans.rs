//! Scans, which adopt the data that is there already and notice when it changes.
//!
//! A connector looks at the data, with no lock held, and returns a fingerprint for each partition. Those
//! are compared with the fingerprints that were last taken, and the differences are recorded as marks,
//! so that statuses have only one set of rules.

use infill_connectors::{FoundPartitions, MAX_HASHED_ROWS, ScanTarget};
use infill_core::catalog::{Asset, AssetId, AssetSets, Direction, Scan, ScanMethod};
use infill_core::partition::{PartitionSet, Span};
use infill_core::plan::leave_out_unusable;
use infill_core::schedule::{Actor, ENGINE, SchedulerState};
use infill_core::status::{AssetScan, Revision, ScanFindings, ScanMark};
use infill_core::text::StableHasher;
use infill_wire::{Error, ErrorKind, Result, ScanRequest, ScanResult, ScannedAsset, words};

use super::Service;
use super::outside::dag_runs::{self, DagRunNews};
use super::scan_failures::FailedScan;
use super::scan_warnings::warnings_across_assets;
use crate::mirror::no_assets;
use crate::project::LockedMirror;

/// What a connector saw of one asset's data.
struct Observation {
    asset: Asset,
    scan: Scan,
    found: FoundPartitions,
    /// The store's revision when the connector began to look. The observation says nothing of what
    /// was built after that.
    began: Revision,
}

/// How an observation differs from what the store knows.
struct Comparison<'a> {
    observation: &'a Observation,
    /// The asset's id in the present graph, which may have been rebuilt since the observation.
    asset_id: AssetId,
    findings: ScanFindings,
    /// A scan of DAG runs has these in place of findings.
    dag_runs: Vec<DagRunNews>,
    /// Whether the asset has never been scanned in this way before.
    is_first_scan: bool,
}

impl Service {
    /// Scans the chosen assets and, unless this is a dry run, records what has changed. If any asset's
    /// scan fails, nothing is recorded of the others unless the request has `keep_going`.
    pub async fn scan(&self, request: &ScanRequest, actor: &Actor) -> Result<ScanResult> {
        let graph = self.project.read(&no_assets).await?.mirror.scheduler.graph().clone();
        let patterns = infill_wire::asset_patterns(&request.assets, &request.exclude);
        let mut assets = graph.catalog.choose_whole_assets(&patterns)?;
        assets.retain(|asset| graph.asset(*asset).spec.scan.is_some());
        if assets.is_empty() {
            return Err(Error::invalid(
                "no chosen asset has a `scan`; give one a path such as \"data/{{ start_date }}/*.parquet\", a query or a command",
            ));
        }
        let refusals = leave_out_unusable(&graph, &mut assets, &request.assets)?;
        let names: Vec<&str> = assets.iter().map(|asset| &*graph.asset(*asset).spec.name).collect();
        let mut scanned = self.scan_named(&names, request, actor).await?;
        scanned.warnings.extend(refusals);
        Ok(scanned)
    }

    /// Scans the assets with these names, whichever `request` has, and keeps track of those that fail.
    pub(super) async fn scan_named(
        &self,
        names: &[&str],
        request: &ScanRequest,
        actor: &Actor,
    ) -> Result<ScanResult> {
        let mut failed = Vec::new();
        let observations = self.observe(names, &request.partitions, &mut failed).await?;
        let scanned = self.record_observations(&observations, &mut failed, request, actor).await;
        if !request.dry_run {
            let assets = scanned.iter().flat_map(|scanned| &scanned.assets);
            let succeeded: Vec<&str> = assets.map(|asset| &*asset.asset).collect();
            self.note_scan_outcomes(&succeeded, &failed).await?;
        }
        let failures = failed.iter().map(|failed| self.describe_failure(failed)).collect();
        Ok(ScanResult { failures, ..scanned? })
    }

    /// Has the connectors look at the assets' data, with no lock held.
    async fn observe(
        &self,
        names: &[&str],
        selection: &str,
        failed: &mut Vec<FailedScan>,
    ) -> Result<Vec<Observation>> {
        let mirror = self.project.read(&no_assets).await?.mirror;
        let (graph, began) = (mirror.scheduler.graph().clone(), mirror.scheduler.revision);
        drop(mirror);
        let mut usable = Vec::new();
        for id in names.iter().filter_map(|name| graph.catalog.id_of(name)) {
            match graph.check_usable(id) {
                Ok(()) => usable.push(id),
                Err(refusal) => failed.push((graph.asset(id).spec.name.clone(), refusal)),
            }
        }
        let selected: Option<AssetSets> = match selection.trim() {
            "" => None,
            _ => Some(graph.select(&usable, selection)?.sets.into_iter().collect()),
        };
        let target = |id: AssetId| {
            let (asset, within) =
                (graph.asset(id), selected.as_ref().map(|sets| sets.get(id).clone()));
            let is_left_out = within.as_ref().is_some_and(|within| within.is_empty());
            let scan = asset.spec.scan.clone().filter(|_| !is_left_out)?;
            Some(ScanTarget { asset: asset.clone(), scan, within, seen_until: None })
        };
        let mut targets: Vec<ScanTarget> = usable.into_iter().filter_map(target).collect();
        for target in
            targets.iter_mut().filter(|target| matches!(target.scan.method, ScanMethod::DagRuns))
        {
            target.scan.identity = dag_runs::scan_identity(&target.asset);
            let mut tx = self.store().read().await?;
            target.seen_until =
                tx.dag_runs_seen_until(&target.asset.spec.name, &target.scan.identity).await?;
        }
        let results = infill_connectors::scan_assets(&targets, graph.now, self.secrets()).await;
        let mut observations = Vec::new();
        for (ScanTarget { asset, scan, .. }, result) in targets.into_iter().zip(results) {
            match result {
                Ok(found) => observations.push(Observation { asset, scan, found, began }),
                Err(error) => failed.push((asset.spec.name.clone(), error)),
            }
        }
        Ok(observations)
    }

    /// Records the observations as one scan, so that the times of inputs and readers are compared.
    async fn record_observations(
        &self,
        observations: &[Observation],
        failed: &mut Vec<FailedScan>,
        request: &ScanRequest,
        actor: &Actor,
    ) -> Result<ScanResult> {
        let stop_unless_keeping_going = |failed: &[FailedScan]| match failed.first() {
            Some((_, error)) if !request.keep_going => Err(error.clone()),
            _ => Ok(()),
        };
        let needs = |scheduler: &SchedulerState| {
            let catalog = &scheduler.graph().catalog;
            let id_of = |observation: &Observation| catalog.id_of(&observation.asset.spec.name);
            let scanned: Vec<AssetId> = observations.iter().filter_map(id_of).collect();
            Ok(catalog.lineage(&scanned, Direction::Down))
        };

        // Most repeats find nothing new, so the first comparison is made without the write lock.
        let mut locked = self.project.read(&needs).await?;
        let comparisons = compare_with_store(&mut locked, observations, failed).await?;
        stop_unless_keeping_going(failed)?;
        if request.dry_run || !comparisons.iter().any(Comparison::has_something_to_record) {
            let scanned = summarise(&locked.mirror.scheduler, &comparisons);
            return Ok(ScanResult { recorded: !request.dry_run, ..scanned });
        }
        drop(locked);

        let mut locked = self.project.write(&needs).await?;
        let comparisons = compare_with_store(&mut locked, observations, failed).await?;
        stop_unless_keeping_going(failed)?;
        let scanned = summarise(&locked.mirror.scheduler, &comparisons);
        if request.expect.as_ref().is_some_and(|digest| digest.trim() != scanned.digest) {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the data has changed since the scan was previewed, so nothing was recorded; scan again",
            ));
        }
        record(&mut locked.mirror.scheduler, &comparisons, actor);
        save_fingerprints(&mut locked, &comparisons).await?;
        self.project.commit(locked).await?;
        Ok(ScanResult { recorded: true, ..scanned })
    }
}

impl Observation {
    /// Whether there were rows, and none was about a partition that the asset has. That is more likely
    /// a fault of the scan than the loss of all the data, so nothing is concluded from it.
    fn matches_nothing(&self) -> bool {
        self.found.unmatched_rows > 0
            && self.found.data.fingerprints.is_empty()
            && self.found.dag_runs.is_empty()
    }
}

impl Comparison<'_> {
    /// A first scan is recorded even if it finds nothing, so that the next one is not taken for the first.
    fn has_something_to_record(&self) -> bool {
        self.is_first_scan || self.findings != ScanFindings::default() || !self.dag_runs.is_empty()
    }

    /// The partitions that DAG runs have given a new result.
    fn written_by_dag_runs(&self) -> PartitionSet {
        let results = self.dag_runs.iter().filter_map(|news| news.result.as_ref());
        results.flat_map(|placed| placed.result.partitions.spans()).collect()
    }
}

fn record(scheduler: &mut SchedulerState, comparisons: &[Comparison], actor: &Actor) {
    for comparison in comparisons {
        let (written, asset) =
            (comparison.written_by_dag_runs().len(), &comparison.observation.asset.spec.name);
        if written > 0 {
            scheduler.log_event(
                actor,
                "scan",
                None,
                format!("found DAG runs of {} of {asset}", words::count(written, "partition")),
            );
        }
        dag_runs::record_news(scheduler, &comparison.dag_runs, actor);
    }
    scheduler.record_scan(&asset_scans(comparisons), actor);
}

fn asset_scans<'a>(comparisons: &'a [Comparison]) -> Vec<AssetScan<'a>> {
    let asset_scan = |comparison: &'a Comparison| AssetScan {
        asset: comparison.asset_id,
        found: &comparison.observation.found.data,
        findings: &comparison.findings,
        is_first_scan: comparison.is_first_scan,
    };
    comparisons.iter().map(asset_scan).collect()
}

/// Works out which partitions of each observed asset are new, changed, gone or back. An asset whose
/// observation cannot be used is added to `failed`, and one that is there already is passed over.
async fn compare_with_store<'a>(
    locked: &mut LockedMirror,
    observations: &'a [Observation],
    failed: &mut Vec<FailedScan>,
) -> Result<Vec<Comparison<'a>>> {
    let LockedMirror { tx, mirror, .. } = locked;
    let (scheduler, graph) = (&mirror.scheduler, mirror.scheduler.graph());
    let mut comparisons = Vec::new();
    for observation in observations {
        let Observation { asset, scan, found, began } = observation;
        let (name, place) = (&asset.spec.name, &scan.place);
        if failed.iter().any(|(failed_name, _)| failed_name == name) {
            continue;
        }
        let mut fail = |cause: &str| {
            let message =
                format!("{place}: the scan of {name} failed, and changed nothing: {cause}");
            failed.push((name.clone(), Error::system(message)));
        };
        let asset_id = graph.catalog.id_of(name).filter(|id| graph.asset(*id).space == asset.space);
        let Some(asset_id) = asset_id else {
            fail("its partitions were changed meanwhile; scan again");
            continue;
        };
        if observation.matches_nothing() {
            let findings = ScanFindings::default();
            comparisons.push(Comparison {
                observation,
                asset_id,
                findings,
                dag_runs: Vec::new(),
                is_first_scan: false,
            });
            continue;
        }
        let is_first_scan = !tx.was_scanned_by(asset, &scan.identity).await?;
        if matches!(scan.method, ScanMethod::DagRuns) {
            let (findings, dag_runs) = (
                ScanFindings::default(),
                dag_runs::find_news(tx, scheduler, asset_id, found).await?,
            );
            comparisons.push(Comparison {
                observation,
                asset_id,
                findings,
                dag_runs,
                is_first_scan,
            });
            continue;
        }
        let last_seen = tx.sightings(asset, &scan.identity).await?;
        let running = scheduler.running(asset_id);
        let findings =
            scheduler.statuses.scan_findings(asset_id, &found.data, &last_seen, *began, &running);
        // A disk that is not mounted must not make every partition missing.
        if let Some(root) =
            found.missing_root_folder.as_ref().filter(|_| !findings.vanished.is_empty())
        {
            let fix = match scan.method {
                ScanMethod::Objects { .. } => "mark its partitions as missing",
                _ => "make it an empty one",
            };
            fail(&format!("the folder {root} is not there; if all its data is really gone, {fix}"));
            continue;
        }
        comparisons.push(Comparison {
            observation,
            asset_id,
            findings,
            dag_runs: Vec::new(),
            is_first_scan,
        });
    }
    Ok(comparisons)
}

/// Stores what was seen, for the next scan to be compared with.
async fn save_fingerprints(
    locked: &mut LockedMirror,
    comparisons: &[Comparison<'_>],
) -> Result<()> {
    let revision = locked.mirror.scheduler.next_revision();
    for Comparison { observation, findings, is_first_scan, .. } in comparisons {
        let (asset, method) = (&observation.asset, &observation.scan.identity);
        if *is_first_scan {
            locked.tx.start_scanning_by(asset, method).await?;
        }
        // A scan of a selection passes over other runs, which the next one still has to find.
        let found = &observation.found;
        let seen_until = found
            .dag_runs
            .iter()
            .map(|run| run.times.ended_at)
            .max()
            .filter(|_| found.data.within.is_none());
        if *is_first_scan || seen_until.is_some() {
            locked.tx.save_dag_runs_seen_until(&asset.spec.name, seen_until).await?;
        }
        locked.tx.save_sightings(asset, method, findings, revision).await?;
    }
    Ok(())
}

/// Describes the comparisons to the caller. The digest covers exactly which partitions would be
/// marked, so that a scan can be confirmed against its preview.
fn summarise(scheduler: &SchedulerState, comparisons: &[Comparison]) -> ScanResult {
    let (mut digest, mut assets, mut warnings) = (StableHasher::default(), Vec::new(), Vec::new());
    for comparison in comparisons {
        let Observation { asset, found, .. } = comparison.observation;
        let ScanFindings { new, changed, vanished, returned, .. } = &comparison.findings;
        let (written, built) =
            (comparison.written_by_dag_runs(), &scheduler.statuses.of(comparison.asset_id).built);
        let (new, changed) =
            (&new.union(&written.difference(built)), &changed.union(&written.intersection(built)));
        let there = found
            .data
            .fingerprints
            .keys()
            .copied()
            .chain(found.dag_runs.iter().map(|run| run.partition));
        let there: PartitionSet = there
            .filter(|partition| found.data.was_looked_at(*partition))
            .map(Span::from)
            .collect();
        let spans = [new, changed, vanished, returned].map(|set| asset.space.to_stored_spans(set));
        digest.add(&asset.spec.name).add(serde_json::json!(spans).to_string());
        assets.push(ScannedAsset {
            asset: asset.spec.name.clone(),
            found: there.len(),
            new: new.len(),
            changed: changed.len(),
            vanished: vanished.len(),
            returned: returned.len(),
            selection: asset.space.selection(&new.union(changed).union(vanished).union(returned)),
        });
        warnings.extend(warnings_about(scheduler, comparison));
    }
    let scans = asset_scans(comparisons);
    let older = scheduler.statuses.older_readers(&scans);
    warnings.extend(warnings_across_assets(&scheduler.statuses, &scans, &older));
    let has_marks = !ScanMark::all(&scans, &older).is_empty()
        || comparisons.iter().any(|comparison| !comparison.dag_runs.is_empty());
    ScanResult {
        digest: digest.finish_hex(8),
        recorded: false,
        assets,
        leaves_stale: if has_marks { count_turning_stale(scheduler, comparisons) } else { 0 },
        warnings,
        failures: Vec::new(),
    }
}

fn warnings_about(scheduler: &SchedulerState, comparison: &Comparison) -> Vec<String> {
    let observation @ Observation { asset, scan, found, .. } = comparison.observation;
    let (name, mut warnings) = (&asset.spec.name, Vec::new());
    if let Some(root) = &found.missing_root_folder {
        warnings.push(format!("the folder {root} of {name} is not there"));
    }
    if found.was_only_counted && comparison.is_first_scan {
        warnings.push(format!(
            "{name} has over {} rows, so they are only counted, and an update goes unseen; give the \
             source a loaded_at_field or an event_time",
            words::number(MAX_HASHED_ROWS)
        ));
    }
    if found.unmatched_rows > 0 {
        let noun = if matches!(scan.method, ScanMethod::DagRuns) { "DAG run" } else { "row" };
        let rows = words::count(found.unmatched_rows, noun);
        let consequence = if observation.matches_nothing() {
            ", and no row named one that it has, so nothing is recorded of it"
        } else {
            ""
        };
        warnings.push(format!("{rows} named a time or key that {name} does not have{consequence}"));
    }
    if comparison
        .findings
        .vanished
        .intersects(&scheduler.statuses.of(comparison.asset_id).left_nothing)
    {
        warnings.push(format!(
            "{}: the path of `scan` is probably wrong, since no run of {name} has left anything there",
            scan.place
        ));
    }
    warnings
}

/// How many built partitions the scan would make stale, found by recording it on a copy of the statuses.
fn count_turning_stale(scheduler: &SchedulerState, comparisons: &[Comparison]) -> u64 {
    let mut scratch = scheduler.scratch_copy();
    record(&mut scratch, comparisons, ENGINE);
    let (before, after) = (&scheduler.statuses, &scratch.statuses);
    let turning_stale = |id: AssetId| {
        after.of(id).stale.intersection(&before.of(id).built).difference(&before.of(id).stale).len()
    };
    (0..scheduler.graph().catalog.assets.len()).map(turning_stale).sum()
}
