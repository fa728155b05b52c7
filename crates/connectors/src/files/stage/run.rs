//! Readies the files of one staged run, and afterwards checks and compares what it has left.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::Comparison;

use super::contents::{Stamp, copy, digest, flush, stamps};
use super::root::{Source, lay_out};
use super::{at, check_reachable, exists, move_over, remove, rows};
use crate::Job;
use crate::stage::{Stage, blocking};

/// A run's `$INFILL_ROOT`, with what is needed to tell what the run has written.
pub struct RunRoot {
    stage: Stage,
    /// It stands for the project's folder.
    root: PathBuf,
    own: Vec<OwnPath>,
    unique: Vec<String>,
    /// Of all that was in the root when the run began.
    stamps: BTreeMap<PathBuf, Stamp>,
}

/// The path of one of the run's partitions.
struct OwnPath {
    partition: Partition,
    relative: PathBuf,
    /// A folder of the stage, which holds a copy of the live data for as long as a run may be touching that.
    safe: PathBuf,
    live_stamps: BTreeMap<PathBuf, Stamp>,
}

/// The run's `$INFILL_ROOT`, which stands for the folder of the file that declares its asset.
pub fn root_of(job: &Job, stage: &Stage) -> PathBuf {
    project_copy(job, stage)
        .join(job.spec.dir.strip_prefix(&stage.project_dir).unwrap_or(Path::new("")))
        .components()
        .collect()
}

fn project_copy(job: &Job, stage: &Stage) -> PathBuf {
    stage.folder().join("runs").join(job.claim.id.to_string())
}

impl OwnPath {
    fn backup(&self) -> PathBuf {
        self.safe.join(self.relative.file_name().unwrap_or_default())
    }
}

impl RunRoot {
    pub async fn prepare(job: &Job, stage: &Stage) -> Result<Self, String> {
        let own = stage.asset(&job.claim.asset)?.paths(stage, &job.span.clone().into())?;
        let own_path = |(partition, relative): (Partition, PathBuf)| {
            let name = infill_core::text::StableHasher::default()
                .add(relative.as_os_str().as_encoded_bytes())
                .finish_hex(8);
            OwnPath {
                partition,
                safe: stage.folder().join("live").join(name),
                relative,
                live_stamps: BTreeMap::new(),
            }
        };
        let mut root = Self {
            stage: stage.clone(),
            root: project_copy(job, stage),
            own: own.into_iter().map(own_path).collect(),
            unique: job
                .spec
                .writes
                .as_ref()
                .map(|writes| writes.unique.clone())
                .unwrap_or_default(),
            stamps: BTreeMap::new(),
        };
        let run_dir =
            job.spec.dir.strip_prefix(&stage.project_dir).unwrap_or(Path::new("")).to_owned();
        blocking(move || match root.fill(&run_dir) {
            Ok(()) => Ok(root),
            Err(error) => {
                remove(&root.root).ok();
                Err(format!("its stage could not be prepared: {error}"))
            }
        })
        .await
    }

    fn fill(&mut self, run_dir: &Path) -> Result<(), String> {
        let (stage, mut sources) = (&self.stage, BTreeMap::new());
        stage.make_folder()?;
        for asset in &stage.assets {
            for (partition, relative) in asset.paths(stage, &asset.differing.union(&asset.read))? {
                let path = if asset.differing.contains(partition) {
                    stage.kept(&relative)
                } else {
                    stage.project_dir.join(&relative)
                };
                sources.insert(
                    relative,
                    Source { path, must_be_copied: asset.read.contains(partition) },
                );
            }
        }
        for own in &mut self.own {
            let live = stage.project_dir.join(&own.relative);
            check_reachable(&stage.project_dir, &own.relative)?;
            // The folder is still there if an earlier run was killed, and so never had its writes checked.
            if exists(&own.safe) && digest(&own.backup()).ok() != digest(&live).ok() {
                let kept = own.safe.with_extension("before");
                move_over(&own.safe, &kept).map_err(at(&kept))?;
                return Err(format!(
                    "the live {} changed after a staged run of it began that was then killed; see whether the command ignores $INFILL_ROOT, and retry. What was there is in {}",
                    own.relative.display(),
                    kept.display()
                ));
            }
            own.live_stamps = stamps(&live).map_err(at(&live))?;
            let draft = own.safe.with_extension("draft");
            let back_up = || {
                remove(&draft)?;
                copy(&live, &draft.join(own.relative.file_name().unwrap_or_default()))?;
                move_over(&draft, &own.safe)
            };
            back_up().map_err(at(&live))?;
            sources
                .insert(own.relative.clone(), Source { path: own.backup(), must_be_copied: true });
        }
        lay_out(&stage.project_dir, &self.root, run_dir, sources).map_err(at(&self.root))?;
        self.stamps = stamps(&self.root).map_err(at(&self.root))?;
        Ok(())
    }

