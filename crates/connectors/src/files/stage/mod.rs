//! Stages the files and folders that commands build.
//!
//! A staged run gets a copy of the project as its `$INFILL_ROOT` (`root`). What it leaves at a partition's path is
//! compared with the live one (`contents`, `rows`), and kept in the stage's folder if it differs. Publishing exchanges
//! the two by one rename, so the stage then holds what was replaced, and undoing is the same exchange again (`switch`).

mod contents;
mod root;
mod rows;
mod run;
mod switch;

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use infill_core::catalog::template::partition_variables;
use infill_core::catalog::{AssetSpec, Catalog, Escape, Target, Template};
use infill_core::partition::{Partition, PartitionSet, PartitionSpace};
use infill_core::time::UnixSeconds;

pub use self::run::{RunRoot, root_of};
pub use self::switch::switch;
use crate::stage::{Stage, StagedAsset};

impl Stage {
    /// Where the stage keeps the other state of the live path `relative`.
    fn kept(&self, relative: &Path) -> PathBuf {
        self.folder().join("files").join(relative)
    }
}

/// The path of each partition of `set`, relative to the project's folder. It is empty for an asset that writes no path.
fn paths_of(
    project_dir: &Path,
    spec: &AssetSpec,
    space: &PartitionSpace,
    set: &PartitionSet,
) -> Result<Vec<(Partition, PathBuf)>, String> {
    let Some(Target::Path(text)) = spec.target() else { return Ok(Vec::new()) };
    let template = Template::new(text, Escape::None).map_err(|error| error.message)?;
    let path_of = |partition: Partition| {
        let path = spec.dir.join(
            template
                .render(&partition_variables(&spec.name, space, &partition.into()))
                .map_err(|error| error.message)?,
        );
        let is_inside = |relative: &&Path| {
            relative.components().all(|part| matches!(part, Component::Normal(_)))
                && relative.file_name().is_some()
                && !relative.starts_with(infill_config::STATE_DIR)
        };
        let relative = path.strip_prefix(project_dir).ok().filter(is_inside);
        let outside = || {
            format!(
                "the path of {} {} leads out of the project, to {}",
                spec.name,
                space.key(partition),
                path.display()
            )
        };
        Ok((partition, relative.ok_or_else(outside)?.components().collect()))
    };
    set.partitions().map(path_of).collect()
}

impl StagedAsset {
    fn paths(
        &self,
        stage: &Stage,
        set: &PartitionSet,
    ) -> Result<Vec<(Partition, PathBuf)>, String> {
        paths_of(&stage.project_dir, &self.spec, &self.space, set)
    }
}

/// Fails if a link leads `relative` out of the project, or if it is on another disk than the stage, where no rename reaches.
fn check_reachable(project_dir: &Path, relative: &Path) -> Result<(), String> {
    let path = project_dir.join(relative);
    let nearest =
        path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).unwrap_or_default();
    if path.is_symlink()
        || !project_dir.canonicalize().is_ok_and(|project| nearest.starts_with(project))
    {
        return Err(format!(
            "{} is a link, or lies behind one that leads out of the project; run it without --stage",
            relative.display()
        ));
    }
    let disk_of = |path: &Path| {
        path.ancestors()
            .find_map(|ancestor| ancestor.metadata().ok())
            .map(|metadata| metadata.dev())
    };
    let parent = nearest.parent().filter(|_| nearest.is_file()).unwrap_or(&nearest);
    if disk_of(parent) != disk_of(&project_dir.join(infill_config::STATE_DIR).join("stages")) {
        return Err(format!(
            "{} is on another disk than .infill/stages, so no rename can publish it; make that a link to a folder on the same disk",
            relative.display()
        ));
    }
    Ok(())
}

/// Refuses paths that leave the project, and any that lies at or inside the path of another partition or asset.
pub fn inspect(
    stage: &Stage,
    group: &[&StagedAsset],
    catalog: &Catalog,
    now: UnixSeconds,
) -> Result<(), String> {
    let fixed_start = |spec: &AssetSpec| match spec.target() {
        Some(Target::Path(text)) => Some(
            spec.dir
                .join(text.split("{{").next().unwrap_or_default())
                .to_string_lossy()
                .into_owned(),
        ),
        _ => None,
    };
    for asset in group {
        let planned = asset.paths(stage, &asset.planned).map_err(|cause| asset.refusal(cause))?;
        planned
            .iter()
            .try_for_each(|(_, path)| check_reachable(&stage.project_dir, path))
            .map_err(|cause| asset.refusal(cause))?;
        let own_start = fixed_start(&asset.spec).unwrap_or_default();
        let planned: BTreeMap<&Path, Partition> =
            planned.iter().map(|(partition, path)| (&**path, *partition)).collect();
        for other in catalog.assets.iter().filter(|other| {
            fixed_start(&other.spec)
                .is_some_and(|start| start.starts_with(&own_start) || own_start.starts_with(&start))
        }) {
            let existing = other.space.across_lanes(other.space.existing_steps(now));
            for (partition, path) in
                paths_of(&stage.project_dir, &other.spec, &other.space, &existing)
                    .unwrap_or_default()
            {
                let around =
                    path.ancestors().filter_map(|ancestor| planned.get_key_value(ancestor));
                let inside = planned
                    .range::<&Path, _>(&*path..)
                    .take_while(|(planned, _)| planned.starts_with(&path));
                if let Some((shared, _)) = around
                    .chain(inside)
                    .find(|(_, own)| other.spec.name != asset.spec.name || **own != partition)
                {
                    let owner = format!("{} {}", other.spec.name, other.space.key(partition));
                    return Err(asset.refusal(format!("its path {} overlaps that of {}; give each partition a file or a folder of its own", shared.display(), owner.trim_end())));
                }
            }
        }
    }
    Ok(())
}

/// Removes a file or a folder, if there is one. It never follows a link.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => std::fs::remove_dir_all(path),
        Ok(_) => std::fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Renames `from` to `to`, in place of whatever is there.
fn move_over(from: &Path, to: &Path) -> io::Result<()> {
    remove(to)?;
    std::fs::create_dir_all(to.parent().unwrap_or(to))?;
    if exists(from) { std::fs::rename(from, to) } else { Ok(()) }
}

/// Words an error of the disk.
fn at(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}
