//! Publishes or undoes a stage across all its systems, so that the data ends up all old or all new.
//!
//! No transaction spans two systems. So each is checked before any is changed, and if a step fails all the same, those
//! before it are switched back.

use std::collections::HashMap;

use infill_config::Secrets;
use infill_core::catalog::Target;
use infill_core::partition::{Partition, PartitionSet};
use infill_core::schedule::Comparison;
use infill_process::Lease;
use infill_wire::Switch;
use tokio::sync::watch;

use super::{Stage, StagedAsset, StepContext};
use crate::stop::StopSignal;
use crate::supervisor::Supervisor;
use crate::{LogBuffer, StopReason, command, dbt, files, sql};

/// One try at switching one system.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub direction: Switch,
    /// It only finds out whether the switch would be refused.
    pub only_checks: bool,
    /// An earlier try may have got part of the way, or all of it.
    pub is_repeated: bool,
}

/// The partitions of each asset, by its name, whose data is not what it was compared with.
#[derive(Clone, Debug, Default)]
pub struct Mismatch {
    pub live: Vec<(String, PartitionSet)>,
    /// In the stage, which has the data that was to take the live data's place.
    pub kept: Vec<(String, PartitionSet)>,
}

/// Why one system was not switched.
#[derive(Debug, Default)]
pub struct SwitchError {
    /// It is empty if the mismatch says it all.
    pub message: String,
    pub mismatch: Mismatch,
    pub may_have_changed_data: bool,
}

/// Why a stage was not switched.
#[derive(Debug)]
pub enum SwitchFailure {
    /// All is as it was, apart from the assets `in_doubt`, which someone else has written meanwhile.
    Refused { message: String, mismatch: Mismatch, in_doubt: Vec<String> },
    /// Some of it may be switched, and could not be switched back. It has to be tried again.
    Unfinished(String),
}

impl From<String> for SwitchError {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl SwitchError {
    pub fn after_change(message: String) -> Self {
        Self { message, may_have_changed_data: true, ..Self::default() }
    }
}

impl Attempt {
    /// The digests that a partition has before and after this switch.
    pub fn digests<'a>(&self, comparison: &'a Comparison) -> [&'a str; 2] {
        let (live, staged) = (
            &*comparison.before.digest,
            if comparison.differs { &comparison.after.digest } else { &comparison.before.digest },
        );
        if self.direction == Switch::Publishing { [live, staged] } else { [staged, live] }
    }

    /// The partitions whose live data has to be as expected. An undo has no claim on those that came out the same.
    pub fn checked<'a>(
        &self,
        asset: &'a StagedAsset,
    ) -> impl Iterator<Item = &'a (Partition, Comparison)> + use<'a> {
        let checks_all = self.direction == Switch::Publishing;
        asset.compared.iter().filter(move |(_, comparison)| checks_all || comparison.differs)
    }

    pub fn checked_set(&self, asset: &StagedAsset) -> PartitionSet {
        self.checked(asset).map(|(partition, _)| (*partition).into()).collect()
    }

    /// Whether some partition has its new digest. In a database, that means that the whole transaction has committed.
    pub fn is_done(&self, asset: &StagedAsset, live: &HashMap<Partition, String>) -> bool {
        let is_switched = |(partition, comparison): &(Partition, Comparison)| {
            let [from, to] = self.digests(comparison);
            from != to && live.get(partition).map_or("", String::as_str) == to
        };
        self.is_repeated && asset.compared.iter().any(is_switched)
    }
}

impl Mismatch {
    /// Notes where the digests of the `live` data, or of the data `kept` in the stage, are not the expected ones.
    pub fn compare(
        &mut self,
        attempt: Attempt,
        asset: &StagedAsset,
        live: &HashMap<Partition, String>,
        kept: Option<&HashMap<Partition, String>>,
    ) {
        let (mut wrong_live, mut wrong_kept) = (PartitionSet::default(), PartitionSet::default());
        for (partition, comparison) in attempt.checked(asset) {
            let [from, to] = attempt.digests(comparison);
            let is_other = |found: &HashMap<Partition, String>, digest: &str| {
                found.get(partition).map_or("", String::as_str) != digest
            };
            if is_other(live, from) {
                wrong_live.insert((*partition).into());
            }
            if comparison.differs && kept.is_some_and(|kept| is_other(kept, to)) {
                wrong_kept.insert((*partition).into());
            }
        }
        for (list, set) in [(&mut self.live, wrong_live), (&mut self.kept, wrong_kept)] {
            list.extend((!set.is_empty()).then(|| (asset.spec.name.clone(), set)));
        }
    }

    pub fn into_result(self) -> Result<(), SwitchError> {
        if self.live.is_empty() && self.kept.is_empty() {
            Ok(())
        } else {
            Err(SwitchError { mismatch: self, ..SwitchError::default() })
        }
    }
}

/// Carries out the steps that belong to no run. Its processes cannot outlive the lease.
pub struct StageOperator<'a> {
    log: &'a LogBuffer,
    secrets: &'a Secrets,
    stop: StopSignal<'a>,
    supervisor: Supervisor<'a>,
    /// A switch is never stopped, but a signal whose sender is gone would say that it was.
    _stop_sender: watch::Sender<Option<StopReason>>,
}

