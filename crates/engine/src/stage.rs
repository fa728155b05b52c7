//! Describes a backfill's stage for the connectors, which know nothing of the store.

use std::path::Path;

use infill_connectors::{Stage, StagedAsset};
use infill_core::catalog::{AssetId, Graph};
use infill_core::partition::{PartitionSet, Span};
use infill_core::plan::Plan;
use infill_core::schedule::{AssetWork, Backfill, StagedPartition, Verdict};

/// The stage of `backfill`, if it has one, with the assets that the configuration still matches.
pub(crate) fn stage_of(graph: &Graph, backfill: &Backfill, project_dir: &Path) -> Option<Stage> {
    let staged_asset = |work: &AssetWork| {
        Some(StagedAsset {
            differing: work.judged(Verdict::Differs).clone(),
            is_prepared: !work.judged(Verdict::Compared).is_empty(),
            ..unbuilt_asset(graph, work.asset?, &work.planned)
        })
    };
    let name = backfill.progress.stage.as_ref()?.name.clone();
    Some(Stage {
        name,
        project_dir: project_dir.to_owned(),
        assets: backfill.asset_work.iter().filter_map(staged_asset).collect(),
    })
}

/// The same for a run that builds `span` of `asset`.
pub(crate) fn stage_for_run(
    graph: &Graph,
    backfill: &Backfill,
    project_dir: &Path,
    asset: AssetId,
    span: &Span,
) -> Option<Stage> {
    let mut stage = stage_of(graph, backfill, project_dir)?;
    for edge in graph.catalog.inputs(asset) {
        let name = &graph.asset(edge.upstream).spec.name;
        if let Some(input) = stage.assets.iter_mut().find(|input| input.spec.name == *name) {
            input.read.add(&graph.upstream_of(edge, &span.clone().into()));
        }
    }
    Some(stage)
}

/// The same for publishing or undoing what has been `staged`.
pub(crate) fn stage_for_switch(
    graph: &Graph,
    backfill: &Backfill,
    project_dir: &Path,
    staged: &[StagedPartition],
) -> Option<Stage> {
    let mut stage = stage_of(graph, backfill, project_dir)?;
    for asset in &mut stage.assets {
        let work_index = backfill.work_index_of(&asset.spec.name);
        let own = staged.iter().filter(|staged| Some(staged.work_index) == work_index);
        asset.compared =
            own.map(|staged| (staged.partition, staged.build.comparison.clone())).collect();
    }
    Some(stage)
}

/// The stage that launching `plan` would make, to be inspected.
pub(crate) fn stage_for_plan(graph: &Graph, plan: &Plan, project_dir: &Path) -> Stage {
    let assets =
        plan.scope.planned.iter().map(|(asset, set)| unbuilt_asset(graph, asset, set)).collect();
    Stage { name: "infill_stage".to_owned(), project_dir: project_dir.to_owned(), assets }
}

fn unbuilt_asset(graph: &Graph, asset: AssetId, planned: &PartitionSet) -> StagedAsset {
    StagedAsset {
        spec: graph.asset(asset).spec.clone(),
        space: graph.asset(asset).space.clone(),
        planned: planned.clone(),
        differing: PartitionSet::default(),
        is_prepared: false,
        read: PartitionSet::default(),
        compared: Vec::new(),
    }
}
