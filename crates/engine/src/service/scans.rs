//! Scans, which adopt the data that is there already and notice when it changes.
//!
//! A connector looks at the data, with no lock held, and returns a fingerprint for each partition. Those
//! are compared with the fingerprints of the last scan, and the differences are recorded as ordinary
//! marks, so that statuses have only one set of rules.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use infill_connectors::FoundPartitions;
use infill_core::catalog::{Asset, AssetId, AssetSets, AssetSpec, Catalog, Direction, Scan};
use infill_core::partition::PartitionSet;
use infill_core::schedule::{Actor, ENGINE, SchedulerState};
use infill_core::status::{Marking, Revision, ScanFindings};
use infill_core::text::StableHasher;
use infill_wire::{Error, ErrorKind, Mark, Result, ScanRequest, ScanResult, ScannedAsset, words};
use tokio::time::Instant;

use super::Service;
use crate::FaultLog;
use crate::mirror::no_assets;
use crate::project::LockedMirror;

/// The longest time between two checks for a repeating scan that is due.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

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
    /// Whether the asset has never been scanned in this way before.
    is_first_scan: bool,
}

/// One mark that a scan makes.
struct ScanMark {
    partitions: AssetSets,
    marking: Marking,
    /// Ends the audit trail's sentence "found 3 partitions of orders ...".
    description: &'static str,
}

/// What is remembered of an asset's repeating scan from one repeat to the next.
struct LastScan {
    ended_at: Instant,
    faults: FaultLog,
}

impl Service {
    /// Scans the chosen assets and, unless this is a dry run, records what has changed. If any asset's
    /// scan fails, nothing is recorded of any.
    pub async fn scan(&self, request: &ScanRequest, actor: &Actor) -> Result<ScanResult> {
        let observations = self.observe(&request.assets).await?;
        let needs = |scheduler: &SchedulerState| {
            let catalog = &scheduler.graph().catalog;
            let id_of = |observation: &Observation| catalog.id_of(&observation.asset.spec.name);
            let scanned: Vec<AssetId> = observations.iter().filter_map(id_of).collect();
            Ok(catalog.lineage(&scanned, Direction::Down))
        };

        // Most repeats find nothing new, so the first comparison is made without the write lock.
        let mut locked = self.project.read(&needs).await?;
        let comparisons = compare_with_store(&mut locked, &observations).await?;
        if request.dry_run || !comparisons.iter().any(Comparison::has_something_to_record) {
            let scanned = summarise(&locked.mirror.scheduler, &comparisons);
            return Ok(ScanResult { recorded: !request.dry_run, ..scanned });
        }
        drop(locked);

        let mut locked = self.project.write(&needs).await?;
        let comparisons = compare_with_store(&mut locked, &observations).await?;
        let scanned = summarise(&locked.mirror.scheduler, &comparisons);
        if request.expect.as_ref().is_some_and(|digest| digest.trim() != scanned.digest) {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the data has changed since the scan was previewed, so nothing was recorded; scan again",
            ));
        }
        record_marks(&mut locked.mirror.scheduler, &comparisons, actor);
        save_fingerprints(&mut locked, &comparisons).await?;
        self.project.commit(locked).await?;
        Ok(ScanResult { recorded: true, ..scanned })
    }

    /// Repeats each scan that has an `every`, for as long as it is awaited.
    pub async fn keep_scanning(&self) -> Infallible {
        let mut last_scans: HashMap<String, LastScan> = HashMap::new();
        loop {
            let config = self.config();
            let specs = &config.project.specs;
            let is_due = |spec: &AssetSpec| {
                scan_interval(spec).is_some_and(|interval| {
                    last_scans
                        .get(&spec.name)
                        .is_none_or(|last| last.ended_at.elapsed() >= interval)
                })
            };
            let due: Vec<String> =
                specs.iter().filter(|spec| is_due(spec)).map(|spec| spec.name.clone()).collect();
            // The specs are in dependency order, so what is adopted is never older than its inputs.
            for name in due {
                let request = ScanRequest { assets: vec![name.clone()], ..ScanRequest::default() };
                let result = self.scan(&request, ENGINE).await;
                let first = LastScan { ended_at: Instant::now(), faults: FaultLog::default() };
                let last = last_scans.entry(name).or_insert(first);
                last.faults.record(result);
                last.ended_at = Instant::now();
            }
            let intervals = specs.iter().filter_map(|spec| scan_interval(spec));
            tokio::time::sleep(intervals.fold(POLL_INTERVAL, Duration::min)).await;
        }
    }

    /// Has the connectors look at the data of the chosen assets. No lock is held while they do.
    async fn observe(&self, patterns: &[String]) -> Result<Vec<Observation>> {
        let mirror = self.project.read(&no_assets).await?.mirror;
        let graph = mirror.scheduler.graph();
        let (catalog, now, began) = (graph.catalog.clone(), graph.now, mirror.scheduler.revision);
        drop(mirror);
        let chosen = scannable_assets(&catalog, patterns)?;
        let found = infill_connectors::scan_assets(&chosen, now, self.secrets()).await?;
        let observation = |((asset, scan), found)| Observation { asset, scan, found, began };
        Ok(chosen.into_iter().zip(found).map(observation).collect())
    }
}