impl<'a> StageOperator<'a> {
    pub fn new(lease: &'a Lease, log: &'a LogBuffer, secrets: &'a Secrets) -> Self {
        let (_stop_sender, stop_request) = watch::channel(None);
        Self {
            log,
            secrets,
            stop: StopSignal::new(stop_request, None, lease),
            supervisor: Supervisor::new(lease),
            _stop_sender,
        }
    }

    fn steps(&self) -> StepContext<'_> {
        StepContext {
            log: self.log,
            stop: &self.stop,
            secrets: self.secrets,
            supervisor: &self.supervisor,
        }
    }

    /// `is_repeated` says that a process which was doing this has died.
    pub async fn switch(
        &self,
        stage: &Stage,
        direction: Switch,
        is_repeated: bool,
    ) -> Result<(), SwitchFailure> {
        let mut groups = stage.groups();
        groups.retain(|group| group.iter().any(|asset| !asset.compared.is_empty()));
        let attempt = Attempt { direction, only_checks: false, is_repeated };
        for group in groups.iter().filter(|_| groups.len() > 1 && !is_repeated) {
            if let Err(error) =
                self.attempt(stage, group, Attempt { only_checks: true, ..attempt }).await
            {
                return Err(self.switch_back(stage, &[], direction, error).await);
            }
        }
        for (index, group) in groups.iter().enumerate() {
            if let Err(error) = self.attempt(stage, group, attempt).await {
                let touched = if is_repeated {
                    groups.len()
                } else {
                    index + usize::from(error.may_have_changed_data)
                };
                return Err(self.switch_back(stage, &groups[..touched], direction, error).await);
            }
        }
        Ok(())
    }

    async fn switch_back(
        &self,
        stage: &Stage,
        groups: &[Vec<&StagedAsset>],
        direction: Switch,
        cause: SwitchError,
    ) -> SwitchFailure {
        let direction =
            if direction == Switch::Publishing { Switch::Undoing } else { Switch::Publishing };
        let (message, mut in_doubt) = (self.secrets.mask(&cause.message).to_string(), Vec::new());
        for group in groups.iter().rev() {
            match self
                .attempt(stage, group, Attempt { direction, only_checks: false, is_repeated: true })
                .await
            {
                Ok(()) => {}
                Err(error) if error.message.is_empty() => {
                    in_doubt.extend(group.iter().map(|asset| asset.spec.name.clone()))
                }
                Err(error) => {
                    let first = if message.is_empty() { "live data had changed" } else { &message };
                    return SwitchFailure::Unfinished(format!(
                        "{first}, and switching back failed too: {}",
                        self.secrets.mask(&error.message)
                    ));
                }
            }
        }
        SwitchFailure::Refused { message, mismatch: cause.mismatch, in_doubt }
    }

    async fn attempt(
        &self,
        stage: &Stage,
        group: &[&StagedAsset],
        attempt: Attempt,
    ) -> Result<(), SwitchError> {
        if self.stop.is_lease_lost() {
            return Err("this process has lost its lease".to_owned().into());
        }
        let names: Vec<&str> = group.iter().map(|asset| &*asset.spec.name).collect();
        let verb = if attempt.only_checks { "checking" } else { attempt.direction.as_str() };
        self.log.note(&format!("{verb} {}", names.join(", ")));
        let steps = &self.steps();
        match group[0].spec.target() {
            Some(Target::Table { .. }) => {
                Box::pin(sql::stage::switch(steps, stage, group, attempt)).await
            }
            Some(Target::Path(_)) => files::stage::switch(stage, group, attempt).await,
            Some(Target::Dbt(_)) => {
                Box::pin(dbt::stage::switch(steps, stage, group, attempt)).await
            }
            Some(Target::Commands(commands)) => {
                Box::pin(command::stage::switch(steps, stage, group[0], commands, attempt)).await
            }
            None => Ok(()),
        }
    }

    /// Removes all that the stage holds, which is only what infill has made. It is safe to repeat.
    pub async fn drop_stage(&self, stage: &Stage) -> Result<(), String> {
        let steps = &self.steps();
        for group in stage.groups() {
            let dropped = match group[0].spec.target() {
                Some(Target::Table { .. }) => {
                    sql::stage::drop_stage(stage, group[0], self.secrets).await
                }
                Some(Target::Dbt(_)) => {
                    Box::pin(dbt::stage::drop_stage(steps, stage, &group)).await
                }
                Some(Target::Commands(commands)) => {
                    Box::pin(command::stage::discard(steps, stage, group[0], commands)).await
                }
                _ => Ok(()),
            };
            dropped.map_err(|cause| self.secrets.mask(&cause).to_string())?;
        }
        let folder = stage.folder();
        super::blocking(move || {
            files::stage::remove(&folder)
                .map_err(|error| format!("cannot remove {}: {error}", folder.display()))
        })
        .await
    }
}
