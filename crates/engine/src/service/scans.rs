//! Adopting the data that is there, and noticing when it changes.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use infill_connectors::{
    Found, {self},
};
use infill_core::catalog::{Asset, AssetId, AssetSets, Catalog, Direction, Scan};
use infill_core::schedule::{Actor, Board, ENGINE};
use infill_core::status::{Findings, Marking, Revision};
use infill_core::text::Fingerprint;
use infill_wire::{Error, ErrorKind, Mark, Result, ScanRequest, Scanned, ScannedAsset, words};
use tokio::time::Instant;

use super::{Service, no_assets};
use crate::{FaultLog, Session};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// What was found of one asset.
struct Look {
    asset: Asset,
    scan: Scan,
    found: Found,
    began: Revision,
}

struct Judged<'a> {
    look: &'a Look,
    id: AssetId,
    findings: Findings,
    is_first: bool,
}

impl Service {
    /// If any asset's scan fails, nothing is recorded of any.
    pub async fn scan(&self, request: &ScanRequest, by: &Actor) -> Result<Scanned> {
        let mirror = self.project.read(&no_assets).await?.mirror;
        let (catalog, began, now) =
            (mirror.board.graph().catalog.clone(), mirror.board.revision, mirror.board.graph().now);
        drop(mirror);
        let chosen = scannable(&catalog, &request.assets)?;
        let found = infill_connectors::scan(&chosen, now, self.secrets()).await?;
        let look = |((asset, scan), found)| Look { asset, scan, found, began };
        let looks: Vec<Look> = chosen.into_iter().zip(found).map(look).collect();
        let needs = |board: &Board| {
            let catalog = &board.graph().catalog;
            Ok(catalog.lineage(
                &looks
                    .iter()
                    .filter_map(|it| catalog.id_of(&it.asset.spec.name))
                    .collect::<Vec<_>>(),
                Direction::Down,
            ))
        };

        // Most repeats find nothing new, and need not take the write lock.
        let mut session = self.project.read(&needs).await?;
        let judged = judge(&mut session, &looks).await?;
        if request.dry_run
            || judged.iter().all(|it| !it.is_first && it.findings == Findings::default())
        {
            return Ok(Scanned {
                recorded: !request.dry_run,
                ..describe(&session.mirror.board, &judged)
            });
        }
        drop(session);

        let mut session = self.project.write(&needs).await?;
        let judged = judge(&mut session, &looks).await?;
        let scanned = describe(&session.mirror.board, &judged);
        if request.expect.as_ref().is_some_and(|digest| digest.trim() != scanned.digest) {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the data has changed since the scan was previewed, so nothing was recorded; scan again",
            ));
        }
        for (sets, marking, what) in marks(&judged) {
            let names: Vec<&str> = sets
                .iter()
                .map(|(id, _)| &*session.mirror.board.graph().asset(id).spec.name)
                .collect();
            let detail = format!(
                "found {} of {} {what}",
                words::count(sets.len(), "partition"),
                words::shorten(&names.join(", "), 200)
            );
            session.mirror.board.mark(sets, marking, by, "scan", detail);
        }
        let revision = session.mirror.board.next_revision();
        for Judged { look, findings, is_first, .. } in &judged {
            if *is_first {
                session.tx.start_sightings(&look.asset, &look.scan.identity).await?;
            }
            session.tx.save_sightings(&look.asset, findings, revision).await?;
        }
        self.project.commit(session).await?;
        Ok(Scanned { recorded: true, ..scanned })
    }

    /// Repeats each scan that has an `every`, for as long as it is awaited.
    pub async fn keep_scanning(&self) -> Infallible {
        let mut last: HashMap<String, (Instant, FaultLog)> = HashMap::new();
        loop {
            let config = self.config();
            let is_due = |name: &String, every: Duration| {
                last.get(name).is_none_or(|(ended, _)| ended.elapsed() >= every)
            };
            let due = config.project.specs.iter().filter(|it| {
                it.scan
                    .as_ref()
                    .and_then(|scan| scan.every)
                    .is_some_and(|every| is_due(&it.name, every))
            });
            // In dependency order, so that what is adopted is never older than its inputs.
            for name in due.map(|it| it.name.clone()).collect::<Vec<_>>() {
                let scanned = self
                    .scan(
                        &ScanRequest { assets: vec![name.clone()], ..ScanRequest::default() },
                        ENGINE,
                    )
                    .await;
                let (ended, faults) =
                    last.entry(name).or_insert((Instant::now(), FaultLog::default()));
                faults.note(scanned);
                *ended = Instant::now();
            }
            let soonest = config
                .project
                .specs
                .iter()
                .filter_map(|it| it.scan.as_ref()?.every)
                .fold(LOOK_EVERY, Duration::min);
            tokio::time::sleep(soonest).await;
        }
    }
}