impl Comparison<'_> {
    /// A first scan is recorded even if it finds nothing, so that the next one is not taken for the first.
    fn has_something_to_record(&self) -> bool {
        self.is_first_scan || self.findings != ScanFindings::default()
    }

    fn new_or_changed(&self) -> PartitionSet {
        self.findings.new.union(&self.findings.changed)
    }
}

fn scan_interval(spec: &AssetSpec) -> Option<Duration> {
    spec.scan.as_ref()?.every
}

/// The chosen assets that have a `scan`. It is an error if none has.
fn scannable_assets(catalog: &Catalog, patterns: &[String]) -> Result<Vec<(Asset, Scan)>> {
    let chosen = catalog.choose_whole_assets(patterns)?.into_iter().map(|id| &catalog.assets[id]);
    let scannable: Vec<_> =
        chosen.filter_map(|asset| Some((asset.clone(), asset.spec.scan.clone()?))).collect();
    if scannable.is_empty() {
        return Err(Error::invalid(
            "no chosen asset has a `scan`; give one a path such as \"data/{{ start_date }}/*.parquet\", a query or a command",
        ));
    }
    Ok(scannable)
}

/// Works out which partitions of each observed asset are new, changed or gone.
async fn compare_with_store<'a>(
    locked: &mut LockedMirror,
    observations: &'a [Observation],
) -> Result<Vec<Comparison<'a>>> {
    let LockedMirror { tx, mirror, .. } = locked;
    let (scheduler, graph) = (&mirror.scheduler, mirror.scheduler.graph());
    let mut comparisons = Vec::new();
    for observation in observations {
        let Observation { asset, scan, found, began } = observation;
        let failed = |cause: &str| {
            Error::system(format!(
                "{}: the scan of {} failed, and changed nothing: {cause}",
                scan.place, asset.spec.name
            ))
        };
        let asset_id = graph
            .catalog
            .id_of(&asset.spec.name)
            .filter(|id| graph.asset(*id).space == asset.space)
            .ok_or_else(|| failed("its partitions were changed meanwhile; scan again"))?;
        let last_seen = tx.sightings(asset, &scan.identity).await?;
        let is_first_scan = last_seen.is_none();
        let findings = scheduler.statuses.scan_findings(
            asset_id,
            &found.fingerprints,
            found.omits_empty_partitions,
            &last_seen.unwrap_or_default(),
            *began,
            &scheduler.running(asset_id),
        );
        // A disk that is not mounted must not make every partition missing.
        if let Some(root) =
            found.missing_root_folder.as_ref().filter(|_| !findings.vanished.is_empty())
        {
            return Err(failed(&format!(
                "the folder {root} is not there; if all its data is really gone, make it an empty one"
            )));
        }
        comparisons.push(Comparison { observation, asset_id, findings, is_first_scan });
    }
    Ok(comparisons)
}

