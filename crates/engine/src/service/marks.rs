//! Marks, reports and acceptances, which record what is known of partitions without running anything.

use infill_core::catalog::{AssetId, AssetSets, Direction, Graph};
use infill_core::plan::leave_out_unusable;
use infill_core::schedule::{Actor, SchedulerState};
use infill_core::status::{MarkKind, Marking, Statuses};
use infill_core::text::plain;
use infill_wire::{
    AcceptRequest, AcceptResult, Error, Mark, MarkRequest, MarkResult, Materialization, Result,
    Status, words,
};

use super::Service;
use crate::project::LockedMirror;

/// The limit on a report's metadata and data version together, as JSON.
const MAX_REPORT_BYTES: usize = 10_000;
const MAX_REASON_CHARS: usize = 1_000;

/// The partitions that a request picks, with the mirror locked so that they hold still.
struct Picked {
    locked: LockedMirror,
    /// For a dry run, the copy on which it is made in place of the mirror.
    scratch: Option<SchedulerState>,
    partitions: AssetSets,
    warnings: Vec<String>,
}

impl Service {
    /// Sets the status of the selected partitions without running anything.
    pub async fn mark(&self, request: &MarkRequest, actor: &Actor) -> Result<MarkResult> {
        if request.only.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid(
                "--only names no status; choose from materialized, stale, failed and missing",
            ));
        }
        let reason = self.read_reason(request.reason.as_deref())?;
        let marking = Marking { reason, ..Marking::plain(request.mark, request.keep_downstream) };
        let patterns = infill_wire::asset_patterns(&request.assets, &request.exclude);
        let mut picked = self.pick(&patterns, &request.partitions, request.dry_run).await?;
        if let Some(only) = &request.only {
            picked.partitions = picked.having(only);
        }
        let warning = mark_warning(&picked, request.mark);
        picked.warnings.extend(warning);
        self.apply_mark(picked, request, marking, "mark", actor).await
    }

    /// Records that something else has built the partitions. It is a mark as materialized that also
    /// carries a data version and metadata, as a run's result does.
    pub async fn report_materialization(
        &self,
        built: Materialization,
        actor: &Actor,
    ) -> Result<MarkResult> {
        let Materialization { asset, partitions, data_version, mut metadata } = built;
        let catalog = self.catalog().await?;
        let space = &catalog.assets[catalog.find(&asset)?].space;
        // An empty selection means every partition, and a variable that a job forgot to set must
        // not mark all of history as built.
        if partitions.trim().is_empty() && (space.time.is_some() || space.keys.is_some()) {
            return Err(Error::invalid(format!(
                "`partitions` is missing; say which partitions of {asset} were built"
            )));
        }
        let data_version = data_version
            .map(|version| self.secrets().mask(version.trim()).into_owned())
            .filter(|version| !version.is_empty());
        if serde_json::json!([data_version, metadata]).to_string().len() > MAX_REPORT_BYTES {
            return Err(Error::invalid(
                "the limit is 10,000 bytes of `metadata` and `data_version`; report less",
            ));
        }
        self.secrets().mask_json_object(&mut metadata);
        let request = MarkRequest::plain(vec![asset], partitions, Mark::Materialized);
        let marking = Marking { data_version, metadata, ..Marking::plain(request.mark, false) };
        let picked = self.pick(&request.assets, &request.partitions, false).await?;
        self.apply_mark(picked, &request, marking, "report", actor).await
    }

    /// Records that the selected partitions hold what today's definition would build.
    pub async fn accept(&self, request: &AcceptRequest, actor: &Actor) -> Result<AcceptResult> {
        let reason = self.read_reason(request.reason.as_deref())?;
        let patterns = infill_wire::asset_patterns(&request.assets, &request.exclude);
        let mut picked = self.pick(&patterns, &request.partitions, request.dry_run).await?;
        let accepted = picked.partitions.map(|asset, set| picked.statuses().acceptable(asset, set));
        if !accepted.is_empty() {
            let what =
                describe_partitions(&picked.statuses().graph, &accepted, &request.partitions);
            let detail = with_reason(format!("accepted {what}"), reason.as_deref());
            let marking = Marking { reason, ..Marking::of(MarkKind::Accepted) };
            picked.scheduler().mark(accepted.clone(), marking, actor, "accept", detail);
        }
        picked.partitions = accepted;
        let result = AcceptResult {
            partitions: picked.partitions.len(),
            still_stale: picked.having(&[Status::Stale]).len(),
            dry_run: request.dry_run,
            warnings: std::mem::take(&mut picked.warnings),
        };
        self.commit_unless_dry_run(picked).await.map(|()| result)
    }

    /// The reason as it is stored: on one line, and with secrets masked. A blank one is none.
    fn read_reason(&self, reason: Option<&str>) -> Result<Option<String>> {
        let Some(reason) = reason.map(str::trim).filter(|reason| !reason.is_empty()) else {
            return Ok(None);
        };
        if reason.chars().count() > MAX_REASON_CHARS {
            return Err(Error::invalid("--reason: the limit is 1,000 characters; shorten it"));
        }
        Ok(Some(plain(&self.secrets().mask(reason))))
    }

    async fn pick(&self, assets: &[String], selection: &str, dry_run: bool) -> Result<Picked> {
        let chosen = |scheduler: &SchedulerState| -> Result<Vec<AssetId>> {
            // `choose_whole_assets` takes no pattern to mean every asset, so `choose` is called first
            // to refuse that.
            scheduler.graph().catalog.choose(assets)?;
            scheduler.graph().catalog.choose_whole_assets(assets)
        };
        let needs = |scheduler: &SchedulerState| {
            Ok(scheduler.graph().catalog.lineage(&chosen(scheduler)?, Direction::Down))
        };
        let locked = if dry_run {
            self.project.read(&needs).await?
        } else {
            self.project.write(&needs).await?
        };
        let scheduler = &locked.mirror.scheduler;
        let mut usable = chosen(scheduler)?;
        let mut warnings = leave_out_unusable(scheduler.graph(), &mut usable, assets)?;
        let selected = scheduler.graph().select(&usable, selection)?;
        warnings.extend(selected.warnings);
        let scratch = dry_run.then(|| scheduler.scratch_copy());
        Ok(Picked { locked, scratch, partitions: selected.sets.into_iter().collect(), warnings })
    }

    /// `action` is what the audit trail calls the mark.
    async fn apply_mark(
        &self,
        mut picked: Picked,
        request: &MarkRequest,
        marking: Marking,
        action: &'static str,
        actor: &Actor,
    ) -> Result<MarkResult> {
        let marked = picked.partitions.clone();
        if !marked.is_empty() {
            let what = describe_partitions(&picked.statuses().graph, &marked, &request.partitions);
            let keeping = if request.keep_downstream { ", keeping dependants fresh" } else { "" };
            let detail = format!("marked {what} as {}{keeping}", request.mark);
            let detail = with_reason(detail, marking.reason.as_deref());
            picked.scheduler().mark(marked.clone(), marking, actor, action, detail);
        }
        let statuses = picked.statuses();
        let stale = statuses.spread_staleness(marked.clone(), |asset, set| {
            set.intersection(&statuses.of(asset).stale)
        });
        let result = MarkResult {
            partitions: marked.len(),
            leaves_stale: stale.difference(&marked).len(),
            dry_run: request.dry_run,
            warnings: std::mem::take(&mut picked.warnings),
        };
        self.commit_unless_dry_run(picked).await.map(|()| result)
    }

    async fn commit_unless_dry_run(&self, picked: Picked) -> Result<()> {
        if picked.scratch.is_none() {
            self.project.commit(picked.locked).await?;
        }
        Ok(())
    }
}

