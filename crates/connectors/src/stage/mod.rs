//! Building aside, and publishing, undoing and dropping what was built there.
//!
//! Each kind of target keeps its own part in its system's folder: `sql/stage`, `files/stage`, `dbt/stage` and
//! `command/stage.rs`. This module has what they share, and hands each step to the right one.
//!
//! Every partition is known by a digest of its live data and one of its staged data. A switch moves it from one to the
//! other, and only if it finds the first. After a crash, the same digests tell whether the step had been done.

mod figures;
mod placement;
mod switch;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use infill_config::Secrets;
use infill_core::catalog::{AssetSpec, Catalog, Target};
use infill_core::partition::{Partition, PartitionSet, PartitionSpace};
use infill_core::schedule::{Comparison, PartitionReport};
use infill_core::status::PartitionOutcome;
use infill_process::Program;
use infill_process::group::{self, GroupExit};
use infill_wire::{Error, Result};

pub(crate) use self::figures::{ComparisonReader, TextRow};
pub(crate) use self::placement::{RowPlacement, TimeForm, outside_of};
pub(crate) use self::switch::{Attempt, Mismatch, SwitchError};
pub use self::switch::{StageOperator, SwitchFailure};
use crate::context::RunContext;
use crate::stop::StopSignal;
use crate::supervisor::Supervisor;
use crate::{LogBuffer, dbt, files, sql};

/// One backfill's stage, as the store knows it.
#[derive(Clone)]
pub struct Stage {
    /// It is safe in the name of a schema and of a folder.
    pub name: String,
    pub project_dir: PathBuf,
    /// In dependency order.
    pub assets: Vec<StagedAsset>,
}

#[derive(Clone)]
pub struct StagedAsset {
    pub spec: Arc<AssetSpec>,
    pub space: Arc<PartitionSpace>,
    pub planned: PartitionSet,
    /// The partitions whose data is in the stage. All others are read from the live data.
    pub differing: PartitionSet,
    /// Some run of it has got as far as a comparison.
    pub is_prepared: bool,
    /// For a run: the partitions that it is declared to read.
    pub read: PartitionSet,
    /// For a switch: each partition that was built, in order.
    pub compared: Vec<(Partition, Comparison)>,
}

impl Stage {
    /// Where its files and its SQLite tables are kept.
    pub(crate) fn folder(&self) -> PathBuf {
        self.project_dir.join(infill_config::STATE_DIR).join("stages").join(&self.name)
    }

    pub(crate) fn make_folder(&self) -> Result<(), String> {
        infill_config::make_state_dir(&self.project_dir);
        std::fs::create_dir_all(self.folder())
            .map_err(|error| format!("cannot make {}: {error}", self.folder().display()))
    }

    pub(crate) fn asset(&self, name: &str) -> Result<&StagedAsset, String> {
        self.assets
            .iter()
            .find(|asset| asset.spec.name == name)
            .ok_or_else(|| format!("{name} is not part of the stage"))
    }

    /// The assets in groups, each of which one step publishes.
    fn groups(&self) -> Vec<Vec<&StagedAsset>> {
        let mut groups: Vec<Vec<&StagedAsset>> = Vec::new();
        for asset in self.assets.iter().filter(|asset| asset.spec.writes.is_some()) {
            match groups.iter_mut().find(|group| group[0].spec.is_published_with(&asset.spec)) {
                Some(group) => group.push(asset),
                None => groups.push(vec![asset]),
            }
        }
        groups
    }

    /// Asks the databases, the disk and dbt whether the planned partitions can be staged safely. It changes nothing.
    pub async fn inspect(
        &self,
        catalog: &Catalog,
        now: infill_core::time::UnixSeconds,
        secrets: &Secrets,
    ) -> Result<()> {
        for group in self.groups() {
            let inspected = match group[0].spec.target() {
                Some(Target::Table { .. }) => sql::stage::inspect(&group, catalog, secrets).await,
                Some(Target::Path(_)) => files::stage::inspect(self, &group, catalog, now),
                Some(Target::Dbt(_)) => dbt::stage::inspect(self, &group, secrets).await.map(drop),
                _ => Ok(()),
            };
            inspected.map_err(|cause| Error::invalid(secrets.mask(&cause).to_string()))?;
        }
        Ok(())
    }
}

impl StagedAsset {
    /// Words a reason why this asset cannot be staged.
    pub(crate) fn refusal(&self, cause: impl std::fmt::Display) -> String {
        format!("{} cannot be staged, because {cause}", self.spec.name)
    }
}

/// What a step of staging may use, whether it is part of a run or of a switch.
pub(crate) struct StepContext<'a> {
    pub log: &'a LogBuffer,
    pub stop: &'a StopSignal<'a>,
    pub secrets: &'a Secrets,
    pub supervisor: &'a Supervisor<'a>,
}

