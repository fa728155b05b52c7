//! Looks at what a run, a publish or an undo has left at its asset's scanned path, so that a later change is seen as one.

use infill_core::catalog::ScanMethod;
use infill_core::partition::{Partition, PartitionSet, PartitionSpace};
use infill_core::schedule::{FilesLeft, PartitionReport};
use infill_core::status::ScanFingerprint;

use super::{Disk, PathFinder};
use crate::context::RunContext;
use crate::stage::StagedAsset;

/// How many other partitions are looked at to see whether the path is right for any.
const OTHERS_TRIED: usize = 200;

/// Fills in `files` for each partition that was built. `reports` are in the order of the run's span.
pub async fn note_files_left(context: &RunContext<'_>, reports: &mut [PartitionReport]) {
    let job = context.job;
    let Some(scan) = &job.spec.scan else { return };
    // Where partitions share a path, this run has changed the others' files too, and a later scan
    // would take that for news.
    let ScanMethod::Path { dir, template, reads_content, is_shared: false } = &scan.method else {
        return;
    };
    let (dir, template, reads_content) = (dir.clone(), template.clone(), *reads_content);
    let is_built = |report: &PartitionReport| report.outcome.is_materialized();
    let built: Vec<Partition> = (job.span.partitions().zip(&*reports))
        .filter_map(|(partition, report)| is_built(report).then_some(partition))
        .collect();
    let (asset, space, method) = (job.spec.name.clone(), job.space.clone(), scan.identity.clone());
    let look = tokio::task::spawn_blocking(move || {
        let disk = Disk::new(dir, reads_content);
        look_at(&PathFinder::new(&disk, &template, &asset, &space)?, &built, &method)
    });
    let found = match look.await.unwrap_or_else(|error| Err(error.to_string())) {
        Ok(found) => found,
        Err(cause) => {
            return context.log.note(&format!("cannot look at the path of `scan`: {cause}"));
        }
    };
    // The files of remote work may take a while to show on this machine.
    let is_local = !job.claim.placement.outlives_its_worker();
    for (report, mut files) in reports.iter_mut().filter(|report| is_built(report)).zip(found) {
        if let FilesLeft::Nothing { path, others_have_files, .. } = &mut files {
            if !is_local {
                continue;
            }
            context.secrets.mask_in_place(path);
            let doubt =
                if *others_have_files { "" } else { ", and no other partition has any files" };
            context.log.note(&format!("it left nothing at {path}{doubt}"));
        }
        report.files = Some(files);
    }
}

/// The fingerprints of those of `set` that have files, if the asset has a path at which a run's end would take them.
/// One that cannot be taken is left to the next scan.
pub async fn fingerprints_after_switch(
    asset: &StagedAsset,
    set: PartitionSet,
) -> Vec<(Partition, ScanFingerprint)> {
    let (spec, space) = (asset.spec.clone(), asset.space.clone());
    let look = tokio::task::spawn_blocking(move || {
        let ScanMethod::Path { dir, template, reads_content, is_shared: false } =
            &spec.scan.as_ref()?.method
        else {
            return None;
        };
        let disk = Disk::new(dir.clone(), *reads_content);
        let finder = PathFinder::new(&disk, template, &spec.name, &space).ok()?;
        let seen = |partition| Some((partition, finder.look_at(partition).ok()??.fingerprint));
        Some(set.partitions().filter_map(seen).collect())
    });
    look.await.ok().flatten().unwrap_or_default()
}

fn look_at(
    finder: &PathFinder,
    built: &[Partition],
    method: &str,
) -> Result<Vec<FilesLeft>, String> {
    let sightings = built.iter().map(|partition| finder.look_at(*partition));
    let sightings = sightings.collect::<Result<Vec<_>, _>>()?;
    let has_files = |other: Partition| finder.files_of(other).is_ok_and(|files| !files.is_empty());
    let others_have_files = sightings.iter().any(Option::is_some)
        || built.first().is_some_and(|first| others_near(finder.space, *first).any(has_files));
    let files_left = built.iter().zip(sightings).map(|(partition, sighting)| match sighting {
        Some(seen) => {
            Ok(FilesLeft::Files { method: method.to_owned(), fingerprint: seen.fingerprint })
        }
        None => {
            let path = finder.pattern_of(*partition)?;
            Ok(FilesLeft::Nothing { path, others_have_files, had_files: false })
        }
    });
    files_left.collect()
}

/// Other partitions, starting with the nearest in time, and then the same window of other keys.
fn others_near(
    space: &PartitionSpace,
    Partition { lane, step }: Partition,
) -> impl Iterator<Item = Partition> {
    let distances = (1..=OTHERS_TRIED as u32 / 2).filter(|_| space.time.is_some());
    let steps = distances
        .flat_map(move |distance| [step.checked_sub(distance), step.checked_add(distance)]);
    let other_lanes =
        (0..space.lane_count()).filter(move |other| *other != lane).take(OTHERS_TRIED);
    (steps.flatten().map(move |step| Partition { lane, step }))
        .chain(other_lanes.map(move |lane| Partition { lane, step }))
}