impl Picked {
    fn scheduler(&mut self) -> &mut SchedulerState {
        self.scratch.as_mut().unwrap_or(&mut self.locked.mirror.scheduler)
    }

    fn statuses(&self) -> &Statuses {
        &self.scratch.as_ref().unwrap_or(&self.locked.mirror.scheduler).statuses
    }

    /// The picked partitions that have one of `wanted`.
    fn having(&self, wanted: &[Status]) -> AssetSets {
        self.partitions.map(|asset, set| self.statuses().with_any_status(asset, wanted, set))
    }
}

/// Warns of a mark that does more, or less, than whoever makes it may think.
fn mark_warning(picked: &Picked, mark: Mark) -> Option<String> {
    let unbuilt = picked.having(&[Status::Missing, Status::Failed]).len();
    match mark {
        _ if unbuilt == 0 => None,
        Mark::Missing => None,
        Mark::Stale => Some(format!(
            "only what is built can be stale, so {} will stay missing or failed",
            words::count(unbuilt, "partition")
        )),
        Mark::Materialized | Mark::Empty => Some(format!(
            "this turns {} green; --only picks which statuses to mark",
            words::count(unbuilt, "missing or failed partition")
        )),
    }
}

/// The partitions in words for the audit trail, with the selection as it was typed.
fn describe_partitions(graph: &Graph, partitions: &AssetSets, selection: &str) -> String {
    let selection = match selection.trim() {
        "" => String::new(),
        selection => format!(" ({selection})"),
    };
    let names: Vec<&str> = partitions.iter().map(|(id, _)| &*graph.asset(id).spec.name).collect();
    format!("{} of {}{selection}", words::count(partitions.len(), "partition"), names.join(", "))
}

fn with_reason(detail: String, reason: Option<&str>) -> String {
    match reason {
        Some(reason) => format!("{detail}: {reason}"),
        None => detail,
    }
}