    /// Puts back any live file of its partitions that the run has touched, and compares those that it has `built`.
    pub async fn finish(self, built: PartitionSet) -> Result<Vec<(Partition, Comparison)>, String> {
        blocking(move || {
            // If this fails, the copies of the live data must stay.
            let touched = self.put_back_live_files()?;
            let compared = match touched {
                Some(path) => Err(format!("it wrote the live {}, which has been put back; have the command read and write under $INFILL_ROOT", path.display())),
                None => self.check_other_files().and_then(|()| self.compare_and_keep(&built)),
            };
            self.own.iter().map(|own| &own.safe).chain([&self.root]).try_for_each(|path| remove(path).map_err(at(path)))?;
            compared
        })
        .await
    }

    fn put_back_live_files(&self) -> Result<Option<&Path>, String> {
        let mut touched = None;
        for own in &self.own {
            let live = self.stage.project_dir.join(&own.relative);
            if stamps(&live).map_err(at(&live))? != own.live_stamps {
                move_over(&own.backup(), &live).map_err(|error| {
                    format!(
                        "it wrote the live {}, and {} could not be put back: {error}",
                        own.relative.display(),
                        own.backup().display()
                    )
                })?;
                touched = Some(&*own.relative);
            }
        }
        Ok(touched)
    }

    fn check_other_files(&self) -> Result<(), String> {
        let now = stamps(&self.root).map_err(at(&self.root))?;
        let changed = now
            .keys()
            .chain(self.stamps.keys())
            .filter(|path| now.get(*path) != self.stamps.get(*path));
        let is_stray = |path: &&PathBuf| {
            let relative = path.strip_prefix(&self.root).unwrap_or(path);
            // Python writes these beside any module that it imports.
            let is_cache = relative.components().any(|part| part.as_os_str() == "__pycache__");
            // Other writers go on with the live files that are only linked, unless those are staged data.
            let is_others = path.is_symlink()
                && self.stamps.contains_key(*path)
                && !self.own.iter().any(|own| own.relative.parent() == relative.parent());
            !is_cache
                && !is_others
                && !self.own.iter().any(|own| relative.starts_with(&own.relative))
        };
        changed.into_iter().find(is_stray).map_or(Ok(()), |path| {
            let relative = path.strip_prefix(&self.root).unwrap_or(path).display();
            Err(format!("it changed {relative}, which is outside the `writes` of its partitions; keep other files out of $INFILL_ROOT, or remove them before the end"))
        })
    }

    fn compare_and_keep(
        &self,
        built: &PartitionSet,
    ) -> Result<Vec<(Partition, Comparison)>, String> {
        let compare = |own: &OwnPath| {
            let (before, after, kept) =
                (own.backup(), self.root.join(&own.relative), self.stage.kept(&own.relative));
            if after.is_symlink() {
                return Err(format!(
                    "it left a link at {}, which would lead nowhere once published; write a file",
                    own.relative.display()
                ));
            }
            let mut comparison = rows::compare(&before, &after, &self.unique);
            (comparison.before.digest, comparison.after.digest) =
                (digest(&before).map_err(at(&before))?, digest(&after).map_err(at(&after))?);
            comparison.differs = comparison.before.digest != comparison.after.digest;
            let keep = || {
                if comparison.differs {
                    move_over(&after, &kept).and_then(|()| flush(&kept))
                } else {
                    remove(&kept)
                }
            };
            keep().map_err(at(&kept))?;
            Ok((own.partition, comparison))
        };
        self.own.iter().filter(|own| built.contains(own.partition)).map(compare).collect()
    }
}