fn scannable(catalog: &Catalog, patterns: &[String]) -> Result<Vec<(Asset, Scan)>> {
    let chosen = catalog.choose_whole(patterns)?.into_iter().map(|id| &catalog.assets[id]);
    let scannable: Vec<_> =
        chosen.filter_map(|asset| Some((asset.clone(), asset.spec.scan.clone()?))).collect();
    if scannable.is_empty() {
        return Err(Error::invalid(
            "no chosen asset has a `scan`; give one a path such as \"data/{{ start_date }}/*.parquet\", a query or a command",
        ));
    }
    Ok(scannable)
}

async fn judge<'a>(session: &mut Session, looks: &'a [Look]) -> Result<Vec<Judged<'a>>> {
    let Session { tx, mirror, .. } = session;
    let mut judged = Vec::new();
    for look @ Look { asset, scan, found, began } in looks {
        let failed = |cause: &str| {
            Error::system(format!(
                "{}: the scan of {} failed, and changed nothing: {cause}",
                scan.place, asset.spec.name
            ))
        };
        let id = mirror
            .board
            .graph()
            .catalog
            .id_of(&asset.spec.name)
            .filter(|id| mirror.board.graph().asset(*id).space == asset.space);
        let id = id.ok_or_else(|| failed("its partitions were changed meanwhile; scan again"))?;
        let before = tx.sightings(asset, &scan.identity).await?;
        let is_first = before.is_none();
        let findings = mirror.board.statuses.findings(
            id,
            &found.fingerprints,
            found.omits_empty,
            &before.unwrap_or_default(),
            *began,
            &mirror.board.running(id),
        );
        if let Some(root) = found.absent_root.as_ref().filter(|_| !findings.vanished.is_empty()) {
            return Err(failed(&format!(
                "the folder {root} is not there; if all its data is really gone, make it an empty one"
            )));
        }
        judged.push(Judged { look, id, findings, is_first });
    }
    Ok(judged)
}

/// In the order that they are made. What a first scan finds was there all along, and is no change
/// to its dependants.
fn marks(judged: &[Judged]) -> Vec<(AssetSets, Marking, &'static str)> {
    let sets = |pick: &dyn Fn(&Judged) -> infill_core::partition::PartitionSet| {
        judged.iter().map(|it| (it.id, pick(it))).collect::<AssetSets>()
    };
    let arrived = |it: &Judged| it.findings.new.union(&it.findings.changed);
    let marks = [
        (sets(&|it| it.findings.vanished.clone()), Marking::plain(Mark::Missing, false), "gone"),
        (
            sets(&|it| if it.is_first { Default::default() } else { arrived(it) }),
            Marking::plain(Mark::Materialized, false),
            "new or changed",
        ),
        (
            sets(&|it| if it.is_first { arrived(it) } else { Default::default() }),
            Marking::plain(Mark::Materialized, true),
            "there already",
        ),
    ];
    marks.into_iter().filter(|(sets, ..)| !sets.is_empty()).collect()
}

fn describe(board: &Board, judged: &[Judged]) -> Scanned {
    let (mut digest, mut assets, mut warnings) = (Fingerprint::default(), Vec::new(), Vec::new());
    for Judged {
        look: Look { asset, found, .. },
        findings: Findings { new, changed, vanished, .. },
        ..
    } in judged
    {
        let spans = [new, changed, vanished].map(|set| asset.space.store_all(set));
        digest.add(&asset.spec.name).add(serde_json::json!(spans).to_string());
        assets.push(ScannedAsset {
            asset: asset.spec.name.clone(),
            found: found.fingerprints.len() as u64,
            new: new.len(),
            changed: changed.len(),
            vanished: vanished.len(),
            selection: asset.space.selection(&new.union(changed).union(vanished)),
        });
        warnings.extend(
            found
                .absent_root
                .iter()
                .map(|root| format!("the folder {root} of {} is not there", asset.spec.name)),
        );
        if found.strays > 0 {
            warnings.push(format!(
                "{} named a time or key that {} does not have",
                words::count(found.strays, "row"),
                asset.spec.name
            ));
        }
    }
    Scanned {
        digest: digest.hex(8),
        recorded: false,
        assets,
        leaves_stale: count_turning_stale(board, judged),
        warnings,
    }
}

fn count_turning_stale(board: &Board, judged: &[Judged]) -> u64 {
    let marks = marks(judged);
    if marks.is_empty() {
        return 0;
    }
    let mut after = board.statuses.clone();
    let mut revision = board.revision;
    for (sets, marking, _) in &marks {
        revision = revision.next();
        after.record_mark(sets, marking, revision);
    }
    let assets = 0..board.graph().catalog.assets.len();
    assets
        .map(|id| {
            after
                .of(id)
                .stale
                .intersection(&board.statuses.of(id).built)
                .difference(&board.statuses.of(id).stale)
                .len()
        })
        .sum()
}
