//! Marks and reports, which record what happened to partitions outside infill.

use infill_core::catalog::{AssetId, AssetSets, Direction, Graph};
use infill_core::schedule::{Actor, SchedulerState};
use infill_core::status::Marking;
use infill_wire::{Error, Mark, MarkRequest, MarkResult, Materialization, Result, words};

use super::Service;

/// The limit on a report's metadata and data version together, as JSON.
const MAX_REPORT_BYTES: usize = 10_000;

impl Service {
    /// Sets the status of the selected partitions without running anything.
    pub async fn mark(&self, request: &MarkRequest, actor: &Actor) -> Result<MarkResult> {
        self.apply_mark(
            request,
            Marking::plain(request.mark, request.keep_downstream),
            "mark",
            actor,
        )
        .await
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
        let request = MarkRequest {
            assets: vec![asset],
            partitions,
            mark: Mark::Materialized,
            keep_downstream: false,
        };
        let marking = Marking { data_version, metadata, ..Marking::plain(request.mark, false) };
        self.apply_mark(&request, marking, "report", actor).await
    }

    /// Makes the mark in one write. `action` is what the audit trail calls it.
    async fn apply_mark(
        &self,
        request: &MarkRequest,
        marking: Marking,
        action: &'static str,
        actor: &Actor,
    ) -> Result<MarkResult> {
        let chosen = |scheduler: &SchedulerState| -> Result<Vec<AssetId>> {
            // `choose_whole` takes no pattern to mean every asset, so `choose` is called first to
            // refuse that.
            scheduler.graph().catalog.choose(&request.assets)?;
            scheduler.graph().catalog.choose_whole_assets(&request.assets)
        };
        let needs = |scheduler: &SchedulerState| {
            Ok(scheduler.graph().catalog.lineage(&chosen(scheduler)?, Direction::Down))
        };

        let mut locked = self.project.write(&needs).await?;
        let scheduler = &mut locked.mirror.scheduler;

        let selected = scheduler.graph().select(&chosen(scheduler)?, &request.partitions)?;
        let (marked, mut warnings): (AssetSets, _) =
            (selected.sets.into_iter().collect(), selected.warnings);
        let unbuilt =
            marked.map(|asset, set| set.difference(&scheduler.statuses.of(asset).built)).len();
        if request.mark == Mark::Stale && unbuilt > 0 {
            let unbuilt = words::count(unbuilt, "partition");
            warnings.push(format!(
                "only what is built can be stale, so {unbuilt} will stay missing or failed"
            ));
        }
        if !marked.is_empty() {
            let detail = describe_mark(scheduler.graph(), &marked, request);
            scheduler.mark(marked.clone(), marking, actor, action, detail);
        }
        let statuses = &scheduler.statuses;
        let stale = statuses.spread_staleness(marked.clone(), |asset, set| {
            set.intersection(&statuses.of(asset).stale)
        });
        let result = MarkResult {
            partitions: marked.len(),
            leaves_stale: stale.difference(&marked).len(),
            warnings,
        };
        self.project.commit(locked).await?;
        Ok(result)
    }
}

/// The audit trail's sentence for a mark.
fn describe_mark(graph: &Graph, marked: &AssetSets, request: &MarkRequest) -> String {
    let count = words::count(marked.len(), "partition");
    let names: Vec<&str> = marked.iter().map(|(asset, _)| &*graph.asset(asset).spec.name).collect();
    let names = words::shorten(&names.join(", "), 200);
    let selection = match request.partitions.trim() {
        "" => String::new(),
        selection => format!(" ({})", words::shorten(selection, 80)),
    };
    let keeping = if request.keep_downstream { ", keeping dependants fresh" } else { "" };
    format!("marked {count} of {names}{selection} as {}{keeping}", request.mark)
}