impl StepContext<'_> {
    /// Runs `program` to its end. The error says how it failed, and quotes the last line that it printed.
    pub async fn run(&self, program: Program, grace: Duration) -> Result<(), String> {
        let log_start = self.log.end_position();
        match self.supervisor.run(program, grace, self.stop, self.log).await {
            Ok(GroupExit::Ended(status)) if status.success() => Ok(()),
            Ok(GroupExit::Ended(status)) => {
                Err(self.log.with_last_line(&group::describe_exit_status(status), log_start))
            }
            Ok(GroupExit::TimedOut) => Err("it timed out".to_owned()),
            Ok(GroupExit::Stopped) => Err("it was stopped".to_owned()),
            Ok(GroupExit::Unknown(error) | GroupExit::Unstartable(error)) | Err(error) => {
                Err(format!("it could not be run: {error}"))
            }
        }
    }
}

/// What lies between the preparing of a staged run and its comparison.
pub(crate) enum Prepared {
    /// The run's own transaction does both.
    Table,
    Files(files::stage::RunRoot),
    Dbt(dbt::stage::PreparedModel),
    Commands,
}

impl RunContext<'_> {
    pub(crate) fn steps(&self) -> StepContext<'_> {
        StepContext {
            log: self.log,
            stop: &self.stop,
            secrets: self.secrets,
            supervisor: &self.supervisor,
        }
    }

    /// Readies the stage for this run. The error is the outcome of a run that must not go on.
    pub(crate) async fn prepare_stage(&self, stage: &Stage) -> Result<Prepared, PartitionOutcome> {
        let prepare = async {
            let own = stage.asset(&self.job.claim.asset)?;
            // The configuration may have been edited since the launch.
            if let Some(cause) = own.spec.staging_refusal() {
                return Err(own.refusal(cause));
            }
            match own.spec.target() {
                Some(Target::Path(_)) => {
                    files::stage::RunRoot::prepare(self.job, stage).await.map(Prepared::Files)
                }
                Some(Target::Dbt(_)) => {
                    dbt::stage::prepare(self, stage, own).await.map(Prepared::Dbt)
                }
                Some(Target::Commands(commands)) if !own.is_prepared && !self.job.is_adopted => {
                    crate::command::stage::prepare(&self.steps(), stage, own, commands)
                        .await
                        .map(|()| Prepared::Commands)
                }
                Some(Target::Commands(_)) => Ok(Prepared::Commands),
                _ => Ok(Prepared::Table),
            }
        };
        prepare.await.map_err(|error| self.outcome_of_failed_step(error))
    }

    /// Checks that the run has kept to its stage, and compares each partition that it has built with the live one.
    pub(crate) async fn compare_with_live(
        &self,
        stage: &Stage,
        prepared: Prepared,
        reports: &mut [PartitionReport],
    ) {
        let spans = self
            .job
            .span
            .partitions()
            .zip(&*reports)
            .filter(|(_, report)| report.outcome.is_materialized());
        let built: PartitionSet = spans.map(|(partition, _)| partition.into()).collect();
        let compare = async {
            let own = stage.asset(&self.job.claim.asset)?;
            match (prepared, own.spec.target()) {
                // Even a run that has failed may have touched live files.
                (Prepared::Files(root), _) => root.finish(built).await,
                _ if built.is_empty() => Ok(Vec::new()),
                (Prepared::Dbt(model), _) => dbt::stage::compare(self, stage, own, model).await,
                (Prepared::Commands, Some(Target::Commands(commands))) => {
                    crate::command::stage::compare(&self.steps(), stage, own, commands, &built)
                        .await
                }
                _ => Ok(Vec::new()),
            }
        };
        match compare.await {
            Ok(comparisons) => {
                for (partition, comparison) in comparisons {
                    reports[(partition.step - self.job.span.steps.start) as usize].comparison =
                        Some(comparison.into());
                }
            }
            Err(error) => {
                let outcome = self.outcome_of_failed_step(error);
                reports.iter_mut().for_each(|report| report.outcome = outcome.clone());
            }
        }
    }

    fn outcome_of_failed_step(&self, error: String) -> PartitionOutcome {
        let failure = self.log_failure(error);
        if self.stop.is_requested() { PartitionOutcome::Interrupted } else { failure }
    }
}

/// Quotes a name for SQL, so that it cannot be read as anything else.
pub(crate) fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quotes text for SQL, as the standard has it.
pub(crate) fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Runs work that blocks on the disk, off the threads that serve everything else.
pub(crate) async fn blocking<T: Send + 'static, E: From<String> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.to_string().into()))
}