/// The marks that record the comparisons, in the order in which they are made.
fn marks_to_make(comparisons: &[Comparison]) -> Vec<ScanMark> {
    let gather = |pick: fn(&Comparison) -> PartitionSet| -> AssetSets {
        comparisons.iter().map(|comparison| (comparison.asset_id, pick(comparison))).collect()
    };
    let gone = ScanMark {
        partitions: gather(|comparison| comparison.findings.vanished.clone()),
        marking: Marking::plain(Mark::Missing, false),
        description: "gone",
    };
    let changed = ScanMark {
        partitions: gather(|comparison| {
            if comparison.is_first_scan {
                PartitionSet::default()
            } else {
                comparison.new_or_changed()
            }
        }),
        marking: Marking::plain(Mark::Materialized, false),
        description: "new or changed",
    };
    // What a first scan finds was there all along, so it does not make its dependants stale.
    let keep_downstream = true;
    let adopted = ScanMark {
        partitions: gather(|comparison| {
            if comparison.is_first_scan {
                comparison.new_or_changed()
            } else {
                PartitionSet::default()
            }
        }),
        marking: Marking::plain(Mark::Materialized, keep_downstream),
        description: "there already",
    };
    [gone, changed, adopted].into_iter().filter(|mark| !mark.partitions.is_empty()).collect()
}

fn record_marks(scheduler: &mut SchedulerState, comparisons: &[Comparison], actor: &Actor) {
    for ScanMark { partitions, marking, description } in marks_to_make(comparisons) {
        let names: Vec<&str> =
            partitions.iter().map(|(id, _)| &*scheduler.graph().asset(id).spec.name).collect();
        let detail = format!(
            "found {} of {} {description}",
            words::count(partitions.len(), "partition"),
            words::shorten(&names.join(", "), 200)
        );
        scheduler.mark(partitions, marking, actor, "scan", detail);
    }
}

/// Stores what was seen, for the next scan to be compared with.
async fn save_fingerprints(
    locked: &mut LockedMirror,
    comparisons: &[Comparison<'_>],
) -> Result<()> {
    let revision = locked.mirror.scheduler.next_revision();
    for Comparison { observation, findings, is_first_scan, .. } in comparisons {
        if *is_first_scan {
            locked.tx.reset_sightings(&observation.asset, &observation.scan.identity).await?;
        }
        locked.tx.save_sightings(&observation.asset, findings, revision).await?;
    }
    Ok(())
}

/// Describes the comparisons to the caller. The digest covers exactly which partitions would be
/// marked, so that a scan can be confirmed against its preview.
fn summarise(scheduler: &SchedulerState, comparisons: &[Comparison]) -> ScanResult {
    let (mut digest, mut assets, mut warnings) = (StableHasher::default(), Vec::new(), Vec::new());
    for comparison in comparisons {
        let Observation { asset, found, .. } = comparison.observation;
        let ScanFindings { new, changed, vanished, .. } = &comparison.findings;
        let spans = [new, changed, vanished].map(|set| asset.space.to_stored_spans(set));
        digest.add(&asset.spec.name).add(serde_json::json!(spans).to_string());
        assets.push(ScannedAsset {
            asset: asset.spec.name.clone(),
            found: found.fingerprints.len() as u64,
            new: new.len(),
            changed: changed.len(),
            vanished: vanished.len(),
            selection: asset.space.selection(&new.union(changed).union(vanished)),
        });
        if let Some(root) = &found.missing_root_folder {
            warnings.push(format!("the folder {root} of {} is not there", asset.spec.name));
        }
        if found.unmatched_rows > 0 {
            warnings.push(format!(
                "{} named a time or key that {} does not have",
                words::count(found.unmatched_rows, "row"),
                asset.spec.name
            ));
        }
    }
    ScanResult {
        digest: digest.finish_hex(8),
        recorded: false,
        assets,
        leaves_stale: count_turning_stale(scheduler, comparisons),
        warnings,
    }
}

/// How many built partitions the marks would make stale, found by making them on a copy of the statuses.
fn count_turning_stale(scheduler: &SchedulerState, comparisons: &[Comparison]) -> u64 {
    let marks = marks_to_make(comparisons);
    if marks.is_empty() {
        return 0;
    }
    let before = &scheduler.statuses;
    let mut after = before.clone();
    let mut revision = scheduler.revision;
    for mark in &marks {
        revision = revision.next();
        after.record_mark(&mark.partitions, &mark.marking, revision);
    }
    let turning_stale = |id: AssetId| {
        after.of(id).stale.intersection(&before.of(id).built).difference(&before.of(id).stale).len()
    };
    (0..scheduler.graph().catalog.assets.len()).map(turning_stale).sum()
}
